//! Values that a fixed scale, a careless softmax or a long sum gets wrong.

use super::case::{Case, Values};
use super::options::lengths;
use super::reference::check;
use crate::devices::{on, sized};
use crate::hard_inputs::Random;
use warpline::Device;

type Change = fn(&mut Case);

const USUAL: &[(&str, Change)] = &[
    ("a sharp softmax", |case| case.q.update(|_, value| 8.0 * value)),
    ("a flat softmax", |case| case.q.update(|_, value| 1e-4 * value)),
    ("a first key that takes most of the weight", |case| {
        case.q.update(|[.., at], value| if at == 0 { 6.0 } else { value });
        let sink = 2.0 * (case.k.shape[3] as f32).sqrt();
        case.k.update(|[.., key, at], value| if [key, at] == [0, 0] { sink } else { value });
    }),
    ("keys with a common offset", |case| case.k.update(|_, value| value + 50.0)),
    ("outlying channels", |case| {
        case.k.update(|[.., at], value| if at == 3 { 30.0 + 3.0 * value } else { value });
        case.v.update(|[.., at], value| if at % 7 == 1 { 1e3 * value } else { value });
    }),
    ("tiny gradients", |case| case.out_gradient.update(|_, value| 1e-25 * value)),
    ("gradients spread over tokens", |case| {
        case.out_gradient.update(|[.., query, _], value| value * spread(query, 20));
    }),
    ("masked by the least float, in whole rows too", |case| hide_rows(case, f32::MIN)),
    ("empty rows", |case| hide_rows(case, f32::NEG_INFINITY)),
    ("very negative rows", |case| {
        case.mask = Some(Values::from_fn([1, 1, 1, case.pairs()[3]], |_| -1000.0));
    }),
];

const RARE: &[(&str, Change)] = &[
    ("channels scaled against each other", |case| {
        case.q.update(|[.., at], value| value * spread(at, 14));
        case.k.update(|[.., at], value| value / spread(at, 14));
    }),
    ("values that grow along a causal sequence", |case| {
        let keys = case.pairs()[3] as f32;
        case.v.update(|[.., key, _], value| value * (40.0 * key as f32 / keys).exp2());
        case.is_causal = true;
    }),
    ("value channels far apart", |case| {
        case.v.update(|[.., at], value| value * spread(at, 30));
        case.may_be_repaired = true;
    }),
    ("far outside FP16's range", |case| {
        case.q.update(|_, value| value * 1e15);
        case.k.update(|_, value| value * 1e-15);
        case.v.update(|_, value| value * 1e20);
        case.out_gradient.update(|_, value| value * 1e-12);
    }),
    ("a huge value with a tiny weight", |case| {
        let mask = Values::from_fn(
            [1, 1, 1, case.pairs()[3]],
            |[.., key]| if key == 5 { -27.0 } else { 0.0 },
        );
        case.v.update(|[.., key, _], value| if key == 5 { value * 1e13 } else { value });
        case.mask = Some(mask);
    }),
    ("tokens of zeros", |case| {
        for of in [&mut case.q, &mut case.k, &mut case.v, &mut case.out_gradient] {
            of.update(|[.., token, _], value| if token % 3 == 0 { 0.0 } else { value });
        }
    }),
];

/// A power of two from 2^-most to 2^most.
fn spread(index: usize, most: usize) -> f32 {
    (Random(index as u64).below(2 * most + 1) as f32 - most as f32).exp2()
}

fn hide_rows(case: &mut Case, hidden: f32) {
    let [_, _, queries, keys] = case.pairs();
    let hides = |[.., query, key]: [usize; 4]| query % 9 == 2 || key % 4 == 0;
    *case = case.clone().hiding([1, 1, queries, keys], hidden, hides);
}

fn check_each(device: &Device, changes: &[(&str, Change)]) {
    let widths: &[usize] = sized(device, &[16], &[32, 64, 128, 256]);
    let cases = itertools::iproduct!(widths, changes).map(|(&width, (name, change))| {
        let mut case = Case::new([1, 1, 1], lengths(device), [width; 2]);
        case.may_be_repaired = false;
        change(&mut case);
        ((name, width), case)
    });
    check(device, cases);
}

on!(cpu, sim, sim_ampere, gpu: usual_inputs);
fn usual_inputs(device: &Device) {
    check_each(device, USUAL);
}

on!(cpu, sim, sim_ampere, gpu: rare_inputs);
fn rare_inputs(device: &Device) {
    check_each(device, RARE);
}

on!(cpu, sim, gpu: long_sums_of_positive_values);
fn long_sums_of_positive_values(device: &Device) {
    let many = sized(device, 1500, 100_000);
    let case = |lengths| {
        let mut case = Case::new([1, 1, 1], lengths, [8, 8]);
        case.v.update(|_, value| value.abs());
        case.out_gradient.update(|_, value| value.abs());
        (lengths, Case { is_inference: lengths[0] == 4, ..case })
    };
    let lengths = [[33, many], [4, many], [many / 4, 33]];
    check(device, lengths[..sized(device, 2, 3)].iter().copied().map(case));
}
