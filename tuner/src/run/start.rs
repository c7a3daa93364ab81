//! Records what is known before any trial, so that a page can be made at any time, and without the user's files.

use super::Run;
use crate::files::read_input;
use crate::space;
use crate::store::{Roster, Start};
use anyhow::Result;
use loopsmith_engine::MAX_BYTES;
use loopsmith_reports::{Part, SourceFile, Spread, Subject};
use loopsmith_search::Domain;

impl Run<'_> {
    pub(super) fn record_start(&mut self) -> Result<()> {
        let path = &self.directory.path;
        self.roofline = self.measure_roofline()?.or_else(|| Start::read(path)?.summary.roofline);
        let original = Vec::from_iter(self.preparation.original_seconds.filter(|_| !self.job.check_only));
        let start = Start { subject: self.subject()?, summary: self.summary(None, Spread::of(original), None, None)? };
        start.write(path, &Roster::lock(path)?)
    }

    fn subject(&self) -> Result<Subject> {
        // The region of a kernel that is parameterised by hand is only a stand-in.
        let (job, regions) = (self.job, if self.job.by_hand.is_some() { &[][..] } else { &self.job.regions });
        let part = |part: &space::Part| Part {
            regions: regions.iter().map(|it| it.name.clone()).filter(|name| part.names.contains(name)).collect(),
            parameters: part.points.parameters().iter().map(|it| it.name.clone()).collect(),
        };
        let (file, text) = match &job.by_hand {
            Some(own) => (&own.file, own.source.clone()),
            None => (&job.kernel.file, String::from_utf8_lossy(&read_input(&job.kernel.file, MAX_BYTES)?).into_owned()),
        };
        let lines = regions.iter().map(|it| it.place.line).collect();
        let functions = if job.by_hand.is_some() { Vec::new() } else { job.origin.functions.clone() };
        let original = SourceFile { name: file.display().to_string(), text };
        let parts = self.proposals.parts().map(part).collect();
        Ok(Subject { functions, original, lines, parts, meanings: self.space.meanings.clone() })
    }
}
