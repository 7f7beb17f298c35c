//! Answers cust's `-lcuda` where there is no driver, without hiding the driver where there is one.
//!
//! This crate defines the functions that cust calls, and opens the driver at run time, so it needs
//! nothing from that library. A dependent may call any other function, and then does. Cargo puts
//! our folder ahead of all others on the linker's path, so a plain empty library would win.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};
use std::{env, fs};

use crate::Result;

pub fn provide_libcuda(out_dir: &Path) -> Result<()> {
    let folder = out_dir.join("link");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(folder.join("last"))?;
    println!("cargo::rustc-link-search=native={}", folder.display());
    // cust does not ask for it in a project from `warpline new`, which may call the driver too.
    println!("cargo::rustc-link-lib=dylib=cuda");
    println!("cargo::rerun-if-env-changed=LIBRARY_PATH");
    // `mold -run` changes the linker without cargo's knowledge.
    println!("cargo::rerun-if-env-changed=MOLD_PATH");
    let is_msvc = env::var("CARGO_CFG_TARGET_ENV")? == "msvc";
    let stand_in = folder.join(if is_msvc { "cuda.lib" } else { "libcuda.a" });

    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        // A linker script that asks for the real library, and puts an empty one last in line.
        let last = folder.join("last");
        let empty = last.join("libcuda.so");
        fs::write(&empty, "/* There is no driver. */\n")?;
        // The script holds a full path, so it is written again if the target folder moves. An old
        // date keeps that from happening at every build.
        File::options()
            .write(true)
            .open(&empty)?
            .set_modified(UNIX_EPOCH + Duration::from_hours(48))?;
        println!("cargo::rerun-if-changed={}", empty.display());
        let script =
            format!("SEARCH_DIR(\"{}\")\nINPUT(AS_NEEDED(-l:libcuda.so))\n", last.display());
        fs::write(&stand_in, script)?;
        if links(&folder)? {
            return Ok(());
        }
        fs::remove_file(&stand_in)?;
    }
    // Other linkers cannot extend their path, so the choice is made now.
    if links(&folder)? {
        return Ok(());
    }
    // An rlib is an archive in the target's own format. Apple's linker refuses one with no members.
    fs::write(folder.join("empty.rs"), "#![no_std]\n")?;
    let mut compile = rustc(&folder)?;
    compile.args(["--crate-type=rlib", "empty.rs", "-o"]).arg(&stand_in);
    if !compile.output()?.status.success() {
        // Under `-Zbuild-std` rustc alone cannot compile for the target.
        fs::write(&stand_in, "!<arch>\n")?;
    }
    // zig, which links the wheel, takes no archive in place of a shared library.
    let empty = folder.join("last/libcuda.so");
    if empty.exists() && !links(&folder)? {
        fs::copy(empty, folder.join("libcuda.so"))?;
    }
    Ok(())
}

/// Whether this build's linker finds `-lcuda`, given `folder` and the toolkit that cust finds.
fn links(folder: &Path) -> Result<bool> {
    fs::write(folder.join("probe.rs"), "fn main() {}\n")?;
    let (mut link, program) = (rustc(folder)?, folder.join("probe.out"));
    for searched in [folder.to_owned()].into_iter().chain(find_cuda_helper::find_cuda_lib_dirs()) {
        link.arg("-L").arg(format!("native={}", searched.display()));
    }
    let linked = link.args(["-ldylib=cuda", "probe.rs", "-o"]).arg(&program).output()?.status;
    // It is absent if the link failed.
    let _ = fs::remove_file(program);
    Ok(linked.success())
}

/// The compiler, in `folder`, with this build's target, linker and flags.
pub fn rustc(folder: &Path) -> Result<Command> {
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.current_dir(folder).arg("--target").arg(env::var("TARGET")?).arg("--cap-lints=allow");
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
    Ok(rustc)
}
