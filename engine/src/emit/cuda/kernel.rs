//! Prints the versions of a kernel, and the host's choice between them.

use super::symbol;
use crate::emit::CudaKernel;
use crate::emit::intrinsics::Support;
use crate::emit::parameters::{address, parameter_list, pointer_type};
use crate::emit::printer::{Device, Dialect, Printer, Used};
use crate::frontend::Region;
use crate::ir::{Stmt, Storage};
use crate::machine::CUDA;
use crate::math::{Index, Name, Names};
use crate::names;
use crate::passes::gpu::{DeviceCode, Finished, Guarded, Launch, MAX_NARROW, Need, THREAD};

/// Ends the name of a kernel's general version, if it has two.
const FALLBACK_SUFFIX: &str = "_any";

/// The kernels of one region.
pub struct Kernels<'a> {
    pub region: &'a Region,
    pub code: &'a DeviceCode,
    exact: bool,
    support: &'a mut Support,
    pub printed: Vec<CudaKernel>,
    pub has_graphs: bool,
    /// What some kernel takes: arrays in global memory, and arrays by value.
    pub on_device: Names,
    pub by_value: Names,
}

/// What a kernel needs around its statements.
struct Frame {
    /// Each with the address of its value on the host.
    parameters: Vec<(String, String)>,
    prologue: String,
}

impl<'a> Kernels<'a> {
    pub fn new(region: &'a Region, code: &'a DeviceCode, exact: bool, support: &'a mut Support) -> Self {
        let (printed, on_device, by_value) = Default::default();
        Kernels { region, code, exact, support, printed, has_graphs: false, on_device, by_value }
    }

    /// Prints the kernel with this number, and its launch on the `host`.
    pub fn add(&mut self, number: usize, host: &mut Printer) {
        let kernel = &self.code.kernels[number];
        let name = format!("{}_kernel{number}", symbol(self.region));
        let Some(guarded) = &kernel.guarded else {
            return self.print(&kernel.launch, &name, &kernel.general, host);
        };
        host.line(format!("if (LOOPSMITH_SUITS({})) {{", suits(guarded, &kernel.launch, host)));
        self.print(&kernel.launch, &name, &guarded.code, host);
        host.line("} else {");
        self.print(&kernel.launch, &format!("{name}{FALLBACK_SUFFIX}"), &kernel.general, host);
        host.line("}");
    }

    fn print(&mut self, launch: &Launch, name: &str, code: &Finished, host: &mut Printer) {
        let Finished { version, body, shared, textures } = code;
        let dialect = Dialect::Cuda(Device { exact: self.exact, block: version.block, is_narrow: version.is_guarded });
        let mut device = Printer::new(&version.arrays, dialect);
        device.textures = textures.clone();
        device.block(body);
        self.support.add(body, &version.arrays);
        let (mut used, integer) = (device.used.take(), device.integer_type());
        used.integers.remove(THREAD);
        let mut frame = numbers_frame(launch, &used, &device);
        used.arrays.iter().for_each(|array| self.add_array(array, launch, code, &device, &mut frame));

        let (parameters, addresses): (Vec<String>, Vec<String>) = frame.parameters.into_iter().unzip();
        let (threads, resident) = (version.block.count(), version.block.options.resident.unwrap_or(1));
        let text = format!(
            "\nextern \"C\" __global__ void __launch_bounds__({threads}, {resident}) {name}({}) {{\n{}{}}}\n",
            parameter_list(parameters.into_iter()),
            frame.prologue,
            device.text
        );
        self.printed.push(CudaKernel { name: name.to_owned(), text, is_general: name.ends_with(FALLBACK_SUFFIX) });

        let values = used.integers.iter().map(|name| format!("({integer}){}", host.index(&Index::var(name)))).collect();
        let clamped = |(count, most): (&Index, i64)| host.index(&Index::least([count.clone(), most.into()]));
        let grid = launch.grid.iter().zip(CUDA.grid_blocks).map(clamped).collect::<Vec<_>>().join(", ");
        let ended = |all: Vec<String>| parameter_list(all.into_iter().chain(["0".to_owned()]));
        host.line("{");
        host.line(format!("{integer} loopsmith_integers[] = {{{}}};", ended(values)));
        host.line(format!("void *loopsmith_arguments[] = {{{}}};", ended(addresses)));
        host.line(format!(
            "loopsmith_ok = loopsmith_ok && LOOPSMITH_LAUNCH({name}, {grid}, {threads}, {}, loopsmith_on, loopsmith_arguments);",
            shared.bytes
        ));
        host.line("}");
    }

    /// Adds to `frame` what lets the kernel reach the array `name`.
    fn add_array(&mut self, name: &Name, launch: &Launch, code: &Finished, device: &Printer, frame: &mut Frame) {
        let array = &code.version.arrays[name];
        let (element, own) = (device.type_name(array.element, 1), names::array(name));
        match array.storage {
            Storage::Local { .. } => {}
            Storage::Shared { .. } => {
                let (length, offset) = (array.shared_bytes() / array.element.bytes(), code.shared.offsets[name]);
                frame.prologue += &format!("  auto &{own} = *({element}(*)[{length}])(loopsmith_shared + {offset});\n");
            }
            _ if code.version.constants.contains(name) => {
                let ty = format!("const __grid_constant__ loopsmith_constant<{element}, {}>", self.code.constant_bytes);
                frame.parameters.push((format!("{ty} {own}"), format!("&loopsmith_value_{name}")));
                self.by_value.insert(name.clone());
                self.on_device.insert(name.clone());
            }
            _ => {
                // A barrier need not order accesses through a restricted pointer, so only what is read gets one.
                let has_barrier = launch.body.iter().any(|stmt| stmt.any(&|it| *it == Stmt::Barrier));
                let restrict = if launch.writes(name) && has_barrier { "" } else { "__restrict__ " };
                let ty = pointer_type(array, &element, launch.writes(name));
                frame.parameters.push((format!("{ty}{restrict}{own}"), format!("&loopsmith_device_{name}")));
                self.on_device.insert(name.clone());
            }
        }
    }
}

/// The frame for the integers and the floating scalars that a kernel has `used`.
fn numbers_frame(launch: &Launch, used: &Used, device: &Printer) -> Frame {
    let mut parameters = Vec::new();
    let mut prologue = format!("  const int {} = threadIdx.x;\n", names::integer(THREAD));
    for (at, name) in used.integers.iter().enumerate() {
        let declaration = format!("{} {}", device.integer_type(), names::integer(name));
        parameters.push((declaration, format!("loopsmith_integers + {at}")));
    }
    if let Some(each) = &launch.counted
        && used.integers.contains(&each.var)
    {
        parameters.push(("const long *loopsmith_ahead".to_owned(), "&loopsmith_ahead".to_owned()));
        prologue += &format!("  if (loopsmith_ahead) {} += *loopsmith_ahead;\n", names::integer(&each.var));
    }
    for (name, ty) in &used.inputs {
        let declaration = format!("{} {}", device.type_name(*ty, 1), names::array(name));
        parameters.push((declaration, format!("(void *){}", address(name))));
    }
    Frame { parameters, prologue }
}

/// The host's test of all that the guarded version counts on.
fn suits(guarded: &Guarded, launch: &Launch, host: &Printer) -> String {
    let version = &guarded.code.version;
    let mut tests = Vec::new();
    for need in &version.needs {
        tests.push(match need {
            Need::Address(array, bytes) => format!("(unsigned long)loopsmith_device_{array} % {bytes} == 0"),
            Need::Multiple(stride, width) => format!("({}) % {width} == 0", host.index(stride)),
        });
    }
    tests.extend(version.constants.iter().map(|name| format!("loopsmith_fits_{name}")));
    tests.push(host.cond(&launch.is_covered));
    let term = |(factors, coefficient): (&Vec<Name>, &f64)| {
        let sizes: String = factors.iter().map(|name| format!(" * __builtin_fabs({})", names::integer(name))).collect();
        format!("{:?}{sizes}", coefficient.ceil())
    };
    let terms: Vec<String> = guarded.magnitude.terms().map(term).collect();
    tests.push(format!("{} < {MAX_NARROW:?}", terms.join(" + ")));
    tests.join(" && ")
}
