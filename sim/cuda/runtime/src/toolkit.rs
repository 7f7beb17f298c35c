//! Finds nvcc, and knows by name what else NVIDIA's toolkit has.

use std::path::{Path, PathBuf};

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

/// `empty` is a folder from which Python can import nothing by accident.
pub(crate) fn nvcc(empty: &Path) -> Result<PathBuf, String> {
    explain::toolkit::find("nvcc", empty).ok_or_else(|| NO_NVCC.to_owned())
}
