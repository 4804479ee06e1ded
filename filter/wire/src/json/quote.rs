//! Finds the end of a JSON string. Nearly every byte of a request passes through here.

/// Searches one document, from its start to its end.
#[derive(Default)]
pub(super) struct Quotes {
    #[cfg(target_feature = "simd128")]
    block: simd::Block,
}

impl Quotes {
    /// The index of the quote that closes the string whose text starts at `start`.
    /// `None` if there is none, or if the text holds a control character.
    #[inline(always)]
    pub fn closing(&mut self, bytes: &[u8], start: usize) -> Option<usize> {
        let mut from = start;
        loop {
            #[cfg(target_feature = "simd128")]
            let at = self.block.next_candidate(bytes, from)?;
            #[cfg(not(target_feature = "simd128"))]
            let at = next_quote_or_control(bytes, from)?;
            match bytes.get(at.checked_sub(1)?..)? {
                [b'\\', b'"', ..] if is_escaped(bytes.get(start..at)?) => from = at + 1,
                [_, b'"', ..] => return Some(at),
                _ => return None,
            }
        }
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

    const WIDTH: usize = 64;
    /// Each byte is judged together with the two before it, so no state is carried from block to block.
    const BEHIND: usize = 2;

    /// The last bytes that were judged. Most strings are keys and short words, and several end within one block.
    #[derive(Clone, Copy, Default)]
    pub struct Block {
        end: usize,
        candidates: u64,
    }

    impl Block {
        /// The next control character, or the next quote that does not follow exactly one backslash.
        /// Source code is full of `\"`, and the search does not stop for it.
        #[inline(always)]
        pub fn next_candidate(&mut self, bytes: &[u8], mut from: usize) -> Option<usize> {
            loop {
                if from < self.end {
                    let rest = self.candidates >> ((from + WIDTH - self.end) % WIDTH);
                    if rest != 0 {
                        return Some(from + rest.trailing_zeros() as usize);
                    }
                    from = self.end;
                }
                match search(bytes, from) {
                    Ok(block) => (*self, from) = (block, block.end - WIDTH),
                    Err(tail) => return super::next_quote_or_control(bytes, tail),
                }
            }
        }
    }

    /// The first block from `at` on that has a candidate, or else where too few bytes are left for one.
    #[inline(never)]
    fn search(bytes: &[u8], mut at: usize) -> Result<Block, usize> {
        let window = |at: usize| bytes.get(at.checked_sub(BEHIND)?..)?.first_chunk::<{ BEHIND + WIDTH }>();
        while let Some(window) = window(at) {
            let (a, b) = (candidates(window, 0), candidates(window, 16));
            let (c, d) = (candidates(window, 32), candidates(window, 48));
            at += WIDTH;
            if v128_any_true(v128_or(v128_or(a, b), v128_or(c, d))) {
                let bits = |lanes| u64::from(i8x16_bitmask(lanes));
                return Ok(Block { end: at, candidates: bits(a) | bits(b) << 16 | bits(c) << 32 | bits(d) << 48 });
            }
        }
        Err(at)
    }

    #[inline(always)]
    fn candidates(window: &[u8], at: usize) -> v128 {
        let backslash = u8x16_splat(b'\\');
        let escaped = v128_andnot(u8x16_eq(load(window, at + 1), backslash), u8x16_eq(load(window, at), backslash));
        // Flipping bit 1 moves the quote next to the control characters; flipping bit 7 makes the order signed.
        let flipped = v128_xor(load(window, at + BEHIND), u8x16_splat(0x82));
        v128_andnot(i8x16_lt(flipped, u8x16_splat(0xA1)), escaped)
    }

    /// Compiles to one vector load.
    #[inline(always)]
    fn load(window: &[u8], at: usize) -> v128 {
        let half =
            |at: usize| window.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |half| u64::from_le_bytes(*half));
        u64x2(half(at), half(at + 8))
    }
}
