//! Arrays that stay on a device between calls, and views of parts of them.

use crate::device::{Backend, cpu_runs_no_ptx, gpu};
use crate::error::invalid;
use crate::{Device, Error, Result};
use bytemuck::Pod;
use std::alloc::Layout;
use std::any::type_name;
use std::fmt;
use std::ops::{Bound, Range, RangeBounds};

/// Floats, or values of any other plain type, in a device's memory. The host cannot dereference
/// them; they are freed on drop.
///
/// ```
/// # fn main() -> warpline::Result<()> {
/// let device = warpline::Device::auto()?;
/// let mut array = device.upload(&[1.0, 2.0, 3.0])?;
/// array.slice_mut(1..)?.fill(0.0)?;
/// assert_eq!(array.to_vec()?, [1.0, 0.0, 0.0]);
/// let counts = device.upload_of(&[7_u64, 8])?;
/// assert_eq!(counts.to_vec()?, [7, 8]);
/// # Ok(()) }
/// ```
pub struct DeviceArray<T = f32> {
    /// Holds the values on the CPU.
    host: Vec<T>,
    /// Holds them on a GPU.
    buffer: Option<gpu::Buffer>,
    /// Holds none, but stands for another owner's.
    is_borrowed: bool,
    address: u64,
    len: usize,
    device: Device,
}

/// A part of a [`DeviceArray`], to read.
#[derive(Clone, Copy, Debug)]
pub struct DeviceSlice<'a, T = f32> {
    array: &'a DeviceArray<T>,
    start: usize,
    len: usize,
}

/// A part of a [`DeviceArray`], to write.
#[derive(Debug)]
pub struct DeviceSliceMut<'a, T = f32> {
    array: &'a mut DeviceArray<T>,
    start: usize,
    len: usize,
}

impl Device {
    /// An array whose contents are unspecified until written. On the simulator, a kernel that
    /// reads them first is a finding.
    pub fn alloc(&self, len: usize) -> Result<DeviceArray> {
        self.alloc_of(len)
    }

    /// An array of zeros.
    pub fn zeros(&self, len: usize) -> Result<DeviceArray> {
        self.zeros_of(len)
    }

    /// An array holding a copy of `values`.
    pub fn upload(&self, values: &[f32]) -> Result<DeviceArray> {
        self.upload_of(values)
    }

    /// As [`alloc`](Self::alloc), for any plain type.
    pub fn alloc_of<T: Pod>(&self, len: usize) -> Result<DeviceArray<T>> {
        self.alloc_labelled("array", len)
    }

    /// As [`zeros`](Self::zeros), for any plain type.
    pub fn zeros_of<T: Pod>(&self, len: usize) -> Result<DeviceArray<T>> {
        let mut array = self.alloc_of(len)?;
        array.fill(T::zeroed())?;
        Ok(array)
    }

    /// As [`upload`](Self::upload), for any plain type.
    pub fn upload_of<T: Pod>(&self, values: &[T]) -> Result<DeviceArray<T>> {
        let mut array = self.alloc_of(values.len())?;
        array.copy_from_host(values)?;
        Ok(array)
    }

    /// An array over `len` values that another library owns on this GPU, with no copy. Dropping it
    /// frees nothing. On the simulator, the address is one of its other arrays'.
    ///
    /// # Safety
    /// The memory stays allocated until all work on the array has finished, and its owner does not
    /// use it meanwhile, except in order with that work.
    pub unsafe fn borrow<T: Pod>(&self, address: u64, len: usize) -> Result<DeviceArray<T>> {
        if let Backend::Cpu = self.backend() {
            return Err(Error::Unsupported("the cpu device takes host slices instead".to_owned()));
        }
        let end =
            (len as u64).checked_mul(size_of::<T>() as u64).and_then(|it| it.checked_add(address));
        if end.is_none()
            || len > 0 && (address == 0 || !address.is_multiple_of(align_of::<T>() as u64))
        {
            return Err(invalid!("{} cannot lie at {address:#x}", count::<T>(len)));
        }
        let device = self.clone();
        Ok(DeviceArray { host: Vec::new(), buffer: None, is_borrowed: true, address, len, device })
    }

    /// The simulator's findings call the array by `label`.
    pub(crate) fn alloc_labelled<T: Pod>(&self, label: &str, len: usize) -> Result<DeviceArray<T>> {
        const {
            let fits = size_of::<T>() > 0 && align_of::<T>() <= 256;
            assert!(fits, "an element must have a size, and an alignment of at most 256");
        }
        let Ok(bytes) = Layout::array::<T>(len).map(|layout| layout.size()) else {
            return Err(invalid!("an array of {} overflows an address", count::<T>(len)));
        };
        let (mut host, mut buffer) = (Vec::<T>::new(), None);
        let address = match self.backend() {
            _ if len == 0 => 0,
            Backend::Gpu(gpu) => {
                buffer.insert(gpu.allocate(bytes.div_ceil(4))?).as_device_ptr().as_raw()
            }
            Backend::Sim(simulator) => simulator.allocate(label, bytes as u64)?,
            Backend::Cpu => {
                host = host_zeros(len)?;
                host.as_ptr().addr() as u64
            }
        };
        Ok(DeviceArray { host, buffer, is_borrowed: false, address, len, device: self.clone() })
    }

    /// Checks that each named view lies on this device.
    pub(crate) fn check_owns<T>(&self, views: &[(&str, DeviceSlice<'_, T>)]) -> Result<()> {
        views.iter().try_for_each(|(name, view)| self.check_is_owner(name, &view.array.device))
    }

    /// Checks that what is called `name`, and lies on `owner`, lies on this device.
    pub(crate) fn check_is_owner(&self, name: &str, owner: &Device) -> Result<()> {
        if owner.is(self) {
            return Ok(());
        }
        Err(invalid!(
            "{name} belongs to another `Device` ({owner}); use that one, or a clone of it"
        ))
    }
}

/// As in `3 floats` or `3 values of u8`.
fn count<T>(len: usize) -> String {
    match type_name::<T>() {
        "f32" => format!("{len} floats"),
        other => format!("{len} values of {other}"),
    }
}

/// Zeros in host memory, whose pages are not touched until they are used.
pub(crate) fn host_zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory {
        operation: "allocating host memory",
        requested: (len as u64).saturating_mul(size_of::<T>() as u64),
        free: None,
    })
}

impl<T> Drop for DeviceArray<T> {
    fn drop(&mut self) {
        match (self.device.backend(), self.buffer.take()) {
            (Backend::Gpu(gpu), Some(buffer)) => gpu.free(buffer),
            (Backend::Sim(simulator), _) if !self.is_borrowed => {
                simulator.free(self.address, (size_of::<T>() * self.len) as u64)
            }
            _ => {}
        }
    }
}

impl<T> fmt::Debug for DeviceArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceArray({} on {})", count::<T>(self.len), self.device)
    }
}

impl<'a, T: Pod> From<&'a DeviceArray<T>> for DeviceSlice<'a, T> {
    fn from(array: &'a DeviceArray<T>) -> Self {
        Self { start: 0, len: array.len, array }
    }
}

impl<'a, T: Pod> From<&'a DeviceSlice<'_, T>> for DeviceSlice<'a, T> {
    fn from(view: &'a DeviceSlice<'_, T>) -> Self {
        *view
    }
}

impl<'a, T: Pod> From<&'a DeviceSliceMut<'_, T>> for DeviceSlice<'a, T> {
    fn from(view: &'a DeviceSliceMut<'_, T>) -> Self {
        Self { array: view.array, start: view.start, len: view.len }
    }
}

impl<'a, T: Pod> From<&'a mut DeviceArray<T>> for DeviceSliceMut<'a, T> {
    fn from(array: &'a mut DeviceArray<T>) -> Self {
        Self { start: 0, len: array.len, array }
    }
}

impl<'a, T: Pod> From<&'a mut DeviceSliceMut<'_, T>> for DeviceSliceMut<'a, T> {
    fn from(view: &'a mut DeviceSliceMut<'_, T>) -> Self {
        Self { array: view.array, start: view.start, len: view.len }
    }
}

/// The methods that only read, for an array or either view.
macro_rules! reading_methods {
    () => {
        /// How many values it holds.
        pub fn len(&self) -> usize {
            self.len
        }

        /// Whether it holds none.
        pub fn is_empty(&self) -> bool {
            self.len == 0
        }

        /// The device address of its first value, for other CUDA libraries.
        pub fn address(&self) -> u64 {
            let view = DeviceSlice::from(self);
            view.array.address + (size_of::<T>() * view.start) as u64
        }

        /// Waits for queued work, then copies it into a new vector.
        pub fn to_vec(&self) -> Result<Vec<T>> {
            let mut values = host_zeros(self.len)?;
            self.copy_to_host(&mut values).map(|()| values)
        }

        /// Waits for queued work, then copies it into `to`, which is as long.
        pub fn copy_to_host(&self, to: &mut [T]) -> Result<()> {
            DeviceSlice::from(self).read(to)
        }
    };
}

/// The methods that write, and `slice`, for an array or a mutable view.
macro_rules! writing_methods {
    () => {
        /// A view of a part, to read.
        pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceSlice<'_, T>> {
            DeviceSlice::from(self).slice(range)
        }

        /// A view of a part, to write.
        pub fn slice_mut(
            &mut self,
            range: impl RangeBounds<usize>,
        ) -> Result<DeviceSliceMut<'_, T>> {
            let DeviceSliceMut { array, start, len } = DeviceSliceMut::from(self);
            let part = resolve::<T>(range, len)?;
            Ok(DeviceSliceMut { array, start: start + part.start, len: part.len() })
        }

        /// Overwrites it with `from`, which is as long, and waits for the copy.
        pub fn copy_from_host(&mut self, from: &[T]) -> Result<()> {
            DeviceSliceMut::from(self).write(from)
        }

        /// Queues a copy from `from`, which is as long and on the same device.
        pub fn copy_from<'from>(&mut self, from: impl Into<DeviceSlice<'from, T>>) -> Result<()> {
            DeviceSliceMut::from(self).copy(from.into())
        }

        /// Queues setting every value to `value`.
        pub fn fill(&mut self, value: T) -> Result<()> {
            DeviceSliceMut::from(self).set_all(value)
        }
    };
}

impl<T: Pod> DeviceArray<T> {
    reading_methods!();
    writing_methods!();
}

/// An array whose type is known only by name.
#[derive(Clone, Debug)]
pub(crate) struct Untyped<'a> {
    pub device: &'a Device,
    pub element: &'static str,
    pub address: u64,
    pub bytes: usize,
}

impl Untyped<'_> {
    /// Waits for queued work, then copies it from a GPU or the simulator.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = host_zeros(self.bytes)?;
        match self.device.backend() {
            _ if bytes.is_empty() => {}
            // SAFETY: it borrows an array that holds these bytes.
            Backend::Gpu(gpu) => unsafe { gpu.read(self.address, &mut bytes) }?,
            Backend::Sim(simulator) => simulator.read(self.address, &mut bytes)?,
            Backend::Cpu => return Err(cpu_runs_no_ptx()),
        }
        Ok(bytes)
    }
}

impl<'a, T: Pod> DeviceSlice<'a, T> {
    reading_methods!();

    /// A view of a part.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let part = resolve::<T>(range, self.len)?;
        Ok(Self { array: self.array, start: self.start + part.start, len: part.len() })
    }

    /// The whole array that it is a part of.
    pub(crate) fn untyped(self) -> Untyped<'a> {
        let (address, bytes) = (self.array.address, size_of::<T>() * self.array.len);
        Untyped { device: &self.array.device, element: type_name::<T>(), address, bytes }
    }

    /// The values of a view on the CPU.
    pub(crate) fn host(self) -> &'a [T] {
        &self.array.host[self.start..][..self.len]
    }

    fn read(self, to: &mut [T]) -> Result<()> {
        check_copy::<T>(self.len, to.len())?;
        match self.array.device.backend() {
            _ if self.is_empty() => Ok(()),
            // SAFETY: the view lies inside its array, and is as long as `to`.
            Backend::Gpu(gpu) => unsafe { gpu.read(self.address(), to) },
            Backend::Sim(simulator) => simulator.read(self.address(), to),
            Backend::Cpu => {
                to.copy_from_slice(self.host());
                Ok(())
            }
        }
    }
}

impl<'a, T: Pod> DeviceSliceMut<'a, T> {
    reading_methods!();
    writing_methods!();

    /// The values of a view on the CPU.
    pub(crate) fn host(self) -> &'a mut [T] {
        &mut self.array.host[self.start..][..self.len]
    }

    pub(crate) fn into_shared(self) -> DeviceSlice<'a, T> {
        DeviceSlice { array: self.array, start: self.start, len: self.len }
    }

    fn write(self, from: &[T]) -> Result<()> {
        check_copy::<T>(from.len(), self.len)?;
        match self.array.device.backend() {
            _ if self.is_empty() => Ok(()),
            // SAFETY: the view lies inside its array, and is as long as `from`.
            Backend::Gpu(gpu) => unsafe { gpu.write(self.address(), from) },
            Backend::Sim(simulator) => simulator.write(self.address(), from),
            Backend::Cpu => {
                self.host().copy_from_slice(from);
                Ok(())
            }
        }
    }

    fn copy(self, from: DeviceSlice<'_, T>) -> Result<()> {
        self.array.device.check_owns(&[("the source", from)])?;
        check_copy::<T>(from.len, self.len)?;
        let bytes = size_of::<T>() * self.len;
        match self.array.device.backend() {
            _ if self.is_empty() => Ok(()),
            // SAFETY: both views lie inside their arrays on this GPU, and are as long.
            Backend::Gpu(gpu) => unsafe { gpu.copy(self.address(), from.address(), bytes) },
            Backend::Sim(simulator) => simulator.copy(self.address(), from.address(), bytes),
            Backend::Cpu => self.write(from.host()),
        }
    }

    fn set_all(self, value: T) -> Result<()> {
        match self.array.device.backend() {
            _ if self.is_empty() => Ok(()),
            Backend::Gpu(gpu) if let Some(word) = repeated_word(&value) => {
                // SAFETY: the view lies inside its array, and is a whole number of aligned words.
                unsafe { gpu.fill(self.address(), size_of::<T>() / 4 * self.len, word) }
            }
            Backend::Gpu(_) | Backend::Sim(_) => {
                let mut values = host_zeros(self.len)?;
                values.fill(value);
                self.write(&values)
            }
            Backend::Cpu => {
                self.host().fill(value);
                Ok(())
            }
        }
    }
}

/// The four bytes that `value` repeats, if it does: the driver fills memory with such words.
fn repeated_word<T: Pod>(value: &T) -> Option<f32> {
    let (words, rest) = bytemuck::bytes_of(value).as_chunks();
    let repeats = rest.is_empty() && words.iter().all(|word| *word == words[0]);
    repeats.then(|| f32::from_ne_bytes(words[0]))
}

fn check_copy<T>(from: usize, to: usize) -> Result<()> {
    if from == to { Ok(()) } else { Err(invalid!("cannot copy {} into {to}", count::<T>(from))) }
}

fn resolve<T>(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start <= end && end <= len {
        Ok(start..end)
    } else {
        Err(invalid!("the range {start}..{end} does not lie within {}", count::<T>(len)))
    }
}
