//! Steps that record what the user says, and move nothing.

use super::Selection;
use crate::isl::{self, Set};
use crate::math::Cond;
use crate::{Result, refuse};

impl Selection<'_> {
    /// Limits the whole region to the sizes that meet `test`. The guard sends any others to the original loops.
    pub fn assume(&mut self, test: &Cond) -> Result<()> {
        self.schedule.leaves.iter_mut().for_each(|leaf| leaf.constraints = leaf.constraints.clone() & test.clone());
        if self.schedule.leaves.iter().all(|leaf| Set::new(&leaf.domain(self.model)).is_empty()) {
            refuse!("no statement can run where `{test}` holds");
        }
        Ok(())
    }

    /// Has the legality check pass over the dependences from the statement `from` to the statement `to`.
    pub(super) fn remove_dependences(&mut self, from: &str, to: &str) -> Result<()> {
        self.leaves().filter(|leaf| leaf.is_called(from)).for_each(|leaf| leaf.independent.push(to.to_owned()));
        Ok(())
    }

    /// `for i` ⇒ `#pragma text`, then `for i`.
    pub(super) fn pragma(&mut self, name: &str, text: &str) -> Result<()> {
        let text = text.trim();
        if text.is_empty()
            || text.contains(char::is_control)
            || text.contains("/*")
            || text.ends_with(['\\', '{'])
            || text.contains("??")
        {
            refuse!("a pragma is one line of text, which opens no comment and ends in neither a backslash nor a brace");
        }
        self.each_with(name, |leaf, at| {
            leaf.loops[at].pragmas.push(text.to_owned());
            Ok(())
        })
    }
}

/// The condition in `text`, which may use only `sizes`.
pub fn read_assumption(text: &str, sizes: &[&String]) -> Result<Cond> {
    let test = isl::read_condition(text)?;
    match test.vars().iter().find(|name| !sizes.contains(name)) {
        Some(name) => Err(crate::Error::unknown("size", name, sizes)),
        None => Ok(test),
    }
}
