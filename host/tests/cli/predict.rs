//! `warpline predict`.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::program::{Folder, Run};

const REVERSE: &str =
    "--ptx reverse.ptx --grid 1 --block 64 --arg f32[64]=1 --arg f32[64] --arg i32=8 --arg i32=1";
/// Two inputs and an output of 16 GiB each.
const HUGE_ADD: &str = "--ptx add.ptx --arg &f32[4294967296]=random --arg &f32[4294967296]=ramp --arg &f32[4294967296]";

fn folder() -> Folder {
    Folder::new()
        .with("reverse.ptx", include_str!("explain/reverse.ptx"))
        .with("reverse.cu", include_str!("explain/reverse.cu"))
        .with("add.ptx", include_str!("../../generated/add_grid_stride.ptx"))
}

fn json(run: Run) -> Value {
    run.succeeds().json()
}

fn time(prediction: &Value) -> f64 {
    prediction["microseconds"].as_f64().unwrap()
}

#[test]
fn a_pair_is_compared_and_the_line_at_fault_is_named() {
    let command = "predict naive --vs coalesced --shape 16384x16384x16384";
    let pair = json(Folder::new().run(&format!("{command} --json")));
    assert!(time(&pair[0]) > 4.0 * time(&pair[1]), "{pair}");
    assert_eq!(pair[0]["limit"], "L1");
    let text = Folder::new().run(command).succeeds().shows("predicted").shows("limited by L1");
    text.shows("a[(row, p)]").shows("neighbouring addresses").shows("assumed");
}

#[test]
fn split_f16_is_predicted_for_data_that_needs_its_sums() {
    let run = Folder::new().run("predict split-f16 --shape 4096x4096x4096 --json");
    let options = warpline::SimOptions::new();
    let kernel = warpline::Kernel::all().find(|kernel| kernel.name() == "split-f16").unwrap();
    let launches = kernel.predict(&[4096], options).unwrap();
    // Three FP16 products, at an H100's peak of about 1e9 operations a microsecond.
    let least = 3.0 * 2.0 * 4096_f64.powi(3) / 1.1e9;
    let times = [time(&json(run)), launches.iter().map(|launch| launch.microseconds).sum()];
    assert!(times.iter().all(|&time| time > least), "{times:?} beside {least}");
}

#[test]
fn buffers_may_be_larger_than_the_machine() {
    let add = json(folder().run(&format!("predict {HUGE_ADD} --grid 4194304 --block 256 --json")));
    let terabytes_a_second = 12.0 * 2_f64.powi(32) / time(&add) / 1e6;
    assert!((2.0..3.35).contains(&terabytes_a_second) && add["limit"] == "memory", "{add}");
}

#[test]
fn blocks_are_ranked_and_one_that_is_refused_is_left_out() {
    let flags = "--threads 2147483648 --block 32 --block 2048 --block 256 --json";
    let run = folder().run(&format!("predict {HUGE_ADD} {flags}"));
    let ranking = json(run.says("blocks of 2048 are left out"));
    let blocks: Vec<_> = ranking.as_array().unwrap().iter().map(|it| &it["block"][0]).collect();
    assert_eq!(blocks, [256, 32]);
    assert_eq!(ranking[1]["limit"], "starting blocks");
}

#[test]
fn explain_has_the_same_prediction() {
    let [predicted, explained] =
        ["predict", "explain"].map(|it| json(folder().run(&format!("{it} {REVERSE} --json"))));
    for field in ["microseconds", "limit", "launches"] {
        assert_eq!(predicted[field], explained["prediction"][field]);
    }
}

#[test]
fn a_slower_card_takes_longer() {
    let on =
        |card| time(&json(Folder::new().run(&format!("predict add-wide --card {card} --json"))));
    assert!((9.0..12.0).contains(&(on("T4") / on("H100"))));
}

#[cfg(unix)]
#[test]
fn registers_and_spills_come_from_ptxas_and_can_refuse_a_block() {
    use std::os::unix::fs::PermissionsExt;
    let says = "#!/bin/sh\necho '8 bytes stack frame, 24 bytes spill stores, 8 bytes spill loads
                ptxas info    : Used 168 registers, used 1 barriers' >&2";
    let folder = folder().with("ptxas", says);
    fs::set_permissions(folder.path("ptxas"), PermissionsExt::from_mode(0o755)).unwrap();
    let run = |flags: &str| -> Run {
        let mut command = folder.command(&format!("predict {HUGE_ADD} --grid 1000 {flags}"));
        command.env("WARPLINE_PTXAS", folder.path("ptxas")).output().unwrap().into()
    };
    let fits = run("--block 128").succeeds().shows("168 registers and 24 bytes of spills");
    fits.shows("limited by registers");
    run("--block 512").fails(2).says("168 registers");
}

#[test]
fn what_cannot_be_launched_is_an_error() {
    for (flags, cause) in [
        (format!("{HUGE_ADD} --grid 1,65536 --block 32"), "the grid's y"),
        (format!("{HUGE_ADD} --grid 1 --block 2048"), "1024"),
        (format!("{HUGE_ADD} --grid 1 --block 32 --block 64"), "--threads"),
        (format!("{HUGE_ADD} --threads 99999999999999 --block 32 --block 64"), "the grid's x"),
        (format!("{HUGE_ADD} --grid 1 --block 32 --shared 200000 --card A100"), "shared memory"),
        ("--ptx add.ptx --grid 1 --block 32".to_owned(), "takes 3 parameters"),
        ("split-f16 --card A100".to_owned(), "9.0"),
    ] {
        folder().run(&format!("predict {flags}")).fails(2).says(cause);
    }
}

/// Warpline's own kernels change after they are timed, so only the committed PTX is held to this.
#[test]
fn the_published_predictions_are_the_model_s() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../benches/predictions");
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    let predict = |row: &str| {
        let flags = row.rsplit('\t').next().unwrap();
        time(&json(Folder::new().run_in(&folder, &format!("predict --json {flags}"))))
    };
    let (rows, published) = (read("judging.tsv"), read("predicted.txt"));
    let pairs = rows.lines().zip(published.lines().map(|time| time.parse::<f64>().unwrap()));
    // The model has learnt from this launch, so the miss that it first made stays on the record.
    let is_blind = |row: &str| !row.contains("--entry greatest");
    if env::var_os("UPDATE_DOCS").is_some() {
        let line = |(row, old)| format!("{:.2}\n", if is_blind(row) { predict(row) } else { old });
        return fs::write(folder.join("predicted.txt"), pairs.map(line).collect::<String>())
            .unwrap();
    }
    for (row, old) in pairs.filter(|(row, _)| row.contains("--ptx") && is_blind(row)) {
        let remedy = "UPDATE_DOCS=1 cargo test -p host --test cli published; cargo xtask report";
        assert!((predict(row) / old - 1.0).abs() < 0.01, "{row} has changed: run {remedy}");
    }
}
