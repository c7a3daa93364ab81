//! The functions of `math.h`, `complex.h` and `stdlib.h` that have no side effects.

use super::Type;

const UNARY: &str = "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor log log10 \
                     log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh tgamma trunc";
const BINARY: &str = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder";
const RARE_UNARY: &str = "exp10 j0 j1 lgamma y0 y1";
const RARE_COMPLEX: &str = "cacos cacosh casin casinh catan catanh ccos ccosh clog cproj csin csinh csqrt ctan ctanh";
const RARE_OTHERS: &str = "cpow ilogb jn scalbln yn";

/// Whether it is one of the functions that the first edition of the front end did not know.
pub fn is_rare_math(name: &str) -> bool {
    let stem = name.strip_suffix('f').unwrap_or(name);
    [RARE_UNARY, RARE_COMPLEX, RARE_OTHERS].iter().any(|names| names.split(' ').any(|it| it == stem))
}

/// The parameter types and the result type of the function `name`.
pub fn math_signature(name: &str) -> Option<(Vec<Type>, Type)> {
    let of_precision = |stem: &str, real: Type| {
        let among = |names: &str| names.split(' ').any(|name| name == stem);
        Some(match stem {
            _ if among(UNARY) || among(RARE_UNARY) => (vec![real], real),
            _ if among(BINARY) => (vec![real; 2], real),
            _ if among(RARE_COMPLEX) => (vec![real.complex()], real.complex()),
            "cpow" => (vec![real.complex(); 2], real.complex()),
            "ilogb" => (vec![real], Type::I32),
            "jn" | "yn" => (vec![Type::I32, real], real),
            "scalbln" => (vec![real, Type::I64], real),
            "fma" => (vec![real; 3], real),
            "ldexp" | "scalbn" => (vec![real, Type::I32], real),
            "lround" | "lrint" | "llround" | "llrint" => (vec![real], Type::I64),
            "creal" | "cimag" | "cabs" | "carg" => (vec![real.complex()], real),
            "conj" | "cexp" => (vec![real.complex()], real.complex()),
            _ => return None,
        })
    };
    match name {
        "abs" => Some((vec![Type::I32], Type::I32)),
        "labs" | "llabs" => Some((vec![Type::I64], Type::I64)),
        _ => of_precision(name, Type::F64).or_else(|| of_precision(name.strip_suffix('f')?, Type::F32)),
    }
}

/// Whether every implementation of the function gives the same result.
pub fn is_correctly_rounded(name: &str) -> bool {
    let exact = "abs labs llabs ceil copysign creal cimag conj cproj fabs fdim floor fma fmax fmin fmod ldexp rint round sqrt trunc";
    exact.split(' ').any(|stem| name == stem || name.strip_suffix('f') == Some(stem))
}

/// Whether the function has arguments for which it reports an error.
pub fn may_set_errno(name: &str) -> bool {
    let fails_though_exact = ["sqrt", "fmod", "ldexp", "fdim"].contains(&name.strip_suffix('f').unwrap_or(name));
    math_signature(name).is_some() && (fails_though_exact || !is_correctly_rounded(name))
}

/// Whether glibc has had vector versions of the function, which are within 4 ULP, since 2.22.
pub fn has_vector_version(name: &str) -> bool {
    ["cos", "exp", "log", "pow", "sin"].contains(&name.strip_suffix('f').unwrap_or(name))
}
