//! The table of the commands that work on a region.

use super::{Arguments, Script};
use loopsmith_engine::{Error, Memory, Result};
use serde::Serialize;
use serde_json::Value;

const NO_PARTIAL_SUMS: &str =
    "this is not supported, since partial sums regroup an expression and change its rounding; use `unroll`";

/// When the schedule must be legal.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    /// The command changes nothing.
    Never,
    Now,
    /// At the end: CHiLL does not check this command, so scripts count on mending what it breaks.
    Later,
}

pub struct Command {
    pub name: &'static str,
    pub parameters: &'static str,
    pub check: Check,
    pub run: fn(&mut Script, &Arguments) -> Result<Value>,
}

fn answer(value: Result<impl Serialize>) -> Result<Value> {
    Ok(serde_json::json!(value?))
}

macro_rules! commands {
    ($script:ident $given:ident: $($name:ident $parameters:literal $check:ident => $body:expr;)*) => {
        pub const COMMANDS: &[Command] = &[$(Command {
            name: stringify!($name),
            parameters: $parameters,
            check: Check::$check,
            run: |$script, $given| {
                let _ = (&$script, $given);
                answer($body)
            },
        }),*];
    };
}

commands! { it a:
    known "conditions" Later => it.known(&a.get::<Vec<String>>("conditions")?);
    remove_dep "a b" Later => it.remove_dep(a.get("a")?, a.get("b")?);
    original "" Now => it.regroup(it.schedule().all(), 0);
    effort "n" Never => a.get::<i64>("n").map(drop);
    num_statements "" Never => Ok(it.count);
    print_code "effort=0" Never => it.print_code();
    print_dep "" Never => it.print_dep();
    print_dep_ufs "file private=\"\" reductions=\"\"" Never => it.dependence_relations();
    print_space "" Never => it.print_space();
    print_ri "" Never => it.print_space();
    print_idx "" Never => it.print_idx();
    find_stencil_shape "s" Never => it.print_stencil(a.get("s")?);
    stencil_temp "s" Never => Err::<(), _>(Error::refused(NO_PARTIAL_SUMS));
    step "*" Later => it.step(a);

    permute "*" Now => it.permute_any(a);
    skew "S l factors" Now => it.skew(&a.get::<Vec<_>>("S")?, a.get("l")?, &a.get::<Vec<_>>("factors")?);
    scale "S l k" Now => it.scale(&a.get::<Vec<_>>("S")?, a.get("l")?, a.get("k")?);
    reverse "S l" Now => it.scale(&a.get::<Vec<_>>("S")?, a.get("l")?, -1);
    shift "S l k" Later => it.shift(&a.get::<Vec<_>>("S")?, a.get("l")?, a.get("k")?);
    shift_to "s l p" Later => it.shift_to(a.get("s")?, a.get("l")?, a.get("p")?);
    nonsingular "T" Later => it.nonsingular(a.get("T")?);
    split "s l cond" Now => it.split(a.get("s")?, a.get("l")?, &a.get::<String>("cond")?);
    peel "s l k=1" Now => it.peel(a.get("s")?, a.get("l")?, a.get("k")?);
    fuse "S l" Now => it.fuse(&a.get::<Vec<_>>("S")?, a.get("l")?);
    distribute "S l" Now => it.distribute(&a.get::<Vec<_>>("S")?, a.get("l")?);
    unroll "s l u cleanup=0" Now => it.unroll(a.get("s")?, a.get("l")?, a.get("u")?, a.get("cleanup")?, false);
    unroll_extra "s l u cleanup=0" Now => it.unroll(a.get("s")?, a.get("l")?, a.get("u")?, a.get("cleanup")?, true);
    tile "s l size outer_level=1 method=0 alignment_offset=0 alignment_multiple=1" Now => it.tile_any(a);
    pragma "s l text" Now => it.pragma(a.get("s")?, a.get("l")?, a.get("text")?);
    omp_for "s l private=[]" Now => it.pragma(a.get("s")?, a.get("l")?, "omp for".to_owned());
    prefetch "s l ref hint=null" Now => it.prefetch(a.get("s")?, a.get("l")?, &a.get::<String>("ref")?, a.get("hint")?);
    datacopy "*" Now => it.datacopy_any(a);
    datacopy_9arg "all" Now => it.datacopy_tuple(a.get("all")?);
    datacopy_privatized "*" Now => it.datacopy_privatized(a);
    datacopy_privitized "*" Now => it.datacopy_privatized(a);

    tile7 "s l size outer name control method=1" Now => it.tile7(a);
    tile3 "s l outer" Now => it.tile3(a.get("s")?, a.get("l")?, a.get("outer")?);
    rename_index "s old new" Now => it.rename_index(a.get("s")?, &a.get::<String>("old")?, &a.get::<String>("new")?);
    cudaize "s? kernel sizes blocks threads=[] params=[]" Now => it.cudaize(a);
    add_sync "s name" Never => it.level_called(a.get("s")?, &a.get::<String>("name")?).map(drop);
    copy_to_texture "array" Now => it.place(a.get("array")?, Memory::Texture);
    copy_to_constant "array" Now => it.place(a.get("array")?, Memory::Constant);
    cur_indices "s?" Never => it.labels(a.get("s")?);
    block_indices "" Never => it.indices(&super::cuda::BLOCKS);
    thread_indices "" Never => it.indices(&super::cuda::THREADS);
    block_dims "" Never => Ok(super::cuda::BLOCKS.map(|label| it.extent_of(label).unwrap_or(-1)));
    thread_dims "" Never => Ok(super::cuda::THREADS.map(|label| it.extent_of(label).unwrap_or(-1)));
    hard_loop_bounds "s l" Never => it.hard_loop_bounds(a.get("s")?, a.get("l")?);
    find_cur_level "s name" Never => it.level_called(a.get("s")?, &a.get::<String>("name")?);
    tile_by_index "s? names sizes labels order method=1" Now => it.tile_by_index(a);
    normalize_index "s? name" Now => it.normalize_index(a.get("s")?, &a.get::<String>("name")?);
    copy_to_shared "s? start array align=1" Now => it.copy_to(a, Memory::Shared, a.get("align")?);
    copy_to_registers "s? start array" Now => it.copy_to(a, Memory::Registers, 1);
    unroll_to_depth "depth" Now => it.unroll_to_depth(a.get("depth")?);
    distribute_by_index "S name" Now => it.distribute_by_index(&a.get::<Vec<_>>("S")?, &a.get::<String>("name")?);
    split_with_alignment_by_index "s name m" Now => it.split_aligned(a.get("s")?, &a.get::<String>("name")?, a.get("m")?);

    make_dense "s l index" Now => it.make_dense(a.get("s")?, a.get("l")?, a.get("index")?);
    compact "s l new_array zero data_array" Now => it.compact(a);
    coalesce "s index levels inspector" Now => it.coalesce(a.get("s")?, a.get("index")?, &a.get::<Vec<_>>("levels")?);
    coalesce_by_index "s? index names inspector" Now => it.coalesce_by_index(a.get("s")?, a.get("index")?, &a.get::<Vec<_>>("names")?);
    scalar_expand_by_index "s? names what memory=0 pad=0 assign=1" Now => it.scalar_expand(a);
    reduce_by_index "s? names fn seq=[] bound=[]" Now => it.reduce_by_index(a);
    setup_for_segreduce "s? target parallel segment pad shared size name out=[]" Now => it.setup_for_segreduce(a);

    domain "" Never => it.domain();
    reads "" Never => it.accesses(|reference| !reference.writes);
    writes "" Never => it.accesses(|reference| reference.writes);
    must_writes "" Never => it.accesses(|reference| reference.surely_writes());
    schedule "" Never => it.schedule_map();
    set_schedule "map" Now => it.set_schedule(a);
}
