//! The state folder: what turnout itself writes, readable by its owner alone.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use turnout_routing::Secret;

pub const DEFAULT_DIR: &str = ".turnout";
pub const ADMIN_TOKEN_FILE: &str = "admin-token";
pub const SEAL_VARIABLE: &str = "TURNOUT_SEAL";
const ADMIN_TOKEN_VARIABLE: &str = "TURNOUT_ADMIN_TOKEN";

static FILTER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/filter.wasm"));

#[derive(Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub fn open(dir: &Path) -> Result<Self> {
        let create = DirBuilder::new().recursive(true).mode(0o700).create(dir).and_then(|()| dir.canonicalize());
        create.map(Self).with_context(|| format!("cannot create the state folder {}", dir.display()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folder is one control plane's for as long as the file stays open.
    pub fn lock(&self) -> Result<File> {
        let file =
            File::create(self.0.join("lock")).with_context(|| format!("cannot write to {}", self.0.display()))?;
        ensure!(file.try_lock().is_ok(), "another turnout uses {}; give each its own --state", self.0.display());
        Ok(file)
    }

    pub fn admin_token(&self) -> Result<Secret> {
        self.secret(ADMIN_TOKEN_FILE, ADMIN_TOKEN_VARIABLE)
    }

    /// Where a person finds the first operator token.
    pub fn admin_token_place(&self) -> String {
        let file = || self.0.join(ADMIN_TOKEN_FILE).display().to_string();
        from_variable(ADMIN_TOKEN_VARIABLE).map_or_else(file, |_| format!("${ADMIN_TOKEN_VARIABLE}"))
    }

    /// What Envoy authenticates with.
    pub fn xds_token(&self) -> Result<Secret> {
        self.secret("xds-token", "TURNOUT_XDS_TOKEN")
    }

    pub fn seal(&self) -> Result<Secret> {
        self.secret("seal", SEAL_VARIABLE)
    }

    /// From the variable, else from the file, which is made on first use.
    fn secret(&self, name: &str, variable: &str) -> Result<Secret> {
        if let Some(secret) = from_variable(variable) {
            return Ok(secret);
        }
        let path = self.0.join(name);
        if !path.exists() {
            match self.draft(random_token()?.as_bytes())?.persist_noclobber(&path) {
                Err(raced) if raced.error.kind() == ErrorKind::AlreadyExists => {}
                written => drop(written?),
            }
        }
        let value = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(!value.trim().is_empty(), "{} is empty; delete it to get a new one", path.display());
        Ok(Secret::new(value.trim()))
    }

    /// Writes the embedded filter under its hash, so that a running Envoy's module is never replaced beneath it.
    pub fn install_filter(&self) -> Result<PathBuf> {
        self.write(&format!("filter-{}.wasm", hex::encode(&Sha256::digest(FILTER)[..8])), FILTER)
    }

    /// Atomically, with mode 0600.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<PathBuf> {
        let path = self.0.join(name);
        self.draft(contents)?.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    fn draft(&self, contents: &[u8]) -> Result<NamedTempFile> {
        let draft = NamedTempFile::new_in(&self.0).and_then(|mut file| file.write_all(contents).map(|()| file));
        draft.with_context(|| format!("cannot write to {}", self.0.display()))
    }
}

/// 192 random bits, in hex.
pub fn random_token() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no random numbers: {error}"))?;
    Ok(hex::encode(bytes))
}

fn from_variable(variable: &str) -> Option<Secret> {
    std::env::var(variable).ok().filter(|value| !value.trim().is_empty()).map(|value| Secret::new(value.trim()))
}
