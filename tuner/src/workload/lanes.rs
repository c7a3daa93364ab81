//! Reads and writes an array's numbers a stretch at a time, which is fast enough for arrays of any size.

use super::Shape;
use super::memory::{read_all, write_all};
use loopsmith_engine::Type;
use std::ops::Range;

/// The most numbers in a stretch.
pub const STRETCH: usize = 1024;

/// Evenly spaced numbers of one type: a whole array, or one field of an array of structs.
#[derive(Clone, Copy)]
pub struct Lane {
    pub ty: Type,
    pub count: usize,
    /// In bytes, the place of the first number and the distance to the next.
    start: usize,
    step: usize,
}

impl Shape {
    /// Together they have each of [`Shape::numbers`] once.
    pub(super) fn lanes(&self) -> Vec<Lane> {
        let (fields, end) = (self.numbers_in_item(), self.bytes() as i64);
        let item = self.contents.item * self.element.bytes();
        let lane = |start: i64, step: i64, ty: Type| {
            let count = (end - start - ty.bytes() + step).max(0) / step;
            Lane { ty, count: count as usize, start: start as usize, step: step as usize }
        };
        let ty = self.element.part();
        if fields.iter().all(|(_, own)| *own == ty) && fields.len() as i64 * ty.bytes() == item {
            return vec![lane(0, ty.bytes(), ty)];
        }
        let skipped = self.first.rem_euclid(self.contents.item) * self.element.bytes();
        fields.into_iter().map(|(offset, ty)| lane((offset - skipped).rem_euclid(item), item, ty)).collect()
    }

    pub(super) fn real_lanes(&self) -> impl Iterator<Item = Lane> {
        self.lanes().into_iter().filter(|lane| lane.ty.is_real())
    }
}

impl Lane {
    #[cfg(test)]
    pub fn of_doubles(count: usize) -> Lane {
        Lane { ty: Type::F64, count, start: 0, step: 8 }
    }

    /// The positions of all its numbers.
    pub fn stretches(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let count = self.count;
        (0..count).step_by(STRETCH).map(move |first| first..count.min(first + STRETCH))
    }

    /// The bytes from the first of the numbers at `positions` to the end of the last.
    pub fn bytes(&self, positions: &Range<usize>) -> Range<usize> {
        self.start + positions.start * self.step
            ..self.start + (positions.end - 1) * self.step + self.ty.bytes() as usize
    }

    pub fn read<'a>(&self, bytes: &[u8], stretch: &Range<usize>, room: &'a mut [f64; STRETCH]) -> &'a mut [f64] {
        let numbers = &mut room[..stretch.len()];
        read_all(&bytes[self.bytes(stretch)], self.step, self.ty, numbers);
        numbers
    }

    pub fn write(&self, bytes: &mut [u8], stretch: &Range<usize>, numbers: &[f64]) {
        write_all(&mut bytes[self.bytes(stretch)], self.step, self.ty, numbers);
    }

    /// The greatest magnitude of a finite number.
    pub fn largest(&self, bytes: &[u8]) -> f64 {
        let (mut largest, mut room) = (0.0, [0.0; STRETCH]);
        for stretch in self.stretches() {
            for number in self.read(bytes, &stretch, &mut room) {
                if number.abs() > largest && number.is_finite() {
                    largest = number.abs();
                }
            }
        }
        largest
    }
}
