//! CUDA without a GPU: the emulator, nvcc on the export, and the GPU path against a mock driver.

mod stand_in;
mod whole_programs;

use crate::support::{Folder, assert_same, observations, repository, succeed};

const GEMM: &str = "tune kernels/gemm.c --space search-spaces/gemm-gpu.yaml --size m=70 --size n=50 --size p=40";

/// With no device visible, a machine that has a GPU behaves as one that has none.
fn without_gpu(folder: &Folder, line: &str) -> std::process::Command {
    let mut command = folder.command(line);
    command.env("CUDA_VISIBLE_DEVICES", "");
    command
}

pub fn nvcc(folder: &Folder) -> String {
    let doctor = folder.run("tune doctor");
    doctor.lines().find_map(|line| line.strip_prefix("ok       nvcc")?.split(", at ").nth(1)).expect(&doctor).to_owned()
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
    let nvcc = nvcc(&folder);
    folder.run("tune apply tests/programs/pointers.c --random 1 --target cuda -o best.c");
    folder.run("cc -O2 -fopenmp -Wall -Werror -iquote tests/programs -c best.c");
    folder.run(&format!("'{nvcc}' -arch=sm_90 -Werror all-warnings best.cu best.o -o program"));
    assert_same(&wanted, &observations(&folder.run("./program")).0, "the CUDA export");
}

#[test]
fn on_a_mock_driver_kernels_are_timed_apart_from_transfers_and_a_fault_costs_one_trial() {
    let space = "sizes: {n: 40}\ninputs: {a: diagonally_dominant}\nparameters: {G: [0, 2, 4, 8]}\nrecipe: [plan: {pack: false, graph: G}]";
    let folder = Folder::with(&[("space.yaml", space)]);
    let line = "tune kernels/lu.c --space space.yaml --trials 4 --timeout 2s --inject hang,crash --out run";
    succeed(&mut folder.on_mock_gpus("A", line));
    assert_eq!(folder.outcomes("run"), ["timeout", "runtime", "correct", "correct"]);
    let (trials, summary) = (folder.trials("run"), folder.summary("run"));
    assert!(trials[1]["message"].as_str().unwrap().contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
    assert!(trials[2]["seconds"].as_f64().unwrap() < trials[2]["call_seconds"].as_f64().unwrap());
    assert_eq!(summary["device"], "the GPU (Mock GPU A, sm_80)");
    assert!(summary["environments"][0]["driver"].as_str().unwrap().starts_with("driver for CUDA 13.0, NVRTC 1"));
}

#[test]
fn on_a_mock_driver_rows_may_lie_further_apart_than_the_largest_pitch() {
    let folder = Folder::with(&[("plan.yaml", "recipe: [plan: {pack: false}]")]);
    let sizes = "--size m=4 --size n=9 --size p=9 --size lda=9 --size ldb=9 --size ldc=20000";
    succeed(
        &mut folder
            .on_mock_gpus("A", &format!("tune kernels/sgemm.c --space plan.yaml {sizes} --check-only --out run")),
    );
    assert_eq!(folder.outcomes("run"), ["correct"]);
}

#[test]
fn a_diamond_tile_may_load_by_vectors_the_corners_that_other_blocks_write() {
    let sweep = |to: &str, from: &str| {
        format!(
            "    for (int y = 2; y < n - 2; y++)\n      for (int x = 2; x < n - 2; x++)\n        \
             {to}[y][x] = 0.6f * {to}[y][x] + 0.1f * ({from}[y - 2][x] + {from}[y + 2][x] + {from}[y][x - 2] + {from}[y][x + 2]);\n"
        )
    };
    let (head, sweeps) =
        ("void spread(int steps, int n, float p[n][n], float q[n][n])", sweep("q", "p") + &sweep("p", "q"));
    let source = format!("{head} {{\n  for (int t = 0; t < steps; t++) {{\n{sweeps}  }}\n}}\n");
    let space = "sizes: {steps: 9, n: 160}\nrecipe: [plan: {diamond: 16, block: [8, 8], columns: 2, stream: 2}]";
    let folder = Folder::with(&[("spread.c", &source), ("space.yaml", space)]);
    assert!(first_guess(&folder, "spread.c --space space.yaml").1.contains("  loopsmith_peek_into<4>(LS_"));
}

#[test]
fn only_live_data_is_copied() {
    let folder = Folder::with(&[("plan.yaml", "recipe: [plan: {}]")]);
    folder.run("tune apply kernels/chain.c --recipe plan.yaml --target cuda -o out.c");
    let copies = |to_device: bool| {
        let (lines, pass) = (folder.read("out.cu"), format!(".pass({to_device})) {{"));
        lines.lines().filter_map(|line| line.strip_suffix(&pass)?.chars().next_back()).collect::<String>()
    };
    assert_eq!((copies(true), copies(false)), ("abc".into(), "dt".into()));
}

/// The summary's estimate for the first candidate of the automatic space, and the code.
fn first_guess(folder: &Folder, kernel: &str) -> (serde_json::Value, String) {
    assert_eq!(folder.check(&format!("{kernel} --target cuda --trials 1")), 1);
    (folder.summary("checked")["estimate"].clone(), folder.read("checked/best.cu"))
}

#[test]
fn the_first_guess_for_a_product_is_coalesced_and_free_of_bank_conflicts_at_a_size_too_large_to_emulate() {
    let sizes: String = ["m", "n", "p", "lda", "ldb", "ldc"].map(|name| format!(" --size {name}=2048")).concat();
    let (estimate, code) = first_guess(&Folder::with(&[]), &format!("kernels/sgemm.c{sizes}"));
    let figures = ["blocks", "launches", "coalescing", "bank_conflicts"]
        .map(|name| estimate["kernels"][0][name].as_f64().unwrap());
    assert_eq!(figures, [256.0, 1.0, 1.0, 0.0]);
    assert!(code.contains("loopsmith_copy_async<4>(LS_a_shared") && code.contains("], LS_b_shared["));
    assert_eq!(code.matches("for (int ls_00run_of_").count(), 1, "full and partial blocks share the long product");
}

#[test]
fn sums_along_rows_are_spread_over_threads_and_rank_above_a_thread_for_each_row() {
    let folder = Folder::with(&[(
        "both.yaml",
        "parameters: {R: [false, true]}\nstart: [{}]\nrecipe: [plan: {reduce: R, pack: false}]",
    )]);
    folder.check("kernels/atax.c --space both.yaml --size m=4000 --size n=4096 --target cuda --trials 2");
    let (trials, summary) = (folder.trials("checked"), folder.summary("checked"));
    assert_eq!((&summary["winner"], &summary["best_seconds"]), (&2.into(), &serde_json::Value::Null));
    assert!(
        trials[0]["estimate"]["kernels"].as_array().unwrap().iter().any(|it| it["coalescing"].as_f64() <= Some(0.6))
    );
    for kernel in &summary["estimate"]["kernels"].as_array().unwrap()[..2] {
        assert!(kernel["coalescing"].as_f64() > Some(0.95) && kernel["blocks"].as_u64().unwrap() > 132, "{kernel}");
    }
}

#[test]
fn a_sign_keeps_16_bit_operands_on_tensor_cores_and_a_scale_does_if_the_space_allows() {
    let source = "void f(int n, float alpha, const _Float16 a[n][n], const _Float16 b[n][n], float c[n][n]) {
      for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++) {
          const float factor = alpha * a[i][k];
          for (int j = 0; j < n; j++) c[i][j] -= factor * b[k][j];
        }\n}\n";
    let unscaled = source.replace("alpha * ", "");
    for (source, precision, is_taken) in [(source, "precision: tf32", true), (source, "", false), (&unscaled, "", true)]
    {
        let space = format!("{precision}\nrecipe: [plan: {{rows: 2, columns: 4, block: [8, 4]}}]");
        let folder = Folder::with(&[("f.c", source), ("plan.yaml", &space)]);
        assert_eq!(folder.check("f.c --size n=40 --target cuda --space plan.yaml"), 1);
        assert_eq!(folder.read("checked/best.cu").contains("mma<10>("), is_taken, "{source} {precision}");
    }
}

#[test]
fn tensor_cores_take_operands_of_either_layout_and_float_only_when_the_space_allows() {
    let product = |ty: &str, a: &str, b: &str| {
        format!(
            "void f(int n, const {ty} a[n][n], const {ty} b[n][n], float c[n][n]) {{\n  for (int i = 0; i < n; i++)\n    \
             for (int j = 0; j < n; j++)\n      for (int k = 0; k < n; k++) c[i][j] += a{a} * b{b};\n}}\n"
        )
    };
    let cases = [
        ("_Float16", "[i][k]", "[k][j]", "", "mma<10>("),
        ("_Float16", "[k][i]", "[j][k]", "", "mma<10>("),
        ("float", "[i][k]", "[j][k]", "precision: tf32", "mma<0>("),
        ("float", "[i][k]", "[j][k]", "", ""),
    ];
    for (ty, a, b, precision, instruction) in cases {
        let space = format!(
            "sizes: {{n: 72}}\n{precision}\nrecipe: [plan: {{block: [8, 8], rows: 4, columns: 4, tile_sum: 8, stages: 2}}]"
        );
        let folder = Folder::with(&[("f.c", &product(ty, a, b)), ("space.yaml", &space)]);
        let (_, code) = first_guess(&folder, "f.c --space space.yaml");
        assert_eq!(code.contains("  loopsmith_mma<"), !instruction.is_empty(), "{ty} {precision}");
        assert!(code.contains(instruction));
        folder.run("tune apply f.c --recipe checked/best.recipe.yaml -o again.c");
        assert_eq!(folder.read("again.cu"), code);
    }
}

#[test]
fn warpgroups_take_either_layout_and_their_export_also_builds_for_other_architectures() {
    for (b, instruction) in [("[k][j]", "mma_strip<10, true, 0>("), ("[j][k]", "mma_strip<10, false, 48>(")] {
        let source = format!(
            "void f(int n, const _Float16 a[n][n], const _Float16 b[n][n], float c[n][n]) {{\n  for (int i = 0; i < n; i++)\n    \
             for (int j = 0; j < n; j++)\n      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b{b};\n}}\n"
        );
        let space = "sizes: {n: 136}\nrecipe: [plan: {block: [8, 16], rows: 8, columns: 8, tile_sum: 64, stages: 2, warpgroups: true}]";
        let folder = Folder::with(&[("f.c", &source), ("space.yaml", space)]);
        let (estimate, code) = first_guess(&folder, "f.c --space space.yaml");
        assert!(code.contains(instruction) && code.contains("nvcc -gencode=arch=compute_90a,code=sm_90a -c"));
        assert_eq!(estimate["kernels"][0]["bank_conflicts"], 0.0);
        for (arch, wanted) in [("90a", "wgmma.mma_async"), ("80", "mma.sync")] {
            folder.run(&format!("'{}' -arch=compute_{arch} -ptx checked/best.cu -o best.ptx", nvcc(&folder)));
            assert!(folder.read("best.ptx").contains(wanted));
        }
    }
}

#[test]
fn products_of_doubles_use_tensor_cores_whatever_their_sign_and_scale_and_other_sums_do_without() {
    let cases = [
        ("c[i][j] += a[i][k] * b[k][j];", "", true),
        ("c[i][j] -= s * a[k][i] * b[j][k];", "--arch sm_80", true),
        ("c[i][j] = b[k][j] * (a[i][k] - s) + c[i][j];", "", true),
        ("c[i][j] += a[i][k] * b[k][j];", "--exact", false),
        ("c[i][j] += a[i][k] * (b[k][j] - a[i][k]);", "", false),
        ("c[i][j] += a[i][k] * b[k][(i + j) / 2];", "", false),
    ];
    for (statement, options, uses_tensor_cores) in cases {
        let source = format!(
            "void f(int n, double s, const double a[n][n], const double b[n][n], double c[n][n]) {{\n  \
             for (int i = 0; i < n; i++)\n    for (int j = 0; j < n; j++)\n      for (int k = 0; k < n; k++) {statement}\n}}\n"
        );
        let space = "sizes: {n: 72}\nrecipe: [plan: {block: [8, 8], rows: 2, columns: 4, tile_sum: 16, stages: 2}]";
        let folder = Folder::with(&[("f.c", &source), ("space.yaml", space)]);
        let (_, code) = first_guess(&folder, &format!("f.c --space space.yaml {options}"));
        assert_eq!(code.contains("  loopsmith_mma_double("), uses_tensor_cores, "{statement} {options}");
    }
}

#[test]
fn the_general_version_is_checked_where_no_size_would_launch_it() {
    let space =
        "sizes: {m: 40, n: 40, p: 40, lda: 64, ldb: 64, ldc: 64}\nparameters: {R: [1, 2]}\nrecipe: [plan: {rows: R}]";
    let folder = Folder::with(&[("space.yaml", space)]);
    let line = "tune kernels/sgemm.c --space space.yaml --target cuda --check-only --inject wrong-general --out run";
    succeed(&mut without_gpu(&folder, line));
    assert_eq!(folder.outcomes("run"), ["wrong", "correct"]);
}

#[test]
fn general_versions_are_checked_for_a_trial_that_leads_or_launches_them_and_at_any_export() {
    let source = "void f(int n, const float *a, float *b) {\n  for (int i = 0; i < n; i++)\n    \
                  for (int j = 0; j < n; j++) b[i * n + j] = 2 * a[i * n + j];\n}\n";
    let recipe = "[tile: {i: T, j: 128}, map: {grid: [i_tile, j_tile], block: {i: 1, j: 32}, run: {j: 4}}]";
    let folder = Folder::with(&[
        ("f.c", source),
        ("space.yaml", &format!("parameters: {{T: [64, 2, 1, 128]}}\nrecipe: {recipe}")),
    ]);
    let line =
        "tune f.c --space space.yaml --target cuda --check-only --strategy exhaustive --inject compile,wrong-general";
    for (size, is_mock, last_is_unchecked) in [(512, false, true), (511, false, false), (511, true, false)] {
        let run = format!("run-{size}-{is_mock}");
        let line = format!("{line} --size n={size} --out {run}");
        succeed(&mut if is_mock { folder.on_mock_gpus("A", &line) } else { without_gpu(&folder, &line) });
        assert_eq!(folder.outcomes(&run), ["compile", "wrong", "correct", "correct"], "{run}");
        let unchecked: Vec<bool> = folder.trials(&run).iter().map(|it| it["general_unchecked"] == true).collect();
        assert_eq!(unchecked, [false, false, false, last_is_unchecked], "{run}");
    }
    let export = |path: &str| {
        let mut command = folder.command("tune export run-512-false --trial 4 --format cuda");
        String::from_utf8(command.env("PATH", path).output().unwrap().stderr).unwrap()
    };
    let path = std::env::var("PATH").unwrap();
    assert_eq!(export(&path), "");
    // This compiler spoils the general version.
    let spoil = "for word; do case $word in *.cpp) sed -i '/__global__.*_any(/s/{$/{return;/' $word;; esac; done";
    folder.write("spoiling/c++", format!("#!/bin/sh\n{spoil}\nPATH='{path}' exec c++ \"$@\"\n"));
    folder.run("chmod +x spoiling/c++");
    let said = export(&format!("{}:{path}", folder.path("spoiling").display()));
    assert!(said.contains("do not ship this code") && said.contains("b["), "{said}");
}

#[test]
fn a_candidate_that_spills_runs_and_loses_and_one_that_needs_too_much_shared_memory_is_dropped() {
    let space = "parameters: {R: [32, 2], K: [8, 512]}\nrecipe: [plan: {block: [32, 32], tile: [32 * R / 2, 128, K], tensor_cores: false, placement: {b: shared}}]";
    let folder = Folder::with(&[("space.yaml", space)]);
    let sizes = "--size m=40 --size n=40 --size p=40";
    folder.check(&format!(
        "kernels/gemm.c --space space.yaml {sizes} --target cuda --arch sm_86 --strategy exhaustive --trials 3"
    ));
    let trials = folder.trials("checked");
    assert_eq!(folder.outcomes("checked"), ["correct", "illegal", "correct"]);
    assert!(trials[1]["message"].as_str().unwrap().contains("over the limit of 101376"));
    assert_eq!(folder.summary("checked")["winner"], 3);
}

#[test]
fn each_architecture_has_the_shared_memory_that_nvidia_lists() {
    let folder = Folder::with(&[("big.yaml", "recipe: [plan: {tile: [32, 256, 256], placement: {b: shared}}]")]);
    for (arch, kibibytes) in [(75, 64), (80, 163), (86, 99), (87, 163), (89, 99), (90, 227), (110, 227), (120, 99)] {
        let line = format!("tune apply kernels/gemm.c --recipe big.yaml --target cuda --arch sm_{arch} -o out.c");
        folder.fails(&line, 2, &[&format!("over the limit of {};", kibibytes << 10)]);
    }
}

#[test]
fn an_nvrtc_that_does_not_suit_the_gpu_or_its_driver_is_not_used() {
    let folder = Folder::with(&[]);
    assert!(succeed(&mut folder.on_mock_gpus("A", "tune doctor")).contains(", for sm_80\n"));
    // No release knows the first GPU, and none runs under the second driver, whichever are installed.
    let cases = [
        ("MOCK_CAPABILITY", "35", "cannot compile for sm_35; set CUDA_HOME to a toolkit of CUDA 12"),
        ("MOCK_DRIVER", "11080", "does not run on a driver for CUDA 11.8; the driver must be version 525"),
    ];
    for (name, value, cause) in cases {
        let doctor = succeed(folder.on_mock_gpus("A", "tune doctor").env(name, value));
        assert!(doctor.contains("missing  NVRTC") && doctor.contains(cause), "{doctor}");
        let search = folder.on_mock_gpus("A", GEMM).env(name, value).output().unwrap();
        assert!(!search.status.success() && String::from_utf8_lossy(&search.stderr).contains(cause));
    }
}

#[test]
fn sizes_and_a_context_are_read_and_written_as_ppcg_has_them() {
    let folder = Folder::with(&[]);
    let sizes =
        "{kernel[0]->tile[16,32,8]; kernel[1]->tile[8,8,4]; kernel[i]->block[4,8]; kernel[i]->grid[2,3] : i > 0}";
    let (_, code) = first_guess(
        &folder,
        &format!("kernels/chain.c --size n=64 --sizes '{sizes}' --ctx '[n] -> {{: n mod 32 = 0}}'"),
    );
    let wanted = "{kernel[0]->tile[16,32,8]; kernel[0]->block[4,8]; kernel[1]->tile[8,8,4]; kernel[1]->block[4,8]; kernel[1]->grid[2,3]}\n";
    assert_eq!(folder.run("tune export checked --format ppcg"), wanted);
    assert!(code.contains("if (ls_n == 32 * (ls_n >> 5))") || code.contains("if (32 * (ls_n >> 5) == ls_n)"));
    folder.run("tune apply kernels/chain.c --recipe checked/best.recipe.yaml -o again.c");
    assert_eq!(folder.read("again.cu"), code);
    let refusals =
        [("--sizes '{kernel[0]->tiles[4]}'", "has `tiles`"), ("--sizes 16", "is not a map"), ("--ctx 'q > 0'", "`q`")];
    for (option, message) in refusals {
        folder.fails(&format!("tune kernels/chain.c --size n=9 --target cuda --check-only {option}"), 2, &[message]);
    }
}

#[test]
fn the_entry_for_device_data_refuses_arrays_that_overlap_and_reports_the_error_of_cuda() {
    let caller = "#include <stdio.h>\nextern \"C\" cudaError_t chain_on_device(long, const float *, const float *, const float *, float *, \
        float *, long, long, long, long, long, cudaStream_t);\nint main() {\n  float *at = (float *)4096;\n  for (int step : {8, 16})\n    \
        puts(cudaGetErrorName(chain_on_device(4, at, at, at, at + 16, at + 16 + step, 4, 4, 4, 4, 4, 0)));\n}\n";
    let folder = Folder::with(&[("plan.yaml", "recipe: [plan: {}]"), ("caller.cu", caller)]);
    folder.run("tune apply kernels/chain.c --recipe plan.yaml --target cuda -o out.c");
    folder.run(&format!("'{}' -arch=sm_90 out.cu caller.cu -o program", nvcc(&folder)));
    let errors = succeed(&mut without_gpu(&folder, "./program"));
    assert!(errors.starts_with("cudaErrorInvalidValue\ncudaError") && !errors.ends_with("InvalidValue\n"), "{errors}");
}

#[test]
fn an_imaginary_number_is_true_and_exact_complex_products_are_not_fused() {
    let source = "#include <complex.h>\nvoid f(int n, const double *x, double complex *z, int *zero) {\n  \
        for (int i = 0; i < n; i++) zero[i] = !(x[i] * I), z[i] *= z[i];\n}\n";
    let folder = Folder::with(&[("f.c", source), ("divides.c", &source.replace("*= z", "/= z"))]);
    assert_eq!(folder.check("f.c --size n=40 --target cuda --exact --trials 1"), 1);
    folder.run(&format!("'{}' -arch=sm_90 -ptx checked/best.cu -o best.ptx", nvcc(&folder)));
    assert!(folder.read("best.ptx").contains("mul.rn.f64") && !folder.read("best.ptx").contains("fma."));
    folder.fails(
        "tune apply divides.c --random 1 --target cuda --exact -o out.c",
        2,
        &["division by a complex number"],
    );
}
