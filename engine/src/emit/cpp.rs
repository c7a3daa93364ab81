//! What an export in C++ has beyond one in C.

use crate::frontend::{CppSite, Library, Probe, Program, Region};
use crate::syntax::Language;
use std::collections::BTreeMap;

fn probes(program: &Program) -> BTreeMap<&String, &Probe> {
    program.regions.iter().flat_map(|region| &region.cpp.probes).collect()
}

/// For the top of the file.
pub fn prelude(program: &Program) -> String {
    if program.language == Language::C {
        return String::new();
    }
    let prototypes =
        probes(program).into_keys().map(|name| format!("__attribute__((__unused__)) static long {name}();\n"));
    include_str!("cpp.h").to_owned() + &prototypes.collect::<String>()
}

/// The `calls` for these `instances`, which may name the array inside a `std::array`, so that they compile with libstdc++
/// and with libc++.
pub fn for_either_library(instances: &[&Region], calls: &str) -> String {
    let Some(library) = instances.iter().find_map(|region| region.cpp.array_library) else { return calls.to_owned() };
    let (other, other_macro) = match library {
        Library::Gnu => (Library::Llvm, "_LIBCPP_VERSION"),
        Library::Llvm => (Library::Gnu, "__GLIBCXX__"),
    };
    let (own, theirs) = (library.array_member(), other.array_member());
    format!("#ifdef {other_macro}\n#define {own} {theirs}\n#endif\n{calls}#undef {own}\n")
}

/// For after the user's text. An explicit instantiation may name private members, and defines the friend that tells.
pub fn answers(program: &Program) -> String {
    let answer = |(name, probe): (&String, &Probe)| {
        let (parameters, result, arguments) = match probe {
            Probe::Offset { field, ty } => (
                "class ls_P, ls_P ls_it",
                "loopsmith_offset_of<ls_T>(ls_it)",
                format!("{ty}, decltype(&{field}), &{field}"),
            ),
            Probe::Value(constant) => ("ls_T ls_it", "ls_it", format!("long, (long){constant}")),
        };
        format!(
            "namespace {{ namespace {name}_probe {{\nlong ls_answer();\n\
             template <class ls_T, {parameters}> struct ls_asker {{ friend long ls_answer() {{ return {result}; }} }};\n\
             template struct ls_asker<{arguments}>;\n}} }}\nstatic long {name}() {{ return {name}_probe::ls_answer(); }}\n"
        )
    };
    probes(program).into_iter().map(answer).collect()
}

/// Generated functions link as in C, so that the CUDA file, the header and the tuner need to know only one language.
pub fn with_c_linkage(language: Language, text: &str) -> String {
    match language {
        Language::C => text.to_owned(),
        Language::Cpp => format!("extern \"C\" {{\n{text}}}\n"),
    }
}

/// `statement` with the variables that it needs. In a template, the other instances do not compile it.
pub fn in_instance(site: &CppSite, statement: &str) -> String {
    let block =
        format!("{{ {}{statement} }}", String::from_iter(site.declarations.iter().map(|it| format!("{it}\n  "))));
    if site.instance_tests.is_empty() {
        return format!("  {block}\n");
    }
    format!(
        "#pragma GCC diagnostic push\n#if __cplusplus < 201703L\n#pragma GCC diagnostic ignored \"-Wc++17-extensions\"\n#endif\n  \
         if constexpr ({}) {block}\n#pragma GCC diagnostic pop\n",
        site.instance_tests.join(" && ")
    )
}
