use serde::{Deserialize, Serialize};

use crate::Name;

/// What the holder of a turnout key may do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Key {
    pub name: Name,
    /// Patterns over `provider/model`, in which `*` matches anything. `None` allows every model.
    pub allow: Option<Vec<String>>,
    pub agent: Option<Name>,
    pub job: Option<Name>,
    pub budget: Option<Budget>,
    /// Requests per minute.
    pub rpm: Option<u64>,
    /// Tokens per minute: fresh input, cache writes and output.
    pub tpm: Option<u64>,
    /// Dollars of predicted cost per call.
    pub max_cost: Option<f64>,
}

impl Key {
    pub fn allows(&self, provider: &str, model: &str) -> bool {
        self.allow.as_ref().is_none_or(|patterns| {
            let spec = [provider, model].join("/");
            patterns.iter().any(|pattern| matches(pattern, &spec))
        })
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, starred)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = starred.rsplit_once('*').unwrap_or(("", starred));
    let between = text.strip_circumfix(head, tail);
    between.and_then(|text| middle.split('*').try_fold(text, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub usd: f64,
    pub per: Period,
}

/// A calendar period in UTC. Weeks start on Monday.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Day,
    Week,
    Month,
}

impl Period {
    pub fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_matches_anything_and_the_rest_is_literal() {
        for (pattern, text, expected) in [
            ("*", "a/b", true),
            ("groq/*", "groq/openai/gpt-oss", true),
            ("acme/*", "acme-eu/m", false),
            ("*/*-mini", "a/x-mini", true),
            ("*/*-mini", "a/x-mini-2", false),
            ("a/m", "a/m2", false),
            ("a/m*m", "a/m", false),
            ("a/?", "a/m", false),
        ] {
            assert_eq!(matches(pattern, text), expected, "{pattern} on {text}");
        }
    }
}
