//! Green contexts, contexts that their owners destroy, and kernels that do not load.

use crate::driver_layer::LONG_K;
use crate::memory::{operands, raw_dot};
use crate::mock::{
    Mock, create_context, create_stream, current_context, driver, first_at, set_context,
};
use std::ptr::without_provenance_mut;
use warpline::{Device, Options, raw, release_memory};

/// A green context with half of the first GPU's multiprocessors, left current.
fn enter_green_context() -> usize {
    let mut green = 0;
    driver!(mock_green_context(&mut green => *mut usize, 2 => u32));
    set_context(green);
    green
}

#[test]
fn the_null_stream_is_the_current_contexts() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    for enter in [enter_green_context, || create_context(0)] {
        set_context(device.raw_context().addr());
        let addresses = operands(1.0);
        let context = enter();
        raw_dot(addresses, 0).unwrap();
        // The mock runs only the stream that is waited for.
        assert_eq!((first_at(addresses[1]), current_context()), (LONG_K as f32, context));
    }
    driver!(cuCtxDestroy_v2(current_context() => usize));
}

#[test]
fn work_is_planned_for_a_green_contexts_multiprocessors() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let (primary, x) = (device.raw_context().addr(), device.upload(&[1.0; 1 << 14]).unwrap());
    let blocks = |stream| {
        let (at, options) = (x.address(), Options::new().kernel("add-grid-stride"));
        // SAFETY: the array and the stream are live.
        unsafe { raw::add(at, at, at, x.len(), without_provenance_mut(stream), &options) }.unwrap();
        driver!(cuStreamSynchronize(stream => usize));
        let mut blocks = 0;
        driver!(mock_last_grid(&mut blocks => *mut u32));
        blocks
    };
    enter_green_context();
    let (inside, green_stream) = (blocks(0), create_stream());
    set_context(primary);
    assert_eq!([inside, blocks(green_stream), blocks(0)], [16, 16, 32]);
}

#[test]
fn nothing_is_kept_in_a_green_context() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let green = enter_green_context();
    let addresses = operands(1.0);
    assert_eq!(mock.calls(["cuMemAlloc_v2"], || drop(raw_dot(addresses, 0).unwrap())), [0]);
    assert_eq!(first_at(addresses[1]), LONG_K as f32);
    set_context(device.raw_context().addr());
    driver!(cuGreenCtxDestroy(green => usize));
    release_memory().unwrap();
}

#[test]
fn a_kernel_that_cannot_be_compiled_is_tried_once_and_nothing_is_launched() {
    let mock = Mock::take_turn();
    // Only a lack of memory may pass.
    for (code, is_remembered) in [(223, true), (2, false)] {
        let context = create_context(0);
        let addresses = operands(1.0);
        let fail = || {
            let error = mock.failing("cuModuleLoadDataEx", code, || raw_dot(addresses, 0));
            assert!(error.unwrap_err().to_string().contains(&format!("returned {code}")));
        };
        let calls = || mock.calls(["cuModuleLoadDataEx", "cuLaunchKernelEx"], fail);
        assert!(matches!(calls(), [(1..), 0]));
        assert!(matches!(calls(), [loads, 0] if (loads == 0) == is_remembered));
        assert_eq!(raw_dot(addresses, 0).is_err(), is_remembered);
        driver!(cuCtxSynchronize());
        driver!(cuCtxDestroy_v2(context => usize));
    }
}
