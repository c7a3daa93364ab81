//! What is known of the standard library. It goes by names, and never by how a library implements them.

use super::calls::full_name;
use crate::clang::library::{ClangType, Cursor, Number};
use crate::clang::translate::Translator;
use crate::clang::translate::expressions::{Translated, number_type};
use clang_sys::*;
use loopsmith_engine::Type;
use loopsmith_engine::syntax::{
    BinaryOp, Builtin, CType, Container, Designator, ExpressionId, ExpressionKind, Field, RecordId, StatementKind,
    UnaryOp, is_math_function,
};

/// The functions of `<complex>` that have a `c` in front in C.
const PREFIXED_IN_C: &str = "real imag abs arg exp log sqrt pow sin cos tan sinh cosh tanh";

pub fn is_of_library(declaration: Cursor) -> bool {
    declaration.definition().unwrap_or(declaration).offset().is_none()
}

pub fn chooses_an_argument(function: Cursor) -> bool {
    matches!(full_name(function).as_str(), "std::min" | "std::max" | "std::clamp")
}

pub fn complex_type(ty: ClangType) -> Option<CType> {
    let (ty, part) = match ty.canonical().spelling().trim_start_matches("const ") {
        "std::complex<float>" => (Type::Complex32, "float"),
        "std::complex<double>" => (Type::Complex64, "double"),
        _ => return None,
    };
    Some(CType::Scalar(ty, format!("::std::complex<{part}>")))
}

pub fn container(class: Cursor) -> Option<Container> {
    let element = *class.ty().template_arguments().first()?;
    match full_name(class).as_str() {
        "std::array" => Some(Container::Array),
        // That of `bool` holds bits.
        "std::vector" if element.canonical().kind() != CXType_Bool => Some(Container::Vector),
        "std::span" => Some(Container::Span),
        "std::unique_ptr" => Some(Container::UniquePointer),
        _ => None,
    }
}

fn owns_memory(class: Cursor) -> bool {
    matches!(container(class), Some(Container::Vector | Container::UniquePointer))
}

fn arithmetic_type(cursor: Cursor) -> Result<Type, String> {
    match complex_type(cursor.ty()) {
        Some(CType::Scalar(ty, _)) => Ok(ty),
        _ => number_type(cursor).map_err(|_| format!("a value of the type `{}`", cursor.ty().spelling())),
    }
}

/// The first list in braces at or inside `cursor`.
fn list_in(cursor: Cursor) -> Option<Cursor> {
    match cursor.kind() {
        CXCursor_InitListExpr => Some(cursor),
        CXCursor_UnexposedExpr => list_in(*cursor.operands().first()?),
        _ => None,
    }
}

impl<'p> Translator<'p> {
    pub(super) fn accessors_as_fields(&mut self, id: RecordId, class: Cursor<'p>, kind: Container) {
        let mut element = class.ty().template_arguments()[0].canonical();
        if element.kind() == CXType_IncompleteArray {
            element = element.element();
        }
        let pointer = CType::Pointer { to: Box::new(self.ty(element, &mut Vec::new())), restrict: false };
        let field = |name: &str, ty: CType| Field { name: name.to_owned(), ty, offset: 0, cpp: Default::default() };
        let record = &mut self.tree.records[id.0];
        record.fields = match kind {
            Container::UniquePointer => vec![field("get()", pointer)],
            _ => vec![field("data()", pointer), field("size()", CType::scalar(Type::U64))],
        };
        if kind != Container::Span {
            record.cpp.obstacle = Some("memory of its own".to_owned());
        }
    }

    fn builtin(&mut self, place: Cursor, builtin: Builtin, operands: &[ExpressionId]) -> ExpressionId {
        self.add_expression(place, ExpressionKind::Builtin(builtin, operands.to_vec()))
    }

    fn binary_at(&mut self, place: Cursor, op: BinaryOp, left: ExpressionId, right: ExpressionId) -> ExpressionId {
        self.add_expression(place, ExpressionKind::Binary { op, left, right, is_flipped: false })
    }

    /// Those that are written. A default has no text.
    fn written_arguments(&mut self, arguments: &[Cursor<'p>]) -> Vec<ExpressionId> {
        arguments.iter().filter(|it| it.span().is_some()).map(|it| self.expression(*it)).collect()
    }

    /// `None` for a class whose constructors are as the user's are.
    pub(super) fn standard_construction(&mut self, call: Cursor<'p>) -> Option<Translated> {
        let (ty, arguments) = (self.ty(call.ty(), &mut Vec::new()), call.parameters());
        if let CType::Scalar(complex, _) = ty {
            return Some(Ok(match self.written_arguments(&arguments)[..] {
                [] => ExpressionKind::Cast(ty, self.add_expression(call, ExpressionKind::Integer(0, Type::I32))),
                [value] => ExpressionKind::Cast(ty, value),
                ref parts => ExpressionKind::Builtin(Builtin::Pair(complex), parts.to_vec()),
            }));
        } else if self.container_of(&ty) != Some(Container::Span) {
            return None;
        }
        let has_count = matches!(arguments[..], [_, count] if number_type(count).is_ok());
        Some(match self.written_arguments(&arguments)[..] {
            [first, count] if has_count => Ok(self.span(call, first, count)),
            [whole] => self.with_object(call, self.unwrapped(arguments[0]).ty(), whole, |this, whole| {
                let [first, count] =
                    [Builtin::Elements, Builtin::Length].map(|part| this.builtin(call, part, &[whole]));
                Ok(this.span(call, first, count))
            }),
            _ => Err("a `std::span` that is empty, or between two iterators,".to_owned()),
        })
    }

    fn span(&mut self, call: Cursor<'p>, first: ExpressionId, count: ExpressionId) -> ExpressionKind {
        let list = ExpressionKind::List(vec![(Designator::Next, first), (Designator::Next, count)]);
        ExpressionKind::CompoundLiteral(self.ty(call.ty(), &mut Vec::new()), self.add_expression(call, list))
    }

    /// What `build` makes of a name for `object`, which is evaluated once.
    fn with_object(
        &mut self,
        call: Cursor<'p>,
        ty: ClangType<'p>,
        object: ExpressionId,
        build: impl FnOnce(&mut Self, ExpressionId) -> Translated,
    ) -> Translated {
        if matches!(self.tree[object].kind, ExpressionKind::Variable(_)) {
            return build(self, object);
        }
        let ty = self.ty(ty, &mut Vec::new());
        let reference = self.made_reference("object", ty, object);
        let name = self.add_expression(call, ExpressionKind::Variable(reference));
        let value = build(self, name)?;
        let steps = vec![
            StatementKind::Declaration(vec![reference]),
            StatementKind::Expression(self.add_expression(call, value)),
        ];
        Ok(self.made_block(&call.span().unwrap_or_default(), steps))
    }

    pub(super) fn standard_call(
        &mut self,
        call: Cursor<'p>,
        function: Cursor<'p>,
        object: Option<ExpressionId>,
        arguments: &[Cursor<'p>],
    ) -> Translated {
        let (name, full_name) = (function.name(), full_name(function));
        let class = function.parent().filter(|_| object.is_some());
        let has_complex = class.iter().chain(arguments).any(|it| complex_type(it.ty()).is_some());
        let is_standard = full_name.starts_with("std::") || full_name == name;
        let known = match (object, class.and_then(container)) {
            _ if !is_standard => None,
            (Some(object), Some(_)) => self.container_call(call, function, object, arguments),
            _ if full_name.starts_with("std::numeric_limits::") => Some(self.evaluated(call)),
            _ if full_name == "std::swap" && arguments[0].ty().canonical().declaration().is_some_and(owns_memory) => {
                Some(Ok(ExpressionKind::Builtin(Builtin::Exchange, self.written_arguments(arguments))))
            }
            _ if full_name == "std::swap" && self.plain_type(arguments[0].ty()).is_ok() => {
                Some(self.swap(call, arguments))
            }
            _ if full_name.starts_with("std::literals::complex_literals::") => self.imaginary(call, arguments[0]),
            _ if chooses_an_argument(function) => self.choice(call, &name, arguments),
            _ if has_complex || full_name == "std::polar" => self.complex_call(call, &name, object, arguments),
            (None, _) => self.c_call(call, function, arguments),
            _ => None,
        };
        known.unwrap_or_else(|| Err(format!("a call of `{full_name}`")))
    }

    /// A function of C's library, or an overload of it.
    fn c_call(&mut self, call: Cursor<'p>, function: Cursor<'p>, arguments: &[Cursor<'p>]) -> Option<Translated> {
        let (mut name, is_overload) = (function.name(), full_name(function).starts_with("std::"));
        let parameters: Vec<Cursor> = function.parameters();
        if is_overload {
            let types = parameters.iter().map(|it| number_type(*it).ok()).collect::<Option<Vec<Type>>>()?;
            let takes_count = matches!(name.as_str(), "ldexp" | "scalbn");
            let is_single = types.iter().take(if takes_count { 1 } else { 3 }).all(|ty| *ty == Type::F32);
            let is_single = number_type(call)
                .ok()
                .filter(|result| result.is_real())
                .map_or(is_single, |result| result == Type::F32);
            name = match (name.as_str(), types.first()?) {
                ("abs", Type::I64) => "labs".to_owned(),
                ("abs", Type::F32) => "fabsf".to_owned(),
                ("abs", Type::F64) => "fabs".to_owned(),
                ("abs", _) => return None,
                ("isnan" | "isinf" | "isfinite" | "signbit", _) => name,
                _ if !is_math_function(&name) => return None,
                _ if is_single && is_math_function(&format!("{name}f")) => name + "f",
                _ => name,
            };
        }
        Some(Ok(ExpressionKind::Call { name, definition: None, arguments: self.written_arguments(arguments) }))
    }

    /// `std::min`, `std::max` or `std::clamp`, without a comparison of the caller's.
    fn choice(&mut self, call: Cursor<'p>, name: &str, arguments: &[Cursor<'p>]) -> Option<Translated> {
        let ty = number_type(call).ok()?;
        let builtin = match name {
            "min" => Builtin::Min(ty),
            "max" => Builtin::Max(ty),
            _ => Builtin::Clamp(ty),
        };
        let values = match arguments {
            [list] => list_in(*list)?.operands(),
            _ if arguments.len() == if name == "clamp" { 3 } else { 2 } => arguments.to_vec(),
            _ => return None,
        };
        if !values.iter().all(|value| number_type(*value).is_ok()) {
            return None;
        }
        Some(Ok(ExpressionKind::Builtin(builtin, self.written_arguments(&values))))
    }

    /// Such as `2.5i`, whose digits are a `long double` or an integer.
    fn imaginary(&mut self, literal: Cursor<'p>, digits: Cursor<'p>) -> Option<Translated> {
        let (ty, zero) = (arithmetic_type(literal).ok()?, ExpressionKind::Integer(0, Type::I32));
        let value = match digits.evaluate()? {
            Number::Integer(value) => ExpressionKind::Integer(value, Type::U64),
            Number::Real(value) => ExpressionKind::Float(format!("{value:e}"), Type::F64),
        };
        let parts = [zero, value].map(|part| self.add_expression(literal, part));
        Some(Ok(ExpressionKind::Builtin(Builtin::Pair(ty), parts.into())))
    }

    fn swap(&mut self, call: Cursor<'p>, arguments: &[Cursor<'p>]) -> Translated {
        let (ty, objects) = (arguments[0].ty(), self.written_arguments(arguments));
        let translated = self.plain_type(ty)?;
        if self.container_of(&translated) == Some(Container::Span) {
            return Err("an assignment to a `std::span`".to_owned());
        }
        self.with_object(call, ty, objects[0], |this, left| {
            this.with_object(call, ty, objects[1], |this, right| {
                let kept = this.made_variable("swapped", translated, Some(left));
                let mut steps = vec![StatementKind::Declaration(vec![kept])];
                for (target, value) in
                    [(left, right), (right, this.add_expression(call, ExpressionKind::Variable(kept)))]
                {
                    steps.push(StatementKind::Expression(
                        this.add_expression(call, ExpressionKind::Assign { op: None, target, value }),
                    ));
                }
                steps.push(StatementKind::Empty);
                Ok(this.made_block(&call.span().unwrap_or_default(), steps))
            })
        })
    }

    fn container_call(
        &mut self,
        call: Cursor<'p>,
        function: Cursor<'p>,
        object: ExpressionId,
        arguments: &[Cursor<'p>],
    ) -> Option<Translated> {
        let (name, class, arguments) = (function.name(), function.parent()?.ty(), self.written_arguments(arguments));
        let number =
            |this: &mut Self, value: i128| this.add_expression(call, ExpressionKind::Integer(value, Type::U64));
        let first = |this: &mut Self, object: ExpressionId| this.builtin(call, Builtin::Elements, &[object]);
        let length = |this: &mut Self, object: ExpressionId| this.builtin(call, Builtin::Length, &[object]);
        Some(match (name.as_str(), &arguments[..]) {
            ("operator[]", [at]) => Ok(ExpressionKind::Subscript(first(self, object), *at)),
            ("data" | "get" | "operator->", []) => Ok(ExpressionKind::Builtin(Builtin::Elements, vec![object])),
            ("operator*", []) => Ok(ExpressionKind::Dereference(first(self, object))),
            ("size", []) => Ok(ExpressionKind::Builtin(Builtin::Length, vec![object])),
            ("empty", []) => Ok(ExpressionKind::Unary(UnaryOp::Not, length(self, object))),
            ("front", []) => Ok(ExpressionKind::Subscript(first(self, object), number(self, 0))),
            ("back", []) => {
                let address = self.with_object(call, class, object, |this, object| {
                    let (start, count, one) = (first(this, object), length(this, object), number(this, 1));
                    let right = this.binary_at(call, BinaryOp::Subtract, count, one);
                    Ok(ExpressionKind::Binary { op: BinaryOp::Add, left: start, right, is_flipped: false })
                });
                address.map(|address| ExpressionKind::Dereference(self.add_expression(call, address)))
            }
            ("first", [count]) => {
                let start = first(self, object);
                Ok(self.span(call, start, *count))
            }
            ("subspan", [skipped, count]) => {
                let start = first(self, object);
                let start = self.binary_at(call, BinaryOp::Add, start, *skipped);
                Ok(self.span(call, start, *count))
            }
            ("swap", [other]) if owns_memory(function.parent()?) => {
                Ok(ExpressionKind::Builtin(Builtin::Exchange, vec![object, *other]))
            }
            ("at", _) => Err(format!("`{}`, which may throw an exception,", full_name(function))),
            _ => return None,
        })
    }

    fn complex_call(
        &mut self,
        call: Cursor<'p>,
        name: &str,
        object: Option<ExpressionId>,
        arguments: &[Cursor<'p>],
    ) -> Option<Translated> {
        let types = arguments
            .iter()
            .filter(|it| it.span().is_some())
            .map(|it| arithmetic_type(*it).ok())
            .collect::<Option<Vec<Type>>>()?;
        let result = arithmetic_type(call).ok()?;
        let mut operands: Vec<ExpressionId> = object.into_iter().collect();
        for (argument, ty) in arguments.iter().zip(types) {
            // The conversions that the tree leaves out matter here: `z * 2` has no meaning without them.
            let value = self.expression(*argument);
            let is_converted = !self.unwrapped(*argument).ty().is_same_but_for_const(argument.ty());
            operands.push(if is_converted {
                self.add_expression(call, ExpressionKind::Cast(CType::scalar(ty), value))
            } else {
                value
            });
        }
        let symbol = name.strip_prefix("operator").unwrap_or_default();
        let compound = symbol.strip_suffix('=').and_then(BinaryOp::from_symbol);
        Some(Ok(match (name, BinaryOp::from_symbol(symbol), &operands[..]) {
            ("operator+", _, [value]) => ExpressionKind::Plus(*value),
            ("operator-", _, [value]) => ExpressionKind::Unary(UnaryOp::Negate, *value),
            (_, Some(op), [left, right]) => {
                ExpressionKind::Binary { op, left: *left, right: *right, is_flipped: false }
            }
            (_, _, [target, value]) if symbol == "=" || compound.is_some() => {
                let value = if arithmetic_type(arguments[0]).is_ok_and(|ty| ty.is_complex() && ty != result) {
                    self.add_expression(call, ExpressionKind::Cast(CType::scalar(result), *value))
                } else {
                    *value
                };
                ExpressionKind::Assign { op: compound, target: *target, value }
            }
            ("norm", _, [_]) => ExpressionKind::Builtin(Builtin::Norm, operands),
            ("polar", _, [_, _]) => ExpressionKind::Builtin(Builtin::Polar(result), operands),
            _ => {
                let prefix = if PREFIXED_IN_C.split(' ').any(|known| known == name) { "c" } else { "" };
                let name = format!("{prefix}{name}{}", if result.part() == Type::F32 { "f" } else { "" });
                // `pow` of a complex number and a real one is computed otherwise than `cpow` is.
                if !is_math_function(&name) || operands.len() != 1 {
                    return None;
                }
                ExpressionKind::Call { name, definition: None, arguments: operands }
            }
        }))
    }
}
