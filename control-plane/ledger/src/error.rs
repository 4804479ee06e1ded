use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {}: {reason}", path.display())]
    Open { path: PathBuf, reason: String },
    #[error("{} was written by a newer turnout (its schema is version {version}); upgrade turnout to use it", path.display())]
    Newer { path: PathBuf, version: i64 },
    #[error("{} is not an llm-proxy token_usage database: {reason}", path.display())]
    NotImportable { path: PathBuf, reason: String },
    #[error("an operator token named {0:?} already exists")]
    NameTaken(String),
    #[error("a stored roll-up is damaged: {0}")]
    Damaged(prost::DecodeError),
    #[error("{0}")]
    Database(sqlx::Error),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl Error {
    /// Another writer is in the way, so trying again will help.
    pub(crate) fn is_busy(&self) -> bool {
        const SQLITE_BUSY: i32 = 5;
        match self {
            Self::Database(sqlx::Error::PoolTimedOut) => true,
            Self::Database(sqlx::Error::Database(error)) => {
                error.code().and_then(|code| code.parse::<i32>().ok()).is_some_and(|code| code & 0xff == SQLITE_BUSY)
            }
            _ => false,
        }
    }
}
