//! Counts which way each call went.

use super::fallbacks::Fallbacks;
use crate::device::lock;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

/// Calls by their routine, by whether Warpline ran them, and by its kernel or its reason.
pub type Counts<Name = &'static str> = BTreeMap<(Name, bool, Name), u64>;

pub static FALLBACKS: Mutex<Fallbacks> = Mutex::new(Fallbacks::new());
static COUNTERS: Mutex<BTreeMap<(&str, bool, &str), &AtomicU64>> = Mutex::new(BTreeMap::new());
/// Calls that were queued as one graph.
static REPLAYED: AtomicU64 = AtomicU64::new(0);
/// If there is one, each counter is a file here that all of a program's processes map. So their
/// counts add up, and outlast a process however it ends.
pub static FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Counts a call that Warpline ran. Names have no spaces.
pub fn count_taken(routine: &'static str, kernel: &'static str, is_replayed: bool) {
    REPLAYED.fetch_add(is_replayed.into(), Relaxed);
    count((routine, true, kernel));
}

/// Counts one that it did not.
pub fn count_left(routine: &'static str, reason: &'static str) {
    count((routine, false, reason));
}

fn count(key @ (routine, is_taken, why): (&'static str, bool, &'static str)) {
    let shared = |folder: &PathBuf| map(&folder.join(format!("{routine} {is_taken} {why}"))).ok();
    let new = || FOLDER.get().and_then(shared).unwrap_or_else(|| Box::leak(Box::default()));
    lock(&COUNTERS).entry(key).or_insert_with(new).fetch_add(1, Relaxed);
}

fn map(path: &Path) -> io::Result<&'static AtomicU64> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    let (fd, bytes, access) =
        (file.as_raw_fd(), size_of::<u64>(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the word has its place on the disk before it is mapped. It is never unmapped, and
    // others only add to it atomically.
    unsafe {
        if libc::posix_fallocate(fd, 0, bytes as _) != 0 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        match libc::mmap(std::ptr::null_mut(), bytes, access, libc::MAP_SHARED, fd, 0) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            address => Ok(AtomicU64::from_ptr(address.cast())),
        }
    }
}

/// What all the processes that share `folder` have counted.
pub fn read_shared(folder: &Path) -> io::Result<Counts<String>> {
    let mut counts = Counts::new();
    for file in fs::read_dir(folder)? {
        let (name, bytes) = file.and_then(|file| Ok((file.file_name(), fs::read(file.path())?)))?;
        if let [routine, is_taken, why] = name.to_string_lossy().split(' ').collect::<Vec<_>>()[..]
            && let Ok(bytes) = bytes.try_into()
        {
            counts.insert(
                (routine.into(), is_taken == "true", why.into()),
                u64::from_ne_bytes(bytes),
            );
        }
    }
    Ok(counts)
}

/// This process's calls so far. It never waits: a forked process may have the lock of a thread that
/// it lacks.
pub fn peek() -> Counts {
    let read = |counters: &BTreeMap<_, &AtomicU64>| {
        counters.iter().map(|(&key, it)| (key, it.load(Relaxed))).collect()
    };
    COUNTERS.try_lock().map_or_else(|_| Counts::new(), |counters| read(&counters))
}

/// The calls so far, how many of them were replayed, and how many fell back.
pub fn take(reset: bool) -> (Counts, u64, Option<u64>) {
    let read =
        |counter: &AtomicU64| if reset { counter.swap(0, Relaxed) } else { counter.load(Relaxed) };
    let mut counts: Counts = lock(&COUNTERS).iter().map(|(&key, it)| (key, read(it))).collect();
    counts.retain(|_, count| *count > 0);
    (counts, read(&REPLAYED), lock(&FALLBACKS).read(reset))
}
