//! Moves bytes between memory and the lanes of a warp, once a request has been checked.

use crate::lanes::{Lanes, Row, each, is_run};

/// Up to 16 bytes for each lane.
pub(super) type Words = [Row; 4];

#[inline(always)]
pub(super) fn gather<const WIDTH: usize>(
    bytes: &[u8],
    offsets: &Row,
    lanes: Lanes,
    words: &mut Words,
) {
    let pieces = bytes.as_chunks::<WIDTH>().0;
    let piece = |lane: usize| offsets[lane] as usize / WIDTH;
    if is_run(offsets, lanes, WIDTH as u32) {
        #[cfg(target_arch = "x86_64")]
        for line in (0..32 * WIDTH).step_by(64) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let next_blocks = bytes.as_ptr().wrapping_add(offsets[0] as usize + line + 4096);
            // SAFETY: a prefetch of any address is harmless, and every x86-64 has SSE.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(next_blocks.cast()) };
        }
        // A copy cannot overlap `words`, so the loop vectorises.
        let run: [_; 32] = pieces[piece(0)..][..32].try_into().expect("32 pieces");
        for (lane, piece) in run.iter().enumerate() {
            unpack(piece, lane, words);
        }
    } else if is_run(offsets, lanes, 0) {
        let piece = pieces[piece(0)];
        for lane in 0..32 {
            unpack(&piece, lane, words);
        }
    } else if lanes == Lanes::MAX {
        for lane in 0..32 {
            unpack(&pieces[piece(lane)], lane, words);
        }
    } else {
        for lane in each(lanes) {
            unpack(&pieces[piece(lane)], lane, words);
        }
    }
}

#[inline(always)]
fn unpack<const WIDTH: usize>(piece: &[u8; WIDTH], lane: usize, words: &mut Words) {
    for (part, row) in piece.chunks(4).zip(words) {
        let mut word = [0; 4];
        word[..part.len()].copy_from_slice(part);
        row[lane] = u32::from_le_bytes(word);
    }
}

#[inline(always)]
pub(super) fn scatter<const WIDTH: usize>(
    bytes: &mut [u8],
    offsets: &Row,
    lanes: Lanes,
    words: &Words,
) {
    let pieces = bytes.as_chunks_mut::<WIDTH>().0;
    if is_run(offsets, lanes, WIDTH as u32) {
        let mut run = [[0; WIDTH]; 32];
        for (lane, piece) in run.iter_mut().enumerate() {
            pack(piece, lane, words);
        }
        pieces[offsets[0] as usize / WIDTH..][..32].copy_from_slice(&run);
    } else {
        for lane in each(lanes) {
            pack(&mut pieces[offsets[lane] as usize / WIDTH], lane, words);
        }
    }
}

#[inline(always)]
fn pack<const WIDTH: usize>(piece: &mut [u8; WIDTH], lane: usize, words: &Words) {
    for (part, row) in piece.chunks_mut(4).zip(words) {
        part.copy_from_slice(&row[lane].to_le_bytes()[..part.len()]);
    }
}
