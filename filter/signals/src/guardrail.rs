//! Floors and caps: what a request needs, whatever a signal or a judge thinks of it.

use serde::{Deserialize, Serialize};
use turnout_wire::{Request, Turn};

use crate::Tier;

/// A longer result has to be understood, even if it is clean.
const ROUTINE_BYTES: usize = 800;
const FAILURE_WORDS: [&str; 6] = ["error", "fail", "panic", "traceback", "exception", "assert"];
/// How test runners say that all is well, in the words of a failure.
const CLEAN_COUNTS: [&str; 4] = [" 0 fail", " 0 error", "no error", "failures: 0"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guardrail {
    Vision,
    StructuredOutput,
    /// The tool result reports that a final verification failed.
    FinalVerification,
    /// The tool result is short and clean.
    RoutineSuccess,
}

impl Guardrail {
    pub(crate) fn all_for(request: &Request, turn: &Turn<'_>) -> Vec<Self> {
        let result = turn.result.map(|result| result.excerpt(ROUTINE_BYTES).to_ascii_lowercase());
        let failed = turn.result_failed || result.as_deref().is_some_and(reports_failure);
        let short = turn.result.is_some_and(|result| result.escaped().len() <= ROUTINE_BYTES);
        let holding = [
            (Self::Vision, request.summary().images),
            (Self::StructuredOutput, turn.structured && !turn.title),
            (Self::FinalVerification, failed && result.is_some_and(|result| result.contains("final verification"))),
            (Self::RoutineSuccess, short && !failed),
        ];
        holding.into_iter().filter_map(|(guardrail, holds)| holds.then_some(guardrail)).collect()
    }

    pub(crate) fn apply(self, complexity: f64) -> f64 {
        match (self, Tier::of(complexity)) {
            (Self::Vision | Self::StructuredOutput, Tier::Simple) | (Self::RoutineSuccess, Tier::Complex) => {
                Tier::Medium.anchor()
            }
            (Self::FinalVerification, Tier::Simple | Tier::Medium) => Tier::Complex.anchor(),
            _ => complexity,
        }
    }

    /// As a decision's reasoning notes it.
    pub fn note(self) -> &'static str {
        match self {
            Self::Vision => "floor=vision",
            Self::StructuredOutput => "floor=structured-output",
            Self::FinalVerification => "floor=final-verification",
            Self::RoutineSuccess => "cap=routine-success",
        }
    }
}

fn reports_failure(result: &str) -> bool {
    let count = |words: &[&str]| -> usize {
        words.iter().filter(|word| result.contains(**word)).map(|word| result.matches(word).count()).sum()
    };
    let failures = count(&FAILURE_WORDS);
    failures > 0 && failures > count(&CLEAN_COUNTS)
}
