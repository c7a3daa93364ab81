//! Builds candidates, each in a worker, as many at once as there are cores.

use super::Run;
use crate::fault::Fault;
use crate::files::hash;
use crate::job::Job;
use crate::space::{Instance, Point, at_step};
use crate::worker::{Failure, Reply, Request, Worker};
use anyhow::Result;
use loopsmith_engine::{Generated, Recipe};
use loopsmith_reports::Outcome;
use std::path::PathBuf;
use std::sync::Mutex;
use tempfile::TempDir;

const GENERATION_SECONDS: f64 = 60.0;
const COMPILATION_SECONDS: f64 = 120.0;

pub struct Candidate {
    pub generated: Generated,
    pub hash: String,
    /// Holds the compiled files, until the candidate is dropped.
    folder: TempDir,
}

pub type Built = Result<Candidate, Failure>;

impl Candidate {
    pub fn library(&self) -> PathBuf {
        self.folder.path().join("candidate.so")
    }
}

impl Run<'_> {
    /// Returns when every build has ended, so that none overlaps a timing. With `skips_known`, code that has had a
    /// trial is not compiled again.
    pub(super) fn build_all(&mut self, points: &[Point], skips_known: bool) -> Result<Vec<Built>> {
        let instances = points
            .iter()
            .map(|point| self.instance(point).map_err(|error| Failure { outcome: Outcome::Illegal, error }));
        let pending = Mutex::new(instances.enumerate().collect::<Vec<_>>().into_iter());
        let (job, known, done) = (self.job, &self.by_code, self.directory.trials.len());
        let is_known = |hash: &str| skips_known && known.contains_key(hash);
        let drain = |worker: &mut Worker| -> Result<Vec<(usize, Built)>> {
            let next = || pending.lock().ok()?.next();
            std::iter::from_fn(next)
                .map(|(at, instance)| {
                    Ok((
                        at,
                        instance.map_or_else(
                            |failure| Ok(Err(failure)),
                            |it| build(worker, job, it, job.faults.get(done + at).copied(), &is_known),
                        )?,
                    ))
                })
                .collect()
        };
        let lists: Result<Vec<_>> = std::thread::scope(|scope| {
            let threads: Vec<_> = self.builders.iter_mut().map(|worker| scope.spawn(|| drain(worker))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        let mut built: Vec<(usize, Built)> = lists?.into_iter().flatten().collect();
        built.sort_by_key(|(at, _)| *at);
        Ok(built.into_iter().map(|(_, candidate)| candidate).collect())
    }

    /// The steps at `point`, kept off the regions that never run, since nothing could check them there.
    fn instance(&self, point: &Point) -> loopsmith_engine::Result<Instance> {
        let mut instance = self.space.instantiate(point)?;
        let running: Vec<String> = self.preparation.sizes.keys().cloned().collect();
        let is_idle =
            |name: &String| self.job.regions.iter().any(|region| region.name == *name && !running.contains(name));
        if running.len() < self.job.regions.len() {
            for step in &mut instance.steps {
                if step.within.is_empty() {
                    step.within = running.clone();
                } else if step.within.iter().all(is_idle) {
                    step.action = loopsmith_engine::Action::Permute(Vec::new());
                }
            }
        }
        Ok(instance)
    }

    /// The user's file with no loop transformed.
    pub(super) fn build_original(&mut self) -> Result<Built> {
        build(&mut self.builders[0], self.job, Instance { steps: Vec::new(), places: Vec::new() }, None, &|_| true)
    }
}

fn build(
    worker: &mut Worker,
    job: &Job,
    instance: Instance,
    fault: Option<Fault>,
    is_known: &(dyn Fn(&str) -> bool + Sync),
) -> Result<Built> {
    let recipe = Recipe { steps: instance.steps, ..job.blank.clone() };
    let generated = match worker.ask(&Request::Generate(recipe), GENERATION_SECONDS, Outcome::Compile)? {
        Ok(Reply::Generated(generated)) => *generated,
        Ok(_) => unreachable!("a worker answers what it is asked"),
        Err(failure) => return Ok(Err(Failure { error: at_step(failure.error, &instance.places), ..failure })),
    };
    let device_code = generated.code.cuda.as_ref().map_or("", |cuda| &cuda.export);
    let hash = hash(&[generated.code.harness.as_bytes(), device_code.as_bytes(), fault.map(|it| it as u8).as_slice()]);
    let candidate =
        Candidate { generated, hash, folder: tempfile::Builder::new().rand_bytes(12).tempdir_in(&job.scratch)? };
    if is_known(&candidate.hash) {
        return Ok(Ok(candidate));
    }
    Ok(worker
        .ask(&Request::Compile(candidate.library(), fault), COMPILATION_SECONDS, Outcome::Compile)?
        .map(|_| candidate))
}
