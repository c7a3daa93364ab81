//! How generated functions declare a region's arguments.

use crate::frontend::Region;
use crate::ir::{Array, Storage};
use crate::model::{Argument, Model, Role};
use crate::names;

/// The C type in which an argument is passed, and its name.
pub fn parameter(model: &Model, argument: &Argument) -> (String, String) {
    match &argument.role {
        Role::Integer { .. } | Role::Extent { .. } => ("long".to_owned(), names::integer(&argument.name)),
        Role::Real(ty) => (ty.c_name().to_owned(), names::array(&argument.name)),
        Role::Array(_) if model.writes(&argument.name) && model.arrays[&argument.name].storage == Storage::Outside => {
            ("void *".to_owned(), address(&argument.name))
        }
        Role::Array(_) | Role::Watched { .. } => ("const void *".to_owned(), address(&argument.name)),
    }
}

pub fn address(name: &str) -> String {
    format!("loopsmith_at_{name}")
}

pub fn signature(region: &Region, name: &str) -> String {
    let parameters = region.model.arguments.iter().map(|argument| parameter(&region.model, argument));
    format!(
        "static int {name}({})",
        parameter_list(parameters.map(|(ty, name)| format!("{ty} {name}").replace("* ", "*")))
    )
}

pub fn parameter_list(parameters: impl Iterator<Item = String>) -> String {
    parameters.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "void".to_owned())
}

/// The type of a pointer to the array, such as `const float *const *`.
pub fn pointer_type(array: &Array, element: &str, is_written: bool) -> String {
    let tables = if array.storage == Storage::RowPointers { array.rank() - 1 } else { 0 };
    format!("{}{element} *{}", if is_written { "" } else { "const " }, "const *".repeat(tables))
}
