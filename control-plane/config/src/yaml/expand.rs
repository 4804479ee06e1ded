//! A file as the sections see it, for tools that compare or edit configurations.

use serde_yaml::Value;

use super::{Document, Node};
use crate::{MAX_BYTES, Problems};

/// With aliases expanded and merge keys applied, within the loader's limits. Nothing is validated.
pub fn expand(file: &'static str, text: &str) -> Result<Value, Problems> {
    let document = Document::parse(file, text, &mut { MAX_BYTES });
    document.expanded().ok_or_else(|| Problems(document.take_findings().errors))
}

impl Document {
    pub fn expanded(&self) -> Option<Value> {
        self.root().map(|root| root.expanded())
    }
}

impl Node<'_> {
    fn expanded(&self) -> Value {
        match self.value {
            Value::Mapping(_) => {
                let entries = self.entries().into_iter().flatten();
                Value::Mapping(entries.map(|(key, node)| (key.into(), node.expanded())).collect())
            }
            Value::Sequence(_) => self.items().iter().flatten().map(Self::expanded).collect(),
            scalar => scalar.clone(),
        }
    }
}
