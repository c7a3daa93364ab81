//! `tune status`: a run or a job file's runs, going on or not. It changes nothing.

use super::print;
use crate::jobs::JobDirectory;
use crate::report::{read_run_without_trials, summary_lines};
use crate::store::{Member, REPORT, Roster, unlike_runs};
use anyhow::Result;
use loopsmith_reports::{Environment, State};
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
    let (run, members) = (read_run_without_trials(path)?, Roster::peek(path));
    let mut text = format!("state     {}\n", if members.is_empty() { run.state } else { State::Running }.in_words());
    text.extend(run.summary.environments.first().map(|environment| format!("device    {}\n", environment.device)));
    for Environment { host, driver, compiler, .. } in &run.summary.environments {
        let driver = driver.as_ref().map_or(String::new(), |driver| format!("; {driver}"));
        text += &format!("host      {host}: {compiler}{driver}\n");
    }
    text.extend(members.iter().map(worker_line));
    let page = Some(path.join(REPORT)).filter(|page| page.exists() && run.state == State::Finished);
    Ok(text + &summary_lines(&run, path, &[], page.as_deref()))
}

fn worker_line(Member { host, process, gpu, claims, seen, .. }: &Member) -> String {
    let gpu = gpu.as_ref().filter(|gpu| !gpu.is_empty()).map_or(String::new(), |gpu| format!(", GPU {gpu}"));
    let silence = humantime::format_duration(Duration::from_secs(seen.elapsed().unwrap_or_default().as_secs()));
    format!("worker    {host}, process {process}{gpu}: {} trials under way, heard {silence} ago\n", claims.len())
}
