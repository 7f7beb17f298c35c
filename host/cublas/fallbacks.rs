//! Counts the products whose guard sent tiles to the fall-back. Only the GPU knows that, so each
//! product's flag is copied to pinned memory behind it, and read whenever it has arrived.

use crate::device::gpu::symbols::{cuMemAllocHost_v2, cuMemcpyDtoHAsync_v2};
use crate::device::gpu::{Check, is_capturing};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};

/// Slots are allocated this many at a time, and never freed.
const SLOTS: usize = 4096;
/// What a slot holds until its flag arrives.
const AWAITED: u32 = u32::MAX;

pub struct Fallbacks {
    free: Vec<&'static AtomicU32>,
    /// Each with whether its product came after the last reset.
    awaited: Vec<(&'static AtomicU32, bool)>,
    /// `None` until a flag has arrived.
    count: Option<u64>,
}

fn new_slots() -> Option<&'static [AtomicU32]> {
    let mut first = std::ptr::null_mut();
    // SAFETY: the driver writes the address of that many bytes, which any bits may fill.
    unsafe {
        cuMemAllocHost_v2(&mut first, SLOTS * size_of::<u32>()).succeeded()?;
        Some(std::slice::from_raw_parts(first.cast(), SLOTS))
    }
}

impl Fallbacks {
    pub const fn new() -> Self {
        Self { free: Vec::new(), awaited: Vec::new(), count: None }
    }

    /// Queues the copy of a flag, unless a graph would capture it. `None` if nothing was queued.
    ///
    /// # Safety
    /// `flag` is a device address in the current context, valid for work on the live `stream`.
    pub unsafe fn watch(&mut self, flag: u64, stream: *mut c_void) -> Option<()> {
        // SAFETY: the caller's promise.
        if unsafe { is_capturing(stream) } {
            return None;
        }
        if self.free.is_empty() {
            self.read(false);
        }
        if self.free.is_empty() {
            self.free.extend(new_slots()?);
        }
        let slot = self.free.pop()?;
        slot.store(AWAITED, Ordering::Release);
        // SAFETY: the caller's promise, and the slot is used for nothing else until it is filled.
        let queued = unsafe {
            cuMemcpyDtoHAsync_v2(slot.as_ptr().cast(), flag, size_of::<u32>(), stream.cast())
        };
        queued.succeeded().map(|()| self.awaited.push((slot, true)))
    }

    /// The count over the products that have finished.
    pub fn read(&mut self, reset: bool) -> Option<u64> {
        self.awaited.retain_mut(|(slot, is_counted)| {
            let flag = slot.load(Ordering::Acquire);
            if flag != AWAITED {
                self.free.push(slot);
                if *is_counted {
                    *self.count.get_or_insert(0) += u64::from(flag != 0);
                }
            }
            *is_counted &= !reset;
            flag == AWAITED
        });
        if reset { self.count.take() } else { self.count }
    }
}
