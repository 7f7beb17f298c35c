//! `split-tf32` by name: the ends of FP32's range, and the tiles that it redoes in FP64.

use crate::accuracy::named;
use crate::case::{Case, check_all};
use crate::devices::{on, sized};
use crate::hard_inputs::{Generator, changed};
use itertools::iproduct;
use warpline::Device;

/// A subnormal meets a huge value at `EIGHTHS` of the way along k. Their product is as large as any
/// other, and the huge value overflows when it is scaled.
fn out_of_range<const EIGHTHS: usize>(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let place = (k - 1) * EIGHTHS / 8;
    changed(
        [m, n, k],
        |_, p, a| if p == place { a * 1e-38 } else { a },
        |p, _, b| if p == place { b * 1e38 } else { b },
    )
}

on!(sim_small, gpu: fp64_takes_over_with_nothing_lost_or_counted_twice);
fn fp64_takes_over_with_nothing_lost_or_counted_twice(device: &Device) {
    if device.info().capability != (9, 0) {
        return;
    }
    let places: [(&str, Generator); 3] =
        [("first", out_of_range::<0>), ("middle", out_of_range::<3>), ("last", out_of_range::<8>)];
    let shapes = sized(
        device,
        &[[9, 7, 77], [5, 3, 1500], [70, 140, 9]][..],
        &[[130, 70, 77], [200, 100, 9001], [1500, 2100, 300]],
    );
    let cases =
        iproduct!(shapes, places, [0.0, 1.3]).enumerate().map(|(index, (&shape, inputs, beta))| {
            Case {
                inputs,
                alpha: 0.7,
                beta,
                transposed: [index % 2 == 1, index % 3 == 1, index % 5 == 1],
                ..Case::new(shape, Some("split-tf32"))
            }
        });
    check_all(device, cases);
}

on!(sim_small, gpu: ragged_rows_are_copied_in_quads_from_inside_the_operand);
fn ragged_rows_are_copied_in_quads_from_inside_the_operand(device: &Device) {
    if device.info().capability != (9, 0) {
        return;
    }
    let shapes = sized(
        device,
        [[129, 5, 101], [3, 2, 130], [254, 3, 99], [133, 131, 70]],
        [[1031, 35, 1101], [3, 2, 5000], [4094, 70, 999], [1030, 1031, 301]],
    );
    let cases = iproduct!(shapes, [false, true], 0..4).map(|(shape, transposed, offset)| Case {
        transposed: [transposed, offset == 1, false],
        offsets: [offset, offset * 2 % 3, 0],
        // Gaps hold NaN.
        gaps: [offset / 3 * 2, offset / 2 * 2, 0],
        ..Case::new(shape, Some("split-tf32"))
    });
    check_all(device, cases);
}

on!(sim_small, gpu: the_halves_hold_subnormals);
fn the_halves_hold_subnormals(device: &Device) {
    if device.info().capability != (9, 0) {
        return;
    }
    // Neither is large enough to be redone in FP64.
    let subnormal_a: Generator =
        |m, n, k| changed([m, n, k], |_, _, a| a * 1e-42, |_, _, b| b * 1e20);
    let subnormal_b: Generator =
        |m, n, k| changed([m, n, k], |_, _, a| a * 1e20, |_, _, b| b * 1e-42);
    let inputs =
        [("subnormal A", subnormal_a), ("subnormal B", subnormal_b), named("subnormal results")];
    let shape = sized(device, [24, 20, 70], [500, 300, 700]);
    check_all(device, inputs.map(|inputs| Case { inputs, ..Case::new(shape, Some("split-tf32")) }));
}
