//! `c = a + b`, on host slices and on device arrays.

use super::algorithms::Add;
use crate::array::host_zeros;
use crate::device::{Backend, gpu, too_little_memory};
use crate::error::invalid;
use crate::launch::steps;
use crate::ops::Problem;
use crate::{Choice, Device, DeviceSlice, DeviceSliceMut, Options, Report, Result};

impl Device {
    /// The sum of two host slices of one length.
    ///
    /// ```
    /// # fn main() -> warpline::Result<()> {
    /// let sum = warpline::Device::auto()?.add(&[1.0, 2.0], &[10.0, 20.0])?;
    /// assert_eq!(sum, [11.0, 22.0]);
    /// # Ok(()) }
    /// ```
    pub fn add(&self, a: &[f32], b: &[f32]) -> Result<Vec<f32>> {
        let mut c = host_zeros(a.len())?;
        self.add_into(a, b, &mut c, &Options::new()).map(|_| c)
    }

    /// `c = a + b` on host slices of one length. On a GPU they are streamed through a few
    /// megabytes of its memory, with copies and kernels overlapped.
    pub fn add_into(
        &self,
        a: &[f32],
        b: &[f32],
        c: &mut [f32],
        options: &Options<'_>,
    ) -> Result<Report> {
        self.add_on_host(Some(a), b, c, options)
    }

    /// As [`add_into`](Self::add_into), for `c += b`.
    pub fn add_assign(&self, c: &mut [f32], b: &[f32], options: &Options<'_>) -> Result<Report> {
        self.add_on_host(None, b, c, options)
    }

    /// Without an `a`, adds to `c`.
    fn add_on_host(
        &self,
        a: Option<&[f32]>,
        b: &[f32],
        c: &mut [f32],
        options: &Options<'_>,
    ) -> Result<Report> {
        check_lengths(a.unwrap_or(c).len(), b.len(), c.len())?;
        let cap = options.memory_cap.unwrap_or(u64::MAX);
        if let Backend::Cpu = self.backend() {
            return on_cpu(a, b, c, options);
        }
        let mut report = Report::of(self.choose_add(0, options)?.kernel, options);
        match self.backend() {
            _ if c.is_empty() => {}
            Backend::Gpu(gpu) if cap >= gpu::LANE_BYTES => {
                gpu.stream_pairs(a, b, c, cap, |on, [a, b], len| {
                    Add { a, b, c: a, len }.run(on, options).map(drop)
                })?
            }
            _ => self.add_in_parts(a, b, c, options, &mut report)?,
        }
        Ok(report)
    }

    /// Queues `c = a + b` on device arrays, or views, of one length.
    pub fn enqueue_add<'a>(
        &self,
        a: impl Into<DeviceSlice<'a>>,
        b: impl Into<DeviceSlice<'a>>,
        c: impl Into<DeviceSliceMut<'a>>,
        options: &Options<'_>,
    ) -> Result<Report> {
        self.add_views(Some(a.into()), b.into(), c.into(), options)
    }

    /// Queues `c += b` on device arrays, or views, of one length.
    pub fn enqueue_add_assign<'a>(
        &self,
        c: impl Into<DeviceSliceMut<'a>>,
        b: impl Into<DeviceSlice<'a>>,
        options: &Options<'_>,
    ) -> Result<Report> {
        self.add_views(None, b.into(), c.into(), options)
    }

    /// What an add of `len` floats would run, and why.
    pub fn choose_add(&self, len: usize, options: &Options<'_>) -> Result<Choice> {
        let Some(hardware) = self.hardware() else { return choose_on_cpu(options) };
        // Every launch but the last is alike, and the first tells all.
        let add = Add { a: 0, b: 0, c: 0, len: len.clamp(1, 1 << 30) as u64 };
        let (kernel, launches) = add.plan(&options.request()?, hardware)?;
        let reason = match options.kernel {
            Some(_) => "it was asked for by name",
            None => "add is bound by memory, which wide accesses use best",
        };
        let settings = format!("{} threads a block", launches[0].block[0]);
        Ok(Choice { kernel, reason, settings, scratch_bytes: 0 })
    }

    /// Without an `a`, adds to `c`.
    fn add_views(
        &self,
        a: Option<DeviceSlice<'_>>,
        b: DeviceSlice<'_>,
        c: DeviceSliceMut<'_>,
        options: &Options<'_>,
    ) -> Result<Report> {
        let first = a.unwrap_or((&c).into());
        self.check_owns(&[("c", (&c).into()), ("a", first), ("b", b)])?;
        check_lengths(first.len(), b.len(), c.len())?;
        if let Backend::Cpu = self.backend() {
            return on_cpu(a.map(DeviceSlice::host), b.host(), c.host(), options);
        }
        let len = c.len() as u64;
        let add = Add { a: first.address(), b: b.address(), c: c.address(), len };
        self.with_executor(|on| add.run(on, options))
    }

    /// The plain sequence, on as much at a time as the device and the cap allow.
    fn add_in_parts(
        &self,
        a: Option<&[f32]>,
        b: &[f32],
        c: &mut [f32],
        options: &Options<'_>,
        report: &mut Report,
    ) -> Result<()> {
        const BYTES_AN_ELEMENT: u64 = 12;
        let budget = self.memory_budget(options)?;
        let part_len = c.len().min((budget / BYTES_AN_ELEMENT) as usize);
        if part_len == 0 {
            return Err(too_little_memory(BYTES_AN_ELEMENT, budget));
        }
        let alloc = |label| self.alloc_labelled(label, part_len);
        let (mut a_part, mut b_part, mut c_part) = (alloc("a")?, alloc("b")?, alloc("c")?);
        let total = c.len() as f64;
        for part in steps(c.len(), part_len) {
            let len = part.len();
            let progress = |done| options.tell((part.start as f64 + done * len as f64) / total);
            let options = options.progress(&progress);
            a_part.slice_mut(..len)?.copy_from_host(&a.unwrap_or(c)[part.clone()])?;
            b_part.slice_mut(..len)?.copy_from_host(&b[part.clone()])?;
            let (a, b) = (a_part.slice(..len)?, b_part.slice(..len)?);
            report.absorb(self.enqueue_add(a, b, c_part.slice_mut(..len)?, &options)?);
            c_part.slice(..len)?.copy_to_host(&mut c[part.clone()])?;
            progress(1.0);
        }
        Ok(())
    }
}

fn check_lengths(a: usize, b: usize, c: usize) -> Result<()> {
    if a != b {
        Err(invalid!("cannot add {a} floats to {b}: the lengths must be equal"))
    } else if c != a {
        Err(invalid!("the sum has {a} floats, but its output has {c}"))
    } else {
        Ok(())
    }
}

fn choose_on_cpu(options: &Options<'_>) -> Result<Choice> {
    Choice::on_cpu("cpu-loop", "one element at a time", options)
}

/// `c = a + b`, or `c += b` without an `a`.
fn on_cpu(a: Option<&[f32]>, b: &[f32], c: &mut [f32], options: &Options<'_>) -> Result<Report> {
    let report = Report::of(choose_on_cpu(options)?.kernel, options);
    match a {
        Some(a) => c.iter_mut().zip(a).zip(b).for_each(|((c, a), b)| *c = a + b),
        None => c.iter_mut().zip(b).for_each(|(c, b)| *c += b),
    }
    Ok(report)
}
