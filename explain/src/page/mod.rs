//! The interactive page: the files under `web/` and the runs' data, joined into one file.
//!
//! `web/data.d.ts` describes the data from the script's side.

mod listing;
mod replay;
mod results;
mod touches;
mod warps;

use serde_json::{Value, json};
use sim::FindingKind::{Deadlock, StepLimit, Trap};

use self::listing::Listing;
use crate::check::differences;
use crate::difference::Difference;
use crate::report::Report;
use crate::run::Run;
use crate::words::clipped;

const MAX_BYTES: usize = 2_000_000;
/// The most characters of any text that comes from a user's files.
const MAX_TEXT: usize = 800;
const MAX_FINDINGS: usize = 50;
const MAX_PRINTED_LINES: usize = 1024;

const TEMPLATE: &str = include_str!("web/page.html");
const STYLES: [&str; 7] = [
    include_str!("web/base.css"),
    include_str!("web/frame.css"),
    include_str!("web/memory.css"),
    include_str!("web/grid.css"),
    include_str!("web/warp.css"),
    include_str!("web/source.css"),
    include_str!("web/result.css"),
];
/// Each comes after those that it imports.
const SCRIPTS: [&str; 16] = [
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
    include_str!("web/main.js"),
];

/// How much of a run the page keeps. Its totals are exact whatever this is.
#[derive(Clone, Copy)]
struct Detail {
    halvings: u32,
}

impl Detail {
    /// The share of `most` to keep.
    fn of(self, most: usize) -> usize {
        most.checked_shr(self.halvings).unwrap_or(0)
    }
}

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
    let mut detail = Detail { halvings: 0 };
    loop {
        let data = runs.iter().zip(reports).zip(&compared).map(|((run, report), compared)| {
            run_data(run, report, compared.as_ref().unwrap_or(&run.differences), detail)
        });
        let page = assemble(&data.collect());
        if page.len() < MAX_BYTES || detail.of(MAX_BYTES) == 0 {
            return page;
        }
        detail.halvings += 1;
    }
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
    let mut data = json!({
        "report": summary,
        "buffers": (0..run.buffers().len()).map(|index| replay::buffer(run, index, &drawn)).collect::<Value>(),
        "replays": replays.collect::<Value>(),
        "differences": results::differences(run, differences, &listing, detail),
        "files": listing.files(),
        "unlisted_lines": listing.unlisted(),
        "ptx": run.launches.iter().map(|launched| listing.ptx(launched)).collect::<Value>(),
    });
    clip_strings(&mut data);
    data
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

fn clip_strings(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_TEXT => *text = clipped(text, MAX_TEXT),
        Value::Array(items) => items.iter_mut().for_each(clip_strings),
        Value::Object(fields) => fields.values_mut().for_each(clip_strings),
        _ => {}
    }
}

fn assemble(data: &Value) -> String {
    // With no `<` in it, no text of a user's can end the element or open a comment.
    let data = data.to_string().replace('<', "\\u003c");
    // The modules become one, so their imports of each other go.
    let lines = SCRIPTS.iter().flat_map(|script| script.split_inclusive('\n'));
    let script: String = lines.filter(|line| !line.starts_with("import ")).collect();
    let scripts = format!(
        "<script type=\"application/json\" id=\"runs\">{data}</script>\n\
         <script type=\"module\">\n{script}</script>"
    );
    let styled =
        TEMPLATE.replacen("<!-- style -->", &format!("<style>\n{}</style>", STYLES.concat()), 1);
    styled.replacen("<!-- script -->", &scripts, 1)
}
