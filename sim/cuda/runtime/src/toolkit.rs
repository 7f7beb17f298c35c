//! Finds nvcc, and knows by name what else NVIDIA's toolkit has.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const NO_NVCC: &str = "nvcc is neither on the PATH nor among pip's packages. This installs it, and \
                       needs no GPU:\n  pip install nvidia-cuda-nvcc nvidia-cuda-runtime nvidia-cuda-cccl";

/// NVIDIA's libraries, by how their functions' and headers' names start.
const LIBRARIES: [(&str, &str); 11] = [
    ("cublas", "cuBLAS"),
    ("cudnn", "cuDNN"),
    ("cufft", "cuFFT"),
    ("curand", "cuRAND"),
    ("cusolver", "cuSOLVER"),
    ("cusparse", "cuSPARSE"),
    ("cutensor", "cuTENSOR"),
    ("nccl", "NCCL"),
    ("npp", "NPP"),
    ("nvml", "NVML"),
    ("nvrtc", "NVRTC"),
];

/// The library that a function or a header belongs to.
pub(crate) fn library_of(name: &str) -> Option<&'static str> {
    let is_driver = name.strip_prefix("cu").is_some_and(|it| it.starts_with(char::is_uppercase));
    let listed = LIBRARIES.iter().find(|(start, _)| name.starts_with(start));
    listed.map(|(_, library)| *library).or(is_driver.then_some("the driver's API"))
}

/// Whether a function is NVIDIA's, so that the simulator must answer for it.
pub(crate) fn is_nvidia_s(function: &str) -> bool {
    let rest = function.trim_start_matches("__").strip_prefix("cuda");
    rest.is_some_and(|rest| rest.starts_with(char::is_uppercase)) || library_of(function).is_some()
}

pub(crate) fn on_path(program: &str) -> Option<PathBuf> {
    let found =
        env::split_paths(&env::var_os("PATH")?).map(|it| it.join(program)).find(|it| it.is_file());
    std::path::absolute(found?).ok()
}

/// `empty` is a folder from which Python can import nothing by accident.
pub(crate) fn nvcc(empty: &Path) -> Result<PathBuf, String> {
    let usual = || Some(PathBuf::from("/usr/local/cuda/bin/nvcc")).filter(|it| it.is_file());
    on_path("nvcc").or_else(|| from_pip(empty)).or_else(usual).ok_or_else(|| NO_NVCC.to_owned())
}

/// The wheel's command names its own interpreter.
fn from_pip(empty: &Path) -> Option<PathBuf> {
    const SEARCH: &str = "import glob, nvidia; print(end=max(found for it in nvidia.__path__ \
                          for found in glob.glob(glob.escape(it) + '/*/bin/nvcc')))";
    let python =
        env::var_os("WARPLINE_PYTHON").map(PathBuf::from).or_else(|| on_path("python3"))?;
    let output = Command::new(python).args(["-c", SEARCH]).current_dir(empty).output().ok()?;
    output.status.success().then(|| OsStr::from_bytes(&output.stdout).into())
}
