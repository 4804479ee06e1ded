//! YAML as text: where each value is written, and how to change one and leave every other byte alone.

mod collection;
mod rewrite;
mod spell;
mod tree;

use std::ops::Range;

pub(crate) use rewrite::rewrite;
pub(crate) use spell::{inline, quoted};
pub(crate) use tree::{Node, Shape, Source};

/// Text that takes the place of a range of bytes.
pub(crate) type Splice = (Range<usize>, String);

/// `None` if two of them overlap. Insertions at one place keep their order.
pub(crate) fn splice(text: &str, mut splices: Vec<Splice>) -> Option<String> {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, new) in &splices {
        result.extend([text.get(copied..range.start)?, new]);
        copied = range.end;
    }
    Some(result + text.get(copied..)?)
}
