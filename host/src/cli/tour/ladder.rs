//! The matmul ladder: one product on every rung.

use crate::cli::Result;
use crate::cli::progress::Progress;
use crate::cli::samples::Product;
use crate::cli::terminal::{grouped, milliseconds, paragraph, say, table};
use crate::cli::timing::{self, Call};
use crate::ops::catalog::rungs;
use crate::{Device, Error, Matrix, Op, Options, Report};

const SIMULATED_SIZE: usize = 128;
/// Enough to fill an H100.
const PREDICTED_SIZE: u64 = 2048;

/// On a GPU: each rung's speed.
pub(super) fn time(device: &Device) -> Result<()> {
    let size = timing::filling_side(device);
    let mut bottom = None;
    let headings = ["kernel", ">time", ">TFLOP/s", ">speed-up"];
    climb(device, size, &headings, |_, call| {
        let time = timing::time(device, call)?;
        let speed_up = bottom.get_or_insert(time).div_duration_f64(time);
        Ok(vec![milliseconds(time), timing::teraflops(size, time), format!("{speed_up:.1}×")])
    })?;
    paragraph("Each time is a whole call on data already on the GPU, by CUDA events.")
}

/// On the simulator: each rung's memory traffic and work, and its predicted time.
pub(super) fn count(device: &Device) -> Result<()> {
    let headings = [
        "simulated",
        ">sectors loaded",
        ">instructions",
        &format!(">predicted at {PREDICTED_SIZE}³"),
    ];
    climb(device, SIMULATED_SIZE, &headings, |report, _| {
        let totals = super::totals(report);
        let sectors = totals.global_load.sectors + totals.bulk_load.sectors;
        let time = super::predicted(report.kernel, &[PREDICTED_SIZE; 3])?;
        Ok(vec![grouped(sectors), grouped(totals.warp_instructions), time])
    })
}

/// Runs each rung once, has `measure` give its cells, checks its result, and prints the table.
fn climb(
    device: &Device,
    size: usize,
    headings: &[&str],
    mut measure: impl FnMut(&Report, Call) -> crate::Result<Vec<String>>,
) -> Result<()> {
    say!("5. The matmul ladder at {size}×{size}×{size}\n")?;
    let progress = Progress::start("climbing the ladder");
    let product = Product::new([size; 3]);
    let (a, b) = (device.upload(&product.a)?, device.upload(&product.b)?);
    let (a, b) = (Matrix::new(&a, size, size), Matrix::new(&b, size, size));
    let (mut c, mut result) = (device.alloc(size * size)?, vec![0.0; size * size]);
    let rungs: Vec<_> = rungs().filter(|kernel| kernel.op == Op::Matmul).collect();
    let (mut rows, mut skipped) = (Vec::new(), Vec::new());
    for (climbed, kernel) in rungs.iter().enumerate() {
        progress.set(climbed as f64 / rungs.len() as f64);
        c.fill(f32::NAN)?;
        let options = Options::new().kernel(kernel.name);
        let mut call =
            || device.enqueue_gemm(1.0, a, b, 0.0, Matrix::new(&mut c, size, size), &options);
        let cells = match call() {
            Err(Error::Unsupported(reason)) => {
                skipped.push(reason);
                continue;
            }
            first => measure(&first?, &mut call)?,
        };
        c.copy_to_host(&mut result)?;
        product.check(kernel.name, &result)?;
        rows.push([vec![kernel.name.into()], cells, vec![kernel.teaches.into()]].concat());
    }
    drop(progress);
    say!("{}\n", table(&[headings, &["what it adds"]].concat(), rows))?;
    paragraph(
        "Unlike an add, a product uses each value many times, so a kernel gains by fetching it \
         fewer times. Some rungs are built for other shapes than this one: `warpline choose \
         MxNxK` says which suits yours.",
    )?;
    skipped.iter().try_for_each(|reason| paragraph(format_args!("Left out: {reason}.")))
}
