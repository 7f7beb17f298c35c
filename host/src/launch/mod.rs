//! Kernel launches as plain data, and the GPU that they are planned for. Everything here is pure,
//! and shared by the GPU and the simulator, so that CI tests the real launch arithmetic.

pub(crate) mod cards;
pub(crate) mod fit;
mod geometry;
mod hardware;
mod plan;

pub use geometry::Geometry;
pub(crate) use hardware::{Hardware, Needs};
pub(crate) use plan::{ALIGNMENT, Plan, Tables};

use bytemuck::NoUninit;
use smallvec::SmallVec;
use std::ops::Range;

pub(crate) const FLOAT: u64 = size_of::<f32>() as u64;

/// A launch of one entry of the shipped PTX.
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub entry: &'static str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// The kernel waits for the launch before it by itself, so its blocks may start early. Set
    /// only on Hopper; running it in plain stream order is also right.
    pub overlaps_previous: bool,
    /// The most blocks that a multiprocessor may hold, if they can spare L1 to be [held](Self::fair_share)
    /// to fewer.
    resident: Option<u32>,
    /// The address of a `u32` that, after this launch, is non-zero if a guard
    /// [fell back](crate::Report::fell_back).
    pub fallback_flag: Option<u64>,
    // Inline as a rule, since a small problem's time is mostly the host's.
    arg_bytes: SmallVec<[u8; 384]>,
    arg_ends: SmallVec<[usize; 6]>,
}

impl Launch {
    pub fn new(entry: &'static str, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            entry,
            grid,
            block,
            shared_bytes: 0,
            overlaps_previous: false,
            resident: None,
            fallback_flag: None,
            arg_bytes: SmallVec::new(),
            arg_ends: SmallVec::new(),
        }
    }

    pub fn shared(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    pub fn resident(self, blocks: impl Into<Option<u32>>) -> Self {
        Self { resident: blocks.into(), ..self }
    }

    /// The blocks to which each of so many `multiprocessors` should be held, if it has room for more.
    ///
    /// Blocks that start early go wherever there is room. The first multiprocessors to end the launch
    /// before would take more than their share, and then finish up to a third later.
    pub fn fair_share(&self, multiprocessors: u32) -> Option<u32> {
        let blocks = self.grid.into_iter().fold(1, u32::saturating_mul);
        let share = blocks.div_ceil(multiprocessors);
        (self.overlaps_previous && share < self.resident? && blocks > multiprocessors / 2)
            .then_some(share)
    }

    pub fn arg(mut self, value: impl NoUninit) -> Self {
        self.arg_bytes.extend_from_slice(bytemuck::bytes_of(&value));
        self.arg_ends.push(self.arg_bytes.len());
        self
    }

    pub fn geometry(&self) -> Geometry {
        Geometry::new(self.grid, self.block).shared_bytes(self.shared_bytes)
    }

    /// The bytes of each parameter, in order.
    pub fn args(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.arg_ends.len()).map(|index| {
            let start = index.checked_sub(1).map_or(0, |before| self.arg_ends[before]);
            &self.arg_bytes[start..self.arg_ends[index]]
        })
    }
}

/// A device address as a kernel's parameter holds it. The host never dereferences it.
pub(crate) fn pointer<T>(address: u64) -> *mut T {
    std::ptr::without_provenance_mut(address as usize)
}

/// Cuts `0..len` into `(start, length)` pieces of at most `most`.
pub(crate) fn pieces(len: u64, most: u64) -> impl Iterator<Item = (u64, u64)> + Clone {
    (0..len.div_ceil(most)).map(move |piece| (piece * most, most.min(len - piece * most)))
}

/// Cuts `0..len` into ranges of at most `step`.
pub(crate) fn steps(len: usize, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..len).step_by(step).map(move |start| start..len.min(start.saturating_add(step)))
}

#[cfg(test)]
mod tests {
    use super::Launch;

    #[test]
    fn only_an_early_launch_that_could_crowd_is_held_to_its_share() {
        let share = |grid, resident: u32, overlaps_previous| {
            let launch = Launch::new("", grid, [32, 1, 1]).resident(resident);
            Launch { overlaps_previous, ..launch }.fair_share(132)
        };
        assert_eq!(share([128, 1, 1], 2, true), Some(1));
        assert_eq!(share([98, 4, 1], 4, true), Some(3));
        assert_eq!(share([98, 4, 1], 3, true), None);
        assert_eq!(share([98, 4, 1], 4, false), None);
        // So few leave room for another stream's.
        assert_eq!(share([20, 1, 1], 4, true), None);
    }
}
