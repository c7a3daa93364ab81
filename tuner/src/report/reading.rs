//! Reads a run directory, which may be in use, and changes nothing in it.

use crate::store::{
    BEST_CUDA, BEST_RECIPE, Invocation, Manifest, Roster, Standings, Start, drop_in_name, summary_so_far,
};
use anyhow::Result;
use loopsmith_reports::{Run, SourceFile, State, Subject, Summary, Trials};
use std::path::Path;

pub fn read_run(path: &Path) -> Result<Run> {
    let (manifest, subject) = (Manifest::read(path)?, Start::read(path).map(|start| start.subject));
    let mut trials = Trials::of_parts(subject.as_ref().map_or(&[], |subject| &subject.parts));
    let standings = Standings::read_with(path, |trial| trials.push(trial))?;
    Ok(assemble(path, manifest, &standings, subject, trials))
}

/// It is quicker, and enough for a summary.
pub fn read_run_without_trials(path: &Path) -> Result<Run> {
    Ok(assemble(path, Manifest::read(path)?, &Standings::read(path)?, None, Trials::default()))
}

fn assemble(path: &Path, manifest: Manifest, standings: &Standings, subject: Option<Subject>, trials: Trials) -> Run {
    let summary = summary_so_far(path, standings);
    let state = match manifest.identity {
        _ if !summary.interrupted => State::Finished,
        _ if !Roster::peek(path).is_empty() => State::Running,
        None => State::Waiting,
        Some(_) => State::Stopped,
    };
    let file = |name: &str| {
        let text = String::from_utf8_lossy(&std::fs::read(path.join(name)).ok()?).into_owned();
        Some(SourceFile { name: name.to_owned(), text })
    };
    let device = manifest.device().map_or(summary.device.clone(), str::to_owned);
    Run {
        name: path.display().to_string(),
        state,
        subject,
        command: manifest.command.as_ref().and_then(command_line),
        summary: Summary { device, environments: manifest.plain_environments(), ..summary },
        exports: [BEST_CUDA, drop_in_name(path)].into_iter().filter_map(file).collect(),
        recipe: file(BEST_RECIPE),
        trials,
    }
}

fn command_line(command: &Invocation) -> Option<String> {
    shlex::try_join(["tune"].into_iter().chain(command.arguments.iter().skip(1).map(String::as_str))).ok()
}
