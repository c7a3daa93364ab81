//! The worker's own main loop.

use super::compile::compile;
use super::measure::{Bench, bind};
use super::{Design, Failure, Message, Preparation, Reply, Request};
use crate::by_hand::HandKernel;
use crate::device::gpu;
use crate::fault::Fault;
use crate::job::{Job, Processor};
use crate::workload::{Entry, Workloads, capture, guard_failure, sizes};
use anyhow::{Context, Result};
use loopsmith_engine::{Cause, Generated, Program, peer_source};
use loopsmith_reports::Outcome;
use loopsmith_search::Facts;
use std::path::Path;
use std::process::Command;

/// The least time allowed for running the user's program, or the original on one region's inputs.
const PREPARATION_SECONDS: f64 = 600.0;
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
    let mut server = Server { job: &job, program: None, generated: None, bench: None };
    requests.into_iter().for_each(|request| send(&Message::Done(server.answer(request))));
    Ok(())
}

struct Server<'a> {
    job: &'a Job,
    program: Option<Program>,
    generated: Option<Generated>,
    bench: Option<Bench<'a>>,
}

impl<'a> Server<'a> {
    fn bench(&mut self) -> Result<&mut Bench<'a>> {
        let bench = self.bench.take().map_or_else(|| Bench::open(self.job), Ok)?;
        Ok(self.bench.insert(bench))
    }

    fn program(&mut self) -> Result<&mut Program> {
        let program = self.program.take().map_or_else(|| self.job.kernel.load(), Ok)?;
        Ok(self.program.insert(program))
    }

    fn answer(&mut self, request: Request) -> Result<Reply, Failure> {
        let (job, as_runtime) = (self.job, |error| Failure::new(Outcome::Runtime, error));
        match request {
            Request::Start(_) | Request::CountGpus | Request::FindGpu => Ok(Reply::Nothing),
            Request::ProbeGpu => {
                gpu::probe(|| working_on("a trivial task", PROBE_SECONDS)).map(|()| Reply::Nothing).map_err(as_runtime)
            }
            Request::Prepare => self.prepare().map(Reply::Prepared).map_err(as_runtime),
            Request::Generate(design) => {
                let generated = match (design, &job.by_hand) {
                    (Design::Recipe(recipe), _) => self.program().map_err(as_runtime)?.generate(&recipe, job.machine),
                    (Design::Macros(values), Some(kernel)) => kernel.generate(&job.hand_setting(), &values),
                    (Design::Macros(_), None) => unreachable!("only a kernel that is parameterised by hand has macros"),
                };
                let generated = generated.map_err(|error| {
                    Failure::new(
                        if error.cause == Cause::Internal { Outcome::Compile } else { Outcome::Illegal },
                        error,
                    )
                })?;
                Ok(Reply::Generated(Box::new(self.generated.insert(generated).clone())))
            }
            Request::Compile(library, fault) => self.compile(&library, fault).map(Reply::Compiled).map_err(|error| {
                let is_refusal = error.is::<loopsmith_engine::Error>();
                Failure::new(if is_refusal { Outcome::Illegal } else { Outcome::Compile }, error)
            }),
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
            Request::Estimate(library) => {
                self.bench().and_then(|bench| bench.estimate(&library)).map(Reply::Estimated).map_err(as_runtime)
            }
        }
    }

    fn compile(&mut self, library: &Path, fault: Option<Fault>) -> Result<Facts> {
        let code = &mut self.generated.take().context("nothing has been generated")?.code;
        fault.into_iter().for_each(|fault| fault.plant(code));
        if let Some(kernel) = &self.job.by_hand {
            kernel.check(&self.job.kernel, &self.job.arch, code, library, false)?;
        }
        compile(self.job, code, library)
    }

    /// Builds the kernel with its default values, to stand for the original.
    fn make_reference(&mut self, kernel: &HandKernel) -> Result<()> {
        let (job, setting) = (self.job, self.job.hand_setting());
        let path = setting.reference();
        let code = kernel.generate(&setting, &kernel.defaults)?.code;
        kernel.check(&job.kernel, &job.arch, &code, &path, true)?;
        let built = compile(job, &code, &path).and_then(|_| Entry::library(&path));
        let refusal = |error| {
            loopsmith_engine::Error::refused(format!("the kernel cannot be built with its default values: {error:#}"))
        };
        bind(job, built.map_err(|error| refusal(error).at(kernel.place.clone()))?, &path)?;
        setting.take_over(self.program()?);
        Ok(())
    }

    fn prepare(&mut self) -> Result<Preparation> {
        let job = self.job;
        job.by_hand.iter().try_for_each(|kernel| self.make_reference(kernel))?;
        let program = &*self.program()?;
        let allowed = PREPARATION_SECONDS.max(4.0 * job.patience_seconds);
        let mut preparation = Preparation { original_seconds: Some(0.0), ..Preparation::default() };
        if let Some(arguments) = &job.capture {
            working_on("the program", allowed);
            preparation.notes.extend(capture(job, program, arguments)?);
        }
        let (mut running, mut idle, mut translated) = (Vec::new(), Vec::new(), Vec::new());
        for (at, region) in job.regions.iter().enumerate() {
            working_on(&format!("{}: the original", region.place), allowed);
            let prepared = Workloads::prepare(job, program, at);
            if job.by_hand.is_some() && job.processor == Processor::Gpu {
                gpu::kernel_seconds().context("the kernel fails with its default values")?;
            }
            let Some(prepared) = prepared? else {
                match guard_failure(job, region) {
                    Some(cause) => preparation.notes.push(format!("{}: {cause}", region.place)),
                    None => idle.push(region.place.line),
                }
                continue;
            };
            preparation.sizes.insert(region.name.clone(), prepared.sizes);
            preparation.data_bytes += sizes::bytes(region, &prepared.integers) as u64;
            preparation.element_bytes = preparation.element_bytes.max(program.regions[at].element_bytes());
            preparation.operations += if job.by_hand.is_none() { region.operations(&prepared.integers) } else { 0.0 };
            running.push((&program.regions[at], prepared.integers, prepared.reals));
            preparation.original_seconds =
                preparation.original_seconds.zip(prepared.seconds).map(|(sum, own)| sum + own);
            preparation.region_seconds.extend(prepared.seconds.map(|seconds| (region.name.clone(), seconds)));
            preparation.notes.extend(prepared.notes);
            translated.extend(prepared.is_translated.then_some(region.place.line));
        }
        let of_translated = "these loops cannot be compiled apart from their function, so candidates are compared with \
                             Loopsmith's own untransformed translation of them";
        for (lines, note) in
            [(idle, "the program never ran these loops, so they are left as they are"), (translated, of_translated)]
        {
            let lines = lines.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
            preparation
                .notes
                .extend((!lines.is_empty()).then(|| format!("{}:{lines}: {note}", job.regions[0].place.file)));
        }
        preparation.peer_source = peer_source(&running);
        Ok(preparation)
    }
}
