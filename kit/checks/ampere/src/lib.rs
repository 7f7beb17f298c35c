//! What needs `Compute80`, on the simulator or with `WARPLINE_DEVICE=gpu` on a GPU.
#![cfg(test)]

use std::array::from_fn;

use warpline::{Device, Geometry, Result, bf16, f16};

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

fn load() -> Result<(Device, kernels::Kernels)> {
    let device: Device = std::env::var("WARPLINE_DEVICE").as_deref().unwrap_or("sim").parse()?;
    Ok((device.clone(), kernels::load(&device)?))
}

type Matrix = [f32; 256];

fn product(a: Matrix, b: Matrix) -> Matrix {
    from_fn(|at| (0..16).map(|k| a[at / 16 * 16 + k] * b[k * 16 + at % 16]).sum())
}

#[test]
fn fragments_load_either_way_round_and_feed_the_next_product() -> Result<()> {
    let (device, kernels) = load()?;
    let [a, b]: [Matrix; 2] = [3, 5].map(|seed| from_fn(|i| (i * i * seed % 251 % 7) as f32 - 3.0));
    let [x, y] = [a, b].map(|matrix| device.upload_of(&matrix.map(bf16::from_f32)).unwrap());
    let turn = |matrix: Matrix, how| {
        if how == 1 { from_fn(|i| matrix[i % 16 * 16 + i / 16]) } else { matrix }
    };
    for (transposed, width) in [([0, 0], 16), ([0, 1], 8), ([1, 0], 11), ([1, 1], 1)] {
        let (mut results, mut places) = (device.alloc(256)?, device.alloc_of(9 * width)?);
        let call =
            kernels.two_products(&x, &y, transposed, &mut results, &mut places, width as u32);
        unsafe { call.launch(Geometry::covering(32, 32)) }?;
        let (a, b) = (turn(a, transposed[0]), turn(b, transposed[1]));
        assert_eq!(results.to_vec()?, product(product(a, b), b), "{transposed:?}");
        let place = |at| bf16::from_f32((at / width * 16 + at % width) as f32);
        assert_eq!(places.to_vec()?, Vec::from_iter((0..9 * width).map(place)));
    }
    Ok(())
}

#[test]
fn a_product_is_never_copied_into_branches() {
    let entry = kernels::PTX.split_once(".entry one_product(").unwrap().1;
    let body = entry.split_once("\n}\n").unwrap().0;
    assert_eq!(["mma.sync", "vote"].map(|word| body.matches(word).count()), [1, 0]);
}

#[test]
fn pairs_round_once() -> Result<()> {
    let (device, kernels) = load()?;
    let roundings = [|x| f16::from_f32(x).to_f32(), |x| bf16::from_f32(x).to_f32()];
    for x in [[[1.2345, -0.0], [-7.77, 3.0]], [[300.7, 1e-6], [300.7, -0.3]]] {
        let mut results = device.alloc_of(1)?;
        unsafe { kernels.pairs(x, &mut results).launch(Geometry::covering(1, 1)) }?;
        for (results, round) in results.to_vec()?[0].into_iter().zip::<[fn(_) -> _; 2]>(roundings) {
            for i in 0..2 {
                let [a, b] = x.map(|pair| round(pair[i]));
                let expected = [a, a + b, a - b, a * b, a.mul_add(b, a), b.abs()].map(round);
                assert_eq!(results.map(|pair| pair[i].to_bits()), expected.map(f32::to_bits));
            }
        }
    }
    Ok(())
}
