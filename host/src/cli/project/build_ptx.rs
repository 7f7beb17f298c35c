//! `warpline build-ptx`: has cargo run a project's build script, and copies the PTX that it made.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use serde_json::Value;

use crate::cli::failure::{Failure, Result};
use crate::cli::terminal::{note, print_line};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A project made by `warpline new`
    #[arg(value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// The folder that receives ENTRY.ptx for each kernel, and PACKAGE.module if they share statics
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

pub(crate) fn run(Args { project, output }: &Args) -> Result<()> {
    let workspace = workspace_of(project)?;
    let modules = compile(&workspace)?;
    let unwritable = |error| Failure::writing(format_args!("{output:?}"), &error);
    fs::create_dir_all(output).map_err(unwritable)?;
    for module in &modules {
        let path = output.join(module.file_name().unwrap_or_default());
        let text = fs::read_to_string(module)
            .map_err(|error| Failure::Failed(format!("cannot read {module:?}: {error}")))?;
        fs::write(&path, with_full_paths(&text, &workspace)).map_err(unwritable)?;
        print_line(format_args!("{}", path.display()))?;
    }
    if modules.is_empty() {
        note("The project has no #[kernel].");
    }
    Ok(())
}

fn cargo(folder: &Path, arguments: &[&str]) -> Result<std::process::Output> {
    let output = Command::new("cargo").current_dir(folder).args(arguments).output();
    output.map_err(|error| Failure::Failed(format!("cannot run cargo: {error}")))
}

fn workspace_of(project: &Path) -> Result<PathBuf> {
    if !project.is_dir() {
        return Err(Failure::Input(format!("{project:?} is not a folder")));
    }
    let found = cargo(project, &["locate-project", "--workspace", "--message-format=plain"])?;
    let manifest = PathBuf::from(String::from_utf8_lossy(&found.stdout).trim_end());
    manifest.parent().map(Path::to_owned).ok_or_else(|| {
        let reason = String::from_utf8_lossy(&found.stderr);
        Failure::Input(format!(
            "{project:?} is not a project; `warpline new` makes one\n{}",
            reason.trim_end()
        ))
    })
}

/// The modules, in order of name. The host's own code need not compile.
fn compile(workspace: &Path) -> Result<Vec<PathBuf>> {
    note("Compiling the kernels. The first time takes a minute or two.");
    let checked = cargo(workspace, &["check", "--quiet", "--keep-going", "--message-format=json"])?;
    let folder = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let variable =
            message["env"].as_array()?.iter().find(|pair| pair[0] == "WARPLINE_MODULES")?;
        variable[1].as_str().map(PathBuf::from)
    };
    let folders: Vec<_> =
        String::from_utf8_lossy(&checked.stdout).lines().filter_map(folder).collect();
    if folders.is_empty() {
        return Err(match checked.status.success() {
            true => Failure::Input(format!(
                "no build script in {workspace:?} calls `warpline_build::compile`; `warpline new` makes a project that does"
            )),
            false => Failure::Failed(format!(
                "the build failed\n{}",
                String::from_utf8_lossy(&checked.stderr).trim_end()
            )),
        });
    }
    let list = |folder| fs::read_dir(folder)?.map(|file| Ok(file?.path())).collect();
    let lists: io::Result<Vec<Vec<_>>> = folders.iter().map(list).collect();
    let mut modules = lists
        .map_err(|error| Failure::Failed(format!("cannot read {folders:?}: {error}")))?
        .concat();
    modules.sort();
    Ok(modules)
}

/// Lets `explain` and profilers find the sources wherever the PTX is put.
fn with_full_paths(ptx: &str, workspace: &Path) -> String {
    let completed = |line: &str| {
        let (directive, file) = line.split_once('"').filter(|_| line.starts_with(".file"))?;
        let path = workspace.join(file.trim_end().strip_suffix('"')?);
        // A string in PTX is ASCII, and has no escapes.
        let is_plain = |path: &&str| path.is_ascii() && !path.contains(['"', '\\', '\n']);
        let full = path.to_str().filter(is_plain).filter(|_| path.is_file())?;
        Some(format!("{directive}\"{full}\"\n"))
    };
    ptx.split_inclusive('\n')
        .map(|line| completed(line).unwrap_or_else(|| line.to_owned()))
        .collect()
}
