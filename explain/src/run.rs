//! What was seen while a workload ran.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use sim::{Counters, InstructionReport, Launch};

use crate::array::unwritten_part;
use crate::buffer::{Buffer, Memory, SCRATCH};
use crate::difference::{Difference, Tolerance};
use crate::recorder::{Recorder, Replay, Writer, Writers};
use crate::traffic::Cost;
use crate::{Array, Place, Prediction, Result, Sources, names, prediction};

/// Everything seen while a [`Workload`](crate::Workload) ran, and its buffers afterwards.
pub struct Run {
    pub(crate) kernel: String,
    pub(crate) problem: String,
    pub(crate) multiprocessors: u32,
    pub(crate) memory: Memory,
    pub(crate) launches: Vec<Launched>,
    pub(crate) sources: Sources,
    /// The lines of each file that an instruction names; none if it could not be had.
    pub(crate) files: BTreeMap<String, Vec<String>>,
    pub(crate) tolerance: Tolerance,
    /// Whether there was an answer to compare with, and the run got that far.
    pub(crate) checked: bool,
    pub(crate) wrong_result: Option<String>,
    /// One for each buffer that is not as expected.
    pub(crate) differences: Vec<Difference>,
    pub(crate) writers: Writers,
}

pub(crate) struct Launched {
    pub(crate) launch: Launch,
    pub(crate) report: sim::Report,
    pub(crate) recorder: Recorder,
    /// One for each of the report's instructions.
    pub(crate) places: Vec<Place>,
}

/// One kind of bug, or of warning, on one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The [name](sim::FindingKind::name) of its kind, such as `race`.
    pub kind: &'static str,
    /// The whole story of its first occurrence.
    pub message: String,
    /// The line.
    #[serde(flatten)]
    pub place: Option<Place>,
    /// The source there, if it is at hand.
    pub text: Option<String>,
    /// How often it happened.
    pub occurrences: u64,
}

impl Finding {
    /// One whose source has not been looked up.
    #[doc(hidden)]
    pub fn new(
        kind: &'static str,
        message: String,
        place: Option<Place>,
        occurrences: u64,
    ) -> Self {
        Self { kind, message, place, text: None, occurrences }
    }
}

/// The instructions of one source line that ran, over all launches.
#[derive(Default)]
pub(crate) struct Line<'run> {
    pub(crate) counters: Counters,
    pub(crate) instructions: Vec<&'run InstructionReport>,
}

impl Run {
    /// The kernel's name.
    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    /// The bugs found: one for each kind on each source line.
    pub fn findings(&self) -> Vec<Finding> {
        by_line(self, |report| &report.findings)
    }

    /// Patterns that usually work, each with a sentence on when it does not.
    pub fn warnings(&self) -> Vec<Finding> {
        let mut warnings = by_line(self, |report| &report.warnings);
        let is_sound = self.launches.iter().all(|launched| launched.report.findings.is_empty());
        let outputs =
            self.buffers().iter().filter(|it| is_sound && !it.is_input && it.name != SCRATCH);
        warnings.extend(outputs.filter_map(|Buffer { name, address, shape, layout, .. }| {
            let holes = self.memory.machine.unwritten(*address, layout.bytes()).ok()?.into_iter();
            let holes: Vec<_> = holes.map(|it| it.start - address..it.end - address).collect();
            let message = unwritten_part(name, layout.element, shape, &holes)?;
            Some(Finding::new("uninitialised", message, None, 1))
        }));
        warnings
    }

    /// False if a finding stopped the run, so that counters and buffers show only part of it.
    pub fn completed(&self) -> bool {
        self.launches.iter().all(|launched| launched.report.completed)
    }

    /// How a buffer differs from what was [expected](crate::Workload::expect), in words.
    pub fn wrong_result(&self) -> Option<&str> {
        self.wrong_result.as_deref()
    }

    /// The counters of all launches together.
    pub fn totals(&self) -> Counters {
        let mut counters = Counters::default();
        self.launches.iter().for_each(|launched| counters += launched.report.totals);
        counters
    }

    /// The time that [`Options::gpu`](crate::Options::gpu) is predicted to take, unless a finding
    /// stopped the run or that GPU would refuse a launch.
    pub fn prediction(&self) -> Option<Prediction> {
        let of = |launched: &Launched| {
            let (Launched { launch, report, places, .. }, mut text) =
                (launched, |it: &Place| self.text(it).map(str::to_owned));
            let place = |it: &sim::Culprit| {
                places[report.instructions.partition_point(|own| own.ptx_line < it.ptx_line)]
                    .clone()
            };
            Some(prediction::Launch::new(launch, report.prediction.as_ref()?, place, &mut text))
        };
        let card = self.launches.first()?.report.prediction.as_ref()?.card;
        Some(Prediction::new(card, self.launches.iter().map(of).collect::<Option<_>>()?))
    }

    /// What a buffer holds now. Bytes that nothing has written are 0xff, which is NaN in a float.
    ///
    /// # Errors
    /// If there is no such buffer.
    pub fn buffer(&self, name: &str) -> Result<Array> {
        Ok(self.memory.copy_out(&self.buffers()[self.memory.named(name)?]))
    }

    pub(crate) fn buffers(&self) -> &[Buffer] {
        &self.memory.buffers
    }

    /// Whether an element is known to hold nothing. Its bytes can still spell a right value here,
    /// and would not on a GPU.
    pub(crate) fn is_unwritten(&self, buffer: usize, at: usize) -> bool {
        !self.buffers()[buffer].is_input
            && self.writers.tracks(buffer)
            && self.writers.of(buffer, at).is_none()
    }

    /// An element of `contents`, which are those of a buffer.
    pub(crate) fn value(&self, buffer: usize, contents: &Array, at: usize) -> String {
        if self.is_unwritten(buffer, at) { "uninitialised".into() } else { contents.display(at) }
    }

    pub(crate) fn place(&self, writer: Writer) -> &Place {
        &self.launches[usize::from(writer.launch)].places[writer.instruction as usize]
    }

    /// The writer of each element that differs and has one.
    pub(crate) fn writers_of(&self, differences: &[Difference]) -> impl Iterator<Item = Writer> {
        let elements = differences.iter().flat_map(|it| it.positions().map(|at| (it.buffer, at)));
        elements.filter_map(|(buffer, at)| self.writers.of(buffer, at))
    }

    pub(crate) fn lines(&self) -> BTreeMap<&Place, Line<'_>> {
        let mut lines = BTreeMap::<_, Line>::new();
        for (instruction, place) in self.launches.iter().flat_map(Launched::ran) {
            let line = lines.entry(place).or_default();
            line.counters += instruction.counters;
            line.instructions.push(instruction);
        }
        lines
    }

    pub(crate) fn has_text(&self, file: &str) -> bool {
        !self.files[file].is_empty()
    }

    /// The source at `place`, without its indentation. Line information can name a blank line.
    pub(crate) fn text(&self, place: &Place) -> Option<&str> {
        let line = self.files[&place.file].get(place.line.checked_sub(1)? as usize)?;
        Some(line.trim()).filter(|text| !text.is_empty())
    }
}

/// One for each kind of bug on each line, however many instructions unrolling has made of it.
fn by_line(run: &Run, list: fn(&sim::Report) -> &[sim::Finding]) -> Vec<Finding> {
    let (mut findings, mut positions) = (Vec::new(), HashMap::new());
    for launched in &run.launches {
        for finding in list(&launched.report) {
            let place = launched.place_of(finding);
            let position = *positions.entry((finding.kind, place)).or_insert_with(|| {
                let shown = names::shown(&finding.kernel);
                let message = finding.message.replacen(&finding.kernel, &shown, 1);
                let first = Finding::new(finding.kind.name(), message, place.cloned(), 0);
                let text = place.and_then(|place| run.text(place)).map(str::to_owned);
                findings.push(Finding { text, ..first });
                findings.len() - 1
            });
            findings[position].occurrences += finding.occurrences;
        }
    }
    findings
}

impl Line<'_> {
    /// The instruction that stands for the line where its source is not at hand.
    pub(crate) fn leading(&self) -> &InstructionReport {
        let touches_memory = |it: &&&InstructionReport| Cost::of(it.counters).is_some();
        self.instructions.iter().find(touches_memory).unwrap_or(&self.instructions[0])
    }
}

impl Launched {
    pub(crate) fn replay(&self) -> &Replay {
        self.recorder.replay.as_ref().expect("a run for a page records a replay")
    }

    /// The instructions that ran, or were stopped by a finding, each with its place.
    pub(crate) fn ran(&self) -> impl Iterator<Item = (&InstructionReport, &Place)> {
        let faulty: HashSet<_> = self.report.findings.iter().map(|it| it.ptx_line).collect();
        self.report.instructions.iter().zip(&self.places).filter(move |(instruction, _)| {
            instruction.counters.warp_instructions > 0 || faulty.contains(&instruction.ptx_line)
        })
    }

    pub(crate) fn place_of(&self, finding: &sim::Finding) -> Option<&Place> {
        self.places
            .get(self.report.instructions.partition_point(|it| it.ptx_line < finding.ptx_line))
    }
}
