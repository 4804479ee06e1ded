//! Replacing a file as a whole, so that no reader sees half of it and no other `keys create` loses its key.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

pub struct LockedFile {
    /// With links resolved, so that they stay links.
    path: PathBuf,
    /// The lock is on the folder, as the file itself is swapped for another.
    folder: File,
}

impl LockedFile {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            let path = path.canonicalize()?;
            let folder = File::open(path.parent().unwrap_or(&path))?;
            folder.lock()?;
            io::Result::Ok(Self { path, folder })
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    pub fn replace(&self, text: &str) -> anyhow::Result<()> {
        let path = self.path.display();
        self.write(text).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => anyhow!(
                "no key was added: {path} or its folder is read-only; run this on the copy that it is deployed from"
            ),
            _ => anyhow!("no key was added: cannot write {path}: {error}"),
        })
    }

    fn write(&self, text: &str) -> io::Result<()> {
        let old = fs::metadata(&self.path)?;
        // A rename would get past the file's own mode, and root past both.
        if old.permissions().readonly() || self.folder.metadata()?.permissions().readonly() {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let mut draft = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(&self.path))?;
        draft.write_all(text.as_bytes())?;
        // Only root can give a file away. Anyone else who may write here keeps at least its group.
        let owner = rustix::process::geteuid().is_root().then(|| old.uid());
        fchown(draft.as_file(), owner, Some(old.gid()))?;
        draft.as_file().set_permissions(old.permissions())?;
        draft.as_file().sync_all()?;
        draft.persist(&self.path)?;
        self.folder.sync_all()
    }
}
