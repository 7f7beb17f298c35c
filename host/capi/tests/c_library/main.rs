//! The C libraries as their users meet them, and the driver layer beneath, on a mock driver.
//! `test_torch.py` tries them on a GPU.

#![cfg(target_os = "linux")]

mod attention;
mod built;
mod c_calls;
mod contexts;
mod driver_layer;
mod linking;
mod manual;
mod memory;
mod mock;
mod own_kernel;
mod packaging;
