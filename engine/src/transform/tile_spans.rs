//! How large the sizes must be for a check to reach whole tiles.

use super::Transformation;
use crate::isl::Set;
use crate::math::{Index, Name, Values};

impl Transformation<'_> {
    /// For each size of a region, the most iterations that a tile spans along a loop that it bounds; 0 if
    /// `known` allows only one value.
    pub fn tile_spans(&self, region: usize) -> Values {
        let (model, mut spans) = (self.rules(region).model, Values::new());
        for leaf in &self.schedules[region].leaves {
            let bounds = model.statements[leaf.statement].domain.clone().conjuncts();
            for (counter, value) in &leaf.counters {
                let span = value.terms().iter().map(|(_, factor)| factor.abs()).max().unwrap_or(1);
                for size in bounds.iter().filter(|bound| bound.mentions(counter)).flat_map(|bound| bound.vars()) {
                    let parts =
                        model.derived.iter().find(|(name, _)| *name == size).map(|(_, definition)| definition.vars());
                    for size in parts.unwrap_or([size].into()) {
                        spans.entry(size).and_modify(|known| *known = span.max(*known)).or_insert(span);
                    }
                }
            }
        }
        let assumed = Set::new(&self.assumed[region]);
        let is_fixed = |name: &Name| assumed.constant_range(&Index::var(name)).is_some_and(|(low, high)| low == high);
        spans.extend(self.assumed[region].vars().into_iter().filter(is_fixed).map(|name| (name, 0)));
        spans
    }
}
