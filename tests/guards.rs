//! Calls that must run tuned code, calls that must not, and what the user is told of those.

use crate::support::{Folder, assert_same, text};

const PLAN: (&str, &str) = ("recipe.yaml", "recipe: [plan: {}]");

fn program(functions: &str, calls: &str) -> String {
    format!("#include \"tests/observe.h\"\n{functions}\nint main(void) {{ {calls} }}\n")
}

/// Asserts that the export computes what the program does. Returns how many calls ran tuned code, and how many not.
fn traced(functions: &str, calls: &str) -> [usize; 2] {
    let folder = Folder::with(&[("f.c", &program(functions, calls)), PLAN]);
    let applied = folder.command("tune apply f.c --recipe recipe.yaml -o out.c").output().unwrap();
    assert_eq!(text(&applied.stderr), "");
    let (got, counts) = folder.observe("out.c", "");
    assert_same(&folder.observe("f.c", "").0, &got, functions);
    counts
}

#[test]
fn interleaved_channels_and_blocks_in_a_row_run_tuned() {
    let functions = "
        void pixels(int h, int w, int ld, const float *in, float *out) {
          for (int y = 0; y < h; y++) for (int x = 0; x < w; x++) for (int c = 0; c < 3; c++)
            out[(y * ld + x) * 3 + c] = in[(y * w + x) * 3 + c];
        }
        void pairs(int n, double *z) {
          for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) z[2 * (i * n + j) + 1] = z[2 * (i * n + j - n)] + z[2 * (i * n + n - 1)];
        }
        void blocks(int rows, int heads, int size, int width, double *g) {
          for (int t = 0; t < rows; t++) for (int h = 0; h < heads; h++) for (int i = 0; i < size; i++)
            g[t * 3 * width + h * size + 2 * width + i] += g[t * 3 * width + h * size + i];
        }";
    let calls =
        "pixels(9, 11, 11, FLOATS(297), FLOATS(297)); pairs(9, DOUBLES(162)); blocks(5, 3, 4, 12, DOUBLES(180));";
    assert_eq!(traced(functions, calls), [3, 0]);
}

#[test]
fn loops_that_see_an_array_in_different_shapes_run_tuned() {
    let apart = "void f(int heads, int size, int all, double *a) {
        for (int h = 0; h < heads; h++) for (int i = 0; i < size; i++) a[h * size + i] += h;
        for (int j = 0; j < all; j++) a[j] *= j; }";
    assert_eq!(traced(apart, "f(3, 4, 12, DOUBLES(12));"), [2, 0]);
    let in_steps = "void f(int t, int steps, int n, double *a, double *b) {
        for (; t < steps; t++) {
          for (int y = 1; y < n; y++) for (int x = 0; x < n; x++) b[y * n + x] = a[y * n + x - n] / 2;
          for (int k = 0; k < n * n; k++) a[k] += b[k];
        } }";
    assert_eq!(traced(in_steps, "f(1, 4, 9, DOUBLES(81), DOUBLES(81));"), [1, 0]);
}

#[test]
fn blocks_that_meet_fall_back() {
    let functions = "void f(int heads, int size, int width, double *g) {
        for (int h = 0; h < heads; h++) for (int i = 0; i < size; i++) g[h * size + width + i] += g[h * size + i]; }";
    assert_eq!(
        traced(functions, "f(3, 4, 12, DOUBLES(24)); f(3, 4, 11, DOUBLES(24)); f(3, 4, 1, DOUBLES(24));"),
        [1, 2]
    );
}

#[test]
fn neighbours_that_are_chosen_at_the_edges_keep_a_nest_parallel() {
    let functions = "void f(int n, int m, const double *in, double *out) {
        for (int y = 0; y < n; y++) for (int x = 0; x < m; x++) {
          int at = x + y * m, left = x == 0 ? at : at - 1, below = y == n - 1 ? at : at + m;
          out[at] = in[left] + in[below];
        } }";
    assert_eq!(traced(functions, "f(7, 9, DOUBLES(63), DOUBLES(63));"), [1, 0]);
    let report = Folder::with(&[("f.c", functions)]).run("tune inspect f.c");
    assert!(report.contains("for y  (parallel)") && report.contains("y + 1)][x]"), "{report}");
}

#[test]
fn a_row_or_a_column_that_data_chooses_leaves_the_other_subscript_affine() {
    let functions = "void f(int count, int n, const int *row, const double *in, double *sums) {
          for (int t = 0; t < count; t++) for (int i = 0; i < n; i++) sums[row[t] * n + i] += in[t * n + i]; }
        void g(int steps, int n, const int *left, double *a, double *c) {
          for (int t = 0; t < steps; t++) {
            for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) { c[i + n * j] = a[left[i] + n * j]; if (c[i + n * j] < 0) c[i + n * j] = 0; }
            for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) a[i + n * j] += c[left[i] + n * j] + c[i + n * left[j]];
          } }";
    let calls = "f(20, 9, INTS(20, 5), DOUBLES(180), DOUBLES(45)); g(3, 9, INTS(9, 9), DOUBLES(81), DOUBLES(81));
        g(3, 9, INTS(9, 30), DOUBLES(300), DOUBLES(300));";
    assert_eq!(traced(functions, calls), [2, 1]);
    let folder = Folder::with(&[("f.c", functions)]);
    assert_eq!(folder.run("tune inspect f.c").matches("for i  (parallel)").count(), 3);
    for target in ["cpu", "cuda"] {
        assert!(
            folder.check(&format!("f.c --size n=30 --size count=40 --size steps=2 --target {target} --trials 2")) > 0
        );
    }
}

#[test]
fn the_very_same_array_runs_tuned_unless_a_new_value_is_read() {
    let add = "void f(int n, double *out, const double *x, const double *p) { for (int i = 0; i < n; i++) out[i] = x[i] + 2 * p[i]; }";
    let calls = "double *x = DOUBLES(100); f(99, x, x, DOUBLES(99)); f(99, x, x, x); f(99, x + 1, x, DOUBLES(99)); f(99, x + 1, x + 1, x);";
    assert_eq!(traced(add, calls), [2, 2]);
    let ahead = "void f(int n, double *out, const double *x) { for (int i = 1; i < n; i++) out[i] = x[i] + x[i + 1]; }";
    let calls = "double *x = DOUBLES(5001); f(5000, x, x);";
    assert_eq!(traced(ahead, calls), [1, 0]);
    assert_eq!(traced(&ahead.replace("i + 1", "i - 1"), calls), [0, 1]);
    let strided = "void f(int n, int a, int b, double *out, const double *x) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) out[i * a + j] = 2 * x[i * b + j]; }";
    assert_eq!(traced(strided, "double *x = DOUBLES(200); f(9, 9, 9, x, x); f(9, 12, 9, x, x);"), [1, 1]);
}

#[test]
fn the_very_same_table_of_rows_runs_tuned_if_each_element_is_read_where_it_is_written() {
    let functions = "void f(int n, double **from, double **to) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) to[i][j] = from[i][j] + j; }";
    let calls = "double *rows[] = {DOUBLES(3), DOUBLES(3), DOUBLES(3)}, *twice[] = {rows[0], rows[0], rows[1]};
        f(3, rows, rows); f(3, twice, twice); f(2, rows, rows + 1);";
    assert_eq!(traced(functions, calls), [1, 2]);
}

#[test]
fn a_pointer_in_a_fixed_item_is_read_only_if_the_loops_would() {
    let functions = "struct zone { int kind; double *values; }; struct world { struct zone *zones; };
        void f(struct world *w, int z, int n) { for (int i = 0; i < n; i++) w->zones[z + 1].values[i] *= w->zones[z + 1].kind; }
        void g(struct zone *zones, int z) { for (int i = 0; i < zones[z].kind; i++) zones[z].values[i] += i; }";
    let calls = "struct zone zones[] = {{2, 0}, {30, DOUBLES(30)}}; struct world w = {zones}; f(&w, 0, 30); f(&w, 1, 0); g(zones, 1);";
    assert_eq!(traced(functions, calls), [2, 1]);
}

#[test]
fn a_negative_number_beside_an_unsigned_one_runs_tuned() {
    let functions = "void f(int n, int level, unsigned limit, int *out) {
        for (int i = 0; i < n; i++) { out[i] = (level < limit ? 1 : -1) * i; if (level >= limit) out[i] += 7; } }";
    assert_eq!(traced(functions, "f(40, -70, 100, INTS(40, 1)); f(40, 70, 100, INTS(40, 1));"), [2, 0]);
}

#[test]
fn a_guard_that_fails_in_the_program_is_explained() {
    let functions = "void f(int n, int ld, double *a, const double *b) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i * ld + j] += b[j]; }";
    let causes = [
        ("f(9, 9, x, x + 3);", "`a` overlaps `b`"),
        ("f(9, 4, x, DOUBLES(9));", "`a` is written, and its subscripts reach further than its strides (ld, 1)"),
        ("f(9, -9, x + 72, DOUBLES(9));", "a stride of `a` is negative"),
    ];
    for (call, cause) in causes {
        let folder = Folder::with(&[("f.c", &program(functions, &format!("double *x = DOUBLES(81); {call}")))]);
        folder.fails("tune f.c --target cpu --check-only --trials 1", 2, &["f.c:3: ", cause]);
    }
}

#[test]
fn apply_warns_of_a_guard_that_cannot_hold() {
    let source = "void f(int n, double *a) {\n  for (int i = 0; i < n; i++) for (int j = 0; j <= n; j++) a[i * n + j] += j;\n}\n";
    let folder = Folder::with(&[("f.c", source), PLAN]);
    folder.fails("tune apply f.c --recipe recipe.yaml -o out.c", 0, &["warning: f.c:2: ", "`a` is written"]);
}
