//! The exact figures of a run. `--json` prints these types, so their names are a promise.

use serde::Serialize;

use crate::check::compare;
use crate::diagnosis::{Note, diagnose};
use crate::pattern::WARP;
use crate::recorder::volume;
use crate::run::{Finding, Run};
use crate::sources::Place;
use crate::traffic::{Cost, Traffics};
use crate::{Prediction, names};

const SECTOR_BYTES: u64 = 32;

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) kernel: String,
    pub(crate) problem: String,
    pub(crate) multiprocessors: u32,
    pub(crate) launches: Vec<Launch>,
    /// False if a finding ended the run, so that the figures cover only part of it.
    pub(crate) completed: bool,
    #[serde(flatten)]
    pub(crate) totals: Traffics,
    pub(crate) bytes_moved: u64,
    pub(crate) operations: u64,
    pub(crate) operations_per_byte: Option<f64>,
    pub(crate) warp_instructions: u64,
    /// `None` if the run did not end, or the GPU would refuse a launch.
    pub(crate) prediction: Option<Prediction>,
    /// The lines that touch memory.
    pub(crate) lines: Vec<Line>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) warnings: Vec<Finding>,
    pub(crate) diagnosis: Vec<Note>,
    /// Whether the output was compared with the right answer.
    pub(crate) checked: bool,
    pub(crate) wrong_result: Option<String>,
    /// For the second of a pair: where its buffers end unlike the first's.
    pub(crate) difference: Option<String>,
    pub(crate) printed: String,
}

#[derive(Serialize)]
pub(crate) struct Launch {
    pub(crate) entry: String,
    /// The entry as its source calls it.
    pub(crate) name: String,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: u32,
    pub(crate) blocks: u64,
    pub(crate) warps: u64,
    pub(crate) threads: u64,
    pub(crate) idle_threads: u64,
}

#[derive(Serialize)]
pub(crate) struct Line {
    #[serde(flatten)]
    pub(crate) place: Place,
    /// The source, or the line's first memory instruction if the source is not at hand.
    pub(crate) text: String,
    #[serde(flatten)]
    pub(crate) traffics: Traffics,
}

/// What `warpline explain --json` prints: one object for one run, and otherwise a list.
pub fn json(runs: &[Run]) -> String {
    match &Report::all(runs)[..] {
        [report] => serde_json::to_string_pretty(report),
        reports => serde_json::to_string_pretty(reports),
    }
    .expect("a report has only string keys")
}

impl Report {
    pub(crate) fn all(runs: &[Run]) -> Vec<Self> {
        let mut reports: Vec<_> = runs.iter().map(Self::of).collect();
        for (run, report) in runs.iter().zip(&mut reports).skip(1) {
            report.difference = compare(&runs[0], run);
        }
        reports
    }

    fn of(run: &Run) -> Self {
        let counters = run.totals();
        let totals = Traffics::from(counters);
        let bytes_moved = totals.cost().sectors * SECTOR_BYTES;
        Self {
            kernel: run.kernel.clone(),
            problem: run.problem.clone(),
            multiprocessors: run.multiprocessors,
            launches: run.launches.iter().map(|it| Launch::new(&it.launch, &it.report)).collect(),
            completed: run.completed(),
            totals,
            bytes_moved,
            operations: counters.flops,
            operations_per_byte: (bytes_moved > 0)
                .then(|| counters.flops as f64 / bytes_moved as f64),
            warp_instructions: counters.warp_instructions,
            prediction: run.prediction(),
            lines: lines(run),
            findings: run.findings(),
            warnings: run.warnings(),
            diagnosis: diagnose(run),
            checked: run.checked,
            wrong_result: run.wrong_result().map(str::to_owned),
            difference: None,
            printed: run.launches.iter().map(|launched| launched.report.output.as_str()).collect(),
        }
    }
}

fn lines(run: &Run) -> Vec<Line> {
    let lines = run.lines().into_iter().filter_map(|(place, line)| {
        Cost::of(line.counters)?;
        let text = run.text(place).unwrap_or(&line.leading().text).to_owned();
        Some(Line { place: place.clone(), text, traffics: line.counters.into() })
    });
    let mut lines: Vec<_> = lines.collect();
    lines.sort_by_key(|line| !run.sources.is_main(&line.place.file));
    lines
}

impl Launch {
    pub(crate) fn new(launch: &sim::Launch, report: &sim::Report) -> Self {
        let (blocks, threads) = (volume(launch.grid), volume(launch.block));
        Self {
            entry: launch.entry.clone(),
            name: names::shown(&launch.entry),
            grid: launch.grid,
            block: launch.block,
            shared_bytes: launch.shared_bytes,
            blocks,
            warps: blocks.saturating_mul(threads.div_ceil(WARP as u64)),
            threads: blocks.saturating_mul(threads),
            idle_threads: report.idle_threads,
        }
    }
}
