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
    /// The settings that are worth estimating. Unless it was named, there may be none, for a
    /// product that is not its kind.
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
}

/// One of an algorithm's answers.
pub(crate) struct Candidate {
    pub method: Arc<dyn Method>,
    /// An estimate, good enough to rank the ways to compute one product.
    pub micros: f32,
    /// Why it would be picked.
    pub reason: &'static str,
}

impl Candidate {
    fn new(method: impl Method + 'static, micros: f32, reason: &'static str) -> Self {
        Self { method: Arc::new(method), micros, reason }
    }

    /// For a method that has a [`Method::cost`].
    fn estimated(method: impl Method + 'static, ask: &Ask, reason: &'static str) -> Self {
        let cost = method.cost(&ask.gemm, &ask.hardware);
        Self::new(method, cost.map_or(f32::INFINITY, |cost| cost.micros()), reason)
    }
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
