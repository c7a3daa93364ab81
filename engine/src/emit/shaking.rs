//! Math functions whose results are a little off, with which the tuner finds how much a region depends on their last
//! digits.

use crate::Interface;
use crate::ir::{is_correctly_rounded, math_signature};
use crate::math::Names;

/// The most that a result moves, in units of its last place.
pub const SHAKE_ULPS: f64 = 64.0;

/// The name of an `unsigned long` that decides how far each result moves.
pub const SHAKE_SEED: &str = "loopsmith_seed";

/// The text to put before a region's C, so that each math function which is not correctly rounded has its result moved
/// towards zero. Whole numbers stay, since they may become subscripts. It is empty if there is no such function.
pub fn shaken_math(region: &Interface) -> String {
    let (mut functions, mut shaken) = (String::new(), Names::new());
    for name in region.calls.iter().filter(|name| !is_correctly_rounded(name)) {
        let Some((parameters, result)) = math_signature(name).filter(|(_, it)| !it.is_integer()) else { continue };
        let declared: Vec<String> =
            parameters.iter().enumerate().map(|(at, ty)| format!("{} x{at}", ty.c_name())).collect();
        let passed: Vec<String> = (0..parameters.len()).map(|at| format!("x{at}")).collect();
        let (declared, passed, ty) = (declared.join(", "), passed.join(", "), result.c_name());
        let unit = if result.part().bytes() == 4 { "__FLT_EPSILON__" } else { "__DBL_EPSILON__" };
        shaken.insert(name.clone());
        functions += &format!(
            "static {ty} loopsmith_shaken_{name}({declared}) {{\n  const {ty} y = __builtin_{name}({passed});\n  \
             return y * (1 - {SHAKE_ULPS} * {unit} * loopsmith_chance(y));\n}}\n\
             #define {name} loopsmith_shaken_{name}\n#define __builtin_{name} loopsmith_shaken_{name}\n"
        );
    }
    if functions.is_empty() {
        return functions;
    }
    let declarations = super::support::missing_built_ins(&shaken);
    format!(
        "{declarations}unsigned long {SHAKE_SEED};\nstatic double loopsmith_chance(double y) {{\n  \
         union {{ double number; unsigned long bits; }} own = {{y}};\n  \
         unsigned long mixed = (own.bits ^ own.bits >> 32) + {SHAKE_SEED};\n  \
         for (int round = 0; round < 2; round++) mixed *= 0x9e3779b97f4a7c15, mixed ^= mixed >> 32;\n  \
         return y == __builtin_trunc(y) ? 0 : (mixed >> 40) * 0x1p-24;\n}}\n{functions}"
    )
}
