//! Compiles the code whose results are the right ones: each region's original, or a faster stand-in for it.
//!
//! Each comes with a probe, which is the same code as `probe` needs it: with its math functions shaken, and with
//! nothing fused, since a candidate may round where the original has fused.

use super::probe::Probe;
use super::{Entry, path};
use crate::job::{Job, Processor};
use crate::machine::cores;
use anyhow::Result;
use loopsmith_engine::syntax::Language;
use loopsmith_engine::{Action, Interface, Plan, Program, Recipe, Role, Step, Target, Values};
use loopsmith_engine::{UNFUSED, original_source, shaken_math};
use rayon::prelude::*;
use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Fewer originals than this are compiled one by one.
const WORTH_A_BATCH: usize = 4;

#[derive(Clone, Copy)]
pub enum Reference {
    Original,
    /// A conservative plan, with the rounding of the original.
    StandIn,
    /// The probe of that, which is compiled only when it is needed.
    StandInProbe,
}

/// The C for one library and for its probe.
struct Source {
    plain: String,
    probed: String,
    exact: bool,
}

impl Reference {
    /// The files of the library and of its probe.
    fn files(self, job: &Job, region: &Interface) -> [PathBuf; 2] {
        let name = match self {
            Reference::Original => "original",
            Reference::StandIn => "stand-in",
            Reference::StandInProbe => "probed-stand-in",
        };
        [format!("{name}.so"), format!("{name}-probe.so")].map(|file| path(job, region, &file))
    }

    pub fn is_compiled(self, job: &Job, region: &Interface) -> bool {
        self.files(job, region)[0].exists()
    }

    /// The entry point, and the probe unless results must be equal.
    pub fn load(self, job: &Job, region: &Interface) -> Result<(Entry, Option<Probe>)> {
        let [plain, own] = self.files(job, region);
        let plain = Entry::library(&plain)?;
        let probing = if own.exists() { Entry::library(&own)? } else { plain };
        let probe = Probe::find(probing, region, job.by_hand.is_none() || job.processor == Processor::Cpu)?;
        Ok((Entry::find(plain, region)?, has_tolerances(job, region).then_some(probe)))
    }
}

impl Source {
    /// Compiles it as the original of `region`.
    fn compile(&self, job: &Job, region: &Interface) -> Result<()> {
        let [plain, probe] = Reference::Original.files(job, region);
        let shaking = shaken_math(region);
        let compile_probe = || {
            if !has_tolerances(job, region) || job.by_hand.is_some() || (self.exact && shaking.is_empty()) {
                return Ok(());
            }
            job.toolchain().compile_generated(&format!("{shaking}{}", self.probed), true, &["-O3", "-shared"], &probe)
        };
        let compile_plain = || job.toolchain().compile_generated(&self.plain, self.exact, &["-O3", "-shared"], &plain);
        let (first, second) = rayon::join(compile_plain, compile_probe);
        let compiled = first.and(second);
        if compiled.is_err() {
            let _ = (std::fs::remove_file(plain), std::fs::remove_file(probe));
        }
        compiled
    }
}

pub fn has_tolerances(job: &Job, region: &Interface) -> bool {
    !job.blank.exact || (job.processor == Processor::Gpu && region.calls_inexact_math())
}

/// The engine's own CPU code for `steps`.
fn variant_source(job: &Job, program: &Program, steps: Vec<Step>, exact: bool) -> Result<String> {
    let recipe = Recipe { target: Target::Cpu, exact, steps, ..Recipe::default() };
    Ok(program.generate(&recipe, job.machine)?.code.harness)
}

/// The region's translation with threads on the loops that its text shares out, as far as that is legal. Against a
/// sequential one, a candidate could win that is slower than the user's own OpenMP.
fn threaded_translation(job: &Job, program: &Program, region: usize) -> Option<String> {
    let text = |steps: Vec<Step>| variant_source(job, program, steps, job.blank.exact).ok();
    let mut steps = program.regions[region].own_threading.clone();
    if steps.is_empty() {
        return None;
    }
    text(steps.clone()).or_else(|| {
        steps.retain(|step| text(vec![step.clone()]).is_some());
        text(steps)
    })
}

/// The region's own text as a C file, if it can be lifted out of its function and may be run.
fn own_text(job: &Job, program: &Program, region: usize, sizes: &Values) -> Option<String> {
    if !job.trusts_text {
        return None;
    }
    original_source(&program.regions[region], &constants(&job.regions[region], sizes))
}

/// The sizes that are constants in the user's program.
fn constants(interface: &Interface, sizes: &Values) -> Values {
    let mut known = Values::new();
    for argument in &interface.arguments {
        if let Role::Integer { guess: Some(guess), .. } | Role::Extent { guess: Some(guess), .. } = &argument.role
            && guess.evaluate(&known).is_some()
            && let Some(size) = sizes.get(&argument.name)
        {
            known.insert(argument.name.clone(), *size);
        }
    }
    known
}

/// Compiles the original for the full `sizes`. Returns whether the engine's translation has to stand for its text.
pub fn compile_original(job: &Job, program: &Program, region: usize, sizes: &Values) -> Result<bool> {
    let interface = &job.regions[region];
    let compile = |plain: String, probed: String, exact: bool| Source { plain, probed, exact }.compile(job, interface);
    let sequential = || variant_source(job, program, Vec::new(), true);
    if let Some(text) = own_text(job, program, region, sizes) {
        // Shaking renames the math functions, which the headers of C++ cannot bear.
        let resists = program.language == Language::Cpp && !shaken_math(interface).is_empty();
        let probed = if resists { sequential()? } else { text.clone() };
        match compile(text, probed, job.blank.exact) {
            Ok(()) => return Ok(false),
            Err(error) if job.by_hand.is_some() => return Err(error),
            Err(_) => {}
        }
    }
    let sequential = sequential()?;
    match threaded_translation(job, program, region) {
        Some(text) => compile(text, sequential, job.blank.exact)?,
        None => compile(sequential.clone(), sequential, true)?,
    }
    Ok(true)
}

/// Compiles the stand-in or its probe, unless that has been done. `program` is called only for the first of the two.
pub fn compile_stand_in<P: Borrow<Program>>(
    which: Reference,
    job: &Job,
    region: &Interface,
    program: impl FnOnce() -> Result<P>,
) -> Result<()> {
    if which.is_compiled(job, region) {
        return Ok(());
    }
    let kept = path(job, region, "stand-in.txt");
    if !kept.exists() {
        let plan = Step { action: Action::Plan(Box::new(Plan::conservative())), within: vec![region.name.clone()] };
        std::fs::write(&kept, variant_source(job, program()?.borrow(), vec![plan], true)?)?;
    }
    let (unfused, [library, _]) = (std::fs::read_to_string(kept)?, which.files(job, region));
    let (text, exact) = match which {
        Reference::StandInProbe => (shaken_math(region) + &unfused, true),
        _ if job.blank.exact => (unfused, true),
        // It fuses as the original does, so that its probe shows what fusing can change.
        _ => (unfused.replace(UNFUSED, ""), false),
    };
    job.toolchain().compile_generated(&text, exact, &["-shared"], &library)
}

/// Compiles the originals of many `regions`, each given with its full sizes, in a few files, since starting the compiler
/// takes longer than a small nest. Returns those for which that has worked.
pub fn compile_in_batches(job: &Job, program: &Program, regions: &[(usize, Values)]) -> Vec<usize> {
    // Those that need the same declarations can share a file.
    let mut kinds: BTreeMap<&str, Vec<(usize, String)>> = BTreeMap::new();
    for (at, sizes) in regions {
        let interface = &job.regions[*at];
        if let Some(original) = &program.regions[*at].original
            && let Some(text) = own_text(job, program, *at, sizes)
            && let Some(functions) = text.strip_prefix(&original.declarations)
            && !interface.calls_inexact_math()
        {
            kinds.entry(&original.declarations).or_default().push((*at, functions.to_owned()));
        }
    }
    let mut batches = Vec::new();
    for (declarations, members) in kinds.iter().filter(|(_, members)| members.len() >= WORTH_A_BATCH) {
        for batch in members.chunks(members.len().div_ceil(cores()).max(WORTH_A_BATCH)) {
            let text = batch.iter().fold(declarations.to_string(), |text, (_, functions)| text + functions);
            let source = Source { plain: text.clone(), probed: text, exact: job.blank.exact };
            batches.push((Vec::from_iter(batch.iter().map(|(at, _)| *at)), source));
        }
    }
    let compiled = batches.into_par_iter().filter(|(regions, source)| compile_batch(job, regions, source).is_ok());
    compiled.flat_map(|(regions, _)| regions).collect()
}

/// The libraries are those of the first region, and the others get links to them.
fn compile_batch(job: &Job, regions: &[usize], source: &Source) -> Result<()> {
    let files = |at: &usize| Reference::Original.files(job, &job.regions[*at]);
    regions.iter().flat_map(files).for_each(|file| _ = std::fs::remove_file(file));
    source.compile(job, &job.regions[regions[0]])?;
    for (shared, own) in regions[1..].iter().flat_map(|at| files(&regions[0]).into_iter().zip(files(at))) {
        if shared.exists() {
            std::os::unix::fs::symlink(shared.canonicalize()?, own)?;
        }
    }
    Ok(())
}
