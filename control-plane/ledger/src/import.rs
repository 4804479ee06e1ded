//! Importing an llm-proxy token_usage database.
//!
//! Each row is known by its own id, time and user, and never by the file that it came in. So a file can grow, be
//! copied or renamed, gain columns or have its figures corrected, and no row is imported twice.

mod row;

use std::path::Path;

use foldhash::HashMap;
use futures::TryStreamExt;
use serde::Serialize;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions};

use crate::sql::{list, sql};
use crate::{Call, Error, Ledger, Source, calls};
use row::Foreign;

const ROWS_AT_ONCE: usize = 2000;
const EXAMPLES: usize = 10;

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Imported {
    /// New rows that name their route.
    pub backfill: u64,
    /// New rows that do not.
    pub unrecorded: u64,
    pub already_imported: u64,
    /// Rows that were left out. Importing again takes them once they are mended.
    pub unreadable: u64,
    /// What is wrong with the first few of those.
    pub problems: Vec<String>,
}

impl Ledger {
    /// The file is only read. `progress` is told how many rows are done, and of how many.
    pub async fn import(&self, path: &Path, mut progress: impl FnMut(u64, u64)) -> Result<Imported, Error> {
        std::fs::metadata(path)
            .map_err(|error| Error::Open { place: path.display().to_string(), reason: error.to_string() })?;
        let refuse = |reason: String| Error::NotImportable { path: path.to_owned(), reason };
        let options = SqliteConnectOptions::new().filename(path).read_only(true).disable_statement_logging();
        let mut file = options.connect().await.map_err(|error| refuse(error.to_string()))?;
        let columns =
            sqlx::query_scalar("SELECT lower(name) FROM pragma_table_info('token_usage')").fetch_all(&mut file);
        let columns: Vec<String> = columns.await.map_err(|error| refuse(error.to_string()))?;
        let select = row::select(&columns).map_err(refuse)?;
        let total: u64 = sqlx::query_scalar("SELECT count(*) FROM token_usage").fetch_one(&mut file).await?;

        let (mut imported, mut done) = (Imported::default(), 0);
        let mut chunks = sqlx::query(AssertSqlSafe(select)).fetch(&mut file).try_chunks(ROWS_AT_ONCE);
        while let Some(chunk) = chunks.try_next().await.map_err(|error| error.1)? {
            let mut rows = Vec::new();
            for row in &chunk {
                match Foreign::read(row) {
                    Ok(row) => rows.push(row),
                    Err(problem) => {
                        imported.unreadable += 1;
                        imported.problems.extend((imported.problems.len() < EXAMPLES).then_some(problem));
                    }
                }
            }
            self.import_rows(rows, &mut imported).await?;
            self.fold().await?;
            done += chunk.len() as u64;
            progress(done, total);
        }
        Ok(imported)
    }

    async fn import_rows(&self, mut rows: Vec<Foreign>, imported: &mut Imported) -> Result<(), Error> {
        let mut db = self.db.write().await?;
        let known = sql("SELECT * FROM imported WHERE started_ms IN (SELECT CAST(value AS BIGINT) FROM json_each(?))");
        let mut users = HashMap::<(i64, i64), Vec<String>>::default();
        for known in db.rows(known.bind(list(rows.iter().map(|row| row.call.started_ms)))).await? {
            users.entry((known.get(0)?, known.get(1)?)).or_default().push(known.get(2)?);
        }

        let offered = rows.len();
        rows.retain(|row| {
            let users = users.entry((row.call.started_ms, row.id)).or_default();
            // Older files name no user, and are given one when they are upgraded.
            let is_new = !users.iter().any(|user| *user == row.user || user.is_empty() || row.user.is_empty());
            users.extend(is_new.then(|| row.user.clone()));
            is_new
        });
        imported.already_imported += (offered - rows.len()) as u64;
        if rows.is_empty() {
            return Ok(());
        }

        let remember = db.insert(["INSERT INTO imported", ""], &rows, |row, values| {
            values.extend([row.call.started_ms.into(), row.id.into(), (&row.user).into()]);
        });
        remember.await?;
        let new: Vec<Call> = rows.into_iter().map(|row| row.call).collect();
        calls::insert(&mut db, &new).await?;
        db.commit().await?;
        let backfill = new.iter().filter(|call| call.routing_source == Source::Backfill).count();
        imported.backfill += backfill as u64;
        imported.unrecorded += (new.len() - backfill) as u64;
        Ok(())
    }
}
