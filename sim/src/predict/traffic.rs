//! How much of what the blocks ask of L2 goes on to memory.

use rustc_hash::FxHashMap;

use super::gpu::{Gpu, L2_KEEPS, L2_SHARE, MEMORY_SHARE, SCATTERED_BYTES};
use super::meter::{Demand, Totals};

/// How many blocks are taken to wait for a sector that one of them fetches.
const SHARERS: f64 = 4.0;

#[derive(Default)]
pub(super) struct Traffic {
    pub microseconds: f64,
    /// Read and written.
    pub bytes: f64,
    /// Whether the time goes on finding scattered sectors, more than on moving them.
    pub is_scattered: bool,
    /// The share of the waits for L2 that go on to memory.
    pub far_share: f64,
    /// For each buffer, the share of the sectors new to a block that pass to or from memory.
    pub shares: FxHashMap<u64, f64>,
}

impl Demand {
    /// In sectors.
    fn extent(&self) -> f64 {
        self.reach.map_or(0.0, |[low, high]| ((high - low) / 64 + 1) as f64 * 2.0)
    }

    /// The sectors that would be read and written if none were fetched twice.
    fn least(&self) -> [f64; 2] {
        self.own.sectors.map(|sectors| sectors.min(self.extent()))
    }

    /// The sectors of it that the launch touches.
    fn size(&self) -> f64 {
        self.least().into_iter().fold(0.0, f64::max)
    }

    /// The share of its data that L2 cannot hold.
    fn overflow(&self, gpu: &Gpu) -> f64 {
        (1.0 - L2_SHARE * gpu.l2_bytes() / 32.0 / self.size()).max(0.0)
    }
}

/// The share of a launch's data that is gone from L2 when it runs again.
fn cold_share(totals: &Totals, gpu: &Gpu) -> f64 {
    let sectors: f64 = totals.buffers.values().map(Demand::size).sum();
    ((32.0 * sectors / gpu.l2_bytes() - L2_KEEPS[0]) / (L2_KEEPS[1] - L2_KEEPS[0])).clamp(0.0, 1.0)
}

/// How many neighbours must run to tell whether they share what they fetch, if that matters. They
/// are those that run at once, or whose data L2 holds.
pub(super) fn stretch_needed(
    totals: &Totals,
    [clusters, at_once]: [u64; 2],
    gpu: &Gpu,
) -> Option<u64> {
    let is_reused = |it: &Demand| {
        (0..2).any(|at| {
            (it.own.sectors[at] - it.least()[at]) * it.overflow(gpu) > 0.05 * it.least()[at]
        })
    };
    let each: f64 = totals.buffers.values().flat_map(Demand::least).sum::<f64>() / clusters as f64;
    let held = (L2_SHARE * gpu.l2_bytes() / 32.0 / each) as u64;
    (clusters > 1 && totals.buffers.values().any(is_reused)).then_some(held.max(at_once))
}

pub(super) fn traffic(totals: &Totals, stretch: Option<&Totals>, gpu: &Gpu) -> Traffic {
    let (cold, mut traffic) = (cold_share(totals, gpu), Traffic::default());
    let (mut sectors, mut scattered, mut waits) = ([0.0; 2], 0.0, 0.0);
    for (base, demand) in &totals.buffers {
        let near = stretch.and_then(|it| it.buffers.get(base));
        let ratio = |fresh: f64, own: f64| if own > 0.0 { fresh / own } else { 0.0 };
        // Data is fetched again unless a neighbour has just used it, or L2 holds it by chance.
        let [read, written] = [0, 1].map(|at| {
            let (own, least) = (demand.own.sectors[at], demand.least()[at]);
            let fresh = match near {
                Some(near) => own * ratio(near.fresh.sectors[at], near.own.sectors[at]),
                None if stretch.is_some() => least,
                None => own,
            };
            (least * cold).max(fresh.min(own * demand.overflow(gpu)))
        });
        let [read_chunks, written_chunks] = [0, 1].map(|at| {
            let amounts =
                near.filter(|it| it.fresh.sectors[at] > 0.0).map_or(demand.own, |it| it.fresh);
            [read, written][at] * ratio(amounts.chunks[at], amounts.sectors[at])
        });
        // A sector that is only partly written must be read first.
        let is_partial = demand.bytes_written < 0.75 * 32.0 * written;
        let fetched = if is_partial { read.max(written) } else { read };
        sectors = [sectors[0] + fetched, sectors[1] + written];
        scattered += match is_partial {
            true => {
                written_chunks * SCATTERED_BYTES[1]
                    + (read_chunks - written_chunks).max(0.0) * SCATTERED_BYTES[0]
            }
            false => (read_chunks + written_chunks) * SCATTERED_BYTES[0],
        };
        // Blocks that share data run together, and all wait while one fetches it.
        traffic.far_share += demand.waits
            * (SHARERS * ratio(read, demand.own.sectors[0])).min(cold.max(demand.overflow(gpu)));
        waits += demand.waits;
        traffic
            .shares
            .insert(*base, ratio(fetched + written, demand.own.sectors[0] + demand.own.sectors[1]));
    }
    traffic.far_share /= waits.max(f64::MIN_POSITIVE);
    traffic.bytes = 32.0 * (sectors[0] + sectors[1]);
    let mixed = 64.0 * sectors[0].min(sectors[1]) / traffic.bytes.max(1.0);
    let streaming = traffic.bytes
        / gpu.memory_rate(MEMORY_SHARE[0] + mixed * (MEMORY_SHARE[1] - MEMORY_SHARE[0]));
    let seeking = scattered / gpu.memory_rate(MEMORY_SHARE[0]);
    Traffic { microseconds: streaming.max(seeking), is_scattered: seeking > streaming, ..traffic }
}
