//! Builds one candidate in a worker. Code is compiled once, however many points give it.

use super::Run;
use crate::fault::Fault;
use crate::hashes::{fingerprint, hash};
use crate::job::Job;
use crate::space::{Instance, at_step};
use crate::worker::{Failure, Reply, Request, Worker};
use crate::workload::sizes::has_plain_subscripts;
use anyhow::Result;
use loopsmith_engine::{Code, Generated, Recipe};
use loopsmith_reports::{Costs, Outcome};
use loopsmith_search::{Facts, Point};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use tempfile::TempDir;

const GENERATION_SECONDS: f64 = 60.0;
const COMPILATION_SECONDS: f64 = 120.0;
const LIBRARY: &str = "candidate.so";
const WHOLE_LIBRARY: &str = "whole.so";

pub struct Order {
    point: Point,
    instance: loopsmith_engine::Result<Instance>,
    /// For a kernel that is parameterised by hand, in place of the steps.
    macros: Option<Map<String, Value>>,
    fault: Option<Fault>,
    pub purpose: Purpose,
    /// Whether to build the general versions of CUDA kernels at once.
    pub is_whole: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Code that has had its trial is not wanted.
    Trial,
    /// The code is wanted, and need not be compiled.
    Export,
    Finals,
}

pub struct Built {
    pub point: Point,
    pub product: Product,
    pub costs: Costs,
}

pub enum Product {
    Candidate(Box<Candidate>),
    /// The hash of code that has had its trial.
    Repeat(String),
    Failed(Failure),
}

#[derive(Clone)]
pub struct Candidate {
    pub generated: Generated,
    pub hash: String,
    fault: Option<Fault>,
    binary: Arc<Binary>,
}

/// The compiled files, which last as long as some candidate has this code.
struct Binary {
    folder: TempDir,
    compiled: OnceLock<Result<Facts, Failure>>,
    /// The name of the library that has all kernels, once there is one.
    whole: OnceLock<&'static str>,
}

#[derive(Default)]
pub struct Cache(Mutex<Codes>);

#[derive(Default)]
struct Codes {
    /// The fingerprints of those that have had their trial.
    tried: FxHashSet<u64>,
    /// The hash of each code that has been generated, by the fingerprint of its recipe in plain steps.
    by_recipe: FxHashMap<u64, String>,
    binaries: HashMap<String, Weak<Binary>>,
}

impl Cache {
    fn codes(&self) -> MutexGuard<'_, Codes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_trial(&self, hash: &str) {
        self.codes().tried.insert(fingerprint(hash));
    }

    fn has_had_trial(&self, hash: &str) -> bool {
        self.codes().tried.contains(&fingerprint(hash))
    }

    /// The hash of the code of the recipe with this fingerprint, if that code has had its trial.
    fn tried_code_of(&self, recipe: u64) -> Option<String> {
        let hash = self.codes().by_recipe.get(&recipe).cloned();
        hash.filter(|hash| self.has_had_trial(hash))
    }

    /// The place for the files of the code with this `hash`.
    fn binary(&self, job: &Job, hash: &str) -> Result<Arc<Binary>> {
        let mut codes = self.codes();
        codes.binaries.retain(|_, binary| binary.strong_count() > 0);
        let known = codes.binaries.entry(hash.to_owned()).or_default();
        let fresh = || {
            let folder = tempfile::Builder::new().rand_bytes(12).tempdir_in(&job.scratch)?;
            anyhow::Ok(Arc::new(Binary { folder, compiled: OnceLock::new(), whole: OnceLock::new() }))
        };
        let binary = known.upgrade().map_or_else(fresh, Ok)?;
        *known = Arc::downgrade(&binary);
        Ok(binary)
    }
}

impl Candidate {
    pub fn library(&self) -> PathBuf {
        self.binary.folder.path().join(self.binary.whole.get().unwrap_or(&LIBRARY))
    }

    /// Whether its library has the general versions of its CUDA kernels, if there are any.
    pub fn is_whole(&self) -> bool {
        self.binary.whole.get().is_some()
    }

    pub fn make_whole(&self, job: &Job) -> Result<Result<(), Failure>> {
        if self.is_whole() {
            return Ok(Ok(()));
        }
        Ok(self.compile(&mut Worker::builder(job, None), job, WHOLE_LIBRARY, true)?.map(drop))
    }

    fn compile(
        &self,
        worker: &mut Worker,
        job: &Job,
        name: &'static str,
        is_whole: bool,
    ) -> Result<Result<Facts, Failure>> {
        let Code { harness, cuda, .. } = &self.generated.code;
        let mut code =
            Code { drop_in: Vec::new(), header: String::new(), harness: harness.clone(), cuda: cuda.clone() };
        self.fault.iter().for_each(|fault| fault.plant(&mut code));
        let is_whole = is_whole || !cuda.iter().flat_map(|cuda| &cuda.kernels).any(|kernel| kernel.is_general);
        let request =
            Request::Compile { library: self.binary.folder.path().join(name), code: Box::new(code), is_whole };
        let reply = with_second_try(worker, job, |worker| worker.ask(&request, COMPILATION_SECONDS, Outcome::Compile))?;
        if is_whole && reply.is_ok() {
            self.binary.whole.get_or_init(|| name);
        }
        Ok(reply.map(|reply| if let Reply::Compiled(facts) = reply { facts } else { Facts::new() }))
    }

    /// Does nothing if another point with the same code has been compiled, and waits if one is being.
    fn compile_once(&self, worker: &mut Worker, job: &Job, is_whole: bool) -> Result<()> {
        let mut fault_of_ours = Ok(());
        self.binary.compiled.get_or_init(|| {
            self.compile(worker, job, LIBRARY, is_whole).unwrap_or_else(|error| {
                let failure = Failure::new(Outcome::Compile, anyhow::anyhow!("{error}"));
                fault_of_ours = Err(error);
                Err(failure)
            })
        });
        fault_of_ours
    }

    /// What the compiler has said of it.
    pub fn compiled(&self) -> Result<Facts, Failure> {
        self.binary.compiled.get().cloned().unwrap_or(Ok(Facts::new()))
    }
}

impl Run<'_> {
    pub(super) fn order(&self, point: Point, fault: Option<Fault>) -> Order {
        let macros = self.job.by_hand.as_ref().map(|_| self.space.describe(&point));
        // `tune export` can check a trial's general versions later only if generated data suits its regions, and
        // its space is no script.
        let can_be_checked_later = self.job.regions.iter().all(has_plain_subscripts) && self.space.script.is_none();
        let is_whole = self.launches_general || !can_be_checked_later;
        Order { instance: self.instance(&point), point, macros, fault, purpose: Purpose::Trial, is_whole }
    }

    /// Until the inputs are prepared, all regions are taken to run.
    fn instance(&self, point: &Point) -> loopsmith_engine::Result<Instance> {
        let (instance, running) =
            (self.space.instantiate(point)?, Vec::from_iter(self.preparation.sizes.keys().cloned()));
        Ok(if running.is_empty() { instance } else { instance.confined_to(&running, &self.job.regions) })
    }

    /// The user's file with no loop transformed, or with the default values of its parameters. It is not compiled.
    pub(super) fn generate_original(&mut self) -> Result<Generated> {
        let request = match &self.job.by_hand {
            Some(kernel) => Request::Substitute(kernel.defaults.clone()),
            None => {
                resolve(&mut self.runner, &self.job.blank)?.map_err(|failure| failure.error)?;
                Request::Generate
            }
        };
        Ok(generate(&mut self.runner, &request)?.map_err(|failure| failure.error)?)
    }
}

/// Stands for what is compiled and timed, in the journal.
pub fn code_hash(code: &Code, fault: Option<Fault>) -> String {
    let device_code = code.cuda.as_ref().map_or("", |cuda| &cuda.export);
    hash(&[code.harness.as_bytes(), device_code.as_bytes(), fault.map(|it| it as u8).as_slice()])
}

/// Returns the fingerprint of the recipe in plain steps.
fn resolve(worker: &mut Worker, recipe: &Recipe) -> Result<Result<u64, Failure>> {
    Ok(worker.ask(&Request::Resolve(recipe.clone()), GENERATION_SECONDS, Outcome::Compile)?.map(|reply| match reply {
        Reply::Resolved(fingerprint) => fingerprint,
        _ => unreachable!("a worker answers what it is asked"),
    }))
}

fn generate(worker: &mut Worker, request: &Request) -> Result<Result<Generated, Failure>> {
    Ok(worker.ask(request, GENERATION_SECONDS, Outcome::Compile)?.map(|reply| match reply {
        Reply::Generated(generated) => *generated,
        _ => unreachable!("a worker answers what it is asked"),
    }))
}

/// Does a `stage` of the build again in a fresh process if it fails, unless the candidate was refused.
fn with_second_try<T>(
    worker: &mut Worker,
    job: &Job,
    stage: impl Fn(&mut Worker) -> Result<Result<T, Failure>>,
) -> Result<Result<T, Failure>> {
    match stage(worker)? {
        Err(failure) if failure.outcome != Outcome::Illegal && !worker.is_dismissed() => {
            job.check_scratch(&failure.error.message)?;
            worker.retire();
            let second = stage(worker)?;
            second.as_ref().err().map_or(Ok(()), |failure| job.check_scratch(&failure.error.message))?;
            Ok(second)
        }
        first => Ok(first),
    }
}

impl Order {
    /// Generates the code of `recipe`, unless its plain steps show that it would be a repeat.
    fn generate(
        &self,
        worker: &mut Worker,
        job: &Job,
        cache: &Cache,
        recipe: &Recipe,
    ) -> Result<Result<Product, Failure>> {
        let (request, plain) = match &self.macros {
            Some(values) => (Request::Substitute(values.clone()), None),
            None => match resolve(worker, recipe)? {
                Ok(plain) => (Request::Generate, Some(plain).filter(|_| self.fault.is_none())),
                Err(failure) => return Ok(Err(failure)),
            },
        };
        let is_trial = self.purpose == Purpose::Trial;
        if is_trial && let Some(hash) = plain.and_then(|plain| cache.tried_code_of(plain)) {
            return Ok(Ok(Product::Repeat(hash)));
        }
        let generated = match generate(worker, &request)? {
            Ok(generated) => generated,
            Err(failure) => return Ok(Err(failure)),
        };
        let hash = code_hash(&generated.code, self.fault);
        if let Some(plain) = plain {
            cache.codes().by_recipe.insert(plain, hash.clone());
        }
        if is_trial && cache.has_had_trial(&hash) {
            return Ok(Ok(Product::Repeat(hash)));
        }
        let binary = cache.binary(job, &hash)?;
        Ok(Ok(Product::Candidate(Box::new(Candidate { generated, hash, fault: self.fault, binary }))))
    }

    fn product(&self, worker: &mut Worker, job: &Job, cache: &Cache) -> Result<Product> {
        let Instance { steps, places } = match &self.instance {
            Ok(instance) => instance,
            Err(error) => return Ok(Product::Failed(Failure::new(Outcome::Illegal, error.clone()))),
        };
        let recipe = Recipe { steps: steps.clone(), ..job.blank.clone() };
        let product = with_second_try(worker, job, |worker| self.generate(worker, job, cache, &recipe))?;
        Ok(product.unwrap_or_else(|Failure { outcome, error, .. }| {
            let blamed = error.step.and_then(|step| steps.get(step)?.within.first().cloned());
            Product::Failed(Failure { outcome, error: at_step(error, places), blamed })
        }))
    }
}

pub fn build(worker: &mut Worker, job: &Job, cache: &Cache, order: Order) -> Result<Built> {
    let start = worker.now();
    let product = order.product(worker, job, cache)?;
    let mut costs = Costs { generate: (worker.now() - start).as_secs_f64(), ..Costs::default() };
    if let Product::Candidate(candidate) = &product
        && order.purpose != Purpose::Export
    {
        candidate.compile_once(worker, job, order.is_whole)?;
        costs.compile = (worker.now() - start).as_secs_f64() - costs.generate;
    }
    Ok(Built { point: order.point, product, costs })
}
