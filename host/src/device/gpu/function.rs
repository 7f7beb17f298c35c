//! Loads PTX and launches its kernels.

use super::api::{KernelNode, LaunchAttribute, LaunchConfig};
use super::context::{Context, Owned};
use super::driver::{self, Check, with_cust};
use super::queue::Queue;
use super::symbols::{
    cuFuncSetAttribute, cuGraphAddKernelNode, cuLaunchKernelEx, cuModuleGetGlobal_v2,
    cuModuleLoadDataEx, cuModuleUnload,
};
use crate::error::invalid;
use crate::{Geometry, Result};
use cust::function::FunctionAttribute;
use cust::sys::{CUgraph, CUgraphNode, CUjit_option};
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// The shared memory that a block may use without opting in to more.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
const MAX_DYNAMIC_SHARED_SIZE_BYTES: i32 = 8;

/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`, switched on.
static OVERLAP_PREVIOUS: LaunchAttribute = {
    let mut value = [0; 16];
    value[0] = 1;
    LaunchAttribute { id: 6, padding: 0, value }
};

pub(crate) type Module = Arc<Owned<cust::module::Module>>;

/// Compiles `ptx` for `context`, which is current.
pub(super) fn load(ptx: &str, name: &str, context: &Arc<Context>) -> Result<Module> {
    let ptx = CString::new(ptx).map_err(|_| invalid!("{name} holds a NUL byte"))?;
    match with_cust(|| cust::module::Module::from_ptx_cstr(&ptx, &[])).succeeded() {
        Some(module) => Ok(Arc::new(Owned::new(module, context))),
        None => {
            let mut error = driver::failure(format_args!("loading {name}"));
            error.log = compiler_log(&ptx);
            Err(error.into())
        }
    }
}

/// Compiles PTX that has just failed once more, since cust cannot ask for the log.
fn compiler_log(ptx: &CStr) -> String {
    let mut log = vec![0_u8; 16 << 10];
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
    let (options, values, mut module) = (options.as_mut_ptr(), values.as_mut_ptr(), null_mut());
    // SAFETY: the text ends in NUL, each option has its value, and the log has the size given.
    // A module that loads after all has no other owner.
    unsafe {
        let result = cuModuleLoadDataEx(&mut module, ptx.as_ptr().cast(), 2, options, values);
        if result.succeeded().is_some() {
            cuModuleUnload(module);
        }
    }
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
    log.to_string_lossy().trim_end().to_owned()
}

/// The address and size of a variable of `module`, whose context is current, if it has that one.
pub(super) fn variable(module: &Module, name: &str) -> Result<Option<(u64, usize)>> {
    const NOT_FOUND: i32 = 500;
    const _: () = assert!(size_of::<cust::module::Module>() == size_of::<cust::sys::CUmodule>());
    let symbol = CString::new(name).map_err(|_| invalid!("{name:?} holds a NUL byte"))?;
    let (mut address, mut size) = (0, 0);
    // SAFETY: cust's module is its handle and nothing else; its own look-up needs the variable's
    // type. The name ends in NUL, and the driver writes two integers.
    let found = unsafe {
        let handle = std::mem::transmute_copy::<cust::module::Module, _>(module);
        cuModuleGetGlobal_v2(&mut address, &mut size, handle, symbol.as_ptr())
    };
    if found as i32 == NOT_FOUND {
        return Ok(None);
    }
    found.check(format_args!("finding `{name}`")).map(|()| Some((address, size)))
}

/// One kernel, ready to launch.
pub(crate) struct Function {
    handle: cust::function::Function<'static>,
    name: String,
    /// The dynamic shared memory that a launch may ask for now, and after opting in.
    shared_allowed: AtomicU32,
    shared_limit: u32,
    _module: Module,
}

impl Function {
    /// Finds `name` in `module`, whose context is current. `shared_bytes` is the most that the
    /// device gives a block.
    pub(super) fn find(module: &Module, name: &str, shared_bytes: u32) -> Result<Self> {
        let handle =
            with_cust(|| module.get_function(name)).check(format_args!("finding `{name}`"))?;
        let declared = with_cust(|| handle.get_attribute(FunctionAttribute::SharedMemorySizeBytes))
            .check(format_args!("examining `{name}`"))? as u32;
        Ok(Self {
            // SAFETY: only the lifetime changes, and `_module` keeps the module loaded.
            handle: unsafe {
                std::mem::transmute::<cust::function::Function<'_>, cust::function::Function<'_>>(
                    handle,
                )
            },
            name: name.to_owned(),
            shared_allowed: AtomicU32::new(DEFAULT_SHARED_BYTES.saturating_sub(declared)),
            shared_limit: shared_bytes.saturating_sub(declared),
            _module: Arc::clone(module),
        })
    }

    /// Queues the kernel. With `overlap`, its blocks may start before the previous kernel ends.
    ///
    /// # Safety
    /// `args` points at a value of the right size for each parameter, and the kernel is sound to
    /// run on them.
    pub(super) unsafe fn launch(
        &self,
        queue: Queue<'_>,
        Geometry { grid, block, shared_bytes }: Geometry,
        overlap: bool,
        args: &mut [*mut c_void],
    ) -> Result<()> {
        self.allow_shared(shared_bytes)?;
        let launched = match queue {
            Queue::Own(stream) if !overlap => {
                let [grid, block] = [grid, block].map(<(u32, u32, u32)>::from);
                // SAFETY: the caller's promise.
                with_cust(|| unsafe {
                    stream.launch(&self.handle, grid, block, shared_bytes, args)
                })
                .succeeded()
            }
            _ => {
                let config = LaunchConfig {
                    grid,
                    block,
                    shared_bytes,
                    stream: queue.raw(),
                    attributes: &OVERLAP_PREVIOUS,
                    attribute_count: overlap.into(),
                };
                let (function, args) = (self.handle.to_raw(), args.as_mut_ptr());
                // SAFETY: the caller's promise; the configuration is laid out as in cuda.h.
                unsafe { cuLaunchKernelEx(&config, function, args, null_mut()) }.succeeded()
            }
        };
        launched.ok_or_else(|| {
            let name = &self.name;
            driver::failure(format_args!("launching `{name}` on {grid:?} blocks of {block:?}"))
                .into()
        })
    }

    /// Adds the kernel to `graph`, as a node that waits for no other.
    ///
    /// # Safety
    /// The graph is alive, and `args` points at a value of the right size for each parameter.
    pub(super) unsafe fn add_to(
        &self,
        graph: CUgraph,
        Geometry { grid, block, shared_bytes }: Geometry,
        args: &mut [*mut c_void],
    ) -> Result<CUgraphNode> {
        self.allow_shared(shared_bytes)?;
        let (function, args, mut node) = (self.handle.to_raw(), args.as_mut_ptr(), null_mut());
        let kernel = KernelNode { function, grid, block, shared_bytes, args, extra: null_mut() };
        // SAFETY: the caller's promise. The driver copies the arguments, and writes one handle.
        unsafe { cuGraphAddKernelNode(&mut node, graph, std::ptr::null(), 0, &kernel) }
            .check(format_args!("adding `{}` to a graph", self.name))?;
        Ok(node)
    }

    /// The least dynamic shared memory that keeps a multiprocessor to so many `blocks`.
    pub(super) fn shared_bytes_to_hold(&self, blocks: u32, of: &sim::Multiprocessor) -> u32 {
        let declared = of.block_shared_bytes().saturating_sub(self.shared_limit);
        of.shared_bytes_to_hold(blocks).saturating_sub(declared)
    }

    /// If `bytes` need it, opts in to all that the device offers, so that racing threads agree.
    pub(super) fn allow_shared(&self, bytes: u32) -> Result<()> {
        if bytes <= self.shared_allowed.load(Ordering::Acquire) {
            return Ok(());
        }
        let Self { name, shared_limit: limit, .. } = self;
        if bytes > *limit {
            return Err(crate::Error::Unsupported(format!(
                "`{name}` asks for {bytes} bytes of dynamic shared memory, and this GPU has {limit}"
            )));
        }
        let function = self.handle.to_raw();
        // SAFETY: the function is loaded in the current context.
        unsafe { cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_SIZE_BYTES, *limit as i32) }
            .check(format_args!("giving `{name}` its shared memory"))?;
        self.shared_allowed.store(*limit, Ordering::Release);
        Ok(())
    }
}
