//! The text that goes between each pair of markers: ranges and means. The rows stay in the record.

use anyhow::{Result, bail};
use benches::table::{self, figure, markdown};
use benches::{Accuracy, Group, Record, Row};

/// A line of a table: its label, and the rows of a group whose names hold some text.
type Set = (&'static str, Group, &'static str);

const HEADLINE: &[Set] = &[
    ("Large products, in short bursts", Group::SplitF16, ""),
    ("Large products, for seconds on end", Group::Sustained, ""),
    ("A trained transformer's products", Group::Transformer, ""),
    ("Batches", Group::Batches, ""),
    ("Random shapes, most of them small", Group::Sweep, ""),
];

const MATMUL: &[Set] = &[
    ("Large products, from 2048³", Group::SplitF16, ""),
    ("Large products, sustained", Group::Sustained, ""),
    ("Large products under `ordered`", Group::Ordered, ""),
    ("Dense data at 4096³", Group::Dense, ""),
    ("Concentrated data, from 2048³", Group::Concentrated, ""),
    ("One operand of 16-bit values, from 4096³", Group::SixteenBits, ""),
    ("One-hot, diagonal and integer data", Group::Exact, ""),
    ("One NaN or Inf at 4096³", Group::Worst, "one "),
    ("Data that takes FP64", Group::Worst, "1e35"),
    ("The accuracy tests' hard inputs", Group::Inputs, ""),
    ("A trained transformer, forward and backward", Group::Transformer, ""),
    ("The suite", Group::Suite, ""),
    ("Thin and middling shapes", Group::Thin, ""),
    ("Random shapes", Group::Sweep, ""),
    ("Random batches", Group::RandomBatches, ""),
    ("Batches, from attention heads to 4×4", Group::Batches, ""),
    ("Batches with one matrix of Inf", Group::BadMatrix, ""),
];

const OTHERS: &[Set] = &[
    ("`split-f16-mma`, by name", Group::Mma, "uniform"),
    ("The same, on data that its guard refuses", Group::Mma, "softmax"),
    ("A product with a bias", Group::ColumnBias, ""),
    ("`naive` and `coalesced`", Group::Mapping, ""),
    ("`add-wide`, beside one element a thread", Group::Add, "add-wide"),
    ("Add from host memory", Group::Streamed, ""),
    ("The host's time for a matmul", Group::HostTime, "matmul"),
    ("The host's time for an add", Group::HostTime, "add"),
];

const ERRORS: &[Set] = &[("Large, uniform", Group::SplitF16, ""), ("Hard", Group::Inputs, "")];

pub fn section(name: &str, record: &Record) -> Result<String> {
    let cases: Column = (">Cases", &|rows| rows.len().to_string());
    let ratios: Column =
        (">Ratio", &|rows| range(rows.iter().map(|row| row.ratio()), table::ratio));
    Ok(match name {
        "machine" => machine(record) + ".",
        "targets" => targets(record),
        "headline" => {
            let mean: Column = (">Times cuBLAS SGEMM (geometric mean)", &mean_ratio);
            table_of(record, &record.card, HEADLINE, &[mean])
        }
        "matmul" => table_of(record, "Work", MATMUL, &[cases, ratios, (">Mean", &mean_ratio)]),
        "others" => {
            let peer: Column = ("Peer", &|rows| rows[0].peer.name.clone());
            table_of(record, "Work", OTHERS, &[(">Warpline", &speeds), peer, ratios])
        }
        "accuracy" => accuracy(record),
        "chains" => chains(record),
        _ => bail!("there is no table called `{name}`; xtask/src/report lists them"),
    })
}

pub fn machine(Record { card, driver, cublas, commit, .. }: &Record) -> String {
    format!("{card}, driver {driver}, cuBLAS {cublas}, commit {commit}")
}

/// The least and the greatest of `values`, or one figure if they look the same.
pub fn range(values: impl Iterator<Item = f64>, show: impl Fn(f64) -> String) -> String {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let mut ends: Vec<_> =
        values.first().into_iter().chain(values.last()).map(|&x| show(x)).collect();
    ends.dedup();
    ends.join(" to ")
}

/// A heading, and how the rows of a set fill its cell.
type Column<'a> = (&'a str, &'a dyn Fn(&[&Row]) -> String);

/// A line for each set that ran. One with a failure shows no figures, since they would leave it out.
fn table_of(record: &Record, corner: &str, sets: &[Set], columns: &[Column]) -> String {
    let line = |&(label, group, wanted): &Set| {
        let rows: Vec<_> = record.group(group).filter(|row| row.name.contains(wanted)).collect();
        let failed = (record.failures.iter())
            .any(|failure| failure.group == group && failure.name.contains(wanted));
        let cell = |(_, cell): &Column| if failed { "**failed**".to_owned() } else { cell(&rows) };
        (failed || !rows.is_empty())
            .then(|| [label.to_owned()].into_iter().chain(columns.iter().map(cell)).collect())
    };
    let headings = [corner].into_iter().chain(columns.iter().map(|column| column.0));
    markdown(&headings.collect::<Vec<_>>(), sets.iter().filter_map(line))
}

fn mean_ratio(rows: &[&Row]) -> String {
    mean(rows.iter().map(|row| row.ratio()))
}

/// The geometric mean of some ratios.
pub fn mean(ratios: impl Iterator<Item = f64>) -> String {
    let logarithms: Vec<_> = ratios.map(f64::ln).collect();
    table::ratio((logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

fn speeds(rows: &[&Row]) -> String {
    let speeds = rows.iter().map(|row| row.work.speed(row.seconds));
    format!("{} {}", range(speeds, figure), rows[0].work.unit())
}

fn accuracy(record: &Record) -> String {
    let over = |part: fn(Accuracy) -> f64| {
        move |rows: &[&Row]| range(rows.iter().filter_map(|row| row.accuracy.map(part)), share)
    };
    let columns: [Column; 2] = [
        (">Error, over cuBLAS's", &over(|both| both.ours.norm / both.peer.norm)),
        (">Worst element, over cuBLAS's", &over(|both| both.ours.worst / both.peer.worst)),
    ];
    let biases = record.group(Group::Bias).filter_map(|row| row.accuracy);
    let bias = range(biases.map(|both| both.ours.bias), |bias| format!("{bias:+.1e}"));
    table_of(record, "Inputs", ERRORS, &columns)
        + &format!("\nOn the benchmarks' distributions, the bias is {bias}.")
}

/// A quotient of two errors or costs.
pub fn share(value: f64) -> String {
    format!("{value:.*}", if value < 0.1 { 3 } else { 2 })
}

fn chains(record: &Record) -> String {
    let line = |row: &Row| {
        let Accuracy { ours, peer } = row.accuracy?;
        Some(vec![row.name.clone(), table::norm(ours), table::norm(peer)])
    };
    markdown(&["Chain", ">Error", ">cuBLAS's"], record.group(Group::Chains).filter_map(line))
}

/// How many targets were met, and each one that was not.
fn targets(record: &Record) -> String {
    let mut outcomes: Vec<_> = record.rows.iter().filter_map(Row::meets_target).collect();
    let describe = |row: &Row| {
        let (group, ratio) = (row.group.name(), table::ratio(row.ratio()));
        let verdict = table::verdict(row);
        format!("{group}, {}: {ratio} times {} (target {verdict}).", row.name, row.peer.name)
    };
    let missed = record.rows.iter().filter(|row| row.meets_target() == Some(false));
    let mut losses: Vec<_> = missed.map(describe).collect();
    for summary in record.summaries() {
        outcomes.push(summary.meets_target());
        losses.extend((!summary.meets_target()).then(|| table::summary(summary)));
    }
    for failure in &record.failures {
        losses.push(format!("{}, {}: **failed**.", failure.group.name(), failure.name));
    }
    let met = outcomes.iter().filter(|&&met| met).count();
    let list: String = losses.iter().map(|loss| format!("- {loss}\n")).collect();
    format!("This run met {met} of its {} targets.\n\n{list}", outcomes.len())
}
