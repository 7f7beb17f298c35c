//! Launches that are queued again and again on a caller's stream.

use super::borrowed::with_engine;
use super::engine::Engine;
use super::graph::Graph;
use super::queue::Queue;
use crate::Result;
use crate::launch::{Hardware, Launch};
use std::ffi::c_void;
use std::sync::Arc;

/// A graph takes the host as long to build as some twenty launches, and as long to queue as one or
/// two. So it is built only for launches that have already come this many times.
const RUNS_BEFORE_GRAPH: u8 = 2;

pub(crate) struct Replay {
    launches: Vec<Launch>,
    /// How many more runs come before the graph. `None` if there is none to build.
    countdown: Option<u8>,
    graph: Option<Graph>,
    queue: Queue<'static>,
    hardware: Hardware,
    engine: Arc<Engine>,
}

// SAFETY: the driver lets any thread use a stream, and a graph if no other does meanwhile.
unsafe impl Send for Replay {}

impl Replay {
    /// One with no launches yet, in the context that [`super::on_stream`] would use for `output`.
    ///
    /// # Safety
    /// `stream` is null or a live stream.
    pub unsafe fn on(stream: *mut c_void, output: (&str, u64)) -> Result<Self> {
        let new = |engine: Arc<Engine>, queue| {
            let hardware = engine.hardware_of(queue);
            Ok(Self { launches: Vec::new(), countdown: None, graph: None, queue, hardware, engine })
        };
        // SAFETY: the caller's promise.
        unsafe { with_engine(stream, &[output], new) }
    }

    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    pub fn launches(&self) -> &[Launch] {
        &self.launches
    }

    /// Takes these launches, and loads their kernels. It queues nothing.
    ///
    /// # Safety
    /// The stream is alive and in the same [`Place`](super::Place).
    pub unsafe fn set(&mut self, launches: Vec<Launch>) -> Result<()> {
        let _bound = self.queue.bind(&self.engine.context)?;
        self.engine.kernels(&launches)?;
        // A graph's kernels would run on all of the GPU.
        let suits_graph = launches.len() > 1 && !self.queue.is_green();
        self.countdown = suits_graph.then_some(RUNS_BEFORE_GRAPH);
        (self.launches, self.graph) = (launches, None);
        Ok(())
    }

    /// Queues the launches, and says whether they went as one graph.
    ///
    /// # Safety
    /// The stream is alive and in the same [`Place`](super::Place), and the memory that the launches
    /// were planned for is alive.
    pub unsafe fn queue(&mut self) -> Result<bool> {
        let queue = self.queue;
        let _bound = queue.bind(&self.engine.context)?;
        // A graph cannot be launched into a capture.
        if (self.countdown.is_some() || self.graph.is_some()) && !queue.is_capturing()? {
            if self.countdown == Some(0) && Graph::has_room(&self.launches) {
                self.graph = Graph::of(&self.launches, &self.engine).ok();
                self.countdown = None;
            }
            self.countdown = self.countdown.map(|runs| runs.saturating_sub(1));
            // SAFETY: the caller's promise, and the engine keeps the kernels loaded.
            if self.graph.as_ref().is_some_and(|graph| unsafe { graph.launch(queue) }.is_ok()) {
                return Ok(true);
            }
            // An old driver or a full GPU may refuse a graph. The launches then go one by one.
            self.graph = None;
        }
        self.engine.on(queue).launch_all(&self.launches, None).map(|()| false)
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        if self.graph.is_some() {
            // If so, the graph has gone with it, and must not be destroyed again.
            self.engine.has_lost_its_context();
        }
    }
}
