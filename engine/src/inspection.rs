//! What the analysis found in a region, in words that a user can write recipes from.

use crate::frontend::Region;
use crate::ir::{Expr, LoopKind, Reduction, Reference, Stmt, for_each_stmt};
use crate::legality::Rules;
use crate::math::Name;
use crate::model::{DependenceKind, Model};
use crate::recipe::Target;
use crate::schedule::Schedule;
use serde::Serialize;
use std::ops::Range;

#[derive(Serialize)]
pub struct Inspection {
    pub name: String,
    pub function: String,
    pub place: String,
    pub sizes: Vec<Name>,
    pub live_in: Vec<Name>,
    pub live_out: Vec<Name>,
    /// The variables of which each iteration has its own copy.
    pub private: Vec<Name>,
    pub loops: Vec<LoopReport>,
    pub statements: Vec<StatementReport>,
    pub dependences: Vec<DependenceReport>,
}

#[derive(Serialize)]
pub struct LoopReport {
    pub name: Name,
    pub depth: usize,
    pub statements: Vec<String>,
    /// `parallel`, `reduction` or `sequential`.
    pub parallelism: &'static str,
}

#[derive(Serialize)]
pub struct StatementReport {
    pub name: String,
    pub line: usize,
    pub loops: Vec<Name>,
    pub domain: String,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    pub reduction: Option<Reduction>,
}

#[derive(Serialize)]
pub struct DependenceReport {
    pub kind: DependenceKind,
    pub source: String,
    pub sink: String,
    pub array: Name,
    /// A condition on the counters of the source and the primed counters of the sink.
    pub pairs: String,
    pub reduction: Option<Reduction>,
}

impl Inspection {
    pub fn of(region: &Region) -> Inspection {
        let model = &region.model;
        let (mut loops, mut dependences) = (Vec::new(), Vec::new());
        report_loops(model, 0..model.statements.len(), 0, &mut loops);
        for (source, first) in model.statements.iter().enumerate() {
            for (sink, second) in model.statements.iter().enumerate() {
                dependences.extend(model.dependences(source, sink).iter().map(|each| DependenceReport {
                    kind: each.kind,
                    source: first.name.clone(),
                    sink: second.name.clone(),
                    array: model.arrays[&each.array].origin.clone(),
                    pairs: each.pairs.to_string(),
                    reduction: each.reduction,
                }));
            }
        }
        let outside =
            |test: &dyn Fn(&Name) -> bool| model.footprints.keys().filter(|name| test(name)).cloned().collect();
        let temporaries = model.arrays.values().filter(|array| !array.is_outside() && model.writes(&array.name));
        Inspection {
            name: region.name.clone(),
            function: region.function.clone(),
            place: region.place.to_string(),
            sizes: model.arguments.iter().filter(|it| it.role.is_size()).map(|it| it.name.clone()).collect(),
            live_in: outside(&|name| model.is_live_in(name)),
            live_out: outside(&|name| model.writes(name) && model.live.contains(name)),
            private: temporaries
                .map(|array| array.origin.clone())
                .collect::<crate::math::Names>()
                .into_iter()
                .collect(),
            loops,
            statements: model.statements.iter().map(|statement| report_statement(model, statement)).collect(),
            dependences,
        }
    }
}

fn report_loops(model: &Model, leaves: Range<usize>, depth: usize, reports: &mut Vec<LoopReport>) {
    let original = Schedule::original(model);
    for inside in
        original.children(leaves, depth).into_iter().filter(|inside| original.leaves[inside.start].loops.len() > depth)
    {
        let mut parallel = original.clone();
        parallel.leaves[inside.clone()]
            .iter_mut()
            .for_each(|leaf| leaf.loops[depth].kind = LoopKind::Parallel { dynamic: false });
        let parallelism =
            match (Rules { model, target: Target::Cpu, exact: false }).check_dependences(&parallel, inside.clone()) {
                Ok(reductions) if reductions.is_empty() => "parallel",
                Ok(_) => "reduction",
                Err(_) => "sequential",
            };
        let statements = model.statements[inside.clone()].iter().map(|statement| statement.name.clone()).collect();
        reports.push(LoopReport {
            name: original.leaves[inside.start].loops[depth].name.clone(),
            depth,
            statements,
            parallelism,
        });
        report_loops(model, inside, depth + 1, reports);
    }
}

fn report_statement(model: &Model, statement: &crate::model::Statement) -> StatementReport {
    let spell = |reference: &Reference| {
        let subscript = |it: &Expr| format!("[{}]", it.as_affine().map_or("?".to_owned(), ToString::to_string));
        model.arrays[&reference.access.array].origin.clone()
            + &reference.access.subscripts.iter().map(subscript).collect::<String>()
    };
    let accesses = |writes: bool| {
        let mut all: Vec<String> = statement.references().iter().filter(|it| it.writes == writes).map(spell).collect();
        all.sort();
        all.dedup();
        all
    };
    let mut reduction = None;
    for_each_stmt(&statement.body, &mut |stmt| {
        if let Stmt::Assign { target, value, .. } = stmt {
            let repeats =
                statement.counters.iter().any(|counter| !target.mentions(counter)) || target.affine().is_none();
            reduction = reduction.or(Reduction::of(target, value).filter(|_| repeats).map(|(reduction, _)| reduction));
        }
    });
    let (name, loops) = (statement.name.clone(), statement.counters.clone());
    StatementReport {
        name,
        line: statement.line,
        loops,
        domain: statement.domain.to_string(),
        reads: accesses(false),
        writes: accesses(true),
        reduction,
    }
}
