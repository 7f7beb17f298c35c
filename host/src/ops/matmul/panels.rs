//! A product in host memory, taken through a device in panels that fit its memory.

use super::problem::Gemm;
use super::product::{Operands, Product};
use crate::array::host_zeros;
use crate::device::{Backend, too_little_memory};
use crate::launch::steps;
use crate::matrix::Layout;
use crate::ops::Problem;
use crate::{Device, DeviceArray, Matrix, Options, Precision, Report, Result};

/// Each cut of k rounds the output once more, so k is never cut finer than half of this.
const LONGEST_UNCUT_K: usize = 8192;
/// Up to this many floats, pinned buffers gain nothing over a plain copy.
const SHORT_COPY: usize = 1 << 16;

/// A panel's m, n and k, and how many matrices of the batch it holds.
type Size = [usize; 4];

/// What decides the memory that a panel takes.
#[derive(Clone, Copy)]
struct Panels {
    whole: Product,
    scalars: [f32; 2],
    has_bias: bool,
}

impl Device {
    pub(crate) fn gemm_in_panels(
        &self,
        operands: Operands<'_>,
        options: &Options<'_>,
    ) -> Result<Report> {
        let whole = operands.product();
        let Operands { scalars: scalars @ [alpha, beta], a, b, mut c, bias } = operands;
        let panels = Panels { whole, scalars, has_bias: bias.is_some() };
        let [m, n, k, batch] = whole.sizes();
        if whole.is_empty() {
            let choice = self.choose_gemm(&panels.unplaced(whole), options)?;
            return Ok(Report::of(choice.kernel, options));
        }
        let k = if alpha == 0.0 { 0 } else { k };
        let budget = self.memory_budget(options)?;
        let (size, wanted) = self.panel_size(panels, [m, n, k, batch], budget, options)?;
        let [a_len, b_len, c_len, bias_len] = panels.lens(size);
        let mut a_panel = self.alloc_labelled("A", a_len)?;
        let mut b_panel = self.alloc_labelled("B", b_len)?;
        let mut c_panel = self.alloc_labelled("C", c_len)?;
        let mut bias_panel = self.alloc_labelled("the bias", bias_len)?;
        let addresses = [&a_panel, &b_panel, &c_panel].map(DeviceArray::address);
        // Without a cap, the device itself says whether scratch can be had.
        let spare = |_| budget - panels.bytes(size);
        let mut options = *options;
        options.memory_cap = options.memory_cap.map(spare);

        let blocks = steps(batch, size[3])
            .flat_map(|matrices| steps(m, size[0]).map(move |rows| (matrices.clone(), rows)))
            .flat_map(|band| steps(n, size[1]).map(move |cols| (band.clone(), cols)));
        // With k = 0 there is still one pass, which scales C.
        let depths = || steps(k.max(1), size[2].max(1)).map(|depth| depth.start..depth.end.min(k));
        let block_count = batch.div_ceil(size[3]) * m.div_ceil(size[0]) * n.div_ceil(size[1]);
        let (passes, mut passes_done) = (block_count as f64 * depths().len() as f64, 0.0);
        let [mut a_held, mut b_held, mut bias_held] = [None; 3];
        let mut report: Option<Report> = None;
        for ((matrices, rows), cols) in blocks {
            let [a, b] = [a, b].map(|input| input.part_of_batch(matrices.clone()));
            let mut c = c.part_of_batch(matrices.clone());
            let c = c.window(rows.clone(), cols.clone());
            if beta != 0.0 {
                self.send(Matrix { data: c.data, layout: c.layout }, &mut c_panel)?;
            }
            if let Some(bias) = bias {
                let bias = Matrix::new(&bias[cols.clone()], 1, cols.len());
                self.send_unless_held(bias, &mut bias_panel, &mut bias_held)?;
            }
            for depth in depths() {
                let (a, b) =
                    (a.window(rows.clone(), depth.clone()), b.window(depth.clone(), cols.clone()));
                self.send_unless_held(a, &mut a_panel, &mut a_held)?;
                self.send_unless_held(b, &mut b_panel, &mut b_held)?;
                let beta = if depth.start == 0 { beta } else { 1.0 };
                let bias = (bias.is_some() && depth.end == k).then(|| bias_panel.address());
                let panel = panels.first([rows.len(), cols.len(), depth.len(), matrices.len()]);
                let gemm = panel.at(addresses, bias, [alpha, beta]);
                let progress = |done| options.tell((passes_done + done) / passes);
                let options = options.progress(&progress);
                let part = self.with_executor(|on| gemm.run(on, &options))?;
                match &mut report {
                    Some(report) => report.absorb(part),
                    None => report = Some(part),
                }
                passes_done += 1.0;
            }
            self.fetch(&c_panel, c)?;
            options.tell(passes_done / passes);
        }
        let mut report = report.expect("a product with outputs has at least one pass");
        if wanted > budget {
            report.short_of_memory = Some(wanted);
        }
        Ok(report)
    }

    /// Halves the side that most memory depends on, until a panel and its scratch fit the budget.
    /// Also gives the memory that the whole product would take.
    fn panel_size(
        &self,
        panels: Panels,
        mut size: Size,
        budget: u64,
        options: &Options<'_>,
    ) -> Result<(Size, u64)> {
        // A cut would break an ordered chain, and not every named kernel can add to C.
        let may_cut_k = options.precision == Precision::Auto && options.kernel.is_none();
        let shortest = [1, 1, if may_cut_k { LONGEST_UNCUT_K } else { usize::MAX }, 1];
        let uncapped = options.memory_cap(u64::MAX);
        let scratch_bytes = |size| {
            let choice = self.choose_gemm(&panels.unplaced(panels.first(size)), &uncapped);
            choice.map(|choice| if options.workspace.is_some() { 0 } else { choice.scratch_bytes })
        };
        let wanted = panels.bytes(size).saturating_add(scratch_bytes(size)?);
        let mut without_scratch = None;
        loop {
            if let Some(spare) = budget.checked_sub(panels.bytes(size)) {
                if scratch_bytes(size)? <= spare {
                    return Ok((size, wanted));
                }
                without_scratch.get_or_insert(size);
            }
            let cuttable = (0..4).filter(|&side| size[side] > shortest[side]);
            match cuttable.max_by_key(|&side| panels.growing_with(size)[side]) {
                Some(side) => size[side] = size[side].div_ceil(2),
                None => {
                    let refusal = || too_little_memory(panels.bytes(size), budget);
                    return Ok((without_scratch.ok_or_else(refusal)?, wanted));
                }
            }
        }
    }

    /// As [`Self::send`], unless `held` says that the panel has this part of the input already.
    fn send_unless_held(
        &self,
        matrix: Matrix<&[f32]>,
        panel: &mut DeviceArray,
        held: &mut Option<(*const f32, [usize; 3])>,
    ) -> Result<()> {
        let part = (matrix.data.as_ptr(), [matrix.rows(), matrix.cols(), matrix.layout.count]);
        if held.replace(part) == Some(part) { Ok(()) } else { self.send(matrix, panel) }
    }

    /// Packs `matrix` into the start of `panel`, which has room.
    fn send(&self, matrix: Matrix<&[f32]>, panel: &mut DeviceArray) -> Result<()> {
        let Matrix { data, layout } = matrix;
        let mut panel = panel.slice_mut(..layout.len())?;
        match self.backend() {
            _ if is_a_short_copy(layout) => panel.copy_from_host(data),
            // SAFETY: the view is as long as the matrix has elements.
            Backend::Gpu(gpu) => unsafe { gpu.upload_matrix(matrix, panel.address()) },
            _ => {
                let mut packed = host_zeros(layout.len())?;
                matrix.gather(0, &mut packed);
                panel.copy_from_host(&packed)
            }
        }
    }

    /// The reverse of [`Self::send`].
    fn fetch(&self, panel: &DeviceArray, matrix: Matrix<&mut [f32]>) -> Result<()> {
        let panel = panel.slice(..matrix.layout.len())?;
        match self.backend() {
            _ if is_a_short_copy(matrix.layout) => panel.copy_to_host(matrix.data),
            // SAFETY: the view is as long as the matrix has elements.
            Backend::Gpu(gpu) => unsafe { gpu.download_matrix(panel.address(), matrix) },
            // SAFETY: this is the only thread.
            _ => panel.to_vec().map(|packed| unsafe { matrix.among_threads().scatter(0, &packed) }),
        }
    }
}

impl Panels {
    /// The product's first panel of this size, packed as it lies on the device.
    fn first(&self, [m, n, k, count]: Size) -> Product {
        let Product([a, b, c]) = self.whole;
        let parts = [a.window(0..m, 0..k), b.window(0..k, 0..n), c.window(0..m, 0..n)];
        Product(parts.map(|(_, layout)| layout.part_of_batch(0..count).1.packed()))
    }

    /// A problem to plan for, before its operands have addresses.
    fn unplaced(&self, product: Product) -> Gemm {
        product.at([0; 3], self.has_bias.then_some(0), self.scalars)
    }

    /// The floats in a panel of A, B, C and the bias.
    fn lens(&self, size: Size) -> [usize; 4] {
        let [a, b, c] = self.first(size).0.map(|layout| layout.len());
        [a, b, c, if self.has_bias { size[1] } else { 0 }]
    }

    fn bytes(&self, size: Size) -> u64 {
        (self.lens(size).into_iter().fold(0, usize::saturating_add) as u64).saturating_mul(4)
    }

    /// For each side, the floats of the matrices that grow with it. Unless an input is shared,
    /// all of them grow with the batch, so that is cut before any matrix is.
    fn growing_with(&self, size: Size) -> [u128; 4] {
        let layouts = self.first(size).0;
        let [a, b, c] = layouts.map(|layout| layout.len() as u128);
        let batches = layouts.iter().filter(|layout| layout.count > 1);
        [a + c, b + c, a + b, batches.map(|layout| layout.len() as u128).sum()]
    }
}

fn is_a_short_copy(layout: Layout) -> bool {
    layout.len() == 0 || (layout.is_packed() && layout.len() <= SHORT_COPY)
}
