//! Every shape and option, on normal values.

use super::case::{Case, Layout, Values};
use super::reference::{check, faults};
use crate::devices::{on, sized};
use crate::hard_inputs::Random;
use kernels::attention::Dropout;
use warpline::Device;

const HIDDEN: f32 = f32::NEG_INFINITY;

/// Queries and keys that end inside a second tile, or on a GPU inside a later one.
pub fn lengths(device: &Device) -> [usize; 2] {
    sized(device, [67, 70], [270, 290])
}

fn narrow(device: &Device, heads: [usize; 3]) -> Case {
    Case::new(heads, lengths(device), sized(device, [8, 8], [64, 64]))
}

on!(cpu, sim, gpu: each_class_of_width);
fn each_class_of_width(device: &Device) {
    let case = |widths| (widths, Case::new([1, 1, 1], lengths(device), widths));
    check(device, [[32, 32], [64, 64], [128, 128], [256, 256]].map(case));
}

on!(cpu, sim, sim_ampere, gpu: odd_and_unequal_widths);
fn odd_and_unequal_widths(device: &Device) {
    let widths = [[3, 5], [40, 40], [72, 72], [5, 130], [193, 17], [255, 255], [96, 200], [33, 65]];
    let case =
        |&widths| (widths, Case::new([1, 1, 1], sized(device, [33, 35], [200, 300]), widths));
    check(device, widths[..sized(device, 5, 8)].iter().map(case));
}

on!(cpu, sim, sim_turing, gpu: the_causal_corner_is_at_the_top_left);
fn the_causal_corner_is_at_the_top_left(device: &Device) {
    let lengths =
        sized(device, [[130, 130], [40, 140], [140, 40]], [[700, 700], [200, 900], [900, 200]]);
    let case = |lengths| Case { is_causal: true, ..Case::new([1, 1, 1], lengths, [8, 8]) };
    check(device, lengths.map(|lengths| (lengths, case(lengths))));
}

on!(cpu, sim_small, sim_ampere, gpu: grouped_and_broadcast_heads);
fn grouped_and_broadcast_heads(device: &Device) {
    let case = |heads| Case::new(heads, sized(device, [33, 20], [150, 260]), [8, 8]);
    let (one_sequence, one_head) = (case([1, 2, 2]), case([2, 1, 1]));
    let shared_keys = Case { k: one_sequence.k, v: one_sequence.v, ..case([2, 2, 2]) };
    let shared_queries = Case { q: one_head.q, ..case([2, 2, 2]) };
    let cases = [
        ("groups of three", case([2, 6, 2])),
        ("one key head", Case { is_causal: true, ..case([1, 3, 1]) }),
        ("shared keys", shared_keys),
        ("shared queries", shared_queries),
    ];
    check(device, cases);
}

on!(cpu, sim, sim_ampere, gpu: masks_of_each_kind);
fn masks_of_each_kind(device: &Device) {
    let (case, mut random) = (|| narrow(device, [2, 1, 1]), Random(1));
    let [queries, keys] = lengths(device);
    let padded = case().hiding([2, 1, 1, keys], HIDDEN, |[at, .., key]| key > keys / (at + 2));
    let late = case().hiding([2, 1, 1, keys], HIDDEN, |[.., key]| key < keys - 5);
    let scattered = case().hiding([2, 1, queries, keys], HIDDEN, |_| random.below(2) == 0);
    let bias = Values::from_fn([1, 2, queries, keys], |_| 2.0 * random.normal());
    let biased = Case { mask: Some(bias), has_score_gradient: true, ..narrow(device, [1, 2, 1]) };
    let of_queries = Values::from_fn([2, 1, queries, 1], |_| random.normal());
    let cases = [
        ("boolean padding", Case { is_boolean: true, ..padded.clone() }),
        (
            "padding in floats, and causal",
            Case { is_causal: true, has_score_gradient: true, ..padded },
        ),
        ("a first tile that is all hidden", late),
        ("scattered booleans", Case { is_boolean: true, ..scattered }),
        ("a bias", biased),
        ("one value for each query", Case { mask: Some(of_queries), ..case() }),
    ];
    check(device, cases);
}

on!(cpu, sim, sim_ampere, gpu: any_strides);
fn any_strides(device: &Device) {
    let ([queries, keys], mut random) = (sized(device, [33, 21], [150, 261]), Random(2));
    let layouts = [Layout::TokensFirst, Layout::Transposed, Layout::Reversed, Layout::Misaligned];
    let mut case = |layout, is_boolean| {
        let case = Case::new([1, 2, 2], [queries, keys], [12, 12]);
        let case = case.hiding([1, 2, queries, keys], HIDDEN, |_| random.below(4) == 0);
        ((layout, is_boolean), Case { layout, is_boolean, has_score_gradient: !is_boolean, ..case })
    };
    check(device, layouts.into_iter().flat_map(|layout| [case(layout, false), case(layout, true)]));
}

on!(cpu, sim, gpu: any_scale);
fn any_scale(device: &Device) {
    // With no bias, a scale of 0 would give every key one gradient, and so one error to judge.
    let ([queries, keys], mut random) = (lengths(device), Random(4));
    let mask = Some(Values::from_fn([1, 1, queries, keys], |_| random.normal()));
    let biased = Case { mask, ..narrow(device, [1, 1, 1]) };
    let case = |scale| (scale, Case { scale: Some(scale), ..biased.clone() });
    check(device, [0.0, -0.3, 1e-20, 1.0].map(case));
}

on!(cpu, sim, sim_ampere, gpu: dropout_drops_the_same_weights_everywhere);
fn dropout_drops_the_same_weights_everywhere(device: &Device) {
    let grouped = Case::new([2, 4, 2], sized(device, [33, 20], [150, 260]), [8, 8]);
    let cases = [
        ("grouped", Case { dropout: 0.5, has_score_gradient: true, ..grouped }),
        ("causal", Case { dropout: 0.1, is_causal: true, ..narrow(device, [1, 1, 1]) }),
        (
            "a few queries",
            Case { dropout: 0.3, is_inference: true, ..Case::new([1, 2, 1], [2, 300], [8, 8]) },
        ),
    ];
    check(device, cases);
}

#[test]
fn queries_with_related_dice_drop_unrelated_keys() {
    let dropout = Dropout { threshold: 1 << 31, ..Dropout::default() };
    let keys: Vec<_> = (0..10_000).map(|key| Dropout::die(1, true, 0, key)).collect();
    for die in (0..20).map(|query| Dropout::die(1, false, 0, query)) {
        for other in [die ^ 2, die ^ 1 << 31, die.wrapping_neg(), die.wrapping_neg() ^ 1 << 31] {
            let agrees = |&&key: &&u32| dropout.keeps(die, key) == dropout.keeps(other, key);
            let agreed = keys.iter().filter(agrees).count();
            assert!((4400..5600).contains(&agreed), "{die:#x} and {other:#x} agree on {agreed}");
        }
    }
}

on!(cpu, sim, sim_ampere, gpu: a_few_queries_or_keys);
fn a_few_queries_or_keys(device: &Device) {
    let many = sized(device, 600, 3000);
    let decoding =
        Case::new([2, sized(device, 4, 16), 1], [1, many], sized(device, [16, 16], [128, 128]));
    let cases = [
        (
            "one query",
            decoding.hiding([2, 1, 1, many], HIDDEN, |[at, .., key]| key < at * many / 2),
        ),
        ("five queries", Case::new([1, 1, 1], [5, many], [12, 20])),
        ("three keys", Case::new([1, 1, 1], [many / 4, 3], [8, 8])),
        ("three channels", Case::new([1, 2, 1], [20, 70], [3, 8])),
        ("one channel, in slices", Case::new([1, 1, 1], [9, 520], [1, 8])),
        ("one of everything", Case::new([1, 1, 1], [1, 1], [1, 1])),
    ];
    let inferred = cases.clone().map(|(name, case)| (name, Case { is_inference: true, ..case }));
    check(device, inferred);
    check(device, cases.into_iter().skip(sized(device, 1, 0)));
}

on!(cpu, sim_small, gpu: many_short_sequences);
fn many_short_sequences(device: &Device) {
    // More heads than a grid's second dimension holds.
    let tiny = Case::new([sized(device, 5, 23_000), 3, 3], [2, 3], [4, 4]);
    let windows =
        Case::new([sized(device, 2, 200), 3, 3], [49, 49], sized(device, [8, 8], [32, 32]));
    check(device, [("tiny", tiny), ("windows", windows)]);
}

on!(cpu, sim, gpu: short_sequences_and_long_ones_at_each_narrow_width);
fn short_sequences_and_long_ones_at_each_narrow_width(device: &Device) {
    // The fused kernels read a short head where it lies, and split a longer one beforehand.
    let case =
        |(queries, width)| ((queries, width), Case::new([1, 1, 1], [queries, 20], [width, 8]));
    check(device, itertools::iproduct!([40, 260], [32, 64]).map(case));
}

on!(gpu: each_width_with_every_option);
fn each_width_with_every_option(device: &Device) {
    let mut random = Random(3);
    let case = |width| {
        let case = Case::new([2, 2, 1], [290, 270], [width, width]);
        let mask = Values::from_fn([1, 2, 290, 270], |[.., key]| match key {
            ..200 => random.normal(),
            _ => HIDDEN,
        });
        let (mask, layout) = (Some(mask), Layout::TokensFirst);
        (
            width,
            Case { mask, layout, is_causal: true, dropout: 0.2, has_score_gradient: true, ..case },
        )
    };
    check(device, [32, 64, 128, 256].map(case));
}

on!(cpu, sim, sim_ampere, gpu: the_log_sum_exps_alone_serve_a_backward_pass);
fn the_log_sum_exps_alone_serve_a_backward_pass(device: &Device) {
    let [queries, _] = lengths(device);
    let case = narrow(device, [1, 1, 1]).hiding([1, 1, queries, 1], HIDDEN, |[.., at, _]| at == 3);
    let results =
        case.run_with(device, |all| Values::from_fn([1, 1, queries, 1], |at| all.get(at)));
    assert_eq!(faults(&case, &results), [""; 0]);
}

on!(sim, sim_ampere, gpu: statistics_that_were_merged_in_place);
fn statistics_that_were_merged_in_place(device: &Device) {
    let case = narrow(device, [1, 1, 1]);
    // As if as much weight again lay on keys elsewhere, which halves each weight here.
    let mut results = case.run_with(device, |mut statistics| {
        statistics.update(|[.., at], value| if at == 0 { value + 2_f32.ln() } else { value });
        statistics
    });
    results[3].update(|_, value| 2.0 * value);
    let faults = faults(&case, &results);
    assert!(!faults.iter().any(|fault| fault.starts_with("dv")), "{faults:?}");
}
