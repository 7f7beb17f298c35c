//! The exported functions, on memory and streams that belong to someone else.

use crate::driver_layer::{LONG_K, ones_and_output};
use crate::mock::{Mock, call, current_context, driver, load, set_context};
use libloading::Library;
use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use warpline::{Device, DeviceArray};

pub static WARPLINE: LazyLock<Library> = LazyLock::new(|| load("warpline"));

const INVALID_ARGUMENT: i32 = 1;

#[derive(Clone, Copy)]
struct Sgemm {
    trans: [i32; 2],
    shape: [usize; 3],
    alpha: f32,
    beta: f32,
    pointers: [u64; 3],
    strides: [usize; 3],
    precision: i32,
    stream: usize,
    kernel: Option<&'static CStr>,
}

impl Sgemm {
    fn new(shape @ [_, n, k]: [usize; 3], arrays: [&DeviceArray; 3]) -> Self {
        let (pointers, strides) = (arrays.map(DeviceArray::address), [k, n, n]);
        let (trans, alpha, beta) = ([0; 2], 1.0, 0.0);
        Self { trans, shape, alpha, beta, pointers, strides, precision: 0, stream: 0, kernel: None }
    }

    fn call(self) -> i32 {
        let Self { shape: [m, n, k], pointers: [a, b, c], strides: [lda, ldb, ldc], .. } = self;
        call!(WARPLINE.warpline_sgemm_ex(
            self.trans[0] => i32, self.trans[1] => i32, m => usize, n => usize, k => usize,
            self.alpha => f32, a => u64, lda => usize, b => u64, ldb => usize,
            self.beta => f32, c => u64, ldc => usize, self.precision => i32, self.stream => usize,
            self.kernel.map_or(null(), CStr::as_ptr) => *const c_char, null_mut() => *mut i32
        ) -> i32)
    }
}

/// `warpline_sgemm_args` as a later release might have it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Args {
    size: usize,
    trans: [i32; 2],
    shape: [usize; 3],
    scalars: [f32; 2],
    operands: [[u64; 2]; 3],
    precision: i32,
    stream: usize,
    kernel_and_fell_back: [usize; 2],
    workspace: [u64; 2],
    bias: u64,
    batch: usize,
    batch_strides: [usize; 3],
    later_field: u64,
}

impl Args {
    fn new(shape @ [_, n, k]: [usize; 3], [a, b, c]: [&DeviceArray; 3]) -> Self {
        let operands = [(a, k), (b, n), (c, n)].map(|(x, stride)| [x.address(), stride as u64]);
        Self { size: size_of::<Self>(), shape, scalars: [1.0, 0.0], operands, ..Self::default() }
    }

    fn call(self) -> i32 {
        call!(WARPLINE.warpline_sgemm_with(&self => *const Args) -> i32)
    }

    fn call_batched(self) -> i32 {
        let Self { shape: [m, n, k], operands: [[a, lda], [b, ldb], [c, ldc]], .. } = self;
        let ([alpha, beta], [stride_a, stride_b, stride_c]) = (self.scalars, self.batch_strides);
        call!(WARPLINE.warpline_sgemm_batched(
            self.trans[0] => i32, self.trans[1] => i32, m => usize, n => usize, k => usize,
            alpha => f32, a => u64, lda => u64, stride_a => usize,
            b => u64, ldb => u64, stride_b => usize,
            beta => f32, c => u64, ldc => u64, stride_c => usize,
            self.batch => usize, self.precision => i32, self.stream => usize
        ) -> i32)
    }
}

fn last_shortage() -> u64 {
    call!(WARPLINE.warpline_last_shortage() -> u64)
}

fn add([a, b, c]: [u64; 3], n: usize, stream: usize) -> i32 {
    call!(WARPLINE.warpline_add(a => u64, b => u64, c => u64, n => usize, stream => usize) -> i32)
}

fn text(pointer: *const c_char) -> String {
    // SAFETY: the library returns C strings that last until its next call.
    unsafe { CStr::from_ptr(pointer) }.to_str().unwrap().to_owned()
}

fn last_error() -> String {
    text(call!(WARPLINE.warpline_last_error() -> *const c_char))
}

#[track_caller]
fn succeeds(code: i32) {
    assert_eq!(code, 0, "{}", last_error());
}

#[track_caller]
fn refused(code: i32, words: &str) {
    assert!(code == INVALID_ARGUMENT && last_error().contains(words), "{code}: {}", last_error());
}

/// An array's contents, once its context's default stream has finished.
fn read(device: &Device, array: &DeviceArray) -> Vec<f32> {
    // SAFETY: the stream is null.
    unsafe { warpline::raw::wait(null_mut(), array.address()) }.unwrap();
    device.wait().unwrap();
    array.to_vec().unwrap()
}

#[test]
fn a_call_runs_in_the_context_of_its_stream_or_its_output() {
    let _mock = Mock::take_turn();
    let (device, other) = (Device::gpu(1).unwrap(), Device::gpu(0).unwrap());
    for current in [0, other.raw_context().addr(), device.raw_context().addr()] {
        for stream in [0, device.raw_stream().addr()] {
            set_context(current);
            let x = device.upload(&[1.0, 2.0]).unwrap();
            succeeds(add([x.address(); 3], 2, stream));
            // The mock runs only the stream that is waited for.
            let on_its_stream = if stream == 0 { [1.0, 2.0] } else { [2.0, 4.0] };
            assert_eq!(x.to_vec().unwrap(), on_its_stream);
            assert_eq!((read(&device, &x), current_context()), (vec![2.0, 4.0], current));
        }
    }
    assert_eq!(text(call!(WARPLINE.warpline_last_kernel() -> *const c_char)), "add-wide");
}

#[test]
fn sgemm_takes_transposes_strides_alpha_and_beta() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let gap = f32::NAN;
    let a = device.upload(&[1.0, 4.0, gap, 2.0, 5.0, gap, 3.0, 6.0]).unwrap();
    let b = device.upload(&[1.0, 10.0, 100.0]).unwrap();
    for precision in [0, 1] {
        let c = device.upload(&[1.0, 7.0, 2.0]).unwrap();
        let plain = Sgemm { precision, ..Sgemm::new([2, 1, 3], [&a, &b, &c]) };
        succeeds(
            Sgemm { trans: [1, 1], strides: [3, 3, 2], alpha: 2.0, beta: -1.0, ..plain }.call(),
        );
        assert_eq!(read(&device, &c), [641.0, 7.0, 1306.0]);
    }
}

#[test]
fn blocks_of_one_matrix_and_unused_null_pointers_are_accepted() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let x = device.upload(&[1.0, 2.0, 0.0, 0.0, 3.0, 4.0, 0.0, 0.0]).unwrap();
    let (left, right) = (x.address(), x.address() + 8);
    let blocks = Sgemm { strides: [4; 3], ..Sgemm::new([2; 3], [&x; 3]) };
    succeeds(Sgemm { pointers: [left, left, right], ..blocks }.call());
    succeeds(Sgemm { pointers: [0, 0, right], alpha: 0.0, beta: 2.0, ..blocks }.call());
    succeeds(Sgemm { pointers: [0, 0, left], shape: [2, 2, 0], ..blocks }.call());
    succeeds(Sgemm { pointers: [0; 3], shape: [0, 2, 2], ..blocks }.call());
    succeeds(add([0; 3], 0, 0));
    assert_eq!(read(&device, &x), [0.0, 0.0, 14.0, 20.0, 0.0, 0.0, 30.0, 44.0]);
}

#[test]
fn a_batch_of_interleaved_heads_is_one_launch_and_takes_a_bias() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    // Each of two rows holds two heads of A, each of one column, and then two of C, each of two.
    let rows = [1.0, 2.0, 1.0, 1.0, 1.0, 1.0, 3.0, 4.0, 1.0, 1.0, 1.0, 1.0];
    let (b, bias) = (device.upload(&[1.0, 10.0]).unwrap(), device.upload(&[0.5, 0.25]).unwrap());
    for precision in [0, 1] {
        let x = device.upload(&rows).unwrap();
        let heads = Args {
            trans: [0, 1],
            scalars: [2.0, -1.0],
            operands: [[x.address(), 6], [b.address(), 1], [x.address() + 8, 6]],
            batch: 2,
            batch_strides: [1, 0, 2],
            precision,
            ..Args::new([2, 2, 1], [&x; 3])
        };
        assert_eq!(mock.calls(["cuLaunchKernelEx"], || succeeds(heads.call_batched())), [1]);
        let expected = [1.0, 2.0, 1.0, 19.0, 3.0, 39.0, 3.0, 4.0, 5.0, 59.0, 7.0, 79.0];
        assert_eq!(read(&device, &x), expected);
        succeeds(Args { bias: bias.address(), ..heads }.call());
        assert_eq!(
            read(&device, &x),
            [1.0, 2.0, 1.5, 1.25, 1.5, 1.25, 3.0, 4.0, 1.5, 1.25, 1.5, 1.25]
        );
    }
}

#[test]
fn a_batch_that_is_empty_or_overlaps_queues_nothing() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let arrays = [(); 3].map(|()| device.upload(&[1.0; 256]).unwrap());
    let good = Args { batch: 3, batch_strides: [64; 3], ..Args::new([2; 3], arrays.each_ref()) };
    let [a, b, c] = good.operands;
    let last = |[address, _]: [u64; 2]| address + 2 * 256;
    let launches = mock.calls(["cuLaunchKernelEx"], || {
        succeeds(Args { batch: 0, ..good }.call());
        succeeds(
            Args { batch: 0, batch_strides: [0; 3], operands: [[0, 2]; 3], ..good }.call_batched(),
        );
        for (args, words) in [
            (Args { batch_strides: [64, 64, 0], ..good }, "the matrices of C overlap"),
            (Args { batch_strides: [64, 64, 3], ..good }, "cannot start 3 elements apart"),
            (Args { batch_strides: [usize::MAX, 64, 64], ..good }, "A is too large"),
            (Args { batch: usize::MAX, ..good }, "overflow"),
            (Args { operands: [a, b, [last(b) + 12, 2]], ..good }, "C overlaps B"),
            (Args { operands: [[last(c), 2], b, c], ..good }, "C overlaps A"),
        ] {
            refused(args.call(), words);
            refused(args.call_batched(), words);
        }
        let spare = last(a) + 256;
        for (args, words) in [
            (Args { bias: last(c) - 4, ..good }, "C overlaps the bias"),
            (Args { bias: a[0] + 1, ..good }, "the bias (0x"),
            (Args { bias: 256, ..good }, "pass a device pointer"),
            (Args { workspace: [last(c), 256], ..good }, "the workspace overlaps C"),
            (Args { bias: spare, workspace: [spare, 256], ..good }, "workspace overlaps the bias"),
        ] {
            refused(args.call(), words);
        }
    });
    assert_eq!(launches, [0]);
}

#[test]
fn bad_arguments_give_a_code_and_a_message_and_queue_nothing() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let arrays = [(); 3].map(|()| device.upload(&[1.0; 16]).unwrap());
    let good = Sgemm::new([2, 3, 4], arrays.each_ref());
    let ([a, b, c], on_host) = (good.pointers, [0.0_f32; 16]);
    let launches = mock.calls(["cuLaunchKernelEx"], || {
        for (call, words) in [
            (Sgemm { pointers: [a, 0, c], ..good }, "B is a null pointer"),
            (Sgemm { pointers: [a, b, 0], ..good }, "C is a null pointer"),
            (Sgemm { pointers: [a + 2, b, c], ..good }, "not aligned"),
            (Sgemm { pointers: [a, b, a + 28], ..good }, "C overlaps A"),
            (Sgemm { pointers: [a, b, u64::MAX - 3], ..good }, "overflow"),
            (Sgemm { pointers: [on_host.as_ptr() as u64, b, c], ..good }, "pass a device pointer"),
            (Sgemm { strides: [3, 3, 3], ..good }, "(leading dimension) must be at least 4, not 3"),
            (Sgemm { trans: [0, 1], ..good }, "B is stored as 3×4"),
            (Sgemm { shape: [usize::MAX / 2, 3, 4], ..good }, "overflow"),
            (Sgemm { trans: [111, 0], ..good }, "trans_a is 111"),
            (Sgemm { precision: 2, ..good }, "precision is 2"),
            (Sgemm { kernel: Some(c"fast"), ..good }, "no kernel is called \"fast\""),
        ] {
            refused(call.call(), words);
        }
        refused(add([0, b, c], 1, 0), "a is a null pointer");
        refused(add([a, b, a + 4], 2, 0), "c overlaps a in part");
        refused(add([a, b, c], usize::MAX, 0), "overflows");
        refused(add([on_host.as_ptr() as u64; 3], 1, 0), "pass a device pointer");
    });
    assert_eq!(launches, [0]);
    assert_eq!(std::thread::spawn(last_error).join().unwrap(), "");
    assert_eq!(mock.failing("cuLaunchKernelEx", 701, || good.call()), 5);
}

#[test]
fn with_a_workspace_a_call_allocates_nothing_and_without_scratch_it_says_so() {
    let mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let (x, mut c) = ones_and_output(&device);
    let args =
        Args { stream: device.raw_stream().addr(), ..Args::new([4, 4, LONG_K], [&x, &x, &c]) };
    let mut wanted = 0;
    succeeds(
        call!(WARPLINE.warpline_sgemm_workspace(&args => *const Args, &mut wanted => *mut u64) -> i32),
    );
    assert!(wanted > 0);
    let workspace = device.alloc(wanted as usize / 4).unwrap();
    for (bytes, shortage) in [(wanted, 0), (wanted - 1, wanted), (0, wanted)] {
        c.copy_from_host(&[0.0; 16]).unwrap();
        let call = || succeeds(Args { workspace: [workspace.address(), bytes], ..args }.call());
        assert_eq!(mock.calls(["cuMemAlloc_v2", "cuMemAllocFromPoolAsync"], call), [0, 0]);
        assert_eq!((c.to_vec().unwrap(), last_shortage()), (vec![LONG_K as f32; 16], shortage));
    }
    c.copy_from_host(&[0.0; 16]).unwrap();
    succeeds(mock.failing("cuMemAllocFromPoolAsync", 2, || args.call()));
    assert_eq!((c.to_vec().unwrap(), last_shortage()), (vec![LONG_K as f32; 16], wanted));

    succeeds(args.call());
    device.wait().unwrap();
    let free = device.free_memory().unwrap();
    succeeds(call!(WARPLINE.warpline_release_memory() -> i32));
    assert!(last_shortage() == 0 && device.free_memory().unwrap() >= free + wanted);
}

#[test]
fn a_bad_struct_or_workspace_is_refused() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let arrays = [(); 4].map(|()| device.upload(&[1.0; 128]).unwrap());
    let (good, spare) =
        (Args::new([2, 3, 4], [&arrays[0], &arrays[1], &arrays[2]]), arrays[3].address());
    succeeds(Args { size: good.size - 8, later_field: 1, ..good }.call());
    assert_eq!(read(&device, &arrays[2])[0], 4.0);
    assert_eq!(Args { later_field: 1, ..good }.call(), 2);
    for (args, words) in [
        (Args { size: 0, ..good }, "args.size is 0"),
        (Args { size: usize::MAX, ..good }, "set it to sizeof"),
        (Args { workspace: [0, 256], ..good }, "the workspace is a null pointer"),
        (Args { workspace: [spare + 16, 256], ..good }, "not aligned to 256 bytes"),
        (Args { workspace: [arrays[1].address(), 256], ..good }, "the workspace overlaps B"),
        (Args { workspace: [256, 256], ..good }, "pass a device pointer"),
    ] {
        refused(args.call(), words);
    }
    refused(call!(WARPLINE.warpline_sgemm_with(null() => *const Args) -> i32), "args is null");
}

#[test]
fn threads_on_one_stream_do_not_share_scratch() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let square = |value: f32| {
        let (x, c) = (device.upload(&vec![value; 4 * LONG_K]).unwrap(), device.alloc(16).unwrap());
        succeeds(Sgemm::new([4, 4, LONG_K], [&x, &x, &c]).call());
        assert_eq!(read(&device, &c), [value * value * LONG_K as f32; 16]);
    };
    std::thread::scope(|scope| {
        (1..5_u8).for_each(|value| _ = scope.spawn(move || square(value.into())))
    });
}

#[test]
fn memory_from_a_pool_finds_its_gpus_context() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(1).unwrap();
    let (mut properties, mut pool, mut c) = ([0; 22], 0, 0);
    properties[..4].copy_from_slice(&[1, 0, 1, 1]);
    set_context(device.raw_context().addr());
    driver!(cuMemPoolCreate(&mut pool => *mut usize, &properties => *const [i32; 22]));
    driver!(cuMemAllocFromPoolAsync(&mut c => *mut u64, 4 => usize, pool => usize, 0 => usize));
    set_context(0);

    let x = device.upload(&[3.0]).unwrap();
    succeeds(add([x.address(), x.address(), c], 1, 0));
    succeeds(add([c, c, x.address()], 1, 0));
    assert_eq!((read(&device, &x), current_context()), (vec![12.0], 0));
}

#[test]
fn leetgpus_solve_returns_with_the_work_done_and_sums_over_n() {
    let _mock = Mock::take_turn();
    let device = Device::gpu(0).unwrap();
    let arrays = [&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0][..], &[1.0, 10.0, 100.0], &[0.0; 2]];
    let arrays = arrays.map(|values| device.upload(values).unwrap());
    let [a, b, c] = arrays.each_ref().map(DeviceArray::address);
    let (add, matmul) = (load("leetgpu_add"), load("leetgpu_matmul"));

    call!(add.solve(a => u64, b => u64, c => u64, 2 => i32) -> ());
    assert_eq!(arrays[2].to_vec().unwrap(), [2.0, 12.0]);
    call!(matmul.solve(a => u64, b => u64, c => u64, 2 => i32, 3 => i32, 1 => i32) -> ());
    assert_eq!(arrays[2].to_vec().unwrap(), [321.0, 654.0]);
}
