//! Where the stores live, and opening them there.

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, SqlSafeStr};

use crate::Error;
use crate::database::Database;
use crate::sql::for_postgres;

const LONGEST_CONNECT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Home {
    /// Each store is a SQLite file in it.
    Folder(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl<P: AsRef<Path> + ?Sized> From<&P> for Home {
    fn from(folder: &P) -> Self {
        Self::Folder(folder.as_ref().to_owned())
    }
}

impl Home {
    /// The error quotes nothing, because a URL can hold a password.
    pub fn postgres(url: &str) -> Result<Self, &'static str> {
        let known = ["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
        let options = url.parse::<PgConnectOptions>().ok().filter(|_| known);
        let options = options.ok_or("it is not a URL like postgres://USER:PASSWORD@HOST:PORT/DATABASE")?;
        Ok(Self::Postgres(Box::new(options.application_name("turnout").disable_statement_logging())))
    }

    /// Commits are on disk when they return. `migrations` may only ever be appended to.
    pub(crate) async fn open(&self, name: &'static str, migrations: &[&str]) -> Result<Database, Error> {
        let (place, opened) = match self {
            Self::Folder(folder) => {
                let path = folder.join(format!("{name}.sqlite"));
                (path.display().to_string(), sqlite(&path, migrations).await)
            }
            Self::Postgres(options) => {
                let (host, port, database) = (options.get_host(), options.get_port(), options.get_database());
                let place = format!("PostgreSQL at {host}:{port}/{}", database.unwrap_or(options.get_username()));
                (place, postgres(options, name, migrations).await)
            }
        };
        opened.map_err(|error| match error {
            MigrateError::VersionMissing(version) => Error::Newer { place, version },
            MigrateError::Execute(error) => Error::Open { place, reason: error.to_string() },
            error => Error::Open { place, reason: error.to_string() },
        })
    }
}

fn migrator(migrations: &[&str], dialect: fn(&str) -> String) -> Migrator {
    let migrations = (1..).zip(migrations).map(|(version, text)| {
        Migration::new(version, "".into(), MigrationType::Simple, AssertSqlSafe(dialect(text)).into_sql_str(), false)
    });
    Migrator::with_migrations(migrations.collect())
}

async fn sqlite(path: &Path, migrations: &[&str]) -> Result<Database, MigrateError> {
    // An existing file is not opened here: closing any descriptor would drop this process's SQLite locks on it.
    if let Err(error) = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
        && error.kind() != ErrorKind::AlreadyExists
    {
        return Err(sqlx::Error::InvalidArgument(error.to_string()).into());
    }
    let pool = SqlitePoolOptions::new().test_before_acquire(false).idle_timeout(None).max_lifetime(None);
    let options = SqliteConnectOptions::new().filename(path).disable_statement_logging();
    let writing = (options.clone())
        .page_size(8192)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("cache_size", "-16384")
        .pragma("temp_store", "memory")
        .pragma("wal_autocheckpoint", "4096")
        .pragma("journal_size_limit", "67108864");
    let writer = pool.clone().max_connections(1).connect_with(writing).await?;
    migrator(migrations, str::to_owned).run(&writer).await?;
    Ok(Database::Sqlite { writer, readers: pool.max_connections(4).connect_lazy_with(options.read_only(true)) })
}

async fn postgres(
    options: &PgConnectOptions,
    name: &'static str,
    migrations: &[&str],
) -> Result<Database, MigrateError> {
    // A pool would try again and again, and then give no reason.
    let connected = tokio::time::timeout(2 * LONGEST_CONNECT, options.connect()).await;
    let mut first = connected.map_err(|elapsed| sqlx::Error::Io(elapsed.into()))??;
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut first).await?;
    if encoding != "UTF8" {
        return Err(sqlx::Error::InvalidArgument(format!("its encoding is {encoding}, and has to be UTF8")).into());
    }
    let mut migrator = migrator(migrations, for_postgres);
    migrator.dangerous_set_table_name(format!("{name}_migrations"));
    migrator.run_direct(None, &mut first, false).await?;
    sqlx::Connection::close(first).await?;
    let pool = |most| {
        PgPoolOptions::new().max_connections(most).acquire_timeout(LONGEST_CONNECT).connect_lazy_with(options.clone())
    };
    Ok(Database::Postgres { writers: pool(2), readers: pool(4), name })
}
