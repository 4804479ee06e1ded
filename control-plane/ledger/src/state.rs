//! Revocations and operator tokens. They live apart from the configuration, which can be rolled back, and from the
//! ledger, which can be huge or busy.

mod configurations;
mod documents;

use serde::Serialize;

pub use configurations::CONFIGURATION;
pub use documents::Document;

use crate::column::{Column, words};
use crate::database::Database;
use crate::sql::{Row, Sql, sql};
use crate::{Error, Home};

/// The document whose version rises with each change to revocations or operator tokens.
pub const ACCESS: &str = "access";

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

pub struct StateStore(pub(crate) Database);

impl StateStore {
    /// Creates or migrates it.
    pub async fn open(home: impl Into<Home>) -> Result<Self, Error> {
        home.into().open("state", &[include_str!("../migrations/state/1_create.sql")]).await.map(Self)
    }

    pub(crate) async fn change_access(&self, statement: Sql) -> Result<bool, Error> {
        let mut db = self.0.write().await?;
        let changed = db.execute(statement).await? > 0;
        documents::replace(&mut db, ACCESS, Vec::new()).await?;
        db.commit().await?;
        Ok(changed)
    }

    /// The first revocation of a token stands.
    pub async fn revoke(&self, revocation: &Revocation) -> Result<(), Error> {
        let insert = sql("INSERT INTO revocations VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING");
        let Revocation { digest, key, revoked_ms, revoked_by } = revocation;
        self.change_access(insert.bind(digest).bind(key).bind(*revoked_ms).bind(revoked_by)).await.map(drop)
    }

    pub async fn revocations(&self) -> Result<Vec<Revocation>, Error> {
        let rows = self.0.rows(sql("SELECT digest, key, revoked_ms, revoked_by FROM revocations ORDER BY revoked_ms"));
        let read = |row: &Row| {
            Ok(Revocation { digest: row.get(0)?, key: row.get(1)?, revoked_ms: row.get(2)?, revoked_by: row.get(3)? })
        };
        rows.await?.iter().map(read).collect()
    }

    pub async fn add_token(&self, name: &str, role: Role, digest: &str, now_ms: i64) -> Result<(), Error> {
        let insert = sql("INSERT INTO operator_tokens VALUES (?, ?, ?, ?, NULL) ON CONFLICT DO NOTHING");
        let added = self.change_access(insert.bind(digest).bind(name).bind(role.name()).bind(now_ms)).await?;
        added.ok_or_else(|| Error::NameTaken(name.to_owned()))
    }

    /// False when no live token has that name.
    pub async fn revoke_token(&self, name: &str, now_ms: i64) -> Result<bool, Error> {
        let update = sql("UPDATE operator_tokens SET revoked_ms = ? WHERE name = ? AND revoked_ms IS NULL");
        self.change_access(update.bind(now_ms).bind(name)).await
    }

    /// Revoked ones too, oldest first.
    pub async fn tokens(&self) -> Result<Vec<OperatorToken>, Error> {
        self.0.rows(sql("SELECT * FROM operator_tokens ORDER BY created_ms, name")).await?.iter().map(token).collect()
    }
}

fn token(row: &Row) -> Result<OperatorToken, Error> {
    Ok(OperatorToken {
        digest: row.get("digest")?,
        name: row.get("name")?,
        role: Column::read(row, "role")?,
        created_ms: row.get("created_ms")?,
        revoked_ms: row.get("revoked_ms")?,
    })
}
