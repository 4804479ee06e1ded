//! Tool-call ids and tool names, fitted to what a provider accepts. The same input always gives the same output.

use std::borrow::Cow;

use crate::json::Text;
use crate::{Dialect, Target, Wire};

/// The longest call id that every provider accepts.
pub(crate) const SHORT_ID: usize = 40;

/// FNV-1a, which is the same in every build, so prefixes stay cacheable across upgrades.
pub fn hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xCBF2_9CE4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3))
}

fn is_plain(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

/// At most `limit` letters, digits, `_` and `-`. What had to change ends in a hash of the original.
pub(crate) fn plain(word: &[u8], limit: usize) -> Cow<'_, [u8]> {
    if (1..=limit).contains(&word.len()) && word.iter().all(is_plain) {
        Cow::Borrowed(word)
    } else {
        hashed(word, word, limit)
    }
}

pub(crate) fn hashed(word: &[u8], identity: &[u8], limit: usize) -> Cow<'static, [u8]> {
    let suffix = format!("_{:012x}", hash(identity) >> 16);
    let head = word.iter().map(|byte| if is_plain(byte) { *byte } else { b'_' });
    head.take(limit.saturating_sub(suffix.len())).chain(suffix.bytes()).collect()
}

pub(crate) fn call_id<'a>(id: Text<'a>, target: &Target<'_>) -> Cow<'a, [u8]> {
    let id = id.escaped();
    match (target.wire, target.dialect) {
        (Wire::Chat, Dialect::Mistral) if id.len() != 9 || !id.iter().all(u8::is_ascii_alphanumeric) => {
            format!("{:09x}", hash(id) >> 28).into_bytes().into()
        }
        (Wire::Chat, Dialect::OpenAi | Dialect::Azure | Dialect::Copilot) if id.len() > SHORT_ID => plain(id, SHORT_ID),
        (Wire::Chat, _) => id.into(),
        (Wire::Responses | Wire::Messages, _) => plain(id, 64),
    }
}
