//! The simulator's speed and memory with every check on, beside a native loop on the same core.
//!
//! Times on one core are the thread's CPU time, so other work on the machine matters little. The
//! run ends with a verdict on each target, and fails if one is missed.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use criterion::{Criterion, SamplingMode, Throughput};
use peak_alloc::PeakAlloc;
use warpline::sim::{Launch, Machine, Module, Options};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const SIDE: u32 = 256;
const LENGTH: u32 = 1 << 21;
const MOST_TIMES_NATIVE: f64 = 10.0;
const MOST_TIMES_BUFFERS: f64 = 16.0;
/// Ten times the work may cost this many times as much and still count as linear.
const MOST_GROWTH: f64 = 12.0;

/// A kernel of textbook.cu on A, B and C, each of `length` ones.
struct Problem {
    launch: Launch,
    length: u32,
    sizes: [u32; 3],
    /// The first element of C.
    result: f32,
}

impl Problem {
    fn matmul(rows: u32) -> Self {
        let launch = Launch::new("tiled_32", [SIDE / 32, rows / 32, 1], [32, 32, 1]);
        Self { launch, length: rows * SIDE, sizes: [rows, SIDE, SIDE], result: SIDE as f32 }
    }

    fn linear(entry: &str, result: f32) -> Self {
        let launch = Launch::new(entry, [LENGTH / 256, 1, 1], [256, 1, 1]);
        Self { launch, length: LENGTH, sizes: [0, LENGTH, 1], result }
    }

    /// Returns the warp instructions. The time includes making the buffers.
    fn run(&self, module: &Module, cores: usize) -> u64 {
        let (mut machine, mut options) = (Machine::new(), Options::default());
        options.cores = cores;
        let (bytes, one) = (4 * u64::from(self.length), 1_f32.to_le_bytes());
        let buffers = ["a", "b", "c"].map(|it| machine.allocate_filled(it, bytes, &one).unwrap());
        let mut launch = self.launch.clone();
        launch.arguments.extend(buffers.map(|address| address.to_le_bytes().to_vec()));
        launch.arguments.extend(self.sizes.map(|size| size.to_le_bytes().to_vec()));
        let report = machine.launch(module, &launch, &options).unwrap();
        assert_eq!(report.findings, []);
        assert_eq!(machine.view(buffers[2], 4).unwrap(), self.result.to_le_bytes());
        report.totals.warp_instructions
    }

    /// The heap's peak over the bytes of the buffers.
    fn memory_ratio(&self, module: &Module) -> f64 {
        HEAP.reset_peak_usage();
        let before = HEAP.current_usage();
        self.run(module, 1);
        (HEAP.peak_usage() - before) as f64 / f64::from(3 * 4 * self.length)
    }
}

fn native_matmul() -> u64 {
    let (n, ones) = (black_box(SIDE as usize), vec![1_f32; (SIDE * SIDE) as usize]);
    let (a, b) = black_box((&ones, &ones));
    let element = |at: usize| (0..n).map(|p| a[at / n * n + p] * b[p * n + at % n]).sum::<f32>();
    black_box(Vec::from_iter((0..n * n).map(element))).len() as u64
}

/// Benchmarks `work`, which returns its count of elements, and returns its shortest time unless
/// criterion skipped it.
fn measure(criterion: &mut Criterion, name: &str, work: impl Fn() -> u64) -> Option<f64> {
    let time = || {
        let (wall, cpu) = (Instant::now(), ThreadTime::now());
        work();
        if name.ends_with("all cores") { wall.elapsed() } else { cpu.elapsed() }
    };
    let mut times = Vec::new();
    let mut group = criterion.benchmark_group("simulator");
    group
        .sample_size(10)
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::Elements(work()));
    group.warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    group.bench_function(name, |bencher| {
        bencher.iter_custom(|runs| (0..runs).map(|_| *times.push_mut(time())).sum());
    });
    times.sort();
    // `cargo test` runs each once, in a build whose times mean nothing.
    (times.len() > 1).then(|| times[0].as_secs_f64())
}

fn main() -> ExitCode {
    let criterion = &mut Criterion::default().configure_from_args();
    let module = &Module::parse(include_str!("../sim/tests/recorded/textbook.ptx")).unwrap();
    let (usual, tenfold) = (Problem::matmul(SIDE), Problem::matmul(10 * SIDE));
    let (add, reduction) =
        (Problem::linear("grid_stride", 2.0), Problem::linear("reduce_strided", 256.0));
    measure(criterion, "add", || add.run(module, 1));
    measure(criterion, "reduction", || reduction.run(module, 1));
    let native = measure(criterion, "native matmul", native_matmul);
    let simulated = measure(criterion, "matmul", || usual.run(module, 1));
    let larger = measure(criterion, "tenfold matmul", || tenfold.run(module, 1));
    measure(criterion, "tenfold matmul on all cores", || tenfold.run(module, 0));
    let (Some(native), Some(simulated), Some(larger)) = (native, simulated, larger) else {
        return ExitCode::SUCCESS;
    };
    let verdicts = [
        ("time over the native loop's", simulated / native, MOST_TIMES_NATIVE),
        ("time at ten times the work", larger / simulated, MOST_GROWTH),
        ("memory over the buffers", usual.memory_ratio(module), MOST_TIMES_BUFFERS),
        ("the same at ten times the work", tenfold.memory_ratio(module), MOST_TIMES_BUFFERS),
    ];
    for (what, ratio, most) in verdicts {
        let verdict = if ratio <= most { "" } else { ", MISSED" };
        println!("{what}: {ratio:.1} (at most {most}){verdict}");
    }
    ExitCode::from(u8::from(verdicts.iter().any(|(_, ratio, most)| ratio > most)))
}
