//! Kernel launches as plain data, and the GPU that they are planned for. Everything here is pure,
//! and shared by the GPU and the simulator, so that CI tests the real launch arithmetic.

pub(crate) mod cards;
mod geometry;
mod hardware;

pub use geometry::Geometry;
pub(crate) use hardware::{Hardware, Needs};

use kernels::matmul::{Output, Product, packed::tiles::Packing, split_f16, split_tf32};
use kernels::view::{Shape, Vector};
use std::ops::Range;

pub(crate) const FLOAT: u64 = size_of::<f32>() as u64;

const MAX_ARGS: usize = 6;
const MAX_ARG_BYTES: usize = 384;

/// A launch of one entry of the shipped PTX.
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    pub entry: &'static str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u32,
    /// The kernel waits for the launch before it by itself (see [`crate::ptx::for_launch`]), so its
    /// blocks may start early. Set only on Hopper; running it in plain stream order is also right.
    pub overlaps_previous: bool,
    // Inline, since a small problem's time is mostly the host's.
    arg_bytes: [u8; MAX_ARG_BYTES],
    arg_ends: [u16; MAX_ARGS],
    arg_count: usize,
}

/// A value that can be passed to a kernel as its bytes.
///
/// # Safety
/// The type has no padding.
pub(crate) unsafe trait Param: Copy {}

// SAFETY: an integer has no padding.
unsafe impl Param for u32 {}
// SAFETY: two 8-byte fields.
unsafe impl Param for Vector {}
// SAFETY: 4-byte fields.
unsafe impl Param for Shape {}
// SAFETY: 4-byte fields.
unsafe impl Param for Packing {}
// SAFETY: a pointer has no padding.
unsafe impl Param for *mut f32 {}
// SAFETY: 8-byte fields, and 4-byte ones in pairs.
unsafe impl Param for Output {}
// SAFETY: as for `Output`, all the way down.
unsafe impl Param for Product {}
// SAFETY: as for `Output`, all the way down.
unsafe impl Param for split_f16::Job {}
// SAFETY: as for `Output`, all the way down.
unsafe impl Param for split_tf32::Job {}
// SAFETY: 4-byte fields.
unsafe impl Param for kernels::matmul::split_f16_mma::Settings {}

impl Launch {
    pub fn new(entry: &'static str, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            entry,
            grid,
            block,
            shared_bytes: 0,
            overlaps_previous: false,
            arg_bytes: [0; MAX_ARG_BYTES],
            arg_ends: [0; MAX_ARGS],
            arg_count: 0,
        }
    }

    pub fn shared(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    pub fn arg<T: Param>(mut self, value: T) -> Self {
        // SAFETY: a `Param` has no padding, so all its bytes are initialised.
        let bytes =
            unsafe { std::slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) };
        let start = self.args().map(<[u8]>::len).sum::<usize>();
        let end = start + bytes.len();
        self.arg_bytes[start..end].copy_from_slice(bytes);
        self.arg_ends[self.arg_count] = end as u16;
        self.arg_count += 1;
        self
    }

    pub fn geometry(&self) -> Geometry {
        Geometry::new(self.grid, self.block).shared_bytes(self.shared_bytes)
    }

    /// The bytes of each parameter, in order.
    pub fn args(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.arg_count).map(|index| {
            let start = index.checked_sub(1).map_or(0, |before| self.arg_ends[before]);
            &self.arg_bytes[start.into()..self.arg_ends[index].into()]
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
