//! Allocates a region's arrays on the device, copies in what is live and copies out what is written.
//!
//! The device keeps the host's strides, except that rows behind pointers become one dense array. Nothing on the host
//! changes until every kernel has finished, so up to then a failure leaves the work to the original loops.

use crate::emit::extents::{print_for_each_row, touched_span};
use crate::emit::parameters::pointer_type;
use crate::emit::printer::{Dialect, Printer};
use crate::ir::{Array, Arrays, Reference, Storage};
use crate::isl::Set;
use crate::math::{Cond, Index, Names};
use crate::model::{Footprint, Model, element_names};
use crate::names;

pub struct Transfers<'a> {
    pub model: &'a Model,
    /// As the device sees them.
    pub arrays: &'a Arrays,
    pub on_device: &'a Names,
}

impl Transfers<'_> {
    /// The launcher's body, given the call that queues the kernels.
    pub fn around(&self, queue: &str) -> String {
        let mut out = Printer::new(self.arrays, Dialect::C);
        let arrays: Vec<&Array> = self.on_device.iter().map(|name| &self.arrays[name]).collect();
        out.line("int loopsmith_ok = 1;");
        out.line("const loopsmith_stream loopsmith_on = 0;");
        arrays.iter().for_each(|array| self.allocate(&mut out, array));
        arrays.iter().for_each(|array| self.upload(&mut out, array));
        out.line(format!("loopsmith_ok = loopsmith_ok && {queue};"));
        out.line("loopsmith_ok = loopsmith_wait(loopsmith_on) && loopsmith_ok;");
        out.line("if (loopsmith_ok) {");
        for array in arrays.iter().filter(|array| self.model.writes(&array.name)) {
            self.copy(&mut out, array, &self.model.elements(&array.name, |it| it.writes), false);
        }
        out.line("if (!loopsmith_ok) loopsmith_lost();");
        out.line("}");
        arrays
            .iter()
            .for_each(|array| out.line(format!("loopsmith_release(loopsmith_memory_{}, loopsmith_on);", array.name)));
        out.line("return loopsmith_ok;");
        out.text
    }

    fn allocate(&self, out: &mut Printer, array: &Array) {
        let (name, bytes) = (&array.name, array.element.bytes());

        let Footprint { is_used, lower, upper, .. } = &self.model.footprints[name];
        // From a multiple of 256 bytes, so that the device's alignment is that of element zero.
        let first = array.offset(lower.clone()).floor_div(256 / bytes) * (256 / bytes);
        let count = array.offset(upper.clone()) - first.clone() + 1 + self.model.overhang(name);
        let (first, count) =
            (Index::select(is_used.clone(), first, 0.into()), Index::select(is_used.clone(), count, 1.into()));
        out.line(format!(
            "char *loopsmith_memory_{name} = loopsmith_allocate({}, loopsmith_on);",
            out.index(&(count * bytes))
        ));
        out.line(format!(
            "char *loopsmith_device_{name} = (char *)((unsigned long)loopsmith_memory_{name} - ({}));",
            out.index(&(first * bytes))
        ));
        out.line(format!("loopsmith_ok = loopsmith_ok && loopsmith_memory_{name};"));
        if let Some(own @ Array { storage: Storage::RowPointers, .. }) = self.model.arrays.get(name) {
            let ty = pointer_type(own, "char", false);
            out.line(format!("{ty}{} = ({ty})loopsmith_at_{name};", names::array(name)));
        }
    }

    /// An array that is not live on entry stays on the host, unless copying it back would also touch elements that
    /// the kernels leave alone.
    fn upload(&self, out: &mut Printer, array: &Array) {
        let (model, name) = (self.model, &array.name);
        let (written, surely) = (model.elements(name, |it| it.writes), model.elements(name, Reference::surely_writes));
        let is_overwritten = written.is_subset(&surely) && self.as_box(array, &written).is_some();
        if model.is_live_in(name) || (model.writes(name) && !is_overwritten) {
            self.copy(out, array, &model.footprint_elements(name), true);
        }
    }

    /// The box that `elements` fill, if they fill one whose rows are contiguous.
    fn as_box(&self, array: &Array, elements: &Set) -> Option<Footprint> {
        let footprint = Footprint::of(elements, array);
        let inside = footprint.is_used.clone()
            & footprint.contains(element_names(array.rank()).iter().map(|name| Index::var(name)));
        let has_rows = array.strides.last().is_none_or(|stride| *stride == 1.into())
            && self.model.argument(&array.name).is_some_and(|it| it.role.has_one_type());
        (has_rows && Set::new(&inside).is_subset(elements)).then_some(footprint)
    }

    fn copy(&self, out: &mut Printer, array: &Array, elements: &Set, to_device: bool) {
        let (name, bytes) = (&array.name, array.element.bytes());
        let copy = |out: &Printer, host: String, at: Index, [width, rows, pitch]: [Index; 3]| {
            let device = format!("loopsmith_device_{name} + ({})", out.index(&(at * bytes)));
            let (to, from) = if to_device { (device, host) } else { (host, device) };
            let shape = [width * bytes, rows, pitch * bytes].map(|value| out.index(&value)).join(", ");
            format!("loopsmith_ok = loopsmith_ok && loopsmith_copy({to}, {from}, {shape}, {});", u8::from(to_device))
        };
        let run = |first: &Index, last: Index| [last - first.clone() + 1, 1.into(), 0.into()];
        let on_host = |out: &Printer, at: &Index| {
            format!("(const char *)loopsmith_at_{name} + ({})", out.index(&(at.clone() * bytes)))
        };
        if let Some(own @ Array { storage: Storage::RowPointers, .. }) = self.model.arrays.get(name) {
            return print_for_each_row(out, own, &self.model.footprints[name], elements, &|out, row| {
                let host = format!("{} + ({})", row.pointer, out.index(&(row.first.clone() * bytes)));
                copy(
                    out,
                    host,
                    array.offset(row.leading.iter().cloned().chain([row.first.clone()])),
                    run(&row.first, row.last.clone()),
                )
            });
        }
        match self.as_box(array, elements).filter(|_| !to_device && array.rank() > 1) {
            // Row by row, since the caller may be using the memory between the rows meanwhile.
            Some(Footprint { is_used, lower, upper, .. }) => {
                let (planes, mut corner) = (array.rank() - 2, lower.clone());
                out.line(format!("if ({}) {{", out.cond(&is_used)));
                for at in 0..planes {
                    corner[at] = Index::var(&format!("{at}_plane"));
                    let var = out.index(&corner[at]);
                    out.line(format!(
                        "for (long {var} = {}; {var} <= {}; {var}++) {{",
                        out.index(&lower[at]),
                        out.index(&upper[at])
                    ));
                }
                let (start, count) = (array.offset(corner), |at: usize| upper[at].clone() - lower[at].clone() + 1);
                out.line(copy(
                    out,
                    on_host(out, &start),
                    start.clone(),
                    [count(planes + 1), count(planes), array.strides[planes].clone()],
                ));
                (0..=planes).for_each(|_| out.line("}"));
            }
            None => {
                let footprint = Footprint::of(elements, array);
                let (first, last) = touched_span(array, &footprint, elements);
                let line =
                    copy(out, on_host(out, &first), first.clone(), run(&first, last + self.model.overhang(name)));
                out.line(if footprint.is_used == Cond::TRUE {
                    line
                } else {
                    format!("if ({}) {line}", out.cond(&footprint.is_used))
                });
            }
        }
    }
}
