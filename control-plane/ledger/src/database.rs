//! Opening a SQLite file.

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqlSafeStr, SqlitePool};

use crate::Error;

/// One connection whose commits are on disk when they return. `migrations` may only ever be appended to.
pub async fn open(path: &Path, migrations: &[&'static str]) -> Result<SqlitePool, Error> {
    let failed = |reason: String| Error::Open { path: path.to_owned(), reason };
    // An existing file is not opened here: closing any descriptor would drop this process's SQLite locks on it.
    if let Err(error) = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
        && error.kind() != ErrorKind::AlreadyExists
    {
        return Err(failed(error.to_string()));
    }
    let options = options(path)
        .page_size(8192)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("cache_size", "-16384")
        .pragma("temp_store", "memory")
        .pragma("wal_autocheckpoint", "4096")
        .pragma("journal_size_limit", "67108864");
    let pool = pool(1).connect_with(options).await.map_err(|error| failed(error.to_string()))?;
    let migrations = (1..)
        .zip(migrations)
        .map(|(version, sql)| Migration::new(version, "".into(), MigrationType::Simple, sql.into_sql_str(), false));
    match Migrator::with_migrations(migrations.collect()).run(&pool).await {
        Ok(()) => Ok(pool),
        Err(MigrateError::VersionMissing(version)) => Err(Error::Newer { path: path.to_owned(), version }),
        Err(error) => Err(failed(error.to_string())),
    }
}

pub fn readers(path: &Path) -> SqlitePool {
    pool(4).connect_lazy_with(options(path).read_only(true))
}

fn options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new().filename(path).disable_statement_logging()
}

fn pool(connections: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .idle_timeout(None)
        .max_lifetime(None)
}
