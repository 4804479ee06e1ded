use std::io;
use std::path::PathBuf;

use turnout_config::{Problem, Problems};

/// Why nothing was saved.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Problems),
    #[error("the edit was made against version {base}, and the configuration is now at {current}; read it again")]
    Stale { base: String, current: String },
    #[error("only an admin token may change {}", some_of(.0))]
    AdminOnly(Vec<String>),
    #[error("{} is read-only; change the configuration where it is deployed from", .0.display())]
    ReadOnly(PathBuf),
    #[error("the files on disk hold an edit that was refused; mend them, push whole files or roll back:\n{0}")]
    BrokenOnDisk(Problems),
    #[error("the history holds no {}", .0.as_ref().map_or("earlier version".to_owned(), |it| format!("version {it:?}")))]
    UnknownVersion(Option<String>),
    #[error("the configuration's database cannot be used: {0}")]
    Archive(String),
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

fn some_of(keys: &[String]) -> String {
    let named: Vec<String> = keys.iter().take(10).map(|key| key.escape_debug().to_string()).collect();
    match keys.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

pub(crate) fn problems(file: &'static str, path: &[String], reason: &str) -> Problems {
    Problem { file, line: None, path: path.join("."), reason: reason.into(), suggestion: None }.into()
}

pub(crate) fn problem(file: &'static str, path: &[String], reason: &str) -> Error {
    problems(file, path, reason).into()
}

pub(crate) fn at(path: &std::path::Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { path: path.to_owned(), cause }
}
