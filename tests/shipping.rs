//! Exports of any trial, headers, stored recipes on changed kernels, and the examples of builds.

use crate::cuda::nvcc;
use crate::support::{Folder, SCALE, repository, succeed};

const SPACE: &str = "sizes: {n: 40}\nparameters: {T: [4, 8, 0]}\nrecipe: [tile: {i: T, j: 16}]";
const SWEEP: &str = "void f(int n, double a[n][n]) {\n  for (int i = 1; i < n; i++)\n    for (int j = 1; j < n - 1; j++)\n      a[i][j] += a[i - 1][j];\n}\n";

#[test]
fn any_trial_is_exported_as_it_ran_or_refused() {
    let folder = Folder::with(&[("in/scale.c", SCALE), ("in/space.yaml", SPACE)]);
    let search = "tune scale.c --space space.yaml --target cpu --strategy exhaustive --check-only --out ../run";
    succeed(folder.command(search).current_dir(folder.path("in")));
    for (at, trial) in folder.trials("run").iter().enumerate() {
        let (export, size) = (format!("tune export run --trial {} --format", at + 1), &trial["parameters"]["T"]);
        if size == 0 {
            folder.fails(&format!("{export} c"), 2, &["has no code, and ended as `illegal`"]);
            continue;
        }
        folder.run(&format!("{export} c -o out.c --header out.h"));
        folder.run(&format!("{export} recipe -o recipe.yaml"));
        folder.run(&format!("{export} chill -o script.py"));
        assert!(folder.read("recipe.yaml").contains(&format!("tile: {{i: {size}, j: 16}}")));
        folder.run("tune apply in/scale.c --recipe recipe.yaml -o applied.c --header applied.h");
        folder.run("tune script script.py -o scripted.c");
        assert_eq!([folder.read("applied.c"), folder.read("scripted.c")], [folder.read("out.c"), folder.read("out.c")]);
        assert_eq!(folder.read("applied.h"), folder.read("out.h"));
    }
    std::fs::remove_file(folder.path("run/best.h")).unwrap();
    assert_eq!(folder.run("tune export run --format header"), folder.read("out.h"), "older runs have no best.h");
    folder.fails("tune export run --trial 4 --format c", 2, &["has 3 trials"]);
    folder.fails("tune export run --trial 1 --format csv", 2, &["leave --trial out"]);
    let correct = 1 + folder.outcomes("run").iter().position(|outcome| outcome == "correct").unwrap();
    folder.write("in/scale.c", SCALE.replace("*=", "+="));
    folder.fails(&format!("tune export run --trial {correct} --format c"), 2, &["scale.c, its headers, the space"]);
}

#[test]
fn a_trial_on_a_gpu_is_exported_on_a_host_without_one() {
    let folder = Folder::with(&[("scale.c", SCALE)]);
    succeed(&mut folder.on_mock_gpus("A", "tune scale.c --size n=40 --check-only --trials 1 --out run"));
    assert_eq!(folder.run("tune export run --trial 1 --format cuda"), folder.read("run/best.cu"));

    let caller = "#include \"run/best.h\"\nint main() {\n  double a[] = {1, 2, 3, 4}, w[] = {2, 3};\n  scale(2, a, w);\n  \
                  return a[3] != 12 || scale_on_device(2, a, a, 2, 0) != cudaErrorInvalidValue;\n}\n";
    folder.write("caller.cu", caller);
    folder.run("cc -c run/best.c");
    folder.run(&format!("'{}' run/best.cu best.o caller.cu -o program", nvcc(&folder)));
    folder.run("./program");
}

#[test]
fn a_trial_leaves_alone_the_regions_that_never_ran() {
    let main = "int main(void) {\n  static double a[9][9], w[9];\n  scale(9, a, w);\n}\n";
    let folder = Folder::with(&[("both.c", &[SCALE, SWEEP, main].concat()), ("space.yaml", "recipe: [tile: {i: 4}]")]);
    folder.check("both.c --space space.yaml --target cpu");
    assert_eq!(folder.run("tune export checked --trial 1 --format c"), folder.read("checked/best.c"));
}

#[test]
fn a_header_serves_callers_in_c_and_cpp() {
    let source = "#include <stdio.h>\n#include <stdbool.h>\n#include \"grid.h\"\n#define N 2\ntypedef float real;\nenum { K = 1, L };\n\
        struct cell { real x, y[L]; bool is_used; };\nstruct unused { int x; } variable;\n\
        static void twice(size_t n, struct cell *c) { for (size_t i = 0; i < n; i++) c[i].x *= 2; }\n\
        real run(grid *g, register bool on, struct cell c[restrict g->n], real a[g->n][N], real (*new)[g->n], int q[static N][N], int (*f)(int, int)) {\n  \
        twice(g->n, c);\n  return on + c[1].x + a[1][1] + new[1][0] + q[1][1] + !f;\n}\n";
    let caller = "#include \"grid.h\"\n#include \"out.h\"\n#include \"out.h\"\nint main(void) {\n  grid g = {2};\n  \
        struct cell c[2] = {{1, {0}, 0}, {2, {0}, 0}};\n  real a[2][2] = {{1, 2}, {3, 4}};\n  int q[2][2] = {{0}, {0, 100}};\n  \
        return run(&g, 1, c, ROWS(a), ROWS(a), ROWS(q), 0) != 1 + 4 + 4 + 3 + 100 + 1;\n}\n";
    let grid = "#pragma once\ntypedef struct { int n; } grid;\n";
    let folder = Folder::with(&[("k.c", source), ("grid.h", grid), ("caller.c", caller)]);
    folder.run("tune apply k.c --random 1 --target cpu -o out.c --header out.h");
    assert!(["stdio", "unused", "twice"].iter().all(|word| !folder.read("out.h").contains(&format!(" {word}"))));
    folder.run("cc -fopenmp -c out.c");
    for compiler in ["cc '-DROWS(a)=a'", "c++ '-DROWS(a)=a[0]' -x c++"] {
        folder.run(&format!("{compiler} -Wall -Werror -fopenmp caller.c -x none out.o -o program"));
        folder.run("./program");
    }
    folder.fails(
        "tune apply k.c --random 1 -o out.c --header grid.h",
        2,
        &["grid.h is not a header that `tune` wrote"],
    );
    assert_eq!(folder.read("grid.h"), grid);
}

#[test]
fn a_stored_recipe_is_checked_again_on_a_kernel_that_has_changed() {
    let folder = Folder::with(&[("f.c", SWEEP)]);
    let apply = "tune apply f.c --recipe checked/best.recipe.yaml -o out.c";
    let applied = |source: &str| {
        folder.write("f.c", source);
        let (code, _, said) = folder.start(apply).finish();
        (code.unwrap(), said)
    };
    for (steps, on_new_dependence) in [
        ("permute: [j, i]", "the loops of f.c have changed since the recipe was stored; tune them again"),
        ("remove_dep: {from: S0, to: S0}, permute: [j, i]", "nothing can check `remove_dep`"),
    ] {
        folder.write("f.c", SWEEP);
        folder.write("space.yaml", format!("recipe: [{steps}]"));
        assert_eq!(folder.check("f.c --space space.yaml --size n=20 --target cpu"), 1);
        assert_eq!(applied(&format!("// A comment.\n{}", SWEEP.replace(" += ", "/* Add. */+=\n"))), (0, String::new()));
        let (code, said) = applied(&SWEEP.replace("[i - 1][j]", "[i - 1][j + 1]"));
        assert!(code == 2 && said.contains("best.recipe.yaml:") && said.contains(on_new_dependence), "{said}");
    }
}

#[test]
fn a_stored_recipe_passes_over_a_function_that_has_been_added() {
    let (both, space) = ([SCALE, SWEEP].concat(), "recipe: [{tile: {i: 4}, in: S0}, {schedule: {}, in: R1}]");
    let folder = Folder::with(&[("f.c", &both), ("space.yaml", space)]);
    assert_eq!(folder.check("f.c --space space.yaml --size n=20 --target cpu"), 1);
    let added = "void clear(int n, double *x) { for (int q = 0; q < n; q++) x[q] = 0; }\n";
    folder.write("f.c", format!("{added}{both}"));
    folder.fails("tune apply f.c --recipe checked/best.recipe.yaml -o out.c", 0, &["the recipe is for scale,f"]);
    assert_eq!(folder.read("out.c").replace(added, ""), folder.read("checked/best.c"));
}

#[test]
fn a_stored_schedule_is_applied_to_changed_loops_only_where_it_is_right() {
    let program =
        |loops: &str| format!("{loops}#include \"../observe.h\"\nint main(void) {{ f(20, DOUBLES(400)); }}\n");
    let folder =
        Folder::with(&[("f.c", &program(SWEEP)), ("space.yaml", "recipe: [schedule: {}, tile: {c0: 4, c1: 4}]")]);
    assert_eq!(folder.check("f.c -I tests/steps --space space.yaml --size n=20 --target cpu"), 1);
    let apply = "tune apply f.c --recipe checked/best.recipe.yaml -o out.c";
    for (old, new) in [("+=", "-= 2 *"), ("i = 1", "i = 3"), ("j = 1", "j = 0")] {
        folder.write("f.c", program(&SWEEP.replace(old, new)));
        folder.fails(apply, 0, &["note: the loops of f.c have changed", "still legal"]);
        assert_eq!(folder.observe("out.c", ""), (folder.observe("f.c", "").0, [1, 0]));
    }
    for (old, new) in [("[j];", "[j], a[i][0] += 1;"), ("[i - 1][j]", "[i - 1][j + 1]")] {
        folder.write("f.c", program(&SWEEP.replace(old, new)));
        folder.fails(apply, 2, &["best.recipe.yaml:", "have changed since the recipe was stored"]);
    }
}

#[test]
fn the_examples_build_with_a_stored_recipe_and_are_right() {
    let folder = Folder::with(&[]);
    for name in ["matmul.c", "matmul.recipe.yaml", "main.c", "Makefile", "CMakeLists.txt", "call.py"] {
        std::fs::copy(repository("examples").join(name), folder.path(name)).unwrap();
    }
    let tune = format!("TUNE='{}'", env!("CARGO_BIN_EXE_tune"));
    folder.run(&format!("cmake -B build -D{tune}"));
    folder.run("cmake --build build");
    assert_eq!(folder.run("./build/main"), "right\n");

    let (code, _, said) = folder.start(&format!("make {tune}")).finish();
    assert_eq!((code, said.as_str()), (Some(0), ""));
    assert_eq!(folder.run("./main"), "right\n");
    assert_eq!(succeed(&mut folder.python("call.py")), "right\n");
    assert!(folder.read("matmul_tuned.c").contains("loopsmith_matmul_R0"));
}
