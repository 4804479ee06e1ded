//! Writing new values in the style of the starter configuration: short ones in brackets, long ones as blocks.

use serde_yaml::Value;

const WIDTH: usize = 110;

/// YAML 1.1 readers take these for booleans and null.
const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

/// On one line, and valid both inside and outside brackets.
pub(crate) fn inline(value: &Value) -> String {
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::String(text) => quoted(text),
        Value::Sequence(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Mapping(map) if !map.is_empty() => {
            format!("{{ {} }}", map.iter().map(|(key, value)| pair(key, value)).collect::<Vec<_>>().join(", "))
        }
        other => serde_yaml::to_string(other).unwrap_or_default().trim_end().to_owned(),
    }
}

pub(super) fn pair(key: &Value, value: &Value) -> String {
    format!("{}: {}", inline(key), inline(value))
}

fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '/'))
        && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub(crate) fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        c if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// In the quotes that `old` has.
pub(super) fn like(old: &str, value: &Value) -> String {
    match (old.chars().next(), value.as_str()) {
        (Some('"'), Some(text)) => quoted(text),
        (Some('\''), Some(text)) if !text.contains('\'') && quoted(text).len() == text.len() + 2 => format!("'{text}'"),
        _ => inline(value),
    }
}

/// Writes whole lines.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    pub indent: usize,
    pub newline: &'static str,
}

impl Lines {
    /// An entry of a block map, or without a key, of a block list.
    pub fn entry(self, key: Option<&Value>, value: &Value) -> String {
        let head = " ".repeat(self.indent) + &key.map_or_else(|| "-".to_owned(), |key| inline(key) + ":");
        match (self.below(head.len(), value), key) {
            (None, _) => format!("{head} {}{}", inline(value), self.newline),
            (Some(block), Some(_)) => format!("{head}{}{block}", self.newline),
            (Some(block), None) => format!("{head} {}", block.trim_start()),
        }
    }

    /// The lines of a value that is too large to follow its key, `column` bytes into the line.
    pub fn below(self, column: usize, value: &Value) -> Option<String> {
        let inner = Self { indent: self.indent + 2, ..self };
        let too_long = || column + inline(value).len() > WIDTH;
        let block: String = match value {
            Value::Mapping(map) if self.indent == 0 || too_long() => {
                map.iter().map(|(key, value)| inner.entry(Some(key), value)).collect()
            }
            Value::Sequence(items) if too_long() => items.iter().map(|item| inner.entry(None, item)).collect(),
            _ => return None,
        };
        Some(block).filter(|block| !block.is_empty())
    }
}
