//! One row of `token_usage`. Only the columns named here are ever read, and `prompt_preview` is not among them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use sqlx::Row;
use sqlx::sqlite::SqliteRow;

use crate::report::LARGEST;
use crate::{Attempt, Call, Source, Tokens, Trail};

const REQUIRED: [&str; 6] = ["id", "timestamp", "provider", "model", "input_tokens", "output_tokens"];
/// Older files lack some of these.
const OPTIONAL: [&str; 19] = [
    "user_hash",
    "process",
    "subscription",
    "agent",
    "task_id",
    "project",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "tokens_estimated",
    "latency_ms",
    "route_key",
    "route_band",
    "route_step",
    "band_source",
    "offloaded_from",
    "chain_position",
    "attempt_trail",
    "routing_source",
];
const FOREGROUND_AGENTS: [&str; 4] = ["claude", "copilot", "opencode", "pi"];

/// Reads every column as text, which is empty where the file has nothing.
pub fn select(present: &[String]) -> Result<String, String> {
    let has = |column: &str| present.iter().any(|name| name == column);
    if present.is_empty() {
        return Err("it has no token_usage table".to_owned());
    }
    if let Some(missing) = REQUIRED.into_iter().find(|column| !has(column)) {
        return Err(format!("its token_usage table has no {missing} column"));
    }
    let columns = REQUIRED.into_iter().chain(OPTIONAL).map(|column| match has(column) {
        true => format!("coalesce(CAST({column} AS TEXT), '') AS {column}"),
        false => format!("'' AS {column}"),
    });
    Ok(format!("SELECT {} FROM token_usage ORDER BY token_usage.timestamp", columns.collect::<Vec<_>>().join(", ")))
}

pub struct Foreign {
    pub id: i64,
    /// Empty when the file does not know.
    pub user: String,
    pub call: Call,
}

impl Foreign {
    pub fn read(row: &SqliteRow) -> Result<Self, String> {
        let fields = Fields(row);
        Self::parse(&fields).map_err(|problem| format!("row {}: {problem}", fields.text("id")))
    }

    fn parse(fields: &Fields) -> Result<Self, String> {
        let id = fields.count("id")?;
        let user = Some(fields.text("user_hash")).filter(|user| user != "unknown").unwrap_or_default();
        let started_ms = fields.time("timestamp")?;
        let (agent, route_key) = (fields.text("agent"), fields.text("route_key"));
        let latency_ms = fields.small("latency_ms")?;
        // Only a row that was observed at dispatch knows its fallbacks. The others hold a default of zero.
        let observed = !route_key.is_empty() && fields.text("routing_source") == "live";
        let chain_position = observed.then(|| fields.small("chain_position")).transpose()?;
        let mut trail = if observed { trail(&fields.text("attempt_trail")) } else { Trail::default() };
        trail.attempts.push(Attempt {
            provider: fields.text("provider"),
            model: fields.text("model"),
            position: chain_position.unwrap_or(0),
            ms: latency_ms,
            status: 200,
            tokens: Some(Tokens {
                input: fields.count("input_tokens")?,
                output: fields.count("output_tokens")?,
                cache_read: fields.count("cache_read_tokens")?,
                cache_write: fields.count("cache_write_tokens")?,
                reasoning: fields.count("reasoning_tokens")?,
                estimated: fields.count("tokens_estimated")? != 0,
            }),
            ..Attempt::default()
        });
        let call = Call {
            id: format!("import-{started_ms}-{id}{}{user}", if user.is_empty() { "" } else { "-" }),
            started_ms,
            routing_source: if route_key.is_empty() { Source::Unrecorded } else { Source::Backfill },
            job: match fields.text("process") {
                _ if FOREGROUND_AGENTS.contains(&agent.as_str()) => "fg-chat".to_owned(),
                process if process.is_empty() => "bg-unknown".to_owned(),
                process => format!("bg-{process}"),
            },
            agent,
            project: fields.text("project"),
            task_id: fields.text("task_id"),
            subscription: fields.text("subscription"),
            route_key,
            route_band: fields.text("route_band"),
            band_source: fields.text("band_source"),
            route_step: fields.small("route_step")?,
            offloaded_from: if observed { fields.text("offloaded_from") } else { String::new() },
            chain_position,
            status: 200,
            latency_ms,
            ..Call::default()
        };
        Ok(Self { id, user, call: call.with_trail(trail) })
    }
}

/// A trail that cannot be read is left out: the row's usage matters more.
fn trail(json: &str) -> Trail {
    let mut trail: Trail = serde_json::from_str(json).unwrap_or_default();
    for attempt in &mut trail.attempts {
        let is_class = |text: &str| text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        let error = Some(std::mem::take(&mut attempt.error)).filter(|error| !error.is_empty() && is_class(error));
        *attempt = Attempt { error: error.unwrap_or_else(|| "error".to_owned()), tokens: None, ..attempt.clone() };
    }
    trail
}

struct Fields<'a>(&'a SqliteRow);

impl Fields<'_> {
    fn text(&self, column: &str) -> String {
        String::from_utf8_lossy(self.0.try_get(column).unwrap_or_default()).into_owned()
    }

    fn count(&self, column: &str) -> Result<i64, String> {
        let text = self.text(column);
        let number = if text.is_empty() { Some(0.0) } else { text.parse::<f64>().ok() };
        let count = number.filter(|number| (0.0..=LARGEST as f64).contains(number));
        count.map(|count| count.round() as i64).ok_or_else(|| format!("{column} is {text:?}, which is not a count"))
    }

    fn small(&self, column: &str) -> Result<u32, String> {
        Ok(self.count(column)?.try_into().unwrap_or(u32::MAX))
    }

    /// A time with no offset is in UTC, as SQLite writes it.
    fn time(&self, column: &str) -> Result<i64, String> {
        let text = self.text(column);
        let time = text.parse::<Timestamp>().or_else(|_| Offset::UTC.to_timestamp(text.parse::<DateTime>()?));
        let ms = time.ok().map(Timestamp::as_millisecond).filter(|ms| *ms >= 0);
        ms.ok_or_else(|| format!("{column} is {text:?}, which is not an ISO 8601 time since 1970"))
    }
}
