//! Compares the arguments that a space lists with those that the kernel declares, by asking its compiler.
//!
//! Signed and unsigned integers of one size are alike. Any array may be passed as bytes, structs or vectors.

use super::{Argument, HandKernel, Kind, TYPES};
use crate::kernel::Kernel;
use anyhow::Context;
use loopsmith_engine::Error;
use std::collections::BTreeSet;
use std::path::Path;

/// The file that the compiler takes the questions about a C function to be in.
const QUESTIONS: &str = "loopsmith-questions";

const ONLY_THESE_WARNINGS: &str = r#"
#pragma GCC diagnostic ignored "-Wnonnull"
#pragma GCC diagnostic ignored "-Wunused-result"
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma GCC diagnostic warning "-Wfloat-conversion"
#pragma GCC diagnostic warning "-Wint-conversion"
#pragma GCC diagnostic warning "-Wincompatible-pointer-types"
"#;

impl Argument {
    fn mismatch(&self, at: usize, kernel: &str) -> String {
        let (name, ty) = (&self.name, &self.c_type);
        let listed = if matches!(self.kind, Kind::Scalar(_)) { ty.clone() } else { format!("an array of {ty}") };
        format!(
            "argument {}, `{name}`, is listed as {listed}, which is not what `{kernel}` takes there; list the arguments \
             in the order and with the types of the declaration",
            at + 1
        )
    }
}

/// The same for a signed type and its unsigned twin.
fn without_sign(c_type: &str) -> &str {
    if c_type == "unsigned" { "int" } else { c_type.trim_start_matches("unsigned ").trim_start_matches("signed ") }
}

impl HandKernel {
    /// Text for the end of a CUDA kernel's file, which does not compile unless each argument fits. A launch converts
    /// nothing, so a scalar must have the size of its parameter too.
    pub(super) fn cuda_assertions(&self) -> String {
        let (name, count) = (&self.name, self.arguments.len());
        let mut text = include_str!("signature.h").to_owned();
        let head = &self.source[..self.declaration().unwrap_or(0)];
        for (space, _) in head.split("namespace ").skip(1).filter_map(|rest| rest.split_once('{')) {
            let is_name = space.trim().chars().all(|letter| letter.is_ascii_alphanumeric() || "_:".contains(letter));
            if is_name && !space.trim().is_empty() {
                text += &format!("using namespace {space};\n");
            }
        }
        let mut assert = |test: String, message: String| {
            let (line, file) = (self.place.line.max(1), serde_json::Value::from(&*self.place.file));
            // NVRTC shows a backquote as a question mark.
            let message = message.replace('`', "'");
            text += &format!("#line {line} {file}\nstatic_assert({test}, \"{message}\");\n");
        };
        let message = format!("`{name}` does not take the {count} arguments that are listed");
        assert(format!("loopsmith_count((decltype(&{name}))0) == {count}"), message);
        for (at, argument) in self.arguments.iter().enumerate() {
            let listed =
                format!("{} {}", argument.c_type, if matches!(argument.kind, Kind::Scalar(_)) { "" } else { "*" });
            assert(format!("loopsmith_takes<{listed}>((decltype(&{name}))0, {at})"), argument.mismatch(at, name));
        }
        text
    }

    /// Refuses a C function whose parameters do not fit the arguments. `unit` has its text, and `file` is written.
    ///
    /// Each question is a call with one argument of some type and zeros for the others, which any parameter takes. The
    /// answer is whether the compiler objects to its line.
    pub(super) fn check_c_signature(&self, toolchain: &Kernel, unit: &str, file: &Path) -> anyhow::Result<()> {
        let pointers = TYPES.iter().flat_map(|(_, ty)| [format!("({ty} *)0"), format!("({ty} (*)[])0")]);
        let samples: Vec<String> = ["0", "1", "0.5f"].map(str::to_owned).into_iter().chain(pointers).collect();
        let mut text = format!("{unit}{ONLY_THESE_WARNINGS}void loopsmith_ask(void) {{\n#line 1 \"{QUESTIONS}\"\n");
        for at in 0..self.arguments.len() {
            for sample in &samples {
                let passed = (0..self.arguments.len()).map(|own| if own == at { sample } else { "0" });
                text += &format!("{}({});\n", self.name, passed.collect::<Vec<_>>().join(", "));
            }
        }
        std::fs::write(file, text + "}\n")?;
        let mut compiler = self.compiler(toolchain);
        let said = compiler.args(["-fsyntax-only", "-fno-diagnostics-color"]).arg(file).env("LC_ALL", "C").output();
        let said = String::from_utf8_lossy(&said.context("cannot run the compiler")?.stderr).into_owned();
        let line_of = |line: &str| line.strip_prefix(QUESTIONS)?.split(':').nth(1)?.parse().ok();
        let objections: BTreeSet<usize> = said.lines().filter_map(line_of).collect();
        for (at, argument) in self.arguments.iter().enumerate() {
            let takes = |sample: usize| !objections.contains(&(1 + at * samples.len() + sample));
            let elements = TYPES.iter().enumerate().filter(|(nth, _)| takes(3 + 2 * nth) || takes(4 + 2 * nth));
            let elements: Vec<&str> = elements.map(|(_, (_, ty))| without_sign(ty)).collect();
            let fits = match argument.kind {
                Kind::Scalar(_) => takes(1) && (takes(2) || !["float", "double"].contains(&&*argument.c_type)),
                Kind::Array { .. } => {
                    !takes(1)
                        && (elements.is_empty()
                            || elements.contains(&"char")
                            || elements.contains(&without_sign(&argument.c_type)))
                }
            };
            // With the wrong number of arguments it takes nothing, and under `-w` everything.
            if !fits && takes(0) && !objections.is_empty() {
                return Err(Error::refused(argument.mismatch(at, &self.name)).at(self.place.clone()).into());
            }
        }
        Ok(())
    }
}
