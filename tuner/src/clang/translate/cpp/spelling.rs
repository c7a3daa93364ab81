//! How an export names types, variables and instances of templates, wherever in the file it stands.

use super::{is_class, is_function, is_local, scopes};
use crate::clang::library::{ClangType, Cursor};
use crate::clang::translate::Translator;
use clang_sys::*;
use loopsmith_engine::syntax::has_type;

/// Clang spells what has no name as in `(lambda at FILE)`.
pub fn is_unnamed(spelling: &str) -> bool {
    spelling.is_empty() || ["(lambda", "(unnamed", "(anonymous"].iter().any(|mark| spelling.contains(mark))
}

/// Clang's spelling as a compiler takes it.
fn respelt(spelling: &str) -> String {
    spelling
        .replace("(anonymous namespace)::", "")
        .replace("18446744073709551615UL", "~0UL")
        .replace("18446744073709551615", "~0UL")
}

/// Whether every class in `ty` can be named at file scope.
fn is_public(ty: ClangType) -> bool {
    let ty = ty.canonical();
    match (ty.kind(), ty.declaration()) {
        (CXType_Pointer | CXType_LValueReference | CXType_RValueReference, _) => is_public(ty.pointee()),
        (CXType_ConstantArray | CXType_IncompleteArray, _) => is_public(ty.element()),
        (CXType_Record | CXType_Enum, Some(declaration)) => {
            let is_hidden =
                is_local(declaration) || declaration.is_private() || scopes(declaration).any(Cursor::is_private);
            !is_hidden && ty.template_arguments().into_iter().all(is_public)
        }
        _ => true,
    }
}

/// With its qualifiers. `None` for a type that is local, private or without a name.
pub fn type_spelling(ty: ClangType) -> Option<String> {
    let spelling = respelt(&ty.canonical().spelling());
    (is_public(ty) && !is_unnamed(&spelling)).then_some(spelling)
}

pub fn class_spelling(class: Cursor) -> Option<String> {
    type_spelling(class.ty()).map(|spelling| format!("::{spelling}"))
}

/// From the file's scope, or else from the function that `declaration` is in.
pub fn qualified_name(declaration: Cursor) -> Option<String> {
    let mut name = declaration.name();
    for scope in scopes(declaration) {
        if is_function(scope) {
            return Some(name);
        } else if is_class(scope) {
            return Some(format!("{}::{name}", class_spelling(scope)?));
        } else if matches!(scope.kind(), CXCursor_ClassTemplate | CXCursor_ClassTemplatePartialSpecialization) {
            return None;
        } else if matches!(scope.kind(), CXCursor_Namespace | CXCursor_EnumDecl) && !is_unnamed(&scope.name()) {
            name = format!("{}::{name}", scope.name());
        }
    }
    Some(format!("::{name}"))
}

/// The arguments in `name<…>(`, which clang prints for an instance of a function template.
fn printed_arguments(function: Cursor) -> Option<Vec<String>> {
    let printed = respelt(&function.printed_head());
    let (_, list) = printed.split_once(&format!("{}<", function.name()))?;
    let (mut arguments, mut depth, mut start) = (Vec::new(), 0, 0);
    for (at, letter) in list.char_indices() {
        match letter {
            ',' | '>' if depth == 0 => {
                arguments.push(list[start..at].trim().to_owned());
                start = at + 1;
                if letter == '>' {
                    return Some(arguments);
                }
            }
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            _ => {}
        }
    }
    None
}

impl<'p> Translator<'p> {
    /// The tests that tell `function` from the other instances of its text.
    pub(super) fn instance_tests(&self, function: Cursor<'p>) -> Result<Vec<String>, String> {
        let unnamed = || {
            let causes = "a lambda, a local or private class, a pack or a template";
            format!(
                "this instance of `{}` has {causes} as a template argument, so an export cannot tell it from others",
                function.name()
            )
        };
        let mut tests = Vec::new();
        // An explicit specialization has a text of its own.
        let Some(pattern) = function.template().filter(|_| !self.is_specialization(function)) else {
            let is_in_instance = scopes(function).any(|scope| is_function(scope) && scope.template().is_some());
            return if is_in_instance { Err(unnamed()) } else { Ok(tests) };
        };
        if let Some(class) = function.parent().filter(|it| is_class(*it) && it.template().is_some()) {
            tests.push(has_type(&class.name(), &class_spelling(class).ok_or_else(unnamed)?));
        }
        if pattern.kind() == CXCursor_FunctionTemplate {
            let parameters = pattern.definition().unwrap_or(pattern).children().into_iter().filter(|it| {
                (CXCursor_TemplateTypeParameter..=CXCursor_TemplateTemplateParameter).contains(&it.kind())
            });
            let (parameters, arguments) =
                (Vec::from_iter(parameters), printed_arguments(function).ok_or_else(unnamed)?);
            let are_public = function.template_arguments().into_iter().all(is_public)
                && function.parameters().into_iter().all(|parameter| is_public(parameter.ty()));
            if parameters.len() != arguments.len() || !are_public {
                return Err(unnamed());
            }
            for (parameter, argument) in parameters.into_iter().zip(arguments) {
                let name = parameter.name();
                tests.push(match parameter.kind() {
                    // Such as one for `enable_if`, which the body cannot depend on.
                    _ if name.is_empty() => continue,
                    _ if is_unnamed(&argument) || argument.starts_with('<') || name.contains(':') => {
                        return Err(unnamed());
                    }
                    CXCursor_TemplateTypeParameter => format!("loopsmith_is<{name}, {argument}>::ls_value"),
                    CXCursor_NonTypeTemplateParameter => format!("{name} == {argument}"),
                    _ => return Err(unnamed()),
                });
            }
        }
        if tests.is_empty() { Err(unnamed()) } else { Ok(tests) }
    }

    fn is_specialization(&self, function: Cursor) -> bool {
        self.text_of(function).replacen(' ', "", 2).starts_with("template<>")
    }
}
