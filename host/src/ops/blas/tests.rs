//! The cuts that only large problems reach, with a fine grain. The Python package's tests sweep the
//! routines' arguments.

use super::plan::Plan;
use super::steps::Grain;
use super::*;
use crate::launch::{Hardware, Plan as _};
use crate::ops::{Problem, Request};
use crate::{Device, Options};
use itertools::iproduct;

const FINE: Grain = Grain { diagonal: 4, copies: 9000 };
/// The floats that each of A, B and C has to itself.
const ROOM: u64 = 12_000;

/// Runs the product that `describe` makes of three addresses, on small integers, and compares all
/// the memory with the definition's result.
fn check(describe: impl Fn([u64; 3]) -> Product) {
    let device = Device::sim();
    let mut random = fastrand::Rng::with_seed(1);
    let before: Vec<f32> = (0..3 * ROOM).map(|_| random.i8(-4..5).into()).collect();
    let memory = device.upload(&before).unwrap();
    let product @ Product { alpha, a, b, beta, c, triangle, .. } =
        describe([0, 1, 2].map(|index| memory.address() + 4 * ROOM * index));
    product.check().unwrap();
    let run = |on: &dyn crate::device::execute::Executor| {
        on.execute(&Plan::new(&product, &Request::default(), on.hardware(), FINE)?, &Options::new())
    };
    device.with_executor(run).unwrap().unwrap();

    let place = |view: View, matrix, row, col| {
        let element = view.part_of_batch((matrix, 1)).part((row, 1), (col, 1));
        (element.address - memory.address()) as usize / 4
    };
    let get = |view: View, matrix, row, col| {
        let at = place(view, matrix, row, col);
        let im = if view.field == Field::Complex { before[at + 1] } else { 0.0 };
        [before[at], if view.is_conjugated { -im } else { im }]
    };
    let add_product = |[re, im]: [f32; 2], [x, y]: [f32; 2], [u, v]: [f32; 2]| {
        [re + x * u - y * v, im + x * v + y * u]
    };
    let mut expected = before.clone();
    for (matrix, row, col) in iproduct!(0..c.count, 0..c.rows, 0..c.cols) {
        if triangle.is_some_and(|it| row != col && it.is_upper != (row < col)) {
            continue;
        }
        let sum = (0..a.cols).fold([0.0; 2], |sum, k| {
            add_product(sum, get(a, matrix, row, k), get(b, matrix, k, col))
        });
        let scaled = add_product([0.0; 2], beta.parts(), get(c, matrix, row, col));
        let mut value = add_product(scaled, alpha.parts(), sum);
        if triangle.is_some_and(|it| it.is_hermitian && row == col) {
            value[1] = 0.0;
        }
        let floats = c.field.floats() as usize;
        expected[place(c, matrix, row, col)..][..floats].copy_from_slice(&value[..floats]);
    }
    assert!(memory.to_vec().unwrap() == expected, "{product:?}");
}

#[test]
fn a_triangle_is_covered_once_and_the_other_not_at_all() {
    for (n, k, field, is_upper, is_transposed) in [
        (3, 5, Field::Real, false, false),
        (16, 5, Field::Real, true, true),
        (23, 5, Field::Real, false, true),
        (29, 5, Field::Real, true, false),
        (13, 40, Field::Complex, false, false),
        (22, 5, Field::Complex, true, true),
    ] {
        check(|[a, b, c]| {
            let [a, b] = [a, b].map(|address| match is_transposed {
                true => View::new(field, address, [k, n], k + 1).transposed().conjugated(),
                false => View::new(field, address, [n, k], n + 1),
            });
            let (b, c) = (b.transposed().conjugated(), View::new(field, c, [n, n], n + 2));
            let triangle = Some(Triangle { is_upper, is_hermitian: field == Field::Complex });
            Product {
                triangle,
                ..Product::new(Scalar::new(2.0, 0.0), a, b, Scalar::new(-3.0, 0.0), c)
            }
        });
    }
}

#[test]
fn complex_operands_are_copied_a_part_at_a_time() {
    for ([m, n, k], count, is_a_shared) in [
        ([70, 3, 20], 1, false),
        ([5, 70, 20], 1, false),
        ([9, 7, 70], 1, false),
        ([9, 7, 20], 3, false),
        ([9, 7, 20], 3, true),
    ] {
        check(|[a, b, c]| {
            let view = |address, [rows, cols]: [u64; 2]| {
                View::new(Field::Complex, address, [rows, cols], rows + 1)
                    .batch(count, (rows + 1) * cols)
            };
            let a = if is_a_shared { view(a, [m, k]).batch(count, 0) } else { view(a, [m, k]) };
            let b = view(b, [n, k]).transposed().conjugated();
            Product::new(Scalar::new(2.0, -1.0), a, b, Scalar::new(1.0, 3.0), view(c, [m, n]))
        });
    }
}

#[test]
fn a_composed_product_is_taken_only_if_it_repays_its_copies() {
    let gains = |[m, n, k]: [u64; 3]| {
        let view =
            |place: u64, rows, cols| View::new(Field::Complex, place << 40, [rows, cols], rows);
        let product =
            Product::new(Scalar::ONE, view(1, m, k), view(2, k, n), Scalar::ZERO, view(3, m, n));
        let request = Options::new().request().unwrap();
        let plan = product.plan(&request, &Hardware::H100).unwrap();
        assert!(plan.scratch_bytes() <= request.scratch_limit);
        plan.outruns_vendor()
    };
    let shapes = [[32_768; 3], [2048; 3], [128; 3], [8192, 8, 8192]];
    assert_eq!(shapes.map(gains), [true, true, false, false]);
}
