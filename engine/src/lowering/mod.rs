//! From a legal schedule to loop IR.
//!
//! `nest` makes the tree of loops explicit. `recomputation`, `temporaries`, `copies`, `prefetches`, `accumulators`,
//! `atomics`, `padding` and `dead_stores` rewrite that tree, adding buffers and the statements that fill them.
//! `scan` then finds the bounds of every loop.

mod accumulators;
mod atomics;
mod buffers;
mod copies;
mod dead_stores;
mod groups;
mod layout;
mod nest;
mod padding;
mod prefetches;
mod recomputation;
mod scan;
mod temporaries;

use crate::ir::{Array, Arrays, Block, Expr, Intrinsic, Stmt, Storage, references};
use crate::isl::Set;
use crate::legality::{CarriedReductions, Rules};
use crate::math::{Cond, Index, Name, Names, fresh_name};
use crate::recipe::Target;
use crate::schedule::{Loop, Schedule};
use crate::{Result, passes};
use nest::{Leaf, Node, Purpose};

/// A region's transformed loops.
pub struct Loops {
    pub body: Block,
    pub arrays: Arrays,
    /// The arrays to load through the GPU's read-only cache.
    pub textures: Names,
    /// Those to pass in constant memory.
    pub constants: Names,
    /// They are right only for the sizes that meet this.
    pub assumed: Cond,
}

/// The state of the rewrites that add buffers.
struct Stager<'a> {
    rules: Rules<'a>,
    arrays: Arrays,
    /// The buffers that are copies, as opposed to temporaries.
    copies: Names,
    /// The buffers that have a cell for every iteration of a full tile, also where the tile is partial.
    holding_full_tiles: Names,
    textures: Names,
    constants: Names,
    /// The user's names for what the current kernel writes.
    written: Names,
    /// The arrays that several of its threads accumulate into.
    contended: Names,
}

impl Stager<'_> {
    fn add_buffer(
        &mut self,
        like: &Array,
        suffix: &str,
        extents: &[Index],
        storage: impl FnOnce(Index) -> Storage,
    ) -> Name {
        let name = fresh_name(&format!("{}_{suffix}", like.origin), |name| {
            self.arrays.contains_key(name) || self.rules.model.argument(name).is_some()
        });
        let (strides, size) = Array::dense(extents);
        self.arrays.insert(
            name.clone(),
            Array { origin: like.origin.clone(), strides, ..Array::new(&name, like.element, storage(size)) },
        );
        name
    }
}

fn stage<'a>(rules: Rules<'a>, schedule: &Schedule, carried: &CarriedReductions) -> Result<(Stager<'a>, Vec<Node>)> {
    add_buffers(rules, nest::build(rules.model, schedule, carried, schedule.all(), 0))
}

fn add_buffers(rules: Rules<'_>, mut nodes: Vec<Node>) -> Result<(Stager<'_>, Vec<Node>)> {
    let (copies, holding_full_tiles, textures, constants, written, contended) = Default::default();
    let mut stager = Stager {
        rules,
        arrays: rules.model.arrays.clone(),
        copies,
        holding_full_tiles,
        textures,
        constants,
        written,
        contended,
    };
    stager.recompute_in_tiles(&mut nodes)?;
    stager.place_temporaries(&mut nodes);
    stager.insert_copies(&mut nodes, &mut Vec::new())?;
    Ok((stager, nodes))
}

/// The bytes of shared memory that the copies in `schedule` take, if they and its private accumulators can be made.
pub fn check_copies(rules: Rules, schedule: &Schedule, carried: &CarriedReductions) -> Result<i64> {
    Ok(stage(rules, schedule, carried)?.0.arrays.values().map(Array::shared_bytes).sum())
}

/// Names a statement that copies an array in, or back, from the loop that has the copy.
pub type CopyNamer<'a> = &'a dyn Fn(&Name, &Name, bool) -> Option<Name>;

/// The loops of `schedule` around the call that `call` makes of each leaf. With `copies`, the statements that it names
/// are calls too, with the subscripts of their element.
pub fn skeleton(
    rules: Rules,
    schedule: &Schedule,
    assumed: &Cond,
    call: &dyn Fn(usize) -> Stmt,
    copies: Option<CopyNamer>,
) -> Result<Block> {
    let (mut nodes, mut leaves) = (nest::build(rules.model, schedule, &[].into(), schedule.all(), 0), 0..);
    nest::for_each_leaf_mut(&mut nodes, &mut Vec::new(), &mut |leaf, _| leaf.body.extend(leaves.next().map(call)));
    if copies.is_some() {
        nodes = add_buffers(rules, nodes)?.1;
    }
    let of_copy = |leaf: &Leaf, path: &[Loop]| {
        let element =
            references(&leaf.body).into_iter().find(|it| rules.model.footprints.contains_key(&it.access.array))?;
        let (array, is_back) = (&element.access.array, leaf.purpose == Purpose::WriteBack);
        let at = path.iter().rfind(|each| each.copies.iter().any(|copy| copy.array == *array))?;
        let is_copy = matches!(leaf.body[..], [Stmt::Assign { .. }]);
        Some(Stmt::Call(
            Intrinsic::Listed(copies.filter(|_| is_copy)?(&at.name, array, is_back)?),
            element.access.subscripts,
        ))
    };
    nest::for_each_leaf_mut(&mut nodes, &mut Vec::new(), &mut |leaf, path| {
        let own = if leaf.purpose == Purpose::Compute { leaf.body.pop() } else { of_copy(leaf, path) };
        leaf.body = own.into_iter().collect();
    });
    let mut loops = scan::scan(&nodes, rules.target, assumed)?;
    passes::unroll(&mut loops);
    Ok(loops)
}

/// Sizes that meet `context` get loops of their own, without the tests that it makes needless.
pub fn lower(
    rules: Rules,
    schedule: &Schedule,
    carried: &CarriedReductions,
    assumed: &Cond,
    context: &Cond,
) -> Result<Loops> {
    let (mut stager, mut nodes) = stage(rules, schedule, carried)?;
    stager.pad_register_tiles(&mut nodes, &mut Vec::new());
    if rules.target == Target::Cpu {
        stager.drop_dead_write_backs(&mut nodes);
    }
    let Stager { arrays, textures, constants, .. } = stager;
    let mut body = scan::scan(&nodes, rules.target, assumed)?;
    let foreign: Vec<Name> = context.vars().into_iter().filter(|name| !rules.model.is_size(name)).collect();
    let context = Set::new(context).exists(&foreign).to_cond();
    if !context.is_true() {
        body = vec![Stmt::If {
            then: scan::scan(&nodes, rules.target, &(context.clone() & assumed.clone()))?,
            test: Expr::Test(context),
            otherwise: body,
        }];
    }
    Ok(Loops { body, arrays, textures, constants, assumed: assumed.clone() })
}
