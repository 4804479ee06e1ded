//! Writes JSON straight into a buffer, from values that may be raw slices.

use super::{Json, Text, escape};

pub(crate) const NULL: Json<'static> = Json::new(b"null");

pub(crate) trait Emit {
    fn emit(self, out: &mut Vec<u8>);

    /// An absent value leaves out the field or element that would hold it.
    fn is_absent(&self) -> bool {
        false
    }
}

/// An object: `obj! { "type": "text", "text": text }`. A last entry `..fields` is a closure that writes more fields.
macro_rules! obj {
    ($($key:literal : $value:expr),* $(, ..$rest:expr)? $(,)?) => {
        $crate::json::with(|out: &mut Vec<u8>| {
            out.push(b'{');
            $($crate::json::after(out, concat!(",\"", $key, "\":"), $value);)*
            $($crate::json::Emit::emit($crate::json::with($rest), out);)?
            out.push(b'}');
        })
    };
}
pub(crate) use obj;

pub(crate) fn to_vec(value: impl Emit) -> Vec<u8> {
    let mut out = Vec::with_capacity(64);
    value.emit(&mut out);
    out
}

/// Writes one member of the object that is open in `out`.
#[inline]
pub(crate) fn field(out: &mut Vec<u8>, key: &str, value: impl Emit) {
    if !value.is_absent() {
        write_key(out, key);
        value.emit(out);
    }
}

/// The same, where `lead` is a comma, the quoted key and a colon.
#[inline]
pub(crate) fn after(out: &mut Vec<u8>, lead: &str, value: impl Emit) {
    if !value.is_absent() {
        write_lead(out, lead);
        value.emit(out);
    }
}

#[inline(never)]
fn write_lead(out: &mut Vec<u8>, lead: &str) {
    out.extend_from_slice(lead.as_bytes().get(usize::from(out.last() == Some(&b'{'))..).unwrap_or_default());
}

fn write_key(out: &mut Vec<u8>, key: &str) {
    separate(out);
    out.push(b'"');
    out.extend_from_slice(key.as_bytes());
    out.extend_from_slice(b"\":");
}

/// Writes one element of the array that is open in `out`.
pub(crate) fn item(out: &mut Vec<u8>, value: impl Emit) {
    if !value.is_absent() {
        separate(out);
        value.emit(out);
    }
}

fn separate(out: &mut Vec<u8>) {
    if !matches!(out.last(), None | Some(b'{' | b'[')) {
        out.push(b',');
    }
}

/// An array whose elements `items` writes with [`item`].
pub(crate) fn list(items: impl FnOnce(&mut Vec<u8>)) -> impl Emit {
    with(|out| {
        out.push(b'[');
        items(out);
        out.push(b']');
    })
}

pub(crate) fn with(write: impl FnOnce(&mut Vec<u8>)) -> impl Emit {
    struct With<F>(F);
    impl<F: FnOnce(&mut Vec<u8>)> Emit for With<F> {
        fn emit(self, out: &mut Vec<u8>) {
            (self.0)(out);
        }
    }
    With(write)
}

impl Emit for Json<'_> {
    fn emit(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.raw());
    }

    fn is_absent(&self) -> bool {
        self.raw().is_empty()
    }
}

impl Emit for Text<'_> {
    fn emit(self, out: &mut Vec<u8>) {
        [self].emit(out);
    }
}

/// Several texts as one string.
impl<const N: usize> Emit for [Text<'_>; N] {
    fn emit(self, out: &mut Vec<u8>) {
        out.push(b'"');
        self.iter().for_each(|text| out.extend_from_slice(text.escaped()));
        out.push(b'"');
    }
}

impl Emit for &str {
    fn emit(self, out: &mut Vec<u8>) {
        out.push(b'"');
        escape(self.as_bytes(), out);
        out.push(b'"');
    }
}

impl Emit for u64 {
    fn emit(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.format_into(&mut core::fmt::NumBuffer::new()).as_bytes());
    }
}

impl Emit for bool {
    fn emit(self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self { b"true" } else { b"false" });
    }
}

impl<T: Emit> Emit for Option<T> {
    fn emit(self, out: &mut Vec<u8>) {
        if let Some(value) = self {
            value.emit(out);
        }
    }

    fn is_absent(&self) -> bool {
        self.as_ref().is_none_or(Emit::is_absent)
    }
}
