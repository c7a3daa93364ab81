//! From libclang's cursors to the engine's tree.
//!
//! All of the user's text is translated, and of system headers what it refers to. The text has been preprocessed, so
//! what libclang does not tell, such as an operator before version 17, stands between the children of a node.

mod cpp;
mod declarations;
mod expressions;
mod statements;
mod types;

use super::library::{Cursor, Parsed};
use clang_sys::CXCursor_FunctionDecl;
use loopsmith_engine::syntax::{CType, FunctionId, Input, Language, NameId, RecordId, Tree, VariableId};
use std::collections::HashMap;
use std::ops::Range;

#[derive(Default)]
struct Translator<'p> {
    text: &'p str,
    tree: Tree,
    functions: HashMap<Cursor<'p>, FunctionId>,
    variables: HashMap<Cursor<'p>, VariableId>,
    enumerators: HashMap<Cursor<'p>, NameId>,
    records: HashMap<Cursor<'p>, RecordId>,
    typedefs: HashMap<Cursor<'p>, CType>,
    system_types: Vec<String>,
    /// The end of the innermost block.
    scope_end: Option<usize>,
    /// How many loops have been met.
    loops: usize,
    cpp: cpp::State<'p>,
}

/// The tree of `text`, and the declarations in system headers that its types come from.
pub fn translate(parsed: &Parsed, text: &str, language: Language) -> (Tree, Vec<String>) {
    let tree = Tree { errors: parsed.errors(), language, ..Tree::default() };
    let mut translator = Translator { text, tree, ..Translator::default() };
    let own: Vec<Cursor> = parsed.root().children().into_iter().filter(|it| it.offset().is_some()).collect();
    if language == Language::Cpp {
        translator.cpp_file(&own);
        return (translator.tree, translator.system_types);
    }
    // Functions get their numbers first, since one may call another that is defined further down.
    for function in own.iter().filter(|it| it.kind() == CXCursor_FunctionDecl && body_of(**it).is_some()) {
        translator.functions.insert(*function, FunctionId(translator.functions.len()));
    }
    for declaration in own {
        match body_of(declaration).filter(|_| translator.functions.contains_key(&declaration)) {
            Some(body) => translator.function(declaration, body),
            None => _ = translator.declaration(declaration),
        }
    }
    (translator.tree, translator.system_types)
}

fn body_of(function: Cursor) -> Option<Cursor> {
    function.children().pop().filter(|last| last.is_statement() && last.span().is_some())
}

impl<'p> Translator<'p> {
    /// Empty for a span that is not one.
    fn slice(&self, span: Range<usize>) -> &'p str {
        self.text.get(span).unwrap_or_default()
    }

    /// Whether what clang has computed from the text of `cursor` would change with a size macro.
    fn follows_size_macro(&self, cursor: Cursor) -> bool {
        cursor.span().is_some_and(|span| self.slice(span).contains(Input::SIZE_MARK))
    }

    /// Notes that the tree holds only where a system header has `declaration` as it is here.
    fn rely_on(&mut self, declaration: Cursor) {
        let text = declaration.text();
        if declaration.offset().is_none() && !self.system_types.contains(&text) {
            self.system_types.push(text);
        }
    }
}
