//! A product that is checked and planned once, and then queued any number of times.

use super::checked;
use crate::device::gpu::Replay;
use crate::error::invalid;
use crate::ops::Request;
use crate::ops::matmul::chooser::Plan;
use crate::ops::matmul::parts::Parts;
use crate::{Matrix, Options, Result};
use std::ffi::c_void;

/// A launch costs the host about 4 µs until there is a graph, and some products never come again.
/// Half is charged, since a program may as well be waiting for its GPU.
const MICROS_A_LAUNCH: u8 = 2;

/// A product at fixed addresses, on a fixed stream, with the default [`Options`].
/// It serves the Python package alone, and is no part of the public API.
pub struct Prepared {
    /// Of each part, the largest first.
    plans: Vec<Plan>,
    scratch_bytes: u64,
    /// The workspace that `replay`'s launches use, once there are any.
    workspace: Option<u64>,
    replay: Replay,
}

impl Prepared {
    /// Checks and plans `C = alpha · A · B + beta · C + bias`. It queues nothing, and asks
    /// the driver about no address but C's.
    ///
    /// # Safety
    /// `stream` is null or a live `CUstream`, and its context outlives the result.
    pub unsafe fn new(
        alpha_and_beta: [f32; 2],
        matrices: [Matrix<u64>; 3],
        bias: Option<u64>,
        stream: *mut c_void,
    ) -> Result<Self> {
        let options = Options::new();
        let (gemm, operands) = checked(alpha_and_beta, matrices, bias, &options)?
            .ok_or_else(|| invalid!("C is empty"))?;
        // SAFETY: the caller's promise.
        let replay = unsafe { Replay::on(stream, operands[0]) }?;
        let request = Request { micros_a_launch: MICROS_A_LAUNCH, ..options.request()? };
        let hardware = replay.hardware();
        let plans = Parts::new(&gemm, &request, hardware)?.into_plans(&request, hardware)?;
        Ok(Self { scratch_bytes: plans[0].scratch_bytes(), plans, workspace: None, replay })
    }

    /// The name of the [`Kernel`](crate::Kernel) that it runs.
    pub fn kernel(&self) -> &'static str {
        self.plans[0].rung.name
    }

    /// That of the GPU that it runs on.
    pub fn compute_capability(&self) -> (u32, u32) {
        self.replay.hardware().capability
    }

    /// The size of its workspace.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }

    /// For a guarded kernel, the offset in the workspace of a `u32` that ends up non-zero if the
    /// product, or its last part, [fell back](crate::Report::fell_back).
    pub fn fallback_flag(&self) -> Option<u64> {
        self.plans.last()?.fallback_flag()
    }

    /// Queues the product, and says whether it went as one CUDA graph. It does once it has had the
    /// same workspace a few times running, if it has several launches. The results are the same.
    ///
    /// # Safety
    /// As for [`gemm_with_bias`](super::gemm_with_bias) with the arguments of [`Self::new`], and for
    /// [`Options::workspace`] with [`Self::scratch_bytes`].
    pub unsafe fn queue(&mut self, workspace: u64) -> Result<bool> {
        if self.workspace != Some(workspace) {
            crate::options::check_workspace(workspace, self.scratch_bytes)?;
            self.replay.set(self.plans.iter().flat_map(|plan| plan.launches(workspace)).collect());
            self.workspace = Some(workspace);
        }
        // SAFETY: the caller's promise.
        unsafe { self.replay.queue() }
    }
}
