//! Runs one test body on several devices.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::Command;
use std::sync::LazyLock;
use warpline::{Device, DeviceKind, Kernel, Op, SimOptions};

/// Set in a process that runs one test again, after a fault in the first.
const ALONE: &str = "WARPLINE_TEST_ALONE";

/// `on!(sim, gpu: body)` makes the tests `body::sim` and `body::gpu` from `fn body(&Device)`.
macro_rules! on {
    ($($device:ident),+: $body:ident) => {
        mod $body { $(crate::devices::on!(@$device $body);)+ }
    };
    (@gpu $body:ident) => {
        #[test]
        #[ignore = "needs a GPU"]
        fn gpu() {
            crate::devices::on_gpu(concat!(module_path!(), "::gpu"), super::$body);
        }
    };
    (@$device:ident $body:ident) => {
        #[test]
        fn $device() {
            super::$body(&crate::devices::$device());
        }
    };
}
pub(crate) use on;

pub fn cpu() -> Device {
    Device::cpu()
}

/// An H100.
pub fn sim() -> Device {
    Device::sim_with(SimOptions::new().predicts(false))
}

/// A Hopper so small that small problems get large tiles and go round persistent loops.
pub fn sim_small() -> Device {
    Device::sim_with(SimOptions::new().predicts(false).multiprocessors(2).seed(1))
}

pub fn sim_ampere() -> Device {
    Device::sim_with(SimOptions::new().predicts(false).capability(8, 6).multiprocessors(3).seed(2))
}

/// An L40S with few multiprocessors.
pub fn sim_ada() -> Device {
    Device::sim_with(
        SimOptions::new().predicts(false).card("L40S").unwrap().multiprocessors(2).seed(4),
    )
}

pub fn sim_turing() -> Device {
    Device::sim_with(SimOptions::new().predicts(false).capability(7, 5).multiprocessors(4).seed(3))
}

/// A fault leaves the GPU unusable for the whole process, and so fails every test. Each of those
/// then runs again in a process of its own, where only the guilty one fails.
pub fn on_gpu(path: &str, body: fn(&Device)) {
    static GPU: LazyLock<warpline::Result<Device>> = LazyLock::new(|| Device::gpu(0));
    let device = GPU.as_ref().unwrap_or_else(|error| panic!("{error}"));
    let Err(panic) = catch_unwind(AssertUnwindSafe(|| body(device))) else { return };
    if device.wait().is_ok() || std::env::var_os(ALONE).is_some() {
        resume_unwind(panic);
    }
    let (_, test) = path.split_once("::").unwrap();
    let mut alone = Command::new(std::env::current_exe().unwrap());
    let alone = alone.args([test, "--exact", "--ignored"]).env(ALONE, "1").output().unwrap();
    assert!(alone.status.success(), "alone too:\n{}", String::from_utf8_lossy(&alone.stdout));
}

/// `large` on a GPU, which has the speed for it, and otherwise `small`.
pub fn sized<T>(device: &Device, small: T, large: T) -> T {
    if device.info().kind == DeviceKind::Gpu { large } else { small }
}

/// The kernels for `op` that `device` can run.
pub fn kernels(device: &Device, op: Op) -> Vec<Kernel> {
    Kernel::all().filter(|kernel| kernel.op() == op && kernel.runs_on(device)).collect()
}

/// The kernels on tensor cores that `device` can run.
pub fn tensor_kernels(device: &Device) -> &'static [&'static str] {
    match device.info().capability {
        (9, 0) => &["split-f16", "split-tf32", "direct-f64", "staged-f64", "split-f16-mma"],
        (8.., _) => &["split-f16-mma"],
        _ => &[],
    }
}

/// The chooser's pick, then each of those kernels by name.
pub fn every_way(device: &Device, op: Op) -> Vec<Option<&'static str>> {
    [None].into_iter().chain(kernels(device, op).iter().map(|kernel| Some(kernel.name()))).collect()
}

pub fn options(kernel: Option<&str>) -> warpline::Options<'_> {
    let options = warpline::Options::new();
    kernel.map_or(options, |name| options.kernel(name))
}
