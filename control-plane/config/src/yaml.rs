//! A YAML file whose values know where they stand, and which collects what is wrong with them.

mod expand;
mod node;
mod outline;
mod values;

use std::cell::RefCell;
use std::rc::Rc;

use serde_yaml::Value;

pub use expand::expand;
pub(crate) use node::{Fields, Node};
use outline::Outline;

use crate::Problem;

pub(crate) const TOO_LARGE: &str = "the configuration is over the limit of 4 MiB, with its aliases expanded";

pub(crate) struct Document {
    file: &'static str,
    /// `None` if the text could not be read as YAML, which is then among the errors.
    content: Option<(Value, Rc<Outline>)>,
    findings: RefCell<Findings>,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Document {
    /// Takes the size of the expanded document out of `room`.
    pub fn parse(file: &'static str, text: &str, room: &mut usize) -> Self {
        let text = text.trim_prefix('\u{feff}');
        // The outline goes first: it bounds size and depth before any alias is expanded.
        let content = Outline::scan(file, text, room).and_then(|outline| match serde_yaml::from_str(text) {
            Ok(value) => Ok((value, outline)),
            Err(error) => {
                let line = error.location().map(|at| at.line());
                Err(vec![Problem::of_file(file, line, format!("this is not valid YAML: {error}"))])
            }
        });
        let (content, errors) = content.map_or_else(|errors| (None, errors), |content| (Some(content), Vec::new()));
        Self { file, content, findings: RefCell::new(Findings { errors, warnings: Vec::new() }) }
    }

    pub fn root(&self) -> Option<Node<'_>> {
        self.content.as_ref().map(|(value, outline)| Node::root(self, value, outline))
    }

    pub fn take_findings(&self) -> Findings {
        let mut findings = self.findings.take();
        findings.errors.sort_by_key(|problem| problem.line);
        findings.warnings.sort_by_key(|problem| problem.line);
        findings
    }
}
