//! What the split pass learns of each piece, for the survey.

use super::fp16::Pair;
use super::is_fractional;
use super::scale::{SMALLEST_HELD, Scale};
use crate::ptx::pinned;

/// What decides how a piece is multiplied, and so a line that has such a piece.
#[derive(Clone, Copy)]
pub enum Trait {
    /// A few values tower over the rest, or most are zero. Normal data, or ReLU's, never is.
    Uneven,
    /// Nearly all the magnitude has one sign.
    OneSided,
    /// So it has, and few values are zero.
    Solid,
    /// Some value needs its low half.
    Inexact,
    /// Some value is an outlier.
    Outlying,
    /// For a whole line: it has several values, and none needs its low half, or none is known to
    /// be fractional. Two such lines may have an exact product.
    Plain,
    /// For a whole line: it has one value that is not zero.
    Lone,
    /// Some value is no integer. Only a sample is tested, so this may be missed.
    Fractional,
    /// Some value is NaN.
    Nan,
}

/// A piece is uneven if its peak is over this many times the mean of its held magnitudes,
const PEAKED: f32 = 10.0;
/// or if it holds less than this part of its values.
const SPARSE: f32 = 0.4;
/// It is one-sided if its sum is over this part of its magnitudes' sum,
const NET_SHARE: f32 = 0.75;
/// and it holds too many values for that to be chance.
const FEWEST_FOR_A_SIDE: u32 = 24;
/// It is solid if it also holds this part of its values.
const DENSE: f32 = 0.65;

/// Values are summed at this weight, so that a thread's fit FP16.
const WEIGHT: f32 = 1.0 / 32.0;
/// An FP16 value's bits, read as a fixed-point number, are just under its logarithm plus 15. This
/// many of them are dropped, so that a thread's sum fits 16 bits.
const DROPPED_BITS: u32 = 4;
/// Bits for a piece's sum of those. Its threads that have NaN are counted above them.
const LOG_BITS: u32 = 24;
/// Bits for a count that goes up to a chunk's length. One of a piece's threads takes half as many.
const COUNT_BITS: u32 = 10;

/// Sums over a thread's 16 pairs of halves. The split pass has few instructions to spare, so each
/// field holds two sums side by side, as a pair does.
#[derive(Default)]
pub struct Tally {
    /// A bit for each held value, in the order of [`value_of_bit`].
    pub held: u32,
    logs: u32,
    magnitudes: u32,
    net: u32,
    lows: u32,
}

/// Which of a thread's values a bit stands for.
#[inline(always)]
pub fn value_of_bit(bit: u32) -> u32 {
    bit % 16 * 2 + bit / 16
}

impl Tally {
    #[inline(always)]
    pub fn add(&mut self, pair: usize, high: u32, low: u32) {
        const BOTH: u32 = 0x1_0001;
        let [smallest, weight] = [SMALLEST_HELD, WEIGHT].map(|value| Pair::from_f32([value; 2]));
        let is_held = Pair::from_bits(high).abs().at_least(smallest);
        let magnitudes = pinned(high & is_held & ((0x7fff >> DROPPED_BITS << DROPPED_BITS) * BOTH));
        self.held |= is_held & (BOTH << pair);
        self.logs += magnitudes >> DROPPED_BITS;
        let weigh =
            |pair, sum| Pair::from_bits(pair).mul_add(weight, Pair::from_bits(sum)).to_bits();
        self.magnitudes = weigh(magnitudes, self.magnitudes);
        self.net = weigh(high, self.net);
        self.lows |= low;
    }

    /// Integers, which the threads of a piece can add up in any order. `sample` is one of the
    /// thread's values.
    #[inline(always)]
    pub fn totals(&self, tiny: u32, sample: f32) -> [u32; 4] {
        let [magnitudes, net] = [self.magnitudes, self.net]
            .map(|pair| Pair::from_bits(pair).to_f32().iter().sum::<f32>());
        let logs = (self.logs & 0xffff) + (self.logs >> 16) + (u32::from(net.is_nan()) << LOG_BITS);
        let threads = u32::from(Pair::from_bits(self.lows).abs().to_bits() != 0)
            | u32::from(is_fractional(sample)) << (COUNT_BITS / 2);
        let counts =
            self.held.count_ones() | (tiny.count_ones() | threads << COUNT_BITS) << COUNT_BITS;
        [counts, logs, magnitudes as i32 as u32, net as i32 as u32]
    }
}

/// An entry in the table of pieces.
#[derive(Clone, Copy)]
pub struct Piece {
    /// The largest magnitude, NaN aside.
    pub peak: f32,
    /// At most the sum of log₂ of the held magnitudes, as rounded to high halves.
    pub logs: f32,
    pub held: u32,
    /// The tiny values that are in the halves, and so lose bits.
    pub lossy: u32,
    /// The values that are held or tiny.
    pub non_zero: u32,
    /// If there is just one, its place in the chunk.
    pub place: u32,
    /// A bit for each [`Trait`].
    pub traits: u32,
}

impl Piece {
    /// From the sum of its threads' [`Tally::totals`]. Tiny values that are listed lose nothing.
    #[inline(always)]
    pub fn new(
        peak: f32,
        [counts, logs, magnitudes, net]: [u32; 4],
        (len, place): (u32, u32),
        is_listed: bool,
    ) -> Self {
        let [held, tiny, threads] = fields(counts);
        let (logs, has_nan) = (logs % (1 << LOG_BITS), logs >> LOG_BITS != 0);
        let (inexact, fractional) =
            (threads % (1 << (COUNT_BITS / 2)), threads >> (COUNT_BITS / 2));
        let (scale, magnitudes, net) =
            (Scale::for_peak(peak), magnitudes as f32, net as i32 as f32);
        let is_peaked = scale.apply(peak) * WEIGHT * held as f32 > PEAKED * magnitudes;
        let is_sparse = held > 0 && (held as f32) < SPARSE * len as f32;
        let is_one_sided = held >= FEWEST_FOR_A_SIDE && net.abs() > NET_SHARE * magnitudes;
        Self {
            peak,
            logs: logs as f32 / (1 << (10 - DROPPED_BITS)) as f32
                + (held as i32 * (scale.unit() - 15)) as f32,
            held,
            lossy: if is_listed { 0 } else { tiny },
            non_zero: held + tiny,
            place,
            traits: u32::from(is_peaked || is_sparse) << Trait::Uneven as u32
                | u32::from(is_one_sided) << Trait::OneSided as u32
                | u32::from(is_one_sided && held as f32 >= DENSE * len as f32)
                    << Trait::Solid as u32
                | u32::from(is_listed && tiny > 0) << Trait::Outlying as u32
                | u32::from(inexact > 0) << Trait::Inexact as u32
                | u32::from(fractional > 0) << Trait::Fractional as u32
                | u32::from(has_nan) << Trait::Nan as u32,
        }
    }

    #[inline(always)]
    pub fn to_words(self) -> [u32; 4] {
        let counts = self.held | (self.lossy | self.non_zero << COUNT_BITS) << COUNT_BITS;
        [self.peak.to_bits(), self.logs.to_bits(), counts, self.traits | self.place << 16]
    }

    #[inline(always)]
    pub fn from_words([peak, logs, counts, traits]: [u32; 4]) -> Self {
        let [peak, logs] = [peak, logs].map(f32::from_bits);
        let [held, lossy, non_zero] = fields(counts);
        Self { peak, logs, held, lossy, non_zero, place: traits >> 16, traits: traits & 0xffff }
    }
}

/// A word's three counts.
#[inline(always)]
fn fields(counts: u32) -> [u32; 3] {
    [0, 1, 2].map(|i| (counts >> (i * COUNT_BITS)) % (1 << COUNT_BITS))
}
