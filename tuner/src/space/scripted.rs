//! A script as a space. It runs again for each point, in a process of its own.

use super::Instance;
use crate::cli::Generation;
use crate::files::{read_json, read_text};
use crate::kernel::Kernel;
use crate::locks::wait_for;
use crate::script::{MAX_MEBIBYTES, Outcome};
use crate::yaml::{Content, Node};
use loopsmith_engine::{Action, Error, Place, Result, Target};
use serde_json::{Map, Value};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Scripted {
    path: PathBuf,
    pub text: String,
    /// For `tune script`.
    options: Vec<OsString>,
    pub target: Option<Target>,
}

impl Scripted {
    /// Runs the script on the first choices. Returns the space that it declares, and points `kernel` at its loops.
    pub fn open(path: &Path, kernel: &mut Kernel, generation: &Generation) -> Result<(Scripted, Node)> {
        let flags = shlex::try_join(kernel.flags.iter().map(String::as_str)).unwrap_or_default();
        let mut options: Vec<OsString> = vec![
            "--kernel".into(),
            kernel.file.clone().into(),
            format!("--cflags={flags}").into(),
            format!("--cc={}", kernel.cc).into(),
        ];
        options.extend(kernel.function.iter().map(|name| format!("--function={name}").into()));
        options.extend(generation.arch.iter().map(|arch| format!("--arch={arch}").into()));
        options.extend(generation.exact.then(|| "--exact".into()));
        let target = generation.target.and_then(|choice| choice.fixed());
        options.extend((target == Some(Target::Cuda)).then(|| "--target=cuda".into()));
        let mut this = Scripted { path: path.to_owned(), text: read_text(path, MAX_MEBIBYTES)?, options, target };
        let (outcome, refusal) = this.run(&Map::new())?;
        if let Some(error) = refusal.filter(|_| outcome.parameters.is_empty()) {
            return Err(error);
        }
        let maps = outcome.steps.iter().any(|(_, step)| matches!(step.action, Action::Map(_)));
        this.target = target.or((maps || outcome.is_for_cuda).then_some(Target::Cuda));
        (kernel.function, kernel.loops) = (outcome.function, outcome.loops);
        let entries = |all: Vec<(String, Value, usize)>| {
            all.into_iter().map(|(key, value, line)| (key, Node::of(value, &this.place(line))))
        };
        let map = |entries: Vec<(String, Node)>| Node { place: this.place(1), content: Content::Map(entries) };
        let own = [
            ("parameters".to_owned(), map(entries(outcome.parameters).collect())),
            ("recipe".to_owned(), Node::of(Value::Null, &this.place(1))),
        ];
        let root = map(own.into_iter().chain(entries(outcome.data)).collect());
        Ok((this, root))
    }

    fn place(&self, line: usize) -> Place {
        Place { file: self.path.display().to_string(), line }
    }

    pub fn instance(&self, values: &Map<String, Value>) -> Result<Instance> {
        let (outcome, refusal) = self.run(values)?;
        let (places, steps) = outcome.steps.into_iter().map(|(line, step)| (self.place(line), step)).unzip();
        refusal.map_or(Ok(Instance { steps, places }), Err)
    }

    fn run(&self, values: &Map<String, Value>) -> Result<(Outcome, Option<Error>)> {
        let run = || {
            let report = tempfile::NamedTempFile::new()?;
            let mut command = Command::new(std::env::current_exe()?);
            command
                .arg("script")
                .args(&self.options)
                .args(values.iter().map(|(name, value)| format!("--set={name}={value}")));
            command.arg("--report").arg(report.path()).arg("--").arg(&self.path);
            let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
            if !wait_for(PATIENCE, || !matches!(child.try_wait(), Ok(None))) {
                child.kill().and_then(|()| child.wait())?;
                anyhow::bail!("the script has not ended after {} s", PATIENCE.as_secs());
            }
            read_json(report.path())
                .ok_or_else(|| anyhow::anyhow!("the script could not be run; `tune script` says why"))
        };
        run().map_err(|error| Error::refused(format!("{error:#}")).at(self.place(1)))
    }
}
