//! From C text to regions, each with its model.
//!
//! `source` and `unit` run the preprocessor, `reading` gets clang's tree, and `regions` walks that for runs of loops.
//! `region` turns one run into a model, through `lower` and `raise`, and `binding` ties the model to the user's text.

mod attributes;
mod binding;
mod configuration;
mod cpp;
mod edition;
mod headers;
mod liveness;
mod lower;
mod macros;
mod openmp;
mod original;
mod prototypes;
mod raise;
mod reading;
mod region;
mod regions;
mod site;
mod source;
mod tokens;
mod unit;
mod written;

pub use cpp::{CppSite, Library, Probe};
pub use edition::Edition;
pub use headers::FileReader;
pub use openmp::Sharing;
pub use raise::{MAX_MAGNITUDE, Sizes, delinearize, in_range, raise_statement};
pub use reading::Reader;
pub use source::MAX_BYTES;
pub use tokens::BYTE_ORDER_MARK;
pub use unit::Preprocessor;

use crate::math::{Index, Name, Names};
use crate::model::Model;
use crate::syntax::Language;
use crate::{Place, Result};
use std::ops::Range;

/// A C or C++ file, analysed.
pub struct Program {
    pub language: Language,
    pub source: Vec<u8>,
    /// The text after preprocessing.
    pub expanded: String,
    pub regions: Vec<Region>,
    /// The loops that are left as they are, each with its place and the reason.
    pub notes: Vec<String>,
    pub has_main: bool,
    /// Pragmas choose its regions.
    pub has_marks: bool,
    pub(crate) prototypes: prototypes::Prototypes,
}

#[derive(Clone)]
pub struct Region {
    /// `R0`, `R1`… in the order of the file.
    pub name: String,
    pub function: String,
    /// If other files may have a function of the same name, what tells this file from them.
    pub file_tag: Option<String>,
    pub place: Place,
    /// The bytes of the file that an export replaces.
    pub span: Range<usize>,
    /// Their start is under an `#if` that their end is not.
    pub starts_conditionally: bool,
    pub model: Model,
    /// The positions of the model's arguments, those that are variables first and in the order of their declarations.
    pub declared_order: Vec<usize>,
    /// C tests at the place of the region, true if its types and macros are those that were analysed.
    pub static_tests: Vec<String>,
    /// Likewise, of the macros before the first line of the file.
    pub opening_tests: Vec<String>,
    pub cpp: CppSite,
    pub sharing: Sharing,
    /// Steps that put threads on the loops which the text shares out with OpenMP.
    pub own_threading: Vec<crate::recipe::Step>,
    /// The values of its integer variables, if the file shows that they are the same in every call.
    pub settled_sizes: Option<crate::math::Values>,
    /// It stands in for the region of this name, on the arrays that an inspector has built.
    pub is_executor: bool,
    /// Its counted loops, in the order of the text.
    pub counters: Vec<SpeltCounter>,
    /// The region's own text as a function of its arguments, where it can be lifted out of its function.
    pub original: Option<Original>,
    pub swaps: Option<Swaps>,
    pub(crate) normal_forms: crate::normalise::NormalForms,
}

/// Generated code swaps no pointers, so the call in an export does what is left of that.
#[derive(Clone)]
pub struct Swaps {
    /// How many turns the region takes beyond whole cycles.
    pub phase: Index,
    /// For each phase from 1: the C of each pointer, and of its new value.
    pub states: Vec<Vec<(String, String)>>,
    /// For each phase from 1: the containers to swap after that, in order.
    pub exchanges: Vec<Vec<(String, String)>>,
}

/// Where to look for regions.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    /// The only functions to search, with commas between them.
    pub function: Option<&'a str>,
    /// Each of these, if there are any, is a region: the first and the last of the function's outermost loops, from 0.
    pub loops: &'a [[usize; 2]],
    pub edition: Edition,
}

/// The user's file, with what the preprocessor and clang make of it.
struct Translation {
    source: source::Source,
    unit: unit::Unit,
    tree: crate::syntax::Tree,
}

/// How the text moves a loop's counter, which in the model goes in steps of 1.
#[derive(Clone)]
pub struct SpeltCounter {
    pub name: Name,
    pub line: usize,
    /// In terms of the model's counters, and negated if it counts down.
    pub value: Index,
}

/// A C function body, and the declarations that it needs at file scope.
#[derive(Clone)]
pub struct Original {
    pub declarations: String,
    /// Refers to the arguments by their generated names.
    pub body: String,
    pub marked: Marked,
    /// The arrays that it writes. The model may use private copies in place of some.
    pub written: Names,
    /// It repeats the length of an array's rows in a type, so they cannot be padded.
    pub restates_extents: bool,
}

/// The same in the form that polyhedral compilers do best on.
#[derive(Clone)]
pub struct Marked {
    /// Without those of system headers.
    pub declarations: String,
    /// For each array, a restricted parameter and its value.
    pub parameters: Vec<(String, String)>,
    /// With the region between `scop` pragmas.
    pub body: String,
}

impl Region {
    /// The size of the widest element that the region touches.
    pub fn element_bytes(&self) -> i64 {
        let arrays = self.model.arrays.values().filter(|array| array.rank() > 0 && array.is_outside());
        arrays.map(|array| array.element.bytes()).max().unwrap_or(8)
    }

    pub fn has_16_bit_floats(&self) -> bool {
        self.model.arrays.values().any(|array| array.element.is_half())
    }

    pub fn statement_count(&self) -> usize {
        self.model.statements.len()
    }
}

impl Program {
    /// Stands for the last loop of a function, in [`Choice::loops`].
    pub const LAST_LOOP: usize = u32::MAX as usize;

    /// Refuses a file that is too large, too deeply nested or not text, without running the preprocessor.
    pub fn check_limits(file: &str, bytes: &[u8]) -> Result<()> {
        source::Source::new(file, bytes.to_vec()).map(drop)
    }

    /// The tokens of the regions as they are written, which comments and layout do not change.
    pub fn region_text(&self) -> String {
        let spelt = |text: &[u8]| Vec::from_iter(tokens::tokenize(text).iter().map(|it| it.text(text).into_owned()));
        let all = self.regions.iter().flat_map(|region| spelt(&self.source[region.span.clone()]));
        all.collect::<Vec<_>>().join(" ").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// `bytes` must be valid C. Headers are searched if `choice` names a function in one, or if the file itself has
    /// regions in `main` at most.
    pub fn parse(
        file: &str,
        bytes: Vec<u8>,
        choice: Choice,
        preprocess: Preprocessor,
        reader: Reader,
        read_file: FileReader,
    ) -> Result<Program> {
        let translate = |source: source::Source| {
            let mut unit = unit::Unit::new(&source, preprocess)?;
            unit.written = written::Written::new(&source, &unit, read_file);
            headers::check_included_once(&source, &unit)?;
            let tree = reading::read(&unit, reader)?;
            Ok(Translation { source, unit, tree })
        };
        let own = translate(source::Source::new(file, bytes)?)?;
        let program = Program::of(&own, choice);
        let outside_main = |program: &Program| program.regions.iter().any(|region| region.function != "main");
        if choice.edition == Edition::First
            || program.as_ref().is_ok_and(|it| choice.function.is_some() || outside_main(it))
        {
            return program;
        }
        let mut whole = own;
        while let Some(source) =
            headers::with_next_header(&whole.source, &whole.unit, &whole.tree, choice.function, read_file)?
        {
            whole = match translate(source) {
                Err(_) if program.is_ok() => return program,
                other => other?,
            };
        }
        if whole.source.headers.is_empty() {
            return program;
        }
        match Program::of(&whole, choice) {
            Ok(wider) if outside_main(&wider) => Ok(wider),
            Err(error) if program.is_err() => Err(error),
            _ => program,
        }
    }

    fn of(Translation { source, unit, tree }: &Translation, choice: Choice) -> Result<Program> {
        let mut found = match choice.loops {
            [] => regions::find(source, unit, tree, choice)?,
            _ => regions::select(source, unit, tree, choice)?,
        };
        let has_main = tree.functions.iter().any(|it| it.name == "main" && unit.in_main_file(tree[it.body].span.start));
        // C++ has its functions declared in the user's own headers, with their namespaces and classes.
        let prototypes = if tree.is_cpp() { Default::default() } else { prototypes::of(source, unit, tree) };
        let is_internal = |name: &str| tree.functions.iter().any(|it| it.name == name && it.is_internal);
        for region in found.regions.iter_mut().filter(|region| is_internal(&region.function)) {
            region.file_tag = Some(prototypes.file_tag(&source.bytes));
        }
        Ok(Program {
            language: tree.language,
            prototypes,
            source: source.bytes.clone(),
            expanded: unit.text.clone(),
            regions: found.regions,
            notes: found.notes,
            has_main,
            has_marks: found.has_marks,
        })
    }
}
