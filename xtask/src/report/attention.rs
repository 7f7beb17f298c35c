//! The table of what host/python/benchmark/attention.py measured.

use benches::table::{markdown, ratio};
use serde::Deserialize;

use super::python::Record;
use super::tables::{mean, range, share};

/// No ratio counts for more in a mean, or one kind of shape would decide it.
const GREATEST_IN_A_MEAN: f64 = 8.0;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Row {
    name: String,
    is_taken: bool,
    forward: Option<Times>,
    backward: Option<Times>,
    /// Each result's measures, and then PyTorch's.
    errors: Vec<Vec<f64>>,
    peer_errors: Vec<Vec<f64>>,
}

#[derive(Clone, Copy, Deserialize)]
struct Times {
    seconds: f64,
    peer_seconds: f64,
}

impl Times {
    fn ratio(self) -> f64 {
        self.peer_seconds / self.seconds
    }
}

fn capped_mean(times: impl Iterator<Item = Times>) -> String {
    mean(times.map(|it| it.ratio().min(GREATEST_IN_A_MEAN)))
}

fn line<'a>(label: &str, rows: impl Iterator<Item = &'a Row>) -> Vec<String> {
    let rows: Vec<_> = rows.collect();
    let ratios = |pass: fn(&Row) -> Option<Times>| {
        let times = rows.iter().filter_map(|row| pass(row));
        let range = range(times.clone().map(Times::ratio), ratio);
        match times.clone().count() {
            ..2 => range,
            _ => format!("{range} ({})", capped_mean(times)),
        }
    };
    let errors =
        rows.iter().flat_map(|row| row.errors.concat().into_iter().zip(row.peer_errors.concat()));
    let worst = errors.map(|(ours, peer)| ours / f64::max(1e-6, 2.0 * peer)).reduce(f64::max);
    let (forward, backward) = (ratios(|row| row.forward), ratios(|row| row.backward));
    vec![
        label.to_owned(),
        rows.len().to_string(),
        forward,
        backward,
        worst.map(share).unwrap_or_default(),
    ]
}

/// The text of the marker `attention`.
pub fn section(record: &Record<Row>) -> String {
    let sets = [
        line("The suite", record.table("suite")),
        line("Usual hard inputs", record.table("usual")),
        line("Rare hard inputs", record.table("rare")),
        line("Random shapes that are taken", record.table("random").filter(|row| row.is_taken)),
        line("Those that are declined", record.table("random").filter(|row| !row.is_taken)),
    ];
    let models = record.table("models").map(|row| line(&row.name, [row].into_iter()));
    let headings = ["Work", ">Cases", ">Forward (mean)", ">Backward (mean)", ">Error"];
    let table = markdown(&headings, sets.into_iter().chain(models));
    format!("{}\n\n{table}", record.machine())
}

/// The text of the marker `attention-headline`.
pub fn headline(record: &Record<Row>) -> String {
    let suite = [
        (
            "Attention, forward".to_owned(),
            capped_mean(record.table("suite").filter_map(|it| it.forward)),
        ),
        (
            "Attention, backward".into(),
            capped_mean(record.table("suite").filter_map(|it| it.backward)),
        ),
    ];
    let models = record
        .table("models")
        .filter_map(|row| Some((format!("All of {}", row.name), ratio(row.forward?.ratio()))));
    let lines = suite.into_iter().chain(models).map(|(work, figure)| vec![work, figure]);
    markdown(&[&record.card, ">Times PyTorch's FP32"], lines)
}

#[test]
fn a_line_has_its_range_its_capped_mean_and_its_worst_error() {
    // These figures are made up.
    let row = |ratio, error| Row {
        forward: Some(Times { seconds: 1.0, peer_seconds: ratio }),
        errors: vec![vec![1e-7, error]],
        peer_errors: vec![vec![1e-9, 2e-6]],
        ..Row::default()
    };
    let rows = [row(2.25, 1e-6), row(100.0, 3e-6)];
    assert_eq!(line("Two", rows.iter()), ["Two", "2", "2.25 to 100.00 (4.24)", "", "0.75"]);
}
