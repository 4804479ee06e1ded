//! Makes a text mean a given value, by the smallest changes.
//!
//! Each round mends the differences that the loader sees. Changing an anchored value changes its aliases too, and the
//! next round writes their old values back. The result is returned only once the loader reads exactly what was wanted.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_yaml::{Mapping, Value};
use turnout_config::expand;

use super::spell::{self, Lines};
use super::tree::{BREAKS, Entry};
use super::{Node, Shape, Source, Splice, splice};

/// Each link in a chain of anchors takes up to two.
const MOST_ROUNDS: usize = 32;

pub(super) const MERGE: &str = "<<";

/// `have` is what the text means now. `None` if it is laid out in a way that cannot be changed in place.
pub(crate) fn rewrite(file: &'static str, text: &str, have: &Value, want: &Value) -> Option<String> {
    let (mut draft, mut have) = (text.to_owned(), Cow::Borrowed(have));
    for _ in 0..MOST_ROUNDS {
        if *have == *want {
            return Some(draft);
        }
        let newline = Source::newline_of(&draft);
        let unended = !draft.ends_with(BREAKS) && !draft.trim_start_matches('\u{feff}').is_empty();
        draft = round(&if unended { draft + newline } else { draft }, &have, want)?;
        let end = draft.strip_suffix(newline).filter(|_| unended).map_or(draft.len(), str::len);
        have = Cow::Owned(expand(file, &draft[..end]).ok()?);
        // A block of text at the end may need its line break.
        if end < draft.len() && *have != *want && expand(file, &draft).ok()? == *want {
            return Some(draft);
        }
        draft.truncate(end);
    }
    None
}

fn round(text: &str, have: &Value, want: &Value) -> Option<String> {
    let source = Source::parse(text);
    let Some(root) = source.root.as_ref().filter(|root| !root.span.is_empty()) else {
        let lines = Lines { indent: 0, newline: source.newline };
        let entries = want.as_mapping()?.iter().map(|(key, value)| lines.entry(Some(key), value));
        return Some(text.to_owned() + &entries.collect::<String>());
    };
    // An alias whose anchor goes must be written out, which may take further anchors away.
    let mut lost = HashSet::new();
    loop {
        let mut round = Round { source: &source, splices: Vec::new(), lost: lost.clone(), misread: false };
        round.mend(Spot { node: root, entry: None, in_flow: false }, have, want);
        if round.misread {
            return None;
        }
        if round.lost.len() == lost.len() {
            return splice(text, round.splices);
        }
        lost = round.lost;
    }
}

pub(super) struct Round<'a> {
    pub source: &'a Source<'a>,
    pub splices: Vec<Splice>,
    /// The anchors that the splices take away.
    lost: HashSet<&'a str>,
    /// The layout's reader and the loader disagree on what is there, so a splice could take lines that it should not.
    pub misread: bool,
}

/// A value, and what it stands in.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    pub node: &'a Node,
    pub entry: Option<&'a Entry>,
    pub in_flow: bool,
}

impl<'a> Round<'a> {
    pub fn mend(&mut self, spot: Spot<'a>, have: &Value, want: &Value) {
        let dangles = self.dangles(spot.node);
        match (&spot.node.shape, have, want) {
            _ if have == want && !dangles => {}
            (Shape::Map(entries), Value::Mapping(old), Value::Mapping(new)) => {
                self.mend_map(spot, entries, old, new).unwrap_or_else(|| self.replace(spot, want));
            }
            (Shape::List(entries), Value::Sequence(old), Value::Sequence(new)) => {
                self.mend_list(spot, entries, old, new).unwrap_or_else(|| self.replace(spot, want));
            }
            (Shape::Alias(name), Value::Mapping(old), Value::Mapping(new))
                if !dangles && old.keys().all(|key| new.contains_key(key)) =>
            {
                self.override_alias(spot.node, name, old, new);
            }
            (Shape::Scalar, Value::Mapping(_) | Value::Sequence(_), _) => self.misread = true,
            _ => self.replace(spot, want),
        }
    }

    /// Whether it holds an alias of an anchor that is going.
    pub fn dangles(&self, node: &Node) -> bool {
        let mut dangles = false;
        if !self.lost.is_empty() {
            node.visit(&mut |node| dangles |= matches!(&node.shape, Shape::Alias(name) if self.lost.contains(&**name)));
        }
        dangles
    }

    pub fn lose(&mut self, node: &'a Node) {
        node.visit(&mut |node| self.lost.extend(node.anchor.as_deref()));
    }

    fn override_alias(&mut self, node: &Node, name: &str, old: &Mapping, new: &Mapping) {
        let changed = new.iter().filter(|(key, value)| old.get(key) != Some(value));
        let own: Vec<String> = changed.map(|(key, value)| spell::pair(key, value)).collect();
        self.splices.push((node.span.clone(), format!("{{ {MERGE}: *{name}, {} }}", own.join(", "))));
    }

    fn replace(&mut self, Spot { node, entry, in_flow }: Spot<'a>, want: &Value) {
        let source = self.source;
        let scalar = !want.is_mapping() && !want.is_sequence();
        let tagged = source.text[node.start..node.span.start].contains('!');
        if scalar && matches!(node.shape, Shape::Scalar) && !node.span.is_empty() && !tagged {
            return self.splices.push((node.span.clone(), spell::like(source.of(node), want)));
        }
        self.lose(node);
        let old = node.start..node.span.end;
        let Some((entry, mark)) = entry.and_then(|entry| Some((entry, entry.mark?))) else {
            let colon = if entry.is_some_and(|entry| !entry.key.is_empty()) { ": " } else { "" };
            return self.splices.push((old, [colon, &spell::inline(want)].concat()));
        };
        let lines = || Lines { indent: source.column(entry.span.start), newline: source.newline };
        let block = (!in_flow).then(|| lines().below(source.column(mark), want)).flatten();
        let on_later_lines = !in_flow && source.ends_line(mark) && !old.is_empty();
        // The comment on the key's own line stays there.
        let (cleared, below) = match on_later_lines {
            true => (mark..mark, source.line_end(mark)..source.line_end(old.end)),
            false if in_flow => return self.splices.push((mark..old.end, format!(" {}", spell::inline(want)))),
            false => (mark..old.end, source.line_end(old.end)..source.line_end(old.end)),
        };
        self.splices.extend(match block {
            Some(block) => [(cleared, String::new()), (below, block)],
            None if on_later_lines || old.is_empty() => {
                [(cleared, format!(" {}", spell::inline(want))), (below, String::new())]
            }
            None => [(old, spell::inline(want)), (below, String::new())],
        });
    }
}
