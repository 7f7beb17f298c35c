//! A buffer whose type is declared must not be taken for another.

use sim::{FindingKind, Launch, Machine, Module};

use crate::support::{kernel, seeded, upload};

#[test]
fn only_a_wrong_type_is_reported() {
    const F32: &str = "ld.global.f32 r0, [own];";
    const USED_AS_F32: &str = "ld.global.b32 r0, [out]; add.f32 r1, r0, r0;";
    const STORED_F32: &str = "cvt.rn.f32.u32 r0, t; mad.wide.u32 d0, t, 8, out; st.b32 [d0], r0;";
    const WORDS: &str = "ld.global.u32 r0, [own];";
    const NARROWED: &str = "mad.wide.u32 d0, t, 8, out; ld.u32 r0, [d0]; ld.u32 r1, [d0+4];";
    const FLOAT4: &str = "ld.global.v4.f32 {r0, r1, r2, r3}, [out];";
    const F64: &str = "ld.global.b64 d0, [out]; cvt.rn.f32.f64 r0, d0;";
    let (clean, warning, finding) = ([0, 0], [0, 1], [1, 0]);
    let cases = [
        ("f64", 8, [F32, USED_AS_F32, STORED_F32, WORDS, FLOAT4].as_slice(), finding),
        ("i64", 8, &[F32, USED_AS_F32, WORDS], finding),
        ("i64", 8, &[NARROWED], clean),
        ("f64", 8, &[F64], clean),
        ("f32", 4, &[F64], finding),
        ("f32", 4, &[F32, USED_AS_F32, WORDS, FLOAT4], clean),
        ("i32", 4, &[F32, USED_AS_F32], warning),
        ("f16", 2, &[F32], finding),
        ("f16", 2, &[WORDS, FLOAT4], clean),
        ("u8", 1, &[F32, F64], clean),
    ];
    for (name, bytes, bodies, expected) in cases {
        for body in bodies {
            let mut machine = Machine::new();
            let out = upload(&mut machine, "out", &[0; 256]);
            machine.declare(out, name, bytes).unwrap();
            let launch = Launch::new("test", [1; 3], [32, 1, 1]).argument(out.to_le_bytes());
            let module = Module::parse(&kernel("", body)).unwrap();
            let report = machine.launch(&module, &launch, &seeded(0)).unwrap();
            let lists = [report.findings, report.warnings];
            assert_eq!(lists.each_ref().map(Vec::len), expected, "{name}: {body}");
            assert!(lists.iter().flatten().all(|it| it.kind == FindingKind::WrongType));
        }
    }
}
