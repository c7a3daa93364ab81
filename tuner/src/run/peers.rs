//! Builds the original with other compilers, and checks and times it on the same inputs as the candidates.

use super::summary::Peer;
use super::{Run, SLACK_SECONDS, UNTIMED_LIMIT_SECONDS};
use crate::kernel::compile;
use crate::worker::{Measurement, Reply, Request};
use anyhow::Result;
use loopsmith_reports::Outcome;
use std::process::Command;

/// A peer is stopped when it takes this many times as long as the fastest before it.
const TIMES_THE_FASTEST: f64 = 1.3;

impl Run<'_> {
    pub(super) fn measure_peers(&mut self) -> Result<Vec<Peer>> {
        let mut peers: Vec<Peer> = Vec::new();
        for (name, command) in self.limits.peers.clone() {
            let fastest = peers.iter().filter_map(|peer| peer.seconds).reduce(f64::min);
            let limit = fastest.map_or(UNTIMED_LIMIT_SECONDS, |seconds| TIMES_THE_FASTEST * seconds + SLACK_SECONDS);
            let (seconds, message) =
                self.measure_peer(&command, limit)?.map_or_else(|why| (None, Some(why)), |it| (it, None));
            peers.push(Peer { name, seconds, message });
        }
        Ok(peers)
    }

    /// The inner error says why the peer has no time.
    fn measure_peer(&mut self, command: &str, limit_seconds: f64) -> Result<Result<Option<f64>, String>> {
        let Some(source) = &self.preparation.peer_source else {
            return Ok(Err("a region cannot be compiled apart from its function".to_owned()));
        };
        let folder = tempfile::tempdir_in(&self.job.scratch)?;
        std::fs::write(folder.path().join("peer.c"), source)?;
        let mut shell = Command::new("timeout");
        shell.args([&UNTIMED_LIMIT_SECONDS.to_string(), "sh", "-c", command]).current_dir(folder.path());
        if let Err(error) = compile(&mut shell) {
            return Ok(Err(format!("{error:#}")));
        }
        let (library, tile_spans, best_seconds) = (Some(folder.path().join("peer.so")), Vec::new(), Default::default());
        let request =
            Measurement { library, tile_spans, limit_seconds, small_limit_seconds: limit_seconds, best_seconds };
        // The threads of another OpenMP library would go on spinning.
        self.runner.retire();
        Ok(match self.runner.ask(&Request::Measure(request), UNTIMED_LIMIT_SECONDS, Outcome::Runtime)? {
            Ok(Reply::Measured(measured)) => Ok(measured.map(|it| it.timing.seconds)),
            Ok(_) => unreachable!("a worker answers what it is asked"),
            Err(failure) => Err(format!("{}: {}", failure.outcome.name(), failure.error)),
        })
    }
}
