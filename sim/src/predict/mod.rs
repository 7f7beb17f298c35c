//! Predicts a launch's time from a sample of its work.
//!
//! Each part of a GPU sets a bound: the time that it needs for its share of the work. So do the
//! waits of each block's slowest warps. The time is a little over the greatest bound.

mod advice;
mod caches;
mod gpu;
mod limit;
mod lowering;
mod merges;
mod meter;
mod occupancy;
mod result;
mod survey;
mod timeline;
mod traffic;

pub use gpu::{Gpu, Multiprocessor, Route};
pub use limit::Limit;
pub use result::{Bound, Culprit, Occupancy, Prediction};

use std::cell::RefCell;
use std::collections::BTreeMap;

use self::caches::{Footprint, L1};
use self::gpu::{ATOMIC_TURN, BLOCK_START, L2_SHARE, LAUNCH, latency};
use self::limit::Work;
use self::meter::{Account, Meter};
use self::survey::{Survey, Surveyor};
use self::timeline::{Cycles, Timeline};
use self::traffic::Traffic;
use crate::engine::Geometry;
use crate::engine::sample::{Subject, with_sampler};
use crate::memory::Global;
use crate::program::Program;
use crate::syntax::Unit;
use crate::{Error, FindingKind, Options, Registers, SourceLine};

/// The most lines that a bound blames.
const MOST_CULPRITS: usize = 3;

/// The standard deviations by which the greatest of a hundred draws exceeds their mean.
const UNLUCKIEST: f64 = 2.5;
/// FP32 instructions issue at their pipe's full rate. Where they are this share of all, the two
/// limits are one, and it goes by the pipe's name.
const MOSTLY_FP32: f64 = 0.7;

/// Times that run side by side take the longest of them, and more if others are near it. The lower
/// the power, the more they hinder each other. The powers were chosen on the development set.
fn blended<const N: usize>(times: [f64; N], power: f64) -> f64 {
    times.map(|time| time.powf(power)).into_iter().sum::<f64>().powf(1.0 / power)
}

/// Waits, beside the work of others: a queue grows as its server nears its limit.
fn overlapped(waits: f64, work: f64) -> f64 {
    blended([waits, work], 1.8)
}

/// The cycles that a multiprocessor needs to give each of its pipes so many.
fn busiest(cycles: impl Fn(Limit) -> f64) -> f64 {
    use Limit::{
        Fp32, Fp64, Instructions, Integer, L1, Link, SharedMemory, SpecialFunctions, Tensor,
    };
    let narrow =
        [Integer, Fp64, SpecialFunctions, Tensor].map(&cycles).into_iter().fold(0.0, f64::max);
    let data = (cycles(L1) + cycles(SharedMemory)).max(cycles(Link));
    blended([cycles(Instructions).max(cycles(Fp32)), narrow, data], 3.0)
}

/// A launch, surveyed.
struct Model<'a> {
    subject: Subject<'a>,
    gpu: &'a Gpu,
    occupancy: Occupancy,
    survey: Survey,
    traffic: Traffic,
}

pub(crate) fn predict(
    (unit, program, geometry): (&Unit, &Program, &Geometry),
    registers: Option<Registers>,
    gpu: &Gpu,
    global: &mut Global,
    options: &Options,
) -> Result<Prediction, Error> {
    let refused = |reason| Error::InvalidLaunch { entry: program.name.clone(), reason };
    let (loops, merged) = (&program.loops(), &merges::merges(program));
    let subject = Subject { unit, program, geometry, loops, merged };
    let occupancy = Occupancy::of(subject, registers, gpu).map_err(refused)?;
    let (blocks, size) = (geometry.blocks(), u64::from(geometry.cluster_blocks));
    let in_turn = blocks.div_ceil(gpu.multiprocessors.into());
    let resident = in_turn.min(occupancy.blocks.into()) as u32;
    let at_once = blocks.min(u64::from(resident * gpu.multiprocessors));
    if program.is_cooperative() && blocks > at_once {
        return Err(refused(format!(
            "its {blocks} blocks must all run at once, and the {} has room for {at_once}",
            gpu.name
        )));
    }

    let lowered = lowering::lower(program, loops, merged, gpu);
    let timeline = Timeline::new(
        size as usize,
        geometry.warps as usize,
        (program.rows + program.predicates) as usize,
        occupancy.registers.count,
    );
    let l1_bytes = gpu.multiprocessor().l1_bytes(occupancy.blocks, occupancy.shared_bytes);
    let own = Footprint::new(L2_SHARE * gpu.l2_bytes() / at_once.div_ceil(size) as f64);
    let meter = RefCell::new(Meter::new(
        &lowered,
        timeline,
        L1::new(l1_bytes, resident),
        own,
        geometry.warps,
    ));
    let surveyed = with_sampler(subject, global, options, &meter, |sampler| {
        let mut surveyor = Surveyor {
            sampler,
            meter: &meter,
            clusters: blocks / size,
            in_turn,
            effort: options.effort,
            is_loose: loops.iter().any(|it| it.is_in_step).then_some(false),
            takes_tickets: loops.iter().any(|it| it.takes_tickets),
        };
        let survey = surveyor.survey()?;
        let findings = surveyor.sampler.take_findings();
        let length =
            traffic::stretch_needed(&survey.totals, [blocks / size, at_once.div_ceil(size)], gpu);
        let stretch = length
            .filter(|_| !survey.has_failed)
            .map(|length| surveyor.stretch(length, L2_SHARE * gpu.l2_bytes()))
            .transpose()?;
        Ok::<_, Error>((survey, stretch, findings))
    });
    let (survey, stretch, findings) = surveyed?;
    let is_stray = |it: &&crate::Finding| {
        matches!(it.kind, FindingKind::OutOfBounds | FindingKind::Misaligned)
    };
    if survey.has_failed {
        let ending = findings.iter().rfind(|it| !is_stray(it)).or(findings.first());
        return Err(refused(
            ending.map_or("its threads wait for each other for ever".to_owned(), |it| {
                it.message.clone()
            }),
        ));
    }
    // A pipeline keeps its place in more than counters, so skipping can make it overrun.
    let can_tell = !(survey.has_skipped && program.needs_shadow);
    let traffic = traffic::traffic(&survey.totals, stretch.as_ref(), gpu);
    let mut prediction = Model { subject, gpu, occupancy, survey, traffic }.prediction();
    prediction.notes.extend(
        findings
            .iter()
            .find(|it| can_tell && is_stray(it))
            .map(|it| format!("A GPU may end this launch with an error: {it}.")),
    );
    Ok(prediction)
}

impl Model<'_> {
    fn prediction(self) -> Prediction {
        let (totals, gpu) = (&self.survey.totals, self.gpu);
        let (blocks, multiprocessors) =
            (self.subject.geometry.blocks() as f64, f64::from(gpu.multiprocessors));
        let clusters = blocks / f64::from(self.subject.geometry.cluster_blocks);
        let in_turn = (blocks / multiprocessors).ceil();
        let resident = in_turn.min(self.occupancy.blocks.into());
        let waves = (in_turn / resident).ceil();
        let mixed = |[near, far]: Cycles| near + self.traffic.far_share * (far - near);
        let in_waves =
            |all: Cycles| waves * mixed(all) / clusters + (waves - 1.0) * f64::from(latency::BLOCK);
        let hottest = |at: usize| {
            totals.queues[at].values().map(|it| it.0).fold(0.0, f64::max) * ATOMIC_TURN[at]
        };
        let longest = mixed(self.survey.longest);
        // Blocks go wherever there is room, so only the last of them fall unevenly.
        let unlucky = in_turn + UNLUCKIEST * self.survey.spread * resident.sqrt();
        let most = in_turn * (longest * clusters / mixed(totals.span.whole)).max(1.0);
        let of_pipe = |limit| totals.work(limit) * unlucky.min(most) / blocks;
        let [l1, shared, fp32, issue] =
            [Limit::L1, Limit::SharedMemory, Limit::Fp32, Limit::Instructions].map(of_pipe);
        let cycles = |limit| match limit {
            Limit::Memory => self.traffic.microseconds * gpu.megahertz(),
            Limit::L2 => totals.work(Limit::L2) / multiprocessors,
            // They are one pipe, which goes by the name of its greater user.
            Limit::L1 if l1 >= shared => l1 + shared,
            Limit::SharedMemory if l1 < shared => l1 + shared,
            Limit::Fp32 if fp32 >= MOSTLY_FP32 * issue => fp32.max(issue),
            Limit::Instructions if fp32 >= MOSTLY_FP32 * issue => 0.0,
            Limit::Atomics => hottest(0).max(hottest(1)),
            Limit::Latency => in_waves(totals.span.chain)
                .max(longest * mixed(totals.span.chain) / mixed(totals.span.whole).max(1.0)),
            Limit::BlockStarts => blocks * BLOCK_START,
            Limit::Launch => LAUNCH * gpu.megahertz(),
            pipe => of_pipe(pipe),
        };
        let (pipes, alone) = (busiest(of_pipe), in_waves(totals.span.whole).max(longest));
        // A block's own use of the pipes is in its time alone.
        let others = [pipes * (1.0 - 1.0 / resident), cycles(Limit::Memory), cycles(Limit::L2)];
        let all = overlapped(alone, blended(others, 4.0))
            .max(pipes)
            .max(cycles(Limit::Atomics))
            .max(cycles(Limit::BlockStarts));

        let bound = |limit| Bound {
            limit,
            microseconds: cycles(limit) / gpu.megahertz(),
            culprits: self.culprits(limit),
        };
        let mut bounds: Vec<_> =
            Limit::ALL.into_iter().map(bound).filter(|it| it.microseconds > 0.0).collect();
        bounds.sort_by(|a, b| b.microseconds.total_cmp(&a.microseconds));
        Prediction {
            card: gpu.name,
            microseconds: LAUNCH + all / gpu.megahertz(),
            is_floor: self.survey.unfinished == Some(true),
            limit: bounds[0].limit,
            advice: self.advice(&bounds),
            notes: self.notes(),
            bounds,
            occupancy: self.occupancy,
        }
    }

    fn cost(&self, account: &Account, limit: Limit) -> f64 {
        let share = || self.traffic.shares.get(&account.buffer).copied().unwrap_or(0.0);
        account.work[limit as usize] * if limit == Limit::Memory { share() } else { 1.0 }
    }

    /// Without line info, a line is one of the PTX.
    fn culprits(&self, limit: Limit) -> Vec<Culprit> {
        let Subject { unit, program, .. } = self.subject;
        let accounts = self.survey.totals.accounts.iter().zip(&program.notes);
        let costs = accounts.map(|(account, note)| (self.cost(account, limit), note));
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        for (cost, note) in costs.filter(|it| it.0 > 0.0) {
            let place = note.origin.source.filter(|it| it.1 != 0).ok_or(note.origin.line);
            lines.entry(place).or_default().push((cost, note));
        }
        let total: f64 = lines.values().flatten().map(|it| it.0).sum();
        let culprits = lines.into_iter().filter_map(|(place, costs)| {
            let source =
                |(file, line)| Some(SourceLine { file: unit.files.get(&file)?.clone(), line });
            let (_, note) = costs.iter().rev().max_by(|a, b| a.0.total_cmp(&b.0))?;
            let share = costs.iter().map(|it| it.0).sum::<f64>() / total;
            let (source, ptx_line) = (place.ok().and_then(source), note.origin.line);
            (share >= 0.01).then(|| Culprit { source, ptx_line, text: note.text.clone(), share })
        });
        let mut culprits = Vec::from_iter(culprits);
        culprits.sort_by(|a, b| b.share.total_cmp(&a.share));
        culprits.truncate(MOST_CULPRITS);
        culprits
    }
}
