//! Finds the end of a JSON string. Nearly every byte of a request passes through here.

/// The index of the quote that closes the string whose text starts at `start`.
/// `None` if there is none, or if the text holds a control character.
#[inline]
pub(super) fn closing_quote(bytes: &[u8], start: usize) -> Option<usize> {
    let mut from = start;
    loop {
        let at = next_candidate(bytes, from)?;
        if bytes.get(at) != Some(&b'"') {
            return None;
        }
        let backslashes = bytes.get(start..at)?.iter().rev().take_while(|&&byte| byte == b'\\').count();
        if backslashes % 2 == 0 {
            return Some(at);
        }
        from = at + 1;
    }
}

fn next_quote_or_control(bytes: &[u8], from: usize) -> Option<usize> {
    bytes.get(from..)?.iter().position(|&byte| byte == b'"' || byte < b' ').map(|offset| from + offset)
}

#[cfg(not(target_feature = "simd128"))]
use next_quote_or_control as next_candidate;
#[cfg(target_feature = "simd128")]
use simd::next_candidate;

#[cfg(target_feature = "simd128")]
mod simd {
    use core::arch::wasm32::*;

    /// Each byte is judged together with the two before it, so no state is carried from block to block.
    const BEHIND: usize = 2;

    /// The next control character, or the next quote that does not follow exactly one backslash.
    /// Source code is full of `\"`, and the loop does not stop for it.
    #[inline(always)]
    pub(super) fn next_candidate(bytes: &[u8], from: usize) -> Option<usize> {
        // Most strings are keys and short words, which end within one vector.
        match window::<18>(bytes, from).map(|window| i8x16_bitmask(candidates(window, 0))) {
            Some(0) => in_long_text(bytes, from + 16),
            Some(mask) => Some(from + mask.trailing_zeros() as usize),
            None => super::next_quote_or_control(bytes, from),
        }
    }

    #[inline(never)]
    fn in_long_text(bytes: &[u8], mut at: usize) -> Option<usize> {
        while let Some(window) = window::<66>(bytes, at) {
            let (a, b) = (candidates(window, 0), candidates(window, 16));
            let (c, d) = (candidates(window, 32), candidates(window, 48));
            if v128_any_true(v128_or(v128_or(a, b), v128_or(c, d))) {
                let bits = |lanes| u64::from(i8x16_bitmask(lanes));
                let mask = bits(a) | bits(b) << 16 | bits(c) << 32 | bits(d) << 48;
                return Some(at + mask.trailing_zeros() as usize);
            }
            at += 64;
        }
        super::next_quote_or_control(bytes, at)
    }

    #[inline(always)]
    fn window<const N: usize>(bytes: &[u8], at: usize) -> Option<&[u8; N]> {
        bytes.get(at.checked_sub(BEHIND)?..)?.first_chunk()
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
