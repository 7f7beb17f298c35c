//! `explain --ptx` as a debugger: arguments, checks of the result, and the files that it writes.
//!
//! triton_row_sum.ptx and numba_scale.ptx are what the scripts in docs/debugging.md write, less
//! their debug sections.

use std::fs;

use serde_json::Value;

use super::{REPOSITORY, items};
use crate::program::{Folder, Run, npy_of};

const SQUARES: &str = "--grid 2 --block 32 --arg f32[64]=ramp --arg f32[64] --arg i32=64";

fn fixtures() -> Folder {
    let names = ["debugging.cu", "debugging.ptx", "triton_row_sum.ptx", "numba_scale.ptx"];
    let read = |name| fs::read(format!("{REPOSITORY}/host/tests/cli/explain/{name}")).unwrap();
    names.into_iter().fold(Folder::new(), |folder, name| folder.with(name, read(name)))
}

impl Folder {
    /// `flags` that start with no `-` start with an entry of debugging.ptx.
    #[track_caller]
    fn explain(&self, flags: &str, status: i32) -> Run {
        let file = if flags.starts_with('-') { "" } else { "--ptx debugging.ptx --entry" };
        self.run(&format!("explain {file} {flags}")).exits(status)
    }

    fn report(&self, flags: &str, status: i32) -> Value {
        self.explain(&format!("{flags} --json"), status).json()
    }

    /// The header of a .npy file, and its elements as `f32`.
    fn array(&self, name: &str) -> (String, Vec<f32>) {
        let bytes = self.read(name);
        let (header, data) = bytes.split_at(10 + usize::from(bytes[8]));
        let values = data.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value));
        (String::from_utf8_lossy(header).into_owned(), values.collect())
    }

    /// Writes float64, as NumPy does unless told otherwise.
    fn with_array(self, name: &str, values: impl Iterator<Item = f64>) -> Self {
        let values = Vec::from_iter(values);
        self.with(name, npy_of(&format!("({},)", values.len()), &values))
    }
}

fn squares() -> impl Iterator<Item = f64> {
    (0..64).map(|i| f64::from(i * i))
}

#[test]
fn a_failed_expectation_names_the_element_the_count_the_thread_and_the_line() {
    let folder = fixtures().with_array("right.npy", squares());
    let right = folder.report(&format!("square<float> {SQUARES} --expect 1=right.npy"), 0);
    assert_eq!((&right["checked"], &right["wrong_result"]), (&true.into(), &Value::Null));

    let wrong = folder.report(&format!("square_badly {SQUARES} --expect 1=right.npy"), 1);
    let how = wrong["wrong_result"].as_str().unwrap();
    assert!(
        how.starts_with("arg1[40] is 80 and should be 1600. Wrong elements: 24 of 64"),
        "{how}"
    );
    assert!(how.contains("block (1, 0, 0), thread (8, 0, 0), at debugging.cu:16"), "{how}");
}

#[test]
fn tables_serve_as_arguments_and_as_expected_values() {
    let folder = fixtures();
    let tables = [
        ("in.csv", "x;y\n1,5;-2\n3;4\n"),
        ("out.csv", "2.25\n4\n9\n16\n"),
        ("int.csv", "0,1\n4097.0,3.0\n"),
        ("squares.csv", "16785409 9"),
        ("rounded.csv", "16785408 9"),
        ("huge.csv", "9007199254740993 9"),
    ];
    tables.iter().for_each(|(name, text)| fs::write(folder.path(name), text).unwrap());
    let floats = "square<float> --grid 1 --block 4 --arg @in.csv --arg f32[4] --arg i32=4";
    assert_eq!(folder.report(&format!("{floats} --expect 1=out.csv"), 0)["checked"], true);
    folder.explain(&format!("{floats} --expect 1=in.csv"), 1);
    let integers = "square<int> --grid 1 --block 2 --arg i32@int.csv --arg i32[2] --arg i32=2";
    folder.explain(integers, 2).says("--header yes");
    let expect = |name| format!("{integers} --header yes,auto --expect 1={name}.csv");
    folder.explain(&expect("squares"), 0);
    folder.explain(&(expect("rounded") + " --atol 2"), 1);
    folder.explain(&expect("huge"), 2).says("past 2^53");
    folder.explain(&floats.replace('@', "i32@"), 2).says("1.5 is not a valid i32");
}

#[test]
fn an_unwritten_element_is_wrong_whatever_its_bytes_spell() {
    let folder = fixtures().with_array("ones.npy", [1.0, -1.0].into_iter());
    let flags = "square<int> --grid 1 --block 1 --arg i32[1]=1 --arg i32[2] --arg i32=1";
    let report = folder.report(&format!("{flags} --expect 1=ones.npy"), 1);
    assert!(report["wrong_result"].as_str().unwrap().ends_with("1 of 2. No thread wrote it."));
}

#[test]
fn floats_must_be_equal_unless_a_tolerance_is_given() {
    let folder = fixtures().with_array("near.npy", squares().map(|square| square * 1.00001));
    for (tolerance, status) in [("", 1), ("--rtol 1e-6", 1), ("--rtol 2e-5", 0), ("--atol 0.1", 0)]
    {
        folder.explain(&format!("square<float> {SQUARES} --expect 1=near.npy {tolerance}"), status);
    }
}

#[test]
fn a_saved_buffer_keeps_its_type_and_shape_and_random_follows_the_seed() {
    let folder = fixtures();
    let saved = |input: &str, seed| {
        // The kernel loads f32, so any other type is a finding. It is saved all the same.
        let status = i32::from(!input.starts_with("f32"));
        let launch = "square<float> --grid 1 --block 6 --save 0=in.npy --save 1=out.npy";
        let arguments = format!("--arg {input} --arg f32[2x3] --arg i32=6");
        folder.explain(&format!("{launch} {arguments} --seed {seed}"), status);
        folder.array("in.npy")
    };
    let (header, first) = saved("f32[6]=random", 1);
    assert!(header.contains("'<f4'") && folder.array("out.npy").0.contains("(2, 3)"));
    assert_eq!(folder.array("out.npy").1, first.iter().map(|x| x * x).collect::<Vec<_>>());
    assert_eq!(saved("f32[6]=random", 1).1, first);
    assert_ne!(saved("f32[6]=random", 2).1, first);
    assert!(saved("i16[12]=ramp", 0).0.contains("'<i2'"));
    assert!(saved("f64[6]=ramp", 0).0.contains("'<f8'"));
    assert_eq!(saved("bf16[12]=1.5", 0).1, [1.5; 12]);
}

#[test]
fn what_a_launch_leaves_unwritten_is_a_warning_and_stays_unwritten() {
    let folder = fixtures();
    let square = |input: &str, count, status| {
        let arguments =
            format!("--arg {input} --arg f32[6] --arg i32={count} --save 1=out{count}.npy");
        folder.report(&format!("square<float> --grid 1 --block 6 {arguments}"), status)
    };
    let warning = square("f32[6]=ramp", 4, 0)["warnings"][0]["message"].to_string();
    assert!(warning.contains("2 of the 6 elements of `arg1` were never written, from arg1[4]"));
    assert_eq!(square("@out4.npy", 6, 1)["findings"][0]["kind"], "uninitialised");
}

#[test]
fn a_vast_buffer_costs_only_what_is_touched() {
    let folder = fixtures();
    let arguments = "--arg f32[1000000000]=3 --arg f32[6] --arg i32=6 --save 1=out.npy";
    folder.explain(&format!("square<float> --grid 1 --block 6 {arguments} --html page.html"), 0);
    assert_eq!(folder.array("out.npy").1, [9.0; 6]);
}

#[test]
#[cfg(target_os = "linux")]
fn what_memory_cannot_hold_is_refused() {
    let folder = Folder::new().with("big.ptx", "add.u32 r1, r1, 1;\n".repeat(1 << 20));
    for (flags, cause) in [
        ("--ptx big.ptx --grid 1 --block 1", "big.ptx: so much PTX needs"),
        ("add-element --shape 80000000", "of memory"),
    ] {
        let script = format!("ulimit -v 1000000 && exec \"$0\" explain {flags}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_warpline")]).current_dir(folder.path(""));
        Run::from(shell.output().unwrap()).fails(2).says(cause);
    }
}

#[test]
fn structs_tables_and_variables_reach_the_kernel() {
    let folder = fixtures();
    let structs = "--arg {f32[6]=0,i32=2} --arg {i8=3,f64=0.5,f32[3]=ramp}";
    folder.explain(&format!("by_value --grid 1 --block 3 {structs} --save 0=out.npy"), 0);
    assert_eq!(folder.array("out.npy").1, [0.0, 0.0, 1.5, 0.0, 3.0, 0.0]);

    let table = "by_table --grid 2 --block 4 --arg *{f32[4],f32[4]} --save 0.1=out.npy";
    let set = "--set offset=i32=10 --set weights=f32[4]=1,2,3,4 --set spare={f32[2]=100,200}";
    folder.explain(&format!("{table} {set}"), 0);
    assert_eq!(folder.array("out.npy").1, [211.0, 212.0, 213.0, 214.0]);
}

#[test]
fn a_tensor_map_is_made_over_its_buffer() {
    let folder = fixtures();
    let ptx = ".version 8.0\n.target sm_90a\n.address_size 64
        .entry tile(.param .align 64 .b8 map[128], .param .u64 out) {
            .shared .align 128 .b8 tile[32]; .shared .align 8 .b64 full;
            .reg .b64 d<2>; .reg .pred p;
            mov.u64 d0, map; cvta.param.u64 d0, d0; ld.param.u64 d1, [out];
            mbarrier.init.shared.b64 [full], 1;
            fence.proxy.async;
            mbarrier.arrive.expect_tx.shared.b64 _, [full], 32;
            cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
                [tile], [d0, {4, 1}], [full];
            again: mbarrier.try_wait.parity.shared.b64 p, [full], 0; @!p bra again;
            cp.async.bulk.global.shared::cta.bulk_group [d1], [tile], 32;
            cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
        }";
    fs::write(folder.path("tile.ptx"), ptx).unwrap();
    let arguments = "--arg tensormap:2x4:f32[3x12]=ramp --arg f32[8] --save 1=out.npy";
    folder.explain(&format!("--ptx tile.ptx --grid 1 --block 1 {arguments}"), 0);
    assert_eq!(folder.array("out.npy").1, [16.0, 17.0, 18.0, 19.0, 28.0, 29.0, 30.0, 31.0]);

    let swizzled = arguments.replace("2x4", "2x4:swizzle128");
    folder.explain(&format!("--ptx tile.ptx --grid 1 --block 1 {swizzled}"), 2).says("swizzle");
}

#[test]
fn triton_and_numba_need_only_their_own_arguments() {
    let folder = fixtures();
    let sum = "--ptx triton_row_sum.ptx --grid 1 --arg f32[1024]=2 --arg f32[1] --save 1=out.npy";
    folder.explain(sum, 1).shows("--shared");
    folder.explain(&format!("{sum} --shared 16 --strict"), 0);
    assert_eq!(folder.array("out.npy").1, [2048.0]);

    let scale = "--ptx numba_scale.ptx --entry scale --grid 1 --block 32";
    folder.explain(&format!("{scale} --arg numba:f32[3]=ramp --arg f32=2 --save 0=out.npy"), 0);
    assert_eq!(folder.array("out.npy").1, [0.0, 2.0, 4.0]);
}

#[test]
fn two_entries_run_on_the_same_values_and_are_compared() {
    let folder = fixtures();
    let pair = folder.report(&format!("square<float> --vs square_badly {SQUARES}"), 0);
    assert_eq!([&pair[0]["kernel"], &pair[1]["kernel"]], ["maths::square<float>", "square_badly"]);
    let difference = pair[1]["difference"].as_str().unwrap();
    assert!(difference.starts_with("arg1[40] is 1600 after maths::square<float> and 80 after"));

    let random = SQUARES.replace("ramp", "random");
    let other = "--vs-ptx debugging.ptx --vs-grid 1 --vs-block 64 --vs-shared 16";
    let pair = folder.report(&format!("square<float> {other} {random}"), 0);
    assert_eq!(items(&pair).map(|it| &it["launches"][0]["blocks"]).collect::<Vec<_>>(), [2, 1]);
    assert_eq!(pair[1]["launches"][0]["shared_bytes"], 16);
    assert_eq!(pair[1]["kernel"], "maths::square<float> in debugging.ptx");
    assert_eq!(pair[1]["difference"], Value::Null);
}

#[test]
fn a_warning_fails_only_a_strict_run() {
    let (folder, flags) = (fixtures(), "two_barriers --grid 1 --block 64 --arg i32[64]");
    let report = folder.report(flags, 0);
    assert_eq!(items(&report["findings"]).count(), 0);
    assert_eq!(report["warnings"][0]["kind"], "barrier-divergence");
    folder.explain(&format!("{flags} --strict"), 1);
    folder.explain(&format!("square<float> {SQUARES} --strict"), 0);
}

#[test]
fn an_output_replaces_only_an_earlier_output() {
    let folder = fixtures().with_array("in.npy", squares());
    let flags = "count --grid 1 --block 1 --arg {@in.npy}";
    let kept = ["debugging.cu", "debugging.ptx", "in.npy"];
    let before = kept.map(|name| folder.read(name));
    for name in kept {
        folder.explain(&format!("{flags} --html {name}"), 2).says("will not write");
        folder.explain(&format!("{flags} --save 0=./{name}"), 2).says("will not write");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("debugging.cu", folder.path("link.html")).unwrap();
        folder.explain(&format!("{flags} --html link.html"), 2).says("not a page");
    }
    folder.explain(&format!("{flags} --html new --save 0=new"), 2).says("two outputs");
    assert_eq!(kept.map(|name| folder.read(name)), before);
    for _ in 0..2 {
        folder.explain(&format!("{flags} --html page --save 0=array"), 0);
    }
}

#[test]
fn mistakes_are_named() {
    let folder = fixtures().with_array("two.npy", squares().take(2));
    let count = "count --grid 1 --block 1 --arg i32[1]=0";
    let cases = [
        (format!("--ptx debugging.ptx {SQUARES}"), "name one of its entries: "),
        (format!("square {SQUARES}"), "maths::square<float>, maths::square<int>"),
        ("count --grid 1".into(), "give --block"),
        ("by_value --grid 1 --block 1 --arg f32[1]".into(), "arg0 is not a value of 16 bytes"),
        (format!("{count} --save 1=out.npy"), "arg1 is not a buffer; the buffers are: arg0"),
        (format!("{count} --save out.npy"), "such as 2=out.npy"),
        (format!("{count} --expect 0=two.npy"), "a length of 1, and 2 are expected"),
        (format!("{count} --set ofset=i32=1"), "its variables are: offset, weights, spare"),
        (format!("{count} --set offset=f32=1"), "not an integer of 32 bits"),
        (format!("{count} --set weights=f32[5]=1"), "larger than its 16 bytes"),
        (format!("{count} --set weights=f32[4]"), "has no values"),
        (format!("{count} --rtol nan"), "at least 0"),
    ];
    for (flags, cause) in cases {
        folder.explain(&flags, 2).says(cause);
    }
}
