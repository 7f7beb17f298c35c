//! A token in the registers of four lanes, and whether its halves can hold it.

use super::Address;
use crate::attention::Tensor;
use crate::attention::magnitude::Magnitude;
use crate::halves::{CORE_BYTES, Halves, fp16};
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fma, fresh_thread_id, global, larger_size, pinned};
use core::array::from_fn;

/// Lanes that share a token. A warp holds an octet.
pub const SHARERS: u32 = 4;

/// From this peak up, a dot product times its unit could overflow.
const TOO_LARGE: f32 = (1_u128 << 111) as f32;
/// A value is *tiny* if it is not zero, and at most this part of its token's peak. Above that, its
/// halves keep 19 bits or more.
const TINY: f32 = 1.0 / (1 << 20) as f32;

/// A lane's channels: four of every sixteen.
pub struct Token<const N: usize>(pub [f32; N]);

/// The channel of this lane's first value.
#[inline(always)]
pub fn first_channel() -> u32 {
    fresh_thread_id() % SHARERS * 4
}

/// How many channels further on its `i`th lies.
#[inline(always)]
pub fn channel(i: usize) -> u32 {
    i as u32 / 4 * 4 * SHARERS + i as u32 % 4
}

impl<const N: usize> Token<N> {
    /// The token at `address`, padded with zeros.
    ///
    /// # Safety
    /// If it `is_real`, it has `width` channels in `tensor`, in aligned quads if it `is_in_quads`.
    #[inline(always)]
    pub unsafe fn read(
        tensor: &Tensor,
        address: u64,
        is_real: bool,
        width: u32,
        is_in_quads: bool,
    ) -> Self {
        let (stride, first) = (if is_in_quads { 4 } else { tensor.strides[3] }, first_channel());
        let end = if is_real { width.saturating_sub(first) } else { 0 };
        let (mut at, mut values) =
            (address.wrapping_add_signed(stride * i64::from(first)), [0.0; N]);
        for i in (0..N / 4).map(|quad| 4 * quad) {
            // SAFETY: the caller's promise.
            unsafe {
                if is_in_quads {
                    let quad: [f32; 4] =
                        global::load4_or_zero!(at + u64::from(4 * channel(i)), channel(i) < end);
                    values[i..i + 4].copy_from_slice(&quad);
                    continue;
                }
                for i in i..i + 4 {
                    values[i] = global::load_or_zero!(at, channel(i) < end);
                    global::advance(&mut at, if i % 4 == 3 { 13 * stride } else { stride });
                }
            }
        }
        Self(values)
    }

    #[inline(always)]
    pub fn multiply(&mut self, factor: f32) {
        self.0 = from_fn(|i| self.0[i] * factor);
    }

    #[inline(always)]
    pub fn dot(&self, other: &Self) -> f32 {
        warp::sum_of((0..N).fold(0.0, |sum, i| fma(self.0[i], other.0[i], sum)), SHARERS)
    }

    /// The magnitude at which halves hold the token well enough, if there is one. A token that
    /// `is_summed` makes columns of a result, and each of those must be right by itself. Its head
    /// has so many `tokens`. The whole warp calls this.
    #[inline(always)]
    pub fn fit(&self, width: u32, is_summed: bool, tokens: u32) -> Option<Magnitude> {
        let peak = (0..N).fold(0.0, |peak, i| larger_size(peak, self.0[i]));
        // As integers, NaN is the largest.
        let peak = f32::from_bits(warp::combine(peak.to_bits(), SHARERS, u32::max));
        // Doubling drops the sign, and taking 1 away makes zero the largest of all.
        let least =
            (0..N).fold(u32::MAX, |least, i| (self.0[i].to_bits() << 1).wrapping_sub(1).min(least));
        let (bar, mut fits) = (peak * TINY, peak < TOO_LARGE);
        if warp::any((least < bar.to_bits() << 1) | (self.0[0] == 0.0) & (peak > 0.0)) {
            let held = (0..N).fold(0, |held, i| held | u64::from(self.0[i].abs() > bar) << i);
            let tiny = (0..N).fold(0, |tiny, i| tiny | u64::from(self.0[i] != 0.0) << i) & !held;
            let counts =
                warp::combine(held.count_ones() | tiny.count_ones() << 16, SHARERS, |a, b| a + b);
            let (held_count, tiny_count) = (counts & 0xffff, counts >> 16);
            // A stray tiny value is lost in any dot product's rounding, but many may be all of it.
            let is_wide = 8 * tiny_count > tiny_count + held_count;
            // Nearly one-hot tokens give columns that are single weights, however small.
            let is_sparse = held_count > 0 && 16 * held_count <= width;
            let is_faint = tiny & faint_channels::<N>(held, tiny, tokens) != 0;
            let is_faint = warp::combine(is_faint.into(), SHARERS, u32::max) != 0;
            fits &= !(is_wide || is_summed && (is_sparse || is_faint));
        }
        fits.then_some(Magnitude::of(peak))
    }

    /// Writes its halves, or zeros if it has no `magnitude`, and gives its unit and size.
    ///
    /// # Safety
    /// `octet` is the place of the warp's tokens.
    #[inline(always)]
    pub unsafe fn write(mut self, octet: impl Address, magnitude: Option<Magnitude>) -> [f32; 2] {
        if warp::any(magnitude.is_none()) {
            self.0 = from_fn(|i| {
                f32::from_bits(pinned(if magnitude.is_some() { self.0[i].to_bits() } else { 0 }))
            });
        }
        let magnitude = magnitude.unwrap_or(Magnitude::of(0.0));
        let halves = #[inline(always)]
        |quad: usize| {
            fp16::split(
                from_fn(|pair| from_fn(|i| self.0[4 * quad + 2 * pair + i])),
                magnitude.factor(),
            )
        };
        // SAFETY: the caller's promise.
        unsafe { Self::store(octet, halves) };
        [magnitude.unit(), magnitude.size()]
    }

    /// # Safety
    /// As for [`Self::write`].
    #[inline(always)]
    pub unsafe fn write_zeros(octet: impl Address) {
        // SAFETY: the caller's promise.
        unsafe { Self::store(octet, |_| Halves { high: [0; 2], low: [0; 2] }) }
    }

    #[inline(always)]
    unsafe fn store(octet: impl Address, of_quad: impl Fn(usize) -> Halves<[u32; 2]>) {
        let lane = fresh_thread_id() % LANES;
        let line = lane % SHARERS / 2 * CORE_BYTES + lane / SHARERS * 16 + lane % 2 * 8;
        let octet = octet.plus(line);
        for quad in 0..N / 4 {
            let (Halves { high, low }, at) = (of_quad(quad), 2 * quad as u32 * CORE_BYTES);
            // SAFETY: the caller's promise.
            unsafe {
                octet.plus(at).store(high);
                octet.plus(at + N as u32 / 2 * CORE_BYTES).store(low);
            }
        }
    }
}

/// This lane's channels that no token of the octet holds, and that are tiny in more of them than
/// chance would explain.
#[inline(always)]
fn faint_channels<const N: usize>(mut held: u64, mut once: u64, tokens: u32) -> u64 {
    let mut twice = 0;
    for level in SHARERS.ilog2()..LANES.ilog2() {
        let theirs = |bits: u64| {
            let word =
                |shift: u32| u64::from(warp::exchange((bits >> shift) as u32, 1 << level)) << shift;
            if N > 32 { word(0) | word(32) } else { word(0) }
        };
        let others = theirs(once);
        (held, twice) = (held | theirs(held), twice | theirs(twice) | once & others);
        once |= others;
    }
    !held & if tokens == 1 { once } else { twice }
}
