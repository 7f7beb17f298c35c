//! Tokens in shared memory, as a multiplier meets them.

use crate::attention::{Note, Tiling};
use crate::pipeline::Turn;
use crate::ptx::{pinned, shared};
use cuda_std::thread;

/// Bits for each seat's sight in a label.
pub const SIGHT_BITS: u32 = 2;

/// The tokens that a block owns for a while.
#[derive(Clone, Copy)]
pub struct Task {
    pub head: u32,
    pub first: u32,
    pub sequence: u32,
    pub key_head: u32,
}

impl Task {
    #[inline(always)]
    pub fn to_words(self) -> [u32; 4] {
        [self.head, self.first, self.sequence, self.key_head]
    }

    #[inline(always)]
    pub fn from_words([head, first, sequence, key_head]: [u32; 4]) -> Self {
        Self { head, first, sequence, key_head }
    }
}

/// Which tokens a step has, and what each seat needs of them.
#[derive(Clone, Copy)]
pub struct Label {
    pub head: u32,
    pub token: u32,
    pub sights: u32,
}

/// One operand of a step: its halves, and then its notes.
#[derive(Clone, Copy)]
pub struct Place<const T: Tiling> {
    pub address: u32,
    /// If it is a place in the ring.
    pub turn: Option<Turn>,
}

impl<const T: Tiling> Place<T> {
    #[inline(always)]
    pub fn await_contents(self) {
        if let Some(turn) = self.turn {
            turn.await_contents();
        }
    }

    #[inline(always)]
    pub fn leave(self) {
        if let Some(turn) = self.turn {
            turn.leave();
        }
    }

    #[inline(always)]
    pub fn notes(self) -> u32 {
        self.address + T.step * T.width * 4
    }

    /// Calls `visit` with the index of each of a thread's `N` scores, and a note on its column.
    ///
    /// # Safety
    /// The operand has come.
    #[inline(always)]
    pub unsafe fn for_each_note<const N: usize>(
        self,
        note: Note,
        mut visit: impl FnMut(usize, f32),
    ) {
        let first = self.notes() + pinned(Note::UNIT.of(thread::thread_idx_x() % 4 * 2));
        for octet in 0..N / 4 {
            // SAFETY: the caller's promise.
            let pair = unsafe { shared::load2!(first + note.of(8 * octet as u32)) };
            for i in 4 * octet..4 * octet + 4 {
                visit(i, pair[i % 2]);
            }
        }
    }
}

/// Some streamed tokens.
pub struct Step<const T: Tiling> {
    pub first: Place<T>,
    pub second: Place<T>,
    pub head: u32,
    pub token: u32,
    pub sight: u32,
}

impl<const T: Tiling> Step<T> {
    #[inline(always)]
    pub fn new(
        [first, second]: [Place<T>; 2],
        Label { head, token, sights }: Label,
        seat: u32,
    ) -> Self {
        Self {
            first,
            second,
            head,
            token,
            sight: (sights >> (seat * SIGHT_BITS)) % (1 << SIGHT_BITS),
        }
    }
}
