//! What `split-f16` and `split-f16-mma` share: their scratch, and the two launches that fill it.

use super::slices::Slices;
use crate::launch::{Launch, Tables, pointer};
use crate::ops::matmul::Gemm;
use kernels::matmul::guard::{Guard, Verdict};
use kernels::matmul::split_f16::*;
use std::mem::offset_of;

/// As [`Method::fallback_flag`](super::Method::fallback_flag).
pub(super) const FALLBACK_FLAG: u64 = offset_of!(Verdict, refused) as u64;
/// How many [`launches`] there are.
pub(super) const LAUNCHES: usize = 2;
/// The most slices that are tried one by one, to even out the last wave.
const FEW_SLICES: usize = 8;

/// What decides the layout of the scratch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Halves {
    pub slices: Slices,
    /// The guard judges all of C together.
    pub is_one_tile: bool,
    /// The tables of halves are half as large again.
    pub has_room_for_thirds: bool,
}

impl Halves {
    pub fn depth(&self, k: u64) -> Depth {
        Depth {
            k: k as usize,
            steps: k.div_ceil(STEP.into()) as u32,
            chunks: k.div_ceil(CHUNK.into()) as u32,
            slice_chunks: (self.slices.len / u64::from(CHUNK)) as u32,
            slices: self.slices.count as u32,
        }
    }

    pub fn scratch_bytes(&self, gemm: &Gemm) -> u64 {
        let (.., bytes) = self.lay_out(gemm, 0);
        bytes
    }

    /// Lays the scratch out from `scratch`. Returns the job, where the slices' results go, and the
    /// bytes used.
    pub fn lay_out(&self, gemm: &Gemm, scratch: u64) -> (Job, u64, u64) {
        let (depth, mut tables) = (self.depth(gemm.k), Tables::at(scratch));
        // The verdict comes first.
        let verdict = pointer(tables.take(size_of::<Verdict>() as u64));
        let (lines, sources) = ([gemm.m, gemm.n], [gemm.a.view(), gemm.b.view().transposed()]);
        let (panels, all_panels) =
            (lines.map(|lines| lines.div_ceil(PANEL.into())), all_panels(gemm));
        let batch_strides = [0, 1]
            .map(|side| if all_panels[side] > panels[side] { panels[side] as u32 } else { 0 });
        let mut panel_bytes = Operand::panel_bytes(&depth);
        if self.has_room_for_thirds {
            panel_bytes[0] = panel_bytes[0] / 2 * 3;
        }
        let [halves, pieces, factors, outliers, traits, lone, profiles] = panel_bytes
            .map(|bytes| all_panels.map(|panels| tables.take(bytes.saturating_mul(panels))));
        let [a, b] = [0, 1].map(|side| Operand {
            source: sources[side],
            halves: pointer(halves[side]),
            pieces: pointer(pieces[side]),
            factors: pointer(factors[side]),
            outliers: pointer(outliers[side]),
            traits: pointer(traits[side]),
            lone: pointer(lone[side]),
            lines: lines[side] as u32,
            panels: panels[side] as u32,
            batch_stride: batch_strides[side],
            all_panels: all_panels[side] as u32,
        });
        let panel_stride = if self.is_one_tile { 0 } else { depth.slices as usize };
        let guard = Guard { verdict, profiles: profiles.map(pointer), panel_stride, batch_strides };
        let partials = tables.take(self.slices.scratch_bytes(gemm));
        let output = self.slices.output(gemm, partials);
        let (batch, has_room_for_thirds) = (gemm.batch as u32, self.has_room_for_thirds.into());
        let job = Job { a, b, output, depth, guard, batch, has_room_for_thirds, deferred: [0; 2] };
        (job, partials, tables.bytes)
    }
}

/// The panels of every A, and of every B.
pub(super) fn all_panels(gemm: &Gemm) -> [u64; 2] {
    [(gemm.m, gemm.a), (gemm.n, gemm.b)]
        .map(|(lines, operand)| lines.div_ceil(PANEL.into()).saturating_mul(gemm.matrices(operand)))
}

/// The cuts of k that are worth trying for so many `tiles`, where the GPU has `room` for some at once.
pub(super) fn cuts(gemm: &Gemm, tiles: u64, room: u64) -> impl Iterator<Item = Slices> + use<> {
    let fewest = gemm.k.div_ceil(u64::from(MAX_SLICE_CHUNKS * CHUNK));
    // The slices' results may take as many bytes as the inputs.
    let most = (gemm.input_bytes() / gemm.output_bytes()).max(fewest);
    // A few, or as many as make one wave or two.
    let counts: [u64; FEW_SLICES + 2] = std::array::from_fn(|i| match i.checked_sub(FEW_SLICES) {
        None => i as u64 + 1,
        Some(more) => (more as u64 + 1) * room / tiles,
    });
    Slices::each(gemm.k, counts.map(|wanted| wanted.clamp(fewest, most)), CHUNK.into())
}

/// The split pass, and then the entry called `survey`.
pub(super) fn launches(job: Job, survey: &'static str) -> [Launch; LAUNCHES] {
    let Depth { chunks, slices, .. } = job.depth;
    let panels = job.a.all_panels + job.b.all_panels;
    [
        Launch::new("split_f16_split", [panels * STRIPS * chunks, 1, 1], [SPLIT_THREADS, 1, 1])
            .resident(SPLIT_BLOCKS),
        Launch::new(survey, [panels, slices, 1], [PANEL, 1, 1]),
    ]
    .map(|launch| launch.arg(job))
}
