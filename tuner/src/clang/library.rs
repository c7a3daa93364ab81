//! The calls of libclang that the reader makes, which hold all of its `unsafe`. The library is found at run time.

mod cpp;

use anyhow::{Result, anyhow, bail};
use clang_sys::*;
use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::ops::Range;
use std::path::PathBuf;
use std::ptr::null_mut;

const OLDEST_VERSION: u32 = 14;

/// libclang, loaded for this thread.
pub struct Library {
    pub path: PathBuf,
    pub version: String,
    pub major: u32,
}

/// A parsed file. It lasts as long as the process, which reads only one.
pub struct Parsed(CXTranslationUnit);

/// A declaration, a statement or an expression.
#[derive(Clone, Copy)]
pub struct Cursor<'p>(CXCursor, PhantomData<&'p Parsed>);

#[derive(Clone, Copy)]
pub struct ClangType<'p>(CXType, PhantomData<&'p Parsed>);

pub enum Number {
    Integer(i128),
    Real(f64),
}

fn owned(text: CXString) -> String {
    unsafe {
        let start = clang_getCString(text);
        let copy = if start.is_null() { String::new() } else { CStr::from_ptr(start).to_string_lossy().into_owned() };
        clang_disposeString(text);
        copy
    }
}

/// For a place in a macro, that of its use.
fn file_and_offset(location: CXSourceLocation) -> (CXFile, usize) {
    let (mut file, mut offset) = (null_mut(), 0);
    unsafe { clang_getExpansionLocation(location, &mut file, null_mut(), null_mut(), &mut offset) };
    (file, offset as usize)
}

impl Library {
    pub fn load() -> Result<Library> {
        load()
            .map_err(|why| anyhow!(if why.contains("could not be opened") { why } else { "it is not found".into() }))?;
        let path = get_library().map(|library| library.path().to_owned()).unwrap_or_default();
        let version = owned(unsafe { clang_getClangVersion() });
        let number = version.split_once("version ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        match number {
            Some(major @ OLDEST_VERSION..) => Ok(Library { path, version, major }),
            _ => bail!("{} is {version}, and version {OLDEST_VERSION} or later is needed", path.display()),
        }
    }

    /// Parses the first of `files`, each of which is a name and a text. Errors in the text do not stop it.
    pub fn parse(&self, files: &[(String, &str)], flags: &[String]) -> Result<Parsed> {
        let names = files.iter().map(|(name, _)| CString::new(name.as_str())).collect::<Result<Vec<_>, _>>()?;
        let flags = flags.iter().map(|flag| CString::new(flag.as_str())).collect::<Result<Vec<_>, _>>()?;
        let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
        let unsaved = |(name, (_, text)): (&CString, &(String, &str))| CXUnsavedFile {
            Filename: name.as_ptr(),
            Contents: text.as_ptr().cast(),
            Length: text.len() as _,
        };
        let (mut files, mut unit) = (Vec::from_iter(names.iter().zip(files).map(unsaved)), null_mut());
        let status = unsafe {
            clang_parseTranslationUnit2(
                clang_createIndex(0, 0),
                names[0].as_ptr(),
                flags.as_ptr(),
                flags.len() as _,
                files.as_mut_ptr(),
                files.len() as _,
                CXTranslationUnit_KeepGoing,
                &mut unit,
            )
        };
        if status != CXError_Success {
            bail!("{} has failed with status {status}", self.version);
        }
        Ok(Parsed(unit))
    }
}

impl Parsed {
    pub fn root(&self) -> Cursor<'_> {
        Cursor(unsafe { clang_getTranslationUnitCursor(self.0) }, PhantomData)
    }

    /// Those in the first file, each with its offset.
    pub fn errors(&self) -> Vec<(usize, String)> {
        let mut errors = Vec::new();
        for number in 0..unsafe { clang_getNumDiagnostics(self.0) } {
            unsafe {
                let diagnostic = clang_getDiagnostic(self.0, number);
                let offset = offset_in_first_file(self.0, clang_getDiagnosticLocation(diagnostic));
                if let (Some(offset), CXDiagnostic_Error..) = (offset, clang_getDiagnosticSeverity(diagnostic)) {
                    errors.push((offset, owned(clang_getDiagnosticSpelling(diagnostic))));
                }
                clang_disposeDiagnostic(diagnostic);
            }
        }
        errors
    }
}

fn offset_in_first_file(unit: CXTranslationUnit, location: CXSourceLocation) -> Option<usize> {
    let (file, offset) = file_and_offset(location);
    let is_first = || unsafe { clang_Location_isFromMainFile(clang_getLocationForOffset(unit, file, 0)) != 0 };
    (!file.is_null() && is_first()).then_some(offset)
}

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        unsafe { clang_equalCursors(self.0, other.0) != 0 }
    }
}

impl Eq for Cursor<'_> {}

impl std::hash::Hash for Cursor<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u32(unsafe { clang_hashCursor(self.0) });
    }
}

impl<'p> Cursor<'p> {
    fn new(raw: CXCursor) -> Option<Self> {
        unsafe { (clang_Cursor_isNull(raw) == 0 && clang_isInvalid(raw.kind) == 0).then_some(Cursor(raw, PhantomData)) }
    }

    pub fn kind(self) -> CXCursorKind {
        self.0.kind
    }

    pub fn is_expression(self) -> bool {
        unsafe { clang_isExpression(self.kind()) != 0 }
    }

    pub fn is_statement(self) -> bool {
        unsafe { clang_isStatement(self.kind()) != 0 }
    }

    pub fn name(self) -> String {
        owned(unsafe { clang_getCursorSpelling(self.0) })
    }

    pub fn children(self) -> Vec<Self> {
        extern "C" fn collect(child: CXCursor, _: CXCursor, all: CXClientData) -> CXChildVisitResult {
            unsafe { &mut *all.cast::<Vec<CXCursor>>() }.push(child);
            CXChildVisit_Continue
        }
        let mut all: Vec<CXCursor> = Vec::new();
        unsafe { clang_visitChildren(self.0, collect, (&raw mut all).cast()) };
        all.into_iter().filter_map(Cursor::new).collect()
    }

    /// The children that are expressions. Those of a declaration or a cast include the extents of its arrays.
    pub fn operands(self) -> Vec<Self> {
        self.children().into_iter().filter(|child| child.is_expression()).collect()
    }

    fn in_first_file(self, location: CXSourceLocation) -> Option<usize> {
        offset_in_first_file(unsafe { clang_Cursor_getTranslationUnit(self.0) }, location)
    }

    /// Where a declaration has its name, if that is in the first file.
    pub fn offset(self) -> Option<usize> {
        self.in_first_file(unsafe { clang_getCursorLocation(self.0) })
    }

    /// Its bytes, if they are in the first file.
    pub fn span(self) -> Option<Range<usize>> {
        let extent = unsafe { clang_getCursorExtent(self.0) };
        let (start, end) = unsafe { (clang_getRangeStart(extent), clang_getRangeEnd(extent)) };
        Some(self.in_first_file(start)?..self.in_first_file(end)?)
    }

    /// Its text, in whichever file.
    pub fn text(self) -> String {
        unsafe {
            let extent = clang_getCursorExtent(self.0);
            let (file, start) = file_and_offset(clang_getRangeStart(extent));
            let (end, mut length) = (file_and_offset(clang_getRangeEnd(extent)).1, 0);
            if file.is_null() {
                return String::new();
            }
            let whole = clang_getFileContents(clang_Cursor_getTranslationUnit(self.0), file, &mut length);
            let whole = if whole.is_null() { &[] } else { std::slice::from_raw_parts(whole.cast::<u8>(), length) };
            String::from_utf8_lossy(whole.get(start..end).unwrap_or_default()).into_owned()
        }
    }

    /// The declaration that a name stands for.
    pub fn referenced(self) -> Option<Self> {
        Cursor::new(unsafe { clang_getCursorReferenced(self.0) })
    }

    pub fn definition(self) -> Option<Self> {
        Cursor::new(unsafe { clang_getCursorDefinition(self.0) })
    }

    pub fn first_declaration(self) -> Self {
        Cursor::new(unsafe { clang_getCanonicalCursor(self.0) }).unwrap_or(self)
    }

    /// What a declaration is a member of.
    pub fn parent(self) -> Option<Self> {
        Cursor::new(unsafe { clang_getCursorSemanticParent(self.0) })
    }

    pub fn initializer(self) -> Option<Self> {
        Cursor::new(unsafe { clang_Cursor_getVarDeclInitializer(self.0) })
    }

    pub fn parameters(self) -> Vec<Self> {
        let count = unsafe { clang_Cursor_getNumArguments(self.0) };
        (0..count).filter_map(|at| Cursor::new(unsafe { clang_Cursor_getArgument(self.0, at as _) })).collect()
    }

    pub fn ty(self) -> ClangType<'p> {
        ClangType::new(unsafe { clang_getCursorType(self.0) })
    }

    pub fn result_type(self) -> ClangType<'p> {
        ClangType::new(unsafe { clang_getCursorResultType(self.0) })
    }

    /// What a typedef stands for.
    pub fn underlying_type(self) -> ClangType<'p> {
        ClangType::new(unsafe { clang_getTypedefDeclUnderlyingType(self.0) })
    }

    pub fn enum_type(self) -> ClangType<'p> {
        ClangType::new(unsafe { clang_getEnumDeclIntegerType(self.0) })
    }

    pub fn enumerator_value(self) -> i64 {
        unsafe { clang_getEnumConstantDeclValue(self.0) }
    }

    pub fn field_offset_in_bits(self) -> i64 {
        unsafe { clang_Cursor_getOffsetOfField(self.0) }
    }

    pub fn is_bit_field(self) -> bool {
        unsafe { clang_Cursor_isBitField(self.0) != 0 }
    }

    pub fn is_invalid(self) -> bool {
        unsafe { clang_isInvalidDeclaration(self.0) != 0 }
    }

    pub fn has_static_storage(self) -> bool {
        unsafe { clang_Cursor_hasVarDeclGlobalStorage(self.0) == 1 }
    }

    pub fn is_register(self) -> bool {
        unsafe { clang_Cursor_getStorageClass(self.0) == CX_SC_Register }
    }

    pub fn is_static_or_inline(self) -> bool {
        unsafe { clang_getCursorLinkage(self.0) != CXLinkage_External || clang_Cursor_isFunctionInlined(self.0) != 0 }
    }

    /// The value of a constant expression.
    pub fn evaluate(self) -> Option<Number> {
        unsafe {
            let result = clang_Cursor_Evaluate(self.0);
            if result.is_null() {
                return None;
            }
            let number = match (clang_EvalResult_getKind(result), clang_EvalResult_isUnsignedInt(result)) {
                (CXEval_Int, 0) => Some(Number::Integer(clang_EvalResult_getAsLongLong(result).into())),
                (CXEval_Int, _) => Some(Number::Integer(clang_EvalResult_getAsUnsigned(result).into())),
                (CXEval_Float, _) => Some(Number::Real(clang_EvalResult_getAsDouble(result))),
                _ => None,
            };
            clang_EvalResult_dispose(result);
            number
        }
    }
}

impl<'p> ClangType<'p> {
    fn new(raw: CXType) -> Self {
        ClangType(raw, PhantomData)
    }

    pub fn kind(self) -> CXTypeKind {
        self.0.kind
    }

    pub fn spelling(self) -> String {
        owned(unsafe { clang_getTypeSpelling(self.0) })
    }

    /// Without typedefs and `typeof`.
    pub fn canonical(self) -> Self {
        ClangType::new(unsafe { clang_getCanonicalType(self.0) })
    }

    pub fn is_same(self, other: Self) -> bool {
        unsafe { clang_equalTypes(self.canonical().0, other.canonical().0) != 0 }
    }

    pub fn declaration(self) -> Option<Cursor<'p>> {
        Cursor::new(unsafe { clang_getTypeDeclaration(self.0) })
    }

    pub fn pointee(self) -> Self {
        ClangType::new(unsafe { clang_getPointeeType(self.0) })
    }

    /// Of an array, or of a complex number.
    pub fn element(self) -> Self {
        ClangType::new(unsafe { clang_getElementType(self.0) })
    }

    pub fn length(self) -> Option<i64> {
        Some(unsafe { clang_getArraySize(self.0) }).filter(|length| *length >= 0)
    }

    /// The size and the alignment in bytes.
    pub fn layout(self) -> Option<(i64, i64)> {
        let (size, alignment) = unsafe { (clang_Type_getSizeOf(self.0), clang_Type_getAlignOf(self.0)) };
        (size >= 0 && alignment > 0).then_some((size, alignment))
    }

    /// Those without a name too.
    pub fn fields(self) -> Vec<Cursor<'p>> {
        extern "C" fn collect(field: CXCursor, all: CXClientData) -> CXVisitorResult {
            unsafe { &mut *all.cast::<Vec<CXCursor>>() }.push(field);
            CXVisit_Continue
        }
        let mut all: Vec<CXCursor> = Vec::new();
        unsafe { clang_Type_visitFields(self.canonical().0, collect, (&raw mut all).cast()) };
        all.into_iter().filter_map(Cursor::new).collect()
    }

    pub fn is_const(self) -> bool {
        unsafe { clang_isConstQualifiedType(self.canonical().0) != 0 }
    }

    pub fn is_volatile(self) -> bool {
        unsafe { clang_isVolatileQualifiedType(self.canonical().0) != 0 }
    }

    pub fn is_restrict(self) -> bool {
        unsafe { clang_isRestrictQualifiedType(self.canonical().0) != 0 }
    }
}
