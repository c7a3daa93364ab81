//! From C text to regions, each with its model.
//!
//! `source` and `unit` run the preprocessor, `parse` builds the syntax tree, and `regions` walks it for runs of loops.
//! `region` turns one run into a model, through `lower` and `raise`, and `binding` ties the model to the user's text.

mod binding;
mod constants;
mod ctype;
mod liveness;
mod lower;
mod macros;
mod original;
mod parse;
mod raise;
mod region;
mod regions;
mod scope;
mod source;
mod tokens;
mod unit;

pub use raise::MAX_MAGNITUDE;
pub use source::MAX_BYTES;
pub use tokens::BYTE_ORDER_MARK;
pub use unit::Preprocessor;

use crate::model::Model;
use crate::{Place, Result};
use std::ops::Range;

/// A C file, analysed.
pub struct Program {
    pub source: Vec<u8>,
    /// The text after preprocessing.
    pub expanded: String,
    pub regions: Vec<Region>,
    /// The loops that are left as they are, each with its place and the reason.
    pub notes: Vec<String>,
    pub has_main: bool,
}

pub struct Region {
    /// `R0`, `R1`… in the order of the file.
    pub name: String,
    pub function: String,
    pub place: Place,
    /// The bytes of the file that an export replaces.
    pub span: Range<usize>,
    pub model: Model,
    /// The positions of the model's arguments, those that are variables first and in the order of their declarations.
    pub declared_order: Vec<usize>,
    /// C tests at the place of the region, true if its types and macros are those that were analysed.
    pub static_tests: Vec<String>,
    /// The region's own text as a function of its arguments, where it can be lifted out of its function.
    pub original: Option<Original>,
}

/// A C function body, and the declarations that it needs at file scope.
pub struct Original {
    pub declarations: String,
    /// Refers to the arguments by their generated names.
    pub body: String,
    pub marked: Marked,
}

/// The same in the form that polyhedral compilers do best on.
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

    pub fn statement_count(&self) -> usize {
        self.model.statements.len()
    }
}

impl Program {
    /// Refuses a file that is too large, too deeply nested or not text, without running the preprocessor.
    pub fn check_limits(file: &str, bytes: &[u8]) -> Result<()> {
        source::Source::new(file, bytes.to_vec()).map(drop)
    }

    /// `bytes` must be valid C. `function` narrows the search for regions to one function.
    pub fn parse(file: &str, bytes: Vec<u8>, function: Option<&str>, preprocess: Preprocessor) -> Result<Program> {
        let source = source::Source::new(file, bytes)?;
        let unit = unit::Unit::new(&source, preprocess)?;
        let (tree, unread) = parse::parse(&unit)?;
        let found = regions::find(&source, &unit, &tree, unread, function)?;
        Ok(Program {
            source: source.bytes,
            expanded: unit.text,
            regions: found.regions,
            notes: found.notes,
            has_main: found.has_main,
        })
    }
}
