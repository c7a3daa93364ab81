//! The calls of libclang that only C++ needs.

use super::{ClangType, Cursor, owned};
use clang_sys::*;

impl<'p> Cursor<'p> {
    pub fn is_declaration(self) -> bool {
        unsafe { clang_isDeclaration(self.kind()) != 0 }
    }

    /// Whether a member is private or protected.
    pub fn is_private(self) -> bool {
        matches!(unsafe { clang_getCXXAccessSpecifier(self.0) }, CX_CXXProtected | CX_CXXPrivate)
    }

    pub fn is_virtual(self) -> bool {
        unsafe { clang_CXXMethod_isVirtual(self.0) != 0 }
    }

    pub fn is_static_method(self) -> bool {
        unsafe { clang_CXXMethod_isStatic(self.0) != 0 }
    }

    /// Whether the compiler supplies its body, asked for or not.
    pub fn is_defaulted(self) -> bool {
        unsafe { clang_CXXMethod_isDefaulted(self.0) != 0 }
    }

    pub fn is_copy_or_move_constructor(self) -> bool {
        unsafe {
            clang_CXXConstructor_isCopyConstructor(self.0) != 0 || clang_CXXConstructor_isMoveConstructor(self.0) != 0
        }
    }

    /// The template, or the member of one, that it is an instance of.
    pub fn template(self) -> Option<Self> {
        Cursor::new(unsafe { clang_getSpecializedCursorTemplate(self.0) })
    }

    /// The kind of the instances of a template.
    pub fn templated_kind(self) -> CXCursorKind {
        unsafe { clang_getTemplateCursorKind(self.0) }
    }

    /// Of an instance of a function template. One that is no type is invalid, and version 14 has none for members.
    pub fn template_arguments(self) -> Vec<ClangType<'p>> {
        let count = unsafe { clang_Cursor_getNumTemplateArguments(self.0) };
        (0..count).map(|at| ClangType::new(unsafe { clang_Cursor_getTemplateArgumentType(self.0, at as _) })).collect()
    }

    /// A function as clang prints it, without its body.
    pub fn printed_head(self) -> String {
        unsafe {
            let policy = clang_getCursorPrintingPolicy(self.0);
            clang_PrintingPolicy_setProperty(policy, CXPrintingPolicy_TerseOutput, 1);
            let printed = owned(clang_getCursorPrettyPrinted(self.0, policy));
            clang_PrintingPolicy_dispose(policy);
            printed
        }
    }

    pub fn enumerator_as_unsigned(self) -> u64 {
        unsafe { clang_getEnumConstantDeclUnsignedValue(self.0) }
    }
}

impl<'p> ClangType<'p> {
    pub fn is_reference(self) -> bool {
        matches!(self.canonical().kind(), CXType_LValueReference | CXType_RValueReference)
    }

    pub fn without_reference(self) -> Self {
        match self.kind() {
            CXType_LValueReference | CXType_RValueReference if !self.pointee().is_reference() => self.pointee(),
            _ if self.is_reference() => self.canonical().pointee(),
            _ => self,
        }
    }

    pub fn is_number_or_pointer(self) -> bool {
        matches!(self.canonical().kind(), CXType_Bool..=CXType_LongDouble | CXType_Pointer | CXType_Enum)
    }

    /// Whether C could have it: nothing runs when it is made, copied or destroyed.
    pub fn is_plain_data(self) -> bool {
        unsafe { clang_isPODType(self.canonical().0) != 0 }
    }

    pub fn is_same_but_for_const(self, other: Self) -> bool {
        let [own, other] = [self, other].map(|ty| ty.canonical().spelling());
        own.trim_start_matches("const ") == other.trim_start_matches("const ")
    }

    /// Of an instance of a class template. One that is no type is invalid.
    pub fn template_arguments(self) -> Vec<Self> {
        let (ty, count) = (self.canonical().0, unsafe { clang_Type_getNumTemplateArguments(self.canonical().0) });
        (0..count).map(|at| ClangType::new(unsafe { clang_Type_getTemplateArgumentAsType(ty, at as _) })).collect()
    }
}
