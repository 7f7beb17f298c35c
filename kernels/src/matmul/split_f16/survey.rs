//! The survey: what can be known only once every chunk of a line has been split.
//!
//! A block takes one slice of one panel, and a thread one line. It links the line's scales, and
//! sums the panel up for the guard.

use super::layout::*;
use crate::halves::piece::{Piece, Trait};
use crate::halves::scale::{MAX_SPREAD, Scale, TINY_ERROR, power_of_two};
use crate::matmul::guard::{Profile, log2_ceiling};
use crate::matmul::lone::NONE;
use crate::ptx::warp::{self, LANES};
use crate::ptx::{global, launch_bounds};
use crate::tile_order::divide;
use core::array::from_fn;
use cuda_std::{kernel, thread};
use warpline_kit::fast;

/// Pieces whose loads a thread starts before it uses any.
const BATCH: u32 = 8;

#[cfg(feature = "sm_90a")]
launch_bounds!(split_f16_survey, threads = PANEL, blocks = 1);
#[cfg(feature = "sm_80")]
launch_bounds!(split_f16_mma_survey, threads = PANEL, blocks = 1);

/// On Hopper it lets the main kernel start early, and waits for the split pass only when it must.
///
/// # Safety
/// As for [`run`].
#[cfg(feature = "sm_90a")]
#[kernel]
pub unsafe fn split_f16_survey(job: Job) {
    use crate::ptx::hopper;
    hopper::release_next_launch();
    // SAFETY: the caller's promise.
    unsafe { run(job, hopper::await_previous_launch_with) }
}

/// # Safety
/// As for [`run`].
#[cfg(feature = "sm_80")]
#[kernel]
pub unsafe fn split_f16_mma_survey(job: Job) {
    // SAFETY: the caller's promise.
    unsafe { run(job, |_| {}) }
}

/// # Safety
/// The split pass has ended once `await_split` returns. There is a block in x for each panel of A,
/// then of B, and in y for each slice.
#[inline(always)]
unsafe fn run(job: Job, await_split: impl Fn([usize; 5])) {
    let (line, slice) = (thread::thread_idx_x(), thread::block_idx_y());
    let find = |operand: Operand, side, index| {
        let (matrix, panel) = divide(index, operand.panels);
        (operand.panel(job.depth, matrix, panel), job.guard.profile(side, index, slice))
    };
    let (panel, profile) = match thread::block_idx_x().checked_sub(job.a.all_panels) {
        None => find(job.a, 0, thread::block_idx_x()),
        Some(index) => find(job.b, 1, index),
    };
    let (chunks, len) = (job.depth.slice(slice), job.depth.slice_len(slice));
    let (piece, factor) = (panel.piece(chunks.start, line), panel.factor(chunks.start, line));
    let (lone, strip) = (panel.lone(slice, line), panel.traits(slice, line / STRIP));
    let field = profile.cast::<u32>().wrapping_add((line % LANES) as usize);
    await_split([piece.addr(), factor.addr(), lone.addr(), strip.addr(), field.addr()]);
    // SAFETY: the caller's promise. A profile is changed atomically, and all else has one writer.
    unsafe {
        let found = walk(piece, factor, chunks.len() as u32);
        let Profile { peak, loss, missing, depth, whole_peak, fullness } = found.profile(len);
        // None is negative, so their bits rank as they do.
        let worst =
            [peak, loss, missing, depth, whole_peak, fullness].map(|x| warp::largest(x.to_bits()));
        let traits = found.traits
            | u32::from(found.is_plain()) << Trait::Plain as u32
            | u32::from(found.non_zero == 1) << Trait::Lone as u32;
        let traits: [u32; TRAITS] = from_fn(|bit| {
            if bit <= Trait::Lone as usize { warp::ballot(traits >> bit & 1 != 0) } else { 0 }
        });
        global::store!(lone, if found.non_zero == 1 { found.place } else { NONE });
        if line % LANES < worst.len() as u32 {
            let pick = |mine, i: usize| if line % LANES == i as u32 { worst[i] } else { mine };
            global::raise!(field, (0..worst.len()).fold(0, pick));
        }
        if line % LANES == 0 {
            for quad in 0..TRAITS / 4 {
                let to = strip.cast::<[u32; 4]>().wrapping_add(quad);
                global::store4!(to, traits.as_chunks::<4>().0[quad]);
            }
        }
    }
}

/// A line's pieces, summed.
#[derive(Default)]
struct Line {
    peak: f32,
    logs: f32,
    held: u32,
    non_zero: u32,
    /// If one value is not zero, its place in the slice.
    place: u32,
    /// Each lossy value's unit, squared.
    loss: f32,
    traits: u32,
    /// Some scale is too large, or they are too far apart.
    is_unscalable: bool,
}

impl Line {
    #[inline(always)]
    fn has(&self, wanted: Trait) -> bool {
        self.traits >> wanted as u32 & 1 != 0
    }

    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.non_zero > 1 && !(self.has(Trait::Inexact) && self.has(Trait::Fractional))
    }

    #[inline(always)]
    fn profile(&self, len: u32) -> Profile {
        let Self { peak, logs, held, .. } = *self;
        let fullness = if self.has(Trait::Nan) { 2.0 } else { f32::from(self.non_zero > 1) };
        if peak == 0.0 {
            return Profile { fullness, ..Profile::default() };
        }
        Profile {
            peak,
            loss: if self.is_unscalable {
                f32::INFINITY
            } else {
                fast::sqrt(self.loss) * TINY_ERROR * fast::recip(peak.max(f32::MIN_POSITIVE))
            },
            missing: (len - held) as f32,
            depth: (held as f32 * log2_ceiling(peak) - logs).abs(),
            whole_peak: if self.non_zero > 1 && !self.has(Trait::Fractional) { peak } else { 0.0 },
            fullness,
        }
    }
}

/// Sums a line's `chunks` pieces, from the first's place and its factor's. On the way it writes, for each, the factor that takes a sum from that
/// piece's scale to the next one's, or after the last to true values.
#[inline(always)]
unsafe fn walk(mut piece: *mut [u32; 4], mut factor: *mut u16, chunks: u32) -> Line {
    let mut write = |exponent| {
        let bits = (power_of_two(exponent).to_bits() >> 16) as u16;
        // SAFETY: the chunk exists, and each line has one thread.
        unsafe { global::store_u16!(factor, bits) };
        factor = factor.wrapping_add(PANEL as usize);
    };
    let (mut current, mut lowest, mut highest) = (Scale::ANY, u32::MAX, 0);
    let mut sum = Line::default();
    let mut first = 0;
    while first < chunks {
        let pieces: [Piece; BATCH as usize] = from_fn(|i| {
            let (chunk, from) = (first + i as u32, piece.wrapping_add(i * PANEL as usize));
            // SAFETY: the test keeps it inside the table, which the split pass filled.
            Piece::from_words(unsafe { global::load4_or_zero!(from, chunk < chunks) })
        });
        piece = piece.wrapping_add((BATCH * PANEL) as usize);
        for i in 0..BATCH {
            let (chunk, piece) = (first + i, pieces[i as usize]);
            if chunk == chunks {
                break;
            }
            let scale = Scale::for_peak(piece.peak);
            let unit = power_of_two(scale.unit());
            sum.peak = sum.peak.max(piece.peak);
            sum.logs += piece.logs;
            sum.held += piece.held;
            sum.non_zero += piece.non_zero;
            if piece.non_zero > 0 {
                sum.place = chunk * CHUNK + piece.place;
            }
            sum.loss += piece.lossy as f32 * unit * unit;
            sum.traits |= piece.traits;
            // A chunk of zeros keeps the scale before it, and a sum of zeros needs no factor.
            let changes = scale != Scale::ANY && current != Scale::ANY;
            if chunk > 0 {
                write(if changes { current.unit() - scale.unit() } else { 0 });
            }
            if scale != Scale::ANY {
                (current, lowest, highest) = (scale, lowest.min(scale.0), highest.max(scale.0));
            }
        }
        first += BATCH;
    }
    write(current.unit());
    let is_unscalable =
        Scale(highest).is_out_of_range() || highest.saturating_sub(lowest) > MAX_SPREAD;
    Line { is_unscalable, ..sum }
}
