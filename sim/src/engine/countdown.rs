//! Tells a long run from one that will never end, by whether a loop's counter nears its bound.
//!
//! Instructions differ a hundredfold in what they cost to simulate, and many blocks may run at
//! once, so the step limit alone could take minutes to reach.

use super::Run;
use super::warp::{Registers, Warp};
use crate::lanes::each;
use crate::program::{Compare, Op, Test};

/// Samples in a row without progress that end a launch.
pub(super) const PATIENCE: u64 = 160;
/// A gap is closing if it has fallen this often and not risen, too often for chance.
const MANY_FALLS: u32 = 11;
/// Two falls will do if it has not risen for this many samples.
const LONG_CALM: u32 = 100;

/// How many times the step limit a loop may take that keeps nearing its bound.
const HORIZON: f64 = 100.0;

/// The distance between the sides of one comparison, summed over a cluster, since it last rose.
#[derive(Clone, Copy, Default)]
struct Gap {
    first: f64,
    latest: f64,
    /// The cluster's steps at the first.
    start: u64,
    samples: u32,
    falls: u32,
}

/// By instruction, for the comparisons in loops.
#[derive(Default)]
pub(super) struct Countdown(Vec<Gap>);

impl Countdown {
    /// Returns whether a gap is closing fast enough to close within the horizon.
    pub fn sample(&mut self, run: &Run, warps: &[Warp], steps: u64) -> bool {
        let comparisons = run.program.code.iter().filter_map(|instruction| match &instruction.op {
            Op::Compare(compare) if instruction.depth > 0 => Some(compare),
            _ => None,
        });
        self.0.resize(comparisons.clone().count(), Gap::default());
        let mut is_closing = false;
        for (gap, compare) in self.0.iter_mut().zip(comparisons) {
            let now: f64 = warps.iter().map(|warp| distance(&warp.registers, compare)).sum();
            if now > gap.latest {
                *gap = Gap { first: now, latest: now, start: steps, samples: 0, falls: 0 };
            }
            let has_fallen = now < gap.latest;
            (gap.latest, gap.samples) = (now, gap.samples + 1);
            gap.falls += u32::from(has_fallen);
            let to_go = (steps - gap.start) as f64 * now / (gap.first - now);
            is_closing |= has_fallen
                && gap.falls >= if gap.samples < LONG_CALM { MANY_FALLS } else { 2 }
                && steps as f64 + to_go <= HORIZON * run.options.step_limit as f64;
        }
        is_closing
    }
}

fn distance(registers: &Registers, compare: &Compare) -> f64 {
    let of_lane = |lane| {
        let [a, b] = compare.inputs.map(|value| registers.get(value, lane));
        match compare.test {
            Test::Float(_) => (f32::from_bits(a as u32) - f32::from_bits(b as u32)).into(),
            Test::Signed(_) | Test::Unsigned(_) => (a.wrapping_sub(b) as i32).into(),
            _ => a.wrapping_sub(b) as i64 as f64,
        }
    };
    each(registers.live).map(of_lane).filter(|it: &f64| it.is_finite()).map(f64::abs).sum()
}
