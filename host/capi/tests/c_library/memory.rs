//! Who holds device memory, and for how long, on the mock driver.

use crate::driver_layer::{LONG_K, dot, ones_and_output};
use crate::mock::{Mock, create_context, create_stream, driver, first_at, set_context, upload};
use std::ptr::without_provenance_mut;
use warpline::{Device, Matrix, Options, Report, raw, release_memory};

/// As [`dot`], on addresses.
pub fn raw_dot([x, c]: [u64; 2], stream: usize) -> warpline::Result<Report> {
    let (a, b) = (Matrix::new(x, 4, LONG_K), Matrix::new(x, LONG_K, 4));
    let (c, stream) = (Matrix::new(c, 4, 4), without_provenance_mut(stream));
    // SAFETY: the tests pass live memory and streams, and the mock checks them.
    unsafe { raw::gemm(1.0, a, b, 0.0, c, stream, &Options::new()) }
}

pub fn operands(value: f32) -> [u64; 2] {
    [upload(&vec![value; 4 * LONG_K]), upload(&[0.0; 16])]
}

#[test]
fn destroyed_streams_and_contexts_leave_nothing_behind() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    release_memory().unwrap();
    let (free, mut held) = (device.free_memory().unwrap(), [None; 2]);
    // The mock's memory would not last if each context or stream kept a block.
    for round in 0..6 {
        let context = create_context(round % 2);
        let addresses = operands(1.0);
        for stream in [0, create_stream(), create_stream()] {
            raw_dot(addresses, stream).unwrap();
            if stream != 0 {
                driver!(cuStreamDestroy_v2(stream => usize));
            }
        }
        driver!(cuCtxSynchronize());
        assert_eq!(first_at(addresses[1]), LONG_K as f32);
        driver!(cuCtxDestroy_v2(context => usize));
        assert!(mock.held() <= *held[round as usize % 2].get_or_insert(mock.held()));
    }
    release_memory().unwrap();
    assert_eq!(device.free_memory().unwrap(), free);
}

#[test]
fn only_idle_scratch_is_released_and_it_comes_back() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let (x, mut c) = ones_and_output(&device);
    release_memory().unwrap();
    let free = device.free_memory().unwrap();
    for _ in 0..2 {
        dot(&device, &x, LONG_K, &mut c).unwrap();
        release_memory().unwrap();
        assert_eq!(c.to_vec().unwrap(), [LONG_K as f32; 16]);
        assert!(device.free_memory().unwrap() < free);
        release_memory().unwrap();
        assert_eq!(device.free_memory().unwrap(), free);
    }
}

#[test]
fn without_a_pool_streams_take_turns_with_one_block() {
    let mock = Mock::take_turn();
    let context = create_context(1);
    let calls = [1.0, 2.0].map(|value| (value, operands(value), create_stream()));
    let queue = || calls.iter().for_each(|&(_, at, stream)| drop(raw_dot(at, stream).unwrap()));
    let allocations = ["cuMemAlloc_v2", "cuMemAllocFromPoolAsync"];
    assert_eq!(mock.failing("cuMemPoolCreate", 801, || mock.calls(allocations, queue)), [1, 0]);
    // Waiting for the second stream alone must have run the first.
    driver!(cuStreamSynchronize(calls[1].2 => usize));
    for (value, [_, c], _) in calls {
        assert_eq!(first_at(c), value * value * LONG_K as f32);
    }
    driver!(cuCtxDestroy_v2(context => usize));
}

#[test]
fn memory_on_another_gpu_is_refused_unless_it_is_a_peer() {
    let mock = Mock::take_turn();
    let there = create_context(1);
    let [x, _] = operands(1.0);
    let here = create_context(0);
    let [_, c] = operands(1.0);
    let refuse = || {
        let error = raw_dot([x, c], 0).unwrap_err().to_string();
        assert!(error.contains("on gpu:1, which the call's gpu:0 cannot reach"), "{error}");
    };
    assert_eq!(mock.calls(["cuLaunchKernelEx"], refuse), [0]);
    driver!(cuCtxEnablePeerAccess(there => usize, 0 => u32));
    raw_dot([x, c], 0).unwrap();
    assert_eq!(first_at(c), LONG_K as f32);
    [here, there].into_iter().for_each(|context| driver!(cuCtxDestroy_v2(context => usize)));
    set_context(0);
}

#[test]
fn a_dropped_array_outlives_queued_work_and_is_then_freed() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let mut sum = device.upload(&[1.0]).unwrap();
    let free = device.free_memory().unwrap();
    // Two of these do not fit, so the second allocation has to wait for the first one's free.
    for waits in [0, 1] {
        let add_and_drop = || {
            let mut large = device.alloc(free as usize / 6).unwrap();
            device.enqueue_add(&sum, &sum, large.slice_mut(..1).unwrap(), &Options::new()).unwrap();
            device
                .enqueue_add_assign(&mut sum, large.slice(..1).unwrap(), &Options::new())
                .unwrap();
        };
        assert_eq!(mock.calls(["cuStreamSynchronize"], add_and_drop), [waits]);
    }
    assert_eq!((device.free_memory().unwrap(), sum.to_vec().unwrap()), (free, vec![9.0]));
    assert_eq!(mock.calls(["cuMemFree_v2"], || drop(sum)), [1]);
}
