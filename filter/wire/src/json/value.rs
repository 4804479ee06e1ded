//! One JSON value, as a slice. Looking inside it reads the slice again.

use std::{borrow::Cow, iter};

use super::{Cursor, Fault, MAX_ITEMS, Text, text::same};

/// The empty slice is a value that is absent. Asking a value for what it does not hold gives absent values too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Json<'a>(&'a [u8]);

#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub key: Text<'a>,
    pub value: Json<'a>,
    /// From the key's opening quote to the end of the value.
    pub whole: &'a [u8],
}

impl<'a> Json<'a> {
    pub const fn new(raw: &'a [u8]) -> Self {
        Self(raw)
    }

    pub fn parse(bytes: &'a [u8]) -> Result<Self, Fault> {
        let mut cursor = Cursor::new(bytes);
        let value = cursor.value()?;
        cursor.finish().map(|()| value)
    }

    /// An object that came inside a string, and is to go out as JSON. No other reader has checked its own strings.
    pub fn embedded(bytes: &'a [u8]) -> Option<Self> {
        Self::parse(bytes).ok().filter(|json| json.is_object() && Text::new(json.0).is_well_formed())
    }

    pub fn raw(self) -> &'a [u8] {
        self.0
    }

    /// Neither absent nor null.
    pub fn is_set(self) -> bool {
        !matches!(self.0.first(), None | Some(b'n'))
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    pub fn is_object(self) -> bool {
        self.0.first() == Some(&b'{')
    }

    pub fn is_array(self) -> bool {
        self.0.first() == Some(&b'[')
    }

    pub fn has_items(self) -> bool {
        Cursor::new(self.0).enter(b'[', b']') == Ok(true)
    }

    pub fn has_members(self) -> bool {
        Cursor::new(self.0).enter(b'{', b'}') == Ok(true)
    }

    /// Counts at every depth, unless the value is too short to have that many.
    pub fn has_too_many_items(self) -> bool {
        let mut cursor = Cursor::new(self.0);
        self.0.len() > 2 * MAX_ITEMS as usize && cursor.skip().is_ok() && cursor.items > MAX_ITEMS
    }

    pub fn as_text(self) -> Option<Text<'a>> {
        self.0.strip_circumfix(b"\"", b"\"").map(Text::new)
    }

    /// Empty unless this is a string.
    pub fn text(self) -> Text<'a> {
        self.as_text().unwrap_or_default()
    }

    pub fn word(self) -> Cow<'a, [u8]> {
        self.text().word()
    }

    pub fn is(self, word: &str) -> bool {
        *self.word() == *word.as_bytes()
    }

    pub fn string(self) -> Option<String> {
        self.as_text().map(Text::string)
    }

    pub fn boolean(self) -> Option<bool> {
        match self.0 {
            b"true" => Some(true),
            b"false" => Some(false),
            _ => None,
        }
    }

    pub fn number(self) -> Option<f64> {
        self.0.first().filter(|first| matches!(first, b'-' | b'0'..=b'9'))?;
        str::from_utf8(self.0).ok()?.parse().ok()
    }

    /// A number that is not negative, rounded down.
    pub fn count(self) -> Option<u64> {
        let digit = |byte: &u8| char::from(*byte).to_digit(10).map(u64::from);
        let whole = self.0.iter().try_fold(0u64, |count, byte| count.checked_mul(10)?.checked_add(digit(byte)?));
        whole.filter(|_| self.is_set()).or_else(|| self.number().filter(|it| *it >= 0.0).map(|it| it as u64))
    }

    /// Picks fields from a whole document that has not been checked yet, and checks it in the same pass.
    pub fn read<const N: usize>(self, keys: [&str; N]) -> Result<[Self; N], Fault> {
        let mut values = [Self::default(); N];
        self.read_into(&keys, &mut values).map(|()| values)
    }

    #[inline(never)]
    fn read_into(self, keys: &[&str], values: &mut [Self]) -> Result<(), Fault> {
        let mut cursor = Cursor::new(self.0);
        pick(&mut cursor, keys, values)?;
        cursor.finish()
    }

    pub fn fields<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let absent = [Self::default(); N];
        if self.is_object() { self.read(keys).unwrap_or(absent) } else { absent }
    }

    pub fn get(self, key: &str) -> Self {
        let [value] = self.fields([key]);
        value
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let mut entries = Entries::new(self, b'[', b']');
        iter::from_fn(move || entries.item())
    }

    /// Each element of an array with the chosen fields of it, in one pass.
    pub fn records<const N: usize>(self, keys: [&'static str; N]) -> impl Iterator<Item = (Self, [Self; N])> {
        let mut entries = self.is_array().then(|| Entries::new(self, b'[', b']'));
        iter::from_fn(move || {
            let entries = entries.as_mut().filter(|entries| entries.more)?;
            let mut values = [Self::default(); N];
            entries.record(&keys, &mut values).map(|record| (record, values))
        })
    }

    pub fn members(self) -> impl Iterator<Item = Member<'a>> {
        let mut entries = Entries::new(self, b'{', b'}');
        iter::from_fn(move || entries.member())
    }
}

/// Steps through an array or an object. Any other value has no entries.
struct Entries<'a> {
    cursor: Cursor<'a>,
    close: u8,
    more: bool,
}

impl<'a> Entries<'a> {
    #[inline(never)]
    fn new(value: Json<'a>, open: u8, close: u8) -> Self {
        let mut cursor = Cursor::new(value.0);
        Self { more: cursor.enter(open, close) == Ok(true), cursor, close }
    }

    #[inline(always)]
    fn next<T>(&mut self, entry: impl FnOnce(&mut Cursor<'a>) -> Result<T, Fault>) -> Option<T> {
        let next = self.more.then(|| entry(&mut self.cursor).ok()).flatten();
        self.more = next.is_some() && self.cursor.more(self.close) == Ok(true);
        next
    }

    #[inline(never)]
    fn item(&mut self) -> Option<Json<'a>> {
        self.next(Cursor::value)
    }

    #[inline(never)]
    fn record(&mut self, keys: &[&str], values: &mut [Json<'a>]) -> Option<Json<'a>> {
        self.next(|cursor| {
            let start = cursor.start();
            if cursor.peek() == b'{' { pick(cursor, keys, values) } else { cursor.skip() }?;
            Ok(cursor.since(start))
        })
    }

    #[inline(never)]
    fn member(&mut self) -> Option<Member<'a>> {
        self.next(|cursor| {
            let start = cursor.start();
            let (key, value) = (cursor.key()?, cursor.value()?);
            Ok(Member { key, value, whole: cursor.since(start).raw() })
        })
    }
}

/// Of two members with one key, the later counts, as in most parsers.
#[inline(never)]
fn pick<'a>(cursor: &mut Cursor<'a>, keys: &[&str], values: &mut [Json<'a>]) -> Result<(), Fault> {
    cursor.object(|cursor, key| {
        let value = cursor.value()?;
        if let Some((_, slot)) = keys.iter().zip(values.iter_mut()).find(|(wanted, _)| same(wanted.as_bytes(), key)) {
            *slot = value;
        }
        Ok(())
    })
}
