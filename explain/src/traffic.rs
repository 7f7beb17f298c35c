//! The simulator's counters of memory requests, as reports show them.

use serde::Serialize;
use sim::{Counters, Traffic};

#[derive(Serialize)]
pub(crate) struct Traffics {
    pub(crate) global_load: Global,
    pub(crate) global_store: Global,
    pub(crate) global_atomic: Global,
    pub(crate) shared_load: Shared,
    pub(crate) shared_store: Shared,
    pub(crate) shared_atomic: Shared,
    pub(crate) shared_copy: Shared,
    pub(crate) bulk_load: Global,
    pub(crate) bulk_store: Global,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Global {
    pub(crate) requests: u64,
    pub(crate) active_lanes: u64,
    pub(crate) sectors: u64,
    pub(crate) fewest_sectors: u64,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Shared {
    pub(crate) requests: u64,
    pub(crate) active_lanes: u64,
    pub(crate) bank_conflicts: u64,
}

/// Traffic of every kind together.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Cost {
    pub(crate) requests: u64,
    pub(crate) sectors: u64,
    pub(crate) fewest_sectors: u64,
    pub(crate) bank_conflicts: u64,
}

impl From<Counters> for Traffics {
    fn from(counters: Counters) -> Self {
        let global = |Traffic { requests, active_lanes, sectors, fewest_sectors, .. }| Global {
            requests,
            active_lanes,
            sectors,
            fewest_sectors,
        };
        let shared = |Traffic { requests, active_lanes, bank_conflicts, .. }| Shared {
            requests,
            active_lanes,
            bank_conflicts,
        };
        Self {
            global_load: global(counters.global_load),
            global_store: global(counters.global_store),
            global_atomic: global(counters.global_atomic),
            shared_load: shared(counters.shared_load),
            shared_store: shared(counters.shared_store),
            shared_atomic: shared(counters.shared_atomic),
            shared_copy: shared(counters.shared_copy),
            bulk_load: global(counters.bulk_load),
            bulk_store: global(counters.bulk_store),
        }
    }
}

impl Traffics {
    pub(crate) fn cost(&self) -> Cost {
        let global = [
            self.global_load,
            self.global_store,
            self.global_atomic,
            self.bulk_load,
            self.bulk_store,
        ];
        let shared = [self.shared_load, self.shared_store, self.shared_atomic, self.shared_copy];
        let requests = global.map(|t| t.requests).into_iter().chain(shared.map(|t| t.requests));
        Cost {
            // A `cp.async` is one request, though it is counted on both its sides.
            requests: requests.sum::<u64>().saturating_sub(self.shared_copy.requests),
            sectors: global.iter().map(|traffic| traffic.sectors).sum(),
            fewest_sectors: global.iter().map(|traffic| traffic.fewest_sectors).sum(),
            bank_conflicts: shared.iter().map(|traffic| traffic.bank_conflicts).sum(),
        }
    }
}

impl Cost {
    /// `None` if no memory was touched.
    pub(crate) fn of(counters: Counters) -> Option<Self> {
        Some(Traffics::from(counters).cost()).filter(|cost| cost.requests + cost.bank_conflicts > 0)
    }
}
