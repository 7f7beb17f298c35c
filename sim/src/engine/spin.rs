//! Tells a loop that polls in vain from one that is getting somewhere.
//!
//! While nothing else changes, a loop that comes back to a poll with the same values in every
//! register that steers it will do so for ever. A count of its tries does not steer it.

use super::paths::{State, Watch};
use super::turn::{Flow, Turn};
use crate::program::rows;

/// Watching is slow, so it is done for this many polls at a time, ever further apart.
const BURST: u64 = 24;
const FIRST_WATCHED_POLL: u64 = 4;
/// The work of a poll, which ends a turn.
const POLL_WORK: u64 = 64;

impl Turn<'_, '_> {
    pub fn poll(&mut self) -> Flow {
        let (program, spin) = (self.run.program, &mut self.warp.spin);
        if spin.changes != self.run.changes {
            (spin.changes, spin.polls, spin.watch) = (self.run.changes, 0, None);
        }
        (spin.polls, spin.pc) = (spin.polls + 1, self.pc);
        self.run.work += POLL_WORK;
        spin.watch.take_if(|watch| watch.end == spin.polls);
        if let Some(watch) = &mut spin.watch {
            let has_grown = watch.known != watch.executed.len();
            if has_grown {
                let has_effect = |pc: usize| !program.code[pc].op.is_arithmetic();
                let slice = program.slice(watch.executed.iter().copied(), has_effect);
                watch.steering = slice.into_iter().chain([rows::CARRY]).collect();
                watch.known = watch.executed.len();
                self.run.work += 16 * watch.known as u64;
            }
            let (path, state) =
                (self.warp.paths.current(), self.warp.registers.fingerprint(&watch.steering));
            let snapshot = Some((self.pc, path.lanes, state));
            self.run.work += watch.steering.len() as u64;
            if has_grown {
                watch.snapshot = snapshot;
            } else if watch.snapshot == snapshot {
                path.state = State::Stuck(self.run.changes);
                (spin.polls, spin.watch) = (0, None);
            }
        } else if spin.polls >= FIRST_WATCHED_POLL && spin.polls.is_power_of_two() {
            spin.watch = Some(Watch { end: spin.polls + BURST, ..Watch::default() });
        }
        Flow::Yield
    }
}
