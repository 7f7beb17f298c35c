//! Runs the kernels of ../kernels on the simulator, or with `WARPLINE_DEVICE=gpu` on a GPU.
//! Each launch is one that its kernel is written for, or else is on the simulator.

mod behaviour;
mod faults;
mod maths;
mod output;
mod packs;
mod ptx;

use checks::kernels::{self, Kernels};
use warpline::{Device, Geometry};

fn load() -> (Device, Kernels) {
    let device = checks::test_device().unwrap();
    (device.clone(), kernels::load(&device).unwrap())
}

fn simulate() -> (Device, Kernels) {
    let device = Device::sim();
    (device.clone(), kernels::load(&device).unwrap())
}

fn threads(count: u32) -> Geometry {
    Geometry::new([1; 3], [count, 1, 1])
}
