//! Times cuBLAS and each likely setting on every problem, into a table with tabs.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use warpline::tuning::Setting;

use super::{LONE, PEER, Task, named_settings, tasks};
use crate::gpu::Gpu;
use crate::inputs::Random;
use crate::problem::Problem;

/// A setting is timed if its estimate is within this factor of the best,
const LIKELY: f32 = 1.9;
/// and it is among so many of its kernel's best.
const EACH_KERNEL: usize = 12;
/// These kernels mend lone lines, so they are also timed with those
const MENDERS: [&str; 2] = ["SPLIT_F16", "SPLIT_TF32"];
/// if they are within this factor,
const CLOSE: f32 = 1.4;
/// unless k is too long for that to show,
const LONGEST_K: usize = 2048;
/// or an operand would take too long to make.
const MOST_VALUES: usize = 1 << 24;

pub fn time_settings(gpu: &Gpu, path: &Path) -> Result<()> {
    let mut table = BufWriter::new(File::create(path)?);
    for task @ Task(problem, _) in tasks() {
        let mut operands = gpu.operands(problem)?;
        let [a, b] = &operands;
        let mut c = gpu.output(problem.lens()[2])?;
        let mut settings = named_settings(task, [a.address(), b.address(), c.address()])?;
        settings.sort_by(|(_, one), (_, other)| one.estimate().total_cmp(&other.estimate()));
        let best = settings[0].1.estimate();

        let peer = gpu.timer.briefly(best, || gpu.cublas.sgemm(problem, [a, b], &mut c))?;
        writeln!(table, "{task}\t{PEER}\t{peer:.2}")?;
        let time = |setting: &Setting| {
            // SAFETY: the three arrays are live, and have the problem's sizes.
            gpu.timer.briefly(setting.estimate(), || Ok(unsafe { setting.enqueue(&gpu.device) }?))
        };
        let mut timed = HashMap::new();
        settings.retain(|(_, setting)| {
            let before = *timed.entry(setting.kernel).and_modify(|count| *count += 1).or_insert(0);
            setting.estimate() < LIKELY * best && before < EACH_KERNEL
        });
        for (name, setting) in &settings {
            writeln!(table, "{task}\t{name}\t{:.2}", time(setting)?)?;
        }

        settings.retain(|(_, setting)| {
            MENDERS.contains(&setting.kernel) && setting.estimate() < CLOSE * best
        });
        if settings.is_empty()
            || problem.sizes[2] > LONGEST_K
            || operands.iter().any(|x| x.len() > MOST_VALUES)
        {
            continue;
        }
        let usual = gpu.operands(problem)?;
        for side in 0..2 {
            operands[1 - side].copy_from(&usual[1 - side])?;
            operands[side].copy_from_host(&with_lone_lines(problem, side))?;
            for (name, setting) in &settings {
                writeln!(table, "{task}\t{name}{}\t{:.2}", LONE[side], time(setting)?)?;
            }
        }
    }
    Ok(table.flush()?)
}

/// A with one value in each row, or on `side` 1, B with one in each column.
fn with_lone_lines(problem: Problem, side: usize) -> Vec<f32> {
    let (lines, k, mut random) = (problem.sizes[side], problem.sizes[2], Random(1));
    let strides = if problem.transposed[side] == (side == 1) { [k, 1] } else { [1, lines] };
    let mut values = vec![0.0; problem.lens()[side]];
    for matrix in values.chunks_mut(lines * k) {
        for line in 0..lines {
            matrix[line * strides[0] + random.below(k) * strides[1]] = random.signed();
        }
    }
    values
}
