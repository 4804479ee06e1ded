//! Reading single values.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_yaml::Value;
use turnout_routing::Name;

use super::Node;
use super::node::excerpt;

const LONGEST_ID: usize = 128;
const LONGEST_MODEL: usize = 256;
const MOST_DOLLARS: f64 = 1e9;

impl<'a> Node<'a> {
    pub fn text(&self) -> Option<&'a str> {
        match self.value {
            Value::String(text) if text.trim().is_empty() => self.refuse("this is empty"),
            Value::String(text) => Some(text),
            Value::Number(_) | Value::Bool(_) => self.expected("text (put it in quotes)"),
            _ => self.expected("text"),
        }
    }

    /// Text that may be empty.
    pub fn word(&self) -> Option<&'a str> {
        self.value.as_str().or_else(|| self.text())
    }

    /// For a value that has been checked already.
    pub fn value_or_blank(&self) -> &'a str {
        self.value.as_str().unwrap_or_default()
    }

    pub fn flag(&self) -> Option<bool> {
        self.value.as_bool().or_else(|| self.expected("true or false"))
    }

    /// Reports nothing.
    pub fn as_whole(&self) -> Option<u64> {
        self.value.as_u64()
    }

    pub fn whole<T: TryFrom<u64>>(&self, range: RangeInclusive<u64>) -> Option<T> {
        let wanted = || format!("a whole number from {} to {}", range.start(), range.end());
        let Value::Number(number) = self.value else { return self.expected(&wanted()) };
        let value = number.as_u64().filter(|value| range.contains(value)).and_then(|value| T::try_from(value).ok());
        value.or_else(|| self.refuse(format!("expected {}, found {number}", wanted())))
    }

    pub fn number(&self, range: RangeInclusive<f64>) -> Option<f64> {
        let wanted = format!("a number from {} to {}", range.start(), range.end());
        let number = self.value.as_f64().or_else(|| self.expected(&wanted))?;
        range.contains(&number).then_some(number).or_else(|| self.refuse(format!("expected {wanted}, found {number}")))
    }

    pub fn dollars(&self) -> Option<f64> {
        match self.value.as_f64() {
            Some(dollars) if (0.0..=MOST_DOLLARS).contains(&dollars) => Some(dollars),
            Some(dollars) => self.refuse(format!("expected dollars from 0 to {MOST_DOLLARS}, found {dollars}")),
            None => self.expected("a number of dollars"),
        }
    }

    pub fn choice<T: Copy>(&self, options: &[(&str, T)]) -> Option<T> {
        self.choose(self.text()?, options)
    }

    /// `word` is this node's value or its key.
    pub fn choose<T: Copy>(&self, word: &str, options: &[(&str, T)]) -> Option<T> {
        let chosen = options.iter().find(|(name, _)| *name == word).map(|(_, value)| *value);
        if chosen.is_none() {
            let names: Vec<&str> = options.iter().map(|(name, _)| *name).collect();
            self.error_near(format!("\"{}\" is not one of {}", excerpt(word), names.join(", ")), word, names);
        }
        chosen
    }

    /// A list of at least one of `options`.
    pub fn choices<T: Copy + Ord>(&self, options: &[(&str, T)]) -> Option<BTreeSet<T>> {
        let items = self.items()?;
        if items.is_empty() {
            return self.refuse("the list is empty");
        }
        let chosen: Vec<Option<T>> = items.iter().map(|item| item.choice(options)).collect();
        chosen.into_iter().collect()
    }

    pub fn id(&self) -> Option<Name> {
        self.check_id(self.text()?)
    }

    /// Ids stand in headers, paths, log lines and metric labels.
    pub fn check_id(&self, id: &str) -> Option<Name> {
        let valid = id.len() <= LONGEST_ID
            && id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-'));
        valid.then(|| id.into()).or_else(|| {
            self.refuse(format!(
                "\"{}\" is not a valid name: it must start with a letter or digit, go on with those or . _ -, \
                 and have at most {LONGEST_ID} characters",
                excerpt(id)
            ))
        })
    }

    pub fn model(&self) -> Option<Name> {
        self.check_model(self.text()?)
    }

    /// Model names stand in response headers.
    pub fn check_model(&self, model: &str) -> Option<Name> {
        let valid =
            (1..=LONGEST_MODEL).contains(&model.len()) && model.trim() == model && !model.contains(char::is_control);
        valid.then(|| model.into()).or_else(|| {
            self.refuse(format!(
                "\"{}\" is not a valid name: it must have 1 to {LONGEST_MODEL} bytes, no control character, \
                 and no space at either end",
                excerpt(model)
            ))
        })
    }

    /// Never repeats the value: a key pasted here by mistake must not reach a log.
    pub fn variable(&self) -> Option<String> {
        let name = self.text()?;
        let has = |class: fn(&u8) -> bool| name.as_bytes().iter().any(class);
        let like_a_key = name.len() >= 32 && has(u8::is_ascii_lowercase) && has(u8::is_ascii_digit);
        let valid = !name.starts_with(|c: char| c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        (valid && !like_a_key).then(|| name.to_owned()).or_else(|| {
            self.refuse("expected the name of an environment variable, such as ACME_API_KEY, and not its value")
        })
    }
}
