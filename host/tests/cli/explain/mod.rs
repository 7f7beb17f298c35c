//! `warpline explain`, as text and JSON. Its page has the browser tests of `explain/tests/page/run`.

mod debugging;
mod docs;

use serde_json::{Value, json};

use crate::program::{Folder, Run};

const REVERSE: &str =
    "--ptx host/tests/cli/explain/reverse.ptx --entry reverse --grid 1 --block 64";
const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Runs at the top of the repository.
fn explain(flags: &str) -> Run {
    Folder::new().run_in(REPOSITORY, &format!("explain {flags}"))
}

fn report(flags: &str, status: i32) -> Value {
    explain(&format!("{flags} --json")).exits(status).json()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn costly_notes(report: &Value) -> Vec<&str> {
    let costly = items(&report["diagnosis"]).filter(|note| note["costly"] == true);
    costly.map(|note| note["message"].as_str().unwrap()).collect()
}

#[test]
fn a_named_card_refuses_ptx_that_it_could_not_load() {
    let launch = "--ptx host/tests/cli/explain/triton_row_sum.ptx --grid 1 --shared 16 \
                  --arg f32[1024]=2 --arg f32[1]";
    report(&format!("{launch} --card a100"), 0);
    explain(&format!("{launch} --card t4")).fails(2).says("cannot load PTX for sm_80");
}

#[test]
fn an_add_counts_what_nsight_compute_counts() {
    let report = report("add-element --shape 1000", 0);
    for (traffic, requests, sectors) in [("global_load", 64, 250), ("global_store", 32, 125)] {
        assert_eq!(report[traffic]["requests"], requests);
        assert_eq!(report[traffic]["sectors"], sectors);
    }
    assert_eq!(report["launches"][0]["idle_threads"], 24);
    assert_eq!(report["bytes_moved"], 12_000);
    assert_eq!(report["operations"], 1000);
    assert_eq!(report["lines"][0]["file"], "kernels/src/add/element.rs");
    assert_eq!(report["lines"][0]["text"], "c[i] = a[i] + b[i];");
    assert!(costly_notes(&report).is_empty());
}

#[test]
fn the_diagnosis_follows_the_addresses_and_not_the_name() {
    let pair = report("naive --vs coalesced --shape 64x64x64", 0);
    assert_eq!([0, 1].map(|i| &pair[i]["global_load"]["sectors"]), [139_264, 32_768]);
    let is_strided = |report| costly_notes(report).iter().any(|note| note.contains("neighbouring"));
    assert!(is_strided(&pair[0]) && !is_strided(&pair[1]));

    let longer = report("naive --shape 32x32x100", 0);
    assert!(costly_notes(&longer)[0].contains("lanes are 400 bytes apart, a whole row"));
    assert!(!is_strided(&report("naive --block 1,32 --shape 32", 0)));
}

#[test]
fn every_kernel_explains_cleanly_with_its_own_lines() {
    for kernel in warpline::Kernel::all() {
        let report = report(kernel.name(), 0);
        assert_eq!((&report["checked"], &report["findings"]), (&json!(true), &json!([])));
        for line in items(&report["lines"]) {
            let file = line["file"].as_str().unwrap();
            let is_wrapper = file.contains("/ptx/") || file.ends_with("view.rs");
            assert!(file.starts_with("kernels/src/") && !is_wrapper, "{}: {line}", kernel.name());
        }
        let sectors =
            items(&report["lines"]).flat_map(|line| line["global_load"]["sectors"].as_u64());
        assert_eq!(sectors.sum::<u64>(), report["global_load"]["sectors"]);
    }
}

#[test]
fn nvccs_ptx_shows_its_conflicts_and_its_bugs() {
    let conflicted =
        report(&format!("{REVERSE} --arg f32[64]=1 --arg f32[64] --arg i32=32 --arg i32=1"), 0);
    assert_eq!(conflicted["shared_store"]["bank_conflicts"], 62);
    assert_eq!(conflicted["lines"][0]["text"], "staged[i * stride] = in[i];");
    assert!(costly_notes(&conflicted)[0].contains("128 bytes apart"));

    let bugs = [
        ("--arg f32[64]=1 --arg f32[64] --arg i32=1 --arg i32=0", "race"),
        ("--arg f32[64]=1 --arg f32[63] --arg i32=1 --arg i32=1", "out-of-bounds"),
        ("--arg f32[64] --arg f32[64] --arg i32=1 --arg i32=1", "uninitialised"),
    ];
    for (arguments, kind) in bugs {
        let report = report(&format!("{REVERSE} {arguments}"), 1);
        assert!(items(&report["findings"]).any(|finding| finding["kind"] == kind), "{report}");
    }
}

#[test]
fn slices_and_npy_files_are_arguments() {
    let npy = "&@host/tests/cli/files/same/numpy-version1.npy";
    let launch = "--ptx host/generated/add_element.ptx --entry add_element --grid 1 --block 32";
    let report = report(&format!("{launch} --arg {npy} --arg &f32[6]=2 --arg &f32[6]"), 0);
    assert_eq!(report["launches"][0]["idle_threads"], 26);
    assert_eq!(report["operations"], 6);
}

#[test]
fn without_line_info_the_lines_are_the_ptxs() {
    let ptx = include_str!("reverse.ptx").lines();
    let bare: Vec<_> =
        ptx.filter(|line| !line.contains(".loc") && !line.contains(".file")).collect();
    let folder = Folder::new().with("bare.ptx", bare.join("\n"));
    let flags =
        "--entry reverse --grid 1 --block 8 --arg f32[8]=1 --arg f32[8] --arg i32=1 --arg i32=1";
    let report = folder.run(&format!("explain --ptx bare.ptx {flags} --json")).json();
    let line = report["lines"][0]["line"].as_u64().unwrap() as usize;
    assert!(bare[line - 1].contains("ld.global.f32"));
    assert_eq!(items(&report["lines"]).count(), 4);
}

#[test]
fn bad_input_is_named_and_leaves_the_page_alone() {
    let with_ptx = |arguments: &str| format!("{REVERSE} {arguments}");
    let cases = [
        ("nave".into(), "coalesced"),
        ("naive --vs add-wide".into(), "one operation"),
        ("add-element --shape 4x4x4".into(), "one size"),
        ("add-element --shape 18446744073709551615".into(), "limit"),
        ("naive --shape 99999x99999x99999".into(), "limit"),
        ("naive --block 64,64".into(), "1024 threads"),
        ("shared-tiles --block 8,8".into(), "fixed block size"),
        ("naive --sms 0".into(), "--sms"),
        ("naive --arg i32=1".into(), "--arg"),
        ("--ptx missing.ptx --entry a --grid 1 --block 1".into(), "missing.ptx"),
        ("--ptx Cargo.toml --entry a --grid 1 --block 1".into(), "Cargo.toml: PTX line 1"),
        (
            "--ptx host/generated/naive.ptx --entry a --grid 1 --block 1".into(),
            "its entries are: naive",
        ),
        (with_ptx("--arg f32[64]"), "takes 4 parameters"),
        (with_ptx("--arg f32[64] --arg f32[64] --arg f32=1"), "arg2 is not an integer"),
        (with_ptx("--arg f32[99999999999x99999999999]=ramp"), "limit"),
        (with_ptx("--arg f32[99999999999]=1"), "limit"),
        (with_ptx("--arg @Cargo.toml"), "holds no numbers"),
    ];
    let folder = Folder::new().with("page", "old");
    for (flags, cause) in cases {
        let mut command = folder.command(&format!("explain {flags} --html"));
        let output = command.arg(folder.path("page")).current_dir(REPOSITORY).output();
        Run::from(output.unwrap()).fails(2).says(cause);
        assert_eq!(folder.read("page"), b"old");
    }
}
