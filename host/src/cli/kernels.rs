//! `warpline kernels`: the catalog.

use serde_json::{Value, json};

use super::Result;
use super::terminal::{say, table};
use crate::launch::Needs;
use crate::ops::Rung;
use crate::ops::catalog::rungs;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print a JSON list, with an object for each kernel
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<()> {
    if args.json {
        return say!("{:#}", rungs().map(as_json).collect::<Value>());
    }
    let rows = rungs().map(|kernel| {
        let ordered = if kernel.is_ordered { "yes" } else { "no" };
        [kernel.name, kernel.op.name(), ordered, kernel.teaches].map(String::from).into()
    });
    say!("{}\n", table(&["kernel", "op", "ordered", "what it adds"], rows))?;
    for kernel in rungs().filter(|kernel| kernel.needs != Needs::AnyGpu) {
        say!("{} needs {}.", kernel.name, kernel.needs.describe())?;
    }
    say!("Every kernel runs on the simulator. `warpline explain NAME` shows how it uses memory.")
}

fn as_json(kernel: &Rung) -> Value {
    json!({
        "name": kernel.name,
        "op": kernel.op.name(),
        "teaches": kernel.teaches,
        "needs": kernel.needs.describe(),
        "ordered": kernel.is_ordered,
        "source": kernel.source,
    })
}
