//! Edits to a JSON document that leave every other byte as it was.

use std::{cmp::Reverse, ops::Range};

use super::{Emit, Json, field, to_vec};

/// Places are named by slices of the document. An edit inside a place that another edit replaces has no effect.
pub(crate) struct Splice<'a> {
    document: &'a [u8],
    edits: Vec<(Range<usize>, Edit)>,
}

enum Edit {
    Write(Vec<u8>),
    /// Takes a neighbouring comma with it.
    RemoveEntry,
}

pub(crate) enum Piece {
    Kept(Range<usize>),
    New(Vec<u8>),
}

impl<'a> Splice<'a> {
    pub fn new(document: &'a [u8]) -> Self {
        Self { document, edits: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    fn edit(&mut self, place: &[u8], edit: Edit) {
        self.edits.extend(self.document.subslice_range(place).map(|place| (place.into(), edit)));
    }

    pub fn overwrite(&mut self, place: &[u8], bytes: Vec<u8>) {
        self.edit(place, Edit::Write(bytes));
    }

    pub fn replace(&mut self, old: Json<'_>, new: impl Emit) {
        if !old.raw().is_empty() {
            self.overwrite(old.raw(), to_vec(new));
        }
    }

    /// Removes an array's element, or an object's whole member.
    pub fn remove(&mut self, entry: &[u8]) {
        self.edit(entry, Edit::RemoveEntry);
    }

    pub fn remove_field(&mut self, object: Json<'_>, key: &str) {
        for member in object.members().filter(|member| *member.key.word() == *key.as_bytes()) {
            self.remove(member.whole);
        }
    }

    /// Adds a first member to an object. At least one of the object's own members must stay.
    pub fn insert(&mut self, object: Json<'_>, key: &str, value: impl Emit) {
        let mut member = Vec::with_capacity(64);
        field(&mut member, key, value);
        member.push(b',');
        if let Some(place) = object.raw().get(1..1) {
            self.overwrite(place, member);
        }
    }

    /// Replaces `old`, which is `object`'s value for `key`, or adds the member if it is absent.
    pub fn set(&mut self, object: Json<'_>, key: &str, old: Json<'_>, new: impl Emit) {
        if old.raw().is_empty() { self.insert(object, key, new) } else { self.replace(old, new) }
    }

    pub fn pieces(mut self, mut piece: impl FnMut(Piece)) {
        self.edits.sort_by_key(|(place, _)| (place.start, !place.is_empty(), Reverse(place.end)));
        let mut done = 0;
        for (mut place, edit) in self.edits {
            if place.start < done {
                continue;
            }
            if matches!(edit, Edit::RemoveEntry) {
                let before = self.document.get(done..place.start).unwrap_or_default().trim_ascii_end();
                let after = self.document.get(place.end..).unwrap_or_default().trim_ascii_start();
                if before.ends_with(b",") {
                    place.start = done + before.len() - 1;
                } else if after.starts_with(b",") {
                    place.end = self.document.len() - after.len() + 1;
                }
            }
            piece(Piece::Kept(done..place.start));
            if let Edit::Write(bytes) = edit {
                piece(Piece::New(bytes));
            }
            done = place.end;
        }
        piece(Piece::Kept(done..self.document.len()));
    }

    pub fn apply(self) -> Vec<u8> {
        let document = self.document;
        let mut out = Vec::with_capacity(document.len() + 64);
        self.pieces(|piece| match piece {
            Piece::Kept(range) => out.extend_from_slice(document.get(range).unwrap_or_default()),
            Piece::New(bytes) => out.extend_from_slice(&bytes),
        });
        out
    }
}
