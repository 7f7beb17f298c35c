//! What one operation for 12 bytes means.

use std::time::{Duration, Instant};

use crate::cli::Result;
use crate::cli::samples::Sum;
use crate::cli::terminal::{bytes, grouped, milliseconds, paragraph, say, table};
use crate::ops::catalog::rungs;
use crate::{Device, Op, Options};

/// Two floats read and one written.
const BYTES_AN_ELEMENT: usize = 3 * size_of::<f32>();
/// Several times any GPU's cache.
const TIMED_LEN: usize = 1 << 25;
const SIMULATED_LEN: usize = 1 << 16;
const PLAIN_PHASES: [&str; 4] = ["allocate", "copy in", "kernel", "copy out"];

fn heading(len: usize) -> Result<()> {
    let traffic = bytes((len * BYTES_AN_ELEMENT) as u64);
    say!("4. A large add: {} elements, {traffic} of traffic\n", grouped(len as u64))
}

/// On a GPU: the plain sequence by phase, beside the streamed call and a CPU loop.
pub(super) fn time(device: &Device) -> Result<()> {
    let len = TIMED_LEN.min(device.free_memory()? as usize / (2 * BYTES_AN_ELEMENT)).max(1);
    heading(len)?;
    let sum = Sum::new(len);
    let plain_add = || checked(&sum, "the plain add", |c| plain(device, &sum, c));
    let one_call = |device: &Device, who| {
        checked(&sum, who, |c| Ok(timed(|| device.add_into(&sum.a, &sum.b, c, &Options::new()))?.1))
    };
    let streamed_add = || one_call(device, "the streamed add");
    // The first runs load the kernel and pin the buffers.
    let phases = plain_add().and_then(|_| plain_add())?;
    let streamed = streamed_add().and_then(|_| streamed_add())?;
    let cpu = one_call(&Device::cpu(), "the CPU loop")?;

    let rate = |time: Duration| (len * BYTES_AN_ELEMENT) as f64 / time.as_secs_f64() / 1e9;
    let total: Duration = phases.iter().sum();
    let mut rows: Vec<_> = (PLAIN_PHASES.iter().zip(phases))
        .map(|(&phase, time)| vec![phase.to_owned(), milliseconds(time)])
        .collect();
    let whole = [total, streamed, cpu];
    rows.push([vec!["total".into()], whole.map(milliseconds).into()].concat());
    rows.push(
        [vec!["GB/s".into()], whole.map(|time| format!("{:.1}", rate(time))).into()].concat(),
    );
    say!("{}\n", table(&["", ">GPU, plain", ">GPU, streamed", ">sequential CPU loop"], rows))?;

    let [_, copy_in, kernel, copy_out] = phases;
    paragraph(format_args!(
        "An add does one operation for {BYTES_AN_ELEMENT} bytes, so memory sets its speed. The \
         kernel moves {:.0} GB/s, yet that is only {:.0} GFLOP/s, and the copies take {:.0} times \
         as long. Streaming chunks through pinned buffers overlaps the copies, at {:.1} times the \
         plain speed. Best of all is to keep arrays on the GPU between calls.",
        rate(kernel),
        rate(kernel) / BYTES_AN_ELEMENT as f64,
        (copy_in + copy_out).div_duration_f64(kernel),
        total.div_duration_f64(streamed),
    ))?;
    if cfg!(debug_assertions) {
        paragraph(
            "This is a debug build, which slows the CPU loop. Use `--release` to be fair to it.",
        )?;
    }
    Ok(())
}

/// Has `add` fill an output, and checks it.
fn checked<T>(sum: &Sum, who: &str, add: impl FnOnce(&mut [f32]) -> Result<T>) -> Result<T> {
    // Written now, so that no page faults are timed.
    let mut c = sum.a.clone();
    let outcome = add(&mut c)?;
    sum.check(who, &c).map(|()| outcome)
}

/// The time of each of [`PLAIN_PHASES`].
fn plain(device: &Device, sum: &Sum, out: &mut [f32]) -> Result<[Duration; 4]> {
    let alloc = || device.alloc(out.len());
    let ((mut a, mut b, mut c), allocate) = timed(|| Ok((alloc()?, alloc()?, alloc()?)))?;
    let ((), copy_in) = timed(|| a.copy_from_host(&sum.a).and_then(|()| b.copy_from_host(&sum.b)))?;
    let kernel = device.time(|| device.enqueue_add(&a, &b, &mut c, &Options::new()).map(drop))?;
    let ((), copy_out) = timed(|| c.copy_to_host(out))?;
    Ok([allocate, copy_in, kernel, copy_out])
}

fn timed<T>(work: impl FnOnce() -> crate::Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

/// On the simulator: the traffic of each add kernel.
pub(super) fn count(device: &Device) -> Result<()> {
    heading(SIMULATED_LEN)?;
    let sum = Sum::new(SIMULATED_LEN);
    let mut rows = Vec::new();
    for kernel in rungs().filter(|kernel| kernel.op == Op::Add) {
        let options = Options::new().kernel(kernel.name);
        let report =
            checked(&sum, kernel.name, |c| Ok(device.add_into(&sum.a, &sum.b, c, &options)?))?;
        let sim::Counters { global_load: load, global_store: store, flops, .. } =
            super::totals(&report);
        let counts = [
            load.requests + store.requests,
            load.sectors + store.sectors,
            load.bytes + store.bytes,
            flops,
        ];
        rows.push([vec![kernel.name.into()], counts.map(grouped).into()].concat());
    }
    say!("{}\n", table(&["simulated", ">requests", ">sectors", ">bytes", ">operations"], rows))?;
    paragraph(format_args!(
        "An add does one operation for {BYTES_AN_ELEMENT} bytes, so memory sets its speed. A \
         request is one access by a warp of 32 threads, and a sector is the 32 bytes that memory \
         delivers at once. Wide accesses move the same sectors in fewer requests. On a GPU this \
         step times each phase (allocate, copy in, kernel, copy out) beside the streamed call and \
         a sequential CPU loop."
    ))
}
