//! Kernels that are parameterised by hand.

use crate::support::{Folder, succeed};

#[test]
fn a_c_kernel_is_checked_against_its_defaults_under_the_fences_and_the_watchdog() {
    let folder = Folder::with(&[]);
    folder.run("tune tests/by_hand/rows.c --space tests/by_hand/rows.yaml --strategy exhaustive --out run");
    assert_eq!(folder.outcomes("run"), ["correct", "correct", "wrong", "wrong", "timeout"]);
    let (trials, export) = (folder.trials("run"), folder.read("run/best.c"));
    assert!(trials[2]["message"].as_str().unwrap().contains("sums[299] is NaN"), "{}", trials[2]);
    assert!(trials[3]["message"].as_str().unwrap().contains("wrote outside `sums`"), "{}", trials[3]);
    assert!(
        export.starts_with("#define FAULT 0\n#define LANES ") && export.ends_with(&folder.read("tests/by_hand/rows.c"))
    );
    assert!(folder.summary("run")["baseline_seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_t1_file_tunes_its_cuda_kernel() {
    let folder = Folder::with(&[]);
    let line = "tune tests/by_hand/rows.t1.json --strategy exhaustive --check-only --out run";
    assert!(succeed(folder.command(line).env("CUDA_VISIBLE_DEVICES", "")).ends_with("best.cu\n"));
    assert_eq!(folder.outcomes("run"), ["correct", "correct", "correct", "illegal", "wrong"]);
    let export = folder.read("run/best.cu");
    assert!(export.starts_with("/* Launch as rows<<<dim3(") && export.contains("#define SCALE 2\n#define THREADS "));
}

#[test]
fn a_mistake_in_the_description_of_a_kernel_is_refused_at_its_line() {
    let folder = Folder::with(&[]);
    let edits = [
        ("name: rows", "name: columns", "space:6: tests/by_hand/rows.c has no function named `columns`"),
        ("type: int", "type: size", "space:8: unknown type `size`"),
        ("value: n", "value: m", "space:8: unknown parameter `m`"),
        ("length: n * n", "length: LANES", "space:10: a length depends on `sizes` alone"),
        (", access: write", "", "space:7: no array is written"),
        ("LANES: [1, 8]", "LANES: [x, 8]", "space:5: the kernel cannot be built with its default values"),
        ("inputs: {a: [0, 2]}", "recipe: []", "space:4: a `kernel` that is parameterised by hand is not transformed"),
    ];
    for (old, new, message) in edits {
        folder.write("space", folder.read("tests/by_hand/rows.yaml").replace(old, new));
        folder.fails("tune tests/by_hand/rows.c --space space", 2, &[message]);
    }
    let edits = [
        ("\"CUDA\",", "\"OpenCL\",", "space:10: the kernel is in OpenCL"),
        ("range(1, 4)", "range(1, 4", "space:4: in `[16 * i for i in range(1, 4]`: `)` is missing"),
        ("\"Random\"", "\"Script\"", "space:20: the argument `a` is filled by Script"),
    ];
    for (old, new, message) in edits {
        folder.write("space", folder.read("tests/by_hand/rows.t1.json").replace(old, new));
        folder.fails("tune tests/by_hand/rows.cu --space space", 2, &[message]);
    }
}

const STRETCH: &str = "sizes: {n: 256}\nparameters: {PER: [1, 2, 4]}\nkernel:\n  name: stretch\n  arguments:\n  \
                       - {name: n, type: int, value: n}\n  - {name: f, type: double, value: 1.5}\n  \
                       - {name: x, type: float, length: n}\n  - {name: y, type: float, length: n, access: write}\n";
const PARAMETERS: &str = "int n, double f, const float *x, float *y";
const CHECK: &str = "tune stretch.txt --space space.yaml --strategy exhaustive --check-only --out run";

/// `stretch` with `head` above it, which does `statement` for each `i`.
fn stretch(is_cuda: bool, head: &str, parameters: &str, statement: &str) -> Folder {
    let (marker, each, launch) = match is_cuda {
        true => {
            ("__global__ ", "int i = blockIdx.x * 64 + threadIdx.x; if (i < n)", "  block: [64]\n  grid: [n / 64]\n")
        }
        false => ("", "for (int i = 0; i < n; i++)", ""),
    };
    let source = format!("{head}\n{marker}void stretch({parameters}) {{\n  {each} {{ {statement}; }}\n}}\n");
    Folder::with(&[("stretch.txt", &source), ("space.yaml", &format!("{STRETCH}{launch}"))])
}

#[test]
fn a_kernel_that_writes_an_array_which_is_listed_as_read_is_never_correct() {
    for is_cuda in [false, true] {
        let folder = stretch(is_cuda, "", "int n, double f, float *x, float *y", "y[i] = f * x[i]; x[i] = PER");
        folder.fails(CHECK, 2, &["space.yaml:3", "it changed `x`, which is only read", "`access`"]);
        let folder =
            stretch(is_cuda, "", "int n, double f, float *x, float *y", "y[i] = f * x[i]; if (PER == 2) x[i] = 0");
        folder.run(CHECK);
        assert_eq!(folder.outcomes("run"), ["correct", "wrong", "correct"]);
    }
}

#[test]
fn arguments_that_are_listed_otherwise_than_declared_are_refused() {
    let cases = [
        ("double f, int n, const float *x, float *y", ["argument 2, `f`", "argument 1, 'n', is listed as int"]),
        ("int n, double f, const int *x, float *y", ["is listed as an array of float"; 2]),
        ("int n, const float *x, double f, float *y", ["is listed as double"; 2]),
        ("int n, double f, const float *x, float *y, int more", ["too few arguments", "the 4 arguments"]),
    ];
    for is_cuda in [false, true] {
        for (parameters, messages) in cases {
            let folder = stretch(is_cuda, "", parameters, "y[i] = f * x[i]");
            folder.fails(CHECK, 2, &["space.yaml:3", messages[usize::from(is_cuda)]]);
        }
    }
    stretch(true, "", "int n, float f, const float *x, float *y", "y[i] = f * x[i]").fails(CHECK, 2, &["argument 2"]);
}

#[test]
fn an_array_may_be_declared_as_rows_or_structs_and_an_integer_with_either_sign() {
    for is_cuda in [false, true] {
        let parameters = "unsigned n, const double f, const float x[][4], struct pair *__restrict__ y";
        let folder = stretch(
            is_cuda,
            "struct pair { float both[2]; };",
            parameters,
            "y[i / 2].both[i % 2] = f * x[i / 4][i % 4]",
        );
        folder.run(&format!("{CHECK} --trials 1"));
        assert_eq!(folder.outcomes("run"), ["correct"]);
    }
}

#[test]
fn a_kernel_that_changes_no_output_is_refused() {
    stretch(true, "", PARAMETERS, "if (n < 0) y[i] = f").fails(CHECK, 2, &["space.yaml:3", "changes no output"]);
}

#[test]
fn a_parameter_that_the_file_redefines_is_refused_at_that_line() {
    for is_cuda in [false, true] {
        for head in ["\n#define PER 1", "\n#undef PER\nenum { PER = 1 };"] {
            let folder = stretch(is_cuda, head, PARAMETERS, "y[i] = f * x[i] + 0 * PER");
            folder.fails(CHECK, 2, &["stretch.txt:2: the parameter `PER` is redefined", "#ifndef PER"]);
        }
        let clamp = "#ifndef PER\n#define PER 1\n#endif\n#if PER > 2\n#undef PER\n#define PER 2\n#endif";
        let folder = stretch(is_cuda, clamp, PARAMETERS, "y[i] = f * x[i]");
        folder.run(CHECK);
        assert_eq!(folder.outcomes("run"), ["correct", "correct", "illegal"]);
    }
}

#[test]
fn defaults_for_use_without_kernel_tuner_give_way_to_the_trials_values() {
    let head = "#ifndef kernel_tuner\n#define PER 1\n#endif";
    let folder = stretch(true, head, PARAMETERS, "static_assert(PER != 4, \"too many\"); y[i] = f * x[i]");
    folder.run(CHECK);
    assert_eq!(folder.outcomes("run"), ["correct", "correct", "compile"]);
    assert!(folder.read("run/best.cu").contains("#define kernel_tuner 1\n"));
}
