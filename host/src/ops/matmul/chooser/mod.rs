//! The choice of a kernel for a product: the least estimated time among those of the catalog that
//! the request and the GPU allow. It knows no algorithm and no shape by name.

pub(crate) mod recent;
#[cfg(test)]
mod tests;

use crate::launch::{self, Hardware, Launch, Needs, pieces};
use crate::ops::matmul::Gemm;
use crate::ops::matmul::algorithms::{
    self, ALGORITHMS, Algorithm, Ask, BY_NAME, Candidate, Method, Scale, register_tiles, textbook,
};
use crate::ops::{Op, PlanError, Request};
use std::sync::Arc;

/// The full GEMMs count rows and columns in 32 bits, so a larger C is done in parts.
const MAX_SIDE: u64 = 1 << 30;
/// They count tiles in 31 bits, so a batch with more outputs than this is done in parts.
const MAX_OUTPUTS: u64 = 1 << 31;
/// A kernel that was not named takes at most this many times the bytes of A and B in scratch.
const MOST_SCRATCH: f64 = 2.2;

/// A kernel and its settings for one product.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub algorithm: &'static Algorithm,
    /// Why it was picked.
    pub reason: &'static str,
    /// As [`Candidate::micros`].
    pub micros: f32,
    gemm: Gemm,
    method: Arc<dyn Method>,
    /// Each launch may start while the one before it ends, even one of an earlier call.
    overlaps: bool,
}

/// Picks the kernel for `gemm`. Empty shapes, k = 0 and alpha = 0 are all handled here.
pub(crate) fn choose(
    gemm: &Gemm,
    request: &Request,
    hardware: &Hardware,
) -> Result<Plan, PlanError> {
    // With no name, the request must at least suit the kernel that every GPU can run.
    let portable = &register_tiles::ALGORITHM;
    request.admit(request.kernel.unwrap_or(&portable.rung), Op::Matmul, hardware)?;
    let named = request.kernel.and_then(algorithms::of);
    let asked = named.unwrap_or(portable);
    if !asked.is_full_gemm {
        textbook::admit(asked.rung.name, gemm)?;
    }
    let gemm = gemm.normalised();
    let plan = |algorithm, candidate| Plan::new(algorithm, candidate, &gemm, hardware);
    if asked.is_full_gemm
        && ([gemm.m, gemm.n, gemm.k, gemm.batch].contains(&0) || gemm.alpha == 0.0)
    {
        let reason = "there is nothing to multiply";
        return Ok(plan(asked, Candidate { method: Arc::new(Scale), micros: 0.0, reason }));
    }
    let Request { ordered, block, scratch_limit, micros_a_launch, .. } = *request;
    let ask = Ask {
        gemm: largest_part(&gemm),
        hardware: *hardware,
        ordered,
        is_by_name: false,
        block,
        scratch_limit,
        micros_a_launch,
        wants_all: false,
    };

    let by_name = Ask { ordered: asked.rung.is_ordered, is_by_name: true, ..ask };
    if let Some(candidate) = named.and_then(|algorithm| (algorithm.candidates)(&by_name).pop()) {
        return Ok(plan(asked, Candidate { reason: BY_NAME, ..candidate }));
    }
    let ask = Ask { scratch_limit: scratch_limit.min(share_of_scratch(&ask.gemm)), ..ask };
    let (algorithm, candidate) = ALGORITHMS
        .iter()
        .copied()
        .filter(|Algorithm { rung, .. }| {
            rung.needs.met_by(hardware) && (rung.is_ordered || !ordered)
        })
        .filter_map(|algorithm| Some((algorithm, (algorithm.candidates)(&ask).pop()?)))
        .min_by(|(_, one), (_, other)| one.micros.total_cmp(&other.micros))
        .expect("every GPU has an ordered kernel that needs no scratch");
    let reason = match request.kernel {
        Some(_) => {
            "the kernel that was named cannot have the scratch that it needs, or index so far"
        }
        None => candidate.reason,
    };
    Ok(plan(algorithm, Candidate { reason, ..candidate }))
}

/// Every plan that the chooser weighs, and those of `register-tiles`, each with whether it is one
/// of the first.
#[cfg(feature = "tuning")]
pub(crate) fn every_plan(
    gemm: &Gemm,
    hardware: &Hardware,
    ordered: bool,
) -> impl Iterator<Item = (Plan, bool)> {
    let (gemm, hardware) = (gemm.normalised(), *hardware);
    let suited = ALGORITHMS.iter().copied().filter(move |it| it.rung.is_ordered || !ordered);
    suited.flat_map(move |algorithm| {
        let is_by_name = std::ptr::eq(algorithm, &register_tiles::ALGORITHM);
        let scratch_limit = share_of_scratch(&gemm);
        let ask = Ask {
            gemm,
            hardware,
            ordered,
            is_by_name,
            block: None,
            scratch_limit,
            micros_a_launch: 0,
            wants_all: true,
        };
        let plan =
            move |candidate| (Plan::new(algorithm, candidate, &gemm, &hardware), !is_by_name);
        (algorithm.candidates)(&ask).into_iter().map(plan)
    })
}

fn share_of_scratch(gemm: &Gemm) -> u64 {
    (MOST_SCRATCH * gemm.input_bytes() as f64) as u64
}

fn largest_part(gemm: &Gemm) -> Gemm {
    let (m, n) = (gemm.m.min(MAX_SIDE), gemm.n.min(MAX_SIDE));
    let batch = gemm.batch.min((MAX_OUTPUTS / (m * n).max(1)).max(1));
    Gemm { m, n, batch, ..*gemm }
}

impl Plan {
    /// `gemm` is normalised.
    fn new(
        algorithm: &'static Algorithm,
        candidate: Candidate,
        gemm: &Gemm,
        hardware: &Hardware,
    ) -> Self {
        let Candidate { method, micros, reason } = candidate;
        let overlaps = algorithm.is_full_gemm && Needs::Hopper.met_by(hardware);
        Self { algorithm, reason, micros, gemm: *gemm, method, overlaps }
    }

    /// The same plan for a product that differs only in where its operands lie.
    fn moved_to(&self, gemm: &Gemm) -> Self {
        Self { gemm: gemm.normalised(), ..self.clone() }
    }

    /// The settings in words, such as the tile size.
    pub fn settings(&self) -> String {
        self.method.to_string()
    }

    /// As [`Method::cost`].
    #[cfg(feature = "tuning")]
    pub fn cost(&self, hardware: &Hardware) -> Option<crate::ops::matmul::algorithms::cost::Cost> {
        self.method.cost(&self.gemm, hardware)
    }
}

impl launch::Plan for Plan {
    fn kernel(&self) -> &'static str {
        self.algorithm.rung.name
    }

    fn scratch_bytes(&self) -> u64 {
        self.method.scratch_bytes(&largest_part(&self.gemm))
    }

    fn launches(&self, scratch: u64) -> Vec<Launch> {
        let mut launches = Vec::new();
        for matrices in pieces(self.gemm.batch, largest_part(&self.gemm).batch.max(1)) {
            for rows in pieces(self.gemm.m, MAX_SIDE) {
                for cols in pieces(self.gemm.n, MAX_SIDE) {
                    let part = self.gemm.part_of_batch(matrices).part(rows, cols);
                    self.method.launch(&part, scratch, &mut launches);
                    if let Some(last) = launches.last_mut() {
                        last.fallback_flag = self.method.fallback_flag().map(|flag| scratch + flag);
                    }
                }
            }
        }
        launches.iter_mut().for_each(|launch| launch.overlaps_previous = self.overlaps);
        launches
    }
}
