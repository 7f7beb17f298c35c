//! Fits the chooser's estimates, in two steps: `--time-settings FILE` on a Hopper GPU, and then
//! `--fit FILE` anywhere, which rewrites the weights in the library's source.

mod descent;
mod times;

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use warpline::tuning::{self, Setting, Terms};

use crate::inputs::Random;
use crate::problem::Problem;
use crate::shapes::{VOLUMES, draw, draw_size};
use descent::Sample;
pub use times::time_settings;

const FITTED: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../host/src/ops/matmul/algorithms/fitted.rs");
/// The name under which cuBLAS's time is kept.
const PEER: &str = "cuBLAS";

/// Shapes like the sweep's but from other seeds, and kinds that it lacks.
fn problems() -> impl Iterator<Item = Problem> {
    let rounded = |problem: Problem| {
        let round =
            |side: usize| side.next_multiple_of((side / 4 + 1).next_power_of_two().min(128));
        Problem { sizes: problem.sizes.map(round), ..problem }
    };
    let family = |seed: u64, count, change: fn(Problem, &mut Random) -> Problem| {
        let mut random = Random(!seed);
        let changed = draw(seed).map(move |problem| change(problem, &mut random));
        let either = changed.enumerate().map(move |(i, p)| if i % 4 == 0 { rounded(p) } else { p });
        let fits = |problem: &Problem| problem.lens().iter().sum::<usize>() < 1 << 29;
        let volumes = VOLUMES.start() - 3.0..VOLUMES.end() + 1.0;
        either.filter(move |p| volumes.contains(&p.volume().log2()) && fits(p)).take(count)
    };
    let batched: fn(_, &mut _) -> _ = |problem: Problem, random| Problem {
        sizes: problem.sizes.map(|side| (side as f64).powf(0.75) as usize),
        batch: 1 + draw_size(random, 50_000.0),
        ..problem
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
    let families = [family(101, 800, |problem, _| problem), family(102, 300, batched)];
    families
        .into_iter()
        .chain([family(103, 60, deep), family(104, 140, square), family(105, 500, shallow)])
        .flatten()
}

/// Each setting, with a name that tells it from the others.
fn named_settings(problem: Problem, addresses: [u64; 3]) -> Result<Vec<(String, Setting)>> {
    let mut seen = HashMap::new();
    let name = |setting: Setting| {
        let name = format!("{} {}", setting.entry, setting.words);
        let before = seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
        (format!("{name} #{before}"), setting)
    };
    Ok(tuning::settings(problem.matrices(addresses))?.into_iter().map(name).collect())
}

/// A problem's times, in microseconds.
struct Timed {
    problem: Problem,
    peer: f32,
    settings: Vec<(Setting, f32)>,
}

fn read(path: &Path) -> Result<Vec<Timed>> {
    let text = fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))?;
    let times: HashMap<_, _> = text.lines().filter_map(|line| line.rsplit_once('\t')).collect();
    let mut all = Vec::new();
    for problem in problems() {
        let time = |name: &str| times.get(&*format!("{problem}\t{name}"))?.parse().ok();
        let Some(peer) = time(PEER) else { continue };
        let named = named_settings(problem, [1 << 40, 2 << 40, 3 << 40])?.into_iter();
        let settings = named.filter_map(|(name, setting)| Some((setting, time(&name)?))).collect();
        all.push(Timed { problem, peer, settings });
    }
    Ok(all)
}

pub fn fit(path: &Path) -> Result<()> {
    let timed = read(path)?;
    let mut entries: BTreeMap<_, (Terms, Vec<Sample>)> = BTreeMap::new();
    for Timed { settings, peer, .. } in &timed {
        let best = settings.iter().map(|(_, micros)| *micros).fold(f32::INFINITY, f32::min);
        // A poor choice matters most where it would lose to cuBLAS.
        let care = (1.6 * best / peer).powi(4).clamp(1.0, 5.0);
        for &(Setting { entry, terms, weights, .. }, micros) in settings {
            // A setting that is far from the best need only be known to be.
            let sample = Sample { terms, micros, importance: care * (best / micros).powi(3) };
            entries.entry(entry).or_insert((weights, Vec::new())).1.push(sample);
        }
    }
    let fit = |(entry, (start, samples)): (_, (_, Vec<_>))| (entry, descent::fit(start, &samples));
    let fitted: BTreeMap<_, _> = entries.into_par_iter().map(fit).collect();

    let mut source = String::new();
    for line in fs::read_to_string(FITTED)?.lines() {
        let entry = line.split('"').nth(1).and_then(|entry| fitted.get_key_value(entry));
        match (entry, line.split_once('[')) {
            (Some((_, weights)), Some((head, _))) => writeln!(source, "{head}{weights:.3?} }};")?,
            _ => writeln!(source, "{line}")?,
        }
    }
    fs::write(FITTED, source)?;
    review(&timed, &fitted);
    Ok(())
}

/// Prints how the new weights would choose among the settings that were timed.
fn review(timed: &[Timed], fitted: &BTreeMap<&str, Terms>) {
    let (mut regret, mut wins) = (0.0, BTreeMap::new());
    for Timed { problem, peer, settings } in timed {
        let least = |key: &dyn Fn(&(Setting, f32)) -> f32| {
            let offered = settings.iter().filter(|(setting, _)| setting.is_offered);
            offered.min_by(|one, other| key(one).total_cmp(&key(other)))
        };
        let estimate =
            |(setting, _): &(Setting, f32)| tuning::micros(&setting.terms, &fitted[setting.entry]);
        let (Some(chosen), Some(best)) = (least(&estimate), least(&|(_, micros)| *micros)) else {
            continue;
        };
        regret += (chosen.1 / best.1).ln();
        *wins.entry(best.0.entry).or_insert(0) += 1;
        if chosen.1 > *peer {
            let [chosen, best] = [chosen, best].map(|(setting, micros)| {
                format!("{:.2} ({}, {})", peer / micros, setting.entry, setting.words)
            });
            println!(
                "{problem} would run at {chosen} of cuBLAS's {peer:.1} µs, and could at {best}"
            );
        }
    }
    let regret = 100.0 * (regret / timed.len() as f32).exp_m1();
    println!("On {} problems, the choice takes {regret:.1}% longer than the best.", timed.len());
    println!("How often each entry is the best: {wins:?}");
}
