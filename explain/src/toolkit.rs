//! Finds the programs of NVIDIA's toolkit, and asks ptxas for a kernel's registers.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use sim::Registers;
use wait_timeout::ChildExt;

/// ptxas can take minutes over a large kernel, and a prediction must not.
const PATIENCE: Duration = Duration::from_secs(3);

/// `WARPLINE_PTXAS` names it, or if empty says to do without.
static PTXAS: LazyLock<Option<PathBuf>> = LazyLock::new(|| match env::var_os("WARPLINE_PTXAS") {
    Some(path) => (!path.is_empty()).then(|| path.into()),
    None => find("ptxas", tempfile::tempdir().ok()?.path()),
});

/// The program of this name on the `PATH`.
pub fn on_path(program: &str) -> Option<PathBuf> {
    let program = format!("{program}{}", env::consts::EXE_SUFFIX);
    let found =
        env::split_paths(&env::var_os("PATH")?).map(|it| it.join(&program)).find(|it| it.is_file());
    std::path::absolute(found?).ok()
}

/// A program of the toolkit: on the `PATH`, among pip's packages or in the usual place. `empty` is
/// a folder from which Python can import nothing by accident.
pub fn find(program: &str, empty: &Path) -> Option<PathBuf> {
    let usual = || Some(Path::new("/usr/local/cuda/bin").join(program)).filter(|it| it.is_file());
    on_path(program).or_else(|| from_pip(program, empty)).or_else(usual)
}

/// The wheel's command names its own interpreter.
fn from_pip(program: &str, empty: &Path) -> Option<PathBuf> {
    const SEARCH: &str = "import glob, nvidia, sys; print(end=max(found for it in nvidia.__path__ \
                          for found in glob.glob(glob.escape(it) + '/*/bin/' + sys.argv[1])))";
    let python =
        env::var_os("WARPLINE_PYTHON").map(PathBuf::from).or_else(|| on_path("python3"))?;
    let output =
        Command::new(python).args(["-c", SEARCH, program]).current_dir(empty).output().ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.status.success()).map(PathBuf::from)
}

/// What ptxas gives `entry` on a GPU such as `sm_90`, if it is found and answers in time.
pub(crate) fn registers(ptx: &str, entry: &str, gpu: &str) -> Option<Registers> {
    let (ptxas, folder) = (PTXAS.as_ref()?, tempfile::tempdir().ok()?);
    let [input, output, log] = ["in.ptx", "out.cubin", "log"].map(|name| folder.path().join(name));
    fs::write(&input, ptx).ok()?;
    let mut command = Command::new(ptxas);
    command
        .args(["--verbose", "--gpu-name", gpu, "--entry", entry, "--output-file"])
        .args([output, input]);
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log).ok()?)
        .spawn()
        .ok()?;
    if child.wait_timeout(PATIENCE).ok()?.is_none() {
        _ = child.kill().and_then(|()| child.wait());
        return None;
    }
    let log = fs::read_to_string(log).ok()?;
    let before = |words: &str| log.split_once(words)?.0.rsplit(' ').next()?.parse().ok();
    Some(Registers { count: before(" registers")?, spilled_bytes: before(" bytes spill stores") })
}
