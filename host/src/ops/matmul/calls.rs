//! `C = alpha · A · B + beta · C + bias`, on host slices and on device arrays.

use super::cpu;
use super::problem::Gemm;
use super::product::{Operands, Product};
use crate::array::host_zeros;
use crate::device::Backend;
use crate::ops::Problem;
use crate::{Choice, Device, DeviceSlice, DeviceSliceMut, Matrix, Options, Report, Result};

impl Device {
    /// The product of two matrices in host memory, row-major. Those of a
    /// [batch](Matrix::batch) follow one another.
    ///
    /// ```
    /// # use warpline::{Device, Matrix};
    /// # fn main() -> warpline::Result<()> {
    /// let a = Matrix::new(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 2, 3);
    /// let b = Matrix::new(&[1.0, 10.0, 100.0], 3, 1);
    /// assert_eq!(Device::auto()?.matmul(a, b)?, [321.0, 654.0]);
    /// # Ok(()) }
    /// ```
    pub fn matmul(
        &self,
        a: Matrix<impl AsRef<[f32]>>,
        b: Matrix<impl AsRef<[f32]>>,
    ) -> Result<Vec<f32>> {
        let Product([.., layout]) = Product::of(a.layout, b.layout)?;
        let mut c = host_zeros(layout.len())?;
        self.gemm(1.0, a, b, 0.0, Matrix { data: &mut c, layout }, &Options::new()).map(|_| c)
    }

    /// `C = alpha · A · B + beta · C` in host memory, in panels if the device cannot hold it all.
    ///
    /// As in BLAS, beta = 0 never reads C, alpha = 0 never reads A or B, and nothing outside C's
    /// window is written.
    pub fn gemm(
        &self,
        alpha: f32,
        a: Matrix<impl AsRef<[f32]>>,
        b: Matrix<impl AsRef<[f32]>>,
        beta: f32,
        c: Matrix<impl AsMut<[f32]>>,
        options: &Options<'_>,
    ) -> Result<Report> {
        self.gemm_on_host([alpha, beta], a, b, c, None, options)
    }

    /// As [`gemm`](Self::gemm), and adds `bias[j]` to column `j` of each matrix as C is written.
    #[allow(clippy::too_many_arguments)]
    pub fn gemm_with_bias(
        &self,
        alpha: f32,
        a: Matrix<impl AsRef<[f32]>>,
        b: Matrix<impl AsRef<[f32]>>,
        beta: f32,
        c: Matrix<impl AsMut<[f32]>>,
        bias: impl AsRef<[f32]>,
        options: &Options<'_>,
    ) -> Result<Report> {
        self.gemm_on_host([alpha, beta], a, b, c, Some(bias.as_ref()), options)
    }

    fn gemm_on_host(
        &self,
        scalars: [f32; 2],
        a: Matrix<impl AsRef<[f32]>>,
        b: Matrix<impl AsRef<[f32]>>,
        mut c: Matrix<impl AsMut<[f32]>>,
        bias: Option<&[f32]>,
        options: &Options<'_>,
    ) -> Result<Report> {
        let a = Matrix { data: a.data.as_ref(), layout: a.layout };
        let b = Matrix { data: b.data.as_ref(), layout: b.layout };
        let c = Matrix { data: c.data.as_mut(), layout: c.layout };
        let operands = Operands::new(scalars, [a, b], c, bias)?;
        match self.backend() {
            Backend::Cpu => cpu::gemm(operands, options),
            _ => self.gemm_in_panels(operands, options),
        }
    }

    /// Queues [`gemm`](Self::gemm) on device arrays, or views of them.
    pub fn enqueue_gemm<'a>(
        &self,
        alpha: f32,
        a: Matrix<impl Into<DeviceSlice<'a>>>,
        b: Matrix<impl Into<DeviceSlice<'a>>>,
        beta: f32,
        c: Matrix<impl Into<DeviceSliceMut<'a>>>,
        options: &Options<'_>,
    ) -> Result<Report> {
        let inputs = [a.map(Into::into), b.map(Into::into)];
        self.gemm_on_arrays([alpha, beta], inputs, c.map(Into::into), None, options)
    }

    /// Queues [`gemm_with_bias`](Self::gemm_with_bias) on device arrays, or views of them.
    #[allow(clippy::too_many_arguments)]
    pub fn enqueue_gemm_with_bias<'a>(
        &self,
        alpha: f32,
        a: Matrix<impl Into<DeviceSlice<'a>>>,
        b: Matrix<impl Into<DeviceSlice<'a>>>,
        beta: f32,
        c: Matrix<impl Into<DeviceSliceMut<'a>>>,
        bias: impl Into<DeviceSlice<'a>>,
        options: &Options<'_>,
    ) -> Result<Report> {
        let inputs = [a.map(Into::into), b.map(Into::into)];
        self.gemm_on_arrays([alpha, beta], inputs, c.map(Into::into), Some(bias.into()), options)
    }

    fn gemm_on_arrays(
        &self,
        scalars: [f32; 2],
        inputs @ [a, b]: [Matrix<DeviceSlice<'_>>; 2],
        c: Matrix<DeviceSliceMut<'_>>,
        bias: Option<DeviceSlice<'_>>,
        options: &Options<'_>,
    ) -> Result<Report> {
        let views = [("A", a.data), ("B", b.data), ("C", (&c.data).into())];
        self.check_owns(&views)?;
        self.check_owns(bias.map(|bias| ("the bias", bias)).as_slice())?;
        if let Backend::Cpu = self.backend() {
            let inputs = inputs.map(|input| input.map(DeviceSlice::host));
            let (c, bias) = (c.map(DeviceSliceMut::host), bias.map(DeviceSlice::host));
            return cpu::gemm(Operands::new(scalars, inputs, c, bias)?, options);
        }
        let gemm = Product::new([a.layout, b.layout, c.layout])?
            .fitting(views.map(|(_, view)| view.len()), bias.map(|bias| bias.len()))?
            .at(views.map(|(_, view)| view.address()), bias.map(|bias| bias.address()), scalars);
        self.with_executor(|on| gemm.run(on, options))
    }

    /// What `A · B` would run, and why, if the operands start at aligned addresses. Only their
    /// layouts matter, so their data may be `()`.
    ///
    /// ```
    /// # use warpline::{Device, Matrix, Options};
    /// # fn main() -> warpline::Result<()> {
    /// let square = Matrix::new((), 4096, 4096);
    /// let choice = Device::sim().choose_matmul(square, square, &Options::new())?;
    /// println!("{}, because {}", choice.kernel, choice.reason);
    /// # Ok(()) }
    /// ```
    pub fn choose_matmul<A, B>(
        &self,
        a: Matrix<A>,
        b: Matrix<B>,
        options: &Options<'_>,
    ) -> Result<Choice> {
        self.choose_gemm(&Product::of(a.layout, b.layout)?.at([0; 3], None, [1.0, 0.0]), options)
    }

    pub(crate) fn choose_gemm(&self, gemm: &Gemm, options: &Options<'_>) -> Result<Choice> {
        match self.hardware() {
            Some(hardware) => Ok(gemm.plan(&options.request()?, hardware)?.choice()),
            None => cpu::choose(options),
        }
    }
}
