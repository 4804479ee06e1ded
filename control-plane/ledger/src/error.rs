use std::path::PathBuf;

use sqlx::postgres::PgDatabaseError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {place}: {reason}")]
    Open { place: String, reason: String },
    #[error("{place} was written by a newer turnout (its schema is version {version}); upgrade turnout to use it")]
    Newer { place: String, version: i64 },
    #[error("{} is not an llm-proxy token_usage database: {reason}", path.display())]
    NotImportable { path: PathBuf, reason: String },
    #[error("an operator token named {0:?} already exists")]
    NameTaken(String),
    #[error("a stored roll-up is damaged: {0}")]
    Damaged(prost::DecodeError),
    #[error("the database is busy, or cannot be reached")]
    Unavailable,
    #[error("{0}")]
    Database(sqlx::Error),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        if matches!(error, sqlx::Error::PoolTimedOut) { Self::Unavailable } else { Self::Database(error) }
    }
}

impl Error {
    /// Trying again will help, if only once someone has mended the server.
    pub(crate) fn is_passing(&self) -> bool {
        const SQLITE_BUSY: i32 = 5;
        /// The classes of PostgreSQL's errors that the data causes: a bad value, a constraint, a limit.
        const DATA: [&str; 3] = ["22", "23", "54"];
        match self {
            Self::Unavailable => true,
            Self::Database(sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_)) => true,
            Self::Database(sqlx::Error::BeginFailed) => true,
            Self::Database(sqlx::Error::Database(error)) => match error.try_downcast_ref::<PgDatabaseError>() {
                Some(error) => !DATA.iter().any(|class| error.code().starts_with(class)),
                None => error.code().and_then(|it| it.parse::<i32>().ok()).is_some_and(|it| it & 0xff == SQLITE_BUSY),
            },
            _ => false,
        }
    }
}
