//! Operations from registers to registers.

use super::warp::Registers;
use crate::lanes::{Lanes, Row, each, has, lanes_where, row};
use crate::numeric::canonical;
use crate::program::{
    Compare, Condition, Logic, PredicateId, Relation, RowId, Scalar, Test, Value, WideOp, WordOp,
    rows,
};

impl Logic {
    #[inline(always)]
    fn apply(self, a: Lanes, b: Lanes) -> Lanes {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

/// Compares words as signed, once their bits in `flip` are flipped. Any relation is one of three,
/// or its opposite.
#[inline(always)]
fn ordered(Relation { less, equal, greater, .. }: Relation, a: &Row, b: &Row, flip: u32) -> Lanes {
    let is_less = |a: u32, b: u32| ((a ^ flip) as i32) < (b ^ flip) as i32;
    let (lanes, is_wanted) = match (less == equal, equal == greater) {
        (true, true) => (Lanes::MAX, less),
        (false, true) => (lanes_where(|l| is_less(a[l], b[l])), less),
        (true, false) => (lanes_where(|l| is_less(b[l], a[l])), greater),
        (false, false) => (lanes_where(|l| a[l] == b[l]), equal),
    };
    if is_wanted { lanes } else { !lanes }
}

/// The operands of one instruction, as rows or as 64-bit values. Each operation stores its own
/// result, because rows that meet after a `match` are taken apart lane by lane.
struct Operands<'r, T> {
    registers: &'r mut Registers,
    result: T,
    inputs: [T; 3],
    lanes: Lanes,
}

impl Operands<'_, RowId> {
    #[inline(always)]
    fn integers(&mut self, function: impl Fn(u32, u32, u32) -> u32) {
        let (registers, [a, b, c]) = (&*self.registers, self.inputs);
        let (a, b, c) = (registers.row(a), registers.row(b), registers.row(c));
        let new = row(|l| function(a[l], b[l], c[l]));
        self.registers.set_row(self.result, self.lanes, new);
    }

    #[inline(always)]
    fn floats(&mut self, function: impl Fn(f32, f32, f32) -> f32) {
        let float = f32::from_bits;
        self.integers(|a, b, c| canonical(function(float(a), float(b), float(c))));
    }
}

impl Operands<'_, Value> {
    /// A function of the low and high halves of two values.
    #[inline(always)]
    fn halves(&mut self, function: impl Fn([u32; 2], [u32; 2]) -> [u32; 2]) {
        let (registers, [a, b, _]) = (&*self.registers, self.inputs);
        let (a, b) = (
            (registers.row(a.low), registers.row(a.high)),
            (registers.row(b.low), registers.row(b.high)),
        );
        let both = |l: usize| function([a.0[l], a.1[l]], [b.0[l], b.1[l]]);
        let (low, high) = (row(|l| both(l)[0]), row(|l| both(l)[1]));
        self.registers.set(self.result, self.lanes, low, high);
    }

    #[inline(always)]
    fn wholes(&mut self, function: impl Fn(u64, u64, u64) -> u64) {
        let (mut low, mut high) = ([0; 32], [0; 32]);
        let (registers, [a, b, c]) = (&*self.registers, self.inputs);
        let (a, b, c) = (registers.reader(a), registers.reader(b), registers.reader(c));
        for lane in 0..32 {
            let value = function(a(lane), b(lane), c(lane));
            (low[lane], high[lane]) = (value as u32, (value >> 32) as u32);
        }
        drop((a, b, c));
        self.registers.set(self.result, self.lanes, low, high);
    }
}

impl Registers {
    #[inline(always)]
    pub(super) fn word(&mut self, op: WordOp, result: RowId, inputs: [RowId; 3], lanes: Lanes) {
        let mut at = Operands { registers: self, result, inputs, lanes };
        match op {
            WordOp::Move => at.integers(|a, _, _| a),
            WordOp::Add => at.integers(|a, b, _| a.wrapping_add(b)),
            WordOp::Subtract => at.integers(|a, b, _| a.wrapping_sub(b)),
            WordOp::MultiplyAdd => at.integers(|a, b, c| a.wrapping_mul(b).wrapping_add(c)),
            WordOp::And => at.integers(|a, b, _| a & b),
            WordOp::Or => at.integers(|a, b, _| a | b),
            WordOp::Xor => at.integers(|a, b, _| a ^ b),
            WordOp::ShiftLeft => at.integers(|a, b, _| a.unbounded_shl(b)),
            WordOp::ShiftRight => at.integers(|a, b, _| a.unbounded_shr(b)),
            WordOp::ShiftRightSigned => at.integers(|a, b, _| (a as i32 >> b.min(31)) as u32),
            WordOp::FloatAdd => at.floats(|a, b, _| a + b),
            WordOp::FloatSubtract => at.floats(|a, b, _| a - b),
            WordOp::FloatMultiply => at.floats(|a, b, _| a * b),
            WordOp::FloatMultiplyAdd => at.floats(f32::mul_add),
        }
    }

    #[inline(always)]
    pub(super) fn wide(&mut self, op: WideOp, result: Value, &inputs: &[Value; 3], lanes: Lanes) {
        let mut at = Operands { registers: self, result, inputs, lanes };
        match op {
            WideOp::Move => at.halves(|a, _| a),
            WideOp::SignExtend => at.halves(|[low, _], _| [low, (low as i32 >> 31) as u32]),
            WideOp::Add => at.halves(|a, b| {
                let low = a[0].wrapping_add(b[0]);
                [low, a[1].wrapping_add(b[1]).wrapping_add((low < a[0]).into())]
            }),
            WideOp::And => at.halves(|a, b| [a[0] & b[0], a[1] & b[1]]),
            WideOp::Or => at.halves(|a, b| [a[0] | b[0], a[1] | b[1]]),
            WideOp::Subtract => at.wholes(|a, b, _| a.wrapping_sub(b)),
            WideOp::MultiplyAdd => at.wholes(|a, b, c| a.wrapping_mul(b).wrapping_add(c)),
            WideOp::WideningMultiplyAdd => {
                at.wholes(|a, b, c| (u64::from(a as u32) * u64::from(b as u32)).wrapping_add(c))
            }
            WideOp::WideningMultiplyAddSigned => at
                .wholes(|a, b, c| c.wrapping_add_signed(i64::from(a as i32) * i64::from(b as i32))),
            WideOp::ShiftLeft => at.wholes(|a, b, _| a.unbounded_shl(b as u32)),
        }
    }

    #[inline(always)]
    fn reader(&self, value: Value) -> impl Fn(usize) -> u64 {
        let (low, high) = (self.row(value.low), self.row(value.high));
        move |lane| u64::from(high[lane]) << 32 | u64::from(low[lane])
    }

    pub(super) fn scalar(
        &mut self,
        function: &Scalar,
        result: Value,
        inputs: &[Value; 4],
        lanes: Lanes,
    ) {
        let (mut low, mut high) = ([0; 32], [0; 32]);
        let [a, b, c, d] = inputs.map(|input| self.reader(input));
        for lane in each(lanes) {
            let value = function([a(lane), b(lane), c(lane), d(lane)]);
            (low[lane], high[lane]) = (value as u32, (value >> 32) as u32);
        }
        drop((a, b, c, d));
        self.set(result, lanes, low, high);
    }

    pub(super) fn carry(
        &mut self,
        function: &Scalar<(u64, Option<bool>)>,
        result: Value,
        inputs: &[Value; 4],
        lanes: Lanes,
    ) {
        for lane in each(lanes) {
            let (value, carry) = function(inputs.map(|input| self.get(input, lane)));
            self.set_lane(result, lane, value);
            if let Some(carry) = carry {
                self.set_lane(Value { low: rows::CARRY, ..Value::SINK }, lane, carry.into());
            }
        }
    }

    #[inline(always)]
    pub(super) fn select(
        &mut self,
        result: Value,
        [a, b]: [Value; 2],
        condition: Condition,
        lanes: Lanes,
    ) {
        let first = self.holds(condition);
        let pick = |a: &[u32; 32], b: &[u32; 32]| row(|l| if has(first, l) { a[l] } else { b[l] });
        let (low, high) =
            (pick(self.row(a.low), self.row(b.low)), pick(self.row(a.high), self.row(b.high)));
        self.set(result, lanes, low, high);
    }

    #[inline(always)]
    pub(super) fn compare(&mut self, compare: &Compare, lanes: Lanes) {
        let holds = self.test(&compare.test, compare.inputs);
        let with = self.holds(compare.with);
        let second = match &compare.test {
            Test::Packed(holds) => {
                let [a, b] = compare.inputs.map(|input| self.row(input.low));
                lanes_where(|l| holds([(a[l] >> 16).into(), (b[l] >> 16).into(), 0, 0]))
            }
            _ => !holds,
        };
        self.set_predicate(compare.results[0], lanes, compare.combine.apply(holds, with));
        self.set_predicate(compare.results[1], lanes, compare.combine.apply(second, with));
    }

    #[inline(always)]
    fn test(&self, test: &Test, [a, b]: [Value; 2]) -> Lanes {
        let (x, y, a, b) = (self.row(a.low), self.row(b.low), self.reader(a), self.reader(b));
        match *test {
            Test::Signed(relation) => ordered(relation, x, y, 0),
            Test::Unsigned(relation) => ordered(relation, x, y, 1 << 31),
            Test::Float(relation) => {
                lanes_where(|l| relation.holds(f32::from_bits(x[l]), f32::from_bits(y[l])))
            }
            Test::SignedWide(relation) => lanes_where(|l| relation.holds(a(l) as i64, b(l) as i64)),
            Test::UnsignedWide(relation) => lanes_where(|l| relation.holds(a(l), b(l))),
            Test::Scalar(ref holds) | Test::Packed(ref holds) => {
                lanes_where(|l| holds([a(l), b(l), 0, 0]))
            }
        }
    }

    #[inline(always)]
    pub(super) fn logic(
        &mut self,
        logic: Logic,
        result: PredicateId,
        [a, b]: [Condition; 2],
        lanes: Lanes,
    ) {
        self.set_predicate(result, lanes, logic.apply(self.holds(a), self.holds(b)));
    }

    pub(super) fn unpack(&mut self, parts: &[Value], whole: Value, bits: u32, lanes: Lanes) {
        let halves = [*self.row(whole.low), *self.row(whole.high)];
        for (index, part) in (0..).zip(parts) {
            let (half, shift) = (&halves[(index * bits / 32) as usize], index * bits % 32);
            self.set_row(part.low, lanes, row(|lane| half[lane] >> shift));
        }
    }
}
