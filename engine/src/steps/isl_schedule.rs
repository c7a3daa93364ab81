//! Replaces a region's loops by those that isl's scheduler finds. They are named `c0`, `c1`… by depth.

use super::Selection;
use crate::isl::{self, Instances};
use crate::math::{Index, Name, Substitution, fresh_name};
use crate::model::{DependenceKind, Model, primed};
use crate::schedule::{Leaf, Loop};
use crate::{Result, refuse};
use serde_json::Value;
use std::collections::BTreeMap;

/// Statements are numbered from 0 in a tree, so that it does not depend on the regions before its own.
fn instances(model: &Model) -> Vec<Instances> {
    let all = model.statements.iter().enumerate();
    all.map(|(at, own)| Instances {
        name: format!("S{at}"),
        counters: own.counters.clone(),
        domain: own.domain.clone(),
    })
    .collect()
}

/// isl's schedule for `model`, in isl's notation.
pub fn compute_tree(model: &Model, options: &BTreeMap<String, Value>) -> Result<String> {
    let mut dependences = Vec::new();
    for (source, sink) in
        (0..model.statements.len()).flat_map(|source| (0..model.statements.len()).map(move |sink| (source, sink)))
    {
        let sink_counters: Vec<Name> = model.statements[sink].counters.iter().map(|name| primed(name)).collect();
        dependences.extend(model.dependences(source, sink).iter().map(|each| isl::Dependence {
            source,
            sink,
            sink_counters: sink_counters.clone(),
            pairs: each.pairs.clone(),
            from_read: each.kind == DependenceKind::Anti,
        }));
    }
    isl::compute_schedule(&instances(model), &dependences, &as_text(options))
}

/// Refuses an option that isl does not have, or a value that it does not take.
pub fn check_isl_options(options: &BTreeMap<String, Value>) -> Result<()> {
    isl::compute_schedule(&[], &[], &as_text(options)).map(drop)
}

fn as_text(options: &BTreeMap<String, Value>) -> BTreeMap<String, String> {
    options
        .iter()
        .map(|(name, value)| (name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        .collect()
}

/// Stands for a loop until it has its name.
fn unknown(depth: usize) -> Name {
    format!("#c{depth}")
}

impl Selection<'_> {
    pub(super) fn reschedule(&mut self, tree: &str) -> Result<()> {
        self.place(isl::read_schedule(tree, &instances(self.model), &unknown)?)
    }

    /// `map` calls the statements by their own names.
    pub(super) fn set_schedule(&mut self, map: &str) -> Result<()> {
        let mut statements = instances(self.model);
        statements.iter_mut().zip(&self.model.statements).for_each(|(each, own)| each.name = own.name.clone());
        self.place(isl::read_schedule_map(map, &statements, &unknown)?)
    }

    fn place(&mut self, placements: Vec<isl::Placement>) -> Result<()> {
        if self.chosen.len() != self.schedule.leaves.len() {
            refuse!("`schedule` applies to whole regions; name regions in `in`, not statements");
        }
        let model = self.model;
        let mut placed: Vec<usize> = placements.iter().map(|placement| placement.statement).collect();
        placed.sort();
        if !placed.into_iter().eq(0..model.statements.len()) {
            refuse!("the schedule tree must have each statement of the region once; has the kernel changed?");
        }
        let earlier = std::mem::take(&mut self.schedule.leaves);
        for placement in placements {
            let statement = &model.statements[placement.statement];
            let times: Vec<Name> = (0..placement.serials.len()).map(unknown).collect();
            let relation = placement.relation.and(&statement.domain);
            // The inverse without the domain has no case distinctions, but exists only if the loops span all counters.
            let inverse = placement.relation.solve(&statement.counters).or_else(|| relation.solve(&statement.counters));
            let (Some(inverse), true) = (inverse, isl::Set::new(&statement.domain).is_subset(&relation.exists(&times)))
            else {
                refuse!("the schedule tree does not give each instance of {} a time of its own", statement.name);
            };
            let is_foreign =
                |name: &Name| !model.is_size(name) && !times.contains(name) && !statement.counters.contains(name);
            if let Some(name) = relation.to_cond().vars().into_iter().find(is_foreign) {
                refuse!("the schedule uses `{name}`, which is no size of the region");
            } else if relation.solve(&times).is_none() {
                refuse!("the schedule gives an instance of {} more than one time", statement.name);
            }
            let independent =
                earlier.iter().filter(|it| it.name == statement.name).flat_map(|it| it.independent.clone()).collect();
            let counters: Substitution = statement.counters.iter().cloned().zip(inverse).collect();
            let constraints = placement.relation.to_cond().substitute(&counters);
            let is_taken = |stem: &str| (0..64).any(|depth| model.is_size(&format!("{stem}{depth}")));
            let stem = if is_taken("c") { fresh_name("c_", is_taken) } else { "c".to_owned() };
            let names = (0..times.len()).map(|depth| format!("{stem}{depth}"));
            let loops: Vec<Loop> =
                names.zip(&placement.serials).map(|(name, serial)| Loop::new(&name, *serial)).collect();
            let renaming = times.into_iter().zip(loops.iter().map(|each| Index::var(&each.name))).collect();
            let mut leaf = Leaf {
                statement: placement.statement,
                name: statement.name.clone(),
                loops,
                counters,
                constraints,
                independent,
            };
            leaf.substitute(&renaming);
            self.schedule.leaves.push(leaf);
        }
        Ok(())
    }
}
