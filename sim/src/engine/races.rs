//! Judges accesses that conflict with nothing to order them: harmless, risky or wrong.

use std::collections::HashMap;

use super::Run;
use super::findings::{Verdict, triple};
use super::geometry::coordinates;
use super::request::{Actor, Request, SHARED_HIGH, Words};
use super::turn::Turn;
use crate::FindingKind;
use crate::lanes::{Lanes, Row, each, has};
use crate::program::{AtomicKind, Op, Strength, Value};
use crate::race::{Cell, Stamp};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hazard {
    Unordered,
    /// Two strong accesses, one of whose scopes leaves out the other's block.
    NarrowScope,
    /// The writer released, and the reader saw its flag but has no fence.
    Unacquired,
    Volatile,
    /// The same, where each thread writes back what it made of the value.
    LostUpdate,
    /// Two blocks store the same value, or two threads do that loaded it from different places.
    SameValue,
    /// A plain read of what atomics update, of a kind that tolerates a stale value.
    Guess,
    /// A plain test of a flag that any thread may then set.
    TestAndSet,
}

impl Hazard {
    /// A race with a read does harm only through the value that was read.
    fn verdict(self, concerns_a_read: bool) -> Verdict {
        match self {
            Self::LostUpdate => Verdict::Bug,
            Self::Unordered if concerns_a_read => Verdict::BugIfUsed,
            Self::Unordered | Self::NarrowScope => Verdict::Bug,
            Self::Unacquired => Verdict::WarningIfUsed(
                "this works unless the read is moved up or finds a stale line in its \
                 multiprocessor's cache, so put a fence after the flag is read",
            ),
            Self::Volatile => Verdict::WarningIfUsed(
                "`volatile` orders nothing, so this works only while the threads happen to run in \
                 step, which even a warp's need not",
            ),
            Self::SameValue => Verdict::Warning(
                "both store the same value, which works until other data makes them differ",
            ),
            Self::Guess => Verdict::Guess(
                "this works as a guess that an atomic then checks, but not if the compiler moves \
                 the read out of a loop or the guess is taken as the result",
            ),
            Self::TestAndSet => Verdict::Guess(
                "all store the same value, so this works unless only one thread may pass the test",
            ),
        }
    }
}

/// Stores that repeated the value of an unordered one. Shadow memory keeps only the last of them,
/// but a read may follow any.
#[derive(Default)]
pub(super) struct Echoes {
    earlier: HashMap<(Stamp, Cell), Stamp>,
    /// What [`Program::pointers_behind`](crate::program::Program::pointers_behind) said of stores.
    pointers: HashMap<usize, Vec<Value>>,
    /// The last of them at each location, and a hash of those pointers' values.
    origins: HashMap<Cell, (Stamp, u64)>,
}

impl Echoes {
    const MOST: usize = 1 << 16;

    fn insert(&mut self, store: Stamp, at: Cell, earlier: Stamp) {
        if self.earlier.len() == Self::MOST {
            self.earlier.clear();
            self.origins.clear();
        }
        self.earlier.insert((store, Cell(at.0 / 16)), earlier);
    }

    fn of(&self, store: Stamp, at: Cell) -> impl Iterator<Item = Stamp> {
        let earlier = move |&store: &Stamp| self.earlier.get(&(store, Cell(at.0 / 16))).copied();
        std::iter::successors(earlier(&store), earlier).take(2048)
    }
}

/// The pieces of a store that find their own bytes in place, from before or from a lower piece.
pub(super) fn repeats(bytes: &[u8], offsets: &Row, lanes: Lanes, width: u32, new: &Words) -> Lanes {
    let stored = |piece: usize| {
        new.iter().flat_map(move |row| row[piece].to_le_bytes()).take(width as usize)
    };
    let is_repeat = |&piece: &usize| {
        let lower = (0..piece).rfind(|&it| has(lanes, it) && offsets[it] == offsets[piece]);
        match lower {
            Some(lower) => stored(piece).eq(stored(lower)),
            None => stored(piece).zip(&bytes[offsets[piece] as usize..]).all(|(a, &b)| a == b),
        }
    };
    each(lanes).filter(is_repeat).fold(0, |all, piece| all | 1 << piece)
}

impl Run<'_> {
    fn is_asynchronous(&self, stamp: Stamp) -> bool {
        stamp.time == Stamp::PENDING || stamp.agent() >= self.geometry.warpgroup_agent(0)
    }

    pub(super) fn describe_rival(&self, rival: Stamp) -> String {
        let verb = if rival.writes() { "write" } else { "read" };
        let (block, location) =
            (triple(self.geometry.block_index(rival.block())), self.location(rival.pc()));
        if self.is_asynchronous(rival) {
            return format!("an asynchronous {verb} for block {block} at {location}");
        }
        let thread = triple(coordinates(rival.agent(), self.geometry.block));
        format!("a {verb} by block {block}, thread {thread}, at {location}")
    }
}

impl Turn<'_, '_> {
    /// Takes each piece's rivals, in order of piece. `repeats` are the pieces that change nothing.
    #[cold]
    pub fn judge(
        &mut self,
        request: &Request,
        actor: Actor,
        rivals: &[(usize, Stamp)],
        repeats: Lanes,
    ) {
        self.run.work += 32 * rivals.len() as u64;
        let (mut echoes, mut counted) = (0, 0);
        for &(piece, rival) in rivals {
            let (own, address) = (self.stamp(actor, piece), request.address(piece));
            let is_echo = has(repeats, piece) && rival.writes();
            let hazard = if is_echo && rival.strength() <= Strength::Volatile {
                echoes |= 1 << piece;
                self.run.echoes.insert(own, self.cell(address), rival);
                let is_ordered = self.viewpoint().assumes(rival);
                let is_chance =
                    own.block() != rival.block() || self.is_coincidence(own, rival, address);
                (is_chance && !is_ordered).then_some(Hazard::SameValue)
            } else if has(echoes, piece) && !rival.writes() && rival.strength() == Strength::Plain {
                // That read followed the store which this one repeats, or it has been judged.
                None
            } else {
                self.hazard(own, actor.lane(piece), rival, address)
            };
            if let Some(hazard) = hazard {
                let count = u32::from(!has(counted, piece));
                counted |= 1 << piece;
                self.report_race(request, actor, piece, (rival, hazard), count);
            }
        }
    }

    /// Whether two threads of a block store equal values that they loaded from different places.
    /// Another warp's registers are out of reach, so it goes by the last store that was a repeat.
    fn is_coincidence(&mut self, own: Stamp, rival: Stamp, address: u64) -> bool {
        let (cell, program) = (self.cell(address), self.run.program);
        let Echoes { pointers, origins, .. } = &mut self.run.echoes;
        let pointers =
            pointers.entry(own.pc()).or_insert_with(|| program.pointers_behind(own.pc()));
        if pointers.is_empty() || own.pc() != rival.pc() {
            return false;
        }
        let origin = |stamp: Stamp| {
            let values =
                pointers.iter().map(|&it| self.warp.registers.get(it, stamp.agent() as usize % 32));
            values.fold(0, |all: u64, value| all.rotate_left(7) ^ value)
        };
        let (ours, last) = (origin(own), origins.insert(cell, (own, origin(own))));
        let is_same_request = own.agent() / 32 == rival.agent() / 32 && own.time == rival.time;
        let theirs = is_same_request
            .then(|| origin(rival))
            .or(last.filter(|it| it.0 == rival).map(|it| it.1));
        theirs.is_some_and(|theirs| theirs != ours)
    }

    fn hazard(&mut self, own: Stamp, lane: usize, rival: Stamp, address: u64) -> Option<Hazard> {
        let (view, weaker) = (self.viewpoint(), own.strength().min(rival.strength()));
        let follows = |store: Stamp| view.precedes(store, lane) || view.assumes(store);
        if view.assumes(rival) {
            let can_be_stale = own.strength() == Strength::Plain && !own.writes();
            return (can_be_stale && (address >> 32) as u32 != SHARED_HIGH)
                .then_some(Hazard::Unacquired);
        }
        if !own.writes() && self.run.echoes.of(rival, self.cell(address)).any(follows) {
            return None;
        }
        let strengths = [own.strength(), rival.strength()];
        let (program, [read, write]) = (
            self.run.program,
            if own.writes() { [rival, own] } else { [own, rival] }.map(Stamp::pc),
        );
        if weaker != Strength::Plain {
            let size = self.run.geometry.cluster_blocks;
            let are_peers = own.block() / size == rival.block() / size;
            return match strengths {
                [Strength::Volatile, Strength::Volatile] => {
                    let loses = || program.is_update(read, write) && !program.could_lock();
                    let is_lost = *self.run.pairs.entry((read, write)).or_insert_with(loses);
                    Some(if is_lost { Hazard::LostUpdate } else { Hazard::Volatile })
                }
                _ if are_peers && !strengths.contains(&Strength::Block) => None,
                _ => Some(Hazard::NarrowScope),
            };
        }
        if own.writes() == rival.writes() {
            return Some(Hazard::Unordered);
        }
        let is_test = || program.is_test_and_set(read, write) && !program.counts_on_passing(read);
        Some(match &program.code[write].op {
            Op::Atomic(atomic)
                if matches!(atomic.kind, AtomicKind::CompareAndSwap | AtomicKind::Monotonic) =>
            {
                Hazard::Guess
            }
            _ if *self.run.pairs.entry((read, write)).or_insert_with(is_test) => Hazard::TestAndSet,
            _ => Hazard::Unordered,
        })
    }

    fn report_race(
        &mut self,
        request: &Request,
        actor: Actor,
        piece: usize,
        (rival, hazard): (Stamp, Hazard),
        count: u32,
    ) {
        let (address, writes) = (request.address(piece), actor.effect.writes);
        let is_unawaited = self.run.is_asynchronous(rival);
        let overtakes = writes && !rival.writes() && !is_unawaited;
        let kind =
            if is_unawaited && !writes { FindingKind::Uninitialised } else { FindingKind::Race };
        let (verdict, place) =
            (hazard.verdict(!writes || overtakes), self.place(actor.lane(piece)));
        let position = self.run.record(kind, verdict, place, Some(address), count, |run| {
            let (access, rival) =
                (run.describe_access(request, actor, piece), run.describe_rival(rival));
            match hazard {
                _ if is_unawaited => format!("{access}, comes before the wait for {rival}"),
                Hazard::NarrowScope => {
                    format!("{access}, races with {rival}; the scope of one leaves out the other")
                }
                Hazard::LostUpdate => {
                    format!("{access}, races with {rival}; `volatile` makes no update atomic")
                }
                Hazard::Unacquired => format!("{access}, does not acquire {rival}"),
                _ => format!("{access}, races with {rival}; no barrier orders them"),
            }
        });
        if overtakes {
            let is_own = !actor.is_pending && actor.agent.is_none();
            self.run.findings.overtake(position, is_own.then(|| self.array(address)));
            self.contest(position, request, actor, piece);
        } else if !writes {
            self.doubt_piece(position, piece, 0..4);
        }
    }
}
