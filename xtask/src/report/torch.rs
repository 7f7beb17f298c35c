//! The tables of what host/python/benchmark/run.py measured inside PyTorch.

use anyhow::{Result, bail};
use benches::table::{figure, markdown, ratio};
use serde::Deserialize;

const MIB: f64 = (1 << 20) as f64;

#[derive(Deserialize)]
pub struct Record {
    card: String,
    torch: String,
    commit: String,
    rows: Vec<Row>,
}

/// Warpline's figures, and as `peer` PyTorch's own. Only a model has all of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    table: String,
    name: String,
    seconds: f64,
    peer_seconds: f64,
    /// The time to queue a step, with the GPU idle at its start.
    host: HostTime,
    /// The least that the ratio should be.
    target: Option<f64>,
    /// Those that Warpline ran, and all.
    products: [u64; 2],
    fell_back: u64,
    /// The median over several inputs.
    error: f64,
    peer_error: f64,
    /// The inputs on which Warpline's error was the smaller, and all.
    closer: [u64; 2],
    peak_bytes: f64,
    peer_peak_bytes: f64,
}

#[derive(Default, Deserialize)]
struct HostTime {
    seconds: f64,
    peer_seconds: f64,
}

impl Row {
    /// The name, both times in `unit` seconds, their ratio and the target.
    fn times(&self, unit: f64) -> Vec<String> {
        let speed = self.peer_seconds / self.seconds;
        let verdict = self.target.map(|least| {
            format!("{least:?}: {}", if speed >= least { "met" } else { "**missed**" })
        });
        let [ours, peer] = [self.seconds, self.peer_seconds].map(|time| figure(time / unit));
        vec![self.name.clone(), ours, peer, ratio(speed), verdict.unwrap_or_default()]
    }

    fn times_with_host(&self) -> Vec<String> {
        let host = [self.host.seconds, self.host.peer_seconds].map(|time| figure(time * 1e3));
        self.times(1e-3).into_iter().chain(host).collect()
    }

    fn costs(&self) -> Vec<String> {
        let [taken, closer] = [self.products, self.closer].map(|[n, all]| format!("{n} of {all}"));
        let errors = [self.error, self.peer_error].map(|error| format!("{error:.1e}"));
        let peaks = [self.peak_bytes, self.peer_peak_bytes].map(|bytes| figure(bytes / MIB));
        let counts = [self.name.clone(), taken, self.fell_back.to_string()];
        counts.into_iter().chain(errors).chain([closer]).chain(peaks).collect()
    }
}

/// The text of the marker `torch-NAME`.
pub fn section(name: &str, Record { card, torch, commit, rows }: &Record) -> Result<String> {
    let table = |table: &str, headings: &[&str], cells: fn(&Row) -> Vec<String>| {
        let rows = rows.iter().filter(|row| row.table == table);
        markdown(headings, rows.map(|row| cells(row)[..headings.len()].to_vec()))
    };
    let micros = |row: &Row| row.times(1e-6);
    Ok(match name {
        "machine" => format!("{card}, PyTorch {torch}, commit {commit}."),
        "models" => table(
            "models",
            &["Work", ">On, ms", ">Off, ms", ">Ratio", "Target", ">Host on, ms", ">Host off, ms"],
            Row::times_with_host,
        ),
        "costs" => table(
            "models",
            &[
                "Work",
                ">Products taken",
                ">Fell back",
                ">Error, on",
                ">Off",
                ">Closer, on",
                ">Peak MiB, on",
                ">Off",
            ],
            Row::costs,
        ),
        "host" => table("host", &["Call", ">µs", ">PyTorch's own `mm`, µs"], micros),
        "add" => table(
            "add",
            &["Floats", ">`warpline.add`, µs", ">`torch.add`, µs", ">Ratio", "Target"],
            micros,
        ),
        _ => bail!("there is no table called `torch-{name}`; docs/benchmarks.md lists them"),
    })
}
