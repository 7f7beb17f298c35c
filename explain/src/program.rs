//! The report of a whole program, which `warpline simulate` fills in as the program runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use sim::Extents;

use crate::array::element_name;
pub use crate::array::unwritten_part;
use crate::difference::{Difference, Tolerance};
pub use crate::names::shown;
use crate::text::quoted;
use crate::words::{clipped, counted, duration, grouped, inert, table};
use crate::{Array, Finding, Place, Sources, prediction, report};

/// The most operations that a report lists.
const MAX_OPERATIONS: usize = 100_000;
/// The most rows in the table of times.
const MAX_TIMES: usize = 10;

/// What a program did, and what was wrong with it. `--report` writes this.
#[derive(Default, Serialize)]
pub struct Program {
    pub(crate) name: String,
    pub(crate) card: &'static str,
    /// Its exit status, unless it was stopped.
    pub status: Option<i32>,
    pub(crate) completed: bool,
    /// One for each kind of bug on each line.
    pub findings: Vec<Finding>,
    /// The same for warnings.
    pub warnings: Vec<Finding>,
    /// Whether a buffer was compared with the right answer.
    pub(crate) checked: bool,
    /// How it differed.
    pub wrong_result: Option<String>,
    /// Of all its launches, copies and fills.
    pub(crate) predicted_microseconds: f64,
    pub(crate) buffers: Vec<Buffer>,
    pub(crate) launches: Vec<Launch>,
    /// In the order of the calls.
    pub(crate) operations: Vec<Operation>,
    /// Those past the most that are listed.
    pub(crate) unlisted_operations: u64,
    /// Where each is in its list, by whether it is a bug.
    #[serde(skip)]
    positions: HashMap<(bool, &'static str, Option<Place>), usize>,
    #[serde(skip)]
    files: HashMap<String, Vec<String>>,
}

#[derive(Serialize)]
pub(crate) struct Buffer {
    pub(crate) name: String,
    pub(crate) memory: Storage,
    pub(crate) bytes: u64,
}

/// A kind of memory.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Storage {
    /// From `cudaMalloc` and its kin.
    Device,
    /// From `cudaMallocHost`.
    Pinned,
    /// The host's own, after `cudaHostRegister`.
    Registered,
    /// From `cudaMallocManaged`.
    Managed,
    /// A `__device__`, `__constant__` or `__managed__` variable.
    Variable,
}

#[derive(Serialize)]
pub(crate) struct Launch {
    #[serde(flatten)]
    pub(crate) shape: report::Launch,
    #[serde(flatten)]
    pub(crate) place: Option<Place>,
    pub(crate) warp_instructions: u64,
    /// It found what an earlier launch had, so that one's results were used again.
    pub(crate) repeated: bool,
    pub(crate) prediction: Option<prediction::Launch>,
}

/// One call that did something.
#[derive(Serialize)]
pub(crate) struct Operation {
    pub(crate) kind: Step,
    pub(crate) summary: String,
    /// `None` for the host; the default stream is 0.
    pub(crate) stream: Option<u64>,
    #[serde(flatten)]
    pub(crate) place: Option<Place>,
    pub(crate) text: Option<String>,
    /// For a launch, a copy or a fill.
    pub(crate) predicted_microseconds: Option<f64>,
    /// These and the rest are positions in the program's lists.
    pub(crate) reads: Vec<usize>,
    pub(crate) writes: Vec<usize>,
    pub(crate) launch: Option<usize>,
    pub(crate) findings: Vec<usize>,
    pub(crate) warnings: Vec<usize>,
}

/// A kind of operation.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Step {
    Allocate,
    Free,
    Copy,
    Set,
    Launch,
    Callback,
    Record,
    Wait,
}

impl Storage {
    /// As in "pinned memory".
    pub fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Pinned => "pinned",
            Self::Registered => "registered",
            Self::Managed => "managed",
            Self::Variable => "a variable's",
        }
    }
}

impl Program {
    /// One that has done nothing yet.
    pub fn new(file: &Path, card: &'static str) -> Self {
        Self { name: file.display().to_string(), card, ..Self::default() }
    }

    /// The source at `place`, without its indentation.
    pub fn line(&mut self, place: &Place) -> Option<String> {
        let lines = self.files.entry(place.file.clone()).or_insert_with(|| {
            let text = Sources::Folder(PathBuf::new()).read(&place.file).unwrap_or_default();
            text.lines().map(|line| line.trim().to_owned()).collect()
        });
        lines.get(place.line.checked_sub(1)? as usize).filter(|line| !line.is_empty()).cloned()
    }

    /// Returns the buffer's position.
    pub fn add_buffer(&mut self, name: &str, memory: Storage, bytes: u64) -> usize {
        self.buffers.push(Buffer { name: name.to_owned(), memory, bytes });
        self.buffers.len() - 1
    }

    /// Returns the operation's position, which for one that is not listed lies past the end.
    pub fn add_operation(
        &mut self,
        kind: Step,
        summary: &str,
        stream: Option<u64>,
        place: Option<Place>,
    ) -> usize {
        if self.operations.len() == MAX_OPERATIONS {
            self.unlisted_operations += 1;
            return MAX_OPERATIONS;
        }
        let (summary, text) = (summary.to_owned(), place.as_ref().and_then(|it| self.line(it)));
        let (reads, writes, launch, findings, warnings) = Default::default();
        self.operations.push(Operation {
            kind,
            summary,
            stream,
            place,
            text,
            predicted_microseconds: None,
            reads,
            writes,
            launch,
            findings,
            warnings,
        });
        self.operations.len() - 1
    }

    /// Says which buffers an operation read and wrote.
    pub fn set_buffers(&mut self, operation: usize, mut reads: Vec<usize>, mut writes: Vec<usize>) {
        for list in [&mut reads, &mut writes] {
            list.sort_unstable();
            list.dedup();
        }
        if let Some(operation) = self.operations.get_mut(operation) {
            (operation.reads, operation.writes) = (reads, writes);
        }
    }

    /// Adds the launch that an operation has made.
    pub fn add_launch(
        &mut self,
        operation: usize,
        launch: &sim::Launch,
        report: &sim::Report,
        repeated: bool,
    ) {
        let place = self.operations.get_mut(operation).and_then(|operation| {
            operation.launch = Some(self.launches.len());
            operation.place.clone()
        });
        let (shape, warp_instructions) =
            (report::Launch::new(launch, report), report.totals.warp_instructions);
        let origin = |it: &sim::Culprit| match &it.source {
            Some(source) => Place::new(&source.file, source.line),
            None => Place::new("PTX", it.ptx_line),
        };
        let prediction = (report.prediction.as_ref())
            .map(|it| prediction::Launch::new(launch, it, origin, &mut |place| self.line(place)));
        self.launches.push(Launch { shape, place, warp_instructions, repeated, prediction });
    }

    /// Gives an operation its predicted time.
    pub fn add_time(&mut self, operation: usize, microseconds: f64) {
        self.predicted_microseconds += microseconds;
        if let Some(operation) = self.operations.get_mut(operation) {
            operation.predicted_microseconds = Some(microseconds);
        }
    }

    /// A table of the launches and copies that are predicted to take longest, if there are any.
    pub fn times(&self) -> Option<String> {
        let (mut sums, mut positions) = (Vec::new(), HashMap::new());
        for operation in &self.operations {
            let Some(microseconds) = operation.predicted_microseconds else { continue };
            let limit = operation
                .launch
                .and_then(|at| self.launches[at].prediction.as_ref())
                .map(|it| it.limit);
            let key = (&operation.summary, &operation.place, limit);
            let at = *positions.entry(key).or_insert(sums.len());
            sums.extend((at == sums.len()).then_some((key, 0, 0.0)));
            (sums[at].1, sums[at].2) = (sums[at].1 + 1, sums[at].2 + microseconds);
        }
        let mut totals: Vec<_> = sums.iter().map(|it| it.2).collect();
        totals.sort_by(|a, b| b.total_cmp(a));
        let least = *totals.get(MAX_TIMES - 1).or(totals.last())?;
        let rows = sums.iter().filter(|it| it.2 >= least).take(MAX_TIMES).map(
            |&((summary, place, limit), count, total)| {
                let (what, place) =
                    (summary.trim_start_matches("the "), place.as_ref().map(Place::to_string));
                let texts = [what, &place.unwrap_or_default()].map(|it| inert(&clipped(it, 56)));
                texts
                    .into_iter()
                    .chain([
                        grouped(count),
                        duration(total / count as f64),
                        limit.unwrap_or_default().to_owned(),
                    ])
                    .collect()
            },
        );
        let heading = format!(
            "predicted on the {}: {} in all",
            self.card,
            duration(self.predicted_microseconds)
        );
        Some(table(&[&heading, "line", ">times", ">each", "limit"], rows))
    }

    /// How many kernels have run.
    pub fn launches(&self) -> usize {
        self.launches.len()
    }

    /// Counts a bug or a warning, and returns it if it is the first of its kind on its line.
    pub fn add_finding(
        &mut self,
        is_bug: bool,
        mut finding: Finding,
        operation: Option<usize>,
    ) -> Option<&Finding> {
        finding.text = finding.place.as_ref().and_then(|place| self.line(place));
        let list = if is_bug { &mut self.findings } else { &mut self.warnings };
        let key = (is_bug, finding.kind, finding.place.clone());
        let position = *self.positions.entry(key).or_insert(list.len());
        if let Some(operation) = operation.and_then(|at| self.operations.get_mut(at)) {
            let own = if is_bug { &mut operation.findings } else { &mut operation.warnings };
            own.extend((own.last() != Some(&position)).then_some(position));
        }
        if position < list.len() {
            list[position].occurrences += finding.occurrences;
            return None;
        }
        Some(list.push_mut(finding))
    }

    /// Compares a buffer with what it should hold. `unwritten` are offsets of its bytes.
    pub fn check(
        &mut self,
        name: &str,
        found: &Array,
        unwritten: &Extents,
        right: &Array,
        [relative, absolute]: [f64; 2],
    ) {
        let (right, size) =
            (right.clone().rounded_like(found.element), found.element.size() as u64);
        let is_unwritten = |at: usize| {
            let next = unwritten.get(unwritten.partition_point(|it| it.end <= at as u64 * size));
            next.is_some_and(|it| it.start < (at as u64 + 1) * size)
        };
        self.checked = true;
        let tolerance = Tolerance { relative, absolute };
        let difference = Difference::of(0, found.clone(), right.into(), tolerance, is_unwritten);
        let Some(difference) = difference else { return };
        let (at, right) = (difference.elements[0] as usize, &difference.right);
        let is = if is_unwritten(at) { "uninitialised".to_owned() } else { found.display(at) };
        let (name, right) = (element_name(name, &found.shape, at), right.display(at));
        let how = format!(
            "{name} is {is} and should be {right}. Wrong elements: {}",
            difference.extent()
        );
        self.wrong_result =
            Some(Vec::from_iter(self.wrong_result.take().into_iter().chain([how])).join(" "));
    }

    /// Notes the exit status, or with `None` that the program was stopped.
    pub fn end(&mut self, status: Option<i32>) {
        (self.status, self.completed) = (status, status.is_some());
    }

    /// As in "2 launches on a simulated H100: 1 finding, 0 warnings".
    pub fn summary(&self) -> String {
        let launches = self.launches.len();
        let (count, noun) =
            (grouped(launches as u64), if launches == 1 { "launch" } else { "launches" });
        let (findings, warnings) =
            (counted(self.findings.len(), "finding"), counted(self.warnings.len(), "warning"));
        let result = if self.checked && self.wrong_result.is_none() {
            "; the result is as expected"
        } else {
            ""
        };
        format!("{count} {noun} on a simulated {}: {findings}, {warnings}{result}", self.card)
    }

    /// What `--report` writes.
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has only string keys")
    }
}

impl Finding {
    /// As the terminal shows it, under `mark` and with its line of source.
    #[doc(hidden)]
    pub fn quoted(&self, mark: char) -> String {
        quoted(mark, std::slice::from_ref(self)).trim_end().to_owned()
    }
}
