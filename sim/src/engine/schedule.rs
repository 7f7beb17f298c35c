//! Hands clusters to multiprocessors in a shuffled order, and gives their warps turns.

use std::collections::HashMap;

use super::block::Cluster;
use super::countdown::{Countdown, PATIENCE};
use super::findings::Verdict;
use super::gates::Mbarrier;
use super::geometry::Place;
use super::parallel::Finished;
use super::paths::State;
use super::turn::Turn;
use super::warp::Warp;
use super::{Locations, Run, Step, Stop};
use crate::lanes::first;
use crate::random::Random;
use crate::{FindingKind, Placement, Progress, limits};

/// Steps between calls of the progress callback, and in the slice of a cluster that polls.
const INTERVAL: u64 = 1 << 20;

/// The most waiting clusters whose loops are sampled for progress.
const MOST_SAMPLED: usize = 16;

/// The most rows of registers, at 128 bytes each, for which a whole grid is let in at once.
const MOST_CROWDED_ROWS: u64 = 1 << 22;

/// The steps after which a trial ends once a block has finished, and those after which it must.
const TRIAL_STEPS: [u64; 2] = [1 << 15, 1 << 20];

/// A large grid is shuffled in runs of neighbours, which spares the host's caches. There are at
/// least this many, of at most this length.
const SHUFFLED_RUNS: u32 = 512;
const LONGEST_RUN: u32 = 256;

/// The steps after which a launch whose clusters have never waited is shared out among cores.
const SHARING_STEPS: u64 = 1 << 16;

const CROWDED: &str = "this works while the GPU has room for them all or starts blocks in order, and \
                       CUDA promises neither; a cooperative launch or an atomic ticket does";

#[derive(Default)]
struct Resident {
    cluster: Cluster,
    warps: Vec<Warp>,
    countdown: Countdown,
    /// Orders its warps in place of the scheduler's own, so that it runs alike on any core.
    random: Option<Random>,
}

/// A cluster that has been given multiprocessors.
struct Seat {
    number: u32,
    first_multiprocessor: u32,
    /// Where its blocks are in the schedule.
    placement: usize,
    /// Built when it first runs. Most clusters then run to their end, so few exist at once.
    resident: Option<Resident>,
    /// The launch's count of changes when it last could not go on.
    stalled_at: Option<u64>,
    /// The global locations that it has polled, and whether it may be worth running.
    polled: Locations,
    is_awake: bool,
    /// It is waiting on a flag. All others go first, as they may on a GPU, where a spinning block
    /// can fall far behind.
    is_spinning: bool,
    /// The slice, and its number to break ties.
    admitted_at: (u64, u32),
    /// The slice in which it last ran, or 0. Whichever has waited longest goes first.
    last_slice: u64,
}

enum Outcome {
    Finished,
    Stalled,
    Paused,
    GaveWay,
}

#[derive(Default)]
pub(super) struct Scheduler {
    random: Random,
    waiting: Vec<u32>,
    seats: Vec<Seat>,
    spare: Vec<Resident>,
    schedule: Vec<Placement>,
    blocks_done: u64,
    next_progress: u64,
    slices: u64,
    /// The launch's work when its progress was last sampled, and the samples since it made any.
    last_sample: u64,
    idle_samples: u64,
    /// A thread that could go on only because more blocks were let in than fit.
    crowded: Option<Place>,
    /// The launch's work when a cluster last finished.
    last_finish: u64,
    /// Once the launch has come far enough to be shared out: what other cores have done, if any.
    shared: Option<HashMap<u32, Finished>>,
}

impl Scheduler {
    pub fn new(run: &Run) -> Self {
        let mut random = Random(run.options.seed);
        let clusters = run.geometry.clusters;
        let length = (clusters / SHUFFLED_RUNS).clamp(1, LONGEST_RUN);
        let mut starts: Vec<u32> = (0..clusters).step_by(length as usize).collect();
        random.shuffle(&mut starts);
        let waiting =
            starts.into_iter().flat_map(|it| (it..clusters.min(it + length)).rev()).collect();
        Self { random, waiting, next_progress: INTERVAL, ..Self::default() }
    }

    pub fn into_schedule(mut self, steps: u64) -> Vec<Placement> {
        self.schedule.iter_mut().for_each(|block| block.finished = block.finished.min(steps));
        self.schedule
    }

    pub fn run(&mut self, run: &mut Run) -> Step {
        let groups = (run.options.multiprocessors / run.geometry.cluster_blocks).max(1);
        let mut room = groups * run.geometry.occupancy;
        let is_cooperative = run.program.is_cooperative() && run.geometry.fits_a_gpu();
        self.fill(run, if is_cooperative { run.geometry.clusters } else { groups }, groups);
        let mut favours_oldest = false;
        while !self.seats.is_empty() {
            // A multiprocessor takes more blocks, as far as they fit, only if some wait on others.
            let seated = self.seats.len() as u32;
            let has_room = !self.waiting.is_empty() && seated < room;
            let outcome = match self.choose(favours_oldest) {
                Some(at) => self.run_seat(run, at)?,
                None if has_room => Outcome::Paused,
                None if self.wake_all(run) => continue,
                None if !self.could_use_more_blocks() => {
                    return Err(self.deadlock(run));
                }
                // A real GPU is larger, and in practice starts blocks in order.
                None => {
                    self.crowded = self.waits(run).first().map(|&(place, _)| place);
                    self.waiting.sort_unstable_by(|a, b| b.cmp(a));
                    let warps = u64::from(run.geometry.clusters) * u64::from(run.geometry.warps);
                    let is_small = warps * u64::from(run.program.rows) <= MOST_CROWDED_ROWS;
                    let admits_all = run.geometry.fits_a_gpu() && is_small;
                    room = if admits_all { run.geometry.clusters } else { 2 * room };
                    self.fill(run, room, groups);
                    continue;
                }
            };
            let has_never_waited =
                self.slices * u64::from(run.geometry.cluster_blocks) == self.blocks_done;
            if self.shared.is_none() && run.steps >= SHARING_STEPS && has_never_waited {
                self.shared = Some(self.share_out(run).unwrap_or_default());
                run.keeps_footprint = run.options.footprint;
            }
            // Long runs take every other slice of the oldest, so it ends or meets its limit soon.
            favours_oldest = matches!(outcome, Outcome::Paused) && !favours_oldest;
            if matches!(outcome, Outcome::Paused) && has_room {
                self.fill(run, seated + 1, groups);
            }
        }
        if let Some(place) = self.crowded {
            run.record(FindingKind::Deadlock, Verdict::Warning(CROWDED), place, None, 1, |run| {
                let count = run.options.multiprocessors;
                format!("it waits for blocks that have no room to start on {count} multiprocessors")
            });
        }
        run.require_wait();
        Ok(())
    }

    fn share_out(&self, run: &mut Run) -> Option<HashMap<u32, Finished>> {
        let numbers =
            self.seats.iter().map(|it| it.number).chain(self.waiting.iter().rev().copied());
        (run.options.cores != 1).then_some(())?;
        run.share_out(&Vec::from_iter(numbers), || {
            let (mut alone, mut resident) = (Self::default(), Resident::default());
            move |run: &mut Run, number| {
                alone.restart_patience(run);
                resident.start(run, number, 0, true);
                matches!(alone.run_cluster(run, &mut resident), Ok(Outcome::Finished))
            }
        })
    }

    /// Blocks that have not started can end only a wait on global memory.
    fn could_use_more_blocks(&self) -> bool {
        self.crowded.is_none()
            && !self.waiting.is_empty()
            && self.seats.iter().all(|seat| seat.polled != 0)
    }

    /// A plain store wakes nobody, so before giving up all look again if anything has changed.
    fn wake_all(&mut self, run: &Run) -> bool {
        self.seats.iter_mut().for_each(|seat| seat.is_awake = seat.stalled_at != Some(run.changes));
        self.seats.iter().any(|seat| seat.is_awake)
    }

    /// A seat that can run.
    fn choose(&mut self, favours_oldest: bool) -> Option<usize> {
        let start = self.random.below(self.seats.len());
        let order = (start..self.seats.len()).chain(0..start);
        let mut ready = order.filter(|&at| self.seats[at].is_awake);
        match ready.next()? {
            at if favours_oldest => ready.chain([at]).min_by_key(|&at| self.seats[at].admitted_at),
            at if self.seats[at].last_slice == 0 => Some(at),
            at => ready
                .chain([at])
                .min_by_key(|&at| (self.seats[at].is_spinning, self.seats[at].last_slice)),
        }
    }

    /// Admits clusters until there are `seats`, on `groups` sets of multiprocessors in turn.
    fn fill(&mut self, run: &Run, seats: u32, groups: u32) {
        for seat in self.seats.len() as u32..seats {
            self.admit(run, seat % groups * run.geometry.cluster_blocks);
        }
    }

    fn admit(&mut self, run: &Run, first_multiprocessor: u32) {
        let Some(number) = self.waiting.pop() else { return };
        let (placement, size) = (self.schedule.len(), run.geometry.cluster_blocks);
        let placements = (0..size).map(|rank| Placement {
            block: run.geometry.block_index(number * size + rank),
            multiprocessor: (first_multiprocessor + rank) % run.options.multiprocessors,
            started: run.steps,
            finished: u64::MAX,
        });
        self.schedule.extend(placements.take(limits::SCHEDULE - placement));
        self.seats.push(Seat {
            number,
            first_multiprocessor,
            placement,
            resident: None,
            stalled_at: None,
            polled: 0,
            is_awake: true,
            is_spinning: false,
            admitted_at: (self.slices, number),
            last_slice: 0,
        });
    }

    fn run_seat(&mut self, run: &mut Run, at: usize) -> Step<Outcome> {
        let seat = &mut self.seats[at];
        if let Some(finished) = self.shared.as_mut().and_then(|all| all.remove(&seat.number)) {
            run.steps += finished.steps;
            run.output += &finished.output;
            self.slices += 1;
            self.vacate(run, at);
            return Ok(Outcome::Finished);
        }
        let mut resident = seat.resident.take().unwrap_or_else(|| {
            let mut resident = self.spare.pop().unwrap_or_default();
            resident.start(run, seat.number, seat.first_multiprocessor, self.shared.is_some());
            resident
        });
        let outcome = self.run_cluster(run, &mut resident)?;
        self.slices += 1;
        if run.signalled != 0 {
            self.seats
                .iter_mut()
                .for_each(|seat| seat.is_awake |= seat.polled & run.signalled != 0);
        }
        run.work += self.seats.len() as u64 / 4;
        if let Outcome::Finished = outcome {
            self.spare.push(resident);
            self.vacate(run, at);
        } else {
            let seat = &mut self.seats[at];
            seat.stalled_at = matches!(outcome, Outcome::Stalled).then_some(run.changes);
            (seat.last_slice, seat.is_awake) = (self.slices, seat.stalled_at.is_none());
            seat.polled |= run.polled;
            seat.is_spinning = !matches!(outcome, Outcome::GaveWay) || run.is_about_to_poll;
            seat.resident = Some(resident);
        }
        Ok(outcome)
    }

    /// Gives the seat of a cluster that has finished to the next.
    fn vacate(&mut self, run: &mut Run, at: usize) {
        self.restart_patience(run);
        let (seat, size) = (self.seats.swap_remove(at), run.geometry.cluster_blocks);
        let placements = self.schedule[seat.placement..].iter_mut().take(size as usize);
        placements.for_each(|block| block.finished = run.steps);
        self.blocks_done += u64::from(size);
        self.admit(run, seat.first_multiprocessor);
    }

    fn restart_patience(&mut self, run: &mut Run) {
        (self.last_finish, self.last_sample) = (work(run), work(run));
        (self.idle_samples, run.has_short_turns) = (0, false);
    }

    fn run_cluster(&mut self, run: &mut Run, resident: &mut Resident) -> Step<Outcome> {
        let slice_end = run.work + INTERVAL;
        let mut order: Vec<usize> = (0..resident.warps.len()).collect();
        (run.polled, run.signalled, run.has_given_way, run.is_about_to_poll) = Default::default();
        loop {
            let Resident { cluster, warps, random, .. } = resident;
            random.as_mut().unwrap_or(&mut self.random).shuffle(&mut order);
            let mut has_acted = false;
            for &at in &order {
                has_acted |= Turn { run, cluster, warp: &mut warps[at], pc: 0 }.take()?;
            }
            self.show_progress(run);
            if run.is_trial && run.steps >= TRIAL_STEPS[usize::from(self.blocks_done == 0)] {
                return Err(Stop::Finding);
            }
            order.retain(|&at| warps[at].registers.live != 0);
            let Some(&live) = order.first() else { return Ok(Outcome::Finished) };
            if self.has_lost_patience(run, resident) {
                let (cluster, warp) = (&mut resident.cluster, &mut resident.warps[live]);
                let pc = warp.wait.map_or(warp.paths.current().pc, |wait| wait.pc);
                let sign = "for a long time no block has finished, and no loop is near its end";
                return Err(Turn { run, cluster, warp, pc }.endless(sign));
            } else if !has_acted {
                return Ok(Outcome::Stalled);
            } else if run.has_given_way {
                return Ok(Outcome::GaveWay);
            } else if run.polled != 0 && run.work >= slice_end {
                return Ok(Outcome::Paused);
            }
        }
    }

    fn has_lost_patience(&mut self, run: &mut Run, running: &mut Resident) -> bool {
        // Uneven gaps keep the samples out of step with any loop.
        let interval = run.options.step_limit.max(8 * INTERVAL) / PATIENCE;
        let jitter = Random(self.last_sample - self.last_finish)
            .below(interval.min(1 << 30) as usize) as u64;
        if work(run) - self.last_sample < interval / 2 + jitter {
            return false;
        }
        let due = ((work(run) - self.last_sample) / interval).clamp(1, PATIENCE / 8);
        (self.last_sample, self.idle_samples) = (work(run), self.idle_samples + due);
        run.has_short_turns |= due > 2 && self.idle_samples >= PATIENCE / 8;
        let others = self.seats.iter_mut().filter_map(|seat| seat.resident.as_mut());
        for Resident { cluster, warps, countdown, .. } in others.take(MOST_SAMPLED).chain([running])
        {
            if countdown.sample(run, warps, cluster.blocks[0].steps) {
                self.idle_samples = 0;
                cluster.extension = cluster.blocks[0].steps;
            }
        }
        self.idle_samples >= PATIENCE
    }

    fn show_progress(&mut self, run: &Run) {
        if let Some(progress) = run.options.progress.filter(|_| run.steps >= self.next_progress) {
            self.next_progress = run.steps + INTERVAL;
            let blocks = u64::from(run.geometry.clusters * run.geometry.cluster_blocks);
            progress(Progress { blocks_done: self.blocks_done, blocks, steps: run.steps });
        }
    }

    /// Reports each place where a thread of the first stalled cluster waits.
    fn deadlock(&mut self, run: &mut Run) -> Stop {
        let unstarted = match self.waiting.len() as u32 * run.geometry.cluster_blocks {
            0 => String::new(),
            count => format!(" ({count} more blocks have no room to start)"),
        };
        for (place, what) in self.waits(run) {
            run.record(FindingKind::Deadlock, Verdict::Bug, place, None, 1, |_| {
                format!("it {what}, and no thread can run to end the wait{unstarted}")
            });
        }
        Stop::Finding
    }

    /// Where each warp of the first stalled cluster waits, and for what.
    fn waits(&mut self, run: &mut Run) -> Vec<(Place, String)> {
        let Some(Resident { cluster, warps, .. }) = &mut self.seats[0].resident else {
            return Vec::new();
        };
        let mut waits = Vec::new();
        for warp in warps.iter_mut().filter(|warp| warp.registers.live != 0) {
            let stuck = warp.paths.0.iter().find(|path| matches!(path.state, State::Stuck(_)));
            let mbarrier = warp
                .spin
                .mbarrier
                .and_then(|(rank, offset)| cluster.blocks[rank].mbarriers.get(&offset));
            let polled = mbarrier.map_or("polls in a loop".to_owned(), Mbarrier::describe);
            let (pc, lanes, what) = match (&warp.wait, stuck) {
                (Some(wait), _) => {
                    (wait.pc, warp.registers.live, wait.describe(cluster, warp.rank))
                }
                (None, path) => (warp.spin.pc, path.map_or(1, |path| path.lanes), polled),
            };
            waits.push((Turn { run, cluster, warp, pc }.place(first(lanes)), what));
        }
        waits
    }
}

/// All the time that a launch has taken, in simple instructions.
fn work(run: &Run) -> u64 {
    run.work + 2 * run.messages.work
}

impl Resident {
    fn start(&mut self, run: &Run, number: u32, first_multiprocessor: u32, is_apart: bool) {
        self.cluster.start(run, number, first_multiprocessor);
        self.random = is_apart.then(|| Random(Random(run.options.seed).next() ^ u64::from(number)));
        self.countdown = Countdown::default();
        let per_block = run.geometry.warps as usize;
        self.warps.resize_with(per_block * self.cluster.blocks.len(), Warp::default);
        for (rank, warps) in self.warps.chunks_mut(per_block).enumerate() {
            for (index, warp) in (0..).zip(warps) {
                warp.start(run, &self.cluster.blocks[rank], rank, index);
            }
        }
    }
}
