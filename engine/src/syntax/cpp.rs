//! What C++ adds to the tree. The reader spells most of it in C's terms: a member function takes its object as a first
//! parameter, a function returns a reference as a pointer, and a range-for counts.

use super::{FunctionId, RecordId, Tree};
use crate::ir::Type;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The name of the parameter that is a member function's object.
pub const THIS: &str = "this";

#[derive(Default, Serialize, Deserialize)]
pub struct CppFunction {
    pub class: Option<RecordId>,
    /// For an instance of a template, the constant tests that hold in that instance alone.
    pub instance_tests: Vec<String>,
    /// Why its loops cannot be regions. They can still be inlined.
    pub obstacle: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CppVariable {
    /// For a variable outside functions, or an enumerator: a spelling that no other name can hide.
    pub qualified: Option<String>,
    /// The variable's type is that of what it refers to.
    pub is_reference: bool,
    /// A reference, a lambda or a destructor may reach it without naming it.
    pub is_exposed: bool,
    /// That of an integer constant.
    pub value: Option<i64>,
    /// That of a static member.
    pub class: Option<RecordId>,
    /// For a static member that is not public, its spelling at file scope. `qualified` then serves only in its class.
    pub private: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CppRecord {
    pub container: Option<Container>,
    /// It is an instance of a template.
    pub is_instance: bool,
    /// Why it is more than its fields, so that no region can make or copy one. It completes "which has …".
    pub obstacle: Option<String>,
}

/// A class of the standard library whose first field leads to its elements.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Container {
    Array,
    /// In place of its fields, it has `data()` and `size()`.
    Vector,
    /// Likewise.
    Span,
    /// In place of its fields, it has `get()`.
    UniquePointer,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CppField {
    pub is_private: bool,
    pub is_reference: bool,
    /// How to name its type at file scope.
    pub type_spelling: Option<String>,
}

/// An operation that C has no word for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Builtin {
    /// The address of the first element of an array or a container.
    Elements,
    /// The number of those elements.
    Length,
    /// Gives a field its first value, which may be a list.
    Initialize,
    /// Swaps the memory of two vectors, or of two unique pointers.
    Exchange,
    Min(Type),
    Max(Type),
    Clamp(Type),
    /// A complex number from its two parts.
    Pair(Type),
    Polar(Type),
    Norm,
}

/// A typedef, a class or an integer constant, which the types in other text may depend on.
#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub span: Range<usize>,
    /// A constant test that it is still the same, if any later text may name it.
    pub test: Option<String>,
}

impl Tree {
    /// The instances of a template share its text. Until [`Tree::leave`], a name there is that of `function`.
    pub fn enter(&self, function: FunctionId) {
        self.entered.borrow_mut().push(function);
    }

    pub fn leave(&self) {
        self.entered.borrow_mut().pop();
    }

    /// The function whose text is being looked at, and not that of one which it calls.
    pub fn outermost_function(&self) -> Option<FunctionId> {
        self.entered.borrow().first().copied()
    }
}
