//! Every setting that the chooser weighs is right, whichever its prices favour.

use std::collections::HashSet;

use warpline::{Device, Matrix, Precision, SimOptions, tuning};

/// A batch, m, n and k. A vector times matrices of each narrow width, with a k that the largest teams
/// share, and in aligned quads. Then a product that has three stages and ragged tiles of each width.
const PROBLEMS: [[usize; 4]; 7] = [
    [3, 1, 3, 190],
    [2, 1, 7, 1150],
    [2, 1, 13, 70],
    [2, 1, 35, 41],
    [2, 1, 12, 100],
    [1, 1, 140, 270],
    [1, 35, 101, 71],
];

/// Runs each setting of each problem, on small integers, whose product is exact in any order.
fn check(device: &Device) {
    let mut failures = Vec::new();
    for ([batch, m, n, k], flips) in PROBLEMS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let values = |len: usize, step| (0..len).map(|i| (i * step % 11) as f32 - 5.0).collect();
        let [a, b]: [Vec<_>; 2] = [values(batch * m * k, 3), values(batch * k * n, 7)];
        let at = |row, col, [rows, cols]: [usize; 2]| {
            if flips { col * rows + row } else { row * cols + col }
        };
        let output = |index: usize| -> f32 {
            let (matrix, i, j) = (index / (m * n), index / n % m, index % n);
            let (a, b) = (&a[matrix * m * k..], &b[matrix * k * n..]);
            (0..k).map(|p| a[at(i, p, [m, k])] * b[at(p, j, [k, n])]).sum()
        };
        let expected: Vec<_> = (0..batch * m * n).map(output).collect();

        let ([a, b], mut c) =
            ([&a, &b].map(|it| device.upload(it).unwrap()), device.alloc(expected.len()).unwrap());
        let stored = |address, rows, cols, flips| {
            let matrix = if flips {
                Matrix::new(address, cols, rows).transposed()
            } else {
                Matrix::new(address, rows, cols)
            };
            matrix.batch(batch, rows * cols)
        };
        let matrices = [
            stored(a.address(), m, k, flips),
            stored(b.address(), k, n, flips),
            stored(c.address(), m, n, false),
        ];
        let mut seen = HashSet::new();
        for setting in tuning::settings(matrices, Precision::Auto).unwrap() {
            let name = format!("{} {}", setting.kernel, setting.words);
            // One way to slice k stands for the others. Settings that slice none may share a name.
            let is_new = seen.insert(name.split(" k in ").next().unwrap().to_owned());
            if !is_new && name.contains(" k in ") {
                continue;
            }
            c.fill(f32::NAN).unwrap();
            // SAFETY: the three arrays are live, and have the problem's sizes.
            let outcome = unsafe { setting.enqueue(device) }.and_then(|()| c.to_vec());
            if !outcome.as_ref().is_ok_and(|got| *got == expected) {
                let problem = [batch, m, n, k];
                failures
                    .push(format!("{name} on {problem:?}, flipped: {flips}: {:?}", outcome.err()));
            }
        }
        assert!(seen.len() > 20, "{seen:?}");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_setting_is_right_on_the_simulator() {
    check(&Device::sim_with(SimOptions::new().predicts(false)));
}

#[test]
#[ignore = "needs a GPU"]
fn every_setting_is_right_on_a_gpu() {
    let device = Device::gpu(0).unwrap();
    if device.info().capability == (9, 0) {
        check(&device);
    }
}
