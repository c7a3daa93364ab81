//! Joins the exports of one kernel at several sizes into one file, which calls the code tuned for the nearest sizes.
//!
//! A drop-in is the user's text with calls of each region's guard, and then the generated functions, whose names all
//! start with that of a guard. So the first part is kept once, the second is renamed for each size, and a new guard
//! under the old name chooses.

use loopsmith_engine::Values;
use loopsmith_reports::Summary;

const DEVICE_ENTRY_START: &str = "extern \"C\" cudaError_t ";

const DISTANCE: &str = "
/* The factor by which a size differs from one that was tuned for. */
static __inline__ __attribute__((__unused__)) double loopsmith_apart(long ls_size, long ls_tuned) {
  const double ls_a = (double)(ls_size > 1 ? ls_size : 1), ls_b = (double)(ls_tuned > 1 ? ls_tuned : 1);
  return ls_a > ls_b ? ls_a / ls_b : ls_b / ls_a;
}
";

/// The winner at one set of sizes.
pub struct Variant {
    pub summary: Summary,
    /// The user's text with the calls, and the functions. `None` if the original won.
    pub drop_in: Option<(Vec<u8>, String)>,
    pub cuda: Option<String>,
}

/// A C function's name and parameters, as the generated code spells them.
#[derive(PartialEq)]
pub struct Signature<'a> {
    name: &'a str,
    parameters: &'a str,
}

impl<'a> Signature<'a> {
    pub fn in_line(line: &'a str) -> Option<Self> {
        let (before, parameters) = line.rsplit_once(')')?.0.rsplit_once('(')?;
        Some(Signature { name: before.rsplit(' ').next()?, parameters })
    }

    fn arguments(&self) -> Vec<&'a str> {
        self.parameters.split(',').filter_map(|it| it.rsplit([' ', '*']).next()).filter(|it| *it != "void").collect()
    }

    /// The body of a function that passes its arguments to the nearest of `choices`. Each has the sizes that it was
    /// tuned for and its function, or none if the original loops are to run.
    fn choose(&self, choices: &[(Values, Option<String>)]) -> String {
        let (arguments, mut body) = (
            self.arguments(),
            "  double loopsmith_least = 0, loopsmith_own;\n  int loopsmith_nearest = 0;\n".to_owned(),
        );
        for (at, (sizes, _)) in choices.iter().enumerate() {
            let given = sizes.iter().map(|(name, value)| (format!("ls_{name}"), value));
            let given = given.filter(|(name, _)| arguments.contains(&name.as_str()));
            let factors: String = given.map(|(name, value)| format!(" * loopsmith_apart({name}, {value}L)")).collect();
            let test = if at == 0 { "" } else { "if (loopsmith_own < loopsmith_least) " };
            body += &format!(
                "  loopsmith_own = 1.0{factors};\n  {test}loopsmith_least = loopsmith_own, loopsmith_nearest = {at};\n"
            );
        }
        let call = |function: &String| format!("{function}({})", arguments.join(", "));
        for (at, (_, function)) in choices.iter().enumerate() {
            let test = if at + 1 == choices.len() { String::new() } else { format!("if (loopsmith_nearest == {at}) ") };
            body += &format!("  {test}return {};\n", function.as_ref().map_or("0".to_owned(), call));
        }
        body
    }
}

/// Gives each name that starts with `guard` a form of its own for the variant `at`. `R1` does not start `R10`.
fn rename(text: &str, guard: &str, at: usize) -> String {
    let mut parts = text.split(guard);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, rest| match rest.starts_with(|next: char| next.is_ascii_digit()) {
        true => all + guard + rest,
        false => all + &format!("{guard}_size{at}") + rest,
    })
}

impl Variant {
    /// Those of the region that `function` belongs to, whose name ends in that of the region unless it is alone.
    fn sizes_for(&self, function: &str) -> Values {
        let region = self.summary.sizes.iter().find(|(region, _)| function.ends_with(&format!("_{region}")));
        region.map_or_else(|| self.summary.sizes.values().flat_map(Values::clone).collect(), |(_, sizes)| sizes.clone())
    }
}

fn renamed(text: &str, guards: &[Signature], at: usize) -> String {
    guards.iter().fold(text.to_owned(), |text, guard| rename(&text, guard.name, at))
}

pub fn joined_c(variants: &[Variant], user_text: &[u8], guards: &[Signature]) -> Vec<u8> {
    let functions = variants.iter().zip(0..).filter_map(|(it, at)| Some(renamed(&it.drop_in.as_ref()?.1, guards, at)));
    let mut text: String = functions.chain([DISTANCE.to_owned()]).collect();
    for guard @ Signature { name, parameters } in guards {
        let choice =
            |(it, at): (&Variant, usize)| (it.sizes_for(name), it.drop_in.as_ref().map(|_| rename(name, name, at)));
        let body = guard.choose(&variants.iter().zip(0..).map(choice).collect::<Vec<_>>());
        text += &format!("\nstatic int {name}({parameters}) {{\n{body}}}\n");
    }
    let text = if user_text.ends_with(b"\r\n") { text.replace('\n', "\r\n") } else { text };
    [user_text, text.as_bytes()].concat()
}

/// Each variant's file is in a namespace of its own. An entry for device data chooses among those with its parameters.
pub fn joined_cuda(variants: &[Variant], guards: &[Signature]) -> Option<String> {
    let files: Vec<(usize, &str)> =
        variants.iter().zip(0..).filter_map(|(it, at)| Some((at, it.cuda.as_deref()?))).collect();
    let entries =
        |file| str::lines(file).filter(|it| it.starts_with(DEVICE_ENTRY_START)).filter_map(Signature::in_line);
    let first = files.first()?.1;
    let mut text: String = first.split_inclusive('\n').filter(|line| line.starts_with("#include <")).collect();
    for (at, file) in &files {
        let own = entries(file).fold(renamed(file, guards, *at), |own, Signature { name, .. }| {
            own.replace(&format!("{DEVICE_ENTRY_START}{name}("), &format!("static inline cudaError_t {name}("))
        });
        text += &format!("\nnamespace loopsmith_size{at} {{\n{own}#undef loopsmith_advance\n}}\n");
    }
    text += DISTANCE;
    for entry @ Signature { name, parameters } in entries(first).collect::<Vec<_>>().iter() {
        let alike = files.iter().filter(|(_, file)| entries(file).any(|other| other == *entry));
        let choices = alike.map(|(at, _)| (variants[*at].sizes_for(name), Some(format!("loopsmith_size{at}::{name}"))));
        text += &format!(
            "\n{DEVICE_ENTRY_START}{name}({parameters}) {{\n{}}}\n",
            entry.choose(&choices.collect::<Vec<_>>())
        );
    }
    Some(text)
}
