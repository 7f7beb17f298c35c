//! The textbook kernels as nvcc compiles them from sim/tests/recorded/probe.cu.

use anyhow::{Result, ensure};
use warpline::{Arg, Device, DeviceArray, DeviceSlice, DeviceSliceMut, Function, Geometry};

/// Which index of C a thread's x walks.
#[derive(Clone, Copy)]
pub enum OnX {
    Rows,
    Columns,
}

pub struct Nvcc {
    add: Function,
    rows_on_x: Function,
    columns_on_x: Function,
}

impl Nvcc {
    pub fn new(device: &Device) -> Result<Self> {
        // The kernels use nothing newer than this, and older drivers then take them.
        let ptx = include_str!("../../sim/tests/recorded/probe.ptx")
            .replace(".version 9.0", ".version 7.8");
        let module = device.load_ptx(&ptx)?;
        Ok(Self {
            add: module.function("add")?,
            rows_on_x: module.function("mm_rows_on_x")?,
            columns_on_x: module.function("mm_cols_on_x")?,
        })
    }

    /// Queues `c = a + b`, one element a thread.
    pub fn add(&self, [a, b]: [DeviceSlice; 2], c: DeviceSliceMut) -> Result<()> {
        let len = c.len();
        ensure!(a.len() == len && b.len() == len, "the arrays differ in length");
        let geometry = Geometry::covering(len, 256);
        // SAFETY: the kernel touches `len` elements of each array.
        unsafe { launch(&self.add, geometry, [a, b], c, [0, len, 0]) }
    }

    /// Queues `C = A · B` for squares of this side, in blocks of 16×16.
    pub fn matmul(
        &self,
        on_x: OnX,
        side: usize,
        inputs: [&DeviceArray; 2],
        c: &mut DeviceArray,
    ) -> Result<()> {
        let lens = [inputs[0].len(), inputs[1].len(), c.len()];
        ensure!(lens == [side * side; 3], "the arrays are not squares of side {side}");
        let function = match on_x {
            OnX::Rows => &self.rows_on_x,
            OnX::Columns => &self.columns_on_x,
        };
        let blocks = side.div_ceil(16) as u32;
        let geometry = Geometry::new([blocks, blocks, 1], [16, 16, 1]);
        // SAFETY: the kernel touches a square of this side in each array.
        unsafe { launch(function, geometry, inputs.map(Into::into), c.into(), [side; 3]) }
    }
}

/// Every kernel of probe.cu takes `(a, b, c, m, n, k)`.
///
/// # Safety
///
/// The arrays must be as large as `function` takes them to be for these `sizes`.
unsafe fn launch(
    function: &Function,
    geometry: Geometry,
    [a, b]: [DeviceSlice; 2],
    c: DeviceSliceMut,
    sizes: [usize; 3],
) -> Result<()> {
    let [m, n, k] = sizes.map(|size| i32::try_from(size).map(Arg::from));
    let arguments = [Arg::pointer(a), Arg::pointer(b), Arg::pointer_mut(c), m?, n?, k?];
    // SAFETY: the caller's promise; each thread writes its own element of `c`.
    unsafe { function.launch(geometry, &arguments)? };
    Ok(())
}
