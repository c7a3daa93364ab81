//! Runs `tune` and the C compiler in a scratch folder.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub const SCALE: &str = "void scale(int n, double a[n][n], const double w[n]) {\n  for (int i = 0; i < n; i++)\n    for (int j = 0; j < n; j++)\n      a[i][j] *= w[j];\n}\n";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(
        status.success(),
        "{command:?} ended with {status}:\n{}{}",
        text(&stderr),
        text(&stdout[..stdout.len().min(2000)])
    );
    text(&stdout)
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A command in the background, which is killed when this is dropped.
pub struct Running(Option<Child>);

impl Running {
    pub fn start(command: &mut Command) -> Running {
        Running(Some(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    pub fn of(child: Child) -> Running {
        Running(Some(child))
    }

    pub fn signal(&self, signal: libc::c_int) {
        assert_eq!(unsafe { libc::kill(self.0.as_ref().unwrap().id() as libc::pid_t, signal) }, 0);
    }

    /// Its exit status, standard output and standard error.
    pub fn finish(mut self) -> (Option<i32>, String, String) {
        let Output { status, stdout, stderr } = self.0.take().unwrap().wait_with_output().unwrap();
        (status.code(), text(&stdout), text(&stderr))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}

/// The number of different points among `trials`.
pub fn distinct(trials: &[Value]) -> usize {
    trials.iter().map(|trial| trial["parameters"].to_string()).collect::<std::collections::HashSet<_>>().len()
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        for name in ["kernels", "search-spaces", "tests"] {
            std::os::unix::fs::symlink(repository(name), folder.path(name)).unwrap();
        }
        std::fs::create_dir(folder.path("tmp")).unwrap();
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        text(&std::fs::read(self.path(name)).unwrap())
    }

    /// `line` is split as by a shell; `tune` is the binary under test.
    pub fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let program = match words[0].as_str() {
            "tune" => env!("CARGO_BIN_EXE_tune").into(),
            own if own.starts_with("./") => self.path(own),
            other => other.into(),
        };
        let mut command = Command::new(program);
        command
            .args(&words[1..])
            .current_dir(self.0.path())
            .env("OMP_NUM_THREADS", "3")
            .env("OMP_WAIT_POLICY", "passive");
        command.env("ASAN_OPTIONS", "detect_leaks=0").env("TMPDIR", self.path("tmp"));
        command
    }

    /// `python3` with `arguments`, and with the packages that `scripts/install-deps.sh test` has installed.
    pub fn python(&self, arguments: &str) -> Command {
        let mut command = self.command(&format!("python3 {arguments}"));
        command.env("PYTHONPATH", std::env::home_dir().unwrap().join(".cache/loopsmith/python"));
        command
    }

    /// With the mock driver, which has a device for each letter of `models`.
    pub fn on_mock_gpus(&self, models: &str, line: &str) -> Command {
        static DRIVER: OnceLock<Vec<u8>> = OnceLock::new();
        let build = || {
            let twins = format!("'-DTWINS=\"{}\"'", repository("tuner/src/device/emulator/twins.h").display());
            self.run(&format!("c++ -std=c++17 -shared -fPIC {twins} tests/mock_driver/libcuda.cpp -o built.so"));
            std::fs::read(self.path("built.so")).unwrap()
        };
        if !self.path("libcuda.so").exists() {
            self.write("libcuda.so", DRIVER.get_or_init(build));
        }
        let mut command = self.command(line);
        command.env("LD_LIBRARY_PATH", self.path("")).env("MOCK_GPUS", models).env_remove("CUDA_VISIBLE_DEVICES");
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.command(line))
    }

    pub fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Waits until no process that came of this folder's commands is left, and asserts that no scratch file is.
    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        let mark = format!("TMPDIR={}", self.path("tmp").display());
        let is_ours = |process: std::fs::DirEntry| {
            std::fs::read(process.path().join("environ")).is_ok_and(|environment| text(&environment).contains(&mark))
        };
        wait_until("all processes had gone", || !Path::new("/proc").read_dir().unwrap().flatten().any(is_ours));
        assert_eq!(self.names_in("tmp"), [""; 0]);
    }

    /// The whole lines of each journal of a run that may be going on.
    pub fn journals(&self, run: &str) -> Vec<Vec<Value>> {
        let read = |name: &String| {
            let text = self.read(&format!("{run}/{name}"));
            let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            lines.map(|line| serde_json::from_str(line).unwrap()).collect()
        };
        self.names_in(run).iter().filter(|name| name.starts_with("journal")).map(read).collect()
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        succeed(&mut self.command(line))
    }

    /// Asserts the exit status, and that standard error has each of `parts`.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, parts: &[&str]) {
        let output = self.command(line).output().unwrap();
        let said = text(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{line}:\n{said}");
        parts.iter().for_each(|part| assert!(said.contains(part), "{line}: no `{part}` in:\n{said}"));
    }

    pub fn summary(&self, run: &str) -> Value {
        serde_json::from_str(&self.read(&format!("{run}/summary.json"))).unwrap()
    }

    pub fn trials(&self, run: &str) -> Vec<Value> {
        self.journals(run).concat()
    }

    pub fn outcomes(&self, run: &str) -> Vec<String> {
        self.trials(run).iter().map(|trial| trial["outcome"].as_str().unwrap().to_owned()).collect()
    }

    /// Runs a check-only search into a fresh directory, and asserts that each candidate is correct or illegal.
    /// Returns how many are correct.
    #[track_caller]
    pub fn check(&self, arguments: &str) -> usize {
        let _ = std::fs::remove_dir_all(self.path("checked"));
        self.run(&format!("tune {arguments} --check-only --out checked"));
        for trial in self.trials("checked") {
            assert!(trial["outcome"] == "correct" || trial["outcome"] == "illegal", "tune {arguments}: {trial}");
        }
        self.summary("checked")["outcomes"]["correct"].as_u64().unwrap() as usize
    }

    /// Builds a program that uses `observe.h` under the sanitizers and runs it. Returns what it observed, and how
    /// often a region took its transformed path and its fallback.
    #[track_caller]
    pub fn observe(&self, source: &str, flags: &str) -> (Vec<String>, [usize; 2]) {
        let trace = "'-DLOOPSMITH_TRACE(tuned)=__builtin_puts(tuned ? \"tuned\" : \"fallback\")'";
        let sanitizers = "-fsanitize=address,undefined -fno-sanitize=vla-bound -fno-sanitize-recover=all";
        self.run(&format!("cc -O1 -w -fopenmp -march=native -iquote tests/steps {trace} {sanitizers} {flags} '{source}' -o program -lm"));
        observations(&self.run("./program"))
    }
}

pub fn observations(output: &str) -> (Vec<String>, [usize; 2]) {
    let counts = ["tuned", "fallback"].map(|word| output.lines().filter(|line| *line == word).count());
    (output.lines().filter(|line| line.contains(' ')).map(str::to_owned).collect(), counts)
}

#[track_caller]
pub fn assert_same(wanted: &[String], got: &[String], what: &str) {
    assert!(wanted.len() == got.len() && !got.is_empty(), "{what}: {} values, not {}", got.len(), wanted.len());
    for (at, (wanted, got)) in wanted.iter().zip(got).enumerate() {
        let [a, b] = [wanted, got].map(|line| line[2..].parse::<f64>().unwrap());
        let tolerance =
            [('d', 1e-11), ('f', 1e-4)].iter().find(|(kind, _)| wanted.starts_with(*kind)).map_or(0.0, |(_, it)| *it);
        assert!((a - b).abs() <= tolerance * a.abs().max(1.0), "{what}: value {at} is {b}, not {a}");
    }
}
