//! Builds the original with other compilers, and checks and times it on the same inputs as the candidates.

use super::{Run, SLACK_SECONDS, UNTIMED_LIMIT_SECONDS};
use crate::job::Job;
use crate::worker::{Failure, Measurement, Reply, Request, Worker};
use anyhow::Result;
use loopsmith_reports::{Outcome, Peer};
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::Path;

/// A peer is stopped when it takes this many times as long as the fastest before it.
const TIMES_THE_FASTEST: f64 = 1.3;

/// Peers are not bound to Loopsmith's rounding, and may be built with `-ffast-math`.
const LENIENCY: f64 = 1000.0;

const LIBRARY: &str = "peer.so";

/// The inner error says why a peer has no time.
type Verdict<T> = Result<Result<T, String>>;

fn explain(failure: Failure) -> String {
    format!("{}: {}", failure.outcome.name(), failure.error)
}

/// Returns the bytes of the library.
fn build(job: &Job, source: &str, command: &str, folder: &Path) -> Verdict<Vec<u8>> {
    std::fs::create_dir(folder)?;
    std::fs::write(folder.join("peer.c"), source)?;
    let request = Request::BuildPeer(folder.to_owned(), command.to_owned());
    let built = Worker::builder(job, None).ask(&request, UNTIMED_LIMIT_SECONDS, Outcome::Compile)?.map_err(explain);
    Ok(built.and_then(|_| std::fs::read(folder.join(LIBRARY)).map_err(|error| format!("{LIBRARY}: {error}"))))
}

impl Run<'_> {
    pub(super) fn measure_peers(&mut self) -> Result<Vec<Peer>> {
        let (job, commands, scratch) = (self.job, self.limits.peers.clone(), tempfile::tempdir_in(&self.job.scratch)?);
        let (source, folder) = (self.preparation.peer_source.clone(), |at: usize| scratch.path().join(at.to_string()));
        let build = |(at, (_, command)): (usize, &(String, String))| match &source {
            Some(source) => build(job, source, command, &folder(at)),
            None => Ok(Err("a region cannot be compiled apart from its function".to_owned())),
        };
        let built: Vec<_> = commands.par_iter().with_max_len(1).enumerate().map(build).collect::<Result<_>>()?;
        let (mut peers, mut by_library) = (Vec::<Peer>::new(), HashMap::new());
        for (at, ((name, _), library)) in commands.iter().zip(built).enumerate() {
            let fastest = peers.iter().filter_map(|peer| peer.seconds).reduce(f64::min);
            let limit = fastest
                .or(self.preparation.original_seconds)
                .map_or(UNTIMED_LIMIT_SECONDS, |seconds| TIMES_THE_FASTEST * seconds + SLACK_SECONDS);
            if let Some(new) = library.clone().ok().filter(|it| !by_library.contains_key(it)) {
                by_library.insert(new, self.measure_peer(&folder(at), limit)?);
            }
            let verdict = library.and_then(|it| by_library[&it].clone());
            peers.push(Peer { name: name.clone(), seconds: verdict.clone().ok().flatten(), message: verdict.err() });
        }
        Ok(peers)
    }

    fn measure_peer(&mut self, folder: &Path, limit_seconds: f64) -> Verdict<Option<f64>> {
        let request = Measurement {
            library: Some(folder.join(LIBRARY)),
            tile_spans: Vec::new(),
            limit_seconds,
            small_limit_seconds: limit_seconds,
            best_seconds: Default::default(),
            leniency: LENIENCY,
        };
        // The threads of another OpenMP library would go on spinning.
        self.runner.retire();
        let reply = self.runner.ask(&Request::Measure(request), UNTIMED_LIMIT_SECONDS, Outcome::Runtime)?;
        Ok(reply.map_err(explain).map(|reply| match reply {
            Reply::Measured(measured) => measured.map(|it| it.timing.seconds),
            _ => unreachable!("a worker answers what it is asked"),
        }))
    }
}
