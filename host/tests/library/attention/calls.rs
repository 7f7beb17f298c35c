//! The calls themselves: where the tensors may lie, and what is refused.

use super::case::{Case, SEED};
use crate::devices::on;
use std::ptr::null_mut;
use warpline::attention::{Attention, Pass, Tensor};
use warpline::{Device, ErrorKind, Options, Precision, raw};

on!(cpu, sim, gpu: device_arrays_give_the_bits_of_host_slices);
fn device_arrays_give_the_bits_of_host_slices(device: &Device) {
    let case = Case { dropout: 0.25, ..Case::new([1, 2, 1], [33, 20], [8, 8]) };
    let [q, k, v] = [&case.q, &case.k, &case.v].map(|of| device.upload(&of.data).unwrap());
    let seed = device.upload_of(&[SEED]).unwrap();
    let [k, v] = [&k, &v].map(|array| Tensor::new(array, case.k.shape));
    let attention = Attention::new(Tensor::new(&q, case.q.shape), k, v).dropout(0.25, &seed);
    let mut out = device.alloc(q.len()).unwrap();
    let pass = attention.forward(Tensor::new(&mut out, case.q.shape));
    assert!(device.attend(pass, &Options::new()).unwrap().kernel.starts_with("attention"));
    assert_eq!(out.to_vec().unwrap(), case.run(device)[0].data);
    assert_eq!(device.attention(attention).unwrap(), out.to_vec().unwrap());
}

on!(sim, gpu: less_scratch_gives_the_same_bits);
fn less_scratch_gives_the_same_bits(device: &Device) {
    let case = Case::new([2, 6, 2], [130, 20], [8, 8]);
    let [q, k, v] = [&case.q, &case.k, &case.v].map(|of| Tensor::new(&of.data, of.shape));
    let attention = Attention::new(q, k, v).dropout(0.25, &[SEED]);
    let run = |cap| {
        let mut out = vec![0.0; case.q.data.len()];
        let pass = attention.forward(Tensor::new(&mut out, case.q.shape));
        (device.attend(pass, &Options::new().memory_cap(cap)).unwrap(), out)
    };
    let ((plenty, expected), (starved, _)) = (run(u64::MAX), run(0));
    let wanted = starved.short_of_memory.unwrap_or_default();
    // Half the batch at a time, and then half of a sequence's heads.
    for cap in [wanted * 2 / 3, wanted / 3] {
        let (report, out) = run(cap);
        assert_eq!(
            (report.kernel, report.short_of_memory),
            (plenty.kernel, starved.short_of_memory)
        );
        assert!(out == expected);
    }
}

on!(cpu, sim, gpu: the_first_statistic_is_the_log_sum_exp);
fn the_first_statistic_is_the_log_sum_exp(device: &Device) {
    let mut case = Case::new([1, 1, 1], [33, 20], [4, 4]);
    case.k.update(|_, value| value + 5.0);
    case.run_with(device, |statistics| {
        for query in 0..33 {
            let term = |key, at| case.q.get([0, 0, query, at]) * case.k.get([0, 0, key, at]) / 2.0;
            let power = |key| f64::from((0..4).map(|at| term(key, at)).sum::<f32>()).exp();
            let expected = (0..20).map(power).sum::<f64>().ln();
            assert!((f64::from(statistics.get([0, 0, query, 0])) - expected).abs() < 2e-5);
        }
        statistics
    });
}

#[track_caller]
fn assert_refused<T>(result: warpline::Result<T>, words: &str) {
    let message = result.map(drop).expect_err(words).to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn bad_shapes_and_settings_are_refused_in_words() {
    let (device, zero) = (Device::cpu(), [0.0]);
    let zeros = |shape| Tensor::new(&zero, shape).strides([0; 4]);
    let of = |q, k, v| Attention::new(zeros(q), zeros(k), zeros(v));
    let fine = [2, 4, 3, 8];
    let good = of(fine, fine, fine);
    let huge = [1, 1, 1 << 32, 8];
    for (attention, words) in [
        (of(fine, [3, 4, 3, 8], fine), "the batches differ"),
        (of(fine, [2, 3, 3, 8], [2, 3, 3, 8]), "k's heads do not divide q's"),
        (of(fine, [2, 0, 3, 8], [2, 0, 3, 8]), "k's heads do not divide q's"),
        (of(fine, [2, 2, 3, 8], fine), "k's heads are not v's"),
        (of(fine, [2, 4, 3, 9], fine), "q and k differ in width"),
        (of(fine, fine, [2, 4, 5, 8]), "k and v differ in length"),
        (of(fine, fine, [2, 4, 3, 257]), "at most 256 channels"),
        (of(fine, huge, huge), "fewer than 2³¹"),
        (of([1 << 16, 1 << 16, 1, 8], [1, 1, 1, 8], [1, 1, 1, 8]), "fewer than 2³¹"),
        (good.mask(zeros([2, 2, 3, 3])), "it must broadcast to [2, 4, 3, 3]"),
        (good.mask(Tensor::new(&zero, [1, 1, 3, 3])), "the mask holds 1 values"),
        (good.mask(zeros([1, 1, 3, 3]).strides([0, 0, isize::MIN, 1])), "overflows an address"),
        (good.mask(Tensor::new(4096, [1; 4])), "the mask is an address"),
        (good.scale(f32::NAN), "it must be finite"),
        (good.dropout(1.5, &[0]), "from 0 to 1"),
        (good.dropout(0.5, &[0, 0]), "the seed holds 2 values"),
    ] {
        assert_refused(device.attention(attention), words);
    }

    let mut out = vec![7.0; 2 * 192];
    let mut attend = |shape, strides, options| {
        device.attend(good.forward(Tensor::new(&mut out, shape).strides(strides)), &options)
    };
    let (dense, plain) = ([96, 24, 8, 1], Options::new());
    assert_refused(attend([2, 4, 3, 7], dense, plain), "it must be [2, 4, 3, 8]");
    for strides in [[96, 24, 7, 1], [0, 24, 8, 1], [96, 24, 1, 3], [96, 24, 8, -1], [96, -24, 8, 1]]
    {
        assert_refused(attend(fine, strides, plain), "out has strides");
    }
    assert_refused(attend(fine, dense, plain.kernel("naive")), "not a kernel for attention");
    assert_refused(
        attend(fine, dense, plain.precision(Precision::Ordered)),
        "no ordered precision",
    );
    assert!(out.iter().all(|&value| value == 7.0));

    let elsewhere = Device::sim().zeros(1).unwrap();
    assert_refused(
        device.attention(good.mask(Tensor::new(&elsewhere, [1; 4]))),
        "another `Device`",
    );
}

#[test]
fn borrowed_memory_is_checked_before_the_driver_is_asked() {
    // Tokens of 24 floats, in which q, k and v or their gradients lie side by side.
    let packed = |first: u64| {
        [0, 32, 64].map(|at| Tensor::new(first + at, [1, 1, 5, 8]).strides([0, 0, 24, 1]))
    };
    let ([q, k, v], [out, statistics, of_out]) = (packed(0x1000), packed(0x2000));
    let attention = Attention::new(q, k, v);
    // SAFETY: no GPU knows these addresses, so each call is refused.
    let attend = |pass: Pass<'_>| unsafe { raw::attend(pass, null_mut(), &Options::new()) };
    let at = |address| Tensor::new(address, [1, 1, 5, 8]);

    assert_refused(attend(attention.forward(k)), "out overlaps k");
    assert_refused(attend(attention.forward(at(0x1000 - 4))), "out overlaps q");
    assert_refused(attend(attention.forward(at(0))), "out is a null pointer");
    assert_refused(attend(attention.forward(at(0x3002))), "not aligned");
    assert_refused(attend(attention.forward(at(u64::MAX - 3))), "overflows an address");
    assert_refused(
        attend(attention.forward(out).score_gradient(statistics)),
        "only a backward pass",
    );
    assert_refused(
        attend(attention.forward(Tensor::new(&mut [0.0; 40], [1, 1, 5, 8]))),
        "a host slice",
    );
    let backward =
        |gradients| attention.backward(out, Tensor::new(0x3000, [1, 1, 5, 3]), of_out, gradients);
    let gradients @ [of_q, of_k, _] = packed(0x4000);
    assert_refused(attend(backward([of_q, of_k, of_k])), "k's gradient overlaps v's gradient");
    let apart = attend(backward(gradients)).unwrap_err();
    assert!(
        apart.kind() == ErrorKind::NoGpu
            || apart.to_string().contains("not memory that CUDA knows")
    );
}
