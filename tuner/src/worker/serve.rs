//! The worker's own main loop.

use super::compile::compile;
use super::measure::{Bench, bind};
use super::prepare::prepare;
use super::{Failure, Message, Preparation, Reply, Request};
use crate::by_hand::HandKernel;
use crate::device::gpu;
use crate::hashes::fingerprint;
use crate::job::Job;
use crate::workload::Entry;
use anyhow::Result;
use loopsmith_engine::{Cause, Code, Error, Generated, Program, Resolved};
use loopsmith_reports::Outcome;
use loopsmith_search::Facts;
use std::path::Path;
use std::process::Command;

const PROBE_SECONDS: f64 = 5.0;

pub fn send(message: &Message) {
    println!("{}", serde_json::to_string(message).expect("messages are plain data"));
}

pub fn working_on(activity: &str, seconds: f64) {
    send(&Message::Working { seconds, on: activity.to_owned() });
}

/// Answers requests until the coordinator goes, and then ends this process group, whatever it is doing.
pub fn serve() -> Result<()> {
    // Where a limit on the whole job is reached, the kernel is to kill this process and not the coordinator.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let (sender, requests) = std::sync::mpsc::channel::<Request>();
    std::thread::spawn(move || {
        let _ = std::io::stdin()
            .lines()
            .map_while(|line| serde_json::from_str(&line.ok()?).ok())
            .try_for_each(|it| sender.send(it).map_err(drop));
        unsafe { libc::killpg(std::process::id() as libc::pid_t, libc::SIGKILL) };
    });
    let job = match requests.recv()? {
        Request::Start(job) => job,
        request => {
            let is_count = matches!(request, Request::CountGpus);
            let reply = if is_count { gpu::count().map(Reply::Gpus) } else { gpu::describe().map(Reply::Gpu) };
            send(&Message::Done(reply.map_err(|error| Failure::new(Outcome::Runtime, error))));
            return Ok(());
        }
    };
    let mut server = Server { job: &job, program: None, resolved: None, bench: None };
    requests.into_iter().for_each(|request| send(&Message::Done(server.answer(request))));
    Ok(())
}

struct Server<'a> {
    job: &'a Job,
    /// It lasts as long as the process.
    program: Option<&'static Program>,
    resolved: Option<Resolved<'static>>,
    bench: Option<Bench<'a>>,
}

fn not_generated(error: Error) -> Failure {
    Failure::new(if error.cause == Cause::Internal { Outcome::Compile } else { Outcome::Illegal }, error)
}

fn generated(result: Result<Generated, Error>) -> Result<Reply, Failure> {
    Ok(Reply::Generated(Box::new(result.map_err(not_generated)?)))
}

impl<'a> Server<'a> {
    fn bench(&mut self) -> Result<&mut Bench<'a>> {
        let bench = self.bench.take().map_or_else(|| Bench::open(self.job), Ok)?;
        Ok(self.bench.insert(bench))
    }

    fn program(&mut self) -> Result<&'static Program> {
        if let Some(program) = self.program {
            return Ok(program);
        }
        Ok(self.program.insert(Box::leak(Box::new(self.job.kernel.load()?))))
    }

    fn answer(&mut self, request: Request) -> Result<Reply, Failure> {
        let (job, as_runtime) = (self.job, |error| Failure::new(Outcome::Runtime, error));
        match request {
            Request::Start(_) | Request::CountGpus | Request::FindGpu => Ok(Reply::Nothing),
            Request::ProbeGpu => {
                gpu::probe(|| working_on("a trivial task", PROBE_SECONDS)).map(|()| Reply::Nothing).map_err(as_runtime)
            }
            Request::Prepare => self.prepare().map(Reply::Prepared).map_err(as_runtime),
            Request::Resolve(recipe) => {
                let resolved =
                    self.program().map_err(as_runtime)?.resolve(&recipe, job.machine).map_err(not_generated)?;
                let plain = serde_json::to_string(&self.resolved.insert(resolved).recipe());
                Ok(Reply::Resolved(fingerprint(plain.expect("a recipe is plain data"))))
            }
            Request::Generate => generated(self.resolved.take().expect("a recipe has been resolved").generate()),
            Request::Substitute(values) => {
                let kernel = job.by_hand.as_ref().expect("only a kernel that is parameterised by hand has macros");
                generated(kernel.generate(&job.hand_setting(), &values))
            }
            Request::Compile { library, code, is_whole } => {
                self.compile(&code, &library, is_whole).map(Reply::Compiled).map_err(|error| {
                    let is_refusal = error.is::<Error>();
                    Failure::new(if is_refusal { Outcome::Illegal } else { Outcome::Compile }, error)
                })
            }
            Request::BuildPeer(folder, command) => {
                let built = crate::kernel::compile(Command::new("sh").args(["-c", &command]).current_dir(folder));
                built.map(|_| Reply::Nothing).map_err(|error| Failure::new(Outcome::Compile, error))
            }
            Request::Measure(measurement) => {
                self.bench().map_err(as_runtime)?.measure(&measurement).map(Reply::Measured)
            }
            Request::MeasurePeak(probe) => {
                let on_start = || working_on("the measurement", PROBE_SECONDS);
                probe.measure(job, on_start).map(Reply::Rate).map_err(as_runtime)
            }
            Request::Estimate(library) => self.bench().map_err(as_runtime)?.estimate(&library).map(Reply::Estimated),
        }
    }

    fn compile(&self, code: &Code, library: &Path, is_whole: bool) -> Result<Facts> {
        if let Some(kernel) = &self.job.by_hand {
            kernel.check(&self.job.kernel, &self.job.arch, code, library, false)?;
        }
        compile(self.job, code, library, is_whole)
    }

    /// Builds the kernel with its default values, to stand for the original.
    fn make_reference(&self, kernel: &HandKernel) -> Result<()> {
        let (job, setting) = (self.job, self.job.hand_setting());
        let path = setting.reference();
        let code = kernel.generate(&setting, &kernel.defaults)?.code;
        kernel.check(&job.kernel, &job.arch, &code, &path, true)?;
        let built = compile(job, &code, &path, true).and_then(|_| Entry::library(&path));
        let refusal = |error| Error::refused(format!("the kernel cannot be built with its default values: {error:#}"));
        bind(job, built.map_err(|error| refusal(error).at(kernel.place.clone()))?, &path)?;
        Ok(())
    }

    fn prepare(&mut self) -> Result<Preparation> {
        let job = self.job;
        let Some(kernel) = &job.by_hand else { return prepare(job, self.program()?) };
        self.make_reference(kernel)?;
        let mut program = job.kernel.load()?;
        job.hand_setting().take_over(&mut program);
        prepare(job, &program)
    }
}
