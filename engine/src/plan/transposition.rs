//! Transposed tiles, which let the lanes of a vector go across the rows of an array.

use super::keys::{Key, Values};
use super::planner::{Fit, Nest, Planner, require};
use super::shape::Shape;
use crate::Machine;
use crate::ir::Type;
use crate::math::Name;
use crate::recipe::Action;

pub static TRANSPOSE: Key = Key {
    name: "transpose",
    meaning: "The vectors side by side that go across the rows, through a transposed tile. 0 forbids such tiles.",
    values: Values::Guessed(vectors_across, &[1, 2, 4]),
};

/// Sixteen long rows still fit the second cache, and two vectors hide most of the wait for each result.
fn vectors_across(machine: &Machine, element: Type) -> i64 {
    (16 * element.bytes() / machine.vector_bytes).clamp(2, 4)
}

/// A transposed tile is moved in convex pieces, and cutting more cases than this into those can take minutes.
const MAX_CASES: usize = 128;

pub fn require_transposable(planner: &Planner, shape: &Shape) -> Fit {
    require(planner.keys.allows(&super::band::VECTORIZE), "`vectorize` is off")?;
    require(!planner.keys.is_zero(&TRANSPOSE), "`transpose` is 0")?;
    require(matches!(shape.element.bytes(), 4 | 8), "only elements of 4 or 8 bytes are transposed")
}

/// The rows that a tile takes side by side.
pub fn rows_across(planner: &Planner, shape: &Shape) -> Fit<i64> {
    require_transposable(planner, shape)?;
    Ok(planner.width(shape) * planner.keys.number(&TRANSPOSE).min(16))
}

/// At the loop `at`, transposes each array whose rows the loop `lanes` runs across. Returns whether all could be.
pub fn transpose_for(planner: &mut Planner, nest: &Nest, lanes: &Name, at: &Name) -> bool {
    let (model, mut copies) = (planner.rules.model, Vec::<Action>::new());
    let cases = planner.leaves(nest).iter().map(|leaf| model.statements[leaf.statement].domain.alternatives());
    let has_many_cases = cases.filter(|count| *count > 1).sum::<usize>() > MAX_CASES;
    for access in planner.references(nest).map(|it| it.access).filter(|it| model.arrays[&it.array].is_outside()) {
        let Some((_, others)) = access.subscripts.split_last() else { continue };
        let Some(fastest) = others.iter().position(|it| it.mentions(lanes)) else { continue };
        let array = planner.origin(&access.array);
        if !copies.iter().any(|known| known.arrays().contains(&array)) {
            copies.push(Action::transposed_copy(array, at, fastest));
        }
    }
    (copies.is_empty() || !has_many_cases) && planner.take_with_storage(nest, copies)
}
