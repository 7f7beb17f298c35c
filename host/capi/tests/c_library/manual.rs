//! The manual's C, built against the header and run on the mock driver.

use crate::built::{library, source, stdout};
use crate::mock::{Mock, call};
use std::fs;
use std::process::Command;
use warpline::{Device, DeviceArray};

#[test]
fn the_example_runs_and_the_codes_are_the_headers() {
    let page = fs::read_to_string(source("../../docs/library.md")).unwrap();
    let blocks = page.split("```c\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let codes = page.split("`WARPLINE_").filter_map(|rest| {
        let (name, number) = rest.split_once(')')?.0.split_once("` (")?;
        Some(format!("_Static_assert(WARPLINE_{name} == {number}, \"{name}\");\n"))
    });
    let program = blocks.collect::<String>() + &codes.collect::<String>();
    assert!(program.contains("WARPLINE_NO_GPU == 3"), "{program}");

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("manual.c"), program).unwrap();
    let mut cc = Command::new("cc");
    cc.current_dir(&folder).args(["-Wall", "-Werror", "-shared", "-fPIC", "manual.c", "-I"]);
    stdout(cc.arg(source("include")).arg(library("warpline")).args(["-o", "manual.so"]));

    let _mock = Mock::take_turn();
    std::sync::LazyLock::force(&crate::c_calls::WARPLINE);
    // SAFETY: it runs no code as it loads.
    let manual = unsafe { libloading::Library::new(folder.path().join("manual.so")) }.unwrap();
    let device = Device::gpu(0).unwrap();
    let arrays = [&[1.0, 2.0, 3.0, 4.0][..], &[0.0, 1.0, 1.0, 0.0], &[10.0, 20.0], &[0.0; 4]];
    let arrays = arrays.map(|values| device.upload(values).unwrap());
    let [a, b, bias, c] = arrays.each_ref().map(DeviceArray::address);
    let stream = device.raw_stream();
    let status = call!(manual.residual(
        2 => usize, a => u64, b => u64, bias => u64, c => u64, stream as usize => usize
    ) -> i32);
    assert_eq!((status, arrays[3].to_vec().unwrap()), (0, vec![13.0, 23.0, 17.0, 27.0]));
}
