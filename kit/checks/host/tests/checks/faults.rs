//! A finding names the author's line, the panic's message and the array.

use warpline::sim::FindingKind;
use warpline::{Call, Error, Geometry};

use crate::{simulate, threads};

/// Each line of faults.rs that ends in `// @mark`.
pub fn lines(mark: &str) -> Vec<u32> {
    let source = (1..).zip(include_str!("../../../kernels/src/faults.rs").lines());
    source
        .filter(|(_, text)| text.ends_with(&format!("// @{mark}")))
        .map(|(line, _)| line)
        .collect()
}

fn place(mark: &str) -> String {
    format!("kernels/src/faults.rs:{} ", lines(mark)[0])
}

#[track_caller]
fn finds(call: Call, geometry: Geometry, kind: FindingKind, words: &[&str]) {
    // SAFETY: on the simulator every launch is safe.
    let error = unsafe { call.launch(geometry) }.unwrap_err();
    let Error::Finding { findings, .. } = &error else { panic!("{error}") };
    let says = |message: &str| words.iter().all(|word| message.contains(word));
    assert!(
        findings.iter().any(|it| it.kind == kind && says(&it.message)),
        "no {words:?} in {error}"
    );
}

#[test]
fn a_panic_has_its_message_and_its_line() {
    let (device, kernels) = simulate();
    let (x, mut out) = (device.upload_of(&[7, 2]).unwrap(), device.alloc_of(1).unwrap());
    for (which, (mark, message)) in (0..).zip([
        ("index", "index out of bounds: the len is 2 but the index is 7"),
        ("range", "the range from 1 to 7 is not within a slice of length 2"),
        ("division", "attempt to divide by zero"),
        ("unwrap", "called `Option::unwrap()` on a `None` value"),
        ("expect", "50% {of} // it*/"),
        ("assert", "assertion failed: n < 5"),
        ("assert_eq", r"left: 7\n right: 8"),
        ("assert_ne", "left != right"),
        ("panic", "7 is too large"),
        ("clamp", "a check in `"),
        ("tile", "the len is 4 but the index is 7"),
    ]) {
        finds(
            kernels.panics(which, &x, &mut out),
            threads(1),
            FindingKind::Trap,
            &[&place(mark), message],
        );
    }
}

#[test]
fn a_race_inside_a_library_is_the_callers() {
    let (device, kernels) = simulate();
    let (mut x, mut out) = (device.zeros_of(2).unwrap(), device.alloc_of(2).unwrap());
    for (which, mark) in (0..).zip(["read", "sum", "atomic"]) {
        let both = [&*place("write"), &place(mark)];
        finds(kernels.races(which, &mut x, &mut out), threads(2), FindingKind::Race, &both);
    }
}

#[test]
fn a_shared_array_has_a_name_that_its_author_knows() {
    let (device, kernels) = simulate();
    let mut out = device.alloc_of(2).unwrap();
    let unnamed = format!("`shared_array_at_line_{}`", lines("declaration")[0]);
    finds(kernels.shared_races(0, &mut out), threads(2), FindingKind::Race, &[&unnamed]);
    finds(kernels.shared_races(1, &mut out), threads(2), FindingKind::Race, &["`named`"]);
}

#[test]
fn a_barrier_is_the_callers() {
    let (device, kernels) = simulate();
    let mut out = device.alloc_of(64).unwrap();
    // SAFETY: on the simulator every launch is safe.
    let said = format!("{:?}", unsafe { kernels.divided_barrier(&mut out).launch(threads(64)) });
    let names = |line: &u32| said.contains(&format!("at kernels/src/faults.rs:{line} (PTX"));
    assert!(lines("barrier").iter().any(names), "{said}");
}

#[test]
fn the_page_shows_the_fault_in_the_authors_source() {
    let (device, kernels) = simulate();
    let (mut x, mut out) = (device.zeros_of(2).unwrap(), device.alloc_of(2).unwrap());
    let page = concat!(env!("CARGO_TARGET_TMPDIR"), "/races.html");
    let text = kernels.races(0, &mut x, &mut out).explain(threads(2), page).unwrap();
    assert!(text.contains("race in `races`") && text.contains("`x`"), "{text}");
    assert!(std::fs::read_to_string(page).unwrap().contains("x.add(1).read()"));
}

#[test]
fn the_page_says_what_the_launch_says() -> warpline::Result<()> {
    let (device, kernels) = simulate();
    let page = concat!(env!("CARGO_TARGET_TMPDIR"), "/views.html");
    let (mut x, mut rounded) = (device.alloc(33)?, device.alloc_of(32)?);
    x.slice_mut(..32)?.fill(1.0)?;
    let call = kernels.round_to_bf16(x.slice(1..)?, &mut rounded);
    let text = call.explain(threads(32), page)?;
    assert!(text.contains("uninitialised") && text.contains("thread (31, 0, 0)"), "{text}");
    finds(call, threads(32), FindingKind::Uninitialised, &["thread (31, 0, 0)"]);

    x.fill(1.0)?;
    let call = kernels.round_to_bf16(x.slice(1..)?, &mut rounded);
    let text = call.explain(threads(32), page)?;
    let sectors = text.lines().find_map(|line| line.trim().strip_prefix("sectors")).unwrap();
    let launched = unsafe { call.launch(threads(32)) }?.unwrap().report.totals.global_load;
    assert_eq!((sectors.trim(), launched.sectors), ("5", 5), "{text}");
    Ok(())
}
