//! Named values on which several control planes agree. Asking for every version is how each notices a change.

use std::collections::BTreeMap;

use super::StateStore;
use crate::Error;
use crate::database::Transaction;
use crate::sql::{Row, Sql, sql};

pub struct Document {
    /// The time of the last change in Unix milliseconds. It only rises.
    pub version: i64,
    pub body: Vec<u8>,
}

fn select(name: &str) -> Sql {
    sql("SELECT version, body FROM documents WHERE name = ?").bind(name)
}

fn read(row: Row) -> sqlx::Result<Document> {
    Ok(Document { version: row.get(0)?, body: row.get(1)? })
}

async fn put(db: &mut Transaction, name: &str, version: i64, body: Vec<u8>) -> sqlx::Result<u64> {
    let put = "INSERT INTO documents VALUES (?, ?, ?) ON CONFLICT (name) \
               DO UPDATE SET version = excluded.version, body = excluded.body WHERE documents.version < excluded.version";
    db.execute(sql(put).bind(name).bind(version).bind(body)).await
}

/// Gives it a new version.
pub(super) async fn replace(db: &mut Transaction, name: &str, body: Vec<u8>) -> sqlx::Result<()> {
    let last = db.number(sql("SELECT version FROM documents WHERE name = ?").bind(name)).await?;
    put(db, name, jiff::Timestamp::now().as_millisecond().max(last + 1), body).await.map(drop)
}

impl StateStore {
    pub async fn versions(&self) -> Result<BTreeMap<String, i64>, Error> {
        let rows = self.0.rows(sql("SELECT name, version FROM documents")).await?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    pub async fn document(&self, name: &str) -> Result<Option<Document>, Error> {
        Ok(self.0.row(select(name)).await?.map(read).transpose()?)
    }

    /// `change` gets the body, which is empty at first, and no one else changes it meanwhile.
    pub async fn amend<T>(&self, name: &str, change: impl FnOnce(&mut Vec<u8>) -> T) -> Result<T, Error> {
        let mut db = self.0.write().await?;
        let before = db.rows(select(name)).await?.pop().map(read).transpose()?.map(|it| it.body).unwrap_or_default();
        let mut body = before.clone();
        let result = change(&mut body);
        if body != before {
            replace(&mut db, name, body).await?;
        }
        db.commit().await?;
        Ok(result)
    }

    /// It is kept unless the store has a later version.
    pub async fn offer(&self, name: &str, Document { version, body }: Document) -> Result<(), Error> {
        let mut db = self.0.write().await?;
        put(&mut db, name, version, body).await?;
        Ok(db.commit().await?)
    }

    pub async fn forget(&self, name: &str) -> Result<(), Error> {
        self.0.execute(sql("DELETE FROM documents WHERE name = ?").bind(name)).await?;
        Ok(())
    }
}
