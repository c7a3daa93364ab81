//! Builds whole programs from CUDA exports, and runs them under the sanitizers on the stand-in for the CUDA runtime.
//!
//! nvcc compiles each `.cu` file as a user would, and `stand_in/runtime.cpp` takes the place of NVIDIA's library.
//! The kernels are compiled once more for the emulator, which runs them in a process of its own.

use crate::support::{Folder, repository, succeed};
use serde::Deserialize;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

const SANITIZERS: &str = "-fsanitize=address,undefined -fno-sanitize=vla-bound -fno-sanitize-recover=all";
const TRACE: &str =
    "'-DLOOPSMITH_TRACE(tuned)=extern void stand_in_trace(int) __asm__(\"stand_in_trace\"); stand_in_trace(tuned)'";
/// In an export, the kernels lie between these.
const BEFORE_KERNELS: &str = include_str!("../../engine/src/emit/cuda/runtime.h");
const AFTER_KERNELS: &str = include_str!("../../engine/src/emit/cuda/mover.h");

/// What one run of a program did.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// Entries to regions.
    pub tuned_calls: u64,
    pub fallbacks: u64,
    /// Of kernels, those in graphs too.
    pub launches: u64,
    pub graph_launches: u64,
    pub copies_to_device: u64,
    pub copies_from_device: u64,
    pub pitched_copies: u64,
    pub bytes_to_device: u64,
    pub bytes_from_device: u64,
    /// The calls that `STAND_IN_FAILS_AT` can choose from.
    pub fallible_calls: u64,
    /// The calls that returned an error.
    pub errors: u64,
}

/// nvcc, and the stand-in as an object file.
fn tools(folder: &Folder) -> &'static (String, Vec<u8>) {
    static TOOLS: OnceLock<(String, Vec<u8>)> = OnceLock::new();
    TOOLS.get_or_init(|| {
        let nvcc = super::nvcc(folder);
        let headers = Path::new(&nvcc).with_file_name("../include");
        let headers = headers.display();
        folder.run(&format!("c++ -std=c++17 -fsanitize=address -I '{headers}' -c tests/cuda/stand_in/runtime.cpp"));
        (nvcc, std::fs::read(folder.path("runtime.o")).unwrap())
    })
}

/// What the program that `cc` makes of `arguments` prints, without any export.
#[track_caller]
pub fn original_output(folder: &Folder, arguments: &str) -> String {
    folder.run(&format!("cc -O1 -w -fopenmp {SANITIZERS} {arguments} -o original -lm"));
    folder.run("./original")
}

/// Makes `./program` of the `.cu` files `exports`, and of the C files and flags in `arguments`.
#[track_caller]
pub fn build(folder: &Folder, exports: &[&str], arguments: &str) {
    let (nvcc, runtime) = tools(folder);
    folder.write("runtime.o", runtime);
    let mut objects = "runtime.o".to_owned();
    for (number, export) in exports.iter().enumerate() {
        let flags = "-arch=compute_90 -code=compute_90 -Werror all-warnings -Xcompiler -fsanitize=address";
        folder.run(&format!("'{nvcc}' {flags} -c '{export}' -o export{number}.o"));
        objects += &format!(" export{number}.o");
    }
    folder.run(&format!("cc -O1 -w -fopenmp {SANITIZERS} {TRACE} {arguments} {objects} -o program -lstdc++ -lm"));
    folder.write("kernels.cpp", device_source(exports.iter().map(|export| folder.read(export))));
    let watched = "-ffp-contract=off -fsanitize=thread,bounds -fsanitize-undefined-trap-on-error";
    folder.run(&format!(
        "c++ -c -O1 -w -fPIC -std=c++17 -nostdinc++ -fno-exceptions -fno-strict-aliasing {watched} kernels.cpp"
    ));
    folder.run("cc -shared kernels.o -o kernels.so -lm");
}

/// The kernels of `exports`, their table, and the server for them.
fn device_source(exports: impl Iterator<Item = String>) -> String {
    let include = |path: &str| format!("#include \"{}\"\n", repository(path).display());
    let mut text = include("tuner/src/device/emulator/twins.h") + &include("tuner/src/device/calls.h");
    text += "struct Kernel { const char *name; void (*run)(void **); const long *sizes; };\n#define NAME(kernel) #kernel\n\
             #define KERNEL(kernel) {NAME(kernel), LOOPSMITH_TWIN(kernel)}\n";
    let mut table = String::new();
    for (number, export) in exports.enumerate() {
        let after_calls = export.split_once(BEFORE_KERNELS).map_or(&*export, |(_, rest)| rest);
        let kernels = after_calls.split(AFTER_KERNELS).next().unwrap();
        text += &format!("namespace file{number} {{\n{kernels}\n");
        for (at, head) in kernels.lines().filter_map(|line| line.split_once("__global__ void ")).enumerate() {
            let after_bounds =
                head.1.strip_prefix("__launch_bounds__").map_or(head.1, |it| it.split_once(") ").unwrap().1);
            text += &format!(
                "static Kernel kernel{at}() {{ return KERNEL({}); }}\n",
                after_bounds.split('(').next().unwrap()
            );
            table += &format!("file{number}::kernel{at}, ");
        }
        text += "}\n";
    }
    text + &format!("static Kernel (*const kernels[])() = {{{table}nullptr}};\n")
        + &include("tests/cuda/stand_in/device.h")
}

/// `./program` with `arguments`, on a stand-in with `settings`, which the top of `stand_in/runtime.cpp` lists.
pub fn command(folder: &Folder, arguments: &str, settings: &[(&str, &str)]) -> Command {
    let mut command = folder.command(&format!("./program {arguments}"));
    command.env("STAND_IN_TUNE", env!("CARGO_BIN_EXE_tune")).envs(settings.iter().copied());
    command
}

/// What that prints, and what it did.
#[track_caller]
pub fn run(folder: &Folder, arguments: &str, settings: &[(&str, &str)]) -> (String, Counts) {
    let output = succeed(&mut command(folder, arguments, settings));
    (output, serde_json::from_str(&folder.read("counts.json")).unwrap())
}

/// Asserts that two outputs have the same words, except for rounding in those that are fractional numbers.
#[track_caller]
pub fn assert_prints_the_same(wanted: &str, got: &str, what: &str) {
    let [wanted, got] = [wanted, got].map(|text| text.split_whitespace().collect::<Vec<_>>());
    assert!(wanted.len() == got.len() && !got.is_empty(), "{what}: {} words, not {}", got.len(), wanted.len());
    for (at, (wanted, got)) in wanted.into_iter().zip(got).enumerate() {
        assert!(wanted == got || differ_by_rounding(wanted, got), "{what}: word {at} is {got}, not {wanted}");
    }
}

/// A number has the precision of a `float` if it is printed with no more digits than that needs, or is one exactly.
fn differ_by_rounding(wanted: &str, got: &str) -> bool {
    let (Ok(a), Ok(b)) = (wanted.parse::<f64>(), got.parse::<f64>()) else { return false };
    let is_float = |word: &str, value: f64| {
        let digits = word.split('e').next().unwrap().trim_start_matches(['-', '0', '.']).replace('.', "");
        digits.len() <= 9 || f64::from(value as f32) == value
    };
    let tolerance = if is_float(wanted, a) && is_float(got, b) { 1e-4 } else { 1e-10 };
    [wanted, got].iter().any(|word| word.contains(['.', 'e'])) && (a - b).abs() <= tolerance * a.abs().max(1.0)
}
