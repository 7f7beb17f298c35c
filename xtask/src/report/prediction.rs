//! Predicted time against measured, on the launches that judge the model.

use std::fs;

use anyhow::{Result, ensure};

use super::svg::{Canvas, TOP, WIDTH};
use crate::workspace::root;

/// The plot spans these powers of ten of a microsecond.
const DECADES: i32 = 4;
const LABELS: [&str; 5] = ["1 µs", "10 µs", "100 µs", "1 ms", "10 ms"];

pub struct Launch {
    name: String,
    measured: f64,
    predicted: f64,
}

impl Launch {
    /// The factor by which the prediction misses, either way.
    fn miss(&self) -> f64 {
        (self.predicted / self.measured).max(self.measured / self.predicted)
    }
}

/// In rising order of their miss.
pub fn launches() -> Result<Vec<Launch>> {
    let read = |name| fs::read_to_string(root().join("benches/predictions").join(name));
    let (measured, predicted) = (read("judging.tsv")?, read("predicted.txt")?);
    ensure!(measured.lines().count() == predicted.lines().count(), "predicted.txt is out of date");
    let launch = |(row, predicted): (&str, &str)| {
        let words: Vec<_> = row.split_whitespace().collect();
        let name = words[words.iter().position(|&it| it == "--entry").map_or(2, |at| at + 1)];
        Ok(Launch {
            name: name.to_owned(),
            measured: words[0].parse()?,
            predicted: predicted.parse()?,
        })
    };
    let mut launches =
        measured.lines().zip(predicted.lines()).map(launch).collect::<Result<Vec<_>>>()?;
    launches.sort_by(|a, b| a.miss().total_cmp(&b.miss()));
    Ok(launches)
}

pub fn section(launches: &[Launch]) -> String {
    let within = |factor| launches.partition_point(|it| it.miss() <= factor);
    format!(
        "On {} launches, the median prediction misses by {:.0}%. {} are within 20%, {} within a \
         factor of two, and the worst misses by a factor of {:.1}.",
        launches.len(),
        (100.0 * (launches[launches.len() / 2].miss() - 1.0)).ceil(),
        within(1.2),
        within(2.0),
        launches[launches.len() - 1].miss(),
    )
}

pub fn chart(launches: &[Launch]) -> String {
    const SIDES: [f64; 2] = [WIDTH - 130.0, 440.0];
    let subtitle =
        "NVIDIA H100 80GB HBM3, driver 580.178.04. The dashed lines are a factor of two away.";
    let mut canvas =
        Canvas::new(TOP + SIDES[1] + 56.0, "Predicted time against measured", subtitle);
    let along = |microseconds: f64| microseconds.log10() / f64::from(DECADES);
    let point = |measured, predicted| {
        (80.0 + SIDES[0] * along(measured), TOP + SIDES[1] * (1.0 - along(predicted)))
    };
    let most = 10_f64.powi(DECADES);
    for (decade, label) in (0..).zip(LABELS) {
        let value = 10_f64.powi(decade);
        let (below, left) = (point(value, 1.0), point(1.0, value));
        canvas.line("grid", &[below, point(value, most)]);
        canvas.line("grid", &[left, point(most, value)]);
        canvas.text("faint middle", (below.0, below.1 + 16.0), label);
        canvas.text("faint end", (left.0 - 8.0, left.1), label);
    }
    canvas.text("faint", (16.0, TOP - 18.0), "predicted");
    canvas.text("faint middle", (80.0 + SIDES[0] / 2.0, TOP + SIDES[1] + 40.0), "measured");
    canvas.line("grid", &[point(1.0, 1.0), point(most, most)]);
    canvas.line("faint", &[point(1.0, 2.0), point(most / 2.0, most)]);
    canvas.line("faint", &[point(2.0, 1.0), point(most, most / 2.0)]);
    for launch in launches {
        let (x, y) = point(launch.measured, launch.predicted);
        canvas.dot(if launch.miss() > 2.0 { "other" } else { "win" }, (x, y));
        match launch.miss() > 2.0 {
            true if launch.predicted > launch.measured => {
                canvas.text("end halo", (x - 8.0, y), &launch.name)
            }
            true => canvas.text("halo", (x + 8.0, y), &launch.name),
            false => {}
        }
    }
    canvas.finish()
}
