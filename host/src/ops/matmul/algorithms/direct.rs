//! What the kernels share that read the operands as they are, with no pass before: the settings
//! that they try, and their launches.

use super::cost::{Cost, Division, Fitted};
use super::slices::Slices;
use super::{Ask, Candidate, Method};
use crate::launch::{Hardware, Launch};
use crate::ops::matmul::Gemm;
use kernels::matmul::Product;
use kernels::matmul::pipelined::Family;
use std::borrow::Borrow;
use std::fmt;

/// About what the blocks on one of Hopper's multiprocessors can have of its shared memory.
pub(super) const SHARED_BYTES: u32 = 220_000;

/// One variant of an algorithm: its entries, how it divides its work, and its prices.
#[derive(Clone, Copy, Debug)]
pub(super) struct Code {
    /// By whether A is transposed, and then whether B is. None for a layout that it cannot read.
    pub entries: [[Option<&'static str>; 2]; 2],
    pub rows: u32,
    pub cols: u32,
    /// The values of k that a block takes at a time.
    pub depth: u32,
    /// The chains into which a block cuts its part of k.
    pub chains: u32,
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// The blocks that a multiprocessor holds at once.
    pub resident: u32,
    pub tiles_a_block: u32,
    /// Adds what its entry needs besides the product: a second parameter, or other resources.
    pub complete: fn(Launch, &Self, &Gemm) -> Launch,
    /// As [`Division::spread`].
    pub spread: fn(&Self, &Gemm) -> [f32; 2],
    /// It can run on Cᵀ, and its tiles may fit that better.
    pub flips: bool,
    pub prices: &'static Fitted,
}

impl Code {
    /// One entry with tiles of these rows, columns and depth, and a block for each.
    pub const fn for_any_layout(
        entry: &'static str,
        [rows, cols, depth]: [u32; 3],
        threads: u32,
        prices: &'static Fitted,
    ) -> Self {
        Self {
            entries: [[Some(entry); 2]; 2],
            rows,
            cols,
            depth,
            chains: 1,
            block: [threads, 1, 1],
            shared_bytes: 0,
            resident: 1,
            tiles_a_block: 1,
            complete: |launch, _, _| launch,
            spread: |_, _| [1.0; 2],
            flips: rows != cols,
            prices,
        }
    }

    pub const fn tiled(Family { tiling, entries }: &Family, prices: &'static Fitted) -> Self {
        let [[nn, nt], [tn, tt]] = *entries;
        Self {
            entries: [[Some(nn), Some(nt)], [Some(tn), Some(tt)]],
            chains: tiling.groups,
            shared_bytes: tiling.shared_bytes(),
            resident: tiling.resident_blocks,
            ..Self::for_any_layout(
                nn,
                [tiling.rows, tiling.cols, tiling.depth],
                tiling.threads(),
                prices,
            )
        }
    }

    fn entry(&self, gemm: &Gemm) -> Option<&'static str> {
        self.entries[usize::from(gemm.a.transposed)][usize::from(gemm.b.transposed)]
    }

    fn blocks(&self, gemm: &Gemm) -> u64 {
        gemm.tiles(self.rows, self.cols).div_ceil(self.tiles_a_block.into())
    }
}

/// One way to compute a product with a code.
#[derive(Clone, Copy, Debug)]
struct Direct<C> {
    /// A [`Code`], which is only borrowed while settings are weighed.
    code: C,
    /// It runs on Cᵀ = Bᵀ · Aᵀ, which its tiles fit better.
    flipped: bool,
    slices: Slices,
    /// A block adds its sums to the output after this many values of k, and starts afresh.
    run_len: u64,
}

/// The longest chain of multiply-adds that `auto` accepts.
///
/// Up to 128, a chain is inside the contract's floor even on heavy-tailed data, where its error
/// grows in proportion to its length. A longer one must be no longer than a library's own. Libraries
/// cut k to fill the GPU and to even out its last wave, and sum in trees when C is thin.
pub(super) fn chain_limit(gemm: &Gemm, hardware: &Hardware) -> u64 {
    const SAFE: u64 = 128;
    if gemm.m.min(gemm.n) <= 64 {
        return (gemm.k / 16).clamp(SAFE, 2 * SAFE).max(gemm.k / 1024).min(4 * SAFE);
    }
    let tiles = gemm.tiles(128, 128);
    let multiprocessors = u64::from(hardware.multiprocessors);
    let cuts = (8 * multiprocessors).div_ceil(tiles).max(4);
    // The finest cuts come only when C leaves most of the GPU idle.
    let shortest = if tiles <= multiprocessors / 3 { SAFE } else { 2 * SAFE };
    gemm.k.div_ceil(cuts).clamp(shortest, 32 * SAFE)
}

pub(super) fn candidates(ask: &Ask, codes: &[Code], reason: &'static str) -> Vec<Candidate> {
    let kept = |Direct { code: &code, flipped, slices, run_len }| Direct {
        code,
        flipped,
        slices,
        run_len,
    };
    ask.weigh(settings(ask, codes), |direct| ask.estimate(direct), (kept, reason))
}

fn settings<'a>(ask: &'a Ask, codes: &'a [Code]) -> impl Iterator<Item = Direct<&'a Code>> {
    let Ask { ref gemm, ref hardware, ordered, .. } = *ask;
    let scratch = ask.scratch_limit.min(gemm.input_bytes().saturating_mul(2));
    let most_slices = if ordered { 1 } else { (scratch / gemm.output_bytes()).max(1) };
    let chain = if ordered { gemm.k } else { chain_limit(gemm, hardware) };
    let multiprocessors = u64::from(hardware.multiprocessors);

    let ways = codes.iter().flat_map(|code| [(code, false), (code, true)]);
    let ways = ways.filter(move |&(code, flipped)| {
        let gemm = gemm.flipped(flipped);
        // Kernels number their tiles in 32 bits.
        let is_countable = gemm.tiles(code.rows, code.cols) < 1 << 31;
        (code.flips || !flipped) && code.entry(&gemm).is_some() && is_countable
    });
    ways.flat_map(move |(code, flipped)| {
        let (blocks, resident) =
            (code.blocks(&gemm.flipped(flipped)), multiprocessors * u64::from(code.resident));
        let depth = u64::from(code.depth);
        let run_len =
            chain.saturating_mul(code.chains.into()).div_ceil(depth).saturating_mul(depth);
        // One slice, or as many as make a whole number of waves, or as leave each one run.
        let [a, b, c, d] =
            [multiprocessors, resident, 2 * resident, 4 * resident].map(|room| room / blocks);
        let counts = [1, a, b, c, d, gemm.k.div_ceil(run_len)];
        let cuts = Slices::each(gemm.k, counts.map(|count| count.min(most_slices)), depth);
        cuts.map(move |slices| Direct { code, flipped, slices, run_len })
    })
}

impl<C: Borrow<Code> + fmt::Debug + Send + Sync> Method for Direct<C> {
    fn scratch_bytes(&self, gemm: &Gemm) -> u64 {
        self.slices.scratch_bytes(gemm)
    }

    fn cost(&self, gemm: &Gemm, hardware: &Hardware) -> Option<Cost> {
        let (code, slices, gemm) = (self.code.borrow(), self.slices, gemm.flipped(self.flipped));
        let division = Division {
            tile: [code.rows, code.cols],
            depth: code.depth,
            resident: code.resident * code.tiles_a_block,
            rate: hardware.rates().fp32,
            slices,
            sharers: code.block[2].div_ceil(code.tiles_a_block),
            runs: slices.len.div_ceil(self.run_len),
            starts: 1.0,
            warps: code.block.iter().product::<u32>() as f32 / (32 * code.tiles_a_block) as f32,
            spread: (code.spread)(code, &gemm),
            split: (0, 0.0),
        };
        Some(division.cost(&gemm, hardware, code.prices))
    }

    fn launch_count(&self) -> u32 {
        self.slices.launch_count()
    }

    fn launch(&self, gemm: &Gemm, scratch: u64, launches: &mut Vec<Launch>) {
        let (code, gemm) = (self.code.borrow(), &gemm.flipped(self.flipped));
        let entry = code.entry(gemm).expect("the search takes only layouts with an entry");
        let blocks = code.blocks(gemm);
        let product = Product {
            a: gemm.a.view(),
            b: gemm.b.view(),
            output: self.slices.output(gemm, scratch),
            k: gemm.k as usize,
            batch: gemm.batch as usize,
            slice_len: self.slices.len as usize,
            run_len: self.run_len as usize,
        };
        let (grid, block) = ([blocks as u32, self.slices.count as u32, 1], code.block);
        let launch = Launch::new(entry, grid, block).shared(code.shared_bytes).arg(product);
        launches.push((code.complete)(launch.resident(code.resident), code, gemm));
        launches.extend(self.slices.finish(gemm, scratch));
    }
}

impl<C: Borrow<Code>> fmt::Display for Direct<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Code { rows, cols, .. } = *self.code.borrow();
        let (rows, cols) = if self.flipped { (cols, rows) } else { (rows, cols) };
        write!(f, "tiles of {rows}×{cols}{}", self.slices)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{pipelined, split_k};
    use super::*;

    /// The longest chain of multiply-adds that any thread makes, with any settings.
    fn longest_chain(shape: [u64; 3], scratch_limit: u64) -> u64 {
        let ask = Ask {
            gemm: Gemm::dense(shape, [0; 3]),
            hardware: Hardware::H100,
            ordered: false,
            is_by_name: false,
            block: None,
            scratch_limit,
            micros_a_launch: 0,
            wants_all: true,
        };
        let chain = |Direct { code, slices, run_len, .. }: Direct<&Code>| {
            u64::min(run_len, slices.len).div_ceil(code.chains.into())
        };
        settings(&ask, &pipelined::CODES)
            .chain(settings(&ask, &split_k::CODES))
            .map(chain)
            .max()
            .unwrap()
    }

    #[test]
    fn a_long_sum_with_few_outputs_is_cut_short() {
        for shape in [[8, 1, 1 << 20], [64, 64, 1 << 16], [2, 2, 1 << 24]] {
            assert!(longest_chain(shape, u64::MAX) <= 512, "{shape:?}");
        }
    }

    #[test]
    fn runs_are_short_even_with_no_scratch() {
        for (side, longest) in [(768, 128), (1536, 256), (3072, 768)] {
            assert!(longest_chain([side; 3], 0) <= longest, "{side}");
        }
    }
}
