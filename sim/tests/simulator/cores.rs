//! A launch gives the same memory and the same report on any number of cores.

use std::cell::Cell;

use sim::{FindingKind, Launch, Machine, Module, Progress, Report};

use crate::support::{download, kernel, seeded};

const BLOCKS: u32 = 256;
const BYTES: usize = 4 * 64 * BLOCKS as usize;
/// Makes `r0` the block and `own` the thread's word in the grid, and takes long enough to share.
const START: &str = "mov.u32 r0, %ctaid.x; mad.wide.u32 own, r0, 256, own; mov.u32 r1, 0;
    slow: add.u32 r1, r1, 1; setp.lt.u32 p0, r1, 500; @p0 bra slow;";
const PRINT: &str =
    "setp.eq.u32 p0, t, 0; { .param .b64 a, b; .param .b32 n; st.local.u32 [word], r0;
    cvta.global.u64 d0, format; cvta.local.u64 d1, word; st.param.b64 [a], d0; st.param.b64 [b], d1;
    @p0 call (n), vprintf, (a, b); }";
const DECLARATIONS: &str = ".shared .u32 ticket; .global .u8 format[] = {37, 100, 32, 0};
    .extern .func (.param .b32 n) vprintf(.param .b64 a, .param .b64 b);";

/// The report, the memory, and whether other cores told of progress: one would not in so short a run.
fn run(body: &str, cores: usize) -> (Report, Vec<u8>, bool) {
    let body = format!(".local .u32 word; {START} {body}");
    let module = Module::parse(&kernel(DECLARATIONS, &body)).unwrap();
    let mut machine = Machine::new();
    let out = machine.allocate_filled("out", BYTES as u64, &[1]).unwrap();
    let launch = Launch::new("test", [BLOCKS, 1, 1], [64, 1, 1]).argument(out.to_le_bytes());
    let has_told = Cell::new(false);
    let progress = |_: Progress| has_told.set(true);
    let mut options = seeded(7);
    (options.cores, options.footprint) = (cores, true);
    options.progress = Some(&progress);
    let report = machine.launch(&module, &launch, &options).unwrap();
    (report, download(&machine, out, BYTES), has_told.get())
}

fn same_on_any_cores(body: &str) -> (Report, bool) {
    let (report, memory, is_shared) = run(body, 1);
    assert!(!is_shared);
    let shared = [2, 5].map(|cores| {
        let (other_report, other_memory, is_shared) = run(body, cores);
        assert!(other_report == report && other_memory == memory, "{cores} cores: {body}");
        is_shared
    });
    (report, shared == [true; 2])
}

#[test]
fn independent_blocks_are_shared_out() {
    for body in [
        "ld.global.u32 r2, [own]; add.u32 r2, r2, r0; st.global.u32 [own], r2;",
        // Shows the order of each block's warps.
        "setp.eq.u32 p0, t, 0; @p0 st.shared.u32 [ticket], 0; bar.sync 0;
         atom.shared.add.u32 r2, [ticket], 1; st.global.u32 [own], r2;",
        // Padding may show what a register held before.
        "and.b32 r3, r0, 1; setp.eq.u32 p0, r3, 0; @p0 mov.u32 r2, r0; st.global.v2.u16 [own], {r3, r2};",
        PRINT,
    ] {
        let (report, is_shared) = same_on_any_cores(body);
        assert!(is_shared && report.findings.is_empty(), "{body}: {:?}", report.findings);
        assert_eq!(report.output.split_whitespace().count(), if body == PRINT { 256 } else { 0 });
    }
}

#[test]
fn blocks_that_communicate_or_sense_their_order_keep_it() {
    for body in [
        "atom.global.add.u32 r2, [out], 1; setp.ne.u32 p0, r0, 0; @p0 st.global.u32 [own], r2;",
        "and.b32 r3, r0, 127; setp.eq.u32 p0, r3, 9; @p0 atom.global.exch.b32 r2, [out], r0;",
        "mov.u32 r2, %clock; st.global.u32 [own], r2;",
        "mov.u32 r2, %smid; st.global.u32 [own], r2;",
    ] {
        assert_eq!(same_on_any_cores(body).0.findings, []);
    }
}

#[test]
fn a_bug_in_any_block_is_found_alike() {
    for block in (1..BLOCKS).step_by(37) {
        for (bug, kind) in [
            ("st.global.u32 [out], r0;", FindingKind::Race),
            ("ld.global.u32 r0, [out];", FindingKind::Race),
            ("st.global.u32 [out+-4], r0;", FindingKind::OutOfBounds),
        ] {
            let body = format!(
                "setp.eq.u32 p0, r0, {block}; setp.eq.and.u32 p0, t, 0, p0; @p0 {bug} st.global.u32 [own], r0;"
            );
            assert_eq!(same_on_any_cores(&body).0.findings[0].kind, kind);
        }
    }
}
