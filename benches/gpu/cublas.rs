//! cuBLAS, loaded at run time, on Warpline's own stream and in its default FP32 mode.

use std::ffi::c_int;

use anyhow::{Result, ensure};
use cudarc::cublas::result;
use cudarc::cublas::sys::{self, cublasHandle_t, cublasOperation_t};
use warpline::{Device, DeviceArray};

use crate::compare::Doubles;
use crate::problem::Problem;

pub struct Cublas {
    handle: cublasHandle_t,
    /// Owns the stream.
    _device: Device,
}

/// Calls `$single` or `$batched` on live arrays of `$float`.
macro_rules! gemm {
    ($cublas:expr, $problem:expr, $arrays:expr, $float:ty, $single:ident, $batched:ident) => {{
        let (handle, problem, arrays) = ($cublas.handle, $problem, $arrays);
        ensure!(arrays.map(|x| x.len()) == problem.lens(), "the arrays do not fit the problem");
        let [a, b, c] = arrays.map(|x| x.address() as *mut $float);
        let [a_len, b_len, c_len] = problem.lens().map(|len| (len / problem.batch) as i64);
        let [m, n, k] = problem.sizes.map(c_int::try_from);
        let (m, n, k, batch) = (m?, n?, k?, c_int::try_from(problem.batch)?);
        let layout = |transposed, rows, columns| match transposed {
            true => (cublasOperation_t::CUBLAS_OP_T, rows),
            false => (cublasOperation_t::CUBLAS_OP_N, columns),
        };
        let (op_a, lda) = layout(problem.transposed[0], m, k);
        let (op_b, ldb) = layout(problem.transposed[1], k, n);
        // cuBLAS is column-major, and so sees Cᵀ = Bᵀ · Aᵀ.
        // SAFETY: the arrays have these sizes, and are freed only after the stream's work.
        Ok(unsafe {
            match batch {
                1 => result::$single(handle, op_b, op_a, n, m, k, &1.0, b, ldb, a, lda, &0.0, c, n),
                _ => result::$batched(
                    handle, op_b, op_a, n, m, k, &1.0, b, ldb, b_len, a, lda, a_len, &0.0, c, n,
                    c_len, batch,
                ),
            }
        }?)
    }};
}

impl Cublas {
    pub fn new(device: &Device) -> Result<Self> {
        ensure!(
            // SAFETY: loading cuBLAS runs only NVIDIA's initialisers.
            unsafe { sys::is_culib_present() },
            "the benchmarks need cuBLAS; put the folder of libcublas.so.13 or .12 on LD_LIBRARY_PATH"
        );
        let cublas = Self { handle: result::create_handle()?, _device: device.clone() };
        // SAFETY: the handle is live, and the stream outlives it.
        unsafe { result::set_stream(cublas.handle, device.raw_stream().cast())? };
        Ok(cublas)
    }

    pub fn version(&self) -> Result<String> {
        let mut number = 0;
        // SAFETY: the handle is live, and `number` is a place for one int.
        unsafe { sys::cublasGetVersion_v2(self.handle, &mut number).result()? };
        Ok(format!("{}.{}.{}", number / 10_000, number / 100 % 100, number % 100))
    }

    /// Queues `C = A · B`. For a batch it makes the call that `torch.bmm` does.
    pub fn sgemm(
        &self,
        problem: Problem,
        [a, b]: [&DeviceArray; 2],
        c: &mut DeviceArray,
    ) -> Result<()> {
        gemm!(self, problem, [a, b, c], f32, sgemm, sgemm_strided_batched)
    }

    /// The same in FP64.
    pub fn dgemm(&self, problem: Problem, [a, b]: [&Doubles; 2], c: &mut Doubles) -> Result<()> {
        gemm!(self, problem, [a, b, c], f64, dgemm, dgemm_strided_batched)
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        let _ = unsafe { result::destroy_handle(self.handle) };
    }
}
