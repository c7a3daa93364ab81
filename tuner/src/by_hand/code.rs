//! The code of a hand-parameterised kernel at one point: its macros, its text, and an entry point that calls it.

use super::{Access, Argument, HandKernel, Kind, Launch, Setting, evaluate};
use crate::expression::Expression;
use loopsmith_engine::{Code, CudaCode, CudaKernel, Generated, Result, entry_point, refuse};
use serde_json::{Map, Value};

const MAX_GRID: [f64; 3] = [i32::MAX as f64, 65535.0, 65535.0];
const MAX_BLOCK: [f64; 3] = [1024.0, 1024.0, 64.0];
const MAX_THREADS: i64 = loopsmith_engine::CUDA.block_threads;

const KERNEL_TUNER: &str = "kernel_tuner";

/// A list is written with commas, as arguments or an initialiser need it.
fn macro_text(value: &Value) -> String {
    match value {
        Value::Bool(truth) => u8::from(*truth).to_string(),
        Value::String(text) => text.replace(['\n', '\r'], " "),
        Value::Array(items) => items.iter().map(macro_text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

struct Writer<'a> {
    kernel: &'a HandKernel,
    setting: &'a Setting<'a>,
    values: &'a Map<String, Value>,
}

impl HandKernel {
    /// The export is the user's file below the macros; for CUDA the drop-in is empty.
    pub fn generate(&self, setting: &Setting, values: &Map<String, Value>) -> Result<Generated> {
        let writer = Writer { kernel: self, setting, values };
        let code = self.launch.as_ref().map_or_else(|| writer.c(), |launch| writer.cuda(launch));
        let code = code.map_err(|error| error.at(self.place.clone()))?;
        Ok(Generated { recipe: setting.blank.clone(), code, tile_spans: Vec::new() })
    }
}

impl Writer<'_> {
    fn macros(&self) -> String {
        let given = self.setting.flags.iter().filter_map(|flag| flag.strip_prefix("-D"));
        let given = given.map(|it| it.split_once('=').unwrap_or((it, "1"))).map(|(name, it)| (name, it.to_owned()));
        // Files that are written for Kernel Tuner give their parameters defaults unless this is defined.
        let marker = self.kernel.source.contains(KERNEL_TUNER).then(|| (KERNEL_TUNER, "1".to_owned()));
        let all = marker
            .into_iter()
            .chain(given)
            .chain(self.values.iter().map(|(name, value)| (name.as_str(), macro_text(value))));
        all.map(|(name, text)| format!("#define {name} {text}\n")).collect()
    }

    /// `text` with the macros, so that errors name the user's file and lines.
    fn unit(&self, text: &str) -> String {
        format!("{}#line 1 {}\n{text}\n", self.macros(), Value::from(self.kernel.file.to_string_lossy()))
    }

    fn entry(&self, body: &str) -> String {
        format!("int {}(void **loopsmith_arrays) {{ {body} }}\n", entry_point(&self.setting.stand_in.name))
    }

    /// The value of a scalar, or the address of an array on the host.
    fn value(&self, argument: &Argument) -> Result<String> {
        Ok(match &argument.kind {
            Kind::Scalar(value) => {
                format!("({}){:?}", argument.c_type, evaluate(value, self.values, self.setting.sizes)?)
            }
            Kind::Array { .. } => {
                let before = self.setting.stand_in.arguments.iter().take_while(|other| other.name != argument.name);
                format!("loopsmith_arrays[{}]", before.count())
            }
        })
    }

    fn c(&self) -> Result<Code> {
        let HandKernel { name, source, arguments, .. } = self.kernel;
        let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>>>()?;
        let harness = self.unit(source) + &self.entry(&format!("{name}({}); return 1;", arguments.join(", ")));
        Ok(Code { drop_in: (self.macros() + source).into_bytes(), header: String::new(), harness, cuda: None })
    }

    fn extents(&self, what: &str, axes: &[Expression], limits: [f64; 3]) -> Result<[i64; 3]> {
        let mut extents = [1; 3];
        for ((extent, axis), most) in extents.iter_mut().zip(axes).zip(limits) {
            let count = evaluate(axis, self.values, self.setting.sizes)?.ceil();
            if !(1.0..=most).contains(&count) {
                refuse!("the {what} is {count} along an axis where it must be from 1 to {most}");
            }
            *extent = count as i64;
        }
        Ok(extents)
    }

    fn cuda(&self, launch: &Launch) -> Result<Code> {
        let HandKernel { name, source, arguments, .. } = self.kernel;
        let [gx, gy, gz] = self.extents("grid", &launch.grid, MAX_GRID)?;
        let [bx, by, bz] = self.extents("block", &launch.block, MAX_BLOCK)?;
        if bx * by * bz > MAX_THREADS {
            refuse!("the block has {} threads, over the limit of {MAX_THREADS}", bx * by * bz);
        }
        let shared_bytes = evaluate(&launch.shared_bytes, self.values, self.setting.sizes)? as u32;
        let (mut before, mut addresses, mut after) = (String::new(), String::new(), String::new());
        for (at, argument) in arguments.iter().enumerate() {
            let (own, value, c_type) = (format!("loopsmith_{at}"), self.value(argument)?, &argument.c_type);
            addresses += &format!("&{own}, ");
            let Kind::Array { length, access } = argument.kind else {
                before += &format!("  {c_type} {own} = {value};\n");
                continue;
            };
            let bytes = format!("{length} * sizeof({c_type})");
            let copy = |to: &str, from: &str, to_device: u8| {
                format!(
                    "  loopsmith_ok = loopsmith_ok && loopsmith_copy({to}, {from}, {bytes}, 1, {bytes}, {to_device});\n"
                )
            };
            before +=
                &format!("  char *{own} = loopsmith_allocate({bytes}, 0);\n  loopsmith_ok = loopsmith_ok && {own};\n");
            // An array that is only written goes to the device too, since it holds the poison.
            before += &copy(&own, &value, 1);
            // One that is only read comes back from the first call, which is checked, to show that it has not changed.
            after += if access == Access::Read { "  if (!loopsmith_calls_made)" } else { "" };
            after += &copy(&value, &own, 0);
            after += &format!("  loopsmith_release({own}, 0);\n");
        }
        let host = format!(
            "extern \"C\" int loopsmith_launcher(void **loopsmith_arrays) {{\n  static long loopsmith_calls_made;\n  \
             int loopsmith_ok = 1;\n{before}  \
             void *loopsmith_arguments[] = {{{addresses}0}};\n  loopsmith_ok = loopsmith_ok && \
             loopsmith_start({{\"{name}\", {{{gx}, {gy}, {gz}}}, {{{bx}, {by}, {bz}}}, {shared_bytes}, 0, loopsmith_arguments, \
             LOOPSMITH_TWIN({name})}}) && loopsmith_wait(0);\n\
             {after}  loopsmith_calls_made++;\n  return loopsmith_ok;\n}}\n"
        );
        // The driver finds a kernel by its plain name only if it has C linkage.
        let (head, tail) = source.split_at(self.kernel.declaration().unwrap_or(0));
        let linkage = if head.trim_end().ends_with("\"C\"") { "" } else { "extern \"C\" " };
        let shape =
            format!("/* Launch as {name}<<<dim3({gx}, {gy}, {gz}), dim3({bx}, {by}, {bz}), {shared_bytes}>>>. */\n");
        let text = self.unit(&format!("{head}{linkage}{tail}")) + &self.kernel.cuda_assertions();
        let cuda = CudaCode {
            needs_90a: false,
            prelude: String::new(),
            kernels: vec![CudaKernel { name: name.clone(), text, is_general: false }],
            host,
            export: shape + &self.macros() + source,
        };
        let harness = "int loopsmith_launcher(void **);\n".to_owned()
            + &self.entry("return loopsmith_launcher(loopsmith_arrays);");
        Ok(Code { drop_in: Vec::new(), header: String::new(), harness, cuda: Some(cuda) })
    }
}
