//! Runs cuda_builder. It can be steered only through the environment, so it gets a process of its own.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, iter};

use anyhow::{Context, Result, bail, ensure};
use nvvm::NvvmArch;

use crate::target::{TARGETS, TRIPLE, Target};
use crate::{Signature, ptx, tools, wrapper};

/// The first argument of the process that runs cuda_builder.
const RUN_CUDA_BUILDER: &str = "--run-cuda-builder";

/// Where cuda_builder looks for its back end.
const LIBRARY_PATH: &str = if cfg!(windows) {
    "PATH"
} else if cfg!(target_os = "macos") {
    "DYLD_FALLBACK_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// If a [`Build`] started this program, does the job that it was started for and exits.
///
/// `cuda_builder` gets the kernel crate, the architecture and cargo's arguments, and returns the
/// PTX file.
pub fn serve_if_asked<E: Display>(
    cuda_builder: impl FnOnce(&Path, NvvmArch, &[String]) -> Result<PathBuf, E>,
) {
    let Some(work_dir) = env::var_os(wrapper::WORK_DIR_VARIABLE) else { return };
    let outcome = match &env::args().collect::<Vec<_>>()[1..] {
        [job, kernels, target, arguments @ ..] if job == RUN_CUDA_BUILDER => {
            let arch = Target::named(target).expect("`Build` names a target").arch;
            let built = cuda_builder(Path::new(kernels), arch, arguments);
            built
                .map(|ptx| println!("{}", ptx.display()))
                .map(|()| 0)
                .map_err(|error| error.to_string())
        }
        _ => wrapper::compile(Path::new(&work_dir)).map_err(|error| format!("{error:#}")),
    };
    process::exit(outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        1
    }));
}

/// What a [`Build`] is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Compile what has changed, with each panic a bare `trap`.
    Incremental,
    /// The same, but compile the kernels even if they have not changed.
    Rebuild,
    /// Run clippy with warnings denied, and produce no PTX.
    Lint,
    /// Compile what has changed, keep each panic's message, and describe each kernel's parameters.
    Project,
}

/// How to build a kernel crate.
#[derive(Debug)]
pub struct Build<'a> {
    /// The kernel crate's folder.
    pub kernels: &'a Path,
    /// Cargo's target folder. Intermediate files go in its `cuda-builder` subfolder.
    pub target_dir: &'a Path,
    /// What [`tools::find_rust_src`] found.
    pub rust_src: &'a Path,
    /// What the build is for.
    pub mode: Mode,
}

/// A kernel crate, compiled for one architecture.
#[derive(Debug)]
pub struct Compiled {
    /// What LLVM wrote, for [`ptx::cut`] or [`ptx::whole`].
    pub ptx: String,
    /// In [`Mode::Project`], the kernels' signatures.
    pub signatures: Vec<Signature>,
    /// What the compiler had to say.
    pub warnings: String,
    /// What cuda_builder printed for cargo.
    pub directives: String,
    /// The source files, with those of the crates that it depends on by path.
    pub sources: Vec<PathBuf>,
}

impl Build<'_> {
    /// Compiles the crate once for each target, with the feature of that name. `out_dir` receives
    /// `ENTRY.ptx` for each entry, and loses whatever else it held.
    pub fn every_target(&self, out_dir: &Path) -> Result<()> {
        let mut modules = BTreeMap::new();
        for Target { name, arch, .. } in TARGETS {
            eprintln!("Compiling the kernels for {name}");
            let compiled = self.compile(arch, &[format!("--features={name}")])?;
            eprint!("{}", compiled.warnings);
            let cut = ptx::cut(&compiled.ptx);
            for (entry, text) in cut.with_context(|| format!("in the kernels for {name}"))? {
                ensure!(
                    modules.insert(entry.clone(), text).is_none(),
                    "kernel `{entry}` is compiled for two targets; put it under one target's feature"
                );
            }
        }
        ptx::write_modules(out_dir, &modules)
    }

    /// Compiles the crate for `arch`, passing cargo these `arguments`.
    pub fn compile(&self, arch: NvvmArch, arguments: &[String]) -> Result<Compiled> {
        tools::supported_rustc()?;
        let work_dir = self.target_dir.join("cuda-builder");
        fs::create_dir_all(&work_dir)?;
        // Every target's PTX passes through the same file, so builds must take turns.
        let lock = File::create(work_dir.join("lock"))?;
        lock.lock()?;
        if self.mode == Mode::Rebuild {
            remove_compiled_ptx(&work_dir)?;
        }

        let target = Target::of(arch).name;
        let mut child = self.child(&work_dir)?;
        child.arg(RUN_CUDA_BUILDER).arg(self.kernels).arg(target).args(arguments);
        // Without `--quiet`, cargo warns that `core` does not use our patches.
        child.arg("--quiet").arg("--target-dir").arg(&work_dir);
        let output = child.output().context("running cuda_builder")?;
        let warnings = String::from_utf8_lossy(&output.stderr).into_owned();
        if !output.status.success() {
            // What follows this is rustc's whole command line.
            let errors = warnings.split("\nerror: could not compile").next().unwrap_or_default();
            bail!("the kernels do not compile for {target}\n\n{}", errors.trim_end());
        }
        let printed = String::from_utf8(output.stdout)?;
        let (directives, path) = printed.trim_end().rsplit_once('\n').context("no PTX was made")?;
        let ptx = fs::read_to_string(path)?;
        let described = ptx.lines().find_map(|line| line.strip_prefix(wrapper::SIGNATURES));
        Ok(Compiled {
            signatures: serde_json::from_str(described.unwrap_or("[]"))?,
            sources: prerequisites(&fs::read_to_string(Path::new(path).with_extension("d"))?),
            directives: directives.to_owned(),
            ptx,
            warnings,
        })
    }

    /// This program, in the environment that cuda_builder needs.
    fn child(&self, work_dir: &Path) -> Result<Command> {
        // cuda_builder insists on finding the back end on the library path. Nothing loads it.
        let (prefix, suffix) = (env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
        File::create(work_dir.join(format!("{prefix}rustc_codegen_nvvm{suffix}")))?;
        let inherited = env::var_os(LIBRARY_PATH).unwrap_or_default();
        let folders = iter::once(work_dir.to_owned()).chain(env::split_paths(&inherited));

        let mut child = Command::new(env::current_exe()?);
        child
            .env(LIBRARY_PATH, env::join_paths(folders)?)
            .env("RUSTC_WRAPPER", env::current_exe()?)
            .env(wrapper::WORK_DIR_VARIABLE, work_dir)
            .env("RUSTC_BOOTSTRAP", "1")
            .env(wrapper::RUST_SRC_ROOT, self.rust_src)
            // Makes cargo keep one output for each feature of the kernel crate, as it does not for
            // a cdylib, and start afresh when the translation changes.
            .env("__CARGO_DEFAULT_LIB_METADATA", translation_hash(self.mode == Mode::Project))
            .env("CARGO_INCREMENTAL", "0")
            // Left set, this makes cuda_builder choose a target folder of its own.
            .env_remove("PROFILE")
            // Set under `cargo clippy`, whose driver generates different code.
            .env_remove("RUSTC_WORKSPACE_WRAPPER");
        // The PTX must not depend on how the workspace or the user tunes the host's profile.
        for (key, value) in [
            ("OPT_LEVEL", "3"),
            ("LTO", "fat"),
            ("CODEGEN_UNITS", "1"),
            ("DEBUG", "0"),
            ("STRIP", "none"),
            ("DEBUG_ASSERTIONS", "false"),
            ("OVERFLOW_CHECKS", "false"),
        ] {
            child.env(format!("CARGO_PROFILE_RELEASE_{key}"), value);
        }
        match self.mode {
            Mode::Lint => child
                .env("RUSTC_WORKSPACE_WRAPPER", wrapper::CLIPPY)
                .env("CLIPPY_ARGS", "-Dwarnings"),
            Mode::Project => child.env(wrapper::PROJECT_VARIABLE, "1"),
            Mode::Incremental | Mode::Rebuild => &mut child,
        };
        Ok(child)
    }
}

/// Identifies the code that decides what the compiler makes.
fn translation_hash(is_project: bool) -> String {
    macro_rules! sources {
        ($($file:literal)*) => { [$(include_str!($file)),*] };
    }
    let sources = sources!(
        "llvm.rs" "target.rs" "wrapper.rs" "port/mod.rs" "port/edits.rs" "port/added/cuda_std.rs"
        "signature.rs"
        "port/added/cuda_std_macros.rs" "ir/mod.rs" "ir/lines.rs" "ir/metadata.rs" "ir/operations.rs"
        "ir/panics.rs" "ir/signatures.rs" "ir/spaces.rs" "ir/text.rs"
    );
    let mut hasher = DefaultHasher::new();
    (sources, is_project).hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

/// The files after the colon of a makefile's rule.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule.split_once(": ").unwrap_or_default().1.replace("\\ ", "\0");
    files.split_whitespace().map(|file| file.replace('\0', " ").into()).collect()
}

/// Cargo compiles a crate again when its output is missing.
fn remove_compiled_ptx(work_dir: &Path) -> Result<()> {
    let Ok(files) = fs::read_dir(work_dir.join(TRIPLE).join("release/deps")) else {
        return Ok(());
    };
    for file in files {
        let path = file?.path();
        if path.extension().is_some_and(|extension| extension == "ptx") {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
