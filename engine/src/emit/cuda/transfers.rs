//! Allocates a region's arrays on the device, copies in what is live and copies out what is written.
//!
//! The device keeps the host's strides, except that rows behind pointers become one dense array. Nothing on the host
//! changes until every kernel has finished, so up to then a failure leaves the work to the original loops.
//!
//! The caller need not own what the original leaves alone, so the mover of mover.h is given exactly the elements
//! that the original touches. Where those cannot be known, it is told so.

use super::pieces::{Axis, Piece, print_for_each_piece};
use crate::emit::extents::row_pointer;
use crate::emit::intrinsics::intrinsic_name;
use crate::emit::parameters::{address, pointer_type};
use crate::emit::printer::{Dialect, Printer};
use crate::ir::{Access, Array, Arrays, Block, Expr, Intrinsic, Reference, Stmt, Storage, arrays_read};
use crate::isl::Set;
use crate::math::{Cond, Index, Names};
use crate::model::{Footprint, Model, element_names};
use crate::names;

/// The subscript that counts the elements within one field of a struct of mixed types.
const PART: &str = "#part";

pub struct Transfers<'a> {
    pub model: &'a Model,
    /// As the device sees them.
    pub arrays: &'a Arrays,
    pub on_device: &'a Names,
}

/// The elements that some accesses touch, as well as the host can know them.
enum Elements {
    Exactly(Set),
    Walked(Block),
    AtMost(Set),
}

/// What goes to the device and what comes back, of one array.
struct Traffic<'a> {
    array: &'a Array,
    uploaded: Option<Elements>,
    written: Option<Elements>,
}

fn mover(array: &Array) -> String {
    format!("loopsmith_mover_{}", array.name)
}

/// Whether `stmt` is `x = test ? y : x` on an element of `array`, the model's form of a maximum by `if (x < y) x = y`.
fn may_keep_its_value(stmt: &Stmt, array: &str) -> bool {
    let Stmt::Assign { target, value, .. } = stmt else { return false };
    let is_target = |value: &Expr| matches!(value.uncast(), Expr::Load(kept) if kept == target);
    target.array == array && matches!(value.uncast(), Expr::Select(_, _, otherwise) if is_target(otherwise))
}

impl Transfers<'_> {
    /// The launcher's body, given the call that queues the kernels.
    pub fn around(&self, queue: &str) -> String {
        let mut out = Printer::new(self.arrays, Dialect::C);
        let all: Vec<Traffic> = self.on_device.iter().map(|name| self.traffic(&self.arrays[name])).collect();
        out.line("int loopsmith_ok = 1;");
        out.line("const loopsmith_stream loopsmith_on = 0;");
        for traffic in &all {
            self.allocate(&mut out, traffic.array);
            declare_mover(&mut out, traffic);
        }
        for Traffic { array, uploaded, .. } in &all {
            uploaded.iter().for_each(|elements| self.copy(&mut out, array, elements, true));
        }
        out.line(format!("loopsmith_ok = loopsmith_ok && {queue};"));
        out.line("loopsmith_ok = loopsmith_wait(loopsmith_on) && loopsmith_ok;");
        out.line("if (loopsmith_ok) {");
        for Traffic { array, written, .. } in &all {
            written.iter().for_each(|elements| self.copy(&mut out, array, elements, false));
        }
        out.line("if (!loopsmith_ok) loopsmith_lost();");
        out.line("}");
        for name in self.on_device {
            out.line(format!("loopsmith_release(loopsmith_memory_{name}, loopsmith_on);"));
        }
        out.line("return loopsmith_ok;");
        out.text
    }

    /// An array that is not live on entry stays on the host, unless only its changes can show what was written.
    fn traffic<'a>(&self, array: &'a Array) -> Traffic<'a> {
        let written = self.model.writes(&array.name).then(|| self.elements(array, true));
        let is_uploaded = matches!(written, Some(Elements::AtMost(_))) || self.model.is_live_in(&array.name);
        Traffic { array, uploaded: is_uploaded.then(|| self.elements(array, false)), written }
    }

    fn elements(&self, array: &Array, only_writes: bool) -> Elements {
        let is_wanted = |reference: &Reference| reference.writes || !only_writes;
        let possible = self.touched_by(array, &is_wanted);
        let mut stmts = self.model.statements.iter().flat_map(|statement| &statement.body);
        if only_writes && stmts.any(|stmt| stmt.any(&|it| may_keep_its_value(it, &array.name))) {
            return Elements::AtMost(possible);
        }
        let is_unsure = |it: &Reference| it.access.array == array.name && is_wanted(it) && !it.is_sure();
        if !self.model.statements.iter().any(|statement| statement.references().iter().any(is_unsure))
            || possible.is_subset(&self.touched_by(array, &|it| is_wanted(it) && it.is_sure()))
        {
            return Elements::Exactly(possible);
        }
        let visit = |access: &Access| {
            let offset = array.offset(access.affine().unwrap_or_default()) * array.element.bytes();
            Stmt::Call(Intrinsic::Visit, vec![Expr::index(offset), Expr::index(access.ty.bytes().into())])
        };
        let walk = if self.has_row_pointers(array) { None } else { self.model.walk(&array.name, only_writes, &visit) };
        walk.map_or(Elements::AtMost(possible), Elements::Walked)
    }

    /// The elements that the references accepted by `pick` may touch, by their subscripts along [`Self::axes`].
    fn touched_by(&self, array: &Array, pick: &dyn Fn(&Reference) -> bool) -> Set {
        let overhang = self.model.overhang(&array.name);
        if overhang == 0 {
            return self.model.elements(&array.name, pick);
        }
        Set::union_of((0..=overhang).map(|last| {
            let is_so_wide = |it: &Reference| it.access.ty.bytes() == (last + 1) * array.element.bytes();
            let fields = self.model.elements(&array.name, |it| pick(it) && is_so_wide(it));
            fields.and(&Cond::between(0, Index::var(PART), last))
        }))
    }

    fn axes(&self, array: &Array) -> Vec<Axis> {
        let tables = if self.has_row_pointers(array) { array.rank() - 1 } else { 0 };
        let own = element_names(array.rank()).into_iter().zip(&array.strides).enumerate();
        let part = Axis { name: PART.to_owned(), stride: Some(1.into()) };
        own.map(|(at, (name, stride))| Axis { name, stride: (at >= tables).then(|| stride.clone()) })
            .chain((self.model.overhang(&array.name) > 0).then_some(part))
            .collect()
    }

    fn has_row_pointers(&self, array: &Array) -> bool {
        self.model.arrays[&array.name].storage == Storage::RowPointers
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

    fn copy(&self, out: &mut Printer, array: &Array, elements: &Elements, to_device: bool) {
        out.line(format!("while ({}.pass({to_device})) {{", mover(array)));
        match elements {
            Elements::Exactly(set) | Elements::AtMost(set) => {
                print_for_each_piece(out, set, &self.axes(array), &|out, piece| self.add(out, array, piece));
            }
            Elements::Walked(walk) => {
                for read in arrays_read(walk).iter().map(|name| &self.arrays[name]) {
                    let ty = pointer_type(read, read.element.c_name(), false);
                    out.line(format!("{ty}{} = ({ty}){};", names::array(&read.name), address(&read.name)));
                }
                out.line(format!(
                    "const auto {} = [&](long at, long bytes) {{ {}.add((const char *){} + at, at, bytes, 1, 0); }};",
                    intrinsic_name(&Intrinsic::Visit),
                    mover(array),
                    address(&array.name)
                ));
                out.block(walk);
            }
        }
        out.line("}");
    }

    /// The statement that gives `piece` to the array's mover.
    fn add(&self, out: &Printer, array: &Array, piece: &Piece) -> String {
        let in_bytes = |elements: &Index| out.index(&(elements.clone() * array.element.bytes()));
        let (subscripts, part) = piece.corner.split_at(array.rank());
        let offset = array.offset(subscripts.to_vec()) + part.iter().cloned().sum::<Index>();
        let [at, width, pitch] = [&offset, &piece.width, &piece.pitch].map(in_bytes);
        let add =
            |host: String| format!("{}.add({host}, {at}, {width}, {}, {pitch});", mover(array), out.index(&piece.rows));
        match subscripts.split_last().filter(|_| self.has_row_pointers(array)) {
            Some((last, leading)) => {
                let (row, exists) = row_pointer(out, array, leading);
                format!("if ({exists}) {}", add(format!("{row} + ({})", in_bytes(last))))
            }
            None => add(format!("(const char *){} + ({at})", address(&array.name))),
        }
    }
}

fn declare_mover(out: &mut Printer, Traffic { array, uploaded, written }: &Traffic) {
    let may_be_absent = matches!(uploaded, Some(Elements::AtMost(_)));
    let storer = match written {
        Some(Elements::AtMost(_)) => format!("loopsmith_store_changes<{}>", array.element.bytes()),
        _ => "0".to_owned(),
    };
    let (name, device) = (mover(array), format!("loopsmith_device_{}", array.name));
    out.line(format!("loopsmith_mover {name}({device}, {may_be_absent}, {storer}, loopsmith_ok);"));
}
