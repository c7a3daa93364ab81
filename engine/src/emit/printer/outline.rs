//! Makes the body of a parallel loop a function. The one that gcc makes of it forgets which pointers are restricted,
//! and reaches scalars through memory, so every store would force all loads again.

use super::{Dialect, Printer, Used};
use crate::emit::parameters::{parameter_list, pointer_type};
use crate::ir::{Arrays, Stmt, Storage};
use crate::names;

pub struct Outlined {
    pub text: String,
    stem: String,
    count: usize,
}

impl Outlined {
    pub fn new(stem: &str) -> Outlined {
        Outlined { text: String::new(), stem: stem.to_owned(), count: 0 }
    }

    /// The call that stands for `body`, and what it uses. `None` if it has no loop, or changes a variable outside it.
    pub fn add(&mut self, body: &[Stmt], arrays: &Arrays) -> Option<(String, Used)> {
        let any = |test: &dyn Fn(&Stmt) -> bool| body.iter().any(|stmt| stmt.any(test));
        if !any(&|stmt| matches!(stmt, Stmt::For(_) | Stmt::While { .. })) {
            return None;
        }
        let mut out = Printer::new(arrays, Dialect::C);
        out.in_parallel_loop = true;
        out.block(body);
        let used = out.used.take();
        let mut parameters: Vec<(String, String)> =
            used.integers.iter().map(|name| ("long ".to_owned(), names::integer(name))).collect();
        parameters.extend(used.inputs.iter().map(|(name, ty)| (format!("{} ", ty.c_name()), names::array(name))));
        for array in used.arrays.iter().map(|name| &arrays[name]) {
            let (name, is_own) = (names::array(&array.name), any(&|stmt| *stmt == Stmt::Declare(array.name.clone())));
            let is_written = body.iter().any(|stmt| stmt.writes(&array.name));
            let pointer =
                |is_written| format!("{}__restrict ", pointer_type(array, array.element.c_name(), is_written));
            parameters.extend(match array.storage {
                Storage::Heap { per_thread: true, .. } if is_own => Some((pointer(true), format!("{name}_all"))),
                Storage::Local { .. } if is_own => None,
                Storage::Local { .. } if array.rank() == 0 && (is_written || array.lanes > 1) => return None,
                Storage::Local { .. } if array.rank() == 0 => Some((format!("{} ", array.element.c_name()), name)),
                _ => Some((pointer(is_written), name)),
            });
        }
        let (name, declarations) =
            (format!("{}{}", self.stem, self.count), parameters.iter().map(|(ty, name)| format!("{ty}{name}")));
        self.text += &format!(
            "\n__attribute__((__noinline__)) static void {name}({}) {{\n{}{}}}\n",
            parameter_list(declarations),
            used.typedefs(),
            out.text
        );
        self.count += 1;
        Some((
            format!("{name}({});", parameters.into_iter().map(|(_, name)| name).collect::<Vec<_>>().join(", ")),
            used,
        ))
    }
}
