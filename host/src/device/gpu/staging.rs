//! Fast copies between ordinary host memory and the GPU.
//!
//! The GPU copies at full speed only from pinned memory, and one core cannot fill pinned memory
//! that fast. So the data is cut into chunks, and each of several threads feeds a lane of two
//! slots: while the GPU works on one slot, the thread empties and refills the other.

use super::Gpu;
use super::context::{Owned, allocate, outside_capture};
use super::driver::{Check, with_cust};
use super::library::as_ours;
use super::queue::Queue;
use crate::Result;
use crate::device::execute::Executor;
use crate::device::lock;
use crate::launch::steps;
use crate::matrix::Matrix;
use cust::memory::{DeviceBuffer, LockedBuffer};
use cust::stream::{Stream, StreamFlags};
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

/// Floats in a slot: enough to hide the cost of a driver call, few enough to stay in cache.
const SLOT_LEN: usize = 1 << 19;
const SLOT_BYTES: u64 = (SLOT_LEN * size_of::<f32>()) as u64;
const SLOTS_IN_A_LANE: usize = 2;
/// The device memory that a lane needs for [`Gpu::stream_pairs`].
pub(crate) const LANE_BYTES: u64 = SLOTS_IN_A_LANE as u64 * SLOT_BYTES;
/// Fewer chunks than this do not pay for a thread.
const CHUNKS_A_LANE: usize = 2;

static MOST_LANES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(16));

pub(super) struct Slot {
    stream: Stream,
    pinned: LockedBuffer<f32>,
    /// Allocated by the first pair that passes through this slot.
    device: Option<DeviceBuffer<f32>>,
}

impl Slot {
    fn new() -> Result<Self> {
        let stream =
            with_cust(|| Stream::new(StreamFlags::DEFAULT, None)).check("creating a stream")?;
        // SAFETY: the driver maps real pages, and whatever bits they hold are valid floats.
        let pinned = with_cust(|| unsafe { LockedBuffer::uninitialized(SLOT_LEN) })
            .check("pinning host memory for copies")?;
        Ok(Self { stream, pinned, device: None })
    }

    fn device_address(&mut self) -> Result<u64> {
        let buffer = match &mut self.device {
            Some(buffer) => buffer,
            empty => empty.insert(allocate(SLOT_LEN)?),
        };
        Ok(buffer.as_device_ptr().as_raw())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // A slot is dropped after an error, when a copy may still be using its buffers.
        let _ = self.stream.synchronize();
    }
}

impl Gpu {
    /// Takes host slices of one length through at most `device_bytes` of device memory. `combine`
    /// has the addresses and the length of a chunk of `a` and `b`, and leaves `c`'s in the first.
    /// Without an `a`, `c` is read in its place.
    pub fn stream_pairs(
        &self,
        a: Option<&[f32]>,
        b: &[f32],
        c: &mut [f32],
        device_bytes: u64,
        combine: impl Fn(&dyn Executor, [u64; 2], u64) -> Result<()> + Sync,
    ) -> Result<()> {
        // `a` fills the first half of a slot and `b` the second, so one copy takes both.
        let chunk = SLOT_LEN / 2;
        let chunks = steps(c.len(), chunk).zip(c.chunks_mut(chunk));
        let start = |slot: &mut Slot, (part, c): &(Range<usize>, &mut [f32])| {
            let (a, b) = (a.map_or(&**c, |a| &a[part.clone()]), &b[part.clone()]);
            let (len, address) = (a.len(), slot.device_address()?);
            let b_at = len.next_multiple_of(64);
            slot.pinned[..len].copy_from_slice(a);
            slot.pinned[b_at..][..len].copy_from_slice(b);
            let b = address + size_of_val(&slot.pinned[..b_at]) as u64;
            let queue = Queue::Own(&slot.stream);
            // SAFETY: both buffers hold a slot, and the lane waits before it touches them again.
            unsafe { queue.start_upload(&slot.pinned[..b_at + len], address) }?;
            combine(&self.engine.on(queue), [address, b], len as u64)?;
            // SAFETY: as above.
            unsafe { queue.start_download(address, &mut slot.pinned[..len]) }
        };
        let lanes = (device_bytes / LANE_BYTES) as usize;
        self.pipeline(chunks, lanes, start, |pinned, (_, c)| c.copy_from_slice(&pinned[..c.len()]))
    }

    /// Copies a matrix's stored rows to `address`, with no gaps between them.
    ///
    /// # Safety
    /// `address` has room for them.
    pub unsafe fn upload_matrix(&self, matrix: Matrix<&[f32]>, address: u64) -> Result<()> {
        self.wait()?;
        self.pipeline(
            steps(matrix.layout.len(), SLOT_LEN),
            usize::MAX,
            |slot, &Range { start: first, end }| {
                let packed = &mut slot.pinned[..end - first];
                matrix.gather(first, packed);
                // SAFETY: the caller's promise; the lane waits before it refills the slot.
                unsafe { Queue::Own(&slot.stream).start_upload(packed, address + 4 * first as u64) }
            },
            |_, _| {},
        )
    }

    /// The reverse of [`Self::upload_matrix`].
    ///
    /// # Safety
    /// `address` holds the matrix's elements.
    pub unsafe fn download_matrix(&self, address: u64, matrix: Matrix<&mut [f32]>) -> Result<()> {
        let (chunks, output) = (steps(matrix.layout.len(), SLOT_LEN), matrix.among_threads());
        self.wait()?;
        self.pipeline(
            chunks,
            usize::MAX,
            |slot, &Range { start: first, end }| {
                let (from, packed) = (address + 4 * first as u64, &mut slot.pinned[..end - first]);
                // SAFETY: the caller's promise; the lane waits before it reads the slot.
                unsafe { Queue::Own(&slot.stream).start_download(from, packed) }
            },
            // SAFETY: no element is in two chunks.
            |pinned, chunk| unsafe { output.scatter(chunk.start, &pinned[..chunk.len()]) },
        )
    }

    /// Takes each chunk through `start`, a wait for its slot's stream, and `finish`.
    fn pipeline<C>(
        &self,
        chunks: impl ExactSizeIterator<Item = C> + Send,
        most_lanes: usize,
        start: impl Fn(&mut Slot, &C) -> Result<()> + Sync,
        finish: impl Fn(&[f32], C) + Sync,
    ) -> Result<()> {
        let lanes = (chunks.len() / CHUNKS_A_LANE).min(most_lanes).clamp(1, *MOST_LANES);
        let chunks = Mutex::new(chunks);
        let lane = || self.run_lane(|| lock(&chunks).next(), &start, &finish);
        std::thread::scope(|scope| {
            // Lanes share one queue of chunks, so a thread that fails to start costs only time.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, lane).ok();
            let helpers: Vec<_> = (1..lanes).filter_map(spawn).collect();
            helpers.into_iter().fold(lane(), |result, helper| {
                result.and(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            })
        })
    }

    fn run_lane<C>(
        &self,
        next: impl Fn() -> Option<C>,
        start: impl Fn(&mut Slot, &C) -> Result<()>,
        finish: impl Fn(&[f32], C),
    ) -> Result<()> {
        let _bound = self.engine.context.bind()?;
        let complete = |(slot, chunk): (Owned<Slot>, C)| {
            Queue::Own(&slot.stream).wait()?;
            finish(&slot.pinned, chunk);
            Result::<_>::Ok(slot)
        };
        let mut in_flight = std::collections::VecDeque::with_capacity(SLOTS_IN_A_LANE);
        while let Some(chunk) = next() {
            let full = in_flight.len() == SLOTS_IN_A_LANE;
            let mut slot = match in_flight.pop_front_if(|_| full) {
                Some(oldest) => complete(oldest)?,
                None => self.idle_slot()?,
            };
            start(&mut slot, &chunk)?;
            in_flight.push_back((slot, chunk));
        }
        for last in in_flight {
            let slot = complete(last)?;
            lock(&self.idle_slots).push(slot);
        }
        Ok(())
    }

    fn idle_slot(&self) -> Result<Owned<Slot>> {
        let idle = lock(&self.idle_slots).pop();
        let create = || outside_capture(|| as_ours(Slot::new));
        idle.map_or_else(|| Ok(Owned::new(create()?, &self.engine.context)), Ok)
    }
}
