//! How generated code spells the model's names. The prefixes keep them clear of the user's macros, of the keywords
//! of C++, and of each other.

/// A size or the variable of a loop.
pub fn integer(name: &str) -> String {
    format!("ls_{name}")
}

/// An array, a scalar variable or a floating input.
pub fn array(name: &str) -> String {
    format!("LS_{name}")
}
