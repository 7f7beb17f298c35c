//! Predictions: which limit they name, and that sampling loses none of the work.

use std::sync::Arc;

use sim::{Error, Gpu, Launch, Limit, Machine, Module, Options, Prediction, Registers};

use crate::support::{download, kernel, upload};

/// Gives `i` the thread's place in the grid, and `own` its word of the buffer.
const OWN: &str = ".reg .b32 i; mad.lo.u32 i, %ctaid.x, %ntid.x, t; mad.wide.u32 own, i, 4, out;";

fn launch(grid: [u32; 3], block: u32) -> Launch {
    Launch::new("test", grid, [block, 1, 1])
}

/// On a buffer of 64 GiB of zeros.
fn attempt(body: &str, launch: Launch) -> Result<Prediction, Error> {
    let mut machine = Machine::new();
    let buffer = machine.imagine(64 << 30, Arc::new(|_, bytes| bytes.fill(0)))?;
    let module =
        Module::parse(&kernel(".shared .align 16 .b8 tile[4096];", &format!("{OWN} {body}")))?;
    machine.predict(
        &module,
        &launch.argument(buffer.to_le_bytes()),
        &Gpu::H100,
        &Options::default(),
    )
}

fn predict(body: &str, blocks: u32, block: u32) -> Prediction {
    attempt(body, launch([blocks, 1, 1], block)).unwrap()
}

fn looped(label: &str, counter: &str, trips: u32, body: &str) -> String {
    format!(
        "mov.u32 {counter}, 0; {label}: .pragma \"nounroll\"; {body} add.u32 {counter}, {counter}, 1;
         setp.lt.u32 p0, {counter}, {trips}; @p0 bra {label};"
    )
}

fn bound(prediction: &Prediction, limit: Limit) -> f64 {
    prediction.bounds.iter().find(|it| it.limit == limit).map_or(0.0, |it| it.microseconds)
}

#[track_caller]
fn assert_near(found: f64, right: f64) {
    assert!((found / right - 1.0).abs() < 0.03, "{found} is not near {right}");
}

#[test]
fn each_limit_is_named_for_a_kernel_that_meets_it() {
    let often = |body: &str| looped("L", "r0", 1000, &body.repeat(8));
    let conflicted = "mov.u32 r1, tile; and.b32 r2, t, 31; mad.lo.u32 r1, r2, 128, r1;";
    let cases = [
        (Limit::Launch, "".to_owned(), 1, 32),
        (Limit::BlockStarts, "".to_owned(), 1 << 20, 32),
        (
            Limit::Memory,
            "mad.wide.u32 own, i, 16, out; st.global.v4.u32 [own], {t, t, t, t};".into(),
            1 << 18,
            256,
        ),
        (
            Limit::L2,
            format!(
                "and.b32 i, i, 65535; mad.wide.u32 own, i, 128, out; {}",
                often("ld.global.cg.u32 r1, [own];")
            ),
            1056,
            256,
        ),
        (
            Limit::L1,
            format!(
                "and.b32 i, i, 31; mad.wide.u32 own, i, 128, out; {}",
                often("ld.global.u32 r1, [own];")
            ),
            1056,
            256,
        ),
        (Limit::SharedMemory, conflicted.to_owned() + &often("ld.shared.u32 r3, [r1];"), 1056, 256),
        (Limit::Atomics, "red.global.add.f32 [out], 1.0;".into(), 4096, 256),
        (Limit::Fp32, often("fma.rn.f32 r1, r1, r2, r3; fma.rn.f32 r4, r4, r2, r3;"), 1056, 256),
        (Limit::Fp64, often("fma.rn.f64 d1, d1, d2, d3;"), 1056, 256),
        (Limit::Integer, often("shr.u32 r1, r1, r2;"), 1056, 256),
        (Limit::SpecialFunctions, often("ex2.approx.ftz.f32 r1, r1;"), 1056, 256),
        (
            Limit::Tensor,
            often(
                "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {r1, r2, r3, r4}, {t, t, t, t}, {t, t}, {r1, r2, r3, r4};",
            ),
            1056,
            256,
        ),
        (Limit::Latency, often("fma.rn.f32 r1, r1, r2, r3;"), 1, 32),
    ];
    for (limit, body, blocks, block) in cases {
        let prediction = predict(&body, blocks, block);
        assert_eq!(prediction.limit, limit, "{prediction:#?}");
        assert!(
            prediction.microseconds >= prediction.bounds[0].microseconds
                && !prediction.advice.is_empty()
        );
    }
}

/// The special-function pipe's bound counts the instructions that it runs.
fn executions(prediction: &Prediction) -> f64 {
    let one = predict("ex2.approx.ftz.f32 r1, r1;", 1, 32);
    bound(prediction, Limit::SpecialFunctions) / bound(&one, Limit::SpecialFunctions)
}

#[test]
fn shared_memory_takes_a_pass_for_each_word_of_the_busiest_bank() {
    let passes = |stride: u32| {
        let body =
            format!("mov.u32 r1, tile; mad.lo.u32 r1, t, {stride}, r1; ld.shared.u32 r3, [r1];");
        bound(&predict(&body, 1, 32), Limit::SharedMemory)
    };
    assert_eq!(
        [0, 4, 8, 128].map(|stride| (32.0 * passes(stride) / passes(128)).round()),
        [1.0, 1.0, 2.0, 32.0]
    );
}

#[test]
fn a_warp_s_integer_atomics_on_one_address_are_one() {
    let turns = |update: &str| {
        let body = format!(
            "and.b32 r1, %ctaid.x, 3; mad.wide.u32 d1, r1, 4, out; red.global.{update} [d1], t;"
        );
        bound(&predict(&body, 4096, 256), Limit::Atomics)
    };
    assert!(turns("add.f32") > 32.0 * turns("add.u32"));
}

#[test]
fn shortened_loops_count_every_trip() {
    let work = "ex2.approx.ftz.f32 r1, r1;";
    let triangle =
        format!("mov.u32 r3, 0; I: {work} add.u32 r3, r3, 1; setp.le.u32 p1, r3, r0; @p1 bra I;");
    let cases = [
        (looped("L", "r0", 4_000_000_000, work), 4e9),
        (looped("A", "r0", 100_000, work) + &looped("B", "r0", 300_000, work), 4e5),
        (looped("A", "r0", 50_000, &looped("B", "r3", 70_000, work)), 3.5e9),
        (looped("A", "r0", 20_000, &triangle), 2e8),
        (looped("L", "r0", 1_000_000, &format!("{work} bar.sync 0;")), 1e6),
        (
            format!(
                "mov.u64 d1, -7000000000; L: {work} add.u64 d1, d1, 7; setp.ne.u64 p0, d1, 0; @p0 bra L;"
            ),
            1e9,
        ),
    ];
    for (body, trips) in cases {
        let prediction = predict(&body, 1, 64);
        assert_near(executions(&prediction), 2.0 * trips);
        assert!(!prediction.is_floor && prediction.notes[0].contains("long loop"));
    }
}

#[test]
fn a_loop_that_its_data_ends_early_is_not_taken_to_its_bound() {
    let body = "mov.u32 r2, 1; mov.u32 r0, 0;
        L: ex2.approx.ftz.f32 r1, r1; add.f32 r4, r4, 1.0; add.u32 r0, r0, 1;
        setp.lt.u32 p0, r0, 1000000; setp.lt.and.f32 p1, r4, 3000.0, p0; @p1 bra L;";
    assert_near(executions(&predict(body, 1, 32)), 3000.0);
}

#[test]
fn uneven_blocks_are_sampled_until_their_mean_is_known() {
    let body = format!(
        "setp.ge.u32 p1, %ctaid.x, 250000; @p1 ret; {}",
        looped("L", "r0", 20, "ex2.approx.ftz.f32 r1, r1;")
    );
    assert_near(132.0 * executions(&predict(&body, 1_000_000, 32)), 250_000.0 * 20.0);
}

#[test]
fn the_largest_grid_takes_as_long_as_its_blocks_take_to_start() {
    let [small, large] = [[1 << 20, 1, 1], [i32::MAX as u32, 65_535, 65_535]]
        .map(|grid| attempt("", launch(grid, 32)).unwrap());
    assert_near(large.microseconds / small.microseconds, 2048.0 * 65_535.0 * 65_535.0);
}

#[test]
fn a_loop_with_no_end_gives_a_floor() {
    let mut options = Options::default();
    options.effort = 0.01;
    let module = Module::parse(&kernel("", "L: add.u32 r1, r1, 1; bra L;")).unwrap();
    let launch = launch([1; 3], 32).argument([0; 8]);
    assert!(Machine::new().predict(&module, &launch, &Gpu::H100, &options).unwrap().is_floor);
}

#[test]
fn blocks_that_wait_for_others_are_let_go() {
    let body = "red.global.add.u32 [out], 1; L: ld.acquire.gpu.u32 r1, [out]; setp.lt.u32 p0, r1, 3200; @p0 bra L;";
    assert!(predict(body, 100, 32).notes.iter().any(|note| note.contains("wait for each other")));
}

#[test]
fn registers_limit_occupancy_and_can_refuse_a_block() {
    let with = |count, block| {
        let mut launch = launch([1000, 1, 1], block);
        launch.registers = Some(Registers { count, spilled_bytes: None });
        attempt("", launch)
    };
    let occupancy = with(100, 128).unwrap().occupancy;
    assert_eq!((occupancy.blocks, occupancy.limited_by), (4, "registers"));
    assert!(with(100, 1024).unwrap_err().to_string().contains("100 registers"));
    assert!(attempt("trap;", launch([1; 3], 32)).unwrap_err().to_string().contains("trapped"));
}

#[test]
fn a_launch_has_the_same_prediction_and_results_with_or_without_the_other() {
    let module =
        Module::parse(&kernel("", &format!("{OWN} red.global.add.u32 [own], 5;"))).unwrap();
    let (mut machine, mut options) = (Machine::new(), Options::default());
    let buffer = upload(&mut machine, "out", &[0; 4096]);
    let launch = launch([4, 1, 1], 256).argument(buffer.to_le_bytes());
    let alone = machine.predict(&module, &launch, &Gpu::H100, &options).unwrap();
    assert_eq!(download(&machine, buffer, 4096), [0; 4096]);
    options.predict = Some(Gpu::H100);
    assert_eq!(machine.launch(&module, &launch, &options).unwrap().prediction, Some(alone));
    assert_eq!(download(&machine, buffer, 4096), [5, 0, 0, 0].repeat(1024));
}
