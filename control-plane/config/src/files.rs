use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Config, FALLBACK_FILE, MAX_BYTES, Problem, Problems, ROUTING_FILE, yaml};

/// The text of the two files.
#[derive(Clone, PartialEq, Eq)]
pub struct Files {
    pub routing: String,
    pub fallback: Option<String>,
}

/// Where one of the files really is, and where a save stages its next text.
///
/// A save stages the routing file, then the fallback file, and then puts them in place in the same order. So a staged
/// fallback file with no staged routing file belongs to a save that has taken effect.
pub struct Place {
    pub file: PathBuf,
    pub staged: PathBuf,
}

impl Place {
    /// Of the routing file and the fallback file.
    pub fn both(dir: &Path) -> [Self; 2] {
        [ROUTING_FILE, FALLBACK_FILE].map(|name| {
            let file = dir.join(name).canonicalize().unwrap_or_else(|_| dir.join(name));
            Self { staged: file.with_file_name(format!(".{name}.next")), file }
        })
    }
}

impl Files {
    /// Waits for a save that is under way.
    pub fn read(dir: &Path) -> Result<Self, Problems> {
        // A folder that cannot be locked cannot be saved to either.
        let _lock = File::open(dir).and_then(|folder| folder.lock_shared().map(|()| folder));
        Self::read_locked(dir)
    }

    /// For a caller that holds the folder's lock.
    pub fn read_locked(dir: &Path) -> Result<Self, Problems> {
        let [routing, fallback] = Place::both(dir);
        let cut_short = fallback.staged.exists() && !routing.staged.exists();
        let fallback = if cut_short { fallback.staged } else { fallback.file };
        let routing = read(dir, ROUTING_FILE, &routing.file).and_then(|text| {
            let reason = || format!("there is no such file in {}; `turnout init` writes one", dir.display());
            text.ok_or_else(|| Problem::of_file(ROUTING_FILE, None, reason()))
        });
        match (routing, read(dir, FALLBACK_FILE, &fallback)) {
            (Ok(routing), Ok(fallback)) => Ok(Self { routing, fallback }),
            (routing, fallback) => Err(Problems(routing.err().into_iter().chain(fallback.err()).collect())),
        }
    }

    pub fn parse(&self, dir: &Path) -> Result<Config, Problems> {
        crate::parse(dir, &self.routing, self.fallback.as_deref())
    }

    /// Also gives each file as [`crate::expand`] would.
    pub fn parse_and_expand(&self, dir: &Path) -> Result<(Config, [serde_yaml::Value; 2]), Problems> {
        crate::parse_and(dir, &self.routing, self.fallback.as_deref(), |file| file.expanded().unwrap_or_default())
    }
}

/// A link that leads nowhere is an error, and not a file that was left out.
fn read(dir: &Path, file: &'static str, path: &Path) -> Result<Option<String>, Problem> {
    if fs::symlink_metadata(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        return Ok(None);
    }
    let bytes = read_bounded(path)
        .map_err(|error| Problem::of_file(file, None, format!("cannot be read from {}: {error}", dir.display())))?;
    if bytes.len() > MAX_BYTES {
        return Err(Problem::of_file(file, None, yaml::TOO_LARGE));
    }
    String::from_utf8(bytes).map(Some).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        Problem::of_file(file, Some(line), "this is not UTF-8 text; save the file as UTF-8")
    })
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
