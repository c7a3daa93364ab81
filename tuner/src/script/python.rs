//! Runs a script, or a prompt, in the user's `python3`. Its `chill` module sends each command over a socket.

use super::{Session, command_names, constants};
use anyhow::{Context, Result, bail};
use loopsmith_engine::Error;
use loopsmith_script::{Arguments, object_operations};
use serde::Deserialize;
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Message {
    Call {
        name: String,
        arguments: Arguments,
        line: usize,
    },
    /// The script has raised an exception of its own.
    Failed {
        message: String,
        line: usize,
    },
    /// The script has ended on the refusal with this number.
    Refused(usize),
    Done,
}

pub fn run(session: &mut Session, script: Option<&Path>) -> Result<()> {
    let (folder, (mut own, theirs)) = (tempfile::tempdir()?, UnixStream::pair()?);
    std::fs::write(folder.path().join("chill.py"), include_str!("chill.py"))?;
    let (mut command, descriptor) = (Command::new("python3"), theirs.as_raw_fd());
    let start =
        "import sys; sys.path.insert(0, sys.argv[1]); import chill; chill._main(int(sys.argv[2]), sys.argv[3:])";
    command.args(["-B", "-c", start]).arg(folder.path()).arg(descriptor.to_string()).args(script);
    let inherit = move || {
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, 0) };
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
        Ok(())
    };
    let mut child =
        unsafe { command.pre_exec(inherit) }.spawn().context("cannot run `python3`, which Python scripts need")?;
    drop(theirs);
    if script.is_none() {
        // At a prompt, Ctrl-C is Python's to handle.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
    }
    let commands: Vec<&str> = command_names().collect();
    writeln!(own, "{}", json!({"commands": commands, "constants": constants(), "operations": object_operations()}))?;
    let (mut refusals, mut ending) = (Vec::<Error>::new(), None);
    for line in BufReader::new(own.try_clone()?).lines() {
        let (name, arguments, line) =
            match serde_json::from_str(&line?).context("the `chill` module sent something unreadable")? {
                Message::Call { name, arguments, line } => (name, arguments, line),
                last => {
                    ending = Some(last);
                    break;
                }
            };
        let reply = match session.call(&name, arguments, line) {
            Ok((value, text)) => json!({"value": value, "text": text}),
            Err(error) => {
                let reply = json!({"error": error.message, "number": refusals.len()});
                refusals.push(error);
                reply
            }
        };
        writeln!(own, "{reply}")?;
    }
    let status = child.wait()?;
    match ending {
        Some(Message::Done) => Ok(()),
        Some(Message::Refused(number)) if number < refusals.len() => Err(refusals.swap_remove(number).into()),
        Some(Message::Failed { message, line }) => Err(Error::refused(message).at(session.place(line)).into()),
        _ => bail!("python3 ended with {status} before the script did"),
    }
}
