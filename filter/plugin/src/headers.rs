//! Header maps, read in place from the bytes that Envoy hands over.

use std::ops::Range;

use proxy_wasm::types::MapType;

use crate::host;

const WORD: usize = size_of::<u32>();

/// Names are lower-case.
#[derive(Clone, Default)]
pub struct Headers {
    text: String,
    /// Where each name and value stands in `text`.
    pairs: Vec<(Range<usize>, Range<usize>)>,
}

impl Headers {
    /// A header whose value is not UTF-8 is left out.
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
        pairs.extend(lengths.iter().map(|[name, value]| (place(name), place(value))));
        bytes.get_mut(..start)?.fill(0);
        let text = String::from_utf8(bytes).or_else(|error| {
            let mut bytes = error.into_bytes();
            pairs.retain(|(name, value)| {
                let pair = bytes.get_mut(name.start..value.end).unwrap_or_default();
                str::from_utf8(pair).map(drop).map_err(|_| pair.fill(0)).is_ok()
            });
            String::from_utf8(bytes)
        });
        Some(Self { text: text.ok()?, pairs })
    }

    #[inline(never)]
    pub fn get(&self, name: &str) -> Option<&str> {
        let bytes = self.text.as_bytes();
        let is_named =
            |place: &Range<usize>| place.len() == name.len() && bytes.get(place.clone()) == Some(name.as_bytes());
        self.text.get(self.pairs.iter().find(|(place, _)| is_named(place))?.1.clone())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|pair| read_pair(&self.text, pair))
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    pub fn push(&mut self, name: &str, value: &str) {
        let (start, middle) = (self.text.len(), self.text.len() + name.len());
        self.text.extend([name, value]);
        self.pairs.push((start..middle, middle..self.text.len()));
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        self.pairs.retain(|pair| {
            let (name, value) = read_pair(&self.text, pair);
            keep(name, value)
        });
    }
}

fn read_pair<'a>(text: &'a str, (name, value): &(Range<usize>, Range<usize>)) -> (&'a str, &'a str) {
    (text.get(name.clone()).unwrap_or_default(), text.get(value.clone()).unwrap_or_default())
}

/// Envoy and turnout steer calls with these, so neither a caller nor a provider may supply them.
pub fn is_private(header: &str) -> bool {
    header.starts_with("x-envoy-") || header.starts_with("x-turnout-")
}
