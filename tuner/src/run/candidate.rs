//! Builds one candidate in a worker. Code is compiled once, however many points give it.

use super::Run;
use crate::fault::Fault;
use crate::hashes::{fingerprint, hash};
use crate::job::Job;
use crate::space::{Instance, at_step};
use crate::worker::{Design, Failure, Reply, Request, Worker};
use anyhow::Result;
use loopsmith_engine::{Code, Generated, Recipe};
use loopsmith_reports::{Costs, Outcome};
use loopsmith_search::{Facts, Point};
use rustc_hash::FxHashSet;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use tempfile::TempDir;

const GENERATION_SECONDS: f64 = 60.0;
const COMPILATION_SECONDS: f64 = 120.0;
const LIBRARY: &str = "candidate.so";

pub struct Order {
    point: Point,
    instance: loopsmith_engine::Result<Instance>,
    /// For a kernel that is parameterised by hand, in place of the steps.
    macros: Option<Design>,
    fault: Option<Fault>,
    /// Whether to compile code that has had its trial.
    pub is_final: bool,
}

pub struct Built {
    pub point: Point,
    pub candidate: Result<Candidate, Failure>,
    pub costs: Costs,
}

#[derive(Clone)]
pub struct Candidate {
    pub generated: Generated,
    pub hash: String,
    binary: Arc<Binary>,
}

/// The compiled files, which last as long as some candidate has this code.
struct Binary {
    folder: TempDir,
    compiled: OnceLock<Result<Facts, Failure>>,
}

#[derive(Default)]
pub struct Cache(Mutex<Codes>);

#[derive(Default)]
struct Codes {
    /// The fingerprints of those that have had their trial.
    tried: FxHashSet<u64>,
    binaries: HashMap<String, Weak<Binary>>,
}

impl Cache {
    fn codes(&self) -> MutexGuard<'_, Codes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_trial(&self, hash: &str) {
        self.codes().tried.insert(fingerprint(hash));
    }

    /// Whether the code has had its trial, and the place for its files.
    fn binary(&self, job: &Job, hash: &str) -> Result<(bool, Arc<Binary>)> {
        let mut codes = self.codes();
        codes.binaries.retain(|_, binary| binary.strong_count() > 0);
        let known = codes.binaries.entry(hash.to_owned()).or_default();
        let fresh = || {
            let folder = tempfile::Builder::new().rand_bytes(12).tempdir_in(&job.scratch)?;
            anyhow::Ok(Arc::new(Binary { folder, compiled: OnceLock::new() }))
        };
        let binary = known.upgrade().map_or_else(fresh, Ok)?;
        *known = Arc::downgrade(&binary);
        Ok((codes.tried.contains(&fingerprint(hash)), binary))
    }
}

impl Candidate {
    pub fn library(&self) -> PathBuf {
        self.binary.folder.path().join(LIBRARY)
    }

    /// What the compiler has said of it.
    pub fn compiled(&self) -> Result<Facts, Failure> {
        self.binary.compiled.get().cloned().unwrap_or(Ok(Facts::new()))
    }
}

impl Run<'_> {
    pub(super) fn order(&self, point: Point, fault: Option<Fault>) -> Order {
        let macros = self.job.by_hand.as_ref().map(|_| Design::Macros(self.space.describe(&point)));
        Order { instance: self.instance(&point), point, macros, fault, is_final: false }
    }

    fn instance(&self, point: &Point) -> loopsmith_engine::Result<Instance> {
        let running: Vec<String> = self.preparation.sizes.keys().cloned().collect();
        Ok(self.space.instantiate(point)?.confined_to(&running, &self.job.regions))
    }

    /// The user's file with no loop transformed, or with the default values of its parameters. It is not compiled.
    pub(super) fn generate_original(&mut self) -> Result<Generated> {
        let defaults = self.job.by_hand.as_ref().map(|kernel| Design::Macros(kernel.defaults.clone()));
        let design = defaults.unwrap_or(Design::Recipe(self.job.blank.clone()));
        Ok(generate(&mut self.runner, &design)?.map_err(|failure| failure.error)?)
    }
}

/// Stands for what is compiled and timed, in the journal.
pub fn code_hash(code: &Code, fault: Option<Fault>) -> String {
    let device_code = code.cuda.as_ref().map_or("", |cuda| &cuda.export);
    hash(&[code.harness.as_bytes(), device_code.as_bytes(), fault.map(|it| it as u8).as_slice()])
}

fn generate(worker: &mut Worker, design: &Design) -> Result<Result<Generated, Failure>> {
    Ok(worker.ask(&Request::Generate(design.clone()), GENERATION_SECONDS, Outcome::Compile)?.map(|reply| match reply {
        Reply::Generated(generated) => *generated,
        _ => unreachable!("a worker answers what it is asked"),
    }))
}

/// Does a `stage` of the build again in a fresh process if it fails, unless the candidate was refused. The stage is
/// told whether this is its second time.
fn with_second_try<T>(
    worker: &mut Worker,
    job: &Job,
    stage: impl Fn(&mut Worker, bool) -> Result<Result<T, Failure>>,
) -> Result<Result<T, Failure>> {
    match stage(worker, false)? {
        Err(failure) if failure.outcome != Outcome::Illegal && !worker.is_dismissed() => {
            job.check_scratch(&failure.error.message)?;
            worker.retire();
            let second = stage(worker, true)?;
            second.as_ref().err().map_or(Ok(()), |failure| job.check_scratch(&failure.error.message))?;
            Ok(second)
        }
        first => Ok(first),
    }
}

pub fn build(worker: &mut Worker, job: &Job, cache: &Cache, order: Order) -> Result<Built> {
    let (Order { point, instance, macros, fault, is_final }, start) = (order, worker.now());
    let Instance { steps, places } = match instance {
        Ok(instance) => instance,
        Err(error) => {
            return Ok(Built { point, candidate: Err(Failure::new(Outcome::Illegal, error)), costs: Costs::default() });
        }
    };
    let design = macros.unwrap_or(Design::Recipe(Recipe { steps: steps.clone(), ..job.blank.clone() }));
    let generated = with_second_try(worker, job, |worker, _| generate(worker, &design))?;
    let generated = generated.map_err(|Failure { outcome, error, .. }| {
        let blamed = error.step.and_then(|step| steps.get(step)?.within.first().cloned());
        Failure { outcome, error: at_step(error, &places), blamed }
    });
    let mut costs = Costs { generate: (worker.now() - start).as_secs_f64(), ..Costs::default() };
    let generated = match generated {
        Ok(generated) => generated,
        Err(failure) => return Ok(Built { point, candidate: Err(failure), costs }),
    };
    let hash = code_hash(&generated.code, fault);
    let ((has_had_trial, binary), mut fault_of_ours) = (cache.binary(job, &hash)?, Ok(()));
    if is_final || !has_had_trial {
        binary.compiled.get_or_init(|| {
            let request = Request::Compile(binary.folder.path().join(LIBRARY), fault);
            let compile =
                |worker: &mut Worker, is_fresh: bool| match is_fresh.then(|| generate(worker, &design)).transpose()? {
                    Some(Err(failure)) => Ok(Err(failure)),
                    _ => worker.ask(&request, COMPILATION_SECONDS, Outcome::Compile),
                };
            let reply = with_second_try(worker, job, compile).unwrap_or_else(|error| {
                let failure = Failure::new(Outcome::Compile, anyhow::anyhow!("{error}"));
                fault_of_ours = Err(error);
                Err(failure)
            });
            reply.map(|reply| if let Reply::Compiled(facts) = reply { facts } else { Facts::new() })
        });
    }
    costs.compile = (worker.now() - start).as_secs_f64() - costs.generate;
    fault_of_ours.map(|()| Built { point, candidate: Ok(Candidate { generated, hash, binary }), costs })
}
