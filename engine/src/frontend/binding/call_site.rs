//! What the call in an export must test and do for pointers that are no plain arguments: those in a fixed item of an
//! array of structs, and those that the region swaps.

use super::Binding;
use crate::frontend::Swaps;
use crate::frontend::lower::Path;
use crate::ir::{Expr, Reference, Stmt, references};
use crate::isl::Set;
use crate::math::Index;
use crate::model::Model;

impl Binding<'_, '_> {
    fn is_in_item(&self, item: &str, array: &str) -> bool {
        // In C++, a base or a private field has its object inside its text.
        let is_inner = |text: &str| {
            ["(", ")"].iter().any(|before| text.contains(&format!("{before}{item}"))) && self.site.tree.is_cpp()
        };
        self.lowered
            .memory
            .get(array)
            .is_some_and(|memory| memory.path.text.starts_with(item) || is_inner(&memory.path.text))
    }

    /// Whether the original reads or writes a part of `item` whatever the sizes are.
    fn is_always_reached(&self, item: &str) -> bool {
        let first_tests = self.lowered.body.iter().map(|stmt| match stmt {
            Stmt::While { head, test, .. } if head.is_empty() => {
                Stmt::If { test: test.clone(), then: Vec::new(), otherwise: Vec::new() }
            }
            other => other.clone(),
        });
        references(&Vec::from_iter(first_tests)).iter().any(|it| it.certain && self.is_in_item(item, &it.access.array))
    }

    /// The tests that the original reaches each item, so that the call may read it too. They go before all others.
    pub fn item_tests(&self, model: &Model) -> Result<Vec<String>, String> {
        let mut tests = Vec::new();
        for item in &self.lowered.items {
            let text = &item.text;
            if item.variables.iter().any(|name| self.lowered.body.iter().any(|stmt| stmt.writes(name))) {
                return Err(format!("the subscript of `{text}` changes in these loops; mark only the loops inside"));
            } else if self.is_always_reached(text) {
                continue;
            }
            let is_sure = |it: &Reference| it.certain && self.is_in_item(text, &model.arrays[&it.access.array].origin);
            let reached = Set::union_of(model.statements.iter().flat_map(|statement| {
                statement.references().into_iter().filter(is_sure).map(|it| {
                    Set::new(&(statement.domain.clone() & it.when)).exists(statement.counters.iter().chain(&it.inner))
                })
            }));
            let reached = reached.to_cond();
            let is_unsafe = |size: &String| {
                let mut items = self.lowered.items.iter();
                model.argument(size).is_none()
                    || items.any(|it| self.is_in_item(&it.text, size) && !self.is_always_reached(&it.text))
            };
            if reached.is_false()
                || !reached.operands().into_iter().all(Index::is_linear)
                || reached.vars().iter().any(is_unsafe)
            {
                return Err(format!("`{text}` need not exist when these loops start; copy its pointers to variables"));
            }
            for size in reached.vars() {
                let through = self.lowered.memory.get(&size).into_iter().flat_map(|memory| &memory.path.through);
                tests.extend(through.map(|pointer| format!("loopsmith_is_set({pointer})")));
            }
            let spell = |size: &str| model.argument(size).map(|argument| format!("(long)({})", argument.text));
            let spell =
                |value: &Index| value.format(&|atom| atom.as_var().and_then(|it| spell(it)).unwrap_or_default());
            tests.push(format!("({})", reached.format(&spell)));
        }
        Ok(tests)
    }

    /// The tests that no pointer which the region swaps is also reached by another path.
    pub fn swap_tests(&self) -> Vec<String> {
        let states = self.lowered.rotation.iter().flat_map(|rotation| rotation.states.first()).flatten();
        let is_pointer = |path: &&Path| path.is_pointer() && path.computed.is_none() && path.root.is_some();
        let mut tests = Vec::new();
        for (own, _) in states {
            for other in self.lowered.memory.values().map(|memory| &memory.path).filter(is_pointer) {
                let is_field = |path: &Path| !path.is_plain();
                let has_reference = [own, other].iter().any(|path| path.root.is_some_and(|root| root.cpp.is_reference));
                let may_be_one = (own.through != other.through && is_field(own) && is_field(other))
                    || (has_reference && own.text != other.text);
                if may_be_one {
                    let [own, other] =
                        [own, other].map(|path| self.lowered.containers.get(&path.text).unwrap_or(&path.text));
                    tests.push(format!("(const void *)&{own} != (const void *)&{other}"));
                }
            }
        }
        tests
    }

    /// The swaps that the call is left with, given the raised `body`. Fails if the turns of their loop are not counted.
    pub fn swaps(&self, body: &[Stmt]) -> Result<Option<Swaps>, ()> {
        let Some(rotation) = &self.lowered.rotation else { return Ok(None) };
        let Some(Stmt::Assign { value: Expr::Index(turns, _), .. }) =
            body.iter().rfind(|it| it.writes(&rotation.counter))
        else {
            return Err(());
        };
        let spelt = |state: &Vec<(Path, Path)>| {
            let pointers = state.iter().filter(|(own, _)| !own.is_value);
            Vec::from_iter(pointers.map(|(own, to)| (own.text.clone(), to.text.clone())))
        };
        let exchanges = Vec::from_iter(rotation.states.iter().map(|state| self.exchanges(state)));
        // A swapped vector may be a row of a vector of vectors, whose row pointers would not follow it.
        if exchanges.iter().any(|all| !all.is_empty()) && !self.lowered.cpp.declarations.is_empty() {
            return Err(());
        }
        let period = rotation.states.len() as i64 + 1;
        let phase = turns.clone() - turns.floor_div(period) * period;
        Ok(Some(Swaps { phase, states: rotation.states.iter().map(spelt).collect(), exchanges }))
    }

    /// The swaps that give each container of `state` the memory that it is to have.
    fn exchanges(&self, state: &[(Path, Path)]) -> Vec<(String, String)> {
        let wanted = Vec::from_iter(state.iter().filter(|(own, _)| own.is_value));
        let container = |at: usize| self.lowered.containers[&wanted[at].0.text].clone();
        let (mut held, mut exchanges) = (Vec::from_iter(wanted.iter().map(|(own, _)| &own.text)), Vec::new());
        for (at, (_, to)) in wanted.iter().enumerate() {
            if let Some(other) = (at + 1..held.len()).find(|other| *held[*other] == to.text) {
                held.swap(at, other);
                exchanges.push((container(at), container(other)));
            }
        }
        exchanges
    }
}
