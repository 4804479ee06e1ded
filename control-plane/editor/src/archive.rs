//! A database as the configuration's authority, in place of the folder. Its newest version is the one in force.

use turnout_config::Files;

use crate::history::History;
use crate::{Author, Draft, Edit, Editor, Entry, Error, found};

/// Every method blocks.
pub trait Archive: Send + Sync {
    /// Newest first, each with its number.
    fn entries(&self) -> Result<Vec<(i64, Entry)>, Error>;
    fn files(&self, number: i64) -> Result<Option<Files>, Error>;
    /// False, with nothing added, unless the newest version is still `after`.
    fn add(&self, after: Option<&str>, entry: &Entry, files: &Files) -> Result<bool, Error>;
}

impl Editor {
    /// Relative paths in the configuration start at `config`, whose files go into an archive that is empty.
    pub fn on_archive(config: &std::path::Path, archive: impl Archive + 'static) -> Result<Self, Error> {
        let dir = std::path::absolute(config).map_err(crate::error::at(config))?;
        Ok(Self::new(dir, History::Archive(Box::new(archive))))
    }

    /// The text that is in force, whichever the authority.
    pub fn current(&self) -> Result<Files, Error> {
        let History::Archive(archive) = &self.history else { return Ok(Files::read(&self.dir)?) };
        Ok(self.newest(&**archive)?.1)
    }

    fn newest(&self, archive: &dyn Archive) -> Result<(Entry, Files), Error> {
        loop {
            if let Some(newest) = self.history.find(|_| true)? {
                return Ok(newest);
            }
            let first = self.parse(Files::read(&self.dir)?)?;
            self.check(&first.config)?;
            if archive.add(None, &found(&first, None, &[]), &first.files)? {
                tracing::info!("the database had no configuration, and took that of {}", self.dir.display());
            }
        }
    }

    /// It starts again when another control plane's save comes between the draft and its own.
    pub(crate) fn save_in(&self, archive: &dyn Archive, author: &Author, edit: &Edit) -> Result<Draft, Error> {
        loop {
            let (newest, files) = self.newest(archive)?;
            let draft = self.draft_over(Ok(files), author, edit)?.0.permitted(author)?;
            if draft.before.id() == draft.after.id()
                || archive.add(Some(&newest.version), &draft.entry(author, edit), &draft.after.files)?
            {
                return Ok(draft);
            }
        }
    }
}
