//! Reports as text for the terminal.

use crate::report::{Launch, Line, Report};
use crate::words::{SOURCE_WIDTH, WIDTH, bullet, clipped, extent, grouped, inert, table};
use crate::{Finding, Run};

const MAX_FINDINGS: usize = 20;

/// A row of the totals: its label, and how to read it from a report.
type Figure = (&'static str, fn(&Report) -> u64);

const TRAFFIC: &[Figure] = &[
    ("global load requests", |r| r.totals.global_load.requests),
    ("  sectors", |r| r.totals.global_load.sectors),
    ("  fewest possible", |r| r.totals.global_load.fewest_sectors),
    ("global store requests", |r| r.totals.global_store.requests),
    ("  sectors", |r| r.totals.global_store.sectors),
    ("  fewest possible", |r| r.totals.global_store.fewest_sectors),
    ("global atomic requests", |r| r.totals.global_atomic.requests),
    ("  sectors", |r| r.totals.global_atomic.sectors),
    ("bulk copy sectors loaded", |r| r.totals.bulk_load.sectors),
    ("bulk copy sectors stored", |r| r.totals.bulk_store.sectors),
    ("shared load requests", |r| r.totals.shared_load.requests),
    ("  bank conflicts", |r| r.totals.shared_load.bank_conflicts),
    ("shared store requests", |r| r.totals.shared_store.requests),
    ("  bank conflicts", |r| r.totals.shared_store.bank_conflicts),
    ("cp.async into shared", |r| r.totals.shared_copy.requests),
    ("  bank conflicts", |r| r.totals.shared_copy.bank_conflicts),
    ("shared atomic requests", |r| r.totals.shared_atomic.requests),
    ("  bank conflicts", |r| r.totals.shared_atomic.bank_conflicts),
];
const WORK: &[Figure] = &[
    ("warp instructions", |r| r.warp_instructions),
    ("bytes moved", |r| r.bytes_moved),
    ("operations", |r| r.operations),
];

/// What `warpline explain` prints: totals, lines, diagnosis and findings.
pub fn text(runs: &[Run]) -> String {
    let reports = &Report::all(runs);
    let Some(first) = reports.first() else { return String::new() };
    let names: Vec<_> = reports.iter().map(|report| report.kernel.as_str()).collect();
    let title = format!("{}: {}", names.join(" vs "), first.problem);
    let mut sections = vec![
        format!(
            "{}\nSimulated: the counts are exact, and the time is a prediction.",
            inert(&title)
        ),
        launches(reports),
        totals(reports),
    ];
    for report in reports {
        let of = if reports.len() > 1 {
            format!(" of {}", inert(&report.kernel))
        } else {
            String::new()
        };
        let parts = [
            (
                "Time",
                report
                    .prediction
                    .iter()
                    .map(|it| format!("  {}\n\n{}", it.headline(), it.text()))
                    .collect(),
            ),
            ("Lines", lines(&report.lines)),
            ("Diagnosis", diagnosis(report)),
            (
                "Printed output",
                report.printed.lines().map(|line| format!("  {}\n", inert(line))).collect(),
            ),
            ("Warnings", quoted('?', &report.warnings)),
            ("Findings", findings(report)),
        ];
        let parts = parts.into_iter().filter(|(_, body)| !body.is_empty());
        sections.extend(parts.map(|(heading, body)| format!("{heading}{of}\n{}", body.trim_end())));
    }
    sections.extend(comparison(reports));
    sections.join("\n\n")
}

fn launches(reports: &[Report]) -> String {
    let row = |launch: &Launch| {
        let counts = [launch.warps, launch.threads, launch.idle_threads].map(grouped);
        [inert(&launch.name), extent(launch.grid), extent(launch.block)]
            .into_iter()
            .chain(counts)
            .collect()
    };
    let rows: Vec<_> = reports.iter().flat_map(|report| &report.launches).map(row).collect();
    if rows.is_empty() {
        return "  The problem is empty, so nothing is launched.".to_owned();
    }
    table(&["launch", ">grid", ">block", ">warps", ">threads", ">idle threads"], rows)
}

fn totals(reports: &[Report]) -> String {
    let ratio = |values: &[f64]| match *values {
        [first, second] if first > 0.0 && second > 0.0 => Some(format!("{:.2}", first / second)),
        _ => None,
    };
    let row = |label: &str, shown: Vec<String>, values: &[f64]| -> Vec<String> {
        [label.to_owned()].into_iter().chain(shown).chain(ratio(values)).collect()
    };
    // Indented figures belong to the one above, and are left out with it when it is zero.
    let kinds = TRAFFIC.chunk_by(|_, (label, _)| label.starts_with(' '));
    let traffic = kinds.filter(|kind| reports.iter().any(|report| kind[0].1(report) > 0)).flatten();
    let figures = traffic.chain(WORK).map(|(label, figure)| {
        let values: Vec<_> = reports.iter().map(|report| figure(report) as f64).collect();
        row(label, reports.iter().map(figure).map(grouped).collect(), &values)
    });
    let mut rows: Vec<_> = figures.collect();
    if let Some(values) = reports.iter().map(|r| r.operations_per_byte).collect::<Option<Vec<_>>>()
    {
        let shown = values.iter().map(|value| format!("{value:.3}")).collect();
        rows.push(row("operations a byte", shown, &values));
    }
    let names: Vec<_> =
        reports.iter().map(|report| format!(">{}", inert(&report.kernel))).collect();
    let headings = ["total"].into_iter().chain(names.iter().map(String::as_str));
    table(&headings.chain((reports.len() > 1).then_some(">ratio")).collect::<Vec<_>>(), rows)
}

fn lines(lines: &[Line]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let row = |line: &Line| {
        let cost = line.traffics.cost();
        let counts = [cost.requests, cost.sectors, cost.fewest_sectors, cost.bank_conflicts];
        let texts = [line.place.to_string(), clipped(&line.text, SOURCE_WIDTH)];
        texts.iter().map(|text| inert(text)).chain(counts.map(grouped)).collect()
    };
    let headings = ["line", "source", ">requests", ">sectors", ">fewest", ">conflicts"];
    table(&headings, lines.iter().map(row))
}

fn diagnosis(report: &Report) -> String {
    let notes = report.diagnosis.iter();
    notes.map(|note| bullet(if note.costly { '!' } else { '-' }, &note.message)).collect()
}

/// Whether a pair computed the same, unless both are known to be right.
fn comparison(reports: &[Report]) -> Option<String> {
    let [first, second] = reports else { return None };
    let body = match &second.difference {
        Some(how) => bullet('!', how),
        None if second.checked || !first.completed || !second.completed => return None,
        None => "  Both leave the same values in the buffers.".to_owned(),
    };
    Some(format!("Comparison\n{}", body.trim_end()))
}

/// Each finding or warning, with its line of source.
pub(crate) fn quoted(mark: char, findings: &[Finding]) -> String {
    let finding = |Finding { message, place, text, .. }: &Finding| {
        let quote = place.as_ref().zip(text.as_ref());
        let quote = quote.map(|(place, text)| {
            format!("      {} | {}\n", place.line, inert(&clipped(text, WIDTH)))
        });
        bullet(mark, message) + &quote.unwrap_or_default()
    };
    let mut text: String = findings.iter().take(MAX_FINDINGS).map(finding).collect();
    if let Some(more @ 1..) = findings.len().checked_sub(MAX_FINDINGS) {
        text += &format!("  And {} more, which --json lists.\n", grouped(more as u64));
    }
    text
}

fn findings(report: &Report) -> String {
    let mut text = quoted('!', &report.findings);
    if text.is_empty() && report.wrong_result.is_none() {
        text += "  None.\n";
    }
    match &report.wrong_result {
        Some(how) => text += &bullet('!', &format!("The result is wrong: {how}")),
        None if report.checked => text += "  The result is as expected.\n",
        None if report.completed => {}
        None => text += "  The run stopped there, so the counts cover only part of it.\n",
    }
    text
}
