//! What clang makes of a file, reduced to the plain data that the front end needs.
//!
//! Every name is resolved and every layout known. Parentheses and implicit conversions are left out, since the IR
//! applies C's rules itself. Nodes stand in lists and refer to each other by position, so no depth is too much to store.
//! A place is a byte offset: in [`Input::text`] as the reader gives it, and in the preprocessed text once the front end
//! has it. What system headers declare has no place.

mod cpp;
mod nodes;
mod types;

pub use crate::ir::{BinaryOp, UnaryOp};
pub use cpp::*;
pub use nodes::*;
pub use types::{CType, Extent, Field, Record};

use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::ops::Range;

/// What clang is given: the output of the user's preprocessor, without the pragmas that do not change a type.
#[derive(Default, Serialize, Deserialize)]
pub struct Input {
    /// The user's own text. A size macro stands in it as `(/*NAME*/VALUE)`.
    pub text: String,
    /// The runs of system headers, which `text` includes by their [`Input::part_name`].
    pub system_parts: Vec<String>,
    pub dialect: Dialect,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Language {
    #[default]
    C,
    Cpp,
}

impl Language {
    /// The usual one for its files.
    pub fn extension(self) -> &'static str {
        match self {
            Language::C => "c",
            Language::Cpp => "cpp",
        }
    }
}

/// A constant test in an export that `expression`, or a type, is of the type `ty`.
pub fn has_type(expression: &str, ty: &str) -> String {
    format!("__builtin_types_compatible_p(__typeof__({expression}), {ty})")
}

/// Whether a region may call the function of C's library that has this name.
pub fn is_math_function(name: &str) -> bool {
    crate::ir::math_signature(name).is_some()
}

/// How the user's compiler, with the user's flags, takes the text.
#[derive(Default, Serialize, Deserialize)]
pub struct Dialect {
    pub language: Language,
    /// The year of the standard.
    pub year: u32,
    pub has_gnu_keywords: bool,
    pub is_clang: bool,
    pub is_char_unsigned: bool,
}

impl Input {
    /// What a size macro starts with.
    pub const SIZE_MARK: &str = "(/*";

    pub fn part_name(number: usize) -> String {
        format!("/loopsmith/system-{number}.h")
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tree {
    pub language: Language,
    /// Those that the user's text defines, in its order, and then the instances of its templates.
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    pub records: Vec<Record>,
    pub statements: Vec<Statement>,
    pub expressions: Vec<Expression>,
    /// All that the user's text declares, and what it uses of system headers.
    pub names: Vec<Declared>,
    /// Where clang differs from the user's compiler, and what it says.
    pub errors: Vec<(usize, String)>,
    /// It was read under `-fshort-enums`.
    pub has_short_enums: bool,
    pub definitions: Vec<Definition>,
    /// The loops that are in no function which could have regions, each with the reason.
    pub passed_over: Vec<(Range<usize>, String)>,
    /// See [`Tree::enter`].
    #[serde(skip)]
    pub entered: RefCell<Vec<FunctionId>>,
}

macro_rules! positions {
    ($($id:ident of $node:ident in $list:ident),*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $id(pub usize);

        impl std::ops::Index<$id> for Tree {
            type Output = $node;

            fn index(&self, id: $id) -> &$node {
                &self.$list[id.0]
            }
        }
    )*};
}

positions!(
    FunctionId of Function in functions,
    VariableId of Variable in variables,
    RecordId of Record in records,
    StatementId of Statement in statements,
    ExpressionId of Expression in expressions,
    NameId of Declared in names
);

#[derive(Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub span: Range<usize>,
    /// It is `static` or `inline`, so other files may define that name too.
    pub is_internal: bool,
    pub result: CType,
    pub parameters: Vec<VariableId>,
    pub body: StatementId,
    pub cpp: CppFunction,
}

/// One declaration of a variable.
#[derive(Serialize, Deserialize)]
pub struct Variable {
    /// The variable's first declaration, which identifies it.
    pub id: VariableId,
    pub name: String,
    /// The place of the name.
    pub offset: Option<usize>,
    /// As it is written, so a parameter may be an array.
    pub ty: CType,
    /// It outlives a call of the function: it is `static`, `extern` or at file scope.
    pub persists: bool,
    pub is_const: bool,
    pub is_register: bool,
    pub is_parameter: bool,
    pub initializer: Option<ExpressionId>,
    pub cpp: CppVariable,
}

impl Variable {
    /// How an export names it.
    pub fn spelling(&self) -> &str {
        self.cpp.qualified.as_ref().unwrap_or(&self.name)
    }
}

/// A name, and where it can be used.
#[derive(Serialize, Deserialize)]
pub struct Declared {
    /// A tag has its keyword, as in `struct cell`.
    pub name: String,
    pub meaning: Meaning,
    pub offset: Option<usize>,
    /// The end of its block, unless it is at file scope.
    pub scope_end: Option<usize>,
    /// In C++, the function that it was met in.
    pub function: Option<FunctionId>,
}

#[derive(Serialize, Deserialize)]
pub enum Meaning {
    Variable(VariableId),
    /// Its value, if that is an `int` and does not follow a size macro.
    Enumerator(Option<i64>),
    Type(CType),
    Function,
}

impl Tree {
    pub fn is_cpp(&self) -> bool {
        self.language == Language::Cpp
    }

    /// What `name` would mean if it were written at `offset`.
    pub fn visible(&self, name: &str, offset: usize) -> Option<&Declared> {
        let reaches = |it: &&Declared| it.offset < Some(offset) && it.scope_end.is_none_or(|end| offset < end);
        let depth = |it: &Declared| self.entered.borrow().iter().rposition(|function| it.function == Some(*function));
        self.names.iter().filter(|it| it.name == name).filter(reaches).max_by_key(|it| (it.offset, depth(it)))
    }

    pub fn visible_variable(&self, name: &str, offset: usize) -> Option<&Variable> {
        match self.visible(name, offset)?.meaning {
            Meaning::Variable(id) => Some(&self[id]),
            _ => None,
        }
    }

    /// The items of a block; any other statement is its own only item.
    pub fn items_of<'a>(&'a self, statement: &'a Statement) -> Vec<&'a Statement> {
        match &statement.kind {
            StatementKind::Block(items) => items.iter().map(|item| &self[*item]).collect(),
            _ => vec![statement],
        }
    }

    /// Every expression in `statement`, at any depth.
    pub fn expressions_in(&self, statement: &Statement) -> impl Iterator<Item = &ExpressionKind> {
        self.expressions[statement.expressions.clone()].iter().map(|expression| &expression.kind)
    }

    /// Moves each place to another text. `start` finds the first byte of a token there, and `end` the one after its last.
    pub(crate) fn relocate(&mut self, start: &dyn Fn(usize) -> usize, end: &dyn Fn(usize) -> usize) {
        let spans = (self.functions.iter_mut().map(|it| &mut it.span))
            .chain(self.statements.iter_mut().map(|it| &mut it.span))
            .chain(self.expressions.iter_mut().map(|it| &mut it.span))
            .chain(self.definitions.iter_mut().map(|it| &mut it.span))
            .chain(self.passed_over.iter_mut().map(|(span, _)| span));
        spans.for_each(|span| *span = start(span.start)..end(span.end));
        self.variables.iter_mut().for_each(|it| it.offset = it.offset.map(start));
        self.names.iter_mut().for_each(|it| (it.offset, it.scope_end) = (it.offset.map(start), it.scope_end.map(end)));
        self.errors.iter_mut().for_each(|(offset, _)| *offset = start(*offset));
    }
}
