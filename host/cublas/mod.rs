//! Takes PyTorch's FP32 products at the point where it hands them to cuBLAS.
//!
//! By then PyTorch has checked, broadcast and allocated, and has applied autocast and autograd, so
//! none of that is repeated here. A product that is declined goes on to cuBLAS with its own
//! arguments, a few instructions later. A kernel in PyTorch's dispatcher could not do that: the
//! stable C interface cannot carry `addmm`'s scalars, and one in Python costs microseconds and the
//! GIL on every call, of any type, in the backward pass too.

mod fallbacks;
mod functions;
mod imports;
mod product;
mod recent;
mod scratch;
mod torch;

pub use product::forget_products;

use crate::device::lock;
use fallbacks::Fallbacks;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

/// The library in which PyTorch calls cuBLAS.
const LIBRARY: &str = "libtorch_cuda.so";

static TORCH: OnceLock<Result<Torch, String>> = OnceLock::new();
/// Take every product that can be taken, however small.
static FORCED: AtomicBool = AtomicBool::new(false);
static COUNTS_FALLBACKS: AtomicBool = AtomicBool::new(false);
static FALLBACKS: Mutex<Fallbacks> = Mutex::new(Fallbacks::new());
/// Products by who ran them, and by Warpline's kernel or the reason for declining.
static COUNTS: Mutex<Counts> = Mutex::new(BTreeMap::new());
/// Products that were queued as one graph.
static REPLAYED: AtomicU64 = AtomicU64::new(0);

/// By whether Warpline ran them, and by its kernel or its reason.
pub type Counts = BTreeMap<(bool, &'static str), u64>;

/// What is used of the loaded PyTorch.
struct Torch {
    cublas: functions::Cublas,
    allocator: torch::CachingAllocator,
}

impl Torch {
    fn find() -> Result<Self, String> {
        let library = imports::Library::loaded(LIBRARY)?;
        Ok(Self {
            cublas: functions::Cublas::find(&library)?,
            allocator: torch::CachingAllocator::find(&library)?,
        })
    }

    fn get() -> Result<&'static Self, String> {
        TORCH.get_or_init(Self::find).as_ref().map_err(String::clone)
    }
}

/// Sends PyTorch's products here.
pub fn route(force: bool, count_fallbacks: bool) -> Result<(), String> {
    COUNTS_FALLBACKS.store(count_fallbacks, Ordering::Relaxed);
    FORCED.store(force, Ordering::Relaxed);
    Torch::get()?.cublas.divert(true)
}

/// Sends them back to cuBLAS.
pub fn unroute() -> Result<(), String> {
    let Some(Ok(torch)) = TORCH.get() else { return Ok(()) };
    torch.cublas.divert(false)
}

/// The products by their path, those that were replayed, and those that fell back.
pub fn take_counts(reset: bool) -> (Counts, u64, Option<u64>) {
    let counts = if reset { std::mem::take(&mut *lock(&COUNTS)) } else { lock(&COUNTS).clone() };
    let replayed =
        if reset { REPLAYED.swap(0, Ordering::Relaxed) } else { REPLAYED.load(Ordering::Relaxed) };
    (counts, replayed, lock(&FALLBACKS).read(reset))
}

fn count(is_ours: bool, path: &'static str) {
    *lock(&COUNTS).entry((is_ours, path)).or_default() += 1;
}
