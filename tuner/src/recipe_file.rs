//! The stored form of a recipe. Later releases must go on reading each version of it.

use crate::kernel::Kernel;
use crate::yaml::{self, flow};
use loopsmith_engine::{Place, Precision, Recipe, Result, Step, Target};
use serde_json::{Value, json};
use std::path::Path;

const FORMAT: u32 = 1;

/// A hand-written recipe needs only its steps.
pub struct RecipeFile {
    pub target: Option<Target>,
    pub exact: bool,
    pub precision: Option<Precision>,
    pub context: Option<String>,
    pub function: Option<String>,
    pub loops: Vec<[usize; 2]>,
    /// The `-D` and `-I` flags under which the kernel was read.
    pub flags: Vec<String>,
    pub build: Option<String>,
    pub steps: Vec<Step>,
    pub places: Vec<Place>,
}

pub fn load(path: &Path) -> Result<RecipeFile> {
    let root = yaml::load(path)?;
    root.with_keys(
        "a recipe",
        &["format", "target", "exact", "precision", "context", "function", "loops", "flags", "build", "recipe"],
    )?;
    if let Some(format) = root.get("format").filter(|format| format.value() != FORMAT) {
        return Err(format
            .error(format!("this recipe has format {}, and this `tune` reads {FORMAT}; upgrade it", format.value())));
    }
    let items = root.get("recipe").ok_or_else(|| root.error("there is no `recipe:` with a list of steps"))?.items();
    let flags: Vec<String> = root.get("flags").map_or(Ok(Vec::new()), |node| node.read("flags"))?;
    if let (Some(flag), Some(node)) = (flags.iter().find(|flag| !affects_text(flag)), root.get("flags")) {
        return Err(node.error(format!("`{flag}` is not a -D, -U, -I or -std flag; pass it with --cflags")));
    }
    Ok(RecipeFile {
        target: root.get("target").map(|node| node.read("target")).transpose()?,
        exact: root.get("exact").map_or(Ok(false), |node| node.read("exact"))?,
        precision: root.get("precision").map_or(Ok(None), |node| node.read("precision"))?,
        context: root.get("context").map_or(Ok(None), |node| node.read("context"))?,
        function: root.get("function").map_or(Ok(None), |node| node.read("function"))?,
        loops: root.get("loops").map_or(Ok(Vec::new()), |node| node.read("loops"))?,
        flags,
        build: root.get("build").map(|node| node.read("build")).transpose()?,
        steps: items
            .iter()
            .map(|item| Step::from_value(item.value()).map_err(|error| error.at(item.place.clone())))
            .collect::<Result<_>>()?,
        places: items.iter().map(|item| item.place.clone()).collect(),
    })
}

/// The flags that a recipe may carry: they change what the kernel's text means, and cannot make the compiler run anything.
pub fn affects_text(flag: &str) -> bool {
    ["-D", "-U", "-I", "-std="].iter().any(|prefix| flag.len() > prefix.len() && flag.starts_with(prefix))
}

pub fn to_text(recipe: &Recipe, kernel: &Kernel) -> String {
    let flags: Vec<&String> = kernel.flags.iter().filter(|flag| affects_text(flag)).collect();
    let head = json!({
        "format": FORMAT, "target": recipe.target, "exact": recipe.exact, "precision": recipe.precision,
        "context": recipe.context, "function": kernel.function,
        "loops": Some(&kernel.loops).filter(|it| !it.is_empty()), "flags": flags, "build": recipe.build,
    });
    let entries = |value: &Value| -> Vec<String> {
        let all = value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        all.map(|(key, value)| format!("{key}: {}\n", flow(value))).collect()
    };
    let steps: String = recipe.steps.iter().map(|step| format!("  - {}", entries(&json!(step)).join("    "))).collect();
    format!("{}recipe:{}\n{steps}", entries(&head).concat(), if steps.is_empty() { " []" } else { "" })
}
