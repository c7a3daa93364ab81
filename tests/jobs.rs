//! Job files, and the export that dispatches on size.

use crate::cuda::nvcc;
use crate::overnight::{TILES, folder};
use crate::support::{Folder, succeed, wait_until};

/// It is easy to beat, since it runs down the columns.
const BY_COLUMNS: &str = "void scale(int n, double a[n][n], const double w[n]) {\n  for (int j = 0; j < n; j++)\n    for (int i = 0; i < n; i++)\n      a[i][j] = a[i][j] * w[j] + i;\n}\n";

/// Says for each size which variant ran, from the trace that the test puts into them, and fails on a wrong result.
const CALLER: &str = "#include <stdio.h>\nvoid scale(int n, double a[n][n], const double w[n]);\nstatic double a[1100 * 1100], w[1100];\n\
    int main(void) {\n  const int sizes[] = {0, 3, 256, 500, 520, 1100};\n  for (int at = 0; at < 6; at++) {\n    const int n = sizes[at];\n    \
    for (int i = 0; i < n * n; i++) a[i] = i, w[i % n] = 2;\n    scale(n, (double (*)[n])a, w);\n    \
    for (int i = 0; i < n * n; i++) if (a[i] != 2 * i + i / n) return 1;\n  }\n}\n";

/// Makes each variant's guard print its number.
fn traced(export: &str) -> String {
    let trace = |line: &str| match line.split_once("static int loopsmith_scale_R0_size") {
        Some((_, rest)) => format!("{line} __builtin_putchar('{}');\n", &rest[..1]),
        None => format!("{line}\n"),
    };
    export.lines().map(trace).collect()
}

#[test]
fn a_job_goes_on_past_a_bad_kernel_and_exports_one_file_for_several_sizes() {
    let jobs = "\u{feff}budget: 2m\r\noptions: --threads 3\r\njobs:\r\n  - {kernel: broken.c, targets: cpu}\r\n  - kernel: scale.c\r\n    \
                space: rows.yaml\r\n    sizes: [{n: 256}, {n: 1024}, {n: 8}]\r\n    targets: [cpu]\r\n";
    let folder = Folder::with(&[
        ("night/jobs.yaml", jobs),
        ("night/scale.c", &BY_COLUMNS.replace('\n', "\r\n")),
        ("night/broken.c", "void f(void) {\n  oops\n}\n"),
        // Threads for each row of eight elements make the original win there.
        (
            "night/rows.yaml",
            "parameters: {U: [2, 4]}\nrecipe: [permute: [i, j], tile: {i: U}, {parallel: j, when: n < 9}]",
        ),
        ("caller.c", CALLER),
    ]);
    let (code, table, said) = folder.start("tune jobs night/jobs.yaml").finish();
    assert!(code == Some(1) && said.contains("1 of 4 runs failed"), "{said}");
    let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    assert!(rows[1][0] == "broken-cpu" && table.contains("failed: broken.c:2"), "{table}");
    assert_eq!([&rows[2][..2], &rows[3][..2]], [["scale-cpu-n256", "2"], ["scale-cpu-n1024", "2"]]);
    assert_eq!(folder.run("tune status jobs.tune") + "report: jobs.tune/index.html\n", table);
    assert_eq!(folder.start("tune jobs night/jobs.yaml").finish().1, table, "the same command finds it finished");

    for compiler in ["gcc", "clang"] {
        folder.run(&format!("{compiler} -O2 -fopenmp -Wall -Wextra -Wpedantic -Werror -c jobs.tune/scale-cpu.c"));
    }
    folder.write("traced.c", traced(&folder.read("jobs.tune/scale-cpu.c")));
    folder.run("cc -O2 -fopenmp traced.c caller.c -o program");
    assert_eq!(folder.run("./program"), "0011", "the two smallest calls run the original loops");
    assert!(folder.read("jobs.tune/scale-cpu.c").split_inclusive('\n').all(|line| line.ends_with("\r\n")));
}

#[test]
fn cuda_exports_for_several_sizes_link_as_one() {
    let jobs = "budget: 9m\njobs: {kernel: scale.c, sizes: [{n: 256}, {n: 1024}], targets: cuda, options: [--check-only, --trials, 1]}";
    let folder = Folder::with(&[("jobs.yaml", jobs), ("scale.c", BY_COLUMNS), ("caller.c", CALLER)]);
    succeed(folder.command("tune jobs jobs.yaml --out all").env("CUDA_VISIBLE_DEVICES", ""));
    folder.write("traced.c", traced(&folder.read("all/scale-cuda.c")));
    folder.run("cc -O2 -fopenmp -Wall -Werror -c traced.c caller.c");
    folder.run(&format!(
        "'{}' -arch=sm_90 -Werror all-warnings all/scale-cuda.cu traced.o caller.o -o program",
        nvcc(&folder)
    ));
    assert_eq!(folder.run("./program"), "000011");
    assert!(folder.run("nm program").contains(" T scale_on_device\n"));
}

#[test]
fn a_job_keeps_to_its_budget_over_an_interrupt_and_workers_can_take_its_turns() {
    let folder = folder();
    folder.write("few.yaml", TILES.replace("999", "3"));
    folder.write(
        "jobs.yaml",
        "options: --threads 1\njobs:\n  - {kernel: scale.c, space: space.yaml, targets: cpu}\n  \
                               - {kernel: scale.c, name: few, space: few.yaml, targets: cpu}\n",
    );
    let job = folder.start("tune jobs jobs.yaml --budget 1h");
    wait_until("a trial had ended", || !folder.trials("jobs.tune/scale-cpu").is_empty());
    folder.fails("tune jobs jobs.yaml --budget 1h", 2, &["another `tune` is using"]);
    assert!(folder.run("tune status jobs.tune").contains("running"));
    job.signal(libc::SIGINT);
    let (code, table, _) = job.finish();
    assert!(code == Some(1) && table.contains("before its finals") && table.contains("no result yet"), "{table}");

    folder.run("tune jobs jobs.yaml --budget 9s --prepare");
    folder.run("tune worker jobs.tune");
    let spent = ["scale", "few"]
        .map(|run| folder.summary(&format!("jobs.tune/{run}-cpu"))["elapsed_seconds"].as_f64().unwrap());
    assert!(spent[0] + spent[1] < 30.0 && !folder.trials("jobs.tune/few-cpu").is_empty(), "{spent:?}");
    folder.assert_nothing_is_left();
}

#[test]
fn a_bad_job_file_is_refused_with_its_place_and_the_cause() {
    let cases = [
        ("jobs: [kernel: a.c]", "jobs.yaml:1: the job has no end"),
        ("budget: 1h", "jobs.yaml:1: there is no `jobs:`"),
        ("jobs: [kernel: a.c]\nbudget: soon", "jobs.yaml:2: budget: "),
        ("jobs: [kernel: a.c]\nuntil: 25:00", "jobs.yaml:2: until: write a time of day"),
        ("jobs:\n  - kernel: a.c\n    size: {n: 1}", "jobs.yaml:3: unknown key `size`; did you mean `sizes`?"),
        ("jobs:\n  - name: a", "jobs.yaml:2: this job has no `kernel:`"),
        ("jobs:\n  - kernel: a.c\n    sizes: [256]", "jobs.yaml:3: each item of `sizes` must be a mapping"),
        ("jobs:\n  - kernel: a.c\n    sizes: {n: big}", "jobs.yaml:3: n: invalid type"),
        ("jobs:\n  - {kernel: a.c, targets: tpu}", "jobs.yaml:2: invalid value 'tpu'"),
        ("jobs:\n  - {kernel: a.c, options: --fast}", "jobs.yaml:2: unexpected argument '--fast'"),
        ("jobs:\n  - {kernel: a.c, options: --slurm 2}", "are for the whole job"),
        ("jobs:\n  - kernel: a.c\n  - kernel: b/a.c", "jobs.yaml:3: an earlier job is `a` too"),
    ];
    for (jobs, message) in cases {
        let folder = Folder::with(&[("jobs.yaml", jobs)]);
        folder.fails("tune jobs jobs.yaml", 2, &[message]);
        assert!(!folder.path("jobs.tune").exists());
    }
}
