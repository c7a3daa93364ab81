//! The user's C or C++ file with its compiler and flags: reading it into the engine, and compiling what comes out.

use crate::files::{directory_of, note_input, read_input};
use anyhow::{Context, Result, bail};
use loopsmith_engine::syntax::{Input, Language};
use loopsmith_engine::{Choice, Edition, Error, MAX_BYTES, Program, Target, refuse};
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const READING_SECONDS: u64 = 120;
const READING_BYTES: u64 = 4 << 30;

#[derive(Clone, Serialize, Deserialize)]
pub struct Kernel {
    pub file: PathBuf,
    pub more_files: Vec<PathBuf>,
    pub function: Option<String>,
    /// The regions, if they are chosen among the outermost loops of `function`: the first and the last of each.
    #[serde(default)]
    pub loops: Vec<[usize; 2]>,
    pub edition: Edition,
    pub cc: String,
    /// The user's `-D`, `-I` and other flags.
    pub flags: Vec<String>,
    pub libraries: Vec<String>,
}

/// Runs a compiler and returns its standard output. The error has its first complaint.
pub fn compile(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).env("LC_ALL", "C").output();
    let output = output.with_context(|| format!("cannot run `{program}`; `tune doctor` says what to install"))?;
    if !output.status.success() {
        let text = String::from_utf8_lossy(&output.stderr);
        let first = text
            .lines()
            .find(|line| line.contains("error: ") || line.contains("undefined reference"))
            .or(text.lines().next());
        bail!("{}", first.map_or(format!("{program} ended with {}", output.status), |line| line.trim().to_owned()));
    }
    Ok(output.stdout)
}

/// Caps the time and the memory of a process that reads the user's file.
pub fn limit_reading(command: &mut Command) {
    let limit = || {
        for (resource, most) in [(libc::RLIMIT_CPU, READING_SECONDS), (libc::RLIMIT_DATA, READING_BYTES)] {
            // This fails only where a lower limit is in force.
            unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
        }
        Ok(())
    };
    unsafe { command.pre_exec(limit) };
}

/// The first line of `program --version` that has `word` in it.
pub fn version_of(program: &Path, word: &str) -> Result<String> {
    let text = compile(Command::new(program).arg("--version"))
        .map_err(|_| anyhow::anyhow!("`{}` cannot be run", program.display()))?;
    Ok(String::from_utf8_lossy(&text).lines().find(|line| line.contains(word)).unwrap_or_default().to_owned())
}

/// The flags that exports are built and timed with, before the user's own.
pub fn optimization_flags(exact: bool) -> [&'static str; 6] {
    [
        "-O2",
        "-ftree-vectorize",
        "-march=native",
        "-fopenmp",
        "-fno-math-errno",
        if exact { "-ffp-contract=off" } else { "-ffp-contract=fast" },
    ]
}

/// The flags that a recipe may carry: they change what the kernel's text means, and cannot make the compiler run anything.
pub fn affects_text(flag: &str) -> bool {
    ["-D", "-U", "-I", "-std="].iter().any(|prefix| flag.strip_prefix(prefix).is_some_and(is_plain_value))
}

/// A compiler takes `@FILE` for a file of more flags.
fn is_plain_value(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('@')
}

/// Those of `flags` that bear on preprocessing and are known to start no program and to write no file.
pub fn harmless_flags(flags: &[String]) -> Vec<&str> {
    const WITH_VALUE: [&str; 8] = ["-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros"];
    const FOR_PROCESSOR: [&str; 9] =
        ["-O", "-march=", "-mtune=", "-mcpu=", "-msse", "-mavx", "-mfma", "-mf16c", "-mno-"];
    const SWITCHES: [&str; 12] = [
        "-ansi",
        "-pthread",
        "-fopenmp",
        "-fno-openmp",
        "-ffast-math",
        "-ffinite-math-only",
        "-fsigned-char",
        "-funsigned-char",
        "-fno-signed-char",
        "-fshort-enums",
        "-fms-extensions",
        "-fpermissive",
    ];
    let (mut words, mut kept) = (flags.iter().map(String::as_str), Vec::new());
    while let Some(flag) = words.next() {
        let is_for_processor = FOR_PROCESSOR.iter().any(|start| flag.starts_with(start)) && !flag.contains('@');
        let has_folder = WITH_VALUE[3..6].iter().any(|name| flag.strip_prefix(name).is_some_and(is_plain_value));
        if WITH_VALUE.contains(&flag) {
            kept.extend(words.next().filter(|value| is_plain_value(value)).into_iter().flat_map(|value| [flag, value]));
        } else if affects_text(flag) || is_for_processor || has_folder || SWITCHES.contains(&flag) {
            kept.push(flag);
        }
    }
    kept
}

/// `file` as an argument that a compiler takes for nothing else.
fn as_argument(file: &Path) -> Result<PathBuf, Error> {
    if [file.as_os_str(), file.file_name().unwrap_or_default()].iter().any(|it| it.as_bytes().starts_with(b"@")) {
        refuse!("{}: a compiler takes a name that starts with `@` for a file of flags; rename it", file.display());
    }
    Ok(if file.as_os_str().as_bytes().starts_with(b"-") { Path::new(".").join(file) } else { file.to_owned() })
}

/// Notes as inputs the files that the preprocessor has entered, by its lines `# 1 "FILE" 1`.
fn note_headers(expanded: &[u8]) {
    for mut rest in expanded.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"# 1 \"")) {
        let mut name = Vec::new();
        while !rest.starts_with(b"\"") {
            let (byte, after) = match rest {
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                    ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), after)
                }
                [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
                [] => break,
            };
            name.push(byte);
            rest = after;
        }
        if rest.starts_with(b"\" 1") && !name.starts_with(b"<") {
            note_input(Path::new(OsStr::from_bytes(&name)));
        }
    }
}

/// By the extensions that gcc and clang go by.
pub fn language_of(file: &Path) -> Language {
    match file.extension().and_then(OsStr::to_str) {
        Some("cpp" | "cc" | "cxx" | "c++" | "cp" | "CPP" | "C" | "hpp" | "hh" | "hxx") => Language::Cpp,
        _ => Language::C,
    }
}

impl Kernel {
    pub fn language(&self) -> Language {
        language_of(&self.file)
    }

    /// The name of the language after `-x`.
    fn language_flag(&self) -> &'static str {
        if self.language() == Language::Cpp { "c++" } else { "c" }
    }

    /// What a link needs beside the user's libraries, whether the compiler is named as one of C or of C++.
    pub fn system_libraries(&self) -> &'static [&'static str] {
        let is_cpp = [&self.file].into_iter().chain(&self.more_files).any(|file| language_of(file) == Language::Cpp);
        if is_cpp && !self.cc.contains("++") { &["-lstdc++", "-lm"] } else { &["-lm"] }
    }

    pub fn text_flags(&self) -> Vec<&String> {
        self.flags.iter().filter(|flag| affects_text(flag)).collect()
    }

    /// The compiler with `own` flags and then the user's, finding quoted headers as if it read the user's file.
    pub fn compiler(&self, own: &[&str]) -> Command {
        let mut command = Command::new(&self.cc);
        command.args(own).arg("-iquote").arg(directory_of(&self.file)).args(&self.flags);
        command
    }

    /// The compiler for reading the user's file, which may happen where no watchdog is.
    fn reader(&self, own: &[&str]) -> Command {
        let mut command = self.compiler(&[own, &["-w", "-fopenmp", "-march=native"]].concat());
        limit_reading(&mut command);
        command
    }

    pub fn load(&self) -> Result<Program> {
        let bytes = read_input(&self.file, MAX_BYTES)?;
        Program::check_limits(&self.file.to_string_lossy(), &bytes)?;
        self.more_files.iter().for_each(|file| note_input(file));
        let mut checker = self.reader(&["-fsyntax-only", "-x", self.language_flag()]);
        checker.arg(as_argument(&self.file)?);
        let mut check = move || match compile(&mut checker) {
            Err(error) if !error.is::<std::io::Error>() => Err(Error::refused(error.to_string()).into()),
            result => result.map(drop),
        };
        if self.language() == Language::C {
            return check().and_then(|()| self.parse(bytes, &|| Ok(())));
        }
        // With the headers of C++, the compiler takes as long as libclang does, so the two run side by side.
        std::thread::scope(|scope| {
            let running = Cell::new(Some(scope.spawn(check)));
            let wait = || running.take().map_or(Ok(()), |it| it.join().expect("the check does not panic"));
            let program = self.parse(bytes, &wait);
            wait().and(program)
        })
    }

    /// `is_valid` is asked before any of clang's tree is used.
    fn parse(&self, bytes: Vec<u8>, is_valid: &dyn Fn() -> Result<()>) -> Result<Program> {
        let (name, scratch) = (self.file.to_string_lossy(), tempfile::tempdir()?);
        // gcc's library would otherwise use built-in traits that an older clang lacks.
        let portable = (self.language() == Language::Cpp).then_some("-D_GLIBCXX_DO_NOT_USE_BUILTIN_TRAITS");
        let preprocess = |text: &[u8]| {
            let marked = scratch.path().join("loopsmith-marked.c");
            let run = || {
                std::fs::write(&marked, text)?;
                compile(self.reader(&["-E", "-dD", "-x", self.language_flag()]).args(portable).arg(&marked))
                    .inspect(|expanded| note_headers(expanded))
            };
            run().map_err(|error| Error::refused(format!("{error:#}")))
        };
        // A failure of libclang's is no fault of the file, and the compiler has its own message, so both pass the engine by.
        let failure = Cell::new(None);
        let read = |input: &Input| {
            let tree = crate::clang::read(input, &self.flags);
            is_valid().and(tree).map_err(|error| {
                failure.set(Some(error));
                Error::internal("libclang has failed")
            })
        };
        let choice = Choice { function: self.function.as_deref(), loops: &self.loops, edition: self.edition };
        let read_file = |path: &Path| read_input(path, MAX_BYTES).ok();
        let program = Program::parse(&name, bytes, choice, &preprocess, &read, &read_file);
        program.map_err(|error| failure.take().unwrap_or(error.into()))
    }

    /// This kernel without the regions in `main`, if `program` has those and others.
    pub fn without_main(&self, program: &Program) -> Option<Kernel> {
        let (in_main, others): (Vec<String>, Vec<String>) =
            program.functions().into_iter().partition(|it| it == "main");
        let is_mixed = !in_main.is_empty() && !others.is_empty() && !program.has_marks && self.function.is_none();
        is_mixed.then(|| Kernel { function: Some(others.join(",")), ..self.clone() })
    }

    /// Whether one of the other C files mentions a function `main`.
    pub fn has_main_elsewhere(&self) -> bool {
        let is_in_word = |letter: char| letter.is_alphanumeric() || "_\"".contains(letter);
        let expand = |file: &PathBuf| compile(self.reader(&["-E"]).arg(as_argument(file).ok()?)).ok();
        let texts: Vec<Vec<u8>> = self.more_files.iter().filter_map(expand).inspect(|it| note_headers(it)).collect();
        texts.iter().any(|text| {
            let lines = String::from_utf8_lossy(text);
            let text = Vec::from_iter(lines.lines().filter(|line| !line.starts_with('#'))).join("\n");
            let mut places = text.match_indices("main");
            places.any(|(at, name)| {
                !text[..at].ends_with(is_in_word) && text[at + name.len()..].trim_start().starts_with('(')
            })
        })
    }

    /// The command that builds an export, for its first comment.
    pub fn build_line(&self, target: Target, exact: bool, arch: &str) -> String {
        let words = [self.cc.as_str()]
            .into_iter()
            .chain(optimization_flags(exact))
            .chain(self.flags.iter().map(String::as_str));
        let is_plain =
            |word: &str| word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_=+.,/:".contains(letter));
        let quoted =
            words.map(|word| if is_plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or_default() });
        let cc = quoted.collect::<Vec<_>>().join(" ") + " -c FILE." + self.language().extension();
        match target {
            Target::Cpu => cc,
            Target::Cuda => format!(
                "{cc} && nvcc -arch={arch} -c FILE.cu -o FILE.cu.o, and link both with nvcc -Xcompiler -fopenmp"
            ),
        }
    }

    /// Compiles generated C, which needs none of the user's macros, to `output`. `extra` overrides the usual flags.
    pub fn compile_generated(&self, text: &str, exact: bool, extra: &[&str], output: &Path) -> Result<()> {
        let source = output.with_extension(self.language().extension());
        std::fs::write(&source, text)?;
        let as_c: &[&str] = if self.language() == Language::Cpp { &["-D_Bool=bool"] } else { &[] };
        let own = [&optimization_flags(exact)[..], &["-fPIC", "-pipe", "-w"], as_c, extra].concat();
        let is_define = |at: usize| self.flags[at].starts_with("-D") || (at > 0 && self.flags[at - 1] == "-D");
        let flags = (0..self.flags.len()).filter(|at| !is_define(*at)).map(|at| &self.flags[at]);
        compile(
            Command::new(&self.cc)
                .args(own)
                .args(flags)
                .arg(source)
                .arg("-o")
                .arg(output)
                .args(self.system_libraries()),
        )
        .map(drop)
    }

    /// Why tuned code could not run in a build with these flags, if they ask for C89.
    pub fn complaint_about_standard(&self) -> Option<String> {
        let standard = self.flags.iter().rfind(|flag| flag.starts_with("-std=") || *flag == "-ansi")?;
        let is_c89 = ["-ansi", "89", "90", ":199409"].iter().any(|end| standard.ends_with(end));
        let remedy = "use -std=gnu99, with -fgnu89-inline or -fpermissive if the file needs them";
        is_c89.then(|| format!("tuned code needs C99, and under {standard} your own loops would run; {remedy}"))
    }
}
