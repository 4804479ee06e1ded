//! What `serde_yaml` does not tell: the line of each key, and a document's size before its aliases are expanded.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::str::Chars;

use saphyr_parser::{Event, Parser, ScanError};

use super::TOO_LARGE;
use crate::{MAX_BYTES, Problem};

const MAX_DEPTH: usize = 32;

/// The shape of one value. An alias shares its anchor's.
#[derive(Default)]
pub(super) struct Outline {
    /// A list's items, or a map's keys and values by turns, each with the line on which it is written.
    children: Vec<(usize, Rc<Outline>)>,
    /// Roughly the bytes that it would take without aliases.
    size: usize,
}

/// A list or map whose end has not come yet.
#[derive(Default)]
struct Open {
    outline: Outline,
    line: usize,
    anchor: usize,
    /// A map's keys so far. `None` in a list.
    keys: Option<HashSet<String>>,
    last_key: String,
}

impl Outline {
    pub fn child(&self, index: usize) -> Option<(usize, &Self)> {
        self.children.get(index).map(|(line, outline)| (*line, &**outline))
    }

    pub fn scan(file: &'static str, text: &str, room: &mut usize) -> Result<Rc<Self>, Vec<Problem>> {
        let mut scan = Scan { file, open: Vec::new(), anchors: HashMap::new(), size: 0, errors: Vec::new() };
        let root = scan.run(text, *room).map_err(|(line, reason)| vec![Problem::of_file(file, line, reason)])?;
        *room -= scan.size;
        if scan.errors.is_empty() { Ok(root.unwrap_or_default()) } else { Err(scan.errors) }
    }
}

/// `serde_yaml` binds an alias to the wrong value once a name has been defined twice, so that is refused.
struct AnchorNames<'a> {
    rest: Chars<'a>,
    /// How many characters come before `rest`.
    index: usize,
    seen: HashSet<&'a str>,
}

impl AnchorNames<'_> {
    /// `start` is the character at which an anchored value begins.
    fn is_new(&mut self, start: usize) -> bool {
        self.index += self.rest.by_ref().take(start.saturating_sub(self.index)).count();
        let after = self.rest.as_str().split_once('&').map_or("", |(_, after)| after);
        self.seen.insert(after.split(|c: char| c.is_whitespace() || ",[]{}".contains(c)).next().unwrap_or_default())
    }
}

/// Text pasted from a web page often holds no-break spaces, which cannot be seen and fail some lines later.
fn syntax_error(text: &str, error: &ScanError) -> (Option<usize>, String) {
    let line = error.marker().line();
    let pasted = text.lines().take(line).position(|line| line.split('#').take(1).any(|it| it.contains('\u{a0}')));
    let hint = pasted.map(|index| format!(" (line {} holds a no-break space)", index + 1)).unwrap_or_default();
    (Some(line), format!("this is not valid YAML: {}{hint}", error.info()))
}

struct Scan {
    file: &'static str,
    open: Vec<Open>,
    anchors: HashMap<usize, Rc<Outline>>,
    size: usize,
    errors: Vec<Problem>,
}

impl Scan {
    fn run(&mut self, text: &str, room: usize) -> Result<Option<Rc<Outline>>, (Option<usize>, String)> {
        if text.len() > MAX_BYTES {
            return Err((None, TOO_LARGE.to_owned()));
        }
        let mut root = None;
        let mut names = AnchorNames { rest: text.chars(), index: 0, seen: HashSet::new() };
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|error| syntax_error(text, &error))?;
            let line = span.start.line();
            let refuse = |reason: &str| Err((Some(line), reason.to_owned()));
            if let Event::Scalar(_, _, 1.., _) | Event::SequenceStart(1.., _) | Event::MappingStart(1.., _) = event
                && !names.is_new(span.start.index())
            {
                return refuse("an anchor of this name is defined above; give each its own name");
            }
            let (line, anchor, outline) = match event {
                Event::DocumentStart(_) if root.is_some() => return refuse("a file may hold only one YAML document"),
                Event::SequenceStart(..) | Event::MappingStart(..) if self.open.len() == MAX_DEPTH => {
                    return refuse("this is nested deeper than the limit of 32 levels");
                }
                Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                    let keys = matches!(event, Event::MappingStart(..)).then(HashSet::new);
                    self.open.push(Open { line, anchor, keys, ..Open::default() });
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let Open { mut outline, line, anchor, .. } = self.open.pop().unwrap_or_default();
                    outline.size += 1;
                    self.size += 1;
                    (line, anchor, Rc::new(outline))
                }
                Event::Scalar(text, _, anchor, _) => {
                    self.note_key(&text, line);
                    self.size += text.len() + 1;
                    (line, anchor, Rc::new(Outline { children: Vec::new(), size: text.len() + 1 }))
                }
                Event::Alias(anchor) => {
                    let Some(outline) = self.anchors.get(&anchor) else {
                        return refuse("an alias may not stand inside its own anchor");
                    };
                    self.size += outline.size;
                    (line, 0, outline.clone())
                }
                _ => continue,
            };
            if self.size > room {
                return refuse(TOO_LARGE);
            }
            if anchor != 0 {
                self.anchors.insert(anchor, outline.clone());
            }
            match self.open.last_mut() {
                Some(parent) => {
                    parent.outline.size += outline.size;
                    parent.outline.children.push((line, outline));
                }
                None => root = Some(outline),
            }
        }
        Ok(root)
    }

    /// Does nothing unless the scalar is a map's key.
    fn note_key(&mut self, text: &str, line: usize) {
        let Some(Open { outline, keys: Some(keys), last_key, .. }) = self.open.last_mut() else { return };
        if outline.children.len() % 2 == 1 {
            return;
        }
        *last_key = super::node::excerpt(text);
        if !keys.insert(text.to_owned()) {
            let path = self.open.iter().fold(String::new(), |path, open| match open.keys {
                Some(_) if path.is_empty() => open.last_key.clone(),
                Some(_) => format!("{path}.{}", open.last_key),
                None => format!("{path}[{}]", open.outline.children.len()),
            });
            self.errors.push(Problem { path, ..Problem::of_file(self.file, Some(line), "this key is written twice") });
        }
    }
}
