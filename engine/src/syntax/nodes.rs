//! Statements and expressions.

use super::{BinaryOp, Builtin, CType, ExpressionId, FunctionId, NameId, StatementId, UnaryOp, VariableId};
use crate::ir::Type;
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Serialize, Deserialize)]
pub struct Statement {
    pub kind: StatementKind,
    /// With its semicolon.
    pub span: Range<usize>,
    /// The positions of all expressions in it.
    pub expressions: Range<usize>,
    /// It is or holds a `for` or a `while`.
    pub has_loop: bool,
}

#[derive(Serialize, Deserialize)]
pub enum StatementKind {
    Empty,
    Block(Vec<StatementId>),
    Declaration(Vec<VariableId>),
    Expression(ExpressionId),
    If {
        test: ExpressionId,
        then: StatementId,
        otherwise: Option<StatementId>,
    },
    Loop(Loop),
    Switch {
        selector: ExpressionId,
        body: StatementId,
    },
    /// `default` has no value.
    Case {
        value: Option<ExpressionId>,
        body: StatementId,
    },
    Label {
        name: String,
        body: StatementId,
    },
    Break,
    Continue,
    Return(Option<ExpressionId>),
    /// No region may hold it; the text names the construct.
    Unsupported(String),
    /// Clang cannot read it, so it may do anything with the names in it.
    Unread,
}

/// `for`, `while` or `do`.
#[derive(Serialize, Deserialize)]
pub struct Loop {
    pub start: Option<StatementId>,
    pub test: Option<ExpressionId>,
    pub step: Option<ExpressionId>,
    pub body: StatementId,
    pub tests_first: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Expression {
    pub kind: ExpressionKind,
    pub span: Range<usize>,
}

#[derive(Serialize, Deserialize)]
pub enum ExpressionKind {
    Integer(i128, Type),
    /// In C's spelling, without a suffix. With a complex type it is imaginary.
    Float(String, Type),
    SizeMacro {
        name: String,
        value: i64,
        ty: Type,
    },
    /// An integer that follows from types alone, such as `sizeof(real)` or an `offsetof`.
    OfTypes(i128, Type),
    Enumerator(NameId),
    Variable(VariableId),
    /// With `.` or `->`.
    Member(ExpressionId, String),
    Subscript(ExpressionId, ExpressionId),
    /// `definition` is that of the user's text.
    Call {
        name: String,
        definition: Option<FunctionId>,
        arguments: Vec<ExpressionId>,
    },
    Address(ExpressionId),
    Dereference(ExpressionId),
    Plus(ExpressionId),
    Unary(UnaryOp, ExpressionId),
    RealPart(ExpressionId),
    ImaginaryPart(ExpressionId),
    /// `++` or `--`, which add or subtract 1.
    Step {
        op: BinaryOp,
        operand: ExpressionId,
        is_postfix: bool,
    },
    /// `a > b` is `a < b`, flipped.
    Binary {
        op: BinaryOp,
        left: ExpressionId,
        right: ExpressionId,
        is_flipped: bool,
    },
    Assign {
        op: Option<BinaryOp>,
        target: ExpressionId,
        value: ExpressionId,
    },
    Comma(ExpressionId, ExpressionId),
    /// GNU C may leave out `then`, which is the test's value.
    Conditional {
        test: ExpressionId,
        then: Option<ExpressionId>,
        otherwise: ExpressionId,
    },
    Cast(CType, ExpressionId),
    SizeOf(ExpressionId),
    /// An initializer in braces, as it is written.
    List(Vec<(Designator, ExpressionId)>),
    CompoundLiteral(CType, ExpressionId),
    /// The address that a reference to the type is given: that of the operand, of its base, or of a temporary.
    Reference(CType, ExpressionId),
    Builtin(Builtin, Vec<ExpressionId>),
    /// `({ … })`.
    Block(StatementId),
    /// No region may hold it; the text names the construct.
    Unsupported(String),
}

/// The part of an object that an item of a list is for.
#[derive(Serialize, Deserialize)]
pub enum Designator {
    Next,
    Member(String),
    Element(usize),
}

impl Statement {
    /// The statements directly in it, but for the start of a `for`.
    pub fn bodies(&self) -> Vec<StatementId> {
        match &self.kind {
            StatementKind::Block(items) => items.clone(),
            StatementKind::If { then, otherwise, .. } => [*then].into_iter().chain(*otherwise).collect(),
            StatementKind::Loop(Loop { body, .. })
            | StatementKind::Switch { body, .. }
            | StatementKind::Case { body, .. }
            | StatementKind::Label { body, .. } => vec![*body],
            _ => Vec::new(),
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.kind, StatementKind::Loop(_))
    }

    pub fn is_declaration(&self) -> bool {
        matches!(self.kind, StatementKind::Declaration(_))
    }
}
