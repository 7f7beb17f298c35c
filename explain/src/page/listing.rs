//! The data of the Source view.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::{Value, json};

use super::document::Detail;
use crate::difference::Difference;
use crate::run::{Launched, Line, Run};
use crate::sources::Place;
use crate::traffic::Cost;

/// The most lines shown with their counters, and the most instructions for each.
const MAX_LINES: usize = 1024;
const INSTRUCTIONS_PER_LINE: usize = 64;
/// Lines of source round those that ran: enough for a short file to appear whole.
const CONTEXT: usize = 16;

/// The lines chosen for the page, the most telling first. A line's position is its `id` there.
pub(super) struct Listing<'run> {
    run: &'run Run,
    detail: Detail,
    lines: Vec<(&'run Place, Line<'run>)>,
    ids: HashMap<&'run Place, usize>,
    faulty: HashSet<&'run Place>,
    /// How many wrong elements each line wrote.
    blamed: HashMap<&'run Place, u64>,
    unlisted: usize,
}

impl<'run> Listing<'run> {
    pub(super) fn of(run: &'run Run, differences: &[Difference], detail: Detail) -> Self {
        let faulty: HashSet<_> = (run.launches.iter())
            .flat_map(|launched| {
                launched.report.findings.iter().filter_map(|f| launched.place_of(f))
            })
            .collect();
        let mut blamed = HashMap::new();
        run.writers_of(differences).for_each(|it| *blamed.entry(run.place(it)).or_default() += 1);
        let mut lines: Vec<_> = run.lines().into_iter().collect();
        lines.sort_by_key(|(place, line)| {
            let is_named = faulty.contains(place) || blamed.contains_key(place);
            Reverse((is_named, requests(line), run.has_text(&place.file)))
        });
        let unlisted = lines.len().saturating_sub(detail.of(MAX_LINES));
        lines.truncate(detail.of(MAX_LINES));
        let ids = lines.iter().enumerate().map(|(id, (place, _))| (*place, id)).collect();
        Self { run, detail, lines, ids, faulty, blamed, unlisted }
    }

    pub(super) fn id(&self, place: &Place) -> Option<usize> {
        self.ids.get(place).copied()
    }

    /// How many lines ran and were not chosen.
    pub(super) fn unlisted(&self) -> usize {
        self.unlisted
    }

    /// The source files, the kernel's own first.
    pub(super) fn files(&self) -> Value {
        let mut files = BTreeMap::<_, (u64, BTreeMap<_, _>)>::new();
        for (id, (place, line)) in self.lines.iter().enumerate() {
            let is_faulty = self.faulty.contains(place);
            // A line whose text is not at hand is worth a row only for its counters or its bug.
            if self.run.has_text(&place.file) || requests(line) > 0 || is_faulty {
                let (total, rows) = files.entry(&place.file).or_default();
                *total += requests(line);
                let ran = json!({
                    "id": id,
                    "instructions": line.instructions.len(),
                    "cost": Cost::of(line.counters),
                    "finding": is_faulty,
                "wrong": self.blamed.get(place).unwrap_or(&0),
                });
                rows.insert(
                    place.line as usize,
                    json!({ "text": line.leading().text, "ran": ran }),
                );
            }
        }
        let mut files: Vec<_> = files.into_iter().collect();
        files.sort_by_key(|(path, (total, _))| Reverse((self.run.sources.is_main(path), *total)));
        let file = |(path, (_, rows)): (&String, (u64, _))| {
            let text = &self.run.files[path];
            json!({ "path": path, "lines": in_context(rows, text, self.detail.of(CONTEXT)) })
        };
        files.into_iter().map(file).collect()
    }

    /// The instructions of a launch that ran and that belong to the chosen lines, in order.
    pub(super) fn ptx(&self, launched: &Launched) -> Value {
        let room = self.detail.of(INSTRUCTIONS_PER_LINE).max(1);
        let mut rooms = vec![room; self.lines.len()];
        let findings = &launched.report.findings;
        let instructions = launched.ran().filter_map(|(instruction, place)| {
            let id = self.id(place)?;
            let is_faulty = findings.iter().any(|it| it.ptx_line == instruction.ptx_line);
            rooms[id] = rooms[id].checked_sub(1).or(is_faulty.then_some(0))?;
            Some(json!({
                "number": instruction.ptx_line,
                "text": instruction.text,
                "line": id,
                "executions": instruction.counters.warp_instructions,
                "cost": Cost::of(instruction.counters),
            }))
        });
        instructions.collect()
    }
}

fn requests(line: &Line) -> u64 {
    Cost::of(line.counters).map_or(0, |cost| cost.requests)
}

/// The lines that ran, by number, with their text and their neighbours.
fn in_context(mut ran: BTreeMap<usize, Value>, text: &[String], context: usize) -> Value {
    let around = |&line: &usize| {
        (line.saturating_sub(context).max(1)..=text.len().min(line + context)).chain([line])
    };
    let numbers: BTreeSet<_> = ran.keys().flat_map(around).collect();
    let line = |number: usize| {
        let mut line = ran.remove(&number).unwrap_or_default();
        line["number"] = number.into();
        if let Some(text) = number.checked_sub(1).and_then(|index| text.get(index)) {
            line["text"] = text.as_str().into();
        }
        line
    };
    numbers.into_iter().map(line).collect()
}
