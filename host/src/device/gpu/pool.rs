//! A GPU's private, stream-ordered memory pool.
//!
//! A pool and its memory belong to the GPU and outlive any context, so all contexts share one.

use super::api::PoolProperties;
use super::context::outside_capture;
use super::driver::Check;
use super::queue::Queue;
use super::symbols::{
    cuDeviceGraphMemTrim, cuMemAllocFromPoolAsync, cuMemFreeAsync, cuMemPoolCreate,
    cuMemPoolDestroy, cuMemPoolSetAttribute, cuMemPoolTrimTo,
};
use crate::device::lock;
use crate::options::MOST_SCRATCH_BYTES;
use crate::{Error, Result};
use cust::sys::{CUdevice, CUmemoryPool};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

static POOLS: Mutex<BTreeMap<CUdevice, Weak<Pool>>> = Mutex::new(BTreeMap::new());

pub(super) struct Pool {
    raw: CUmemoryPool,
    device: CUdevice,
}

// SAFETY: the driver lets any thread use a pool, and several at once.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    pub fn of(device: CUdevice) -> Result<Arc<Self>> {
        let mut pools = lock(&POOLS);
        if let Some(pool) = pools.get(&device).and_then(Weak::upgrade) {
            return Ok(pool);
        }
        let pool = Arc::new(outside_capture(|| Self::create(device))?);
        pools.insert(device, Arc::downgrade(&pool));
        Ok(pool)
    }

    fn create(device: CUdevice) -> Result<Self> {
        const PINNED: i32 = 1;
        const ON_DEVICE: i32 = 1;
        const RELEASE_THRESHOLD: i32 = 4;
        let properties = PoolProperties {
            allocation_type: PINNED,
            handle_types: 0,
            location_type: ON_DEVICE,
            device,
            reserved: [0; 9],
        };
        let mut raw = std::ptr::null_mut();
        // SAFETY: the properties are laid out as in cuda.h, and the driver writes one handle.
        unsafe { cuMemPoolCreate(&mut raw, &properties) }.check("creating the scratch pool")?;
        // At each wait the driver takes back what exceeds this. Any one call still finds its
        // scratch mapped.
        let (pool, mut kept_bytes) = (Self { raw, device }, MOST_SCRATCH_BYTES);
        // SAFETY: this attribute is a 64-bit integer.
        unsafe { cuMemPoolSetAttribute(raw, RELEASE_THRESHOLD, (&raw mut kept_bytes).cast()) }
            .check("setting up the scratch pool")?;
        Ok(pool)
    }

    /// Calls `work` with the address of `bytes` bytes, for the launches that it puts on `queue`.
    /// Returns `None`, having queued nothing, if the GPU has no room.
    pub fn lend<T>(
        &self,
        bytes: u64,
        queue: Queue<'_>,
        work: impl FnOnce(u64) -> Result<T>,
    ) -> Result<Option<T>> {
        outside_capture(|| {
            let (mut address, stream) = (0, queue.raw());
            // SAFETY: the pool and the stream are alive, and the driver writes one address.
            let allocated =
                unsafe { cuMemAllocFromPoolAsync(&mut address, bytes as usize, self.raw, stream) };
            match allocated.check_allocation("allocating scratch", bytes) {
                Err(Error::OutOfMemory { .. }) => return Ok(None),
                allocated => allocated?,
            }
            let result = work(address);
            // SAFETY: every use of the memory is already queued on this stream.
            let freed = unsafe { cuMemFreeAsync(address, stream) }.check("releasing scratch");
            result.and_then(|value| freed.map(|()| Some(value)))
        })
    }

    /// Gives the driver all that no queued work uses, here and in what it keeps for graphs.
    pub fn trim(&self) -> Result<()> {
        const TRIMMING: &str = "giving idle scratch back";
        // SAFETY: the pool is alive, and both calls leave memory in use alone.
        outside_capture(|| unsafe {
            cuMemPoolTrimTo(self.raw, 0).check(TRIMMING)?;
            cuDeviceGraphMemTrim(self.device).check(TRIMMING)
        })
    }

    pub fn all() -> Vec<Arc<Self>> {
        lock(&POOLS).values().filter_map(Weak::upgrade).collect()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: the driver keeps a destroyed pool until its queued frees have run.
        outside_capture(|| unsafe { cuMemPoolDestroy(self.raw) });
    }
}
