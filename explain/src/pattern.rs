//! How the addresses of one request are laid out.

use std::collections::BTreeMap;

use sim::{Access, AccessKind};

pub(crate) const WARP: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    OneLane,
    OneAddress,
    /// Most lanes start where their neighbour ends, in this many unbroken runs.
    Adjacent {
        runs: usize,
    },
    /// Most lanes repeat their neighbour's address. The different ones are mostly `apart`.
    Groups {
        count: usize,
        apart: u64,
    },
    /// Most lanes are this many bytes from their neighbour.
    Stride(u64),
    Scattered,
}

impl Pattern {
    /// The pattern of `addresses`, in order of lane, each `width` bytes long.
    pub(crate) fn of(addresses: &[u64], width: u64) -> Self {
        let steps: Vec<_> = addresses.windows(2).map(|pair| pair[0].abs_diff(pair[1])).collect();
        let moves: Vec<_> = steps.iter().copied().filter(|&step| step != 0).collect();
        let Some((apart, _)) = commonest(&moves) else {
            return if steps.is_empty() { Self::OneLane } else { Self::OneAddress };
        };
        match commonest(&steps).filter(|&(_, times)| 2 * times >= steps.len()) {
            Some((0, _)) => {
                let mut distinct = addresses.to_vec();
                distinct.sort_unstable();
                distinct.dedup();
                Self::Groups { count: distinct.len(), apart }
            }
            Some((step, times)) if step == width => {
                Self::Adjacent { runs: addresses.len() - times }
            }
            Some((step, _)) => Self::Stride(step),
            None => Self::Scattered,
        }
    }
}

/// The commonest value, or the least of those, and how often it comes.
fn commonest(values: &[u64]) -> Option<(u64, usize)> {
    let mut times = BTreeMap::new();
    values.iter().for_each(|&value| *times.entry(value).or_insert(0) += 1);
    times.into_iter().rev().max_by_key(|&(_, times)| times)
}

/// Each lane's address, or `None` if it took no part.
pub(crate) fn lanes(access: &Access) -> impl Iterator<Item = Option<u64>> {
    (0..WARP).map(|lane| (access.active >> lane & 1 == 1).then_some(access.addresses[lane]))
}

pub(crate) fn active_addresses(access: &Access) -> impl Iterator<Item = u64> {
    lanes(access).flatten()
}

/// The sectors or passes that a better layout would have saved.
pub(crate) fn excess(access: &Access) -> u32 {
    access.sectors.saturating_sub(access.fewest_sectors) + access.bank_conflicts
}

/// The most lanes of an atomic that update one address, and so go one after another.
pub(crate) fn turns(access: &Access) -> usize {
    if access.kind != AccessKind::Atomic {
        return 1;
    }
    commonest(&active_addresses(access).collect::<Vec<_>>()).map_or(1, |(_, times)| times)
}

/// Orders requests by their waste and then by their lanes, since a full one shows its pattern best.
pub(crate) fn badness(access: &Access) -> (u32, usize, u32) {
    (excess(access), turns(access), access.active.count_ones())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_is_recognised() {
        let of =
            |address: fn(u64) -> u64| Pattern::of(&(0..32).map(address).collect::<Vec<_>>(), 4);
        assert_eq!(of(|_| 8), Pattern::OneAddress);
        assert_eq!(of(|lane| lane * 4), Pattern::Adjacent { runs: 1 });
        assert_eq!(of(|lane| lane / 16 * 256 + lane % 16 * 4), Pattern::Adjacent { runs: 2 });
        assert_eq!(of(|lane| lane / 16 * 256), Pattern::Groups { count: 2, apart: 256 });
        assert_eq!(of(|lane| lane % 16 * 256 + lane / 16 * 4), Pattern::Stride(256));
        assert_eq!(of(|lane| 4096 - lane * 128), Pattern::Stride(128));
        assert_eq!(of(|lane| lane * lane * 4), Pattern::Scattered);
        assert_eq!(Pattern::of(&[8], 4), Pattern::OneLane);
    }
}
