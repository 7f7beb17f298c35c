//! The products of a trained transformer's linear layers, forward and backward. transformer.py
//! trains it, so this group needs PyTorch.

use std::cell::OnceCell;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use benches::Group;

use crate::gpu::Product;
use crate::problem::Problem;
use crate::product::{Ours, Rival};
use crate::session::Session;
use crate::timing::Clock;

const BLOCKS: usize = 4;
const WIDTH: usize = 768;
const TOKENS: usize = 8192;
/// The text is read as bytes.
const VOCABULARY: usize = 256;

/// A linear layer's input, its weights, and its output's gradient.
type Tensors = [Vec<f32>; 3];

/// Each linear layer's name, inputs and outputs, in the order that the script writes them.
fn layers() -> impl Iterator<Item = (String, usize, usize)> {
    let parts = [("qkv", 1, 3), ("projection", 1, 1), ("up", 1, 4), ("down", 4, 1)];
    let in_block = move |block| {
        parts.map(|(part, inputs, outputs)| {
            (format!("block {block} {part}"), inputs * WIDTH, outputs * WIDTH)
        })
    };
    (0..BLOCKS).flat_map(in_block).chain([("head".to_owned(), WIDTH, VOCABULARY)])
}

pub fn run(session: &mut Session) -> Result<()> {
    let finder = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))";
    if !Command::new("python3").args(["-c", finder]).status().is_ok_and(|status| status.success()) {
        println!("python3 has no PyTorch, so the group `transformer` is left out.");
        return Ok(());
    }
    let trained = OnceCell::new();
    for (index, (layer, inputs, outputs)) in layers().enumerate() {
        for (pass, operands, sizes, transposed) in [
            ("forward", [0, 1], [TOKENS, outputs, inputs], [false, true]),
            ("input's gradient", [2, 1], [TOKENS, inputs, outputs], [false, false]),
            ("weights' gradient", [2, 0], [outputs, inputs, TOKENS], [true, false]),
        ] {
            session.compare(Group::Transformer, &format!("{layer}, {pass}"), None, |gpu| {
                let tensors =
                    &trained.get_or_init(train).as_ref().map_err(|error| anyhow!("{error:#}"))?
                        [index];
                let [a, b] = operands.map(|operand| gpu.device.upload(&tensors[operand]));
                let problem = Problem { sizes, transposed, ..Problem::cube(0) };
                Product::new(gpu, problem, [a?, b?])?.contest(
                    gpu,
                    Ours::Auto,
                    Rival::Cublas,
                    Clock::Events,
                )
            })?;
        }
    }
    Ok(())
}

fn train() -> Result<Vec<Tensors>> {
    let output = Command::new("python3")
        .args(["-c", include_str!("transformer.py")])
        .args([BLOCKS, WIDTH, TOKENS].map(|size| size.to_string()))
        .stderr(Stdio::inherit())
        .output()
        .context("running python3")?;
    let lens = |(_, inputs, outputs)| [TOKENS * inputs, outputs * inputs, TOKENS * outputs];
    let floats = output.stdout.as_chunks().0;
    ensure!(
        output.status.success() && floats.len() == layers().flat_map(lens).sum::<usize>(),
        "training the transformer failed"
    );
    let mut floats = floats.iter().map(|&bytes| f32::from_ne_bytes(bytes));
    Ok(layers().map(|layer| lens(layer).map(|len| floats.by_ref().take(len).collect())).collect())
}
