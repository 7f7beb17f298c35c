//! What a whole program asks of the machine: lasting variables, the host's memory, footprints.

use sim::{FindingKind, Launch, Machine, Module};

use crate::support::{download, kernel, run, seeded, upload, words};

fn one_warp(buffer: u64) -> Launch {
    Launch::new("test", [1; 3], [32, 1, 1]).argument(buffer.to_le_bytes())
}

#[test]
fn a_loaded_module_s_variable_is_a_buffer_for_other_modules() {
    let mut machine = Machine::new();
    let [first, second] = ["= 5", "= 7"].map(|value| {
        let body = "ld.global.u32 r0, [own_value]; red.global.add.u32 [out], r0;";
        machine.load(&kernel(&format!(".global .u32 own_value {value};"), body)).unwrap()
    });
    let variable = first.address_of("own_value").unwrap();
    let report = machine.launch(&second, &one_warp(variable), &seeded(0)).unwrap();
    assert_eq!(report.findings, []);
    assert_eq!(words(&download(&machine, variable, 4)), [5 + 32 * 7]);
}

#[test]
fn a_kernel_reaches_shared_host_memory_and_leaves_its_footprint() {
    const HOST: u64 = 0x7f00_ffff_ffc0;
    let mut machine = Machine::new();
    let buffer = machine.allocate("managed", 124).unwrap();
    machine.share(buffer, HOST, HOST - 4096..HOST + 4096).unwrap();
    let fill = |host, bytes: &mut [u8]| bytes.fill(u8::from(host == HOST));
    let mut options = seeded(0);
    options.footprint = true;
    options.host_memory = Some(&fill);
    let body = "ld.u8 r0, [own]; setp.lt.u32 p0, t, 2; @p0 st.u16 [own+2], 0;";
    let module = Module::parse(&kernel("", body)).unwrap();
    let report = machine.launch(&module, &one_warp(HOST), &options).unwrap();

    assert_eq!(report.findings[0].kind, FindingKind::OutOfBounds);
    assert_eq!(report.findings[0].thread, [31, 0, 0]);
    assert_eq!(download(&machine, buffer, 9), [1, 1, 0, 0, 1, 1, 0, 0, 1]);
    assert_eq!(report.footprint.writes, [buffer + 2..buffer + 4, buffer + 6..buffer + 8]);
    let reads = (0..31).map(|lane| buffer + 4 * lane..buffer + 4 * lane + 1);
    assert_eq!(report.footprint.reads, Vec::from_iter(reads));
}

#[test]
fn a_kernel_calls_a_pointer_that_another_stored() {
    let function = ".func (.param .b32 value) seven() { st.param.b32 [value], 7; }
        .entry point(.param .u64 to) {
            .reg .b64 a, b; ld.param.u64 a, [to]; mov.u64 b, seven; st.u64 [a], b;
        }";
    let body = "ld.u64 d0, [out]; { .param .b32 got; any: .callprototype (.param .b32 _) _ ();
        call (got), d0, (), any; ld.param.b32 r0, [got]; } st.u32 [own+8], r0;";
    let (mut machine, module) = (Machine::new(), Module::parse(&kernel(function, body)).unwrap());
    let out = upload(&mut machine, "out", &[0; 256]);
    let point = Launch::new("point", [1; 3], [1; 3]).argument(out.to_le_bytes());
    for launch in [point, one_warp(out)] {
        assert_eq!(machine.launch(&module, &launch, &seeded(0)).unwrap().findings, []);
    }
    assert_eq!(words(&download(&machine, out + 8, 4)), [7]);
}

#[test]
fn a_path_is_read_with_its_escapes() {
    let ptx = kernel(r#".file 1 "caf\303\251\\a.cu""#, ".loc 1 3 0\ntrap;");
    let (report, _) = run(&ptx, [1; 3], [1; 3], &seeded(0)).unwrap();
    assert_eq!(report.findings[0].source.as_ref().unwrap().file, "café\\a.cu");
}
