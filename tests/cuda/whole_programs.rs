//! Programs that are built from CUDA exports, on the stand-in for the CUDA runtime.

use super::stand_in::{self, Counts, assert_prints_the_same, original_output};
use crate::support::{Folder, repository, text};

const PLAN: (&str, &str) = ("plan.yaml", "recipe: [plan: {}]");

/// Builds the export of `source` under `recipe`, and returns what the original prints.
fn build(folder: &Folder, source: &str, recipe: &str) -> String {
    folder.run(&format!("tune apply {source} --recipe {recipe} --target cuda -o best.c"));
    stand_in::build(folder, &["best.cu"], "-iquote tests/cuda/programs best.c");
    original_output(folder, source)
}

/// Runs the program, and asserts that it prints what is `wanted` without falling back.
#[track_caller]
fn run_tuned(folder: &Folder, wanted: &str, settings: &[(&str, &str)]) -> Counts {
    let (got, counts) = stand_in::run(folder, "", settings);
    assert_prints_the_same(wanted, &got, "the export");
    assert!(counts.launches > 0 && counts.fallbacks == 0 && counts.errors == 0, "{counts:?}");
    counts
}

/// The copies and the bytes to the device, then those from it, in one part of the program.
fn traffic(folder: &Folder, part: &str) -> [u64; 4] {
    let (_, counts) = stand_in::run(folder, part, &[]);
    [counts.copies_to_device, counts.bytes_to_device, counts.copies_from_device, counts.bytes_from_device]
}

#[test]
fn a_program_runs_on_the_export_of_a_search() {
    let main = "#include \"tests/observe.h\"\n\
        void gemm(int m, int n, int p, double alpha, const double *a, const double *b, double beta, double *c);\n\
        int main(void) { FOR_SIZES(n) gemm(n, n + 30, n + 7, 1.5, DOUBLES(n * (n + 7)), DOUBLES((n + 7) * (n + 30)), 0.5, DOUBLES(n * (n + 30))); }\n";
    let folder = Folder::with(&[("main.c", main)]);
    let line = format!("{} --target cuda --check-only --trials 2 --out run", super::GEMM);
    crate::support::succeed(&mut super::without_gpu(&folder, &line));
    assert_eq!(folder.outcomes("run"), ["correct", "correct"]);
    stand_in::build(&folder, &["run/best.cu"], "main.c run/best.c");
    let counts = run_tuned(&folder, &original_output(&folder, "main.c kernels/gemm.c"), &[]);
    let bytes = |elements: fn(u64) -> u64| [1, 3, 18, 45].map(elements).iter().sum::<u64>() * 8;
    assert_eq!((counts.tuned_calls, counts.copies_to_device, counts.copies_from_device), (5, 12, 4));
    assert_eq!(counts.bytes_to_device, bytes(|n| n * (n + 7) + (n + 7) * (n + 30) + n * (n + 30)));
    assert_eq!(counts.bytes_from_device, bytes(|n| n * (n + 30)));
}

#[test]
fn gaps_between_elements_are_left_alone_and_a_dense_array_takes_one_copy() {
    let folder = Folder::with(&[PLAN]);
    let wanted = build(&folder, "tests/cuda/programs/gaps.c", "plan.yaml");
    assert!(run_tuned(&folder, &wanted, &[]).pitched_copies > 0);
    let matrix = 40 * 40 * 8;
    assert_eq!(traffic(&folder, "dense"), [2, 2 * matrix, 1, matrix]);
    assert_eq!(traffic(&folder, "window"), [1, matrix, 1, matrix]);
    for part in ["strided", "triangle", "fields", "rows"] {
        let [copies_in, _, copies_out, _] = traffic(&folder, part);
        assert_eq!([copies_in, copies_out], [1, 1], "{part}");
    }
    let plain_device = [("STAND_IN_MAX_PITCH", "799"), ("STAND_IN_POOLS", "0")];
    assert_eq!(run_tuned(&folder, &wanted, &plain_device).pitched_copies, 0);
}

#[test]
fn elements_that_tests_or_data_leave_out_need_not_exist() {
    let folder = Folder::with(&[PLAN]);
    let wanted = build(&folder, "tests/cuda/programs/conditions.c", "plan.yaml");
    assert_eq!(run_tuned(&folder, &wanted, &[]).tuned_calls, 8);
    assert_eq!(traffic(&folder, "tail"), [2, 16000, 1, 8000]);
    assert_eq!(traffic(&folder, "count"), [3, 4000 + 2 * 400, 2, 2 * 400]);
    // Capturing the inputs meets the same missing pages.
    assert_eq!(folder.check("tests/cuda/programs/conditions.c --function tail --target cuda --trials 1"), 1);
}

#[test]
fn files_with_static_functions_of_one_name_link_into_one_program() {
    let file = |entry: &str, term: &str| {
        format!(
            "static void step(int, double *);\nvoid step(int n, double *a) {{\n  for (int i = 0; i < n; i++) a[i] += {term};\n}}\n\
             void {entry}(int n, double *a) {{ step(n, a); }}\n"
        )
    };
    let main = "#include \"tests/observe.h\"\nvoid first(int, double *), second(int, double *);\n\
                int main(void) { first(9, DOUBLES(9)), second(9, DOUBLES(9)); }\n";
    let (first, second) = (file("first", "1"), file("second", "i"));
    let folder = Folder::with(&[PLAN, ("a/step.c", &first), ("b/step.c", &second), ("main.c", main)]);
    for name in ["a", "b"] {
        folder.run(&format!("tune apply {name}/step.c --recipe plan.yaml --target cuda -o {name}.c"));
    }
    stand_in::build(&folder, &["a.cu", "b.cu"], "main.c a.c b.c");
    assert_eq!(run_tuned(&folder, &original_output(&folder, "main.c a/step.c b/step.c"), &[]).launches, 2);
}

#[test]
fn files_with_static_sparse_products_of_one_name_each_keep_their_own_inspection() {
    let spmv =
        std::fs::read_to_string(repository("kernels/sparse/spmv.c")).unwrap().replace("void spmv", "static void spmv");
    let entry = "void loopsmith_spmv_R0_keep(int);\ndouble ENTRY(double x) {\n  double y = 0;\n  loopsmith_spmv_R0_keep(1);\n  \
                 spmv(1, (int[]){0, 1}, (int[]){0}, (double[]){3}, &x, &y);\n  return y;\n}\n";
    let main = "#include <stdio.h>\ndouble a(double), b(double);\nint main(void) { printf(\"%g %g\", a(2), b(5)); }\n";
    let recipe = "recipe: [{sparse: {format: ell, only_kept: true}}, {map: {grid: [r], block: {r: 32}}}]";
    let folder = Folder::with(&[("spmv.c", &(spmv + entry)), ("main.c", main), ("ell.yaml", recipe)]);
    for name in ["a", "b"] {
        folder.run(&format!("tune apply spmv.c -DENTRY={name} --recipe ell.yaml --target cuda -o {name}.c"));
        folder.write(&format!("with_{name}.c"), format!("#define ENTRY {name}\n#include \"{name}.c\"\n"));
    }
    stand_in::build(&folder, &["a.cu", "b.cu"], "main.c with_a.c with_b.c");
    assert_eq!(run_tuned(&folder, "6 15", &[]).tuned_calls, 2);
}

#[test]
fn graphs_run_with_or_without_memory_pools_and_any_failure_leaves_the_work_to_the_original() {
    let source = "void smooth(int steps, int n, double *u, double *v) {\n  for (int t = 0; t < steps; t++) {\n    \
        for (int i = 1; i < n - 1; i++) v[i] = (u[i - 1] + u[i + 1]) / 2 + t;\n    \
        for (int i = 1; i < n - 1; i++) u[i] = v[i] / 2;\n  }\n}\n\
        #include \"tests/observe.h\"\nint main(void) { smooth(5, 50, DOUBLES(50), DOUBLES(50)); }\n";
    let folder = Folder::with(&[("smooth.c", source), ("graph.yaml", "recipe: [plan: {graph: 2, diamond: 0}]")]);
    let wanted = build(&folder, "smooth.c", "graph.yaml");
    for pools in ["1", "0"] {
        let counts = run_tuned(&folder, &wanted, &[("STAND_IN_POOLS", pools)]);
        assert_eq!(counts.graph_launches, 2);
        for call in (1..=counts.fallible_calls).map(|call| call.to_string()) {
            let (got, counts) = stand_in::run(&folder, "", &[("STAND_IN_POOLS", pools), ("STAND_IN_FAILS_AT", &call)]);
            assert_prints_the_same(&wanted, &got, &format!("after call {call} has failed"));
            assert_eq!((counts.errors, counts.fallbacks), (1, 1), "call {call}");
        }
    }
}

#[test]
fn the_stand_in_finds_each_broken_rule() {
    let folder = Folder::with(&[(
        "plain.cu",
        "extern \"C\" __global__ void store(char *at) { at[0] = 1; }\n\
        #ifdef __CUDACC__\n#include \"tests/cuda/programs/broken_rules.h\"\n#endif\n",
    )]);
    stand_in::build(&folder, &["plain.cu"], "");
    let rules = [
        ("none", ""),
        ("pitch", "refused a pitch"),
        ("pools", "refused cudaMallocAsync"),
        ("grid", "refused the shape of a launch"),
        ("shared", "refused more shared memory"),
        ("host", "AddressSanitizer: heap-buffer-overflow"),
        ("device", "found a copy outside"),
        ("kernel", "the emulator found an overrun"),
        ("order", "found a copy that does not wait"),
        ("leak", "found device memory that was never freed"),
    ];
    for (rule, message) in rules {
        let output = stand_in::command(&folder, rule, &[("STAND_IN_POOLS", "0")]).output().unwrap();
        let said = text(&output.stderr);
        assert!(said.contains(message) && output.status.success() == message.is_empty(), "{rule}: {said}");
    }
}

/// `LOOPSMITH_PROGRAMS` names another folder of programs, `LOOPSMITH_CFLAGS` gives flags for their compiler, and
/// `LOOPSMITH_SEEDS` a range of random recipes, such as `1..4`. Files that start with `// refused` are passed over.
#[test]
fn a_folder_of_programs_prints_what_the_originals_print() {
    let setting = |name: &str| std::env::var(name).ok();
    let programs = repository(&setting("LOOPSMITH_PROGRAMS").unwrap_or("tests/programs".into()));
    let flags = format!("-iquote '{}' {}", programs.display(), setting("LOOPSMITH_CFLAGS").unwrap_or_default());
    let seeds = setting("LOOPSMITH_SEEDS").unwrap_or("1..2".into());
    let (first, end) = seeds.split_once("..").expect("LOOPSMITH_SEEDS is a range");
    let mut sources: Vec<_> = programs.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    sources.retain(|it| it.extension() == Some("c".as_ref()) && !std::fs::read(it).unwrap().starts_with(b"// refused"));
    sources.sort();
    assert!(!sources.is_empty());
    let check = |source: &std::path::Display| {
        let folder = Folder::with(&[]);
        let wanted = original_output(&folder, &format!("{flags} '{source}'"));
        for seed in first.parse::<u32>().unwrap()..end.parse().unwrap() {
            folder.run(&format!("tune apply '{source}' --random {seed} --target cuda -o best.c"));
            stand_in::build(&folder, &["best.cu"], &format!("{flags} best.c"));
            let (got, counts) = stand_in::run(&folder, "", &[]);
            println!("{source}, seed {seed}: {counts:?}");
            assert_prints_the_same(&wanted, &got, &format!("{source}, seed {seed}"));
            assert!(counts.launches > 0 && counts.errors == 0, "{source}, seed {seed}: {counts:?}");
        }
    };
    sources.retain(|source| std::panic::catch_unwind(|| check(&source.display())).is_err());
    assert!(sources.is_empty(), "these failed: {sources:?}");
}

#[test]
fn a_program_in_cpp_runs_on_its_export() {
    let source = "#include <complex>\n#include \"tests/cpp/show.h\"\nclass Wave {\n  std::complex<float> at[500];\n public:\n  \
        void operator()(std::complex<float> by) { for (int i = 0; i < 500; i++) at[i] = by * std::complex<float>(i, 1); }\n  \
        void print() { show(at[7].real()), show(at[499].imag()); }\n};\nint main() { Wave wave; wave({2, 3}); wave.print(); }\n";
    let folder = Folder::with(&[PLAN, ("wave.cpp", source)]);
    folder.run("tune apply wave.cpp --recipe plan.yaml --target cuda -o best.cpp");
    stand_in::build(&folder, &["best.cu"], "best.cpp");
    run_tuned(&folder, &original_output(&folder, "wave.cpp -lstdc++"), &[]);
}
