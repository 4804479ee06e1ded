//! Reading a judge's reply.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use turnout_signals::{Protocol, Tier, Verdict};

const AMBIGUOUS: &str = "ambiguous";
/// The options, as the rubric names them.
const OPTIONS: [&str; 4] = ["simple", "medium", "complex", AMBIGUOUS];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Answer {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// By option. They sum to 1, or there are none.
    pub probabilities: BTreeMap<&'static str, f64>,
    /// How peaked the judge says its answer was. That is no chance of being right, so it is only recorded.
    pub upstream_confidence: Option<f64>,
}

impl Answer {
    pub(crate) fn read(protocol: Protocol, reply: &Value) -> Option<Self> {
        let chance = |value: &Value| value.as_f64().filter(|chance| (0.0..=1.0).contains(chance));
        match protocol {
            Protocol::Service => Self::of(reply["band"].as_str()?, |_| 0.0),
            Protocol::SystemOne => {
                let tier = &reply["answers"]["tier"];
                let mass = |option: &str| tier["probabilities"][option].as_f64().unwrap_or(0.0).max(0.0);
                let mut answer = Self::of(tier["choice"].as_str()?, mass)?;
                answer.verdict.escalation_probability = chance(&reply["answers"]["escalate"]["noul"]);
                Some(Self { upstream_confidence: chance(&tier["confidence"]), ..answer })
            }
            Protocol::Chat { .. } => {
                let choice = &reply["choices"][0];
                let mut words = choice["message"]["content"].as_str()?.split(|it: char| !it.is_alphabetic());
                let first_token = choice["logprobs"]["content"][0]["top_logprobs"].as_array();
                let mass = |option: &str| first_token.into_iter().flatten().filter_map(|it| opening(it, option)).sum();
                let mut answer = Self::of(words.find(|word| !word.is_empty())?, mass)?;
                answer.verdict.escalation_probability = answer.probabilities.get("complex").copied();
                Some(answer)
            }
        }
    }

    fn of(choice: &str, mass: impl Fn(&str) -> f64) -> Option<Self> {
        let tier = Tier::from_name(choice.trim());
        if tier.is_none() && !choice.eq_ignore_ascii_case(AMBIGUOUS) {
            return None;
        }
        let total: f64 = OPTIONS.into_iter().map(&mass).sum();
        let shares = OPTIONS.map(|option| (option, (mass(option) / total * 1e4).round() / 1e4));
        let probabilities: BTreeMap<_, _> = shares.into_iter().filter(|_| total.is_normal()).collect();
        let confidence = tier.and_then(|tier| probabilities.get(OPTIONS[tier as usize])).copied();
        let verdict = Verdict { tier, confidence, escalation_probability: None };
        Some(Self { verdict, probabilities, upstream_confidence: None })
    }
}

/// The chance of a token, if the option begins with it.
fn opening(candidate: &Value, option: &str) -> Option<f64> {
    let token = candidate["token"].as_str()?.trim().to_ascii_lowercase();
    (token.len() >= 3 && option.starts_with(&token)).then_some(candidate["logprob"].as_f64()?.exp())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn confidence_is_the_renormalised_mass_on_the_choice() {
        let tier = json!({ "choice": "complex", "probabilities": { "simple": 1, "complex": 3 }, "confidence": 0.99 });
        let answer = Answer::read(Protocol::SystemOne, &json!({ "answers": { "tier": tier } })).unwrap();
        assert_eq!((answer.verdict.tier, answer.verdict.confidence), (Some(Tier::Complex), Some(0.75)));
    }

    #[test]
    fn a_chat_model_gives_a_verdict_only_by_its_first_word() {
        let read = |content: &str| {
            let top =
                json!([{ "token": " Med", "logprob": 0.6f64.ln() }, { "token": "complex", "logprob": 0.2f64.ln() }]);
            let choice =
                json!({ "message": { "content": content }, "logprobs": { "content": [{ "top_logprobs": top }] } });
            Answer::read(Protocol::Chat { logprobs: true, local: false }, &json!({ "choices": [choice] }))
                .map(|it| it.verdict)
        };
        let medium = Verdict { tier: Some(Tier::Medium), confidence: Some(0.75), escalation_probability: Some(0.25) };
        assert_eq!(read("**Medium**."), Some(medium));
        assert_eq!(read("ambiguous").unwrap().tier, None);
        assert_eq!(read("not simple"), None);
    }
}
