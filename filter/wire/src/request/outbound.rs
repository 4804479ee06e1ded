//! The body of one attempt: new bytes, and ranges of the original.

use super::Request;
use crate::json::{Piece, Splice};

/// Handing a piece to the host costs about as much as copying this many bytes.
const WORTH_A_PIECE: usize = 4096;

pub struct Outbound {
    pieces: Vec<Piece>,
    len: usize,
}

impl Outbound {
    pub(crate) fn spliced(request: &Request, splice: Splice<'_>) -> Self {
        let mut body = Self { pieces: Vec::new(), len: 0 };
        splice.pieces(|piece| match piece {
            Piece::Kept(range) if range.len() >= WORTH_A_PIECE => {
                body.len += range.len();
                body.pieces.push(Piece::Kept(range));
            }
            Piece::Kept(range) => body.copy(request.slice(&range)),
            Piece::New(bytes) => body.copy(&bytes),
        });
        body
    }

    fn copy(&mut self, bytes: &[u8]) {
        self.len += bytes.len();
        match self.pieces.last_mut() {
            _ if bytes.is_empty() => {}
            Some(Piece::New(last)) => last.extend_from_slice(bytes),
            _ => {
                let mut piece = Vec::with_capacity(bytes.len().max(256));
                piece.extend_from_slice(bytes);
                self.pieces.push(Piece::New(piece));
            }
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn pieces<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = &'a [u8]> {
        self.pieces.iter().map(|piece| match piece {
            Piece::Kept(range) => request.slice(range),
            Piece::New(bytes) => bytes,
        })
    }
}

impl From<Vec<u8>> for Outbound {
    fn from(bytes: Vec<u8>) -> Self {
        Self { len: bytes.len(), pieces: vec![Piece::New(bytes)] }
    }
}
