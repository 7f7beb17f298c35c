//! The prices whose estimates lie near some measured times, and choose well among them.

use rayon::prelude::*;
use warpline::tuning::{Counts, Prices, Shared};

const SWEEPS: usize = 60;
/// The least of each price. They keep one that few samples bear on from losing its meaning, which
/// matters on cards whose memory is slower.
const LEAST: Prices = Prices {
    start: 0.3,
    arithmetic: 0.7,
    read: 0.1,
    output: 1.0,
    ragged: 0.1,
    stage: 100.0,
    tile: 0.05,
    missed: 0.5,
};
const LEAST_SHARED: f32 = 0.05;
/// Estimates within about this share of each other count as a tie.
const TIE: f32 = 0.03;
/// How much a slow choice counts, beside the square of an estimate's error.
const REGRET: f32 = 2.0;
/// How much more it counts for each share by which it passes [`SAFE`] of cuBLAS's time.
const LOSING: f32 = 15.0;
const SAFE: f32 = 0.95;
/// The same for its time with lone lines. More would cost dense data more than it saves those.
const LOSING_IF_MENDED: f32 = 7.0;
const SAFE_IF_MENDED: f32 = 1.05;

#[derive(Clone)]
pub struct Model {
    pub shared: Shared,
    pub kernels: Vec<Prices>,
}

/// One setting's time.
pub struct Sample {
    pub kernel: usize,
    pub counts: Counts,
    pub micros: f32,
    /// Its time if one operand's lines each have one value. It bears on the choice, not the estimate.
    pub mended: f32,
    pub is_offered: bool,
}

/// A problem's times.
pub struct Trial {
    pub samples: Vec<Sample>,
    /// cuBLAS's.
    pub peer: f32,
}

impl Model {
    pub fn estimate(&self, sample: &Sample) -> f32 {
        sample.counts.micros(&self.kernels[sample.kernel], &self.shared)
    }

    /// Each price, with its least.
    fn prices(&mut self) -> impl Iterator<Item = (&mut f32, f32)> {
        let shared = bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.shared));
        let least = bytemuck::cast_slice(std::slice::from_ref(&LEAST)).iter().copied().cycle();
        let own = bytemuck::cast_slice_mut(&mut self.kernels).iter_mut().zip(least);
        shared.iter_mut().map(|price| (price, LEAST_SHARED)).chain(own)
    }

    /// Changes one price at a time, by a factor that grows while it helps and shrinks when it does not.
    pub fn fitted(mut self, trials: &[Trial]) -> Self {
        self.prices().for_each(|(price, least)| *price = price.max(least));
        let loss = |model: &Self| trials.par_iter().map(|trial| trial.loss(model)).sum::<f64>();
        let (mut steps, mut least) = (vec![0.2_f32; self.prices().count()], loss(&self));
        for index in (0..steps.len()).cycle().take(SWEEPS * steps.len()) {
            let (mut tried, step) = (self.clone(), &mut steps[index]);
            if let Some((price, floor)) = tried.prices().nth(index) {
                *price = floor.max(*price * step.exp());
            }
            let loss = loss(&tried);
            let next = *step * if loss < least { 2.0 } else { -0.6 };
            *step = next.abs().clamp(0.004, 1.0).copysign(next);
            if loss < least {
                (self, least) = (tried, loss);
            }
        }
        self
    }
}

impl Trial {
    fn least(&self, time: fn(&Sample) -> f32) -> f32 {
        self.samples.iter().map(time).fold(f32::INFINITY, f32::min)
    }

    fn loss(&self, model: &Model) -> f64 {
        let (best, best_mended) = (self.least(|it| it.micros), self.least(|it| it.mended));
        let (mut errors, mut weights, mut regret, mut chances) = (0.0, 0.0, 0.0, 0.0);
        for sample in &self.samples {
            let (estimate, slowness) = (model.estimate(sample), sample.micros / best);
            // A slow setting need only be known to be slow.
            let error = (estimate / sample.micros).ln();
            let weight = slowness.powi(-3).max(if error < 0.0 { 0.3 } else { 0.0 });
            (errors, weights) = (errors + weight * error * error, weights + slowness.powi(-3));
            let chance = f64::from(best / estimate).powi((1.0 / TIE) as i32);
            let past = |time: f32, best: f32, safe: f32| {
                (time / best.max(safe * self.peer) - 1.0).max(0.0)
            };
            let lost = LOSING * past(sample.micros, best, SAFE)
                + LOSING_IF_MENDED * past(sample.mended, best_mended, SAFE_IF_MENDED);
            regret += chance * f64::from(slowness - 1.0 + lost);
            chances += chance;
        }
        // A poor choice matters most where it would lose to cuBLAS.
        let care = (1.6 * best / self.peer).powi(4).clamp(1.0, 5.0);
        f64::from(care) * (f64::from(errors / weights) + f64::from(REGRET) * regret / chances)
    }
}
