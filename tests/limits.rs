//! Large input gets an answer or a refusal, and a run keeps to the limits that are put on its process.

use crate::support::{Folder, SCALE, text};

/// The exit status, standard output and standard error of `tune` in 6 GB of address space.
fn under_a_memory_cap(folder: &Folder, arguments: &str) -> (Option<i32>, String, String) {
    folder.start(&format!("prlimit --as=6000000000 '{}' {arguments}", env!("CARGO_BIN_EXE_tune"))).finish()
}

#[test]
fn a_matrix_that_is_too_large_for_the_memory_is_refused_at_its_sizes() {
    for sizes in ["2000000000 2000000000 1", "2000000000 1 1", "1 2000000000 1", "200000000 1 1"] {
        let matrix = format!("%%MatrixMarket matrix coordinate real general\n{sizes}\n1 1 1\n");
        let folder = Folder::with(&[("m.mtx", &matrix)]);
        let (status, _, said) = under_a_memory_cap(&folder, "kernels/sparse/spmv.c --matrix m.mtx --target cpu");
        assert!(status == Some(2) && said.contains("m.mtx:2: the arrays take"), "{sizes}: {said}");
    }
}

#[test]
fn a_run_records_the_threads_that_openmp_gives_it() {
    let main = "#include <omp.h>\n#include <stdio.h>\ndouble a[9][9], w[9];\nint main(void) {\n  scale(9, a, w);\n\
                #pragma omp parallel\n#pragma omp single\n  fprintf(stderr, \"a team of %d\", omp_get_num_threads());\n  return 1;\n}\n";
    let settings: [(&[_], _, _); 4] = [
        (&[("OMP_THREAD_LIMIT", "2")], "--threads 5", 2),
        (&[("OMP_THREAD_LIMIT", "1"), ("OMP_NUM_THREADS", "")], "", 1),
        (&[("OMP_NUM_THREADS", "37,2"), ("OMP_DYNAMIC", "true")], "", 37),
        (&[("OMP_MAX_ACTIVE_LEVELS", "0")], "", 1),
    ];
    for (variables, options, threads) in settings {
        let folder = Folder::with(&[("team.c", &format!("{SCALE}{main}"))]);
        let mut command =
            folder.command(&format!("tune team.c --target cpu --check-only --trials 1 --out run {options}"));
        let said = text(&command.envs(variables.iter().copied()).output().unwrap().stderr);
        assert!(said.contains(&format!("(a team of {threads})")), "{variables:?}: {said}");
        let device = folder.summary("run")["environments"][0]["device"].to_string();
        assert!(device.contains(&format!(", {threads} threads)")), "{variables:?}: {device}");
    }
}
