//! All that a decision knows about a request. None of it is prompt text.

use std::fmt;

use serde::{Deserialize, Serialize};
use turnout_wire::Operation;

use crate::{Band, Key, Name, Seat, Signals};

/// Who is waiting on a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Class {
    #[serde(rename = "fg")]
    Foreground,
    #[serde(rename = "bg")]
    Background,
}

impl Class {
    /// Its key under `defaults`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Foreground => "fg-chat",
            Self::Background => "background",
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Foreground => "fg",
            Self::Background => "bg",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub operation: Operation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Name>,
    pub job: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The band that the caller declared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub band: Option<Band>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub tools: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub images: bool,
    /// The caller sent credentials that were not its turnout key.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own_credentials: bool,
    /// An estimate.
    pub input_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output: Option<u64>,
    /// The feature that ties the request to the caller's own wire.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untranslatable: Option<String>,
    /// Who holds the stored response that the request refers to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subagent: bool,
    /// `model` is from a subagent's `@relay:` line.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub directive: bool,
    /// Who last served this conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seat: Option<Seat>,
    /// A fingerprint of the caller's own credentials, under which its passthrough calls cool down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<Name>,
    /// The band that the classifier gave. It counts only on a `from-caller` route, and only if it is lower.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classified: Option<Band>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub smart: Option<Box<Signals>>,
}

impl Facts {
    pub fn class(&self) -> Class {
        if self.job.starts_with("fg-") { Class::Foreground } else { Class::Background }
    }

    pub fn is_foreground_claude(&self) -> bool {
        self.class() == Class::Foreground && self.agent.as_deref() == Some("claude")
    }
}

/// The account that stores a response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Slot {
        provider: Name,
        label: Option<Name>,
    },
    /// The id was not made through turnout. The first candidate is the only guess.
    Unknown,
}

/// What a request says about itself, in each of the places where it can.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claims<'a> {
    pub header_agent: Option<&'a str>,
    pub path_agent: Option<&'a str>,
    pub body_agent: Option<&'a str>,
    pub user_agent: Option<&'a str>,
    pub body_process: Option<&'a str>,
    pub header_process: Option<&'a str>,
    pub body_complexity: Option<&'a str>,
    pub header_complexity: Option<&'a str>,
    pub effort: Option<&'a str>,
    pub path_band: Option<&'a str>,
}

impl<'a> Claims<'a> {
    pub fn agent(&self, key: Option<&'a Key>) -> Option<&'a str> {
        first([key.and_then(|key| key.agent.as_deref()), self.header_agent, self.path_agent, self.body_agent])
            .or_else(|| known_agent(self.user_agent?))
    }

    pub fn job(&self, key: Option<&Key>, operation: Operation) -> String {
        match (key.and_then(|key| key.job.as_deref()), first([self.body_process, self.header_process])) {
            (Some(job), _) => job.to_owned(),
            (None, Some(process)) => ["bg-", process].concat(),
            (None, None) if operation == Operation::Complete => "bg-unknown".to_owned(),
            (None, None) => "fg-chat".to_owned(),
        }
    }

    /// The strongest spelling that names a band. One that does not falls through to the next.
    pub fn band(&self) -> Option<Band> {
        (self.body_complexity.and_then(Band::from_name))
            .or_else(|| Band::from_name(self.header_complexity?))
            .or_else(|| Band::from_effort(self.effort?))
            .or_else(|| Band::from_name(self.path_band?))
    }
}

fn first<const N: usize>(claims: [Option<&str>; N]) -> Option<&str> {
    claims.into_iter().flatten().map(str::trim).find(|claim| !claim.is_empty())
}

fn known_agent(user_agent: &str) -> Option<&'static str> {
    const PREFIXES: [(&str, &str); 5] = [
        ("claude-cli/", "claude"),
        ("claude-code/", "claude"),
        ("codex_", "codex"),
        ("codex-", "codex"),
        ("opencode/", "opencode"),
    ];
    PREFIXES.into_iter().find(|(prefix, _)| user_agent.starts_with(prefix)).map(|(_, agent)| agent)
}
