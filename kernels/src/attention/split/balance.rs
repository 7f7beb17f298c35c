//! Moves powers of two between a channel of `q` and the same channel of `k`, which changes no score.
//! Halves could not hold tokens whose channels are scaled far apart, one way in each.

use super::token::{Token, channel, first_channel};
use crate::attention::magnitude::exponent;
use crate::attention::{Job, Tensor};
use crate::halves::scale::power_of_two;
use crate::ptx::warp::{self, LANES};
use crate::ptx::{global, rolled, shared};
use cuda_std::thread;

/// A channel's size is judged from this many of a head's first tokens.
const SAMPLE: u32 = 4;
/// Nothing moves until the channels of `q` lie so many binades apart. Keys have no say in that, so
/// that a masked one changes nothing.
const SPREAD: u32 = 14;

/// Where in shared memory a factor of `q` lies for each channel, if any is needed.
#[derive(Clone, Copy)]
pub struct Balance(pub Option<u32>);

impl Balance {
    /// Every warp finds the same one for a key head.
    ///
    /// # Safety
    /// The problem's addresses are valid, and the warp has room at `factors` for `width` floats.
    #[inline(always)]
    pub unsafe fn of(job: &Job, sequence: u32, key_head: u32, factors: u32, width: u32) -> Self {
        let key_head = key_head - sequence * job.problem.shape.key_heads;
        let (problem, shape, lane) =
            (&job.problem, &job.problem.shape, thread::thread_idx_x() % LANES);
        let size = |tensor: &Tensor, head: u64, tokens: u32, channel: u32| {
            let peak = (0..SAMPLE).fold(0.0, |peak, token| {
                let at = tensor.channel(tensor.step(head, 2, token), channel);
                // SAFETY: the caller's promise, for a real token and channel.
                let value: f32 =
                    unsafe { global::load_or_zero!(at, token < tokens && channel < shape.width) };
                value.abs().max(peak)
            });
            peak.is_normal().then_some(exponent(peak))
        };
        let queries = problem.q.token(sequence, key_head * job.tables.group, 0);
        let (mut above, mut below) = (0, 0);
        for round in 0..width / LANES {
            if let Some(size) = size(&problem.q, queries, shape.queries, round * LANES + lane) {
                (above, below) = (above.max((128 + size) as u32), below.max((128 - size) as u32));
            }
        }
        if warp::largest(above) + warp::largest(below) < 256 + SPREAD {
            return Self(None);
        }
        let keys = problem.k.token(sequence, key_head, 0);
        rolled(width / LANES, |round| {
            let channel = round * LANES + lane;
            let of_q = size(&problem.q, queries, shape.queries, channel);
            let of_k = size(&problem.k, keys, shape.keys, channel);
            let shift = of_q.map_or(0, |of_q| (of_k.unwrap_or(0) - of_q) / 2);
            // SAFETY: the caller's promise.
            unsafe { shared::store!(factors + 4 * channel, power_of_two(shift)) };
        });
        warp::sync();
        Self(Some(factors))
    }

    #[inline(always)]
    pub fn apply<const N: usize>(self, token: &mut Token<N>, is_key: bool) {
        let Some(factors) = self.0 else { return };
        let factors = factors + 4 * first_channel();
        for quad in 0..N / 4 {
            // SAFETY: `of` wrote a factor for every channel.
            let factors = unsafe { shared::load4!(factors + 4 * channel(4 * quad)) };
            for i in 0..4 {
                let inverse = power_of_two(-exponent(factors[i]));
                token.0[4 * quad + i] *= if is_key { inverse } else { factors[i] };
            }
        }
    }

    /// Writes the factors for the passes that must undo them.
    ///
    /// # Safety
    /// `to` has room for `width` floats.
    #[inline(always)]
    pub unsafe fn publish(self, to: u64, width: u32) {
        rolled(width / LANES, |round| {
            let at = 4 * (round * LANES + thread::thread_idx_x() % LANES);
            // SAFETY: the caller's promise, and `of` wrote a factor for every channel.
            unsafe {
                let factor: f32 = self.0.map_or(1.0, |factors| shared::load!(factors + at));
                global::store!(to + u64::from(at), factor);
            }
        });
    }
}
