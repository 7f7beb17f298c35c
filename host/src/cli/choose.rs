//! `warpline choose`: what would run for a shape, and why.

use super::arguments::{DeviceName, PrecisionName, Sizes};
use super::terminal::{bytes, grouped, say};
use super::{Failure, Result};
use crate::launch::cards::Card;
use crate::{Device, DeviceKind, Matrix, Options, SimOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// N for an add, or MxNxK for C (M×N) = A (M×K) · B (K×N)
    shape: Sizes,
    /// auto, gpu, gpu:N, sim or cpu. With no GPU, auto is sim, which plans as for an H100
    #[arg(long, value_name = "D", default_value = "auto")]
    device: DeviceName,
    /// Plan for this card, such as A100, L40S or "RTX 4090", whichever GPU is here
    #[arg(long, value_name = "NAME", conflicts_with = "device")]
    card: Option<&'static Card>,
    /// How a product's sums may be formed
    #[arg(long, value_enum, default_value_t)]
    precision: PrecisionName,
    /// A is stored transposed, as K×M
    #[arg(long)]
    trans_a: bool,
    /// B is stored transposed, as N×K
    #[arg(long)]
    trans_b: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let sizes = args.shape.0.iter().map(|&size| usize::try_from(size).unwrap_or(usize::MAX));
    let options = Options::new().precision(args.precision.into());
    let device = match args.card {
        Some(card) => Device::sim_with(SimOptions::new().imitating(card)),
        None => args.device.open(Device::sim)?.0,
    };
    let (problem, choice) = match sizes.collect::<Vec<_>>()[..] {
        [m, n, k] => {
            let (a, b) = (layout(m, k, args.trans_a), layout(k, n, args.trans_b));
            let problem = format!("C ({m}×{n}) = A ({m}×{k}) · B ({k}×{n})");
            (problem, device.choose_matmul(a, b, &options)?)
        }
        [len] if !(args.trans_a || args.trans_b) => {
            let problem = format!("c = a + b on {} elements", grouped(len as u64));
            (problem, device.choose_add(len, &options)?)
        }
        _ => return Err(Failure::Input("a transpose needs a shape of the form MxNxK".into())),
    };
    say!("problem   {problem}")?;
    match (args.card, device.info().kind) {
        (Some(Card(sim::Gpu { name, capability: (major, minor), multiprocessors, .. })), _) => {
            say!(
                "card      {name}, compute capability {major}.{minor}, {multiprocessors} multiprocessors"
            )
        }
        (None, DeviceKind::Sim) => say!("device    {device}, planning as for an H100"),
        (None, _) => say!("device    {device}"),
    }?;
    if let Some(hardware) = device.hardware().filter(|gpu| !gpu.is_timed()) {
        say!("rates     {}", hardware.card)?;
    }
    say!("kernel    {}", choice.kernel)?;
    say!("why       {}", choice.reason)?;
    say!("settings  {}", choice.settings)?;
    match choice.scratch_bytes {
        0 => say!("scratch   none"),
        scratch => say!("scratch   {}", bytes(scratch)),
    }
}

fn layout(rows: usize, columns: usize, transposed: bool) -> Matrix<()> {
    match transposed {
        true => Matrix::new((), columns, rows).transposed(),
        false => Matrix::new((), rows, columns),
    }
}
