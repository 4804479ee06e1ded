//! What smart routing decided, what judges and users said of it, and what was learned. Bodies are JSON.

use std::path::Path;

use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqlitePool};

use crate::{Error, database};

const FEEDBACK: &str = "feedback";
const HEARING: &str = "hearing";

/// A file of its own, so that prompts can be deleted without touching the ledger.
pub struct SmartStore {
    writer: SqlitePool,
    readers: SqlitePool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SmartCall {
    pub id: String,
    pub started_ms: i64,
    pub key: String,
    /// Who made the last attempt. Both are empty if nobody did.
    pub provider: String,
    pub model: String,
    pub account: String,
    pub prompt: Option<String>,
    /// These two are read with the call, and written by [`SmartStore::label`].
    pub hearing: Option<String>,
    pub feedback: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LabelKind {
    Feedback,
    Hearing,
}

impl LabelKind {
    fn name(self) -> &'static str {
        if self == Self::Feedback { FEEDBACK } else { HEARING }
    }
}

macro_rules! select_calls {
    ($more:literal, $rest:literal) => {
        concat!(
            "SELECT d.*, (SELECT body FROM labels WHERE id = d.id AND kind = 'hearing') AS hearing, \
             (SELECT body FROM labels WHERE id = d.id AND kind = 'feedback') AS feedback",
            $more,
            " FROM ",
            $rest
        )
    };
}

fn call(row: &SqliteRow) -> sqlx::Result<SmartCall> {
    Ok(SmartCall {
        id: row.try_get("id")?,
        started_ms: row.try_get("started_ms")?,
        key: row.try_get("key")?,
        provider: row.try_get("provider")?,
        model: row.try_get("model")?,
        account: row.try_get("account")?,
        prompt: row.try_get("prompt")?,
        hearing: row.try_get("hearing")?,
        feedback: row.try_get("feedback")?,
    })
}

impl SmartStore {
    pub async fn open(state: &Path) -> Result<Self, Error> {
        let path = state.join("smart.sqlite");
        let writer = database::open(&path, &[include_str!("../migrations/smart/1_create.sql")]).await?;
        Ok(Self { writer, readers: database::readers(&path) })
    }

    /// Gives the ids of those that are new.
    pub async fn record(&self, calls: &[SmartCall], now_us: i64) -> Result<Vec<String>, Error> {
        let (mut db, mut new) = (self.writer.begin_with("BEGIN IMMEDIATE").await?, Vec::new());
        for calls in calls.chunks(500) {
            let mut insert = sqlx::QueryBuilder::new("INSERT OR IGNORE INTO decisions ");
            insert.push_values(calls, |mut row, it| {
                row.push_bind(&it.id).push_bind(it.started_ms).push_bind(&it.key).push_bind(&it.provider);
                row.push_bind(&it.model).push_bind(&it.account).push_bind(&it.prompt);
            });
            new.extend(insert.push(" RETURNING id").build_query_scalar::<String>().fetch_all(&mut *db).await?);
        }
        // A verdict comes before its call has ended. It moves up now, so that no export has already passed it by.
        let move_up = "UPDATE labels SET at_us = it.at_us FROM (\
                         SELECT id, max(?, (SELECT max(at_us) FROM labels)) + row_number() OVER () AS at_us \
                         FROM labels WHERE kind = 'hearing' AND id IN (SELECT value FROM json_each(?))\
                       ) AS it WHERE labels.id = it.id AND kind = 'hearing'";
        sqlx::query(move_up).bind(now_us).bind(serde_json::json!(new).to_string()).execute(&mut *db).await?;
        db.commit().await?;
        Ok(new)
    }

    /// False if the call already has a label of this kind.
    pub async fn label(&self, id: &str, kind: LabelKind, body: &str, now_us: i64) -> Result<bool, Error> {
        let insert = "INSERT OR IGNORE INTO labels SELECT max(?, coalesce(max(at_us), 0) + 1), ?, ?, ? FROM labels";
        let insert = sqlx::query(insert).bind(now_us).bind(id).bind(kind.name()).bind(body);
        Ok(insert.execute(&self.writer).await?.rows_affected() > 0)
    }

    pub async fn call(&self, id: &str) -> Result<Option<SmartCall>, Error> {
        let row = sqlx::query(select_calls!("", "decisions d WHERE id = ?")).bind(id).fetch_optional(&self.readers);
        Ok(row.await?.as_ref().map(call).transpose()?)
    }

    /// Labels from `since_us` on, oldest first, each with its time and its call.
    pub async fn labelled(
        &self,
        kind: Option<LabelKind>,
        since_us: i64,
        limit: u32,
    ) -> Result<Vec<(i64, LabelKind, SmartCall)>, Error> {
        let select = select_calls!(
            ", l.at_us, l.kind",
            "labels l CROSS JOIN decisions d ON d.id = l.id WHERE at_us >= ? AND kind = coalesce(?, kind) \
             AND (kind = 'feedback' OR body ->> 'answered') ORDER BY at_us LIMIT ?"
        );
        let rows = sqlx::query(select).bind(since_us).bind(kind.map(LabelKind::name)).bind(limit);
        let read = |row: &SqliteRow| {
            let kind =
                if row.try_get::<&str, _>("kind")? == FEEDBACK { LabelKind::Feedback } else { LabelKind::Hearing };
            Ok((row.try_get("at_us")?, kind, call(row)?))
        };
        rows.fetch_all(&self.readers).await?.iter().map(read).collect()
    }

    pub async fn save_experience(&self, version: i64, body: &str) -> Result<(), Error> {
        sqlx::query("INSERT OR REPLACE INTO experience VALUES (?, ?)")
            .bind(version)
            .bind(body)
            .execute(&self.writer)
            .await?;
        Ok(())
    }

    /// The newest version that is no newer than this one.
    pub async fn experience(&self, version: i64) -> Result<Option<String>, Error> {
        let select = sqlx::query_scalar("SELECT body FROM experience WHERE version <= ? ORDER BY version DESC LIMIT 1");
        Ok(select.bind(version).fetch_optional(&self.readers).await?)
    }

    /// Deletes a few thousand old rows of each table. The experience that was in force at `before_ms` stays.
    pub async fn prune(&self, before_ms: i64) -> Result<(), Error> {
        for delete in [
            "DELETE FROM decisions WHERE rowid IN (SELECT rowid FROM decisions WHERE started_ms < ? LIMIT 20000)",
            "DELETE FROM labels WHERE at_us IN (SELECT at_us FROM labels WHERE at_us < ? * 1000 LIMIT 20000)",
            "DELETE FROM experience WHERE version < (SELECT max(version) FROM experience WHERE version < ?)",
        ] {
            sqlx::query(delete).bind(before_ms).execute(&self.writer).await?;
        }
        Ok(())
    }
}
