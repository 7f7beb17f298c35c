//! Fits the chooser's estimates, in two steps: `--time-settings FILE` on a Hopper GPU, and then
//! `--fit FILE` anywhere, which rewrites the prices in the library's source.

mod descent;
mod times;

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Write};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use warpline::Precision;
use warpline::tuning::{self, Setting};

use crate::inputs::Random;
use crate::problem::Problem;
use crate::shapes::{VOLUMES, batched, draw, draw_size, drawn, is_modest};
use descent::{Model, Sample, Trial};
pub use times::time_settings;

const FITTED: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../host/src/ops/matmul/algorithms/fitted.rs");
/// The name under which cuBLAS's time is kept.
const PEER: &str = "cuBLAS";
/// What follows a setting's name, for its time with one value in each line of A, and of B.
const LONE: [&str; 2] = [" with lone rows", " with lone columns"];

/// A product to time.
#[derive(Clone, Copy)]
struct Task(Problem, Precision);

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0, if self.1 == Precision::Ordered { " ordered" } else { "" })
    }
}

/// Shapes like the sweep's but from other seeds, and kinds that it lacks.
fn tasks() -> impl Iterator<Item = Task> {
    let rounded = |problem: Problem| {
        let round =
            |side: usize| side.next_multiple_of((side / 4 + 1).next_power_of_two().min(128));
        Problem { sizes: problem.sizes.map(round), ..problem }
    };
    let family = |seed: u64, count, change: fn(Problem, &mut Random) -> Problem| {
        let mut random = Random(!seed);
        let changed = draw(seed).map(move |problem| change(problem, &mut random));
        let either = changed.enumerate().map(move |(i, p)| if i % 4 == 0 { rounded(p) } else { p });
        let volumes = VOLUMES.start() - 3.0..VOLUMES.end() + 1.0;
        either.filter(move |p| volumes.contains(&p.volume().log2()) && is_modest(p)).take(count)
    };
    let deep: fn(_, &mut _) -> _ = |Problem { sizes: [m, n, k], transposed, .. }, _| Problem {
        transposed,
        ..Problem::new(m.min(2048), n.min(2048), 32 * k)
    };
    let square: fn(_, &mut _) -> _ = |problem: Problem, _| Problem {
        sizes: problem.sizes.map(|side| (64.0 * (side as f64).sqrt()) as usize),
        ..problem
    };
    // Where cuBLAS is hardest to beat: too long a k to ignore, and too short to run at full speed.
    let shallow: fn(_, &mut _) -> _ = |Problem { sizes: [m, n, _], transposed, .. }, random| {
        let [m, n] = [m, n].map(|side| (14.0 * (side as f64).powf(0.74)) as usize);
        Problem {
            transposed,
            ..Problem::new(m, n.min(20_000_000 / m), 12 * draw_size(random, 160.0).isqrt() + m % 12)
        }
    };
    // There the tensor cores' kernels meet, with a k of a few stages.
    let close: fn(_, &mut Random) -> _ = |problem: Problem, random| {
        let mut around = |middle: f32, reach: f32| (middle * reach.powf(random.signed())) as usize;
        let (k, outputs, side) = (around(130.0, 3.0), around(1.5e6, 4.0), around(200.0, 10.0));
        let batch = around(1.0, 100.0).max(1);
        let sides = [side, (outputs / batch).div_ceil(side)];
        let [m, n] = [0, 1].map(|i| sides[i ^ (problem.sizes[0] % 2)]);
        Problem { sizes: [m, n, k], batch, ..problem }
    };
    let tiny: fn(_, &mut _) -> _ = |problem: Problem, random| Problem {
        sizes: [(); 3].map(|()| draw_size(random, 20.0)),
        batch: 1000 * draw_size(random, 300.0),
        ..problem
    };
    let vectors: fn(_, &mut _) -> _ = |problem: Problem, random| Problem {
        sizes: [1, draw_size(random, 64.0), 50 * draw_size(random, 40.0)],
        batch: 100 * draw_size(random, 400.0),
        ..problem
    };
    // A matrix about as large as L2, where cuBLAS too runs at the speed of memory.
    let streamed: fn(_, &mut Random) -> _ = |problem: Problem, random| {
        let (side, values) =
            (255 + draw_size(random, 20_000.0), 16e6 * 5_f32.powf(random.signed()));
        let [m, n] = if problem.sizes[0] < problem.sizes[1] { [1, side] } else { [side, 1] };
        Problem { sizes: [m, n, values as usize / side], ..problem }
    };
    // Programs' sizes are mostly round, and here the tensor cores' kernels are closest.
    let middling: fn(_, &mut Random) -> _ = |problem: Problem, random| Problem {
        sizes: [(); 3].map(|()| 64 * (10.0 * 2.5_f32.powf(random.signed())) as usize),
        ..problem
    };
    // Attention's scores, and a layer's weights times one token.
    let heads: fn(_, &mut _) -> _ = |problem: Problem, random| Problem {
        sizes: [32.0, 32.0, 4.0].map(|most| 32 * (1 + draw_size(random, most))),
        batch: 4 * draw_size(random, 100.0),
        ..problem
    };
    let layers: fn(_, &mut _) -> _ = |problem: Problem, random| Problem {
        sizes: [1, 1024 * draw_size(random, 16.0), 1024 * draw_size(random, 16.0)],
        ..problem
    };
    let families = [
        family(101, 1200, |problem, _| problem),
        family(102, 800, batched),
        family(103, 60, deep),
        family(104, 140, square),
        family(105, 500, shallow),
        family(106, 80, tiny),
        family(108, 140, vectors),
        family(109, 300, middling),
        family(110, 200, streamed),
        family(111, 900, close),
        family(112, 300, heads),
        family(113, 300, layers),
    ];
    // Under `auto`, the FP32 kernels are seldom worth timing on a large product.
    let ordered =
        family(107, 400, square).filter(|problem| problem.volume().log2() < 33.0).take(80);
    let sweeps = (9000..9015).flat_map(drawn).flatten();
    let auto =
        families.into_iter().flatten().chain(sweeps).map(|problem| Task(problem, Precision::Auto));
    auto.chain(ordered.map(|problem| Task(problem, Precision::Ordered)))
}

/// Each setting, with a name that tells it from the others.
fn named_settings(
    Task(problem, precision): Task,
    addresses: [u64; 3],
) -> Result<Vec<(String, Setting)>> {
    let mut seen = HashMap::new();
    let name = |setting: Setting| {
        let name = format!("{} {}", setting.kernel, setting.words);
        let before = seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
        (format!("{name} #{before}"), setting)
    };
    Ok(tuning::settings(problem.matrices(addresses), precision)?.into_iter().map(name).collect())
}

/// The problems that were timed, and the present model. Its kernels are numbered as `names` has them.
fn read(path: &Path, names: &mut Vec<&'static str>) -> Result<(Vec<Task>, Vec<Trial>, Model)> {
    let text = fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))?;
    let times: HashMap<_, _> = text.lines().filter_map(|line| line.rsplit_once('\t')).collect();
    let (mut timed, mut trials) = (Vec::new(), Vec::new());
    let mut model = Model { shared: tuning::SHARED, kernels: Vec::new() };
    for task in tasks() {
        let time = |name: &str| times.get(&*format!("{task}\t{name}"))?.parse().ok();
        let Some(peer) = time(PEER) else { continue };
        let mut samples = Vec::new();
        for (name, setting) in named_settings(task, [1 << 40, 2 << 40, 3 << 40])? {
            let kernel =
                names.iter().position(|&name| name == setting.kernel).unwrap_or_else(|| {
                    names.push(setting.kernel);
                    model.kernels.push(setting.prices);
                    names.len() - 1
                });
            let Setting { counts, is_offered, .. } = setting;
            let Some(micros) = time(&name) else { continue };
            let lone = LONE.iter().filter_map(|data| time(&format!("{name}{data}")));
            samples.push(Sample {
                kernel,
                counts,
                micros,
                mended: lone.fold(micros, f32::max),
                is_offered,
            });
        }
        timed.push(task);
        trials.push(Trial { samples, peer });
    }
    Ok((timed, trials, model))
}

pub fn fit(path: &Path) -> Result<()> {
    let mut names = Vec::new();
    let (tasks, trials, model) = read(path, &mut names)?;
    let model = model.fitted(&trials);

    let source = fs::read_to_string(FITTED)?;
    let (head, _) = source.split_once("= Shared {").context("fitted.rs has no shared prices")?;
    let mut source = format!("{head}= {:#.2?};\n\nprices! {{\n", model.shared);
    let heads = ["start", "arithmetic", "read", "output", "ragged", "stage", "tile", "missed"];
    let width = |head: &str| head.len().max(7);
    let line = heads.map(|head| format!("{head:>0$}", width(head))).join("  ");
    writeln!(source, "    //{:20}{line}", "")?;
    for (name, prices) in BTreeMap::from_iter(names.iter().zip(&model.kernels)) {
        let prices = bytemuck::cast::<_, [f32; 8]>(*prices).into_iter().zip(heads);
        let cells: Vec<_> =
            prices.map(|(price, head)| format!("{price:0$.2}", width(head))).collect();
        writeln!(source, "    {:22}{};", format!("{name}:"), cells.join(", "))?;
    }
    fs::write(FITTED, source + "}\n")?;
    review(&tasks, &trials, &model, &names);
    Ok(())
}

/// Prints how the model would choose among the settings that were timed.
fn review(tasks: &[Task], trials: &[Trial], model: &Model, names: &[&str]) {
    let (mut regret, mut wins) = (0.0, BTreeMap::new());
    for (task, Trial { samples, peer }) in tasks.iter().zip(trials) {
        let least = |key: &dyn Fn(&Sample) -> f32| {
            let offered = samples.iter().filter(|sample| sample.is_offered);
            offered.min_by(|one, other| key(one).total_cmp(&key(other)))
        };
        let (Some(chosen), Some(best)) =
            (least(&|sample| model.estimate(sample)), least(&|sample| sample.micros))
        else {
            continue;
        };
        regret += (chosen.micros / best.micros).ln();
        *wins.entry(names[best.kernel]).or_insert(0) += 1;
        if chosen.mended > chosen.micros.max(peer / 0.9) {
            println!("{task} would run at {:.2} of cuBLAS with lone lines", peer / chosen.mended);
        }
        if chosen.micros > *peer && task.1 == Precision::Auto {
            let [chosen, best] = [chosen, best]
                .map(|sample| format!("{:.2} ({})", peer / sample.micros, names[sample.kernel]));
            println!("{task} would run at {chosen} of cuBLAS's {peer:.1} µs, and could at {best}");
        }
    }
    let regret = 100.0 * (regret / trials.len() as f32).exp_m1();
    println!("On {} problems, the choice takes {regret:.1}% longer than the best.", trials.len());
    println!("How often each kernel is the best: {wins:?}");
}
