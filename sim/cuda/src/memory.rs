//! Device memory and its pools. All GPUs draw on one store.

use std::collections::BTreeMap;

use crate::Handle;
use crate::code::{INVALID_VALUE, OUT_OF_MEMORY, Result};

/// The simulator's buffers, with who holds each.
pub struct Memory {
    /// Holds the bytes, and runs kernels on them.
    pub machine: sim::Machine,
    /// The live allocations, by address.
    pub allocations: BTreeMap<u64, Allocation>,
    /// The live pools.
    pub pools: BTreeMap<Handle, Pool>,
    /// All the bytes that there are. The default is 256 MiB.
    pub capacity: u64,
    made: u64,
}

/// One live allocation.
pub struct Allocation {
    /// Its size.
    pub bytes: u64,
    /// What it came from.
    pub holder: Holder,
    /// The GPU that it lies on.
    pub device: i32,
    /// Its place among all allocations ever made, from 1.
    pub id: u64,
}

/// What an allocation comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    /// It goes with this context.
    Context(Handle),
    /// It outlives every context.
    Pool(Handle),
}

/// Memory that is kept for allocations in stream order.
pub struct Pool {
    /// The GPU that it lies on.
    pub device: i32,
    /// What it has taken from the GPU, in use or not.
    pub mapped: u64,
    /// What it keeps when the host waits.
    pub threshold: u64,
}

impl Allocation {
    /// The context that owns it, unless a pool does.
    pub fn context(&self) -> Option<Handle> {
        match self.holder {
            Holder::Context(context) => Some(context),
            Holder::Pool(_) => None,
        }
    }
}

impl Default for Memory {
    fn default() -> Self {
        let (machine, allocations, pools) = Default::default();
        Self { machine, allocations, pools, capacity: 256 << 20, made: 0 }
    }
}

impl Memory {
    fn used_by(&self, holder: Holder) -> u64 {
        self.allocations.values().filter(|held| held.holder == holder).map(|held| held.bytes).sum()
    }

    fn idle_in(&self, pool: Handle) -> u64 {
        self.pools[&pool].mapped - self.used_by(Holder::Pool(pool))
    }

    /// What neither an allocation nor a pool has taken.
    pub fn free_bytes(&self) -> u64 {
        let used: u64 = self.allocations.values().map(|held| held.bytes).sum();
        self.capacity - used - self.pools.keys().map(|&pool| self.idle_in(pool)).sum::<u64>()
    }

    /// The address of a new allocation, which findings call `label`.
    pub fn allocate(
        &mut self,
        label: &str,
        bytes: u64,
        holder: Holder,
        device: i32,
    ) -> Result<u64> {
        let reused = match holder {
            Holder::Context(_) => 0,
            Holder::Pool(pool) => self.idle_in(pool).min(bytes),
        };
        if bytes - reused > self.free_bytes() {
            return Err(OUT_OF_MEMORY);
        }
        let address = self.machine.allocate(label, bytes).map_err(|_| OUT_OF_MEMORY)?;
        if let Holder::Pool(pool) = holder {
            self.pools.entry(pool).and_modify(|pool| pool.mapped += bytes - reused);
        }
        self.made += 1;
        self.allocations.insert(address, Allocation { bytes, holder, device, id: self.made });
        Ok(address)
    }

    /// Frees the allocation that starts at `address`.
    pub fn free(&mut self, address: u64) -> Result {
        self.allocations.remove(&address);
        self.machine.free(address).map_err(|_| INVALID_VALUE)
    }

    /// Gives back what `pool` holds idle, down to `bytes`.
    pub fn trim(&mut self, pool: Handle, bytes: u64) -> Result {
        let used = self.used_by(Holder::Pool(pool));
        let pool = self.pools.get_mut(&pool).ok_or(INVALID_VALUE)?;
        pool.mapped = pool.mapped.min(bytes.max(used));
        Ok(())
    }

    /// Trims each pool to its threshold, as any wait does.
    pub fn trim_to_thresholds(&mut self) -> Result {
        let pools: Vec<_> = self.pools.iter().map(|(&pool, kept)| (pool, kept.threshold)).collect();
        pools.into_iter().try_for_each(|(pool, threshold)| self.trim(pool, threshold))
    }

    /// The allocation that holds the byte at `address`.
    pub fn allocation_at(&self, address: u64) -> Option<&Allocation> {
        let (start, found) = self.allocations.range(..=address).next_back()?;
        (address < start + found.bytes).then_some(found)
    }
}
