//! Runs the commands of the manual, and holds its options, spaces and steps against `--help` and the schemas.

use crate::sparse::MATRIX;
use crate::support::{Folder, repository, succeed};
use clap::{CommandFactory, Parser};
use loopsmith::cli::Cli;
use serde_json::{Value, json};

fn pages() -> Vec<(String, String)> {
    let docs = repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain([repository("README.md")]).filter(|path| path.extension().is_some_and(|it| it == "md"));
    paths
        .map(|path| (path.file_name().unwrap().display().to_string(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// The text between backquotes outside of blocks.
fn spans(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2))
}

/// A block is a file if its first line is a comment with nothing but its name.
fn file_name(block: &str) -> Option<&str> {
    let (mark, name) = block.lines().next()?.split_once(' ')?;
    (["//", "#"].contains(&mark) && name.contains('.') && !name.contains(' ')).then_some(name)
}

/// Blocks marked `bash` install or benchmark, and are not run.
#[test]
fn the_commands_of_each_page_run() {
    for (name, page) in pages() {
        let commands: String = blocks(&page).filter(|(language, _)| *language == "sh").map(|(_, text)| text).collect();
        let files = blocks(&page).filter_map(|(_, text)| Some((file_name(text)?, text)));
        let folder =
            Folder::with(&files.chain([("page.sh", commands.as_str()), ("m.mtx", MATRIX)]).collect::<Vec<_>>());
        let path = format!("{}:{}", repository("tests/manual").display(), std::env::var("PATH").unwrap());
        let mut shell = folder.on_mock_gpus("AA", "bash -eux -o pipefail page.sh");
        println!("{name}");
        succeed(shell.env("PATH", path).env("REAL_TUNE", env!("CARGO_BIN_EXE_tune")));
    }
}

#[test]
fn the_links_of_the_manual_lead_somewhere() {
    let pages = pages();
    for (name, page) in &pages {
        for link in page.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = repository(if name == "README.md" { "" } else { "docs" }).join(if file.is_empty() {
                name
            } else {
                file
            });
            assert!(path.exists(), "{name}: {link}");
            let anchor_of = |title: &str| title.to_lowercase().replace(' ', "-").replace(['\'', ',', '`'], "");
            let has_anchor = |text: String| {
                text.lines().filter_map(|line| line.split_once("# ")).any(|(_, title)| anchor_of(title) == anchor)
            };
            assert!(anchor.is_empty() || has_anchor(std::fs::read_to_string(path).unwrap()), "{name}: {link}");
        }
    }
}

#[test]
fn each_command_has_examples_that_parse_and_each_option_a_description() {
    let top = Cli::command();
    let (mut options, manual) = (Vec::new(), pages());
    for command in top.get_subcommands().chain([&top]).filter(|command| !command.is_hide_set()) {
        let help =
            command.get_after_help().unwrap_or_else(|| panic!("{} has no examples", command.get_name())).to_string();
        for example in help.lines().filter(|line| line.starts_with("  tune ")) {
            let words = shlex::split(example.split(" > ").next().unwrap()).unwrap();
            assert!(Cli::try_parse_from(words).is_ok(), "{example}");
        }
        for argument in command.get_arguments().filter(|it| !it.is_hide_set() && !it.is_positional()) {
            assert!(argument.get_help().is_some(), "{argument:?}");
            options.extend(argument.get_long().map(|name| format!("--{name}")));
        }
    }
    for span in manual.iter().flat_map(|(_, page)| spans(page)).filter(|span| span.starts_with("tune ")) {
        for word in span.split([' ', '[', ']', '=', '(', ')']).filter(|word| word.starts_with("--") && word.len() > 2) {
            assert!(word == "--help" || options.iter().any(|option| option == word), "{span}");
        }
    }
}

#[test]
fn completions_know_the_commands_and_a_misspelt_one_gets_the_nearest() {
    let folder = Folder::with(&[]);
    folder.write("completions", folder.run("tune completions bash"));
    let complete =
        "source completions; COMP_WORDS=(tune export --tr); COMP_CWORD=2; _tune tune --tr export; echo $COMPREPLY";
    assert_eq!(folder.run(&format!("bash -c '{complete}'")), "--trial\n");
    folder.fails("tune exprot run", 2, &["unknown command `exprot`; did you mean `export`?"]);
}

#[test]
fn the_schemas_take_the_examples_and_not_their_misspellings() {
    let (folder, pages) = (Folder::with(&[]), pages());
    let mut cases: Vec<Value> = Vec::new();
    let mut add = |schema: &str, text: &str, is_valid: bool| cases.push(json!([schema, text, is_valid]));
    let found = folder.run("find kernels/ search-spaces/ tests/by_hand tests/stored -name *.yaml");
    for name in found.lines() {
        add(if name.ends_with(".recipe.yaml") { "recipe" } else { "space" }, &folder.read(name), true);
    }
    for target in ["cpu", "cuda"] {
        add("space", &folder.run(&format!("tune space kernels/heat.c --target {target}")), true);
    }
    for (_, text) in pages.iter().flat_map(|(_, page)| blocks(page)).filter(|(language, _)| *language == "yaml") {
        let text = if text.starts_with("- ") { &format!("recipe:\n{text}") } else { text };
        add(if text.contains("\njobs:") { "jobs" } else { "space" }, text, true);
    }
    let recipes = &pages.iter().find(|(name, _)| name == "recipes.md").unwrap().1;
    let table = recipes.split_once("| Step | Before | After |\n|---|---|---|\n").unwrap().1;
    let mut listed = Vec::new();
    for row in table.lines().take_while(|row| !row.is_empty()) {
        let step = row.split('`').nth(1).unwrap();
        assert!(!row.contains("| |"), "a step has a before and an after: {row}");
        add("recipe", &format!("recipe:\n- {step}"), true);
        listed.push(step.split_once(':').unwrap().0);
    }
    for bad in ["recipe: [tlie: {i: 4}]", "recipe: [copy: {array: a}]", "recipe: [plan: {row: 4}]", "size: {n: 4}"] {
        ["space", "recipe"].iter().for_each(|schema| add(schema, bad, false));
    }
    add("recipe", "recipe: [tile: {i: TI}]", false);
    for schema in ["space", "recipe", "jobs"] {
        folder.write(&format!("{schema}.json"), folder.run(&format!("tune schema {schema}")));
    }
    folder.write("cases.json", json!(cases).to_string());
    succeed(&mut folder.python("tests/manual/validate.py"));

    let schema: Value = serde_json::from_str(&folder.read("recipe.json")).unwrap();
    for (name, step) in schema["definitions"]["step"]["properties"].as_object().unwrap() {
        assert!(step["description"].is_string(), "{name}");
        assert!(listed.contains(&name.as_str()) || recipes.contains(&format!("`{name}`")) || name == "in", "{name}");
    }
}
