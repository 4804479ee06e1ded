//! Checks that the wires share. A set of names is written as one string, with spaces between them.

use serde_json::Value;

use super::{Exchange, Refusal};
use crate::script::Tool;

pub(super) type Checked<T = ()> = Result<T, Refusal>;

pub(super) fn ensure(holds: bool, message: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(Refusal::invalid(message)) }
}

pub(crate) fn text<'a>(object: &'a Value, field: &str) -> Checked<&'a str> {
    object[field].as_str().ok_or_else(|| Refusal::invalid(format!("{field}: a string is required")))
}

/// An absent list is an empty one.
pub(super) fn list<'a>(object: &'a Value, field: &str) -> Checked<&'a [Value]> {
    match &object[field] {
        Value::Array(items) => Ok(items),
        Value::Null => Ok(&[]),
        _ => Err(Refusal::invalid(format!("{field}: a list is required"))),
    }
}

pub(super) fn one_of<'a>(object: &'a Value, field: &str, names: &str) -> Checked<&'a str> {
    let value = text(object, field)?;
    ensure(names.split_whitespace().any(|name| name == value), format!("{field}: '{value}' is not one of: {names}"))?;
    Ok(value)
}

pub(super) fn only_fields(object: &Value, names: &str) -> Checked {
    let object = object.as_object().ok_or_else(|| Refusal::invalid("An object is required."))?;
    match object.keys().find(|field| !names.split_whitespace().any(|name| name == *field)) {
        Some(field) => Err(Refusal::invalid(format!("Unknown parameter: '{field}'.")).code("unknown_parameter")),
        None => Ok(()),
    }
}

pub(super) fn identifier<'a>(object: &'a Value, field: &str, longest: usize) -> Checked<&'a str> {
    let value = text(object, field)?;
    let fits = (1..=longest).contains(&value.len())
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    ensure(fits, format!("{field}: '{value}' does not match ^[a-zA-Z0-9_-]{{1,{longest}}}$"))?;
    Ok(value)
}

pub(super) fn short_text<'a>(object: &'a Value, field: &str, longest: usize) -> Checked<&'a str> {
    let value = text(object, field)?;
    ensure((1..=longest).contains(&value.len()), format!("{field}: must have 1 to {longest} characters"))?;
    Ok(value)
}

pub(super) fn output_limit(exchange: &Exchange, field: &str, least: u64) -> Checked {
    let (limit, most) = (&exchange.body[field], exchange.account.max_output.unwrap_or(u64::MAX));
    let fits = limit.is_null() || limit.as_u64().is_some_and(|limit| (least..=most).contains(&limit));
    ensure(fits, format!("{field}: {limit} is not between {least} and {most}"))
}

pub(super) fn at_most(body: &Value, field: &str, most: f64) -> Checked {
    let fits = body[field].is_null() || body[field].as_f64().is_some_and(|value| (0.0..=most).contains(&value));
    ensure(fits, format!("{field}: must be between 0 and {most}"))
}

pub(super) fn distinct(tools: &[Tool]) -> Checked {
    let names: std::collections::HashSet<_> = tools.iter().map(|tool| (tool.namespace, tool.name)).collect();
    ensure(names.len() == tools.len(), "tools: Tool names must be unique.")
}

/// The tool calls that still wait for a result.
#[derive(Default)]
pub(super) struct OpenCalls(pub Vec<String>);

impl OpenCalls {
    pub fn answer(&mut self, id: &str) -> Checked {
        let index = self.0.iter().position(|open| open == id);
        self.0.remove(index.ok_or_else(|| Refusal::invalid(format!("No tool call found for the result '{id}'.")))?);
        Ok(())
    }

    pub fn none_left(&self) -> Checked {
        ensure(self.0.is_empty(), format!("No result follows the tool calls {:?}.", self.0))
    }
}
