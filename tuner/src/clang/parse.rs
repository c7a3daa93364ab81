//! `tune read`: the process in which libclang parses one file.

use super::library::Library;
use super::{Reading, Request, translate};
use anyhow::Result;
use loopsmith_engine::syntax::{Dialect, Input, Language};
use std::io::Write;

const DIALECT_FILE: &str = "/loopsmith/dialect.h";

/// Answers the request on standard input with a reading, or with why libclang cannot be loaded.
pub fn serve() -> Result<()> {
    let request: Request<Input> = serde_json::from_str(&std::io::read_to_string(std::io::stdin())?)?;
    let answer = match Library::load() {
        Ok(library) => Ok(read(&library, &request)?),
        Err(why) => Err(why.to_string()),
    };
    Ok(std::io::stdout().write_all(&serde_json::to_vec(&answer)?)?)
}

fn read(library: &Library, request: &Request<Input>) -> Result<Reading> {
    let Input { text, system_parts, dialect } = &request.input;
    let mut files = vec![(format!("/loopsmith/unit.{}", dialect.language.extension()), text.as_str())];
    files.push((DIALECT_FILE.to_owned(), include_str!("dialect.h")));
    files.extend(system_parts.iter().enumerate().map(|(number, part)| (Input::part_name(number), part.as_str())));
    let parsed = library.parse(&files, &[flags(library, dialect), request.flags.clone()].concat())?;
    let (mut tree, system_types) = translate::translate(&parsed, text, dialect.language);
    tree.has_short_enums = request.flags.iter().any(|flag| flag == "-fshort-enums");
    Ok(Reading { tree, system_types, library: library.path.clone(), version: library.version.clone() })
}

/// C23 is read as C17 with `dialect.h`, since clang's own C23 differs by version and has no old-style definitions.
fn flags(library: &Library, dialect: &Dialect) -> Vec<String> {
    let family = if dialect.has_gnu_keywords { "gnu" } else { "c" };
    let is_cpp = dialect.language == Language::Cpp;
    let standard = match dialect.year {
        ..1999 if !is_cpp => format!("-std={family}89"),
        _ if !is_cpp => format!("-std={family}17"),
        ..2011 => format!("-std={family}++98"),
        2021.. => format!("-std={family}++2b"),
        2018.. => format!("-std={family}++20"),
        year => format!("-std={family}++{}", year % 100),
    };
    // The text has been preprocessed, so it needs no header and no macro of clang's.
    let always = ["-nostdinc", "-undef", "-include", DIALECT_FILE, "-Wno-everything", "-ferror-limit=0", &standard];
    let sometimes = [
        ("-fno-spell-checking", true),
        ("-fbracket-depth=2048", true),
        ("-funsigned-char", dialect.is_char_unsigned),
        ("-fsigned-char", !dialect.is_char_unsigned),
        ("-D__LOOPSMITH_GCC", !dialect.is_clang),
        ("-D__LOOPSMITH_C23", dialect.year >= 2023 && !is_cpp),
        ("-fsized-deallocation", is_cpp),
        ("-fdouble-square-bracket-attributes", library.major < 17 && !is_cpp),
        // Version 14 has `_Float16` only for processors that compute with it.
        ("-mavx512fp16", library.major < 15 && cfg!(target_arch = "x86_64")),
    ];
    let chosen = sometimes.into_iter().filter(|(_, is_wanted)| *is_wanted).map(|(flag, _)| flag);
    always.into_iter().chain(chosen).map(str::to_owned).collect()
}
