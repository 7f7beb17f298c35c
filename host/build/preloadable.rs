//! Links the `warpline` program as a shared library that can also be run, as glibc's own is.
//! `warpline accelerate` preloads it into other programs, and cargo installs nothing but programs.

use std::path::Path;
use std::{env, fs};

use crate::Result;
use crate::link::rustc;

pub fn configure(out_dir: &Path) -> Result<()> {
    println!("cargo::rustc-check-cfg=cfg(stands_in_for_cublas, program_is_preloadable)");
    let is = |name, values: &[&str]| env::var(name).is_ok_and(|value| values.contains(&&*value));
    if !(env::var_os("CARGO_FEATURE_CLI").is_some()
        && is("CARGO_CFG_TARGET_OS", &["linux"])
        && is("CARGO_CFG_TARGET_ENV", &["gnu"])
        && is("CARGO_CFG_TARGET_ARCH", &["x86_64", "aarch64"]))
    {
        return Ok(());
    }
    println!("cargo::rustc-cfg=stands_in_for_cublas");
    // Optimised as one whole program, its thread-local variables would lie where only a program's can.
    const LTO: &str = "CARGO_PROFILE_RELEASE_LTO";
    println!("cargo::rerun-if-env-changed={LTO}");
    if is(LTO, &["true", "fat", "thin"]) {
        return Ok(());
    }

    // A linker names the interpreter only in a program. So ask it in one, and name that ourselves.
    let folder = out_dir.join("preloadable");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("probe.rs"), "fn main() {}\n")?;
    rustc(&folder)?.arg("probe.rs").output()?;
    let probe = fs::read(folder.join("probe")).unwrap_or_default();
    let texts = probe.split(|&byte| byte == 0).take(4096).filter_map(|it| str::from_utf8(it).ok());
    let Some(interpreter) =
        texts.into_iter().find(|text| text.starts_with('/') && text.contains("/ld-"))
    else {
        // It is linked statically, or this machine cannot link for the target.
        return Ok(());
    };
    let len = interpreter.len() + 1;
    let source = format!(
        "#![no_std]\n#[used]\n#[unsafe(link_section = \".interp\")]\n\
         static INTERPRETER: [u8; {len}] = *b\"{interpreter}\\0\";\n"
    );
    fs::write(folder.join("interpreter.rs"), source)?;
    let compiled =
        rustc(&folder)?.args(["--crate-type=lib", "--emit=obj", "interpreter.rs"]).output()?;
    if !compiled.status.success() {
        return Ok(());
    }
    // Nothing of it may shadow the other program's symbols, nor be shadowed by them.
    fs::write(folder.join("hidden.map"), "{ local: *; };\n")?;
    let (object, hidden) = (folder.join("interpreter.o"), folder.join("hidden.map"));
    let (object, hidden) = (object.display(), format!("--version-script={}", hidden.display()));
    for argument in
        ["-shared", "-l:Scrt1.o", "-Wl,-e,_start,-z,defs", "-Xlinker", &hidden, &object.to_string()]
    {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    println!("cargo::rustc-cfg=program_is_preloadable");
    Ok(())
}
