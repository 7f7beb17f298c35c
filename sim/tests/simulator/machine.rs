//! Buffers, and what lasts from one launch to the next.

use std::cell::RefCell;

use sim::{Error, FindingKind, Launch, Machine, Module, ParameterKind, limits};

use crate::support::{download, kernel, run, seeded, upload, words};

fn findings(machine: &mut Machine, module: &Module, buffer: u64) -> Vec<sim::Finding> {
    let launch = Launch::new("test", [1; 3], [2, 1, 1]).argument(buffer.to_le_bytes());
    machine.launch(module, &launch, &seeded(0)).unwrap().findings
}

#[test]
fn ranges_outside_a_buffer_are_refused() {
    let mut machine = Machine::new();
    let buffer = upload(&mut machine, "a", &[1, 2, 3, 4]);
    assert_eq!(buffer % 256, 0);
    assert!(matches!(
        machine.write(buffer + 1, &[0; 4]),
        Err(Error::InvalidAddress { bytes: 4, .. })
    ));
    assert!(machine.read(buffer - 1, &mut [0]).is_err());
    assert!(machine.copy(buffer, buffer, u64::MAX).is_err());
    assert!(machine.free(buffer + 1).is_err());
    assert_eq!(download(&machine, buffer + 1, 3), [2, 3, 4]);
    let too_much = machine.allocate("b", limits::GLOBAL_BYTES);
    assert!(
        matches!(too_much, Err(Error::OutOfMemory { free, .. }) if free == limits::GLOBAL_BYTES - 4)
    );
}

#[test]
fn a_copy_keeps_unwritten_bytes_unwritten() {
    let module =
        Module::parse(&kernel("", "ld.global.u32 r0, [own]; st.global.u32 [own], r0;")).unwrap();
    let mut machine = Machine::new();
    let (half, whole) =
        (machine.allocate("half", 8).unwrap(), upload(&mut machine, "whole", &[0; 8]));
    machine.write(half, &[1; 4]).unwrap();
    assert_eq!(findings(&mut machine, &module, whole), []);
    machine.copy(whole, half, 8).unwrap();
    let found = findings(&mut machine, &module, whole);
    assert_eq!(
        (found[0].kind, found[0].thread, found[0].occurrences),
        (FindingKind::Uninitialised, [1, 0, 0], 1)
    );
}

#[test]
fn a_freed_buffer_is_out_of_bounds() {
    let module = Module::parse(&kernel("", "st.global.u32 [own], t;")).unwrap();
    let mut machine = Machine::new();
    let freed = machine.allocate("a", 8).unwrap();
    machine.free(freed).unwrap();
    machine.allocate("b", 8).unwrap();
    assert!(findings(&mut machine, &module, freed)[0].message.contains("freed"));
    assert!(machine.free(freed).is_err());
}

#[test]
fn variables_last_between_launches_of_one_module() {
    let ptx = kernel(
        ".global .u32 count = 10;",
        "atom.global.add.u32 r0, [count], 1; st.global.u32 [own], r0;",
    );
    let (first, second) = (Module::parse(&ptx).unwrap(), Module::parse(&ptx).unwrap());
    let mut machine = Machine::new();
    let out = machine.allocate("out", 8).unwrap();
    for (module, expected) in [(&first, 10), (&second, 10), (&first, 12)] {
        assert_eq!(findings(&mut machine, module, out), []);
        assert_eq!(words(&download(&machine, out, 4)), [expected]);
    }
}

#[test]
fn entries_list_their_parameters_and_bounds() {
    let ptx = ".version 7.8 .target sm_80, debug
        .visible .entry k(.param .u32 n, .param .u64 .ptr.global.align 4 p, .param .f64 x,
                          .param .align 8 .b8 slice[16]) .maxntid 16, 8 .minnctapersm 2 { made.up %x; }";
    let module = Module::parse(ptx).unwrap();
    let entry = module.entry("k").unwrap();
    let parameters: Vec<_> =
        entry.parameters.iter().map(|p| (p.size, p.alignment, p.kind)).collect();
    use ParameterKind::{Bytes, Float, Integer, Pointer};
    assert_eq!(parameters, [(4, 4, Integer), (8, 8, Pointer), (8, 8, Float), (16, 8, Bytes)]);
    assert_eq!(
        (entry.max_threads, module.target(), module.version()),
        (Some(128), "sm_80", (7, 8))
    );
    assert_eq!(
        module.entry("j").unwrap_err().to_string(),
        "the PTX has no entry `j`; its entries are: k"
    );
}

#[test]
fn the_host_sets_a_variable() {
    let body = "ld.const.u32 r0, [scale]; st.global.u32 [own], r0;";
    let declarations = ".shared .u32 other; .global .u32 first; .const .u32 scale = 1;";
    let module = Module::parse(&kernel(declarations, body)).unwrap();
    let mut machine = Machine::new();
    let out = upload(&mut machine, "out", &[0; 8]);
    machine.write_variable(&module, "scale", &7_u32.to_le_bytes()).unwrap();
    for (name, bytes) in [("scale", 5), ("other", 4), ("missing", 4)] {
        let refusal = machine.write_variable(&module, name, &vec![0; bytes]);
        assert!(matches!(refusal, Err(Error::UnknownVariable { .. })), "{name}");
    }
    assert_eq!(findings(&mut machine, &module, out), []);
    assert_eq!(words(&download(&machine, out, 8)), [7, 7]);
}

#[test]
fn a_watcher_sees_a_buffer_after_each_write() {
    let seen = RefCell::new(Vec::new());
    let watch = |_, contents: &[u8]| seen.borrow_mut().push(words(contents)[0]);
    let mut options: sim::Options = seeded(0);
    options.watcher = Some(&watch);
    run(&kernel("", "red.global.add.u32 [out], 1;"), [1; 3], [96, 1, 1], &options).unwrap();
    assert_eq!(seen.into_inner(), [32, 64, 96]);
}

#[test]
fn padding_may_be_copied_but_not_computed_with() {
    let copy = "mad.wide.u32 own, t, 12, own; ld.global.u32 r0, [own+12]; st.global.u32 [own], r0;";
    let sum = copy.replace("st.", "add.u32 r0, r0, 1; st.");
    // Each stretch of `period` bytes has only its first `written`.
    for (body, written, period, is_clean) in
        [(copy, 12, 16, true), (&sum, 12, 16, false), (copy, 4, 8, false), (copy, 28, 32, false)]
    {
        let mut machine = Machine::new();
        let buffer = machine.allocate("structs", 32).unwrap();
        for start in (0..32).step_by(period) {
            machine.write(buffer + start, &vec![1; written]).unwrap();
        }
        let found = findings(&mut machine, &Module::parse(&kernel("", body)).unwrap(), buffer);
        assert_eq!(found.is_empty(), is_clean, "{written} of {period}: {body}");
    }
}
