//! The page of a whole program: its operations in order, beside its streams and buffers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::document::{Detail, Document};
use crate::Finding;
use crate::program::{Operation, Program, Step};

/// A long program keeps this many operations from its start, and from its end.
const FIRST_OPERATIONS: usize = 768;
const LAST_OPERATIONS: usize = 256;
/// An operation with a finding keeps this many before it.
const LEAD_UP: usize = 8;
const MAX_FINDINGS: usize = 256;

const PROGRAM: Document = Document {
    markup: include_str!("web/program.html"),
    styles: &[
        include_str!("web/base.css"),
        include_str!("web/frame.css"),
        include_str!("web/program.css"),
    ],
    scripts: &[
        include_str!("web/dom.js"),
        include_str!("web/words.js"),
        include_str!("web/theme.js"),
        include_str!("web/program.js"),
    ],
};

impl Program {
    /// What `--html` writes: one self-contained file.
    pub fn page(&self) -> String {
        PROGRAM.with(|detail| data(self, detail))
    }
}

fn data(program: &Program, detail: Detail) -> Value {
    let Program { operations, findings, warnings, .. } = program;
    let findings = with_operations(findings, operations, |it| &it.findings, detail);
    let warnings = with_operations(warnings, operations, |it| &it.warnings, detail);
    let flagged = findings.iter().chain(&warnings).filter_map(|(_, operation)| *operation);
    let kept: BTreeSet<_> = (0..operations.len().min(detail.of(FIRST_OPERATIONS)))
        .chain(operations.len().saturating_sub(detail.of(LAST_OPERATIONS))..operations.len())
        .chain(flagged.flat_map(|at| at.saturating_sub(detail.of(LEAD_UP))..=at))
        .collect();
    let kept_operations = kept.iter().map(|&at| {
        let mut operation = json!(operations[at]);
        operation["position"] = at.into();
        operation["launch"] =
            json!(operations[at].launch.map(|launch| &program.launches[launch].shape));
        let prediction =
            operations[at].launch.and_then(|it| program.launches[it].prediction.as_ref());
        operation["limit"] = json!(prediction.map(|it| it.limit));
        operation
    });
    json!({
        "name": program.name,
        "summary": program.summary(),
        "status": program.status,
        "wrong_result": program.wrong_result,
        "findings": findings,
        "warnings": warnings,
        "unlisted_findings":
            program.findings.len() + program.warnings.len() - findings.len() - warnings.len(),
        "operations": kept_operations.collect::<Value>(),
        "all_operations": operations.len() as u64 + program.unlisted_operations,
        "buffers": lives(program, &kept),
    })
}

/// The first findings, each with the first operation that has it.
fn with_operations<'a>(
    findings: &'a [Finding],
    operations: &[Operation],
    list: fn(&Operation) -> &Vec<usize>,
    detail: Detail,
) -> Vec<(&'a Finding, Option<usize>)> {
    let first = |at| operations.iter().position(|operation| list(operation).contains(&at));
    let findings = findings.iter().take(detail.of(MAX_FINDINGS)).enumerate();
    findings.map(|(at, finding)| (finding, first(at))).collect()
}

/// The buffers that the `kept` operations touch, with the operations that allocate and free them.
fn lives(program: &Program, kept: &BTreeSet<usize>) -> BTreeMap<usize, Value> {
    let operations = kept.iter().map(|&at| &program.operations[at]);
    let touched = operations.flat_map(|it| it.reads.iter().chain(&it.writes));
    let mut lives: BTreeMap<_, _> = touched.map(|&at| (at, json!(program.buffers[at]))).collect();
    for (at, operation) in program.operations.iter().enumerate() {
        let event = match operation.kind {
            Step::Allocate => "allocated",
            Step::Free => "freed",
            _ => continue,
        };
        for buffer in &operation.writes {
            lives.entry(*buffer).and_modify(|life| life[event] = at.into());
        }
    }
    lives
}
