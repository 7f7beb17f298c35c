//! A [`Task`] as real products, copies, and the launches that finish small triangles.
//!
//! Read as floats, a complex C has twice the rows, and so has B. Then C = A · B is one real product,
//! if each column of A is followed by i times itself: the first meets a real part of B, and the
//! second the imaginary part below it. That takes the same four multiplications for each term as
//! complex arithmetic does, so it is as accurate.

use super::blend::{Blend, Triangle};
use super::cholesky::Cholesky;
use super::product::Product;
use super::solve::Solve;
use super::task::Task;
use super::view::{Field, Scalar, View};
use crate::launch::Tables;
use crate::ops::matmul::{Gemm, Operand};

/// A copy's columns start at multiples of this many elements, for the widest loads.
const COLUMN_ALIGNMENT: u64 = 16;

pub(super) enum Step {
    Multiply(Gemm),
    Blend(Blend),
    /// These two have no parts.
    Substitute(Solve),
    Factor(Cholesky),
}

/// How finely the work is cut.
#[derive(Clone, Copy)]
pub(super) struct Grain {
    /// The side of the blocks on a triangle's diagonal, which are computed whole.
    pub diagonal: u64,
    /// The most bytes of complex operands that are copied at a time.
    pub copies: u64,
}

pub(super) struct Steps {
    pub all: Vec<Step>,
    /// What they use of the scratch, besides what the products need for themselves.
    pub scratch_bytes: u64,
    scratch: u64,
    grain: Grain,
}

impl Steps {
    pub fn of(task: &Task, scratch: u64, grain: Grain) -> Self {
        let mut steps = Self { all: Vec::new(), scratch_bytes: 0, scratch, grain };
        steps.add_task(task);
        steps
    }

    fn add_task(&mut self, task: &Task) {
        match task {
            Task::Product(product) => self.add_product(product),
            Task::Solve(solve) => self.add_parts(solve.parts(), Step::Substitute(*solve)),
            Task::Cholesky(cholesky) => self.add_parts(cholesky.parts(), Step::Factor(*cholesky)),
        }
    }

    fn add_parts(&mut self, parts: Option<Vec<Task>>, whole: Step) {
        match parts {
            Some(parts) => parts.iter().for_each(|part| self.add_task(part)),
            None => self.all.push(whole),
        }
    }

    fn add_product(&mut self, product: &Product) {
        let Product { beta, c, addend, triangle, .. } = *product;
        if addend.is_some() || !beta.is_real() {
            let scaled = Blend::copy(beta, addend.unwrap_or(c), c);
            self.all.push(Step::Blend(Blend { triangle, ..scaled }));
            self.add(Product { beta: Scalar::ONE, addend: None, ..*product });
        } else {
            self.add(*product);
        }
    }

    /// Beta is real, and there is no addend.
    fn add(&mut self, product: Product) {
        if copied_bytes(&product) > self.grain.copies
            && let Some(halves) = halves(&product)
        {
            return halves.into_iter().for_each(|half| self.add(half));
        }
        let mut tables = Tables::at(self.scratch);
        let real = self.in_floats(&product, &mut tables);
        match product.triangle {
            None => self.multiply(&real),
            Some(triangle) => self.fill_triangle(&real, triangle, product.c, &mut tables),
        }
        self.scratch_bytes = self.scratch_bytes.max(tables.bytes);
    }

    /// The real product that gives the same C.
    fn in_floats(&mut self, product: &Product, tables: &mut Tables) -> Product {
        let Product { alpha, a, mut b, c, .. } = *product;
        if c.field == Field::Real {
            return *product;
        }
        let (in_copy, alpha) =
            if alpha.is_real() { (Scalar::ONE, alpha) } else { (alpha, Scalar::ONE) };
        let doubled = room_for(View { cols: 2 * a.cols, ..a }, tables);
        let even_columns = View { cols: a.cols, leading: 2 * doubled.leading, ..doubled };
        self.copy(Blend { turned: doubled.leading, ..Blend::copy(in_copy, a, even_columns) });
        if needs_copy(b) {
            let copy = room_for(b, tables);
            self.copy(Blend::copy(Scalar::ONE, b, copy));
            b = copy;
        }
        Product { alpha, a: doubled.as_floats(), b: b.as_floats(), c: c.as_floats(), ..*product }
    }

    /// A matrix that the batch shares is copied once.
    fn copy(&mut self, blend: Blend) {
        let y = View { count: distinct(blend.y), ..blend.y };
        self.all.push(Step::Blend(Blend { y, ..blend }));
    }

    /// `real` is the product into `c`, in floats. The blocks on the diagonal go through scratch,
    /// so that the other triangle is never touched. The rest is tiled by squares of 1, 2, 4...
    /// times their side. All the squares of one size are one batch.
    fn fill_triangle(&mut self, real: &Product, triangle: Triangle, c: View, tables: &mut Tables) {
        let (n, floats, k) = (c.cols, c.field.floats(), (0, real.a.cols));
        // `count` blocks, each `apart` rows and columns on from the last.
        let blocks = |(row, rows): (u64, u64), cols, count, apart| {
            let (rows, down) = ((row * floats, rows * floats), apart * floats);
            let a = real.a.part(rows, k).repeated(count, [down, 0]);
            let b = real.b.part(k, cols).repeated(count, [0, apart]);
            Product { a, b, c: real.c.part(rows, cols).repeated(count, [down, apart]), ..*real }
        };
        let side = self.grain.diagonal;
        for (span, count) in [((0, side), n / side), ((n - n % side, n % side), 1)] {
            if span.1 * count > 0 {
                let y = c.part(span, span).repeated(count, [side, side]);
                let x = room_for(y, tables);
                let whole = blocks(span, span, count, side);
                self.multiply(&Product { beta: Scalar::ZERO, c: x.as_floats(), ..whole });
                let (beta, triangle) = (real.beta.parts()[0], Some(triangle));
                self.all.push(Step::Blend(Blend {
                    beta,
                    triangle,
                    ..Blend::copy(Scalar::ONE, x, y)
                }));
            }
        }
        for side in (0..).map(|level| side << level).take_while(|&side| side < n) {
            let (pairs, rest) = (n / (2 * side), n % (2 * side));
            for (start, len, count) in [(0, side, pairs), (n - rest, rest.saturating_sub(side), 1)]
            {
                if len * count > 0 {
                    let (first, second) = ((start, side), (start + side, len));
                    let (rows, cols) =
                        if triangle.is_upper { (first, second) } else { (second, first) };
                    self.multiply(&blocks(rows, cols, count, 2 * side));
                }
            }
        }
    }

    /// Column-major memory, read by rows, holds the transpose. So C = A · B is Cᵀ = Bᵀ · Aᵀ.
    fn multiply(&mut self, real: &Product) {
        let [a, b, c] = [real.b, real.a, real.c].map(|view| Operand {
            address: view.address,
            stride: view.leading,
            transposed: view.is_transposed,
            batch_stride: view.step,
        });
        let (m, n, k, batch) = (real.c.cols, real.c.rows, real.a.cols, real.c.count);
        let ([alpha, _], [beta, _]) = (real.alpha.parts(), real.beta.parts());
        let bias = real.bias.map(Operand::bias);
        self.all.push(Step::Multiply(Gemm { m, n, k, batch, alpha, beta, a, b, c, bias }));
    }
}

/// Room for what `view` shows, stored as it is seen.
fn room_for(view: View, tables: &mut Tables) -> View {
    let leading = view.rows.next_multiple_of(COLUMN_ALIGNMENT);
    let step = if view.step == 0 { 0 } else { leading * view.cols };
    View::new(view.field, tables.take(room(view)), [view.rows, view.cols], leading)
        .batch(view.count, step)
}

fn room(view: View) -> u64 {
    let sizes = [view.rows.next_multiple_of(COLUMN_ALIGNMENT), view.cols, distinct(view)];
    sizes.into_iter().fold(view.field.bytes(), u64::saturating_mul)
}

fn distinct(view: View) -> u64 {
    if view.step == 0 { 1 } else { view.count }
}

/// Whether a complex B cannot be read as floats where it is.
fn needs_copy(b: View) -> bool {
    b.is_transposed || b.is_conjugated
}

fn copied_bytes(&Product { a, b, .. }: &Product) -> u64 {
    match a.field {
        Field::Real => 0,
        Field::Complex => {
            room(a).saturating_mul(2).saturating_add(if needs_copy(b) { room(b) } else { 0 })
        }
    }
}

/// Cuts the batch, or else the longest side that makes the copies smaller.
fn halves(product: &Product) -> Option<[Product; 2]> {
    let Product { a, b, c, triangle, .. } = *product;
    let cut = |len: u64, unit| {
        let first = len.div_ceil(2).next_multiple_of(unit);
        (first < len).then(|| [(0, first), (first, len - first)])
    };
    if distinct(a).max(distinct(b)) > 1 {
        return Some(cut(c.count, 1)?.map(|some| {
            let [a, b, c] = [a, b, c].map(|view| view.part_of_batch(some));
            Product { a, b, c, ..*product }
        }));
    }
    let whole = [(0, c.rows), (0, c.cols), (0, a.cols)];
    let may_cut = [triangle.is_none(), triangle.is_none() && needs_copy(b), true];
    let side = (0..3).filter(|&side| may_cut[side]).max_by_key(|&side| whole[side].1)?;
    Some(cut(whole[side].1, COLUMN_ALIGNMENT)?.map(|half| {
        let [m, n, k] =
            std::array::from_fn(|index| if index == side { half } else { whole[index] });
        let beta = if k.0 == 0 { product.beta } else { Scalar::ONE };
        Product { a: a.part(m, k), b: b.part(k, n), beta, c: c.part(m, n), ..*product }
    }))
}
