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

/// An integer variable that a pass adds for a loop or an array. No name of the user's, or of a step's, starts so.
pub fn helper(role: &str, owner: &str) -> String {
    format!("1{role}_{owner}")
}

/// The variable that holds how many elements past a cache line an argument starts.
pub fn phase(array: &str) -> String {
    helper("phase", array)
}

/// Whether a step may give a loop this name.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_numeric()) && name.chars().all(|it| it.is_alphanumeric() || it == '_')
}
