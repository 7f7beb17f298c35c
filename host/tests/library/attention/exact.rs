//! What must hold to the bit.

use super::case::{Case, NAMES, Results, Values};
use super::options::lengths;
use crate::devices::{on, sized};
use warpline::{Device, DeviceKind};

const HIDDEN: f32 = f32::NEG_INFINITY;

/// The names of the results that differ among the elements that `keep` picks.
fn differing(
    one: &Results,
    other: &Results,
    keep: impl Fn([usize; 4]) -> bool,
) -> Vec<&'static str> {
    let pairs = one.iter().zip(other).zip(NAMES);
    pairs
        .filter(|((one, other), _)| one.bits(&keep) != other.bits(&keep))
        .map(|(_, name)| name)
        .collect()
}

fn is_zeros(values: &Values, keep: impl Fn([usize; 4]) -> bool) -> bool {
    values.bits(keep).iter().all(|&bits| bits == 0)
}

on!(cpu, sim, sim_ampere, gpu: a_masked_key_changes_no_bit);
fn a_masked_key_changes_no_bit(device: &Device) {
    let [queries, keys] = lengths(device);
    let is_hidden = |[.., key, _]: [usize; 4]| key % 5 == 1 || key > keys - 9;
    for (queries, is_boolean) in [(queries, true), (queries, false), (1, true)] {
        let is_inference = queries == 1;
        let case =
            Case { is_boolean, is_inference, ..Case::new([1, 1, 1], [queries, keys], [16, 16]) };
        let case = case.hiding([1, 1, 1, keys], HIDDEN, |[.., key]| is_hidden([0, 0, key, 0]));
        let clean = case.run(device);
        assert!(clean.iter().skip(2).all(|of_keys| is_zeros(of_keys, is_hidden)));
        for poison in [1e12, f32::NAN] {
            let mut case = case.clone();
            for of in [&mut case.k, &mut case.v] {
                of.update(|at, value| if is_hidden(at) { poison } else { value });
            }
            let changed = differing(&clean, &case.run(device), |_| true);
            assert_eq!(changed, [""; 0], "{poison}, {queries} queries, boolean: {is_boolean}");
        }
    }
}

on!(cpu, sim, sim_ampere, gpu: nan_reaches_only_the_queries_that_see_it);
fn nan_reaches_only_the_queries_that_see_it(device: &Device) {
    let clean = Case { is_causal: true, ..Case::new([1, 1, 1], lengths(device), [8, 8]) };
    let expected = clean.run(device);
    for is_in_key in [true, false] {
        let mut case = clean.clone();
        let poisoned = if is_in_key { &mut case.k } else { &mut case.v };
        poisoned.update(|[.., key, _], value| if key == 40 { f32::NAN } else { value });
        let out = &case.run(device)[0];
        for (at, (got, expected)) in out.data.iter().zip(&expected[0].data).enumerate() {
            let is_right = if at / 8 < 40 { (got - expected).abs() < 1e-5 } else { got.is_nan() };
            assert!(is_right, "element {at} is {got}, and was {expected}; in k: {is_in_key}");
        }
    }
}

on!(cpu, sim, sim_ampere, gpu: a_query_with_no_key_gives_zeros);
fn a_query_with_no_key_gives_zeros(device: &Device) {
    let (lengths @ [queries, _], is_empty) =
        (lengths(device), |[at, _, query, _]: [usize; 4]| at == 1 || query == 7);
    let case = Case::new([2, 1, 1], lengths, [8, 8]).hiding([2, 1, queries, 1], HIDDEN, is_empty);
    let results = case.run(device);
    assert!(results[..2].iter().all(|of| is_zeros(of, is_empty) && !is_zeros(of, |_| true)));
    assert!(results[2..].iter().all(|of| is_zeros(of, |[at, ..]| at == 1)));
}

on!(cpu, sim, sim_ampere, gpu: dropping_everything_gives_zeros);
fn dropping_everything_gives_zeros(device: &Device) {
    let case = Case { dropout: 1.0, ..Case::new([1, 1, 1], lengths(device), [8, 8]) };
    assert!(case.run(device).iter().all(|of| is_zeros(of, |_| true)));
}

on!(cpu, sim, gpu: a_size_of_zero_gives_zeros);
fn a_size_of_zero_gives_zeros(device: &Device) {
    use super::case::Layout::{Misaligned, RowMajor, TokensFirst};
    for (zero, layout) in itertools::iproduct!(0..6, [RowMajor, TokensFirst, Misaligned]) {
        let mut sizes = [2, 2, 3, 5, 4, 6];
        sizes[zero] = 0;
        let [batch, heads, queries, keys, width, value_width] = sizes;
        let case = Case::new([batch, 2 * heads, heads], [queries, keys], [width, value_width]);
        let results = Case { layout, has_score_gradient: true, ..case }.run(device);
        assert!(results.iter().all(|of| is_zeros(of, |_| true)), "{sizes:?}, {layout:?}");
    }
}

on!(cpu, sim, sim_ampere, gpu: a_sequence_does_not_depend_on_the_rest_of_its_batch);
fn a_sequence_does_not_depend_on_the_rest_of_its_batch(device: &Device) {
    for lengths in [lengths(device), [1, sized(device, 600, 9000)]] {
        let mut batch = Case::new([sized(device, 2, 70), 1, 1], lengths, [8, 8]);
        batch.is_inference = lengths[0] == 1;
        let mut alone = batch.clone();
        for (of, alone) in [
            (&mut batch.q, &mut alone.q),
            (&mut batch.k, &mut alone.k),
            (&mut batch.v, &mut alone.v),
            (&mut batch.out_gradient, &mut alone.out_gradient),
        ] {
            *alone = Values::from_fn([1, 1, of.shape[2], 8], |at| of.get(at));
            of.update(|[at, ..], value| [value, value * 1e9, f32::NAN][at.min(2)]);
        }
        let changed = differing(&alone.run(device), &batch.run(device), |[at, ..]| at == 0);
        assert_eq!(changed, [""; 0], "{lengths:?}");
    }
}

on!(cpu, sim, gpu: the_same_bits_on_every_run);
fn the_same_bits_on_every_run(device: &Device) {
    let case = Case::new(
        sized(device, [1, 2, 1], [4, 8, 2]),
        sized(device, [67, 70], [900, 1100]),
        [16, 16],
    );
    let case = Case { dropout: 0.1, ..case };
    let again = match device.info().kind {
        DeviceKind::Sim => Device::sim_with(warpline::SimOptions::new().seed(7)),
        _ => device.clone(),
    };
    assert_eq!(differing(&case.run(device), &case.run(&again), |_| true), [""; 0]);
}
