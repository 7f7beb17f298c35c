//! The state of one warp.

use std::ops::Range;

use super::Run;
use super::block::Block;
use super::flight::{Products, Queue};
use super::gates::Wait;
use super::geometry::coordinates;
use super::marks::{ByteMarks, RegisterMarks, UNSET};
use super::paths::{Paths, Spin};
use crate::lanes::{Lanes, Row, each, has, row};
use crate::memory::address;
use crate::program::flow::Register;
use crate::program::{Condition, PredicateId, RowId, Special, Value, rows};
use crate::race::WarpOrder;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct AlignedRow(Row);

#[derive(Default)]
pub(super) struct Registers {
    rows: Vec<AlignedRow>,
    predicates: Vec<Lanes>,
    /// The lanes that exist and have not exited.
    pub live: Lanes,
}

impl Registers {
    #[inline(always)]
    pub fn row(&self, id: RowId) -> &Row {
        &self.rows[id as usize].0
    }

    #[inline(always)]
    pub fn get(&self, value: Value, lane: usize) -> u64 {
        u64::from(self.row(value.high)[lane]) << 32 | u64::from(self.row(value.low)[lane])
    }

    #[inline(always)]
    pub fn set_row(&mut self, id: RowId, lanes: Lanes, new: Row) {
        let old = &mut self.rows[id as usize].0;
        if lanes == self.live {
            *old = new;
        } else {
            blend(old, lanes, &new);
        }
    }

    #[inline(always)]
    pub fn set(&mut self, value: Value, lanes: Lanes, low: Row, high: Row) {
        self.set_row(value.low, lanes, low);
        if value.high != rows::SINK {
            self.set_row(value.high, lanes, high);
        }
    }

    #[inline(always)]
    pub fn set_lane(&mut self, value: Value, lane: usize, bits: u64) {
        self.rows[value.high as usize].0[lane] = (bits >> 32) as u32;
        self.rows[value.low as usize].0[lane] = bits as u32;
    }

    /// The lanes where a condition holds.
    #[inline(always)]
    pub fn holds(&self, condition: Condition) -> Lanes {
        self.predicates[condition.predicate as usize] ^ condition.flip
    }

    #[inline(always)]
    pub fn set_predicate(&mut self, id: PredicateId, lanes: Lanes, new: Lanes) {
        let old = &mut self.predicates[id as usize];
        *old = *old & !lanes | new & lanes;
    }

    /// A hash of some registers, lane by lane.
    pub fn fingerprint(&self, registers: &[Register]) -> Row {
        let mix = |hash: u32, word: u32| (hash ^ word).wrapping_mul(0x9e37_79b1).rotate_left(15);
        registers.iter().fold([0; 32], |hash, &register| {
            let next = match (register as usize).checked_sub(self.rows.len()) {
                Some(predicate) => [self.predicates[predicate]; 32],
                None => *self.row(register),
            };
            row(|lane| mix(hash[lane], next[lane]))
        })
    }
}

#[inline(always)]
fn blend(old: &mut Row, lanes: Lanes, new: &Row) {
    for lane in 0..32 {
        let taken = if has(lanes, lane) { u32::MAX } else { 0 };
        old[lane] ^= (old[lane] ^ new[lane]) & taken;
    }
}

#[derive(Default)]
pub(super) struct Warp {
    /// Its block's rank in the cluster.
    pub rank: usize,
    /// Its position in the block.
    pub index: u32,
    pub registers: Registers,
    pub paths: Paths,
    /// Local memory, interleaved.
    pub local: Vec<u8>,
    /// For each lane, the registers that recursive calls have saved.
    pub saved: Vec<Vec<u32>>,
    /// The lanes that have not touched global or shared memory.
    pub idle: Lanes,
    pub order: WarpOrder,
    /// How often it has come to an instruction before which it gives way. It comes to each twice.
    pub attempts: u32,
    /// The time of its last barrier of any kind, and whether a `wmma.store` has followed.
    pub met_at: u32,
    pub has_stored_fragment: bool,
    pub marks: RegisterMarks,
    pub local_marks: ByteMarks,
    pub wait: Option<Wait>,
    /// The generation of the cluster barrier at which it has arrived but not yet waited.
    pub cluster_arrival: Option<u32>,
    pub spin: Spin,
    pub copies: Queue,
    pub bulk_reads: Queue,
    pub bulk_writes: Queue,
    pub products: Products,
}

impl Warp {
    /// Makes this warp `index` of `block`. Nothing that it can read is left from the last one.
    pub fn start(&mut self, run: &Run, block: &Block, rank: usize, index: u32) {
        let program = run.program;
        let registers = &mut self.registers;
        if registers.rows.is_empty() {
            registers.rows = vec![AlignedRow([0; 32]); program.rows as usize];
            registers.predicates = vec![0; program.predicates as usize];
            for &(id, bits) in &program.constants {
                registers.rows[id as usize].0 = [bits; 32];
            }
        }
        let live = u32::MAX >> (32 * (index + 1)).saturating_sub(run.geometry.threads);
        registers.live = live;
        for &(id, special) in &program.specials {
            registers.set_row(id, live, special_row(special, run, block, rank as u32, index));
        }
        for &id in
            [rows::CARRY, rows::FRAME, rows::BRANCH, rows::STORE].iter().chain(&program.stale)
        {
            match id.checked_sub(program.rows) {
                Some(predicate) => registers.predicates[predicate as usize] = 0,
                None => registers.set_row(id, live, [0; 32]),
            }
        }
        let entry = &program.functions[program.entry];
        self.local.clear();
        reserve_local(&mut self.local, entry.frame_bytes);
        self.paths.start(entry.start.unwrap_or_default(), live);
        (self.rank, self.index, self.idle) = (rank, index, live);
        (self.saved, self.order, self.attempts, self.marks, self.local_marks) = Default::default();
        (self.wait, self.cluster_arrival, self.spin) = Default::default();
        (self.met_at, self.has_stored_fragment) = Default::default();
        // These are large, and only such a kernel touches them.
        if program.needs_shadow {
            (self.copies, self.bulk_reads, self.bulk_writes, self.products) = Default::default();
        }
        if run.is_trial {
            program.unset.iter().for_each(|&register| self.marks.set(register, live, [UNSET; 32]));
            self.unset_frame(0..entry.frame_bytes, live);
        }
    }

    /// Marks a new frame of local memory as holding nothing.
    pub fn unset_frame(&mut self, frame: Range<u32>, lanes: Lanes) {
        for (offset, lane) in
            frame.step_by(16).flat_map(|it| each(lanes).map(move |lane| (it, lane)))
        {
            let start = address::interleaved(offset, lane) as usize;
            self.local_marks.set(start..start + 16, UNSET);
        }
    }
}

/// Makes room for `bytes` of local memory in each lane.
pub(super) fn reserve_local(local: &mut Vec<u8>, bytes: u32) {
    local.resize(local.len().max(32 * bytes.next_multiple_of(16) as usize), 0xff);
}

fn special_row(special: Special, run: &Run, block: &Block, rank: u32, warp: u32) -> Row {
    let geometry = run.geometry;
    let uniform = match special {
        Special::Thread(axis) if geometry.block[0].is_multiple_of(32) => {
            let first = coordinates(32 * warp, geometry.block)[axis];
            return row(|lane| first + if axis == 0 { lane as u32 } else { 0 });
        }
        Special::Thread(axis) => {
            let mut thread = coordinates(32 * warp, geometry.block);
            return row(|_| {
                let current = thread[axis];
                thread = next_thread(thread, geometry.block);
                current
            });
        }
        Special::Lane => return row(|lane| lane as u32),
        Special::LaneMask([below, own, above]) => {
            let part = |is_taken: bool, lanes: Lanes| if is_taken { lanes } else { 0 };
            return row(|l| part(below, (1 << l) - 1) | part(own, 1 << l) | part(above, !1 << l));
        }
        Special::BlockSize(axis) => geometry.block[axis],
        Special::Block(axis) => block.index[axis],
        Special::GridSize(axis) => geometry.grid[axis],
        Special::Cluster(axis) => block.index[axis] / geometry.cluster[axis],
        Special::Clusters(axis) => geometry.cluster_grid()[axis],
        Special::BlockInCluster(axis) => block.index[axis] % geometry.cluster[axis],
        Special::ClusterSize(axis) => geometry.cluster[axis],
        Special::ClusterRank => rank,
        Special::ClusterBlocks => geometry.cluster_blocks,
        Special::Warp => warp,
        Special::Constant(value) => value,
        Special::Multiprocessor => block.multiprocessor,
        Special::Multiprocessors => run.options.multiprocessors,
        Special::DynamicSharedBytes => geometry.dynamic_shared_bytes,
        Special::SharedBytes { more, grain } => {
            (run.program.static_shared_bytes as u32 + geometry.dynamic_shared_bytes + more)
                .next_multiple_of(grain)
        }
        Special::GridWorkspace(shift) if geometry.is_cooperative && geometry.fits_a_gpu() => {
            (address::GRID_WORKSPACE >> shift) as u32
        }
        Special::GridWorkspace(_) => 0,
    };
    [uniform; 32]
}

fn next_thread([x, y, z]: [u32; 3], size: [u32; 3]) -> [u32; 3] {
    match (x + 1 < size[0], y + 1 < size[1]) {
        (true, _) => [x + 1, y, z],
        (false, true) => [0, y + 1, z],
        (false, false) => [0, 0, z + 1],
    }
}
