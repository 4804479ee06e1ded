//! Replacing two files as one. [`Place`] gives the order of the steps, on which every reader relies.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use turnout_config::{Files, Place, Problems};

use crate::Error;
use crate::error::at;

/// While this is held, no other editor or reader is in the folder, in any process.
pub(crate) struct Folder<'a> {
    dir: &'a Path,
    _lock: File,
}

impl<'a> Folder<'a> {
    pub fn lock(dir: &'a Path) -> Result<Self, Error> {
        let lock = File::open(dir).and_then(|folder| folder.lock().map(|()| folder)).map_err(at(dir))?;
        Ok(Self { dir, _lock: lock })
    }

    pub fn read(&self) -> Result<Files, Problems> {
        Files::read_locked(self.dir)
    }

    /// Finishes a save that a kill cut short after it had taken effect, or takes back one that had not.
    pub fn recover(&self) -> Result<(), Error> {
        let [routing, fallback] = Place::both(self.dir);
        if routing.staged.exists() {
            [&fallback.staged, &routing.staged].into_iter().try_for_each(|path| remove(path))
        } else if fallback.staged.exists() {
            install(&fallback)
        } else {
            Ok(())
        }
    }

    /// A file whose text is already right is not touched.
    pub fn write(&self, old: Option<&Files>, new: &Files) -> Result<(), Error> {
        if let Some(path) = read_only(self.dir) {
            return Err(Error::ReadOnly(path));
        }
        self.recover()?;
        let [routing, fallback] = Place::both(self.dir);
        let text = new.fallback.as_deref().unwrap_or_default();
        let staged = stage(&routing, &routing, &new.routing).and_then(|()| {
            if old.is_none_or(|old| old.fallback.as_deref().unwrap_or_default() != text) {
                stage(&fallback, &routing, text)?;
            }
            if old.is_some_and(|old| old.routing == new.routing) { remove(&routing.staged) } else { install(&routing) }
        });
        let finished = self.recover();
        staged.and(finished)
    }
}

/// The first path that stands in the way of a save.
pub(crate) fn read_only(dir: &Path) -> Option<PathBuf> {
    let locked = |path: &Path| {
        fs::metadata(path).is_ok_and(|it| it.permissions().readonly() || access(path, Access::WRITE_OK).is_err())
    };
    Place::both(dir).into_iter().find_map(|Place { file, .. }| {
        [file.parent()?, &file].into_iter().find(|path| locked(path)).map(Path::to_owned)
    })
}

/// With the owner and mode of the file that it replaces, or for a new file, those of `sibling`.
fn stage(place: &Place, sibling: &Place, text: &str) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&place.staged)?;
        if let Ok(model) = fs::metadata(&place.file).or_else(|_| fs::metadata(&sibling.file)) {
            // Only root can give a file away.
            let _ =
                fchown(&file, Some(model.uid()), Some(model.gid())).or_else(|_| fchown(&file, None, Some(model.gid())));
            file.set_permissions(Permissions::clone(&model.permissions()))?;
        }
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        sync_parent(&place.staged)
    };
    write().map_err(at(&place.file))
}

fn install(place: &Place) -> Result<(), Error> {
    fs::rename(&place.staged, &place.file).and_then(|()| sync_parent(&place.file)).map_err(at(&place.file))
}

fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.and_then(|()| sync_parent(path)).map_err(at(path)),
    }
}

/// The order of the steps must also survive a loss of power.
fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}
