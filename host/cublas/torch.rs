//! Scratch from PyTorch's caching allocator, through its stable C interface.

use super::imports::find_function;
use super::scratch::Allocator;
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;

const CURRENT_DEVICE: i32 = -1;
/// Before it fails, PyTorch waits for the GPU and empties its cache, and it logs each failure. So
/// after one, this many requests that are as large are refused here.
const REFUSALS: u32 = 1000;

thread_local! {
    /// The bytes that could not be had, and how many refusals are left.
    static SHORTAGE: Cell<(u64, u32)> = const { Cell::new((0, 0)) };
}

type Tensor = *mut c_void;
type Constant = unsafe extern "C" fn() -> i32;

pub struct CachingAllocator {
    empty: unsafe extern "C" fn(i64, &i64, &i64, i32, i32, i32, &mut Tensor) -> i32,
    address_of: unsafe extern "C" fn(Tensor, &mut u64) -> i32,
    delete: unsafe extern "C" fn(Tensor) -> i32,
    uint8: i32,
    cuda: i32,
}

/// Memory for work on the current stream. Once it is dropped, only later work there reuses it.
struct Scratch<'a> {
    address: u64,
    tensor: Tensor,
    allocator: &'a CachingAllocator,
}

impl Allocator for CachingAllocator {
    fn lend<T>(&self, bytes: u64, work: impl FnOnce(u64) -> T) -> Option<T> {
        self.allocate(bytes).map(|scratch| work(scratch.address))
    }
}

impl CachingAllocator {
    /// That of the loaded PyTorch, if it is recent enough to offer it.
    pub fn get() -> Option<&'static Self> {
        static FOUND: LazyLock<Option<CachingAllocator>> = LazyLock::new(CachingAllocator::find);
        FOUND.as_ref()
    }

    fn find() -> Option<Self> {
        // SAFETY: the types are those of torch/csrc/inductor/aoti_torch/c/shim.h.
        unsafe {
            Some(Self {
                empty: find_function("aoti_torch_empty_strided")?,
                address_of: find_function("aoti_torch_get_data_ptr")?,
                delete: find_function("aoti_torch_delete_tensor_object")?,
                uint8: find_function::<Constant>("aoti_torch_dtype_uint8")?(),
                cuda: find_function::<Constant>("aoti_torch_device_type_cuda")?(),
            })
        }
    }

    fn allocate(&self, bytes: u64) -> Option<Scratch<'_>> {
        if let (lacked, refusals @ 1..) = SHORTAGE.get()
            && bytes >= lacked
        {
            SHORTAGE.set((lacked, refusals - 1));
            return None;
        }
        self.ask_torch(bytes).or_else(|| {
            SHORTAGE.set((bytes, REFUSALS));
            None
        })
    }

    fn ask_torch(&self, bytes: u64) -> Option<Scratch<'_>> {
        let (size, mut tensor) = (bytes.try_into().ok()?, null_mut());
        // SAFETY: there is one size and one stride. Exceptions come back as a status.
        let status = unsafe {
            (self.empty)(1, &size, &1, self.uint8, self.cuda, CURRENT_DEVICE, &mut tensor)
        };
        let mut scratch = (status == 0).then(|| Scratch { address: 0, tensor, allocator: self })?;
        // SAFETY: the tensor is alive.
        (unsafe { (self.address_of)(tensor, &mut scratch.address) } == 0).then_some(scratch)
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        // SAFETY: the tensor is ours, and is not used again.
        unsafe { (self.allocator.delete)(self.tensor) };
    }
}
