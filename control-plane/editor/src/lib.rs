//! The one editor of the configuration, behind gRPC, the HTTP API, the dashboard and the command line.
//!
//! An edit becomes a [`Draft`]: both files' next text, validated together. Saving it checks the version and the
//! author's role, replaces the pair as one, and adds to the history. Every method blocks.

mod archive;
mod edit;
mod error;
mod folder;
mod hidden;
mod history;
mod patch;
mod path;
mod recent;
mod roles;
mod shown;
#[cfg(test)]
mod tests;
mod yaml;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use turnout_config::{Config, FALLBACK_FILE, Files, Problems, ROUTING_FILE, expand};

pub use archive::Archive;
pub use edit::{Author, Change, Edit, drain, patch as patched, push as pushed};
pub use error::Error;
pub use history::{Action, Entry, KEPT_VERSIONS};
pub use serde_yaml::{Mapping, Value};
pub use shown::{Pair, Shown};

use crate::folder::Folder;
use crate::history::History;
use crate::recent::Recent;

const LONGEST_NOTE: usize = 500;
/// Of the changed keys, in one entry of the history.
const MOST_RECORDED: usize = 100;

type Accept = dyn Fn(&Config) -> Result<(), String> + Send + Sync;

pub struct Editor {
    dir: PathBuf,
    history: History,
    accept: Box<Accept>,
    versions: Recent<Files, Version>,
}

/// Valid files, secrets included.
pub struct Version {
    pub files: Files,
    pub config: Config,
    documents: [Value; 2],
}

impl Version {
    pub fn id(&self) -> &str {
        &self.config.snapshot.version
    }
}

pub struct Draft {
    pub before: Arc<Version>,
    pub after: Arc<Version>,
    /// The keys whose values differ.
    pub changes: Vec<String>,
    /// The keys that keep a `write` token from saving it.
    pub admin_only: Vec<String>,
}

impl Editor {
    /// Completes a save that was cut short. The history is kept in `state`.
    pub fn open(config: &Path, state: Option<&Path>) -> Result<Self, Error> {
        let dir = std::path::absolute(config).map_err(error::at(config))?;
        if dir.is_dir() && folder::read_only(&dir).is_none() {
            Folder::lock(&dir)?.recover()?;
        }
        Ok(Self::new(dir, state.map(History::open).transpose()?.unwrap_or_default()))
    }

    fn new(dir: PathBuf, history: History) -> Self {
        Self { dir, history, accept: Box::new(|_| Ok(())), versions: Recent::new() }
    }

    /// `accept` can refuse a valid configuration, as the running router would.
    pub fn accepting(self, accept: impl Fn(&Config) -> Result<(), String> + Send + Sync + 'static) -> Self {
        Self { accept: Box::new(accept), ..self }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn is_on_archive(&self) -> bool {
        matches!(self.history, History::Archive(_))
    }

    /// Why nothing can be saved.
    pub fn read_only(&self) -> Option<Error> {
        folder::read_only(&self.dir).filter(|_| !self.is_on_archive()).map(Error::ReadOnly)
    }

    /// The one that is in force.
    pub fn version(&self) -> Result<Arc<Version>, Error> {
        Ok(self.parse(self.current()?)?)
    }

    /// Newest first.
    pub fn history(&self) -> Result<Vec<Entry>, Error> {
        self.history.entries()
    }

    pub fn recall(&self, version: &str) -> Result<(Entry, Files), Error> {
        let found = self.history.find(|entry| entry.version == version)?;
        found.ok_or_else(|| Error::UnknownVersion(Some(version.chars().take(64).collect())))
    }

    /// Adds files that the router has loaded to the history, unless a save did, or they have changed again.
    pub fn notice(&self, loaded: &Files) -> Result<(), Error> {
        if self.is_on_archive() {
            return Ok(());
        }
        let folder = Folder::lock(&self.dir)?;
        if folder.read().is_ok_and(|files| files == *loaded) {
            self.record_found(&*self.parse(loaded.clone())?)
        } else {
            Ok(())
        }
    }

    /// What a save would write. It writes nothing, reads no secret and contacts no one.
    pub fn draft(&self, author: &Author, edit: &Edit) -> Result<Draft, Error> {
        let current = if self.is_on_archive() { Ok(self.current()?) } else { Files::read(&self.dir) };
        self.draft_over(current, author, edit).map(|(draft, _)| draft)
    }

    pub fn save(&self, author: &Author, edit: &Edit) -> Result<Draft, Error> {
        if let History::Archive(archive) = &self.history {
            return self.save_in(&**archive, author, edit);
        }
        let folder = Folder::lock(&self.dir)?;
        let on_disk = folder.read();
        let (draft, sound) = self.draft_over(on_disk.clone(), author, edit)?;
        let draft = draft.permitted(author)?;
        if sound && draft.before.id() == draft.after.id() {
            return Ok(draft);
        }
        match on_disk.as_ref() {
            _ if sound => self.record_found(&draft.before)?,
            Ok(refused) => self.history.set_aside(refused)?,
            // Text that cannot be read cannot be set aside, so it is not written over.
            Err(problems) if self.dir.join(ROUTING_FILE).exists() => return Err(Error::BrokenOnDisk(problems.clone())),
            Err(_) => {}
        }
        folder.write(on_disk.as_ref().ok(), &draft.after.files)?;
        let entry = draft.entry(author, edit);
        if let Err(error) = self.history.add(&entry, &draft.after.files) {
            tracing::error!("configuration {} is saved, and missing from the history: {error}", entry.version);
        }
        Ok(draft)
    }

    /// Also gives whether the files on disk are sound. If not, the draft starts from the last version that was.
    fn draft_over(
        &self,
        on_disk: Result<Files, Problems>,
        author: &Author,
        edit: &Edit,
    ) -> Result<(Draft, bool), Error> {
        let latest = self.history.find(|_| true)?;
        let current = on_disk.and_then(|files| {
            let version = self.parse(files)?;
            let has_served = latest.as_ref().is_some_and(|(entry, _)| entry.version == version.id());
            if has_served { Ok(version) } else { self.check(&version.config).map(|()| version) }
        });
        let sound = current.is_ok();
        let before = match (current, &latest) {
            (Ok(current), _) => current,
            (Err(problems), Some((_, files))) if edit.change.action() != Action::Patch => {
                self.parse(files.clone()).map_err(|_| Error::BrokenOnDisk(problems))?
            }
            (Err(problems), _) => return Err(Error::BrokenOnDisk(problems)),
        };
        if let Some(base) = edit.base_version.as_ref().filter(|base| *base != before.id()) {
            return Err(Error::Stale { base: base.escape_debug().take(64).collect(), current: before.id().to_owned() });
        }
        let after = self.parse(match &edit.change {
            Change::Push { routing, fallback } => edit::push(&before.files, routing.as_deref(), fallback.as_deref())?,
            Change::Patch { routing, fallback } => {
                edit::patch_over(&before.files, &before.documents, routing, fallback)?
            }
            Change::Rollback(Some(version)) => self.recall(version)?.1,
            Change::Rollback(None) if !sound => before.files.clone(),
            Change::Rollback(None) => {
                self.history.find(|entry| entry.version != before.id())?.ok_or(Error::UnknownVersion(None))?.1
            }
        })?;
        let draft = Draft::between(before, after);
        // The check opens files that the draft names, which only an admin may choose.
        if author.admin || draft.admin_only.is_empty() {
            self.check(&draft.after.config)?;
        }
        Ok((draft, sound))
    }

    fn parse(&self, files: Files) -> Result<Arc<Version>, Problems> {
        self.versions.get(&files, || {
            let (config, documents) = files.parse_and_expand(&self.dir)?;
            Ok(Version { files: files.clone(), config, documents })
        })
    }

    fn check(&self, config: &Config) -> Result<(), Problems> {
        (self.accept)(config).map_err(|reason| error::problems(ROUTING_FILE, &[], &reason))
    }

    fn record_found(&self, version: &Version) -> Result<(), Error> {
        let entry = match self.history.find(|_| true)? {
            Some((latest, _)) if latest.version == version.id() => return Ok(()),
            Some((latest, files)) => {
                let changes = |before: &[Value; 2]| names(&differences(before, &version.documents));
                let changes = match self.versions.known(&files) {
                    Some(before) => changes(&before.documents),
                    None => changes(&documents(&files).unwrap_or_default()),
                };
                found(version, Some(&latest.version), &changes)
            }
            None => found(version, None, &[]),
        };
        self.history.add(&entry, &version.files)
    }
}

impl Draft {
    /// Of the texts, with their secrets hidden.
    pub fn diff(&self) -> String {
        let [before, after] = self.shown();
        before.diff(&after)
    }

    /// Before and after.
    pub fn shown(&self) -> [Shown; 2] {
        std::thread::scope(|scope| {
            let (before, after) = (scope.spawn(|| Shown::of(&self.before.files)), Shown::of(&self.after.files));
            [before.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), after]
        })
    }

    fn permitted(self, author: &Author) -> Result<Self, Error> {
        if author.admin || self.admin_only.is_empty() { Ok(self) } else { Err(Error::AdminOnly(self.admin_only)) }
    }

    fn entry(&self, author: &Author, edit: &Edit) -> Entry {
        let note = edit.note.chars().take(LONGEST_NOTE).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let found = found(&self.after, Some(self.before.id()), &self.changes);
        Entry { by: author.name.clone(), action: edit.change.action(), note, ..found }
    }

    fn between(before: Arc<Version>, after: Arc<Version>) -> Self {
        let differences = differences(&before.documents, &after.documents);
        let admin_only = roles::admin_only(&differences, &before.config, &after.config);
        Self { changes: names(&differences), admin_only, before, after }
    }
}

fn documents(files: &Files) -> Result<[Value; 2], Problems> {
    Ok([expand(ROUTING_FILE, &files.routing)?, expand(FALLBACK_FILE, files.fallback.as_deref().unwrap_or_default())?])
}

fn differences<'v>(before: &'v [Value; 2], after: &'v [Value; 2]) -> Vec<path::Difference<'v>> {
    before.iter().zip(after).flat_map(|(before, after)| path::differences(before, after)).collect()
}

fn names(differences: &[path::Difference<'_>]) -> Vec<String> {
    differences.iter().map(|difference| difference.path.join(".")).collect()
}

fn found(version: &Version, previous: Option<&str>, changes: &[String]) -> Entry {
    let more = changes.len().checked_sub(MOST_RECORDED + 1).map(|more| format!("and {} more", more + 1));
    Entry {
        version: version.id().to_owned(),
        previous_version: previous.map(str::to_owned),
        at: Timestamp::now(),
        by: String::new(),
        action: Action::File,
        note: String::new(),
        changes: changes.iter().take(MOST_RECORDED).cloned().chain(more).collect(),
    }
}
