//! Counts the products whose guard sent tiles to the fall-back. Only the GPU knows that, so each
//! product's flag is copied to pinned memory behind it, and read whenever it has arrived.

use libloading::Library;
use std::ffi::c_void;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// Slots are allocated this many at a time, and never freed.
const SLOTS: usize = 4096;
/// What a slot holds until its flag arrives.
const AWAITED: u32 = u32::MAX;

static DRIVER: LazyLock<Option<Driver>> = LazyLock::new(|| Driver::open().ok());

struct Driver {
    is_capturing: unsafe extern "C" fn(*mut c_void, &mut i32) -> i32,
    allocate_pinned: unsafe extern "C" fn(&mut *const AtomicU32, usize) -> i32,
    download: unsafe extern "C" fn(*mut u32, u64, usize, *mut c_void) -> i32,
    _library: Library,
}

pub struct Fallbacks {
    free: Vec<&'static AtomicU32>,
    /// Each with whether its product came after the last reset.
    awaited: Vec<(&'static AtomicU32, bool)>,
    /// `None` until a flag has arrived.
    count: Option<u64>,
}

impl Driver {
    fn open() -> Result<Self, libloading::Error> {
        // SAFETY: a product has run, so the driver is loaded. The types are those of cuda.h.
        unsafe {
            let library = Library::new("libcuda.so.1")?;
            Ok(Self {
                is_capturing: *library.get(b"cuStreamIsCapturing")?,
                allocate_pinned: *library.get(b"cuMemAllocHost_v2")?,
                download: *library.get(b"cuMemcpyDtoHAsync_v2")?,
                _library: library,
            })
        }
    }

    fn new_slots(&self) -> Option<&'static [AtomicU32]> {
        let mut first = std::ptr::null();
        // SAFETY: the driver writes the address of that many bytes, which any bits may fill.
        unsafe {
            let status = (self.allocate_pinned)(&mut first, SLOTS * size_of::<u32>());
            (status == 0).then(|| std::slice::from_raw_parts(first, SLOTS))
        }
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
        let (driver, mut capturing) = (DRIVER.as_ref()?, 0);
        // SAFETY: the caller's promise.
        if unsafe { (driver.is_capturing)(stream, &mut capturing) } != 0 || capturing != 0 {
            return None;
        }
        if self.free.is_empty() {
            self.read(false);
        }
        if self.free.is_empty() {
            self.free.extend(driver.new_slots()?);
        }
        let slot = self.free.pop()?;
        slot.store(AWAITED, Ordering::Release);
        // SAFETY: the caller's promise, and the slot is used for nothing else until it is filled.
        let status = unsafe { (driver.download)(slot.as_ptr(), flag, size_of::<u32>(), stream) };
        (status == 0).then(|| self.awaited.push((slot, true)))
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
