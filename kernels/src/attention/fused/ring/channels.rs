//! The buffers through which a block's warps hand work on, and their labels.

use crate::attention::Tiling;
use crate::attention::fused::places::{Label, Place, Task};
use crate::pipeline::{Cursor, Signals, Turn};
use crate::ptx::hopper::WARPGROUP;
use crate::ptx::mbarrier::Barrier;
use crate::ptx::shared;
use crate::ptx::warp::{self, LANES};
use cuda_std::thread;

/// Bytes of a buffer's signals, and then its label.
const CONTROL: u32 = Signals::BYTES + 16;
/// The label that says that no task is left.
const END: [u32; 4] = [u32::MAX; 4];

/// A warp's way round the rings.
pub struct Channels<const T: Tiling> {
    desk: Cursor,
    own: Cursor,
    stream: Cursor,
}

impl<const T: Tiling> Channels<T> {
    /// The buffer in which the streamer gets its task, which is only a label.
    const DESK: u32 = T.own_places + T.places();

    /// # Safety
    /// The whole block calls this, once, and its dynamic shared memory has no other use.
    #[inline(always)]
    pub unsafe fn open() -> Self {
        const { assert!((Self::DESK + 1) * CONTROL <= Tiling::CONTROL_BYTES) };
        let buffer = thread::thread_idx_x();
        if buffer <= Self::DESK {
            let readers = if buffer == Self::DESK { 1 } else { T.multipliers * WARPGROUP / LANES };
            Self::signals(buffer).init(1, readers);
            Barrier::publish_inits();
        }
        thread::sync_threads();
        Self { desk: Cursor::default(), own: Cursor::default(), stream: Cursor::default() }
    }

    #[inline(always)]
    fn signals(buffer: u32) -> Signals {
        // SAFETY: these bytes lie before the buffers, and `open` initialises them.
        unsafe { Signals::at(shared::dynamic() + buffer * CONTROL) }
    }

    /// The next turn in a ring of `places` buffers from number `first`, and its place.
    #[inline(always)]
    fn next(cursor: &mut Cursor, first: u32, places: u32) -> (u32, Turn) {
        let Cursor { place, parity } = *cursor;
        let place = if places == 1 { 0 } else { place };
        *cursor = Cursor { place, parity };
        cursor.advance(places);
        (place, Turn { signals: Self::signals(first + place), parity })
    }

    #[inline(always)]
    pub fn next_desk(&mut self) -> Turn {
        Self::next(&mut self.desk, Self::DESK, 1).1
    }

    /// The address of a task's first tile.
    #[inline(always)]
    pub fn next_own(&mut self) -> (u32, Turn) {
        let (place, turn) = Self::next(&mut self.own, 0, T.own_places);
        (shared::dynamic() + T.own_offset(place * T.multipliers), turn)
    }

    /// The address of one operand of a step.
    #[inline(always)]
    pub fn next_streamed(&mut self) -> (u32, Turn) {
        let (place, turn) = Self::next(&mut self.stream, T.own_places, const { T.places() });
        (shared::dynamic() + T.place_offset(place), turn)
    }

    #[inline(always)]
    pub fn place((address, turn): (u32, Turn)) -> Place<T> {
        Place { address, turn: Some(turn) }
    }
}

/// The address of a buffer's label.
#[inline(always)]
pub fn label(turn: Turn) -> u32 {
    turn.signals.full.address() + Signals::BYTES
}

/// Waits for room, and writes the label.
#[inline(always)]
fn send(turn: Turn, words: [u32; 4]) {
    turn.await_room();
    // SAFETY: the readers have left the buffer, and it has one writer.
    unsafe { shared::store4!(label(turn), words.map(f32::from_bits)) }
}

/// Waits for a buffer, and reads its label in a way that tells ptxas that the warp agrees.
#[inline(always)]
fn receive<const N: usize>(turn: Turn) -> [u32; N] {
    turn.await_contents();
    // SAFETY: it was written before the buffer was filled.
    let words = unsafe { shared::load4!(label(turn)) };
    core::array::from_fn(|i| warp::read_lane(words[i].to_bits(), 0))
}

#[inline(always)]
pub fn send_task(turn: Turn, task: Option<Task>) {
    send(turn, task.map_or(END, Task::to_words));
}

#[inline(always)]
pub fn receive_task(turn: Turn) -> Option<Task> {
    let words = receive(turn);
    (words[0] != END[0]).then_some(Task::from_words(words))
}

#[inline(always)]
pub fn send_step(turn: Turn, Label { head, token, sights }: Label, is_last: bool) {
    send(turn, [head, token, sights << 1 | u32::from(is_last), 0]);
}

/// Also says whether it is its task's last.
#[inline(always)]
pub fn receive_step(turn: Turn) -> (Label, bool) {
    let [head, token, flags] = receive(turn);
    (Label { head, token, sights: flags >> 1 }, flags & 1 != 0)
}
