//! PyTorch's tensors, as its C++ functions pass them, read and made through its stable C interface.

use super::imports::function;
use crate::attention::call::Array;
use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

/// An `at::Tensor`: one counted pointer. Whoever receives one by value owns that count.
#[repr(transparent)]
#[derive(PartialEq)]
pub struct Tensor(*const usize);

/// A `std::optional`.
#[repr(C)]
pub struct Optional<T> {
    value: MaybeUninit<T>,
    is_present: bool,
}

impl<T> Optional<T> {
    pub fn get(&self) -> Option<&T> {
        // SAFETY: C++ has made it.
        self.is_present.then(|| unsafe { self.value.assume_init_ref() })
    }
}

/// Large enough to be returned through a hidden pointer, as C++ returns a tensor.
#[repr(C)]
struct InMemory(Tensor, MaybeUninit<[usize; 2]>);

/// The type and the number of a device.
pub type Device = (i32, i32);

type Getter<T> = unsafe extern "C" fn(&Tensor, &mut T) -> i32;
type Made = *mut Tensor;
type Constant = unsafe extern "C" fn() -> i32;
type Setting = unsafe extern "C" fn(*const c_void) -> bool;

pub struct Aten {
    dimensions: Getter<i64>,
    sizes: Getter<*const i64>,
    strides: Getter<*const i64>,
    dtype: Getter<i32>,
    device_type: Getter<i32>,
    device_index: Getter<i32>,
    address: Getter<u64>,
    storage_bytes: Getter<i64>,
    empty: unsafe extern "C" fn(i64, *const i64, *const i64, i32, i32, i32, &mut Made) -> i32,
    view: unsafe extern "C" fn(&Tensor, i64, *const i64, *const i64, i64, &mut Made) -> i32,
    #[allow(clippy::type_complexity)]
    borrow: unsafe extern "C" fn(
        *mut i64,
        i64,
        *const i64,
        *const i64,
        i64,
        i32,
        i32,
        i32,
        &mut Made,
    ) -> i32,
    /// For the CPU and for a GPU.
    randomise: [unsafe extern "C" fn(&Tensor, i64, i64, *const i64, i64) -> i32; 2],
    delete: unsafe extern "C" fn(Made) -> i32,
    current_stream: unsafe extern "C" fn(i32, &mut *mut c_void) -> i32,
    is_capturing: unsafe extern "C" fn(*mut c_void, &mut i32) -> i32,
    check: unsafe extern "C-unwind" fn(bool, *const c_char, *const c_char, u32, *const c_char),
    /// `at::detail::empty_cuda`, for a vector of bytes.
    empty_or_throw: unsafe extern "C-unwind" fn(&i64, usize, i8, u32, u16) -> InMemory,
    new_undefined: unsafe extern "C" fn(&mut Made) -> i32,
    context: unsafe extern "C" fn() -> *const c_void,
    /// Whether the fused kernel, and the unfused ones, may run.
    allows: [Setting; 2],
    has_dispatch_mode: unsafe extern "C" fn() -> bool,
    requires_grad: unsafe extern "C" fn(*const usize) -> bool,
    /// What an undefined tensor points to.
    undefined: usize,
    /// The table of methods of a tensor that is not nested, sparse or a transform's wrapper.
    dense_methods: usize,
    pub float32: i32,
    pub int64: i32,
    pub uint8: i32,
    pub cpu: i32,
    pub cuda: i32,
}

/// A tensor that is ours until it is [released](Self::release).
pub struct Owned<'a>(Made, &'a Aten);

impl Aten {
    pub fn find() -> Result<Self, String> {
        // SAFETY: the types are those of torch/csrc/inductor/aoti_torch/c/shim.h and cudart, or
        // those that the C++ names spell out.
        unsafe {
            let constant = |name: &str| function::<Constant>(name).map(|get| get());
            let data = |name: &str| function::<*const u8>(name).map(|at| at.addr());
            Ok(Self {
                dimensions: function("aoti_torch_get_dim")?,
                sizes: function("aoti_torch_get_sizes")?,
                strides: function("aoti_torch_get_strides")?,
                dtype: function("aoti_torch_get_dtype")?,
                device_type: function("aoti_torch_get_device_type")?,
                device_index: function("aoti_torch_get_device_index")?,
                address: function("aoti_torch_get_data_ptr")?,
                storage_bytes: function("aoti_torch_get_storage_size")?,
                empty: function("aoti_torch_empty_strided")?,
                view: function("aoti_torch__reinterpret_tensor")?,
                borrow: function("aoti_torch_create_tensor_from_blob")?,
                randomise: [
                    function("aoti_torch_cpu_randint_low_out")?,
                    function("aoti_torch_cuda_randint_low_out")?,
                ],
                delete: function("aoti_torch_delete_tensor_object")?,
                current_stream: function("aoti_torch_get_current_cuda_stream")?,
                is_capturing: function("cudaStreamIsCapturing")?,
                check: function("aoti_torch_check")?,
                empty_or_throw: function(
                    "_ZN2at6detail10empty_cudaEN3c108ArrayRefIlEENS1_10ScalarTypeESt8optionalINS1_\
                     6DeviceEES5_INS1_12MemoryFormatEE",
                )?,
                new_undefined: function("aoti_torch_new_uninitialized_tensor")?,
                context: function("_ZN2at13globalContextEv")?,
                allows: [
                    function("_ZNK2at7Context26userEnabledMemEfficientSDPEv")?,
                    function("_ZNK2at7Context18userEnabledMathSDPEv")?,
                ],
                has_dispatch_mode: function("_ZN3c104impl21dispatch_mode_enabledEv")?,
                requires_grad: function("_ZNK3c1010TensorImpl13requires_gradEv")?,
                undefined: data("_ZN3c1019UndefinedTensorImpl10_singletonE")?,
                // An object points past the two words at the head of its class's table.
                dense_methods: data("_ZTVN3c1010TensorImplE")? + 2 * size_of::<usize>(),
                float32: constant("aoti_torch_dtype_float32")?,
                int64: constant("aoti_torch_dtype_int64")?,
                uint8: constant("aoti_torch_dtype_uint8")?,
                cpu: constant("aoti_torch_device_type_cpu")?,
                cuda: constant("aoti_torch_device_type_cuda")?,
            })
        }
    }

    /// Whether the user has narrowed PyTorch's choice, as `sdpa_kernel` does.
    pub fn is_backend_pinned(&self) -> bool {
        // SAFETY: these read settings of the one context.
        !self.allows.iter().all(|allows| unsafe { allows((self.context)()) })
    }

    /// Whether something such as a compiler watches this thread's operators.
    pub fn is_watched(&self) -> bool {
        // SAFETY: it reads a setting.
        unsafe { (self.has_dispatch_mode)() }
    }

    pub fn requires_grad(&self, tensor: &Tensor) -> bool {
        // SAFETY: it is a method of what a tensor points to, and reads a flag.
        unsafe { (self.requires_grad)(tensor.0) }
    }

    pub fn undefined(&self) -> Tensor {
        Tensor(std::ptr::with_exposed_provenance(self.undefined))
    }

    pub fn is_defined(&self, tensor: &Tensor) -> bool {
        tensor.0.addr() != self.undefined
    }

    /// Its device, if it is a dense tensor of floats.
    pub fn device_of_floats(&self, tensor: &Tensor) -> Option<Device> {
        // SAFETY: a tensor points to an object that starts with its table of methods.
        let is_dense = unsafe { *tensor.0 } == self.dense_methods;
        (is_dense && get(self.dtype, tensor, 0)? == self.float32).then(|| self.device(tensor))?
    }

    pub fn device(&self, tensor: &Tensor) -> Option<Device> {
        Some((get(self.device_type, tensor, 0)?, get(self.device_index, tensor, 0)?))
    }

    /// Those of a dense tensor.
    pub fn sizes<'a>(&self, tensor: &'a Tensor) -> Option<&'a [i64]> {
        self.each_dimension(self.sizes, tensor)
    }

    pub fn address(&self, tensor: &Tensor) -> Option<u64> {
        get(self.address, tensor, 0)
    }

    pub fn storage_bytes(&self, tensor: &Tensor) -> Option<i64> {
        get(self.storage_bytes, tensor, 0)
    }

    /// The memory of up to four dimensions of floats on `device`, with axes of 1 added at the end.
    pub fn array(&self, tensor: &Tensor, dimensions: usize, device: Device) -> Option<Array> {
        self.device_of_floats(tensor).filter(|&its| its == device)?;
        let sizes = self.sizes(tensor).filter(|sizes| sizes.len() == dimensions)?;
        let strides = self.each_dimension(self.strides, tensor)?;
        Some(Array {
            address: self.address(tensor)?,
            shape: std::array::from_fn(|axis| sizes.get(axis).map_or(1, |&size| size as usize)),
            strides: std::array::from_fn(|axis| strides.get(axis).map_or(0, |&by| by as isize)),
        })
    }

    fn each_dimension<'a>(&self, of: Getter<*const i64>, tensor: &'a Tensor) -> Option<&'a [i64]> {
        let (count, first) = (get(self.dimensions, tensor, 0)?, get(of, tensor, null())?);
        // SAFETY: the tensor holds one for each dimension.
        Some(unsafe { std::slice::from_raw_parts(first, count as usize) })
    }

    /// A new tensor. `None` if there is no memory for it.
    pub fn empty<const N: usize>(
        &self,
        [sizes, strides]: [[i64; N]; 2],
        dtype: i32,
        (kind, index): Device,
    ) -> Option<Owned<'_>> {
        let (sizes, strides) = (sizes.as_ptr(), strides.as_ptr());
        // SAFETY: there are so many sizes and strides.
        self.make(|made| unsafe {
            (self.empty)(N as i64, sizes, strides, dtype, kind, index, made)
        })
    }

    /// Another tensor that starts where this one does.
    pub fn view<const N: usize>(&self, of: &Tensor, layout: [[i64; N]; 2]) -> Option<Owned<'_>> {
        let (sizes, strides) = (layout[0].as_ptr(), layout[1].as_ptr());
        // SAFETY: there are so many sizes and strides.
        self.make(|made| unsafe { (self.view)(of, N as i64, sizes, strides, 0, made) })
    }

    /// A scalar on the CPU that lies at `value`.
    pub fn scalar(&self, value: &'static std::sync::atomic::AtomicI64) -> Option<Owned<'_>> {
        let (value, none) = (value.as_ptr(), [].as_ptr());
        // SAFETY: the value lasts, and may be written.
        self.make(|made| unsafe {
            (self.borrow)(value, 0, none, none, 0, self.int64, self.cpu, -1, made)
        })
    }

    /// A scalar that the device's generator draws, in a captured graph anew at each replay.
    pub fn random(&self, device: Device) -> Option<Owned<'_>> {
        let scalar = self.empty([[]; 2], self.int64, device)?;
        let randomise = self.randomise[usize::from(device.0 == self.cuda)];
        // SAFETY: a scalar has no sizes.
        (unsafe { randomise(&scalar, 0, i64::MAX, [].as_ptr(), 0) } == 0).then_some(scalar)
    }

    fn make(&self, call: impl FnOnce(&mut Made) -> i32) -> Option<Owned<'_>> {
        let mut made = null_mut();
        (call(&mut made) == 0).then(|| Owned(made, self))
    }

    pub fn current_stream(&self, (_, index): Device) -> Option<*mut c_void> {
        let mut stream = null_mut();
        // SAFETY: it writes one handle.
        (unsafe { (self.current_stream)(index, &mut stream) } == 0).then_some(stream)
    }

    /// # Safety
    /// The stream is alive.
    pub unsafe fn is_capturing(&self, stream: *mut c_void) -> Option<bool> {
        let mut status = 0;
        // SAFETY: the caller's promise.
        (unsafe { (self.is_capturing)(stream, &mut status) } == 0).then_some(status != 0)
    }

    /// Has PyTorch raise its own error for a lack of these bytes, unless it finds them after all.
    pub fn throw_for_lack_of(&self, bytes: i64, (kind, index): Device) {
        // A `std::optional` of a device: its type, its number, and that it is present.
        let device = u32::from_le_bytes([kind as u8, index as u8, 1, 0]);
        // SAFETY: it makes one handle.
        if let Some(owner) = self.make(|made| unsafe { (self.new_undefined)(made) }) {
            // SAFETY: there is one size, no memory format, and the handle is ours.
            unsafe {
                owner.0.write((self.empty_or_throw)(&bytes, 1, self.uint8 as i8, device, 0).0)
            };
        }
    }

    /// Raises a `RuntimeError` in PyTorch's caller.
    pub fn throw(&self, message: &str) -> ! {
        let message = CString::new(message).unwrap_or_default();
        // SAFETY: all three are C strings.
        unsafe {
            (self.check)(false, c"attention".as_ptr(), c"warpline".as_ptr(), 0, message.as_ptr())
        };
        unreachable!("a failed check throws")
    }
}

fn get<T>(getter: Getter<T>, tensor: &Tensor, mut value: T) -> Option<T> {
    // SAFETY: a reference to a tensor is its handle. Exceptions come back as a status.
    (unsafe { getter(tensor, &mut value) } == 0).then_some(value)
}

impl Owned<'_> {
    /// The tensor, for C++ to own.
    pub fn release(self) -> Tensor {
        // SAFETY: the handle is ours. An undefined tensor has no count to give up.
        unsafe { self.0.replace(self.1.undefined()) }
    }
}

impl std::ops::Deref for Owned<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        // SAFETY: the handle lives as long as this does.
        unsafe { &*self.0 }
    }
}

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and is not used again.
        unsafe { (self.1.delete)(self.0) };
    }
}
