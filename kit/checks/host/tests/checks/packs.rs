//! Wide loads and stores, and pairs of halves.

use warpline::{Result, bf16, f16};

use crate::{load, simulate, threads};

macro_rules! any_length_and_alignment {
    ($($kernel:ident: $type:ty;)*) => {$(
        /// `x` is two short, so its last values are the kernel's fill.
        #[test]
        fn $kernel() -> Result<()> {
            let (device, kernels) = load();
            let values = Vec::from_iter((0..80).map(|i| i as $type));
            let x = device.upload_of(&values)?;
            for (from, to, len) in [(0, 0, 64), (0, 0, 51), (1, 0, 35), (0, 3, 35), (1, 1, 3)] {
                let mut y = device.upload_of(&values)?;
                let call = kernels.$kernel(x.slice(from..from + len - 2)?, y.slice_mut(to..to + len)?);
                unsafe { call.launch(threads(3)) }?;
                let mut expected = values.clone();
                for i in 0..len {
                    expected[to + i] += if i < len - 2 { values[from + i] } else { 9 as $type };
                }
                assert_eq!(y.to_vec()?, expected);
            }
            Ok(())
        }
    )*};
}

any_length_and_alignment! {
    add_to_bytes: u8;
    add_to_floats: f32;
    add_to_doubles: f64;
}

#[test]
fn a_whole_pack_is_one_access() -> Result<()> {
    let (device, kernels) = simulate();
    let (x, mut y) = (device.zeros(128)?, device.zeros(128)?);
    let totals =
        unsafe { kernels.add_to_floats(&x, &mut y).launch(threads(32)) }?.unwrap().report.totals;
    assert_eq!((totals.global_load.active_lanes, totals.global_store.active_lanes), (64, 32));
    Ok(())
}

#[test]
fn a_pack_may_lie_anywhere_but_a_matrix_must_fit_its_array() -> Result<()> {
    let (device, kernels) = load();
    let (x, mut y) = (device.upload_of(&[1, 2, 3, 4])?, device.alloc_of(16)?);
    unsafe { kernels.unusual_packs(&x, usize::MAX - 3, &mut y).launch(threads(1)) }?;
    assert_eq!(y.to_vec()?, [1, 2, 3, 4, 7, 7, 7, 7, 1, 2, 3, 4, 8, 8, 2, 3]);

    let (device, kernels) = simulate();
    let (x, mut y) = (device.zeros_of(4)?, device.alloc_of(7)?);
    let error = unsafe { kernels.unusual_packs(&x, 4, &mut y).launch(threads(1)) }.unwrap_err();
    assert!(error.to_string().contains("height times its width"), "{error}");
    Ok(())
}

#[test]
fn pairs_convert_without_amperes_instructions() -> Result<()> {
    let (device, kernels) = load();
    let (x, mut results) = ([1.2345, -300.7], device.alloc_of(1)?);
    unsafe { kernels.pairs_on_turing(x, &mut results).launch(threads(1)) }?;
    let (half, brain) =
        (x.map(|x| f16::from_f32(x).to_f32()), x.map(|x| bf16::from_f32(x).to_f32()));
    assert_eq!(results.to_vec()?, [[half, brain, half.map(|x| x.abs() - x), brain.map(f32::abs)]]);
    Ok(())
}
