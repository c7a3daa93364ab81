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
