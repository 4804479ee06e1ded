//! Server-sent events: framing on bytes, for any split of them, and writing.

use std::borrow::Cow;

use crate::json::Emit;

pub(crate) const MAX_EVENT: usize = 16 << 20;

pub(crate) struct EventTooLarge;

/// Cuts a byte stream into events. It copies only an event that is not whole within one chunk.
#[derive(Default)]
pub(crate) struct Framer {
    partial: Vec<u8>,
    /// How far `partial` has been searched, and where its last line starts.
    searched: usize,
    line: usize,
}

impl Framer {
    pub fn held(&self) -> usize {
        self.partial.len()
    }

    /// Calls `event` with each whole event, including its blank line.
    pub fn feed(&mut self, chunk: &[u8], mut event: impl FnMut(&[u8])) -> Result<(), EventTooLarge> {
        if self.partial.is_empty() {
            let used = self.cut(chunk, &mut event)?;
            self.partial.extend_from_slice(chunk.get(used..).unwrap_or_default());
        } else {
            let mut bytes = std::mem::take(&mut self.partial);
            bytes.extend_from_slice(chunk);
            let used = self.cut(&bytes, &mut event)?;
            self.partial = if used == 0 { bytes } else { bytes.get(used..).unwrap_or_default().to_vec() };
        }
        if self.partial.len() > MAX_EVENT { Err(EventTooLarge) } else { Ok(()) }
    }

    /// What follows the last blank line.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(self).partial
    }

    fn cut(&mut self, bytes: &[u8], event: &mut impl FnMut(&[u8])) -> Result<usize, EventTooLarge> {
        let (mut start, mut line, mut at) = (0, self.line, self.searched);
        loop {
            let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'\n', b'\r', rest)) else {
                at = bytes.len();
                break;
            };
            let line_end = at + found;
            at = match bytes.get(line_end..) {
                // Only the next byte tells whether this is CR or CRLF.
                Some([b'\r']) => {
                    at = line_end;
                    break;
                }
                Some([b'\r', b'\n', ..]) => line_end + 2,
                _ => line_end + 1,
            };
            if line_end == line {
                if at - start > MAX_EVENT {
                    return Err(EventTooLarge);
                }
                event(bytes.get(start..at).unwrap_or_default());
                start = at;
            }
            line = at;
        }
        (self.line, self.searched) = (line - start, at - start);
        Ok(start)
    }
}

#[derive(Default)]
pub(crate) struct Frame<'a> {
    pub name: &'a [u8],
    /// Empty for a comment.
    pub data: Cow<'a, [u8]>,
}

impl<'a> Frame<'a> {
    pub fn parse(event: &'a [u8]) -> Self {
        let mut frame = Self::default();
        let mut rest = event.trim_prefix(b"\xEF\xBB\xBF");
        while !rest.is_empty() {
            let end = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let line = rest.get(..end).unwrap_or_default();
            rest = rest.get(end + 1..).unwrap_or_default();
            if let Some(name) = line.strip_prefix(b"event:") {
                frame.name = name.trim_ascii();
            } else if let Some(data) = line.strip_prefix(b"data:") {
                frame.add(data.trim_ascii());
            } else if let Some(data) = line.strip_prefix(b"error:") {
                // Older llama.cpp builds report a failure in a field of its own.
                frame.name = b"error";
                frame.add(data.trim_ascii());
            }
        }
        frame
    }

    /// Lines are joined with a space, which means the same in JSON and keeps the data on one line.
    fn add(&mut self, line: &'a [u8]) {
        if self.data.is_empty() {
            self.data = Cow::Borrowed(line);
        } else {
            self.data.to_mut().push(b' ');
            self.data.to_mut().extend_from_slice(line);
        }
    }
}

/// Writes one event. An empty `name` writes the data line alone.
pub(crate) fn write(out: &mut Vec<u8>, name: &str, data: impl Emit) {
    if !name.is_empty() {
        out.extend_from_slice(b"event: ");
        out.extend_from_slice(name.as_bytes());
        out.push(b'\n');
    }
    out.extend_from_slice(b"data: ");
    data.emit(out);
    out.extend_from_slice(b"\n\n");
}

/// Writes an event that names its type both in the `event` line and in its data.
macro_rules! typed {
    ($out:expr, $name:expr $(, $($fields:tt)+)?) => {
        $crate::sse::write($out, $name, $crate::json::obj! { "type": $name $(, $($fields)+)? })
    };
}
pub(crate) use typed;
