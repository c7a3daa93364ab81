//! Tests that are C files.
//!
//! - In `steps/`, each line `// [refused] [exact] TARGET: RECIPE [=> TEXT]` is a test. A legal recipe must compute what
//!   the original does, with `TEXT` in its code; a refused one must have `TEXT` in its message.
//! - Each file in `programs/` must be all regions, and compute the same under random recipes on both targets.
//! - Each file in `refused/` starts with `// refused: LINE: TEXT`.

use crate::support::{Folder, assert_same, repository};

fn files(folder: &str) -> Vec<(String, String)> {
    let entries = repository("tests").join(folder).read_dir().unwrap().map(|entry| entry.unwrap());
    let all: Vec<_> = entries
        .map(|it| (format!("tests/{folder}/{}", it.file_name().display()), std::fs::read_to_string(it.path()).unwrap()))
        .collect();
    assert!(!all.is_empty());
    all
}

fn assert_drop_in(folder: &Folder, wanted: &[String], what: &str) {
    for compiler in ["gcc", "clang"] {
        folder.run(&format!(
            "{compiler} -fsyntax-only -fopenmp -Wall -Wextra -Werror -Wno-unknown-pragmas -iquote tests/steps out.c"
        ));
    }
    let (got, [tuned, _]) = folder.observe("out.c", "");
    assert_same(wanted, &got, what);
    assert!(tuned > 0, "{what}: every call fell back");
}

#[test]
fn steps_are_applied_or_refused_as_their_files_say() {
    for (file, source) in files("steps") {
        let folder = Folder::with(&[]);
        let (wanted, _) = folder.observe(&file, "");
        for (head, rest) in source.lines().filter_map(|line| line.strip_prefix("// ")?.split_once(": [")) {
            let (recipe, expected) = rest.split_once(" => ").unwrap_or((rest, ""));
            let (target, exact) =
                (head.split(' ').next_back().unwrap(), if head.contains("exact") { "--exact" } else { "" });
            folder.write("recipe.yaml", format!("recipe: [{recipe}\n"));
            let apply = format!("tune apply {file} --recipe recipe.yaml --target {target} {exact} -o out.c");
            if head.starts_with("refused") {
                folder.fails(&apply, 2, &[expected]);
                continue;
            }
            folder.run(&apply);
            assert!(
                folder.read(if target == "cpu" { "out.c" } else { "out.cu" }).contains(expected),
                "{file}: [{rest}"
            );
            match target {
                "cpu" => assert_drop_in(&folder, &wanted, &format!("{file}: [{rest}")),
                _ => {
                    assert_eq!(folder.check(&format!("{file} --space recipe.yaml --target cuda")), 1, "{file}: [{rest}")
                }
            }
        }
    }
}

#[test]
fn programs_compute_the_same_under_random_recipes() {
    for (file, _) in files("programs") {
        let folder = Folder::with(&[]);
        assert!(
            folder.run(&format!("tune inspect {file} --json")).contains("\"notes\": []"),
            "{file}: a loop is skipped"
        );
        let (wanted, _) = folder.observe(&file, "");
        for seed in 0..3 {
            folder.run(&format!("tune apply {file} --random {seed} --target cpu -o out.c"));
            assert_drop_in(&folder, &wanted, &format!("{file}, seed {seed}"));
        }
    }
}

#[test]
fn programs_pass_their_checks_on_captured_inputs() {
    for (file, _) in files("programs") {
        for target in ["cpu", "cuda"] {
            assert!(Folder::with(&[]).check(&format!("{file} --target {target} --trials 2")) > 0);
        }
    }
}

#[test]
fn what_cannot_be_tuned_is_refused_at_its_line() {
    for (file, source) in files("refused") {
        let expected = format!("{file}:{}", source.lines().next().unwrap().strip_prefix("// refused: ").unwrap());
        Folder::with(&[]).fails(&format!("tune inspect {file}"), 2, &[&expected]);
    }
}
