//! A job's record, and how it reads to the agent that asked.

use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Running,
    Completed,
    Failed,
    Cancelled,
    TimedOut,
    /// Its MCP server ended first.
    Killed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Completed,
    Failed,
    TimedOut,
    Cancelled,
    /// Stopped as idle.
    Abandoned,
    Skipped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tried {
    pub lane: String,
    pub fate: Fate,
    pub reason: String,
}

/// The walk's last look at the running lane. The verdict and its diagnostics come from this one snapshot.
#[derive(Clone, Debug)]
pub struct Probe {
    pub activity: &'static str,
    pub basis: &'static str,
    pub checked: Instant,
    pub quiet_for: Duration,
    /// `None` while the attempt is exempt from the idle stop.
    pub stop_in: Option<Duration>,
    pub output_bytes: usize,
}

impl Probe {
    pub fn starting(stop_in: Option<Duration>) -> Self {
        let (checked, quiet_for) = (Instant::now(), Duration::ZERO);
        Self { activity: "starting", basis: "start", checked, quiet_for, stop_in, output_bytes: 0 }
    }

    pub fn advancing() -> Self {
        Self { activity: "advancing", basis: "walk", ..Self::starting(Some(Duration::ZERO)) }
    }
}

/// It holds no task text, because it is written to disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub id: String,
    pub state: State,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// The lane that is running, or that ran last.
    pub lane: Option<String>,
    pub tried: Vec<Tried>,
    pub notes: Vec<String>,
    /// What to do next, when there is no answer.
    pub advice: Option<String>,
    /// The median of the running lane's earlier answers.
    pub usual: Option<Duration>,
    /// Only the process that owns the job has one.
    #[serde(skip)]
    pub probe: Option<Probe>,
    #[serde(skip)]
    pub answer: String,
}

fn word(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| Some(value.as_str()?.to_owned())).unwrap_or_default()
}

fn seconds(duration: Duration) -> String {
    format!("{:.1}s", duration.as_secs_f64())
}

impl Job {
    pub fn summary(&self) -> String {
        let lane = self.lane.as_deref().unwrap_or("none");
        format!("{}: {}, lane {lane}, started {:.0}", self.id, word(self.state), self.started)
    }

    pub fn status(&self) -> String {
        let mut lines = Vec::new();
        let mut say = |key: &str, value: &dyn Display| lines.push(format!("{key}: {value}"));
        say("jobId", &self.id);
        say("state", &word(self.state));
        self.lane.iter().for_each(|lane| say("lane", lane));
        if let Some(until) = self.ended.or((self.state == State::Running).then(Timestamp::now)) {
            say("elapsed", &seconds(self.started.duration_until(until).unsigned_abs()));
        }
        match (self.state, &self.probe) {
            (State::Running, None) => say("walk-verdict", &"unavailable"),
            (State::Running, Some(probe)) => {
                say("walk-verdict", &if probe.stop_in.is_some() { "keep-running" } else { "no-idle-stop" });
                say("activity", &probe.activity);
                say("activity-basis", &probe.basis);
                say("activity-checked", &format!("{} ago", seconds(probe.checked.elapsed())));
                say("last-activity-at-check", &format!("{} ago", seconds(probe.quiet_for)));
                probe.stop_in.iter().for_each(|left| say("idle-stop-in-at-check", &seconds(*left)));
                say("output-bytes", &probe.output_bytes);
                self.usual.iter().for_each(|usual| say("time-to-answer", &seconds(*usual)));
            }
            _ => {}
        }
        for Tried { lane, fate, reason } in &self.tried {
            say("attempt", &format!("{lane} {} ({})", word(fate), reason.replace(char::is_control, " ")));
        }
        self.notes.iter().for_each(|note| say("note", note));
        lines.join("\n")
    }

    /// The status, a blank line, and then the answer or what to do without one.
    pub fn result(&self) -> String {
        let advice = match self.state {
            State::Running => Some("Still running. Poll dispatch_status with this jobId, then call dispatch_result."),
            State::Killed => Some("The MCP server that ran this job ended, and its lane with it. Dispatch again."),
            _ => self.advice.as_deref(),
        };
        let status = self.status();
        let parts = [status.as_str(), &self.answer].into_iter().filter(|part| !part.is_empty()).chain(advice);
        parts.collect::<Vec<_>>().join("\n\n")
    }
}
