//! Revocations and operator tokens. They live apart from the configuration, which can be rolled back, and from the
//! ledger, which can be huge or busy.

use std::path::Path;

use serde::Serialize;
use sqlx::SqlitePool;

use crate::column::{Column, words};
use crate::{Error, database};

words! {
    /// Each role may do all that those before it may.
    pub enum Role {
        Read = "read",
        /// Also changes policy.
        Write = "write",
        /// Also changes endpoints, secret sources, commands and operator tokens.
        Admin = "admin",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OperatorToken {
    #[serde(skip)]
    pub digest: String,
    pub name: String,
    pub role: Role,
    pub created_ms: i64,
    pub revoked_ms: Option<i64>,
}

/// It belongs to a token and not to a name, so a key that is given a new token works again.
#[derive(Clone, Debug, PartialEq)]
pub struct Revocation {
    pub digest: String,
    pub key: String,
    pub revoked_ms: i64,
    pub revoked_by: String,
}

pub struct StateStore(SqlitePool);

impl StateStore {
    /// Opens `state.sqlite` in a state folder, creating or migrating it.
    pub async fn open(state: &Path) -> Result<Self, Error> {
        let migrations = [include_str!("../migrations/state/1_create.sql")];
        database::open(&state.join("state.sqlite"), &migrations).await.map(Self)
    }

    /// The first revocation of a token stands.
    pub async fn revoke(&self, revocation: &Revocation) -> Result<(), Error> {
        let query = sqlx::query("INSERT INTO revocations VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING");
        let Revocation { digest, key, revoked_ms, revoked_by } = revocation;
        query.bind(digest).bind(key).bind(revoked_ms).bind(revoked_by).execute(&self.0).await?;
        Ok(())
    }

    pub async fn revocations(&self) -> Result<Vec<Revocation>, Error> {
        let query = sqlx::query_as("SELECT digest, key, revoked_ms, revoked_by FROM revocations ORDER BY revoked_ms");
        let rows = query.fetch_all(&self.0).await?.into_iter();
        Ok(rows
            .map(|(digest, key, revoked_ms, revoked_by)| Revocation { digest, key, revoked_ms, revoked_by })
            .collect())
    }

    pub async fn add_token(&self, name: &str, role: Role, digest: &str, now_ms: i64) -> Result<(), Error> {
        let query = sqlx::query("INSERT INTO operator_tokens VALUES (?, ?, ?, ?, NULL)");
        match query.bind(digest).bind(name).bind(role.name()).bind(now_ms).execute(&self.0).await {
            Ok(_) => Ok(()),
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Err(Error::NameTaken(name.to_owned())),
            Err(error) => Err(error.into()),
        }
    }

    /// False when no live token has that name.
    pub async fn revoke_token(&self, name: &str, now_ms: i64) -> Result<bool, Error> {
        let query = sqlx::query("UPDATE operator_tokens SET revoked_ms = ? WHERE name = ? AND revoked_ms IS NULL");
        Ok(query.bind(now_ms).bind(name).execute(&self.0).await?.rows_affected() > 0)
    }

    /// Revoked ones too, oldest first.
    pub async fn tokens(&self) -> Result<Vec<OperatorToken>, Error> {
        let query = sqlx::query("SELECT * FROM operator_tokens ORDER BY created_ms, name");
        Ok(query.try_map(read_token).fetch_all(&self.0).await?)
    }
}

fn read_token(row: sqlx::sqlite::SqliteRow) -> sqlx::Result<OperatorToken> {
    Ok(OperatorToken {
        digest: Column::read(&row, "digest")?,
        name: Column::read(&row, "name")?,
        role: Column::read(&row, "role")?,
        created_ms: Column::read(&row, "created_ms")?,
        revoked_ms: Column::read(&row, "revoked_ms")?,
    })
}
