//! Which loops become regions: those in `main` and in headers, and those that an earlier release chose.

use crate::support::{Folder, assert_same};
use serde_json::Value;

const PLAN: (&str, &str) = ("recipe.yaml", "recipe: [plan: {}]");

/// The function and the place of each region.
fn regions(folder: &Folder, arguments: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(&folder.run(&format!("tune inspect {arguments} --json"))).unwrap();
    let name = |it: &Value| format!("{} {}", it["function"], it["place"]).replace('"', "");
    report["regions"].as_array().unwrap().iter().map(name).collect()
}

const WITH_MAIN: &str = "void twice(int n, double *a);\nstatic double a[99];\nint main(void) {\n  \
    for (int i = 1; i < 99; i++) a[i] = a[i - 1] + 1;\n  for (int turn = 0; turn < 3; turn++) twice(99, a);\n  double sum = 0; for (int i = 0; i < 99; i++) sum += a[i]; return sum; }\n\
    void twice(int n, double *a) { for (int i = 0; i < n; i++) a[i] *= 2; }\n";

#[test]
fn the_loops_of_main_come_last_but_for_those_that_call_a_region_or_sum_up() {
    let folder = Folder::with(&[("f.c", WITH_MAIN), ("recipe.yaml", "recipe: [parallel: i]")]);
    assert_eq!(regions(&folder, "f.c"), ["twice f.c:7", "main f.c:4"]);
    folder.fails("tune apply f.c --recipe recipe.yaml -o out.c", 0, &["does not suit the loops of `main`"]);
    assert!(folder.read("out.c").contains("omp") && !folder.read("out.c").contains("loopsmith_main"));
    assert_eq!(folder.check("f.c --size n=50 --target cpu --trials 1"), 1);
    assert!(!folder.read("checked/best.c").contains("loopsmith_main"));
}

#[test]
fn a_header_with_loops_is_written_into_the_export() {
    let folder = Folder::with(&[
        (
            "f.c",
            "#include \"tests/observe.h\"\n#include \"lib/all.h\" /* twice */\nint main(void) {\n  twice(50, DOUBLES(50));\n  \
                 double *b = DOUBLES(9);\n  for (int i = 0; i < 9; i++) b[i] += i;\n}\n",
        ),
        ("lib/all.h", "#pragma once\n#include \"real.h\"\n#include \"twice.h\"\n"),
        ("lib/real.h", "typedef double real;\n"),
        (
            "lib/twice.h",
            "#define FACTOR 20\nstatic inline void unused(real *a) { for (int i = 0; i < 9; i++) a[i] = 0; }\n\
                         static void twice(int n, real *a) {\n  for (int i = 0; i < n; i++) a[i] *= FACTOR;\n}",
        ),
        PLAN,
    ]);
    assert_eq!(regions(&folder, "f.c"), ["twice ./lib/twice.h:4", "main f.c:6"]);
    assert_eq!(regions(&folder, "f.c --function unused"), ["unused ./lib/twice.h:2"]);
    folder.run("tune apply f.c --recipe recipe.yaml -o out.c");
    folder.run("clang -fsyntax-only -fopenmp -Wall -Wextra -Werror out.c");
    let (got, counts) = folder.observe("out.c", "");
    assert_same(&folder.observe("f.c", "").0, &got, "f.c");
    assert_eq!(counts, [2, 0]);
    assert!(folder.check("f.c --target cpu --trials 2") > 0);
}

#[test]
fn a_header_that_only_its_pragma_keeps_single_is_refused() {
    let header = "#pragma once\nstatic void f(double *a) { for (int i = 0; i < 9; i++) a[i] = 0; }\n";
    let source = "#include \"f.h\"\n#include \"g.h\"\nvoid g(double *a) { f(a); }\n";
    let folder = Folder::with(&[("f.h", header), ("g.h", "#include \"f.h\"\n"), ("f.c", source)]);
    folder.fails("tune inspect f.c", 2, &["f.h:1: ", "`#ifndef` guard"]);
}

#[test]
fn a_pragma_may_stand_under_a_conditional_with_other_code() {
    let source = "#include \"tests/observe.h\"\n#include <omp.h>\nvoid f(int n, double *a) {\n#ifdef THREADS\n  omp_set_num_threads(2);\n\
                  #pragma omp parallel for\n#endif\n  for (int i = 0; i < n; i++) a[i] += i;\n}\n\
                  int main(void) { f(50, DOUBLES(50)); }\n";
    let folder = Folder::with(&[("f.c", source), PLAN]);
    folder.run("tune apply f.c -DTHREADS --recipe recipe.yaml -o out.c");
    for (flags, tuned) in [("-DTHREADS", 1), ("", 0)] {
        let (got, counts) = folder.observe("out.c", flags);
        assert_same(&folder.observe("f.c", flags).0, &got, flags);
        assert_eq!(counts, [tuned, 0]);
    }
}

#[test]
fn a_recipe_of_the_first_release_keeps_its_regions() {
    let source = "#include <string.h>\nvoid f(int n, double *a, double *b) {\n  for (int t = 0; t < 9; t++) {\n    \
                  memset(b, 0, n * sizeof *b);\n    for (int i = 0; i < n; i++) a[i] += b[i] + t;\n  }\n}\n";
    let steps = "recipe: [{parallel: i, in: [S0]}]\n";
    let stored = format!("format: 1\nregions: STORED\nfound_in: [f]\n{steps}");
    let folder = Folder::with(&[("f.c", source), ("stored.yaml", &stored), ("new.yaml", steps)]);
    folder.run("tune apply f.c --recipe stored.yaml -o out.c");
    assert!(folder.read("out.c").contains("omp"));
    folder.fails("tune apply f.c --recipe new.yaml -o out.c", 2, &["unknown loop `i`"]);
}
