//! Decides who runs a product, and runs it if Warpline does.
//!
//! The decision never depends on timing or on earlier calls, so a program gives the same bits each
//! time that it runs.

use super::declined::Declined;
use super::recent::Recent;
use super::route::Caller;
use super::scratch::{Allocator, Pool};
use super::torch::CachingAllocator;
use super::{stats, switch};
use crate::ErrorKind;
use crate::device::{gpu, lock};
use crate::ops::Problem;
use crate::ops::blas::{Product, WithoutScratch};
use crate::ops::prepared::Prepared;
use std::ffi::c_void;
use std::sync::{LazyLock, Mutex};

/// With fewer multiply-adds, a product takes the GPU little longer than an empty launch does.
const SMALL: f64 = (1 << 22) as f64;
/// With fewer, one that needs copies cannot repay their launches.
const SMALL_WITH_COPIES: f64 = (1 << 30) as f64;

/// A product, its stream, and that stream's context: all contexts share a default stream's name.
type Key = (Product, usize, gpu::Place);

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

    /// Queues the product, unless it is declined.
    ///
    /// # Safety
    /// It is valid for cuBLAS, on this stream.
    pub unsafe fn multiply(self, product: &Product) -> Result<Taken, Stop> {
        // SAFETY: the caller's promise.
        unsafe {
            self.with_prepared(product, |prepared| match self.allocator {
                Some(allocator) => self.queue(product, prepared, allocator),
                None => self.queue(product, prepared, &Pool::on(self.stream, product.c.address)),
            })
        }
    }

    /// The kernel that [`Self::multiply`] would run.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn kernel_for(self, product: &Product) -> Result<&'static str, Stop> {
        // SAFETY: the caller's promise.
        unsafe { self.with_prepared(product, |prepared| Ok(prepared.kernel())) }
    }

    /// Calls `work` with the plan, if that is worth running.
    ///
    /// # Safety
    /// The stream is alive.
    unsafe fn with_prepared<T>(
        self,
        product: &Product,
        work: impl FnOnce(&mut Prepared) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let is_forced = switch::is_forced();
        let least = if product.is_plain() { SMALL } else { SMALL_WITH_COPIES };
        if product.multiply_adds() < least && !is_forced {
            return Err(Declined::Small.into());
        }
        // A thread may have no context yet. Its product is then planned for this once.
        // SAFETY: the caller's promise.
        let key =
            unsafe { gpu::Place::of(self.stream()) }.ok().map(|it| (*product, self.stream, it));
        let known = key.and_then(|key| lock(&RECENT).take(&key));
        // SAFETY: the caller's promise.
        let mut prepared = known.map_or_else(|| unsafe { self.prepare(product, product) }, Ok)?;
        let gains = |prepared: &Prepared| is_forced || prepared.outruns_vendor();
        // The pool's scratch would become nodes of the caller's graph, which could then be neither
        // cloned nor nested in another.
        let needs_pool = prepared.scratch_bytes() > 0 && self.allocator.is_none();
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            if !gains(&prepared) {
                Err(Declined::NoGain.into())
            } else if needs_pool && gpu::is_capturing(self.stream()) {
                let frugal = self.prepare(product, &WithoutScratch(*product)).ok().filter(gains);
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
    unsafe fn prepare(
        self,
        product: &Product,
        as_problem: &impl Problem,
    ) -> Result<Prepared, Declined> {
        product.check()?;
        // SAFETY: the caller's promise.
        Ok(unsafe { Prepared::of(as_problem, ("C", product.c.address), self.stream()) }?)
    }

    /// # Safety
    /// As for [`Self::multiply`], and `prepared` is this product.
    unsafe fn queue(
        self,
        product: &Product,
        prepared: &mut Prepared,
        allocator: &impl Allocator,
    ) -> Result<Taken, Stop> {
        let bytes = prepared.scratch_bytes();
        let mut queue = |scratch| {
            // SAFETY: the caller's promise.
            unsafe { prepared.load(scratch) }.map_err(Declined::from)?;
            // SAFETY: the caller's promise; and the scratch is this stream's until the work is done.
            let is_replayed = unsafe { prepared.queue(scratch) }.map_err(|error| {
                if product.reads_c() && error.kind() == ErrorKind::Driver {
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
