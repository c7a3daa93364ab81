//! The coordinator's end of a worker, with the watchdog.

use super::{Crew, Failure, Message, Reply, Request};
use crate::job::Job;
use anyhow::{Context, Result, anyhow};
use loopsmith_reports::Outcome;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

/// Loaded candidates stay in a worker's memory, so it is replaced after this many requests.
const MAX_REQUESTS: usize = 400;
const POLL: Duration = Duration::from_millis(100);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on the first SIGINT or SIGTERM only makes [`interrupted`] true.
pub fn stop_on_interrupt() {
    extern "C" fn note(signal: libc::c_int) {
        INTERRUPTED.store(true, Ordering::Relaxed);
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    for signal in [libc::SIGINT, libc::SIGTERM] {
        unsafe { libc::signal(signal, note as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    }
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// A worker that is started when it is needed, and again after it has died.
pub struct Worker<'a> {
    job: Option<&'a Job>,
    threads: Option<u16>,
    crew: Option<&'a Crew>,
    process: Option<Process<'a>>,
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
        let _ = self.child.wait();
    }
}

impl<'a> Worker<'a> {
    pub fn new(job: Option<&'a Job>, threads: Option<u16>) -> Self {
        Worker { job, threads, crew: None, process: None }
    }

    pub fn in_crew(job: &'a Job, crew: &'a Crew) -> Self {
        Worker { crew: Some(crew), ..Worker::new(Some(job), None) }
    }

    /// The clock of the watchdog.
    pub fn now(&self) -> Instant {
        self.crew.map_or_else(Instant::now, Crew::now)
    }

    pub fn retire(&mut self) {
        self.process = None;
    }

    fn start(&self) -> Result<Process<'a>> {
        let (mut command, errors) = (Command::new("/proc/self/exe"), tempfile::tempfile()?);
        command
            .arg0("tune")
            .arg("serve")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors.try_clone()?);
        command.envs(self.threads.map(|threads| ("OMP_NUM_THREADS", threads.to_string())));
        command.envs(self.job.map(|job| ("TMPDIR", &job.scratch)));
        // A paused worker has to run again to see that the coordinator has gone.
        let wake_when_orphaned = || {
            unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGCONT) };
            Ok(())
        };
        unsafe { command.pre_exec(wake_when_orphaned) };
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
        let is_fit = |process: &Process| process.requests < MAX_REQUESTS || matches!(request, Request::Compile(..));
        let mut process = self.process.take().filter(is_fit).map_or_else(|| self.start(), Ok)?;
        process.requests += 1;
        let _ = writeln!(process.input, "{}", serde_json::to_string(request)?);
        let (mut since, mut allowed, mut activity) = (self.now(), seconds, "it".to_owned());
        loop {
            let left =
                Duration::from_secs_f64((allowed - (self.now() - since).as_secs_f64()).clamp(0.0, POLL.as_secs_f64()));
            match process.messages.recv_timeout(left) {
                _ if interrupted() => return Err(anyhow!("interrupted")),
                Ok(Message::Working { seconds, on }) => (since, allowed, activity) = (self.now(), seconds, on),
                Ok(Message::Entering(name)) => *region = Some(name),
                Ok(Message::Done(reply)) => {
                    // After a bad run its memory or its CUDA context may be spoilt.
                    let is_sound = !matches!(&reply, Err(Failure { outcome: Outcome::Runtime | Outcome::Wrong, .. }));
                    self.process = is_sound.then_some(process);
                    return Ok(reply);
                }
                Err(RecvTimeoutError::Timeout) if !left.is_zero() => {}
                Err(RecvTimeoutError::Timeout) => {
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
