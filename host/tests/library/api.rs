//! Arrays, threads, and the refusal of bad input.

use crate::case::Case;
use crate::devices::{on, sized};
use std::fmt::Debug;
use warpline::{Device, ErrorKind, Matrix, Options, Precision, SimOptions};

#[track_caller]
pub fn refused<T: Debug>(result: warpline::Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}: {error}");
}

#[track_caller]
pub fn invalid<T: Debug>(result: warpline::Result<T>, words: &str) {
    refused(result, ErrorKind::InvalidInput, words);
}

on!(sim, cpu, gpu: arrays_copy_in_out_and_across);
fn arrays_copy_in_out_and_across(device: &Device) {
    let source = device.upload(&[1.0, 2.0, 3.0, 4.0]).unwrap();
    let mut array = device.zeros(8).unwrap();
    let mut tail = array.slice_mut(2..).unwrap();
    tail.slice_mut(..2).unwrap().copy_from(source.slice(1..=2).unwrap()).unwrap();
    tail.slice_mut(3..5).unwrap().fill(9.0).unwrap();
    tail.slice_mut(5..).unwrap().copy_from_host(&[7.0]).unwrap();
    device.wait().unwrap();
    assert_eq!(array.to_vec().unwrap(), [0.0, 0.0, 2.0, 3.0, 0.0, 9.0, 9.0, 7.0]);

    let middle = array.slice(1..).unwrap().slice(1..3).unwrap();
    assert_eq!((middle.to_vec().unwrap(), middle.address()), (vec![2.0, 3.0], array.address() + 8));
    assert!(device.zeros(0).unwrap().to_vec().unwrap().is_empty());
}

on!(sim, cpu, gpu: arrays_hold_any_plain_type);
fn arrays_hold_any_plain_type(device: &Device) {
    fn check<T: bytemuck::Pod + Debug + PartialEq>(device: &Device, [a, b, c]: [T; 3]) {
        let source = device.upload_of(&[a, b]).unwrap();
        let mut array = device.zeros_of::<T>(7).unwrap();
        array.slice_mut(1..3).unwrap().copy_from(&source).unwrap();
        array.slice_mut(3..6).unwrap().fill(c).unwrap();
        assert_eq!(array.to_vec().unwrap(), [T::zeroed(), a, b, c, c, c, T::zeroed()]);
        assert_eq!(array.slice(1..).unwrap().address() - array.address(), size_of::<T>() as u64);
    }
    check(device, [1_u8, 2, 3]);
    check(device, [1.5_f64, 2.5, 0.1]);
    check(device, [[1_u16, 2, 3], [4, 5, 6], [7, 8, 9]]);
    check(device, [[1_i32, 2], [3, 4], [-1, -1]]);
    invalid(device.alloc_of::<u64>(usize::MAX / 8), "values of u64 overflows an address");
    invalid(device.zeros_of::<u8>(2).unwrap().copy_from_host(&[1]), "copy 1 values of u8 into 2");
}

on!(sim, cpu, gpu: bad_operands_are_refused_and_nothing_is_written);
fn bad_operands_are_refused_and_nothing_is_written(device: &Device) {
    let (six, mut c, options) = ([1.0; 6], [5.0; 4], Options::new());
    invalid(device.add(&six, &six[..5]), "cannot add 6 floats to 5");
    invalid(device.add_into(&six, &six, &mut c, &options), "its output has 4");

    let (a, b) = (Matrix::new(&six, 2, 3), Matrix::new(&six, 3, 2));
    let mut gemm = |a, b| device.gemm(1.0, a, b, 0.0, Matrix::new(&mut c, 2, 2), &options);
    invalid(gemm(a, a), "A (2×3) by B (2×3)");
    invalid(gemm(b, a), "is 3×3, but C is 2×2");
    invalid(gemm(a.stride(2), b), "at least 3, not 2");
    invalid(gemm(a, b.stride(3)), "spans 8 elements, but its data has 6");
    invalid(
        gemm(Matrix::new(&six, 2, 2), Matrix::new(&six, 2, 2)),
        "4 elements, but its data has 6",
    );
    invalid(gemm(a.stride(usize::MAX), b), "overflow");
    invalid(device.matmul(Matrix::new([], 1 << 40, 0), Matrix::new([], 0, 1 << 40)), "overflow");
    assert_eq!(c, [5.0; 4]);

    let (mut array, foreign) = (device.zeros(4).unwrap(), Device::cpu().zeros(4).unwrap());
    invalid(array.slice(2..5), "2..5 does not lie within 4");
    invalid(array.slice(..=usize::MAX), "does not lie within 4");
    invalid(array.copy_from_host(&six), "cannot copy 6 floats into 4");
    invalid(array.copy_from(&foreign), "another `Device`");
    invalid(device.enqueue_add_assign(&mut array, &foreign, &options), "b belongs to another");
    invalid(device.alloc(usize::MAX), "overflows");
    refused(device.alloc(1 << 50), ErrorKind::OutOfMemory, "4503599627370496 bytes were asked for");
}

on!(sim, cpu, gpu: bad_batches_and_biases_are_refused_and_nothing_is_written);
fn bad_batches_and_biases_are_refused_and_nothing_is_written(device: &Device) {
    let (square, mut c, options) = (Matrix::new(&[1.0; 12], 2, 2), [5.0; 12], Options::new());
    let (three, dense) = (square.batch(3, 4), [3, 4, 2]);
    let mut gemm = |a, b, [count, apart, stride]: [usize; 3], bias: &[f32]| {
        let c = Matrix::new(&mut c, 2, 2).stride(stride).batch(count, apart);
        device.gemm_with_bias(1.0, a, b, 0.0, c, bias, &options)
    };
    let bias = &[1.0; 2];
    invalid(gemm(three, square.batch(2, 4), dense, bias), "a batch of 3 matrices and B of 2");
    invalid(gemm(three, three, [1, 4, 2], bias), "a batch of 3 matrices, but C holds 1");
    invalid(gemm(square.batch(3, 5), three, dense, bias), "span 14 elements, but its data has 12");
    invalid(gemm(square.batch(3, usize::MAX), three, dense, bias), "overflow");
    for [apart, stride] in [[0, 2], [3, 2], [1, 6], [2, 5]] {
        invalid(gemm(three, three, [3, apart, stride], bias), "the matrices of C overlap");
    }
    invalid(gemm(three, three, dense, &[1.0; 3]), "C has 2 columns, but the bias has 3");
    invalid(device.matmul(square.batch(usize::MAX, 0), square.stride(2)), "overflow");
    assert_eq!(c, [5.0; 12]);

    let (x, mut c) = (device.zeros(4).unwrap(), device.zeros(4).unwrap());
    let (square, foreign) = (Matrix::new(&x, 2, 2), Device::cpu().zeros(2).unwrap());
    for (bias, words) in [(&x, "the bias has 4"), (&foreign, "the bias belongs to another")] {
        let c = Matrix::new(&mut c, 2, 2);
        invalid(device.enqueue_gemm_with_bias(1.0, square, square, 0.0, c, bias, &options), words);
    }
}

#[test]
fn bad_options_are_refused() {
    let square = Matrix::new((), 8, 8);
    let choose = |device: Device, options| device.choose_matmul(square, square, &options);
    let named = |name| Options::new().kernel(name);
    invalid(choose(Device::sim(), named("fast")), "the kernels are add-element, ");
    invalid(choose(Device::sim(), named("add-wide")), "not a kernel for matmul");
    invalid(choose(Device::sim(), named("naive").block(64, 32)), "1 to 1024 threads");
    invalid(Device::sim().choose_add(8, &Options::new().block(0, 1)), "1 to 1024 threads");
    invalid("gpu:first".parse::<Device>(), "use auto, gpu, gpu:N, sim or cpu");

    let unsupported = |result, words| refused(result, ErrorKind::Unsupported, words);
    let volta = Device::sim_with(SimOptions::new().capability(7, 0));
    unsupported(choose(volta, Options::new()), "this device has 7.0");
    unsupported(choose(Device::cpu(), named("naive")), "the cpu device runs no kernels");
    let ordered = named("split-f16").precision(Precision::Ordered);
    unsupported(choose(Device::sim(), ordered), "does not sum in order");
    unsupported(
        Device::sim().choose_matmul(square.transposed(), square, &named("naive")),
        "only C",
    );
}

on!(sim, cpu, gpu: the_chooser_names_what_then_runs);
fn the_chooser_names_what_then_runs(device: &Device) {
    for shape @ [m, n, k] in [[8, 8, 8], [40, 1, 300], sized(device, [4, 4, 900], [2048; 3])] {
        let (a, b) = (Matrix::new((), m, k), Matrix::new((), k, n));
        let choice = device.choose_matmul(a, b, &Options::new()).unwrap();
        assert_eq!(choice.kernel, Case::new(shape, None).check(device).1.kernel);
    }
    let ran = device.add_into(&[1.0], &[1.0], &mut [0.0], &Options::new()).unwrap();
    assert_eq!(device.choose_add(1, &Options::new()).unwrap().kernel, ran.kernel);
}

#[test]
fn a_finding_is_an_error() {
    let device = Device::sim();
    let (unwritten, mut c) = (device.alloc(8).unwrap(), device.alloc(8).unwrap());
    let read = device.enqueue_add(&unwritten, &unwritten, &mut c, &Options::new());
    refused(read, ErrorKind::Finding, "kernels/src/");
}

on!(cpu, gpu: timing_spans_the_work);
fn timing_spans_the_work(device: &Device) {
    let b = device.zeros(1 << 16).unwrap();
    let mut c = device.zeros(1 << 16).unwrap();
    let pause = std::time::Duration::from_millis(20);
    let add_twice = || {
        device.enqueue_add_assign(&mut c, &b, &Options::new())?;
        device.wait()?;
        std::thread::sleep(pause);
        device.enqueue_add_assign(&mut c, &b, &Options::new()).map(drop)
    };
    assert!(device.time(add_twice).unwrap() >= pause / 2);
    refused(Device::sim().time(|| Ok(())), ErrorKind::Unsupported, "measures no time");
}

on!(sim, gpu: threads_share_a_device);
fn threads_share_a_device(device: &Device) {
    // Each of these needs scratch, of a different size.
    let shapes = sized(device, [[4, 4, 600], [8, 1, 900]], [[1536, 1024, 1024], [32, 32, 50_000]]);
    std::thread::scope(|scope| {
        for (index, [m, n, k]) in shapes.into_iter().cycle().take(6).enumerate() {
            scope.spawn(move || Case::new([m + index, n, k], None).check(device));
        }
    });
}

on!(gpu: an_array_outlives_its_device_on_another_thread);
fn an_array_outlives_its_device_on_another_thread(_: &Device) {
    // Were they leaked, these arrays would come to more than any GPU holds.
    for round in 0..100 {
        let mut array = Device::gpu(0).unwrap().alloc(1 << 29).unwrap();
        let work = move || array.slice_mut(..2)?.fill(round as f32).and(array.slice(..2)?.to_vec());
        assert_eq!(std::thread::spawn(work).join().unwrap().unwrap(), [round as f32; 2]);
    }
    invalid(Device::gpu(999), "there is no gpu:999");
}

#[test]
fn a_program_that_also_calls_cust_links_and_runs() {
    // The library itself uses neither of these.
    std::hint::black_box((
        cust::link::Linker::new as fn() -> _,
        cust::memory::UnifiedBox::<f32>::new as fn(_) -> _,
    ));
    assert_eq!(cust::init(cust::CudaFlags::empty()).is_ok(), Device::gpu_count().is_ok());
}
