//! Starts `tune` again, and watches over whole searches that run in such a process.

use crate::interrupt::interrupted;
use anyhow::{Context, Result};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(20);
/// A search that has been asked to stop is killed after this time.
const GRACE: Duration = Duration::from_secs(5);

/// This program, in a process group of its own, which the terminal's signals do not reach.
pub fn tune(first_argument: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("tune").arg(first_argument).process_group(0);
    command
}

/// Has `signal` sent to the child when the thread that starts it ends.
pub fn signal_when_orphaned(command: &mut Command, signal: libc::c_int) {
    let parent = std::process::id() as libc::pid_t;
    let arrange = move || {
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, signal) };
        if unsafe { libc::getppid() } == parent { Ok(()) } else { Err(std::io::ErrorKind::NotFound.into()) }
    };
    unsafe { command.pre_exec(arrange) };
}

/// A search in another process, which dies with this one. Its progress is passed on under a label.
pub struct Search {
    child: Child,
    /// Returns its error message.
    relay: JoinHandle<Option<String>>,
    deadline: Option<Instant>,
    stopping_since: Option<Instant>,
}

impl Search {
    /// It is interrupted at `deadline`.
    pub fn start(label: &str, mut command: Command, deadline: Option<Instant>) -> Result<Search> {
        signal_when_orphaned(&mut command, libc::SIGKILL);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot start the search for {label}"))?;
        let (label, errors) = (label.to_owned(), BufReader::new(child.stderr.take().expect("it is piped")));
        let relay = std::thread::spawn(move || {
            let lines = errors.split(b'\n').map_while(Result::ok).map(|it| String::from_utf8_lossy(&it).into_owned());
            let shown = lines.inspect(|line| eprintln!("{label}: {line}"));
            shown.filter_map(|line| Some(line.strip_prefix("tune: ")?.to_owned())).last()
        });
        Ok(Search { child, relay, deadline, stopping_since: None })
    }

    fn has_ended(&mut self) -> bool {
        if !matches!(self.child.try_wait(), Ok(None)) {
            return true;
        }
        match self.stopping_since {
            None if interrupted() || self.deadline.is_some_and(|deadline| deadline <= Instant::now()) => {
                unsafe { libc::kill(self.child.id() as libc::pid_t, libc::SIGTERM) };
                self.stopping_since = Some(Instant::now());
            }
            Some(since) if since.elapsed() > GRACE => _ = self.child.kill(),
            _ => {}
        }
        false
    }

    /// Waits for all, passing an interrupt on, and returns for each why it failed.
    pub fn finish_all(mut searches: Vec<Search>) -> Result<Vec<Option<anyhow::Error>>> {
        while searches.iter_mut().fold(false, |is_any_left, search| !search.has_ended() | is_any_left) {
            std::thread::sleep(POLL);
        }
        let failure = |mut search: Search| {
            let (status, message) = (search.child.wait()?, search.relay.join().ok().flatten());
            let late = search.stopping_since.map(|_| "it was stopped when its time had run out".to_owned());
            let why = late.or(message).unwrap_or(format!("it ended with {status}"));
            Ok(match status.code() {
                Some(0) => None,
                Some(2) => Some(loopsmith_engine::Error::refused(why).into()),
                _ => Some(anyhow::anyhow!(why)),
            })
        };
        searches.into_iter().map(failure).collect()
    }
}
