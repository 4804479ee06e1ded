//! Undoes `content-encoding`, under a limit on the decoded size.

use std::io::{self, Read, Write};

use flate2::{bufread, write};
use ruzstd::decoding::StreamingDecoder;

use crate::ApiError;

/// Codings may be stacked, but each one costs a full pass.
const MAX_CODINGS: usize = 2;
/// What HTTP requires a zstd decoder to accept.
const MIN_ZSTD_WINDOW: usize = 8 << 20;

/// Decodes a whole body: 415 for an unknown coding, 400 if it is corrupt, and 413 past `limit`.
pub fn decode_body(mut body: Vec<u8>, content_encoding: &str, limit: usize) -> Result<Vec<u8>, ApiError> {
    for (applied, coding) in codings(content_encoding).enumerate() {
        let mut out = Bounded { bytes: Vec::new(), limit };
        let decoded = match coding.to_ascii_lowercase().as_str() {
            _ if applied >= MAX_CODINGS => return Err(unsupported(content_encoding)),
            "gzip" | "x-gzip" => out.fill(bufread::MultiGzDecoder::new(body.as_slice())),
            "deflate" if has_zlib_header(&body) => out.fill(bufread::ZlibDecoder::new(body.as_slice())),
            "deflate" => out.fill(bufread::DeflateDecoder::new(body.as_slice())),
            "zstd" => unzstd(&body, &mut out),
            "br" => unbrotli(&body, &mut out),
            _ => return Err(unsupported(content_encoding)),
        };
        decoded.map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => too_large(limit),
            _ => ApiError::new(400, "invalid_encoding", format!("the body is not valid {coding}")),
        })?;
        body = out.bytes;
        body.shrink_to_fit();
    }
    if body.len() > limit { Err(too_large(limit)) } else { Ok(body) }
}

/// The codings to undo, outermost first.
fn codings(header: &str) -> impl Iterator<Item = &str> {
    header.rsplit(',').map(str::trim).filter(|coding| !coding.is_empty() && !coding.eq_ignore_ascii_case("identity"))
}

fn unsupported(header: &str) -> ApiError {
    let message = format!("content-encoding {header:?} is not supported; use one of gzip, deflate, zstd or br");
    ApiError::new(415, "unsupported_encoding", message)
}

fn too_large(limit: usize) -> ApiError {
    ApiError::new(413, "request_too_large", format!("the decoded body is larger than the limit of {} MiB", limit >> 20))
}

/// Senders disagree on whether `deflate` has the zlib wrapper.
fn has_zlib_header(body: &[u8]) -> bool {
    matches!(*body, [method, flags, ..] if method & 0x0F == 8 && u16::from_be_bytes([method, flags]) % 31 == 0)
}

fn unzstd(mut body: &[u8], out: &mut Bounded) -> io::Result<()> {
    while !body.is_empty() {
        // The decoder keeps a whole window before it yields anything, so the window counts towards the limit.
        let window = out.limit.max(MIN_ZSTD_WINDOW) as u64;
        out.fill(StreamingDecoder::new_with_max_window_size(&mut body, window).map_err(io::Error::other)?)?;
    }
    Ok(())
}

fn unbrotli(body: &[u8], out: &mut Bounded) -> io::Result<()> {
    // This header asks for a window of up to 1 GiB, an extension that HTTP's `br` does not have.
    if body.first().is_some_and(|first| first & 0x7F == 0x11) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    out.fill(brotli_decompressor::Decompressor::new(body, 8192))
}

pub(crate) struct Bounded {
    bytes: Vec<u8>,
    limit: usize,
}

impl Bounded {
    fn fill(&mut self, mut decoder: impl Read) -> io::Result<()> {
        io::copy(&mut decoder, self).map(drop)
    }
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len().saturating_add(bytes.len()) > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Decodes a reply that a provider compressed although it was asked not to.
pub(crate) enum Inflater {
    /// One decoder lasts the whole reply, so a compressed stream still flows.
    Gzip(Box<write::MultiGzDecoder<Bounded>>),
    /// Other codings are decoded at the end.
    Whole { coding: String, held: Bounded },
}

impl Inflater {
    pub fn new(content_encoding: &str, limit: usize) -> Option<Self> {
        codings(content_encoding).next()?;
        let held = Bounded { bytes: Vec::new(), limit };
        Some(if content_encoding.trim().eq_ignore_ascii_case("gzip") {
            Self::Gzip(Box::new(write::MultiGzDecoder::new(held)))
        } else {
            Self::Whole { coding: content_encoding.to_owned(), held }
        })
    }

    pub fn feed(&mut self, chunk: &[u8], end: bool) -> Option<Vec<u8>> {
        match self {
            Self::Gzip(decoder) => {
                decoder.write_all(chunk).and_then(|()| decoder.flush()).ok()?;
                Some(std::mem::take(&mut decoder.get_mut().bytes))
            }
            Self::Whole { coding, held } => {
                held.write_all(chunk).ok()?;
                if end {
                    decode_body(std::mem::take(&mut held.bytes), coding, held.limit).ok()
                } else {
                    Some(Vec::new())
                }
            }
        }
    }

    pub fn held(&self) -> usize {
        match self {
            Self::Gzip(_) => 0,
            Self::Whole { held, .. } => held.bytes.len(),
        }
    }
}
