//! Rewrites a region's statements into the spelling that plans know best: its normal form.
//!
//! A rewrite is one file, whose `rewrite` changes the first place that it can, or gives `None`. It keeps the order of
//! the dependent instances, and touches no element of the caller's that the original does not.
//!
//! Resolved recipes name the statements and the loops of normal forms. So once a rewrite is released it must go on
//! doing the same, and what it should do besides needs a new name.

mod accumulators;
mod copy_back;
mod edges;
mod end_tests;
mod flat_loops;
mod local_copies;
mod loops;
mod matrices;
mod padding;
mod panels;
mod parity;
mod partial_sums;
mod raising;
mod row_swaps;
mod scalars;
mod scales;
mod short_loops;
mod simplify;
mod snapshots;
mod temporaries;
mod tiling;
mod unit_strides;
mod unrolling;
mod unsigned_tests;
mod wraps;
mod written_out;

use crate::frontend::Region;
use crate::legality::Rules;
use crate::model::Model;
use crate::recipe::{Recipe, Rewrite, Target};
use crate::schedule::Schedule;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

/// No rewrite is made in a region with more statements than this, or that would have more. Planning takes a time that
/// grows with their square.
const MAX_STATEMENTS: usize = 48;

/// The rewrites that a plan tries, in order. Some come twice, since others uncover more work for them.
const ORDER: &[Rewrite] = &[
    Rewrite::UnsignedTests,
    Rewrite::FlatLoops,
    Rewrite::Wraps,
    Rewrite::UnitStrides,
    Rewrite::EndTests,
    Rewrite::LocalCopies,
    Rewrite::Temporaries,
    Rewrite::WrittenOut,
    Rewrite::PartialSums,
    Rewrite::Accumulators,
    Rewrite::Unrolling,
    Rewrite::Tiling,
    Rewrite::Signs,
    Rewrite::Scales,
    Rewrite::Matrices,
    Rewrite::Padding,
    Rewrite::ShortLoops,
    Rewrite::Parity,
    Rewrite::CopyBack,
    Rewrite::Edges,
    Rewrite::Temporaries,
    Rewrite::RowSwaps,
    Rewrite::Snapshots,
];

/// A region after some rewrites.
pub struct NormalForm {
    /// It has the same name and arguments as the user's, and another model.
    pub region: Region,
    /// Those that changed something, in order.
    pub rewrites: Vec<Rewrite>,
}

/// The normal forms of one region, by the rewrites that were asked for. Models remember their dependences, so all
/// candidates of a search should share them.
#[derive(Clone, Default)]
pub struct NormalForms(RefCell<BTreeMap<Vec<Rewrite>, Rc<NormalForm>>>);

impl Rewrite {
    fn apply_once(&self, model: &Model) -> Option<Model> {
        match self {
            Rewrite::Temporaries => temporaries::rewrite(model),
            Rewrite::Accumulators => accumulators::rewrite(model),
            Rewrite::PartialSums => partial_sums::rewrite(model),
            Rewrite::Unrolling => unrolling::rewrite(model),
            Rewrite::Tiling => tiling::rewrite(model),
            Rewrite::FlatLoops => flat_loops::rewrite(model),
            Rewrite::Wraps => wraps::rewrite(model),
            Rewrite::UnitStrides => unit_strides::rewrite(model),
            Rewrite::EndTests => end_tests::rewrite(model),
            Rewrite::LocalCopies => local_copies::rewrite(model),
            Rewrite::Matrices => matrices::rewrite(model),
            Rewrite::Padding => padding::rewrite(model),
            Rewrite::UnsignedTests => unsigned_tests::rewrite(model),
            Rewrite::WrittenOut => written_out::rewrite(model),
            Rewrite::Signs => scales::rewrite(model, false),
            Rewrite::Scales => scales::rewrite(model, true),
            Rewrite::ShortLoops => short_loops::rewrite(model),
            Rewrite::Parity => parity::rewrite(model),
            Rewrite::CopyBack => copy_back::rewrite(model),
            Rewrite::Edges => edges::rewrite(model),
            Rewrite::RowSwaps => row_swaps::rewrite(model),
            Rewrite::Snapshots => snapshots::rewrite(model),
        }
    }

    /// Makes the rewrite wherever it can. `None` if that is nowhere.
    fn apply(&self, model: &Model) -> Option<Model> {
        let mut result = None;
        while let Some(mut next) = self.apply_once(result.as_ref().unwrap_or(model)) {
            if next.statements.len() > MAX_STATEMENTS || !keeps_same_arrays(model, &next) {
                break;
            }
            loops::renumber(&mut next.statements);
            result = Some(next);
        }
        result
    }

    fn suits(&self, recipe: &Recipe) -> bool {
        let target = recipe.target;
        match self {
            // A test costs a GPU's thread less than more kernels would, and a GPU has no plan in blocks.
            Rewrite::Edges | Rewrite::Padding | Rewrite::UnitStrides => target == Target::Cpu,
            Rewrite::Matrices | Rewrite::RowSwaps | Rewrite::Snapshots => target == Target::Cpu,
            Rewrite::Signs => target == Target::Cuda,
            // It rounds in another way than any order of the sum does, so the user must have asked for less precision.
            Rewrite::Scales => target == Target::Cuda && recipe.precision.is_some(),
            _ => true,
        }
    }
}

impl Region {
    /// What a `plan` works on if it is the region's first step. Without any rewrites, that is the region as written.
    /// The steps of `recipe` do not count.
    pub fn normalised(&self, recipe: &Recipe) -> Rc<NormalForm> {
        let is_wanted = |rewrite: &&Rewrite| rewrite.suits(recipe) && !(recipe.exact && rewrite.changes_sums());
        self.rewritten(&Vec::from_iter(ORDER.iter().filter(is_wanted).cloned()))
    }

    /// The form that inputs are made and captured for. Where the text divides a counter, only this one tells how far the
    /// subscripts reach without running them.
    pub(crate) fn with_known_reach(&self) -> Rc<NormalForm> {
        self.rewritten(if self.model.inspector.is_some() { &[Rewrite::FlatLoops, Rewrite::Wraps] } else { &[] })
    }

    /// The region after each of `asked` in turn.
    pub(crate) fn rewritten(&self, asked: &[Rewrite]) -> Rc<NormalForm> {
        if let Some(known) = self.normal_forms.0.borrow().get(asked) {
            return known.clone();
        }
        let (mut model, mut rewrites) = (self.model.clone(), Vec::new());
        // Loops whose bounds come from data are left for the `sparse` step.
        if model.statements.len() <= MAX_STATEMENTS && model.draft.is_none() {
            for rewrite in asked {
                if let Some(next) = rewrite.apply(&model) {
                    model = next;
                    rewrites.push(rewrite.clone());
                }
            }
        }
        if !rewrites.is_empty() {
            name_pieces(&mut model);
            model.limit_same_arrays(&self.model);
        }
        let region = Region { model, normal_forms: NormalForms::default(), ..self.clone() };
        let mut known = self.normal_forms.0.borrow_mut();
        let form = known.entry(rewrites.clone()).or_insert_with(|| Rc::new(NormalForm { region, rewrites })).clone();
        known.insert(asked.to_vec(), form.clone());
        form
    }
}

/// Whether the `leaves` of another schedule for `model` keep the order of all dependent instances, in sums too.
fn is_legal(model: &Model, schedule: &Schedule, leaves: Range<usize>) -> bool {
    Rules { model, target: Target::Cpu, exact: true }.check_dependences(schedule, leaves).is_ok()
}

/// Whether callers that pass one array for two arguments still get generated code.
fn keeps_same_arrays(before: &Model, after: &Model) -> bool {
    let is_kept =
        |written: &str, read: &str| after.same_arrays().iter().any(|it| it.written == written && it.read == read);
    before.same_arrays().iter().all(|pair| pair.needs_copy || is_kept(&pair.written, &pair.read))
}

/// Adds letters to the names of the statements that come from one, so that `in: S3` still selects them all.
fn name_pieces(model: &mut Model) {
    let names: Vec<String> = model.statements.iter().map(|statement| statement.name.clone()).collect();
    for (at, statement) in model.statements.iter_mut().enumerate() {
        let count = |among: &[String]| among.iter().filter(|name| **name == names[at]).count();
        let (number, pieces) = (count(&names[..at]), count(&names));
        let letter = |number: usize| char::from(b'a' + (number % 26) as u8);
        if pieces > 26 {
            statement.name.push(letter(number / 26));
        }
        if pieces > 1 {
            statement.name.push(letter(number));
        }
    }
}
