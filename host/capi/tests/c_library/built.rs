//! The shared libraries under test. `cargo test` does not build those, so this does, unless CI has.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

const PACKAGES: [&str; 4] = ["capi", "leetgpu-add", "leetgpu-matmul", "mock-driver"];

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let packages = PACKAGES.map(|name| format!("--package=warpline-{name}"));
    if std::env::var_os("WARPLINE_ALL_BUILT").is_none() {
        let mut cargo = Command::new(env!("CARGO"));
        stdout(cargo.arg("build").args(packages).arg("--target-dir").arg(target));
    }
    target.join("debug")
});

pub fn library(name: &str) -> PathBuf {
    FOLDER.join(format!("lib{name}.so"))
}

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// What a command prints. It must succeed.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}
