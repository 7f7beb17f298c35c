//! Decides who runs a product, and runs it if Warpline does.
//!
//! The decision never depends on timing, earlier calls or graph capture, so a program gives the
//! same bits each time that it runs.

use super::recent::Recent;
use super::scratch::Allocator;
use super::{COUNTS_FALLBACKS, FALLBACKS, FORCED, REPLAYED, count, lock};
use crate::raw::Prepared;
use crate::{Error, ErrorKind, Matrix};
use std::sync::atomic::Ordering;
use std::sync::{LazyLock, Mutex};

/// With fewer multiply-adds, a product takes the GPU little longer than an empty launch does.
const SMALL: f64 = (1 << 22) as f64;
/// With a shorter k, the time goes on writing C, and cuBLAS adds a bias for less.
const SHORT_K: i64 = 32;
/// A batch whose outputs have no longer side fills the FP32 kernels' tiles better than cuBLAS's.
const TINY_SIDE: i64 = 16;
/// The only GPUs on which the FP32 kernels have been timed beside cuBLAS.
const HOPPER: (u32, u32) = (9, 0);

/// Never locked during a call to the driver, which may wait for another thread's work.
static RECENT: LazyLock<Mutex<Recent<Product, Prepared>>> = LazyLock::new(Mutex::default);

/// cuBLAS's `C = alpha · A · B + beta · C + bias`, for each matrix of a batch.
#[derive(PartialEq, Eq, Hash)]
pub struct Product {
    /// The bits of alpha and beta.
    pub scalars: [u32; 2],
    /// A, B and C.
    pub operands: [Operand; 3],
    pub batch: i32,
    pub bias: Option<u64>,
    pub stream: usize,
    /// cuBLAS's handle, which tells GPUs apart: they share a default stream's name, and a freed
    /// address may pass from one to another.
    pub handle: usize,
}

/// A batch of column-major matrices.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Operand {
    pub address: u64,
    pub is_transposed: bool,
    /// Rows and columns as stored, the leading dimension, and the batch's stride.
    pub sizes: [i64; 4],
}

/// Why a product is left to cuBLAS. Nothing has been written.
#[derive(Clone, Copy)]
pub enum Declined {
    Small,
    Tf32,
    NoGain,
    Unsupported,
    OutOfMemory,
    Error,
}

/// The driver failed, and part of an output that is also an input may have been written.
pub struct Spoilt(pub Error);

impl Declined {
    pub fn count(self) {
        let reason = match self {
            Self::Small => "small",
            Self::Tf32 => "tf32",
            Self::NoGain => "no-gain",
            Self::Unsupported => "unsupported",
            Self::OutOfMemory => "out-of-memory",
            Self::Error => "error",
        };
        count(false, reason);
    }
}

impl From<Error> for Declined {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::Unsupported => Self::Unsupported,
            ErrorKind::OutOfMemory => Self::OutOfMemory,
            _ => Self::Error,
        }
    }
}

impl Product {
    /// Queues the product, unless it is declined.
    ///
    /// # Safety
    /// It is valid for cuBLAS, and its stream is PyTorch's current one.
    pub unsafe fn run(self, allocator: &impl Allocator) -> Result<Result<(), Spoilt>, Declined> {
        let is_forced = FORCED.load(Ordering::Relaxed);
        let work: f64 = self.sizes().iter().map(|&size| size as f64).product();
        if work * f64::from(self.batch) < SMALL && !is_forced {
            return Err(Declined::Small);
        }
        let known = lock(&RECENT).take(&self);
        // SAFETY: the caller's promise.
        let mut prepared = known.map_or_else(|| unsafe { self.prepare() }, Ok)?;
        let outcome = if is_forced || self.gains_from(&prepared) {
            // SAFETY: the caller's promise, and it was prepared from these very arguments.
            unsafe { self.queue(&mut prepared, allocator) }
        } else {
            Err(Declined::NoGain)
        };
        let _forgotten = lock(&RECENT).keep(self, prepared);
        outcome
    }

    /// m, n and k.
    fn sizes(&self) -> [i64; 3] {
        let [a, _, c] = &self.operands;
        [c.sizes[0], c.sizes[1], a.sizes[usize::from(!a.is_transposed)]]
    }

    /// Column-major memory, read by rows, holds the transpose. So C = A · B is Cᵀ = Bᵀ · Aᵀ.
    ///
    /// # Safety
    /// The stream is one of PyTorch's, whose contexts last as long as the process.
    unsafe fn prepare(&self) -> Result<Prepared, Declined> {
        let unsigned = |size: i64| usize::try_from(size).map_err(|_| Declined::Unsupported);
        let transpose = |Operand { address, is_transposed, sizes }| {
            let [rows, cols, leading, step] = sizes.map(unsigned);
            let stored = Matrix::new(address, cols?, rows?).stride(leading?);
            let stored = stored.batch(unsigned(self.batch.into())?, step?);
            Ok::<_, Declined>(if is_transposed { stored.transposed() } else { stored })
        };
        let ([a, b, c], scalars) = (self.operands.map(transpose), self.scalars.map(f32::from_bits));
        // SAFETY: the caller's promise.
        Ok(unsafe { Prepared::new(scalars, [b?, a?, c?], self.bias, stream_at(self.stream)) }?)
    }

    /// Whether the kernel that was chosen is, as a rule, faster than cuBLAS's.
    fn gains_from(&self, prepared: &Prepared) -> bool {
        let [m, n, k] = self.sizes();
        match prepared.kernel() {
            _ if self.bias.is_some() && k < SHORT_K => false,
            "split-f16-mma" => true,
            _ if prepared.compute_capability() != HOPPER => false,
            // These can lose a quarter where a side is just over a tile's.
            "packed" | "pipelined" | "split-k" if self.batch > 1 => m.max(n) <= TINY_SIDE,
            _ => true,
        }
    }

    /// # Safety
    /// As for [`Self::run`], and `prepared` is this product.
    unsafe fn queue(
        &self,
        prepared: &mut Prepared,
        allocator: &impl Allocator,
    ) -> Result<Result<(), Spoilt>, Declined> {
        // SAFETY: the caller's promise; and the scratch is this stream's until the work is done.
        let queue = |prepared, scratch| unsafe { self.queue_with(prepared, scratch) };
        match prepared.scratch_bytes() {
            0 => queue(prepared, 0),
            bytes => {
                allocator.lend(bytes, |at| queue(prepared, at)).ok_or(Declined::OutOfMemory)?
            }
        }
    }

    /// # Safety
    /// As for [`Self::queue`], and `address` is that of the scratch.
    unsafe fn queue_with(
        &self,
        prepared: &mut Prepared,
        address: u64,
    ) -> Result<Result<(), Spoilt>, Declined> {
        let reads_c = f32::from_bits(self.scalars[1]) != 0.0;
        // SAFETY: the caller's promise.
        let as_graph = match unsafe { prepared.queue(address) } {
            Err(error) if reads_c && error.kind() == ErrorKind::Driver => {
                return Ok(Err(Spoilt(error)));
            }
            queued => queued?,
        };
        count(true, prepared.kernel());
        REPLAYED.fetch_add(as_graph.into(), Ordering::Relaxed);
        if COUNTS_FALLBACKS.load(Ordering::Relaxed)
            && let Some(flag) = prepared.fallback_flag()
        {
            // SAFETY: the flag lies in the scratch, and PyTorch has made its GPU the current one.
            unsafe { lock(&FALLBACKS).watch(address + flag, stream_at(self.stream)) };
        }
        Ok(Ok(()))
    }
}

/// Destroys their graphs.
pub fn forget_products() {
    let _forgotten = std::mem::take(&mut *lock(&RECENT));
}

fn stream_at(handle: usize) -> *mut std::ffi::c_void {
    std::ptr::with_exposed_provenance_mut(handle)
}
