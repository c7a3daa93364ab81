//! Lowers the statements of a region to IR that means the same, with no analysis.
//!
//! Afterwards every variable is an array, every loop a [`Stmt::While`], helper functions are inlined, and pointers
//! have become an array with integer subscripts.

mod builtins;
mod calls;
mod constructs;
mod declarations;
mod expressions;
mod library;
mod names;
mod objects;
mod premises;
mod statements;
mod survey;

pub use objects::Path;

use super::Edition;
use super::cpp::CppSite;
use super::openmp::Constructs;
use super::site::Site;
use super::unit::Unit;
use crate::ir::{Access, Block, Expr, Stmt, Type};
use crate::math::{Name, Names};
use crate::syntax::{CType, ExpressionId, Function, Statement, Tree, VariableId};
use objects::{Carried, Item, Pointer, Rotation};
use std::collections::{BTreeMap, BTreeSet};

/// Why some text cannot be in a region.
pub struct Obstacle {
    /// In the preprocessed text: the innermost statement of the region's own function that is to blame.
    pub offset: usize,
    /// `None` where nothing is wrong, but the parts on either side and inside are better regions of their own.
    pub reason: Option<String>,
}

pub type Lowering<T> = Result<T, Obstacle>;

pub fn obstacle<T>(offset: usize, reason: impl Into<String>) -> Lowering<T> {
    Err(Obstacle { offset, reason: Some(reason.into()) })
}

/// A variable, or a field of one, that the region uses as an array.
pub struct Memory<'a> {
    pub path: Path<'a>,
    pub element: Type,
    pub rank: usize,
}

#[derive(Default)]
pub struct Lowered<'a> {
    pub body: Block,
    pub memory: BTreeMap<Name, Memory<'a>>,
    /// The size macros and enumerators that it names, which stand in the body as [`Expr::Index`] variables.
    pub constants: BTreeMap<Name, Constant>,
    /// The variables from outside that it names, with their types.
    pub named: BTreeMap<VariableId, Path<'a>>,
    /// Pointers from outside that it changes.
    pub moved_pointers: Vec<Path<'a>>,
    /// For each extent in the type of a pointer to an outside array's rows: that level of its type, and of the array's.
    pub restated_extents: Vec<(CType, CType)>,
    pub rotation: Option<Rotation<'a>>,
    pub items: Vec<Item>,
    pub inlined: Vec<&'a Function>,
    /// The definitions of the classes and typedefs that its types come from, where no test can name them.
    pub relied_on: Vec<std::ops::Range<usize>>,
    pub cpp: CppSite,
    /// By the text of the pointer to its elements, the text of each vector, span and unique pointer from outside.
    pub containers: BTreeMap<String, String>,
    /// C tests that the types which it asks about have not changed.
    pub tests: Vec<String>,
    /// Its text would not mean the same in another function that declares `named` and `constants`.
    pub needs_its_context: bool,
    pub openmp: Constructs,
}

pub struct Constant {
    pub name: String,
    pub spelling: String,
    pub value: i64,
    pub ty: Type,
}

/// Ways to treat pointers that cost something elsewhere, and are taken up only once the region has failed without them.
#[derive(Clone, Copy, Default, PartialEq)]
struct Means {
    rotates: bool,
    names_items: bool,
}

struct Lowerer<'a, 'u> {
    edition: Edition,
    means: Means,
    /// The means with which to try again.
    wanted: Means,
    /// Set in the body of an outermost loop that may rotate pointers.
    carried: Option<Carried<'a>>,
    /// The pointers that are given other values than those of pointer variables.
    stepped: BTreeSet<String>,
    /// How many blocks that may or may not run are around the one under construction.
    nesting: usize,
    /// For each `?:` between pointers that the block under construction has decided, its arm.
    chosen_arms: BTreeMap<ExpressionId, ExpressionId>,
    unit: &'u Unit,
    tree: &'a Tree,
    /// Where the region starts, in the preprocessed text and as a token of the user's file.
    start: usize,
    source_token: usize,
    /// Its first token in the unit, which may be a pragma.
    first_token: usize,
    done: Lowered<'a>,
    /// Statements that run before all others.
    prologue: Block,
    /// The statements of the block under construction.
    block: Block,
    /// The paths of the variables declared inside.
    locals: BTreeMap<VariableId, Path<'a>>,
    /// Scalar parameters of inlined functions that need no variable.
    aliases: BTreeMap<VariableId, Expr>,
    /// What the references that are declared inside refer to.
    references: BTreeMap<VariableId, objects::Object<'a>>,
    /// By the key of a path, what to make its name from, where its text would not do.
    labels: BTreeMap<String, String>,
    /// Where each name that has been lowered ends.
    lowered_names: BTreeSet<usize>,
    /// The value of each pointer variable; `None` once it is no longer known.
    pointers: BTreeMap<String, Option<Pointer<'a>>>,
    /// The names that are assigned to, in the region or an inlined function.
    assigned: BTreeSet<String>,
    names: BTreeMap<String, Name>,
    taken_names: Names,
    /// For each wanted name, the number that it last had to be given.
    suffixes: BTreeMap<String, usize>,
    targets: Targets<'a>,
    call_depth: usize,
    expression_depth: usize,
    counter: usize,
    offset: usize,
}

/// Where `break`, `continue` and `return` lead.
#[derive(Clone, Default)]
struct Targets<'a> {
    on_break: Option<usize>,
    on_continue: Option<usize>,
    on_return: Option<(usize, Option<objects::Object<'a>>)>,
}

pub fn lower<'a>(site: &Site<'a, '_>, pieces: &[&'a Statement], source_token: usize) -> Lowering<Lowered<'a>> {
    lower_by(site, pieces, source_token, Means::default())
}

fn lower_by<'a>(
    site: &Site<'a, '_>,
    pieces: &[&'a Statement],
    source_token: usize,
    means: Means,
) -> Lowering<Lowered<'a>> {
    let mut lowerer = Lowerer {
        edition: site.edition,
        means,
        wanted: means,
        carried: None,
        stepped: pieces.iter().flat_map(|piece| survey::stepped_pointers(site.tree, piece)).collect(),
        nesting: 0,
        chosen_arms: BTreeMap::new(),
        unit: site.unit,
        tree: site.tree,
        start: site.offset,
        source_token,
        first_token: site.first_token(),
        done: Lowered::default(),
        prologue: Vec::new(),
        block: Vec::new(),
        locals: BTreeMap::new(),
        aliases: BTreeMap::new(),
        references: BTreeMap::new(),
        labels: BTreeMap::new(),
        lowered_names: BTreeSet::new(),
        pointers: BTreeMap::new(),
        assigned: pieces.iter().flat_map(|piece| survey::assigned_names(site.tree, piece)).collect(),
        names: BTreeMap::new(),
        taken_names: Names::new(),
        suffixes: BTreeMap::new(),
        targets: Targets::default(),
        call_depth: 0,
        expression_depth: 0,
        counter: 0,
        offset: 0,
    };
    for piece in pieces {
        if lowerer.done.rotation.is_some() {
            return Err(Obstacle { offset: piece.span.start, reason: None });
        }
        match lowerer.piece(piece) {
            Err(_) if lowerer.wanted != means && site.edition > Edition::First => {
                return lower_by(site, pieces, source_token, lowerer.wanted);
            }
            // What follows a rotation in its block does better on its own.
            Err(_) if lowerer.done.rotation.is_some() && !piece.is_loop() => {
                return Err(Obstacle { offset: piece.span.start, reason: None });
            }
            result => result?,
        }
    }
    if let (Some(function), Some(last), true) = (site.tree.outermost_function(), pieces.last(), site.tree.is_cpp()) {
        lowerer.test_premises(site.offset..last.span.end)?;
        lowerer.done.cpp.instance_tests = site.tree[function].cpp.instance_tests.clone();
    }
    Ok(Lowered { body: [lowerer.prologue, lowerer.block].concat(), ..lowerer.done })
}

impl<'a> Lowerer<'a, '_> {
    fn refuse<T>(&self, reason: impl Into<String>) -> Lowering<T> {
        obstacle(self.offset, reason)
    }

    fn unsupported<T>(&self, what: &str) -> Lowering<T> {
        self.refuse(format!("{what} is not supported in a region; rewrite it, or mark only the loops inside"))
    }

    fn number(&mut self) -> usize {
        self.counter += 1;
        self.counter
    }

    /// The name in the IR of the thing that `key` identifies, as near to `wanted` as is free.
    fn name(&mut self, key: &str, wanted: &str) -> Name {
        if !self.names.contains_key(key) {
            let wanted = self.labels.get(key).map_or(wanted, String::as_str);
            let words = wanted.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            let plain = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
            let base = if plain.is_empty() { "v".to_owned() } else { plain };
            let (mut name, suffix) = (base.clone(), self.suffixes.entry(base.clone()).or_insert(1));
            while !self.taken_names.insert(name.clone()) {
                *suffix += 1;
                name = format!("{base}{suffix}");
            }
            self.names.insert(key.to_owned(), name);
        }
        self.names[key].clone()
    }

    fn assign(&mut self, target: Access, value: Expr) {
        self.block.push(Stmt::Assign { value: value.cast(target.ty), target, origin: self.offset });
    }

    /// A new scalar variable.
    fn temporary(&mut self, wanted: &str, ty: Type) -> Lowering<Access> {
        let object = self.local(wanted, CType::scalar(ty))?;
        self.access(&object)
    }

    /// An expression that keeps the value that `value` has now.
    fn snapshot(&mut self, wanted: &str, value: Expr) -> Lowering<Expr> {
        let copy = self.temporary(wanted, value.ty())?;
        self.assign(copy.clone(), value);
        Ok(Expr::Load(copy))
    }

    /// The statements that `build` adds, as a block of their own that may or may not run.
    fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> Lowering<T>) -> Lowering<(Block, T)> {
        let (outer, known) = (std::mem::take(&mut self.block), self.pointers.clone());
        self.nesting += 1;
        let result = build(self);
        self.nesting -= 1;
        for (key, pointer) in &mut self.pointers {
            if !matches!(known.get(key), Some(Some(_))) && pointer.as_ref().is_some_and(|it| it.is_block_scoped) {
                *pointer = None;
            }
        }
        Ok((std::mem::replace(&mut self.block, outer), result?))
    }
}
