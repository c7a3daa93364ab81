//! The data that a region is checked and timed on, and the results that the original gives for it.

mod call;
mod capture;
mod compare;
mod confinement;
mod data;
mod experiment;
mod lanes;
mod matrix_market;
mod memory;
mod originals;
mod probe;
mod reference;
pub mod sizes;
mod tolerance;

pub use call::{Call, Entry};
pub use capture::{Patience, capture, guard_failure, was_not_awaited};
pub use experiment::abandoned_experiments;
pub use matrix_market::add_matrix;
pub use originals::compile_in_batches;
pub use reference::{Prepared, Workloads, falls_back, original_fails};

use crate::job::Job;
use anyhow::Result;
use loopsmith_engine::{Argument, ArrayUse, Contents, Interface, Role, Type, Values};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Where a region's file is kept.
fn path(job: &Job, interface: &Interface, name: &str) -> PathBuf {
    job.scratch.join(format!("{}-{name}", interface.name))
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Workload {
    /// Every integer argument, and the derived and measured sizes.
    pub sizes: Values,
    /// The floating scalar arguments, as they are in memory.
    reals: BTreeMap<String, Vec<u8>>,
    /// The arrays that are used at these sizes.
    arrays: BTreeMap<String, ArrayData>,
}

#[derive(Clone, Serialize, Deserialize)]
struct ArrayData {
    shape: Shape,
    #[serde(skip)]
    input: Vec<u8>,
    /// Empty unless the array is an output.
    #[serde(skip)]
    expected: Vec<u8>,
    /// For each floating number, lane by lane, the largest difference from `expected` that rounding can explain.
    /// Empty if there must be none.
    #[serde(skip)]
    tolerances: Vec<tolerance::Distance>,
}

impl ArrayData {
    fn new(shape: Shape, input: Vec<u8>) -> ArrayData {
        ArrayData { shape, input, expected: Vec::new(), tolerances: Vec::new() }
    }
}

/// Where the elements of an array's box lie, at given sizes.
#[derive(Clone, Serialize, Deserialize)]
struct Shape {
    element: Type,
    contents: Contents,
    lower: Vec<i64>,
    upper: Vec<i64>,
    strides: Vec<i64>,
    /// The offset of the first element that is stored, and how many are.
    first: i64,
    count: i64,
}

impl Shape {
    /// `None` if the array is not used at these sizes.
    fn of(interface: &Interface, name: &str, sizes: &Values) -> Option<Shape> {
        let ArrayUse { element, strides, footprint, .. } = &interface.arrays[name];
        let role = &interface.arguments.iter().find(|argument| argument.name == name)?.role;
        let (Role::Array(contents), true) = (role, footprint.is_used.holds(sizes)) else { return None };
        let [lower, upper, strides] = [&footprint.lower, &footprint.upper, strides]
            .map(|all| all.iter().map(|it| it.evaluate(sizes)).collect::<Option<Vec<i64>>>());
        let mut shape = Shape {
            element: *element,
            contents: contents.clone(),
            lower: lower?,
            upper: upper?,
            strides: strides?,
            first: 0,
            count: 0,
        };
        shape.first = shape.offset(&shape.lower);
        shape.count =
            shape.offset(&shape.upper).saturating_sub(shape.first).saturating_add(1 + role.overhang(*element)).max(0);
        Some(shape)
    }

    fn offset(&self, subscripts: &[i64]) -> i64 {
        subscripts
            .iter()
            .zip(&self.strides)
            .fold(0, |sum: i64, (at, stride)| sum.saturating_add(at.saturating_mul(*stride)))
    }

    fn bytes(&self) -> usize {
        self.count.saturating_mul(self.element.bytes()) as usize
    }

    /// Each real or integer number of one item: its place in bytes, and its type.
    fn numbers_in_item(&self) -> Vec<(i64, Type)> {
        let width = self.element.bytes();
        let parts = |(offset, ty): &(i64, Type)| {
            let (offset, part) = (*offset, ty.part());
            (0..ty.bytes() / part.bytes()).map(move |at| (offset * width + at * part.bytes(), part))
        };
        self.contents.fields.iter().flat_map(parts).collect()
    }

    /// Each real or integer number that is stored: its place in bytes, and its type.
    fn numbers(&self) -> impl Iterator<Item = (usize, Type)> {
        let (item, width, end) = (self.contents.item, self.element.bytes(), self.bytes() as i64);
        let in_item = self.numbers_in_item();
        let (start, per_item) = (-self.first.rem_euclid(item) * width, in_item.len());
        let all = (0..).flat_map(move |at: i64| (0..per_item).map(move |field| (start + at * item * width, field)));
        let placed = all.map(move |(base, field)| (base + in_item[field].0, in_item[field].1));
        placed
            .skip_while(|(place, _)| *place < 0)
            .take_while(move |(place, ty)| place + ty.bytes() <= end)
            .map(|(place, ty)| (place as usize, ty))
    }

    /// Calls `visit` with the subscripts of each element of the box.
    fn for_each_element(&self, mut visit: impl FnMut(&[i64]) -> Result<()>) -> Result<()> {
        let mut subscripts = self.lower.clone();
        loop {
            visit(&subscripts)?;
            let Some(at) = (0..subscripts.len()).rfind(|at| subscripts[*at] < self.upper[*at]) else { return Ok(()) };
            subscripts[at] += 1;
            subscripts[at + 1..].copy_from_slice(&self.lower[at + 1..]);
        }
    }

    /// The subscripts of the number stored at `place`, as C would write them.
    fn subscripts_at(&self, place: usize) -> String {
        let mut rest = place as i64 / self.element.bytes();
        let subscript = |(low, stride): (&i64, &i64)| {
            let steps = rest.checked_div(*stride).unwrap_or(0);
            rest -= steps * stride;
            format!("[{}]", low + steps)
        };
        self.lower.iter().zip(&self.strides).map(subscript).collect()
    }
}

impl Workload {
    /// Of a complex one, the real part.
    fn real_values(&self, interface: &Interface) -> BTreeMap<String, f64> {
        let value = |argument: &Argument| match argument.role {
            Role::Real(ty) => Some((argument.name.clone(), memory::read(self.reals.get(&argument.name)?, ty))),
            _ => None,
        };
        interface.arguments.iter().filter_map(value).collect()
    }

    /// So that a fresh worker need not run the original again.
    fn save(&self, directory: &Path) -> Result<()> {
        std::fs::create_dir_all(directory)?;
        for (name, array) in &self.arrays {
            std::fs::write(directory.join(format!("{name}.input")), &array.input)?;
            std::fs::write(directory.join(format!("{name}.expected")), &array.expected)?;
        }
        self.save_tolerances(directory)?;
        Ok(std::fs::write(directory.join("workload.json"), serde_json::to_vec(self)?)?)
    }

    fn save_tolerances(&self, directory: &Path) -> Result<()> {
        for (name, array) in &self.arrays {
            let tolerances: Vec<[u8; 2]> = array.tolerances.iter().map(|it| it.to_ne_bytes()).collect();
            std::fs::write(directory.join(format!("{name}.tolerances")), tolerances.as_flattened())?;
        }
        Ok(())
    }

    fn load(directory: &Path) -> Result<Workload> {
        let mut workload: Workload = serde_json::from_slice(&std::fs::read(directory.join("workload.json"))?)?;
        for (name, array) in &mut workload.arrays {
            array.input = std::fs::read(directory.join(format!("{name}.input")))?;
            array.expected = std::fs::read(directory.join(format!("{name}.expected")))?;
            let tolerances = std::fs::read(directory.join(format!("{name}.tolerances")))?;
            array.tolerances = tolerances.as_chunks().0.iter().copied().map(u16::from_ne_bytes).collect();
        }
        Ok(workload)
    }
}
