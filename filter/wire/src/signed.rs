//! Signed reasoning returns only to the account that issued it.
//!
//! On its way to a caller, each signature gets a tag: a marker, its kind and its issuer. The router keeps no record;
//! the tag that the caller echoes says all there is to know.

use std::sync::LazyLock;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use memchr::memmem::Finder;

use crate::json::{Json, Text};
use crate::{Target, Wire};

const MARKER: &[u8] = b"tnsig1";
static MARKERS: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(MARKER));

/// Google documents this in place of a signature, for a call that another model made.
pub(crate) fn unsigned_gemini_call() -> Vec<u8> {
    br#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#.to_vec()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    /// The field's own value follows, as the provider wrote it.
    InPlace = b's',
    /// A whole thinking block of a Messages provider follows, in base64.
    Block = b'm',
    /// A whole reasoning item of a Responses provider follows, in base64.
    Item = b'r',
    /// The `extra_content` of a Gemini tool call follows, in base64.
    CallSignature = b'g',
    /// Nothing follows: the reasoning is the visible text, which no one signed.
    Unsigned = b'p',
}

impl Kind {
    const ALL: [Self; 5] = [Self::InPlace, Self::Block, Self::Item, Self::CallSignature, Self::Unsigned];

    fn carried_from(wire: Wire) -> Self {
        match wire {
            Wire::Chat => Self::CallSignature,
            Wire::Responses => Self::Item,
            Wire::Messages => Self::Block,
        }
    }
}

pub(crate) fn tag(kind: Kind, issuer: &str) -> Vec<u8> {
    [MARKER, &[kind as u8], issuer.as_bytes(), b"_"].concat()
}

/// Packs a provider's own JSON into letters that any id or signature field can hold.
pub(crate) fn carry(from: Wire, issuer: &str, native: &[u8]) -> Vec<u8> {
    let mut token = tag(Kind::carried_from(from), issuer);
    token.extend_from_slice(URL_SAFE_NO_PAD.encode(native).as_bytes());
    token
}

#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    issuer: &'a [u8],
    pub tag: &'a [u8],
    payload: &'a [u8],
}

impl<'a> Token<'a> {
    pub fn parse(text: Text<'a>) -> Option<Self> {
        let (&letter, rest) = text.escaped().strip_prefix(MARKER)?.split_first()?;
        let kind = Kind::ALL.into_iter().find(|kind| *kind as u8 == letter)?;
        let issuer = rest.get(..memchr::memchr(b'_', rest)?)?;
        let (tag, payload) = text.escaped().split_at_checked(MARKER.len() + issuer.len() + 2)?;
        Some(Self { kind, issuer, tag, payload })
    }

    pub fn is_from(&self, target: &Target<'_>) -> bool {
        self.issuer == target.issuer.as_bytes()
    }

    /// The JSON object that was carried, if `target` issued it on the wire that it now speaks.
    pub fn unpack(&self, target: &Target<'_>) -> Option<Vec<u8>> {
        if !self.is_from(target) || self.kind != Kind::carried_from(target.wire) {
            return None;
        }
        let native = URL_SAFE_NO_PAD.decode(self.payload).ok()?;
        Json::embedded(&native).is_some_and(|json| json.raw().len() == native.len()).then_some(native)
    }
}

/// Splits a Chat tool-call id into the provider's own id and the tokens that ride behind it.
pub(crate) fn split_id(id: Text<'_>) -> (Text<'_>, impl Iterator<Item = Token<'_>>) {
    let mut rest = id.escaped();
    let mut next = move |skip: usize| {
        let found = rest.get(skip..).and_then(|tail| MARKERS.find(tail));
        let (head, tail) = rest.split_at_checked(found.map_or(rest.len(), |at| at + skip)).unwrap_or_default();
        rest = tail;
        Text::new(head)
    };
    (next(0), std::iter::from_fn(move || Token::parse(next(1))))
}
