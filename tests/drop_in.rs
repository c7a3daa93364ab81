//! The export stays right when the file is built in other ways than it was tuned, and however it was saved.

use crate::support::{Folder, SCALE, assert_same};

const CONFIGURABLE: &str = r#"
#ifndef N
#define N 24
#endif
#ifndef REAL
#define REAL double
#endif
#ifndef WEIGHT
#define WEIGHT(x) (0.5 * (x))
#endif
#define AT(i, j) ((i) * N + (j))
void smooth(const REAL *in, REAL *out) {
  for (int i = 0; i < N; i++)
    for (int j = 1; j < N; j++) {
      out[AT(i, j)] = WEIGHT(in[AT(i, j - 1)]);
#ifdef EXTRA
      out[AT(i, j)] += 1;
#endif
    }
}
#include "../observe.h"
int main(void) {
  if (sizeof(REAL) == 8) smooth(DOUBLES(N * N), DOUBLES(N * N));
  else smooth(FLOATS(N * N), FLOATS(N * N));
}
"#;

const RECIPE: &str = "# Größe\nrecipe:\n  - tile: {i: 4, j: 8}\n  - vectorize: {loop: j, width: 2}\n";

#[test]
fn another_size_is_still_transformed_and_other_macros_fall_back() {
    let folder = Folder::with(&[("smooth.c", CONFIGURABLE), ("recipe.yaml", RECIPE)]);
    folder.run("tune apply smooth.c --recipe recipe.yaml -I tests/steps -o out.c");
    for (flags, paths) in
        [("", [1, 0]), ("-DN=37", [1, 0]), ("-DREAL=float", [0, 1]), ("'-DWEIGHT(x)=x'", [0, 1]), ("-DEXTRA", [0, 1])]
    {
        let ((wanted, _), (got, taken)) = (folder.observe("smooth.c", flags), folder.observe("out.c", flags));
        assert_same(&wanted, &got, flags);
        assert_eq!(taken, paths, "{flags}");
    }
}

#[test]
fn an_exact_export_rounds_as_the_original_even_where_the_compiler_would_fuse() {
    let folder = Folder::with(&[("recipe.yaml", "recipe: [plan: {}]")]);
    folder.run("tune apply tests/steps/product.c --recipe recipe.yaml --exact -o out.c");
    assert_eq!(
        folder.observe("out.c", "-O2 -ffp-contract=fast").0,
        folder.observe("tests/steps/product.c", "-ffp-contract=off").0
    );
}

#[test]
fn files_as_people_save_them_give_the_same_code_and_keep_their_bytes() {
    let folder = Folder::with(&[("scale.c", SCALE), ("recipe.yaml", RECIPE)]);
    folder.run("tune apply scale.c --recipe recipe.yaml -o clean.c");
    let functions = |name: &str| {
        folder.read(name).replace('\r', "").split_once("#pragma GCC diagnostic push").unwrap().1.to_owned()
    };
    let (comment, body) =
        (b"/* Gr\xF6\xDFe, \xC3\xA9t\xC3\xA9 */\r\n", SCALE.replace("  ", "\t").replace('\n', "\r\n"));
    folder.write("my files/scalé \"1\".c", [b"\xEF\xBB\xBF", &comment[..], body.trim_end().as_bytes()].concat());
    folder.write("my files/recipe.yaml", format!("\u{FEFF}{}", RECIPE.replace('\n', "\r\n")));
    folder.run("tune apply 'my files/scalé \"1\".c' --recipe 'my files/recipe.yaml' -o saved.c");
    assert_eq!(functions("saved.c"), functions("clean.c"));
    let saved = std::fs::read(folder.path("saved.c")).unwrap();
    assert!(saved.starts_with(b"\xEF\xBB\xBF") && saved.windows(comment.len()).any(|window| window == comment));
    folder.run("cc -fsyntax-only -Wall -Werror saved.c");
    folder.write("returns.c", format!("// Saved with carriage returns.\n{SCALE}").replace('\n', "\r"));
    folder.run("tune apply returns.c --recipe recipe.yaml -o saved.c");
    assert_eq!(functions("saved.c"), functions("clean.c"));
    assert_eq!(folder.check("'my files/scalé \"1\".c' --size n=20 --target cpu --trials 1"), 1);
}

#[test]
fn a_loop_with_side_effects_is_skipped_and_the_loops_inside_it_are_tuned() {
    let source = "#include <stdio.h>\n#include <omp.h>\nvoid log_steps(int n, double *a) {\n  for (int t = 0; t < 9; t++) {\n    for (int i = 0; i < n; i++) a[i] += t;\n    printf(\"%d\", t);\n  }\n}\n";
    let report = Folder::with(&[("log.c", source)]).run("tune inspect log.c --json");
    assert!(
        report.contains("\"place\": \"log.c:5\"") && report.contains("log.c:6: `printf` may have side effects"),
        "{report}"
    );
}

#[test]
fn a_nest_that_computes_the_subscripts_of_the_next_is_a_region_of_its_own() {
    let source = "void count(int n, const double *x, int *bin, double *total) {\n  \
        for (int i = 0; i < n; i++) bin[i] = x[i] > 0.5 ? 2 : x[i] > 0;\n  for (int i = 0; i < n; i++) total[bin[i]] += x[i];\n}\n\
        #include \"../observe.h\"\nint main(void) { int bin[50]; count(50, DOUBLES(50), bin, DOUBLES(3)); }\n";
    let folder = Folder::with(&[("count.c", source), ("recipe.yaml", "recipe: [unroll: {i: 4}]")]);
    folder.run("tune apply count.c --recipe recipe.yaml -I tests/steps -o out.c");
    assert_eq!(folder.observe("out.c", ""), (folder.observe("count.c", "").0, [2, 0]));
}

#[test]
fn valid_calls_never_fall_back_and_their_loops_are_parallel() {
    let (folder, file) = (Folder::with(&[]), "tests/programs/counters_and_strides.c");
    assert!(!folder.run(&format!("tune inspect {file}")).contains("(sequential)"));
    folder.run(&format!("tune apply {file} --random 1 --target cpu -o out.c"));
    assert_eq!(folder.observe("out.c", "").1, [25, 0]);
}

#[test]
fn lanes_that_pass_values_to_a_later_statement_are_not_declared_independent() {
    let source = "void f(int n, int *a, int *b) {\n  for (int i = 1; i < n; i++) {\n    a[2 * i] = b[i] + i;\n    \
        a[2 * i + 1] = a[2 * i - 2];\n  }\n}\n";
    let folder = Folder::with(&[("f.c", source), ("recipe.yaml", "recipe: [vectorize: {loop: i, width: 8}]")]);
    folder.run("tune apply f.c --recipe recipe.yaml -o out.c");
    assert!(!folder.read("out.c").contains("#pragma omp simd"));
}

#[test]
fn many_rows_are_found_apart_in_any_order_and_one_shared_row_falls_back() {
    let source = "void add(int n, double **a, double **b) {\n  for (int i = 0; i < n; i++)\n    \
        for (int j = 0; j < n; j++) a[i][j] += b[i][j];\n}\n#include \"../observe.h\"\nint main(void) {\n  \
        double *all = DOUBLES(3200), *a[40], *b[40];\n  for (int layout = 0; layout < 5; layout++) {\n    \
        for (int i = 0; i < 40; i++) a[i] = all + (layout == 1 ? 80 : 40) * i, b[i] = a[i] + (layout == 1 ? 40 : 1600);\n    \
        if (layout == 2) a[3] = a[9], a[9] = all + 120;\n    if (layout == 3) b[0] = a[39];\n    \
        if (layout == 4) a[21] = a[20] + 39;\n    add(40, a, b);\n  }\n}\n";
    let folder = Folder::with(&[("rows.c", source), ("recipe.yaml", "recipe: [permute: [j, i]]")]);
    folder.run("tune apply rows.c --function add --recipe recipe.yaml -I tests/steps -o out.c");
    assert_eq!(folder.observe("out.c", ""), (folder.observe("rows.c", "").0, [3, 2]));
}

#[test]
fn a_build_as_c89_runs_the_original_and_loops_on_one_line_add_no_warning() {
    let source = "#include <stdio.h>\nstatic void f(int n, double *a) { int i; for (i = 0; i < n; i++) a[i] = i; for (i = 0; i < n; i++) a[i] *= 2; }\n\
        int main(void) { double a[9]; f(9, a); printf(\"%g\\n\", a[8]); return 0; }\n";
    let folder = Folder::with(&[("f.c", source), ("recipe.yaml", "recipe: [plan: {}]")]);
    folder.run("tune apply f.c --recipe recipe.yaml --target cpu -o out.c");
    for (standard, wanted) in [("-ansi", "0 16\n"), ("-std=gnu89", "0 16\n"), ("-std=c99", "1 16\n")] {
        let trace = "'-DLOOPSMITH_TRACE(tuned)=printf(\"%d \", tuned)'";
        folder.run(&format!("gcc {standard} -fopenmp -Wall -Wextra -Werror {trace} out.c -o program"));
        assert_eq!(folder.run("./program"), wanted);
    }
    folder.fails("tune f.c --cflags=-std=gnu89 --target cpu", 2, &["tuned code needs C99", "-std=gnu99"]);
}
