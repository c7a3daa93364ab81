//! Bad input gets exit status 2, with its place and its cause.

use crate::support::{Folder, SCALE};

#[test]
fn a_bad_space_is_refused_at_its_line() {
    let spaces = [
        ("tiles: [[4]]", "2: unknown key `tiles`; did you mean `tile`?"),
        ("recipe:\n  - tile: {i: 4}\n  - unroll: {q: 2}", "4: step 2 (unroll: {q: 2}): unknown loop `q`"),
        ("recipe:\n  - tlie: {i: 4}", "3: in `tlie`: unknown name `tlie`; did you mean `tile`?"),
        ("recipe:\n  - copy: {array: w, att: i}", "3: in `copy`: unknown key `att`; did you mean `at`?"),
        ("recipe:\n  - copy: {array: z, at: i}", "unknown array `z`; choose from a, w"),
        ("tile: [[4]]\nplacement: {z: [shared]}", "3: step 1"),
        ("tile: [4, [8, 16], 2]", "2: step 1 (plan): `tile` has more entries than the 2 loops"),
        ("placement:\n  a: [global, cache]", "3: the memory: unknown name `cache`"),
        (
            "parameters: {T: [4, 8]}\nconstraints:\n  - T > 2\n  - T > 9\nrecipe: [tile: {i: T}]",
            "5: the space is empty",
        ),
        ("parameters:\n  T: []\nrecipe: [tile: {i: T}]", "3: the space is empty: `T` has no values"),
        ("parameters: {T: [4]}\nconstraints: [U < 3]\nrecipe: [tile: {i: T}]", "3: unknown parameter `U`"),
        ("parameters: {T: {from: 1, to: 9999999999}}\nrecipe: []", "2: a parameter has at most"),
        (
            "inputs: {a: diagonaly_dominant}",
            "2: unknown name `diagonaly_dominant`; did you mean `diagonally_dominant`?",
        ),
        ("parameters: {TJ: [4]}\nrecipe: [tile: {i: TK}]", "3: unknown parameter `TK`; choose from TJ"),
        ("recipe: [tile: {i:4}]", "2: `i:4` needs a space after its colon"),
        ("recipe: [tile: {i: 1.5}]", "expected a whole number"),
        ("parameters:\n  T: 4, 8\nrecipe: [tile: {i: T}]", "3: a list of values needs brackets"),
        ("tile: [[4], [8]", "this is not valid YAML"),
        (
            "recipe:\n  - schedule: {isl: {schedule-speed: 3}}",
            "3: step 1 (schedule): isl has no option `schedule-speed`",
        ),
    ];
    for (space, message) in spaces {
        let folder = Folder::with(&[("scale.c", SCALE), ("space.yaml", &format!("sizes: {{n: 20}}\n{space}\n"))]);
        folder.fails("tune scale.c --space space.yaml --target cpu", 2, &["space.yaml:", message]);
    }
}

#[test]
fn an_illegal_recipe_names_its_step_the_statements_the_array_and_a_pair_of_iterations() {
    let folder = Folder::with(&[("recipe.yaml", "recipe:\n  - unroll: {j: 2}\n  - parallel: t\n")]);
    let parts =
        ["recipe.yaml:3: step 2 (parallel", "S0(t=0, i=1, j=1) on line 6", "an element of `", "S0(t=1, i=1, j=1)"];
    folder.fails("tune apply kernels/heat.c --recipe recipe.yaml -o out.c", 2, &parts);
    folder.fails("tune kernels/heat.c --space recipe.yaml --size n=9 --size passes=2 --target cpu", 2, &parts);
    assert!(!folder.path("out.c").exists());
}

#[test]
fn bad_sizes_and_options_are_refused() {
    let folder = Folder::with(&[("scale.c", SCALE)]);
    let lines = [
        ("", "scale.c:2: no value is given for n; add --size n=N"),
        ("--size m=4", "scale.c:2: unknown size `m`"),
        ("--size n=0", "does nothing at these sizes"),
        ("--size n=9999999999", "does not fit its type"),
        ("--size n=2000000000", "GiB at these sizes"),
        ("--size n=9 --function scal", "did you mean `scale`?"),
        (
            "--size n=9 --isl schedule-max-coefficient=many",
            "isl has no option `schedule-max-coefficient` that takes `many`",
        ),
    ];
    lines
        .iter()
        .for_each(|(options, message)| folder.fails(&format!("tune scale.c --target cpu {options}"), 2, &[message]));
    folder.fails("tune absent.c", 2, &["absent.c: cannot be read"]);
    folder.fails("tune apply scale.c --random 1 -o scale.c", 2, &["is an input"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let kernel = |body: String| format!("void f(int n, double *a) {{\n{body}\n}}\n");
    let each = "for (int i = 0; i < n; i++)";
    let files = [
        (" ".repeat(5 << 20), "over 4 MiB"),
        (kernel(format!("{each} a[i] = {}1{};", "(".repeat(5000), ")".repeat(5000))), "nested more than 100 deep"),
        (kernel(format!("{} a[i]++;", each.repeat(13))), "nested more than 12 deep"),
        (kernel(format!("{each} {{ {} }}", "a[i]++;".repeat(600))), "over 500 assignments"),
    ];
    for (source, message) in files {
        let marked = source.replacen("{\n", "{\n#pragma scop\n", 1).replace("\n}\n", "\n#pragma endscop\n}\n");
        Folder::with(&[("big.c", &marked)]).fails("tune inspect big.c", 2, &["big.c:", message]);
    }
}

#[test]
fn a_newcomers_slips_on_the_command_line_are_understood_or_named() {
    let folder = Folder::with(&[("scale.c", SCALE), ("main.c", "int main(void) {}"), ("space.yaml", "tile: [[4]]")]);
    folder.fails("tune scale.c -O3", 2, &["--cflags"]);
    folder.fails("tune main.c scale.c", 2, &["only the first file"]);
    folder.fails("tune scale.c -- 100", 2, &["for the program's `main`"]);
    folder.fails("tune apply scale.c --recipe space.yaml -o out.c", 2, &["space.yaml:1: this is a space"]);
    folder.check("kernels/atax.c --size m=9,n=11 --target gpu --trials 1");
    assert_eq!(folder.summary("checked")["target"], "cuda");
    assert_eq!(folder.summary("checked")["sizes"]["R0"], serde_json::json!({"m": 9, "n": 11}));
}
