//! What a long run has to survive: signals, bad candidates, damage, a full disk, a machine that slows down, an upgrade.

use crate::support::{Folder, Running, SCALE, distinct, repository, wait_until};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

pub const TILES: &str = "sizes: {n: 60}\nparameters: {T: {from: 2, to: 999}}\nrecipe: [tile: {i: T}]\n";
pub const TUNE: &str = "tune scale.c --space space.yaml --target cpu --threads 1";
const FAULTY: &str = "tune tests/overnight/faulty.c --space space.yaml --strategy exhaustive --out run";

pub fn folder() -> Folder {
    Folder::with(&[("scale.c", SCALE), ("space.yaml", TILES)])
}

fn faulty(parameters: &str) -> Folder {
    let arguments = "[{name: n, type: int, value: n}, {name: a, type: float, length: n}, {name: b, type: float, length: n, access: write}]";
    let space =
        format!("sizes: {{n: 100}}\nparameters: {parameters}\nkernel: {{name: twice, arguments: {arguments}}}\n");
    Folder::with(&[("space.yaml", &space)])
}

/// A compiler that runs `script` before it compiles a candidate.
fn wrap_compiler(folder: &Folder, script: &str) {
    folder.write("cc", format!("#!/bin/sh\ncase \"$*\" in *candidate.so*) {script};; esac\nexec cc \"$@\"\n"));
    folder.run("chmod +x cc");
}

#[test]
fn a_run_killed_at_fifty_random_moments_has_each_finished_trial_once_and_leaves_nothing_behind() {
    let (folder, mut random) = (folder(), rand_chacha::ChaCha8Rng::seed_from_u64(8));
    let mut finished: Vec<Value> = Vec::new();
    for kill in 0..50 {
        // A third of the runs are killed early on, a third in the search, and a third towards their finals.
        let limit = if kill % 3 == 2 { finished.len() + 1 } else { 900 };
        let run = folder.start(&format!("{TUNE} --trials {limit} --out run"));
        if kill % 3 > 0 {
            wait_until("a trial had ended", || folder.trials("run").len() > finished.len());
        }
        std::thread::sleep(Duration::from_millis(random.random_range(0..if kill % 3 == 0 { 250 } else { 120 })));
        let seen = folder.trials("run");
        drop(run);
        folder.assert_nothing_is_left();
        let now = folder.trials("run");
        assert!(now.starts_with(&seen) && now.starts_with(&finished), "kill {kill} has lost a trial");
        finished = now;
    }
    folder.run(&format!("{TUNE} --trials {} --out run", finished.len() + 2));
    let trials = folder.trials("run");
    assert!(trials.starts_with(&finished) && trials.iter().all(|trial| trial["outcome"] == "correct"));
    assert_eq!([trials.len(), distinct(&trials)], [finished.len() + 2; 2]);
    let files = [
        "best.c",
        "best.h",
        "best.recipe.yaml",
        "finals.lock",
        "journal.jsonl",
        "report.html",
        "run.json",
        "start.json",
        "summary.json",
        "workers.json",
    ];
    assert_eq!(folder.names_in("run"), files);
    folder.assert_nothing_is_left();
}

#[test]
fn the_scratch_files_of_a_run_that_a_power_cut_has_ended_go_with_the_next_run() {
    let (folder, host) = (folder(), std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap());
    folder.write(&format!("tmp/loopsmith-scratch-{}-before/in-use", host.trim()), "");
    folder.write("run/.loopsmith-partial-half", "{");
    folder.run(&format!("{TUNE} --trials 1 --check-only --out run"));
    folder.assert_nothing_is_left();
    assert!(!folder.path("run/.loopsmith-partial-half").exists());
}

#[test]
fn an_interrupt_during_a_hang_prints_the_best_so_far_at_once_and_blames_no_candidate() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let folder = faulty("{FAULT: [0, 8, 1], PAUSE: [1]}");
        let run = folder.start(&format!("{FAULTY} --check-only --timeout 1h"));
        wait_until("the candidate hung", || folder.path("hanging").exists());
        let status = folder.run("tune status run");
        assert!(status.starts_with("state     running\n") && status.contains(": 1 trials under way"), "{status}");
        let start = Instant::now();
        run.signal(signal);
        let (code, printed, said) = run.finish();
        assert!(start.elapsed() < Duration::from_secs(2) && code == Some(1) && said.contains("interrupted"), "{said}");
        assert!(printed.contains("trial 1, not timed: {FAULT: 0") && printed.contains("run/best.c"), "{printed}");
        assert_eq!((folder.outcomes("run").len(), &folder.summary("run")["interrupted"]), (2, &json!(true)));
        assert!(folder.run("tune status run").starts_with("state     stopped"));
        folder.assert_nothing_is_left();
        folder.run(&format!("{FAULTY} --check-only --trials 2"));
        assert!(folder.run("tune status run").starts_with("state     finished"));
    }
}

#[test]
fn a_search_in_which_a_third_of_the_candidates_are_bad_classes_each_and_picks_a_correct_winner() {
    let folder = faulty("{FAULT: [0, 3, 8, 9, 1, 10, 11, 2, 12, 13, 4, 14, 15, 5, 16], PAUSE: [510, 1]}");
    // The first is slow, so that the watchdog waits long enough for the memory to run out.
    folder.write("space.yaml", folder.read("space.yaml") + "constraints: [(PAUSE > 1) == (FAULT == 0)]\n");
    folder.run(&format!("{FAULTY} --memory 128M --timeout 2s --trials 99"));
    let trials = folder.trials("run");
    for trial in &trials {
        let (outcome, cause) = match trial["parameters"]["FAULT"].as_u64().unwrap() {
            1 => ("timeout", "the call was stopped after"),
            2 => ("runtime", "SIGSEGV"),
            3 => ("runtime", "memory cap of 128 MiB"),
            4 => ("wrong", "it wrote outside `b`"),
            5 => ("wrong", "b[50] is"),
            _ => ("correct", ""),
        };
        assert!(trial["outcome"] == outcome && trial["message"].as_str().unwrap_or("").contains(cause), "{trial}");
    }
    let summary = folder.summary("run");
    assert_eq!((trials.len(), &summary["outcomes"]["correct"]), (15, &json!(10)));
    assert_eq!(trials[summary["winner"].as_u64().unwrap() as usize - 1]["outcome"], "correct");
}

#[test]
fn a_failure_that_does_not_come_again_is_forgiven_unless_it_was_a_wrong_answer() {
    let folder = faulty("{FAULT: [0, 6, 7], PAUSE: [1]}");
    wrap_compiler(&folder, "mkdir killed 2>/dev/null && kill -KILL $$");
    folder.run(&format!("{FAULTY} --cc ./cc --check-only"));
    assert!(folder.path("killed").exists() && folder.path("crashed").exists());
    assert_eq!(folder.outcomes("run"), ["correct", "correct", "wrong"]);
    assert!(folder.trials("run")[2]["message"].as_str().unwrap().ends_with("it may have a race"));
}

#[test]
fn a_compiler_is_stopped_at_the_memory_cap() {
    let folder = folder();
    wrap_compiler(&folder, "(head -c 400M /dev/zero; sleep 100) | tail -n 1");
    folder.fails(
        &format!("{TUNE} --cc ./cc --memory 128M --trials 1 --out run"),
        1,
        &["`compile`", "memory cap of 128 MiB"],
    );
    folder.assert_nothing_is_left();
}

#[test]
fn a_damaged_line_is_reported_and_the_trials_around_it_are_kept() {
    let (folder, line) = (folder(), format!("{TUNE} --strategy exhaustive --check-only --out run --trials"));
    folder.run(&format!("{line} 5"));
    let journal = folder.read("run/journal.jsonl");
    let lines: Vec<&str> = journal.lines().collect();
    // The second line has lost its end, newline and all, and the last has lost only its newline.
    folder.write("run/journal.jsonl", format!("{}\r\n{}\0\0\0{}", lines[0], &lines[1][..30], lines[2..].join("\n")));
    folder.fails(&format!("{line} 6"), 0, &["run/journal.jsonl:2: a damaged trial is left out"]);
    let table = folder.run("tune export run --format csv");
    let tiles: Vec<&str> = table.lines().skip(1).map(|row| row.split(',').nth(1).unwrap()).collect();
    assert_eq!(tiles, ["2", "4", "5", "6", "3", "7"]);
}

#[test]
fn a_full_disk_stops_the_run_without_blaming_a_candidate_and_the_run_resumes() {
    let (folder, line) = (folder(), format!("{TUNE} --cc ./cc --check-only --trials 6 --out run"));
    wrap_compiler(
        &folder,
        "[ -e full ] && echo 'cc1: fatal error: closing x.s: No space left on device' >&2 && exit 1",
    );
    folder.run("cc -shared -fPIC -DROOM=900 tests/overnight/full_disk.c -o full_disk.so");
    let (code, _, said) = Running::start(folder.command(&line).env("LD_PRELOAD", folder.path("full_disk.so"))).finish();
    assert!(code == Some(1) && said.contains("the disk is full") && said.contains("run/journal.jsonl"), "{said}");
    let before = folder.trials("run");
    assert!(!before.is_empty() && !folder.read("run/journal.jsonl").ends_with('\n'));
    folder.write("full", "");
    folder.fails(&line, 1, &["the disk is full", "TMPDIR"]);
    std::fs::remove_file(folder.path("full")).unwrap();
    folder.run(&line);
    assert!(folder.trials("run").starts_with(&before) && distinct(&folder.trials("run")) == 6);
    assert_eq!(folder.outcomes("run"), ["correct"; 6]);
}

#[test]
fn a_machine_that_slows_down_does_not_choose_the_winner() {
    // The fastest comes last, when it takes longer than any of the first four did.
    let (folder, line) = (faulty("{FAULT: [0], PAUSE: [20, 21, 22, 23, 13]}"), format!("{FAULTY} --trials"));
    folder.run(&format!("{line} 4"));
    folder.run(&format!("{line} 5"));
    let (last, summary) = (&folder.trials("run")[4], folder.summary("run"));
    assert!(last["seconds"].as_f64() > Some(0.039) && last["drift"].as_f64() > Some(2.0), "{last}");
    assert_eq!(summary["parameters"]["PAUSE"], 13);
    let environment = &summary["environments"][0];
    assert_eq!(environment["compiler"], folder.run("cc --version").lines().next().unwrap());
    assert!(environment["flags"].as_str().unwrap().contains("-O2") && environment["device"] == summary["device"]);
}

#[test]
fn a_gain_within_the_noise_leaves_the_original_the_winner() {
    let folder = faulty("{FAULT: [0], PAUSE: [60, 59.5]}");
    folder.run(FAULTY);
    assert_eq!(folder.summary("run")["winner"], serde_json::Value::Null);
    assert!(folder.read("run/best.c").contains("#define PAUSE 60\n"));
}

#[test]
fn a_disturbance_of_the_best_alone_does_not_keep_it_out_of_the_finals() {
    let (folder, line) = (faulty("{FAULT: [0], PAUSE: [30, 5, 14, 44]}"), format!("{FAULTY} --trials"));
    folder.run(&format!("{line} 2"));
    folder.run(&format!("{line} 4"));
    assert!(folder.trials("run")[2]["drift"].as_f64() > Some(5.0));
    assert_eq!(folder.summary("run")["parameters"]["PAUSE"], 5);
}

#[test]
fn a_long_random_search_goes_on_at_random_when_it_is_resumed() {
    let space = "sizes: {n: 20}\nparameters: {IDLE: {from: 1, to: 9999}}\nrecipe: [tile: {i: 4}]";
    let folder = Folder::with(&[("scale.c", SCALE), ("space.yaml", space)]);
    [210, 215]
        .iter()
        .for_each(|trials| _ = folder.run(&format!("{TUNE} --strategy random --trials {trials} --out run")));
    assert!(folder.trials("run")[210..].iter().any(|trial| trial["parameters"]["IDLE"].as_u64() > Some(100)));
}

#[test]
fn a_journal_too_long_for_the_strategy_to_hear_in_full_is_resumed_without_a_repeat() {
    let space = "sizes: {n: 20}\nparameters: {IDLE: {from: 1, to: 7000}, ORDER: {permutations: [i, j]}}\nrecipe: [tile: {i: 4}]";
    let (folder, line) = (Folder::with(&[("scale.c", SCALE), ("space.yaml", space)]), format!("{TUNE} --out run"));
    folder.run(&format!("{line} --strategy exhaustive --trials 1"));
    let (mut trial, mut journal) = (folder.trials("run").remove(0), String::new());
    for (idle, order) in (1..=7000).filter(|idle| idle % 3000 != 0).flat_map(|it| [(it, ["i", "j"]), (it, ["j", "i"])])
    {
        trial["parameters"] = json!({"IDLE": idle, "ORDER": order});
        journal += &format!("{trial}\n");
    }
    folder.write("run/journal.jsonl", journal);
    folder.run(&format!("{line} --strategy exhaustive --trials 15000"));
    assert_eq!([folder.trials("run").len(), distinct(&folder.trials("run"))], [14000; 2]);
}

#[test]
fn a_run_ends_when_the_local_clock_says_so() {
    let (folder, in_zone) = (folder(), "env TZ=XYZ-9:30");
    let until = folder.run(&format!("{in_zone} date -d '5 seconds' +%T"));
    let tune = env!("CARGO_BIN_EXE_tune");
    folder.run(&format!("{in_zone} '{tune}' {} --out run --until {until}", &TUNE["tune ".len()..]));
    assert!(folder.summary("run")["budget_seconds"].as_f64().unwrap() < 30.0);
    folder.fails(&format!("{TUNE} --until 7am"), 2, &["write a time of day, as in 07:00"]);
}

#[test]
fn a_stored_run_and_its_recipe_open_and_the_run_goes_on() {
    let (folder, sample) = (folder(), "tests/stored/format-2");
    let status = folder.run(&format!("tune status {sample}"));
    assert!(status.starts_with("state     finished") && status.contains("4 correct"), "{status}");
    folder.run(&format!("tune apply scale.c --recipe {sample}/best.recipe.yaml -o tuned.c"));
    assert!(folder.read("tuned.c").contains("loopsmith_scale_R0("));

    // The sample is from another machine, so it gets the identity that this one would give it.
    folder.run(&format!("{TUNE} --trials 1 --out here"));
    folder.run(&format!("cp -r '{}' run", repository(sample).display()));
    let manifest = |run: &str| serde_json::from_str::<Value>(&folder.read(&format!("{run}/run.json"))).unwrap();
    let mut adopted = manifest("run");
    adopted["identity"] = manifest("here")["identity"].clone();
    folder.write("run/run.json", adopted.to_string());
    folder.run(&format!("{TUNE} --strategy exhaustive --trials 6 --out run"));
    let table = folder.run("tune export run --format csv");
    assert!(table.starts_with(&folder.run(&format!("tune export {sample} --format csv"))));
    assert_eq!((table.lines().count(), distinct(&folder.trials("run"))), (7, 6));

    // Its trials are exported although this release generates other code, but only for the loops that they ran on.
    adopted["command"]["directory"] = json!(folder.path(""));
    folder.write("run/run.json", adopted.to_string());
    let recipe = folder.read(&format!("{sample}/best.recipe.yaml"));
    folder.write("run/best.recipe.yaml", format!("regions: \"8b79556a97d7ff3b1b8211d5\"\n{recipe}"));
    folder.run("tune export run --trial 2 --format c -o second.c");
    assert!(folder.read("second.c").contains("loopsmith_scale_R0("));
    folder.write("scale.c", folder.read("scale.c").replace("j < n", "j < n - 1"));
    folder.fails("tune export run --trial 2 --format c", 2, &["does not give the code that it ran"]);

    adopted["format"] = json!(3);
    folder.write("run/run.json", adopted.to_string());
    folder.fails("tune status run", 2, &["has format 3", "upgrade"]);
}
