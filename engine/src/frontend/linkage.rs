//! Which functions belong to their file alone, and how the symbols that are generated for them stay apart.

use super::scope::declared_name;
use lang_c::ast::{
    DeclarationSpecifier, ExternalDeclaration, FunctionSpecifier, StorageClassSpecifier, TranslationUnit,
};
use lang_c::span::Node;
use sha2::{Digest, Sha256};

/// Whether some declaration of `function` is `static` or `inline`, so that other files may define that name too.
pub fn is_internal(tree: &TranslationUnit, function: &str) -> bool {
    let hides = |specifier: &Node<DeclarationSpecifier>| match &specifier.node {
        DeclarationSpecifier::StorageClass(it) => it.node == StorageClassSpecifier::Static,
        DeclarationSpecifier::Function(it) => it.node == FunctionSpecifier::Inline,
        _ => false,
    };
    tree.0.iter().any(|item| match &item.node {
        ExternalDeclaration::FunctionDefinition(it) => {
            declared_name(&it.node.declarator.node) == Some(function) && it.node.specifiers.iter().any(hides)
        }
        ExternalDeclaration::Declaration(it) => {
            it.node.declarators.iter().any(|each| declared_name(&each.node.declarator.node) == Some(function))
                && it.node.specifiers.iter().any(hides)
        }
        _ => false,
    })
}

/// The same wherever the file lies. The heads of its `external` functions tell apart builds of one text that are
/// linked together.
pub fn file_tag(source: &[u8], external: &[String]) -> String {
    let digest = Sha256::new().chain_update(source).chain_update(external.concat()).finalize();
    digest[..4].iter().map(|byte| format!("{byte:02x}")).collect()
}
