//! What every comparison shares: the device, the peers, and random data.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use benches::Work;
use cudarc::driver::result::{ctx, device};
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
use warpline::{Device, DeviceArray};

use crate::compare::{Comparer, Doubles, Keep, Reference};
use crate::cublas::Cublas;
use crate::inputs::{Input, Made, Operand, uniform};
use crate::nvcc::Nvcc;
use crate::problem::Problem;
use crate::timing::Timer;

/// Uniform data repeats with this period. It is prime, so no two rows of an operand are alike.
const PERIOD: usize = (1 << 24) - 3;

pub struct Gpu {
    pub device: Device,
    pub cublas: Rc<Cublas>,
    pub nvcc: Rc<Nvcc>,
    pub comparer: Comparer,
    pub timer: Rc<Timer>,
    made: Made,
    l2_bytes: usize,
    /// One period for each operand.
    noise: [DeviceArray; 2],
    latest_product: RefCell<Option<Rc<Product>>>,
}

/// A problem's operands on the GPU, and its result in FP64.
pub struct Product {
    pub problem: Problem,
    pub a: DeviceArray,
    pub b: DeviceArray,
    pub reference: Reference,
}

impl Product {
    pub fn new(gpu: &Gpu, problem: Problem, [a, b]: [DeviceArray; 2]) -> Result<Rc<Self>> {
        let in_fp64 = |keep| -> Result<Doubles> {
            let (a, b) = (gpu.comparer.widen(&a, keep)?, gpu.comparer.widen(&b, keep)?);
            let mut c = gpu.device.alloc_of(problem.lens()[2])?;
            gpu.cublas.dgemm(problem, [&a, &b], &mut c)?;
            gpu.device.wait()?;
            Ok(c)
        };
        let reference =
            Reference { exact: in_fp64(Keep::Values)?, scale: in_fp64(Keep::Magnitudes)? };
        Ok(Rc::new(Self { problem, a, b, reference }))
    }
}

impl Gpu {
    pub fn new(device: Device) -> Result<Self> {
        // SAFETY: `device` keeps its context alive for as long as this thread uses CUDA.
        let l2_bytes = unsafe {
            ctx::set_current(device.raw_context().cast())?;
            device::get_attribute(device::get(0)?, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?
        };
        let noise = |operand| device.upload(&uniform(PERIOD, operand));
        Ok(Self {
            cublas: Rc::new(Cublas::new(&device)?),
            nvcc: Rc::new(Nvcc::new(&device)?),
            comparer: Comparer::new(&device)?,
            timer: Rc::new(Timer::new(&device)?),
            made: Made::default(),
            l2_bytes: l2_bytes.try_into()?,
            noise: [noise(Operand::A)?, noise(Operand::B)?],
            latest_product: RefCell::default(),
            device,
        })
    }

    /// `len` values uniform in ±1, made by copies on the device.
    pub fn uniform(&self, len: usize, operand: Operand) -> Result<DeviceArray> {
        let mut array = self.device.alloc(len)?;
        for start in (0..len).step_by(PERIOD) {
            let count = PERIOD.min(len - start);
            let noise = self.noise[operand as usize].slice(..count)?;
            array.slice_mut(start..start + count)?.copy_from(noise)?;
        }
        Ok(array)
    }

    /// An output in which any element left unwritten fails the check.
    pub fn output(&self, len: usize) -> Result<DeviceArray> {
        let mut array = self.device.alloc(len)?;
        array.fill(f32::NAN)?;
        Ok(array)
    }

    /// A and B on the device.
    pub fn operands(&self, problem: Problem) -> Result<[DeviceArray; 2]> {
        let ([m, _, k], [a, b, _]) = (problem.sizes, problem.lens());
        if let Input::Listed(list, index) = problem.input {
            let (a, b) = &self.made.of(list, problem.sizes)[index];
            return Ok([self.device.upload(a)?, self.device.upload(b)?]);
        }
        let mut a = self.uniform(a, Operand::A)?;
        if problem.input == Input::OneBadMatrix {
            let first = problem.batch / 2 * m * k;
            a.slice_mut(first..first + m * k)?.fill(f32::INFINITY)?;
        }
        Ok([a, self.uniform(b, Operand::B)?])
    }

    /// The operands and reference of `problem`, which comparisons in a row then share.
    pub fn product(&self, problem: Problem) -> Result<Rc<Product>> {
        let latest = self.latest_product.take().filter(|product| product.problem == problem);
        let product = match latest {
            Some(product) => product,
            None => Product::new(self, problem, self.operands(problem)?)?,
        };
        self.latest_product.replace(Some(product.clone()));
        Ok(product)
    }

    pub fn fits_l2(&self, work: Work) -> bool {
        let elements = match work {
            Work::Matmul([m, n, k]) => m * k + k * n + m * n,
            Work::Batch(batch, [m, n, k]) => batch * (m * k + k * n + m * n),
            Work::Add(len) => 3 * len,
            Work::Call => return false,
        };
        elements * size_of::<f32>() <= self.l2_bytes
    }
}
