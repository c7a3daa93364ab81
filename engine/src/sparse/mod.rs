//! Other storage for a matrix in compressed rows. An inspector builds it at run time, and the executor that computes
//! with it is a region like any other, to which later steps apply.

mod executors;
mod rows;

use crate::frontend::Region;
use crate::ir::{Array, Expr, Stmt, Storage, Type, for_each_stmt};
use crate::math::{Cond, Index, Name, fresh_name};
use crate::model::{Argument, Contents, Draft, Model, Role};
use crate::recipe::{Format, Sparse};
use crate::{Result, refuse};
pub use rows::{Product, Rows};
use std::collections::BTreeMap;

const MAX_BLOCK_SIDE: i64 = 16;
const MAX_SHARE: i64 = 1024;

pub struct Executor {
    pub region: Region,
    pub storage: Sparse,
    pub rows: Rows,
    /// If the inspector needs it.
    pub product: Option<Product>,
    /// The arguments that the inspector makes, each with the field of `emit/sparse.h` that holds it.
    pub fields: BTreeMap<Name, String>,
}

/// The names in a region's product of a sparse matrix.
pub struct MatrixNames {
    pub starts: Name,
    pub columns: Name,
    pub values: Name,
    /// The size that is the number of rows, if one is.
    pub rows: Option<Name>,
}

/// Makes the executor's draft from the region's own.
struct Builder<'a> {
    base: &'a Model,
    draft: Draft,
    rows: &'a Rows,
    fields: BTreeMap<Name, String>,
}

impl Region {
    pub fn compressed_rows(&self) -> Option<Rows> {
        Rows::find(&self.model.draft.as_ref()?.body, &self.model)
    }

    pub fn matrix_names(&self) -> Option<MatrixNames> {
        let rows = self.compressed_rows()?;
        let (mut loads, mut entries) = (Vec::new(), Vec::new());
        rows.start
            .for_each(&mut |it| loads.extend(if let Expr::Load(read) = it { Some(read.array.clone()) } else { None }));
        let direct = |it: &crate::ir::Reference| {
            it.access.subscripts.iter().any(|at| {
                at.reads(&rows.position.array)
                    && !at.any(&|inner| matches!(inner, Expr::Load(read) if !read.subscripts.is_empty()))
            })
        };
        let all = crate::ir::references(&rows.body);
        entries.extend(all.iter().filter(|it| direct(it)).map(|it| it.access.clone()));
        let is_subscript = |name: &str| all.iter().flat_map(|it| &it.access.subscripts).any(|at| at.reads(name));
        let columns =
            entries.iter().filter(|it| it.ty.is_integer()).max_by_key(|it| is_subscript(&it.array))?.array.clone();
        let values = entries.into_iter().find(|it| it.array != columns)?.array;
        Some(MatrixNames { starts: loads.pop()?, columns, values, rows: rows.each.trips().as_var().cloned() })
    }
}

impl Executor {
    /// The statements count from `first_statement`.
    pub fn new(region: &Region, storage: &Sparse, exact: bool, first_statement: usize) -> Result<Executor> {
        let (base, Sparse { format, block, lanes, segment, .. }) = (&region.model, storage);
        let (Some(rows), Some(draft)) = (region.compressed_rows(), base.draft.clone()) else {
            refuse!(
                "there is no loop over compressed rows, as in `for (p = start[r]; p < start[r + 1]; p++)`, whose bounds the region leaves alone"
            );
        };
        if !block.iter().all(|side| (1..=MAX_BLOCK_SIDE).contains(side))
            || ![lanes, segment].iter().all(|it| (1..=MAX_SHARE).contains(*it))
        {
            refuse!(
                "the sides of a `block` are from 1 to {MAX_BLOCK_SIDE}, and `lanes` and `segment` from 1 to {MAX_SHARE}"
            );
        }
        let keeps_order = matches!((format, lanes, segment), (Format::Csr, 1, _) | (Format::Coo, _, 1));
        let product = (!keeps_order).then(|| rows.product(base)).transpose()?;
        if product.as_ref().is_some_and(|it| exact && !it.term.ty().is_integer()) {
            refuse!("this format reorders the sum, which --exact forbids");
        } else if matches!(format, Format::Bcsr | Format::Ell | Format::Dia)
            && !product.as_ref().is_some_and(Product::may_pad)
        {
            refuse!(
                "padding would not be harmless here: the value must be a factor once, and the column a plain subscript"
            );
        }
        let mut builder = Builder { base, draft, rows: &rows, fields: BTreeMap::new() };
        base.inspector
            .iter()
            .flat_map(|it| &it.results)
            .enumerate()
            .for_each(|(at, name)| builder.pass(name, format!("ls_measured[{at}]")));
        let loops = builder.loops(storage, product.as_ref())?;
        let Builder { mut draft, fields, .. } = builder;
        replace(&mut draft.body, &Stmt::For(rows.each.clone()), &loops);
        let model = base.rebuilt(draft, first_statement, region.place.line).map_err(crate::Error::refused)?;
        if let Some(extra) =
            model.arguments.iter().find(|it| base.argument(&it.name).is_none() && !fields.contains_key(&it.name))
        {
            refuse!(
                "`{}` cannot be private to a row in this format; declare it inside the loop over the rows",
                extra.text
            );
        }
        let (name, function, place, span) =
            (region.name.clone(), region.function.clone(), region.place.clone(), region.span.clone());
        let (declared_order, static_tests, cpp, counters) = Default::default();
        let region = Region {
            name,
            function,
            file_tag: region.file_tag.clone(),
            place,
            span,
            starts_conditionally: region.starts_conditionally,
            model,
            declared_order,
            static_tests,
            cpp,
            counters,
            opening_tests: Vec::new(),
            sharing: region.sharing.clone(),
            own_threading: Vec::new(),
            settled_sizes: None,
            original: None,
            swaps: region.swaps.clone(),
            is_executor: true,
            normal_forms: Default::default(),
        };
        Ok(Executor { region, storage: storage.clone(), rows, product, fields })
    }
}

fn replace(block: &mut Vec<Stmt>, old: &Stmt, new: &[Stmt]) {
    for at in (0..block.len()).rev() {
        if block[at] == *old {
            block.splice(at..=at, new.to_vec());
        } else {
            block[at].blocks_mut().into_iter().for_each(|inner| replace(inner, old, new));
        }
    }
}

impl Builder<'_> {
    fn unused_name(&self, wanted: &str) -> Name {
        let mut counters = Vec::new();
        for_each_stmt(&self.draft.body, &mut |it| {
            counters.extend(if let Stmt::For(each) = it { Some(&each.var) } else { None })
        });
        fresh_name(wanted, |name| {
            self.draft.arrays.contains_key(name)
                || self.base.is_size(name)
                || self.draft.arguments.iter().any(|it| it.name == name)
                || counters.iter().any(|it| *it == name)
        })
    }

    fn pass(&mut self, name: &str, field: String) {
        let role = Role::Integer { ty: Type::I32, guess: None, shapes_loops: true };
        self.draft.arguments.push(Argument { name: name.to_owned(), text: name.to_owned(), role });
        self.fields.insert(name.to_owned(), field);
    }

    /// A size that the inspector finds.
    fn size(&mut self, field: &str) -> Index {
        let name = self.unused_name(field);
        self.pass(&name, format!("ls_{field}"));
        Index::var(&name)
    }

    /// An array that the inspector builds.
    fn array(&mut self, field: &str, element: Type, extents: &[Index]) -> Name {
        let name = self.unused_name(field);
        let limits = extents.iter().map(|extent| (0.into(), extent.clone() - 1)).enumerate().collect();
        self.draft.arrays.insert(
            name.clone(),
            Array { strides: Array::dense(extents).0, limits, ..Array::new(&name, element, Storage::Outside) },
        );
        let contents = Contents {
            fields: vec![(0, element)],
            item: 1,
            is_reachable: false,
            is_own_object: true,
            is_restrict: true,
            rows: None,
        };
        self.draft.arguments.push(Argument { name: name.clone(), text: name.clone(), role: Role::Array(contents) });
        self.draft.assumptions =
            self.draft.assumptions.clone() & Cond::all(extents.iter().map(|extent| Cond::at_most(1, extent.clone())));
        self.fields.insert(name.clone(), format!("ls_{field}"));
        name
    }
}
