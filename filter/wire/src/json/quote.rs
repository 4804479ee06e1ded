//! Finds the end of a JSON string. Nearly every byte of a request passes through here.

const WIDTH: usize = 64;

/// Searches one document, from its start to its end.
///
/// A candidate is a control character, or a quote that does not follow exactly one backslash. Source code is full of
/// `\"`, and the search does not stop for it.
#[derive(Clone, Copy, Default)]
pub(super) struct Quotes {
    /// The last block that was judged. Most strings are keys and short words, and several end within one.
    start: usize,
    candidates: u64,
}

impl Quotes {
    /// The index of the quote that closes the string whose text starts at `start`.
    /// `None` if there is none, or if the text holds a control character.
    #[inline(always)]
    pub fn closing(&mut self, bytes: &[u8], start: usize) -> Option<usize> {
        if let Some(at) = self.known(start)
            && bytes.get(at) == Some(&b'"')
            && bytes.get(at.wrapping_sub(1)) != Some(&b'\\')
        {
            return Some(at);
        }
        self.search(bytes, start)
    }

    #[inline(always)]
    fn known(&self, from: usize) -> Option<usize> {
        let rest = self.candidates.checked_shr(from.wrapping_sub(self.start).min(WIDTH) as u32)?;
        (rest != 0).then(|| from + rest.trailing_zeros() as usize)
    }

    #[inline(never)]
    fn search(&mut self, bytes: &[u8], start: usize) -> Option<usize> {
        let mut from = start;
        loop {
            let at = self.known(from).or_else(|| self.next_candidate(bytes, from))?;
            match bytes.get(at.checked_sub(1)?..)? {
                [b'\\', b'"', ..] if is_escaped(bytes.get(start..at)?) => from = at + 1,
                [_, b'"', ..] => return Some(at),
                _ => return None,
            }
        }
    }

    #[inline(always)]
    fn next_candidate(&mut self, bytes: &[u8], from: usize) -> Option<usize> {
        #[cfg(target_feature = "simd128")]
        let from = match simd::next_block(bytes, from) {
            Ok(block) => {
                *self = block;
                return self.known(block.start);
            }
            Err(tail) => tail,
        };
        next_quote_or_control(bytes, from)
    }
}

fn is_escaped(before: &[u8]) -> bool {
    before.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

fn next_quote_or_control(bytes: &[u8], from: usize) -> Option<usize> {
    bytes.get(from..)?.iter().position(|&byte| byte == b'"' || byte < b' ').map(|offset| from + offset)
}

#[cfg(target_feature = "simd128")]
mod simd {
    use core::arch::wasm32::*;
    use core::hint::black_box;

    use super::{Quotes, WIDTH};

    /// Each byte is judged together with the two before it, so no state is carried from block to block.
    const BEHIND: usize = 2;
    /// A backslash; the bits that move the quote next to the control characters, in signed order; the first byte past them.
    static PATTERNS: [[u8; 16]; 3] = [[b'\\'; 16], [0x82; 16], [0xA1; 16]];

    /// The first block from `from` on that has a candidate, or else where too few bytes are left for one.
    #[inline(always)]
    pub fn next_block(bytes: &[u8], from: usize) -> Result<Quotes, usize> {
        // V8 would build constants anew on every turn of the loop.
        let patterns = black_box(&PATTERNS).each_ref().map(|pattern| load(pattern, 0));
        let mut rest = from.checked_sub(BEHIND).and_then(|start| bytes.get(start..)).ok_or(from)?;
        while let Some(window) = rest.first_chunk::<{ BEHIND + WIDTH }>() {
            let [a, b, c, d] = [0, 16, 32, 48].map(|at| candidates(window, at, patterns));
            if v128_any_true(v128_or(v128_or(a, b), v128_or(c, d))) {
                let bits = |lanes| u64::from(i8x16_bitmask(u8x16_eq(lanes, u8x16_splat(0))));
                let candidates = !(bits(a) | bits(b) << 16 | bits(c) << 32 | bits(d) << 48);
                return Ok(Quotes { start: bytes.len() - rest.len() + BEHIND, candidates });
            }
            rest = rest.get(WIDTH..).unwrap_or_default();
        }
        Err(bytes.len() - rest.len() + BEHIND)
    }

    /// A lane is not zero if its byte is a candidate.
    #[inline(always)]
    fn candidates(window: &[u8], at: usize, [backslash, flip, bound]: [v128; 3]) -> v128 {
        let unescaped = v128_or(v128_xor(load(window, at + 1), backslash), u8x16_eq(load(window, at), backslash));
        v128_and(i8x16_lt(v128_xor(load(window, at + BEHIND), flip), bound), unescaped)
    }

    /// Compiles to one vector load.
    #[inline(always)]
    fn load(window: &[u8], at: usize) -> v128 {
        let half =
            |at: usize| window.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |half| u64::from_le_bytes(*half));
        u64x2(half(at), half(at + 8))
    }
}
