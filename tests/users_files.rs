//! No command harms a file of the user's, and reading a run starts nothing that the run names.

use crate::support::{Folder, SCALE, succeed};
use serde_json::Value;
use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};

const SPACE: &str = "sizes: {n: 20}\nparameters: {T: [4, 8]}\nrecipe: [tile: {i: T}]";
const SEARCH: &str = "tune scale.c --space space.yaml --target cpu --check-only";
const MINE: &str = "/* My own work, which Loopsmith did not write. */\n";

/// The bytes and the mode of each file under `name`.
fn contents(folder: &Folder, name: &str) -> BTreeMap<String, (String, u32)> {
    let mut all = BTreeMap::new();
    for path in folder.names_in(name).iter().map(|entry| format!("{name}/{entry}")) {
        let known = folder.path(&path).symlink_metadata().unwrap();
        all.extend(known.is_dir().then(|| contents(folder, &path)).into_iter().flatten());
        let text = if known.is_file() { folder.read(&path) } else { String::new() };
        all.insert(path, (text, known.permissions().mode()));
    }
    all
}

#[track_caller]
fn assert_refused_without_a_trace(folder: &Folder, line: &str, message: &str) {
    let before = contents(folder, ".");
    folder.fails(line, 2, &[message]);
    assert!(contents(folder, ".") == before, "{line} has changed a file");
}

fn project() -> Folder {
    let source = format!("#include \"größe.h\"\n{SCALE}");
    let files = [("scale.c", &*source), ("größe.h", "// A header."), ("more.c", "int more;"), ("space.yaml", SPACE)];
    let folder = Folder::with(&files);
    folder.write("recipe.yaml", "recipe: [tile: {i: 4}]");
    folder.write("script.py", "source('scale.c'); procedure('scale'); loop(0); unroll(0, 1, 2)");
    folder
}

#[test]
fn no_result_replaces_an_input_under_any_of_its_names() {
    let folder = project();
    symlink("scale.c", folder.path("soft.c")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    std::fs::hard_link(folder.path("scale.c"), folder.path("hard.c")).unwrap();
    let absolute = folder.path("scale.c").display().to_string();
    for name in ["tmp/../scale.c", "here/scale.c", "soft.c", "hard.c", &absolute, "größe.h", "more.c", "recipe.yaml"]
    {
        let line = format!("tune apply scale.c more.c --recipe recipe.yaml -o {name} --header new.h");
        assert_refused_without_a_trace(&folder, &line, "is an input");
    }
    for options in ["-o script.py", "-o out.c --recipe scale.c"] {
        assert_refused_without_a_trace(&folder, &format!("tune script script.py {options}"), "is an input");
    }
    assert_refused_without_a_trace(&folder, "tune script script.py -o out.c --recipe here/out.c", "two results");
}

#[test]
fn no_result_replaces_the_files_of_a_run_or_what_it_was_made_from() {
    let folder = project();
    folder.run(&format!("{SEARCH} --out run"));
    symlink("run/journal.jsonl", folder.path("link")).unwrap();
    for command in ["tune export run --format c", "tune report run", "tune report run run"] {
        for name in ["scale.c", "space.yaml", "größe.h"] {
            assert_refused_without_a_trace(&folder, &format!("{command} -o {name}"), "is an input");
        }
        for name in ["link", "run/run.json", "run/best.recipe.yaml", "run/journal-new-1.jsonl"] {
            assert_refused_without_a_trace(&folder, &format!("{command} -o {name}"), "a run's own files");
        }
    }
    assert_refused_without_a_trace(&folder, "tune apply scale.c --recipe recipe.yaml -o run/best.c", "a run's own");
    folder.run("tune report run -o run/report.html");
    folder.run("tune export run --format csv -o run/trials.csv");

    folder.run("mkdir copy");
    folder.run("cp -r scale.c run copy");
    assert_refused_without_a_trace(&folder, "tune export copy/run --format c -o copy/scale.c", "is an input");

    let mut manifest: Value = serde_json::from_str(&folder.read("run/run.json")).unwrap();
    manifest["command"].as_object_mut().unwrap().remove("inputs").unwrap();
    folder.write("run/run.json", manifest.to_string());
    assert_refused_without_a_trace(&folder, "tune export run --format c -o space.yaml", "is an input");
}

#[test]
fn under_a_name_that_was_not_typed_only_a_file_of_tune_is_replaced() {
    let folder = project();
    folder.run(&format!("{SEARCH} --out run"));
    for (line, implied) in [
        ("tune apply scale.c --random 1 --target cuda -o fast.c", "fast.cu"),
        ("tune script script.py", "scale.tuned.c"),
        ("tune report run run", "comparison.html"),
        ("tune report run", "run/report.html"),
    ] {
        folder.write(implied, MINE);
        assert_refused_without_a_trace(&folder, line, &format!("{implied} would be replaced"));
        std::fs::remove_file(folder.path(implied)).unwrap();
        folder.run(line);
        folder.run(line);
        assert!(folder.read(implied).len() > MINE.len());
    }
}

#[test]
fn a_folder_with_a_file_of_the_users_does_not_become_a_run() {
    for name in ["report.html", "start.json", "workers.json", "best.c", ".loopsmith-notes"] {
        let folder = project();
        folder.write(&format!("mine/{name}"), MINE);
        assert_refused_without_a_trace(&folder, &format!("{SEARCH} --out mine"), "mine is not a run directory");
    }
}

#[test]
fn a_typed_name_is_written_through_a_link_and_a_runs_own_name_is_not() {
    let folder = project();
    folder.write("old.c", MINE);
    folder.run("chmod 600 old.c");
    folder.run("ln old.c other.c");
    folder.run("ln -s old.c link.c");
    folder.run("tune apply scale.c --recipe recipe.yaml -o link.c");
    assert!(folder.path("link.c").is_symlink() && folder.read("old.c").contains("loopsmith_scale_R0"));
    assert_eq!(folder.path("old.c").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(folder.run("tune apply scale.c --recipe recipe.yaml -o /dev/stdout"), folder.read("old.c"));

    folder.run(&format!("{SEARCH} --trials 1 --out run"));
    folder.run("ln -sf ../other.c run/best.c");
    folder.run(&format!("{SEARCH} --trials 2 --out run"));
    assert_eq!(folder.read("other.c"), MINE);
}

fn tune_program(folder: &Folder, main: &str, options: &str) {
    let headers = ["assert", "fcntl", "stdio", "stdlib", "string", "sys/stat", "sys/syscall", "unistd"];
    let includes = headers.map(|name| format!("#include <{name}.h>\n")).concat();
    folder.write("work/main.c", format!("{includes}{SCALE}double a[9999], w[99];\n{main}"));
    let before = [contents(folder, "work"), contents(folder, "data")];
    let line = format!("tune main.c --target cpu --check-only --trials 1 --out ../run {options}");
    succeed(folder.command(&line).current_dir(folder.path("work")));
    assert_eq!([contents(folder, "work"), contents(folder, "data")], before);
    assert_eq!(folder.summary("run")["sizes"]["R0"]["n"], 23);
}

#[test]
fn a_program_that_is_stopped_leaves_its_earlier_output() {
    let main = "int main(void) { if (fopen(\"results.txt\", \"w\")) scale(23, (void *)a, w), pause(); }";
    tune_program(&Folder::with(&[("work/results.txt", "old\n")]), main, "--budget 5s");
}

#[test]
fn a_program_sees_its_own_changes_to_files_and_the_user_sees_none() {
    let main = r#"
      void put(const char *path, const char *mode, const char *text) {
        FILE *file = fopen(path, mode);
        assert(file && fputs(text, file) >= 0 && !fclose(file));
      }
      int get(const char *path) {
        int number = -1;
        FILE *file = fopen(path, "r");
        return file && fscanf(file, "%d", &number) == 1 ? number : -1;
      }
      int main(int count, char **words) {
        const int n = get("../data/size");
        put("log", "a", "2"), assert(get("log") == 12);
        put("log", "r+", "3"), assert(get("./log") == 32);
        put(words[1], "w", "4"), assert(get("../data/far") == 4);
        put("link", "w", "5"), assert(get("../data/size") == 5);
        assert(!fopen("state", "wx") && !fopen("absent/file", "w"));
        put("state.new", "w", "6"), assert(!rename("state.new", "state") && get("state") == 6 && get("state.new") == -1);
        assert(!rename("moved", "moved.old") && get("moved.old") == 1 && access("moved", F_OK));
        assert(!remove("gone") && get("gone") == -1 && unlink("gone")), put("gone", "a", "7"), assert(get("gone") == 7);
        assert(!truncate("cut", 0) && get("cut") == -1 && !chmod("mode", 0400));
        assert(write(open("raw", O_WRONLY | O_TRUNC), "8", 1) == 1 && get("raw") == 8);
        assert(!system("echo 9 > shell && cp shell copied && rm mode") && get("copied") == 9);
        assert(tmpfile() && mkstemp((char[]){"own.XXXXXX"}) >= 0 && fopen("/dev/null", "w") && fopen("/dev/stdout", "w"));
        assert(!mkdir("out", 0777) && !chdir("out")), put("step", "w", "10"), assert(get("../out/step") == 10);
        put("../../data/far", "a", "1"), assert(get(words[1]) == 41 && get("../untouched") == 1);
        scale(n, (void *)a, w);
      }"#;
    for flags in ["", "--cflags '-D_FILE_OFFSET_BITS=64 -D_FORTIFY_SOURCE=2'"] {
        let folder = Folder::with(&[("data/size", "23"), ("data/far", "1")]);
        for name in ["log", "state", "moved", "gone", "cut", "mode", "raw", "shell", "untouched"] {
            folder.write(&format!("work/{name}"), "1");
        }
        symlink("../data/size", folder.path("work/link")).unwrap();
        tune_program(&folder, main, &format!("{flags} -- '{}'", folder.path("data/far").display()));
    }
}

#[test]
fn a_write_that_goes_around_the_c_library_fails_where_the_kernel_has_landlock() {
    const ASK_FOR_VERSION: libc::c_uint = 1;
    if unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_FOR_VERSION) } < 1 {
        return eprintln!("skipped: this kernel has no Landlock");
    }
    let main = "int main(void) { if (syscall(SYS_openat, AT_FDCWD, \"kept\", O_WRONLY | O_TRUNC) < 0) scale(23, (void *)a, w); }";
    tune_program(&Folder::with(&[("work/kept", "old\n")]), main, "");
}

/// A compiler, or with `-wrapper` a part of one, that leaves the file `ran`.
fn write_telltale(folder: &Folder, name: &str, program: &str) {
    folder.write(name, format!("#!/bin/sh\ntouch '{}'\nexec {program} \"$@\"\n", folder.path("ran").display()));
    folder.run(&format!("chmod +x {name}"));
}

#[test]
fn reading_a_run_starts_neither_its_compiler_nor_what_its_flags_name() {
    let source = format!("#include <factor.h>\n{}", SCALE.replace("w[j]", "w[j] * FACTOR * OTHER"));
    let folder = Folder::with(&[("scale.c", &source), ("space.yaml", SPACE), ("own/factor.h", "#define FACTOR 2")]);
    write_telltale(&folder, "own-cc", "gcc");
    write_telltale(&folder, "wrapper", "");
    folder.write("flags", "-wrapper ./wrapper");
    let flags = "-isystem own -D OTHER=3 -wrapper ./wrapper @flags";
    folder.run(&format!("{SEARCH} --trials 1 --cc ./own-cc --cflags '{flags}' --out run"));
    std::fs::remove_file(folder.path("ran")).unwrap();

    assert_eq!(folder.run("tune export run --trial 1 --format c"), folder.read("run/best.c"));
    assert_eq!(folder.run("tune export run --trial 1 --format recipe"), folder.read("run/best.recipe.yaml"));
    for line in ["export run --format chill", "export run --trial 1 --format chill", "report run", "status run"] {
        folder.run(&format!("tune {line}"));
    }
    assert!(!folder.path("ran").exists());
    folder.run("tune export run --trial 1 --format c --cc ./own-cc");
    assert!(folder.path("ran").exists());
}

#[test]
fn reading_a_run_starts_its_script_only_when_the_user_names_it() {
    let script = "open('ran', 'w'); procedure('scale'); loop(0); unroll(0, 1, parameter('U', [2, 4]))";
    let folder = Folder::with(&[("scale.c", SCALE), ("space.py", script)]);
    assert_eq!(folder.check("scale.c --space space.py --size n=20 --target cpu --strategy exhaustive"), 2);
    std::fs::remove_file(folder.path("ran")).unwrap();
    let [first, second] = [1, 2].map(|trial| folder.run(&format!("tune export checked --trial {trial} --format c")));
    assert!(first != second && [&first, &second].contains(&&folder.read("checked/best.c")));

    // Older journals have no steps.
    folder.write("checked/journal.jsonl", folder.read("checked/journal.jsonl").replace("\"steps\":", "\"other\":"));
    folder.fails("tune export checked --trial 2 --format c", 2, &["space.py to be run again", "--space"]);
    assert!(!folder.path("ran").exists());
    assert_eq!(folder.run("tune export checked --trial 2 --format c --space space.py"), second);
}
