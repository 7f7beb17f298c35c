//! The requests of one warp.

use std::collections::HashSet;

use sim::{Access, Space};

use super::leads::Leads;
use super::writers::Serial;

/// A followed warp's first requests are all kept. After those, each instruction's first is.
const OPENING_REQUESTS: u64 = 64;

#[derive(Default)]
pub(crate) struct FollowedWarp {
    pub(crate) requests: u64,
    pub(crate) kept: Vec<Kept>,
    seen: HashSet<(usize, Space, bool)>,
    previous: Option<Access>,
    /// What the latest request has moved so far.
    bytes: u32,
}

/// A request, or 32 pieces of a bulk copy.
pub(crate) struct Kept {
    /// Its place among all the warp's requests.
    pub(crate) order: u64,
    pub(crate) serial: Serial,
    pub(crate) access: Access,
    /// Whether a finding names it, or it writes a wrong element.
    pub(crate) is_lead: bool,
    /// What the whole request moves.
    pub(crate) bytes: u32,
}

impl FollowedWarp {
    pub(super) fn record(&mut self, access: &Access, serial: Serial, leads: &Leads) {
        // A `cp.async` is seen once for each memory, and a bulk copy in parts. Each is one request.
        let origin = |it: &Access| (it.instruction, it.execution, it.issuer);
        let continues = self.previous.replace(access.clone()).is_some_and(|previous| {
            origin(&previous) == origin(access) && (access.bulk || previous.space != access.space)
        });
        let is_later_part = continues && access.bulk;
        self.requests += u64::from(!continues);
        self.bytes *= u32::from(is_later_part);
        self.bytes += access.active.count_ones() * access.width;

        let (order, bytes) = (self.requests - 1, self.bytes);
        for part in self.kept.iter_mut().rev().take_while(|it| is_later_part && it.order == order) {
            part.bytes = bytes;
        }
        let at_fault = leads.fault_in(access).is_some();
        let is_new = self.seen.insert((access.instruction, access.space, at_fault));
        let writes = leads.writes.get(&(access.block, access.warp));
        let is_lead = at_fault && is_new || writes.is_some_and(|it| it.contains(&serial));
        if is_lead || !is_later_part && (self.requests <= OPENING_REQUESTS || is_new) {
            self.kept.push(Kept { order, serial, access: access.clone(), is_lead, bytes });
        }
    }
}
