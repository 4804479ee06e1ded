//! What a target model accepts: what the operator said, else what its name and dialect imply, else anything.

use crate::{Dialect, Target, Thinking, Wire};

type Version = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Claude(Version),
    /// OpenAI's o-series counts as version 0.
    GptReasoning(Version),
    Gpt,
    Gemini(Version),
    Unknown,
}

pub(crate) struct Model {
    family: Family,
    dialect: Dialect,
    wire: Wire,
    pub max_output: Option<u64>,
    /// `None` when nothing is known.
    pub thinking: Option<Thinking>,
    /// The operator named the form of thinking, so no other is sent.
    thinking_is_stated: bool,
    keeps_reasoning_text: bool,
}

/// How a Messages request asks for thinking.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ThinkingForm {
    Off,
    Budget(u64),
    Adaptive,
}

const MIN_BUDGET: u64 = 1024;

impl Model {
    pub fn of(target: &Target<'_>) -> Self {
        let name = target.model.rsplit('/').next().unwrap_or_default();
        let (family, max_output, thinking) = infer(name, target.dialect);
        Self {
            family,
            dialect: target.dialect,
            wire: target.wire,
            max_output: target.traits.max_output.map(u64::from).or(max_output),
            thinking: target.traits.thinking.or(thinking),
            thinking_is_stated: target.traits.thinking.is_some(),
            keeps_reasoning_text: !target.drops("reasoning_content"),
        }
    }

    pub fn clamp_output(&self, asked: u64) -> u64 {
        self.max_output.map_or(asked, |limit| asked.min(limit))
    }

    pub fn is_claude(&self) -> bool {
        matches!(self.family, Family::Claude(_)) || self.dialect == Dialect::Anthropic
    }

    pub fn is_openai(&self) -> bool {
        matches!(self.dialect, Dialect::OpenAi | Dialect::Azure) || matches!(self.family, Family::GptReasoning(_))
    }

    pub fn checks_call_signatures(&self) -> bool {
        self.dialect == Dialect::Gemini && !matches!(self.family, Family::Gemini((..3, _)))
    }

    /// Whether an assistant message may hold `reasoning_content`.
    pub fn takes_reasoning_text(&self) -> bool {
        self.keeps_reasoning_text
            && !matches!(self.dialect, Dialect::OpenAi | Dialect::Azure | Dialect::Groq | Dialect::Mistral)
    }

    pub fn rejects_system_messages(&self) -> bool {
        matches!(self.family, Family::Claude(version) if version < (4, 8))
    }

    /// Whether `temperature`, `top_p` and `top_k` must go.
    pub fn rejects_sampling(&self, effort: Option<&str>) -> bool {
        match self.family {
            Family::Claude(version) => version >= (4, 7),
            Family::GptReasoning(version) => version < (5, 1) || effort != Some("none"),
            _ => false,
        }
    }

    /// The Chat field for the output limit, where only one of the two will do.
    pub fn output_limit_field(&self) -> Option<&'static str> {
        match self.dialect {
            Dialect::Mistral | Dialect::DeepSeek | Dialect::Ollama => Some("max_tokens"),
            Dialect::OpenRouter | Dialect::Copilot => None,
            _ => self.is_openai().then_some("max_completion_tokens"),
        }
    }

    /// Bookkeeping fields that this dialect answers with a 400. None of them changes the answer.
    pub fn rejected_fields(&self) -> &'static [&'static str] {
        match (self.wire, self.dialect) {
            (Wire::Chat, Dialect::Mistral) => {
                &["store", "user", "stream_options", "prompt_cache_key", "prompt_cache_retention", "safety_identifier"]
            }
            (Wire::Chat, Dialect::Gemini | Dialect::Groq) => {
                &["store", "metadata", "prompt_cache_key", "prompt_cache_retention", "safety_identifier"]
            }
            // OpenRouter would serve these models instead, past the key's allowlist.
            (_, Dialect::OpenRouter) => &["models"],
            _ => &[],
        }
    }

    /// The nearest effort that the model accepts; `None` if the field must go.
    pub fn effort<'a>(&self, asked: &'a str) -> Option<&'a str> {
        let asked = standard(asked);
        let accepted: &[&str] = match (self.wire, self.family) {
            _ if self.thinking == Some(Thinking::None) => return None,
            (Wire::Messages, _) if asked == "none" || self.thinking == Some(Thinking::Budget) => return None,
            (Wire::Messages, Family::Claude((..4, _) | (4, ..7))) => &["low", "medium", "high", "max"],
            (Wire::Messages, _) => &["low", "medium", "high", "xhigh", "max"],
            (_, Family::GptReasoning((5, 0))) => &["minimal", "low", "medium", "high"],
            (_, Family::GptReasoning((5, 1))) => &["none", "low", "medium", "high"],
            (_, Family::GptReasoning((5, 2..=5))) => &["none", "low", "medium", "high", "xhigh"],
            (_, Family::GptReasoning((0, _)) | Family::Gemini(_)) => &["low", "medium", "high"],
            _ if self.dialect == Dialect::Groq && asked != "none" => &["low", "medium", "high"],
            _ => return Some(asked),
        };
        let Some(wanted) = rank(asked) else { return Some(asked) };
        accepted.iter().copied().min_by_key(|effort| rank(effort).map(|rank| rank.abs_diff(wanted)))
    }

    /// Like [`Self::effort`], for a word from another wire, whose extremes an unknown model may not know.
    pub fn foreign_effort<'a>(&self, asked: &'a str) -> Option<&'a str> {
        let known = matches!(self.family, Family::GptReasoning(_)) || self.is_claude();
        match rank(asked) {
            // Ollama refuses an effort for a model that cannot think.
            _ if self.dialect == Dialect::Ollama && self.thinking.is_none() => None,
            Some(0) if !known => None,
            Some(1) if !known => self.effort("low"),
            Some(5..) if !known => self.effort("high"),
            Some(6..) if self.wire != Wire::Messages => self.effort("xhigh"),
            Some(_) => self.effort(asked),
            None => None,
        }
    }

    /// Fits a request for thinking to the form that the model has, and to the output limit.
    pub fn thinking_form(&self, asked: ThinkingForm, effort: Option<&str>, max_tokens: u64) -> ThinkingForm {
        let takes_both = !self.thinking_is_stated && self.family == Family::Claude((4, 6));
        let budget = match (asked, self.thinking) {
            (ThinkingForm::Off, _) | (_, Some(Thinking::None)) => return ThinkingForm::Off,
            (ThinkingForm::Budget(_), Some(Thinking::Effort)) if !takes_both => return ThinkingForm::Adaptive,
            (ThinkingForm::Budget(budget), _) if budget < max_tokens => return asked,
            (ThinkingForm::Budget(budget), _) => budget,
            (ThinkingForm::Adaptive, Some(Thinking::Budget)) => budget_for(effort),
            (ThinkingForm::Adaptive, _) => return asked,
        };
        // A quarter of the limit stays free for the answer.
        let budget = budget.min(max_tokens - max_tokens / 4).max(MIN_BUDGET);
        if budget < max_tokens { ThinkingForm::Budget(budget) } else { ThinkingForm::Off }
    }
}

/// Callers may say a band's name or `off`, which no provider knows.
fn standard(effort: &str) -> &str {
    match effort {
        "small" => "low",
        "off" => "none",
        _ => effort,
    }
}

fn rank(effort: &str) -> Option<usize> {
    let effort = standard(effort);
    ["none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra", "persistent"]
        .iter()
        .position(|e| *e == effort)
}

pub(crate) fn budget_for(effort: Option<&str>) -> u64 {
    match effort.and_then(rank) {
        Some(..=1) => MIN_BUDGET,
        Some(2) => 2048,
        Some(3) | None => 8192,
        Some(4) => 16_384,
        Some(_) => 32_000,
    }
}

pub(crate) fn effort_for(budget: u64) -> &'static str {
    match budget {
        ..=4096 => "low",
        4097..16_000 => "medium",
        _ => "high",
    }
}

fn infer(name: &str, dialect: Dialect) -> (Family, Option<u64>, Option<Thinking>) {
    if let Some(version) = after_claude(name).and_then(version) {
        let (max_output, thinking) = match version {
            (..=3, ..5) => (Some(4096), Thinking::None),
            (..=3, ..7) => (Some(8192), Thinking::None),
            (4, ..5) if name.contains("opus") => (Some(32_000), Thinking::Budget),
            (..=3, _) | (4, ..6) => (Some(64_000), Thinking::Budget),
            (4, _) => (Some(128_000), Thinking::Effort),
            _ => (None, Thinking::Effort),
        };
        return (Family::Claude(version), max_output, Some(thinking));
    }
    if let Some(rest) = name.strip_prefix("gpt-").filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
        let plain = |max_output| (Family::Gpt, Some(max_output), Some(Thinking::None));
        return match version(rest) {
            _ if rest.starts_with("4o") || rest.starts_with("5-chat") => plain(16_384),
            Some((4, 1)) => plain(32_768),
            Some((..5 | 35, _)) | None => plain(4096),
            Some(version) => {
                (Family::GptReasoning(version), (version.0 == 5).then_some(128_000), Some(Thinking::Effort))
            }
        };
    }
    if matches!(dialect, Dialect::OpenAi | Dialect::Azure | Dialect::Copilot | Dialect::OpenRouter)
        && matches!(name.split('-').next(), Some("o1" | "o3" | "o4"))
    {
        return (Family::GptReasoning((0, 0)), Some(100_000), Some(Thinking::Effort));
    }
    match (name.strip_prefix("gemini-").and_then(version), dialect) {
        (Some(version), _) if version < (2, 5) => (Family::Gemini(version), Some(8192), Some(Thinking::None)),
        (Some(version), _) => (Family::Gemini(version), Some(65_536), Some(Thinking::Effort)),
        (_, Dialect::Groq) if name.starts_with("llama") => (Family::Unknown, Some(32_768), Some(Thinking::None)),
        (_, Dialect::DeepSeek) if name == "deepseek-chat" => (Family::Unknown, Some(8192), None),
        (_, Dialect::Mistral) => (Family::Unknown, None, Some(Thinking::None)),
        _ => (Family::Unknown, None, None),
    }
}

/// Setting up a substring search costs more than reading a name.
fn after_claude(name: &str) -> Option<&str> {
    const MARK: &[u8; 7] = b"claude-";
    name.get(name.as_bytes().array_windows().position(|window| window == MARK)? + MARK.len()..)
}

/// The first one or two short numbers in a name, as in `opus-4-5-20251101` or `4.1-mini`.
fn version(name: &str) -> Option<Version> {
    let number = |part: &str| part.parse().ok().filter(|_| part.len() <= 2);
    let mut parts = name.split(['-', '.', '@', ':', '[']).map(number).skip_while(Option::is_none);
    Some((parts.next()??, parts.next().flatten().unwrap_or(0)))
}
