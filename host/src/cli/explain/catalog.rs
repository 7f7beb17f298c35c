//! A catalog kernel on made-up operands, launched by the same plan as on a GPU.

use explain::{Array, Element, Formula, Ptx, Sources, Workload};

use super::budget::Budget;
use crate::Op;
use crate::cli::arguments::kernel_named;
use crate::cli::terminal::counted;
use crate::cli::{Failure, Result};
use crate::device::simulator::planned;
use crate::launch::Hardware;
use crate::ops::Rung;
use crate::predict::{launches, operand_shapes};

const DEFAULT_LEN: u64 = 1000;
/// The largest m·n·k, which keeps a run to minutes.
const MAX_PRODUCTS: u64 = 1 << 33;

/// Kernels of one operation, to run on one problem.
pub(crate) struct Ladder {
    pub(crate) kernels: Vec<&'static Rung>,
    pub(crate) hardware: Hardware,
    /// The operands are only to be predicted on, and so may have any size.
    pub(crate) is_imagined: bool,
}

/// The kernel named, and the one after `--vs`.
pub(crate) fn kernels<'a>(names: impl Iterator<Item = &'a String>) -> Result<Vec<&'static Rung>> {
    let kernels = names.map(|name| kernel_named(name, None)).collect::<Result<Vec<_>>>()?;
    if let [first, second] = kernels[..]
        && first.op != second.op
    {
        let [first, second] = [first, second].map(|k| format!("`{}` does {}", k.name, k.op.name()));
        return Err(Failure::Input(format!("--vs needs one operation, but {first} and {second}")));
    }
    Ok(kernels)
}

impl Ladder {
    /// Of a pair's shapes the smaller, which is quick for both.
    pub(crate) fn small_shape(&self) -> Vec<u64> {
        let matmuls = self.kernels.iter().filter_map(|it| crate::ops::matmul::algorithms::of(it));
        let smallest = matmuls.map(|matmul| matmul.typical_shape).min_by_key(|[m, n, k]| m * n * k);
        smallest.map_or(vec![DEFAULT_LEN], Vec::from)
    }

    /// One for each kernel.
    pub(crate) fn workloads(
        &self,
        sizes: &[u64],
        block: Option<[u32; 3]>,
    ) -> Result<Vec<Workload>> {
        let block = match block {
            Some([_, _, z]) if z > 1 => {
                return Err(Failure::Input("only --ptx takes a --block with a Z".into()));
            }
            block => block.map(|[x, y, _]| [x, y]),
        };
        // Of a pair, `--block` resizes whichever can be resized.
        let some_resizable = self.kernels.iter().any(|kernel| kernel.is_resizable);
        let mut budget = Budget::default();
        let prepare = |&kernel: &&'static Rung| {
            let block = block.filter(|_| kernel.is_resizable || !some_resizable);
            self.workload(kernel, sizes, block, &mut budget)
        };
        self.kernels.iter().map(prepare).collect()
    }

    fn workload(
        &self,
        kernel: &'static Rung,
        sizes: &[u64],
        block: Option<[u32; 2]>,
        budget: &mut Budget,
    ) -> Result<Workload> {
        let shapes = operand_shapes(kernel.op, sizes)?;
        let problem = match (&shapes[0][..], &shapes[2][..]) {
            ([m, k], [_, n]) => format!("c = a · b, {m}×{n}×{k}"),
            _ => format!("c = a + b, {}", counted(sizes[0] as usize, "element")),
        };
        let mut workload = Workload::new(kernel.name, &problem);
        let ones = |shape: &Vec<u64>| {
            Array::imagined(Element::F32, shape, Formula::Each(1_f32.to_le_bytes().into()))
        };
        let [a, b, c] = match self.is_imagined {
            true => shapes.each_ref().map(ones),
            false => operands(kernel.op, &shapes, budget)?,
        };
        let output =
            if self.is_imagined { &c } else { &Array::uninitialised(Element::F32, c.shape()) };
        let addresses =
            [workload.buffer("a", &a)?, workload.buffer("b", &b)?, workload.buffer("c", output)?];
        if !self.is_imagined {
            workload.expect("c", c)?;
        }
        let scratch = |bytes, patches| {
            let array = match self.is_imagined {
                true => Array::imagined(Element::U8, &[bytes], Formula::Patches(patches)),
                false => budget
                    .take(Element::F32, &[bytes / 4])
                    .map(|()| Array::uninitialised(Element::U8, &[bytes]))?,
            };
            Ok::<_, Failure>(workload.buffer("scratch", &array)?)
        };
        for launch in launches((kernel, block), &shapes, addresses, &self.hardware, scratch)? {
            let (_, ptx) = crate::ptx::for_launch(&launch)?;
            workload.launch(
                &Ptx::parse(&ptx, format!("host/generated/{}.ptx", launch.entry))?,
                planned(&launch),
            );
        }
        workload.sources(Sources::Embedded { main: kernel.source, text: crate::ptx::source });
        Ok(workload)
    }
}

/// `a` and `b`, and the values that `c` must end with.
fn operands(op: Op, shapes: &[Vec<u64>; 3], budget: &mut Budget) -> Result<[Array; 3]> {
    let values = if op == Op::Add {
        budget.take(Element::F32, &[3, shapes[0][0]])?;
        let [x, y] =
            [1, 10].map(|scale| (0..shapes[0][0]).map(|i| (scale * i) as f32).collect::<Vec<_>>());
        let sum = x.iter().zip(&y).map(|(x, y)| x + y).collect();
        [x, y, sum]
    } else {
        let [m, n, k] = [shapes[2][0], shapes[2][1], shapes[0][1]];
        if [m, n, k].iter().fold(1, |product, &size| size.max(1).saturating_mul(product))
            > MAX_PRODUCTS
        {
            return Err(Failure::Input(format!(
                "{m}×{n}×{k} is past explain's limit of 2³³ products; a smaller shape shows the \
                 same patterns, and `warpline predict` takes any"
            )));
        }
        budget.take(Element::F32, &[m * k + k * n + m * n])?;
        let (x, y) = (small_integers(m * k, 1), small_integers(k * n, 2));
        let right = product(&x, &y, [m, n, k].map(|size| size as usize));
        [x, y, right]
    };
    let array = |at: usize| {
        Array::new(Element::F32, &shapes[at], bytemuck::cast_slice(&values[at]).to_vec())
    };
    Ok([array(0)?, array(1)?, array(2)?])
}

/// Random values from ±1 to ±4. Their products sum exactly in any order, so the check needs no
/// tolerance, and a reader can redo it by hand.
fn small_integers(len: u64, seed: u64) -> Vec<f32> {
    const VALUES: [f32; 8] = [1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 4.0, -4.0];
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| VALUES[random.usize(..VALUES.len())]).collect()
}

fn product(a: &[f32], b: &[f32], [m, n, k]: [usize; 3]) -> Vec<f32> {
    let mut c = vec![0.0; m * n];
    for (index, from_a) in a.iter().enumerate() {
        let (row, p) = (index / k, index % k);
        for (sum, from_b) in c[row * n..][..n].iter_mut().zip(&b[p * n..]) {
            *sum += from_a * from_b;
        }
    }
    c
}
