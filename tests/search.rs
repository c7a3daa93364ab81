//! Whole runs on the CPU: limits, the watchdog, the run directory and its exports.

use crate::support::{Folder, SCALE};
use serde_json::json;

const SPACE: &str = "sizes: {n: 300}\nparameters:\n  T: {from: 4, to: 32, times: 2}\n  ORDER: {permutations: [i, j]}\nconstraints: [T != 8]\nrecipe:\n  - permute: ORDER\n  - tile: {i: T, j: 2 * T}\n  - {vectorize: j, when: T > 4}\n";
const TUNE: &str = "tune scale.c --space space.yaml --target cpu";

fn folder() -> Folder {
    Folder::with(&[("scale.c", SCALE), ("space.yaml", SPACE)])
}

#[test]
fn an_exhaustive_run_times_each_allowed_point_once_and_its_recipe_gives_its_export_again() {
    let folder = folder();
    folder.run(&format!("{TUNE} --strategy exhaustive --out run"));
    let table = folder.run("tune export run --format csv");
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(rows[0][1..5], ["T", "ORDER", "outcome", "time_ms"]);
    let points: Vec<String> = rows[1..].iter().map(|row| row[1..4].join(" ")).collect();
    assert_eq!(
        points,
        ["4 i j", "4 j i", "16 i j", "16 j i", "32 i j", "32 j i"].map(|point| format!("{point} correct"))
    );
    let summary = folder.summary("run");
    assert_eq!(
        summary["outcomes"],
        json!({"correct": 6, "illegal": 0, "compile": 0, "runtime": 0, "timeout": 0, "wrong": 0})
    );
    assert!(summary["best_seconds"].as_f64().unwrap() <= summary["baseline_seconds"].as_f64().unwrap());
    folder.run("tune apply scale.c --recipe run/best.recipe.yaml -o again.c");
    assert_eq!(folder.read("again.c"), folder.read("run/best.c"));
}

#[test]
fn every_kernel_passes_in_its_space_and_its_recipe_gives_its_export_again() {
    let sizes = [
        ("gemm", "m=90 n=70 p=50"),
        ("chain", "n=70"),
        ("atax", "m=90 n=70"),
        ("heat", "n=90"),
        ("lu", "n=90"),
        ("convolution", "filters=9 depth=3 h=9 w=40"),
    ];
    for (kernel, sizes) in sizes {
        for (target, suffix) in [("cpu", ""), ("cuda", "-gpu")] {
            let (folder, sizes) =
                (Folder::with(&[]), sizes.split(' ').map(|size| format!(" --size {size}")).collect::<String>());
            let arguments = format!(
                "kernels/{kernel}.c --space search-spaces/{kernel}{suffix}.yaml --target {target} --trials 2{sizes}"
            );
            assert_eq!(folder.check(&arguments), 2, "{arguments}");
            assert!(folder.summary("checked")["best_seconds"].is_null());
            folder.run(&format!("tune apply kernels/{kernel}.c --recipe checked/best.recipe.yaml -o best.c"));
            for file in &["best.c", "best.cu"][..if target == "cpu" { 1 } else { 2 }] {
                assert_eq!(folder.read(file), folder.read(&format!("checked/{file}")), "{arguments}");
            }
        }
    }
}

#[test]
fn a_seed_fixes_the_order_of_a_random_search() {
    let folder = folder();
    let order = |seed: u32| {
        folder.check(&format!("scale.c --space space.yaml --target cpu --strategy random --seed {seed} --trials 4"));
        folder.trials("checked").into_iter().map(|trial| trial["parameters"].to_string()).collect::<Vec<_>>()
    };
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
}

#[test]
fn the_same_command_finds_a_run_finished_and_a_larger_limit_extends_it() {
    let folder = folder();
    let first = folder.run(&format!("{TUNE} --trials 2 --out run"));
    assert_eq!(folder.run(&format!("{TUNE} --trials 2 --out run")), first);
    let before = folder.read("run/journal.jsonl");
    folder.write("run/journal.jsonl", format!("{before}{{\"parameters\": {{\"T"));
    folder.run(&format!("{TUNE} --trials 99 --out run"));
    assert!(folder.read("run/journal.jsonl").starts_with(&before));
    let points: std::collections::HashSet<String> =
        folder.trials("run").iter().map(|trial| trial["parameters"].to_string()).collect();
    assert_eq!((points.len(), folder.trials("run").len()), (6, 6));
}

#[test]
fn a_directory_of_another_run_or_of_other_files_is_left_alone() {
    let folder = folder();
    folder.run(&format!("{TUNE} --trials 1 --check-only --out run"));
    let journal = folder.read("run/journal.jsonl");
    folder.fails(
        &format!("{TUNE} --trials 2 --check-only --size n=31 --out run"),
        2,
        &["another kernel, space, size or device"],
    );
    assert_eq!(folder.read("run/journal.jsonl"), journal);
    folder.write("mine/best.c", "precious");
    folder.fails(&format!("{TUNE} --out mine"), 2, &["not a run directory"]);
    assert_eq!(folder.read("mine/best.c"), "precious");
}

#[test]
fn a_hang_a_crash_a_wrong_result_and_a_build_failure_each_cost_one_trial() {
    let folder = folder();
    folder.run(&format!("{TUNE} --strategy exhaustive --timeout 1s --inject hang,crash,wrong,compile --out run"));
    assert_eq!(folder.outcomes("run"), ["timeout", "runtime", "wrong", "compile", "correct", "correct"]);
}

#[test]
fn a_run_in_which_everything_fails_stops_early_with_the_first_error() {
    let folder = Folder::with(&[
        ("scale.c", SCALE),
        ("space.yaml", "sizes: {n: 50}\nparameters: {T: {from: 2, to: 999}}\nrecipe: [tile: {i: T}]"),
    ]);
    let faults = ["wrong"; 20].join(",");
    folder.fails(
        &format!("{TUNE} --budget 1h --inject {faults} --out run"),
        1,
        &["all 8 candidates tried have failed", "a[0][0] is"],
    );
}

#[test]
fn the_original_wins_when_nothing_is_faster() {
    // Threads for each row of eight elements cost far more than the work.
    let folder = Folder::with(&[("scale.c", SCALE), ("space.yaml", "sizes: {n: 8}\nrecipe: [parallel: j]")]);
    assert!(folder.run(&format!("{TUNE} --out run")).contains("the original: no candidate is faster"));
    assert_eq!(folder.read("run/best.c"), SCALE);
    folder.run("tune apply scale.c --recipe run/best.recipe.yaml -o again.c");
    assert_eq!(folder.read("again.c"), SCALE);
}

#[test]
fn a_printed_automatic_space_can_be_searched() {
    let folder = folder();
    folder.write("printed.yaml", folder.run("tune space scale.c --target cpu"));
    assert_eq!(folder.check("scale.c --space printed.yaml --size n=40 --target cpu --trials 3"), 3);
}

#[test]
fn a_random_recipe_depends_on_its_seed_alone() {
    let folder = folder();
    let code = |seed: u32| {
        folder.run(&format!("tune apply kernels/gemm.c --random {seed} --target cpu -o out.c"));
        folder.read("out.c")
    };
    assert_eq!(code(5), code(5));
    assert_ne!(code(5), code(6));
}

#[test]
fn inspect_tells_parallel_loops_from_reductions_and_recurrences() {
    let folder = folder();
    let parallelism = |kernel: &str| {
        let report: serde_json::Value =
            serde_json::from_str(&folder.run(&format!("tune inspect kernels/{kernel}.c --json"))).unwrap();
        report["regions"][0]["loops"]
            .as_array()
            .unwrap()
            .iter()
            .map(|each| each["parallelism"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(parallelism("atax"), ["parallel", "reduction", "reduction", "parallel"]);
    assert_eq!(parallelism("lu"), ["sequential", "parallel", "parallel", "parallel"]);
    assert!(folder.run("tune inspect kernels/atax.c").contains("live in: a, x\n  live out: t, y"));
}

#[test]
fn points_that_give_the_same_code_are_compiled_and_measured_once() {
    let space = "sizes: {n: 50}\nparameters: {T: [4, 8], IDLE: [1, 2, 3]}\nrecipe: [tile: {i: T}]";
    let folder =
        Folder::with(&[("scale.c", SCALE), ("space.yaml", space), ("cc", "echo \"$@\" >> calls\nexec cc \"$@\"")]);
    folder.write("cc", format!("#!/bin/sh\n{}", folder.read("cc")));
    folder.run("chmod +x cc");
    folder.run(&format!("{TUNE} --cc ./cc --strategy exhaustive --out run"));
    let times: std::collections::HashSet<_> = folder.trials("run").iter().map(|it| it["seconds"].to_string()).collect();
    assert_eq!((folder.trials("run").len(), times.len()), (6, 2));
    assert_eq!(folder.read("calls").matches("candidate.so").count(), 2, "the finals use the builds of the trials");
}

#[test]
fn independent_regions_are_searched_side_by_side_and_a_failure_costs_only_its_own() {
    let shift = "void shift(int n, double a[n][n]) {\n  for (int i = 1; i < n; i++)\n    for (int j = 0; j < n; j++)\n      a[i][j] += a[i - 1][j];\n}\n";
    let space = "sizes: {n: 200}\nparameters: {T: [2, 4, 8, 16], LOOP: [j, i], U: [2, 4]}\nrecipe:\n  - {tile: {i: T}, in: R0}\n  \
                 - {reverse: LOOP, in: R1}\n  - {unroll: {j: U}, in: R1}\n";
    let folder = Folder::with(&[("scale.c", &format!("{SCALE}{shift}")), ("space.yaml", space)]);
    folder.run(&format!("{TUNE} --strategy exhaustive --out run"));
    let trials = folder.trials("run");
    let passed = || trials.iter().filter(|trial| trial["outcome"] == "correct");
    let fastest = |region: &str| {
        passed().min_by_key(|it| (it["region_seconds"][region].as_f64().unwrap() * 1e12) as u64).unwrap()
    };
    assert!((6..=7).contains(&trials.len()), "{} trials for 4 by 4 points, of which 2 are illegal", trials.len());
    assert!([2, 4, 8, 16].iter().all(|tile| passed().any(|trial| trial["parameters"]["T"] == *tile)));
    assert!(trials.iter().filter(|trial| trial["outcome"] == "illegal").all(|trial| trial["blamed"] == "R1"));
    assert!(fastest("R0")["seconds"].as_f64() > fastest("R0")["region_seconds"]["R0"].as_f64());
}

#[test]
fn a_run_stops_at_its_target_and_warms_up_one_at_another_size() {
    let folder = folder();
    folder.run(&format!("{TUNE} --strategy genetic --stop-at 1s --out small"));
    let first = folder.trials("small");
    assert_eq!(first.len(), 1);
    folder.write("small.csv", folder.run("tune export small --format csv"));
    for (earlier, seed) in [("small", 1), ("small.csv", 2)] {
        folder.check(&format!(
            "scale.c --space space.yaml --target cpu --size n=40 --warm-start {earlier} --seed {seed} --trials 1"
        ));
        assert_eq!(folder.trials("checked")[0]["parameters"], first[0]["parameters"], "{earlier}");
    }
}

#[test]
fn a_few_points_among_a_quadrillion_are_searched() {
    let names: Vec<String> = (0..15).map(|at| format!("P{at}")).collect();
    let parameters: String = names.iter().map(|name| format!("  {name}: {{from: 1, to: 10}}\n")).collect();
    let space =
        format!("parameters:\n{parameters}constraints: [{} == 12]\nrecipe: [tile: {{i: P0 + P1}}]", names.join(" * "));
    let folder = Folder::with(&[("scale.c", SCALE), ("space.yaml", &space)]);
    folder.run(&format!("{TUNE} --size n=30 --trials 20 --out run"));
    let product =
        |trial: &serde_json::Value| names.iter().map(|it| trial["parameters"][it].as_i64().unwrap()).product();
    assert_eq!(folder.trials("run").iter().map(product).collect::<Vec<i64>>(), [12; 20]);
}

#[test]
fn peers_are_checked_and_timed_on_the_same_inputs() {
    let folder = folder();
    let build = "cc -O2 -shared -fPIC peer.c -o peer.so";
    let peers =
        format!("--peer 'plain={build}' --peer 'spoilt=sed -i s/\\*=/+=/ peer.c && {build}' --peer 'absent=exit 1'");
    folder.run(&format!("{TUNE} --trials 1 {peers} --out run"));
    let peers = &folder.summary("run")["peers"];
    assert!(peers[0]["seconds"].as_f64().unwrap() > 0.0 && peers[2]["seconds"].is_null());
    assert!(peers[1]["message"].as_str().unwrap().starts_with("wrong: a[0][0]"), "{peers}");
}
