//! `cp.async.bulk`: runs of bytes, or tiles of a tensor map, between global and shared memory.

use super::gates::Location;
use super::request::{Actor, Request, Words};
use super::tally::Kind;
use super::transfer::{little_endian, update_cell};
use super::turn::Turn;
use super::{Step, Stop};
use crate::lanes::{Lanes, each, lanes_where};
use crate::memory::address::{self, SHARED_OFFSET_BITS, SHARED_OFFSET_MASK};
use crate::program::{Address, Bulk, BulkSide, Strength, Transfer, Update, Value};
use crate::race::Effect;
use crate::syntax::Type;
use crate::tensor_map::{self, swizzle};
use crate::{FindingKind, TensorMap};

const PIECE_BYTES: u32 = 16;
/// More than any block's shared memory.
const MOST_BYTES: u64 = 256 << 10;

/// A copy cut into equal pieces, which lie one after another in shared memory until swizzled.
struct Pieces {
    width: u32,
    swizzle_bytes: u32,
    /// What a tensor map says that they hold.
    element: Option<Type>,
    /// The far address of each piece, or `None` outside the tensor.
    far: Vec<Option<u64>>,
}

impl Pieces {
    /// The far side, 32 pieces at a time.
    fn far_requests(&self) -> impl Iterator<Item = Request> {
        self.far.chunks(32).map(|far| {
            let lanes = lanes_where(|piece| far.get(piece).is_some_and(Option::is_some));
            Request::of_addresses(lanes, self.width, |piece| far[piece].unwrap_or_default())
        })
    }

    /// The shared side of the `chunk`th 32 pieces.
    fn shared_request(&self, start: u64, chunk: usize) -> Request {
        let lanes = Lanes::MAX >> (32 * (chunk + 1)).saturating_sub(self.far.len());
        Request::of_addresses(lanes, self.width, |piece| {
            let plain = (start as u32).wrapping_add((32 * chunk + piece) as u32 * self.width);
            address::SHARED + u64::from(swizzle(plain, self.swizzle_bytes))
        })
    }
}

/// The same shared address in the block of another rank.
fn in_block(address: u64, rank: usize) -> u64 {
    address & !u64::from(!SHARED_OFFSET_MASK) | (rank as u64 + 1) << SHARED_OFFSET_BITS
}

impl Turn<'_, '_> {
    fn address_in(&self, address: &Address, lane: usize) -> u64 {
        self.request(address, 1 << lane, 1).address(lane)
    }

    pub fn bulk(&mut self, bulk: &Bulk, lane: usize) -> Step {
        self.warp.idle &= !(1 << lane);
        let start = self.address_in(&bulk.shared, lane);
        let (pieces, alignment) = match &bulk.other {
            BulkSide::Linear { address, bytes } => (self.linear_pieces(address, *bytes, lane)?, 16),
            BulkSide::Tensor { map, coordinates } => {
                (self.tensor_pieces(map, coordinates, lane)?, 128)
            }
        };
        // CUB gives an empty copy any address.
        if !start.is_multiple_of(alignment) && !pieces.far.is_empty() {
            self.report_at(FindingKind::Misaligned, lane, start, |at| {
                format!("the copy at {at}, is not aligned to {alignment} bytes")
            });
            return Err(Stop::Finding);
        }
        let Some(barrier) = &bulk.barrier else {
            let is_linear = matches!(bulk.other, BulkSide::Linear { .. });
            let reduction = bulk.reductions.as_ref().map(|all| {
                let found = all.iter().find(|(of, _)| is_linear || pieces.element == Some(*of));
                found.ok_or_else(|| self.unsupported("cp.reduce on this tensor map's type"))
            });
            return self.bulk_store(&pieces, start, lane, reduction.transpose()?);
        };
        let barrier = self.address_in(barrier, lane);
        let destinations = match bulk.multicast {
            Some(ranks) => each(self.warp.registers.row(ranks.low)[lane] & 0xffff)
                .map(|rank| (in_block(start, rank), in_block(barrier, rank)))
                .collect(),
            None => vec![(start, barrier)],
        };
        for (index, (start, barrier)) in destinations.into_iter().enumerate() {
            self.bulk_load(&pieces, start, barrier, lane, index == 0)?;
        }
        Ok(())
    }

    fn bulk_load(
        &mut self,
        pieces: &Pieces,
        start: u64,
        barrier: u64,
        lane: usize,
        is_counted: bool,
    ) -> Step {
        let location = self.find_mbarrier(barrier, lane)?;
        let writer = self.completing_on(location, lane, Effect::WRITE);
        let actor = |effect| Actor { effect, ..writer };
        for (chunk, source) in pieces.far_requests().enumerate() {
            if is_counted {
                self.count(&source, Kind::BulkLoad(lane as u8));
            }
            // Nothing then waits for the data, so nothing can depend on it.
            if self.is_loose() {
                continue;
            }
            let (words, _) = self.read_words(&source, actor(Effect::READ))?;
            self.write(&pieces.shared_request(start, chunk), actor(Effect::WRITE), &words)?;
        }
        self.complete_bytes(location, pieces.far.len() as u64 * u64::from(pieces.width));
        Ok(())
    }

    fn bulk_store(
        &mut self,
        pieces: &Pieces,
        start: u64,
        lane: usize,
        reduction: Option<&(Type, Update)>,
    ) -> Step {
        let actor = |effect| Actor { effect, issuer: Some(lane), agent: None, is_pending: true };
        let strength = if reduction.is_some() { Strength::Device } else { Strength::Plain };
        let writer = actor(Effect { strength, reads: reduction.is_some(), ..Effect::WRITE });
        for (chunk, destination) in pieces.far_requests().enumerate() {
            let source =
                Request { lanes: destination.lanes, ..pieces.shared_request(start, chunk) };
            let (words, read) = self.read_words(&source, actor(Effect::READ))?;
            self.count(&destination, Kind::BulkStore(lane as u8));
            let written = match reduction {
                Some(reduction) => self.reduce(&destination, writer, &words, reduction)?,
                None => self.write(&destination, writer, &words)?,
            };
            self.warp.bulk_reads.push(source, read, actor(Effect::READ), self.pc);
            self.warp.bulk_writes.push(destination, written, writer, self.pc);
        }
        Ok(())
    }

    fn reduce(
        &mut self,
        request: &Request,
        actor: Actor,
        words: &Words,
        (of, update): &(Type, Update),
    ) -> Step<Lanes> {
        let (width, element) = (request.width as usize, of.bytes() as usize);
        self.run.changes += 1;
        self.access(request, actor, None, |bytes, offsets, lanes| {
            for piece in each(lanes) {
                let operands = words.map(|row| row[piece].to_le_bytes());
                let cells = bytes[offsets[piece] as usize..][..width].chunks_mut(element);
                for (cell, operand) in cells.zip(operands.as_flattened().chunks(element)) {
                    update_cell(cell, update, [little_endian(operand), 0], true);
                }
            }
        })
    }

    pub fn store_async(&mut self, store: &Transfer, barrier: &Address, lanes: Lanes) -> Step {
        let (all, words) =
            (self.request(&store.address, lanes, store.width()), self.stored_words(store));
        self.count(&all, Kind::Store);
        for lane in each(lanes) {
            let location = self.find_mbarrier(self.address_in(barrier, lane), lane)?;
            let actor = self.completing_on(location, lane, Effect::WRITE);
            self.write(&Request { lanes: 1 << lane, ..all.clone() }, actor, &words)?;
            self.complete_bytes(location, all.width.into());
        }
        Ok(())
    }

    /// An access for `lane` that is ordered only by the phase of an mbarrier.
    fn completing_on(&mut self, location: Location, lane: usize, effect: Effect) -> Actor {
        let agent =
            Some((self.cluster.blocks[location.0].number, self.mbarrier_at(location).agent));
        Actor { effect, issuer: Some(lane), agent, is_pending: false }
    }

    /// Each lane copies a word.
    pub fn copy_tensor_map(&mut self, to: &Address, from: &Address) -> Step {
        let [to, from] = [to, from].map(|address| {
            let start = self.address_in(address, 0);
            Request::of_addresses(Lanes::MAX, 4, |lane| start.wrapping_add(4 * lane as u64))
        });
        self.synchronise(Lanes::MAX);
        self.count(&from, Kind::Load);
        let (words, _) = self.read_words(&from, Actor::lanes(Effect::READ))?;
        // A kernel sets only the fields that it needs.
        self.claim_marks();
        self.count(&to, Kind::Store);
        self.write(&to, Actor::lanes(Effect::WRITE), &words)?;
        self.synchronise(Lanes::MAX);
        Ok(())
    }

    fn check_size(&mut self, bytes: u64, lane: usize) -> Step {
        if bytes > MOST_BYTES {
            return self.fail(FindingKind::OutOfBounds, lane, || {
                format!("a copy of {bytes} bytes cannot fit in shared memory")
            });
        }
        if !bytes.is_multiple_of(PIECE_BYTES.into()) {
            return self.fail(FindingKind::Misaligned, lane, || {
                format!("a copy of {bytes} bytes is not a multiple of 16")
            });
        }
        self.charge(bytes as usize / 64);
        Ok(())
    }

    fn linear_pieces(&mut self, address: &Address, bytes: Value, lane: usize) -> Step<Pieces> {
        let (start, bytes) =
            (self.address_in(address, lane), self.warp.registers.row(bytes.low)[lane].into());
        self.check_size(bytes, lane)?;
        let far =
            (0..bytes).step_by(PIECE_BYTES as usize).map(|offset| Some(start.wrapping_add(offset)));
        Ok(Pieces { width: PIECE_BYTES, swizzle_bytes: 0, element: None, far: far.collect() })
    }

    fn tensor_pieces(&mut self, map: &Address, coordinates: &[Value], lane: usize) -> Step<Pieces> {
        let at = self.address_in(map, lane);
        let stored = self.run.global.locate(at, 128).ok();
        let stored =
            stored.map(|(index, range)| &self.run.global.buffers[index].memory.bytes[range]);
        let map = stored.and_then(TensorMap::from_bytes);
        if map.is_some() && stored.is_some_and(tensor_map::is_exotic) {
            return Err(
                self.unsupported("a tensor map that strides, interleaves or fills with NaN")
            );
        }
        let Some(map) = map.filter(|map| map.size.len() == coordinates.len()) else {
            self.report_at(FindingKind::Trap, lane, at, |at| {
                format!("there is no {}-dimensional tensor map at {at}", coordinates.len())
            });
            return Err(Stop::Finding);
        };
        let corner: Vec<i64> = coordinates
            .iter()
            .map(|value| (self.warp.registers.row(value.low)[lane] as i32).into())
            .collect();
        let element = u64::from(map.element_bytes);
        let elements: u64 = map.tile.iter().map(|&extent| u64::from(extent)).product();
        self.check_size(elements * element, lane)?;

        // No piece may straddle an edge of the tensor.
        let edges_are_whole =
            ((corner[0] as u64 | map.size[0]).wrapping_mul(element)).is_multiple_of(16);
        let width = if edges_are_whole { PIECE_BYTES } else { map.element_bytes };
        let far_address = |mut number: u64| {
            let strides = [element].into_iter().chain(map.strides.iter().copied());
            strides.enumerate().try_fold(map.address, |address, (axis, stride)| {
                let position = corner[axis] + (number % u64::from(map.tile[axis])) as i64;
                number /= u64::from(map.tile[axis]);
                let position =
                    u64::try_from(position).ok().filter(|&position| position < map.size[axis])?;
                Some(address.wrapping_add(position.wrapping_mul(stride)))
            })
        };
        let far =
            (0..elements).step_by((width / map.element_bytes) as usize).map(far_address).collect();
        let element = map.element_type.and_then(Type::parse);
        Ok(Pieces { width, swizzle_bytes: map.swizzle_bytes, element, far })
    }
}
