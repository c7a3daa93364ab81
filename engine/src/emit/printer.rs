//! Prints the IR as C or as CUDA C++. It decides nothing.

use super::outline::Outlined;
use crate::ir::{Access, Array, Arrays, BinaryOp, Expr, For, LoopKind, Stmt, Storage, Type, UnaryOp, WARP, work};
use crate::math::{Atom, Cond, Index, Name, Names};
use crate::names;
use crate::passes::SPECIAL_STORE;
use crate::passes::gpu::{BlockShape, THREAD};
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
    pub arrays: &'a Arrays,
    pub dialect: Dialect,
    pub textures: Names,
    pub text: String,
    depth: usize,
    loops: Vec<Name>,
    /// For each open scope, its label and the number under which that is printed.
    labels: Vec<(usize, usize)>,
    label_count: usize,
    in_team: bool,
    pub in_parallel_loop: bool,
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
            in_team: false,
            in_parallel_loop: false,
            used,
            outlined: None,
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
            (Dialect::Cuda { .. }, Type::F16) => "loopsmith_half<10>".to_owned(),
            (Dialect::Cuda { .. }, Type::BF16) => "loopsmith_half<7>".to_owned(),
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
                self.used.borrow_mut().integers.extend((!self.loops.contains(name)).then(|| name.clone()));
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
            _ => format!("{name}[{}]", self.offset(array, &access.subscripts)),
        };
        match access.lanes > 1 || access.ty != array.element {
            true => format!("*({} *)&{element}", self.type_name(access.ty, access.lanes)),
            false => element,
        }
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
            Expr::Call(name, arguments, _) if is_cuda || name.starts_with("loopsmith_") => {
                format!("{name}({})", list(arguments))
            }
            Expr::Call(name, arguments, _) => format!("__builtin_{name}({})", list(arguments)),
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
            Expr::Unary(op, operand) => format!(
                "{}{}",
                if *op == UnaryOp::Negate {
                    '-'
                } else if *op == UnaryOp::Not {
                    '!'
                } else {
                    '~'
                },
                self.expr(operand)
            ),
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
        let real = match (magnitude, self.dialect) {
            ("inf", Dialect::C) => format!("__builtin_inf{suffix}()"),
            ("nan", Dialect::C) => format!("__builtin_nan{suffix}(\"\")"),
            ("inf", _) => format!("({})__int_as_float(0x7f800000)", ty.c_name()),
            ("nan", _) => format!("({})__int_as_float(0x7fc00000)", ty.c_name()),
            _ => format!("{magnitude}{suffix}"),
        };
        match (ty.is_complex(), self.dialect) {
            (true, Dialect::C) => format!("(__extension__ {real}i)"),
            (true, _) => format!("{}(0, {real})", self.type_name(ty, 1)),
            _ if real.contains('(') || !sign.is_empty() => format!("({sign}{real})"),
            _ => real,
        }
    }

    pub fn block(&mut self, block: &[Stmt]) {
        for (at, stmt) in block.iter().enumerate() {
            match stmt {
                Stmt::For(each) if self.dialect == Dialect::C && each.is_binding() => {
                    self.binding(each, at + 1 == block.len())
                }
                _ => self.stmt(stmt),
            }
        }
    }

    /// The last statement of a block needs no braces of its own.
    fn binding(&mut self, each: &For, is_last: bool) {
        if !is_last {
            return self.braced("{", &[Stmt::For(each.clone())]);
        }
        self.line(format!("const long {} = {};", names::integer(&each.var), self.index(&each.lower)));
        self.loops.push(each.var.clone());
        self.block(&each.body);
        self.loops.pop();
    }

    fn braced(&mut self, opening: impl AsRef<str>, body: &[Stmt]) {
        self.line(opening);
        self.block(body);
        self.line("}");
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Assign { target, value: Expr::Call(name, arguments, _), .. } if name.starts_with(SPECIAL_STORE) => {
                self.stmt(&Stmt::Call(name.clone(), [&[Expr::Load(target.clone())], &arguments[..]].concat()));
            }
            Stmt::Assign { target, value, .. } => self.line(format!("{} = {};", self.access(target), self.bare(value))),
            Stmt::If { test, then, otherwise } => {
                self.line(format!("if {} {{", self.truth(test)));
                self.block(then);
                if !otherwise.is_empty() {
                    self.line("} else {");
                    self.block(otherwise);
                }
                self.line("}");
            }
            Stmt::For(each) => self.counted_loop(each),
            Stmt::While { head, test, body, .. } => {
                self.line("for (;;) {");
                self.block(head);
                self.line(format!("if (!{}) break;", self.truth(test)));
                self.block(body);
                self.line("}");
            }
            Stmt::Scope { label, body } => {
                self.label_count += 1;
                self.labels.push((*label, self.label_count));
                self.braced("{", body);
                let number = self.labels.pop().map_or(0, |(_, number)| number);
                self.line(format!("loopsmith_leave{number}:;"));
            }
            Stmt::Leave(label) => {
                let number = self.labels.iter().rfind(|(own, _)| own == label).map_or(0, |(_, number)| *number);
                self.line(format!("goto loopsmith_leave{number};"));
            }
            Stmt::Declare(name) => self.declare(&self.arrays[name]),
            Stmt::Braces(body) => self.braced("{", body),
            Stmt::Team(body) => {
                self.line(format!("#pragma omp parallel num_threads({})", self.threads_for(body)));
                self.in_team = true;
                self.braced("{", body);
                self.in_team = false;
            }
            Stmt::Critical(body) => match &body[..] {
                [] => {}
                [update @ Stmt::Assign { target, .. }] if target.affine().is_none() => {
                    self.line("#pragma omp atomic");
                    self.stmt(update);
                }
                _ => {
                    self.line("#pragma omp critical(loopsmith)");
                    self.braced("{", body);
                }
            },
            Stmt::Barrier => self.line("__syncthreads();"),
            _ if stmt.as_pragma().is_some() => {}
            Stmt::Call(function, arguments) => {
                let argument =
                    |it: &Expr| if let Expr::Load(access) = it { self.access(access) } else { self.bare(it) };
                self.line(format!("{function}({});", arguments.iter().map(argument).collect::<Vec<_>>().join(", ")));
            }
        }
    }

    fn threads_for(&self, block: &[Stmt]) -> String {
        let work = work(block, &self.loops)
            .into_iter()
            .map(|factor| format!(" * ({})", self.index(&factor)))
            .collect::<String>();
        format!("loopsmith_threads_for(1.0{work}, loopsmith_threads)")
    }

    fn declare(&mut self, array: &Array) {
        let (ty, name) = (self.type_name(array.element, array.lanes), names::array(&array.name));
        match &array.storage {
            Storage::Local { .. } if array.rank() == 0 => self.line(format!("{ty} {name} = {{0}};")),
            Storage::Local { size, zeroed } => {
                let alignment =
                    if self.dialect == Dialect::C { " __attribute__((__aligned__(64)))" } else { " __align__(16)" };
                self.line(format!("{ty} {name}[{size}]{alignment}{};", if *zeroed { " = {0}" } else { "" }));
            }
            Storage::Heap { size, per_thread: true } => {
                self.used.borrow_mut().arrays.insert(array.name.clone());
                self.line(format!(
                    "{ty} *__restrict {name} = {name}_all + loopsmith_thread() * loopsmith_share({});",
                    self.index(size)
                ));
            }
            _ => {}
        }
    }

    fn counted_loop(&mut self, each: &For) {
        let (var, lower, upper) = (names::integer(&each.var), self.index(&each.lower), self.index(&each.upper));
        let integer = self.integer_type();
        let mut header = format!("for ({integer} {var} = {lower}; {var} <= {upper}; {var}++) {{");
        let was_parallel = self.in_parallel_loop;
        if each.kind == LoopKind::Sequential {
            each.body.iter().filter_map(Stmt::as_pragma).for_each(|line| self.line(line));
        }
        match (&each.kind, self.dialect) {
            (LoopKind::Parallel { dynamic }, _) if !was_parallel => {
                let threads = self.threads_for(&[Stmt::For(each.clone())]);
                let opening =
                    if self.in_team { "for nowait".to_owned() } else { format!("parallel for num_threads({threads})") };
                let collapse = match collapsible(each, &[]) {
                    1 => String::new(),
                    depth => format!(" collapse({depth})"),
                };
                self.line(format!(
                    "#pragma omp {opening} schedule({}){collapse}",
                    if *dynamic { "dynamic" } else { "static" }
                ));
                self.in_parallel_loop = true;
            }
            (LoopKind::Vector { .. } | LoopKind::Simd { .. }, _)
                if !each.body.iter().any(|stmt| stmt.any(&|it| matches!(it, Stmt::Leave(_) | Stmt::While { .. }))) =>
            {
                self.line("#pragma omp simd");
            }

            (LoopKind::Unrolled, Dialect::Cuda { .. }) => {
                self.line("#pragma unroll");
                header = header.replacen("long", "int", 1);
            }
            (LoopKind::Grid { axis, covers, .. }, _) => {
                let axis = ["x", "y", "z"][*axis];
                let start = format!("{integer} {var} = {lower} + ({integer})blockIdx.{axis}; {var} <= {upper}");
                header = if *covers {
                    format!("if (const {start}) {{")
                } else {
                    format!("for ({start}; {var} += gridDim.{axis}) {{")
                };
            }
            (LoopKind::Thread { axis, .. }, Dialect::Cuda(device)) => {
                self.line("{");
                self.line(format!("const int {var} = {};", thread_coordinate(device.block, *axis)));
                header.clear();
            }
            _ => {}
        }
        if !header.is_empty() {
            self.line(header);
        }
        self.loops.push(each.var.clone());
        let is_shared_out = matches!(each.kind, LoopKind::Parallel { .. }) && collapsible(each, &[]) == 1;
        match self
            .outlined
            .as_mut()
            .filter(|_| is_shared_out)
            .and_then(|functions| functions.add(&each.body, self.arrays))
        {
            Some((call, mut used)) => {
                used.integers.retain(|name| !self.loops.contains(name));
                self.used.get_mut().extend(used);
                self.line(call);
            }
            None => self.block(&each.body),
        }
        self.loops.pop();
        self.line("}");
        self.in_parallel_loop = was_parallel;
    }
}

/// Blocks are launched with one axis. This is where a thread stands along `axis` of the block that the loops see.
fn thread_coordinate(block: BlockShape, axis: usize) -> String {
    let (thread, [x, y, _]) = (format!("(unsigned){}", names::integer(THREAD)), block.threads);
    match (block.options.warp, axis) {
        (Some(width), 0) => format!("{thread} / {WARP} % {} * {width} + {thread} % {width}", x / width),
        (Some(width), 1) => {
            let height = WARP / width;
            format!("{thread} / {} % {} * {height} + {thread} % {WARP} / {width}", x * height, y / height)
        }
        _ => format!("{thread} / {} % {}", [1, x, x * y][axis], block.threads[axis]),
    }
}

/// How many parallel loops, from `each` inwards, are perfectly nested and have bounds free of each other.
fn collapsible(each: &For, outer: &[&Name]) -> usize {
    let outer = [outer, &[&each.var]].concat();
    match &each.body[..] {
        [Stmt::For(inner)]
            if matches!(inner.kind, LoopKind::Parallel { .. })
                && !outer.iter().any(|name| inner.range().mentions(name) && **name != inner.var) =>
        {
            1 + collapsible(inner, &outer)
        }
        _ => 1,
    }
}
