//! What the library takes from a GPU, and gives back. Free memory is a figure for the whole GPU, so
//! these have a process to themselves, and take turns:
//! `cargo test --release -p host --test gpu_memory -- --ignored`.

#![cfg(target_os = "linux")]

use libloading::Library;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use warpline::{Device, Matrix, Options, Report, raw, release_memory};

type Handle = *mut c_void;

const MOST_SCRATCH: u64 = 2 << 30;
const NON_BLOCKING: u32 = 1;

// SAFETY: the driver's initialisers are sound to run at any time.
static DRIVER: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());

/// `driver!(name(x => T, ...))` calls the driver's `name(T, ...)`, which must succeed.
macro_rules! driver {
    ($name:ident($($arg:expr => $type:ty),*)) => {{
        // SAFETY: each use spells out the function's type, and passes pointers that suit it.
        let function = unsafe { DRIVER.get::<extern "C" fn($($type),*) -> i32>(stringify!($name).as_bytes()) };
        assert_eq!(function.unwrap()($($arg),*), 0, stringify!($name));
    }};
}

/// The GPU, with its primary context current.
fn take_turn() -> (MutexGuard<'static, ()>, Device) {
    static TURN: Mutex<()> = Mutex::new(());
    static GPU: LazyLock<Device> = LazyLock::new(|| Device::gpu(0).unwrap());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    driver!(cuCtxSetCurrent(GPU.raw_context() => Handle));
    (turn, GPU.clone())
}

fn free_after_release(device: &Device) -> u64 {
    driver!(cuCtxSynchronize());
    release_memory().unwrap();
    device.free_memory().unwrap()
}

fn new_stream() -> Handle {
    let mut stream = null_mut();
    driver!(cuStreamCreate(&mut stream => *mut Handle, NON_BLOCKING => u32));
    stream
}

/// `len` ones in the current context.
fn ones(len: usize) -> u64 {
    let mut address = 0;
    driver!(cuMemAlloc_v2(&mut address => *mut u64, 4 * len => usize));
    driver!(cuMemsetD32_v2(address => u64, 1_f32.to_bits() => u32, len => usize));
    driver!(cuCtxSynchronize());
    address
}

/// Queues XᵀX, where `x` is k×n.
fn gram([x, c]: [u64; 2], [n, k]: [usize; 2], stream: Handle, options: &Options<'_>) -> Report {
    let (x, c) = (Matrix::new(x, k, n), Matrix::new(c, n, n));
    // SAFETY: the tests pass live streams, and memory that is long enough.
    unsafe { raw::gemm(1.0, x.transposed(), x, 0.0, c, stream, options) }.unwrap()
}

/// Makes a context, and in it `calls` calls of every kind of scratch on short-lived streams.
fn use_a_context(calls: usize) {
    const SHAPES: [[usize; 2]; 5] = [[8, 8], [16, 8192], [256, 256], [1024, 1024], [1024, 8192]];
    let mut context = null_mut();
    driver!(cuCtxCreate_v2(&mut context => *mut Handle, 0 => u32, 0 => i32));
    let x = ones(1024 * 8192);
    let outputs = [ones(1024 * 1024), ones(1024 * 1024)];
    for _ in 0..calls / 10 {
        let side = new_stream();
        for shape in SHAPES {
            gram([x, outputs[0]], shape, null_mut(), &Options::new());
            gram([x, outputs[1]], shape, side, &Options::new());
        }
        // With its work still queued.
        driver!(cuStreamDestroy_v2(side => Handle));
    }
    driver!(cuCtxSynchronize());
    let mut corner = 0.0_f32;
    driver!(cuMemcpyDtoH_v2(&mut corner => *mut f32, outputs[0] => u64, 4 => usize));
    assert_eq!(corner, 8192.0);
    driver!(cuCtxDestroy_v2(context => Handle));
}

/// Opens a device, and makes `calls` calls on arrays that are dropped with their work queued.
fn use_a_device(calls: usize) {
    let device = Device::gpu(0).unwrap();
    let (x, mut sum) = (device.upload(&[1.0; 1 << 16]).unwrap(), device.zeros(256).unwrap());
    for _ in 0..calls / 2 {
        let (mut c, x) = (device.alloc(256).unwrap(), Matrix::new(&x, 4096, 16));
        let into = Matrix::new(&mut c, 16, 16);
        device.enqueue_gemm(1.0, x.transposed(), x, 0.0, into, &Options::new()).unwrap();
        device.enqueue_add_assign(&mut sum, &c, &Options::new()).unwrap();
    }
    assert_eq!(sum.to_vec().unwrap(), [(calls / 2 * 4096) as f32; 256]);
    assert_eq!(device.add(&[1.0], &[2.0]).unwrap(), [3.0]);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_large_soak_ends_with_the_memory_that_it_began_with() {
    let (_turn, device) = take_turn();
    // The driver keeps a little for itself after the first use of each feature.
    use_a_context(10);
    use_a_device(1000);
    let before = free_after_release(&device);
    for _ in 0..10 {
        use_a_context(9000);
        use_a_device(1000);
        assert!(device.free_memory().unwrap() + MOST_SCRATCH >= before);
    }
    assert_eq!(free_after_release(&device), before);
}

#[test]
#[ignore = "needs a GPU with 20 GB"]
fn gpu_large_product_works_through_a_bounded_scratch() {
    let (_turn, device) = take_turn();
    let shape @ [n, k] = [2048, 1 << 21];
    let (mut x, c) = (device.alloc(n * k).unwrap(), device.alloc(n * n).unwrap());
    x.fill(1.0).unwrap();
    let run = || {
        let report = gram([x.address(), c.address()], shape, device.raw_stream(), &Options::new());
        assert_eq!(report.short_of_memory, None);
        Ok(())
    };
    run().unwrap();
    let before = free_after_release(&device);
    let time = device.time(run).unwrap();
    let held = before - device.free_memory().unwrap();
    println!("XᵀX took {time:?}, and left {held} bytes of idle scratch");
    assert!(held <= MOST_SCRATCH);
    assert!(c.to_vec().unwrap().iter().all(|&value| value == k as f32));
    assert_eq!(free_after_release(&device), before);
}

/// A green context with at least so many multiprocessors, and its handle as a context.
fn green_context(multiprocessors: u32) -> (Handle, Handle) {
    type Resource = [u64; 18];
    let ([mut all, mut share], mut groups) = ([[0; 18]; 2], 1);
    let [mut description, mut green, mut context] = [null_mut(); 3];
    driver!(cuDeviceGetDevResource(0 => i32, &mut all => *mut Resource, 1 => i32));
    driver!(cuDevSmResourceSplitByCount(
        &mut share => *mut Resource, &mut groups => *mut u32, &all => *const Resource,
        null_mut() => Handle, 0 => u32, multiprocessors => u32
    ));
    driver!(cuDevResourceGenerateDesc(&mut description => *mut Handle, &mut share => *mut Resource, 1 => u32));
    driver!(cuGreenCtxCreate(&mut green => *mut Handle, description => Handle, 0 => i32, 1 => u32));
    driver!(cuCtxFromGreenCtx(&mut context => *mut Handle, green => Handle));
    (green, context)
}

#[test]
#[ignore = "needs a GPU, and a driver for CUDA 12.5"]
fn gpu_green_context_keeps_its_order_and_can_be_destroyed() {
    let (_turn, device) = take_turn();
    let shape @ [n, k] = [1024, 8192];
    let (x, c) = (ones(n * k), ones(n * n));
    for round in 0..3 {
        let (green, context) = green_context(16);
        driver!(cuCtxPushCurrent_v2(context => Handle));
        let own = new_stream();
        for (stream, value) in [(null_mut(), 2 + round), (own, 5 + round)] {
            // On any other stream, the product would overtake the last of these.
            for fill in [0; 50].into_iter().chain([value]) {
                let bits = (fill as f32).to_bits();
                driver!(cuMemsetD32Async(x => u64, bits => u32, n * k => usize, stream => Handle));
            }
            gram([x, c], shape, stream, &Options::new());
            let mut all = vec![0.0_f32; n * n];
            let (to, bytes) = (all.as_mut_ptr(), 4 * n * n);
            driver!(cuMemcpyDtoHAsync_v2(to => *mut f32, c => u64, bytes => usize, stream => Handle));
            driver!(cuStreamSynchronize(stream => Handle));
            assert!(all.iter().all(|&sum| sum == (value * value * k) as f32), "{stream:?}");
        }
        driver!(cuStreamDestroy_v2(own => Handle));
        driver!(cuCtxPopCurrent_v2(&mut null_mut() => *mut Handle));
        driver!(cuGreenCtxDestroy(green => Handle));
        free_after_release(&device);
    }
    [x, c].into_iter().for_each(|address| driver!(cuMemFree_v2(address => u64)));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_graph_with_a_workspace_can_be_cloned() {
    capture_clone_and_replay(|| ());
}

/// The bundle's `memcheck` skips this. A dropped device unloads its modules, and under
/// compute-sanitizer (2025.3) `cuModuleUnload` invalidates another thread's capture, even from a
/// thread in relaxed mode in a program without Warpline. The driver alone does not.
#[test]
#[ignore = "needs a GPU"]
fn gpu_capture_survives_another_threads_use_of_a_device() {
    capture_clone_and_replay(|| std::thread::spawn(|| use_a_device(10)).join().unwrap());
}

fn capture_clone_and_replay(while_capturing: fn()) {
    const GLOBAL_MODE: i32 = 0;
    let (_turn, device) = take_turn();
    let shape @ [n, k] = [1024, 2048];
    let (x, c) = (device.upload(&vec![1.0; n * k]).unwrap(), device.zeros(n * n).unwrap());
    let (workspace, stream) = (device.alloc(16 << 20).unwrap(), new_stream());
    device.wait().unwrap();
    let [mut graph, mut clone, mut ready] = [null_mut(); 3];

    driver!(cuStreamBeginCapture_v2(stream => Handle, GLOBAL_MODE => i32));
    // SAFETY: the array is that long, and outlives the graph's only launch.
    let options = unsafe { Options::new().workspace(workspace.address(), 64 << 20) };
    let report = gram([x.address(), c.address()], shape, stream, &options);
    let meanwhile = std::panic::catch_unwind(while_capturing);
    driver!(cuStreamEndCapture(stream => Handle, &mut graph => *mut Handle));
    assert!(meanwhile.is_ok() && report.short_of_memory.is_none());

    driver!(cuGraphClone(&mut clone => *mut Handle, graph => Handle));
    driver!(cuGraphInstantiateWithFlags(&mut ready => *mut Handle, clone => Handle, 0 => u64));
    driver!(cuGraphLaunch(ready => Handle, stream => Handle));
    driver!(cuStreamSynchronize(stream => Handle));
    assert!(c.to_vec().unwrap().iter().all(|&value| value == k as f32));
}
