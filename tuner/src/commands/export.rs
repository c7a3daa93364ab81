//! `tune export`.

use super::regenerate::{self, Trusted, Variant};
use crate::cli::{Export, Format};
use crate::output::{Output, write_all};
use crate::report::tables;
use crate::scratch::Scratch;
use crate::store::{BEST_CUDA, BEST_HEADER, BEST_RECIPE, Manifest, drop_in_name, note_inputs_of};
use crate::{recipe_file, script};
use anyhow::Result;
use loopsmith_engine::{Target, ppcg_sizes, refuse};
use std::cell::OnceCell;
use std::io::IsTerminal;
use std::path::{PathBuf, absolute};

pub fn run(arguments: &Export) -> Result<()> {
    Manifest::read(&arguments.directory)?;
    if matches!(arguments.format, Format::Parquet) && arguments.output.is_none() && std::io::stdout().is_terminal() {
        refuse!("Parquet is binary, and is not written to a terminal; add `-o trials.parquet`, or redirect the output");
    }
    note_inputs_of(&arguments.directory);
    // Generating code again changes the working directory.
    let [output, header] = [&arguments.output, &arguments.header].map(|path| path.as_ref().map(absolute).transpose());
    let trial = arguments.trial.map(|number| Scratch::new().map(|scratch| (number as usize, scratch))).transpose()?;
    let trusted = Trusted::new(&arguments.cc, arguments.space.as_deref())?;
    let choice = Choice { directory: absolute(&arguments.directory)?, trusted, trial, variant: OnceCell::new() };
    let bytes = choice.bytes(arguments.format)?;
    let header = header?.map(|path| choice.bytes(Format::Header).map(|text| (path, text))).transpose()?;
    let mut outputs = Vec::from_iter(header.iter().map(|(path, text)| Output::header(path, text)));
    let output = output?;
    outputs.extend(output.iter().map(|path| Output::typed(path, &bytes)));
    write_all(&outputs)?;
    if output.is_none() { super::print(&bytes) } else { Ok(()) }
}

/// A trial of a run, or else its winner.
struct Choice {
    directory: PathBuf,
    trusted: Trusted,
    /// With the folder that its setup needs.
    trial: Option<(usize, Scratch)>,
    variant: OnceCell<Variant>,
}

impl Choice {
    fn bytes(&self, format: Format) -> Result<Vec<u8>> {
        let has = |name: &str| self.directory.join(name).exists();
        match (format, &self.trial) {
            (Format::Csv | Format::Parquet | Format::T4, Some(_)) => {
                refuse!("a table has all trials; leave --trial out")
            }
            (Format::Csv, None) => tables::csv(&self.directory),
            (Format::Parquet, None) => tables::parquet(&self.directory),
            (Format::T4, None) => tables::t4(&self.directory),
            (Format::C, None) => self.stored(drop_in_name(&self.directory)),
            (Format::Cuda, None) => self.stored(BEST_CUDA),
            (Format::Recipe, None) => self.stored(BEST_RECIPE),
            (Format::Header, None) if has(BEST_HEADER) || !has(BEST_RECIPE) => self.stored(BEST_HEADER),
            (Format::Ppcg, None) => {
                self.stored(BEST_CUDA)?;
                Ok((ppcg_sizes(&recipe_file::load(&self.directory.join(BEST_RECIPE))?.steps)? + "\n").into())
            }
            _ => self.variant()?.bytes(format),
        }
    }

    fn stored(&self, name: &str) -> Result<Vec<u8>> {
        if !self.directory.join(name).exists() {
            let causes = "no candidate has passed yet, or the run is for another target or kind of kernel";
            refuse!("{} has no {name}: {causes}", self.directory.display());
        }
        Ok(std::fs::read(self.directory.join(name))?)
    }

    fn variant(&self) -> Result<&Variant> {
        if let Some(variant) = self.variant.get() {
            return Ok(variant);
        }
        let variant = match &self.trial {
            Some((number, scratch)) => regenerate::trial(&self.directory, *number, &self.trusted, scratch)?,
            None => self.stored(BEST_RECIPE).and_then(|_| regenerate::winner(&self.directory, &self.trusted))?,
        };
        Ok(self.variant.get_or_init(|| variant))
    }
}

impl Variant {
    fn bytes(&self, format: Format) -> Result<Vec<u8>> {
        let (code, recipe) = (&self.generated.code, &self.generated.recipe);
        Ok(match (format, &code.cuda) {
            (Format::C, _) if !code.drop_in.is_empty() => code.drop_in.clone(),
            (Format::Cuda, Some(cuda)) => cuda.export.clone().into(),
            (Format::Cuda | Format::Ppcg, _) if recipe.target == Target::Cpu => refuse!("the run is for the CPU"),
            _ if self.is_by_hand => refuse!("a kernel that is parameterised by hand has only its own file to export"),
            (Format::Header, _) => code.header.clone().into(),
            (Format::Chill, _) => script::export::text(&self.kernel, recipe, self.machine)?.into(),
            (Format::Ppcg, _) => (ppcg_sizes(&recipe.steps)? + "\n").into(),
            _ => recipe_file::to_text(recipe, &self.kernel, &self.origin).into(),
        })
    }
}
