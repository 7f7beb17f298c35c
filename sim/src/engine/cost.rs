//! What a request costs: sectors in global memory, bank conflicts in shared memory.

use super::request::Request;
use crate::lanes::{Lanes, Row, each, first, has, lanes_where, row};

const SECTOR_BYTES: u32 = 32;
const BANKS: u32 = 32;
const BANK_BYTES: u32 = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub sectors: u8,
    pub fewest_sectors: u8,
    pub bank_conflicts: u8,
    /// Through the banks, with those that conflicts add.
    pub passes: u8,
}

pub(super) fn global(request: &Request, lanes: Lanes) -> Cost {
    let mut addresses = [0; 32];
    for (slot, lane) in addresses.iter_mut().zip(each(lanes)) {
        *slot = request.address(lane);
    }
    let addresses = &mut addresses[..lanes.count_ones() as usize];
    addresses.sort_unstable();
    let distinct = |unit: u64| addresses.chunk_by(|a, b| a / unit == b / unit).count() as u32;
    Cost {
        sectors: distinct(SECTOR_BYTES.into()) as u8,
        fewest_sectors: (distinct(1) * request.width).div_ceil(SECTOR_BYTES) as u8,
        ..Cost::default()
    }
}

/// One pass serves 128 bytes: a warp of words, half a warp of 8 bytes or a quarter of 16. A load
/// serves twice as many lanes if they pair up, every lane wanting the same address as lane `l ^ 1`
/// or every lane the same as lane `l ^ 2`.
pub(super) fn shared(request: &Request, lanes: Lanes, may_pair: bool) -> Cost {
    let offsets = &request.low;
    let banks = each(lanes).fold(0_u32, |all, l| all | 1 << (offsets[l] / BANK_BYTES % BANKS));
    if banks.count_ones() == lanes.count_ones() {
        return Cost { passes: 1, ..Cost::default() };
    }
    let pairs_up =
        |flip: usize| each(lanes).all(|l| !has(lanes, l ^ flip) || offsets[l] == offsets[l ^ flip]);
    let doubling = u32::from(may_pair && (pairs_up(1) || pairs_up(2)));
    let pass_lanes = ((BANKS * BANK_BYTES / request.width) << doubling).min(32);
    let passes = (0..32).step_by(pass_lanes as usize).map(|start| {
        let pass = lanes & Lanes::MAX >> (32 - pass_lanes) << start;
        let mut words_wanted = [0u8; BANKS as usize];
        for lane in each(pass) {
            let word = offsets[lane] / BANK_BYTES;
            if each(pass).find(|&other| offsets[other] / BANK_BYTES == word) == Some(lane) {
                words_wanted[(word % BANKS) as usize] += 1;
            }
        }
        words_wanted.into_iter().max().unwrap_or(0)
    });
    passes.fold(Cost::default(), |cost, passes| Cost {
        bank_conflicts: cost.bank_conflicts + passes.saturating_sub(1),
        passes: cost.passes + passes,
        ..cost
    })
}

/// An instruction mostly repeats one pattern of addresses at different places, and the cost
/// depends only on the pattern and on where in a sector it starts.
#[derive(Default)]
pub(super) struct Memo {
    shape: (Lanes, u32),
    distances: Row,
    costs: [Option<Cost>; SECTOR_BYTES as usize],
}

impl Memo {
    #[inline(always)]
    pub fn cost(&mut self, request: &Request, lanes: Lanes, compute: impl Fn() -> Cost) -> Cost {
        let (low, high) = (request.low[first(lanes)], request.high[first(lanes)]);
        let distances = row(|lane| request.low[lane].wrapping_sub(low));
        let differing =
            lanes_where(|l| (distances[l] != self.distances[l]) | (request.high[l] != high));
        if lanes & differing != 0 || self.shape != (lanes, request.width) {
            if lanes & lanes_where(|lane| request.high[lane] != high) != 0 {
                return compute();
            }
            *self = Self { shape: (lanes, request.width), distances, ..Self::default() };
        }
        *self.costs[(low % SECTOR_BYTES) as usize].get_or_insert_with(compute)
    }
}
