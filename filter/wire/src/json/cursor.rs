//! A forward-only reader that checks JSON's grammar as it goes.

use super::{Json, Text, quote::Quotes};

pub(crate) const MAX_DEPTH: u32 = 256;
/// An item of three bytes can take a hundred to note and translate, so a document's size alone bounds no memory.
pub(crate) const MAX_ITEMS: u32 = 250_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Syntax { at: usize },
    TooDeep,
}

/// Escapes and UTF-8 inside strings are not checked: whoever decodes the text does that.
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    depth: u32,
    quotes: Quotes,
    /// The elements of arrays that it has passed, at any depth.
    pub items: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let at = if bytes.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 };
        Self { bytes, at, depth: 0, quotes: Quotes::default(), items: 0 }
    }

    /// Skips white space and returns the next byte, or zero at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        match self.bytes.get(self.at) {
            Some(&byte) if byte > b' ' => byte,
            _ => self.peek_past_space(),
        }
    }

    #[inline(never)]
    fn peek_past_space(&mut self) -> u8 {
        loop {
            match self.bytes.get(self.at) {
                Some(&byte) if byte > b' ' => return byte,
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.at += 1,
                _ => return 0,
            }
        }
    }

    /// Where the next token starts.
    #[inline(always)]
    pub fn start(&mut self) -> usize {
        self.peek();
        self.at
    }

    /// Where the last token ended.
    pub fn position(&self) -> usize {
        self.at
    }

    #[inline(always)]
    pub fn since(&self, start: usize) -> Json<'a> {
        Json::new(self.bytes.get(start..self.at).unwrap_or_default())
    }

    pub fn finish(&mut self) -> Result<(), Fault> {
        if self.start() == self.bytes.len() { Ok(()) } else { Err(self.fault()) }
    }

    fn fault(&self) -> Fault {
        Fault::Syntax { at: self.at }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> Result<(), Fault> {
        if self.bytes.get(self.at) != Some(&byte) && self.peek_past_space() != byte {
            return Err(self.fault());
        }
        self.at += 1;
        Ok(())
    }

    /// Steps into an object or array, and says whether it has a first entry.
    #[inline(always)]
    pub fn enter(&mut self, open: u8, close: u8) -> Result<bool, Fault> {
        self.take(open)?;
        if self.depth >= MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        let empty = self.peek() == close;
        if empty {
            self.at += 1;
        } else {
            self.depth += 1;
        }
        Ok(!empty)
    }

    /// After an entry: says whether another follows, and steps out if not.
    #[inline(always)]
    pub fn more(&mut self, close: u8) -> Result<bool, Fault> {
        let more = match self.peek() {
            b',' => true,
            next if next == close => false,
            _ => return Err(self.fault()),
        };
        (self.at, self.depth) = (self.at + 1, self.depth.saturating_sub(u32::from(!more)));
        Ok(more)
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<Text<'a>, Fault> {
        self.take(b'"')?;
        self.rest_of_string()
    }

    #[inline(always)]
    fn rest_of_string(&mut self) -> Result<Text<'a>, Fault> {
        let start = self.at;
        let end = self.quotes.closing(self.bytes, start).ok_or(Fault::Syntax { at: start })?;
        self.at = end + 1;
        Ok(Text::new(self.bytes.get(start..end).unwrap_or_default()))
    }

    #[inline(always)]
    pub fn key(&mut self) -> Result<Text<'a>, Fault> {
        let key = self.string()?;
        self.take(b':')?;
        Ok(key)
    }

    /// Calls `member` with each key, unescaped. It must consume the value.
    #[inline(always)]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &[u8]) -> Result<(), Fault>) -> Result<(), Fault> {
        let mut more = self.enter(b'{', b'}')?;
        while more {
            let key = self.key()?;
            member(self, &key.word())?;
            more = self.more(b'}')?;
        }
        Ok(())
    }

    /// Calls `item` at each element. It must consume the value.
    #[inline(always)]
    pub fn array(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        let mut more = self.enter(b'[', b']')?;
        while more {
            item(self)?;
            self.items += 1;
            more = self.more(b']')?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn value(&mut self) -> Result<Json<'a>, Fault> {
        let (first, start) = (self.peek(), self.at);
        self.skip_from(first)?;
        Ok(self.since(start))
    }

    #[inline(always)]
    pub fn skip(&mut self) -> Result<(), Fault> {
        let first = self.peek();
        self.skip_from(first)
    }

    #[inline(always)]
    fn skip_from(&mut self, first: u8) -> Result<(), Fault> {
        if first != b'"' {
            return self.skip_other(first);
        }
        self.at += 1;
        self.rest_of_string().map(drop)
    }

    fn skip_other(&mut self, first: u8) -> Result<(), Fault> {
        match first {
            b'{' => {
                let mut more = self.enter(b'{', b'}')?;
                while more {
                    self.key()?;
                    self.skip()?;
                    more = self.more(b'}')?;
                }
                Ok(())
            }
            b'[' => self.array(Self::skip),
            b't' => self.literal(b"true"),
            b'f' => self.literal(b"false"),
            b'n' => self.literal(b"null"),
            _ => self.number(),
        }
    }

    fn literal<const N: usize>(&mut self, word: &[u8; N]) -> Result<(), Fault> {
        if self.bytes.get(self.at..).and_then(<[u8]>::first_chunk) != Some(word) {
            return Err(self.fault());
        }
        self.at += N;
        Ok(())
    }

    #[inline(never)]
    fn number(&mut self) -> Result<(), Fault> {
        self.accept(|byte| byte == b'-');
        if !self.accept(|byte| byte == b'0') {
            self.digits()?;
        }
        if self.accept(|byte| byte == b'.') {
            self.digits()?;
        }
        if self.accept(|byte| matches!(byte, b'e' | b'E')) {
            self.accept(|byte| matches!(byte, b'+' | b'-'));
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<(), Fault> {
        let start = self.at;
        while self.accept(|byte| byte.is_ascii_digit()) {}
        if self.at > start { Ok(()) } else { Err(self.fault()) }
    }

    #[inline(always)]
    fn accept(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let found = self.bytes.get(self.at).is_some_and(|&byte| wanted(byte));
        self.at += usize::from(found);
        found
    }
}
