//! The helpers in C that generated functions call, and the pragmas around them.

use super::intrinsics::{Header, Support};
use crate::ir::math_signature;
use crate::math::Names;

pub const INDEX_ARITHMETIC: &str = include_str!("index_arithmetic.h");
/// Keeps the C compiler from fusing the operations of exact code, whatever its flags.
pub const UNFUSED: &str =
    "#ifdef __clang__\n#pragma clang fp contract(off)\n#else\n#pragma GCC optimize(\"fp-contract=off\")\n#endif\n";
pub const SPANS: &str = include_str!("spans.h");

/// The only words in generated code that are neither C's, nor reserved, nor prefixed. The user may have macros of
/// these names, which would be expanded in the pragmas.
const PRAGMA_WORDS: [&str; 20] = [
    "omp",
    "parallel",
    "num_threads",
    "schedule",
    "dynamic",
    "collapse",
    "nowait",
    "simd",
    "simdlen",
    "critical",
    "atomic",
    "single",
    "copyprivate",
    "barrier",
    "master",
    "taskloop",
    "shared",
    "num_tasks",
    "loopsmith",
    "unroll",
];

/// `functions` with the `support` that they need, and with the warnings off that only machine-made code would raise. They are
/// C99, so a build as C89 gets `stand_ins` in their place.
pub fn with_support(functions: &str, support: &Support, stand_ins: &str, exact: bool) -> String {
    let quiet = [
        "unused-variable",
        "unused-parameter",
        "unused-label",
        "unknown-pragmas",
        "cast-qual",
        "cast-align",
        "conversion",
        "sign-conversion",
        "float-equal",
        "redundant-decls",
        "tautological-compare",
        "shadow",
        "strict-aliasing",
    ];
    let gcc_only = [
        "maybe-uninitialized",
        "unused-but-set-variable",
        "array-bounds",
        "stringop-overflow",
        "aggressive-loop-optimizations",
        "bool-compare",
        "type-limits",
    ];
    let ignore = |warnings: &[&str]| {
        warnings.iter().map(|it| format!("#pragma GCC diagnostic ignored \"-W{it}\"\n")).collect::<String>()
    };
    let clang_only = [
        "pragmas",
        "unknown-warning-option",
        "pass-failed",
        "parentheses-equality",
        "self-assign",
        "sign-compare",
        "constant-logical-operand",
        "unused-but-set-variable",
    ];
    let hide: String = PRAGMA_WORDS.map(|it| format!("#pragma push_macro(\"{it}\")\n#undef {it}\n")).concat();
    let restore: String = PRAGMA_WORDS.map(|it| format!("#pragma pop_macro(\"{it}\")\n")).concat();
    format!(
        "#pragma GCC diagnostic push\n{hide}{}#ifdef __clang__\n{}#else\n{}#endif\n{}\
         #if defined __cplusplus || defined __STDC_VERSION__ && __STDC_VERSION__ >= 199901L\n\
         #ifndef LOOPSMITH_INLINE\n#define LOOPSMITH_INLINE static inline __attribute__((__unused__))\n{INDEX_ARITHMETIC}\n{}\n{}{SPANS}#endif\n\
         {}{functions}#else\n{stand_ins}#endif\n{restore}#pragma GCC diagnostic pop\n",
        ignore(&quiet),
        ignore(&clang_only),
        ignore(&gcc_only),
        if exact { UNFUSED } else { "" },
        include_str!("callers.h"),
        include_str!("support.h"),
        vector_headers(support) + &missing_built_ins(&support.math),
    )
}

/// Declares the library's own function for each built-in of gcc's that is `called` and that clang may lack.
pub fn missing_built_ins(called: &Names) -> String {
    let stems = ["exp10", "j0", "j1", "jn", "y0", "y1", "yn"];
    let names = stems.into_iter().flat_map(|stem| [stem.to_owned(), format!("{stem}f")]);
    let mut text = String::new();
    for name in names.filter(|name| called.contains(name)) {
        let Some((parameters, result)) = math_signature(&name) else { continue };
        let parameters = Vec::from_iter(parameters.iter().map(|ty| ty.c_name())).join(", ");
        text += &format!(
            "#if defined __clang__ && !defined __builtin_{name}\n#if !__has_builtin(__builtin_{name})\n\
             extern {} __builtin_{name}({parameters}) __asm__(\"{name}\");\n#endif\n#endif\n",
            result.c_name()
        );
    }
    text
}

fn vector_headers(support: &Support) -> String {
    let headers = [
        (Header::Vectors, "VECTORS", include_str!("vectors.h")),
        (Header::Transposes, "TRANSPOSES", include_str!("transpose.h")),
    ];
    let mut all = String::new();
    for (header, name, text) in headers {
        if support.needs(header) {
            all += &format!("#ifndef LOOPSMITH_{name}\n#define LOOPSMITH_{name}\n{text}#endif\n");
        }
    }
    all
}
