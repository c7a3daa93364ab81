//! The header of an export, for callers in C and C++.

use super::{comment_text, keep_point, sparse, stem};
use crate::frontend::Program;
use crate::recipe::Recipe;
use crate::sparse::Executor;
use std::path::Path;
use std::rc::Rc;

/// `on_device` has the prototypes of the entries for data on a GPU.
pub fn text(program: &Program, recipe: &Recipe, executors: &[Option<Rc<Executor>>], on_device: &[String]) -> String {
    let (prototypes, first) = (&program.prototypes, &program.regions[0]);
    let file = Path::new(&first.place.file).file_stem().unwrap_or_default().to_string_lossy();
    let file = file.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let guard = format!("{}_{file}_H", stem(first)).to_uppercase();
    let lines = |all: &[String]| all.iter().map(|line| format!("{line}\n")).collect::<String>();
    let keep = |(region, executor): (&crate::Region, &Option<Rc<Executor>>)| {
        let comment = sparse::keep_comment(region, executor.as_ref().filter(|_| region.file_tag.is_none())?);
        Some(format!("\n{comment}\nvoid {}(int keeps);\n", keep_point(&region.function, &region.name)))
    };
    let keeps: String = program.regions.iter().zip(executors).filter_map(keep).collect();
    let with_cuda = |text: &str| match on_device {
        [] => String::new(),
        _ => format!("\n#if __has_include(<cuda_runtime_api.h>)\n{text}#endif\n"),
    };
    format!(
        "/* The functions of a file that Loopsmith has tuned. Build that with:\n   {} */\n\
         #ifndef {guard}\n#define {guard}\n{}{}\n\
         #ifdef __cplusplus\nextern \"C\" {{\n{}#else\n{}#endif\n{keeps}{}\n\
         #ifdef __cplusplus\n}}\n#endif\n#endif\n",
        comment_text(&recipe.build),
        with_cuda("#include <cuda_runtime_api.h>\n"),
        lines(&prototypes.types),
        lines(&prototypes.in_cpp),
        lines(&prototypes.in_c),
        with_cuda(&format!(
            "/* These queue the loops on a stream, with the arrays in the device's memory. */\n{}",
            lines(on_device)
        )),
    )
}
