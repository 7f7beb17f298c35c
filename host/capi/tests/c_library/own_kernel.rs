//! A user's kernel on another library's stream and memory.

use crate::mock::{
    Mock, create_context, create_stream, current_context, driver, first_at, set_context, upload,
};
use std::ptr::without_provenance_mut;
use warpline::{Arg, Device, Function, Geometry, Result};

const DOUBLE: &str = ".version 6.3 .target sm_75 .address_size 64
.entry double(.param .u64 x) {
    .reg .b64 at; .reg .f32 value;
    ld.param.u64 at, [x];
    ld.f32 value, [at];
    add.f32 value, value, value;
    st.f32 [at], value;
}";

fn kernel(device: &Device) -> Function {
    device.load_ptx(DOUBLE).unwrap().function("double").unwrap()
}

fn double(device: &Device, kernel: &Function, address: u64, stream: usize) -> Result<()> {
    // SAFETY: each test keeps its memory, its stream and the kernel until it has waited.
    unsafe {
        let (mut x, stream) = (device.borrow::<f32>(address, 1)?, without_provenance_mut(stream));
        kernel.launch_on(stream, Geometry::covering(1, 1), &[Arg::pointer_mut(&mut x)])
    }
}

#[test]
fn it_runs_on_the_stream_that_it_is_given_and_in_that_streams_graph() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    set_context(device.raw_context().addr());
    let (kernel, x, stream) = (kernel(&device), upload(&[1.0]), create_stream());
    let graph = mock.capture(stream, || double(&device, &kernel, x, stream).unwrap());
    double(&device, &kernel, x, stream).unwrap();
    // The mock runs only the stream that is waited for.
    assert_eq!(first_at(x), 1.0);
    driver!(cuGraphLaunch(graph => usize, stream => usize));
    driver!(cuStreamSynchronize(stream => usize));
    assert_eq!(first_at(x), 4.0);
}

#[test]
fn the_null_stream_is_its_own_gpus_or_a_green_contexts() {
    let _mock = Mock::take_turn();
    let [device, other] = [0, 1].map(|gpu| Device::gpu(gpu).unwrap());
    let (own, mut green) = (device.raw_context().addr(), 0);
    set_context(own);
    driver!(mock_green_context(&mut green => *mut usize, 2 => u32));
    let kernel = kernel(&device);
    for (current, waited) in [(0, own), (other.raw_context().addr(), own), (green, green)] {
        set_context(own);
        let x = upload(&[1.0]);
        set_context(current);
        double(&device, &kernel, x, 0).unwrap();
        assert_eq!(current_context(), current);
        set_context(waited);
        assert_eq!(first_at(x), 2.0);
    }
    set_context(0);
}

#[test]
fn what_would_fault_the_gpu_is_refused() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    set_context(device.raw_context().addr());
    let (kernel, x, on_host) = (kernel(&device), upload(&[1.0, 1.0]), [1.0_f32]);
    let context = create_context(1);
    for (address, stream, words) in [
        (x + 1, 0, "cannot lie at"),
        (on_host.as_ptr().addr() as u64, 0, "not memory that CUDA knows"),
        (upload(&[1.0]), 0, "lies on gpu:1"),
        (upload(&[1.0]), create_stream(), "not in the primary context"),
    ] {
        let error = double(&device, &kernel, address, stream).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    driver!(cuCtxDestroy_v2(context => usize));
}
