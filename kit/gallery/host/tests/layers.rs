//! The kernels for `bf16` against the CPU's `f64`, on rows that are whole packs and rows that are not.

use gallery::kernels::{self, Kernels};
use gallery::test_device;
use warpline::{Device, DeviceArray, Geometry, Result, bf16, f16};

/// Rows longer than a block's packs, rows that start anywhere, and a row shorter than a pack.
const WIDTHS: [usize; 3] = [2400, 2053, 3];
const ROWS: usize = 5;

fn load() -> Result<(Device, Kernels)> {
    let device = test_device()?;
    Ok((device.clone(), kernels::load(&device)?))
}

/// Scattered multiples of 1/32 from −4 to 4, which both kinds of half hold exactly.
fn numbers(len: usize, seed: u32) -> Vec<f64> {
    let byte = |i: u32| (i * 7 + seed).wrapping_pow(3).wrapping_mul(0x9e37_79b9) >> 24;
    (0..len as u32).map(|i| f64::from(byte(i)) / 32.0 - 4.0).collect()
}

fn upload(device: &Device, values: &[f64]) -> Result<DeviceArray<bf16>> {
    device.upload_of(&Vec::from_iter(values.iter().copied().map(bf16::from_f64)))
}

fn blocks(count: usize) -> Geometry {
    Geometry::new([count as u32, 1, 1], [256, 1, 1])
}

/// Within `bf16`'s rounding, and `slack` for what `f32` loses where terms cancel.
#[track_caller]
fn assert_rounds(results: &DeviceArray<bf16>, expected: impl Fn(usize) -> f64, slack: f64) {
    for (at, result) in results.to_vec().unwrap().into_iter().enumerate() {
        let (result, expected) = (result.to_f64(), expected(at));
        assert!(
            (result - expected).abs() <= expected.abs() / 255.0 + slack,
            "{at}: {result}, not {expected}"
        );
    }
}

#[test]
fn gelu_moves_whole_packs_but_for_the_last() -> Result<()> {
    let (device, kernels) = load()?;
    let values = numbers(8 * 600 + 3, 1);
    let (x, mut y) = (upload(&device, &values)?, device.alloc_of(values.len())?);
    // SAFETY: any launch is sound.
    let simulated = unsafe { kernels.gelu(&x, &mut y).launch(blocks(2)) }?;
    let slope = (2.0 / std::f64::consts::PI).sqrt();
    let gelu = |x: f64| 0.5 * x * (1.0 + (slope * (x + 0.044_715 * x.powi(3))).tanh());
    assert_rounds(&y, |at| gelu(values[at]), 1e-6);
    assert!(simulated.is_none_or(|run| run.report.totals.global_store.active_lanes == 600 + 3));
    Ok(())
}

#[test]
fn online_softmax_takes_masked_values_and_rows_far_below_zero() -> Result<()> {
    let (device, kernels) = load()?;
    for width in WIDTHS {
        let mut values = numbers(ROWS * width, 1);
        values[..width - 1].fill(f64::NEG_INFINITY);
        values[width..2 * width].fill(bf16::MIN.to_f64());
        values[3 * width - 1] = 1000.0;
        let (x, mut y) = (upload(&device, &values)?, device.alloc_of(values.len())?);
        // SAFETY: there is a block for each row.
        unsafe { kernels.online_softmax(&x, &mut y, width as u32).launch(blocks(ROWS)) }?;
        let rows = Vec::from_iter(values.chunks(width).map(|row| {
            let largest = row.iter().copied().fold(f64::MIN, f64::max);
            (largest, row.iter().map(|value| (value - largest).exp()).sum::<f64>())
        }));
        assert_rounds(&y, |at| (values[at] - rows[at / width].0).exp() / rows[at / width].1, 0.0);
    }
    Ok(())
}

#[test]
fn rms_norm_has_both_gradients() -> Result<()> {
    let (device, kernels) = load()?;
    for width in WIDTHS {
        let (len, row) = (ROWS * width, |at| at / width * width..(at / width + 1) * width);
        let (x, weight, dy) = (numbers(len, 1), numbers(width, 2), numbers(len, 3));
        let mean = |of: &dyn Fn(usize) -> f64| {
            Vec::from_iter((0..ROWS).map(|r| row(r * width).map(of).sum::<f64>() / width as f64))
        };
        let (squares, dots) = (mean(&|i| x[i] * x[i]), mean(&|i| x[i] * weight[i % width] * dy[i]));
        let scale = |at: usize| (squares[at / width] + 0.25).powf(-0.5);

        let [on_x, on_weight, on_dy] = [&x, &weight, &dy].map(|it| upload(&device, it).unwrap());
        let (mut y, mut dx) = (device.alloc_of(len)?, device.alloc_of(len)?);
        let (mut scales, mut dweight) = (device.alloc(ROWS)?, device.zeros(width)?);
        // SAFETY: there is a block for each row, and last a thread for each 8 columns.
        unsafe {
            kernels.rms_norm(&on_x, &on_weight, 0.25, &mut y, &mut scales).launch(blocks(ROWS))?;
            let call = kernels.rms_norm_backward(&on_x, &on_weight, &scales, &on_dy, &mut dx);
            call.launch(blocks(ROWS))?;
            let call = kernels.rms_norm_weight_backward(&on_x, &scales, &on_dy, &mut dweight);
            call.launch(Geometry::new([2, 2, 1], [256, 1, 1]))?;
        }
        assert_rounds(&y, |at| x[at] * scale(at) * weight[at % width], 0.0);
        let pull = |at: usize| x[at] * dots[at / width] * scale(at).powi(2);
        assert_rounds(&dx, |at| (dy[at] * weight[at % width] - pull(at)) * scale(at), 2e-6);
        for (column, result) in dweight.to_vec()?.into_iter().enumerate() {
            let terms = (column..len).step_by(width).map(|at| x[at] * scale(at) * dy[at]);
            assert!((f64::from(result) - terms.sum::<f64>()).abs() < 1e-5, "{column}: {result}");
        }
    }
    Ok(())
}

#[test]
fn rotary_turns_heads_of_any_width_at_far_positions() -> Result<()> {
    let (device, kernels) = load()?;
    let positions = [0, 1, -7, 1_000_003];
    for (heads, half) in [(11, 64), (3, 77), (1, 1)] {
        let frequencies =
            Vec::from_iter((0..half).map(|i| 1e4_f32.powf(-(i as f32) / half as f32)));
        let values = numbers(positions.len() * heads * 2 * half, 1);
        let (x, mut y) = (upload(&device, &values)?, device.alloc_of(values.len())?);
        let tables = (device.upload_of(&positions)?, device.upload(&frequencies)?);
        let call = kernels.rotary(&x, &tables.0, &tables.1, heads as u32, &mut y);
        // SAFETY: there is a block for each token.
        unsafe { call.launch(Geometry::new([4, 1, 1], [8, 8, 1])) }?;
        let turned = |at: usize| {
            let angle =
                f64::from(positions[at / (heads * 2 * half)] as f32 * frequencies[at % half]);
            let other = if at % (2 * half) < half { -values[at + half] } else { values[at - half] };
            values[at] * angle.cos() + other * angle.sin()
        };
        assert_rounds(&y, turned, 2e-6);
    }
    Ok(())
}

#[test]
fn matmul_is_exact_on_short_numbers_and_has_no_conflict() -> Result<()> {
    let (device, kernels) = load()?;
    for [m, n, k] in [[256, 136, 104], [130, 131, 37], [1, 1, 1], [3, 5, 0]] {
        let (a, b) = (numbers(m * k, 1), numbers(k * n, 2));
        let sum =
            |at: usize| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum::<f64>() as f32;
        let brains = [&a, &b].map(|it| upload(&device, it).unwrap());
        let halves = [&a, &b].map(|it| Vec::from_iter(it.iter().copied().map(f16::from_f64)));
        let halves = halves.map(|it| device.upload_of(&it).unwrap());
        let [mut c, mut d] = [device.alloc(m * n)?, device.alloc(m * n)?];
        let expected = Vec::from_iter((0..m * n).map(sum));

        let [m, n, k] = [m, n, k].map(|size| size as u32);
        let tiles = Geometry::new([n.div_ceil(128), m.div_ceil(128), 1], [256, 1, 1]);
        // SAFETY: there is a block for each tile.
        let simulated = unsafe {
            kernels.matmul_f16(&halves[0], &halves[1], &mut d, m, n, k).launch(tiles)?;
            kernels.matmul_bf16(&brains[0], &brains[1], &mut c, m, n, k).launch(tiles)?
        };
        assert!(c.to_vec()? == expected && d.to_vec()? == expected, "{m}×{n}×{k}");
        assert!(simulated.is_none_or(|run| run.report.totals.shared_load.bank_conflicts == 0));
    }
    Ok(())
}
