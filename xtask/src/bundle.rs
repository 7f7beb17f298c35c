//! `cargo xtask bundle`: everything that needs a GPU, for a machine that has no Rust.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::workspace::{output_of, root, target_dir};

const LIMIT_BYTES: u64 = 50_000_000;

/// Packages with nothing to run on a GPU.
const LEFT_OUT: [&str; 7] = [
    "xtask",
    "warpline-explain",
    "warpline-sim",
    "warpline-runtime",
    "warpline-kernels",
    "warpline-cuda",
    "warpline-mock-driver",
];

/// Git pathspecs for the C header, and the examples and tests that cargo does not build.
const SOURCE_FILES: [&str; 3] = ["host/capi/*.h", "host/capi/examples", "host/capi/tests/*.py"];

/// The same for the Python package, its benchmark and the tests that can use a GPU, in their folders.
const PYTHON_FILES: [&str; 5] = [
    "host/python/warpline",
    "host/python/benchmark",
    "host/python/tests",
    ":!host/python/tests/test_explain.py",
    ":!host/python/tests/test_simulate.py",
];

#[derive(clap::Args)]
pub struct Args {
    /// Leave out the tests and the Rust examples, which take longest to build.
    #[arg(long)]
    quick: bool,
}

/// The part of cargo's `compiler-artifact` message that matters here.
#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    target: Target,
    profile: Profile,
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let mut files = vec![];
    for artifact in build(args)? {
        files.extend(artifact.place()?);
    }
    for path in listed(&SOURCE_FILES)?.lines() {
        files.push((root().join(path), file_name(Path::new(path))));
    }
    for path in listed(&PYTHON_FILES)?.lines() {
        files.push((root().join(path), path.trim_start_matches("host/").to_owned()));
    }

    let bundle = target_dir()?.join("gpu-bundle");
    if bundle.exists() {
        fs::remove_dir_all(&bundle)?;
    }
    let packed = bundle.join("packed");
    for folder in ["tests", "examples"] {
        fs::create_dir_all(packed.join(folder))?;
    }
    for (from, to) in &files {
        let place = packed.join(to);
        ensure!(!place.exists(), "two files of the bundle are both called {to}");
        fs::create_dir_all(place.parent().context("no folder")?)?;
        fs::copy(from, place).with_context(|| format!("copying {to}"))?;
    }
    // Each program embeds all the PTX, so with a window of several programs it is stored once.
    let xz = "--use-compress-program=xz -T1 --lzma2=preset=0,dict=48MiB,mf=hc4,depth=4";
    output_of(Command::new("tar").current_dir(&packed).args([xz, "-cf", "../packed.tar.xz", "."]))?;
    fs::remove_dir_all(packed)?;
    fs::copy(root().join("xtask/src/bundle.sh"), bundle.join("run"))?;
    fs::write(bundle.join("commit"), output_of(git().args(["describe", "--always", "--dirty"]))?)?;

    let total = bundle.join("packed.tar.xz").metadata()?.len();
    println!("{:>6.1} MB  in {}; start it with its `run`", total as f64 / 1e6, bundle.display());
    ensure!(total < LIMIT_BYTES, "the bundle must stay under {} MB", LIMIT_BYTES / 1_000_000);
    Ok(())
}

fn listed(pathspecs: &[&str]) -> Result<String> {
    output_of(
        git().args(["ls-files", "--cached", "--others", "--exclude-standard"]).args(pathspecs),
    )
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.current_dir(root());
    git
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

fn build(args: &Args) -> Result<Vec<Artifact>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).args(["build", "--profile=bundle", "--workspace"]);
    cargo.args(LEFT_OUT.map(|package| format!("--exclude={package}")));
    cargo.args(["--message-format=json-render-diagnostics", "--lib", "--bins", "--bench=gpu"]);
    if !args.quick {
        cargo.args(["--tests", "--examples"]);
    }
    let messages = output_of(&mut cargo)?;
    Ok(messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

impl Artifact {
    /// The file to copy and its path in the bundle, if it belongs there.
    fn place(self) -> Result<Option<(PathBuf, String)>> {
        let is = |kind: &str| self.target.kind.iter().any(|own| own == kind);
        let name = &self.target.name;
        let Some(program) = self.executable else {
            // The kernel crate is a cdylib only for cuda_builder's sake.
            let is_c_library =
                is("cdylib") && !LEFT_OUT.iter().any(|package| self.package_id.contains(package));
            let library = self.filenames.iter().find(|path| file_name(path).ends_with(".so"));
            let place = |path: &PathBuf| match name.as_str() {
                "warpline_python" => (path.clone(), "python/warpline/_native.abi3.so".to_owned()),
                _ => (path.clone(), file_name(path)),
            };
            return Ok(library.filter(|_| is_c_library).map(place));
        };
        let path = if is("bench") {
            format!("bench-{name}")
        } else if is("example") {
            format!("examples/{name}")
        } else if !self.profile.test {
            name.clone()
        } else if has_gpu_tests(&program)? {
            format!("tests/{}", file_name(&program))
        } else {
            return Ok(None);
        };
        Ok(Some((program, path)))
    }
}

fn has_gpu_tests(program: &Path) -> Result<bool> {
    let list = output_of(Command::new(program).args(["--list", "--ignored", "gpu"]))?;
    Ok(list.lines().any(|line| line.ends_with(": test")))
}
