//! The cuts that only large problems reach, with a fine grain, on integers that have exact results.
//! The Python package's tests sweep the routines' arguments.

use super::plan::Plan;
use super::steps::Grain;
use super::*;
use crate::launch::{Hardware, Plan as _};
use crate::ops::{Problem, Request};
use crate::{Device, DeviceArray, Options};
use itertools::iproduct;
use std::ops::Range;

const FINE: Grain = Grain { diagonal: 4, copies: 9000 };
/// The floats that each of A, B and C has to itself.
const ROOM: usize = 75_000;

/// Real and imaginary parts.
type Number = [f32; 2];

fn add_product([re, im]: Number, [x, y]: Number, [u, v]: Number) -> Number {
    [re + x * u - y * v, im + x * v + y * u]
}

/// The simulator's memory, and a copy of it on the host. It starts as small integers.
struct Memory {
    device: Device,
    buffers: [DeviceArray; 3],
    floats: Vec<f32>,
}

impl Memory {
    /// With the addresses of three operands.
    fn new() -> (Self, [u64; 3]) {
        let (device, mut random) = (Device::sim(), fastrand::Rng::with_seed(1));
        let floats: Vec<f32> = (0..3 * ROOM).map(|_| random.i8(-4..5).into()).collect();
        let buffers = [(); 3].map(|()| device.alloc(ROOM).unwrap());
        let addresses = buffers.each_ref().map(|buffer| buffer.address());
        (Self { device, buffers, floats }, addresses)
    }

    fn place(&self, view: View, [matrix, row, col]: [u64; 3]) -> Range<usize> {
        let element = view.part_of_batch((matrix, 1)).part((row, 1), (col, 1));
        let offsets =
            self.buffers.iter().map(|it| element.address.wrapping_sub(it.address()) as usize / 4);
        let (index, offset) = offsets.enumerate().find(|&(_, offset)| offset < ROOM).unwrap();
        let first = index * ROOM + offset;
        first..first + view.field.floats() as usize
    }

    fn get(&self, view: View, index: [u64; 3]) -> Number {
        let parts = &self.floats[self.place(view, index)];
        let im = parts.get(1).copied().unwrap_or(0.0);
        [parts[0], if view.is_conjugated { -im } else { im }]
    }

    /// The view is not conjugated.
    fn set(&mut self, view: View, index: [u64; 3], value: Number) {
        let place = self.place(view, index);
        self.floats[place].copy_from_slice(&value[..view.field.floats() as usize]);
    }

    /// What the task makes of the copy, which stays as it is.
    fn after(&mut self, task: Task) -> Vec<f32> {
        task.check().unwrap();
        for (buffer, floats) in self.buffers.iter_mut().zip(self.floats.chunks(ROOM)) {
            buffer.copy_from_host(floats).unwrap();
        }
        let run = |on: &dyn crate::device::execute::Executor| {
            on.execute(
                &Plan::new(&task, &Request::default(), on.hardware(), FINE)?,
                &Options::new(),
            )
        };
        self.device.with_executor(run).unwrap().unwrap();
        self.buffers.iter().flat_map(|buffer| buffer.to_vec().unwrap()).collect()
    }
}

/// Runs the product that `describe` makes of three addresses, and compares all the memory with the
/// definition's result.
fn check(describe: impl Fn([u64; 3]) -> Product) {
    let (mut memory, addresses) = Memory::new();
    let product @ Product { alpha, a, b, beta, c, triangle, .. } = describe(addresses);
    let found = memory.after(Task::Product(product));
    for (matrix, row, col) in iproduct!(0..c.count, 0..c.rows, 0..c.cols) {
        if triangle.is_some_and(|it| row != col && it.is_upper != (row < col)) {
            continue;
        }
        let sum = (0..a.cols).fold([0.0; 2], |sum, k| {
            add_product(sum, memory.get(a, [matrix, row, k]), memory.get(b, [matrix, k, col]))
        });
        let scaled = add_product([0.0; 2], beta.parts(), memory.get(c, [matrix, row, col]));
        let mut value = add_product(scaled, alpha.parts(), sum);
        if triangle.is_some_and(|it| it.is_hermitian && row == col) {
            value[1] = 0.0;
        }
        memory.set(c, [matrix, row, col], value);
    }
    assert!(found == memory.floats, "{product:?}");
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
        let plan = Task::Product(product).plan(&request, &Hardware::H100).unwrap();
        assert!(plan.scratch_bytes() <= request.scratch_limit);
        plan.outruns_vendor()
    };
    let shapes = [[32_768; 3], [2048; 3], [128; 3], [8192, 8, 8192]];
    assert_eq!(shapes.map(gains), [true, true, false, false]);
}

/// A complex diagonal is 1 + i times a power of two, since only those have exact reciprocals.
fn divisor(field: Field, row: u64) -> Number {
    match field {
        Field::Real => [(1 + row % 47) as f32, 0.0],
        Field::Complex => [(1 << (row % 3)) as f32; 2],
    }
}

#[test]
fn a_solve_finds_the_integers_that_made_its_right_hand_sides() {
    let sizes = [(Field::Real, 137, 5), (Field::Complex, 75, 3)];
    let (both, wide) = ([false, true], ((Field::Real, 9, 4230), true, false, true));
    for (case, ((field, side, systems), is_on_right, is_upper, is_transposed)) in
        iproduct!(sizes, both, both, both).chain([wide]).enumerate()
    {
        let (mut memory, [a, b, x]) = Memory::new();
        let (stored, is_unit) = (View::new(field, a, [side; 2], side + 1), case % 3 == 0);
        (0..side).for_each(|row| memory.set(stored, [0, row, row], divisor(field, row)));
        let a = if is_transposed { stored.transposed().conjugated() } else { stored };
        let shape = if is_on_right { [systems, side] } else { [side, systems] };
        let [b, x] = [b, x].map(|address| View::new(field, address, shape, shape[0] + 2));
        let cells = iproduct!(0..shape[0], 0..shape[1]);
        for (row, col) in cells.clone() {
            let sum = (0..side).fold([0.0; 2], |sum, k| {
                let ([i, j], of_x) =
                    if is_on_right { ([k, col], [0, row, k]) } else { ([row, k], [0, k, col]) };
                let of_a = match i == j {
                    true if is_unit => [1.0, 0.0],
                    false if is_upper != (i < j) => [0.0; 2],
                    _ => memory.get(a, [0, i, j]),
                };
                add_product(sum, of_a, memory.get(x, of_x))
            });
            memory.set(b, [0, row, col], sum.map(|part| part / -2.0));
        }
        let solve = Solve { alpha: Scalar::new(-2.0, 0.0), a, b, is_on_right, is_upper, is_unit };
        let found = memory.after(Task::Solve(solve));
        cells.for_each(|(row, col)| memory.set(b, [0, row, col], memory.get(x, [0, row, col])));
        assert!(found == memory.floats, "{solve:?}");
    }
}

#[test]
fn a_solve_divides_whatever_the_sizes() {
    let (mut memory, [a, b, _]) = Memory::new();
    for field in [Field::Real, Field::Complex] {
        let [a, b] = [a, b].map(|address| View::new(field, address, [1, 1], 1));
        let [is_on_right, is_upper, is_unit] = [false; 3];
        let solve = Solve { alpha: Scalar::ONE, a, b, is_on_right, is_upper, is_unit };
        let singular = [(3.0, 0.0), (3.0, f32::INFINITY), (f32::INFINITY, 3.0)];
        let singular = singular.into_iter().filter(|_| field == Field::Real);
        for (dividend, divisor) in singular.chain([(3e-30, 1e-42), (3e38, 2e38), (3e38, 0.1)]) {
            memory.set(a, [0; 3], [divisor, 0.0]);
            memory.set(b, [0; 3], [dividend, 0.0]);
            let found = memory.after(Task::Solve(solve))[memory.place(b, [0; 3]).start];
            assert_eq!(found, dividend / divisor, "{field:?}");
        }
    }
}

#[test]
fn a_factorisation_finds_its_factor_up_to_the_first_pivot_that_is_not_positive() {
    for (field, side, is_upper, bad_pivots) in [
        (Field::Real, 265, false, &[][..]),
        (Field::Real, 131, true, &[]),
        (Field::Complex, 135, true, &[]),
        (Field::Complex, 70, false, &[(66, 0.0)]),
        (Field::Real, 140, false, &[(13, -1.0), (14, -1.0), (130, -1.0)]),
        (Field::Real, 5, false, &[(0, f32::NAN)]),
    ] {
        let (mut memory, [a, factor, info]) = Memory::new();
        let [a, factor] = [a, factor].map(|address| View::new(field, address, [side; 2], side + 1));
        let a = if is_upper { a.transposed() } else { a };
        (0..side).for_each(|row| memory.set(factor, [0, row, row], [(1 + row % 7) as f32, 0.0]));
        let cells = iproduct!(0..side, 0..side).filter(|(row, col)| row >= col);
        for (row, col) in cells.clone() {
            let term = |sum, k| {
                add_product(
                    sum,
                    memory.get(factor, [0, row, k]),
                    memory.get(factor.conjugated(), [0, col, k]),
                )
            };
            let before = (0..col).fold([0.0; 2], term);
            let value = match bad_pivots.iter().find(|(at, _)| [row, col] == [*at; 2]) {
                Some((_, pivot)) => [before[0] + pivot, 0.0],
                // The diagonal's imaginary parts are taken to be 0.
                None if row == col => [term(before, col)[0], 3.0],
                None => term(before, col),
            };
            memory.set(a, [0, row, col], value);
        }
        let found = memory.after(Task::Cholesky(Cholesky::new(a, info)));
        let failure = bad_pivots.first().map(|&(at, _)| at);
        for (row, col) in cells {
            if failure.is_none_or(|at| col < at) {
                memory.set(a, [0, row, col], memory.get(factor, [0, row, col]));
            } else {
                let place = memory.place(a, [0, row, col]);
                memory.floats[place.clone()].copy_from_slice(&found[place]);
            }
        }
        memory.floats[2 * ROOM] = f32::from_bits(failure.map_or(0, |at| at as u32 + 1));
        let is_same = |(x, y): (&f32, &f32)| x == y || (x.is_nan() && y.is_nan());
        assert!(found.iter().zip(&memory.floats).all(is_same), "{field:?} {side} {bad_pivots:?}");
    }
}

#[test]
fn an_infinite_pivot_is_positive_and_clears_its_column_as_in_lapack() {
    for (field, side) in [(Field::Real, 140), (Field::Complex, 70)] {
        let (mut memory, [a, _, info]) = Memory::new();
        let a = View::new(field, a, [side; 2], side);
        for (row, col) in iproduct!(0..side, 0..side) {
            memory.set(a, [0, row, col], [f32::from(row == col || col == 0), 0.0]);
        }
        memory.set(a, [0, 0, 0], [f32::INFINITY, 0.0]);
        let found = memory.after(Task::Cholesky(Cholesky::new(a, info)));
        (1..side).for_each(|row| memory.set(a, [0, row, 0], [0.0; 2]));
        memory.floats[2 * ROOM] = 0.0;
        assert!(found == memory.floats, "{field:?}");
    }
}
