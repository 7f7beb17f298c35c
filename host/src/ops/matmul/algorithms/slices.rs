//! Cutting k into slices, whose results a last launch adds up.

use super::Method;
use crate::launch::{Launch, pointer};
use crate::ops::matmul::{Gemm, Operand};
use kernels::matmul::{Output, finish};
use std::{fmt, mem::replace};

/// The most blocks that a grid holds in y.
const MAX_COUNT: u64 = 65_535;
/// `finish` loops, so it needs no more blocks than fill a large GPU.
const MAX_FINISH_BLOCKS: u64 = 1024;

#[derive(Clone, Copy, Debug)]
pub(super) struct Slices {
    pub count: u64,
    /// The length of all but the last.
    pub len: u64,
}

impl Slices {
    /// Cuts `k` into at most `wanted` slices, whose length is a multiple of `grain`.
    pub fn of(k: u64, wanted: u64, grain: u64) -> Self {
        let len = k.div_ceil(wanted.clamp(1, MAX_COUNT) * grain).saturating_mul(grain);
        Self { count: k.div_ceil(len), len }
    }

    /// The distinct cuts into at most each of `counts`.
    pub fn each<const N: usize>(
        k: u64,
        mut counts: [u64; N],
        grain: u64,
    ) -> impl Iterator<Item = Self> {
        counts.sort_unstable();
        let (mut wanted, mut last) = (0, 0);
        let distinct = counts
            .into_iter()
            .filter(move |&count| replace(&mut wanted, count.max(1)) < count.max(1));
        let cuts = distinct.map(move |count| Self::of(k, count, grain));
        cuts.filter(move |cut| replace(&mut last, cut.count) != cut.count)
    }

    /// One result for each slice; a lone slice writes C itself.
    pub fn scratch_bytes(self, gemm: &Gemm) -> u64 {
        if self.count == 1 { 0 } else { gemm.output_bytes().saturating_mul(self.count) }
    }

    /// Where the first slice's result goes.
    pub fn output(self, gemm: &Gemm, scratch: u64) -> Output {
        if self.count == 1 {
            return gemm.output();
        }
        // Stored the way that C is, so that `finish` reads and writes in the same order.
        let transposed = gemm.c.transposed;
        let c = Operand {
            address: scratch,
            stride: if transposed { gemm.m } else { gemm.n },
            transposed,
            batch_stride: (gemm.m * gemm.n).wrapping_mul(self.count),
        };
        Gemm { c, alpha: 1.0, beta: 0.0, bias: None, ..*gemm }.output()
    }

    /// Those of the main kernel and of [`Self::finish`].
    pub fn launch_count(self) -> u32 {
        1 + u32::from(self.count > 1)
    }

    /// The launch that adds the results up, if there are several.
    pub fn finish(self, gemm: &Gemm, scratch: u64) -> Option<Launch> {
        (self.count > 1).then(|| finish(gemm, scratch, self.count))
    }
}

impl fmt::Display for Slices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.count > 1 { write!(f, ", k in {} slices", self.count) } else { Ok(()) }
    }
}

/// C = beta · C + bias, for when there is no product to take: a sum of no slices.
#[derive(Debug)]
pub(crate) struct Scale;

impl Method for Scale {
    fn scratch_bytes(&self, _: &Gemm) -> u64 {
        0
    }

    fn launch(&self, gemm: &Gemm, _: u64, launches: &mut Vec<Launch>) {
        // The empty sum is +0. Times -0 it adds nothing to beta · C, not even to a zero's sign.
        let alpha = if gemm.beta == 0.0 { 0.0 } else { -0.0 };
        let changes_c = gemm.beta != 1.0 || gemm.bias.is_some();
        launches.extend(changes_c.then(|| finish(&Gemm { alpha, ..*gemm }, 0, 0)));
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("C is only scaled")
    }
}

fn finish(gemm: &Gemm, partials: u64, slices: u64) -> Launch {
    let gemm = gemm.flipped(gemm.c.transposed);
    let width = if gemm.is_in_quads() { 4 } else { 1 };
    let (outputs, threads) = (gemm.batch * gemm.m * gemm.n / width, u64::from(finish::THREADS));
    // Lanes share an output while each has more than one batch, and the GPU has room.
    let worth_sharing = |&sharing: &u32| {
        slices >> sharing > finish::BATCH.into()
            && outputs << sharing < MAX_FINISH_BLOCKS * threads / 2
    };
    // Up to so many lanes, a warp still reads whole sectors.
    let most = if outputs < 1024 { 5 } else { 2 + width.ilog2() };
    let sharing = (0..most).take_while(worth_sharing).count() as u32;
    let blocks = (outputs << sharing).div_ceil(threads).min(MAX_FINISH_BLOCKS);
    Launch::new("finish", [blocks as u32, 1, 1], [finish::THREADS, 1, 1])
        .arg(pointer::<f32>(partials))
        .arg(slices as u32)
        .arg(sharing)
        .arg(gemm.batch as u32)
        .arg(gemm.output())
}
