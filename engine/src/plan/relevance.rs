//! Which choices of a plan for the CPU are not worth searching, since a region has no nest of the kind that they are for.

use crate::ir::{Access, Reference};
use crate::model::{Model, Statement};

/// A statement, with what it writes and reads.
struct Use<'a> {
    statement: &'a Statement,
    target: Reference,
    reads: Vec<Access>,
}

impl Use<'_> {
    fn depth(&self) -> usize {
        self.statement.counters.len()
    }

    fn is_sum(&self) -> bool {
        self.target.reduction.is_some() && self.statement.counters.iter().any(|it| !self.target.access.mentions(it))
    }

    /// Those of its reads that are of the array that `writer` writes.
    fn reads_from(&self, writer: &Use) -> impl Iterator<Item = &Access> {
        self.reads.iter().filter(move |read| read.array == writer.target.access.array)
    }

    fn is_in_nest_of(&self, other: &Use) -> bool {
        self.statement.common_depth(other.statement) > 0
    }
}

/// Judges by subscripts alone, and keeps a key where in doubt.
pub fn idle_keys(model: &Model) -> Vec<&'static str> {
    let mut all: Vec<Use> = Vec::new();
    for statement in model.statements.iter().filter(|it| !it.counters.is_empty()) {
        let (writes, reads): (Vec<Reference>, Vec<Reference>) =
            statement.references().into_iter().partition(|it| it.writes);
        let reads: Vec<Access> = reads.into_iter().map(|it| it.access).collect();
        all.extend(writes.into_iter().map(|target| Use { statement, target, reads: reads.clone() }));
    }
    let any_pair =
        |test: &dyn Fn(&Use, &Use) -> bool| all.iter().any(|writer| all.iter().any(|reader| test(writer, reader)));
    let sums_in = |loops: usize| all.iter().any(|it| it.is_sum() && it.depth() >= loops);
    let feeds_itself = any_pair(&|writer, sum| {
        sum.is_sum()
            && sum.depth() == 3
            && sum.is_in_nest_of(writer)
            && sum.reads_from(writer).any(|it| *it != sum.target.access)
    });
    let has_time = any_pair(&|writer, it| {
        let repeats = it.depth() > 1 && !it.target.access.mentions(&it.statement.counters[0]);
        repeats
            && it.is_in_nest_of(writer)
            && it.reads_from(writer).any(|read| !it.is_sum() || *read != it.target.access)
    });
    let has_recurrence = any_pair(&|writer, reader| {
        let (written, along) = (&writer.target.access, &writer.statement.counters[writer.depth() - 1]);
        let is_beside = writer.depth() > 1 && !writer.is_sum() && writer.statement.serials == reader.statement.serials;
        is_beside && reader.reads_from(writer).any(|read| read != written || !written.mentions(along))
    });
    let reads_columns = all.iter().filter(|it| !it.is_sum()).any(|it| {
        let crosses = |read: &Access, name: &str| read.subscripts.iter().rev().skip(1).any(|at| at.mentions(name));
        let along = it
            .statement
            .counters
            .iter()
            .filter(|name| it.target.access.subscripts.last().is_some_and(|at| at.mentions(name)));
        along.into_iter().any(|name| it.reads.iter().any(|read| crosses(read, name)))
    });
    let has_neighbours = all.iter().any(|it| {
        it.reads.iter().any(|own| it.reads.iter().filter(|other| other.array == own.array && *other != own).count() > 1)
    });
    let has_temporary = any_pair(&|writer, reader| {
        !model.live.contains(&writer.target.access.array)
            && !reader.is_in_nest_of(writer)
            && reader.reads_from(writer).next().is_some()
    });
    let only_writes = all
        .iter()
        .any(|writer| !all.iter().any(|it| it.is_in_nest_of(writer) && it.reads_from(writer).next().is_some()));
    let keys: [(&[&str], bool); 11] = [
        (&["distribute", "fuse"], all.len() > 1),
        (&["columns", "unroll", "tile_sum"], sums_in(1)),
        (&["pack", "outer_first", "prefetch"], sums_in(3)),
        (&["tile_other"], sums_in(4)),
        (&["block_side"], feeds_itself),
        (&["diamond"], has_time),
        (&["chains"], has_recurrence),
        (&["transpose"], has_recurrence || reads_columns),
        (&["stream"], has_neighbours),
        (&["recompute"], has_temporary),
        (&["bypass"], only_writes),
    ];
    keys.into_iter().filter(|(_, is_relevant)| !is_relevant).flat_map(|(keys, _)| keys).copied().collect()
}
