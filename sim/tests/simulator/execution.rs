//! Geometry, scheduling, reconvergence, output and what a report holds.

use std::cell::RefCell;

use sim::{Access, AccessKind, FindingKind, Space};

use crate::support::{kernel, run, run_warp, seeded};

#[test]
fn three_dimensions_count_with_x_first() {
    let body = "mov.u32 r0, %ctaid.z; mad.lo.u32 r0, r0, %nctaid.y, %ctaid.y;
        mad.lo.u32 r0, r0, %nctaid.x, %ctaid.x; mad.lo.u32 r0, r0, %ntid.z, %tid.z;
        mad.lo.u32 r0, r0, %ntid.y, %tid.y; mad.lo.u32 r0, r0, %ntid.x, t;
        mad.lo.u32 r1, %warpid, WARP_SZ, %laneid;
        mad.wide.u32 d0, r0, 4, out; st.global.u32 [d0], r1;";
    let (report, out) = run(&kernel("", body), [2, 3, 2], [5, 3, 4], &seeded(0)).unwrap();
    assert_eq!(report.findings, []);
    assert_eq!(out[..720], (0..720).map(|thread| thread % 60).collect::<Vec<_>>());
}

#[test]
fn blocks_run_once_each_in_an_order_that_the_seed_decides() {
    let ptx = kernel("", "mad.wide.u32 d0, %ctaid.x, 4, out; st.global.u32 [d0], %smid;");
    let schedule = |seed| {
        let mut options = seeded(seed);
        options.multiprocessors = 3;
        let (report, out) = run(&ptx, [40, 1, 1], [1; 3], &options).unwrap();
        for block in &report.schedule {
            assert_eq!(out[block.block[0] as usize], block.multiprocessor);
            assert!(block.multiprocessor < 3 && block.started < block.finished);
        }
        report.schedule.iter().map(|block| block.block[0]).collect::<Vec<_>>()
    };
    assert_eq!(schedule(1), schedule(1));
    assert_ne!(schedule(1), schedule(2));
    let mut blocks = schedule(1);
    assert!(!blocks.is_sorted());
    blocks.sort_unstable();
    assert_eq!(blocks, (0..40).collect::<Vec<_>>());
}

#[test]
fn lanes_meet_again_however_the_code_is_laid_out() {
    let store = "st.global.u32 [own], t;";
    // Each case stores with the whole warp, this many times.
    let cases = [
        (
            "a loop of uneven length",
            1,
            format!(
                "mov.u32 r0, 0; again: add.u32 r0, r0, 1; setp.le.u32 p0, r0, t; @p0 bra again; {store}"
            ),
        ),
        (
            "a branch placed after its join",
            1,
            format!(
                "setp.lt.u32 p0, t, 7; @p0 bra rare; join: {store} ret; rare: add.u32 r0, t, 1; bra join;"
            ),
        ),
        (
            "a branch that could trap",
            1,
            format!(
                "setp.lt.u32 p0, t, 7; @p0 bra join; setp.gt.u32 p1, t, 99; @p1 trap; join: {store}"
            ),
        ),
        (
            "a loop with two back edges",
            3,
            format!(
                "mov.u32 r0, 0; top: setp.eq.u32 p0, r0, 3; @p0 ret; {store} add.u32 r0, r0, 1;
                 setp.lt.u32 p1, t, 9; @p1 bra top; add.u32 r1, r0, t; bra top;"
            ),
        ),
        (
            "a jump table",
            1,
            format!(
                "rem.u32 r0, t, 3; table: .branchtargets a, b, c; brx.idx r0, table; a: add.u32 r0, t, 1; b: bra join; c: add.u32 r0, t, 2; join: {store}"
            ),
        ),
    ];
    for (name, times, body) in cases {
        let stores = run_warp("", &body).0.totals.global_store;
        assert_eq!((stores.requests, stores.active_lanes), (times, 32 * times), "{name}");
    }
}

#[test]
fn a_shuffle_pairs_lanes_in_different_branches() {
    let body = "setp.lt.u32 p0, t, 16; @p0 bra low;
        add.u32 r0, t, 100; shfl.sync.bfly.b32 r1, r0, 16, 31, -1; bra done;
        low: shfl.sync.bfly.b32 r1, t, 16, 31, -1;
        done: st.global.u32 [own], r1;";
    assert_eq!(run_warp("", body).1[..32], (116..132).chain(0..16).collect::<Vec<_>>());
}

#[test]
fn one_generic_access_reaches_three_memories() {
    let body = ".shared .align 4 .b8 tile[128]; .local .align 4 .b8 cell[4];
        cvta.shared.u64 d0, tile; mad.wide.u32 d0, t, 4, d0; cvta.local.u64 d1, cell;
        setp.lt.u32 p0, t, 8; setp.lt.u32 p1, t, 24;
        selp.b64 d0, d0, d1, p0; selp.b64 d0, d0, own, p1;
        st.u32 [d0], t; ld.u32 r0, [d0]; st.global.u32 [own+128], r0;";
    let (report, out) = run_warp("", body);
    assert_eq!(out[32..64], (0..32).collect::<Vec<_>>());
    assert_eq!(
        (report.totals.shared_load.active_lanes, report.totals.global_load.active_lanes),
        (8, 8)
    );
}

#[test]
fn only_the_used_part_of_a_widened_load_can_be_a_bug() {
    let body = |used: &str| {
        format!(
            ".shared .align 16 .b8 three[12]; setp.gt.u32 p0, t, 0; @p0 ret;
        st.shared.v2.u32 [three], {{5, 6}}; ld.shared.v4.u32 {{r0, r1, r2, r3}}, [three];
        st.global.v2.u32 [out], {{r0, {used}}};"
        )
    };
    let (report, out) = run_warp("", &body("r1"));
    assert_eq!((report.totals.shared_load.bytes, &out[..2]), (16, &[5, 6][..]));
    for (used, kind) in [("r2", FindingKind::Uninitialised), ("r3", FindingKind::OutOfBounds)] {
        let report = run(&kernel("", &body(used)), [1; 3], [1; 3], &seeded(0)).unwrap().0;
        assert_eq!(report.findings[0].kind, kind);
    }
}

#[test]
fn a_short_copy_is_filled_with_zeros() {
    let body = ".shared .align 16 .b8 tile[512]; mad.lo.u32 r0, t, 16, tile;
        st.global.u32 [own+2048], -1; bar.sync 0; min.u32 r1, t, 16;
        cp.async.ca.shared.global [r0], [out+2048], 16, r1; cp.async.wait_all;
        ld.shared.v4.u32 {r1, r2, r3, r4}, [r0];
        mad.wide.u32 d0, t, 16, out; st.global.v4.u32 [d0], {r1, r2, r3, r4};";
    for (thread, words) in run_warp("", body).1.chunks(4).take(32).enumerate() {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        assert!(
            bytes.enumerate().all(|(at, byte)| byte == if at < thread { 0xff } else { 0 }),
            "{thread}"
        );
    }
}

#[test]
fn approximate_instructions_are_correctly_rounded() {
    let cases = [
        ("ex2", 8.0),
        ("lg2", 3f64.log2()),
        ("rsqrt", 3f64.powf(-0.5)),
        ("sin", 3f64.sin()),
        ("cos", 3f64.cos()),
        ("tanh", 3f64.tanh()),
        ("rcp", 1.0 / 3.0),
    ];
    for (name, expected) in cases {
        let out = run_warp("", &format!("{name}.approx.f32 r0, 3.0; st.global.u32 [own], r0;")).1;
        assert_eq!(f32::from_bits(out[0]), expected as f32, "{name}");
    }
}

fn printed(format: &str, stores: &str) -> String {
    let declarations = format!(
        ".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 a);
         .global .b8 format[] = {{{}0}}; .global .b8 word[5] = {{119, 97, 114, 112}};",
        format.bytes().map(|byte| format!("{byte},")).collect::<String>()
    );
    let body = format!(
        ".local .align 8 .b8 a[64]; setp.gt.u32 p0, t, 1; @p0 ret; {stores}
         .param .b64 f; .param .b64 arguments; .param .b32 n; cvta.local.u64 d0, a;
         st.param.b64 [f], format; st.param.b64 [arguments], d0; call (n), vprintf, (f, arguments);"
    );
    run_warp(&declarations, &body).0.output
}

#[test]
fn printf_formats_as_c_does() {
    let integers = "st.u32 [a], t; st.u32 [a+4], -42; st.u32 [a+8], 255; st.u64 [a+16], -1; st.u64 [a+24], word; st.u32 [a+32], 33;";
    assert_eq!(
        printed("%d|%05d|%#-6x|%llu|%5.3s|%c%%\n", integers),
        "0|-0042|0xff  |18446744073709551615|  war|!%\n1|-0042|0xff  |18446744073709551615|  war|!%\n"
    );
    let floats = "st.f64 [a], 2.5; st.f64 [a+8], -1234.56; st.f64 [a+16], 1e-5; st.f64 [a+24], 100.0; st.u64 [a+32], 0x7ff0000000000000; st.f64 [a+40], 0.75;";
    let line = "2.500000|-1.23e+03|1e-05|+100|INF|0x1.8p-1\n";
    assert_eq!(printed("%f|%.2e|%g|%+g|%F|%a\n", floats), line.repeat(2));
    assert_eq!(printed("%#.0f|%.1a|", floats), "2.|-0x1.3p+10|".repeat(2));
    assert_eq!(printed("%#x|%06.3d|%hhd|%n|", integers), "0|  -042|-1|%n|0x1|  -042|-1|%n|");
}

#[test]
fn counters_are_kept_by_instruction_and_by_source_line() {
    let body = ".loc 1 7 0\n setp.ge.u32 p0, t, 20; @p0 ret; mad.wide.u32 d0, t, 64, out;
        .loc 1 8 0\n ld.global.f32   r0, [d0]; fma.rn.f32 r0, r0, r0, r0;
        .loc 2 90 0, function_name f, inlined_at 1 9 0\n st.global.f32 [d0], r0;";
    let report = run_warp(".file 1 \"own.rs\" .file 2 \"header.h\"", body).0;
    let load = report.instructions.iter().find(|it| it.text == "ld.global.f32 r0, [d0]").unwrap();
    let traffic = load.counters.global_load;
    assert_eq!((load.ptx_line, traffic.requests, traffic.active_lanes), (8, 1, 20));
    assert_eq!((traffic.bytes, traffic.sectors, traffic.fewest_sectors), (80, 20, 3));
    let lines: Vec<_> =
        report.lines.iter().map(|line| (line.source.to_string(), line.counters.flops)).collect();
    assert_eq!(lines, [("own.rs:7".into(), 0), ("own.rs:8".into(), 40), ("own.rs:9".into(), 0)]);
    assert_eq!(report.idle_threads, 12);
}

#[test]
fn an_update_in_place_happens_once_and_is_observed_once() {
    let ptx = kernel("", "ld.global.u32 r0, [own]; add.u32 r0, r0, 5; st.global.u32 [own], r0;");
    let seen = RefCell::new(Vec::new());
    let observer = |access: &Access| seen.borrow_mut().push(access.clone());
    let mut options = seeded(0);
    let plain = run(&ptx, [1; 3], [40, 1, 1], &options).unwrap();
    options.observer = Some(&observer);
    assert_eq!(run(&ptx, [1; 3], [40, 1, 1], &options).unwrap(), plain);
    assert_eq!(plain.1[..41], [&[5; 40][..], &[0]].concat());

    let seen = seen.into_inner();
    let [load, store] = seen.iter().filter(|access| access.warp == 1).collect::<Vec<_>>()[..]
    else {
        panic!("{seen:?}")
    };
    assert_eq!(
        (load.kind, store.kind, store.space, store.active),
        (AccessKind::Load, AccessKind::Store, Space::Global, 0xff)
    );
    assert_eq!((store.addresses[1] - store.addresses[0], store.addresses[8]), (4, 0));
}

#[test]
fn an_observer_sees_the_lanes_that_stray() {
    let body = "mov.u64 d0, 0; ld.global.u32 r0, [d0];
        mov.u32 r1, s; mad.lo.u32 r1, t, 4, r1; st.shared.u32 [r1+-4], r0;
        st.global.u32 [own+2], r0; st.global.u32 [own], r0;";
    let seen = RefCell::new(Vec::new());
    let observer = |access: &Access| seen.borrow_mut().push((access.space, access.stray));
    let mut options = seeded(0);
    options.observer = Some(&observer);
    run(&kernel(".shared .align 4 .b8 s[128];", body), [1; 3], [4, 1, 1], &options).unwrap();
    let (global, shared) = (Space::Global, Space::Shared);
    assert_eq!(seen.into_inner(), [(global, 0xf), (shared, 1), (global, 0xf), (global, 0)]);
}

#[test]
fn a_long_launch_shows_progress() {
    let ptx = kernel(
        "",
        "mov.u32 r0, 0; again: add.u32 r0, r0, 1; setp.lt.u32 p0, r0, 100000; @p0 bra again;",
    );
    let seen = RefCell::new(Vec::new());
    let progress =
        |progress: sim::Progress| seen.borrow_mut().push((progress.blocks_done, progress.blocks));
    let mut options = seeded(0);
    options.progress = Some(&progress);
    options.cores = 1;
    run(&ptx, [12, 1, 1], [1; 3], &options).unwrap();
    let seen = seen.into_inner();
    assert!(seen.len() == 3 && seen.is_sorted_by(|a, b| a < b) && seen[2] == (10, 12), "{seen:?}");
}

#[test]
fn a_maximum_takes_three_inputs() {
    let body = "cvt.rn.f32.u32 r0, t; max.abs.f32 r1, 0f7fc00000, r0, -7.0; cvt.rzi.u32.f32 r1, r1;
                st.global.u32 [own], r1;";
    assert_eq!(run_warp("", body).1[..32], (0..32).map(|t| t.max(7)).collect::<Vec<_>>());
}

#[test]
fn a_parameter_has_a_short_address() {
    let body =
        "mov.b32 r0, buffer; ld.param.u64 d0, [r0]; cvt.u64.u32 d1, r0; cvta.param.u64 d1, d1;
                ld.u64 d1, [d1]; setp.eq.u64 p0, d0, d1; @p0 red.global.add.u32 [d0], 1;";
    assert_eq!(run_warp("", body).1[0], 32);
}

#[test]
fn the_runtime_supplies_a_barrier_for_the_grid() {
    let declaration =
        ".extern .func (.param .b32 status) cudaCGSynchronize(.param .b64 a, .param .b32 b);";
    let body = "red.global.add.u32 [out], 1;
                { .param .b64 a; .param .b32 b, c; call (c), cudaCGSynchronize, (a, b); }
                ld.global.u32 r0, [out]; red.global.add.u32 [out+4], r0;";
    let (report, out) = run(&kernel(declaration, body), [3, 2, 1], [8, 5, 1], &seeded(0)).unwrap();
    assert_eq!((report.findings, report.warnings, out[1]), (vec![], vec![], 240 * 240));
}

#[test]
fn an_address_names_the_block_that_owns_it() {
    let body = "mov.u32 r0, cell; mapa.shared::cluster.u32 r1, r0, t; getctarank.shared::cluster.u32 r1, r1;
                getctarank.shared::cluster.u32 r0, r0; mad.lo.u32 r0, r0, 100, r1;
                mad.wide.u32 own, %ctaid.x, 8, own; st.global.u32 [own], r0;";
    let ptx =
        kernel(".shared .u32 cell;", body).replace("buffer) {", "buffer) .reqnctapercluster 2 {");
    assert_eq!(run(&ptx, [2, 1, 1], [2, 1, 1], &seeded(0)).unwrap().1[..4], [0, 1, 100, 101]);
}
