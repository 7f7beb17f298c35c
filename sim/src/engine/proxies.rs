//! Reads of shared memory that are in order with their write, and still need something between.

use super::findings::Verdict;
use super::request::{Actor, Request};
use super::turn::Turn;
use crate::FindingKind;
use crate::lanes::{Lanes, Row, each};
use crate::program::{AsyncCopy, Collective, Op};
use crate::race::Stamp;

const IN_STEP: &str = "this works while the warp stays together, which CUDA does not promise, so \
                       call __syncwarp() between them";

fn stores_fragment(op: &Op) -> bool {
    matches!(op, Op::Collective(op) if matches!(&**op, Collective::Fragment(it) if it.is_store))
}

/// Whether it reaches shared memory through the asynchronous proxy.
fn is_asynchronous(op: &Op) -> bool {
    match op {
        Op::Copy(copy) => matches!(**copy, AsyncCopy::Bulk(_)),
        Op::Collective(op) => matches!(**op, Collective::Wgmma(_)),
        _ => false,
    }
}

impl Turn<'_, '_> {
    /// Any thread's fence counts for all of its cluster, which may miss one that is misplaced.
    pub fn fence_proxies(&mut self) {
        (self.cluster.proxy_fence, self.cluster.has_unfenced_writes) = (self.run.tick(), false);
    }

    /// Called for each access to the shared memory of the block of this rank.
    #[inline(always)]
    pub fn check_proxies(
        &mut self,
        rank: usize,
        request: &Request,
        offsets: &Row,
        lanes: Lanes,
        actor: Actor,
    ) {
        let is_own = actor.issuer.is_none() && !actor.is_pending;
        if actor.effect.writes {
            self.cluster.has_unfenced_writes |= is_own;
        } else if if is_own {
            self.warp.has_stored_fragment
        } else {
            self.cluster.has_unfenced_writes
        } {
            self.check_last_writes(rank, request, offsets, lanes, actor);
        }
    }

    #[cold]
    fn check_last_writes(
        &mut self,
        rank: usize,
        request: &Request,
        offsets: &Row,
        lanes: Lanes,
        actor: Actor,
    ) {
        let (code, view) = (&self.run.program.code, self.viewpoint());
        let is_unfenced = |write: Stamp| {
            is_asynchronous(&code[self.pc].op)
                && write.time >= self.cluster.proxy_fence
                && !matches!(code[write.pc()].op, Op::Copy(_))
        };
        let is_unsynchronised = |write: Stamp, lane: usize| {
            matches!(code[self.pc].op, Op::Load(_))
                && stores_fragment(&code[write.pc()].op)
                && (write.agent() / 32, write.block()) == (view.warp, view.block)
                && write.agent() as usize % 32 != lane
                && write.time >= self.warp.met_at
        };
        let shadow = &self.cluster.shared[rank].shadow;
        let mut writes =
            each(lanes).filter_map(|piece| Some((piece, shadow.last_write(offsets[piece])?)));
        let found =
            writes.find(|&(piece, write)| is_unfenced(write) || is_unsynchronised(write, piece));
        let Some((piece, write)) = found else { return };
        let (verdict, cause) = match is_unfenced(write) {
            true => {
                (Verdict::Bug, "is asynchronous, and no `fence.proxy.async` lies between it and")
            }
            false => (Verdict::Warning(IN_STEP), "follows with no barrier"),
        };
        let (place, address) = (self.place(actor.lane(piece)), Some(request.address(piece)));
        self.run.record(FindingKind::Race, verdict, place, address, 1, |run| {
            format!(
                "{}, {cause} {}",
                run.describe_access(request, actor, piece),
                run.describe_rival(write)
            )
        });
    }
}
