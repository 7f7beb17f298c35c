//! How threads find their elements.

use std::ffi::{c_int, c_void};

use crate::cli::Result;
use crate::cli::samples::check_exact;
use crate::cli::terminal::{paragraph, say, table};
use crate::ops::add::algorithms::{self, Add};
use crate::{Device, DeviceArray, Options};

/// `a[i] = i` and `b[i] = 10i` on the device, and their sum on the host.
fn operands(device: &Device, len: u32) -> Result<(DeviceArray, DeviceArray, Vec<f32>)> {
    let multiples = |factor: u32| (0..len).map(|i| (factor * i) as f32).collect::<Vec<_>>();
    Ok((device.upload(&multiples(1))?, device.upload(&multiples(10))?, multiples(11)))
}

pub(super) fn sixteen_elements(device: &Device) -> Result<()> {
    const LEN: u32 = 16;
    const BLOCK: u32 = 4;
    const SPEAKERS: u32 = 8;
    say!("2. {LEN} elements on {} blocks of {BLOCK} threads\n", LEN / BLOCK)?;
    paragraph(format_args!(
        "With a[i] = i and b[i] = 10i, each thread adds the one element at its own index, \
         i = block × {BLOCK} + thread. The first {SPEAKERS} print from the device, and blocks may run in any order:"
    ))?;
    let (a, b, expected) = operands(device, LEN)?;
    let c = device.alloc(a.len())?;
    let add = Add { a: a.address(), b: b.address(), c: c.address(), len: LEN.into() };
    let plan = ("add-element", vec![algorithms::traced(&add, BLOCK, SPEAKERS)]);
    let report = device.with_executor(|on| on.execute(&plan, &Options::new()))?;
    device.wait()?;
    flush_driver_output();
    let launches = report.iter().flat_map(|report| &report.simulated);
    for line in launches.flat_map(|launch| launch.report.output.lines()) {
        say!("{line}")?;
    }
    let c = c.to_vec()?;
    check_exact("the first add", &c, &expected)?;
    say!("\n  c = {}\n", c.iter().map(f32::to_string).collect::<Vec<_>>().join(" "))
}

/// The driver prints a kernel's lines through C's `stdout`, whose buffer is not Rust's.
fn flush_driver_output() {
    unsafe extern "C" {
        fn fflush(stream: *mut c_void) -> c_int;
    }
    // SAFETY: a null stream asks C to flush every stream.
    unsafe { fflush(std::ptr::null_mut()) };
}

pub(super) fn idle_threads(device: &Device) -> Result<()> {
    const LEN: u32 = 1000;
    const BLOCK: u32 = 256;
    const BLOCKS: u32 = LEN.div_ceil(BLOCK);
    const THREADS: u32 = BLOCKS * BLOCK;
    const UNTOUCHED: f32 = -1.0;
    say!("3. n = {LEN} on {BLOCKS} blocks of {BLOCK} threads\n")?;
    let (a, b, mut expected) = operands(device, LEN)?;
    let mut c = device.upload(&[UNTOUCHED; THREADS as usize])?;
    let options = Options::new().kernel("add-element").block(BLOCK, 1);
    device.enqueue_add(&a, &b, c.slice_mut(..a.len())?, &options)?;
    expected.resize(c.len(), UNTOUCHED);
    let c = c.to_vec()?;
    check_exact("add-element", &c, &expected)?;

    let rows = c.chunks(BLOCK as usize).zip(0..).map(|(written, block)| {
        let idle = written.iter().filter(|&&value| value == UNTOUCHED).count();
        let indices = format!("{} to {}", block * BLOCK, (block + 1) * BLOCK - 1);
        vec![block.to_string(), indices, (written.len() - idle).to_string(), idle.to_string()]
    });
    say!("{}\n", table(&[">block", ">indices", ">working", ">idle"], rows))?;
    paragraph(format_args!(
        "Blocks come whole, so the grid rounds up to {THREADS} threads. The guard `if i < n` \
         leaves {} idle threads, and the memory past the end of c stays untouched.",
        THREADS - LEN
    ))
}
