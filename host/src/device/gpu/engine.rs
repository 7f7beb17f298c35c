//! Runs plans in one context: its kernels, each loaded on first use, and its scratch.

use super::context::{Buffer, Context, Owned, allocate, outside_capture};
use super::driver::{Check, driver_version};
use super::function::{self, Function};
use super::pointer::Witness;
use super::queue::Queue;
use super::scratch::Scratch;
use super::symbols::{cuDeviceGetAttribute, cuDeviceGetName};
use crate::device::execute::Executor;
use crate::device::lock;
use crate::launch::{Geometry, Hardware, Launch};
use crate::{Error, Options, Report, Result, ptx};
use cust::sys::{CUdevice, CUstream};
use smallvec::SmallVec;
use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

const MULTIPROCESSOR_COUNT: i32 = 16;
const CAPABILITY_MAJOR: i32 = 75;
const CAPABILITY_MINOR: i32 = 76;
const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: i32 = 97;

pub(super) struct Engine {
    /// With each failure that would only be repeated.
    kernels: Mutex<HashMap<Key, Result<Arc<Loaded>>>>,
    /// Allocated with the first graph, which may be dropped after the context.
    witness: OnceLock<(Witness, Buffer)>,
    pub scratch: Arc<Scratch>,
    pub context: Arc<Context>,
    pub hardware: Hardware,
    /// The most shared memory that a block can have.
    pub shared_bytes: u32,
    /// Graphs record overlapped launches from CUDA 12.3.
    captures_overlap: bool,
}

/// An entry, and whether it overlaps the launch before, which can change its PTX.
type Key = (&'static str, bool);

fn key(launch: &Launch) -> Key {
    (launch.entry, launch.overlaps_previous)
}

/// A shipped kernel, and the sizes of the parameters that its PTX declares.
pub(super) struct Loaded {
    pub function: Function,
    parameter_sizes: &'static [usize],
}

impl Engine {
    /// `home` is a stream that lasts until the scratch is closed or the context destroyed.
    pub fn new(context: Arc<Context>, device: CUdevice, home: CUstream) -> Result<Self> {
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the driver writes one integer.
            unsafe { cuDeviceGetAttribute(&mut value, attribute, device) }
                .check("reading the GPU's properties")
                .map(|()| value as u32)
        };
        let capability = (attribute(CAPABILITY_MAJOR)?, attribute(CAPABILITY_MINOR)?);
        Ok(Self {
            kernels: Mutex::default(),
            witness: OnceLock::new(),
            scratch: Scratch::new(&context, device, home),
            context,
            hardware: Hardware::new(capability, attribute(MULTIPROCESSOR_COUNT)?)
                .called(&name_of(device)?),
            shared_bytes: attribute(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            captures_overlap: driver_version()? >= (12, 3),
        })
    }

    /// Runs plans on `queue`, for as long as the context is current.
    pub fn on<'a>(&'a self, queue: Queue<'a>) -> OnQueue<'a> {
        OnQueue { engine: self, queue, hardware: self.hardware_of(queue) }
    }

    /// What to plan for on `queue`.
    pub fn hardware_of(&self, queue: Queue<'_>) -> Hardware {
        match queue {
            Queue::Green(_, multiprocessors) => Hardware { multiprocessors, ..self.hardware },
            _ => self.hardware,
        }
    }

    /// From now on the end of the context, which is current, will be noticed.
    pub fn watch_context(&self) -> Result<()> {
        if self.witness.get().is_none() {
            let memory = Owned::new(allocate(1)?, &self.context);
            let _ = self.witness.set((Witness::at(memory.as_device_ptr().as_raw())?, memory));
        }
        Ok(())
    }

    /// Whether the context's owner is known to have destroyed it.
    pub fn has_lost_its_context(&self) -> bool {
        if self.witness.get().is_some_and(|(witness, _)| witness.is_gone()) {
            self.context.mark_destroyed();
        }
        self.scratch.has_lost_its_context()
    }

    /// With shared memory that it never uses, if that holds it to its [share](Launch::fair_share).
    pub fn geometry(&self, launch: &Launch, kernel: &Loaded) -> Geometry {
        let share = launch.fair_share(self.hardware.multiprocessors);
        let multiprocessor = || sim::Multiprocessor::of(self.hardware.capability);
        let least = share.map(|it| kernel.function.shared_bytes_to_hold(it, &multiprocessor()));
        launch.geometry().shared_bytes(launch.shared_bytes.max(least.unwrap_or(0)))
    }

    /// The kernels that `launches` name, once their arguments and their shared memory are known
    /// to fit.
    pub fn kernels(&self, launches: &[Launch]) -> Result<Vec<Arc<Loaded>>> {
        let find = |launch| lock(&self.kernels).get(&key(launch)).cloned();
        let kernels = match launches.iter().map(find).collect::<Option<Result<Vec<_>>>>() {
            Some(kernels) => kernels?,
            None => {
                self.load_missing(launches)?;
                launches.iter().filter_map(find).collect::<Result<_>>()?
            }
        };
        for (launch, kernel) in launches.iter().zip(&kernels) {
            if !launch.args().map(<[u8]>::len).eq(kernel.parameter_sizes.iter().copied()) {
                return Err(Error::Unsupported(format!(
                    "the plan's arguments do not fit the PTX of `{}`; run `cargo xtask build-ptx`",
                    launch.entry
                )));
            }
            kernel.function.allow_shared(launch.shared_bytes)?;
        }
        Ok(kernels)
    }

    /// The driver takes up to a second to compile a kernel, so each has a thread. The lock is
    /// released meanwhile, so that other threads' warm calls do not wait.
    #[cold]
    fn load_missing(&self, launches: &[Launch]) -> Result<()> {
        let is_missing = |launch: &&Launch| !lock(&self.kernels).contains_key(&key(launch));
        let missing: HashMap<_, _> =
            launches.iter().filter(is_missing).map(|launch| (key(launch), launch)).collect();
        let load = |launch: &Launch| {
            let _bound = self.context.bind()?;
            let kernel = match outside_capture(|| self.load(launch)) {
                Err(error) if !is_about_the_ptx(&error) => return Err(error),
                kernel => kernel.map(Arc::new),
            };
            lock(&self.kernels).entry(key(launch)).or_insert(kernel);
            Ok(())
        };
        if missing.len() > 1 {
            // `thread::scope` would leave the caller's thread a destructor, which crashes it if this
            // library has been unloaded by then.
            // SAFETY: each is joined below, and nothing can unwind before that.
            let start =
                |launch| unsafe { thread::Builder::new().spawn_unchecked(move || load(launch)) };
            let threads: Vec<_> = missing.into_values().flat_map(start).collect();
            threads.into_iter().for_each(|thread| drop(thread.join()));
        }
        // Also any whose thread did not start, or failed, so that the caller has the error.
        launches.iter().filter(is_missing).try_for_each(load)
    }

    fn load(&self, launch: &Launch) -> Result<Loaded> {
        let (&ptx::Entry { name, parameter_sizes, .. }, text) = ptx::for_launch(launch)?;
        let module = function::load(&text, &format!("the PTX of `{name}`"), &self.context)?;
        let function = Function::find(&module, name, self.shared_bytes)?;
        Ok(Loaded { function, parameter_sizes })
    }
}

/// Whether the driver cannot compile it, as opposed to being short of memory, say.
fn is_about_the_ptx(error: &Error) -> bool {
    matches!(error, Error::Driver(error) if matches!(error.code, 200 | 209 | 218 | 221..=225))
}

/// A launch's arguments as the driver takes them. They point into `launch`.
pub(super) fn pointers_to_args(launch: &Launch) -> SmallVec<[*mut c_void; 8]> {
    launch.args().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect()
}

pub(super) fn name_of(device: CUdevice) -> Result<String> {
    let mut name = [0_u8; 256];
    // SAFETY: the driver writes no more than the length that it is given.
    unsafe { cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device) }
        .check("reading the GPU's name")?;
    Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
}

pub(super) struct OnQueue<'a> {
    engine: &'a Engine,
    queue: Queue<'a>,
    hardware: Hardware,
}

impl OnQueue<'_> {
    /// Queues the launches. Given `fell_back`, it waits for each flag, and notes any that is set.
    pub fn launch_all(&self, launches: &[Launch], mut fell_back: Option<&mut bool>) -> Result<()> {
        let capturing = self.queue.is_capturing()?;
        if capturing && fell_back.is_some() && launches.iter().any(|it| it.fallback_flag.is_some())
        {
            let problem = "which path ran cannot be read while a CUDA graph is being captured";
            return Err(Error::Unsupported(problem.to_owned()));
        }
        // Load every kernel first, so that a failure leaves the output untouched.
        let kernels = self.engine.kernels(launches)?;
        for (index, (launch, kernel)) in launches.iter().zip(kernels).enumerate() {
            // In a graph only a kernel can be overlapped, and anything may precede the first.
            let may_overlap = !capturing || (index > 0 && self.engine.captures_overlap);
            let overlap = launch.overlaps_previous && may_overlap;
            let (geometry, mut args) =
                (self.engine.geometry(launch, &kernel), pointers_to_args(launch));
            // SAFETY: the arguments fit the parameters, and a plan stays inside its checked
            // operands and its scratch.
            unsafe { kernel.function.launch(self.queue, geometry, overlap, &mut args) }?;
            if let (Some(fell_back), Some(flag)) = (&mut fell_back, launch.fallback_flag) {
                **fell_back |= self.read_flag(flag)?;
            }
        }
        Ok(())
    }

    fn read_flag(&self, address: u64) -> Result<bool> {
        let mut flag = [0.0_f32];
        // SAFETY: the flag lies inside the scratch, and the wait ends the copy.
        unsafe { self.queue.start_download(address, &mut flag) }?;
        self.queue.wait()?;
        Ok(flag[0].to_bits() != 0)
    }
}

impl Executor for OnQueue<'_> {
    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn launch(&self, launches: &[Launch], _: &Options<'_>, report: &mut Report) -> Result<()> {
        self.launch_all(launches, report.fell_back.as_mut())
    }

    fn with_scratch(
        &self,
        bytes: u64,
        work: &dyn Fn(u64) -> Result<Report>,
    ) -> Result<Option<Report>> {
        self.engine.scratch.with(bytes, self.queue, work)
    }
}
