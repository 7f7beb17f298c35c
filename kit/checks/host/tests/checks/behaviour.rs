//! Atomics, exchanges, memory spaces and parameters.

use checks::kernels::{Particle, Tuple_u8_i32};
use checks_common::shapes::Size;
use warpline::{Geometry, Result};

use crate::{load, simulate, threads};

#[test]
fn an_atomic_has_the_ordering_asked_for() -> Result<()> {
    let (device, kernels) = simulate();
    // Relaxed, Acquire, AcqRel and SeqCst.
    for (ordering, orders_both_ways) in [(0, false), (1, false), (3, true), (4, true)] {
        let [mut values, mut finished, mut sum] =
            [8, 1, 1].map(|len| device.zeros_of(len).unwrap());
        let call = kernels.last_block_sums(ordering, &mut values, &mut finished, &mut sum);
        let outcome = unsafe { call.launch(Geometry::covering(8, 1)) };
        assert_eq!(outcome.is_ok(), orders_both_ways, "ordering {ordering}: {:?}", outcome.err());
        assert_eq!(sum.to_vec()?, [36]);
    }
    Ok(())
}

#[test]
fn a_lock_keeps_a_count() -> Result<()> {
    let (device, kernels) = load();
    let (mut lock, mut count) = (device.zeros_of(1)?, device.zeros_of(1)?);
    unsafe {
        kernels.count_under_a_lock(&mut lock, &mut count).launch(Geometry::covering(200, 1))
    }?;
    assert_eq!(count.to_vec()?, [200]);
    Ok(())
}

#[test]
fn cuda_stds_atomics_work_in_every_ordering() -> Result<()> {
    let (device, kernels) = load();
    for ordering in 0..5 {
        let (mut single, mut double, mut seen) =
            (device.zeros(1)?, device.zeros_of(1)?, device.alloc_of(1)?);
        unsafe {
            kernels.float_atomics(ordering, &mut single, &mut double, &mut seen).launch(threads(1))
        }?;
        assert_eq!(seen.to_vec()?, [[1.5, 3.5, 3.0, -3.0, -2.0, 2.0, 3.0, 2.0]]);

        let (mut cell, mut seen) = (device.zeros_of(1)?, device.alloc_of(1)?);
        unsafe { kernels.integer_atomics(ordering, &mut cell, &mut seen).launch(threads(1)) }?;
        assert_eq!(seen.to_vec()?, [[0, -5, -3, -7, -7, -8, -7, -8, 4]]);
    }
    Ok(())
}

#[test]
fn lanes_exchange_and_vote() -> Result<()> {
    let (device, kernels) = load();
    let mut results = device.alloc_of(32)?;
    unsafe { kernels.in_a_warp(&mut results).launch(threads(32)) }?;
    let of = |lane: i64| (lane - 5) << 33;
    for (lane, result) in (0..).zip(results.to_vec()?) {
        let (up, down) =
            (if lane < 2 { lane } else { lane - 2 }, if lane > 29 { lane } else { lane + 2 });
        assert_eq!(result[..4], [7, lane ^ 3, up, down].map(of));
        assert_eq!(result[4..], [0x2222_2222, 1, 496, of(0) + of(31), lane * (lane + 1) / 2, 9]);
    }
    Ok(())
}

#[test]
fn a_block_of_any_shape_reduces() -> Result<()> {
    let (device, kernels) = load();
    for block in
        [[1, 1, 1], [7, 1, 1], [32, 1, 1], [33, 1, 1], [5, 7, 3], [1000, 1, 1], [32, 32, 1]]
    {
        let n: u32 = block.iter().product();
        let mut results = device.alloc_of(n as usize)?;
        unsafe { kernels.in_a_block(&mut results).launch(Geometry::new([1; 3], block)) }?;
        let expected = [n * (n + 1) / 2, n * (n + 1), 1, n, n / 2, (n > 1).into(), (n < 40).into()];
        assert_eq!(results.to_vec()?, vec![expected; n as usize]);
    }
    Ok(())
}

#[test]
fn each_element_has_one_owner_in_any_grid_within_the_launch_bounds() -> Result<()> {
    let (device, kernels) = load();
    let mut counts = device.zeros_of(1001)?;
    for (grid, block) in [([1, 1, 1], [1, 1, 1]), ([2, 3, 2], [4, 3, 2]), ([40, 1, 1], [64, 1, 1])]
    {
        unsafe { kernels.each_once(&mut counts).launch(Geometry::new(grid, block)) }?;
    }
    assert!(unsafe { kernels.each_once(&mut counts).launch(threads(65)) }.is_err());
    assert_eq!(counts.to_vec()?, [3; 1001]);
    Ok(())
}

#[test]
fn statics_lie_in_their_spaces_and_are_shared_between_kernels() -> Result<()> {
    let (device, kernels) = load();
    let mut results = device.alloc_of(32)?;
    kernels.set_variable("LAUNCHES", &[10_u32])?;
    unsafe { kernels.count_a_launch().launch(threads(1)) }?;
    unsafe { kernels.every_space(&mut results).launch(threads(32).shared_bytes(128)) }?;
    let expected = |t: u32| [31 - t, 62 - 2 * t, 131 - t, 231 - t, (t % 4).pow(2) + 11, 4];
    assert_eq!(results.to_vec()?, Vec::from_iter((0..32).map(expected)));

    let error = kernels.set_variable("LAUNCHES", &[0_u64]).unwrap_err().to_string();
    assert!(error.contains("`LAUNCHES` with room for 8 bytes"), "{error}");
    Ok(())
}

#[test]
fn structs_arrive_as_the_kernel_lays_them_out() -> Result<()> {
    let (device, kernels) = load();
    let particle =
        |flag, mass, z| Particle { flag, mass, position: [9.0, 9.0, z], ..Default::default() };
    let many = device.upload_of(&[particle(1, 10.0, 2.0), particle(0, 7.0, 7.0)])?;
    let pair = Tuple_u8_i32 { __0: 3, __1: -100, ..Default::default() };
    let mut sum = device.alloc_of(1)?;
    unsafe {
        kernels
            .any_parameters(particle(1, 0.5, 3.0), &many, pair, true, &mut sum)
            .launch(threads(1))
    }?;
    assert_eq!(sum.to_vec()?, [1.5 + 20.0 - 300.0 + 1.0]);
    Ok(())
}

#[test]
fn halves_are_reduced_and_shuffled_and_shared_floats_are_atomic() -> Result<()> {
    let (device, kernels) = load();
    let mut results = device.alloc_of(32)?;
    unsafe { kernels.in_halves(&mut results).launch(threads(32)) }?;
    assert_eq!(results.to_vec()?, [[496.0, 496.0, 31.0, 63.0]; 32]);
    Ok(())
}

/// `Size` is also the same type on both sides.
#[test]
fn an_image_that_does_not_fill_its_blocks_is_right_or_refused() -> Result<()> {
    let (device, kernels) = simulate();
    let (size, grid) = (Size { width: 20, height: 20 }, Geometry::new([2, 2, 1], [16, 16, 1]));
    let mut image = device.alloc_of::<Size>(400)?;
    let error = unsafe { kernels.places(false, size, &mut image).launch(grid) }.unwrap_err();
    assert!(error.to_string().contains("own_2d(width)"), "{error}");
    assert!(error.to_string().contains("images.rs"), "{error}");

    unsafe { kernels.places(true, size, &mut image).launch(grid) }?;
    let places = (0..400).map(|at| Size { width: at % 20, height: at / 20 });
    assert_eq!(image.to_vec()?, Vec::from_iter(places));
    Ok(())
}
