//! Seeded inputs of the kinds that people really multiply. The benchmarks include this file too.

use super::hard_inputs::{Generator, Random, changed, drawn, positive, scaled, uniform};

/// Many values matter to each result, though some are tiny. These must stay on FP16 halves.
pub const DENSE_INPUTS: &[(&str, Generator)] = &[
    ("16 tiny values", |m, n, k| {
        with_a([m, n, k], |i, p, a| if i == 0 && p < 16 { 1e-7 } else { a })
    }),
    ("a tiny column", |m, n, k| with_a([m, n, k], |_, p, a| if p == 0 { a * 1e-6 } else { a })),
    ("GELU", |m, n, k| with_a([m, n, k], |_, _, a| gelu(1.5 * f64::from(a)) as f32)),
    ("a soft softmax", |m, n, k| softmax([m, n, k], 2.0)),
    ("a cosine transform", cosines),
    ("a gradient", gradient),
    ("log-normal times normal", |m, n, k| with_a([m, n, k], |_, _, a| (2.0 * a).exp())),
];

/// A few values make each result, and tiny ones can matter.
pub const CONCENTRATED_INPUTS: &[(&str, Generator)] = &[
    ("nearly the identity", |m, n, k| {
        with_a([m, n, k], |i, p, a| f32::from(i % k == p) + 1e-7 * a)
    }),
    ("a sharp softmax", |m, n, k| softmax([m, n, k], 6.0)),
    RBF,
    ("an RBF walk, squared", |m, n, k| (normalised(rbf(m, k), k), normalised(rbf(k, n), n))),
    ("a scaled inner index", |m, n, k| scaled([m, n, k], [0, 0, 16])),
    ("scaled columns times ReLU", scaled_columns),
];

/// A kernel matrix of points in the unit square, times normal vectors.
pub const RBF: (&str, Generator) =
    ("an RBF kernel", |m, n, k| (rbf(m, k), drawn([0, n, k], Random::normal).1));

/// The inputs for which the contract bounds the bias.
pub const BIAS_INPUTS: &[(&str, Generator)] = &[
    ("normal", |m, n, k| drawn([m, n, k], Random::normal)),
    ("uniform in ±1", uniform),
    ("ReLU times normal", |m, n, k| with_a([m, n, k], |_, _, a| a.max(0.0))),
    ("ReLU times ReLU", |m, n, k| drawn([m, n, k], |random| random.normal().max(0.0))),
    ("normal + 0.5", |m, n, k| drawn([m, n, k], |random| random.normal() + 0.5)),
    ("uniform in [0, 1)", positive),
    ("1 + 0.01 · normal", |m, n, k| drawn([m, n, k], |random| 1.0 + 0.01 * random.normal())),
    ("Student's t (4)", |m, n, k| drawn([m, n, k], student)),
    ("90% zeros", |m, n, k| {
        drawn([m, n, k], |random| random.normal() * f32::from(random.below(10) == 0))
    }),
    ("exp(normal)", |m, n, k| drawn([m, n, k], |random| random.normal().exp())),
];

/// One operand has been through a 16-bit format, as most published weights have.
pub const SIXTEEN_BIT_INPUTS: &[(&str, Generator)] = &[
    ("normal times BF16", |m, n, k| changed([m, n, k], |_, _, a| a, |_, _, b| rounded(b, 8))),
    ("FP16 times normal", |m, n, k| with_a([m, n, k], |_, _, a| rounded(a, 11))),
    ("ReLU times FP16", |m, n, k| {
        changed([m, n, k], |_, _, a| a.max(0.0), |_, _, b| rounded(b, 11))
    }),
    ("BF16 times ReLU", |m, n, k| {
        changed([m, n, k], |_, _, a| rounded(a, 8), |_, _, b| b.max(0.0))
    }),
];

/// FP32 gives each of these results with at most one rounding, and so must `auto`.
pub const EXACT_INPUTS: &[(&str, Generator)] = &[
    ("one-hot times 24-bit integers", |m, n, k| {
        changed([m, n, k], |i, p, _| f32::from(p == scattered(i, k)), |_, _, b| whole(b, 24))
    }),
    ("normal times the identity", |m, n, k| {
        changed([m, n, k], |_, _, a| a, |p, j, _| f32::from(p == j))
    }),
    ("a scaled permutation times normal", |m, n, k| {
        with_a([m, n, k], |i, p, a| if p == scattered(i, k) { a } else { 0.0 })
    }),
    ("12-bit integers times a diagonal of them", |m, n, k| {
        changed([m, n, k], |_, _, a| whole(a, 12), |p, j, b| whole(b, 12) * f32::from(p == j))
    }),
    ("two-hot times 23-bit integers", |m, n, k| two_hot([m, n, k], 23)),
    ("two-hot times 24-bit integers", |m, n, k| two_hot([m, n, k], 24)),
    ("small integers and a few of 12 bits", |m, n, k| {
        let value = |p, x| if p == k / 2 { 2049.0 + whole(x, 10) } else { whole(x, 2) };
        changed([m, n, k], |_, p, a| value(p, a), |p, _, b| value(p, b))
    }),
    ("a few 24-bit integers among signs, times signs", |m, n, k| {
        changed([m, n, k], |i, p, a| with_strays([i, p, k], a), |_, _, b| signed(b, 1))
    }),
    ("signs times a few 24-bit integers among signs", |m, n, k| {
        changed([m, n, k], |_, _, a| signed(a, 1), |p, j, b| with_strays([j, p, k], b))
    }),
];

/// The `p`th value of a `line` of signs. Every fifth has an odd integer of 24 bits in the later half of its `k`.
pub fn with_strays([line, p, k]: [usize; 3], seed: f32) -> f32 {
    let is_stray = line.is_multiple_of(5) && p == k - 1 - scattered(line / 5, k / 2);
    if is_stray { (8_388_609.0 + 2.0 * whole(seed, 21)).copysign(seed) } else { signed(seed, 1) }
}

/// Each row of A adds two rows of a table of integers with so many `bits`.
fn two_hot(shape @ [.., k]: [usize; 3], bits: u32) -> (Vec<f32>, Vec<f32>) {
    changed(shape, |i, p, _| f32::from(is_in_pair(i, p, k)), |_, _, b| whole(b, bits))
}

/// Whether `p` is one of a `line`'s two places below `k`.
pub fn is_in_pair(line: usize, p: usize, k: usize) -> bool {
    p == scattered(line, k) || p == scattered(line + 1, k)
}

/// A place below `k` for each `line`.
pub fn scattered(line: usize, k: usize) -> usize {
    (line * 7919 + 3) % k
}

/// A whole number below 2 to the `bits`, from the last bits of `seed`.
pub fn whole(seed: f32, bits: u32) -> f32 {
    (seed.to_bits() % (1 << bits)) as f32
}

/// The same, with the sign of its `seed`.
pub fn signed(seed: f32, bits: u32) -> f32 {
    whole(seed, bits).copysign(seed)
}

/// The nearest value with so many significant bits.
pub fn rounded(value: f32, bits: u32) -> f32 {
    let dropped = f32::MANTISSA_DIGITS - bits;
    f32::from_bits((value.to_bits() + (1 << (dropped - 1))) >> dropped << dropped)
}

/// Normal data, with each element of A changed.
pub fn with_a(
    shape: [usize; 3],
    change: impl Fn(usize, usize, f32) -> f32,
) -> (Vec<f32>, Vec<f32>) {
    changed(shape, change, |_, _, b| b)
}

/// By its usual approximation with tanh.
fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + (0.797_884_56 * (x + 0.044_715 * x.powi(3))).tanh())
}

/// What flows back through a layer of GELUs.
fn gradient(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    const STEP: f64 = 1e-4;
    let (mut a, b) = drawn([m, n, k], Random::normal);
    let mut random = Random(2);
    for a in &mut a {
        let x = 2.0 * f64::from(random.normal());
        *a *= ((gelu(x + STEP) - gelu(x - STEP)) / (2.0 * STEP)) as f32;
    }
    (a, b)
}

fn cosines(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    with_a([m, n, k], |i, p, _| (std::f64::consts::TAU * (i * p) as f64 / k as f64).cos() as f32)
}

/// Scales each row, which is `len` long, to sum to 1.
pub fn normalised(mut rows: Vec<f32>, len: usize) -> Vec<f32> {
    for row in rows.chunks_mut(len) {
        let sum: f64 = row.iter().copied().map(f64::from).sum();
        row.iter_mut().for_each(|value| *value = (f64::from(*value) / sum) as f32);
    }
    rows
}

fn softmax(shape: [usize; 3], sharpness: f32) -> (Vec<f32>, Vec<f32>) {
    let (a, b) = with_a(shape, |_, _, a| (sharpness * a).exp());
    (normalised(a, shape[2]), b)
}

fn rbf(rows: usize, cols: usize) -> Vec<f32> {
    let mut random = Random(3);
    let points: Vec<_> =
        (0..rows.max(cols)).map(|_| [random.signed() / 2.0, random.signed() / 2.0]).collect();
    let kernel =
        |[x, y]: [f32; 2], [u, v]: [f32; 2]| (-((x - u).powi(2) + (y - v).powi(2)) / 0.02).exp();
    (0..rows * cols).map(|at| kernel(points[at / cols], points[at % cols])).collect()
}

/// Features in units that differ by up to 10⁸.
fn scaled_columns(m: usize, n: usize, k: usize) -> (Vec<f32>, Vec<f32>) {
    let mut random = Random(4);
    let scales: Vec<_> = (0..k).map(|_| 10_f32.powf(-8.0 * random.signed().abs())).collect();
    changed([m, n, k], |_, p, a| a * scales[p], |_, _, b| b.max(0.0))
}

fn student(random: &mut Random) -> f32 {
    let squares: f32 = (0..4).map(|_| random.normal().powi(2)).sum();
    random.normal() / (squares / 4.0).sqrt()
}
