//! Tests that are C files. Each case is a test of its own, named by its file and its line or target.
//!
//! - In `steps/`, each line `// [refused] [exact] cpu|cuda: [STEPS] [=> TEXT]` is a case. A legal recipe must compute
//!   what the original does, with `TEXT` in its code; a refused one must have `TEXT` in its message.
//! - In `scripts/`, each line `// [refused] [cuda] python|lua: COMMANDS [=> TEXT]` is a script for the first loop of the
//!   function `kernel`, likewise. `TEXT` may also be in what it prints.
//! - Each file in `programs/` must be all regions, and compute the same under random recipes on both targets.
//! - Each file in `refused/` starts with `// refused: LINE: TEXT`.
//!
//! In `steps/` and `scripts/`, a `//` comment that is no case fails, so prose goes in `/* */`.

#[allow(dead_code, reason = "it also serves the other tests")]
mod support;

use libtest_mimic::{Arguments, Trial};
use std::process::ExitCode;
use std::sync::OnceLock;
use support::{Folder, assert_same, repository};

struct File {
    /// From the root of the repository.
    path: String,
    source: String,
    /// What the untransformed program observes, once a case has asked.
    wanted: OnceLock<Vec<String>>,
}

#[derive(Clone, Copy)]
struct Case {
    /// The words before the colon.
    head: &'static str,
    body: &'static str,
    expected: &'static str,
}

/// What may stand before the colon of a case.
struct Grammar {
    option: &'static str,
    kinds: [&'static str; 2],
}

const STEPS: Grammar = Grammar { option: "exact ", kinds: ["cpu", "cuda"] };
const SCRIPTS: Grammar = Grammar { option: "cuda ", kinds: ["python", "lua"] };

fn main() -> ExitCode {
    let mut tests = vec![test("malformed_cases_are_rejected".to_owned(), malformed_cases_are_rejected)];
    tests.extend(files("steps").flat_map(|file| cases(file, &STEPS, check_steps)));
    tests.extend(files("scripts").flat_map(|file| cases(file, &SCRIPTS, check_script)));
    tests.extend(files("refused").map(|file| test(file.path.clone(), || check_refusal(file))));
    for file in files("programs") {
        tests.push(test(format!("{}:random_recipes", file.path), || check_random_recipes(file)));
        tests.extend(["cpu", "cuda"].map(|target| {
            let search = format!("{} --target {target} --trials 2", file.path);
            test(format!("{}:captured_{target}", file.path), move || assert!(Folder::with(&[]).check(&search) > 0))
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}

fn test(name: String, check: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        check();
        Ok(())
    })
}

fn files(folder: &str) -> impl Iterator<Item = &'static File> {
    let mut paths: Vec<_> = repository("tests").join(folder).read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    assert!(!paths.is_empty());
    paths.sort();
    paths.into_iter().map(move |path| {
        let source = std::fs::read_to_string(&path).unwrap();
        let path = format!("tests/{folder}/{}", path.file_name().unwrap().display());
        &*Box::leak(Box::new(File { path, source, wanted: OnceLock::new() }))
    })
}

/// A test for each line with a `//` comment. A file without any gets one that fails.
fn cases(file: &'static File, grammar: &'static Grammar, check: fn(&File, Case)) -> Vec<Trial> {
    let comments = file.source.lines().zip(1..).filter(|(line, _)| line.contains("//"));
    let of_comment = |(line, number): (&'static str, usize)| {
        test(format!("{}:{number}", file.path), move || match Case::parse(line, grammar) {
            Some(case) => check(file, case),
            None => panic!("this is no case: {line}"),
        })
    };
    let all: Vec<Trial> = comments.map(of_comment).collect();
    if all.is_empty() { vec![test(file.path.clone(), || panic!("the file has no case"))] } else { all }
}

impl Case {
    fn parse(line: &'static str, grammar: &Grammar) -> Option<Case> {
        let (head, rest) = line.strip_prefix("// ")?.split_once(": ")?;
        let (body, expected) = rest.split_once(" => ").unwrap_or((rest, ""));
        let kind = head.strip_prefix("refused ").unwrap_or(head);
        let is_known = grammar.kinds.contains(&kind.strip_prefix(grammar.option).unwrap_or(kind));
        let case = Case { head, body, expected };
        // Any message has the empty text in it.
        (is_known && !(case.has("refused") && expected.trim().is_empty())).then_some(case)
    }

    fn has(&self, word: &str) -> bool {
        self.head.split(' ').any(|own| own == word)
    }
}

fn malformed_cases_are_rejected() {
    let case = Case::parse("// refused exact cuda: [reverse: i] => would swap", &STEPS).unwrap();
    assert_eq!((case.head, case.body, case.expected), ("refused exact cuda", "[reverse: i]", "would swap"));
    let lines =
        ["// cpu [reverse: i]", "//cpu: []", "// cpu:[]", "// gpu: []", "// exakt cpu: []", "// refused cpu: []"];
    lines.into_iter().for_each(|line| assert!(Case::parse(line, &STEPS).is_none(), "{line}"));
}

impl File {
    /// Asserts that `out.c` computes what this file does, and not only by falling back.
    fn assert_same_results(&self, folder: &Folder) {
        let wanted = self.wanted.get_or_init(|| folder.observe(&self.path, "").0);
        let (got, [tuned, _]) = folder.observe("out.c", "");
        assert_same(wanted, &got, &self.path);
        assert!(tuned > 0, "every call fell back");
    }

    fn assert_drop_in(&self, folder: &Folder) {
        for compiler in ["gcc", "clang"] {
            folder.run(&format!(
                "{compiler} -fsyntax-only -fopenmp -Wall -Wextra -Werror -Wno-unknown-pragmas -iquote tests/steps out.c"
            ));
        }
        self.assert_same_results(folder);
    }
}

fn check_steps(file: &File, case: Case) {
    let (path, folder) = (&file.path, Folder::with(&[("recipe.yaml", &format!("recipe: {}\n", case.body))]));
    let (target, output) = if case.has("cuda") { ("cuda", "out.cu") } else { ("cpu", "out.c") };
    let options = format!("--target {target} {}", if case.has("exact") { "--exact" } else { "" });
    let apply = format!("tune apply {path} --recipe recipe.yaml {options} -o out.c");
    if case.has("refused") {
        return folder.fails(&apply, 2, &[case.expected]);
    }
    folder.run(&apply);
    assert!(folder.read(output).contains(case.expected), "no `{}` in the code", case.expected);
    if case.has("cuda") {
        assert_eq!(folder.check(&format!("{path} --space recipe.yaml {options}")), 1);
    } else {
        file.assert_drop_in(&folder);
    }
}

fn check_script(file: &File, case: Case) {
    let path = &file.path;
    let (script, start) = match (case.has("lua"), case.has("cuda")) {
        (true, _) => ("case.lua", format!("init('{path}', 'kernel', 0); dofile('cudaize.lua')")),
        (false, true) => ("case.py", format!("execfile('cudaize.py'); read_IR('{path}', 'kernel')")),
        (false, false) => ("case.py", format!("from chill import *; source('{path}'); procedure('kernel'); loop(0)")),
    };
    let folder = Folder::with(&[(script, &format!("{start}\n{}\n", case.body))]);
    let line = format!("tune script {script} -o out.c");
    if case.has("refused") {
        return folder.fails(&line, 2, &[&format!("{script}:2: "), case.expected]);
    }
    let printed = folder.run(&line) + &folder.read(if case.has("cuda") { "out.cu" } else { "out.c" });
    assert!(printed.replace('\n', " ").contains(case.expected), "no `{}` in:\n{printed}", case.expected);
    if case.has("cuda") {
        assert_eq!(folder.check(&format!("{path} --space {script}")), 1);
    } else {
        file.assert_same_results(&folder);
    }
}

fn check_random_recipes(file: &File) {
    let (path, folder) = (&file.path, Folder::with(&[]));
    assert!(folder.run(&format!("tune inspect {path} --json")).contains("\"notes\": []"), "a loop is skipped");
    for seed in 0..3 {
        folder.run(&format!("tune apply {path} --random {seed} --target cpu -o out.c"));
        file.assert_drop_in(&folder);
    }
}

fn check_refusal(file: &File) {
    let expected = file.source.lines().next().and_then(|first| first.strip_prefix("// refused: "));
    let is_whole = |rest: &&str| rest.split_once(": ").is_some_and(|(_, text)| !text.trim().is_empty());
    let expected = expected.filter(is_whole).expect("the first line must be `// refused: LINE: TEXT`");
    Folder::with(&[]).fails(&format!("tune inspect {}", file.path), 2, &[&format!("{}:{expected}", file.path)]);
}
