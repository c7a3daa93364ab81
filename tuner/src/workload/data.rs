//! Makes up a region's inputs, the same each time.

use super::lanes::{Lane, STRETCH};
use super::memory::{self, POISON};
use super::{ArrayData, Shape, Workload};
use crate::expression::as_number;
use crate::input::{Input, NumPyArray, SUBSCRIPT_NAMES};
use anyhow::Result;
use loopsmith_engine::{ArrayUse, Error, Interface, Role, Steers, Type, Values, refuse};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use std::collections::BTreeMap;

pub type Inputs = BTreeMap<String, Input>;

struct Maker<'a> {
    interface: &'a Interface,
    sizes: &'a Values,
    random: ChaCha8Rng,
}

impl Workload {
    pub(super) fn generate(interface: &Interface, sizes: &Values, inputs: &Inputs) -> Result<Workload> {
        let mut maker = Maker { interface, sizes, random: ChaCha8Rng::seed_from_u64(1) };
        let mut workload = Workload { sizes: sizes.clone(), reals: BTreeMap::new(), arrays: BTreeMap::new() };
        for argument in &interface.arguments {
            let (name, input) = (&argument.name, inputs.get(&argument.name));
            let in_context = |error: anyhow::Error| {
                Error::refused(format!("the input `{name}`: {error:#}")).at(interface.place.clone())
            };
            match argument.role {
                Role::Real(ty) => drop(workload.reals.insert(name.clone(), maker.real(ty, input).map_err(in_context)?)),
                Role::Array(_) => {
                    let Some(shape) = Shape::of(interface, name, sizes) else { continue };
                    let input = maker.array(name, &shape, input).map_err(in_context)?;
                    workload.arrays.insert(name.clone(), ArrayData::new(shape, input));
                }
                _ => {}
            }
        }
        Ok(workload)
    }

    /// Arrays of zeros that take no memory until they are touched.
    pub(super) fn hollow(interface: &Interface, sizes: &Values) -> Result<Workload> {
        let mut numbers = interface.clone();
        numbers.arguments.retain(|argument| !matches!(argument.role, Role::Array(_)));
        let empty = |name: &String| {
            let shape = Shape::of(interface, name, sizes)?;
            Some((name.clone(), ArrayData::new(shape, Vec::new())))
        };
        let arrays = interface.arrays.keys().filter_map(empty).collect();
        Ok(Workload { arrays, ..Workload::generate(&numbers, sizes, &Inputs::new())? })
    }

    /// For each array that is read, random data over the range that it has here, unless it is all one value.
    pub(super) fn ranges(&self, interface: &Interface) -> Inputs {
        let range = |array: &ArrayData| {
            let (mut low, mut high, mut room) = (f64::INFINITY, f64::NEG_INFINITY, [0.0; STRETCH]);
            for lane in array.shape.lanes() {
                for stretch in lane.stretches() {
                    for number in lane.read(&array.input, &stretch, &mut room).iter().filter(|it| it.is_finite()) {
                        (low, high) = (low.min(*number), high.max(*number));
                    }
                }
            }
            (low < high || (low == high && array.shape.lower.is_empty())).then_some(Input::Range(low, high))
        };
        let read = self.arrays.iter().filter(|(name, _)| interface.arrays[*name].is_input);
        read.filter_map(|(name, array)| Some((name.clone(), range(array)?))).collect()
    }
}

impl Maker<'_> {
    fn between(&mut self, low: f64, high: f64, ty: Type) -> f64 {
        let unit: f64 = self.random.random();
        if ty.is_integer() { (low + unit * (high + 1.0 - low)).floor() } else { low * (1.0 - unit) + unit * high }
    }

    fn formula(&mut self, input: &Input, subscripts: &[i64]) -> Result<f64> {
        let Input::Expression(expression) = input else { refuse!("a scalar takes a number, a range or an expression") };
        let random: f64 = self.random.random();
        let value_of = |name: &str| match SUBSCRIPT_NAMES.iter().zip(subscripts).find(|(own, _)| **own == name) {
            Some((_, at)) => Some(Value::from(*at)),
            None if name == "random" => Some(random.into()),
            None => self.sizes.get(name).map(|size| Value::from(*size)),
        };
        expression.evaluate(&value_of).and_then(|value| as_number(&value)).map_err(anyhow::Error::msg)
    }

    fn real(&mut self, ty: Type, input: Option<&Input>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; ty.bytes() as usize];
        for (at, part) in bytes.chunks_mut(ty.part().bytes() as usize).enumerate() {
            let value = match input {
                None => self.between(0.5, 1.5, ty),
                Some(Input::Range(low, high)) => self.between(*low, *high, ty),
                Some(_) if at > 0 => 0.0,
                Some(other) => self.formula(other, &[])?,
            };
            memory::write(part, ty, value);
        }
        Ok(bytes)
    }

    fn array(&mut self, name: &str, shape: &Shape, input: Option<&Input>) -> Result<Vec<u8>> {
        let (usage, mut bytes) = (&self.interface.arrays[name], vec![POISON; shape.bytes()]);
        if !usage.is_input {
            return Ok(bytes);
        }
        match (&shape.lanes()[..], input) {
            ([lane], Some(Input::Range(low, high))) => self.fill(*lane, *low, *high, &mut bytes),
            ([lane], _) if !lane.ty.is_integer() => self.fill(*lane, -1.0, 1.0, &mut bytes),
            _ => self.fill_one_by_one(usage, shape, input, &mut bytes),
        }
        match input {
            None | Some(Input::Range(..)) => {}
            Some(input) => self.structure(shape, input, &mut bytes)?,
        }
        Ok(bytes)
    }

    /// The same numbers as [`Maker::fill_one_by_one`] gives an array of one type, but faster.
    fn fill(&mut self, lane: Lane, low: f64, high: f64, bytes: &mut [u8]) {
        let mut room = [0.0; STRETCH];
        for stretch in lane.stretches() {
            let numbers = &mut room[..stretch.len()];
            numbers.fill_with(|| self.between(low, high, lane.ty));
            lane.write(bytes, &stretch, numbers);
        }
    }

    fn fill_one_by_one(&mut self, usage: &ArrayUse, shape: &Shape, input: Option<&Input>, bytes: &mut [u8]) {
        let smallest =
            self.interface.loop_sizes.iter().filter_map(|size| self.sizes.get(size)).copied().min().unwrap_or(1).max(1);
        let mut running_total = 0.0;
        for (place, ty) in shape.numbers() {
            let value = match (input, usage.steers) {
                (Some(Input::Range(low, high)), _) => self.between(*low, *high, ty),
                _ if !ty.is_integer() => self.between(-1.0, 1.0, ty),
                // A counter that the region goes on from.
                _ if shape.lower.is_empty() => 0.0,
                (_, Some(Steers::Loops)) => {
                    let length = self.between(0.0, 7.0, ty);
                    running_total += length;
                    running_total - length
                }
                (_, Some(Steers::Subscripts)) => {
                    self.between(0.0, (smallest as f64 - 1.0).min(ty.range().1 as f64), ty)
                }
                _ => self.between(f64::from(ty != Type::Bool), 99f64.min(ty.range().1 as f64), ty),
            };
            memory::write(&mut bytes[place..], ty, value);
        }
    }

    /// Overwrites the random `bytes` with what `input` asks for.
    fn structure(&mut self, shape: &Shape, input: &Input, bytes: &mut [u8]) -> Result<()> {
        let (ty, rank) = (shape.element, shape.lower.len());
        let place = |subscripts: &[i64]| ((shape.offset(subscripts) - shape.first) * ty.bytes()) as usize;
        let file = if let Input::File(path) = input { Some(NumPyArray::load(path)?) } else { None };
        if shape.contents.fields.iter().any(|(_, field)| *field != ty) {
            refuse!("an array of structs with mixed types takes only a range");
        } else if rank < 2 && !matches!(input, Input::File(_) | Input::Expression(_)) {
            refuse!("this property is for a matrix, and the region uses the array with {rank} subscript");
        }
        shape.for_each_element(|at| {
            let value = match (input, &file, at) {
                (_, Some(file), _) => file.element(shape, at)?,
                (Input::Expression(_), ..) => self.formula(input, at)?,
                (Input::DiagonallyDominant | Input::PositiveDefinite, _, [.., row, column]) if row == column => {
                    let length = (shape.upper[rank - 1].max(shape.upper[rank - 2]) + 2) as f64;
                    length * if ty.is_integer() { 100.0 } else { 1.0 + self.random.random::<f64>() / 4.0 }
                }
                (Input::Symmetric | Input::PositiveDefinite, _, [batch @ .., row, column]) if column < row => {
                    let mirror = [batch, &[*column, *row]].concat();
                    let is_inside = (0..rank).all(|it| (shape.lower[it]..=shape.upper[it]).contains(&mirror[it]));
                    memory::read(&bytes[place(if is_inside { &mirror } else { at })..], ty)
                }
                _ => return Ok(()),
            };
            bytes[place(at)..][..ty.bytes() as usize].fill(0);
            memory::write(&mut bytes[place(at)..], ty, value);
            Ok(())
        })
    }
}

impl NumPyArray {
    /// By subscripts if the file has as many dimensions as the array, and else by position in memory.
    fn element(&self, shape: &Shape, subscripts: &[i64]) -> Result<f64> {
        let at = match subscripts.len() == self.shape.len() {
            true if subscripts.iter().zip(&self.shape).any(|(at, extent)| !(0..*extent as i64).contains(at)) => -1,
            true => subscripts.iter().zip(&self.strides).map(|(at, stride)| at * *stride as i64).sum(),
            false => shape.offset(subscripts),
        };
        match usize::try_from(at).ok().and_then(|at| self.values.get(at)) {
            Some(value) => Ok(*value),
            None => refuse!(
                "the file has the shape {:?}, and the region uses the element {subscripts:?}; check the sizes",
                self.shape
            ),
        }
    }
}
