//! The edits themselves. None of cuda_std's moves a line, so its line information still matches the
//! published sources.

use super::Edit;
use crate::ir::{DYNAMIC_SHARED, ROUND_TO_BF16, SHARED_MARK};

fn edit(file: &'static str, from: impl Into<String>, to: impl Into<String>) -> Edit {
    Edit { file, from: from.into(), to: to.into() }
}

/// The edits that a crate needs, if any.
pub(crate) fn for_crate(name: &str, version: &str) -> Option<Vec<Edit>> {
    let groups = match name {
        "cuda_std_macros" => vec![attributes()],
        "cuda_std" => {
            vec![language(), registers_and_barriers(), maths(), macros(), assembly(), atomics()]
        }
        "half" if version.starts_with("1.8.") => vec![native_f16(), native_bf16()],
        _ => return None,
    };
    Some(groups.into_iter().flatten().collect())
}

/// The macros left `nvvm_internal` attributes for the old back end to act on.
fn attributes() -> Vec<Edit> {
    let parse_kernel = "let mut item = parse_macro_input!(item as ItemFn);";
    let parse_static = "let mut global = syn::parse_macro_input!(item as syn::ItemStatic);";
    let refuse =
        "if let Some(error) = refusal(&item.sig) { return error.to_compile_error().into(); }";
    let finish = "item.to_token_stream().into()";
    let attach = "item.block.stmts.push(Stmt::Expr(syn::Expr::Verbatim(body)));";
    let allow =
        "allow(improper_ctypes_definitions, improper_gpu_kernel_arg, unknown_lints, unused_braces)";
    vec![
        edit("lib.rs", r#"parse_quote!(extern "C")"#, r#"parse_quote!(extern "ptx-kernel")"#),
        edit("lib.rs", "nvvm_internal(kernel(#input))", format!("inline(never), {allow}")),
        edit("lib.rs", r#"target_arch="nvptx", "#, ""),
        edit("lib.rs", "nvvm_internal(used)", "inline(never)"),
        edit(
            "lib.rs",
            parse_kernel,
            format!("let (item, body) = detach_body(item); {parse_kernel} {refuse}"),
        ),
        edit("lib.rs", finish, format!("{attach} {finish}")),
        edit("lib.rs", parse_static, format!("return mark_static(attr, item); {parse_static}")),
        edit("lib.rs", "", include_str!("added/cuda_std_macros.rs")),
    ]
}

/// Features that have since been stabilised or removed, and the panic handler.
fn language() -> Vec<Edit> {
    let report = "{ extern \"Rust\" { #[rustc_std_internal_symbol] \
                  fn report_panic(info: &core::panic::PanicInfo); } report_panic(_info); __nvvm_trap() }";
    vec![
        edit(
            "lib.rs",
            "        register_attr,",
            "rustc_attrs, allow_internal_unstable, allow_internal_unsafe,",
        ),
        edit("lib.rs", "        asm,", ""),
        edit("lib.rs", "    register_attr(nvvm_internal)", ""),
        edit(
            "lib.rs",
            "extern crate alloc;",
            "extern crate alloc; macro_rules! asm { ($($t:tt)*) => { core::arch::asm!($($t)*) } }",
        ),
        edit("lib.rs", "{ __nvvm_trap() }", report),
        // cuda_std is compiled once, for the oldest target.
        edit("cfg.rs", r#"env!("CUDA_ARCH")"#, r#""750""#),
    ]
}

/// Externs that the old back end supplied.
fn registers_and_barriers() -> Vec<Edit> {
    let link = |file, name: &str, intrinsic: &str| {
        let declaration = format!("fn __nvvm_{name}()");
        edit(file, &declaration, format!(r#"#[link_name = "llvm.{intrinsic}"] {declaration}"#))
    };
    let mut edits = vec![
        link("lib.rs", "trap", "trap"),
        link("thread.rs", "warp_size", "nvvm.read.ptx.sreg.warpsize"),
        link("thread.rs", "block_barrier", "nvvm.barrier0"),
        link("thread.rs", "grid_fence", "nvvm.membar.gl"),
        link("thread.rs", "device_fence", "nvvm.membar.gl"),
        link("thread.rs", "system_fence", "nvvm.membar.sys"),
    ];
    for (name, register) in [
        ("thread_idx", "tid"),
        ("block_dim", "ntid"),
        ("block_idx", "ctaid"),
        ("grid_dim", "nctaid"),
    ] {
        for axis in ["x", "y", "z"] {
            let intrinsic = format!("nvvm.read.ptx.sreg.{register}.{axis}");
            edits.push(link("thread.rs", &format!("{name}_{axis}"), &intrinsic));
        }
    }
    edits
}

/// NVIDIA's libdevice becomes LLVM's exact equivalents, or else the device library's functions of
/// the same names. `log2` called `log10`.
fn maths() -> Vec<Edit> {
    let mut edits = vec![];
    for (name, intrinsic) in [
        ("ceil", "ceil"),
        ("copysign", "copysign"),
        ("fabs", "fabs"),
        ("floor", "floor"),
        ("fma", "fma"),
        ("fmax", "maxnum"),
        ("fmin", "minnum"),
        ("rint", "rint"),
        ("round", "round"),
        ("sqrt", "sqrt"),
        ("trunc", "trunc"),
    ] {
        for (suffix, float) in [("f", "f32"), ("", "f64")] {
            let from = format!(r#"link_name = "__nv_{name}{suffix}""#);
            let to = format!(r#"link_name = "llvm.{intrinsic}.{float}""#);
            edits.push(edit("intrinsics.rs", from, to));
        }
    }
    let internal = r#"#[rustc_std_internal_symbol] #[doc = ""#;
    edits.push(edit("intrinsics.rs", r#"#[link_name = "__nv_"#, internal));
    for float in ["f32", "f64"] {
        let body = |name| {
            format!("fn log2(self) -> {float} {{\n        {float}_intrinsic!(self, {name}())")
        };
        edits.push(edit("float.rs", body("log10"), body("log2")));
    }
    edits.push(edit("lib.rs", "pub use crate::f16;", "pub use crate::{f16, GpuFloat};"));
    edits
}

/// Printing, assertions and shared memory give way to the macros in `added/cuda_std.rs`.
fn macros() -> Vec<Edit> {
    let dynamic = format!(
        "unsafe {{ let address; asm!(\"{SHARED_MARK} {DYNAMIC_SHARED} 0 1024 {{}}\", out(reg64) address, \
         options(pure, nomem, nostack)); address }}"
    );
    vec![
        edit("io.rs", "#[macro_export]", "#[cfg(any())]"),
        edit("shared.rs", "#[macro_export]", "#[cfg(any())]"),
        edit("shared.rs", "#[nvvm_internal(addrspace(3))]", ""),
        edit("shared.rs", "unsafe { DYN_SHARED.get() as *mut T }", dynamic),
        edit("lib.rs", "", include_str!("added/cuda_std.rs")),
    ]
}

/// Instructions that lack their closing semicolon, or that PTX does not have in that form.
fn assembly() -> Vec<Edit> {
    let events = (0..8).map(|event| format!("{event} => asm!(\"pmevent {event};\"), "));
    let mut edits = vec![
        edit("warp.rs", r#"%laneid""#, r#"%laneid;""#),
        edit("mem.rs", r#"_smem_size""#, r#"_smem_size;""#),
        edit("misc.rs", r#"%clock64""#, r#"%clock64;""#),
        edit("misc.rs", r#""brkpt""#, r#""brkpt;""#),
        edit(
            "misc.rs",
            "asm!(\n            \"pmevent {}\",\n            in(reg32) counter\n        )",
            format!("match counter {{\n{}\n_ => {{}}\n}}", String::from_iter(events)),
        ),
        edit("ptr.rs", r#".u64 {}, {}""#, r#".u64 {}, {};""#),
        edit("ptr.rs", r#"asm!(".reg .pred p;");"#, ""),
        edit("ptr.rs", r#"asm!("selp.u32 {}, 1, 0, p;", out(reg32) ret);"#, ""),
        edit("ptr.rs", r#"asm!("isspacep"#, r#"asm!("{{ .reg .pred p; isspacep"#),
        edit(
            "ptr.rs",
            r#"p, {}", in"#,
            r#"p, {1}; selp.u32 {0}, 1, 0, p; }}", out(reg32) ret, in"#,
        ),
        edit("thread.rs", r#""nanosleep {}""#, r#""nanosleep.u32 {};""#),
    ];
    // LLVM copies a call that it does not know for a barrier, and these names are gone.
    for (kind, result) in [("popc", "u32"), ("and", "bool"), ("or", "bool")] {
        let name = format!("__nvvm_sync_threads_{}", kind.replace("popc", "count"));
        edits.extend([
            edit(
                "thread.rs",
                format!("extern \"C\" {{\n        #[link_name = \"llvm.nvvm.barrier0.{kind}\"]\n        fn {name}(predicate: u32) -> u32"),
                format!("extern \"unadjusted\" {{\n#[link_name = \"llvm.nvvm.barrier.cta.red.{kind}.aligned.all\"]\nfn {name}(barrier: u32, predicate: bool) -> {result}"),
            ),
            edit("thread.rs", format!("{name}(predicate) }}"), format!("{name}(0, predicate != 0) as u32 }}")),
        ]);
    }
    edits.push(edit(
        "lib.rs",
        "        link_llvm_intrinsics",
        "link_llvm_intrinsics, abi_unadjusted",
    ));
    edits
}

/// Scopes, orderings and types under the names that PTX gives them.
fn atomics() -> Vec<Edit> {
    let file = "atomic/intrinsics.rs";
    let operation = "stringify!($op),\n                            \".\",\n                            ptx_type!($type),";
    let operations = r#"macro_rules! operation {
        (inc, $type:tt, $width:tt) => { concat!("add.u", $width) };
        (dec, $type:tt, $width:tt) => { concat!("add.u", $width) };
        (add, i64, $width:tt) => { "add.u64" };
        (add, $type:tt, $width:tt) => { concat!("add.", ptx_type!($type)) };
        (min, $type:tt, $width:tt) => { concat!("min.", ptx_type!($type)) };
        (max, $type:tt, $width:tt) => { concat!("max.", ptx_type!($type)) };
        ($bitwise:tt, $type:tt, $width:tt) => { concat!(stringify!($bitwise), ".b", $width) };
    }
    macro_rules! step { (inc) => { "1" }; (dec) => { "-1" }; } use core::concat;"#;
    vec![
        edit(file, "use core::concat;", operations.replace('\n', " ")),
        edit(file, "$type:ty, $scope", "$type:ident, $scope"),
        edit(file, operation, "operation!($op, $type, $width),\n\n"),
        edit(
            file,
            "\"add\",\n                            \".\",\n                            ptx_type!($type),",
            "operation!(add, $type, $width),\n\n",
        ),
        edit(
            file,
            "\n                            \" {}, [{}];\"",
            "\n\" {}, [{}], \", step!($op), \";\"",
        ),
        edit(file, "load_scope!($ordering, $scope)", "load_scope!($ordering, $scope_asm)"),
        edit(
            file,
            "macro_rules! ordering {",
            r#"macro_rules! ordering { (acqrel) => { "acq_rel." };"#,
        ),
        edit(file, "fence.sc.gl;", "fence.sc.gpu;"),
        edit(file, "fence.acq_rel.gl;", "fence.acq_rel.gpu;"),
        edit("atomic.rs", "SystemAtomicF32, 4, device", "SystemAtomicF32, 4, system"),
        edit("atomic.rs", "SystemAtomicF64, 8, device", "SystemAtomicF64, 8, system"),
    ]
}

/// `f16` computes in `f32`. With the GPU's conversions, LLVM folds that into one `f16` instruction.
fn native_f16() -> Vec<Edit> {
    let file = "binary16/convert.rs";
    let mut edits = vec![edit(
        "lib.rs",
        "#![allow(clippy::verbose",
        "#![feature(f16)] #![allow(clippy::verbose",
    )];
    for float in ["f32", "f64"] {
        let narrow = format!("    {float}_to_f16_fallback(f)\n");
        let widen = format!("    f16_to_{float}_fallback(i)\n");
        edits.push(edit(file, narrow, "(f as f16).to_bits()\n"));
        edits.push(edit(file, widen, format!("f16::from_bits(i) as {float}\n")));
    }
    edits
}

/// Rust has no `bf16`, so the adapter makes this call LLVM's rounding: one instruction from Ampere on.
fn native_bf16() -> Vec<Edit> {
    let file = "bfloat/convert.rs";
    let (narrow, widen) =
        ("fn f32_to_bf16(value: f32) -> u16 {", "fn bf16_to_f32(i: u16) -> f32 {");
    let call = format!(
        "extern \"C\" {{ fn {ROUND_TO_BF16}(x: f32) -> u16; }} return unsafe {{ {ROUND_TO_BF16}(value) }};"
    );
    vec![
        edit(file, narrow, format!("{narrow} {call}")),
        edit(file, widen, format!("{widen} return f32::from_bits(u32::from(i) << 16);")),
    ]
}
