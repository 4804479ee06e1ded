//! The configuration and its history, where the database is their authority. The newest version is the one in force.

use super::{StateStore, documents};
use crate::Error;
use crate::sql::sql;

/// The document whose version rises with each new configuration.
pub const CONFIGURATION: &str = "configuration";

impl StateStore {
    /// Each one's number and entry, newest first.
    pub async fn configurations(&self) -> Result<Vec<(i64, String)>, Error> {
        let rows = self.0.rows(sql("SELECT number, entry FROM configurations ORDER BY number DESC")).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    pub async fn configuration(&self, number: i64) -> Result<Option<String>, Error> {
        let row = self.0.row(sql("SELECT files FROM configurations WHERE number = ?").bind(number)).await?;
        Ok(row.map(|row| row.get(0)).transpose()?)
    }

    /// Adds one if the newest has the version `after`, or with `None` if there is none. It keeps the last `kept`.
    pub async fn add_configuration(
        &self,
        after: Option<&str>,
        [version, entry, files]: [&str; 3],
        kept: i64,
    ) -> Result<bool, Error> {
        let mut db = self.0.write().await?;
        let newest = db.rows(sql("SELECT number, version FROM configurations ORDER BY number DESC LIMIT 1")).await?;
        let newest = newest.first();
        if newest.map(|row| row.get::<&str>(1)).transpose()? != after {
            return Ok(false);
        }
        let number = newest.map_or(Ok(0), |row| row.get::<i64>(0))? + 1;
        let insert = sql("INSERT INTO configurations VALUES (?, ?, ?, ?)");
        db.execute(insert.bind(number).bind(version).bind(entry).bind(files)).await?;
        db.execute(sql("DELETE FROM configurations WHERE number <= ?").bind(number - kept)).await?;
        documents::replace(&mut db, CONFIGURATION, Vec::new()).await?;
        db.commit().await?;
        Ok(true)
    }
}
