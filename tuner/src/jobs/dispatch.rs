//! Writes one export for each kernel of a job file that has several sizes.

use super::JobFile;
use super::joining::{Signature, Variant, joined_c, joined_cuda};
use crate::output::{Output, write_all};
use crate::store::{BEST_CUDA, BEST_RECIPE, Standings, drop_in_name, note_inputs_of, summary_in};
use anyhow::Result;
use std::path::Path;

const FUNCTIONS_START: &[u8] = b"#pragma GCC diagnostic push";
const PROTOTYPE_START: &str = "__attribute__((__unused__)) static int loopsmith_";

impl Variant {
    /// `None` unless the run has a result that its summary describes. A kernel that is parameterised by hand has no
    /// recipe, and no guard to choose in.
    fn read(run: &Path) -> Option<Variant> {
        let (summary, standings) = (summary_in(run)?, Standings::read(run).ok()?);
        standings.leaders.first().filter(|(best, _)| *best < summary.trials && run.join(BEST_RECIPE).exists())?;
        let text = std::fs::read(run.join(drop_in_name(run))).ok()?;
        let start = text.windows(FUNCTIONS_START.len()).rposition(|part| part == FUNCTIONS_START);
        let drop_in = start.filter(|_| summary.winner.is_some()).map(|at| text.split_at(at));
        let drop_in = drop_in.map(|(own, rest)| (own.to_vec(), String::from_utf8_lossy(rest).replace("\r\n", "\n")));
        let cuda = drop_in.as_ref().and_then(|_| std::fs::read_to_string(run.join(BEST_CUDA)).ok());
        Some(Variant { summary, drop_in, cuda })
    }
}

/// Writes `FAMILY.c`, and for CUDA `FAMILY.cu`, for each kernel and target that is listed with several sizes.
pub fn export_dispatchers(file: &JobFile, path: &Path) -> Result<()> {
    for family in file.runs.chunk_by(|a, b| a.family == b.family).filter(|family| family.len() > 1) {
        let results = family.iter().filter_map(|run| Some((Variant::read(&path.join(&run.name))?, &run.name)));
        let (variants, names): (Vec<Variant>, Vec<&String>) = results.unzip();
        names.iter().for_each(|name| note_inputs_of(&path.join(name)));
        let Some(best) = names.first().map(|name| path.join(name)).map(|run| run.join(drop_in_name(&run))) else {
            continue;
        };
        let output = path.join(format!("{}.{}", family[0].family, best.extension().unwrap_or_default().display()));
        let mut user_texts = variants.iter().filter_map(|variant| Some(&variant.drop_in.as_ref()?.0));
        let Some(user_text) = user_texts.next() else {
            // The original has won at every size that has a result.
            Output::implied(&output, &std::fs::read(best)?).write()?;
            continue;
        };
        if user_texts.any(|other| other != user_text) {
            eprintln!("note: {} is not written, since the runs had different sources or flags", output.display());
            continue;
        }
        let top = String::from_utf8_lossy(user_text);
        let guards: Vec<_> = top
            .lines()
            .filter(|it| it.starts_with(PROTOTYPE_START) && it.ends_with(");"))
            .filter_map(Signature::in_line)
            .collect();
        let (c, cuda) = (joined_c(&variants, user_text, &guards), joined_cuda(&variants, &guards));
        let kernels = cuda.iter().map(|cuda| Output::implied(&output.with_extension("cu"), cuda.as_bytes()));
        write_all(&Vec::from_iter(kernels.chain([Output::implied(&output, &c)])))?;
    }
    Ok(())
}
