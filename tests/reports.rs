//! The pages in a real browser, the tables in other programs' readers, and the roofline.

use crate::support::{Folder, SCALE, assert_has, succeed, text, wait_until};
use serde_json::{Value, json};

const TUNE: &str = "tune scale.c --space space.yaml --target cpu --threads 1 --strategy exhaustive";
const SPACE: &str = "sizes: {n: 60}\nparameters: {ON: [true, false], T: [4, 16, 8], U: [1, 2]}\n\
    recipe: [{tile: {i: T}, when: ON}, {unroll: {j: U}}]";
const FAULTY: &str = "tune tests/overnight/faulty.c --space space.yaml --strategy exhaustive --out run";
const KERNEL: &str = "sizes: {n: 100}\nkernel: {name: twice, arguments: [{name: n, type: int, value: n}, \
    {name: a, type: float, length: n}, {name: b, type: float, length: n, access: write}]}\n";

const MARKUP: &str = "</script><!--<script><img src=x onerror=alert(1)>&amp;\"'";
const FORMULA: &str = "=cmd|' /C calc'!A0";

fn folder() -> Folder {
    Folder::with(&[("scale.c", SCALE), ("space.yaml", SPACE)])
}

/// Opens `page` with `script` at its end in a narrow window. Returns the document and the console's messages.
fn open(folder: &Folder, page: &str, script: &str, fragment: &str) -> (String, Vec<String>) {
    folder.write("opened.html", format!("{}<script>{script}</script>", folder.read(page)));
    let mut browser = folder.command(
        "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --user-data-dir=browser --enable-logging=stderr \
         --window-size=500,900 --dump-dom",
    );
    browser.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    let output = browser.arg(format!("file://{}#{fragment}", folder.path("opened.html").display())).output().unwrap();
    let said = text(&output.stderr);
    assert!(output.status.success(), "{said}");
    (text(&output.stdout), said.lines().filter(|line| line.contains(":CONSOLE")).map(str::to_owned).collect())
}

/// What `tests/reports/probe.js` sees of a page, which must be quiet, fit the window and refer to no other host.
#[track_caller]
fn browse(folder: &Folder, page: &str, filter: &str) -> Value {
    let (document, console) = open(folder, page, include_str!("reports/probe.js"), filter);
    assert_eq!(console, [""; 0]);
    let seen: Value =
        serde_json::from_str(&document[document.find('{').unwrap()..=document.rfind('}').unwrap()]).unwrap();
    assert!(seen["is_too_wide"] == false && !seen["links"].to_string().contains("//"), "{seen}");
    assert!(!["NaN", "undefined"].iter().any(|word| seen["text"].as_str().unwrap().contains(word)), "{seen}");
    seen
}

#[track_caller]
fn assert_shows(seen: &Value, parts: &[&str]) {
    assert_has(seen["text"].as_str().unwrap(), parts);
}

fn column(rows: &Value, at: usize) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row[at].as_str().unwrap()).collect()
}

#[test]
fn the_page_of_a_run_opens_without_errors_and_its_table_sorts_and_filters() {
    let folder = folder();
    let printed = folder.run(&format!("{TUNE} --inject wrong,compile --trials 12 --out run"));
    assert!(printed.lines().count() <= 10, "{printed}");
    assert_has(&printed, &["\nroofline  ", "\nreport    run/report.html\n"]);
    let written = folder.read("run/report.html");
    std::fs::remove_file(folder.path("scale.c")).unwrap();
    assert_eq!(folder.run("tune report run"), printed);
    assert_eq!(folder.read("run/report.html"), written);

    let (seen, trials) = (browse(&folder, "run/report.html", "t=16 correct"), folder.trials("run"));
    assert_shows(&seen, &["a[i][j] *= w[j];", "1 wrong", "1 compile", "FLOP/s in double precision", "Best time by "]);
    assert_shows(&seen, &[trials[0]["message"].as_str().unwrap(), trials[1]["message"].as_str().unwrap(), "format: 1"]);
    let plots = ["against trials", "against wall time", "on the roofline", "value of ON", "value of T", "value of U"];
    assert_has(&seen["plots"].to_string(), &plots);

    let mut by_time: Vec<usize> = (1..=12).collect();
    by_time.sort_by_key(|number| (trials[number - 1]["seconds"].as_f64().unwrap_or(1e9) as f32).to_bits());
    assert_eq!(column(&seen["opened"], 0), by_time.iter().map(usize::to_string).collect::<Vec<_>>());
    assert_eq!(column(&seen["sorted"][0][1], 0)[..4], ["12", "11", "10", "9"]);
    let tile = seen["headings"].as_array().unwrap().iter().position(|name| name == "T").unwrap();
    assert_eq!(column(&seen["sorted"][tile][0], tile)[..7], ["4", "4", "8", "8", "16", "16", "–"]);
    assert_eq!(column(&seen["sorted"][tile][1], tile)[..7], ["16", "16", "8", "8", "4", "4", "–"]);
    assert_eq!(column(&seen["filtered"], tile), ["16", "16"]);

    let (_, console) = open(&folder, "run/report.html", "planted()", "");
    assert_has(&console.concat(), &["planted is not defined"]);
}

#[test]
fn the_users_text_stays_text_in_pages_and_tables_and_the_tables_are_read_back() {
    let (file, run) = ("<img src=x>.c", "<u>run");
    let parameters = json!({"NOTE": [MARKUP, FORMULA], "outcome": [-1, 2], "ORDER": [["-i", "j"]], "RATIO": [0.5], "time_ms": [true]});
    let space = format!("sizes: {{n: 20}}\nparameters: {parameters}\nrecipe: [tile: {{i: 4}}]");
    let folder = Folder::with(&[(file, &format!("// {MARKUP}\n{SCALE}")), ("space.yaml", &space)]);
    let line = format!("{} --out '{run}'", TUNE.replace("scale.c", &format!("'{file}'")));
    folder.run(&format!("{line} --inject compile --trials 4"));
    // A compiler quotes the user's text.
    let (mut trials, message) = (folder.trials(run), format!("{FORMULA}\n{MARKUP}"));
    trials[0]["message"] = json!(message);
    trials[2]["drift"] = json!(1e4);
    folder.write(&format!("{run}/journal.jsonl"), trials.iter().map(|it| format!("{it}\n")).collect::<String>());

    folder.run(&format!("tune report '{run}' -o page.html"));
    folder.run(&format!("tune report '{run}' tests/stored/format-2"));
    let (seen, compared) = (browse(&folder, "page.html", ""), browse(&folder, "comparison.html", ""));
    assert_shows(&seen, &[file, run, &format!("// {MARKUP}"), &message]);
    assert_shows(&compared, &[run, "the sizes differ: n = 20 in <u>run; n = 60 in tests/stored/format-2"]);
    assert!(seen["opened"].as_array().unwrap().iter().any(|row| row.as_array().unwrap().contains(&json!(MARKUP))));
    for (seen, scripts) in [(seen, 3), (compared, 1)] {
        let tags = seen["tags"].as_array().unwrap();
        assert!(seen["scripts"] == scripts && !tags.contains(&json!("img")) && !tags.contains(&json!("u")), "{seen}");
    }

    for (format, ending) in [("csv", "csv"), ("parquet", "parquet"), ("t4", "json")] {
        folder.run(&format!("tune export '{run}' --format {format} -o trials.{ending}"));
    }
    let read: Value = serde_json::from_str(&succeed(&mut folder.python("tests/reports/read_tables.py"))).unwrap();
    let (csv, rows, milliseconds) = (&read["csv"], &read["rows"], trials[2]["seconds"].as_f64().unwrap() * 1e3);
    let header = "trial,NOTE,parameter.outcome,ORDER,RATIO,parameter.time_ms,outcome,time_ms,call_time_ms,estimated_cost,message\n";
    assert!(folder.read("trials.csv").starts_with(header), "{csv}");
    assert_eq!(
        json!([csv[3][1], csv[3][2], csv[3][3], csv[1][10]]),
        json!([format!("'{FORMULA}"), "-1", "'-i j", format!("'{message}")])
    );
    let wanted = json!({"trial": 3, "NOTE": FORMULA, "parameter.outcome": -1, "ORDER": ["-i", "j"], "RATIO": 0.5,
        "parameter.time_ms": true, "outcome": "correct", "time_ms": milliseconds, "call_time_ms": milliseconds,
        "estimated_cost": null, "message": null, "drift": 1e4, "elapsed_seconds": trials[2]["elapsed_seconds"]});
    assert_eq!((&rows[2], &rows[0]["message"]), (&wanted, &json!(message)));
    assert_eq!(read["types"]["estimated_cost"], "double");
    let t4: Value = serde_json::from_str(&folder.read("trials.json")).unwrap();
    assert_eq!((&t4["results"][0]["invalidity"], &t4["results"][0]["correctness"]), (&json!("compile"), &json!(0)));

    let replay = |table: &str| folder.run(&format!("tune replay '{table}' --strategy exhaustive"));
    assert_eq!(replay("trials.json"), replay(run));
    for table in ["trials.json", "trials.csv"] {
        folder.run(&format!(
            "{} --warm-start {table} --check-only --trials 1",
            line.replace(run, &format!("from-{table}"))
        ));
    }
}

#[test]
fn parquet_is_not_written_to_a_terminal() {
    let (folder, tune) = (Folder::with(&[]), env!("CARGO_BIN_EXE_tune"));
    let mut on_terminal = folder.python("-c 'import pty, sys; pty.spawn(sys.argv[1:])'");
    let shown = succeed(on_terminal.args([tune, "export", "tests/stored/format-2", "--format", "parquet"]));
    assert_has(&shown, &["not written to a terminal; add `-o trials.parquet`"]);
    assert!(folder.run("tune export tests/stored/format-2 --format parquet").starts_with("PAR1"));
}

#[test]
fn a_run_that_timed_nothing_shows_no_time() {
    let space = "sizes: {n: 64}\nparameters: {R: [1, 2]}\nrecipe: [plan: {pack: false, rows: R}]";
    let folder = Folder::with(&[("scale.c", SCALE), ("space.yaml", space)]);
    let line = "tune scale.c --space space.yaml --check-only --strategy exhaustive";
    succeed(folder.command(&format!("{line} --target cuda --out emulated")).env("CUDA_VISIBLE_DEVICES", ""));
    folder.run(&format!("{line} --target cpu --out checked"));
    for (run, own) in [("emulated", "Best estimated cost against trials"), ("checked", "checked, and not timed")] {
        let seen = browse(&folder, &format!("{run}/report.html"), "");
        assert_shows(&seen, &["Checked, not timed", "Nothing has been timed", own]);
        assert!(
            !["ms", "µs", "ns"].iter().any(|unit| seen["text"].as_str().unwrap().contains(&format!(" {unit}"))),
            "{seen}"
        );
        assert!(!seen["headings"].as_array().unwrap().contains(&json!("time")));
        folder.run(&format!("tune export {run} --format t4 -o trials.json"));
        assert_eq!(folder.run("tune replay trials.json --strategy exhaustive"), "R,time_ms\n1,\n2,\n");
    }
    assert_has(&folder.run("tune report emulated checked"), &["checked, not timed", "note: the devices differ"]);
}

#[test]
fn a_run_has_a_page_while_it_goes_on_when_it_is_interrupted_and_when_nothing_passes() {
    let space = |faults: &str| format!("{KERNEL}parameters: {{FAULT: {faults}, PAUSE: [1]}}");
    let folder = Folder::with(&[("space.yaml", &space("[0, 1]"))]);
    let run = folder.start(&format!("{FAULTY} --check-only --timeout 100s"));
    wait_until("the second candidate hung", || folder.path("hanging").exists());
    assert_has(&folder.run("tune report run"), &["the run is still going"]);
    assert_has(&folder.read("run/report.html"), &["the run is still going", "Doubles an array"]);
    run.signal(libc::SIGINT);
    assert_has(&run.finish().1, &["interrupted before its finals"]);
    assert_has(&folder.read("run/report.html"), &["interrupted before its finals"]);

    let folder = self::folder();
    folder.fails(&format!("{TUNE} --inject wrong,crash --trials 2 --out run"), 1, &["run/report.html", "have failed"]);
    let seen = browse(&folder, "run/report.html", "");
    assert_shows(&seen, &["Nothing has passed", "1 runtime", "SIGSEGV", "void scale("]);
    assert_has(&folder.run("tune report run"), &["winner    none: no candidate has passed"]);
}

#[test]
fn stored_runs_get_pages_and_what_is_no_run_is_refused() {
    let folder = Folder::with(&[]);
    assert_has(&folder.run("tune report tests/stored/format-2 -o page.html"), &["1.16x", "trial 2: {T: 3}"]);
    assert_has(&folder.read("page.html"), &["1.16×", "over 5 rounds", "no copy of its original", "tile: {i: 3}"]);
    let compared = folder.run("tune report tests/stored/format-2 tests/stored/format-2");
    assert!(compared.contains("within the spread") && !compared.contains("differ"), "{compared}");
    folder.fails("tune report tmp", 2, &["tmp is not a run directory"]);
    folder.fails("tune report tests/stored/format-2 absent", 2, &["absent is not a run directory"]);
    assert_eq!(folder.names_in("tmp"), [""; 0]);
}

#[test]
fn a_job_file_gets_an_index_that_leads_to_the_page_of_each_run() {
    let jobs = "budget: 1m\njobs: [{kernel: scale.c, space: slow.yaml, targets: [cpu]}, {kernel: '<b>.c'}]";
    // Threads for each row of eight elements cost far more than the work.
    let slow = "sizes: {n: 8}\nrecipe: [parallel: j]";
    let folder = Folder::with(&[("scale.c", SCALE), ("slow.yaml", slow), ("jobs.yaml", jobs)]);
    assert_has(&folder.start("tune jobs jobs.yaml").finish().1, &["report: jobs.tune/index.html"]);
    let seen = browse(&folder, "jobs.tune/index.html", "");
    assert_shows(&seen, &["failed: <b>.c: cannot be read", "1.00x"]);
    assert_eq!(seen["links"], json!(["data:,", "scale-cpu/report.html"]));
    std::fs::remove_file(folder.path("jobs.tune/scale-cpu/report.html")).unwrap();
    folder.run("tune report jobs.tune -o elsewhere.html");
    assert_has(&folder.read("elsewhere.html"), &["/jobs.tune/scale-cpu/report.html"]);
    assert_has(&folder.read("jobs.tune/scale-cpu/report.html"), &["The original wins"]);
}

#[test]
fn the_roofline_is_measured_on_the_device_of_the_run_and_then_taken_from_the_cache() {
    let space = "sizes: {n: 40}\nrecipe: [plan: {pack: false}]";
    let folder = Folder::with(&[("scale.c", &SCALE.replace("double", "float")), ("space.yaml", space)]);
    let roofline = |target: &str, run: &str| {
        let mut command =
            folder.on_mock_gpus("A", &format!("tune scale.c --space space.yaml --target {target} --out {run}"));
        succeed(command.env("XDG_CACHE_HOME", folder.path("cache")));
        folder.summary(run)["roofline"].clone()
    };
    for target in ["cpu", "cuda"] {
        let own = roofline(target, target);
        let is_likely = |rate: &str| (1e6..1e14).contains(&own[rate].as_f64().unwrap());
        assert!(is_likely("operations_per_second") && is_likely("bytes_per_second"), "{own}");
        assert_eq!((&own["is_single_precision"], &own["bytes"]), (&json!(true), &json!(16384)));
    }
    assert_has(&folder.read("cuda/report.html"), &["Original, on the CPU"]);
    let cached = folder.names_in("cache/loopsmith/roofline");
    assert_eq!(cached.len(), 4);
    let planted = json!({"rate": 5.0, "was_busy": false}).to_string();
    cached.iter().for_each(|name| folder.write(&format!("cache/loopsmith/roofline/{name}"), &planted));
    assert_eq!(roofline("cpu", "again")["bytes_per_second"], 5.0);
}
