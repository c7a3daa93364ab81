//! Reads a job file, and spells out its runs: one for each kernel, target and set of sizes.

use crate::cli::{Cli, Devices, clock_time, duration};
use crate::files::directory_of;
use crate::schema::Schema;
use crate::yaml::{self, Content, Node};
use clap::Parser;
use loopsmith_engine::Result;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub struct JobFile {
    /// What the file's paths are relative to.
    pub folder: PathBuf,
    pub budget: Option<Duration>,
    pub until: Option<SystemTime>,
    pub runs: Vec<PlannedRun>,
}

pub struct PlannedRun {
    /// That of its directory.
    pub name: String,
    /// The same for the runs that differ only in their sizes.
    pub family: String,
    /// For `tune`, without a budget or a directory.
    pub arguments: Vec<String>,
}

fn text(node: &Node, what: &str) -> Result<String> {
    match node.value() {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(node.error(format!("{what} must be a word or a line of text"))),
    }
}

fn parsed<T>(root: &Node, key: &str, parse: fn(&str) -> std::result::Result<T, String>) -> Result<Option<T>> {
    let read = |node: &Node| parse(&text(node, key)?).map_err(|why| node.error(format!("{key}: {why}")));
    root.get(key).map(read).transpose()
}

/// The items under `key`, or one `None` if there are none.
fn choices<'a>(entry: &'a Node, key: &str) -> Vec<Option<&'a Node>> {
    let items = entry.get(key).map_or(&[][..], Node::items);
    if items.is_empty() { vec![None] } else { items.iter().map(Some).collect() }
}

/// A list of words, or a line that is split as by a shell.
fn options(owner: &Node) -> Result<Vec<String>> {
    match owner.get("options") {
        Some(Node { content: Content::List(words), .. }) => words.iter().map(|word| text(word, "an option")).collect(),
        Some(node) if !node.items().is_empty() => {
            shlex::split(&text(node, "options")?).ok_or_else(|| node.error("options: a quote is never closed"))
        }
        _ => Ok(Vec::new()),
    }
}

/// `text` as part of a directory's name.
fn plain(text: &str) -> String {
    text.replace(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter), "_")
}

/// Refuses what `tune` would, and the options that are the job's to set.
fn check_arguments(entry: &Node, arguments: &[String]) -> Result<()> {
    let cli =
        Cli::try_parse_from(["tune"].into_iter().chain(arguments.iter().map(String::as_str))).map_err(|error| {
            entry.error(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
        })?;
    let search = cli.search;
    if search.out.is_some() || search.budget.is_some() || search.until.is_some() || search.placement.is_elsewhere() {
        return Err(
            entry.error("--out, --budget, --until, --slurm and --prepare are for the whole job, not for `options`")
        );
    }
    Ok(())
}

fn runs_of(entry: &Node, common: &[String], devices: Option<&Devices>) -> Result<Vec<PlannedRun>> {
    entry.with_keys("a job", &Schema::Jobs.keys_at("/properties/jobs/items"))?;
    let files = entry.get("kernel").map_or(&[][..], Node::items).iter().map(|file| text(file, "kernel"));
    let files: Vec<String> = files.collect::<Result<_>>()?;
    let first = Path::new(files.first().ok_or_else(|| entry.error("this job has no `kernel:` with its C file"))?);
    let stem = || Ok(first.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    let name = plain(&entry.get("name").map_or_else(stem, |name| text(name, "name"))?);
    let space = entry.get("space").map(|space| text(space, "space")).transpose()?;
    let mut runs = Vec::new();
    for target in choices(entry, "targets") {
        let target = target.map_or(Ok("auto".to_owned()), |target| text(target, "a target"))?;
        let family = if target == "auto" { name.clone() } else { format!("{name}-{}", plain(&target)) };
        for sizes in choices(entry, "sizes") {
            // An option comes first, so that no file is taken for a subcommand.
            let (mut name, mut arguments) = (family.clone(), vec![format!("--target={target}")]);
            arguments.extend(
                files.iter().map(|file| if file.starts_with('-') { format!("./{file}") } else { file.clone() }),
            );
            arguments.extend(space.iter().map(|space| format!("--space={space}")));
            arguments.extend(devices.filter(|_| target != "cpu").map(|devices| format!("--devices={devices}")));
            for (size, node) in sizes.map_or(Ok(&[][..]), |sizes| sizes.entries("each item of `sizes`"))? {
                let value: i64 = node.read(size)?;
                name += &format!("-{}{value}", plain(size));
                arguments.push(format!("--size={size}={value}"));
            }
            arguments.extend([common, &options(entry)?].concat());
            check_arguments(entry, &arguments)?;
            runs.push(PlannedRun { name, family: family.clone(), arguments });
        }
    }
    Ok(runs)
}

impl JobFile {
    /// `devices` are for the runs that may use a GPU.
    pub fn load(path: &Path, devices: Option<&Devices>) -> Result<JobFile> {
        let root = yaml::load(path)?;
        root.with_keys("a job file", &Schema::Jobs.keys())?;
        let (common, mut runs) = (options(&root)?, Vec::<PlannedRun>::new());
        for entry in root.get("jobs").map_or(&[][..], Node::items) {
            let (own, earlier) = (runs_of(entry, &common, devices)?, runs.len());
            for run in own {
                if runs[..earlier].iter().any(|other| other.family == run.family || other.name == run.name) {
                    return Err(entry.error(format!("an earlier job is `{}` too; give this one a `name:`", run.family)));
                } else if runs.iter().any(|other| other.name == run.name) {
                    return Err(entry.error(format!("`{}` is listed twice", run.name)));
                }
                runs.push(run);
            }
        }
        if runs.is_empty() {
            return Err(root.error("there is no `jobs:` with a list of kernels"));
        }
        let (budget, until) = (parsed(&root, "budget", duration)?, parsed(&root, "until", clock_time)?);
        Ok(JobFile { folder: directory_of(path).to_owned(), budget, until, runs })
    }
}
