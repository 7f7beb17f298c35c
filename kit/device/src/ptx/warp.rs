//! Exchanges between the 32 lanes of a warp (PTX manual: `shfl.sync`, `vote.sync`). All 32 must
//! make each call together.

use crate::asm;

/// Lanes in a warp.
pub const LANES: u32 = 32;

/// The `value` of the lane whose number is this one's xor `mask`.
#[inline(always)]
pub fn exchange(value: u32, mask: u32) -> u32 {
    let theirs;
    // SAFETY: this touches no memory.
    unsafe {
        asm!("shfl.sync.bfly.b32 {}, {}, {}, 31, -1;", out(reg32) theirs, in(reg32) value, in(reg32) mask);
    }
    theirs
}

/// The `value` of `lane`.
#[inline(always)]
pub fn read_lane(value: u32, lane: u32) -> u32 {
    let theirs;
    // SAFETY: this touches no memory.
    unsafe {
        asm!("shfl.sync.idx.b32 {}, {}, {}, 31, -1;", out(reg32) theirs, in(reg32) value, in(reg32) lane);
    }
    theirs
}

/// The sum over all lanes, added as a tree, in every lane.
#[inline(always)]
pub fn sum(value: f32) -> f32 {
    sum_of(value, LANES)
}

/// The same over each aligned group of `lanes`, a power of two.
#[inline(always)]
pub fn sum_of(mut value: f32, lanes: u32) -> f32 {
    for level in 0..lanes.ilog2() {
        value += f32::from_bits(exchange(value.to_bits(), 1 << level));
    }
    value
}

/// Every `value` in each aligned group of `lanes`, put together as a tree.
#[inline(always)]
pub fn combine(mut value: u32, lanes: u32, both: impl Fn(u32, u32) -> u32) -> u32 {
    for level in 0..lanes.ilog2() {
        value = both(value, exchange(value, 1 << level));
    }
    value
}

/// The greatest of them, NaN aside.
#[inline(always)]
pub fn max_of(value: f32, lanes: u32) -> f32 {
    let max = |a, b| f32::from_bits(a).max(f32::from_bits(b)).to_bits();
    f32::from_bits(combine(value.to_bits(), lanes, max))
}

/// A bit for each lane whose `vote` is true.
#[inline(always)]
pub fn ballot(vote: bool) -> u32 {
    let votes;
    // SAFETY: this touches no memory.
    unsafe {
        asm!(
            "{{ .reg .pred vote; setp.ne.u32 vote, {1}, 0; vote.sync.ballot.b32 {0}, vote, -1; }}",
            out(reg32) votes, in(reg32) u32::from(vote),
        );
    }
    votes
}

/// Whether any lane's `vote` is true.
#[inline(always)]
pub fn any(vote: bool) -> bool {
    ballot(vote) != 0
}

/// A barrier for the warp, which orders its memory accesses too.
#[inline(always)]
pub fn sync() {
    // SAFETY: this touches no memory by itself.
    unsafe { asm!("bar.warp.sync -1;") }
}

/// The largest `value` of any lane, in every lane. Needs sm_80.
#[inline(always)]
pub fn largest(value: u32) -> u32 {
    let largest;
    // SAFETY: this touches no memory.
    unsafe { asm!("redux.sync.max.u32 {}, {}, -1;", out(reg32) largest, in(reg32) value) };
    largest
}

/// Every bit that any lane's `value` has, in every lane. Needs sm_80.
#[inline(always)]
pub fn joined(value: u32) -> u32 {
    let joined;
    // SAFETY: this touches no memory.
    unsafe { asm!("redux.sync.or.b32 {}, {}, -1;", out(reg32) joined, in(reg32) value) };
    joined
}

/// A `condition` that is the same in every lane, in a form that tells ptxas so. Code that it guards
/// can then keep using the warp's uniform registers.
#[inline(always)]
pub fn agreed(condition: bool) -> bool {
    read_lane(condition.into(), 0) != 0
}

/// True in one lane, which is the same each time. ptxas then knows that what it guards can use the
/// warp's uniform registers. Needs sm_90.
#[inline(always)]
pub fn elect() -> bool {
    let is_elected: u32;
    // SAFETY: this touches no memory.
    unsafe {
        asm!(
            "{{ .reg .pred elected; elect.sync _|elected, 0xffffffff; selp.u32 {}, 1, 0, elected; }}",
            out(reg32) is_elected,
        );
    }
    is_elected != 0
}
