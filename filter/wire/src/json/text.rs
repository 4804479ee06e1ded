//! The inside of a JSON string, still escaped. Text that only moves is never decoded.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    pub const fn new(escaped: &'a [u8]) -> Self {
        Self(escaped)
    }

    pub fn escaped(self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Nothing but white space.
    pub fn is_blank(self) -> bool {
        let mut rest = self.0;
        while let [b' ', tail @ ..] | [b'\\', b'n' | b'r' | b't', tail @ ..] = rest {
            rest = tail;
        }
        rest.is_empty()
    }

    /// UTF-8, with no escape that JSON lacks.
    pub fn is_well_formed(self) -> bool {
        let mut rest = self.0;
        while let Some(escape) = memchr::memchr(b'\\', rest).and_then(|at| rest.get(at..)) {
            let Some((_, length)) = unescape(escape) else { return false };
            rest = escape.get(length..).unwrap_or_default();
        }
        str::from_utf8(self.0).is_ok()
    }

    /// The decoded bytes of a short text, such as a key or a type.
    #[inline(always)]
    pub fn word(self) -> Cow<'a, [u8]> {
        if ends(self.0).is_some_and(|[first, last]| backslashes(first) | backslashes(last) == 0) {
            return Cow::Borrowed(self.0);
        }
        self.unusual_word()
    }

    #[inline(never)]
    fn unusual_word(self) -> Cow<'a, [u8]> {
        if self.0.iter().all(|&byte| byte != b'\\') { Cow::Borrowed(self.0) } else { Cow::Owned(self.decode()) }
    }

    pub fn string(self) -> String {
        String::from_utf8_lossy_owned(self.decode())
    }

    /// An escape that stands for no character becomes U+FFFD.
    pub fn decode(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.0.len());
        let mut rest = self.0;
        while let Some((plain, escape)) = memchr::memchr(b'\\', rest).and_then(|at| rest.split_at_checked(at)) {
            out.extend_from_slice(plain);
            let (character, length) = unescape(escape).unwrap_or((char::REPLACEMENT_CHARACTER, 1));
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            rest = escape.get(length..).unwrap_or_default();
        }
        out.extend_from_slice(rest);
        out
    }
}

/// Two numbers that between them hold every byte of a word of 4 to 16, so that it can be judged without a loop.
#[inline(always)]
fn ends(word: &[u8]) -> Option<[u64; 2]> {
    match word.len() {
        ..8 => Some([word.first_chunk()?, word.last_chunk()?].map(|end| u32::from_le_bytes(*end).into())),
        8..=16 => Some([word.first_chunk()?, word.last_chunk()?].map(|end| u64::from_le_bytes(*end))),
        _ => None,
    }
}

/// Zero if none of the bytes is one.
#[inline(always)]
fn backslashes(bytes: u64) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    let differences = bytes ^ (ONES * b'\\' as u64);
    differences.wrapping_sub(ONES) & !differences & (ONES << 7)
}

/// The same as `==`, which in wasm compares byte by byte.
#[inline(always)]
pub(crate) fn same(word: &[u8], other: &[u8]) -> bool {
    word.len() == other.len() && ends(word).map_or_else(|| word == other, |own| Some(own) == ends(other))
}

fn unescape(escape: &[u8]) -> Option<(char, usize)> {
    let character = match *escape.get(1)? {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        _ => {
            let units = [Some(code_unit(escape)?), escape.get(6..).and_then(code_unit)];
            let character = char::decode_utf16(units.into_iter().flatten()).next()?;
            let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16()));
        }
    };
    Some((character, 2))
}

fn code_unit(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// Appends `plain` as the inside of a JSON string.
pub(crate) fn escape(plain: &[u8], out: &mut Vec<u8>) {
    let special = |byte: &u8| matches!(byte, b'"' | b'\\' | ..b' ');
    for run in plain.split_inclusive(special) {
        let Some((&last, before)) = run.split_last().filter(|(last, _)| special(last)) else {
            out.extend_from_slice(run);
            continue;
        };
        out.extend_from_slice(before);
        match last {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', last]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            _ => out.extend_from_slice(format!("\\u{last:04x}").as_bytes()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_a_word_of_any_length_counts() {
        for word in (0..40).map(|length| vec![b'a'; length]) {
            assert!(same(&word, &word) && !same(&word, &[&word[..], b"a"].concat()));
            for at in 0..word.len() {
                let mut other = word.clone();
                other[at] = b'\\';
                assert!(!same(&word, &other) && matches!(Text::new(&other).word(), Cow::Owned(_)), "{other:?}");
            }
        }
    }
}
