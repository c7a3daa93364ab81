//! Values for a region's integer arguments: those to tune for, and small ones to check at.

use super::Shape;
use crate::input::{Input, NumPyArray};
use crate::job::Job;
use crate::machine::memory_bytes;
use loopsmith_engine::{Argument, Error, Index, Interface, Region, Result, Role, Steers, Values};

/// For an integer argument that is plain data, when nothing gives it a value.
const ANY_INTEGER: i64 = 3;

/// The inputs, the expected outputs, the buffers of a call and a scratch copy are all held at once.
const COPIES_IN_MEMORY: i64 = 4;

/// In elements: a vector of 16-bit numbers.
const ALIGNMENT: i64 = 8;

/// The name under which a size is given: `grid.rows` for `grid->rows`, and `n` for `*n`.
fn spelling(argument: &Argument) -> String {
    let text = argument.text.replace("->", ".").trim_end_matches("[0]").to_owned();
    if text.contains(['(', ' ', ':']) || text.starts_with("this.") { argument.name.clone() } else { text }
}

/// The names that `--size` accepts for a region.
pub fn names(interface: &Interface) -> Vec<String> {
    let of = |argument: &Argument| match &argument.role {
        Role::Integer { guess, .. } => {
            [spelling(argument)].into_iter().chain(guess.iter().flat_map(Index::vars)).collect()
        }
        Role::Extent { guess, .. } => guess.iter().flat_map(Index::vars).collect(),
        Role::Array(contents) => contents.rows.iter().flat_map(Index::vars).collect(),
        _ => Vec::new(),
    };
    interface.arguments.iter().flat_map(of).collect()
}

/// The sizes to tune for, from those that the user has `asked` for and from the text.
pub fn full(interface: &Interface, asked: &Values) -> Result<Values> {
    let refusal = |message: String| Error::refused(message).at(interface.place.clone());
    let (mut sizes, mut missing) = (asked.clone(), Vec::new());
    for argument in &interface.arguments {
        let Role::Integer { ty, guess, shapes_loops } = &argument.role else { continue };
        match asked
            .get(&spelling(argument))
            .copied()
            .or_else(|| guess.as_ref()?.evaluate(&sizes))
            .or((!shapes_loops).then_some(ANY_INTEGER))
        {
            Some(value) if ty.wrap(value.into()) != i128::from(value) => {
                return Err(refusal(format!(
                    "the size {}={value} does not fit its type, {}",
                    argument.text,
                    ty.c_name()
                )));
            }
            Some(value) => drop(sizes.insert(argument.name.clone(), value)),
            None => missing.extend(guess.as_ref().map_or([spelling(argument)].into(), Index::vars)),
        }
    }
    missing.retain(|name| !sizes.contains_key(name));
    missing.sort();
    missing.dedup();
    if !missing.is_empty() {
        let flags: String = missing.iter().map(|name| format!(" --size {name}=N")).collect();
        return Err(refusal(format!(
            "no value is given for {}; add{flags}, or `sizes:` to the space",
            missing.join(", ")
        )));
    }
    complete(interface, &mut sizes, true);
    check_memory(bytes(interface, &sizes)).map_err(|why| refusal(format!("{why}; use smaller sizes")))?;
    if !interface.arrays.values().any(|array| array.is_output && array.footprint.is_used.holds(&sizes)) {
        return Err(refusal("the region does nothing at these sizes; use larger ones".to_owned()));
    }
    Ok(sizes)
}

/// The full sizes of a job that runs no program. The length of each file is the reach of the subscripts that data
/// chooses in it.
pub fn given(job: &Job, interface: &Interface) -> anyhow::Result<Values> {
    let mut sizes = job.sizes.clone();
    for (name, array) in &interface.arrays {
        let bounds_it = |size: &&String| array.footprint.upper.first().is_some_and(|bound| bound.mentions(size));
        let greatest = interface.measured.iter().skip(1).step_by(2).find(bounds_it);
        if let (Some(Input::File(path)), Some(greatest)) = (job.inputs.get(name), greatest) {
            let last = NumPyArray::load(path)?.shape.first().map_or(0, |length| *length as i64 - 1);
            sizes.insert(greatest.clone(), last);
        }
    }
    Ok(full(interface, &sizes)?)
}

/// The full sizes at which the program is sure to call `region`, if generated data can be trusted there.
pub fn settled(region: &Region, interface: &Interface) -> Option<Values> {
    if !has_plain_subscripts(interface) {
        return None;
    }
    full(interface, region.settled_sizes.as_ref()?).ok()
}

/// Fails with the reason if arrays of so many `bytes` leave no room for the copies that checking needs.
pub fn check_memory(bytes: f64) -> std::result::Result<(), String> {
    let [needed, limit] = [bytes, (memory_bytes() / COPIES_IN_MEMORY) as f64].map(|it| it / f64::from(1 << 30));
    if needed > limit {
        return Err(format!(
            "the arrays take {needed:.1} GiB at these sizes, over the limit of {limit:.1} GiB, a quarter of the memory"
        ));
    }
    Ok(())
}

/// Of all the region's arrays.
pub fn bytes(interface: &Interface, sizes: &Values) -> f64 {
    interface.arrays.keys().filter_map(|name| Shape::of(interface, name, sizes)).map(|it| it.bytes() as f64).sum()
}

/// Adds to the integer arguments all that follows from them: extents, derived sizes, and room for subscripts that
/// depend on data. Extents are as declared if `as_declared` is set, and else just wider than is used.
fn complete(interface: &Interface, sizes: &mut Values, as_declared: bool) {
    let extents = || {
        interface.arguments.iter().filter_map(|argument| match &argument.role {
            Role::Extent { array, dimension, guess } => {
                Some((&argument.name, interface.greatest_subscript(array, *dimension), guess))
            }
            _ => None,
        })
    };
    interface.derive(sizes);
    let largest = interface.loop_sizes.iter().filter_map(|name| sizes.get(name)).copied().max().unwrap_or(1);
    let is_steered = interface.arrays.values().any(|array| array.steers.is_some());
    let reach = if is_steered { largest.saturating_mul(8) } else { 2 * interface.work(sizes) as i64 }.max(255);
    for (name, value) in interface.measured.iter().zip([0, reach].into_iter().cycle()) {
        sizes.entry(name.clone()).or_insert(value);
    }
    for (name, greatest, guess) in extents() {
        let declared = guess.as_ref().and_then(|guess| guess.evaluate(sizes));
        // Where data chooses the subscript, the extent is its only bound.
        let is_its_own_bound = greatest.mentions(name);
        let used = greatest.evaluate(sizes).map_or(reach, |last| last.saturating_add(1));
        let extent = match declared {
            Some(declared) if is_its_own_bound => declared,
            Some(declared) if as_declared => declared.max(used),
            _ => used.saturating_add(i64::from(!as_declared)),
        };
        sizes.insert(name.clone(), extent.max(1));
    }
}

/// Sizes with a few whole tiles and a remainder, at which the region runs at most `most_work` statements.
/// `spans` are those of the tiles, and a size whose span is 0 stays as it is.
/// Sizes keep their order, and equal ones stay equal, which a region may rely on.
/// With `is_aligned`, sizes and rows are multiples of [`ALIGNMENT`] where they can be.
pub fn small(interface: &Interface, full: &Values, spans: &Values, most_work: f64, is_aligned: bool) -> Values {
    let mut ranked: Vec<(i64, &String)> =
        interface.loop_sizes.iter().filter_map(|name| Some((*full.get(name)?, name))).collect();
    ranked.retain(|(_, name)| spans.get(*name) != Some(&0));
    ranked.sort();
    let mut ceiling = i64::MAX;
    loop {
        let (mut sizes, mut last) = (full.clone(), (i64::MIN, i64::MIN));
        for (rank, (value, name)) in ranked.iter().enumerate() {
            let equals = ranked.iter().filter(|(other, _)| other == value);
            let span = equals.filter_map(|(_, name)| spans.get(*name)).copied().max().unwrap_or(1).clamp(8, 1 << 20);
            let wanted = (2 * (span as u64).next_power_of_two() as i64).min(ceiling) + 3 + 2 * rank as i64;
            let wanted = round_up(wanted.max(last.1.saturating_add(1)), is_aligned);
            last = (*value, if *value == last.0 { last.1 } else { wanted.min(*value) });
            sizes.insert((*name).clone(), last.1);
        }
        sizes.retain(|name, _| !interface.measured.contains(name));
        complete(interface, &mut sizes, interface.needs_declared_extents);
        for extent in interface.arguments.iter().filter(|it| matches!(it.role, Role::Extent { .. })) {
            let grows = is_aligned && has_plain_subscripts(interface) && !interface.needs_declared_extents;
            sizes.entry(extent.name.clone()).and_modify(|length| *length = round_up(*length, grows));
        }
        if interface.unmet_requirement(&sizes).is_some() {
            follow_initializers(interface, &mut sizes);
        }
        if interface.work(&sizes) <= most_work || ceiling <= 4 {
            return sizes;
        }
        ceiling = ceiling.min(last.1).max(0) / 4 * 3;
    }
}

/// Gives each size that is initialised from others, as by `count = n * m`, the value that follows from theirs.
fn follow_initializers(interface: &Interface, sizes: &mut Values) {
    for argument in &interface.arguments {
        if let Role::Integer { guess: Some(guess), .. } = &argument.role
            && !guess.is_affine()
        {
            sizes.extend(guess.evaluate(sizes).map(|value| (argument.name.clone(), value)));
        }
    }
    interface.derive(sizes);
}

fn round_up(size: i64, is_aligned: bool) -> i64 {
    if is_aligned { size.saturating_add(ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT } else { size }
}

/// Whether generated data can be trusted to keep the region's subscripts in range.
pub fn has_plain_subscripts(interface: &Interface) -> bool {
    interface.measured.is_empty()
        && !interface.arrays.values().any(|array| matches!(array.steers, Some(Steers::Subscripts | Steers::Loops)))
}
