//! Host addresses that kernels may use: pinned and managed memory.

use std::collections::BTreeMap;
use std::ops::Range;

use super::address;

/// By first host address: the end of the range, and what makes a buffer's address of one in it.
#[derive(Clone, Default)]
pub(crate) struct Aliases(BTreeMap<u64, (u64, u64)>);

impl Aliases {
    pub fn insert(&mut self, host: Range<u64>, distance: u64) {
        self.0.insert(host.start, (host.end, distance));
    }

    pub fn remove(&mut self, start: u64) {
        self.0.remove(&start);
    }

    #[inline(always)]
    pub fn are_absent(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an address with this high half could be the host's.
    #[inline(always)]
    pub fn may_hold(high: u32) -> bool {
        let is_not = |window: u64| (window >> 32) as u32 != high;
        (high < (address::region(address::FIRST_RESIDENT - 1) >> 32) as u32)
            & is_not(address::SHARED)
            & is_not(address::LOCAL)
            & is_not(address::PARAMETERS)
    }

    /// The range around `address` and its distance; for any other address, just itself.
    pub fn around(&self, address: u64) -> (Range<u64>, u64) {
        match self.0.range(..=address).next_back() {
            Some((&start, &(end, distance))) if address < end => (start..end, distance),
            _ => (address..address.wrapping_add(1), 0),
        }
    }
}
