//! Decides who runs a task, and runs it if Warpline does.
//!
//! The decision never depends on timing or on earlier calls, so a program gives the same bits each
//! time that it runs.

use super::declined::Declined;
use super::recent::Recent;
use super::route::Caller;
use super::scratch::{Allocator, Pool};
use super::small::is_small;
use super::torch::CachingAllocator;
use super::{stats, switch};
use crate::ErrorKind;
use crate::device::{gpu, lock};
use crate::ops::Problem;
use crate::ops::blas::{Task, WithoutScratch};
use crate::ops::prepared::Prepared;
use std::ffi::c_void;
use std::sync::{LazyLock, Mutex};

/// A task, its stream, and that stream's context: all contexts share a default stream's name.
type Key = (Task, usize, gpu::Place);

/// Never locked during a call to the driver, which may wait for another thread's work.
static RECENT: LazyLock<Mutex<Recent<Key, Prepared>>> = LazyLock::new(Mutex::default);

pub struct Taken {
    pub kernel: &'static str,
    /// It went as one graph.
    pub is_replayed: bool,
}

pub enum Stop {
    Declined(Declined),
    /// The driver failed, and part of an output that is also an input may have been written.
    Spoilt(String),
}

impl From<Declined> for Stop {
    fn from(declined: Declined) -> Self {
        Self::Declined(declined)
    }
}

/// Where a call's work goes.
#[derive(Clone, Copy)]
pub struct Lane {
    stream: usize,
    /// Without one, scratch comes from the [`Pool`].
    allocator: Option<&'static CachingAllocator>,
}

impl Lane {
    pub fn new(caller: Caller, stream: usize) -> Self {
        let allocator = if caller == Caller::Torch { CachingAllocator::get() } else { None };
        Self { stream, allocator }
    }

    /// Queues the task, unless it is declined.
    ///
    /// # Safety
    /// It is valid for cuBLAS or cuSOLVER, on this stream.
    pub unsafe fn run(self, task: &Task) -> Result<Taken, Stop> {
        let is_forced = switch::is_forced();
        if is_small(task) && !is_forced {
            return Err(Declined::Small.into());
        }
        // SAFETY: the caller's promise.
        let work = |prepared: &mut Prepared| unsafe {
            match self.allocator {
                Some(allocator) => self.queue(task, prepared, allocator),
                None => self.queue(task, prepared, &Pool::on(self.stream, task.output().address)),
            }
        };
        // A thread may have no context yet. Its task is then planned for this once.
        // SAFETY: the caller's promise.
        let key = unsafe { gpu::Place::of(self.stream()) }.ok().map(|it| (*task, self.stream, it));
        let known = key.and_then(|key| lock(&RECENT).take(&key));
        // SAFETY: the caller's promise.
        let mut prepared = known.map_or_else(|| unsafe { self.prepare(task, task) }, Ok)?;
        let gains = |prepared: &Prepared| is_forced || prepared.outruns_vendor();
        // The pool's scratch would become nodes of the caller's graph, which could then be neither
        // cloned nor nested in another.
        let needs_pool = prepared.scratch_bytes() > 0 && self.allocator.is_none();
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            if !gains(&prepared) {
                Err(Declined::NoGain.into())
            } else if needs_pool && gpu::is_capturing(self.stream()) {
                let frugal = self.prepare(task, &WithoutScratch(*task)).ok().filter(gains);
                frugal.map_or(Err(Declined::Capture.into()), |mut frugal| work(&mut frugal))
            } else {
                work(&mut prepared)
            }
        };
        let _forgotten = key.map(|key| lock(&RECENT).keep(key, prepared));
        outcome
    }

    /// # Safety
    /// The stream is alive.
    unsafe fn prepare(self, task: &Task, as_problem: &impl Problem) -> Result<Prepared, Declined> {
        task.check()?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Prepared::of(as_problem, ("C", task.output().address), self.stream()) }?)
    }

    /// # Safety
    /// As for [`Self::run`], and `prepared` is this task.
    unsafe fn queue(
        self,
        task: &Task,
        prepared: &mut Prepared,
        allocator: &impl Allocator,
    ) -> Result<Taken, Stop> {
        let bytes = prepared.scratch_bytes();
        let mut queue = |scratch| {
            // SAFETY: the caller's promise.
            unsafe { prepared.load(scratch) }.map_err(Declined::from)?;
            // SAFETY: the caller's promise; and the scratch is this stream's until the work is done.
            let is_replayed = unsafe { prepared.queue(scratch) }.map_err(|error| {
                if task.reads_output() && error.kind() == ErrorKind::Driver {
                    Stop::Spoilt(error.to_string())
                } else {
                    Declined::from(error).into()
                }
            })?;
            if switch::counts_fallbacks()
                && let Some(flag) = prepared.fallback_flag()
            {
                // SAFETY: the flag lies in the scratch, and the caller has made its GPU the current one.
                unsafe { lock(&stats::FALLBACKS).watch(scratch + flag, self.stream()) };
            }
            Ok(Taken { kernel: prepared.kernel(), is_replayed })
        };
        if bytes == 0 {
            queue(0)
        } else {
            allocator.lend(bytes, queue).ok_or(Declined::OutOfMemory)?
        }
    }

    fn stream(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.stream)
    }
}

/// Destroys their graphs.
pub fn forget_products() {
    let _forgotten = std::mem::take(&mut *lock(&RECENT));
}
