//! Makes sure that a kernel is compiled with the values that a trial gives its parameters.

use super::{HandKernel, UNIT};
use crate::kernel::{Kernel, compile};
use loopsmith_engine::{Error, Place, Result};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

impl HandKernel {
    /// Refuses the kernel if it defines a parameter again, or undefines one and then uses its name. `unit` is a file
    /// with the kernel below its macros. What does not get through the preprocessor is left for the compiler to report.
    pub(super) fn check_macros(&self, toolchain: &Kernel, arch: &str, unit: &Path) -> Result<()> {
        let mut preprocessor = self.compiler(toolchain);
        if self.is_cuda() {
            let capability = arch.trim_matches(|letter: char| !letter.is_ascii_digit());
            preprocessor = Command::new("c++");
            preprocessor.args(["-x", "c++", "-nostdinc", "-D__CUDACC__", "-D__CUDACC_RTC__"]);
            preprocessor.arg(format!("-D__CUDA_ARCH__={capability}0"));
        }
        let expanded = compile(preprocessor.args(["-w", "-E", "-dD"]).arg(unit)).unwrap_or_default();
        self.find_redefinition(&String::from_utf8_lossy(&expanded))
    }

    fn find_redefinition(&self, expanded: &str) -> Result<()> {
        let (mut place, mut undefined) = (self.place.clone(), BTreeMap::new());
        for line in expanded.lines() {
            let parameter_after = |directive: &str| {
                words(line.strip_prefix(directive)?).next().filter(|it| self.defaults.contains_key(*it))
            };
            if let Some(next) = line_marker(line) {
                place = next;
                continue;
            } else if place.file.ends_with(UNIT) || place.file.starts_with('<') {
                continue;
            } else if let Some(name) = parameter_after("#define ") {
                return Err(redefinition(name, place));
            } else if let Some(name) = parameter_after("#undef ") {
                undefined.insert(name, place.clone());
            } else if let Some((name, place)) = words(line).find_map(|word| undefined.get_key_value(word)) {
                return Err(redefinition(name, place.clone()));
            }
            place.line += 1;
        }
        Ok(())
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

fn redefinition(name: &str, place: Place) -> Error {
    let cause = format!("the parameter `{name}` is redefined here, so the trial's value does not reach the kernel");
    Error::refused(format!("{cause}; put this between `#ifndef {name}` and `#endif`")).at(place)
}

/// The place of the line after `# 12 "file"`.
fn line_marker(line: &str) -> Option<Place> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    Some(Place { file: rest.rsplit_once('"')?.0.to_owned(), line: number.parse().ok()? })
}
