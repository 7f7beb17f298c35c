//! With no GPU: each rung is checked on the simulator, and its time on an H100 is predicted.

use std::time::Duration;

use anyhow::{Result, ensure};
use criterion::measurement::{Measurement, ValueFormatter};
use criterion::{Criterion, SamplingMode, Throughput};
use warpline::{Device, Kernel, Matrix, Op, Options, SimOptions};

/// The size at which results are checked.
const SIDE: usize = 64;
const LEN: usize = SIDE * SIDE;

pub fn run() -> Result<()> {
    let mut criterion = Criterion::default()
        .with_measurement(Predicted)
        .sample_size(10)
        .warm_up_time(Duration::from_nanos(1))
        .nresamples(2000)
        .configure_from_args();
    let device = Device::sim();
    for (op, name, sizes) in [
        (Op::Matmul, "predicted H100 matmul 2048³", &[2048; 3][..]),
        (Op::Add, "predicted H100 add 2²⁶", &[1 << 26]),
    ] {
        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        for kernel in Kernel::all().filter(|kernel| kernel.op() == op && kernel.runs_on(&device)) {
            check(&device, kernel)?;
            // Every prediction is the same, so one serves all of criterion's samples.
            let launches = kernel.predict(sizes, SimOptions::new())?;
            let microseconds: f64 = launches.iter().map(|launch| launch.microseconds).sum();
            group.bench_function(kernel.name(), |bencher| {
                bencher.iter_custom(|runs| runs as f64 * microseconds);
            });
        }
    }
    Ok(())
}

/// Runs `kernel` on ones, and checks the result.
fn check(device: &Device, kernel: Kernel) -> Result<()> {
    let options = Options::new().kernel(kernel.name());
    let (ones, mut c) = ([1.0; LEN], [f32::NAN; LEN]);
    let (_, expected) = if kernel.op() == Op::Add {
        (device.add_into(&ones, &ones, &mut c, &options)?, 2.0)
    } else {
        let (square, c) = (Matrix::new(&ones, SIDE, SIDE), Matrix::new(&mut c, SIDE, SIDE));
        (device.gemm(1.0, square, square, 0.0, c, &options)?, SIDE as f32)
    };
    ensure!(c == [expected; LEN], "the result of {} is wrong", kernel.name());
    Ok(())
}

/// Microseconds that benchmarks hand to criterion through `iter_custom`.
struct Predicted;

impl Measurement for Predicted {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("a prediction is not measured")
    }

    fn add(&self, first: &f64, second: &f64) -> f64 {
        first + second
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Predicted {
    fn format_value(&self, value: f64) -> String {
        format!("{:.4} predicted ms", value / 1e3)
    }

    fn scale_values(&self, _typical: f64, values: &mut [f64]) -> &'static str {
        self.scale_for_machines(values)
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, values: &mut [f64]) -> &'static str {
        self.scale_for_machines(values)
    }

    fn scale_for_machines(&self, values: &mut [f64]) -> &'static str {
        values.iter_mut().for_each(|value| *value /= 1e3);
        "predicted ms"
    }
}
