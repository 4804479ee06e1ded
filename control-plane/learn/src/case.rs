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
struct Labels {
    source: Option<String>,
    subset: Option<String>,
    expected_tier: Option<String>,
    weak_score: Option<f64>,
    strong_score: Option<f64>,
    /// These three are the export's.
    signal: Option<String>,
    tier: Option<Tier>,
    judge: Option<Judged>,
}

#[derive(Deserialize)]
struct Judged {
    tier: Option<Tier>,
}

impl Labels {
    fn label(&self) -> Result<Option<Label>> {
        ensure!(self.weak_score.is_some() == self.strong_score.is_some(), "weak_score and strong_score go together");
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
        let named = |name: &str| {
            Tier::from_name(name.trim())
                .with_context(|| format!("expected_tier is {name:?}, not small, medium or high"))
        };
        Ok(self.expected_tier.as_deref().map(named).transpose()?.or(rated).map(Label::Tier))
    }
}

impl Case {
    /// Reads the id and the request, and ignores the other fields.
    pub fn unlabelled(line: &str) -> Result<Self> {
        Self::of(object(line)?)
    }

    fn labelled(line: &str) -> Result<Self> {
        let fields = object(line)?;
        let labels = Labels::deserialize(&fields)?;
        // An export has no prompts unless they were recorded, and such a row teaches nothing.
        let label = labels.label()?.filter(|_| fields.get("prompt") != Some(&Value::Null));
        Ok(Self { label, group: labels.source.or(labels.subset).unwrap_or_default(), ..Self::of(fields)? })
    }

    fn of(mut body: Map<String, Value>) -> Result<Self> {
        let id = body.remove("id").or(body.remove("request_id")).unwrap_or_default();
        if let Some(prompt) = body.remove("prompt").filter(|_| !body.contains_key("messages")) {
            let prompt: Option<String> = serde_json::from_value(prompt).context("prompt must be a string")?;
            body.insert("messages".to_owned(), json!([{ "role": "user", "content": prompt.unwrap_or_default() }]));
        }
        let operation = match ["messages", "input"].map(|key| body.contains_key(key)) {
            [true, _] => Operation::Chat,
            [_, true] => Operation::Responses,
            _ => bail!("it has neither a prompt nor messages"),
        };
        let request = Request::scan(operation, serde_json::to_vec(&body)?).map_err(|it| anyhow!(it.message))?;
        Ok(Self { id, group: String::new(), request, label: None })
    }

    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        lines.map(|(number, line)| Self::labelled(line).with_context(|| format!("line {number}"))).collect()
    }

    /// Model-labelled asks that all training starts from.
    pub(crate) fn built_in() -> Result<Vec<Self>> {
        Self::parse_all(include_str!("../corpus/asks.jsonl"))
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

fn object(line: &str) -> Result<Map<String, Value>> {
    serde_json::from_str(line.trim_start_matches('\u{FEFF}')).map_err(|error| {
        // The parser sees one line, so its own line number would mislead.
        let cause = error.to_string().replace(" at line 1 column ", " at column ");
        anyhow!("each line must be one JSON object: {cause}")
    })
}
