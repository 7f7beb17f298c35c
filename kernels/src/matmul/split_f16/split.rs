//! The first launch: [splits](crate::halves::split) both operands, and clears the guard.

use super::layout::{Job, SPLIT_BLOCKS, SPLIT_THREADS, STRIPS};
use crate::halves::split::{self, Table};
use crate::matmul::guard::{Profile, Verdict};
use crate::ptx::launch_bounds;
use cuda_std::{kernel, thread};

launch_bounds!(split_f16_split, threads = SPLIT_THREADS, blocks = SPLIT_BLOCKS);

/// # Safety
/// `job` describes live memory, and there is a block for each chunk of each strip of A, then of B.
#[kernel]
pub unsafe fn split_f16_split(job: Job) {
    let table = Table::declare();
    let blocks_of_a = job.a.all_panels * STRIPS * job.depth.chunks;
    let (operand, profiles, block) = match thread::block_idx_x().checked_sub(blocks_of_a) {
        None => (job.a, job.guard.profiles[0], thread::block_idx_x()),
        Some(block) => (job.b, job.guard.profiles[1], block),
    };
    // The survey needs the profiles cleared, and there is a block or more for each.
    let clears = thread::thread_idx_x() == 0 && block < operand.all_panels * job.depth.slices;
    // SAFETY: the caller's promise. The verdict and each profile have one writer, and whatever else
    // touches them waits for this launch to end.
    unsafe {
        split::run(operand, job.depth, block, table, || {
            if thread::index_1d() == 0 {
                *job.guard.verdict = Verdict::default();
            }
            if clears {
                *profiles.wrapping_add(block as usize) = Profile::default();
            }
        });
    }
}
