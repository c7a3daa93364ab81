//! CUDA without a GPU: the emulator, nvcc on the export, and the GPU path against a mock driver.

use crate::support::{Folder, assert_same, observations, repository, succeed};

const GEMM: &str = "tune kernels/gemm.c --space search-spaces/gemm-gpu.yaml --size m=70 --size n=50 --size p=40";

/// With no device visible, a machine that has a GPU behaves as one that has none.
fn without_gpu(folder: &Folder, line: &str) -> std::process::Command {
    let mut command = folder.command(line);
    command.env("CUDA_VISIBLE_DEVICES", "");
    command
}

#[test]
fn without_a_gpu_timing_is_refused_and_the_flag_is_named() {
    let output = without_gpu(&Folder::with(&[]), "tune kernels/gemm.c --size m=9 --size n=9 --size p=9 --target cuda")
        .current_dir(repository(""))
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && said.contains("there is no GPU") && said.contains("--check-only"),
        "{said}"
    );
}

#[test]
fn the_emulator_finds_each_missing_barrier() {
    for (fault, barrier) in [("first-barrier", "before"), ("last-barrier", "after")] {
        let folder = Folder::with(&[]);
        succeed(&mut without_gpu(
            &folder,
            &format!("{GEMM} --target cuda --check-only --trials 2 --inject {fault} --out run"),
        ));
        assert_eq!(folder.outcomes("run"), ["runtime", "correct"], "without the barrier {barrier} the tile is used");
        assert!(folder.trials("run")[0]["message"].as_str().unwrap().contains("found a race"));
    }
}

#[test]
fn nvcc_builds_the_export_and_it_is_right_with_or_without_a_gpu() {
    let folder = Folder::with(&[]);
    let (wanted, _) = folder.observe("tests/programs/pointers.c", "");
    let doctor = folder.run("tune doctor");
    let nvcc =
        doctor.lines().find_map(|line| line.strip_prefix("ok       nvcc")?.split(", at ").nth(1)).expect(&doctor);
    folder.run("tune apply tests/programs/pointers.c --random 1 --target cuda -o best.c");
    folder.run("cc -O2 -fopenmp -Wall -Werror -iquote tests/programs -c best.c");
    folder.run(&format!("'{nvcc}' -arch=sm_90 -Werror all-warnings best.cu best.o -o program"));
    assert_same(&wanted, &observations(&folder.run("./program")).0, "the CUDA export");
}

#[test]
fn on_a_mock_driver_kernels_are_timed_apart_from_transfers_and_a_fault_costs_one_trial() {
    let space = "sizes: {n: 40}\ninputs: {a: diagonally_dominant}\nparameters: {G: [0, 2, 4, 8]}\nrecipe: [plan: {pack: false, graph: G}]";
    let (folder, twins) = (Folder::with(&[("space.yaml", space)]), repository("tuner/src/device/emulator/twins.h"));
    folder.run(&format!(
        "c++ -std=c++17 -shared -fPIC '-DTWINS=\"{}\"' tests/mock_driver/libcuda.cpp -o libcuda.so",
        twins.display()
    ));
    let line = "tune kernels/lu.c --space space.yaml --trials 4 --timeout 2s --inject hang,crash --out run";
    succeed(folder.command(line).env("LD_LIBRARY_PATH", folder.path("")));
    assert_eq!(folder.outcomes("run"), ["timeout", "runtime", "correct", "correct"]);
    let (trials, summary) = (folder.trials("run"), folder.summary("run"));
    assert!(trials[1]["message"].as_str().unwrap().contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
    assert!(trials[2]["seconds"].as_f64().unwrap() < trials[2]["call_seconds"].as_f64().unwrap());
    assert_eq!(summary["device"], "the GPU (Mock GPU, sm_80)");
}

#[test]
fn only_live_data_is_copied() {
    let folder = Folder::with(&[("plan.yaml", "recipe: [plan: {}]")]);
    folder.run("tune apply kernels/chain.c --recipe plan.yaml --target cuda -o out.c");
    let copies = |to: &str| {
        let lines = folder.read("out.cu");
        let arrays =
            lines.lines().filter_map(|line| line.split_once(&format!("loopsmith_copy({to}"))?.1.chars().next());
        arrays.collect::<String>()
    };
    assert_eq!((copies("loopsmith_device_"), copies("(const char *)loopsmith_at_")), ("abc".into(), "dt".into()));
}
