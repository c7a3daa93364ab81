//! Plants small faults in generated code. The checker must catch each one that changes a result by more than rounding.
//!
//! All mutants of a kernel are compiled at once, and the variable `mutant` chooses among them. Whether one changes a
//! result is found without the checker, by running it in the kernel's own program.

use crate::support::{Folder, text};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::collections::BTreeMap;
use std::ops::Range;

const MUTANTS: usize = 25;

/// The side of the matrices. Their last two rows are the corner, which no check at a small size reaches.
const N: usize = 72;

/// Rounding is a change of up to this many last places of what a result would be if nothing in it cancelled.
const ROUNDING_ULPS: f64 = 4096.0;

/// Builds the mutant whose number is 2 less than the trial's tile, in place of the trial's code.
const COMPILER: &str = r#"#!/bin/sh
for word; do case $word in *candidate.c)
  [ -e mutants.o ] || { cp $word harness.c; break; }
  tile=$(grep -o '[0-9]* \* ls_i_tile' $word | head -n 1)
  echo "int mutant = ${tile%% *} - 2;" > $word
  exec cc -shared -fPIC -fopenmp $word mutants.o -o ${word%.c}.so -lm;;
esac; done
exec cc "$@"
"#;

/// An expression of the code, and what takes its place where `condition` holds.
struct Mutation {
    place: Range<usize>,
    condition: String,
    replacement: String,
}

/// The upper bound of each loop, and each element of an array that a statement reads.
fn bounds_and_reads(code: &str) -> [Vec<Range<usize>>; 2] {
    let (mut bounds, mut reads, mut start) = (Vec::new(), Vec::new(), 0);
    for line in code.split_inclusive('\n') {
        if line.trim_start().starts_with("for (") {
            let bound = line.find(" <= ").map(|at| at + 4);
            bounds.extend(bound.map(|at| start + at..start + at + line[at..].find(';').unwrap()));
        } else if let Some(value) = line.find(" = ") {
            for (at, _) in line.match_indices("LS_").filter(|(at, _)| *at > value && !line[..*at].ends_with('&')) {
                let is_element = ["LS_a[", "LS_b[", "LS_c["].iter().any(|name| line[at..].starts_with(name));
                reads.extend(is_element.then(|| start + at..start + at + line[at..].find(']').unwrap() + 1));
            }
        }
        start += line.len();
    }
    [bounds, reads]
}

/// `kind` is a bound off by one, a dropped term, swapped subscripts, or a wrong sign in the corner.
fn mutation(code: &str, kind: usize, random: &mut ChaCha8Rng) -> Mutation {
    let [bounds, reads] = bounds_and_reads(code);
    let place = if kind == 0 { bounds } else { reads }.choose(random).unwrap().clone();
    let old = &code[place.clone()];
    if kind == 0 {
        return Mutation {
            place,
            condition: "1".into(),
            replacement: format!("({old}) + {}", [-1, -1, 1].choose(random).unwrap()),
        };
    }
    let (array, offset) = old.trim_end_matches(']').split_once('[').unwrap();
    let replacement = match kind {
        1 => "0".to_owned(),
        2 => format!("{array}[({offset}) % {N} * {N} + ({offset}) / {N}]"),
        _ => format!("-{old}"),
    };
    let is_everywhere = kind < 3 && random.random_bool(0.25);
    let condition = if is_everywhere { "1".to_owned() } else { format!("({offset}) >= {}", N * (N - 2)) };
    Mutation { place, condition, replacement }
}

/// `code` with each mutation under its number, from 1 on.
fn with_mutations(code: &str, mutations: &[Mutation]) -> String {
    let mut choices = BTreeMap::<(usize, usize), String>::new();
    for (number, Mutation { place, condition, replacement }) in (1..).zip(mutations) {
        *choices.entry((place.start, place.end)).or_default() +=
            &format!("mutant == {number} && {condition} ? {replacement} : ");
    }
    let mut mutated = code.to_owned();
    for ((start, end), choice) in choices.into_iter().rev() {
        mutated.replace_range(start..end, &format!("({choice}{})", &code[start..end]));
    }
    mutated
}

/// `None` if it crashes.
fn result_of(folder: &Folder, mutant: usize, more_arguments: &str) -> Option<Vec<f64>> {
    let output = folder.command(&format!("./program {N} {more_arguments}")).env("MUTANT", mutant.to_string()).output();
    let output = output.ok().filter(|it| it.status.success())?;
    Some(text(&output.stdout).lines().map(|line| line.parse().unwrap()).collect())
}

/// `loops` are the body of a kernel on the matrices `a`, `b` and `c`. They do not subtract.
fn assert_mutants_are_caught(seed: u64, real: &str, is_scattered: bool, recipe: &str, loops: &str) {
    let (decades, unit) = if real == "float" { (12, f32::EPSILON.into()) } else { (60, f64::EPSILON) };
    let source = format!(
        "#include <math.h>\ntypedef {real} REAL;\nenum {{ DECADES = {decades}, SCATTERED = {} }};\n\
         void kernel(int n, const REAL a[n][n], const REAL b[n][n], REAL c[n][n]) {{\n#pragma scop\n{loops}\n#pragma endscop\n}}\n{}",
        u8::from(is_scattered),
        include_str!("mutants/main.h")
    );
    let trials = format!("parameters: {{T: {{from: 2, to: {}}}}}\nrecipe: [tile: {{i: T}}]", MUTANTS + 3);
    let recipe = format!("recipe: {recipe}");
    let folder = Folder::with(&[("kernel.c", &source), ("cc", COMPILER), ("one.yaml", &recipe), ("all.yaml", &trials)]);
    let tune = |space: &str| {
        let options = "--target cpu --threads 2 --check-only --strategy exhaustive --cc ./cc";
        folder.run(&format!("tune kernel.c --space {space}.yaml {options} --out {space} -- {N}"));
    };
    folder.run("chmod +x cc");
    tune("one");

    // The functions with the loops are the same in the export and in what the tuner compiles.
    let (harness, export) = (folder.read("harness.c"), folder.read("one/best.c"));
    let code = &harness[harness.find("static void loopsmith_kernel_R0_loops").unwrap()..];
    let code = &code[..code.find("static int loopsmith_kernel_R0(").unwrap()];
    assert!(export.contains(code));
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mutations: Vec<Mutation> = (0..MUTANTS).map(|at| mutation(code, at % 4, &mut random)).collect();
    let mutated = with_mutations(code, &mutations);
    folder.write("mutants.c", format!("extern int mutant;\n{}", harness.replace(code, &mutated)));
    let choose = "__attribute__((constructor)) static void choose(void) { mutant = atoi(getenv(\"MUTANT\")); }\n";
    folder.write("program.c", format!("int mutant;\n{}{choose}", export.replace(code, &mutated)));
    folder.run("cc -O1 -w -march=native -fopenmp -fPIC -c mutants.c");
    folder.run("cc -O1 -w -march=native -fopenmp program.c -o program -lm");
    tune("all");

    let outcomes = folder.outcomes("all");
    assert_eq!([&outcomes[0], &outcomes[MUTANTS + 1]], ["correct"; 2], "these two have no fault");
    let [right, scales] = ["", "positive"].map(|argument| result_of(&folder, 0, argument).unwrap());
    let (least, most) = scales.iter().fold((f64::MAX, 0f64), |(least, most), it| (least.min(*it), most.max(*it)));
    assert!(most / least > 1e6, "the results span only {least} to {most}");
    let mut harmful = 0;
    for (number, Mutation { place, condition, replacement }) in (1..).zip(&mutations) {
        let is_rounding =
            |got: Vec<f64>| (0..N * N).all(|at| (got[at] - right[at]).abs() <= ROUNDING_ULPS * unit * scales[at]);
        if !result_of(&folder, number, "").is_some_and(is_rounding) {
            let what = format!("`{replacement}` for `{}` where {condition}", &code[place.clone()]);
            assert!(["wrong", "runtime"].contains(&&*outcomes[number]), "{what} is {}", outcomes[number]);
            harmful += 1;
        }
    }
    println!("{harmful} of {MUTANTS} mutants change a result");
    assert!(harmful >= MUTANTS / 2, "only {harmful} mutants change a result");
}

const EACH: &str = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)";
const INSIDE: &str = "for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++)";

#[test]
fn in_a_tiled_sum_of_products() {
    let loops = format!("{EACH} c[i][j] = a[i][j] * b[j][i] + a[j][i] * b[i][j];");
    assert_mutants_are_caught(1, "float", false, "[tile: {i: 8, j: 16}, parallel: i_tile]", &loops);
}

#[test]
fn in_a_matrix_product() {
    let loops = format!("{EACH} {{ c[i][j] = 0; for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[j][k]; }}");
    assert_mutants_are_caught(2, "float", false, "[tile: {i: 8, j: 8}, unroll: {k: 2}]", &loops);
}

#[test]
fn in_a_vectorised_update() {
    let loops = format!("{EACH} for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];");
    assert_mutants_are_caught(3, "double", false, "[permute: [i, k, j], vectorize: {loop: j, width: 8}]", &loops);
}

#[test]
fn in_a_stencil() {
    let loops = format!("{INSIDE} c[i][j] = a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1] + 2 * b[i][j];");
    assert_mutants_are_caught(4, "float", false, "[tile: {i: 4, j: 16}]", &loops);
}

#[test]
fn in_a_recurrence() {
    let loops = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) \
                 c[i][j] = 0.01 * (c[i - 1][j] + c[i][j - 1]) + a[i][j] + b[j][i];";
    assert_mutants_are_caught(5, "double", false, "[tile: {i: 8, j: 8}]", loops);
}

#[test]
fn in_reciprocals_of_scattered_magnitudes() {
    let loops = format!("{EACH} c[i][j] = 1 / (a[i][j] * a[i][j]) + 1 / b[j][i];");
    assert_mutants_are_caught(6, "float", true, "[unroll: {j: 4}]", &loops);
}

#[test]
fn in_math_functions_of_scattered_magnitudes() {
    let loops = format!("{EACH} c[i][j] = sin(a[i][j]) * b[i][j] + tanh(b[j][i] * a[j][i]);");
    assert_mutants_are_caught(7, "double", true, "[tile: {j: 16}, parallel: i]", &loops);
}

#[test]
fn in_a_triangular_update() {
    let loops = "for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) for (int k = j; k <= i; k++) \
                 c[i][j] += a[i][k] * b[k][j];";
    assert_mutants_are_caught(8, "double", false, "[tile: {i: 8, j: 8, k: 8}]", loops);
}
