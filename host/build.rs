//! Provides the PTX that `src/ptx.rs` embeds. In a checkout that has rust-src, cuda_builder compiles
//! it. Elsewhere it is the copy in `generated/`, provided that the kernels have not changed since.

#[path = "build/entry.rs"]
mod entry;
#[path = "build/link.rs"]
mod link;
#[path = "build/preloadable.rs"]
mod preloadable;
#[path = "build/sources.rs"]
mod sources;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use entry::Entry;
use sources::{HASH_FILE, Sources};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    #[cfg(build_ptx)]
    rustc_codegen_nvvm::serve_if_asked(|kernels, arch, arguments| {
        cuda_builder::CudaBuilder::new(kernels).arch(arch).build_args(arguments).build()
    });
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let kernels = PathBuf::from(env::var("DEP_WARPLINE_KERNELS_ROOT")?);
    let kit = PathBuf::from(env::var("DEP_WARPLINE_KERNELS_KIT")?);
    let sources = sources::read(&kernels, &kit)?;
    println!("cargo::rerun-if-changed={}", kit.join("src").display());
    println!("cargo::rerun-if-changed={}", kernels.join("src").display());
    println!("cargo::rerun-if-changed=generated");
    println!("cargo::rerun-if-env-changed=WARPLINE_PTX");

    let built = match env::var("WARPLINE_PTX").unwrap_or_default().as_str() {
        "" => compile(&kernels, &out_dir)?,
        "checked-in" => None,
        other => Err(format!("WARPLINE_PTX is `{other}`; set it to `checked-in` or unset it"))?,
    };
    let (folder, origin) = match built {
        Some(folder) => (folder, "Origin::Built"),
        None => (checked_in(&sources)?, "Origin::CheckedIn"),
    };
    fs::write(out_dir.join("ptx_origin.rs"), origin)?;
    fs::write(out_dir.join("ptx_entries.rs"), entry_table(&folder)?)?;
    fs::write(out_dir.join("kernel_sources.rs"), format!("&{:?}", Vec::from_iter(&sources)))?;
    preloadable::configure(&out_dir)?;
    link::provide_libcuda(&out_dir)
}

/// Compiles the kernels and returns the folder of modules, or `None` where that cannot be done.
#[cfg(build_ptx)]
fn compile(kernels: &Path, out_dir: &Path) -> Result<Option<PathBuf>> {
    use rustc_codegen_nvvm::tools::{RUST_SRC_VARIABLE, find_rust_src, supported_rustc};
    use rustc_codegen_nvvm::{Build, Mode};

    // `cargo package` builds an unpacked copy, which has the checkout's flags but not its layout.
    if kernels.parent() != Path::new(&env::var("CARGO_MANIFEST_DIR")?).parent() {
        return Ok(None);
    }
    if supported_rustc().is_err() {
        return Ok(None);
    }
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out.
    let target_dir = out_dir.ancestors().nth(4).ok_or("OUT_DIR is not in a target folder")?;
    println!("cargo::rerun-if-env-changed={RUST_SRC_VARIABLE}");
    let Some(rust_src) = find_rust_src(target_dir)? else { return Ok(None) };

    let modules = out_dir.join("ptx");
    Build { kernels, target_dir, rust_src: &rust_src, mode: Mode::Incremental }
        .every_target(&modules)?;
    Ok(Some(modules))
}

#[cfg(not(build_ptx))]
fn compile(_kernels: &Path, _out_dir: &Path) -> Result<Option<PathBuf>> {
    Ok(None)
}

/// The folder of checked-in modules, if they were built from these `sources`.
fn checked_in(sources: &Sources) -> Result<PathBuf> {
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("generated");
    let recorded = fs::read_to_string(folder.join(HASH_FILE)).unwrap_or_default();
    if recorded.trim() != sources::hash(sources).trim() {
        Err(
            "the kernels have changed since host/generated was generated; run `cargo xtask build-ptx`",
        )?;
    }
    Ok(folder)
}

/// Rust source for a slice with an `Entry` for each module in `folder`, sorted by name.
fn entry_table(folder: &Path) -> Result<String> {
    let mut entries = vec![];
    for file in fs::read_dir(folder)? {
        let (name, text) = file.map(|file| (file.file_name(), fs::read_to_string(file.path())))?;
        entries.extend(Entry::new(&name.to_string_lossy(), &text?));
    }
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    let mut table = String::new();
    for entry @ Entry { name, target, text } in &entries {
        let (sizes, path) = (entry.parameter_sizes(), folder.join(format!("{name}.ptx")));
        // The two modules differ only at the start, so the rest is embedded once.
        let other = entry.overlapping().map_or_else(|| text.clone(), |other| other.text);
        let shared =
            other.bytes().rev().zip(text.bytes().rev()).take_while(|(x, y)| x == y).count();
        let overlapping = (&other[..other.len() - shared], text.len() - shared);
        writeln!(
            table,
            "Entry {{ name: {name:?}, target: {target:?}, parameter_sizes: &{sizes:?}, \
             text: include_str!({path:?}), overlapping: {overlapping:?} }},"
        )?;
    }
    Ok(format!("&[\n{table}]"))
}
