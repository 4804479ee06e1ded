//! What a lane's exit code and output say.

use jiff::ZonedDateTime;
use serde_json::Value;
use turnout_dispatch::Outcome;

use crate::reset;

const SPENT: [&str; 9] = [
    "usage limit",
    "hit your limit",
    "hit your session limit",
    "hit your weekly limit",
    "quota",
    "credit balance",
    "out of credits",
    "insufficient credits",
    "resource_exhausted",
];
const THROTTLED: [&str; 5] = ["rate limit", "rate_limit", "rate-limit", "too many requests", "(429)"];
const REFUSED: [&str; 5] = [
    "usage policy",
    "content policy",
    "content_filter",
    "unable to respond to this request",
    "anthropic.com/legal/aup",
];
const LAST_LINES: usize = 6;
const LONGEST_REASON: usize = 600;

/// How an attempt ended.
#[derive(Debug, PartialEq)]
pub enum Ending {
    /// Good, poor or a polite no: the walk does not judge answers.
    Answered(String),
    /// The lane was there and gave no answer. Trying another would be shopping for a more compliant model.
    Unusable {
        reason: String,
        text: String,
    },
    /// The lane was not available, so the next one gets its turn.
    Failed {
        reason: String,
        spent: Option<(Outcome, Option<u64>)>,
    },
    Idle,
    /// By a cancel, or by the job's deadline.
    Stopped,
}

impl Ending {
    pub fn failed(reason: impl Into<String>) -> Self {
        Self::Failed { reason: reason.into(), spent: None }
    }

    /// Markdown's own characters alone are no answer.
    pub fn of_text(text: &str) -> Self {
        if text.chars().all(|c| c.is_whitespace() || c.is_control() || "`*_#>|~-\u{200b}\u{feff}".contains(c)) {
            return Self::failed("its answer was empty");
        }
        Self::Answered(text.trim_end().to_owned())
    }
}

pub fn judge(code: Option<i32>, stdout: &[u8], stderr: &[u8], task: &str, now: &ZonedDateTime) -> Ending {
    let (stdout, stderr) = (String::from_utf8_lossy(stdout), String::from_utf8_lossy(stderr));
    // With `--output-format json`, Claude Code wraps its answer.
    let wrapper = stdout.starts_with('{').then(|| serde_json::from_str::<Value>(&stdout).unwrap_or_default());
    let wrapper = wrapper.filter(|it| it["type"] == "result" && it["is_error"].is_boolean()).unwrap_or_default();
    let text = wrapper["result"].as_str().unwrap_or(&stdout);
    let lead = match (code, Ending::of_text(text)) {
        (Some(0), _) if wrapper["is_error"] == true => "it reported an error".to_owned(),
        (Some(0), Ending::Failed { reason, .. }) => reason,
        (Some(0), answered) => return answered,
        (Some(code), _) => format!("it exited with {code}"),
        (None, _) => "it was killed".to_owned(),
    };
    let words = last_words(&[&stderr, text], task);
    let lower = words.to_lowercase().replace("disk quota", "");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let start = words.ceil_char_boundary(words.len().saturating_sub(LONGEST_REASON));
    let reason = if words.is_empty() { lead } else { format!("{lead}: {}", &words[start..]) };
    if says(&REFUSED) {
        return Ending::Unusable { reason: format!("it refused the task; {reason}"), text: String::new() };
    }
    let outcome = says(&SPENT).then_some(Outcome::QuotaExhausted).or(says(&THROTTLED).then_some(Outcome::RateLimited));
    Ending::Failed { reason, spent: outcome.map(|outcome| (outcome, reset::stated_ms(&words, now))) }
}

/// Agents echo their task, whose words say nothing about the lane.
fn last_words(outputs: &[&str], task: &str) -> String {
    let echoed: std::collections::HashSet<&str> = task.lines().map(str::trim).collect();
    let mut words = Vec::new();
    for output in outputs {
        let lines = output.lines().rev().map(str::trim).filter(|line| !line.is_empty() && !echoed.contains(line));
        let last: Vec<_> = lines.take(LAST_LINES).map(|line| &line[..line.floor_char_boundary(2000)]).collect();
        words.extend(last.into_iter().rev());
    }
    let words = words.join(" ");
    let words = if task.contains(' ') { words.replace(task.trim(), "(the task)") } else { words };
    words.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(code: i32, stdout: &str, stderr: &str) -> Ending {
        judge(Some(code), stdout.as_bytes(), stderr.as_bytes(), "explain the rate limit", &ZonedDateTime::default())
    }

    fn spent(stderr: &str) -> Option<(Outcome, Option<u64>)> {
        match judged(1, "", stderr) {
            Ending::Failed { spent, .. } => spent,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn whatever_a_lane_says_with_exit_0_is_its_answer() {
        for text in ["I can't help with that.", "Your quota and rate limit are in the usage policy.", "[]", "0"] {
            assert_eq!(judged(0, text, "429 rate limit, retrying"), Ending::Answered(text.into()));
        }
    }

    #[test]
    fn formatting_alone_is_no_answer() {
        std::assert_matches!(judged(0, "```\n\n```\n---\n", ""), Ending::Failed { spent: None, .. });
    }

    #[test]
    fn a_json_wrapper_is_opened_and_its_error_flag_believed() {
        let wrapped = |error| format!(r#"{{"type":"result","is_error":{error},"result":"so"}}"#);
        assert_eq!(judged(0, &wrapped(false), ""), Ending::Answered("so".into()));
        assert_eq!(judged(0, &wrapped(true), ""), Ending::failed("it reported an error: so"));
    }

    #[test]
    fn a_failure_says_which_way_the_lane_is_spent() {
        let quota = spent("You've hit your usage limit. Try again in 2 hours 5 minutes.");
        assert_eq!(quota, Some((Outcome::QuotaExhausted, Some(7_500_000))));
        assert_eq!(spent("last status: 429 Too Many Requests"), Some((Outcome::RateLimited, None)));
        assert_eq!(spent("write failed: Disk quota exceeded"), None);
    }

    #[test]
    fn an_echo_of_the_task_cools_nothing_down() {
        assert_eq!(spent("user\nexplain the rate limit\nprompt: explain the rate limit\nsegmentation fault"), None);
    }

    #[test]
    fn a_refusal_with_an_error_code_is_no_availability_failure() {
        std::assert_matches!(
            judged(1, "API Error: this appears to violate our Usage Policy", ""),
            Ending::Unusable { .. }
        );
    }
}
