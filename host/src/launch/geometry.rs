//! The shape of a launch.

/// The threads of a launch: CUDA C's `<<<grid, block, shared_bytes>>>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Geometry {
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
}

impl Geometry {
    /// Blocks in x, y and z, and the threads of each in x, y and z.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0 }
    }

    /// Enough blocks of so many `threads`, along x, to give each of `len` elements a thread. There
    /// is always one block.
    pub fn covering(len: usize, threads: u32) -> Self {
        let blocks = len.div_ceil(threads.max(1) as usize).max(1);
        // A launch refuses the saturated count.
        Self::new([blocks.try_into().unwrap_or(u32::MAX), 1, 1], [threads, 1, 1])
    }

    /// Gives each block this much dynamic shared memory.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }
}
