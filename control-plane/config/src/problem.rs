use std::fmt::{self, Write};

use serde::Serialize;

/// An error or a warning, and where in the files it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: &'static str,
    /// Counted from 1.
    pub line: Option<usize>,
    /// Such as `providers.acme.models.small`. Empty for the file as a whole.
    pub path: String,
    pub reason: String,
    /// The nearest valid key or name.
    pub suggestion: Option<String>,
}

impl Problem {
    pub(crate) fn of_file(file: &'static str, line: Option<usize>, reason: impl Into<String>) -> Self {
        Self { file, line, path: String::new(), reason: reason.into(), suggestion: None }
    }
}

/// Always one line, whatever the file holds.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let path = if self.path.is_empty() { String::new() } else { format!(" {}:", self.path) };
        let hint = self.suggestion.as_ref().map(|name| format!("; did you mean \"{name}\"?")).unwrap_or_default();
        format!("{}{line}:{path} {}{hint}", self.file, self.reason)
            .chars()
            .try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) })
    }
}

/// Every error in a configuration, by file and line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problems(pub Vec<Problem>);

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}
