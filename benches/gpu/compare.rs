//! The host's side of compare.ptx: FP64 arrays, and a result's error against one.

use anyhow::{Result, ensure};
use benches::Error;
use warpline::{Arg, Device, DeviceArray, Function, Geometry};

const THREADS: usize = 256;
/// What each thread of `tally` writes.
const TALLIES: usize = 5;
const MOST_THREADS: usize = 512 * THREADS;

pub type Doubles = DeviceArray<f64>;

/// What a result is measured against.
pub struct Reference {
    pub exact: Doubles,
    /// Σ|a||b| for each element: the size of the terms whose roundings make its error.
    pub scale: Doubles,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Values,
    Magnitudes,
}

pub struct Comparer {
    device: Device,
    widen: Function,
    tally: Function,
}

impl Comparer {
    pub fn new(device: &Device) -> Result<Self> {
        let module = device.load_ptx(include_str!("compare.ptx"))?;
        let (widen, tally) = (module.function("widen")?, module.function("tally")?);
        Ok(Self { device: device.clone(), widen, tally })
    }

    pub fn widen(&self, from: &DeviceArray, keep: Keep) -> Result<Doubles> {
        let mut to: Doubles = self.device.alloc_of(from.len())?;
        let arguments = [
            Arg::pointer(from),
            Arg::pointer_mut(&mut to),
            Arg::from(from.len() as u64),
            Arg::from(u32::from(keep == Keep::Magnitudes)),
        ];
        // SAFETY: both arrays hold this many elements, and each has one writer.
        unsafe { self.widen.launch(geometry(from.len()), &arguments)? };
        Ok(to)
    }

    /// The error of every element of `result`.
    pub fn error(
        &self,
        result: &DeviceArray,
        Reference { exact, scale }: &Reference,
    ) -> Result<Error> {
        let len = result.len();
        ensure!(exact.len() == len && scale.len() == len, "the reference has another length");
        let mut tallies: Doubles = self.device.alloc_of(TALLIES * threads_for(len))?;
        let arguments = [
            Arg::pointer(result),
            Arg::pointer(exact),
            Arg::pointer(scale),
            Arg::from(len as u64),
            Arg::pointer_mut(&mut tallies),
        ];
        // SAFETY: the inputs hold `len` elements, and each thread writes its own tallies.
        unsafe { self.tally.launch(geometry(len), &arguments)? };

        let tallies = tallies.to_vec()?;
        let column = |index: usize| tallies.iter().copied().skip(index).step_by(TALLIES);
        let (errors, norm): (f64, f64) = (column(0).sum(), column(1).sum());
        Ok(Error {
            norm: (errors / norm.max(f64::MIN_POSITIVE)).sqrt(),
            worst: column(2).fold(0.0, f64::max) / f64::from(f32::EPSILON),
            bias: column(3).sum::<f64>() / norm.max(f64::MIN_POSITIVE),
            misplaced: column(4).sum::<f64>() as u64,
        })
    }
}

fn threads_for(len: usize) -> usize {
    len.clamp(1, MOST_THREADS).next_multiple_of(THREADS)
}

fn geometry(len: usize) -> Geometry {
    Geometry::covering(threads_for(len), THREADS as u32)
}
