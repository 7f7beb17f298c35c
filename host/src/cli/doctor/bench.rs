//! `warpline doctor --bench`: each kernel's error and speed on one GPU.

use std::time::Duration;

use super::trial::{Errors, HARD, Input, Trial, UNIFORM};
use super::{Doctor, line};
use crate::cli::progress::Progress;
use crate::cli::samples::Sum;
use crate::cli::terminal::{grouped, milliseconds, paragraph, say, table};
use crate::cli::timing::{self, Call};
use crate::cli::{Failure, Result};
use crate::{Device, Kernel, Matrix, Op, Options};

/// Large enough to outgrow any L2 cache.
const ADD_LEN: usize = 1 << 25;
/// Where `auto` is timed besides, so that a report shows from what size tensor cores pay.
const SMALLER_SIDE: usize = 1024;

const PRODUCT_HEADINGS: [&str; 9] =
    ["kernel", "input", ">size", ">time", ">TFLOP/s", ">error", ">worst", ">bias", "result"];
const LEGEND: &str = "Each time is a whole call on data already on the GPU, by CUDA events. Against \
    FP64, `error` is the error's norm over the result's, `worst` the worst element's in units of \
    2⁻²³·Σ|a||b|, and `bias` the part by which results are too large.";
const INVITATION: &str = "To help tune Warpline for this card, paste this report into an issue in \
    its repository. It has not been sent anywhere.";

type Row = Vec<String>;
/// Times a call that has run once.
type Clock = fn(&Device, Call) -> crate::Result<Duration>;

pub(super) fn run(doctor: &mut Doctor, device: &Device) -> Result<()> {
    let hardware = device.hardware().expect("a GPU has hardware");
    line("  rates", &hardware.card.to_string())?;
    let mut bench = Bench { device, clock: timing::time, failures: Vec::new() };
    let progress = Progress::start(format!("timing each kernel on {device}"));
    let sums = bench.sums(ADD_LEN)?;
    let products = bench.products(timing::filling_side(device), SMALLER_SIDE)?;
    drop(progress);
    say!("\n{}\n", table(&["kernel", ">elements", ">time", ">GB/s", "result"], sums))?;
    say!("{}\n", table(&PRODUCT_HEADINGS, products))?;
    paragraph(LEGEND)?;
    for (subject, failure) in bench.failures {
        doctor.report(&subject, Err(failure))?;
    }
    paragraph(INVITATION)
}

struct Bench<'a> {
    device: &'a Device,
    clock: Clock,
    failures: Vec<(String, Failure)>,
}

impl Bench<'_> {
    fn kernels(&self, op: Op) -> Vec<Kernel> {
        Kernel::all().filter(|it| it.op() == op && it.runs_on(self.device)).collect()
    }

    /// A row's last cell. One kernel's failure must not cost the report the others' rows.
    fn verdict(&mut self, kernel: &str, outcome: Result<()>) -> String {
        let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
        self.failures.extend(outcome.err().map(|failure| (kernel.to_owned(), failure)));
        verdict.to_owned()
    }

    fn sums(&mut self, len: usize) -> Result<Vec<Row>> {
        let (device, clock, sum) = (self.device, self.clock, Sum::new(len));
        let (a, b, mut c) = (device.upload(&sum.a)?, device.upload(&sum.b)?, device.alloc(len)?);
        let mut rows = Vec::new();
        for name in self.kernels(Op::Add).into_iter().map(Kernel::name) {
            let mut row = vec![name.to_string(), grouped(len as u64)];
            let mut measure = || {
                c.fill(f32::NAN)?;
                let mut call = || device.enqueue_add(&a, &b, &mut c, &Options::new().kernel(name));
                let time = call().and_then(|_| clock(device, &mut call))?;
                let rate = (3 * size_of::<f32>() * len) as f64 / time.as_secs_f64() / 1e9;
                row.extend([milliseconds(time), format!("{rate:.0}")]);
                sum.check(name, &c.to_vec()?)
            };
            let outcome = measure();
            row.resize(4, String::new());
            row.push(self.verdict(name, outcome));
            rows.push(row);
        }
        Ok(rows)
    }

    /// Every kernel on plain data, and those that might be picked on hard data and at a smaller
    /// size. `None` is `auto`.
    fn products(&mut self, side: usize, smaller_side: usize) -> Result<Vec<Row>> {
        let all = self.kernels(Op::Matmul);
        let those = |wanted: fn(Kernel) -> bool| -> Vec<_> {
            all.iter().filter(|&&it| wanted(it)).map(|it| Some(it.name())).collect()
        };
        let with_auto = |named| [named, vec![None]].concat();
        let mut rows = self.on_one_input(side, UNIFORM, &with_auto(those(|_| true)))?;
        for input in HARD {
            rows.extend(self.on_one_input(side, input, &those(|it| !it.is_ordered()))?);
        }
        let full = with_auto(those(Kernel::is_full_gemm));
        rows.extend(self.on_one_input(smaller_side, UNIFORM, &full)?);
        Ok(rows)
    }

    fn on_one_input(
        &mut self,
        side: usize,
        input: Input,
        kernels: &[Option<&str>],
    ) -> Result<Vec<Row>> {
        let (device, clock, trial) = (self.device, self.clock, Trial::new(side, input));
        let (a, b) = (device.upload(&trial.a)?, device.upload(&trial.b)?);
        let (a, b) = (Matrix::new(&a, side, side), Matrix::new(&b, side, side));
        let (mut c, mut result) = (device.alloc(side * side)?, vec![0.0; side * side]);
        let mut rows = Vec::new();
        for kernel in kernels {
            let name = kernel.unwrap_or("auto");
            let options = kernel.map_or(Options::new(), |name| Options::new().kernel(name));
            let mut row = vec![name.to_owned(), input.name.to_owned(), format!("{side}³")];
            let mut measure = || {
                c.fill(f32::NAN)?;
                let mut call = |options: &Options| {
                    device.enqueue_gemm(1.0, a, b, 0.0, Matrix::new(&mut c, side, side), options)
                };
                let report = call(&options.check_fallback(true))?;
                if report.kernel != name {
                    row[0] += &format!(": {}", report.kernel);
                }
                if report.fell_back == Some(true) {
                    row[0] += ", fell back";
                }
                let time = clock(device, &mut || call(&options))?;
                c.copy_to_host(&mut result)?;
                let (Errors { norm, worst, bias }, is_right) = trial.judge(&result);
                row.extend([milliseconds(time), timing::teraflops(side, time)]);
                row.extend([format!("{norm:.1e}"), format!("{worst:.1}"), format!("{bias:+.1e}")]);
                let wrong = || format!("on {} data it is less accurate than FP32", input.name);
                is_right.then_some(()).ok_or_else(|| Failure::Failed(wrong()))
            };
            let outcome = measure();
            row.resize(PRODUCT_HEADINGS.len() - 1, String::new());
            row.push(self.verdict(name, outcome));
            rows.push(row);
        }
        Ok(rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, SimOptions};

    /// The simulator has no clock of its own.
    fn rows(device: &Device, clock: Clock) -> (Vec<Row>, usize) {
        let mut bench = Bench { device, clock, failures: Vec::new() };
        let rows = [bench.sums(100).unwrap(), bench.products(40, 8).unwrap()].concat();
        (rows, bench.failures.len())
    }

    #[test]
    fn every_kernel_that_the_card_has_gets_a_checked_row() {
        let device = Device::sim_with(SimOptions::new().card("A100").unwrap());
        let (rows, failures) = rows(&device, |_, _| Ok(Duration::from_millis(1)));
        assert_eq!(failures, 0, "{rows:#?}");
        for kernel in Kernel::all() {
            let is_listed = rows.iter().any(|row| row[0] == kernel.name());
            assert_eq!(is_listed, kernel.runs_on(&device), "{kernel:?}");
        }
    }

    #[test]
    fn a_failure_is_counted_and_the_report_goes_on() {
        let device = Device::sim_with(SimOptions::new().card("T4").unwrap());
        let (rows, failures) = rows(&device, |_, _| Err(Error::Unsupported("no clock".into())));
        assert!(failures == rows.len() && failures > 5);
        assert!(rows.iter().all(|row| row.last().unwrap() == "FAILED"));
    }
}
