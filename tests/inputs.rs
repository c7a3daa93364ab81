//! Where the data comes from: the program's `main`, or the space.

use crate::support::{Folder, SCALE};
use serde_json::json;

const ROOTS: &str = "#include <math.h>\nvoid roots(int n, const double a[n][n], double b[n][n]) {\n  for (int i = 0; i < n; i++)\n    for (int j = 0; j < n; j++)\n      b[i][j] = sqrt(a[i][j] - a[j][i] + a[i][i]);\n}\n";

#[test]
fn the_largest_call_of_the_program_gives_the_sizes() {
    let main = "#include <stdlib.h>\nvoid *zeros(long);\nint main(int count, char **words) {\n  for (int at = 1; at < count; at++) scale(atoi(words[at]), zeros(9999), zeros(99));\n}\n";
    let zeros = "#include <stdlib.h>\nvoid *zeros(long count) { return calloc(count, 8); }\n";
    let folder = Folder::with(&[("main.c", &format!("{SCALE}{main}")), ("zeros.c", zeros)]);
    folder.run("tune main.c zeros.c --target cpu --trials 1 --check-only --out run -- 5 41 17");
    assert_eq!(folder.summary("run")["sizes"], json!({"R0": {"n": 41}}));
    folder.fails("tune main.c --target cpu", 2, &["main.c:2", "zeros", "--size"]);
    folder.fails("tune main.c zeros.c --target cpu", 2, &["before it ran a region", "after `--`"]);
}

#[test]
fn main_may_be_in_another_file_and_read_its_standard_input() {
    let main = "#include <stdio.h>\nvoid scale(int, void *, void *);\ndouble a[9999], w[99];\n\
                int\nmain (void) {\n  int n;\n  if (scanf(\"%d\", &n) != 1) return 1;\n  scale(n, a, w);\n}\n";
    let none = "// int main(void);\nint domain(void) { return 1; }\n";
    let folder = Folder::with(&[("scale.c", SCALE), ("main.c", main), ("none.c", none), ("answers", "23\n")]);
    folder.check("scale.c none.c main.c --stdin answers --target cpu --trials 1");
    assert_eq!(folder.summary("checked")["sizes"], json!({"R0": {"n": 23}}));
    folder.fails("tune scale.c main.c --target cpu", 2, &["exit status: 1", "--stdin FILE"]);
    folder.fails("tune scale.c none.c --target cpu", 2, &["no value is given for n"]);
}

#[test]
fn data_that_makes_the_original_give_nan_is_refused_and_each_remedy_works() {
    let folder = Folder::with(&[("roots.c", ROOTS)]);
    folder.fails("tune roots.c --size n=3 --target cpu", 2, &["roots.c:3", "NaN", "inputs: {a: positive_definite}"]);
    let header = format!("{:<117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (3, 3), }");
    let values = [9f32, 1., 2., 3., 8., 1., 2., 3., 7.].iter().flat_map(|value| value.to_le_bytes());
    folder.write(
        "data/a.npy",
        b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(values).collect::<Vec<u8>>(),
    );
    for input in ["positive_definite", "diagonally_dominant", "[5, 6]", "n * (i == j) + random", "a.npy"] {
        folder.write("data/space.yaml", format!("inputs:\n  a: {input}\n"));
        assert_eq!(folder.check("roots.c --space data/space.yaml --size n=3 --target cpu --trials 1"), 1, "{input}");
    }
    folder.fails("tune roots.c --space data/space.yaml --size n=4 --target cpu", 2, &["the input `a`", "shape [3, 3]"]);
}

#[test]
fn generated_indices_stay_in_range() {
    let folder = Folder::with(&[]);
    assert_eq!(folder.check("tests/programs/indirect.c --size n=200 --target cpu --trials 2"), 2);
}

#[test]
fn a_region_of_a_hundred_statements_is_tuned() {
    let statements: String =
        (0..100).map(|at| format!("      a[{}][i][j] += b[i][j + {}] * {at};\n", at % 25, at % 3)).collect();
    let source = format!(
        "void many(int n, float a[25][n][n], const float b[n][n + 2]) {{\n  for (int i = 0; i < n; i++)\n    for (int j = 0; j < n; j++) {{\n{statements}    }}\n}}\n"
    );
    assert_eq!(Folder::with(&[("many.c", &source)]).check("many.c --size n=30 --target cpu --trials 1"), 1);
}

#[test]
fn an_original_that_crashes_on_random_data_is_checked_on_the_programs_own() {
    let source = "void ratios(int n, const int *a, const int *b, int *c) {\n  for (int i = 0; i < n; i++) c[i] = 99 / (a[i] - b[i]);\n}\n\
                  int main(void) {\n  int a[40], b[40], c[40];\n  for (int i = 0; i < 40; i++) a[i] = i % 2, b[i] = 1 - a[i];\n  ratios(40, a, b, c);\n}\n";
    assert_eq!(Folder::with(&[("ratios.c", source)]).check("ratios.c --target cpu --trials 2"), 2);
}

/// A program that sleeps for longer than a short search waits, and then runs `kernel` at this `size`.
fn dawdling(kernel: &str, size: &str) -> String {
    format!(
        "#include <math.h>\n#include <unistd.h>\nstatic void f(int n, double a[n][n]) {{\n  \
         for (int i = 0; i < n; i++)\n    for (int j = 0; j < n; j++) {kernel};\n}}\n\
         double a[40][40];\nint main(int count, char **words) {{\n  int n = {size};\n  sleep(3);\n  f(n, a);\n}}\n"
    )
}

#[test]
fn a_slow_program_is_awaited_only_if_generated_data_of_known_sizes_will_not_do() {
    let cases = [
        ("a[i][j] *= 2", "4 * 10", true),
        ("a[i][j] *= 2", "39 + count", false),
        ("a[i][j] = sqrt(-a[i][j])", "40", false),
    ];
    let folders = cases.map(|(kernel, size, _)| Folder::with(&[("f.c", &dawdling(kernel, size))]));
    let line = "tune f.c --target cpu --check-only --budget 10s --trials 1 --out run";
    let runs = folders.each_ref().map(|folder| folder.start(line));
    for ((run, folder), (kernel, size, is_generated)) in runs.into_iter().zip(&folders).zip(cases) {
        let (status, _, said) = run.finish();
        assert_eq!(status, Some(0), "{said}");
        assert_eq!(folder.summary("run")["sizes"], json!({"R0": {"n": 40}}));
        assert_eq!(said.contains("tuned on generated data"), is_generated, "{kernel} at {size}: {said}");
    }
}

#[test]
fn inputs_for_a_loop_that_divides_its_counter_are_no_larger_than_it_needs() {
    let source = "void f(int n, const double *a, double *b) {\n  for (int at = 0; at < n * n; at++) b[at] = a[at % n * n + at / n];\n}\n";
    assert_eq!(Folder::with(&[("f.c", source)]).check("f.c --size n=1500 --target cpu --trials 1"), 1);
}
