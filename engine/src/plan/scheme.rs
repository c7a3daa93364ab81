//! What a scheme is, and how a nest gets one.

use super::description::Description;
use super::keys::{Key, Readings};
use super::planner::{Fit, Nest, Planner, Unfit};
use std::rc::Rc;

/// As the value of `scheme`, it leaves a nest to the general schemes.
pub const NO_SPECIAL_SCHEME: &str = "none";

/// One way to make a kind of nest fast.
pub struct Scheme {
    pub name: &'static str,
    /// What it does and to which nests, for the user.
    pub summary: &'static str,
    pub keys: &'static [&'static Key],
    pub(super) rank: Rank,
    /// Says why the nest does not suit the scheme, or else takes the steps. What it has done before it fails is undone.
    pub(super) plan: fn(&mut Planner, &Nest, &Description) -> Fit,
}

pub enum Rank {
    /// For a special kind of nest. It is passed over when the recipe names another scheme.
    Special,
    /// As `Special`, but it makes tiles of its own. So a `tile` list turns it off, unless the recipe gives this key too.
    WithOwnTiles(&'static Key),
    /// As `Special`, but never the first guess: the recipe must name it, or give this key of it.
    OnRequest(&'static Key),
    /// What most nests get. It is used if the scheme that the recipe names does not apply.
    General,
    /// As `General`, but the search is offered it only where no other general scheme applies.
    LastResort,
}

impl Scheme {
    pub(super) fn is_general(&self) -> bool {
        matches!(self.rank, Rank::General | Rank::LastResort)
    }

    /// Whether a recipe that names the scheme `wanted`, or none, lets this one plan the nest at hand.
    fn is_allowed(&self, planner: &Planner, wanted: Option<&str>) -> bool {
        let is_given = |key: &Key| planner.keys.given().values.contains_key(key.name);
        match (&self.rank, wanted) {
            (Rank::General | Rank::LastResort, _) | (Rank::Special, None) => true,
            (_, Some(name)) => name == self.name,
            (Rank::WithOwnTiles(key), None) => !planner.keys.has_tile_list() || is_given(key),
            (Rank::OnRequest(key), None) => is_given(key),
        }
    }

    /// The planner after this scheme, and the keys that it has read.
    fn applied<'a>(&self, planner: &Planner<'a>, nest: &Nest, about: &Description) -> Fit<(Planner<'a>, Readings)> {
        let mut next = planner.clone();
        next.is_inside_scheme = true;
        next.keys.readings = Readings::default();
        next.keys.given_mut().scheme = None;
        (self.plan)(&mut next, nest, about)?;
        next.is_inside_scheme = planner.is_inside_scheme;
        let own_keys = std::mem::replace(&mut next.keys, planner.keys.clone());
        Ok((next, own_keys.readings))
    }
}

/// Plans `nest` by the scheme that the recipe names for it, or else by the first of `schemes` that applies.
/// Calls `otherwise` if none does.
pub fn choose(planner: &mut Planner, nest: Nest, schemes: &[&'static Scheme], otherwise: fn(&mut Planner, Nest)) {
    if planner.notes.is_some() && !planner.is_inside_scheme {
        try_all(planner, nest, schemes, otherwise);
    } else if first_of(planner, &nest, schemes).is_err() {
        otherwise(planner, nest);
    }
}

/// As [`choose`], but changes nothing if no scheme applies.
pub fn first_of(planner: &mut Planner, nest: &Nest, schemes: &[&'static Scheme]) -> Fit {
    let wanted = planner.keys.given().scheme.as_deref();
    let mut allowed: Vec<&Scheme> = schemes.iter().copied().filter(|it| it.is_allowed(planner, wanted)).collect();
    allowed.sort_by_key(|scheme| Some(scheme.name) != wanted);
    let description = Description::of(planner, nest);
    let applied = allowed.into_iter().find_map(|scheme| scheme.applied(planner, nest, &description).ok());
    let (next, readings) = applied.ok_or(Unfit("no scheme suits one of its parts"))?;
    *planner = next;
    planner.keys.add_readings(readings.take());
    Ok(())
}

/// As [`choose`], but also tries each scheme that the recipe could name, and notes the outcome.
fn try_all(planner: &mut Planner, nest: Nest, schemes: &[&'static Scheme], otherwise: fn(&mut Planner, Nest)) {
    let (description, mut notes) = (Description::of(planner, &nest), planner.notes.take().unwrap_or_default());
    let statement = description.shape.leaf.statement;
    let (mut first_guess, mut special, mut has_general) = (None, Vec::new(), false);
    for scheme in schemes {
        if has_general && matches!(scheme.rank, Rank::LastResort) {
            continue;
        }
        match scheme.applied(planner, &nest, &description) {
            Ok((next, readings)) => {
                let is_first_guess = first_guess.is_none() && scheme.is_allowed(planner, None);
                let notes = Rc::make_mut(&mut notes);
                notes.applies(statement, scheme, readings, &next.steps[planner.steps.len()..]);
                if is_first_guess {
                    notes.guesses(statement, scheme, description.in_words(planner, &nest));
                    first_guess = Some(next);
                }
                has_general |= scheme.is_general();
                special.extend(Some(scheme.name).filter(|_| !scheme.is_general()));
            }
            Err(unfit) => Rc::make_mut(&mut notes).rejects(statement, scheme, unfit),
        }
    }
    if !has_general {
        let outer = Rc::make_mut(&mut notes).begin_unless(statement, &special, first_guess.is_some());
        planner.notes = Some(notes);
        planner.enter(&nest);
        otherwise(planner, nest);
        notes = planner.notes.take().unwrap_or_default();
        Rc::make_mut(&mut notes).end_unless(outer);
    }
    if let Some(next) = first_guess {
        *planner = next;
    }
    planner.notes = Some(notes);
}

/// Notes that none of `schemes` can apply to `nest`, for one reason.
pub fn reject_all(planner: &mut Planner, nest: &Nest, schemes: &[&'static Scheme], unfit: Unfit) {
    if planner.notes.is_some() {
        let statement = planner.shape(nest).leaf.statement;
        let notes = Rc::make_mut(planner.notes.get_or_insert_default());
        schemes.iter().for_each(|scheme| notes.rejects(statement, scheme, unfit));
    }
}
