//! A sampled block's requests to memory: unchecked, and shown to the listener.

use super::Sample;
use crate::AccessKind;
use crate::engine::cost::{self, Memo};
use crate::engine::request::{Actor, Request, Target};
use crate::engine::tally::Kind;
use crate::engine::turn::Turn;
use crate::lanes::{Lanes, Row, each, first, lanes_where};
use crate::memory::imagined::{self, SECTOR_BYTES};
use crate::memory::{Use, address};

/// One request of the instruction that the listener was last told of.
pub(crate) struct Touch<'a> {
    pub store: Store,
    pub kind: AccessKind,
    /// Bytes a lane.
    pub width: u32,
    /// The passes through the banks of shared memory or L1.
    pub passes: f32,
    /// The lanes' addresses in rising order; local ones are within the warp's part. Plain
    /// accesses to shared memory leave them out.
    pub addresses: &'a [u64],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Store {
    Global,
    Shared,
    Local,
    Constant,
}

/// An access to shared memory that ptxas makes one with its neighbours, if it is aligned.
#[derive(Clone, Copy)]
pub(crate) struct Merged {
    pub width: u32,
    /// Its own place in the whole.
    pub offset: u32,
}

impl Sample<'_> {
    fn passes(memo: &mut Memo, request: &Request, kind: Kind) -> f32 {
        let compute = || cost::shared(request, request.lanes, kind == Kind::Load);
        memo.cost(request, request.lanes, compute).passes.into()
    }
}

impl Turn<'_, '_> {
    /// In place of counting it.
    #[cold]
    pub fn show(&mut self, request: &Request, kind: Kind) {
        if request.lanes == 0 {
            return;
        }
        let leader = request.address(first(request.lanes));
        let store = match address::base_of(leader) {
            address::SHARED => Store::Shared,
            address::LOCAL => Store::Local,
            _ if self.is_constant(request, request.lanes) => Store::Constant,
            _ => Store::Global,
        };
        let Some(sample) = &mut self.run.sample else { return };
        let is_aligned = |it: &Merged| {
            request.lanes & lanes_where(|lane| request.low[lane] % it.width != it.offset) == 0
        };
        let memo = &mut sample.memos[self.pc];
        let passes = match sample.merged[self.pc].filter(is_aligned) {
            Some(Merged { width, offset }) => {
                let whole = Request {
                    low: request.low.map(|it| it.wrapping_sub(offset)),
                    width,
                    ..*request
                };
                Sample::passes(memo, &whole, kind) * request.width as f32 / width as f32
            }
            None if store == Store::Local => request.width.div_ceil(4) as f32,
            None => Sample::passes(memo, request, kind),
        };
        let (mut addresses, mut count) = ([0; 32], 0);
        if store != Store::Shared || kind == Kind::Atomic {
            for lane in each(request.lanes) {
                // A GPU lays the lanes' local memory out word by word.
                let local = || u64::from(request.low[lane] / 4) * 128 + 4 * lane as u64;
                addresses[count] =
                    if store == Store::Local { local() } else { request.address(lane) };
                count += 1;
            }
            addresses[..count].sort_unstable();
            let sectors = addresses[..count].chunk_by(|a, b| a / 32 == b / 32).count();
            self.run.work += 16 + 10 * sectors as u64;
        }
        let (addresses, width) = (&addresses[..count], request.width);
        sample.listener.borrow_mut().touch(&Touch {
            store,
            kind: kind.access(),
            width,
            passes,
            addresses,
        });
    }

    /// In place of checking it: only what lets the launch be undone.
    #[cold]
    pub fn prepare(&mut self, target: Target, offsets: &Row, lanes: Lanes, writes: bool) {
        let Target::Global(index) = target else { return };
        let buffer = &mut self.run.global.buffers[index];
        if let (Some(host), Use::Nothing) = (buffer.host, buffer.current_use) {
            self.run.options.host_memory.inspect(|fill| fill(host, &mut buffer.memory.bytes));
        }
        buffer.current_use = Use::Read;
        if writes && !buffer.is_new {
            buffer.undo.save(&buffer.memory, offsets, lanes);
        }
    }

    /// As `access`, for the lanes of a request that go to imagined buffers.
    #[cold]
    pub fn access_imagined(
        &mut self,
        request: &Request,
        actor: Actor,
        lanes: Lanes,
        transfer: &mut dyn FnMut(&mut [u8], &Row, Lanes),
    ) -> Lanes {
        let (mut sectors, mut bytes) = (Vec::with_capacity(32), [[0; SECTOR_BYTES]; 32]);
        let (mut offsets, mut done, memory) = ([0; 32], 0, &mut self.run.global.imagined);
        for lane in each(lanes) {
            let inside = request.address(lane) % SECTOR_BYTES as u64;
            let sector = request.address(lane) - inside;
            let slot = match sectors.iter().rposition(|&known| known == sector) {
                Some(slot) => slot,
                None if memory.read(sector, inside + 1, &mut bytes[sectors.len()]) => {
                    sectors.push(sector);
                    sectors.len() - 1
                }
                None => continue,
            };
            (offsets[lane], done) =
                ((slot * SECTOR_BYTES) as u32 + inside as u32, done | 1 << lane);
        }
        if done != 0 {
            transfer(bytes.as_flattened_mut(), &offsets, done);
        }
        self.run.work += 20 * sectors.len() as u64;
        if actor.effect.writes {
            memory.written.extend(sectors.into_iter().zip(bytes));
        }
        done
    }
}

impl Request {
    #[inline(always)]
    pub fn imagined_lanes(&self) -> Lanes {
        self.lanes & lanes_where(|lane| self.high[lane] >= (imagined::FIRST >> 32) as u32)
    }
}
