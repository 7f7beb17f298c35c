//! The algorithms for a product. Each public module owns one: its name, its traits, the settings
//! that it tries, and their cost, scratch and launches.

pub(crate) mod direct_f64;
pub(crate) mod matrix_vector;
pub(crate) mod packed;
pub(crate) mod pipelined;
pub(crate) mod register_tiles;
pub(crate) mod short_k;
pub(crate) mod split_f16;
pub(crate) mod split_f16_mma;
pub(crate) mod split_k;
pub(crate) mod split_tf32;
pub(crate) mod staged_f64;
pub(crate) mod textbook;

pub(crate) mod cost;
mod direct;
pub(crate) mod fitted;
mod halves;
mod lead;
mod slices;

pub(crate) use slices::Scale;

use crate::launch::{Hardware, Launch};
use crate::ops::Rung;
use crate::ops::matmul::Gemm;
use cost::Cost;
use std::fmt;
use std::sync::Arc;

pub(crate) const BY_NAME: &str = "it was asked for by name";

#[derive(Debug)]
pub(crate) struct Algorithm {
    pub rung: Rung,
    /// It takes alpha, beta, transposes, a batch and a bias, and not only strides.
    pub is_full_gemm: bool,
    /// A small m×n×k of the kind that it is made for.
    pub typical_shape: [u64; 3],
    /// Its [weighed](Ask::weigh) settings. Unless it was named, there may be none, for a product
    /// that is not its kind.
    pub candidates: fn(&Ask) -> Vec<Candidate>,
    /// Whether a product that it was picked for is worth taking from cuBLAS.
    pub outruns_cublas: fn(&Gemm, &Hardware) -> bool,
}

/// The ladder, from the bottom rung to the top.
pub(crate) static ALGORITHMS: &[&Algorithm] = &[
    &textbook::NAIVE,
    &textbook::COALESCED,
    &textbook::SHARED_TILES,
    &register_tiles::ALGORITHM,
    &pipelined::ALGORITHM,
    &split_k::ALGORITHM,
    &matrix_vector::ALGORITHM,
    &short_k::ALGORITHM,
    &packed::ALGORITHM,
    &direct_f64::ALGORITHM,
    &staged_f64::ALGORITHM,
    &split_f16_mma::ALGORITHM,
    &split_tf32::ALGORITHM,
    &split_f16::ALGORITHM,
];

pub(crate) fn rungs() -> impl Iterator<Item = &'static Rung> {
    ALGORITHMS.iter().map(|algorithm| &algorithm.rung)
}

/// The algorithm of `rung`, if that is a product's.
pub(crate) fn of(rung: &Rung) -> Option<&'static Algorithm> {
    ALGORITHMS.iter().copied().find(|algorithm| algorithm.rung.name == rung.name)
}

/// What an algorithm is asked to compute. For a full GEMM, no size is zero and C is row-major.
#[derive(Clone, Copy)]
pub(crate) struct Ask {
    pub gemm: Gemm,
    pub hardware: Hardware,
    /// Each output must be one chain.
    pub ordered: bool,
    pub is_by_name: bool,
    pub block: Option<[u32; 2]>,
    pub scratch_limit: u64,
    /// What the host's time for each launch counts as.
    pub micros_a_launch: u8,
    /// Every setting is wanted, and not just the quickest.
    pub wants_all: bool,
}

impl Ask {
    /// The candidates among `settings` whose scratch is within the limit, by their `micros` and the
    /// price of their launches. There may be hundreds, so only those that are wanted are `kept`.
    fn weigh<S: Method, M: Method + 'static>(
        &self,
        settings: impl Iterator<Item = S>,
        micros: impl Fn(&S) -> f32,
        (kept, reason): (impl Fn(S) -> M, &'static str),
    ) -> Vec<Candidate> {
        let allowed = settings.filter(|it| it.scratch_bytes(&self.gemm) <= self.scratch_limit);
        let priced = allowed.map(|it| {
            (micros(&it) + (u32::from(self.micros_a_launch) * it.launch_count()) as f32, it)
        });
        let keep = |(micros, it)| Candidate { method: Arc::new(kept(it)), micros, reason };
        match self.wants_all {
            true => priced.map(keep).collect(),
            false => {
                Vec::from_iter(priced.min_by(|one, other| one.0.total_cmp(&other.0)).map(keep))
            }
        }
    }

    /// The estimate for a method that has a [`Method::cost`].
    fn estimate(&self, method: &impl Method) -> f32 {
        method.cost(&self.gemm, &self.hardware).map_or(f32::INFINITY, |cost| cost.micros())
    }
}

/// One of an algorithm's answers.
pub(crate) struct Candidate {
    pub method: Arc<dyn Method>,
    /// An estimate, good enough to rank the ways to compute one product.
    pub micros: f32,
    /// Why it would be picked.
    pub reason: &'static str,
}

/// An algorithm with its settings, which it displays in words. They suit the product that they
/// were made for, wherever its operands lie, and any part of its C.
pub(crate) trait Method: fmt::Debug + fmt::Display + Send + Sync {
    /// Device memory that the launches need beyond the operands: 256-byte aligned, uninitialised.
    fn scratch_bytes(&self, gemm: &Gemm) -> u64;

    /// Appends the launches, given the address of the scratch.
    fn launch(&self, gemm: &Gemm, scratch: u64, launches: &mut Vec<Launch>);

    /// How many those usually are.
    fn launch_count(&self) -> u32 {
        1
    }

    /// What its time is estimated from, if that is fitted.
    fn cost(&self, _: &Gemm, _: &Hardware) -> Option<Cost> {
        None
    }

    /// If it has a guard, the offset in scratch of a `u32` that ends up non-zero if that refused.
    fn fallback_flag(&self) -> Option<u64> {
        None
    }
}
