//! Rewrites a T1 file, the input format that several autotuners share, as a space with a `kernel`.

use super::required;
use crate::expression::Expression;
use crate::files::directory_of;
use crate::kernel::affects_text;
use crate::yaml::{Content, Node};
use loopsmith_engine::Result;
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};

const AXES: [&str; 3] = ["X", "Y", "Z"];

pub struct Translation {
    pub space: Node,
    pub kernel_file: PathBuf,
    /// The `-D` flags among the compiler's options.
    pub defines: Vec<String>,
}

pub fn is_t1(root: &Node) -> bool {
    root.get("ConfigurationSpace").is_some()
}

/// `value` as a node, all of it at the place of `origin`.
fn node(origin: &Node, value: Value) -> Node {
    Node::of(value, &origin.place)
}

fn text(node: &Node) -> String {
    node.value().as_str().map_or_else(|| node.value().to_string(), str::to_owned)
}

fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).map_or(&[], Node::items)
}

fn computed(node: &Node, known: &Map<String, Value>) -> Result<Value> {
    let value = Expression::parse(&text(node)).and_then(|it| it.evaluate(&|name| known.get(name).cloned()));
    value.map_err(|why| node.error(format!("in `{}`: {why}", text(node))))
}

fn map(origin: &Node, entries: Vec<(&str, Node)>) -> Node {
    holding(origin, Content::Map(entries.into_iter().map(|(key, node)| (key.to_owned(), node)).collect()))
}

fn holding(origin: &Node, content: Content) -> Node {
    Node { place: origin.place.clone(), content }
}

/// The parameters, their constraints and their defaults, without the kernel.
pub fn search_space(root: &Node) -> Result<Node> {
    let (space, mut parameters, mut start) = (required(root, "ConfigurationSpace", "a T1 file")?, vec![], vec![]);
    for parameter in required(space, "TuningParameters", "`ConfigurationSpace`")?.items() {
        let name = text(required(parameter, "Name", "a parameter")?);
        let given = required(parameter, "Values", "a parameter")?;
        let values = node(given, computed(given, &Map::new())?);
        let default = parameter.get("Default").and_then(|own| values.items().iter().find(|it| text(it) == text(own)));
        start.extend(default.map(|default| (name.clone(), default.clone())));
        parameters.push((name, values));
    }
    let conditions = list(space, "Conditions").iter().map(|it| required(it, "Expression", "a condition").cloned());
    let entries = vec![
        ("parameters", holding(space, Content::Map(parameters))),
        ("constraints", holding(space, Content::List(conditions.collect::<Result<_>>()?))),
        ("start", holding(space, Content::Map(start))),
        ("kernel", node(root, Value::Null)),
    ];
    Ok(map(root, entries))
}

pub fn translate(root: &Node) -> Result<Translation> {
    let (space, kernel) = (search_space(root)?, required(root, "KernelSpecification", "a T1 file")?);
    let field = |key: &str| required(kernel, key, "`KernelSpecification`");
    let language = field("Language")?;
    if text(language) != "CUDA" {
        return Err(language.error(format!("the kernel is in {}, and only CUDA can be tuned", text(language))));
    }
    // In the size of an argument, a parameter stands for the list of its values, as in `max(width)`.
    let mut known = Map::from_iter(kernel.get("ProblemSize").map(|it| ("ProblemSize".to_owned(), it.value())));
    for (name, values) in required(&space, "parameters", "a space")?.entries("`parameters`")? {
        known.insert(name.clone(), if let [only] = values.items() { only.value() } else { values.value() });
    }
    let (mut arguments, mut inputs) = (Vec::new(), Vec::new());
    for (at, own) in field("Arguments")?.items().iter().enumerate() {
        let name = own.get("Name").map_or(format!("argument_{at}"), text);
        let (argument, fill) = argument(own, &name, &known)?;
        arguments.push(node(own, argument));
        inputs.extend(fill.map(|fill| (name, node(own, fill))));
    }
    let ([block, grid], arguments) = (launch(kernel)?, holding(kernel, Content::List(arguments)));
    let mut own =
        vec![("name", field("KernelName")?.clone()), ("arguments", arguments), ("block", block), ("grid", grid)];
    own.extend(kernel.get("SharedMemory").map(|bytes| ("shared_bytes", bytes.clone())));
    let searched = space.entries("a space")?.iter().filter(|(key, _)| key != "kernel");
    let mut entries: Vec<(&str, Node)> = searched.map(|(key, node)| (key.as_str(), node.clone())).collect();
    entries.extend([("inputs", holding(kernel, Content::Map(inputs))), ("kernel", map(kernel, own))]);
    let (defines, others): (Vec<_>, Vec<_>) = list(kernel, "CompilerOptions")
        .iter()
        .map(text)
        .partition(|option| option.starts_with("-D") && affects_text(option));
    if !others.is_empty() {
        eprintln!("note: {}: these compiler options are not used: {}", kernel.place, others.join(" "));
    }
    let kernel_file = directory_of(Path::new(&root.place.file)).join(text(field("KernelFile")?));
    Ok(Translation { space: map(root, entries), kernel_file, defines })
}

/// The argument as a space writes it, and the constant that fills it if it is such an array.
fn argument(own: &Node, name: &str, known: &Map<String, Value>) -> Result<(Value, Option<Value>)> {
    let (field, what) = (|key: &str| own.get(key).map(text), format!("the argument `{name}`"));
    let element = text(required(own, "Type", &what)?);
    let fill = || computed(required(own, "FillValue", &what)?, known);
    match text(required(own, "MemoryType", &what)?).as_str() {
        "Scalar" => return Ok((json!({"name": name, "type": element, "value": fill()?}), None)),
        "Vector" => {}
        other => return Err(own.error(format!("{what} is in {other} memory; only Scalar and Vector are supported"))),
    }
    let fill = match field("FillType").as_deref() {
        _ if field("MemType").is_some_and(|memory| memory == "Constant") => {
            return Err(
                own.error(format!("{what} is in constant memory, which is not supported; pass it as a pointer"))
            );
        }
        Some("Constant") => Some(fill()?),
        Some("Random") | None => None,
        Some(other) => {
            return Err(own.error(format!("{what} is filled by {other}; only Constant and Random are supported")));
        }
    };
    let access = match field("AccessType").as_deref() {
        Some("ReadOnly") => "read",
        Some("WriteOnly") if fill.is_none() => "write",
        _ => "read_write",
    };
    let length = computed(required(own, "Size", &what)?, known)?;
    Ok((json!({"name": name, "type": element, "length": length, "access": access}), fill))
}

/// The block and the grid.
fn launch(kernel: &Node) -> Result<[Node; 2]> {
    let problem = kernel.get("ProblemSize").map_or(String::new(), text);
    let along =
        |sizes: &Node, axis: &str| sizes.get(axis).map_or("1".to_owned(), text).replace("ProblemSize", &problem);
    let local = required(kernel, "LocalSize", "`KernelSpecification`")?;
    let block = node(local, AXES.map(|axis| along(local, axis)).into());
    // Kernel Tuner's own files divide the problem, and leave `GlobalSize` unread.
    if let (Some(problem), Some(first)) = (kernel.get("ProblemSize"), kernel.get("GridDivX")) {
        let blocks = |(size, axis): (&Node, &str)| {
            let divisors = kernel.get(&format!("GridDiv{axis}"));
            let divisors = divisors.map_or(vec![along(local, axis)], |all| all.items().iter().map(text).collect());
            divisors.iter().fold(format!("({}) / (1", text(size)), |all, it| format!("{all} * ({it})")) + ")"
        };
        return Ok([block, node(first, problem.items().iter().zip(AXES).map(blocks).collect())]);
    }
    let global = required(kernel, "GlobalSize", "`KernelSpecification`")?;
    let counts_threads = kernel.get("GlobalSizeType").is_some_and(|kind| text(kind) == "OpenCL");
    let blocks = |axis: &str| match counts_threads {
        true => format!("({}) / ({})", along(global, axis), along(local, axis)),
        false => along(global, axis),
    };
    Ok([block, node(global, AXES.map(blocks).into())])
}
