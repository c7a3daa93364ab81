//! Prints the IR as C or as CUDA C++. It decides nothing. Expressions are here, and the rest in `statements` and `loops`.

mod loops;
mod outline;
mod statements;
mod tasks;

pub use outline::Outlined;

use super::intrinsics::{fraction_bits, function_name};
use crate::ir::{Access, Array, Arrays, BinaryOp, Expr, Function, Storage, Type, UnaryOp};
use crate::math::{Atom, Cond, Index, Name, Names};
use crate::names;
use crate::passes::gpu::BlockShape;
use std::cell::RefCell;
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    C,
    Cuda(Device),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Device {
    /// Keeps products from being fused into sums.
    pub exact: bool,
    pub block: BlockShape,
    /// Integers are known to fit 32 bits.
    pub is_narrow: bool,
}

pub struct Printer<'a> {
    /// A guard that fails says why, by the functions of capture.h.
    pub tells_causes: bool,
    pub arrays: &'a Arrays,
    pub dialect: Dialect,
    pub textures: Names,
    pub text: String,
    depth: usize,
    loops: Vec<Name>,
    /// For each open scope, its label and the number under which that is printed.
    labels: Vec<(usize, usize)>,
    label_count: usize,
    /// Parallel loops are tasks for the threads of a team that is there already.
    pub uses_tasks: bool,
    in_team: bool,
    in_parallel_loop: bool,
    pub used: RefCell<Used>,
    /// If there are to be any, the functions that hold the bodies of parallel loops.
    pub outlined: Option<Outlined>,
}

/// What the printed text needs from around it.
#[derive(Default)]
pub struct Used {
    pub integers: Names,
    pub arrays: Names,
    pub inputs: BTreeSet<(Name, Type)>,
    pub vectors: BTreeSet<(Type, i64)>,
}

impl Used {
    fn extend(&mut self, other: Used) {
        self.integers.extend(other.integers);
        self.arrays.extend(other.arrays);
        self.inputs.extend(other.inputs);
    }

    pub fn typedefs(&self) -> String {
        let typedef = |(ty, lanes): &(Type, i64)| {
            let (name, bytes) = (vector_name(*ty, *lanes), ty.bytes());
            format!(
                "  typedef {} {name} __attribute__((__vector_size__({}), __aligned__({bytes})));\n",
                ty.c_name(),
                bytes * lanes
            )
        };
        self.vectors.iter().map(typedef).collect()
    }
}

fn vector_name(ty: Type, lanes: i64) -> String {
    format!("loopsmith_{}_x{lanes}", ty.c_name().replace(' ', "_"))
}

impl<'a> Printer<'a> {
    pub fn new(arrays: &'a Arrays, dialect: Dialect) -> Self {
        let (textures, text, loops, labels, used) = Default::default();
        Printer {
            arrays,
            dialect,
            textures,
            text,
            depth: 1,
            loops,
            labels,
            label_count: 0,
            uses_tasks: false,
            in_team: false,
            in_parallel_loop: false,
            used,
            outlined: None,
            tells_causes: false,
        }
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        self.depth -= usize::from(text.starts_with('}'));
        let indent = if text.starts_with('#') { 0 } else { self.depth };
        self.text += &format!("{}{text}\n", "  ".repeat(indent));
        self.depth += usize::from(text.ends_with('{'));
    }

    pub fn type_name(&self, ty: Type, lanes: i64) -> String {
        if lanes > 1 {
            self.used.borrow_mut().vectors.insert((ty, lanes));
            return vector_name(ty, lanes);
        }
        match (self.dialect, ty) {
            (Dialect::Cuda { .. }, Type::Bool) => "bool".to_owned(),
            (Dialect::Cuda { .. }, _) if ty.is_half() => format!("loopsmith_half<{}>", fraction_bits(ty)),
            (Dialect::Cuda { .. }, _) if ty.is_complex() => format!("loopsmith_complex<{}>", ty.part().c_name()),
            _ => ty.c_name().to_owned(),
        }
    }

    pub fn integer_type(&self) -> &'static str {
        if matches!(self.dialect, Dialect::Cuda(Device { is_narrow: true, .. })) { "int" } else { "long" }
    }

    pub fn index(&self, value: &Index) -> String {
        let bits = if self.integer_type() == "int" { "32" } else { "" };
        let operand = |value: &Index| {
            if value.as_atom().is_some() { self.index(value) } else { format!("({})", self.index(value)) }
        };
        let fold = |function: &str, all: &[Index]| {
            all.iter()
                .map(|each| self.index(each))
                .reduce(|left, right| format!("{function}{bits}({left}, {right})"))
                .unwrap_or_default()
        };
        value.format(&|atom| match atom {
            Atom::Var(name) => {
                if !self.loops.contains(name) {
                    self.used.borrow_mut().integers.insert(name.clone());
                }
                names::integer(name)
            }
            Atom::Floor(value, divisor) if divisor.count_ones() == 1 => {
                format!("({} >> {})", operand(value), divisor.ilog2())
            }
            Atom::Floor(value, divisor) => format!("loopsmith_floor{bits}({}, {divisor})", self.index(value)),
            Atom::PowerOfTwo(exponent) => format!("(1L << ({} & 63))", operand(exponent)),
            Atom::Min(all) => fold("loopsmith_min", all),
            Atom::Max(all) => fold("loopsmith_max", all),
            Atom::Select(test, then, otherwise) => {
                format!("({} ? {} : {})", self.cond(test), self.index(then), self.index(otherwise))
            }
            Atom::Product(all) => all.iter().map(operand).collect::<Vec<_>>().join(" * "),
            Atom::Quotient(dividend, divisor) => {
                format!("loopsmith_quotient({}, {})", self.index(dividend), self.index(divisor))
            }
        })
    }

    pub fn cond(&self, test: &Cond) -> String {
        test.format(&|value| self.index(value))
    }

    fn access(&self, access: &Access) -> String {
        let (array, name) = (&self.arrays[&access.array], names::array(&access.array));
        self.used.borrow_mut().arrays.insert(access.array.clone());
        let element = match &array.storage {
            Storage::Local { .. } if array.rank() == 0 => return name,
            Storage::RowPointers => {
                name + &access.subscripts.iter().map(|it| format!("[{}]", self.subscript(it))).collect::<String>()
            }
            _ if array.is_swizzled => {
                let (whole, rest) = array.offset_in_strips(&access.affine().expect("a tile has affine subscripts"));
                format!("{name}[{} + loopsmith_swizzled({})]", self.index(&whole), self.index(&rest))
            }
            _ => format!("{name}[{}]", self.offset(array, &access.subscripts)),
        };
        if access.lanes > 1 || access.ty != array.element {
            return format!("*({} *)&{element}", self.type_name(access.ty, access.lanes));
        }
        element
    }

    fn subscript(&self, subscript: &Expr) -> String {
        if let Expr::Index(value, _) = subscript {
            self.index(value)
        } else {
            self.expr(&subscript.clone().cast(Type::I64))
        }
    }

    fn offset(&self, array: &Array, subscripts: &[Expr]) -> String {
        let known = subscripts.iter().map(|it| if let Expr::Index(value, _) = it { value.clone() } else { 0.into() });
        let by_data =
            subscripts.iter().zip(&array.strides).filter(|(subscript, _)| !matches!(subscript, Expr::Index(..)));
        let mut terms: Vec<String> = by_data
            .map(|(subscript, stride)| format!("{} * ({})", self.subscript(subscript), self.index(stride)))
            .collect();
        terms.insert(0, self.index(&array.offset(known)));
        terms.join(" + ")
    }

    /// An expression that can be an operand as it stands.
    pub fn expr(&self, expr: &Expr) -> String {
        let is_cuda = self.dialect != Dialect::C;
        let list = |all: &[Expr]| all.iter().map(|each| self.bare(each)).collect::<Vec<_>>().join(", ");
        match expr {
            Expr::Int(value, Type::I32) if *value > i32::MIN.into() => {
                if *value < 0 {
                    format!("({value})")
                } else {
                    value.to_string()
                }
            }
            Expr::Int(value, ty) => format!("(({}){}UL)", self.type_name(*ty, 1), *value as u64),
            Expr::Float(text, ty) => self.float(text, *ty),
            Expr::Index(value, ty) => format!("(({})({}))", self.type_name(*ty, 1), self.index(value)),
            Expr::Input(name, ty) => {
                self.used.borrow_mut().inputs.insert((name.clone(), *ty));
                names::array(name)
            }
            Expr::Load(access) if self.is_texture(access) => format!("__ldg(&{})", self.access(access)),

            Expr::Load(access) => self.access(access),
            Expr::Cast(operand, ty) if operand.lanes() > 1 => {
                format!("__builtin_convertvector({}, {})", self.bare(operand), self.type_name(*ty, operand.lanes()))
            }
            Expr::Cast(operand, ty) => format!("(({}){})", self.type_name(*ty, 1), self.expr(operand)),
            Expr::Call(function, arguments, ty) => {
                format!("{}({})", function_name(function, *ty, is_cuda), list(arguments))
            }
            Expr::Lane(at, _) => format!("ls_{at}[ls_00lane]"),
            Expr::Lanewise(each, vectors) => {
                let (lanes, vector) = (expr.lanes(), |it: &Expr| self.type_name(it.ty(), expr.lanes()));
                let declare = |(at, it): (usize, &Expr)| format!("const {} ls_{at} = {}; ", vector(it), self.bare(it));
                let vectors: String = vectors.iter().enumerate().map(declare).collect();
                format!("LOOPSMITH_LANEWISE({}, {lanes}, {}, {vectors})", vector(expr), self.expr(each))
            }
            Expr::Lanes(lanes) => format!("(({}){{{}}})", self.type_name(expr.ty(), expr.lanes()), list(lanes)),
            Expr::Test(_) | Expr::Unary(..) | Expr::Binary(..) | Expr::Select(..) => format!("({})", self.bare(expr)),
        }
    }

    /// An expression without the parentheses around the whole.
    fn bare(&self, expr: &Expr) -> String {
        match expr {
            Expr::Test(test) => self.cond(test),
            Expr::Unary(UnaryOp::Negate, operand) => format!("-{}", self.expr(operand)),
            Expr::Unary(UnaryOp::Not, operand) => format!("!{}", self.expr(operand)),
            Expr::Unary(UnaryOp::Complement, operand) => format!("~{}", self.expr(operand)),
            Expr::Binary(BinaryOp::Multiply, left, right)
                if matches!(self.dialect, Dialect::Cuda(Device { exact: true, .. })) && expr.ty().is_real() =>
            {
                format!(
                    "__{}mul_rn({}, {})",
                    if expr.ty() == Type::F32 { 'f' } else { 'd' },
                    self.bare(left),
                    self.bare(right)
                )
            }
            Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                format!("{} {} {}", self.truth(left), op.symbol(), self.truth(right))
            }
            Expr::Binary(op, left, right) => format!("{} {} {}", self.expr(left), op.symbol(), self.expr(right)),
            Expr::Select(test, then, otherwise) => {
                format!("{} ? {} : {}", self.truth(test), self.expr(then), self.expr(otherwise))
            }
            _ => self.expr(expr),
        }
    }

    fn truth(&self, test: &Expr) -> String {
        match test {
            Expr::Test(_) | Expr::Unary(UnaryOp::Not, _) => self.expr(test),
            Expr::Binary(op, ..) if op.is_test() => self.expr(test),
            _ => format!("({} != 0)", self.expr(test)),
        }
    }

    fn is_texture(&self, access: &Access) -> bool {
        let array = &self.arrays[&access.array];
        self.textures.contains(&array.origin)
            && array.is_outside()
            && access.ty != Type::Bool
            && !access.ty.is_complex()
            && !access.ty.is_half()
    }

    fn float(&self, text: &str, ty: Type) -> String {
        let (sign, magnitude) = text.split_at(usize::from(text.starts_with('-')));
        let suffix = if ty.part() == Type::F32 { "f" } else { "" };
        let unbounded = magnitude.strip_suffix("_or_greatest");
        let greatest = if ty == Type::F32 { "__FLT_MAX__" } else { "__DBL_MAX__" };
        let is_literal = unbounded.is_none() && !matches!(magnitude, "inf" | "nan");
        let real = match (unbounded.unwrap_or(magnitude), self.dialect) {
            (own, Dialect::C) if unbounded.is_some() => {
                format!("loopsmith_above_all({greatest}, {})", self.float(own, ty))
            }
            ("inf", Dialect::C) => format!("__builtin_inf{suffix}()"),
            ("nan", Dialect::C) => format!("__builtin_nan{suffix}(\"\")"),
            ("inf", _) => format!("({})__int_as_float(0x7f800000)", ty.c_name()),
            ("nan", _) => format!("({})__int_as_float(0x7fc00000)", ty.c_name()),
            _ => format!("{magnitude}{suffix}"),
        };
        match (ty.is_complex(), self.dialect) {
            (true, Dialect::C) => format!("{}(0, {real})", function_name(&Function::Pair, ty, false)),
            (true, _) => format!("{}(0, {real})", self.type_name(ty, 1)),
            _ if !is_literal || !sign.is_empty() => format!("({sign}{real})"),
            _ => real,
        }
    }
}
