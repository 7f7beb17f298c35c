//! Global memory: the caller's buffers and, during a launch, its parameters and variables.

use std::ops::Range;

use super::aliases::Aliases;
use super::imagined::Imagined;
use super::touched::Touched;
use super::undo::Undo;
use super::{Memory, address};
use crate::race::Shadow;
use crate::{Error, Footprint, limits};

/// Most buffers are only read or only written by a launch, so reads are not recorded until a
/// buffer proves to be both. Then the launch starts again with that buffer tracked from the outset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tracking {
    Untouched,
    ReadUnrecorded,
    Tracked,
}

/// The most that has been done to a buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    Nothing,
    Read,
    Written,
}

/// The type of a buffer's numbers.
#[derive(Clone, Copy)]
pub(crate) struct Element {
    /// As in Rust.
    pub name: &'static str,
    pub bytes: u32,
}

impl Element {
    pub fn is_float(self) -> bool {
        !self.name.starts_with(['i', 'u'])
    }
}

pub(crate) struct Buffer {
    pub base: u64,
    pub label: String,
    pub memory: Memory,
    /// Parameters and `.const` variables: read-only, and no part of global traffic.
    pub is_constant: bool,
    /// A block that a kernel took from `malloc`.
    pub is_heap: bool,
    /// One that this launch took, which undoing simply drops.
    pub is_new: bool,
    pub element: Option<Element>,
    /// The address of the host's memory that it stands for.
    pub host: Option<u64>,
    /// By the running launch, in the order of [`Footprint`]'s fields.
    pub touched: Option<Box<[Touched; 4]>>,
    pub tracking: Tracking,
    pub shadow: Shadow,
    pub undo: Undo,
    /// For a block of the heap, what it held when this launch freed it.
    pub remains: Option<Memory>,
    /// By the running launch.
    pub current_use: Use,
    /// By all that an overlapping launch could run beside. The host's writes and allocations count,
    /// since they stand for kernels that the simulator does not see.
    pub unfinished_use: Use,
}

impl Buffer {
    pub fn new(base: u64, label: String, memory: Memory, is_constant: bool) -> Self {
        Self {
            base,
            label,
            memory,
            is_constant,
            is_heap: false,
            is_new: false,
            element: None,
            host: None,
            touched: None,
            tracking: Tracking::Untouched,
            shadow: Shadow::default(),
            undo: Undo::default(),
            remains: None,
            current_use: Use::Nothing,
            unfinished_use: if is_constant { Use::Nothing } else { Use::Written },
        }
    }

    pub fn size(&self) -> u64 {
        self.memory.bytes.len() as u64
    }

    fn is_freed(&self) -> bool {
        self.is_heap && self.size() == 0
    }
}

#[derive(Default)]
pub(crate) struct Global {
    /// In order of address.
    pub buffers: Vec<Buffer>,
    pub aliases: Aliases,
    pub imagined: Imagined,
    pub allocations: u64,
    pub heap_bytes: u64,
    /// In place of [`limits::HEAP_BYTES`].
    pub heap_limit: Option<u64>,
}

/// What undoing a launch goes back to.
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    buffers: usize,
    allocations: u64,
    heap_bytes: u64,
}

/// The least that a block takes from the heap, which bounds their number.
const HEAP_GRAIN: u64 = 64;
/// Freed blocks are remembered until the launch ends, so their number is bounded too.
const MOST_BUFFERS: usize = 1 << 20;

impl Global {
    /// A new buffer, as [`Memory::new`] makes it, unless addresses or the host's memory have run out.
    pub fn allocate(
        &mut self,
        label: String,
        bytes: u64,
        element: Option<&[u8]>,
    ) -> Option<&mut Buffer> {
        let region = Some(address::FIRST_ALLOCATION + self.allocations)
            .filter(|&region| region < address::REGIONS / 2)?;
        let memory = Memory::new(bytes as usize, element)?;
        self.allocations += 1;
        Some(self.buffers.push_mut(Buffer::new(address::region(region), label, memory, false)))
    }

    /// Only with `is_watched` does the block remember what has been written.
    pub fn malloc(&mut self, bytes: u64, is_watched: bool) -> Option<u64> {
        let taken = bytes.checked_next_multiple_of(HEAP_GRAIN)?;
        if bytes == 0
            || taken > self.heap_limit.unwrap_or(limits::HEAP_BYTES).saturating_sub(self.heap_bytes)
            || self.buffers.len() >= MOST_BUFFERS
        {
            return None;
        }
        self.heap_bytes += taken;
        let block = self.allocate(
            "a block from `malloc`".to_owned(),
            bytes,
            (!is_watched).then_some(&[0xff]),
        )?;
        (block.is_heap, block.is_new, block.tracking) = (true, true, Tracking::Tracked);
        block.unfinished_use = Use::Nothing;
        Some(block.base)
    }

    /// A kernel's `free`. Returns whether `address` is a live block.
    pub fn release(&mut self, address: u64) -> bool {
        let block = self.nearest(address).map(|index| &mut self.buffers[index]);
        let Some(block) =
            block.filter(|block| block.is_heap && block.base == address && !block.is_freed())
        else {
            return false;
        };
        self.heap_bytes -= block.size().next_multiple_of(HEAP_GRAIN);
        let remains = std::mem::take(&mut block.memory);
        block.remains = Some(remains).filter(|_| !block.is_new);
        block.shadow = Shadow::default();
        true
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            buffers: self.buffers.len(),
            allocations: self.allocations,
            heap_bytes: self.heap_bytes,
        }
    }

    pub fn footprint(&self, releases: bool) -> Footprint {
        let mut lists = <[Vec<_>; 4]>::default();
        let lasts = |buffer: &&Buffer| buffer.base > address::GRID_WORKSPACE;
        for buffer in self.buffers.iter().filter(lasts) {
            for (touched, list) in buffer.touched.iter().flat_map(|it| it.iter()).zip(&mut lists) {
                let place = |offset: usize| buffer.base + offset as u64;
                list.extend(touched.runs().into_iter().map(|it| place(it.start)..place(it.end)));
            }
        }
        let [reads, writes, strong_reads, strong_writes] = lists;
        Footprint { reads, writes, strong_reads, strong_writes, releases }
    }

    /// Drops what a launch recorded, and with `undo` all that it did.
    pub fn end_launch(&mut self, before: Checkpoint, undo: bool, overlapped: bool) {
        if undo {
            self.buffers.truncate(before.buffers);
            (self.allocations, self.heap_bytes) = (before.allocations, before.heap_bytes);
        }
        self.buffers.retain_mut(|buffer| {
            let (remains, overwritten) = (buffer.remains.take(), std::mem::take(&mut buffer.undo));
            if undo {
                buffer.memory = remains.unwrap_or_else(|| std::mem::take(&mut buffer.memory));
                overwritten.restore(&mut buffer.memory);
            }
            let used = std::mem::replace(&mut buffer.current_use, Use::Nothing);
            if !undo {
                let earlier = if overlapped { buffer.unfinished_use } else { Use::Nothing };
                buffer.unfinished_use = used.max(earlier);
            }
            (buffer.tracking, buffer.shadow) = (Tracking::Untouched, Shadow::default());
            (buffer.touched, buffer.is_new) = (None, false);
            !buffer.is_freed()
        });
    }

    /// The position of the buffer whose region holds `address`.
    #[inline(always)]
    pub fn nearest(&self, address: u64) -> Option<usize> {
        self.buffers.binary_search_by_key(&address::base_of(address), |buffer| buffer.base).ok()
    }

    /// The buffer that holds all `bytes` at `address`, and their place in it.
    pub fn locate(&self, address: u64, bytes: u64) -> Result<(usize, Range<usize>), Error> {
        let found = self.nearest(address).and_then(|index| {
            let start = address.checked_sub(self.buffers[index].base)?;
            let end = start.checked_add(bytes).filter(|&end| end <= self.buffers[index].size())?;
            Some((index, start as usize..end as usize))
        });
        found.ok_or(Error::InvalidAddress { address, bytes })
    }

    /// Says where an address lies, as in "byte 4000 of `c` (4000 bytes)".
    pub fn describe(&self, address: u64) -> String {
        let first = address::region(address::FIRST_ALLOCATION);
        let next = address::region(address::FIRST_ALLOCATION + self.allocations);
        match self
            .nearest(address)
            .map(|index| &self.buffers[index])
            .filter(|buffer| !buffer.is_freed())
        {
            Some(buffer) => {
                let offset = address.wrapping_sub(buffer.base) as i64;
                format!("byte {offset} of {} ({} bytes)", buffer.label, buffer.size())
            }
            None if (first..next).contains(&address::base_of(address)) => {
                "in a buffer that was freed".to_owned()
            }
            None => self.imagined.describe(address).unwrap_or_else(|| "in no buffer".to_owned()),
        }
    }
}
