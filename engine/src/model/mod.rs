//! The polyhedral model of a region: statements with their domains, accesses and dependences, and what the region
//! takes from its caller.

mod dependences;
mod directions;
mod footprint;
mod inspector;
mod instances;
mod privatize;
mod requirements;
mod same_arrays;
mod statements;
mod walk;

pub use dependences::{Dependence, DependenceKind, primed, priming};
pub use footprint::{Footprint, element_names};
pub use inspector::Inspector;
pub use instances::Instances;
pub use requirements::Requirement;
pub use same_arrays::SameArrays;

use crate::ir::{Arrays, Block, Reference, Type, references};
use crate::isl::Set;
use crate::math::{Cond, Index, Name, Names};
use crate::recipe::Expansion;
use serde::{Deserialize, Serialize};
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone)]
pub struct Model {
    /// In the order of the text.
    pub statements: Vec<Statement>,
    pub arrays: Arrays,
    pub arguments: Vec<Argument>,
    /// Sizes that stand for products and quotients of other sizes, in the order in which to compute them.
    pub derived: Vec<(Name, Index)>,
    /// The model is exact only where this holds.
    pub assumptions: Cond,
    /// Where this fails an `int` overflows, which `-fwrapv` allows. Only the guard needs it.
    pub unwrapped: Cond,
    /// For each array among the arguments, the elements that the region may touch.
    pub footprints: BTreeMap<Name, Footprint>,
    /// Measures the range of subscripts that depend on data.
    pub inspector: Option<Inspector>,
    /// Gives the counters that are read after the region their final values.
    pub finals: Block,
    /// The arrays whose final contents matter.
    pub live: Names,
    /// What it was made from, if it has loops whose bounds come from data.
    pub draft: Option<Draft>,
    /// The temporaries that `expand` steps have added.
    pub expansions: BTreeMap<Name, Expansion>,
    /// CPU threads may add atomically to elements that data chooses. An executor's threads seldom meet in one.
    pub allows_atomics: bool,
    /// The loops as they were written.
    body: Option<Rc<Block>>,
    /// The elements behind each footprint.
    touched: BTreeMap<Name, Set>,
    /// By source and sink, as far as they have been asked for.
    dependences: RefCell<BTreeMap<[usize; 2], Rc<[Dependence]>>>,
    solutions: Rc<dependences::Solutions>,
    directions: Rc<directions::Remembered>,
    same_arrays: OnceCell<Vec<SameArrays>>,
}

#[derive(Clone)]
pub struct Statement {
    /// `S0`, `S1`… over the whole file.
    pub name: String,
    pub line: usize,
    /// The variables of the loops around it, outermost first.
    pub counters: Vec<Name>,
    /// For each of those loops, a number that no other loop of the region has.
    pub serials: Vec<usize>,
    pub domain: Cond,
    /// One assignment, or control flow that depends on data.
    pub body: Block,
}

/// A value that the generated function takes from the place of the region.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Argument {
    pub name: Name,
    /// The C expression to pass.
    pub text: String,
    pub role: Role,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Role {
    /// An integer that the region only reads; a size if it `shapes_loops` or subscripts, and else plain data.
    /// `guess` is what the text suggests for it, in terms of other variables.
    Integer { ty: Type, guess: Option<Index>, shapes_loops: bool },
    /// The declared length of one dimension of an array.
    Extent { array: Name, dimension: usize, guess: Option<Index> },
    /// A floating scalar that the region only reads.
    Real(Type),
    /// The address of an array, or of a scalar that the region writes.
    Array(Contents),
    /// The address of a variable that is passed by value, and that no store may therefore reach.
    Watched { bytes: i64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    /// The scalars in one item, each with its offset in elements; several for an array of structs.
    pub fields: Vec<(i64, Type)>,
    /// The elements in one item.
    pub item: i64,
    /// Another argument may point into it.
    pub is_reachable: bool,
    /// It is a declared variable, which no other declared variable overlaps.
    pub is_own_object: bool,
    pub is_restrict: bool,
    /// What its declaration suggests for the length of the first dimension.
    pub rows: Option<Index>,
}

/// What the front end knows about a region.
#[derive(Clone)]
pub struct Draft {
    /// Raised IR.
    pub body: Block,
    pub finals: Block,
    pub arrays: Arrays,
    pub arguments: Vec<Argument>,
    pub live: Names,
    pub derived: Vec<(Name, Index)>,
    pub assumptions: Cond,
    /// The arrays whose offsets the original computes in 32 unsigned bits.
    pub narrow_subscripts: Names,
    /// The dimensions whose subscripts depend on data and have no limits yet, with the extent to fall back on.
    pub unbounded: Vec<(Name, usize, Option<Index>)>,
}

/// The dimension in the declaration of `array` along which `stride` steps: it has the extents of all later ones.
pub fn declared_dimension(arguments: &[Argument], array: &str, stride: &Index) -> usize {
    let is_inner_extent =
        |it: &&Argument| matches!(&it.role, Role::Extent { array: own, dimension: 1.., .. } if own == array);
    arguments.iter().filter(is_inner_extent).filter(|extent| !stride.mentions(&extent.name)).count()
}

impl Role {
    pub fn is_size(&self) -> bool {
        matches!(self, Role::Integer { shapes_loops: true, .. })
    }

    /// How many elements past its subscripts an access may reach: some, to a wide field in a struct of mixed types.
    pub fn overhang(&self, element: Type) -> i64 {
        let Role::Array(contents) = self else { return 0 };
        contents.fields.iter().map(|(_, ty)| ty.bytes() / element.bytes() - 1).max().unwrap_or(0)
    }

    /// False for an array of structs whose fields differ in type.
    pub fn has_one_type(&self) -> bool {
        !matches!(self, Role::Array(contents) if contents.fields.iter().any(|(_, ty)| *ty != contents.fields[0].1))
    }
}

impl Statement {
    pub fn references(&self) -> Vec<Reference> {
        references(&self.body)
    }

    /// How many loops it shares with `other`.
    pub fn common_depth(&self, other: &Statement) -> usize {
        self.serials.iter().zip(&other.serials).take_while(|(own, theirs)| own == theirs).count()
    }
}

impl Model {
    /// Fails with the reason why the region cannot be modelled. `line_of` maps a statement's origin to its line.
    pub fn new(mut draft: Draft, first_statement: usize, line_of: &dyn Fn(usize) -> usize) -> Result<Model, String> {
        let inspector = inspector::bound_data_subscripts(&mut draft)?;
        let has_open_loop = draft.body.iter().any(|stmt| stmt.any(&|it| matches!(it, crate::ir::Stmt::While { .. })));
        let kept = has_open_loop.then(|| Draft { unbounded: Vec::new(), ..draft.clone() });
        let (statements, declared_depths) = statements::extract(&draft.body, &mut draft.arrays, line_of);
        dependences::check_conflicts(&statements)?;
        let mut model = Model {
            statements,
            arrays: draft.arrays,
            arguments: draft.arguments,
            derived: draft.derived,
            assumptions: draft.assumptions,
            unwrapped: Cond::TRUE,
            footprints: BTreeMap::new(),
            inspector,
            finals: draft.finals,
            live: draft.live,
            draft: kept,
            expansions: BTreeMap::new(),
            allows_atomics: false,
            body: Some(Rc::new(draft.body)),
            touched: BTreeMap::new(),
            dependences: RefCell::default(),
            solutions: Default::default(),
            directions: Default::default(),
            same_arrays: OnceCell::new(),
        };
        for array in model.arrays.values().filter(|array| array.is_outside()) {
            let is_final = model.finals.iter().any(|stmt| stmt.writes(&array.name));
            let elements = if is_final { Set::new(&Cond::TRUE) } else { model.elements(&array.name, |_| true) };
            model.footprints.insert(array.name.clone(), Footprint::of(&elements, array));
            model.touched.insert(array.name.clone(), elements);
        }
        for footprint in draft.narrow_subscripts.iter().filter_map(|name| model.footprints.get(name)) {
            let fits =
                Cond::at_most(0, footprint.first.clone()) & Cond::at_most(footprint.last.clone(), i64::from(u32::MAX));
            model.assumptions = model.assumptions.clone() & (!footprint.is_used.clone() | fits);
        }
        model.privatize(&declared_depths);
        for (number, statement) in model.statements.iter_mut().enumerate() {
            statement.name = format!("S{}", first_statement + number);
        }
        model.settle_arguments();
        Ok(model)
    }

    /// The model of other loops for the same work, all on one `line`. They may touch whatever these do.
    pub fn rebuilt(&self, draft: Draft, first_statement: usize, line: usize) -> Result<Model, String> {
        let mut model = Model { allows_atomics: true, ..Model::new(draft, first_statement, &|_| line)? };
        for (name, own) in model
            .footprints
            .iter_mut()
            .filter(|(name, own)| own.is_used.is_false() && self.footprints.contains_key(*name))
        {
            *own = self.footprints[name].clone();
        }
        Ok(model)
    }

    /// The model after a rewrite has made all of its subscripts affine, and may have given its arrays more dimensions.
    pub fn with_affine_subscripts(mut self) -> Model {
        // The loops as they were written no longer fit the arrays.
        (self.inspector, self.body) = (None, None);
        self.arrays.values_mut().for_each(|array| array.limits.clear());
        for array in self.arrays.values().filter(|array| array.is_outside() && array.rank() > 0) {
            let elements = self.elements(&array.name, |_| true);
            self.footprints.insert(array.name.clone(), Footprint::of(&elements, array));
            self.touched.insert(array.name.clone(), elements);
        }
        self
    }

    /// A copy that remembers no dependences.
    pub fn for_other_statements(&self) -> Model {
        Model { dependences: RefCell::default(), same_arrays: OnceCell::new(), ..self.clone() }
    }

    /// Drops the scalars that need no longer be passed, and tells sizes from integer data.
    fn settle_arguments(&mut self) {
        let finals = references(&self.finals);
        let mut all: Vec<Reference> = self.statements.iter().flat_map(Statement::references).collect();
        all.extend(finals);
        all.extend(self.inspector.iter().flat_map(|inspector| references(&inspector.body)));
        let arrays = &self.arrays;
        let is_idle_scalar = |name: &Name| {
            let array = arrays.get(name);
            array.is_some_and(|it| {
                it.rank() == 0 && (!it.is_outside() || !all.iter().any(|used| used.access.array == *name))
            })
        };
        self.arguments.retain(|it| !(matches!(it.role, Role::Array(_)) && is_idle_scalar(&it.name)));
        self.footprints.retain(|name, _| !is_idle_scalar(name));

        let mut shaping: Names = self.statements.iter().flat_map(|statement| statement.domain.vars()).collect();
        shaping.extend(self.assumptions.vars());
        for reference in &all {
            shaping.extend(reference.when.vars());
            let subscripts = reference.access.subscripts.iter();
            subscripts.for_each(|it| {
                it.for_each(&mut |inner| {
                    shaping.extend(if let crate::ir::Expr::Index(value, _) = inner {
                        value.vars()
                    } else {
                        Names::new()
                    })
                })
            });
        }
        self.arrays.values().flat_map(|array| &array.strides).for_each(|stride| stride.add_vars(&mut shaping));
        self.derived.iter().for_each(|(_, definition)| definition.add_vars(&mut shaping));
        for argument in &mut self.arguments {
            if let Role::Integer { shapes_loops, .. } = &mut argument.role {
                *shapes_loops = shaping.contains(&argument.name);
            }
        }
    }

    pub fn argument(&self, name: &str) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.name == name)
    }

    /// As [`Role::overhang`], for the array `name`.
    pub fn overhang(&self, name: &str) -> i64 {
        self.argument(name).map_or(0, |it| it.role.overhang(self.arrays[name].element))
    }

    /// Whether `name` is an integer that is fixed for a whole call.
    pub fn is_size(&self, name: &str) -> bool {
        self.argument(name).is_some_and(|it| matches!(it.role, Role::Integer { .. } | Role::Extent { .. }))
            || self.computed_sizes().any(|own| own == name)
    }

    /// The sizes that are no arguments: the derived ones, then those that the inspector measures.
    pub fn computed_sizes(&self) -> impl Iterator<Item = &Name> {
        self.derived.iter().map(|(name, _)| name).chain(self.inspector.iter().flat_map(|inspector| &inspector.results))
    }

    pub fn writes(&self, array: &str) -> bool {
        self.statements.iter().flat_map(|statement| &statement.body).chain(&self.finals).any(|stmt| stmt.writes(array))
    }
}
