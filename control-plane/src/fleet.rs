//! What lets several control planes act as one.
//!
//! Each works from its own memory, and so goes on when a store is away. PostgreSQL holds what has to last, and Redis
//! carries what changes with every call.

pub mod authority;
mod commons;
mod documents;
mod redis;
mod roster;

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use turnout_ledger::{Home, StateStore};
use turnout_routing::Secret;

pub use self::commons::{Commons, Digest};
pub use self::documents::Documents;
pub use self::redis::join as join_redis;
pub use self::roster::keep as keep_roster;
use crate::state::{SEAL_VARIABLE, StateDir};

/// Parsed late, because clap's errors would quote a password.
#[derive(clap::Args)]
pub struct Postgres {
    /// The PostgreSQL database that holds the ledger and what is learned, in place of the state folder
    #[arg(long = "postgres", value_name = "URL", env = "TURNOUT_POSTGRES", hide_env_values = true)]
    postgres_url: Option<String>,
}

impl Postgres {
    pub fn home(&self) -> Result<Option<Home>> {
        let url = self.postgres_url.as_deref().filter(|url| !url.is_empty());
        url.map(Home::postgres).transpose().map_err(|error| anyhow!("--postgres: {error}"))
    }
}

#[derive(clap::Args)]
pub struct Authority {
    #[command(flatten)]
    pub postgres: Postgres,
    /// Where the configuration lives. An empty database takes the folder's files, once
    #[arg(long, value_name = "PLACE", env = "TURNOUT_AUTHORITY", default_value = "folder")]
    authority: Place,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Place {
    Folder,
    Postgres,
}

impl Authority {
    /// The database, if the configuration lives there.
    pub fn database(&self) -> Result<Option<Home>> {
        let home = self.postgres.home()?;
        ensure!(home.is_some() || self.authority == Place::Folder, "--authority postgres needs --postgres");
        Ok(home.filter(|_| self.authority == Place::Postgres))
    }
}

#[derive(clap::Args)]
#[group(id = "fleet")]
pub struct Args {
    #[command(flatten)]
    pub authority: Authority,
    /// The Redis or Valkey through which control planes share conversations, breakers, rates and budgets
    #[arg(long, value_name = "URL", env = "TURNOUT_REDIS", hide_env_values = true)]
    pub redis: Option<String>,
}

/// Where this control plane keeps things.
pub struct Stores {
    pub home: Home,
    pub state: Arc<StateStore>,
    /// With PostgreSQL, where others write too.
    pub documents: Option<Documents>,
}

impl Stores {
    pub async fn open(postgres: &Postgres, folder: &StateDir) -> Result<Self> {
        let shared = postgres.home()?;
        let home = shared.clone().unwrap_or_else(|| folder.path().into());
        let state = Arc::new(StateStore::open(home.clone()).await?);
        // Giving a router a database must bring no revoked key back.
        if shared.is_some() && folder.path().join("state.sqlite").exists() {
            state.take_revocations_from(&StateStore::open(folder.path()).await?).await?;
        }
        Ok(Self { documents: shared.map(|_| Documents::start(state.clone())), home, state })
    }

    /// Unless it is given, a fleet's seal is that of its first control plane.
    pub async fn seal(&self, folder: &StateDir) -> Result<Secret> {
        let own = folder.seal()?;
        let Some(documents) = self.documents.as_ref().filter(|_| std::env::var_os(SEAL_VARIABLE).is_none()) else {
            return Ok(own);
        };
        let first = |seal: &mut Option<String>| Secret::new(seal.get_or_insert_with(|| own.expose().into()).as_str());
        Ok(documents.amend("seal", first).await?)
    }
}
