//! Which terms a stage takes, so that products of integers are exact.
//!
//! Below 2²⁴, the usual three lack something in two cases. Factors that are both over 2¹¹ need lo·lo.
//! And halves lose the last of 24 bits, but then the other factor is ±1. If that operand has no low
//! halves, the last bits take the place of the term that is zero.
//!
//! The splitter offers what a stage of B allows, and each multiplier chooses by its own rows of A. So
//! that other data pays little, both judge by a task's first stage whether last bits are likely. Those
//! that come unforeseen are [strays](super::strays).

use super::layout::splitters;
use crate::halves::is_fractional;
use crate::halves::tf32::Marks;
use crate::ptx::hopper::WARPGROUP;
use crate::ptx::warp;
use crate::ptx::{Team, fresh_thread_id};

/// The terms besides hi·hi. A warp of the splitter offers them by these bits, among its [`Marks`].
#[derive(Clone, Copy, PartialEq, Eq, core::marker::ConstParamTy)]
#[repr(u32)]
pub enum Terms {
    /// lo·hi and hi·lo.
    Usual = 0,
    /// Those and lo·lo. Added by itself, the other terms' sum could pass 2²⁴.
    WithLows = 1 << 25,
    /// lo·hi, and A's last bits times hi.
    LastBitsOfA = 1 << 26,
    /// hi·lo, and hi times B's last bits. The offer includes lo·lo.
    LastBitsOfB = 1 << 27,
}

/// The marks of one of the splitter's warps. Between them, a multiplier's lanes have each warp's.
#[derive(Clone, Copy)]
pub struct Offers(pub Marks);

impl Offers {
    #[inline(always)]
    fn any_has(self, terms: Terms) -> bool {
        warp::any(self.0.has(terms as u32))
    }

    #[inline(always)]
    fn all_have(self, terms: Terms) -> bool {
        !warp::any(!self.0.has(terms as u32))
    }
}

/// Integers that have any of these bits are over 2²⁰, so others near them may well have 24.
const NEARLY_FULL: u32 = 0b1111;
/// Marks a [`Kind`] that is judged again whenever it weighs an offer. No offer has this bit.
const MAY_CHANGE: u32 = Marks::PRESENT;

/// What a multiplier's values of A are known to be.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(u32)]
pub enum Kind {
    #[default]
    Unknown = Self::Full as u32 | MAY_CHANGE,
    /// They had no low halves.
    Short = Self::Long as u32 | MAY_CHANGE,
    /// They have, and may be integers,
    Long = Terms::WithLows as u32 | Terms::LastBitsOfB as u32,
    /// even of about 24 bits.
    Full = Self::Long as u32 | Terms::LastBitsOfA as u32,
    Fractional = 0,
}

impl Kind {
    /// Each kind's bits are the terms that it may take.
    #[inline(always)]
    pub fn would_weigh(self, offers: Offers) -> bool {
        offers.0.has(self as u32)
    }

    /// A whole warpgroup calls this, each thread with a `sample` of its values and all their `bits`.
    #[inline(always)]
    pub fn choose(&mut self, offers: Offers, sample: f32, bits: u32) -> Terms {
        if *self as u32 & MAY_CHANGE != 0 {
            let team = Team { barrier: 1 + fresh_thread_id() / WARPGROUP, threads: WARPGROUP };
            *self = if !in_any(team, Marks(bits).has(Marks::LONG)) {
                Self::Short
            } else if in_any(team, is_fractional(sample) | is_fractional(f32::from_bits(bits))) {
                Self::Fractional
            } else if in_any(team, Marks(bits).has(NEARLY_FULL)) {
                Self::Full
            } else {
                Self::Long
            };
        }
        let is_long = (*self == Self::Long) | (*self == Self::Full);
        match self.with_last_bits(offers) {
            [true, _] => Terms::LastBitsOfA,
            [_, true] => Terms::LastBitsOfB,
            _ if is_long & warp::any(Self::Long.would_weigh(offers)) => Terms::WithLows,
            _ => Terms::Usual,
        }
    }

    /// Whether a stage takes A's last bits, and B's. If a task's last stage does, then all did.
    #[inline(always)]
    pub fn with_last_bits(self, offers: Offers) -> [bool; 2] {
        [
            (self == Self::Full) & offers.all_have(Terms::LastBitsOfA),
            (self == Self::Short) & offers.any_has(Terms::LastBitsOfB),
        ]
    }
}

/// Its threads that have any column.
#[inline(always)]
pub fn splitter<const COLS: u32>() -> Team {
    Team { barrier: 3, threads: splitters(COLS) }
}

/// Whether a task's first stage of B is of integers that have up to 24 bits, and some nearly all. The
/// whole splitter calls this, each thread with its `values` and their `marks`.
#[inline(always)]
pub fn has_last_bits<const COLS: u32>(values: &[f32], marks: Marks) -> bool {
    let peak = || (0..values.len()).fold(0.0, |peak, i| values[i].abs().max(peak));
    !in_any(splitter::<COLS>(), marks.has(Marks::FRACTIONAL))
        && in_any(splitter::<COLS>(), marks.has(NEARLY_FULL))
        && !in_any(splitter::<COLS>(), peak() > (1 << 24) as f32)
}

#[inline(always)]
fn in_any(team: Team, vote: bool) -> bool {
    warp::agreed(team.any(vote))
}
