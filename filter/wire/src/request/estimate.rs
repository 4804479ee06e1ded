//! Token counts without a tokenizer.

use super::Request;
use crate::json::{Cursor, Fault, Text};

/// About what a screenshot or a page costs.
const PER_ATTACHMENT: u64 = 1500;

pub(super) fn from_size(request: &Request) -> u64 {
    let text = request.body.len().saturating_sub(request.outline.opaque_bytes);
    (text as u64).div_ceil(4) + request.outline.attachments * PER_ATTACHMENT
}

pub(super) fn tokens(request: &Request) -> u64 {
    let prompt = ["system", "instructions", "messages", "input", "tools"].map(|key| request.get(key));
    let text: u64 = prompt.iter().filter_map(|part| in_value(&mut Cursor::new(part.raw())).ok()).sum();
    text + request.outline.attachments * PER_ATTACHMENT
}

fn in_value(cursor: &mut Cursor<'_>) -> Result<u64, Fault> {
    let mut total = 0;
    match cursor.peek() {
        b'{' => cursor.object(|cursor, key| {
            let opaque = matches!(key, b"data" | b"file_data" | b"signature" | b"encrypted_content" | b"cache_control");
            if opaque { cursor.skip() } else { in_value(cursor).map(|tokens| total += tokens + 1) }
        })?,
        b'[' => cursor.array(|cursor| in_value(cursor).map(|tokens| total += tokens))?,
        b'"' => total = in_text(cursor.string()?),
        _ => total = cursor.skip().map(|()| 1)?,
    }
    Ok(total)
}

/// Tokenizers cut text into runs of one kind of character, and long runs into pieces.
fn in_text(text: Text<'_>) -> u64 {
    if text.escaped().starts_with(b"data:") && text.escaped().iter().take(128).any(|&byte| byte == b';') {
        return 0;
    }
    let bytes_per_token = |byte: &u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' => 6,
        b' ' | b'\n' | b'\r' | b'\t' => 8,
        b'0'..=b'9' | 0x80.. => 3,
        _ => 2,
    };
    let text = text.decode();
    let runs = text.chunk_by(|a, b| bytes_per_token(a) == bytes_per_token(b)).filter(|run| *run != b" ");
    runs.map(|run| run.len().div_ceil(run.first().map_or(1, bytes_per_token)) as u64).sum()
}
