//! isl's scheduler, and the reader of the schedule trees that it prints.

use super::convert::{own_name, to_set, tuple};
use super::ffi::*;
use super::notation::respell;
use super::{OPERATION_LIMIT, Set, refusing};
use crate::math::{Cond, Index, Name};
use crate::{Result, refuse};
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};

/// `enum isl_schedule_node_type`.
const BAND: c_int = 0;
const LEAF: c_int = 6;

/// The instances of a statement.
pub struct Instances {
    pub name: String,
    pub counters: Vec<Name>,
    pub domain: Cond,
}

/// Pairs of instances that must keep their order. `pairs` calls the counters of the sink `sink_counters`.
pub struct Dependence {
    pub source: usize,
    pub sink: usize,
    pub sink_counters: Vec<Name>,
    pub pairs: Cond,
    /// The source reads, so the sink that matters for locality is the first one, not the source the last one.
    pub from_read: bool,
}

/// Where a schedule tree puts a statement.
pub struct Placement {
    pub statement: usize,
    /// For each loop around it, a number that it shares with the other statements in that loop.
    pub serials: Vec<usize>,
    /// Relates the counters to those loops.
    pub relation: Set,
}

/// The schedule that isl finds under `options`, in isl's notation.
pub fn compute_schedule(
    statements: &[Instances],
    dependences: &[Dependence],
    options: &BTreeMap<String, String>,
) -> Result<String> {
    let _context = ScratchContext::enter();
    options.iter().try_for_each(|(name, value)| set_option(name, value))?;
    if !options.contains_key("max-operations") {
        allow_operations(OPERATION_LIMIT / 8);
    }
    let named = |at: usize, counters: &[Name]| tuple(Some(&statements[at].name), counters);
    let search = || unsafe {
        let nothing = || isl_space_params_alloc(context(), 0);
        let mut domain = UNION_SET.own(isl_union_set_empty(nothing()));
        for (at, each) in statements.iter().enumerate() {
            let instances = isl_set_unbind_params(to_set(&each.domain).give(), named(at, &each.counters));
            domain = UNION_SET.own(isl_union_set_add_set(domain.give(), instances));
        }
        let mut order = UNION_MAP.own(isl_union_map_empty(nothing()));
        let mut nearest = order.clone();
        for each in dependences {
            let sinks = isl_set_unbind_params(to_set(&each.pairs).give(), named(each.sink, &each.sink_counters));
            let source = named(each.source, &statements[each.source].counters);
            let pairs = MAP.own(isl_set_unbind_params_insert_domain(sinks, source));
            order = UNION_MAP.own(isl_union_map_add_map(order.give(), pairs.give()));
            let closest = match each.from_read {
                true => isl_map_lexmin(pairs.give()),
                false => isl_map_reverse(isl_map_lexmax(isl_map_reverse(pairs.give()))),
            };
            nearest = UNION_MAP.own(isl_union_map_add_map(nearest.give(), closest));
        }
        let order = UNION_MAP.own(isl_union_map_coalesce(order.give()));
        let mut problem = isl_schedule_constraints_on_domain(domain.give());
        problem = isl_schedule_constraints_set_validity(problem, order.give());
        problem = isl_schedule_constraints_set_coincidence(problem, order.give());
        problem = isl_schedule_constraints_set_proximity(problem, isl_union_map_coalesce(nearest.give()));
        let schedule = SCHEDULE.own(isl_schedule_constraints_compute_schedule(problem));
        owned_text(isl_schedule_to_str(schedule.keep()))
    };
    refusing("isl found no schedule", search)
}

fn set_option(name: &str, value: &str) -> Result<()> {
    let name = name.trim_start_matches('-').replace('_', "-");
    let value = match value {
        "true" => "1",
        "false" => "0",
        other => other,
    };
    let accepts = |value: &str| {
        let words = [c_string("isl"), c_string(&format!("--{name}={value}"))];
        let mut arguments =
            [words[0].as_ptr().cast_mut(), words[1].as_ptr().cast_mut(), std::ptr::null_mut::<c_char>()];
        unsafe { isl_ctx_parse_options(context(), 2, arguments.as_mut_ptr(), 0) == 1 }
    };
    // isl reads any word as the number 0, so an option that takes nonsense is numeric.
    let numeric = accepts("?");
    if (numeric && value.parse::<i32>().is_err()) || !accepts(value) {
        refuse!("isl has no option `{name}` that takes `{value}`; one that it has is schedule-algorithm=feautrier");
    }
    Ok(())
}

/// The statements of `tree` in the order of its leaves. `loop_name` names the loop at each depth.
pub fn read_schedule(
    tree: &str,
    statements: &[Instances],
    loop_name: &dyn Fn(usize) -> Name,
) -> Result<Vec<Placement>> {
    let mut reader = Reader { statements, loop_name, bands: Vec::new(), loops: 0, found: Vec::new() };
    refusing("the schedule tree cannot be read", || unsafe {
        let schedule = SCHEDULE.own(isl_schedule_read_from_str(context(), c_string(tree).as_ptr()));
        reader.visit(&NODE.own(isl_schedule_get_root(schedule.keep())))
    })??;
    Ok(reader.found)
}

/// As [`read_schedule`], from a map of instances to times. A coordinate that is constant for each statement orders them.
pub fn read_schedule_map(
    map: &str,
    statements: &[Instances],
    loop_name: &dyn Fn(usize) -> Name,
) -> Result<Vec<Placement>> {
    let read = || unsafe {
        let all = UNION_MAP.own(isl_union_map_read_from_str(context(), c_string(&respell(map).0).as_ptr()));
        let mut timed: Vec<Timed> = Vec::new();
        for map in all.items(isl_union_map_foreach_map, &MAP) {
            let (label, rank) = (isl_map_get_tuple_name(map.keep(), INPUT), checked(isl_map_dim(map.keep(), INPUT)));
            let name = if label.is_null() { String::new() } else { own_name(label) };
            let Some(statement) =
                statements.iter().position(|it| it.name == name && it.counters.len() == rank as usize)
            else {
                refuse!("the region has no statement `{name}` in {rank} loops; `domain()` shows those that it has");
            };
            let times: Vec<Name> = (0..checked(isl_map_dim(map.keep(), OUTPUT))).map(|at| format!("#t{at}")).collect();
            let own = isl_map_bind_domain(map.give(), tuple(Some(&text(label)), &statements[statement].counters));
            let relation = Set::own(isl_set_bind(isl_set_reset_tuple_id(isl_set_flatten(own)), tuple(None, &times)));
            timed.push((Placement { statement, serials: Vec::new(), relation }, times));
        }
        Ok(timed)
    };
    let mut timed = refusing("the schedule is no map in isl's notation", read)??;
    if timed.iter().any(|(_, times)| times.len() != timed[0].1.len()) {
        refuse!("all times must have the same number of coordinates");
    }
    timed.sort_by_key(|(placement, _)| placement.statement);
    order_by_time(&mut timed, 0, loop_name, &mut 0);
    Ok(timed.into_iter().map(|(placement, _)| placement).collect())
}

/// A statement, with the names of the coordinates of its time.
type Timed = (Placement, Vec<Name>);

/// Turns the coordinates from `at` on into an order of the statements, and loops.
fn order_by_time(all: &mut [Timed], at: usize, loop_name: &dyn Fn(usize) -> Name, loops: &mut usize) {
    let Some(time) = all.first().and_then(|(_, times)| times.get(at)).cloned() else { return };
    let constant = |(own, _): &Timed| own.relation.constant_range(&Index::var(&time)).filter(|(low, high)| low == high);
    if all.iter().all(|each| constant(each).is_some()) {
        all.sort_by_key(constant);
        for group in all.chunk_by_mut(|first, second| constant(first) == constant(second)) {
            group.iter_mut().for_each(|(own, _)| own.relation = own.relation.exists([&time]));
            order_by_time(group, at + 1, loop_name, loops);
        }
        return;
    }
    *loops += 1;
    for (own, _) in all.iter_mut() {
        let is_loop = Cond::equal(Index::var(&time), Index::var(&loop_name(own.serials.len())));
        own.relation = own.relation.and(&is_loop).exists([&time]);
        own.serials.push(*loops);
    }
    order_by_time(all, at + 1, loop_name, loops);
}

struct Reader<'a> {
    statements: &'a [Instances],
    loop_name: &'a dyn Fn(usize) -> Name,
    /// The bands above the current node: the serial number of each member, and the maps of the statements.
    bands: Vec<(Vec<usize>, Vec<Object>)>,
    loops: usize,
    found: Vec<Placement>,
}

impl Reader<'_> {
    fn visit(&mut self, node: &Object) -> Result<()> {
        unsafe {
            let (kind, outer_bands) = (checked(isl_schedule_node_get_type(node.keep())), self.bands.len());
            if kind == LEAF {
                let reaching = UNION_SET.own(isl_schedule_node_get_domain(node.keep()));
                let sets = reaching.items(isl_union_set_foreach_set, &SET);
                let mut names: Vec<String> = sets.iter().map(|set| text(isl_set_get_tuple_name(set.keep()))).collect();
                names.sort();
                return names.iter().try_for_each(|name| self.place(name));
            } else if kind == BAND {
                let members = checked(isl_schedule_node_band_n_member(node.keep())) as usize;
                let maps = UNION_MAP.own(isl_schedule_node_band_get_partial_schedule_union_map(node.keep()));
                self.bands
                    .push(((self.loops..self.loops + members).collect(), maps.items(isl_union_map_foreach_map, &MAP)));
                self.loops += members;
            }
            for child in 0..checked(isl_schedule_node_n_children(node.keep())) {
                self.visit(&NODE.own(isl_schedule_node_get_child(node.keep(), child)))?;
            }
            self.bands.truncate(outer_bands);
        }
        Ok(())
    }

    fn place(&mut self, name: &str) -> Result<()> {
        let Some(statement) = self.statements.iter().position(|each| each.name == name) else {
            refuse!("the schedule tree has a statement {name}, which the region has not");
        };
        let counters = &self.statements[statement].counters;
        let (mut serials, mut relation) = (Vec::new(), Set::new(&Cond::TRUE));
        for (members, maps) in &self.bands {
            let loops: Vec<Name> = (serials.len()..serials.len() + members.len()).map(self.loop_name).collect();
            serials.extend(members);
            unsafe {
                let is_ours = |map: &&Object| {
                    text(isl_map_get_tuple_name(map.keep(), INPUT)) == name
                        && checked(isl_map_dim(map.keep(), INPUT)) as usize == counters.len()
                };
                let Some(map) = maps.iter().find(is_ours) else {
                    refuse!("the schedule tree does not fit the loops around {name}");
                };
                let times = isl_map_bind_domain(map.give(), tuple(Some(name), counters));
                relation = relation.intersect(&Set::own(isl_set_bind(times, tuple(None, &loops))));
            }
        }
        self.found.push(Placement { statement, serials, relation });
        Ok(())
    }
}
