//! The rules of a softmax and its gradient that every kernel shares.
//!
//! A pair's *weight* is exp(score − peak), and its *slope* is weight · (dot − delta), where dot is
//! the value's product with the result's gradient. Both are divided by the weights' sum last.

use super::{Mask, Pass, Problem, Tensor};
use crate::ptx::{fma, global};
use core::f32::consts::LOG2_E;
use core::ops::Range;
use warpline_kit::fast;

/// The score of a pair that cannot see each other.
pub const HIDDEN: f32 = f32::NEG_INFINITY;

/// A row's slopes sum to zero. Where one key takes nearly all the weight, its own dot − delta is
/// mostly rounding error, so its slope is taken as minus the sum of the others. That key is the
/// only one whose weight is above this, in a row that [`is_sharp`].
pub const TOP_WEIGHT: f32 = 0.75;

#[inline(always)]
pub fn is_sharp(sum: f32) -> bool {
    sum > 0.0 && sum < 1.25
}

/// The weight of a score that lies this far above the peak.
#[inline(always)]
pub fn weight(difference: f32) -> f32 {
    fast::exp2(difference * LOG2_E)
}

/// What to subtract from scores whose greatest is `peak`, so that hidden ones get no weight.
#[inline(always)]
pub fn offset(peak: f32) -> f32 {
    if peak == HIDDEN { 0.0 } else { peak }
}

/// What weights with this sum are multiplied by. A query that sees no key gives zeros.
#[inline(always)]
pub fn share(sum: f32) -> f32 {
    if sum == 0.0 { 0.0 } else { fast::recip(sum) }
}

#[inline(always)]
fn logsumexp(peak: f32, sum: f32) -> f32 {
    if sum == 0.0 { 0.0 } else { peak + fast::ln(sum) }
}

/// A hidden pair stays so, whatever its `product` is.
#[inline(always)]
pub fn score(product: f32, factor: f32, bias: f32) -> f32 {
    if bias == HIDDEN { HIDDEN } else { crate::ptx::fma(product, factor, bias) }
}

impl Problem {
    /// The tokens of the other side that a token meets, the mask's values aside.
    #[inline(always)]
    pub(super) fn reach(&self, is_key: bool, token: u32) -> Range<u32> {
        let (shape, is_causal) = (&self.shape, self.mask.is_causal != 0);
        match is_key {
            false if token >= shape.queries => 0..0,
            false => 0..if is_causal { shape.keys.min(token + 1) } else { shape.keys },
            true if token >= shape.keys => 0..0,
            true => (if is_causal { shape.queries.min(token) } else { 0 })..shape.queries,
        }
    }

    /// What a pass with one result writes, and its width.
    #[inline(always)]
    pub(super) fn result(&self, pass: Pass) -> (Tensor, u32) {
        match pass {
            Pass::Forward => (self.out, self.shape.value_width),
            Pass::Queries => (self.gradients.q, self.shape.width),
            Pass::Values => (self.gradients.v, self.shape.value_width),
            _ => (self.gradients.k, self.shape.width),
        }
    }

    /// Writes a query's statistics at `address`.
    ///
    /// # Safety
    /// That is its place.
    #[inline(always)]
    pub(super) unsafe fn write_statistics(&self, address: u64, peak: f32, sum: f32) {
        let peak = offset(peak);
        let values = [logsumexp(peak, sum), peak, sum];
        for channel in 0..3 {
            // SAFETY: the caller's promise.
            unsafe {
                global::store!(self.statistics.channel(address, channel as u32), values[channel])
            };
        }
    }

    /// The peak and the sum of the query whose statistics lie at `address`.
    ///
    /// # Safety
    /// That is their place, if it `is_real`.
    #[inline(always)]
    pub(super) unsafe fn read_statistics(&self, address: u64, is_real: bool) -> [f32; 2] {
        let [whole, peak, sum]: [f32; 3] = [0, 1, 2].map(|channel| {
            // SAFETY: the caller's promise.
            unsafe { global::load_or_zero!(self.statistics.channel(address, channel), is_real) }
        });
        // A caller who merges the statistics of several calls changes only the first.
        let is_stale = (logsumexp(peak, sum) - whole).abs() > 1e-6 * whole.abs().max(1.0);
        if self.statistics.strides[3] == 0 || is_stale { [whole, 1.0] } else { [peak, sum] }
    }

    /// The seed of dropout, or zero if there is none.
    ///
    /// # Safety
    /// The problem's addresses are valid.
    #[inline(always)]
    pub(super) unsafe fn seed(&self) -> u64 {
        let address = self.dropout.seed;
        // SAFETY: the caller's promise.
        let [low, high]: [u32; 2] =
            [0, 4].map(|at| unsafe { global::load_or_zero!(address + at, address != 0) });
        u64::from(high) << 32 | u64::from(low)
    }
}

impl Mask {
    /// What is added to some pairs' scores. `next` gives each one's address, and whether it is in
    /// reach.
    ///
    /// # Safety
    /// The mask has values, and those in reach lie among them.
    #[inline(always)]
    pub(super) unsafe fn read<const N: usize>(
        &self,
        mut next: impl FnMut(usize) -> (u64, bool),
    ) -> [f32; N] {
        let mut biases = [0.0; N];
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_boolean != 0 {
                for i in 0..N {
                    let (address, is_in_reach) = next(i);
                    let is_seen = global::load_or!("u8", address, is_in_reach, 0_u32) != 0;
                    biases[i] = if is_seen { 0.0 } else { HIDDEN };
                }
            } else {
                for i in 0..N {
                    let (address, is_in_reach) = next(i);
                    biases[i] = global::load_or!("b32", address, is_in_reach, HIDDEN);
                }
            }
        }
        biases
    }
}

/// Kahan's sum. An error in a row's sum of weights is one in all of its gradients, and over a long
/// row a plain sum's would outgrow the rest.
#[derive(Clone, Copy, Default)]
pub struct Compensated {
    pub sum: f32,
    excess: f32,
}

impl Compensated {
    /// `fade` times this, plus `term`.
    #[inline(always)]
    pub fn faded_plus(self, fade: f32, term: f32) -> Self {
        let term = fma(-self.excess, fade, term);
        let sum = fma(self.sum, fade, term);
        Self { sum, excess: fma(-self.sum, fade, sum) - term }
    }
}
