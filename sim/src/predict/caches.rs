//! Whether data that was touched before is still near. Neither cache is followed way by way: data
//! stays until as much as the cache holds has come in since it was last used.

use rustc_hash::FxHashMap;

pub(super) const LINE_BYTES: u64 = 128;
/// Memory serves accesses within this span at little more than the cost of their bytes.
const CHUNK_BYTES: u64 = 256;
/// They must come before this many other sectors have, which is about what is in flight at once.
const CHUNK_PATIENCE: f64 = 65_536.0;

/// One multiprocessor's, on which the sampled blocks run in turn. Each stands for those beside it too.
pub(super) struct L1 {
    lines: FxHashMap<u64, Line>,
    capacity: f64,
    resident: f64,
    /// Lines brought in so far.
    clock: f64,
    block: u32,
}

struct Line {
    used: f64,
    block: u32,
    sectors: u8,
    /// Several blocks use it, so each does not need a line of its own in its place.
    is_common: bool,
}

impl L1 {
    pub fn new(bytes: u32, resident: u32) -> Self {
        let capacity = (u64::from(bytes) / LINE_BYTES).max(64) as f64;
        Self {
            lines: FxHashMap::default(),
            capacity,
            resident: resident.into(),
            clock: 0.0,
            block: 0,
        }
    }

    pub fn start_block(&mut self, is_cold: bool) {
        self.block += 1;
        if is_cold {
            self.lines.clear();
        }
    }

    /// Returns those of a line's sectors that miss.
    pub fn touch(&mut self, line: u64, sectors: u8) -> u8 {
        let new = Line { used: f64::NEG_INFINITY, block: self.block, sectors: 0, is_common: false };
        let line = self.lines.entry(line).or_insert(new);
        line.is_common |= line.block != self.block;
        if self.clock - line.used >= self.capacity {
            line.sectors = 0;
            self.clock += if line.is_common { 1.0 } else { self.resident };
        }
        let missing = sectors & !line.sectors;
        (line.used, line.sectors) = (self.clock, line.sectors | sectors);
        missing
    }
}

/// Sectors and chunks, read and written.
#[derive(Clone, Copy, Default)]
pub(super) struct Amounts {
    pub sectors: [f64; 2],
    pub chunks: [f64; 2],
}

impl Amounts {
    pub fn add(&mut self, other: Self, weight: f64) {
        for at in 0..2 {
            self.sectors[at] += other.sectors[at] * weight;
            self.chunks[at] += other.chunks[at] * weight;
        }
    }
}

/// What some blocks have asked of L2.
pub(super) struct Footprint {
    /// When each chunk was last used, and its sectors that were read and written.
    chunks: FxHashMap<u64, (f64, [u8; 2])>,
    /// In sectors, as is the clock.
    capacity: f64,
    clock: f64,
}

impl Footprint {
    pub fn new(bytes: f64) -> Self {
        Self { chunks: FxHashMap::default(), capacity: bytes / 32.0, clock: 0.0 }
    }

    /// All that has come in.
    pub fn bytes(&self) -> f64 {
        32.0 * self.clock
    }

    pub fn clear(&mut self) {
        self.chunks.clear();
    }

    /// Returns what is new of a line's sectors. Memory delivers them in pairs.
    pub fn touch(&mut self, line: u64, sectors: u8, is_write: bool, weight: f64) -> Amounts {
        let paired = sectors | (sectors & 0b0101) << 1 | (sectors & 0b1010) >> 1;
        let sectors = if is_write { sectors } else { paired } << (line % 2 * 4);
        let (used, known) = self.chunks.entry(line / (CHUNK_BYTES / LINE_BYTES)).or_default();
        if self.clock - *used > self.capacity {
            *known = [0; 2];
        }
        let (side, mut new) = (usize::from(is_write), Amounts::default());
        // What a block has just written, it need not fetch.
        new.sectors[side] = (sectors & !known[side] & !known[1]).count_ones().into();
        let is_apart = known[side] == 0 || self.clock - *used > CHUNK_PATIENCE;
        new.chunks[side] = (is_apart && new.sectors[side] > 0.0).into();
        self.clock += f64::from((sectors & !known[0] & !known[1]).count_ones()) * weight;
        (*used, known[side]) = (self.clock, known[side] | sectors);
        new
    }
}
