//! Reading calls in bulk, for replay.

use crate::sql::sql;
use crate::{Error, Ledger, Window};

const PAGE: i64 = 4096;

impl Ledger {
    /// The start of a window that holds a few thousand calls, and the rest of it. `None` when it is empty.
    pub async fn first_page(&self, window: Window) -> Result<Option<(Window, Window)>, Error> {
        if window.since_ms >= window.until_ms {
            return Ok(None);
        }
        let last = sql("SELECT started_ms FROM calls WHERE started_ms >= ? ORDER BY started_ms LIMIT 1 OFFSET ?");
        let last = self.db.row(last.bind(window.since_ms).bind(PAGE)).await?;
        let last = last.map(|row| row.get::<i64>(0)).transpose()?;
        let end = last.map_or(window.until_ms, |ms| window.until_ms.min(ms + 1));
        Ok(Some((Window { until_ms: end, ..window }, Window { since_ms: end, ..window })))
    }

    /// A line of JSON for each caller's call: its id, configuration version, network and summary, whether it had content,
    /// its facts and its trail. As one text, because a row at a time costs more than deciding the call.
    pub async fn decisions(&self, window: Window) -> Result<String, Error> {
        let lines = sql("SELECT coalesce(string_agg(concat('[', concat_ws(',', json_quote(id), \
             json_quote(config_version), json_quote(network), json_quote(summary), \
             CASE WHEN first_token_ms IS NULL THEN 'false' ELSE 'true' END, \
             CASE WHEN facts = '' THEN 'null' ELSE facts END, attempt_trail), ']'), '\n'), '') \
             FROM calls WHERE started_ms >= ? AND started_ms < ? AND operation != 'judge'");
        let lines = self.db.row(lines.bind(window.since_ms).bind(window.until_ms)).await?;
        Ok(lines.map(|row| row.get(0)).transpose()?.unwrap_or_default())
    }
}
