//! The tables of what host/python/benchmark/run.py measured inside PyTorch.

use anyhow::{Result, bail};
use benches::table::{figure, markdown, ratio};
use serde::Deserialize;

use super::python::Record;
use super::tables::{range, share};

/// Warpline's figures, and as `peer` PyTorch's own. Only a model has all of them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Row {
    name: String,
    seconds: f64,
    peer_seconds: f64,
    /// The least that the ratio should be.
    target: Option<f64>,
    /// The median over several inputs.
    error: f64,
    peer_error: f64,
    /// The inputs on which Warpline's error was the smaller, and all.
    closer: [u64; 2],
    peak_bytes: f64,
    peer_peak_bytes: f64,
}

impl Row {
    fn ratio(&self) -> f64 {
        self.peer_seconds / self.seconds
    }

    /// The name, both times in milliseconds, their ratio and the target.
    fn times(&self) -> Vec<String> {
        let verdict = self.target.map(|least| {
            format!("{least:?}: {}", if self.ratio() >= least { "met" } else { "**missed**" })
        });
        let [ours, peer] = [self.seconds, self.peer_seconds].map(|time| figure(time * 1e3));
        vec![self.name.clone(), ours, peer, ratio(self.ratio()), verdict.unwrap_or_default()]
    }
}

/// The text of the marker `torch-NAME`.
pub fn section(name: &str, record: &Record<Row>) -> Result<String> {
    Ok(match name {
        "machine" => record.machine(),
        "models" => markdown(
            &["Work", ">On, ms", ">Off, ms", ">Ratio", "Target"],
            record.table("models").map(Row::times),
        ),
        "error" => {
            let [closer, inputs] =
                [0, 1].map(|at| record.table("models").map(|row| row.closer[at]).sum::<u64>());
            format!(
                "With Warpline on, it is {} times as large, and it is the smaller on {closer} of \
                 all {inputs} inputs.",
                range(record.table("models").map(|row| row.error / row.peer_error), share),
            )
        }
        "costs" => format!(
            "Peak memory is {} times PyTorch's own. One call takes the host {} µs, where PyTorch's \
             `mm` takes {}. `warpline.add` has {} times the speed of `torch.add`.",
            range(record.table("models").map(|row| row.peak_bytes / row.peer_peak_bytes), share),
            range(record.table("host").map(|row| row.seconds * 1e6), figure),
            range(record.table("host").map(|row| row.peer_seconds * 1e6), figure),
            range(record.table("add").map(Row::ratio), ratio),
        ),
        _ => bail!("there is no table called `torch-{name}`; xtask/src/report lists them"),
    })
}
