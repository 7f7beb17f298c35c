//! Listens to sampled blocks, and adds up what they ask of each part of the GPU.

use rustc_hash::FxHashMap;

use super::caches::{Amounts, Footprint, L1, LINE_BYTES};
use super::gpu::{ATOMIC_SPAN, L1_LINES_A_CYCLE, L1_REQUEST, Toll, latency};
use super::lowering::{Lowered, Role, Update};
use super::timeline::{Span, Timeline};
use super::{Limit, Work};
use crate::AccessKind;
use crate::engine::sample::{Listener, Store, Touch};
use crate::lanes::Lanes;
use crate::memory::address;
use crate::memory::imagined::{self, Imagined};

/// What one instruction has cost.
#[derive(Clone, Copy, Default)]
pub(super) struct Account {
    /// Cycles, by limit. For memory it is the sectors that were new to the block.
    pub work: [f64; Limit::COUNT],
    pub executions: f64,
    pub lanes: f64,
    /// Sectors of global memory or passes through shared, and the fewest that could have done.
    pub used: f64,
    pub fewest: f64,
    /// The buffer that it touched last.
    pub buffer: u64,
}

/// What has been asked of one buffer.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    /// New to the block that asked, and new to all the blocks of a stretch.
    pub own: Amounts,
    pub fresh: Amounts,
    pub bytes_written: f64,
    /// Requests that waited for L2.
    pub waits: f64,
    /// Its lowest and highest addresses.
    pub reach: Option<[u64; 2]>,
}

/// Of one block, or of many.
#[derive(Clone, Default)]
pub(super) struct Totals {
    pub accounts: Vec<Account>,
    pub buffers: FxHashMap<u64, Demand>,
    /// The turns that atomics take: at each span of addresses, and at each sector of floats. Each
    /// comes with the blocks that took part.
    pub queues: [FxHashMap<u64, (f64, u32)>; 2],
    pub span: Span,
}

impl Totals {
    pub fn add(&mut self, other: &Self, weight: f64) {
        self.accounts.resize(other.accounts.len().max(self.accounts.len()), Account::default());
        for (sum, more) in
            self.accounts.iter_mut().zip(&other.accounts).filter(|it| it.1.executions > 0.0)
        {
            sum.work.iter_mut().zip(more.work).for_each(|(sum, more)| *sum += more * weight);
            sum.executions += more.executions * weight;
            sum.lanes += more.lanes * weight;
            sum.used += more.used * weight;
            sum.fewest += more.fewest * weight;
            sum.buffer = sum.buffer.max(more.buffer);
        }
        for (&base, more) in &other.buffers {
            let sum = self.buffers.entry(base).or_default();
            sum.own.add(more.own, weight);
            sum.fresh.add(more.fresh, weight);
            sum.bytes_written += more.bytes_written * weight;
            sum.waits += more.waits * weight;
            more.reach.into_iter().flatten().for_each(|address| sum.extend(address));
        }
        for (sum, more) in self.queues.iter_mut().zip(&other.queues) {
            for (&place, &(turns, blocks)) in more {
                let sum = sum.entry(place).or_default();
                *sum = (sum.0 + turns * weight, sum.1 + blocks);
            }
        }
        for at in 0..2 {
            self.span.chain[at] += other.span.chain[at] * weight;
            self.span.whole[at] += other.span.whole[at] * weight;
        }
    }

    pub fn work(&self, limit: Limit) -> f64 {
        self.accounts.iter().map(|it| it.work[limit as usize]).sum()
    }
}

impl Demand {
    fn extend(&mut self, address: u64) {
        let [low, high] = self.reach.unwrap_or([address; 2]);
        self.reach = Some([low.min(address), high.max(address)]);
    }
}

pub(super) struct Meter<'a> {
    lowered: &'a [Lowered],
    timeline: Timeline,
    l1: L1,
    own: Footprint,
    /// Present while neighbouring blocks run, to find what they share.
    pub stretch: Option<Footprint>,
    block: Totals,
    warps: u32,
    /// The warp, the position and the weight of the latest instruction.
    current: (usize, usize, f64),
    /// Keeps the local memory of each block apart.
    blocks: u64,
}

impl<'a> Meter<'a> {
    pub fn new(
        lowered: &'a [Lowered],
        timeline: Timeline,
        l1: L1,
        own: Footprint,
        warps: u32,
    ) -> Self {
        let (stretch, block, current, blocks) = Default::default();
        Self { lowered, timeline, l1, own, stretch, block, warps, current, blocks }
    }

    pub fn start(&mut self, is_l1_cold: bool) {
        self.l1.start_block(is_l1_cold);
        self.own.clear();
        self.blocks += 1;
        self.block.accounts = vec![Account::default(); self.lowered.len()];
    }

    pub fn finish(&mut self) -> Totals {
        Totals { span: self.timeline.finish(), ..std::mem::take(&mut self.block) }
    }

    /// Returns the cycles of L1 and the wait.
    fn shared(&mut self, touch: &Touch, role: Role) -> (f32, f32) {
        let Role::Atomic(Update { is_combined: [_, is_combined], is_looped, .. }) = role else {
            return (touch.passes, latency::SHARED);
        };
        let mut banks = [0_u8; 32];
        touch.addresses.iter().for_each(|address| banks[(address / 4 % 32) as usize] += 1);
        let turns = f32::from(banks.into_iter().max().unwrap_or(0));
        if !is_looped {
            return (if is_combined { touch.passes } else { turns }, latency::SHARED);
        }
        // One lane of a bank succeeds at each try, and other warps spoil tries at a single address.
        let is_single =
            touch.addresses.len() > 1 && touch.addresses.first() == touch.addresses.last();
        let rivals = if is_single { (self.warps as f32 / 2.0).max(1.0) } else { 1.0 };
        (turns * (2.5 + touch.passes / 2.0) * rivals, turns * latency::SHARED_SWAP)
    }

    /// Adds to `work`, and returns whether the request must wait for L2.
    fn global(&mut self, touch: &Touch, role: Role, work: &mut Work) -> bool {
        let (warp, pc, weight) = self.current;
        let is_local = touch.store == Store::Local;
        let shift = if is_local { (self.blocks << 8 | warp as u64) << 24 } else { 0 };
        let is_cached = is_local || matches!(role, Role::Load { is_cached: true, .. });
        let (mut demand, mut lines, mut waits) = (Demand::default(), 0.0, false);
        let (mut all_sectors, mut all_bytes) = (0, 0);
        for addresses in touch.addresses.chunk_by(|a, b| a / LINE_BYTES == b / LINE_BYTES) {
            let line = (addresses[0] + shift) / LINE_BYTES;
            let mut sectors =
                addresses.iter().fold(0, |all, address| all | 1 << (address / 32 % 4));
            let bytes = addresses.chunk_by(|a, b| a == b).count() as u32 * touch.width;
            let count = u8::count_ones(sectors);
            (lines, all_sectors, all_bytes) = (lines + 1.0, all_sectors + count, all_bytes + bytes);
            if is_cached {
                let missing = self.l1.touch(line, sectors);
                sectors = if touch.kind == AccessKind::Load { missing } else { sectors };
            }
            if sectors == 0 {
                continue;
            }
            let (link, l2, count) = match (touch.kind, role) {
                (AccessKind::Load, _) => (Toll::LINK_LOAD, Toll::L2_LOAD, sectors.count_ones()),
                (_, Role::Atomic(update)) => {
                    (Toll::LINK_LOAD, Toll::L2_ATOMIC, self.queue(addresses, update))
                }
                _ if bytes < 32 * count => (Toll::LINK_STORE, Toll::L2_PARTIAL_STORE, count),
                _ => (Toll::LINK_STORE, Toll::L2_STORE, count),
            };
            work[Limit::Link] += link.of(count);
            work[Limit::L2] += l2.of(count);
            waits |= touch.kind != AccessKind::Store;
            let sides = [touch.kind != AccessKind::Store, touch.kind != AccessKind::Load];
            for is_write in
                [false, true].into_iter().filter(|&it| sides[usize::from(it)] && !is_local)
            {
                demand.own.add(self.own.touch(line, sectors, is_write, weight), 1.0);
                if let Some(stretch) = &mut self.stretch {
                    demand.fresh.add(stretch.touch(line, sectors, is_write, 1.0), 1.0);
                }
            }
        }
        work[Limit::L1] = match role {
            Role::Bulk => touch.passes,
            // Lines are looked up a few at a time, and conflicts add to that.
            _ => (lines / L1_LINES_A_CYCLE + touch.passes - 1.0)
                .min(lines)
                .max(touch.passes)
                .max(L1_REQUEST),
        };
        work[Limit::Memory] = (demand.own.sectors[0] + demand.own.sectors[1]) as f32;
        let account = &mut self.block.accounts[pc];
        account.used += f64::from(all_sectors) * weight;
        account.fewest += f64::from(all_bytes.div_ceil(32)) * weight;
        if let (false, [low, .., high] | [low @ high]) = (is_local, touch.addresses) {
            account.buffer = if *low >= imagined::FIRST {
                Imagined::base_of(*low)
            } else {
                address::base_of(*low)
            };
            let sum = self.block.buffers.entry(account.buffer).or_default();
            sum.own.add(demand.own, weight);
            sum.fresh.add(demand.fresh, weight);
            sum.waits += if waits { weight } else { 0.0 };
            sum.bytes_written +=
                if touch.kind == AccessKind::Load { 0.0 } else { f64::from(all_bytes) * weight };
            // Lanes may point into several buffers.
            [*low, *high].into_iter().filter(|it| it - low < 1 << 35).for_each(|it| sum.extend(it));
        }
        waits
    }

    /// Returns the turns that a line's atomics take: in each sector, as many as its busiest word.
    fn queue(&mut self, addresses: &[u64], update: Update) -> u32 {
        let (_, pc, weight) = self.current;
        let of_sector = |addresses: &[u64]| {
            let most = addresses.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0) as u32;
            let turns = if update.is_combined[0] { 1 } else { most };
            let places =
                [Some(addresses[0] / ATOMIC_SPAN), update.is_float.then_some(addresses[0] / 32)];
            for (queues, place) in self.block.queues.iter_mut().zip(places) {
                place.inspect(|&place| {
                    queues.entry(place).or_insert((0.0, 1)).0 += f64::from(turns) * weight
                });
            }
            self.block.accounts[pc].work[Limit::Atomics as usize] += f64::from(turns) * weight;
            turns
        };
        addresses.chunk_by(|a, b| a / 32 == b / 32).map(of_sector).sum()
    }
}

impl Listener for Meter<'_> {
    fn instruction(&mut self, warp: usize, pc: usize, lanes: Lanes, weight: f64) {
        self.current = (warp, pc, weight);
        let (lowered, account) = (&self.lowered[pc], &mut self.block.accounts[pc]);
        lowered.work.add_to(&mut account.work, weight);
        account.executions += weight;
        account.lanes += f64::from(lanes.count_ones()) * weight;
        let (cycles, blamed) = self.timeline.issue(warp, pc, lowered, weight);
        self.block.accounts[blamed].work[Limit::Latency as usize] += cycles;
    }

    fn touch(&mut self, touch: &Touch) {
        let (warp, pc, weight) = self.current;
        let (lowered, mut work) = (&self.lowered[pc], Work::default());
        let wait = match touch.store {
            _ if lowered.role == Role::Free => return,
            // The constant cache serves one address at a time.
            Store::Constant => {
                work[Limit::L1] =
                    (touch.addresses.chunk_by(|a, b| a == b).count() as f32 - 0.75) * 2.0;
                [latency::L1; 2]
            }
            Store::Shared => {
                let (cycles, wait) = self.shared(touch, lowered.role);
                let account = &mut self.block.accounts[pc];
                account.used += f64::from(cycles) * weight;
                account.fewest += f64::from(cycles.min(touch.width.div_ceil(4) as f32)) * weight;
                work[Limit::SharedMemory] = cycles;
                [wait; 2]
            }
            _ if self.global(touch, lowered.role, &mut work) => [
                latency::L2,
                if touch.store == Store::Local { latency::L2 } else { latency::MEMORY },
            ],
            _ => [latency::L1; 2],
        };
        // The two sides of `cp.async` are one pass.
        if touch.store == Store::Global && matches!(lowered.role, Role::Start(_)) {
            work[Limit::L1] = L1_REQUEST;
        }
        self.timeline.occupy(warp, &work, weight);
        let account = &mut self.block.accounts[pc];
        work.add_to(&mut account.work, weight);
        if lowered.role != Role::Bulk {
            let (is_shared, cycles) =
                (touch.store == Store::Shared, work[Limit::L1] + work[Limit::SharedMemory]);
            account.work[Limit::Latency as usize] +=
                self.timeline.access(self.current, lowered, is_shared, cycles, wait);
        }
    }
}
