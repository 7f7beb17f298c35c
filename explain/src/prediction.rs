//! Predicted time, as reports give it. `--json` prints these types, so their names are a promise.

use serde::Serialize;
use sim::Culprit;

use crate::words::{
    SOURCE_WIDTH, bullet, clipped, counted, duration, extent, grouped, inert, table,
};
use crate::{Place, names};

/// The most limits that text lists, and the most whose lines it lists.
const MOST_LIMITS: [usize; 2] = [5, 2];

/// How long a GPU is likely to take over some launches. Nothing here was measured.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Prediction {
    /// The GPU, such as `H100`.
    pub card: &'static str,
    /// The time of all the launches.
    pub microseconds: f64,
    /// True if a block was left in a loop with no end in sight, so that the time is only a floor.
    pub is_floor: bool,
    /// What holds back the longest of them, as [`sim::Limit::name`] has it.
    pub limit: &'static str,
    pub(crate) launches: Vec<Launch>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Launch {
    name: String,
    grid: [u32; 3],
    block: [u32; 3],
    pub(crate) microseconds: f64,
    is_floor: bool,
    pub(crate) limit: &'static str,
    /// Greatest first.
    limits: Vec<Bound>,
    registers: u32,
    registers_assumed: bool,
    /// `None` unless ptxas was asked.
    spilled_bytes: Option<u32>,
    shared_bytes: u32,
    occupancy: Occupancy,
    advice: Vec<String>,
    notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Bound {
    limit: &'static str,
    microseconds: f64,
    lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Line {
    #[serde(flatten)]
    place: Place,
    /// The source, or the line's costliest instruction if the source is not at hand.
    text: String,
    share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Occupancy {
    blocks: u32,
    warps: u32,
    most_warps: u32,
    limited_by: &'static str,
}

fn longest(launches: &[Launch]) -> Option<&Launch> {
    launches.iter().max_by(|a, b| a.microseconds.total_cmp(&b.microseconds))
}

impl Prediction {
    pub(crate) fn new(card: &'static str, launches: Vec<Launch>) -> Self {
        let limit = longest(&launches).map_or("nothing", |it| it.limit);
        let microseconds = launches.iter().fold(0.0, |sum, launch| sum + launch.microseconds);
        let is_floor = launches.iter().any(|launch| launch.is_floor);
        Self { card, microseconds, is_floor, limit, launches }
    }

    /// The grid and the block of its longest launch, and the warps that fit on a multiprocessor.
    pub fn shape(&self) -> Option<([u32; 3], [u32; 3], u32)> {
        longest(&self.launches).map(|it| (it.grid, it.block, it.occupancy.warps))
    }

    /// As in "94 µs", or "at least 94 µs".
    pub fn time(&self) -> String {
        format!("{}{}", if self.is_floor { "at least " } else { "" }, duration(self.microseconds))
    }

    /// As in "predicted 94 µs on the H100, limited by memory".
    pub fn headline(&self) -> String {
        format!("predicted {} on the {}, limited by {}", self.time(), self.card, self.limit)
    }

    /// What `warpline predict` prints under the headline.
    pub fn text(&self) -> String {
        let parts = self.launches.iter().map(|launch| {
            let Launch { name, grid, block, microseconds, .. } = launch;
            let (name, [grid, block]) = (inert(name), [*grid, *block].map(extent));
            let time = if self.launches.len() > 1 {
                format!(": {}", duration(*microseconds))
            } else {
                String::new()
            };
            format!("  {name}, grid {grid}, block {block}{time}\n\n{}", launch.text())
        });
        parts.collect::<Vec<_>>().join("\n\n")
    }
}

impl Launch {
    pub(crate) fn new(
        launch: &sim::Launch,
        prediction: &sim::Prediction,
        place: impl Fn(&Culprit) -> Place,
        source: &mut dyn FnMut(&Place) -> Option<String>,
    ) -> Self {
        let mut bound = |bound: &sim::Bound| {
            let line = |culprit: &Culprit| {
                let place = place(culprit);
                Line {
                    text: source(&place).unwrap_or_else(|| culprit.text.clone()),
                    place,
                    share: culprit.share,
                }
            };
            let lines = bound.culprits.iter().map(line).collect();
            Bound { limit: bound.limit.name(), microseconds: bound.microseconds, lines }
        };
        let sim::Occupancy {
            registers,
            are_registers_known,
            shared_bytes,
            blocks,
            warps,
            most_warps,
            limited_by,
            ..
        } = prediction.occupancy;
        Self {
            name: names::shown(&launch.entry),
            grid: launch.grid,
            block: launch.block,
            microseconds: prediction.microseconds,
            is_floor: prediction.is_floor,
            limit: prediction.limit.name(),
            limits: prediction.bounds.iter().map(&mut bound).collect(),
            registers: registers.count,
            registers_assumed: !are_registers_known,
            spilled_bytes: registers.spilled_bytes,
            shared_bytes,
            occupancy: Occupancy { blocks, warps, most_warps, limited_by },
            advice: prediction.advice.clone(),
            notes: prediction.notes.clone(),
        }
    }

    fn text(&self) -> String {
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let first = self.limits[0].microseconds;
        let near = self
            .limits
            .iter()
            .enumerate()
            .filter(|(at, it)| *at < 2 || it.microseconds >= 0.05 * first);
        let rows = near.take(MOST_LIMITS[0]).flat_map(|(at, bound)| {
            let own = [
                bound.limit.to_owned(),
                duration(bound.microseconds),
                percent(bound.microseconds / first),
            ];
            let shown = bound.lines.iter().take(if at < MOST_LIMITS[1] { usize::MAX } else { 1 });
            let line = |it: &Line| {
                [
                    inert(&it.place.to_string()),
                    percent(it.share),
                    inert(&clipped(&it.text, SOURCE_WIDTH)),
                ]
            };
            let lines: Vec<_> = shown.map(line).collect();
            let row = move |at: usize| {
                let own = if at == 0 { own.clone() } else { Default::default() };
                own.into_iter().chain(lines.get(at).cloned().unwrap_or_default()).collect()
            };
            (0..bound.lines.len().clamp(1, if at < MOST_LIMITS[1] { usize::MAX } else { 1 }))
                .map(row)
        });
        let limits = table(&["limit", ">alone", ">of first", "line", ">share", "source"], rows);
        let Occupancy { blocks, warps, most_warps, limited_by } = self.occupancy;
        let spills = match self.spilled_bytes {
            None => String::new(),
            Some(0) => " and no spills".to_owned(),
            Some(bytes) => format!(" and {} bytes of spills", grouped(bytes.into())),
        };
        let occupancy = format!(
            "{} registers{spills} a thread, and {} bytes of shared memory a block. Occupancy is {}: \
             {} and {warps} of {most_warps} warps a multiprocessor, limited by {limited_by}.",
            self.registers,
            grouped(self.shared_bytes.into()),
            percent(f64::from(warps) / f64::from(most_warps)),
            counted(blocks as usize, "block"),
        );
        let advice = self.advice.iter().map(|it| bullet('!', it));
        let bullets: String =
            advice.chain([occupancy, self.notes.join(" ")].map(|it| bullet('-', &it))).collect();
        format!("{limits}\n\n{}", bullets.trim_end())
    }
}
