//! Who changed what. Each version is one file in the state folder: a line for its entry, and a line for its texts.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use turnout_config::{FALLBACK_FILE, Files, ROUTING_FILE};

use crate::error::at;
use crate::{Archive, Error};

pub const KEPT_VERSIONS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub version: String,
    pub previous_version: Option<String>,
    pub at: Timestamp,
    /// The name of the operator token. Empty for an edit of the files themselves.
    pub by: String,
    pub action: Action,
    pub note: String,
    /// Key paths, never values.
    pub changes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Push,
    Patch,
    Rollback,
    /// The files were found that way.
    File,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Push => "push",
            Self::Patch => "patch",
            Self::Rollback => "rollback",
            Self::File => "file",
        }
    }
}

#[derive(Default)]
pub(crate) enum History {
    #[default]
    Forgetful,
    Folder(PathBuf),
    Archive(Box<dyn Archive>),
}

impl History {
    pub fn open(state: &Path) -> Result<Self, Error> {
        let dir = state.join("history");
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).map_err(at(&dir))?;
        Ok(Self::Folder(dir))
    }

    /// Newest first.
    fn files(&self) -> Result<Vec<(u64, PathBuf)>, Error> {
        let Self::Folder(dir) = self else { return Ok(Vec::new()) };
        let numbered = |path: PathBuf| Some((path.file_name()?.to_str()?.strip_suffix(".jsonl")?.parse().ok()?, path));
        let mut files: Vec<_> =
            fs::read_dir(dir).map_err(at(dir))?.filter_map(|it| numbered(it.ok()?.path())).collect();
        files.sort_unstable_by(|a, b| b.cmp(a));
        Ok(files)
    }

    pub fn entries(&self) -> Result<Vec<Entry>, Error> {
        if let Self::Archive(archive) = self {
            return Ok(archive.entries()?.into_iter().map(|(_, entry)| entry).collect());
        }
        Ok(self.files()?.iter().filter_map(|(_, path)| line(path, 0)).collect())
    }

    /// The newest that `wanted` accepts.
    pub fn find(&self, wanted: impl Fn(&Entry) -> bool) -> Result<Option<(Entry, Files)>, Error> {
        if let Self::Archive(archive) = self {
            let Some((number, entry)) = archive.entries()?.into_iter().find(|it| wanted(&it.1)) else {
                return Ok(None);
            };
            return Ok(archive.files(number)?.map(|files| (entry, files)));
        }
        Ok(self.files()?.iter().find_map(|(_, path)| {
            let entry = line(path, 0).filter(&wanted)?;
            line(path, 1).map(|(routing, fallback)| (entry, Files { routing, fallback }))
        }))
    }

    pub fn add(&self, entry: &Entry, files: &Files) -> Result<(), Error> {
        let earlier = self.files()?;
        let text = format!("{}\n{}\n", serde_json::json!(entry), serde_json::json!([files.routing, files.fallback]));
        self.write(&format!("{:08}.jsonl", earlier.first().map_or(1, |(last, _)| last + 1)), &text)?;
        earlier.iter().skip(KEPT_VERSIONS - 1).try_for_each(|(_, path)| fs::remove_file(path).map_err(at(path)))
    }

    /// Keeps a refused edit that a save is about to replace.
    pub fn set_aside(&self, files: &Files) -> Result<(), Error> {
        let texts = [(ROUTING_FILE, &*files.routing), (FALLBACK_FILE, files.fallback.as_deref().unwrap_or_default())];
        texts.into_iter().try_for_each(|(name, text)| self.write(&format!("refused-{name}"), text))
    }

    fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let Self::Folder(dir) = self else { return Ok(()) };
        let write = || -> io::Result<()> {
            let mut draft = NamedTempFile::new_in(dir)?;
            draft.write_all(text.as_bytes())?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(dir.join(name)).map(drop)?)
        };
        write().map_err(at(dir))
    }
}

/// A damaged file is passed over, so that it cannot stop every later edit.
fn line<T: DeserializeOwned>(path: &Path, line: usize) -> Option<T> {
    serde_json::from_str(&BufReader::new(File::open(path).ok()?).lines().nth(line)?.ok()?).ok()
}
