//! `cargo xtask build-ptx`: refreshes or checks the PTX in host/generated.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use rustc_codegen_nvvm::tools::find_or_fetch_rust_src;
use rustc_codegen_nvvm::{Build, Mode, NvvmArch, ptx};

use crate::entry::Entry;
use crate::ptxas;
use crate::sources::{self, HASH_FILE};
use crate::workspace::{root, target_dir};

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing: rebuild, fail if host/generated differs, and run ptxas on every entry.
    #[arg(long)]
    check: bool,
    /// After refreshing, run ptxas on the entries whose names contain TEXT, or on all.
    #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = "")]
    ptxas: Option<String>,
}

/// A folder's files, by name.
type Files = BTreeMap<String, String>;

pub fn run(args: &Args) -> Result<()> {
    // Hashed first, so that an edit made during the build leaves the record stale, not the PTX.
    let hash = sources::hash(&sources::read(&root().join("kernels"), &root().join("kit/device"))?);
    let mut built = compile(if args.check { Mode::Rebuild } else { Mode::Incremental })?;
    built.insert(HASH_FILE.to_owned(), hash);

    let folder = root().join("host/generated");
    let checked_in = read_folder(&folder)?;
    let names: BTreeSet<_> = built.keys().chain(checked_in.keys()).map(String::as_str).collect();
    let changed: Vec<_> =
        names.into_iter().filter(|name| built.get(*name) != checked_in.get(*name)).collect();
    if args.check {
        ensure!(
            changed.is_empty(),
            "host/generated is out of date ({}); run `cargo xtask build-ptx`",
            changed.join(", ")
        );
    }
    fs::create_dir_all(&folder)?;
    for name in &changed {
        match built.get(*name) {
            Some(text) => fs::write(folder.join(name), text)?,
            None => fs::remove_file(folder.join(name))?,
        }
    }

    let mut entries: Vec<_> =
        built.iter().filter_map(|(file, text)| Entry::new(file, text)).collect();
    entries.sort_by(|one, other| one.target.cmp(&other.target));
    for entry in &entries {
        println!(
            "{:<7}{}, with parameters of {:?} bytes",
            entry.target,
            entry.name,
            entry.parameter_sizes()
        );
    }
    println!("{} entries; {} files changed in host/generated", entries.len(), changed.len());

    if let Some(filter) = if args.check { Some("") } else { args.ptxas.as_deref() } {
        entries.retain(|entry| entry.name.contains(filter));
        ensure!(!entries.is_empty(), "no entry's name contains `{filter}`");
        let overlapping: Vec<_> = entries.iter().filter_map(Entry::overlapping).collect();
        entries.extend(overlapping);
        assemble_all(&entries)?;
    }
    Ok(())
}

pub fn lint() -> Result<()> {
    compile(Mode::Lint).map(drop)
}

fn compile(mode: Mode) -> Result<Files> {
    let (kernels, target_dir) = (&root().join("kernels"), &target_dir()?);
    let (rust_src, modules) =
        (&find_or_fetch_rust_src(target_dir)?, target_dir.join("cuda-builder/modules"));
    Build { kernels, target_dir, rust_src, mode }.every_target(&modules)?;
    read_folder(&modules)
}

pub fn print_project(kernels: &Path) -> Result<()> {
    let target_dir = &target_dir()?;
    let rust_src = &find_or_fetch_rust_src(target_dir)?;
    let build = Build { kernels, target_dir, rust_src, mode: Mode::Project };
    print!("{}", ptx::whole(&build.compile(NvvmArch::Compute75, &[])?.ptx)?);
    Ok(())
}

fn read_folder(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    if folder.exists() {
        for file in fs::read_dir(folder)? {
            let file = file?;
            let text = fs::read_to_string(file.path())
                .with_context(|| format!("reading {}", file.path().display()))?;
            files.insert(file.file_name().display().to_string(), text);
        }
    }
    Ok(files)
}

fn assemble_all(entries: &[Entry]) -> Result<()> {
    let ptxas = rustc_codegen_nvvm::ptxas::find_or_fetch(&target_dir()?)?;
    let cubins = target_dir()?.join("cubin");
    fs::create_dir_all(&cubins)?;
    let assemble = |entry: &Entry| {
        let module = cubins.join(format!("{}.ptx", entry.name));
        fs::write(&module, &entry.text)?;
        let cubin = cubins.join(format!("{}.cubin", entry.name));
        ptxas::assemble(&ptxas, &module, &entry.target, &cubin)
    };
    let assemblies = entries.par_iter().map(assemble).collect::<Result<Vec<_>>>()?;

    let mut faults = vec![];
    for (entry, assembly) in entries.iter().zip(assemblies) {
        println!("{:>4} registers  {}", assembly.registers, entry.name);
        let found = assembly.faults(entry.text.contains("vprintf"));
        faults.extend(found.iter().map(|fault| format!("{}: {fault}", entry.name)));
    }
    println!("The machine code is in {}", cubins.display());
    ensure!(faults.is_empty(), "ptxas found slow code:\n{}", faults.join("\n"));
    Ok(())
}
