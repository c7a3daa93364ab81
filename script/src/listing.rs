//! The commands that print.

use super::Script;
use super::levels::{in_same_iteration, level_name, level_value};
use loopsmith_engine::scheduling::{Expr, Intrinsic, Name, Set, Stmt, Substitution, primed, skeleton, substitute};
use loopsmith_engine::{Cond, Index, Result};
use std::collections::{BTreeMap, BTreeSet};

/// CHiLL's name for the loop at `level`.
fn printed_name(level: usize) -> String {
    format!("t{}", 2 * level)
}

fn print_block(block: &[Stmt], level: usize, indent: &str, out: &mut String) {
    for stmt in block {
        let mut nested = |head: String, body: &[Stmt], level: usize| {
            *out += &format!("{indent}{head} {{\n");
            print_block(body, level, &format!("{indent}  "), out);
            *out += &format!("{indent}}}\n");
        };
        match stmt {
            Stmt::For(each) => {
                let (name, mut body) = (printed_name(level), each.body.clone());
                substitute(&mut body, &Substitution::from([(each.var.clone(), Index::var(&name))]));
                nested(format!("for({name} = {}; {name} <= {}; {name}++)", each.lower, each.upper), &body, level + 1);
            }
            Stmt::If { test: Expr::Test(test), then, otherwise } => {
                nested(format!("if ({test})"), then, level);
                if !otherwise.is_empty() {
                    nested("else".to_owned(), otherwise, level);
                }
            }
            Stmt::Call(Intrinsic::Listed(name), values) if !name.is_empty() => {
                let values: Vec<String> = values.iter().filter_map(Expr::as_affine).map(Index::to_string).collect();
                *out += &format!("{indent}{name}({});\n", values.join(","));
            }
            _ => stmt.blocks().into_iter().for_each(|inner| print_block(inner, level, indent, out)),
        }
    }
}

fn distance(range: (Option<i64>, Option<i64>)) -> String {
    match range {
        (Some(low), Some(high)) if low == high => low.to_string(),
        (Some(low), Some(high)) => format!("{low}~{high}"),
        (Some(1), None) => "+".to_owned(),
        (None, Some(-1)) => "-".to_owned(),
        (Some(low), None) => format!("{low}+"),
        (None, Some(high)) => format!("{high}-"),
        (None, None) => "*".to_owned(),
    }
}

impl Script<'_> {
    /// Whether a leaf only goes on with the statement of the one before.
    fn continues(&self, at: usize) -> bool {
        at > 0
            && self.part(at - 1).number == self.part(at).number
            && self.leaf(at - 1).statement != self.leaf(at).statement
    }

    pub(super) fn print_code(&mut self) -> Result<()> {
        let finished = self.finish()?;
        let call = |at: usize| {
            let (leaf, model) = (finished.leaf(at), self.model());
            let counters =
                model.statements[leaf.statement].counters.iter().map(|name| Expr::index(leaf.counters[name].clone()));
            let name = if self.continues(at) { String::new() } else { format!("s{}", self.part(at).number) };
            Stmt::Call(Intrinsic::Listed(name), counters.collect())
        };
        let (rules, assumed) = (finished.done.rules(self.region), &self.done.assumed[self.region]);
        let copy = |at: &Name, array: &Name, is_back: bool| {
            let (_, own) = finished.copies_made.iter().find(|(scope, own)| scope == at && own.array == *array)?;
            own.statements[usize::from(is_back)]
                .then(|| format!("s{}", own.number + usize::from(is_back && own.statements[0])))
        };
        let has_copies = !finished.copies_made.is_empty() && self.illegal.is_none() && finished.can_judge_copies();
        let loops = skeleton(rules, finished.schedule(), assumed, &call, has_copies.then_some(&copy))?;
        print_block(&loops, 1, "", &mut self.output);
        Ok(())
    }

    fn each_dependence(&self, mut visit: impl FnMut([usize; 2], String, Set)) {
        for (source, sink) in self.schedule().all().flat_map(|a| self.schedule().all().map(move |b| (a, b))) {
            for (array, kind, pairs) in self.dependences(source, sink) {
                visit([source, sink], format!("{array}:{}", format!("{kind:?}").to_lowercase()), pairs);
            }
        }
    }

    pub(super) fn print_dep(&mut self) -> Result<()> {
        let mut lines: BTreeMap<[usize; 2], Vec<String>> = BTreeMap::new();
        self.each_dependence(|ends, what, pairs| {
            let padding = |at: usize, spell: fn(&str) -> String| {
                Cond::all(
                    (self.leaf(at).loops.len() + 1..=self.depth())
                        .map(|it| Cond::equal(Index::var(&spell(&level_name(it))), 0)),
                )
            };
            let pairs =
                pairs.and(&(padding(ends[0], str::to_owned) & padding(ends[1], primed)).substitute(&self.macros()));
            let numbers = ends.map(|at| self.part(at).number);
            let carried = (1..=self.depth()).flat_map(|level| {
                let (own, theirs) = (level_value(level), Index::var(&primed(&level_name(level))));
                [Cond::less(own.clone(), theirs.clone()), Cond::less(theirs, own)]
                    .map(|it| in_same_iteration(level - 1) & it)
            });
            let within = (numbers[0] != numbers[1]).then(|| in_same_iteration(self.depth()));
            for pairs in carried.chain(within).map(|test| pairs.and(&test)).filter(|it| !it.is_empty()) {
                let vector: Vec<String> =
                    (1..=self.depth()).map(|level| distance(Script::distances(&pairs, level))).collect();
                let (line, text) = (lines.entry(numbers).or_default(), format!("{what}({})", vector.join(", ")));
                if !line.contains(&text) {
                    line.push(text);
                }
            }
        });
        self.output += "dependence graph:\n";
        lines.iter().for_each(|([source, sink], all)| self.output += &format!("{source}->{sink}: {}\n", all.join(" ")));
        Ok(())
    }

    /// The text of `print_dep_ufs`. A subscript that depends on data may be any element.
    pub(super) fn dependence_relations(&self) -> Result<String> {
        let mut lines = BTreeSet::new();
        self.each_dependence(|[source, sink], what, pairs| {
            let tuple = |at: usize, spell: fn(&str) -> String| {
                let levels: Vec<String> = (1..=self.leaf(at).loops.len()).map(|it| spell(&level_name(it))).collect();
                format!("s{}[{}]", self.part(at).number, levels.join(", "))
            };
            lines.insert(format!(
                "{what} {{ {} -> {} : {} }}\n",
                tuple(source, str::to_owned),
                tuple(sink, primed),
                pairs.coalesce().to_cond()
            ));
        });
        Ok(lines.into_iter().collect())
    }

    /// The position of a leaf among its siblings at each depth.
    pub(super) fn constants(&self, at: usize) -> Vec<usize> {
        let position = |depth: usize| {
            let parent = self.schedule().sharing(at, depth);
            self.schedule().children(parent, depth).iter().position(|child| child.contains(&at)).unwrap_or(0)
        };
        (0..=self.leaf(at).loops.len()).map(position).collect()
    }

    pub(super) fn print_space(&mut self) -> Result<()> {
        let mut leaves: Vec<usize> = self.schedule().all().filter(|at| !self.continues(*at)).collect();
        leaves.sort_by_key(|at| self.part(*at).number);
        for at in leaves {
            let names = (1..=self.depth()).map(|level| (level_name(level), Index::var(&printed_name(level)))).collect();
            let mut times = vec!["0".to_owned(); 2 * self.depth() + 1];
            for (depth, constant) in self.constants(at).into_iter().enumerate() {
                times[2 * depth] = constant.to_string();
                times[..2 * depth].last_mut().into_iter().for_each(|own| *own = printed_name(depth));
            }
            let domain = Set::new(&self.instances(at)).coalesce().to_cond().substitute(&names);
            self.output += &format!("s{}: {{ [{}] : {domain} }}\n", self.part(at).number, times.join(", "));
        }
        Ok(())
    }

    /// For each array that a statement reads, the constants in its subscripts.
    pub(super) fn print_stencil(&mut self, number: usize) -> Result<()> {
        let mut points: BTreeMap<String, BTreeSet<Vec<i64>>> = BTreeMap::new();
        for at in self.leaves_of(&[number])? {
            for read in self.model().statements[self.leaf(at).statement].references().iter().filter(|it| !it.writes) {
                let offsets = read
                    .access
                    .affine()
                    .filter(|all| !all.is_empty())
                    .map(|all| all.iter().map(Index::constant).collect());
                offsets
                    .into_iter()
                    .for_each(|own| _ = points.entry(read.access.array.clone()).or_default().insert(own));
            }
        }
        for (array, all) in points {
            let all: Vec<String> = all.iter().map(|it| format!("{it:?}").replace('[', "(").replace(']', ")")).collect();
            self.output += &format!("{array}: {}\n", all.join(" "));
        }
        Ok(())
    }

    pub(super) fn print_idx(&mut self) -> Result<()> {
        for number in BTreeSet::from_iter(self.parts.values().map(|part| part.number)) {
            self.output += &format!("s{number}: {}\n", self.labels(number)?.join(", "));
        }
        Ok(())
    }
}
