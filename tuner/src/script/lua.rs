//! Runs a script in embedded Lua.

use super::{Session, command_names, constants};
use loopsmith_engine::{Error, Result};
use loopsmith_script::{Arguments, object_operations};
use mlua::{Function, Lua, LuaSerdeExt, Variadic};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::path::Path;

/// The name of the script's chunk, by which its frames and its lines in messages are known.
const CHUNK: &str = "script";

pub fn run(session: &mut Session, text: &str) -> Result<()> {
    let (lua, session, refusal) = (Lua::new(), RefCell::new(session), RefCell::new(None));
    let options = mlua::serde::SerializeOptions::new()
        .serialize_none_to_null(false)
        .serialize_unit_to_null(false)
        .set_array_metatable(false);
    let call = |lua: &Lua, (name, listed): (String, Variadic<mlua::Value>)| {
        let listed = listed.into_iter().map(|value| to_json(value, 0)).collect::<mlua::Result<Vec<Value>>>()?;
        let mut session = session.borrow_mut();
        // CUDA-CHiLL has one name for its two forms of `tile`.
        let name = match (name.as_str(), listed.len()) {
            ("tile", 3) if session.has_named_levels => "tile3",
            ("tile", 6..) if listed[4].is_string() => "tile7",
            (other, _) => other,
        };
        match session.call(name, Arguments::of(listed), current_line(lua)) {
            Ok((value, text)) => Ok((lua.to_value_with(&value, options)?, text)),
            Err(error) => Err(mlua::Error::runtime(&refusal.borrow_mut().insert(error).message)),
        }
    };
    let locate = |_: &Lua, file: String| Ok(session.borrow().locate(Path::new(&file)));
    let ended = lua.scope(|scope| {
        let offered = json!({"commands": Vec::from_iter(command_names()), "constants": constants(), "operations": object_operations()});
        let prelude: Function = lua.load(include_str!("chill.lua")).set_name("=chill").eval()?;
        let line = lua.create_function(|lua, ()| Ok(current_line(lua)))?;
        let run: Function = prelude.call((scope.create_function(call)?, scope.create_function(locate)?, line, lua.to_value(&offered)?))?;
        // A first line such as `#!/usr/bin/env chill` is no Lua.
        let text = if text.starts_with('#') { format!("--{text}") } else { text.to_owned() };
        run.call::<Option<String>>(lua.load(text).set_name(format!("={CHUNK}")).into_function()?)
    });
    let message = match ended {
        Ok(None) => return Ok(()),
        Ok(Some(message)) | Err(mlua::Error::SyntaxError { message, .. }) => message,
        Err(other) => other.to_string(),
    };
    if let Some(error) = refusal.take().filter(|error| message.contains(&error.message)) {
        return Err(error);
    }
    let placed = message.strip_prefix(CHUNK).and_then(|rest| rest.strip_prefix(':')?.split_once(": "));
    let (line, message) = placed.and_then(|(line, rest)| Some((line.parse().ok()?, rest))).unwrap_or((1, &message));
    Err(Error::refused(message).at(session.borrow().place(line)))
}

fn current_line(lua: &Lua) -> usize {
    let line = |frame: &mlua::debug::Debug| {
        frame.current_line().filter(|_| frame.source().short_src.as_deref() == Some(CHUNK))
    };
    (0..).map_while(|level| lua.inspect_stack(level, line)).flatten().next().unwrap_or(1)
}

/// A table is a list if its keys are 1, 2, 3…, and else has them as texts.
fn to_json(value: mlua::Value, depth: usize) -> mlua::Result<Value> {
    const MAX_DEPTH: usize = 32;
    match value {
        mlua::Value::Table(table) if depth < MAX_DEPTH => {
            let entry = |pair: mlua::Result<(mlua::Value, mlua::Value)>| {
                pair.and_then(|(key, it)| Ok((key.to_string()?, to_json(it, depth + 1)?)))
            };
            let mut entries = table.pairs().map(entry).collect::<mlua::Result<serde_json::Map<_, _>>>()?;
            entries.sort_keys();
            let items: Option<Vec<Value>> =
                (1..=entries.len()).map(|at| entries.get(&at.to_string()).cloned()).collect();
            Ok(items.filter(|items| !items.is_empty()).map_or(entries.into(), Value::from))
        }
        mlua::Value::Table(_) => Err(mlua::Error::runtime("a command cannot take a table that contains itself")),
        other => serde_json::to_value(&other).map_err(mlua::Error::runtime),
    }
}
