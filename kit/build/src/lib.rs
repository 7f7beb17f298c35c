//! Compiles a crate of GPU kernels from its host's build script. `warpline new` makes a project
//! that uses it, with the patches that it needs.

mod assembly;
mod bindings;
mod statics;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

use anyhow::{Context, Result, ensure};
use cuda_builder::CudaBuilder;
use rustc_codegen_nvvm::tools::{RUST_SRC_VARIABLE, find_or_fetch_rust_src};
use rustc_codegen_nvvm::{Build, Mode, SIGNATURE_NOTE, Signature, ptx, ptxas, serve_if_asked};

/// Runs `builder`, and writes `kernels.rs` in `OUT_DIR`: the PTX, and a method to launch each kernel.
/// If the kernels do not compile, or ptxas refuses one, it prints why and ends the script.
///
/// ```no_run
/// warpline_build::compile(cuda_builder::CudaBuilder::new("../kernels"));
/// ```
///
/// The script is started again to serve as the compiler, so call this before anything else.
/// The builder's `arch` and `build_args` apply. Its options for NVIDIA's own back end are refused.
pub fn compile(builder: CudaBuilder) {
    let (arch, options) = (builder.arch, check_options(&builder));
    serve_if_asked(|_, arch, arguments| builder.arch(arch).build_args(arguments).build());
    if let Err(error) = options.and_then(|()| run(arch)) {
        eprintln!("error: {error:#}");
        process::exit(1);
    }
}

fn check_options(builder: &CudaBuilder) -> Result<()> {
    for (is_set, option) in [
        (!builder.release, "release(false)"),
        (builder.nvptx_32, "nvptx_32"),
        (builder.ftz, "ftz"),
        (builder.fast_sqrt, "fast_sqrt"),
        (builder.fast_div, "fast_div"),
        (builder.optix, "optix"),
        (builder.emit.is_some(), "emit_llvm_*"),
        (builder.debug != cuda_builder::DebugInfo::None, "debug"),
        (builder.ptx_file_copy_path.is_some(), "copy_to"),
    ] {
        ensure!(
            !is_set,
            "remove CudaBuilder's `{option}`. Kernels are always optimised, exact and 64-bit, with \
             line information; `warpline_kit::fast` has approximate maths, and `warpline build-ptx` \
             gives the PTX"
        );
    }
    Ok(())
}

fn run(arch: cuda_builder::NvvmArch) -> Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").context("this is not a build script")?);
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out.
    let target_dir = out_dir.ancestors().nth(4).context("OUT_DIR is not in a target folder")?;
    let rust_src = &find_or_fetch_rust_src(target_dir)?;
    // The builder already knows where the kernels are.
    let build = Build { kernels: Path::new("."), target_dir, rust_src, mode: Mode::Project };
    let compiled = build.compile(arch, &[])?;

    let (mut cut, mut whole) = (ptx::cut(&compiled.ptx)?, ptx::whole(&compiled.ptx)?);
    let registers = match ptxas::find_or_fetch(target_dir) {
        Ok(ptxas) => {
            assembly::register_notes(&ptxas, &cut, &target_dir.join("cuda-builder/registers"))?
        }
        Err(error) => {
            println!("cargo::warning=a GPU may refuse these kernels, since {error}");
            BTreeMap::new()
        }
    };
    let shared_file = statics::note_sharing(&mut cut, &env::var("CARGO_PKG_NAME")?);
    let mut notes = Vec::new();
    for signature in &compiled.signatures {
        notes.push((&signature.name, format!("{SIGNATURE_NOTE}{}\n", ascii_json(signature)?)));
    }
    // The registers come last, where a launch looks for them.
    for (name, note) in notes.iter().map(|(name, note)| (*name, note)).chain(&registers) {
        cut.entry(name.clone()).and_modify(|module| *module += note);
        whole += note;
    }

    let modules = out_dir.join("modules");
    ptx::write_modules(&modules, &cut)?;
    if let Some(file) = shared_file {
        fs::write(modules.join(file), &whole)?;
    }
    fs::write(out_dir.join("kernels.ptx"), whole)?;
    let methods = bindings::generate(&compiled.signatures, own_crates()?);
    fs::write(out_dir.join("kernels.rs"), methods)?;

    println!("{}", compiled.directives);
    println!("cargo::rerun-if-env-changed={RUST_SRC_VARIABLE}");
    println!("cargo::rerun-if-env-changed={}", ptxas::VARIABLE);
    println!("cargo::rerun-if-changed=Cargo.toml");
    for source in &compiled.sources {
        println!("cargo::rerun-if-changed={}", source.display());
    }
    for line in compiled.warnings.lines() {
        println!("cargo::warning={line}");
    }
    // `warpline build-ptx` finds this in cargo's messages.
    println!("cargo::rustc-env=WARPLINE_MODULES={}", modules.display());
    Ok(())
}

/// PTX is ASCII, even in its comments, and Rust's names need not be.
fn ascii_json(signature: &Signature) -> Result<String> {
    let escape = |unit| match u8::try_from(unit) {
        Ok(byte @ ..128) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    Ok(serde_json::to_string(signature)?.encode_utf16().map(escape).collect())
}

/// The crates that the host depends on by path: each one's own name, and the host's name for it.
fn own_crates() -> Result<BTreeMap<String, String>> {
    let mut cargo = process::Command::new(env::var("CARGO")?);
    let output =
        cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).output()?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    let host = env::var("CARGO_PKG_NAME")?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let hosts = packages.filter(|package| package["name"] == *host);
    let dependencies = hosts.filter_map(|host| host["dependencies"].as_array()).flatten();
    let names = dependencies
        .filter(|it| it["path"].is_string() && it["kind"].is_null() && it["optional"] == false)
        .filter_map(|it| {
            let name = it["name"].as_str()?;
            let alias = it["rename"].as_str().unwrap_or(name);
            Some((name.replace('-', "_"), alias.replace('-', "_")))
        });
    Ok(names.collect())
}
