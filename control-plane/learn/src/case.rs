//! A request to classify, with its label if it has one. One JSON object a line.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use turnout_routing::Band;
use turnout_signals::{Assessment, Features, Tier, Weights, assess};
use turnout_wire::{Operation, Request};

pub struct Case {
    pub id: Value,
    /// Its `source` or `subset`. Figures are given for each.
    pub group: String,
    pub request: Request,
    pub label: Option<Label>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    Tier(Tier),
    /// How a weak and a strong model scored on it, from 0 to 1.
    Scores {
        weak: f64,
        strong: f64,
    },
}

#[derive(Deserialize)]
struct Line {
    #[serde(default, alias = "request_id")]
    id: Value,
    source: Option<String>,
    subset: Option<String>,
    expected_tier: Option<Tier>,
    weak_score: Option<f64>,
    strong_score: Option<f64>,
    /// These three are the export's.
    signal: Option<String>,
    tier: Option<Tier>,
    judge: Option<Judged>,
    /// The rest is a request body.
    #[serde(flatten)]
    body: Map<String, Value>,
}

#[derive(Deserialize)]
struct Judged {
    tier: Option<Tier>,
}

impl Line {
    fn label(&self) -> Result<Option<Label>> {
        if let Some((weak, strong)) = self.weak_score.zip(self.strong_score) {
            ensure!([weak, strong].iter().all(|score| (0.0..=1.0).contains(score)), "scores must be from 0 to 1");
            return Ok(Some(Label::Scores { weak, strong }));
        }
        // A user's rating outranks a judge's verdict, and the export gives it a row of its own.
        let rated = match self.signal.as_deref() {
            None => self.judge.as_ref().and_then(|judge| judge.tier),
            Some("ok") => self.tier,
            Some("weak") => self.tier.map(|tier| tier.pick([Tier::Medium, Tier::Complex, Tier::Complex])),
            Some("strong") => self.tier.map(|tier| tier.pick([Tier::Simple, Tier::Simple, Tier::Medium])),
            Some(_) => bail!("signal must be ok, weak or strong"),
        };
        Ok(self.expected_tier.or(rated).map(Label::Tier))
    }
}

impl Case {
    pub fn parse(line: &str) -> Result<Self> {
        let mut line: Line = serde_json::from_str(line.trim_start_matches('\u{FEFF}'))?;
        // An export has no prompts unless they were recorded, and such a row teaches nothing.
        let unrecorded =
            line.body.get_mut("prompt").filter(|prompt| prompt.is_null()).map(|prompt| *prompt = "".into());
        let label = line.label()?.filter(|_| unrecorded.is_none());
        if let Some(prompt) = line.body.remove("prompt").filter(|_| !line.body.contains_key("messages")) {
            ensure!(prompt.is_string(), "prompt must be a string");
            line.body.insert("messages".to_owned(), json!([{ "role": "user", "content": prompt }]));
        }
        let operation = match ["messages", "input"].map(|key| line.body.contains_key(key)) {
            [true, _] => Operation::Chat,
            [_, true] => Operation::Responses,
            _ => bail!("it has neither a prompt nor messages"),
        };
        let request = Request::scan(operation, serde_json::to_vec(&line.body)?).map_err(|it| anyhow!(it.message))?;
        Ok(Self { id: line.id, group: line.source.or(line.subset).unwrap_or_default(), request, label })
    }

    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        lines.map(|(number, line)| Self::parse(line).with_context(|| format!("line {number}"))).collect()
    }

    /// Model-labelled asks of coding agents that training never sees.
    pub fn held_out() -> Result<Vec<Self>> {
        Self::parse_all(include_str!("../corpus/held-out.jsonl"))
    }

    /// As the filter would assess it.
    pub fn assess(&self, weights: &Weights) -> Assessment {
        let hint = self.request.summary().effort.as_deref().and_then(Band::from_effort).map(Tier::from);
        assess(&self.request, &self.request.turn(), hint, weights)
    }

    pub fn expected_tier(&self) -> Option<Tier> {
        if let Some(Label::Tier(tier)) = self.label { Some(tier) } else { None }
    }

    pub(crate) fn features(&self) -> Option<Features> {
        self.request.asks().next_back().map(Features::of)
    }
}
