//! The stored form of a recipe. Later releases must go on reading each version of it.

use crate::hashes::hash;
use crate::kernel::{Kernel, affects_text};
use crate::schema::Schema;
use crate::space::at_step;
use crate::yaml::{self, flow};
use loopsmith_engine::{
    Action, Edition, Error, Generated, Machine, Place, Precision, Program, Recipe, Result, Step, Target,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

const FORMAT: usize = 1;

/// A hand-written recipe needs only its steps.
pub struct RecipeFile {
    pub target: Option<Target>,
    pub exact: bool,
    pub precision: Option<Precision>,
    pub context: Option<String>,
    pub function: Option<String>,
    pub loops: Vec<[usize; 2]>,
    edition: Edition,
    /// The `-D` and `-I` flags under which the kernel was read.
    pub flags: Vec<String>,
    pub build: Option<String>,
    /// The hash of the text of the regions that it was stored for.
    pub regions: Option<String>,
    /// The functions that had them.
    found_in: Vec<String>,
    pub steps: Vec<Step>,
    pub places: Vec<Place>,
}

pub fn load(path: &Path) -> Result<RecipeFile> {
    let root = yaml::load(path)?;
    if let Some(node) = ["parameters", "tile"].iter().find_map(|key| root.get(key)) {
        return Err(node
            .error("this is a space and not a recipe; search it with --space, and apply the run's best.recipe.yaml"));
    }
    root.with_keys("a recipe", &Schema::Recipe.keys())?;
    if let Some(node) = root.get("format")
        && let format = node.read::<usize>("format")?
        && format != FORMAT
    {
        return Err(node.error(format!("this recipe has format {format}, and this `tune` reads {FORMAT}; upgrade it")));
    }
    let items = root.get("recipe").ok_or_else(|| root.error("there is no `recipe:` with a list of steps"))?.items();
    let flags: Vec<String> = root.get("flags").map_or(Ok(Vec::new()), |node| node.read("flags"))?;
    if let (Some(flag), Some(node)) = (flags.iter().find(|flag| !affects_text(flag)), root.get("flags")) {
        return Err(node.error(format!("`{flag}` is not a -D, -U, -I or -std flag; pass it with --cflags")));
    }
    let unnamed_edition = if root.get("regions").is_some() { Edition::First } else { Edition::default() };
    Ok(RecipeFile {
        edition: root.get("edition").map_or(Ok(unnamed_edition), |node| node.read("edition"))?,
        target: root.get("target").map(|node| node.read("target")).transpose()?,
        exact: root.get("exact").map_or(Ok(false), |node| node.read("exact"))?,
        precision: root.get("precision").map_or(Ok(None), |node| node.read("precision"))?,
        context: root.get("context").map_or(Ok(None), |node| node.read("context"))?,
        function: root.get("function").map_or(Ok(None), |node| node.read("function"))?,
        loops: root.get("loops").map_or(Ok(Vec::new()), |node| node.read("loops"))?,
        flags,
        build: root.get("build").map(|node| node.read("build")).transpose()?,
        regions: root.get("regions").map(|node| node.read("regions")).transpose()?,
        found_in: root.get("found_in").map_or(Ok(Vec::new()), |node| node.read("found_in"))?,
        steps: items
            .iter()
            .map(|item| Step::from_value(item.value()).map_err(|error| error.at(item.place.clone())))
            .collect::<Result<_>>()?,
        places: items.iter().map(|item| item.place.clone()).collect(),
    })
}

impl RecipeFile {
    /// Whether it was stored for regions with this very text.
    pub fn is_for(&self, origin: &Origin) -> bool {
        self.regions.as_ref() == Some(&origin.regions)
    }

    /// With the target that its steps imply, if it names none.
    pub fn recipe(&self) -> Recipe {
        let maps = self.steps.iter().any(|step| matches!(step.action, Action::Map { .. }));
        Recipe {
            target: self.target.unwrap_or(if maps { Target::Cuda } else { Target::Cpu }),
            exact: self.exact,
            precision: self.precision,
            context: self.context.clone(),
            sizes: None,
            build: self.build.clone().unwrap_or_default(),
            steps: self.steps.clone(),
        }
    }

    /// `kernel` as it was read for this recipe, unless it says otherwise.
    pub fn adopt(&self, kernel: Kernel) -> Kernel {
        let stored = self.flags.iter().filter(|flag| !kernel.flags.contains(flag));
        let flags = stored.chain(&kernel.flags).cloned().collect();
        Kernel {
            flags,
            function: kernel.function.or(self.function.clone()),
            loops: self.loops.clone(),
            edition: self.edition,
            ..kernel
        }
    }

    /// `kernel` narrowed to the functions that the recipe is for, if `program` has loops in more, which would shift the
    /// numbers of regions and statements.
    pub fn without_new_functions(&self, kernel: &Kernel, program: &Program) -> Option<Kernel> {
        let (old, now) = (&self.found_in, program.functions());
        let has_grown = !old.is_empty() && old.len() < now.len() && old.iter().all(|name| now.contains(name));
        (has_grown && kernel.function.is_none()).then(|| Kernel { function: Some(old.join(",")), ..kernel.clone() })
    }

    /// Applies `recipe`, which has this file's steps. All is checked again, so on loops that have changed only the
    /// user's word about a dependence has to be refused.
    pub fn generate(&self, program: &Program, recipe: &Recipe, machine: Machine) -> Result<Generated> {
        let generate = || program.generate(recipe, machine).map_err(|error| at_step(error, &self.places));
        if self.regions.as_ref().is_none_or(|stored| *stored == Origin::of(program).regions) {
            return generate();
        }
        let changed =
            format!("the loops of {} have changed since the recipe was stored", program.regions[0].place.file);
        if let Some(at) = self.steps.iter().position(|step| matches!(step.action, Action::RemoveDep { .. })) {
            let remedy = "if there is still no such dependence, delete the line `regions:`";
            let message = format!("{changed}, and nothing can check `remove_dep`; {remedy}");
            return Err(Error::refused(message).at(self.places[at].clone()));
        }
        let explain =
            |error: Error| Error { message: format!("{}\n{changed}; tune them again", error.message), ..error };
        generate()
            .map_err(explain)
            .inspect(|_| eprintln!("note: {changed}; it is still legal, but may not be the fastest"))
    }
}

/// What a stored recipe records of the loops that it is for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    /// A hash of their text, which is part of the stored format.
    regions: String,
    pub functions: Vec<String>,
}

impl Origin {
    pub fn of(program: &Program) -> Origin {
        Origin { regions: hash(&[program.region_text().as_bytes()]), functions: program.functions() }
    }
}

pub fn to_text(recipe: &Recipe, kernel: &Kernel, origin: &Origin) -> String {
    let head = json!({
        "format": FORMAT, "target": recipe.target, "exact": recipe.exact, "precision": recipe.precision,
        "context": recipe.context, "function": kernel.function,
        "loops": Some(&kernel.loops).filter(|it| !it.is_empty()), "flags": kernel.text_flags(), "build": recipe.build,
        "edition": kernel.edition, "regions": origin.regions, "found_in": origin.functions,
    });
    let entries = |value: &Value| -> Vec<String> {
        let all = value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        all.map(|(key, value)| format!("{key}: {}\n", flow(value))).collect()
    };
    let steps: String = recipe.steps.iter().map(|step| format!("  - {}", entries(&json!(step)).join("    "))).collect();
    format!("{}recipe:{}\n{steps}", entries(&head).concat(), if steps.is_empty() { " []" } else { "" })
}
