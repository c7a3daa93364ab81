//! Reads a space in either form, and refuses what is malformed or misspelt before anything runs.

use super::{Constraint, Space, Template, at_step};
use crate::expression::{Expression, MAX_VALUES};
use crate::files::directory_of;
use crate::input::Input;
use crate::schema::Schema;
use crate::yaml::{Content, Node};
use loopsmith_engine::{Cause, Error, Machine, Place, Precision, Program, Recipe, Result, Target};
use loopsmith_search::{Domain, Parameter, Point, Random};
use rand::SeedableRng;
use serde_json::{Map, Value, json};
use std::path::Path;

const SHORT_KEYS: [&str; 4] = ["tile", "block", "grid", "placement"];

/// How many points are tried to tell a misspelt name from one that only some points lack.
const NAME_CHECKS: usize = 32;
const SCRIPT_CHECKS: usize = 16;

impl Space {
    /// Whether the file says what to search, and not only what data to use.
    pub fn has_recipe(root: &Node) -> bool {
        SHORT_KEYS.iter().chain(&["recipe", "parameters", "kernel"]).any(|key| root.get(key).is_some())
    }

    /// A lower precision that products may be computed in.
    pub fn precision_in(root: &Node) -> Result<Option<Precision>> {
        root.get("precision").map(|node| node.read("precision")).transpose()
    }

    /// `data` has the sizes and inputs, and `root` the rest; they differ where the automatic space is searched.
    pub fn read(root: &Node, data: &Node, target: Target) -> Result<Space> {
        for node in [root, data] {
            node.with_keys("a space", &Schema::Space.keys())?;
        }
        let entries = |node: &'_ Node, key: &str| {
            node.get(key).map_or(Ok(Vec::new()), |it| it.entries(&format!("`{key}`")).map(<[_]>::to_vec))
        };
        let (sizes, inputs, parameters, constraints, steps, starts, known, isl) = Default::default();
        let content = json!([root.value(), data.value()]);
        let mut space = Space {
            sizes,
            inputs,
            parameters,
            constraints,
            steps,
            script: None,
            starts,
            known,
            isl,
            content,
            is_automatic: false,
            meanings: Default::default(),
        };
        for (name, node) in entries(data, "sizes")? {
            space.sizes.push((name.clone(), node.read(&format!("the size `{name}`"))?, node.place));
        }
        for (name, node) in entries(data, "inputs")? {
            space.inputs.push((name, Input::read(&node, directory_of(Path::new(&node.place.file)))?, node.place));
        }
        for (name, node) in entries(root, "parameters")? {
            if !matches!(Expression::parse(&name), Ok(Expression::Name(_))) {
                return Err(node.error(format!("`{name}` cannot name a parameter; use letters, digits and `_`")));
            }
            space.add_parameter(&name, &node)?;
        }
        match (root.get("recipe"), SHORT_KEYS.iter().find_map(|key| Some((key, root.get(key)?)))) {
            (Some(node), _) | (_, Some((_, node))) if root.get("kernel").is_some() => {
                return Err(
                    node.error("a `kernel` that is parameterised by hand is not transformed; remove this or that")
                );
            }
            (None, None) if root.get("kernel").is_some() => {}
            (Some(_), Some((key, node))) => {
                return Err(node.error(format!("`{key}` is of the short form, which has no `recipe`; use one form")));
            }
            (Some(recipe), None) => recipe.items().iter().try_for_each(|item| space.add_step(item))?,
            (None, Some((_, first))) => space.add_short_form(root, first, target)?,
            (None, None) => {
                return Err(root.error("the space has parameters and no `recipe` or `kernel` that uses them"));
            }
        }
        for node in root
            .get("constraints")
            .into_iter()
            .chain(data.get("constraints").filter(|_| !std::ptr::eq(root, data)))
            .flat_map(Node::items)
        {
            space.constraints.push(Constraint { test: Expression::read(node)?, place: node.place.clone() });
        }
        space.starts = root
            .get("start")
            .map_or(&[][..], Node::items)
            .iter()
            .map(|node| space.start(node))
            .collect::<Result<_>>()?;
        Ok(space)
    }

    fn add_parameter(&mut self, name: &str, node: &Node) -> Result<Value> {
        let mut values = match &node.content {
            Content::Map(_) if node.get("permutations").is_some() => {
                permutations(node.with_keys(name, &["permutations"])?)?
            }
            Content::Map(_) => series(node.with_keys(name, &["from", "to", "step", "times"])?)?,
            Content::Scalar(Value::String(text))
                if text.contains(',') && text.split(',').all(|it| it.trim().parse::<f64>().is_ok()) =>
            {
                return Err(node.error(format!("a list of values needs brackets, as in `{name}: [{text}]`")));
            }
            _ => node.items().iter().map(Node::value).collect(),
        };
        let mut seen = std::collections::HashSet::new();
        values.retain(|value| seen.insert(value.to_string()));
        if values.is_empty() {
            return Err(node.error(format!("the space is empty: `{name}` has no values")));
        }
        self.parameters.push(Parameter { name: name.to_owned(), values });
        Ok(name.into())
    }

    fn add_step(&mut self, item: &Node) -> Result<()> {
        let mut step = item.value();
        step.as_object_mut().map(|entries| entries.remove("when"));
        self.steps.push(Template {
            holes: self.holes(&step),
            step,
            when: item.get("when").map(Expression::read).transpose()?,
            place: item.place.clone(),
        });
        Ok(())
    }

    /// The short form is one `plan` step, with a parameter for each list of choices.
    fn add_short_form(&mut self, root: &Node, first: &Node, target: Target) -> Result<()> {
        let mut plan = Map::new();
        for key in ["tile", "block", "grid"].into_iter().filter(|key| *key == "tile" || target == Target::Cuda) {
            let Some(node) = root.get(key).filter(|node| node.value() != "auto") else { continue };
            if key != "tile" && node.items().len() > 3 {
                return Err(node.error(format!(
                    "`{key}` takes a list of choices for each of at most three axes, as in [[8, 16], [32]]"
                )));
            }
            let mut holes = Vec::new();
            for (at, choices) in node.items().iter().enumerate() {
                holes.push(self.add_parameter(&format!("{key}_{at}"), choices)?);
                let least = i64::from(key != "tile");
                let mut values = self.parameters.last().into_iter().flat_map(|parameter| &parameter.values);
                if let Some(bad) =
                    values.find(|value| value.as_i64().is_none_or(|size| !(least..=1 << 20).contains(&size)))
                {
                    return Err(
                        choices.error(format!("`{key}` takes whole numbers from {least} to {}, not {bad}", 1 << 20))
                    );
                }
            }
            plan.insert(key.to_owned(), holes.into());
        }
        let mut placement = Map::new();
        for (array, choices) in root.get("placement").map_or(Ok(&[][..]), |node| node.entries("`placement`"))? {
            choices
                .items()
                .iter()
                .try_for_each(|choice| choice.read::<loopsmith_engine::Memory>("the memory").map(drop))?;
            placement.insert(array.clone(), self.add_parameter(&format!("placement_{array}"), choices)?);
        }
        plan.insert("placement".to_owned(), placement.into());
        let place = root.get("placement").unwrap_or(first).place.clone();
        let step = json!({"plan": plan});
        self.steps.push(Template { holes: self.holes(&step), step, when: None, place });
        Ok(())
    }

    /// Parameters that `node` leaves out take their first value.
    fn start(&self, node: &Node) -> Result<Point> {
        node.with_keys(
            "a start",
            &self.parameters.iter().map(|parameter| parameter.name.as_str()).collect::<Vec<_>>(),
        )?;
        let choice = |parameter: &Parameter| match node.get(&parameter.name) {
            Some(given) => parameter.values.iter().position(|value| *value == given.value()).ok_or_else(|| {
                given.error(format!("{} is not among the values of `{}`", given.value(), parameter.name))
            }),
            None => Ok(0),
        };
        self.parameters.iter().map(choice).collect()
    }

    fn check_names_in(&self, expression: &Expression, place: &Place) -> Result<()> {
        let known: Vec<&String> =
            self.parameters.iter().map(|parameter| &parameter.name).chain(self.known.keys()).collect();
        let unknown = expression.names().into_iter().find(|name| !known.iter().any(|own| own == name));
        unknown.map_or(Ok(()), |name| Err(Error::unknown("parameter", name, &known).at(place.clone())))
    }

    /// An expression of the parameters and the known sizes.
    pub fn expression(&self, node: &Node) -> Result<Expression> {
        Expression::read(node).and_then(|it| self.check_names_in(&it, &node.place).map(|()| it))
    }

    /// Checks, once the sizes are known, the names in constraints and conditions.
    pub fn check_names(&self) -> Result<()> {
        let conditions = self.steps.iter().filter_map(|step| Some((step.when.as_ref()?, &step.place)));
        let mut all = self.constraints.iter().map(|it| (&it.test, &it.place)).chain(conditions);
        all.try_for_each(|(test, place)| self.check_names_in(test, place))
    }

    /// Checks, once the sizes are known, that the space has a point and that its names exist.
    pub fn validate(&self, program: &Program, blank: &Recipe, machine: Machine) -> Result<()> {
        self.check_names()?;
        let (mut random, all) = (Random::seed_from_u64(0), self.points());
        let mut points = vec![self.any_point(&mut random)?];
        if self.is_automatic {
            return all.check();
        }
        self.steps.iter().try_for_each(|template| self.step(template, &points[0]).map(drop))?;
        points.extend((1..NAME_CHECKS).map_while(|_| all.draw(&mut random)));
        all.check()?;
        if self.script.is_some() {
            // A script is at fault if it fails wherever it is tried.
            let tried: Vec<&Point> = points.iter().take(SCRIPT_CHECKS).collect();
            return tried
                .iter()
                .find(|point| self.instantiate(point).is_ok())
                .map_or_else(|| self.instantiate(tried[0]).map(drop), |_| Ok(()));
        }
        // A step is at fault if its names are unknown wherever it is reached.
        let (mut proven, mut suspects) = (Vec::new(), Vec::new());
        for point in &points {
            let instance = self.instantiate(point)?;
            if instance.places.iter().all(|place| proven.contains(place)) {
                continue;
            }

            match program.check_steps(&Recipe { steps: instance.steps, ..blank.clone() }, machine) {
                Ok(()) => proven.extend(instance.places),
                Err(error) => {
                    proven.extend_from_slice(&instance.places[..error.step.unwrap_or(0).min(instance.places.len())]);
                    suspects.extend((error.cause == Cause::UnknownName).then(|| at_step(error, &instance.places)));
                }
            }
        }
        suspects.into_iter().find(|error| !error.place.iter().any(|place| proven.contains(place))).map_or(Ok(()), Err)
    }
}

fn series(node: &Node) -> Result<Vec<Value>> {
    let number = |key: &str| node.get(key).map(|it| it.read::<i64>(key)).transpose();
    let (Some(from), Some(to)) = (number("from")?, number("to")?) else {
        return Err(node.error("a series needs `from` and `to`"));
    };
    let (step, times) = match (number("step")?, number("times")?) {
        (step @ (None | Some(1..)), None) => (step.unwrap_or(1), 1),
        (None, Some(times @ 2..)) if from > 0 => (0, times),
        _ => {
            return Err(
                node.error("a series has a `step` of 1 or more, or else starts above 0 and has `times` of 2 or more")
            );
        }
    };
    let all = std::iter::successors(Some(from), |last| last.checked_mul(times)?.checked_add(step))
        .take_while(|value| *value <= to);
    let values: Vec<Value> = all.take(MAX_VALUES + 1).map(Value::from).collect();
    if values.len() > MAX_VALUES {
        Err(node.error(format!("a parameter has at most {MAX_VALUES} values; use a `step`")))
    } else {
        Ok(values)
    }
}

fn permutations(node: &Node) -> Result<Vec<Value>> {
    let items: Vec<Value> = node.get("permutations").map_or(&[][..], Node::items).iter().map(Node::value).collect();
    if items.len() > 8 {
        return Err(node.error("`permutations` takes at most 8 items"));
    }
    fn orders(items: &[Value]) -> Vec<Vec<Value>> {
        let starting_with = |at: usize| {
            let rest = [&items[..at], &items[at + 1..]].concat();
            orders(&rest).into_iter().map(move |tail| [vec![items[at].clone()], tail].concat())
        };
        if items.is_empty() { vec![Vec::new()] } else { (0..items.len()).flat_map(starting_with).collect() }
    }
    Ok(orders(&items).into_iter().map(Value::from).collect())
}
