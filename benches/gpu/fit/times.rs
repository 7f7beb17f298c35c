//! Times cuBLAS and each likely setting on every problem, into a table with tabs.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use super::{PEER, Task, named_settings, tasks};
use crate::gpu::Gpu;

/// A setting is timed if its estimate is within this factor of the best,
const LIKELY: f32 = 1.9;
/// and it is among so many of its kernel's best.
const EACH_KERNEL: usize = 12;

pub fn time_settings(gpu: &Gpu, path: &Path) -> Result<()> {
    let mut table = BufWriter::new(File::create(path)?);
    for task @ Task(problem, _) in tasks() {
        let [a, b] = gpu.operands(problem)?;
        let mut c = gpu.output(problem.lens()[2])?;
        let mut settings = named_settings(task, [a.address(), b.address(), c.address()])?;
        settings.sort_by(|(_, one), (_, other)| one.estimate().total_cmp(&other.estimate()));
        let best = settings[0].1.estimate();

        let peer = gpu.timer.briefly(best, || gpu.cublas.sgemm(problem, [&a, &b], &mut c))?;
        writeln!(table, "{task}\t{PEER}\t{peer:.2}")?;
        let mut timed = HashMap::new();
        for (name, setting) in &settings {
            let before = *timed.entry(setting.kernel).and_modify(|count| *count += 1).or_insert(0);
            if setting.estimate() < LIKELY * best && before < EACH_KERNEL {
                // SAFETY: the three arrays are live, and have the problem's sizes.
                let call = || Ok(unsafe { setting.enqueue(&gpu.device) }?);
                let time = gpu.timer.briefly(setting.estimate(), call)?;
                writeln!(table, "{task}\t{name}\t{time:.2}")?;
            }
        }
    }
    Ok(table.flush()?)
}
