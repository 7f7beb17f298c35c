//! The interactive page: the files under `web/` and the runs' data, joined into one file.
//!
//! `web/data.d.ts` describes the data from the script's side.

mod document;
mod listing;
mod program;
mod replay;
mod results;
mod touches;
mod warps;

use serde_json::{Value, json};
use sim::FindingKind::{Deadlock, StepLimit, Trap};

use self::document::{Detail, Document};
use self::listing::Listing;
use crate::check::differences;
use crate::difference::Difference;
use crate::report::Report;
use crate::run::Run;

const MAX_FINDINGS: usize = 50;
const MAX_PRINTED_LINES: usize = 1024;

const LAUNCHES: Document = Document {
    markup: include_str!("web/page.html"),
    styles: &[
        include_str!("web/base.css"),
        include_str!("web/frame.css"),
        include_str!("web/memory.css"),
        include_str!("web/grid.css"),
        include_str!("web/warp.css"),
        include_str!("web/source.css"),
        include_str!("web/result.css"),
    ],
    scripts: &[
        include_str!("web/dom.js"),
        include_str!("web/words.js"),
        include_str!("web/address.js"),
        include_str!("web/theme.js"),
        include_str!("web/player.js"),
        include_str!("web/story.js"),
        include_str!("web/picture.js"),
        include_str!("web/memory.js"),
        include_str!("web/threads.js"),
        include_str!("web/grid.js"),
        include_str!("web/request.js"),
        include_str!("web/warp.js"),
        include_str!("web/source.js"),
        include_str!("web/result.js"),
        include_str!("web/summary.js"),
        include_str!("web/time.js"),
        include_str!("web/main.js"),
    ],
};

/// What `warpline explain --html` writes: an interactive page in one self-contained file.
///
/// # Panics
/// If a run was made without [`Options::replay`](crate::Options::replay).
pub fn page(runs: &[Run]) -> String {
    let reports = &Report::all(runs);
    // With no answer to go by, a later kernel is measured against the first.
    let unlike_first = |run: &Run| {
        let is_compared = !run.checked && !std::ptr::eq(run, &runs[0]);
        is_compared.then(|| differences(&runs[0], run).collect::<Vec<_>>())
    };
    let compared: Vec<_> = runs.iter().map(unlike_first).collect();
    LAUNCHES.with(|detail| {
        let data = runs.iter().zip(reports).zip(&compared).map(|((run, report), compared)| {
            run_data(run, report, compared.as_ref().unwrap_or(&run.differences), detail)
        });
        data.collect()
    })
}

fn run_data(run: &Run, report: &Report, differences: &[Difference], detail: Detail) -> Value {
    let mut summary = json!(report);
    summary["bank_conflicts"] = report.totals.cost().bank_conflicts.into();
    summary["lines"].take();
    summary["printed"] = report.printed.lines().take(detail.of(MAX_PRINTED_LINES)).collect();
    summary["printed_lines"] = report.printed.lines().count().into();
    let mut unlisted = 0;
    for list in ["findings", "warnings"] {
        if let Some(list) = summary[list].as_array_mut() {
            unlisted += list.len().saturating_sub(MAX_FINDINGS);
            list.truncate(MAX_FINDINGS);
        }
    }
    summary["unlisted"] = unlisted.into();
    summary["stopped"] = stopped(run).into();
    let drawn = replay::drawn_buffers(run);
    let listing = Listing::of(run, differences, detail);
    let replays = run.launches.iter().zip(replay::frames(run, &drawn)).map(|(launched, frames)| {
        json!({
            "frames": frames,
            "blocks": replay::blocks(run, launched, detail),
            "warps": warps::warps(run, launched, differences, detail),
            "completed": launched.report.completed,
        })
    });
    json!({
        "report": summary,
        "buffers": (0..run.buffers().len()).map(|index| replay::buffer(run, index, &drawn)).collect::<Value>(),
        "replays": replays.collect::<Value>(),
        "differences": results::differences(run, differences, &listing, detail),
        "files": listing.files(),
        "unlisted_lines": listing.unlisted(),
        "ptx": run.launches.iter().map(|launched| listing.ptx(launched)).collect::<Value>(),
    })
}

/// What ended a run early and where, as in `at add.cu:7 (trap)`.
fn stopped(run: &Run) -> Option<String> {
    let launched = run.launches.last().filter(|launched| !launched.report.completed)?;
    let findings = &launched.report.findings;
    let fatal =
        findings.iter().rfind(|finding| matches!(finding.kind, Trap | Deadlock | StepLimit));
    let Some(finding) = fatal.or(findings.last()) else { return Some("early".to_owned()) };
    let place =
        launched.place_of(finding).map_or("early".to_owned(), |place| format!("at {place}"));
    Some(format!("{place} ({})", finding.kind))
}
