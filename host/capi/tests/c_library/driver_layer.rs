//! The Rust library's GPU device, on the mock driver.

use crate::mock::{Mock, current_context, driver, set_context};
use warpline::{Device, DeviceArray, Error, ErrorKind, Matrix, Options, Precision, Report};

/// A k long enough to be split across blocks, which takes scratch.
pub const LONG_K: usize = 16_384;

/// Queues the dot product of the first `k` of `x` with themselves.
pub fn dot(
    device: &Device,
    x: &DeviceArray,
    k: usize,
    c: &mut DeviceArray,
) -> warpline::Result<Report> {
    let (a, b) = (Matrix::new(x.slice(..4 * k)?, 4, k), Matrix::new(x.slice(..4 * k)?, k, 4));
    device.enqueue_gemm(1.0, a, b, 0.0, Matrix::new(c, 4, 4), &Options::new())
}

pub fn ones_and_output(device: &Device) -> (DeviceArray, DeviceArray) {
    (device.upload(&vec![1.0; 4 * LONG_K]).unwrap(), device.alloc(16).unwrap())
}

#[test]
fn an_array_outlives_its_device_on_another_thread_and_nothing_leaks() {
    let mock = Mock::take_turn();
    let held = mock.held();
    for round in 0..100 {
        let device = Device::gpu(round % 2).unwrap();
        let array = device.upload(&[round as f32]).unwrap();
        if round < 2 {
            let (x, mut c) = ones_and_output(&device);
            dot(&device, &x, LONG_K, &mut c).unwrap();
            device.add(&[1.0], &[2.0]).unwrap();
        }
        drop(device);
        let read = std::thread::spawn(move || (array.to_vec().unwrap(), current_context()));
        assert_eq!(read.join().unwrap(), (vec![round as f32], 0));
    }
    assert_eq!((mock.held(), current_context()), (held, 0));
}

#[test]
fn another_gpus_context_stays_current() {
    let _mock = Mock::take_turn();
    let other = Device::gpu(0).unwrap().raw_context().addr();
    set_context(other);
    let device: Device = "gpu:1".parse().unwrap();
    assert_eq!(device.add(&[1.0], &[2.0]).unwrap(), [3.0]);
    assert_eq!(device.to_string(), "gpu:1 (Mock H100)");
    drop(device);
    assert_eq!(current_context(), other);
}

#[test]
fn errors_name_the_operation_the_true_code_its_text_and_the_remedy() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let message = |function, code| {
        mock.failing(function, code, || device.add(&[1.0], &[2.0]).unwrap_err().to_string())
    };
    // cust has no name for 912, and calls 222 unknown.
    let launch = message("cuLaunchKernel", 912);
    assert!(launch.starts_with("launching `add_wide` on [1, 1, 1] blocks"), "{launch}");
    assert!(
        launch.contains("cuLaunchKernel returned 912 (CUDA_ERROR_MOCK: mock text)"),
        "{launch}"
    );
    assert!(message("cuStreamSynchronize", 700).contains("run the kernel on the simulator"));
    assert_eq!(device.add(&[1.0], &[2.0]).unwrap(), [3.0]);

    let newer = device.load_ptx(".version 99.9\n.target sm_75\n.address_size 64\n").unwrap_err();
    let Error::Driver(details) = &newer else { panic!("{newer}") };
    assert_eq!((details.code, details.log.as_str()), (222, "Unsupported .version 99.9"));
    assert!(newer.to_string().contains("update the NVIDIA driver"), "{newer}");

    let free = device.free_memory().unwrap();
    let full = device.alloc(1 << 30).unwrap_err().to_string();
    assert!(
        full.contains(&format!("4294967296 bytes were asked for and {free} are free")),
        "{full}"
    );
}

#[test]
fn auto_takes_the_cpu_without_a_gpu_but_not_when_one_fails() {
    let mock = Mock::take_turn();
    assert_eq!(Device::auto().unwrap().to_string(), "gpu:0 (Mock H100)");
    assert_eq!(mock.failing("cuInit", 100, Device::auto).unwrap().to_string(), "cpu");
    for (function, code) in [("cuInit", 803), ("cuDevicePrimaryCtxRetain", 46)] {
        let error = mock.failing(function, code, Device::auto).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Driver, "{error}");
    }
}

#[test]
fn a_warm_call_only_launches() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let (x, mut c) = ones_and_output(&device);
    let costly = ["cuMemAlloc_v2", "cuModuleLoadDataEx", "cuMemFreeAsync", "cuStreamSynchronize"];
    let mut calls = || mock.calls(costly, || drop(dot(&device, &x, LONG_K, &mut c).unwrap()));
    assert!(matches!(calls(), [1, (1..), 0, 0]));
    assert_eq!(calls(), [0; 4]);
    assert_eq!(c.to_vec().unwrap(), [LONG_K as f32; 16]);
}

#[test]
fn a_first_call_can_be_captured_and_a_graph_has_its_own_scratch() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let ((mut x, mut c), stream) = (ones_and_output(&device), device.raw_stream().addr());
    let mut capture = || mock.capture(stream, || drop(dot(&device, &x, LONG_K, &mut c).unwrap()));
    let graph = capture();
    let scratch = ["cuMemAllocFromPoolAsync", "cuMemFreeAsync"];
    assert_eq!(mock.calls(scratch, || _ = capture()), [1, 1]);

    x.copy_from_host(&vec![2.0; x.len()]).unwrap();
    set_context(device.raw_context().addr());
    driver!(cuGraphLaunch(graph => usize, stream => usize));
    assert_eq!(c.to_vec().unwrap(), [4.0 * LONG_K as f32; 16]);
}

#[test]
fn a_call_does_not_spoil_a_capture_on_another_stream() {
    let mock = Mock::take_turn();
    let (capturing, device) = (Device::gpu(0).unwrap(), Device::gpu(0).unwrap());
    let held = mock.held();
    mock.capture(capturing.raw_stream().addr(), || {
        let (x, mut c) = ones_and_output(&device);
        dot(&device, &x, LONG_K, &mut c).unwrap();
        assert_eq!(c.to_vec().unwrap(), [LONG_K as f32; 16]);
        assert_eq!(device.add(&[1.0], &[2.0]).unwrap(), [3.0]);
        drop((x, c, device));
    });
    assert!(mock.held() < held);
}

#[test]
fn add_streams_through_reused_buffers() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let a: Vec<_> = (0..1_400_003).map(|index| index as f32).collect();
    let b: Vec<_> = a.iter().map(|a| 2.0 * a).collect();
    let (free, cap) = (device.free_memory().unwrap(), 4 << 20);
    let add = |options| {
        let mut c = vec![f32::NAN; a.len()];
        device.add_into(&a, &b, &mut c, &options).unwrap();
        assert!(a.iter().zip(c).all(|(a, c)| c == 3.0 * a));
    };
    let capped = || add(Options::new().memory_cap(cap));
    let counted = ["cuMemAllocHost_v2", "cuMemAlloc_v2", "cuLaunchKernel"];
    assert_eq!([mock.calls(counted, capped), mock.calls(counted, capped)], [[2, 2, 6], [0, 0, 6]]);
    assert_eq!(device.free_memory().unwrap(), free - cap);
    add(Options::new());
    let mut c = b.clone();
    device.add_assign(&mut c, &a, &Options::new()).unwrap();
    assert!(a.iter().zip(c).all(|(a, c)| c == 3.0 * a));
}

#[test]
fn strided_matrices_go_through_the_pinned_buffers_whole() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    // Scaling C takes it both ways, in chunks that end in the middle of rows.
    let (m, n, stride) = (701, 1000, 1003);
    let mut c: Vec<_> = (0..m * stride).map(|index| index as f32).collect();
    let (a, b) = (Matrix::new([], m, 0), Matrix::new([], 0, n));
    let options = Options::new().precision(Precision::Ordered);
    device.gemm(1.0, a, b, 2.0, Matrix::new(&mut c, m, n).stride(stride), &options).unwrap();
    let expected = |index: usize| if index % stride < n { 2 * index } else { index } as f32;
    assert_eq!((0..c.len()).find(|&index| c[index] != expected(index)), None);
}

#[test]
fn a_kernel_opts_in_to_large_shared_memory_and_says_which_path_ran() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let options = Options::new().kernel("split-f16").check_fallback(true);
    for (value, fell_back) in [(1.0, false), (f32::INFINITY, true)] {
        let (a, b, mut c) = (Matrix::new([value; 8], 1, 8), Matrix::new([1.0; 8], 8, 1), [0.0]);
        let report = device.gemm(1.0, a, b, 0.0, Matrix::new(&mut c, 1, 1), &options).unwrap();
        assert_eq!((c, report.fell_back), ([8.0 * value], Some(fell_back)));
    }
}
