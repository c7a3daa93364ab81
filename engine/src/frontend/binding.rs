//! Ties a region's arrays and sizes to the user's variables, which become the arguments of the generated function.

mod call_site;
mod guesses;
mod only_call;
mod static_tests;

use super::Edition;
use super::liveness::Liveness;
use super::lower::{Lowered, Memory};
use super::raise::{Sizes, in_range};
use super::site::Site;
use crate::ir::{
    Access, Array, Arrays, Block, Expr, Reduction, Stmt, Storage, Type, for_each_stmt, map_exprs, references,
};
use crate::math::{Index, Name, Names, fresh_name};
use crate::model::{Argument, Contents, Role, declared_dimension};
use crate::syntax::{CType, Tree, has_type};
pub use static_tests::macro_tests;
use std::collections::BTreeMap;

pub struct Binding<'a, 'u> {
    site: &'u Site<'a, 'u>,
    lowered: &'u Lowered<'a>,
    pub arrays: Arrays,
    pub arguments: Vec<Argument>,
    /// The arrays whose final contents matter.
    pub live: Names,
    /// Reads that stand for an argument.
    inputs: Vec<(Access, Expr)>,
    /// For each counter that is set before the region, the argument that has its first value.
    pub starts: BTreeMap<Name, Name>,
    tests: Vec<String>,
}

/// `text[0]…[0]`.
fn element(text: &str, subscripts: usize) -> String {
    format!("{text}{}", "[0]".repeat(subscripts))
}

impl<'a, 'u> Binding<'a, 'u> {
    pub fn new(site: &'u Site<'a, 'u>, lowered: &'u Lowered<'a>, liveness: &Liveness) -> Result<Self, String> {
        let (arrays, live) = (Arrays::new(), Names::new());
        let mut binding = Binding {
            site,
            lowered,
            arrays,
            arguments: Vec::new(),
            live,
            inputs: Vec::new(),
            starts: BTreeMap::new(),
            tests: Vec::new(),
        };
        for (name, constant) in &lowered.constants {
            binding.tests.push(has_type(&constant.spelling, constant.ty.c_name()));
            let role = Role::Integer { ty: constant.ty, guess: Some(constant.value.into()), shapes_loops: false };
            binding.pass(name, constant.spelling.clone(), role);
        }
        binding.tests.extend(lowered.tests.iter().cloned());
        for (name, memory) in &lowered.memory {
            match &memory.path.root {
                Some(_) => binding.bind(name, memory, liveness)?,
                None => {
                    let array = Array::new(name, memory.element, Storage::Temporary);
                    binding.arrays.insert(name.clone(), Array { strides: vec![0.into(); memory.rank], ..array });
                }
            }
        }
        binding.pass_sizes_from_memory();
        binding.pass_starts_of_counters();
        Ok(binding)
    }

    fn fresh(&self, wanted: &str) -> Name {
        fresh_name(wanted, |name| {
            self.lowered.memory.contains_key(name) || self.arguments.iter().any(|it| it.name == name)
        })
    }

    fn pass(&mut self, name: &str, text: String, role: Role) {
        self.arguments.push(Argument { name: name.to_owned(), text, role });
    }

    /// Has the guard test that the region does not write to the variable `text` through a pointer.
    fn watch(&mut self, text: &str, bytes: i64) {
        if !self.arguments.iter().any(|argument| argument.text == format!("&{text}")) {
            self.pass(&self.fresh("watched"), format!("&{text}"), Role::Watched { bytes });
        }
    }

    fn bind(&mut self, name: &Name, memory: &Memory<'a>, liveness: &Liveness) -> Result<(), String> {
        let (path, text) = (&memory.path, &memory.path.text);
        let (is_written, is_exposed) =
            (self.lowered.body.iter().any(|stmt| stmt.writes(name)), liveness.is_exposed(path));
        let is_const = path.through.is_empty() && path.root.as_ref().is_some_and(|root| root.is_const);
        let is_register = path.root.as_ref().is_some_and(|root| root.is_register);
        self.tests.extend(path.through.iter().map(|pointer| format!("loopsmith_is_set({pointer})")));
        if path.computed.is_none() {
            self.test_layout(path, memory);
        }
        if is_exposed
            && path.computed.is_none()
            && !path.is_value
            && !is_const
            && !is_register
            && (path.is_pointer() || (memory.rank == 0 && !is_written))
        {
            self.watch(text, if path.is_pointer() { 8 } else { memory.element.bytes() });
        }
        if memory.rank == 0 && !is_written {
            let ty = memory.element;
            let guess =
                if path.is_plain() { self.guess_variable(path) } else { path.computed.flatten().map(Index::from) };
            let (role, value) = match ty.is_integer() {
                true => (Role::Integer { ty, guess, shapes_loops: false }, Expr::Index(Index::var(name), ty)),
                false => (Role::Real(ty), Expr::Input(name.clone(), ty)),
            };
            self.pass(name, text.clone(), role);
            self.inputs.push((Access::scalar(name, ty), value));
            return Ok(());
        }
        if path.is_pointer() || liveness.is_read_later(path) || (liveness.repeats() && memory.rank > 0) {
            if is_register && memory.rank == 0 {
                return Err(format!(
                    "`{text}` is a register variable that is used after the region; remove `register`"
                ));
            }
            self.live.insert(name.clone());
        }
        let array = self.outside_array(name, memory);
        let contents = Contents {
            fields: fields(self.site.tree, path.ty.leaf(), memory.element),
            item: self.site.tree.size_of(path.ty.leaf()).map_or(1, |size| size / memory.element.bytes()),
            is_reachable: path.is_pointer() || is_exposed,
            // In C++ any name may be a reference.
            is_own_object: !self.site.tree.is_cpp()
                && !path.is_pointer()
                && array.storage == Storage::Outside
                && path.through.is_empty(),
            is_restrict: matches!(path.ty, CType::Pointer { restrict: true, .. }) && array.storage == Storage::Outside,
            rows: path.ty.levels().first().and_then(|level| self.guess_extent(level)),
        };
        self.pass(name, if memory.rank == 0 { format!("&{text}") } else { text.clone() }, Role::Array(contents));
        self.arrays.insert(name.clone(), array);
        Ok(())
    }

    fn outside_array(&mut self, name: &Name, memory: &Memory<'a>) -> Array {
        let (levels, text) = (memory.path.ty.levels(), &memory.path.text);
        let has_tables = matches!(levels.get(1), Some(CType::Pointer { .. }));
        let mut extents = vec![Index::default(); memory.rank.min(1)];
        for (dimension, level) in levels.iter().enumerate().skip(1) {
            let (row, item) = (element(text, dimension), element(text, dimension + 1));
            let is_pointer = has_type(&row, &format!("__typeof__(&{item})"));
            self.tests.push(if has_tables { is_pointer } else { format!("!{is_pointer}") });
            if has_tables {
                extents.push(0.into());
                continue;
            }
            let extent = self.fresh(&format!("{name}_extent{dimension}"));
            let divisor = if dimension + 1 < levels.len() {
                format!("(sizeof {item} + !sizeof {item})")
            } else {
                format!("sizeof {item}")
            };
            let role = Role::Extent { array: name.clone(), dimension, guess: self.guess_extent(level) };
            self.pass(&extent, format!("sizeof {row} / {divisor}"), role);
            extents.push(Index::var(&extent));
        }
        if let (true, Some(size)) = (memory.rank > levels.len(), self.site.tree.size_of(memory.path.ty.leaf())) {
            extents.push((size / memory.element.bytes()).into());
        }
        let storage = if has_tables { Storage::RowPointers } else { Storage::Outside };
        Array { strides: Array::dense(&extents).0, ..Array::new(name, memory.element, storage) }
    }

    /// A fixed element such as `dims[1]` in the start or the test of a loop, or `*lda` in a subscript, is a size like any other.
    fn pass_sizes_from_memory(&mut self) {
        let mut reads: Vec<Access> = Vec::new();
        for_each_stmt(&self.lowered.body, &mut |stmt| {
            for reference in
                references(std::slice::from_ref(stmt)).iter().filter(|_| matches!(stmt, Stmt::Assign { .. }))
            {
                let mut add = |expr: &Expr| match expr {
                    Expr::Load(read) if matches!(&read.subscripts[..], [only] if only.as_int() == Some(0)) => {
                        reads.push(read.clone())
                    }
                    _ => {}
                };
                reference.access.subscripts.iter().for_each(|subscript| subscript.for_each(&mut add));
            }
            if let Stmt::While { test, .. } = stmt {
                test.for_each(&mut |expr| {
                    reads.extend(if let Expr::Load(read) = expr { Some(read.clone()) } else { None })
                });
            }
        });
        if self.site.edition > Edition::First {
            reads.extend(reads_in_starts(&self.lowered.body));
        }
        for read in reads {
            let ([only], Some(array)) = (&read.subscripts[..], self.arrays.get(&read.array)) else { continue };
            let is_input = array.is_outside() && !self.lowered.body.iter().any(|stmt| stmt.writes(&read.array));
            let is_new = !self.inputs.iter().any(|(known, _)| *known == read);
            if let (Some(at), true) = (only.as_int(), is_input && is_new && read.ty.is_integer()) {
                let pointer = &self.lowered.memory[&read.array].path.text;
                let (name, text) = (self.fresh(&format!("{}_{}", read.array, at.abs())), format!("{pointer}[{at}]"));
                self.tests.push(format!("loopsmith_is_set({pointer})"));
                self.watch(&text, read.ty.bytes());
                self.pass(&name, text, Role::Integer { ty: read.ty, guess: None, shapes_loops: false });
                self.inputs.push((read.clone(), Expr::Index(Index::var(&name), read.ty)));
            }
        }
    }

    /// In `while (i < n) { …; i++; }` the first value of `i` is a size.
    fn pass_starts_of_counters(&mut self) {
        let lowered = self.lowered;
        for (name, Memory { path, element: ty, .. }) in &lowered.memory {
            if goes_on_counting(lowered, &lowered.body, name) {
                let (start, guess) =
                    (self.fresh(&format!("{name}_start")), self.guess_variable(path).or(Some(0.into())));
                self.pass(&start, path.text.clone(), Role::Integer { ty: *ty, guess, shapes_loops: false });
                // The next run of the region may go on from where this one ends.
                self.live.insert(name.clone());
                self.starts.insert(name.clone(), start);
            }
        }
    }

    /// The elements of `array` that have become arguments of their own, each with its subscript.
    pub fn sizes_in_array(&self, array: &str) -> Vec<(i128, &Expr)> {
        let own = self.inputs.iter().filter(|(read, _)| read.array == array);
        own.filter_map(|(read, value)| Some((read.subscripts.first()?.as_int()?, value))).collect()
    }

    /// `body`, with each read of an argument replaced by that argument.
    pub fn with_inputs(&self, body: &[Stmt]) -> Block {
        let start = |(name, start): (&Name, &Name)| {
            let ty = self.arrays[name].element;
            Stmt::assign(Access::scalar(name, ty), Expr::Index(Index::var(start), ty))
        };
        let mut body: Block = self.starts.iter().map(start).chain(body.iter().cloned()).collect();
        map_exprs(&mut body, &mut |expr| {
            expr.rewrite(&mut |inner| {
                if let Some((_, value)) =
                    self.inputs.iter().find(|(read, _)| matches!(inner, Expr::Load(it) if it == read))
                {
                    *inner = value.clone();
                }
            });
        });
        body
    }

    pub fn sizes(&self) -> Sizes {
        let mut sizes = Sizes { edition: self.site.edition, ..Sizes::default() };
        for argument in &self.arguments {
            if let Role::Integer { ty, .. } = argument.role {
                sizes.facts.push(in_range(&Index::var(&argument.name), ty));
            }
            if matches!(argument.role, Role::Integer { .. } | Role::Extent { .. }) {
                sizes.names.insert(argument.name.clone());
            }
        }
        sizes
    }

    /// Turns the size macros `fixed` from arguments into compile-time tests.
    pub fn fix(&mut self, fixed: &Names) {
        self.arguments.retain(|argument| !fixed.contains(&argument.name));
        let constants = fixed.iter().map(|name| &self.lowered.constants[name]);
        self.tests.extend(constants.map(|constant| format!("({}) == {}", constant.spelling, constant.value)));
    }

    /// Bounds the subscripts that are not affine by declared extents, where those are binding. Returns the other
    /// dimensions, each with the extent that a parameter's declaration suggests.
    pub fn declare_limits(&mut self, body: &[Stmt], sizes: &Sizes) -> Vec<(Name, usize, Option<Index>)> {
        let mut unbounded = Vec::new();
        for Access { array: name, subscripts, .. } in references(body).into_iter().map(|reference| reference.access) {
            let (path, array) = (&self.lowered.memory[&name].path, self.arrays[&name].clone());

            for dimension in (0..subscripts.len()).filter(|at| subscripts[*at].as_affine().is_none()) {
                let as_declared = self.declared_dimension(&array, dimension);
                let level = path.ty.levels().get(as_declared).copied();
                let is_size = |name: &Name| sizes.names.contains(name) || self.lowered.constants.contains_key(name);
                let declared = level
                    .and_then(|level| self.guess_extent(level))
                    .filter(|extent| extent.is_affine() && extent.vars().iter().all(is_size));
                let declared = declared.map(|it| it.map_vars(&|name| self.fixed_value(name)));
                let own = self.arguments.iter().find(|it| matches!(&it.role, Role::Extent { array, dimension: at, .. } if *array == name && *at == as_declared));
                let is_open_ended = path.is_open_ended && as_declared == 0 && !path.is_pointer();
                let extent = match (level, own) {
                    (None, _) if path.is_pointer() && self.site.tree.ends_in_placeholder(path.ty.leaf()) => None,
                    _ if is_open_ended && self.site.tree.ends_in_placeholder(&path.ty) => None,
                    (None, _) => {
                        self.site.tree.size_of(path.ty.leaf()).map(|size| (size / array.element.bytes()).into())
                    }
                    (_, Some(own)) => Some(Index::var(&own.name)),
                    _ if path.root.is_none() => declared.clone(),
                    _ if as_declared == 0 && !path.is_pointer() => {
                        let own = self.fresh(&format!("{name}_extent0"));
                        let role = Role::Extent { array: name.clone(), dimension: 0, guess: declared.clone() };
                        self.pass(&own, format!("sizeof {0} / sizeof {0}[0]", path.text), role);
                        Some(Index::var(&own))
                    }
                    _ => None,
                };
                let (extent, declared) = if is_open_ended { (None, extent) } else { (extent, declared) };
                match (extent, self.arrays.get_mut(&name)) {
                    (Some(extent), Some(array)) => drop(array.limits.insert(dimension, (0.into(), extent - 1))),
                    _ => unbounded.push((name.clone(), dimension, declared)),
                }
            }
        }
        unbounded.sort();
        unbounded.dedup();
        unbounded
    }

    /// The dimension of the declaration that `dimension` is, or that it was split off.
    fn declared_dimension(&self, array: &Array, dimension: usize) -> usize {
        let Memory { path, rank, .. } = &self.lowered.memory[&array.name];
        match array.rank() {
            own if own == *rank => dimension,
            own if own == dimension + 1 && *rank > path.ty.levels().len() => rank - 1,
            _ => declared_dimension(&self.arguments, &array.name, &array.strides[dimension]),
        }
    }

    fn fixed_value(&self, name: &str) -> Option<Index> {
        let is_passed = self.arguments.iter().any(|argument| argument.name == name);
        self.lowered.constants.get(name).filter(|_| !is_passed).map(|constant| constant.value.into())
    }
}

/// Whether `name` is an integer variable from outside that a loop in `body` steps, from the value that it has on entry.
pub fn goes_on_counting(lowered: &Lowered, body: &[Stmt], name: &str) -> bool {
    let Memory { path, element, rank } = &lowered.memory[name];
    if *rank > 0 || !element.is_integer() || !path.is_plain() || path.root.is_some_and(|root| root.is_register) {
        return false;
    }
    let varies = |expr: &Expr| match expr {
        Expr::Load(it) if it.array != name => {
            !it.subscripts.is_empty() || body.iter().any(|stmt| stmt.writes(&it.array))
        }
        _ => false,
    };
    let is_step = |stmt: &Stmt| match stmt {
        Stmt::Assign { target, value, .. } if target.array == name => {
            matches!(Reduction::of(target, value), Some((Reduction::Sum, _))) && !value.any(&varies)
        }
        _ => false,
    };
    let steps = |stmt: &Stmt| matches!(stmt, Stmt::While { .. }) && stmt.blocks().into_iter().flatten().any(is_step);
    let is_read_first =
        || references(body).iter().find(|it| it.access.array == name).is_some_and(|first| !first.writes);
    body.iter().any(|stmt| stmt.any(&steps)) && is_read_first()
}

/// What `block` reads for the first values of its loops' counters.
fn reads_in_starts(block: &[Stmt]) -> Vec<Access> {
    let mut reads = Vec::from_iter(block.iter().flat_map(Stmt::blocks).flat_map(|inner| reads_in_starts(inner)));
    for pair in block.windows(2) {
        if let [start @ Stmt::Assign { target, .. }, Stmt::While { test, .. }] = pair
            && test.reads(&target.array)
        {
            reads.extend(references(std::slice::from_ref(start)).into_iter().map(|it| it.access));
        }
    }
    reads
}

/// The scalars in one item of an array, each with its offset in elements.
fn fields(tree: &Tree, leaf: &CType, element: Type) -> Vec<(i64, Type)> {
    let scalars = tree.scalars(leaf, true).unwrap_or_default().into_iter();
    scalars
        .filter_map(
            |(offset, ty, _)| if let CType::Scalar(ty, _) = ty { Some((offset / element.bytes(), ty)) } else { None },
        )
        .collect()
}
