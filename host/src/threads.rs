//! Long work on the host's cores, which survives a fork and stops when it is asked to.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::{process, thread};

use crate::{Options, Result};

/// Runs `task` on each of `0..count`, until one fails or [`Options::stop_when`] says so.
///
/// The calling thread takes its share, since Python looks for Ctrl-C on no other.
pub(crate) fn for_each(
    count: usize,
    options: &Options<'_>,
    task: impl Fn(usize) -> Result<()> + Sync,
) -> Result<()> {
    let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
    let work = || {
        let tasks = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for index in tasks.take_while(|&index| index < count && failure.get().is_none()) {
            if let Err(error) = options.check_stop().and_then(|()| task(index)) {
                failure.get_or_init(|| error);
            }
        }
    };
    if count > 1 {
        on_threads(count, &work)
    } else {
        work()
    }
    failure.into_inner().map_or(Ok(()), Err)
}

/// Calls `work` on this thread and on others, `most` times at most.
fn on_threads(most: usize, work: &(impl Fn() + Sync)) {
    // No lock guards these: a fork could copy it while it was held.
    static POOLS_PROCESS: AtomicU32 = AtomicU32::new(0);
    static THREADS: AtomicUsize = AtomicUsize::new(1);
    let this = process::id();
    if POOLS_PROCESS.compare_exchange(0, this, Relaxed, Relaxed).err().is_none_or(|id| id == this) {
        let threads = rayon::current_num_threads();
        THREADS.store(threads, Relaxed);
        return rayon::in_place_scope(|scope| {
            (1..most.min(threads)).for_each(|_| scope.spawn(|_| work()));
            work();
        });
    }
    // A forked child has rayon's pool but none of its threads, and would wait on them for ever.
    thread::scope(|scope| {
        for _ in 1..most.min(THREADS.load(Relaxed)) {
            // The other threads do the work of one that cannot start.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}
