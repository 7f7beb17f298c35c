//! Chooses the blocks that stand for a launch, and runs them.

use std::cell::RefCell;

use super::caches::Footprint;
use super::meter::{Meter, Totals};
use super::timeline::Cycles;
use crate::Error;
use crate::engine::sample::{Effort, Ending, Outcome, Sampler};

/// The work, in about the time of a simple instruction, after which no further block starts, and
/// after which one block is left unfinished. They keep a prediction to a few seconds.
const SURVEY_WORK: u64 = 48_000_000;
const BLOCK_WORK: u64 = 128_000_000;
/// The work after which a pipelined block starts again, with its roles set loose.
const PIPELINE_WORK: u64 = 16_000_000;
/// The same for a stretch of neighbours.
const STRETCH_WORK: [u64; 2] = [48_000_000, 200_000];
/// The instructions of a block that stand for one of its long loops.
const WINDOW: f64 = 16_384.0;
/// Blocks are sampled until their mean time is known to this share of itself.
const PRECISION: f64 = 0.02;
const MOST_BLOCKS: u64 = 2048;

/// What the sampled clusters say of the whole launch.
#[derive(Default)]
pub(super) struct Survey {
    pub totals: Totals,
    /// The time of the longest.
    pub longest: Cycles,
    /// The standard deviation of their times, over the mean.
    pub spread: f64,
    pub sampled: u64,
    pub has_skipped: bool,
    pub has_waited: bool,
    /// A block was left unfinished, and whether its end was then out of sight.
    pub unfinished: Option<bool>,
    pub has_failed: bool,
}

pub(super) struct Surveyor<'s, 'a, 'm> {
    pub sampler: &'s mut Sampler<'a>,
    pub meter: &'s RefCell<Meter<'m>>,
    pub clusters: u64,
    /// How many of them one multiprocessor runs in all.
    pub in_turn: u64,
    pub effort: f64,
    /// `None` if the kernel has no pipeline; otherwise whether its roles have been set loose.
    pub is_loose: Option<bool>,
    /// Whether its blocks may draw their work from a counter.
    pub takes_tickets: bool,
}

impl Surveyor<'_, '_, '_> {
    fn share(&self, work: u64) -> u64 {
        (work as f64 * self.effort.clamp(0.0, 1.0)) as u64
    }

    /// The first and the last, which are often unlike the rest, stand only for themselves.
    pub fn survey(&mut self) -> Result<Survey, Error> {
        let (mut survey, mut inner, mut times) = (Survey::default(), Totals::default(), Vec::new());
        let (count, last) = (self.clusters.saturating_sub(2), self.clusters - 1);
        let mut ends = Totals::default();
        for number in [0, last].into_iter().take(self.clusters as usize) {
            if number == 0 || self.sampler.work() < self.share(SURVEY_WORK) {
                ends.add(&self.block(number, &mut survey)?, 1.0);
            }
        }
        let (least, have_ends) = ((count / 16).clamp(2, 48) as usize, survey.sampled);
        for number in spread(count).take(MOST_BLOCKS as usize) {
            let is_spent = self.sampler.work()
                >= if times.is_empty() { self.share(BLOCK_WORK) } else { self.share(SURVEY_WORK) };
            if survey.has_failed
                || is_spent
                || times.len() >= least
                    && variation(&times) <= PRECISION * (times.len() as f64).sqrt()
            {
                break;
            }
            let block = self.block(1 + number, &mut survey)?;
            times.push(block.span.whole[0]);
            inner.add(&block, 1.0);
        }
        let rest = (self.clusters - have_ends) as f64;
        // Running alone, the first block has then drawn all the tickets.
        let took_all = |time: &f64| 16.0 * time < survey.longest[0];
        if self.takes_tickets && self.clusters > 2 && times.iter().all(took_all) {
            (survey.totals, survey.longest) = (ends, [0.0; 2]);
        } else if times.is_empty() {
            survey.totals.add(&ends, self.clusters as f64 / have_ends as f64);
        } else {
            // An address that only one sampled block updates is taken to be that block's own.
            let weight = rest / times.len() as f64;
            for (queues, ends) in inner.queues.iter_mut().zip(&ends.queues) {
                let is_lone = |place, blocks| blocks == 1 && !ends.contains_key(place);
                queues
                    .iter_mut()
                    .filter(|(place, it)| is_lone(*place, it.1))
                    .for_each(|(_, it)| it.0 /= weight);
            }
            (survey.totals, survey.spread) = (ends, variation(&times));
            survey.totals.add(&inner, weight);
        }
        Ok(survey)
    }

    fn block(&mut self, number: u64, survey: &mut Survey) -> Result<Totals, Error> {
        let is_cold = survey.sampled.is_multiple_of(self.in_turn);
        let most_work =
            self.share(if self.is_loose == Some(false) { PIPELINE_WORK } else { BLOCK_WORK });
        let is_loose = self.is_loose == Some(true);
        let effort =
            Effort { window: Some(if is_loose { 0.0 } else { WINDOW }), is_loose, most_work };
        let (mut totals, mut outcome) = self.run(number, is_cold, effort)?;
        if matches!(outcome.ending, Ending::Unfinished(..)) && self.is_loose == Some(false) {
            self.is_loose = Some(true);
            return self.block(number, survey);
        }
        // Skipping trips leaves values that the kernel could never have had.
        if outcome.ending == Ending::Failed && (outcome.has_skipped || effort.is_loose) {
            self.sampler.take_findings();
            let whole =
                Effort { window: None, is_loose: false, most_work: self.share(BLOCK_WORK / 2) };
            (totals, outcome) = self.run(number, is_cold, whole)?;
        }
        if let Ending::Unfinished(times, is_whole) = outcome.ending {
            let part = std::mem::take(&mut totals);
            totals.add(&part, times);
            survey.unfinished = survey.unfinished.max(Some(!is_whole));
        }
        survey.sampled += 1;
        survey.longest = [0, 1].map(|at| survey.longest[at].max(totals.span.whole[at]));
        survey.has_skipped |= outcome.has_skipped;
        survey.has_waited |= outcome.has_waited;
        survey.has_failed |= outcome.ending == Ending::Failed;
        Ok(totals)
    }

    fn run(
        &mut self,
        number: u64,
        is_cold: bool,
        effort: Effort,
    ) -> Result<(Totals, Outcome), Error> {
        self.meter.borrow_mut().start(is_cold);
        let outcome = self.sampler.run(number, effort)?;
        Ok((self.meter.borrow_mut().finish(), outcome))
    }

    /// Runs the starts of up to `length` neighbours from the middle of the grid, until they have
    /// touched `bytes`. Returns the totals of the later half, which find what the earlier brought.
    pub fn stretch(&mut self, length: u64, bytes: f64) -> Result<Totals, Error> {
        let (length, start) = (length.min(self.clusters), self.sampler.work());
        let effort = Effort {
            window: Some(0.0),
            is_loose: self.is_loose == Some(true),
            most_work: STRETCH_WORK[1],
        };
        let mut totals = Totals::default();
        self.meter.borrow_mut().stretch = Some(Footprint::new(f64::INFINITY));
        for at in 0..length {
            let (block, _) = self.run((self.clusters - length) / 2 + at, true, effort)?;
            let spent = (self.sampler.work() - start) as f64 / self.share(STRETCH_WORK[0]) as f64;
            let touched = self.meter.borrow().stretch.as_ref().map_or(0.0, Footprint::bytes);
            let progress = spent.max(touched / bytes).max((at + 1) as f64 / length as f64);
            if progress > 0.5 {
                totals.add(&block, 1.0);
            }
            if progress >= 1.0 {
                break;
            }
        }
        Ok(totals)
    }
}

/// All the numbers below `count`, in an order of which every start is spread evenly.
fn spread(count: u64) -> impl Iterator<Item = u64> {
    let shares_a_factor = |mut a: u64| {
        let mut b = count;
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a > 1
    };
    let golden = (count as f64 * 0.618_033_988_749_895) as u64;
    let step = (golden..).find(|&step| !shares_a_factor(step)).unwrap_or(1);
    (0..count).map(move |at| {
        ((u128::from(at) * u128::from(step) + u128::from(count / 2)) % u128::from(count)) as u64
    })
}

fn variation(times: &[f64]) -> f64 {
    let count = times.len() as f64;
    let mean = times.iter().sum::<f64>() / count;
    let variance = times.iter().map(|time| (time - mean).powi(2)).sum::<f64>() / count;
    variance.sqrt() / mean.max(f64::MIN_POSITIVE)
}
