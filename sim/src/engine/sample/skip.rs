//! Shortens a warp's long loops. Its counters jump to the middle of the loop, a few trips run there
//! and stand for all, and the counters jump again to near the end.

use crate::engine::warp::Registers;
use crate::lanes::{Lanes, each};
use crate::program::loops::Loop;
use crate::program::{Compare, Op, Program, Test, rows};

/// The trips that show how a loop's registers move: the last is the first at which it can jump.
const LOOKS: u64 = 3;
/// The trips left to run after the last jump.
const TAIL: u64 = 2;
const LONGEST_WINDOW: u64 = 128;
/// A loop that its data may end runs this many trips first, and skips at most `BOLDNESS` times what
/// it has run, until it has run `PROVEN_TRIPS`.
const CAUTIOUS_TRIPS: u64 = 256;
const BOLDNESS: u64 = 32;
const PROVEN_TRIPS: u64 = 1 << 13;

/// A loop that a warp is in.
struct Visit {
    which: usize,
    calls: usize,
    /// Trips begun before this one, with those skipped.
    trips: u64,
    /// What an instruction just outside the loop stands for, and one in it.
    weights: [f64; 2],
    /// The trip of the next jump, or of the next try.
    next: u64,
    /// The trips that the second jump will skip, while the first's window runs.
    rest: Option<u64>,
    /// For each counter and then each bound's gap, its value at the last look and its step.
    moves: Vec<[[i128; 32]; 2]>,
    /// The trip at which it is likely to end.
    end: Option<u64>,
}

/// What the warps of a block skip by. They must agree, or their barriers would not.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub program: &'a Program,
    pub loops: &'a [Loop],
    /// About how many instructions a warp runs between the two jumps; `None` never to skip.
    pub window: Option<f64>,
    /// Warps do not wait for each other's pipelines.
    pub is_loose: bool,
}

#[derive(Default)]
pub(super) struct Skipper {
    visits: Vec<Visit>,
    pub has_skipped: bool,
}

impl Skipper {
    /// Notes that `lanes` have come to `pc`. Returns how many executions this one stands for.
    #[inline]
    pub fn arrive(
        &mut self,
        rules: Rules,
        pc: usize,
        calls: usize,
        registers: &mut Registers,
        lanes: Lanes,
    ) -> f64 {
        let Rules { program, loops, .. } = rules;
        let has_left = |it: &mut Visit| {
            calls < it.calls || calls == it.calls && !loops[it.which].holds(program, pc)
        };
        while self.visits.pop_if(has_left).is_some() {}
        if program.code[pc].latch != program.code[pc].rank {
            self.begin_trip(
                rules,
                loops.partition_point(|it| it.header < pc),
                calls,
                registers,
                lanes,
            );
        }
        self.weight()
    }

    fn weight(&self) -> f64 {
        self.visits.last().map_or(1.0, |visit| visit.weights[1])
    }

    pub fn innermost(&self) -> Option<usize> {
        self.visits.last().map(|visit| visit.which)
    }

    /// How many times its work so far the warp is likely to do, by its outermost loop with a known
    /// end, and whether no other loop lies round that. One that does must be on its first trip.
    pub fn outlook(&self) -> Option<(f64, bool)> {
        let at = self.visits.iter().position(|it| it.end.is_some() || it.trips > 0)?;
        let Visit { end, trips, .. } = self.visits[at];
        Some(((end? as f64 / trips as f64).max(1.0), at == 0))
    }

    fn begin_trip(
        &mut self,
        rules: Rules,
        which: usize,
        calls: usize,
        registers: &mut Registers,
        lanes: Lanes,
    ) {
        let (own, weights) = (&rules.loops[which], [self.weight(); 2]);
        let window = window(own, rules.window.unwrap_or(0.0));
        let Some(visit) =
            self.visits.last_mut().filter(|it| (it.which, it.calls) == (which, calls))
        else {
            let next = if own.bounds.is_empty() { u64::MAX } else { LOOKS.max(window / 4) };
            let (rest, moves, end) = Default::default();
            return self.visits.push(Visit {
                which,
                calls,
                trips: 0,
                weights,
                next,
                rest,
                moves,
                end,
            });
        };
        visit.trips += 1;
        if own.is_wait {
            visit.weights[1] = 0.0;
        } else if let Some(rest) = visit.rest.take_if(|_| visit.trips == visit.next) {
            visit.jump(own, rest, registers, lanes);
            (visit.weights[1], visit.next) = (visit.weights[0], visit.trips + TAIL + 1 + LOOKS);
        } else if visit.rest.is_none() && visit.trips + LOOKS > visit.next {
            let is_steady = visit.look(rules.program, own, registers, lanes);
            let left = visit.trips_left(rules.program, own, lanes);
            if visit.trips + 1 >= visit.next {
                visit.end =
                    left.filter(|_| !own.may_break).map(|left| visit.trips.saturating_add(left));
            }
            if visit.trips < visit.next {
                return;
            }
            let left = left.filter(|_| is_steady).unwrap_or(0);
            let is_safe = !own.may_break
                || visit.trips >= PROVEN_TRIPS
                || visit.trips >= CAUTIOUS_TRIPS && left <= BOLDNESS * visit.trips;
            if left < 2 * window + TAIL + LOOKS {
                visit.next += (left + TAIL + LOOKS).max(visit.trips / 2);
            } else if !is_safe || own.is_in_step && !rules.is_loose || rules.window.is_none() {
                visit.next *= 2;
            } else {
                let skipped = left - window - TAIL;
                // A window that starts at a multiple of its length meets whole sectors.
                let first =
                    ((visit.trips + skipped / 2) / window * window).saturating_sub(visit.trips);
                visit.jump(own, first, registers, lanes);
                visit.weights[1] *= (skipped + window) as f64 / window as f64;
                (visit.next, visit.rest) = (visit.trips + window, Some(skipped - first));
                self.has_skipped = true;
            }
        }
    }
}

/// The trips that stand for a long loop.
fn window(own: &Loop, instructions: f64) -> u64 {
    let least = if own.size < 128.0 { 8 } else { 2 };
    ((instructions / own.size) as u64).next_power_of_two().clamp(least, LONGEST_WINDOW)
}

fn comparison(program: &Program, pc: usize) -> &Compare {
    let Op::Compare(compare) = &program.code[pc].op else {
        unreachable!("a bound is a comparison")
    };
    compare
}

impl Visit {
    /// Returns whether every bound's gap has moved as it did before.
    fn look(&mut self, program: &Program, own: &Loop, registers: &Registers, lanes: Lanes) -> bool {
        self.moves.resize(own.counters.len() + own.bounds.len(), [[0; 32]; 2]);
        let (counters, gaps) = self.moves.split_at_mut(own.counters.len());
        let is_last = self.trips == self.next;
        let note =
            |[values, steps]: &mut [[i128; 32]; 2], bits: u32, value: &dyn Fn(usize) -> i128| {
                each(lanes).fold(true, |is_steady, lane| {
                    let step = (value(lane) - values[lane]) << (128 - bits) >> (128 - bits);
                    let is_same = step == steps[lane];
                    // A counter that moves unevenly stays where it is.
                    (values[lane], steps[lane]) =
                        (value(lane), if is_same || !is_last { step } else { 0 });
                    is_steady && is_same
                })
            };
        for (moves, &counter) in counters.iter_mut().zip(&own.counters) {
            let bits = if counter.high == rows::SINK { 32 } else { 64 };
            note(moves, bits, &|lane| registers.get(counter, lane).into());
        }
        gaps.iter_mut().zip(&own.bounds).fold(true, |is_steady, (moves, &pc)| {
            let Compare { test, inputs, .. } = comparison(program, pc);
            let side = |at: usize, lane| match (test, registers.get(inputs[at], lane)) {
                (Test::Signed(_), bits) => i128::from(bits as i32),
                (Test::Unsigned(_), bits) => (bits as u32).into(),
                (Test::SignedWide(_), bits) => (bits as i64).into(),
                (_, bits) => bits.into(),
            };
            note(moves, width(test), &|lane| side(0, lane) - side(1, lane)) && is_steady
        })
    }

    /// Until the first lane meets a bound.
    fn trips_left(&self, program: &Program, own: &Loop, lanes: Lanes) -> Option<u64> {
        let gaps = self.moves[own.counters.len()..].iter().zip(&own.bounds);
        let each_lane = gaps.flat_map(|([gaps, steps], &pc)| {
            let test = &comparison(program, pc).test;
            let wraps = matches!(test, Test::Signed(it) | Test::Unsigned(it) | Test::SignedWide(it) | Test::UnsignedWide(it) if it.less == it.greater);
            each(lanes).filter(|&lane| steps[lane] != 0).filter_map(move |lane| {
                let distance = -gaps[lane] * steps[lane].signum();
                let distance = if wraps { distance.rem_euclid(1 << width(test)) } else { distance };
                u64::try_from(distance).ok().map(|it| it / steps[lane].unsigned_abs() as u64)
            })
        });
        each_lane.min().map(|left| left.min(1 << 62))
    }

    fn jump(&mut self, own: &Loop, trips: u64, registers: &mut Registers, lanes: Lanes) {
        for (&counter, [_, steps]) in own.counters.iter().zip(&self.moves) {
            for lane in each(lanes) {
                let moved = (steps[lane] as u64).wrapping_mul(trips);
                registers.set_lane(counter, lane, registers.get(counter, lane).wrapping_add(moved));
            }
        }
        self.trips = self.trips.saturating_add(trips).min(1 << 62);
    }
}

fn width(test: &Test) -> u32 {
    if matches!(test, Test::Signed(_) | Test::Unsigned(_)) { 32 } else { 64 }
}
