//! `wgmma`: where its operands lie in shared memory, and its waits.

use super::Step;
use super::fragment::Operand;
use super::marks::Marks;
use super::request::{Actor, Request};
use super::turn::Turn;
use crate::FindingKind;
use crate::lanes::{Lanes, each, first, vectorised};
use crate::memory::address;
use crate::numeric::tensor::{Element, Factors, TensorCores};
use crate::program::{Collective, Op, RowId, Value, Wgmma, WgmmaSource, WordOp, rows};
use crate::race::Effect;
use crate::tensor_map::swizzle;

/// The rows of a product that one warp holds.
const WARP_ROWS: usize = 16;

/// A matrix descriptor: where the 16-byte pieces of an operand lie.
struct Layout {
    start: u32,
    leading: u32,
    stride: u32,
    /// The bytes that the swizzle spans, or 0.
    span: u32,
    is_transposed: bool,
}

impl Layout {
    fn new(descriptor: u64, is_transposed: bool) -> Self {
        let field = |shift: u32| ((descriptor >> shift) as u32 & 0x3fff) << 4;
        let span = [0, 128, 64, 32][(descriptor >> 62) as usize];
        Self { start: field(0), leading: field(16), stride: field(32), span, is_transposed }
    }

    /// A line runs along k, or if transposed along m or n. Lines come in groups of 8.
    fn address(&self, line: u32, piece: u32) -> u32 {
        let (group, line) = (line / 8, line % 8);
        let offset = match (self.span, self.is_transposed) {
            (0, false) => group * self.stride + line * 16 + piece * self.leading,
            (0, true) => group * self.leading + line * 16 + piece * self.stride,
            (span, false) => group * self.stride + line * span + piece * 16,
            (span, true) => {
                group * self.stride
                    + line * span
                    + piece * 16 % span
                    + piece * 16 / span * self.leading
            }
        };
        swizzle(self.start + offset, self.span)
    }
}

impl Turn<'_, '_> {
    pub fn wgmma(&mut self, op: &Wgmma) -> Step {
        let (depth, columns) = (256 / op.factors[0].bits(), op.d.length);
        self.warp.idle = 0;
        self.synchronise(Lanes::MAX);
        let mut a = match &op.a {
            WgmmaSource::Registers(fragment) => self.operand(fragment, false),
            WgmmaSource::Descriptor(descriptor) => {
                let mut factors = Factors::new(op.factors[0], WARP_ROWS, depth);
                let first_row = WARP_ROWS * (self.warp.index as usize % 4);
                let layout = self.layout(*descriptor, op.transposes[0])?;
                let put = |row, k, bits| factors.set(row, k, bits);
                let marks = self.fetch(&layout, op.factors[0], first_row, WARP_ROWS, put)?;
                Operand { factors, marks }
            }
        };
        let mut factors = Factors::new(op.factors[1], depth, columns);
        let layout = self.layout(op.b, op.transposes[1])?;
        let put = |column, k, bits| factors.set(k, column, bits);
        let marks = self.fetch(&layout, op.factors[1], 0, columns, put)?;
        if op.negates {
            a.factors.negate();
        }
        let old = (self.warp.registers.holds(op.accumulates) & 1 == 1).then_some(&op.d);
        let b = Operand { factors, marks };
        self.accumulate([a, b], old, &op.d, op.summation, TensorCores::Hopper);

        let products = &mut self.warp.products;
        products.groups.resize(self.run.program.rows as usize, 0);
        products.latest = products.reads.committed[0] + 1;
        op.d.registers.iter().for_each(|&id| products.groups[id as usize] = products.latest);
        self.charge(columns);
        Ok(())
    }

    fn layout(&self, descriptor: Value, is_transposed: bool) -> Step<Layout> {
        let descriptor = self.warp.registers.get(descriptor, 0);
        if descriptor >> 49 & 7 != 0 {
            return Err(self.unsupported("wgmma.mma_async with a base offset in its descriptor"));
        }
        Ok(Layout::new(descriptor, is_transposed))
    }

    /// Reads `count` rows of A or columns of B from shared memory, starting at `start`. Returns
    /// the marks of doubt on each.
    fn fetch(
        &mut self,
        layout: &Layout,
        element: Element,
        start: usize,
        count: usize,
        mut put: impl FnMut(usize, usize, u64),
    ) -> Step<Vec<Marks>> {
        let agent =
            Some((self.block().number, self.run.geometry.warpgroup_agent(self.warp.index / 4)));
        let actor = Actor { effect: Effect::READ, issuer: Some(0), agent, is_pending: true };
        let (bits, mut marks) = (element.bits(), Vec::new());
        let per_piece = 128 / bits;
        // Each row or column has two pieces. This gives the row or column and the k of a piece.
        let corner = |piece: usize| match layout.is_transposed {
            false => (piece / 2, piece % 2 * per_piece),
            true => (piece / 16 * per_piece, piece % 16),
        };
        for base in (0..2 * count).step_by(32) {
            let lanes = Lanes::MAX >> (base + 32).saturating_sub(2 * count);
            let request = Request::of_addresses(lanes, 16, |piece| {
                let (outer, k) = corner(base + piece);
                let (line, along) =
                    if layout.is_transposed { (k, start + outer) } else { (start + outer, k) };
                address::SHARED + u64::from(layout.address(line as u32, (along / per_piece) as u32))
            });
            let (words, done) = self.read_words(&request, actor)?;
            vectorised(
                #[inline(always)]
                || {
                    for piece in each(lanes) {
                        let (outer, k) = corner(base + piece);
                        for at in 0..per_piece {
                            let element = (words[at * bits / 32][piece] >> (at * bits % 32)).into();
                            if layout.is_transposed {
                                put(outer + at, k, element)
                            } else {
                                put(outer, k + at, element)
                            }
                        }
                    }
                },
            );
            if let Some(read) = self.claim_marks() {
                marks.resize(count, 0);
                for (piece, at) in each(lanes).flat_map(|it| (0..per_piece).map(move |at| (it, at)))
                {
                    let line = corner(base + piece).0 + if layout.is_transposed { at } else { 0 };
                    marks[line] |= read[at * bits / 32][piece];
                }
            }
            self.warp.products.reads.push(request, done, actor, self.pc);
        }
        Ok(marks)
    }

    pub fn wgmma_commit(&mut self) {
        self.warp.products.reads.commit(Lanes::MAX);
    }

    /// The four warps of a warpgroup share each product, so one's wait is over only when all have
    /// issued it. Kernels rely on this when one thread releases a stage for the whole warpgroup.
    pub fn wgmma_wait(&mut self, allowed: u32) {
        self.retire(|warp| &mut warp.products.reads, Lanes::MAX, Some(allowed));
        let products = &mut self.warp.products;
        products.retired =
            products.retired.max(products.reads.committed[0].saturating_sub(allowed));
        self.synchronise(Lanes::MAX);
        self.meet_warpgroup();
    }

    /// Reports a read of a sum that is still in flight. A plain move only hands the mark on, since
    /// compilers wrap inline assembly in moves that never reach the machine code.
    pub fn check_accumulators(&mut self, op: &Op, lanes: Lanes) {
        let (note, products) = (&self.run.program.notes[self.pc], &mut self.warp.products);
        if let Op::Word(WordOp::Move, result, [source, ..]) = *op {
            products.groups[result as usize] = products.groups[source as usize];
            return;
        }
        let is_in_flight =
            |&id: &RowId| id >= rows::RESERVED && products.groups[id as usize] > products.retired;
        let is_early = note.reads.iter().any(is_in_flight);
        if !matches!(op, Op::Collective(op) if matches!(**op, Collective::Wgmma(_))) {
            note.writes.iter().for_each(|&id| products.groups[id as usize] = 0);
        }
        if is_early {
            self.report(FindingKind::Uninitialised, first(lanes), |_| {
                "it reads a sum of `wgmma.mma_async` before the \
                     `wgmma.wait_group` that completes it"
                    .to_owned()
            });
        }
    }
}
