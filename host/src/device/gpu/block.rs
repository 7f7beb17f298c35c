//! Scratch that stays allocated between calls. It belongs to a context, and goes when that does.

use super::context::{Buffer, Context, Owned, allocate, outside_capture};
use super::driver::{Check, has_finished};
use super::pointer::Witness;
use super::queue::Queue;
use super::symbols::{
    cuEventCreate, cuEventDestroy_v2, cuEventQuery, cuEventRecord, cuEventSynchronize,
    cuStreamWaitEvent,
};
use crate::{Error, Result};
use cust::sys::{CUevent, CUstream};
use std::sync::Arc;

/// Who may use a block.
pub(super) enum Users {
    /// One stream, which orders the uses itself.
    Stream(CUstream),
    /// Any stream, each after the one before, as this event marks.
    InTurn(Owned<LastUse>),
}

pub(super) struct LastUse(CUevent);

/// Its context must be current while it is used.
pub(super) struct Block {
    pub bytes: u64,
    pub witness: Witness,
    users: Users,
    _memory: Buffer,
}

impl Users {
    pub fn in_turn(context: &Arc<Context>) -> Result<Self> {
        const WITHOUT_TIMING: u32 = 2;
        let mut event = std::ptr::null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { cuEventCreate(&mut event, WITHOUT_TIMING) }.check("creating an event")?;
        Ok(Self::InTurn(Owned::new(LastUse(event), context)))
    }
}

impl Drop for LastUse {
    fn drop(&mut self) {
        // SAFETY: the event is ours alone, and may be destroyed while work still waits for it.
        unsafe { cuEventDestroy_v2(self.0) };
    }
}

impl Block {
    /// `None` if the GPU has no room.
    pub fn new(bytes: u64, users: Users, context: &Arc<Context>) -> Result<Option<Self>> {
        let memory = match allocate(bytes.div_ceil(4) as usize) {
            Err(Error::OutOfMemory { .. }) => return Ok(None),
            memory => Owned::new(memory?, context),
        };
        let witness = Witness::at(memory.as_device_ptr().as_raw())?;
        Ok(Some(Self { bytes, witness, users, _memory: memory }))
    }

    /// Calls `work` with the block's address, for the launches that it puts on `queue`.
    pub fn lend<T>(&self, queue: Queue<'_>, work: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        const TAKING_TURNS: &str = "sharing scratch between streams";
        let Users::InTurn(last_use) = &self.users else { return work(self.witness.address) };
        // SAFETY: the event and the stream are alive.
        unsafe { cuStreamWaitEvent(queue.raw(), last_use.0, 0) }.check(TAKING_TURNS)?;
        let result = work(self.witness.address);
        // SAFETY: as above.
        let marked = unsafe { cuEventRecord(last_use.0, queue.raw()) }.check(TAKING_TURNS);
        result.and_then(|value| marked.map(|()| value))
    }

    pub fn is_idle(&self) -> Result<bool> {
        match &self.users {
            Users::Stream(stream) => Queue::Borrowed(*stream).is_idle(),
            Users::InTurn(last) => {
                // SAFETY: the event is alive.
                outside_capture(|| has_finished(unsafe { cuEventQuery(last.0) }))
            }
        }
    }

    pub fn wait(&self) -> Result<()> {
        match &self.users {
            Users::Stream(stream) => Queue::Borrowed(*stream).wait(),
            Users::InTurn(last) => outside_capture(|| {
                // SAFETY: the event is alive.
                unsafe { cuEventSynchronize(last.0) }.check("waiting for the GPU")
            }),
        }
    }
}
