//! A chain of launches as a CUDA graph. It is built node by node: while a stream is being captured,
//! another thread's wait for the whole GPU fails.

use super::api::EdgeData;
use super::context::{Owned, outside_capture};
use super::driver::Check;
use super::engine::{Engine, pointers_to_args};
use super::queue::Queue;
use super::symbols::{
    cuGraphAddDependencies_v2, cuGraphCreate, cuGraphDestroy, cuGraphExecDestroy,
    cuGraphInstantiateWithFlags, cuGraphLaunch,
};
use crate::Result;
use crate::launch::Launch;
use cust::sys::{CUgraph, CUgraphExec};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The driver takes about 115 KB of device memory for each graph, and keeps it for later ones.
const MOST_GRAPHS: usize = 256;
/// A longer one takes as much again for each so many launches, and counts as several.
const LAUNCHES_A_GRAPH: usize = 40;
static GRAPHS: AtomicUsize = AtomicUsize::new(0);

const AFTER_PREVIOUS: EdgeData = EdgeData { from_port: 0, to_port: 0, kind: 0, reserved: [0; 5] };
/// `CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC` and `CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC`.
const OVERLAP_PREVIOUS: EdgeData = EdgeData { from_port: 1, kind: 1, ..AFTER_PREVIOUS };

/// Ready to launch. Dropping it does not stop a launch that is queued.
pub(super) struct Graph {
    ready: Owned<Ready>,
    counts_as: usize,
}

struct Ready(CUgraphExec);

/// The nodes and edges from which a graph is made.
struct Draft(CUgraph);

impl Graph {
    /// Whether the process may build another, of these launches.
    pub fn has_room(launches: &[Launch]) -> bool {
        GRAPHS.load(Ordering::Relaxed) + launches.len().div_ceil(LAUNCHES_A_GRAPH) <= MOST_GRAPHS
    }

    /// The engine's context is current. This fails on a driver before CUDA 12.3.
    pub fn of(launches: &[Launch], engine: &Engine) -> Result<Self> {
        let kernels = engine.kernels(launches)?;
        engine.watch_context()?;
        // SAFETY: the driver writes one handle at a time, each node is the draft's, and
        // `Engine::kernels` has checked that the arguments fit.
        outside_capture(|| unsafe {
            let (mut draft, mut previous, mut ready) = (null_mut(), None, null_mut());
            cuGraphCreate(&mut draft, 0).check("starting a graph")?;
            let draft = Draft(draft);
            for (launch, kernel) in launches.iter().zip(kernels) {
                let (geometry, mut args) =
                    (engine.geometry(launch, &kernel), pointers_to_args(launch));
                let node = kernel.function.add_to(draft.0, geometry, &mut args)?;
                if let Some(previous) = previous.replace(node) {
                    let edge =
                        if launch.overlaps_previous { OVERLAP_PREVIOUS } else { AFTER_PREVIOUS };
                    cuGraphAddDependencies_v2(draft.0, &previous, &node, &edge, 1)
                        .check("ordering a graph's kernels")?;
                }
            }
            cuGraphInstantiateWithFlags(&mut ready, draft.0, 0).check("building a graph")?;
            let counts_as = launches.len().div_ceil(LAUNCHES_A_GRAPH);
            GRAPHS.fetch_add(counts_as, Ordering::Relaxed);
            Ok(Self { ready: Owned::new(Ready(ready), &engine.context), counts_as })
        })
    }

    /// # Safety
    /// Its kernels are still loaded, and sound to run on their arguments.
    pub unsafe fn launch(&self, queue: Queue<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { cuGraphLaunch(self.ready.0, queue.raw()) }.check("launching a graph")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        GRAPHS.fetch_sub(self.counts_as, Ordering::Relaxed);
    }
}

impl Drop for Ready {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and is not used again.
        unsafe { cuGraphExecDestroy(self.0) };
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // SAFETY: as above. A graph that was made from it has its own copy.
        unsafe { cuGraphDestroy(self.0) };
    }
}
