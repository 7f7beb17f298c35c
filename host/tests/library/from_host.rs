//! The one-call forms on host memory: streamed, and in panels under a memory cap.

use crate::add::{sum, values};
use crate::batch::layouts;
use crate::case::{Case, Spacing, check_all};
use crate::devices::{every_way, on, options, sized};
use crate::reference::first_difference;
use itertools::iproduct;
use std::sync::Mutex;
use warpline::{Device, ErrorKind, Matrix, Op, Options, SimOptions};

const NO_CAP: Option<u64> = Some(u64::MAX);

on!(sim, cpu, gpu: add_at_any_length_and_cap);
fn add_at_any_length_and_cap(device: &Device) {
    let lens = sized(device, [1, 1000, 2501], [1, 1 << 18, 20_000_003]);
    let caps = sized(device, [u64::MAX, 9000, 1200], [u64::MAX, 9 << 20, 3 << 20]);
    for len in lens {
        let (a, b) = (values(len, 1), values(len, 2));
        let expected = sum(&a, &b);
        for (kernel, cap) in iproduct!(every_way(device, Op::Add), caps) {
            let mut c = vec![-7.0; len];
            device.add_into(&a, &b, &mut c, &options(kernel).memory_cap(cap)).unwrap();
            assert_eq!(
                first_difference(&c, &expected),
                None,
                "{kernel:?}, {len} floats, cap {cap}"
            );
            c.copy_from_slice(&a);
            device.add_assign(&mut c, &b, &options(kernel).memory_cap(cap)).unwrap();
            assert_eq!(first_difference(&c, &expected), None, "in place, {kernel:?}, cap {cap}");
        }
    }
}

on!(sim, cpu, gpu: gemm_whole_and_in_panels);
fn gemm_whole_and_in_panels(device: &Device) {
    let (shape, cap) = sized(device, ([23, 35, 17], 2500), ([1500, 1111, 801], 5 << 20));
    let scalars = [(1.0, 0.0), (0.7, 1.3), (0.0, 1.3)];
    let cases = iproduct!([NO_CAP, Some(cap)], 0..8).map(|(memory_cap, transposes)| Case {
        transposed: [1, 2, 4].map(|bit| transposes & bit != 0),
        gaps: [transposes % 2, 3, transposes / 4],
        alpha: scalars[transposes % 3].0,
        beta: scalars[transposes % 3].1,
        memory_cap,
        ..Case::new(shape, None)
    });
    check_all(device, cases);
}

on!(sim, cpu, gpu: batches_whole_in_groups_and_with_each_matrix_in_panels);
fn batches_whole_in_groups_and_with_each_matrix_in_panels(device: &Device) {
    let (shape @ [m, n, k], batch) = sized(device, ([6, 7, 5], 5), ([300, 410, 251], 19));
    let one_product = 4 * (m * k + k * n + m * n) as u64;
    let cases = [u64::MAX, 3 * one_product, 2 * one_product / 3].into_iter().flat_map(|cap| {
        layouts(Case { batch, memory_cap: Some(cap), ..Case::new(shape, None).ordered() })
    });
    check_all(device, cases);
}

#[test]
fn small_matrices_go_through_the_device_many_at_a_time() {
    let launches = |shape, spacing, cap| {
        let case = Case { batch: 64, spacing, memory_cap: Some(cap), ..Case::new(shape, None) };
        case.ordered().check(&Device::sim()).1.simulated.len()
    };
    let apart = Spacing::Apart(1);
    assert_eq!(launches([2, 2, 2], [apart; 3], u64::MAX), 1);
    assert_eq!(launches([2, 2, 2], [apart; 3], 16 * 48), 4);
    // B alone is over the cap, which is no reason to take the others one by one.
    assert!(launches([1, 64, 64], [apart, Spacing::Shared, apart], 16_000) <= 8);
}

on!(sim, gpu: panels_keep_ordered_bits);
fn panels_keep_ordered_bits(device: &Device) {
    let (shape, cap) = sized(device, ([12, 9, 150], 4000), ([600, 500, 9000], 12 << 20));
    let case = |memory_cap| Case { memory_cap, beta: 1.3, ..Case::new(shape, None).ordered() };
    let [whole, cut] = [NO_CAP, Some(cap)].map(|cap| case(cap).check(device).0);
    assert_eq!(first_difference(&cut, &whole), None);
}

on!(sim, gpu: auto_cuts_a_k_too_long_to_fit_and_ordered_refuses_it);
fn auto_cuts_a_k_too_long_to_fit_and_ordered_refuses_it(device: &Device) {
    let case = Case { memory_cap: Some(60_000), beta: 1.3, ..Case::new([2, 1, 9001], None) };
    Case { batch: 2, bias: Some(0), ..case }.check(device);
    let refusal = case.ordered().try_check(device).unwrap_err();
    assert!(refusal.contains("72012 bytes were asked for and 60000 are free"), "{refusal}");
}

#[test]
fn operands_larger_than_the_device_go_through_it_in_parts() {
    // This device refuses any allocation past its 4000 bytes.
    let device = Device::sim_with(SimOptions::new().memory(4000));
    let (_, report) = Case { memory_cap: NO_CAP, ..Case::new([40, 30, 20], None) }.check(&device);
    assert!(report.simulated.len() > 1);
    let a = values(2000, 1);
    assert_eq!(first_difference(&device.add(&a, &a).unwrap(), &sum(&a, &a)), None);
    assert_eq!(device.free_memory().unwrap(), 4000);
    assert_eq!(device.alloc(1001).unwrap_err().kind(), ErrorKind::OutOfMemory);
}

#[test]
fn a_product_whose_scratch_cannot_be_had_runs_without_it() {
    let (shape @ [m, n, k], kernel) = ([16, 16, 64], Some("split-f16"));
    let (a, b) = (Matrix::new((), m, k), Matrix::new((), k, n));
    let scratch = Device::sim().choose_matmul(a, b, &options(kernel)).unwrap().scratch_bytes;
    let operands_and_guards = 16_000;
    assert!(scratch > operands_and_guards);
    let device = Device::sim_with(SimOptions::new().memory(operands_and_guards));
    let (_, report) = Case::new(shape, kernel).check(&device);
    assert_ne!(Some(report.kernel), kernel);
}

on!(sim, cpu: progress_ends_at_one);
fn progress_ends_at_one(device: &Device) {
    let told = Mutex::new(Vec::new());
    let progress = |fraction| told.lock().unwrap().push(fraction);
    let options = Options::new().memory_cap(14_000).progress(&progress);
    let (a, b) = (Matrix::new([1.0; 4200], 2100, 2), Matrix::new([1.0; 6], 2, 3));
    device.gemm(1.0, a, b, 0.0, Matrix::new([0.0; 6300], 2100, 3), &options).unwrap();
    let told = told.into_inner().unwrap();
    assert!(told.len() > 1 && told.contains(&1.0), "{told:?}");
    assert!(told.iter().all(|fraction| (0.0..=1.0).contains(fraction)), "{told:?}");
}
