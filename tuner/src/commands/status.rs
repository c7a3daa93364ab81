//! `tune status`: a run or a job file's runs, going on or not. It changes nothing.

use super::print;
use super::search::{describe, export_line};
use crate::jobs::JobDirectory;
use crate::run::{Summary, duration, tally_line};
use crate::store::{Environment, Manifest, Member, Roster, Standings, unlike_runs};
use crate::yaml::flow;
use anyhow::Result;
use std::path::Path;
use std::time::Duration;

pub fn run(path: &Path) -> Result<()> {
    if let Some(jobs) = JobDirectory::read(path)? {
        return print(jobs.table(path));
    }
    print(of_run(path)?)?;
    unlike_runs(path).iter().try_for_each(|run| print(format!("\n{}", of_run(run)?)))
}

fn of_run(path: &Path) -> Result<String> {
    let (manifest, members, standings) = (Manifest::read(path)?, Roster::peek(path), Standings::read(path)?);
    let summary = Summary::read(path).filter(|summary| summary.is_final(standings.trials));
    let state = match (&summary, &manifest.identity) {
        _ if !members.is_empty() => "running",
        (Some(_), _) => "finished",
        (None, None) => "waiting for its first worker",
        (None, Some(_)) => "stopped; the same command goes on from here",
    };
    let mut text = format!("state     {state}\n");
    text.extend(manifest.device().map(|device| format!("device    {device}\n")));
    for Environment { host, driver, compiler, .. } in &manifest.environments {
        let driver = driver.as_ref().map_or(String::new(), |driver| format!("; {driver}"));
        text += &format!("host      {host}: {compiler}{driver}\n");
    }
    text.extend(members.iter().map(worker_line));
    Ok(text + &summary.map_or_else(|| so_far(&standings) + &export_line(path), |summary| describe(&summary, path)))
}

fn worker_line(Member { host, process, gpu, claims, seen, .. }: &Member) -> String {
    let gpu = gpu.as_ref().filter(|gpu| !gpu.is_empty()).map_or(String::new(), |gpu| format!(", GPU {gpu}"));
    let silence = humantime::format_duration(Duration::from_secs(seen.elapsed().unwrap_or_default().as_secs()));
    format!("worker    {host}, process {process}{gpu}: {} trials under way, heard {silence} ago\n", claims.len())
}

fn so_far(standings: &Standings) -> String {
    let best = standings.leaders.first().map_or(String::new(), |(at, trial)| {
        let time = trial.seconds.map_or("not timed".to_owned(), duration);
        format!("best      {time} so far, trial {}: {}\n", at + 1, flow(&trial.parameters.clone().into()))
    });
    format!("{}\n{best}", tally_line(&standings.outcomes(), standings.elapsed_seconds))
}
