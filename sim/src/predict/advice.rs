//! A prediction's sentences: what to try, and what it rests on.

use super::{Bound, Limit, Model};

/// A limit this near the first would soon take its place, so it gets advice too.
const NEAR: f64 = 0.75;
/// Work is called wasteful from this many times what it need be.
const WASTEFUL: f64 = 1.5;

impl Model<'_> {
    pub(super) fn advice(&self, bounds: &[Bound]) -> Vec<String> {
        let near =
            bounds.iter().take(2).filter(|it| it.microseconds >= NEAR * bounds[0].microseconds);
        let mut advice: Vec<_> = near.map(|it| self.remedy(it.limit)).collect();
        advice.dedup();
        let (blocks, count) = (self.subject.geometry.blocks(), self.gpu.multiprocessors);
        let is_common = matches!(
            bounds[0].limit,
            Limit::Memory | Limit::L2 | Limit::Atomics | Limit::Latency | Limit::Launch
        );
        if !is_common && 2 * blocks <= u64::from(count) {
            advice.push(format!(
                "The grid has work for {blocks} of the {count} multiprocessors. Split it among more \
                 blocks."
            ));
        }
        let registers = self.occupancy.registers;
        if let Some(spilled @ 1..) = registers.spilled_bytes {
            advice.push(format!(
                "Each thread spills {spilled} bytes from its {} registers, which this time leaves \
                 out. Keep fewer values live, or loosen the launch bounds.",
                registers.count
            ));
        }
        advice
    }

    /// How many times the fewest sectors or passes the instructions that load a limit take.
    fn waste(&self, limit: Limit) -> f64 {
        let accounts = self.survey.totals.accounts.iter().filter(|it| it.fewest > 0.0);
        let [cost, needed] = accounts.fold([0.0; 2], |[all, needed], it| {
            let cost = self.cost(it, limit);
            [all + cost, needed + cost * it.fewest / it.used]
        });
        if needed > 0.0 { cost / needed } else { 1.0 }
    }

    fn remedy(&self, limit: Limit) -> String {
        let waste = self.waste(limit);
        let accounts = self.survey.totals.accounts.iter();
        let [lanes, executions] = accounts.fold([0.0; 2], |[lanes, all], it| {
            let cost = self.cost(it, limit);
            [lanes + cost * it.lanes / it.executions.max(f64::MIN_POSITIVE), all + cost]
        });
        let lanes = lanes / executions;
        let text = match limit {
            Limit::Memory | Limit::L2 | Limit::Link | Limit::L1 if waste >= WASTEFUL => {
                return format!(
                    "These requests take {waste:.1} times the sectors that their bytes need. Have \
                     neighbouring lanes touch neighbouring addresses: swap the indices, change the \
                     layout, or turn a tile in shared memory."
                );
            }
            Limit::SharedMemory if waste >= WASTEFUL => {
                return format!(
                    "Bank conflicts make these accesses take {waste:.1} times the passes that they \
                     need. Pad the rows, or swizzle them, so that lanes meet different banks."
                );
            }
            Limit::Memory if self.traffic.is_scattered => {
                "Memory is slow to serve short, scattered runs. Have each block touch runs of 256 bytes or more."
            }
            Limit::Memory => {
                return format!(
                    "Memory must move {:.1} MB, so only moving less will lift this limit: fuse \
                     this kernel with its neighbours, or use narrower types.",
                    self.traffic.bytes / 1e6
                );
            }
            Limit::L2 | Limit::Link => {
                "Use each value more times for each fetch: give a block a larger tile, in shared memory or registers."
            }
            Limit::L1 | Limit::SharedMemory => {
                "Make fewer accesses: have each thread work out several results from values in its registers, and load 16 bytes at a time."
            }
            Limit::Atomics => {
                "Atomics on one address take turns. Combine values in a warp or in shared memory first, and update global memory once a block."
            }
            Limit::Latency => return self.more_in_flight(),
            Limit::BlockStarts => {
                "Blocks end faster than the GPU can start them. Use larger blocks, or give each thread several elements."
            }
            Limit::Launch => {
                "The work is shorter than a launch. Do more in each one: batch it, or fuse it with its neighbours."
            }
            _ if lanes < 32.0 / WASTEFUL => {
                return format!(
                    "Only {lanes:.0} of a warp's 32 lanes take part in these instructions. Have \
                     neighbouring threads take the same branches and run loops of the same length."
                );
            }
            Limit::Fp64 => {
                "Use FP32 where it is accurate enough, and look for constants that are FP64 by accident."
            }
            Limit::SpecialFunctions => {
                "Work out fewer reciprocals, roots and exponentials: move them out of loops, and multiply by a reciprocal."
            }
            Limit::Tensor => {
                "The tensor cores are busy, so only fewer products or narrower types will help."
            }
            Limit::Fp32 => {
                "The FP32 cores are busy. Only less arithmetic will help, or tensor cores for a matrix product."
            }
            _ => {
                "Run fewer instructions: move index arithmetic and divisions out of loops, unroll them, and use approximate maths where it will do."
            }
        };
        text.to_owned()
    }

    fn more_in_flight(&self) -> String {
        let (geometry, occupancy) = (self.subject.geometry, &self.occupancy);
        let each = "have each thread start several loads, or work on several values, before it needs the first";
        let room = u64::from(occupancy.blocks * self.gpu.multiprocessors);
        if 2 * geometry.blocks() <= room {
            format!(
                "The GPU has room for {room} of these blocks at once, and the grid has {}. Launch more, or {each}.",
                geometry.blocks()
            )
        } else if 2 * occupancy.warps <= occupancy.most_warps {
            let remedy = match occupancy.limited_by {
                "registers" => "fewer registers",
                "shared memory" => "less shared memory",
                _ => "larger blocks",
            };
            format!(
                "Only {} of {} warps fit on a multiprocessor. Use {remedy}, or {each}.",
                occupancy.warps, occupancy.most_warps
            )
        } else {
            format!(
                "Warps spend their time waiting for results and barriers. To hide that, {each}."
            )
        }
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let (survey, geometry) = (&self.survey, self.subject.geometry);
        let (sampled, blocks) =
            (survey.sampled * u64::from(geometry.cluster_blocks), geometry.blocks());
        let ran = match blocks {
            1 => "Ran the one block".to_owned(),
            _ if sampled == blocks => format!("Ran all {blocks} blocks"),
            _ => format!("Ran {sampled} of the {blocks} blocks"),
        };
        let loops = if survey.has_skipped {
            ", and a few trips from the middle of each long loop"
        } else {
            ""
        };
        let registers = self.occupancy.registers.count;
        let others = [
            (
                survey.unfinished == Some(false),
                "A block was stopped early, and the rest of it extrapolated from its loop's bound."
                    .to_owned(),
            ),
            (
                survey.unfinished == Some(true),
                "A block was stopped in a loop with no end in sight, so the time is only a floor."
                    .to_owned(),
            ),
            (self.subject.loops.iter().any(|it| it.retries), "Swaps that other blocks would make fail, as at a lock, are left out, and may take far longer.".to_owned()),
            (survey.has_waited,
                "Blocks wait for each other, and the time of that is left out.".to_owned(),
            ),
            (
                !self.occupancy.are_registers_known,
                format!(
                    "With no word from ptxas, assumed {registers} registers a thread and no spills."
                ),
            ),
            (
                survey.totals.work(Limit::L2) > 0.0 && self.traffic.bytes == 0.0,
                "The data fits in L2, and is assumed to be there from the launch before."
                    .to_owned(),
            ),
            (
                self.gpu.name != "H100",
                format!(
                    "The {}'s rates are an H100's, scaled by its data sheet, and have not been checked.",
                    self.gpu.name
                ),
            ),
        ];
        let others = others.into_iter().filter_map(|(applies, note)| applies.then_some(note));
        [format!("{ran}{loops}.")].into_iter().chain(others).collect()
    }
}
