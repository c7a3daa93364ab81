//! Sparse formats: Matrix Market files, and inspecting once.

use crate::support::Folder;

pub const MATRIX: &str = "%%MatrixMarket matrix coordinate real symmetric\r\n% A comment.\r\n4 4 4\r\n1 1 2.0\r\n3 1 -1\r\n4 2 5e-1\r\n4 4 1\r\n";
const SEARCH: &str = "kernels/sparse/spmv.c --space kernels/sparse/spmv.yaml --target cpu --matrix m.mtx";

#[test]
fn formats_are_searched_on_a_matrix_market_file() {
    let folder = Folder::with(&[("m.mtx", MATRIX)]);
    assert_eq!(folder.check(&format!("{SEARCH} --trials 6")), 6);
    assert_eq!(folder.summary("checked")["sizes"]["R0"]["n"], 4);
    folder.write("m.mtx", MATRIX.replace("4 2 5", "4 5 5"));
    folder.fails(&format!("tune {SEARCH}"), 2, &["m.mtx:6: an entry is a row from 1 to 4"]);
    folder.write("m.mtx", MATRIX.replace("4 4 4", "4 4 5"));
    folder.fails(&format!("tune {SEARCH}"), 2, &["m.mtx:3: this line says 5 entries"]);
}

#[test]
fn the_automatic_space_has_formats_for_a_given_matrix() {
    let folder = Folder::with(&[("m.mtx", MATRIX)]);
    folder.run("tune kernels/sparse/spmv.c --target cpu --matrix m.mtx --trials 14 --out run");
    let is_correct = |format: &str| {
        folder.trials("run").iter().any(|it| it["parameters"]["FORMAT"] == format && it["outcome"] == "correct")
    };
    assert!(["none", "csr", "bcsr", "ell", "dia"].into_iter().all(is_correct), "{:?}", folder.trials("run"));
}

#[test]
fn a_caller_can_keep_the_inspection() {
    let main = "#include <stdio.h>\n#include \"out.c\"\nint main(void) {
      int start[] = {0, 1, 2}, column[] = {0, 1};
      double value[] = {1, 1}, x[] = {1, 1}, y[2];
      for (int call = 0; call < 6; call++, value[0] += 1, x[1] += 1) {
        if (call == 2 || call == 5) loopsmith_spmv_R0_keep(call == 2 ? MODE : 0);
        spmv(2, start, column, value, x, y);
        printf(\"%g,%g \", y[0], y[1]);
      }
    }";
    let folder = Folder::with(&[("main.c", main), ("r.yaml", "recipe: [sparse: {format: bcsr, block: [2, 2]}]")]);
    folder.run("tune apply kernels/sparse/spmv.c --recipe r.yaml -o out.c");
    folder.run("cc -fsanitize=address -DMODE=1 main.c -o main");
    assert_eq!(folder.run("./main"), "1,1 2,2 3,3 4,4 5,5 6,6 ");
    // The broken promise shows that the matrix is not read again.
    folder.run("cc -fsanitize=address -DMODE=2 main.c -o main");
    assert_eq!(folder.run("./main"), "1,1 2,2 3,3 3,4 3,5 6,6 ");
    folder.write("r.yaml", "recipe: [sparse: {format: ell, only_kept: true}]");
    folder.run("tune apply kernels/sparse/spmv.c --recipe r.yaml -o out.c");
    folder.run("cc '-DLOOPSMITH_TRACE(tuned)=putchar(tuned ? 43 : 45)' -DMODE=2 main.c -o main");
    assert_eq!(folder.run("./main"), "-1,1 -2,2 +3,3 +3,4 +3,5 -6,6 ");
}

#[test]
fn a_kept_inspection_is_not_used_for_another_matrix_at_the_same_address() {
    // What lies past each matrix is poisoned, as if `malloc` had put a shorter one in the place of the last.
    let main = r#"#include <sanitizer/asan_interface.h>
      #include <stdio.h>
      #include SOURCE
      void loopsmith_spmv_R0_keep(int) __attribute__((weak));
      enum { N = 40000 };
      int start[N + 1], column[2 * N];
      double value[2 * N], x[N], y[N];
      int main(void) {
        if (loopsmith_spmv_R0_keep) loopsmith_spmv_R0_keep(1);
        for (int r = 0; r <= N; r++) start[r] = 2 * r;
        for (int p = 0; p < 2 * N; p++) column[p] = p / 2 / 2, value[p] = p % 7, x[p / 2] = p % 5;
        for (int call = 0; call < 6; call++) {
          if (call == 2) value[54321] = 99;
          if (call == 3) column[2 * N - 1] = N - 1;
          if (call == 4) {
            for (int r = 0; r <= N; r++) start[r] = r;
            ASAN_POISON_MEMORY_REGION(column + N, N * sizeof *column), ASAN_POISON_MEMORY_REGION(value + N, N * sizeof *value);
          }
          spmv(N, start, column, value, x, y);
          double sum = 0;
          for (int r = 0; r < N; r++) sum += y[r] * (r % 11 + 1);
          printf("%.0f ", sum);
        }
      }"#;
    let folder = Folder::with(&[("main.c", main)]);
    let printed = |source: &str| {
        folder.run(&format!("cc -fopenmp -fsanitize=address '-DSOURCE=\"{source}\"' main.c -o main"));
        folder.run("./main")
    };
    let wanted = printed("kernels/sparse/spmv.c");
    for format in ["csr", "csr, lanes: 2", "ell", "bcsr, block: [2, 2]"] {
        folder.write("r.yaml", format!("recipe: [sparse: {{format: {format}}}]"));
        folder.run("tune apply kernels/sparse/spmv.c --recipe r.yaml -o out.c");
        assert!(folder.read("out.c").contains("!loopsmith_remember("), "{format}: each call would inspect");
        assert_eq!(printed("out.c"), wanted, "{format}");
    }
}

#[test]
fn a_matrix_may_have_comments_in_any_encoding() {
    let folder = Folder::with(&[]);
    folder.write("m.mtx", Vec::from_iter(MATRIX.replace("A comment", "Müller").chars().map(|letter| letter as u8)));
    assert_eq!(folder.check(&format!("{SEARCH} --trials 1")), 1);
    assert_eq!(folder.summary("checked")["sizes"]["R0"]["n"], 4);
}

#[test]
fn entries_of_one_cell_are_not_summed_in_a_narrower_type() {
    let source = "void f(int n, int *start, int *column, signed char *value, int *x, int *y) {
      int p;
      for (int r = 0; r < n; r++)
        for (p = start[r]; p < start[r + 1]; p++) y[r] += value[p] * x[column[p]];
    }
    int main(void) {
      int y[1] = {0};
      f(1, (int[]){0, 2}, (int[]){0, 0}, (signed char[]){100, 100}, (int[]){1}, y);
      __builtin_printf(\"%d\", y[0]);
    }";
    for format in ["bcsr", "dia"] {
        let folder = Folder::with(&[("f.c", source), ("r.yaml", &format!("recipe: [sparse: {{format: {format}}}]"))]);
        folder.run("tune apply f.c --recipe r.yaml -o out.c");
        folder.run("gcc -O2 -fopenmp -Wall -Wextra -Werror out.c -o main");
        assert_eq!(folder.run("./main"), "200");
    }
}

#[test]
fn a_crash_on_the_data_of_main_names_the_wild_index() {
    let source = "int main(void) {
      int start[3] = {0, 1 << 30, 2}, column[2] = {0}, value[2] = {0}, x[2] = {0}, y[2] = {0};
      for (int r = 0; r < 2; r++)
        for (int p = start[r]; p < start[r + 1]; p++) y[r] += x[column[p]] * value[p];
    }";
    let folder = Folder::with(&[("f.c", source), ("s.py", "procedure('main'); loop(0); unroll(0, 1, 2)")]);
    folder.fails("tune f.c --space s.py --check-only", 2, &["start[1] = 1073741824 points outside every array"]);
}

#[test]
fn integer_values_are_told_from_columns() {
    let source = "void f(int n, int *start, int *column, int *value, int *x, int *y) {
      for (int r = 0; r < n; r++)
        for (int p = start[r]; p < start[r + 1]; p++) y[r] += x[column[p]] * value[p];
    }";
    let matrix = "%%MatrixMarket matrix coordinate integer general\n2 2 2\n1 1 -900000\n2 2 900000\n";
    let folder = Folder::with(&[("f.c", source), ("m.mtx", matrix), ("r.yaml", "recipe: [sparse: {format: ell}]")]);
    assert_eq!(folder.check("f.c --space r.yaml --matrix m.mtx --target cpu"), 1);
}

#[test]
fn a_format_that_does_not_suit_the_matrix_is_illegal_and_the_search_goes_on() {
    let space = "parameters: {SIDE: [8, 2]}\nrecipe: [sparse: {format: bcsr, block: [SIDE, SIDE]}]";
    let folder = Folder::with(&[("m.mtx", MATRIX), ("space.yaml", space)]);
    folder.check("kernels/sparse/spmv.c --space space.yaml --target cpu --matrix m.mtx --strategy exhaustive");
    assert_eq!(folder.outcomes("checked"), ["illegal", "correct"]);
}
