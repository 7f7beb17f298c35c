//! Runs between cargo and rustc, turning a build for the NVVM back end into one for LLVM's.
//!
//! Libraries are compiled once, to bitcode. The kernel crate takes them in by fat LTO and is
//! emitted as IR, which [`crate::ir`] turns into PTX, so no linker is needed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::llvm::{self, Llvm};
use crate::target::{TARGETS, TRIPLE, Target};
use crate::{ir, port, tools};

/// Set only below a [`Build`](crate::Build), so it also tells this program that it has a job to do.
pub(crate) const WORK_DIR_VARIABLE: &str = "WARPLINE_BACKEND_DIR";
/// Set for [`Mode::Project`](crate::Mode::Project).
pub(crate) const PROJECT_VARIABLE: &str = "WARPLINE_BACKEND_PROJECT";
/// Where `-Zbuild-std` looks for the standard library.
pub(crate) const RUST_SRC_ROOT: &str = "__CARGO_TESTS_ONLY_SRC_ROOT";
/// Starts the line of the PTX that holds the kernels' signatures, as JSON.
pub(crate) const SIGNATURES: &str = "// @signatures ";
pub(crate) const CLIPPY: &str = "clippy-driver";

/// The device library, as rustc and as cargo call it.
const KIT: [&str; 2] = ["warpline_kit", "warpline-kit"];

const GPU_FLAGS: [&str; 3] = [
    "-Zunstable-options",
    // Jump threading can clone a barrier into divergent branches (rust-lang/rust#137086).
    "-Zmir-enable-passes=-JumpThreading",
    // `.loc` lines for `warpline explain` and profilers. The machine code does not change.
    "-Cdebuginfo=line-directives-only",
];

/// What `#[kernel]` and `asm!` need on this target, and nobody should have to list.
const FEATURES: [&str; 2] = ["abi_ptx", "asm_experimental_arch"];

fn is_project() -> bool {
    env::var_os(PROJECT_VARIABLE).is_some()
}

/// Does the job of the rustc that cargo meant to call, and returns its exit status.
pub(crate) fn compile(work_dir: &Path) -> Result<i32> {
    let mut words = env::args().skip(1);
    let program = words.next().context("cargo named no compiler")?;
    let mut call = Call { program, arguments: words.collect() };
    call.drop_nvvm_flags();
    call.use_ported_sources(work_dir)?;
    // Cargo also calls rustc just to ask about the target.
    let is_query = call.arguments.iter().any(|argument| argument.starts_with("--print"));
    if is_query || call.value_of("--target") != Some(TRIPLE) {
        return call.run();
    }
    call.arguments.extend(GPU_FLAGS.map(String::from));
    call.arguments
        .extend(llvm::OPTIONS.map(|option| format!("-Cllvm-args={}", option.to_string_lossy())));
    call.arguments
        .push(format!("-Cpanic={}", if is_project() { "abort" } else { "immediate-abort" }));
    // What `core` compiles by itself is formatting, whose inlined copies would each be unrolled,
    // and take the driver seconds to load.
    if call.value_of("--crate-name") == Some("core") {
        call.arguments.push("-Cllvm-args=-force-attribute=minsize".to_owned());
    }
    call.enable_features()?;
    call.forget_paths(work_dir)?;
    if env::var_os("CARGO_PRIMARY_PACKAGE").is_some() {
        call.compile_kernels()
    } else {
        call.arguments.push(format!("-Ctarget-cpu={}", TARGETS[0].name));
        call.run()
    }
}

/// One call of rustc.
struct Call {
    program: String,
    arguments: Vec<String>,
}

impl Call {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    fn run(&self) -> Result<i32> {
        let status = self.command().status();
        Ok(status.with_context(|| format!("running {}", self.program))?.code().unwrap_or(1))
    }

    fn value_of(&self, flag: &str) -> Option<&str> {
        self.arguments.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].as_str())
    }

    fn starting_with(&mut self, prefix: &str) -> Result<&mut String> {
        let argument = self.arguments.iter_mut().find(|argument| argument.starts_with(prefix));
        argument.with_context(|| format!("cargo passed rustc no `{prefix}`"))
    }

    fn root_file(&mut self) -> Result<&mut String> {
        let file = self.arguments.iter_mut().find(|argument| argument.ends_with(".rs"));
        file.context("cargo passed rustc no source file")
    }

    fn remove_pair(&mut self, flag: &str, value: &str) {
        if let Some(at) = self.arguments.windows(2).position(|pair| pair == [flag, value]) {
            self.arguments.drain(at..at + 2);
        }
    }

    /// The argument that gives this crate a dependency, as `NAME=PATH`.
    fn dependency(&mut self, name: &str) -> Option<&mut String> {
        self.starting_with(&format!("{name}=")).ok()
    }

    fn enable_features(&mut self) -> Result<()> {
        if self.dependency("cuda_std").is_some() {
            let root = fs::read_to_string(self.root_file()?)?;
            // To ask for one twice is an error.
            let missing = FEATURES.iter().filter(|feature| !root.contains(*feature));
            self.arguments
                .extend(missing.map(|feature| format!("-Zcrate-attr=feature({feature})")));
        }
        Ok(())
    }

    fn drop_nvvm_flags(&mut self) {
        self.arguments.retain(|argument| {
            !argument.starts_with("-Zcodegen-backend=")
                && !argument.starts_with("-Cllvm-args=-arch=")
        });
        // This feature of `core` has become `-Cpanic=immediate-abort`.
        self.remove_pair("--cfg", r#"feature="panic_immediate_abort""#);
    }

    fn use_ported_sources(&mut self, work_dir: &Path) -> Result<()> {
        let Some(name) = self.value_of("--crate-name").map(str::to_owned) else { return Ok(()) };
        let version = env::var("CARGO_PKG_VERSION").unwrap_or_default();
        let Some(edits) = port::edits_for(&name, &version) else { return Ok(()) };
        let root = self.root_file()?;
        let ported = work_dir.join("ported").join(&name).join("src");
        port::copy_with_edits(Path::new(root.trim_end_matches("lib.rs")), &ported, &edits)
            .with_context(|| format!("porting {name}"))?;
        *root = ported.join("lib.rs").display().to_string();
        Ok(())
    }

    /// Keeps this machine's paths out of line information and symbol names, so that every checkout
    /// produces the same PTX.
    fn forget_paths(&mut self, work_dir: &Path) -> Result<()> {
        let package = env::var("CARGO_PKG_NAME")?;
        *self.starting_with("metadata=")? =
            format!("metadata={package}-{}", env::var("CARGO_PKG_VERSION")?);

        // The workspace's paths stay relative to it; a library's start with its name. Of several
        // matching prefixes, rustc takes the last.
        let mut prefixes = vec![(env::current_dir()?, "")];
        // A fetched rust-src lies inside the workspace too.
        let root = std::path::absolute(self.root_file()?)?;
        let is_rusts = env::var_os(RUST_SRC_ROOT).is_some_and(|folder| root.starts_with(folder));
        if is_rusts || Path::new(self.root_file()?).is_absolute() || package == KIT[1] {
            *self.root_file()? = root.display().to_string();
            prefixes.push((env::var("CARGO_MANIFEST_DIR")?.into(), &package));
            prefixes.push((work_dir.join("ported"), ""));
        }
        for (from, to) in prefixes {
            self.arguments.push(format!("--remap-path-prefix={}={to}", from.display()));
        }
        Ok(())
    }

    /// Compiles the kernel crate, and leaves the files that cargo expects of a linker.
    fn compile_kernels(mut self) -> Result<i32> {
        let arch = env::var("CUDA_ARCH")?;
        let target = Target::from_cuda_arch(&arch)
            .with_context(|| format!("CUDA_ARCH={arch} is not a supported target"))?;
        ensure!(
            self.arguments.iter().any(|argument| argument == "cdylib"),
            "the kernel crate needs `crate-type = [\"cdylib\"]` under `[lib]` in its Cargo.toml"
        );
        // It holds the maths and the panic handler, so it is linked even if the kernels never name it.
        let kit = self.dependency(KIT[0]);
        kit.with_context(|| format!("the kernel crate must depend on {}", KIT[1]))?
            .insert_str(0, "force:");
        self.remove_pair("--crate-type", "rlib");
        self.arguments.push(format!("-Ctarget-cpu={}", target.name));
        self.arguments.push(format!("-Ctarget-feature=+{}", target.isa));

        let suffix = self.starting_with("extra-filename=")?.replace("extra-filename=", "");
        let stem = format!("{}{suffix}", env::var("CARGO_CRATE_NAME")?);
        let folder = PathBuf::from(self.value_of("--out-dir").context("no --out-dir")?);
        let ir_file = folder.join(format!("{stem}.ll"));
        let is_lint = self.program.ends_with(CLIPPY);
        self.arguments.retain(|argument| !argument.starts_with("--emit="));

        let emit =
            if is_lint { "--emit=dep-info,metadata" } else { "--emit=dep-info,llvm-ir,link" };
        // LTO runs only on the way to a linker, so give it one that does nothing.
        let output = self.command().args([emit, "-Clto=fat", "-Clinker=true"]).output()?;
        // That the PTX version is an unstable flag is a warning which no option silences.
        let diagnostics = String::from_utf8_lossy(&output.stderr);
        let is_noise =
            |line: &str| line.contains("for `-Ctarget-feature`") || line.contains(" emitted\"");
        for line in diagnostics.lines().filter(|line| !is_noise(line)) {
            eprintln!("{line}");
        }
        if !output.status.success() {
            return Ok(output.status.code().unwrap_or(1));
        }

        let mut ptx = String::new();
        if !is_lint {
            let llvm = Llvm::open(&tools::sysroot()?, target)?;
            ptx = ir::compile(&llvm, &fs::read_to_string(&ir_file)?, is_project())?;
        }
        if is_project() {
            ptx += &format!(
                "
{SIGNATURES}{}
",
                self.signatures(&ir_file.with_extension("types.ll"))?
            );
        }
        fs::write(folder.join(format!("{stem}.ptx")), ptx)?;
        fs::write(folder.join(format!("lib{stem}.rlib")), "")?;
        Ok(0)
    }

    /// Compiles the crate once more, unoptimised, for the types in its debug information.
    fn signatures(&self, file: &Path) -> Result<String> {
        let mut rustc = self.command();
        rustc.arg(format!("--emit=llvm-ir={}", file.display()));
        let output = rustc.args(["-Cdebuginfo=2", "-Cno-prepopulate-passes"]).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::to_string(&ir::signatures::of_kernels(&fs::read_to_string(file)?))?)
    }
}
