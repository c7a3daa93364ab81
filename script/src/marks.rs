//! The commands that only note something on a level, and the steps that those notes become.

use super::{Mark, Script};
use loopsmith_engine::scheduling::{Name, Substitution, isl};
use loopsmith_engine::{Action, Index, Result, refuse};

impl Mark {
    /// OpenMP's loop pragma is the `parallel` step, which is checked and names the private variables itself.
    pub fn of_pragma(text: String) -> Mark {
        let words: Vec<&str> = text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        match words[..] {
            ["omp", "for", ..] | ["omp", "parallel", "for", ..] => {
                Mark::Parallel { dynamic: words.contains(&"dynamic") }
            }
            _ => Mark::Pragma(text),
        }
    }

    /// The step that does it to the loop `name`, if one step does.
    pub fn action(self, name: Name, has_loops_inside: bool) -> Option<Action> {
        Some(match self {
            Mark::Mapped | Mark::Segmented => return None,
            Mark::Unroll { factor, jams: true } if has_loops_inside => Action::UnrollAndJam([(name, factor)].into()),
            Mark::Unroll { factor, .. } => Action::Unroll([(name, factor)].into()),
            Mark::Parallel { dynamic } => Action::Parallel { r#loop: name, dynamic },
            Mark::Pragma(text) => Action::Pragma { r#loop: name, text },
            Mark::Prefetch { array, ahead, locality } => Action::Prefetch { array, at: name, ahead, locality },
        })
    }
}

impl Script<'_> {
    pub(super) fn mark(&mut self, leaves: impl IntoIterator<Item = usize>, level: usize, mark: Mark) {
        let line = self.line;
        leaves.into_iter().for_each(|at| self.part_mut(at).levels[level - 1].marks.push((line, mark.clone())));
    }

    pub(super) fn pragma(&mut self, number: usize, level: usize, text: String) -> Result<()> {
        let leaves = self.loop_of(number, level)?;
        self.mark(leaves, level, Mark::of_pragma(text));
        Ok(())
    }

    /// `reference` must be one of the statement's, some iterations of the loop ahead.
    pub(super) fn prefetch(
        &mut self,
        number: usize,
        level: usize,
        reference: &str,
        locality: Option<i64>,
    ) -> Result<()> {
        let (leaves, mut pieces) = (self.loop_of(number, level)?, reference.trim_start_matches('&').split('['));
        let array = pieces.next().unwrap_or_default().trim().to_owned();
        let subscripts =
            pieces.map(|it| isl::read_expression(it.trim().trim_end_matches(']'))).collect::<Result<Vec<_>>>()?;
        let name = self.loop_name(leaves.start, level);
        let ahead_of = |at: usize| {
            let wanted: Vec<Index> = subscripts.iter().map(|it| it.substitute(&self.leaf(at).counters)).collect();
            let own = self.leaf(at).spelt_references(self.model()).into_iter().filter(|access| access.array == array);
            own.filter_map(|access| access.affine()).find_map(|own| {
                let lead = |(own, wanted): (&Index, &Index)| {
                    (wanted.clone() - own.clone()).as_constant()?.checked_div(own.coefficient(&name)?)
                };
                let ahead = own.iter().zip(&wanted).find_map(lead).unwrap_or(0);
                let later = Substitution::from([(name.clone(), Index::var(&name) + ahead)]);
                own.iter().map(|it| it.substitute(&later)).eq(wanted.iter().cloned()).then_some(ahead)
            })
        };
        let Some(ahead) = leaves.clone().filter_map(ahead_of).filter(|it| *it >= 0).min() else {
            refuse!("`{reference}` is not what this loop uses of `{array}` a fixed number of iterations later");
        };
        self.mark(leaves, level, Mark::Prefetch { array, ahead, locality });
        Ok(())
    }
}
