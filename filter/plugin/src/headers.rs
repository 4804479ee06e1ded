//! Header maps, read in place from the bytes that Envoy hands over.

use std::ops::Range;

use proxy_wasm::types::MapType;

use crate::host;

const WORD: usize = size_of::<u32>();

/// Names are lower-case.
#[derive(Clone, Default)]
pub struct Headers {
    text: String,
    pairs: Vec<Pair>,
}

/// Where a name and its value stand in the text.
#[derive(Clone)]
struct Pair {
    name: Range<usize>,
    value: Range<usize>,
    edit: Option<Edit>,
}

#[derive(Clone, Copy, PartialEq)]
enum Edit {
    Added,
    Dropped,
}

impl Headers {
    /// A header whose value is not UTF-8 is dropped.
    pub fn read(map: MapType) -> Self {
        Self::parse(host::read_map(map)).unwrap_or_default()
    }

    /// A count, the two lengths of each pair, and then each name and value with a NUL after it.
    fn parse(mut bytes: Vec<u8>) -> Option<Self> {
        let number = |word: &[u8; WORD]| u32::from_le_bytes(*word) as usize;
        let (count, rest) = bytes.as_chunks().0.split_first()?;
        let lengths = rest.as_chunks().0.get(..number(count))?;
        let start = WORD + size_of_val(lengths);
        let mut at = start;
        let mut place = |length| {
            at += number(length) + 1;
            at - number(length) - 1..at - 1
        };
        let mut pairs = Vec::with_capacity(lengths.len() + 8);
        pairs.extend(lengths.iter().map(|[name, value]| Pair { name: place(name), value: place(value), edit: None }));
        bytes.get_mut(..start)?.fill(0);
        let text = String::from_utf8(bytes).or_else(|error| {
            let mut bytes = error.into_bytes();
            for pair in &mut pairs {
                if let Some(value) = bytes.get_mut(pair.value.clone()).filter(|it| str::from_utf8(it).is_err()) {
                    value.fill(0);
                    pair.edit = Some(Edit::Dropped);
                }
            }
            String::from_utf8(bytes)
        });
        Some(Self { text: text.ok()?, pairs })
    }

    #[inline(never)]
    pub fn get(&self, name: &str) -> Option<&str> {
        let pair = self.pairs.iter().find(|pair| pair.is_named(name, &self.text) && pair.is_kept())?;
        self.text.get(pair.value.clone())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().filter(|pair| pair.is_kept()).map(|pair| pair.read(&self.text))
    }

    pub fn is_empty(&self) -> bool {
        !self.pairs.iter().any(Pair::is_kept)
    }

    pub fn push(&mut self, name: &str, value: &str) {
        let (start, middle) = (self.text.len(), self.text.len() + name.len());
        self.text.extend([name, value]);
        self.pairs.push(Pair { name: start..middle, value: middle..self.text.len(), edit: Some(Edit::Added) });
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        for pair in &mut self.pairs {
            let (name, value) = pair.read(&self.text);
            if !keep(name, value) {
                pair.edit = Some(Edit::Dropped);
            }
        }
    }

    /// Gives a value to a name that was dropped. Envoy's map needs no edit if that is the one value that it has.
    pub fn put_back(&mut self, name: &str, value: &str) {
        let mut named = self.pairs.iter_mut().filter(|pair| pair.is_named(name, &self.text));
        match (named.next(), named.next()) {
            (Some(pair), None) if pair.read(&self.text).1 == value => pair.edit = None,
            _ => self.push(name, value),
        }
    }

    /// Edits the map that these were read from, which costs less than replacing it. Its pseudo-headers stay as they
    /// are, and a name that was dropped goes with all of its values.
    pub fn write_back(&self, map: MapType) {
        for pair in &self.pairs {
            match (pair.edit, pair.read(&self.text)) {
                (Some(Edit::Added), (name, value)) => host::add_header(map, name, value),
                (Some(Edit::Dropped), (name, _)) if !name.starts_with(':') => host::remove_header(map, name),
                _ => {}
            }
        }
    }
}

impl Pair {
    fn is_kept(&self) -> bool {
        self.edit != Some(Edit::Dropped)
    }

    fn is_named(&self, name: &str, text: &str) -> bool {
        self.name.len() == name.len() && text.as_bytes().get(self.name.clone()) == Some(name.as_bytes())
    }

    fn read<'a>(&self, text: &'a str) -> (&'a str, &'a str) {
        (text.get(self.name.clone()).unwrap_or_default(), text.get(self.value.clone()).unwrap_or_default())
    }
}

/// Envoy and turnout steer calls with these, so neither a caller nor a provider may supply them.
pub fn is_private(header: &str) -> bool {
    header.starts_with("x-envoy-") || header.starts_with("x-turnout-")
}
