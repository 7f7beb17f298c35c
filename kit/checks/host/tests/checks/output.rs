//! What a kernel's author is told. On a GPU the driver does the printing, and a panic ruins the
//! context, so each launch has a process of its own.

use std::env;
use std::io::{self, Write};
use std::process::Command;

use checks::kernels::Kernels;
use warpline::{Device, Geometry, Result, SimLaunch};

use crate::{load, threads};

const ALONE: &str = "WARPLINE_TEST_ALONE";

/// Runs this test again to call `launch`, and checks what that process says.
fn says(words: &[&str], launch: impl FnOnce(&Device, &Kernels) -> Result<Option<SimLaunch>>) {
    if env::var_os(ALONE).is_some() {
        let (device, kernels) = load();
        let outcome = launch(&device, &kernels).and_then(|_| device.wait());
        // `println!` would be captured.
        return io::stdout().write_all(format!("{outcome:?}\n").as_bytes()).unwrap();
    }
    let (mut child, thread) = (Command::new(env::current_exe().unwrap()), std::thread::current());
    child.args([thread.name().unwrap(), "--exact"]).env(ALONE, "1");
    let output = child.output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    println!("{said}");
    assert!(output.status.success() && words.iter().all(|word| said.contains(word)), "{words:?}");
}

fn panic_says(which: u32, words: &[&str]) {
    says(words, |device, kernels| {
        let (x, mut out) = (device.upload_of(&[7, 2])?, device.alloc_of(1)?);
        unsafe { kernels.panics(which, &x, &mut out).launch(threads(1)) }
    });
}

#[test]
fn printing_formats_as_rust_does() {
    let words = ["100% done, %s\n0 2.50 \"text\"\n\nOk(())"];
    says(&words, |_, kernels| unsafe { kernels.printing(2.5).launch(threads(1)) });
}

#[test]
fn a_failed_assert_eq_gives_its_line_and_its_values() {
    let line = format!("kernels/src/faults.rs:{}", crate::faults::lines("assert_eq")[0]);
    panic_says(6, &["Err(", &line, "left: 7", "right: 8"]);
}

#[test]
fn a_plain_assertion_is_an_error_that_names_the_simulator() {
    panic_says(5, &["Err(", "the simulator"]);
}

#[test]
fn what_was_printed_before_a_trap_is_shown_and_so_is_a_warning() {
    says(&["so far\nErr(", "warning: race"], |_, _| {
        let (device, kernels) = crate::simulate();
        let mut flag = device.alloc_of(1)?;
        unsafe { kernels.sets_a_flag(false, &mut flag).launch(Geometry::covering(2, 1)) }?;
        unsafe { kernels.sets_a_flag(true, &mut flag).launch(threads(1)) }
    });
}
