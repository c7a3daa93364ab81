//! The coordinator's end of a worker, with the watchdog.

use super::{Crew, Failure, Message, Reply, Request};
use crate::children::{signal_when_orphaned, tune};
use crate::host::{Usage, resident_bytes_below};
use crate::interrupt::interrupted;
use crate::job::Job;
use crate::locks::wait_for;
use anyhow::{Context, Result, anyhow};
use loopsmith_reports::Outcome;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

/// Loaded candidates stay in a worker's memory, so it is replaced after this many requests.
const MAX_REQUESTS: usize = 400;
const POLL: Duration = Duration::from_millis(100);

/// A process that is stuck in a sick driver may never end, even when it is killed.
const LONGEST_DEATH: Duration = Duration::from_secs(10);
const LONGEST_DEATH_WHEN_INTERRUPTED: Duration = Duration::from_millis(300);

/// A worker that is started when it is needed, and again after it has died.
pub struct Worker<'a> {
    job: Option<&'a Job>,
    threads: Option<u16>,
    crew: Option<&'a Crew>,
    process: Option<Process<'a>>,
    /// Its `CUDA_VISIBLE_DEVICES`, in place of this process's.
    pub gpu: Option<&'a str>,
    /// The cap on its resident memory, with that of the compilers and programs that it runs.
    pub memory_bytes: u64,
    /// Whether it was computing, and not held up, when the watchdog last killed it for being late.
    pub was_busy: bool,
    /// What it has had to say for the summary.
    pub notes: Vec<String>,
}

struct Process<'a> {
    crew: Option<&'a Crew>,
    child: Child,
    input: ChildStdin,
    messages: Receiver<Message>,
    errors: std::fs::File,
    requests: usize,
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        self.crew.iter().for_each(|crew| crew.leave(self.child.id()));
        // The whole group, so that a compiler or the user's program goes too.
        unsafe { libc::killpg(self.child.id() as libc::pid_t, libc::SIGKILL) };
        let start = Instant::now();
        let is_hurried = || interrupted() && start.elapsed() > LONGEST_DEATH_WHEN_INTERRUPTED;
        wait_for(LONGEST_DEATH, || !matches!(self.child.try_wait(), Ok(None)) || is_hurried());
    }
}

impl<'a> Worker<'a> {
    pub fn new(job: Option<&'a Job>, threads: Option<u16>) -> Self {
        let memory_bytes = job.map_or(u64::MAX, |job| job.memory_for_running(None));
        Worker { job, threads, crew: None, process: None, gpu: None, memory_bytes, was_busy: false, notes: Vec::new() }
    }

    pub fn builder(job: &'a Job, crew: Option<&'a Crew>) -> Self {
        Worker { crew, memory_bytes: job.memory_for_building(), ..Worker::new(Some(job), None) }
    }

    /// The clock of the watchdog.
    pub fn now(&self) -> Instant {
        self.crew.map_or_else(Instant::now, Crew::now)
    }

    pub fn is_dismissed(&self) -> bool {
        self.crew.is_some_and(Crew::is_dismissed)
    }

    pub fn retire(&mut self) {
        self.process = None;
    }

    fn start(&self) -> Result<Process<'a>> {
        let (mut command, errors) = (tune("serve"), tempfile::tempfile()?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?);
        command.envs(self.gpu.map(|gpu| ("CUDA_VISIBLE_DEVICES", gpu)));
        if let Some(threads) = self.threads {
            // Left to itself, OpenMP ignores a cgroup's quota, and may take fewer threads than the run records.
            command.env("OMP_NUM_THREADS", threads.to_string()).env("OMP_DYNAMIC", "false");
        }
        command.envs(self.job.map(|job| ("TMPDIR", &job.scratch)));
        // A paused worker has to run again to see that the coordinator has gone.
        signal_when_orphaned(&mut command, libc::SIGCONT);
        let mut child = command.spawn().context("cannot start a worker")?;
        self.crew.iter().for_each(|crew| crew.join(child.id()));
        let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            unreachable!("both are piped")
        };
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            let lines = BufReader::new(output).lines().map_while(|line| line.ok());
            lines
                .filter_map(|line| serde_json::from_str(&line).ok())
                .try_for_each(|message| sender.send(message).map_err(drop))
        });
        let start = self.job.map(|job| serde_json::to_string(&Request::Start(Box::new(job.clone())))).transpose()?;
        // If the worker is gone, waiting for its reply finds that out.
        start.iter().for_each(|start| _ = writeln!(input, "{start}"));
        Ok(Process { crew: self.crew, child, input, messages, errors, requests: 0 })
    }

    /// Sends `request` and waits for the reply, at first for `seconds`. A worker that dies counts as `on_death`, and
    /// one that is late is killed. The outer error is the coordinator's own, or an interrupt.
    pub fn ask(&mut self, request: &Request, seconds: f64, on_death: Outcome) -> Result<Result<Reply, Failure>> {
        let mut blamed = None;
        Ok(self.exchange(request, seconds, on_death, &mut blamed)?.map_err(|failure| Failure { blamed, ..failure }))
    }

    fn exchange(
        &mut self,
        request: &Request,
        seconds: f64,
        on_death: Outcome,
        region: &mut Option<String>,
    ) -> Result<Result<Reply, Failure>> {
        let is_fit = |process: &Process| process.requests < MAX_REQUESTS || matches!(request, Request::Generate);
        let mut process = self.process.take().filter(is_fit).map_or_else(|| self.start(), Ok)?;
        process.requests += 1;
        let _ = writeln!(process.input, "{}", serde_json::to_string(request)?);
        let (mut since, mut allowed, mut activity) = (self.now(), seconds, "it".to_owned());
        // When its usage was last read, and the first reading during this activity.
        let (id, mut sampled, mut first_sample) = (process.child.id(), Instant::now(), None);
        loop {
            if sampled.elapsed() >= POLL {
                let usage = Usage::of(id);
                sampled = Instant::now();
                first_sample.get_or_insert((sampled, usage));
                let below = if matches!(request, Request::Measure(_)) { 0 } else { resident_bytes_below(id) };
                if usage.resident_bytes + below > self.memory_bytes {
                    let cap = self.memory_bytes >> 20;
                    let error = anyhow!("{activity} was stopped at the memory cap of {cap} MiB, which --memory sets");
                    return Ok(Err(Failure::new(on_death, error)));
                }
            }
            let left =
                Duration::from_secs_f64((allowed - (self.now() - since).as_secs_f64()).clamp(0.0, POLL.as_secs_f64()));
            match process.messages.recv_timeout(left) {
                _ if interrupted() => return Err(anyhow!("interrupted")),
                Ok(Message::Working { seconds, on }) => {
                    (since, allowed, activity, first_sample) = (self.now(), seconds, on, None)
                }
                Ok(Message::Note(note)) => self.notes.push(note),
                Ok(Message::Entering(name)) => *region = Some(name),
                Ok(Message::Done(reply)) => {
                    // After a bad run its memory or its CUDA context may be spoilt.
                    let is_sound = !matches!(&reply, Err(Failure { outcome: Outcome::Runtime | Outcome::Wrong, .. }));
                    self.process = is_sound.then_some(process);
                    return Ok(reply);
                }
                Err(RecvTimeoutError::Timeout) if !left.is_zero() => {}
                Err(RecvTimeoutError::Timeout) => {
                    self.was_busy = first_sample.is_some_and(|(then, before): (Instant, Usage)| {
                        Usage::of(id).cpu_seconds - before.cpu_seconds >= then.elapsed().as_secs_f64() / 2.0
                    });
                    return Ok(Err(Failure::new(
                        Outcome::Timeout,
                        anyhow!("{activity} was stopped after {allowed:.2} s"),
                    )));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let (status, mut errors) = (process.child.wait()?, Vec::new());
                    process.errors.rewind().and_then(|()| process.errors.read_to_end(&mut errors))?;
                    let errors = String::from_utf8_lossy(&errors);
                    let said = errors
                        .lines()
                        .filter(|line| !line.is_empty() && !line.starts_with("note:"))
                        .take(3)
                        .collect::<Vec<_>>()
                        .join(" ");
                    return Ok(Err(Failure::new(
                        on_death,
                        anyhow!("{}", format!("{activity} ended with {status} {said}").trim_end()),
                    )));
                }
            }
        }
    }
}
