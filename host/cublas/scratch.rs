//! Where a product's scratch comes from.

pub trait Allocator {
    /// Calls `work` with the address of `bytes` bytes, for the launches that it queues. `None`,
    /// without calling it, if they cannot be had.
    fn lend<T>(&self, bytes: u64, work: impl FnOnce(u64) -> T) -> Option<T>;
}
