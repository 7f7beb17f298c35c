//! NVIDIA's assembler, which alone knows whether a GPU will load a kernel, and its registers.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::tools::{conda, fetch, on_path};

/// Names an existing `ptxas`.
pub const VARIABLE: &str = "WARPLINE_PTXAS";

/// Finds it, or fetches it into `target_dir`. Registers depend on its version, so the pinned one
/// comes before any on `PATH`.
pub fn find_or_fetch(target_dir: &Path) -> Result<PathBuf> {
    if let Some(path) = env::var_os(VARIABLE) {
        return Ok(path.into());
    }
    let prefix = target_dir.join("tools/ptxas");
    let pinned = || {
        let places = ["bin/ptxas", "nvidia/cu13/bin/ptxas"].map(|place| prefix.join(place));
        places.into_iter().find(|path| path.is_file())
    };
    if pinned().is_none() {
        // After a failure there may still be one on `PATH`.
        let _ = match conda() {
            Some(conda) => fetch(&conda, "cuda-nvcc-tools=13.0", &prefix),
            None => fetch_with_pip(&prefix),
        };
    }
    pinned().or_else(|| on_path("ptxas")).with_context(|| {
        format!(
            "there is no ptxas. Install micromamba or pip, or set {VARIABLE} to that of CUDA 13"
        )
    })
}

fn fetch_with_pip(prefix: &Path) -> Result<()> {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:"]);
    pip.args(["nvidia-cuda-nvcc==13.0.*", "--target"])
        .arg(prefix)
        .stdout(Stdio::null())
        .status()?;
    Ok(())
}
