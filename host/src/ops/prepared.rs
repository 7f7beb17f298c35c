//! A problem that is checked and planned once, and then queued any number of times.

use super::problem::Problem;
use super::request::Request;
use crate::device::gpu::Replay;
use crate::launch::Plan;
use crate::{Options, Result};
use std::ffi::c_void;

/// A launch costs the host about 4 µs until there is a graph, and some problems never come again.
/// Half is charged, since a program may as well be waiting for its GPU.
const MICROS_A_LAUNCH: u8 = 2;

/// A problem at fixed addresses, on a fixed stream, with the default [`Options`].
pub(crate) struct Prepared {
    plan: Box<dyn Plan>,
    scratch_bytes: u64,
    /// The workspace that `replay`'s launches use, once there are any.
    workspace: Option<u64>,
    replay: Replay,
}

impl Prepared {
    /// Plans `problem`. It queues nothing, and asks the driver about no address but `output`.
    ///
    /// # Safety
    /// `stream` is null or a live `CUstream`.
    pub(crate) unsafe fn of(
        problem: &impl Problem,
        output: (&str, u64),
        stream: *mut c_void,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let replay = unsafe { Replay::on(stream, output) }?;
        let request = Request { micros_a_launch: MICROS_A_LAUNCH, ..Options::new().request()? };
        let plan = Box::new(problem.plan(&request, replay.hardware())?);
        Ok(Self { scratch_bytes: plan.scratch_bytes(), plan, workspace: None, replay })
    }

    /// The name of the [`Kernel`](crate::Kernel) that it runs.
    pub fn kernel(&self) -> &'static str {
        self.plan.kernel()
    }

    /// Whether it is known, as a rule, to be faster than NVIDIA's library on this GPU.
    pub fn outruns_vendor(&self) -> bool {
        self.plan.outruns_vendor()
    }

    /// The size of its workspace.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_bytes
    }

    /// Once a guarded kernel is queued, the offset in the workspace of a `u32` that ends up non-zero
    /// if it, or its last part, [fell back](crate::Report::fell_back).
    pub fn fallback_flag(&self) -> Option<u64> {
        let flag = self.replay.launches().iter().rev().find_map(|launch| launch.fallback_flag);
        Some(flag? - self.workspace?)
    }

    /// All that [`Self::queue`] does before its first launch, so a failure here has written nothing.
    ///
    /// # Safety
    /// The stream is alive.
    pub unsafe fn load(&mut self, workspace: u64) -> Result<()> {
        if self.workspace != Some(workspace) {
            crate::options::check_workspace(workspace, self.scratch_bytes)?;
            // SAFETY: the caller's promise.
            unsafe { self.replay.set(self.plan.launches(workspace)) }?;
            self.workspace = Some(workspace);
        }
        Ok(())
    }

    /// Queues the work, and says whether it went as one CUDA graph. It does once it has had the
    /// same workspace a few times running, if it has several launches. The results are the same.
    ///
    /// # Safety
    /// The stream and the operands are alive, and nothing else writes them meanwhile; and as for
    /// [`Options::workspace`] with [`Self::scratch_bytes`].
    pub unsafe fn queue(&mut self, workspace: u64) -> Result<bool> {
        // SAFETY: the caller's promise.
        unsafe { self.load(workspace).and_then(|()| self.replay.queue()) }
    }
}
