//! A catalog kernel on made-up operands, launched by the same plan as on a GPU.

use explain::{Array, Element, Ptx, Sources, Workload};

use super::Args;
use super::budget::Budget;
use crate::Op;
use crate::cli::arguments::kernel_named;
use crate::cli::terminal::counted;
use crate::cli::{Failure, Result};
use crate::launch::{Hardware, Launch, Plan};
use crate::ops::Rung;
use crate::ops::add::algorithms::Add;
use crate::ops::matmul::Gemm;
use crate::ops::{Problem, Request};

const DEFAULT_LEN: u64 = 1000;
/// The largest m·n·k, which keeps a run to minutes.
const MAX_PRODUCTS: u64 = 1 << 33;

/// The kernel named, and the one after `--vs`.
pub(super) fn workloads(args: &Args) -> Result<Vec<Workload>> {
    let names = args.name.iter().chain(&args.vs);
    let kernels = names.map(|name| kernel_named(name, None)).collect::<Result<Vec<_>>>()?;
    if let [first, second] = kernels[..]
        && first.op != second.op
    {
        let [first, second] = [first, second].map(|k| format!("`{}` does {}", k.name, k.op.name()));
        return Err(Failure::Input(format!("--vs needs one operation, but {first} and {second}")));
    }
    let block = match args.block {
        Some([_, _, z]) if z > 1 => {
            return Err(Failure::Input("only --ptx takes a --block with a Z".into()));
        }
        block => block.map(|[x, y, _]| [x, y]),
    };
    // Of a pair, `--block` resizes whichever can be resized.
    let some_resizable = kernels.iter().any(|kernel| kernel.is_resizable);
    let hardware = args.hardware();
    let shape =
        args.shape.as_ref().map_or_else(|| default_shape(&kernels), |sizes| sizes.0.clone());
    let mut budget = Budget::default();
    let prepare = |&kernel: &&'static Rung| {
        let block = block.filter(|_| kernel.is_resizable || !some_resizable);
        let request = Request { kernel: Some(kernel), block, ..Request::default() };
        let (mut workload, launches) = match kernel.op {
            Op::Add => plan_add(kernel.name, &shape, &request, &hardware, &mut budget)?,
            Op::Matmul => plan_matmul(kernel.name, &shape, &request, &hardware, &mut budget)?,
        };
        launches.iter().try_for_each(|launch| add_launch(&mut workload, launch))?;
        workload.sources(Sources::Embedded { main: kernel.source, text: crate::ptx::source });
        Ok(workload)
    };
    kernels.iter().map(prepare).collect()
}

/// Of a pair's shapes the smaller, which is quick for both.
fn default_shape(kernels: &[&Rung]) -> Vec<u64> {
    let matmuls = kernels.iter().filter_map(|kernel| crate::ops::matmul::algorithms::of(kernel));
    let smallest = matmuls.map(|matmul| matmul.typical_shape).min_by_key(|[m, n, k]| m * n * k);
    smallest.map_or(vec![DEFAULT_LEN], Vec::from)
}

type Planned = (Workload, Vec<Launch>);

fn plan_add(
    name: &str,
    shape: &[u64],
    request: &Request,
    hardware: &Hardware,
    budget: &mut Budget,
) -> Result<Planned> {
    let &[len] = shape else {
        return Err(Failure::Input("an add has one size, as in --shape 1000".into()));
    };
    budget.take(Element::F32, &[3, len])?;
    let [x, y] = [1, 10].map(|scale| (0..len).map(|i| (scale * i) as f32).collect::<Vec<_>>());
    let sum: Vec<_> = x.iter().zip(&y).map(|(x, y)| x + y).collect();
    let problem = format!("c = a + b, {}", counted(len as usize, "element"));
    let mut workload = Workload::new(name, &problem);
    let [a, b, c] = operands(&mut workload, [&[len]; 3], [x, y, sum])?;
    let (_, launches) = Add { a, b, c, len }.plan(request, hardware).map_err(refused)?;
    Ok((workload, launches))
}

fn plan_matmul(
    name: &str,
    shape: &[u64],
    request: &Request,
    hardware: &Hardware,
    budget: &mut Budget,
) -> Result<Planned> {
    let [m, n, k] = match *shape {
        [m, n, k] => [m, n, k],
        ref side => [side[0]; 3],
    };
    if [m, n, k].iter().fold(1, |product, &size| size.max(1).saturating_mul(product)) > MAX_PRODUCTS
    {
        return Err(Failure::Input(format!(
            "{m}×{n}×{k} is past explain's limit of 2³³ products; a smaller shape shows the same \
             patterns"
        )));
    }
    budget.take(Element::F32, &[m * k + k * n + m * n])?;
    let (x, y) = (small_integers(m * k, 1), small_integers(k * n, 2));
    let right = product(&x, &y, [m, n, k].map(|size| size as usize));
    let mut workload = Workload::new(name, &format!("c = a · b, {m}×{n}×{k}"));
    let addresses = operands(&mut workload, [&[m, k], &[k, n], &[m, n]], [x, y, right])?;
    let gemm = Gemm::dense([m, n, k], addresses);
    let choice = gemm.plan(request, hardware).map_err(refused)?;
    budget.take(Element::F32, &[choice.scratch_bytes() / 4])?;
    let scratch = match choice.scratch_bytes() {
        0 => 0,
        bytes => workload.buffer("scratch", &Array::uninitialised(Element::U8, &[bytes]))?,
    };
    Ok((workload, choice.launches(scratch)))
}

/// Adds `a` and `b` with their values, and `c` with the values that it must end with.
fn operands(
    workload: &mut Workload,
    shapes: [&[u64]; 3],
    values: [Vec<f32>; 3],
) -> Result<[u64; 3]> {
    let array =
        |i: usize| Array::new(Element::F32, shapes[i], bytemuck::cast_slice(&values[i]).to_vec());
    let a = workload.buffer("a", &array(0)?)?;
    let b = workload.buffer("b", &array(1)?)?;
    let c = workload.buffer("c", &Array::uninitialised(Element::F32, shapes[2]))?;
    workload.expect("c", array(2)?)?;
    Ok([a, b, c])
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

fn add_launch(workload: &mut Workload, planned: &Launch) -> Result<()> {
    let entry = planned.entry;
    let (_, ptx) = crate::ptx::for_launch(planned)?;
    let ptx = Ptx::parse(&ptx, format!("host/generated/{entry}.ptx"))?;
    let mut launch =
        sim::Launch::new(entry, planned.grid, planned.block).shared_bytes(planned.shared_bytes);
    launch.overlaps_previous = planned.overlaps_previous;
    workload.launch(&ptx, planned.args().fold(launch, sim::Launch::argument));
    Ok(())
}

fn refused(error: crate::Error) -> Failure {
    Failure::Input(error.to_string())
}
