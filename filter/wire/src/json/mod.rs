//! JSON read and written in place. Values are slices of the original bytes, and no tree is ever built.

mod cursor;
mod emit;
mod quote;
mod splice;
mod text;
mod value;

pub(crate) use cursor::{Cursor, Fault, MAX_DEPTH, MAX_ITEMS};
pub(crate) use emit::{Emit, NULL, after, field, item, list, obj, to_vec, with};
pub(crate) use splice::{Piece, Splice};
pub(crate) use text::{Text, escape};
pub(crate) use value::{Json, Member};
