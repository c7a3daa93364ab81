//! Who wins when times or checks do not hold in the finals.

use crate::support::{Folder, SCALE};
use serde_json::Value;

/// With `./cc`, a compiler that first runs the shell's `case` branches `branches` on its arguments.
fn with_compiler(files: &[(&str, &str)], branches: &str) -> Folder {
    let folder = Folder::with(files);
    folder.write("cc", format!("#!/bin/sh\nfor word; do case $word in {branches} esac; done\nexec cc \"$@\"\n"));
    folder.run("chmod +x cc");
    folder
}

#[test]
fn a_serial_candidate_wins_when_all_with_threads_collapse() {
    // Each start of threads takes 50 ms while the machine is busy, and the original takes 20 ms.
    let machine = "#include <stdio.h>\n#include <unistd.h>\n\
                   void __real_GOMP_parallel(void *, void *, unsigned, unsigned);\n\
                   void __wrap_GOMP_parallel(void *work, void *data, unsigned threads, unsigned flags) {\n  \
                   if (!access(\"busy\", F_OK)) usleep(50000);\n  __real_GOMP_parallel(work, data, 1, flags);\n}\n";
    let space = "sizes: {n: 200}\nparameters: {THREADS: [true, false], T: [8, 9, 10, 11, 12]}\n\
                 constraints: [THREADS or T == 8]\n\
                 recipe: [tile: {i: T}, {parallel: i_tile, when: THREADS}]";
    let files = [("scale.c", SCALE), ("space.yaml", space), ("machine.c", machine)];
    let branches = "*candidate.c) exec cc \"$@\" machine.c -Wl,--wrap=GOMP_parallel;; \
        *original.c) sed -i 's/^  return 1;/int usleep(unsigned); usleep(20000); &/' $word;;";
    let folder = with_compiler(&files, branches);
    let line = "tune scale.c --space space.yaml --target cpu --threads 2 --cc ./cc --strategy exhaustive --out run";
    folder.run(line);
    let threaded: Vec<bool> = folder.trials("run").iter().map(|trial| trial["threaded"] == true).collect();
    assert_eq!(threaded, [true, true, true, true, true, false]);

    // The serial trial is far down the list, and the finals are held again on a busy machine.
    let mut trials = folder.trials("run");
    let serial = trials[5]["seconds"].as_f64().unwrap();
    trials[..5].iter_mut().for_each(|trial| trial["seconds"] = (serial / 10.0).into());
    folder.write("run/journal.jsonl", trials.iter().map(|trial| format!("{trial}\n")).collect::<String>());
    std::fs::remove_file(folder.path("run/summary.json")).unwrap();
    folder.write("busy", "");
    folder.run(line);
    let summary = folder.summary("run");
    assert_eq!(summary["winner"], 6, "{summary}");
    assert!(summary["notes"].to_string().contains("did not hold their times"), "{summary}");
    assert!(!folder.read("run/best.c").contains("#pragma omp parallel"));
}

/// A kernel that takes PAUSE ms, and that does `first` before its work.
fn pausing(pauses: &str, first: &str) -> Folder {
    let source = format!(
        "#include <stdio.h>\n#include <unistd.h>\nvoid twice(const float *a, float *b) {{\n  \
         if (PAUSE == 45) fclose(fopen(\"late\", \"w\"));\n  const int is_late = !access(\"late\", F_OK);\n  \
         float factor = 2;\n  {first}\n  for (int i = 0; i < 9; i++) b[i] = factor * a[i];\n  usleep(1000 * PAUSE);\n}}\n"
    );
    let space = format!(
        "parameters: {{PAUSE: {pauses}}}\nkernel:\n  name: twice\n  arguments:\n  - {{name: a, type: float, length: 9}}\n  \
         - {{name: b, type: float, length: 9, access: write}}\n"
    );
    Folder::with(&[("twice.c", &source), ("space.yaml", &space)])
}

const PAUSING: &str = "tune twice.c --space space.yaml --strategy exhaustive --out run";

#[test]
fn the_finals_go_down_the_list_when_the_leaders_turn_slow_or_wrong() {
    for collapse in ["usleep(50000)", "factor = 3"] {
        let folder =
            pausing("[30, 4, 4.1, 4.2, 4.3, 4.4, 4.5, 12, 45]", &format!("if (is_late && PAUSE < 5) {collapse};"));
        folder.run(PAUSING);
        assert_eq!(folder.summary("run")["parameters"]["PAUSE"], 12, "{collapse}");
        assert!(folder.read("run/best.c").starts_with("#define PAUSE 12\n"));
    }
}

#[test]
fn no_candidate_wins_over_an_original_that_fails_the_checks() {
    let folder = pausing("[10, 2, 45]", "if (is_late && PAUSE == 10) factor = 3;");
    folder.fails(PAUSING, 2, &["with its default values the kernel fails the checks: b[0] is"]);
    assert_eq!(folder.summary("run")["winner"], Value::Null);
    assert!(folder.read("run/best.c").starts_with("#define PAUSE 10\n"));
}

#[test]
fn an_original_that_fails_the_checks_from_the_start_ends_the_run_before_any_trial() {
    let source = "void next(int n, const double *a, double *b) {\n  for (int i = 0; i < n; i++) b[i] = a[i] + 1;\n}\n";
    let spoil = "*original.c) sed -i 's/b\\[i\\] =/((double *)a)[i] = &/' $word;;";
    let folder = with_compiler(&[("next.c", source)], spoil);
    let parts = ["next.c:2: the original fails the checks", "it changed `a`, which is only read"];
    folder.fails("tune next.c --size n=50 --target cpu --cc ./cc --trials 2 --out run", 1, &parts);
    assert!(folder.trials("run").is_empty() && !folder.path("run/best.c").exists());
}

#[test]
fn an_original_that_outlasts_the_patience_is_stopped_and_a_stand_in_still_catches_wrong_results() {
    let source = "void f(int n, double a[n][n], const double b[n][n]) {\n  for (int i = 0; i < n; i++)\n    \
                  for (int j = 0; j < n; j++)\n      for (int k = 0; k < n; k++) a[i][j] += b[i][k] * b[k][j];\n}\n";
    // The original takes 10 ms at any small size, and hangs at the full one. The first candidate is wrong only there.
    let branches = "*original.c) sed -i 's/^  return 1;/int usleep(unsigned); usleep(ls_n == 300 ? 600e6 : 1e4); &/' $word;; \
        *candidate.c) mkdir first 2>/dev/null && \
        sed -i 's/^  __asm__ __volatile__(\"\" ::: \"memory\");/if (ls_n == 300) LS_a[7] += 1e-6; &/' $word;;";
    let space =
        "sizes: {n: 300}\nparameters: {W: [4, 2]}\nrecipe: [permute: [i, j, k], vectorize: {loop: k, width: W}]";
    let folder = with_compiler(&[("f.c", source), ("space.yaml", space)], branches);
    folder.run("tune f.c --space space.yaml --target cpu --cc ./cc --budget 18s --strategy exhaustive --out run");
    let (mut outcomes, summary) = (folder.outcomes("run"), folder.summary("run"));
    outcomes.sort();
    assert_eq!(outcomes, ["correct", "wrong"]);
    assert!(summary["baseline_seconds"].is_null() && summary["notes"].to_string().contains("too slow"), "{summary}");
}

#[test]
fn the_originals_of_many_functions_are_compiled_together_and_each_keeps_its_own_results() {
    let function = |at| format!("void f{at}(int n, double *a) {{ for (int i = 0; i < n; i++) a[i] += {at}; }}\n");
    let folder =
        with_compiler(&[("f.c", &String::from_iter((1..=4).map(function)))], "*original.c) echo >> originals;;");
    folder.run("tune f.c --size n=50 --target cpu --cc ./cc --check-only --trials 1 --out run");
    assert_eq!(folder.outcomes("run"), ["correct"]);
    assert_eq!(folder.read("originals").lines().count(), 1);
}
