//! Where a call's temporary device memory comes from.
//!
//! Mostly from the GPU's [`Pool`]. That costs two driver calls, which a short product would notice,
//! so one stream of a context keeps a [`Block`]. Nothing tells us when a caller destroys a stream,
//! so that stream is one whose end we know: a device's own, or the context's default. A captured
//! graph always allocates for itself, since it may be replayed on any stream at any time,
//! and so does a green context, whose default stream is not the primary one's.
//!
//! On a GPU without pools, all streams take turns with the block, which grows as needed.

use super::block::{Block, Users};
use super::context::Context;
use super::pool::Pool;
use super::queue::Queue;
use crate::Result;
use crate::device::lock;
use cust::sys::{CUdevice, CUstream};
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// A product that needs more runs for long enough to hide the pool.
const KEPT_BYTES: u64 = 64 << 20;
/// `CU_STREAM_LEGACY`, the other name of the null stream.
const LEGACY_STREAM: usize = 1;

static ALL: Mutex<Vec<Weak<Scratch>>> = Mutex::new(Vec::new());

/// One context's scratch.
pub(super) struct Scratch {
    /// Locked while a call queues its launches, or two threads on one stream could interleave.
    block: Mutex<Option<Block>>,
    pool: OnceLock<Result<Arc<Pool>>>,
    /// The stream that keeps the block.
    home: CUstream,
    device: CUdevice,
    context: Arc<Context>,
}

// SAFETY: the driver lets any thread use a stream or an event, and several at once.
unsafe impl Send for Scratch {}
// SAFETY: as above.
unsafe impl Sync for Scratch {}

/// Gives idle scratch back to the driver, on every GPU. Later calls allocate it again.
///
/// Scratch that queued work may still use is not idle, so wait for that work first. No other
/// thread may be destroying a CUDA context in which this library has run.
pub fn release_memory() -> Result<()> {
    let all: Vec<_> = lock(&ALL).iter().filter_map(Weak::upgrade).collect();
    let blocks = all.iter().map(|scratch| scratch.release_idle_block());
    // One failure must not keep the rest.
    blocks.chain(Pool::all().iter().map(|pool| pool.trim())).fold(Ok(()), Result::and)
}

impl Scratch {
    pub fn new(context: &Arc<Context>, device: CUdevice, home: CUstream) -> Arc<Self> {
        let (block, pool, context) = (Mutex::default(), OnceLock::new(), Arc::clone(context));
        let scratch = Arc::new(Self { block, pool, home, device, context });
        let mut all = lock(&ALL);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&scratch));
        scratch
    }

    pub fn pool(&self) -> &Result<Arc<Pool>> {
        self.pool.get_or_init(|| Pool::of(self.device))
    }

    /// Calls `work` with the address of `bytes` bytes, for the launches that it puts on `queue`,
    /// whose context is current. Returns `None`, having queued nothing, if they cannot be had.
    pub fn with<T>(
        &self,
        bytes: u64,
        queue: Queue<'_>,
        work: impl FnOnce(u64) -> Result<T>,
    ) -> Result<Option<T>> {
        let pool = self.pool().as_ref().ok();
        let is_home = queue.raw() == self.home
            || (self.home.is_null() && queue.raw().addr() == LEGACY_STREAM);
        let wants_block = pool.is_none() || (is_home && bytes <= KEPT_BYTES);
        if wants_block && !queue.is_green() && !queue.is_capturing()? {
            let mut block = lock(&self.block);
            if block.as_ref().is_none_or(|block| block.bytes < bytes) {
                block.as_ref().map_or(Ok(()), Block::wait)?;
                *block = None;
                *block = match pool {
                    Some(_) => Block::new(KEPT_BYTES, Users::Stream(self.home), &self.context)?,
                    None => Block::new(bytes, Users::in_turn(&self.context)?, &self.context)?,
                };
            }
            if let Some(block) = &*block {
                return block.lend(queue, work).map(Some);
            }
        }
        pool.map_or(Ok(None), |pool| pool.lend(bytes, queue, work))
    }

    /// Frees the block, once the home stream has been waited for and before it is destroyed.
    pub fn close(&self) {
        *lock(&self.block) = None;
    }

    /// Whether the context's owner is known to have destroyed it.
    pub fn has_lost_its_context(&self) -> bool {
        if lock(&self.block).as_ref().is_some_and(|block| block.witness.is_gone()) {
            self.context.mark_destroyed();
        }
        self.context.is_destroyed()
    }

    fn release_idle_block(&self) -> Result<()> {
        if self.has_lost_its_context() {
            return Ok(());
        }
        let mut block = lock(&self.block);
        if let Some(held) = &*block {
            let _bound = self.context.bind()?;
            // The default stream cannot be asked while another is capturing.
            if held.is_idle().unwrap_or(false) {
                *block = None;
            }
        }
        Ok(())
    }
}
