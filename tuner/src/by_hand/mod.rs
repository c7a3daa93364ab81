//! Kernels that their authors have parameterised by hand, in C or CUDA. Each parameter becomes a macro.
//!
//! The engine never reads such a kernel. It reads a small stand-in that touches the same arrays, which gives the
//! workloads their interface, and the kernel at its default values then takes the place of the stand-in's loops. So
//! inputs, tolerances, fences and the watchdog are those of any other run.

mod code;
mod macros;
mod signature;
mod stand_in;
pub mod t1;

use crate::expression::{Expression, as_number};
use crate::files::{directory_of, read_text};
use crate::kernel::{Kernel, optimization_flags};
use crate::schema::Schema;
use crate::space::Space;
use crate::yaml::Node;
use loopsmith_engine::{Code, Error, Interface, Place, Recipe, Result, Target, Values};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};
use std::process::Command;

const MAX_MEBIBYTES: usize = 4;

/// How the name ends of a file that has the kernel below its macros.
const UNIT: &str = "loopsmith-unit.c";

/// Each type that an argument may have, and its name in C.
const TYPES: [(&str, &str); 13] = [
    ("float", "float"),
    ("double", "double"),
    ("int", "int"),
    ("unsigned", "unsigned"),
    ("long", "long"),
    ("int8", "signed char"),
    ("uint8", "unsigned char"),
    ("int16", "short"),
    ("uint16", "unsigned short"),
    ("int32", "int"),
    ("uint32", "unsigned"),
    ("int64", "long"),
    ("uint64", "unsigned long"),
];

#[derive(Clone, Serialize, Deserialize)]
pub struct HandKernel {
    pub file: PathBuf,
    pub source: String,
    pub place: Place,
    name: String,
    arguments: Vec<Argument>,
    /// `None` for a C function.
    launch: Option<Launch>,
    /// The values at which the kernel gives the reference results and the baseline.
    pub defaults: Map<String, Value>,
}

/// The run that a kernel's code is written for.
pub struct Setting<'a> {
    /// A recipe without steps.
    pub blank: &'a Recipe,
    pub flags: &'a [String],
    pub stand_in: &'a Interface,
    pub sizes: &'a Values,
    pub scratch: &'a Path,
}

#[derive(Clone, Serialize, Deserialize)]
struct Launch {
    /// Along x, y and z.
    grid: Vec<Expression>,
    block: Vec<Expression>,
    /// Of dynamic shared memory.
    shared_bytes: Expression,
}

#[derive(Clone, Serialize, Deserialize)]
struct Argument {
    name: String,
    c_type: String,
    kind: Kind,
}

#[derive(Clone, Serialize, Deserialize)]
enum Kind {
    /// Of the sizes and the parameters.
    Scalar(Expression),
    Array {
        length: i64,
        access: Access,
    },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Access {
    Read,
    Write,
    ReadWrite,
}

/// The target that the `kernel` of a space is written for.
pub fn target_of(kernel: &Node) -> Target {
    if kernel.get("block").or(kernel.get("grid")).is_some() { Target::Cuda } else { Target::Cpu }
}

fn required<'a>(node: &'a Node, key: &str, what: &str) -> Result<&'a Node> {
    node.get(key).ok_or_else(|| node.error(format!("{what} needs `{key}`")))
}

fn identifier(node: &Node) -> Result<String> {
    let name: String = node.read("a name")?;
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_plain && name.starts_with(|first: char| !first.is_ascii_digit()) {
        Ok(name)
    } else {
        Err(node.error(format!("`{name}` is not a name in C")))
    }
}

impl HandKernel {
    /// `node` is the `kernel` of `space`, whose sizes are known.
    pub fn read(file: &Path, node: &Node, space: &Space, defaults: Map<String, Value>) -> Result<HandKernel> {
        node.with_keys("`kernel`", &Schema::Space.keys_at("/properties/kernel"))?;
        let axes = |key: &str| {
            let given = required(node, key, "a CUDA kernel")?;
            if !(1..=3).contains(&given.items().len()) {
                return Err(given.error(format!("`{key}` takes an expression for x, and perhaps for y and z")));
            }
            given.items().iter().map(|axis| space.expression(axis)).collect::<Result<Vec<_>>>()
        };
        let launch = match target_of(node) {
            Target::Cuda => Some(Launch {
                grid: axes("grid")?,
                block: axes("block")?,
                shared_bytes: node
                    .get("shared_bytes")
                    .map_or(Ok(Expression::Constant(0.into())), |it| space.expression(it))?,
            }),
            Target::Cpu => None,
        };
        let (listed, mut arguments) = (required(node, "arguments", "`kernel`")?, Vec::<Argument>::new());
        for item in listed.items() {
            let argument = Argument::read(item, space)?;
            if arguments.iter().any(|other| other.name == argument.name) {
                return Err(item.error(format!("two arguments are named `{}`", argument.name)));
            }
            arguments.push(argument);
        }
        let (named, source) = (required(node, "name", "`kernel`")?, read_text(file, MAX_MEBIBYTES)?);
        let (file, place, name) = (file.to_owned(), node.place.clone(), identifier(named)?);
        let kernel = HandKernel { file, source, place, name, arguments, launch, defaults };
        if kernel.arrays().all(|(.., access)| access == Access::Read) {
            return Err(listed.error("no array is written, so nothing can be checked; give one `access: write`"));
        } else if kernel.declaration().is_none() {
            let kind = if kernel.is_cuda() { "`__global__` function" } else { "function" };
            return Err(named.error(format!("{} has no {kind} named `{}`", kernel.file.display(), kernel.name)));
        }
        Ok(kernel)
    }

    pub fn is_cuda(&self) -> bool {
        self.launch.is_some()
    }

    /// Refuses `code` that would not do what its space says. Files are written beside `library`. The arguments of a C
    /// function are compared only if it `is_reference`, since other types in a trial show in its results.
    pub fn check(
        &self,
        toolchain: &Kernel,
        arch: &str,
        code: &Code,
        library: &Path,
        is_reference: bool,
    ) -> anyhow::Result<()> {
        let text = code.cuda.as_ref().map_or_else(|| code.harness.clone(), |cuda| cuda.device_text());
        let unit = library.with_extension(UNIT);
        std::fs::write(&unit, &text)?;
        self.check_macros(toolchain, arch, &unit)?;
        if is_reference && !self.is_cuda() { self.check_c_signature(toolchain, &text, &unit) } else { Ok(()) }
    }

    /// The C compiler, set to read the kernel as it does for a trial. The user's macros are in the text.
    fn compiler(&self, toolchain: &Kernel) -> Command {
        let mut command = Command::new(&toolchain.cc);
        command.args(optimization_flags(false)).arg("-iquote").arg(directory_of(&self.file));
        command.args(toolchain.flags.iter().filter(|flag| !flag.starts_with("-D") && !flag.starts_with("-W")));
        command
    }

    /// Each array with its length and its access.
    fn arrays(&self) -> impl Iterator<Item = (&Argument, i64, Access)> {
        self.arguments.iter().filter_map(|argument| match argument.kind {
            Kind::Array { length, access } => Some((argument, length, access)),
            Kind::Scalar(_) => None,
        })
    }

    /// Where the first declaration of the kernel starts, for CUDA at its `__global__`.
    fn declaration(&self) -> Option<usize> {
        let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        self.source.match_indices(&self.name).find_map(|(at, name)| {
            let (before, after) = (&self.source[..at], &self.source[at + name.len()..]);
            let start = if self.is_cuda() { before.rfind("__global__")? } else { at };
            let is_alone = !before.ends_with(is_word) && after.trim_start().starts_with('(');
            (is_alone && !before[start..].contains([';', '{'])).then_some(start)
        })
    }
}

fn evaluate(expression: &Expression, values: &Map<String, Value>, sizes: &Values) -> Result<f64> {
    let value_of = |name: &str| values.get(name).cloned().or_else(|| sizes.get(name).map(|size| (*size).into()));
    expression.evaluate(&value_of).and_then(|value| as_number(&value)).map_err(Error::refused)
}

impl Argument {
    fn read(node: &Node, space: &Space) -> Result<Argument> {
        node.with_keys("an argument", &Schema::Space.keys_at("/properties/kernel/properties/arguments/items"))?;
        let typed = required(node, "type", "an argument")?;
        let own: String = typed.read("`type`")?;
        let Some((_, c_type)) = TYPES.iter().find(|(name, _)| *name == own) else {
            return Err(Error::unknown("type", &own, TYPES.map(|(name, _)| name)).at(typed.place.clone()));
        };
        let kind = match (node.get("value"), node.get("length")) {
            (Some(value), None) => Kind::Scalar(space.expression(value)?),
            (None, Some(length)) => {
                let count = evaluate(&Expression::read(length)?, &Map::new(), &space.known)
                    .map_err(|why| length.error(format!("a length depends on `sizes` alone, and here {why}")))?;
                if count.fract() != 0.0 || !(1.0..=1e12).contains(&count) {
                    return Err(length.error(format!("a length is a whole number from 1 to 10^12, not {count}")));
                }
                let access = node.get("access").map_or(Ok(Access::Read), |access| access.read("`access`"))?;
                Kind::Array { length: count as i64, access }
            }
            _ => return Err(node.error("an argument has a `value` if it is a scalar, or else a `length`")),
        };
        Ok(Argument { name: identifier(required(node, "name", "an argument")?)?, c_type: (*c_type).to_owned(), kind })
    }
}
