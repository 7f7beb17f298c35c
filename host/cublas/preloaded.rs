//! What happens in a program that `warpline accelerate` has had this code preloaded into.

use super::divert;
use super::image::with_images;
use super::library::Library;
use super::stats::{self, Counts};
use super::switch::{self, Switch};
use std::ffi::{CStr, c_void};
use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The file name under which this code switches itself on.
pub const LIBRARY: &str = "libwarpline-accelerate.so";
/// Under `--stats`: the id of the program's first process, a colon, and the counters' folder.
pub const STATS_VARIABLE: &str = "WARPLINE_STATS";

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

/// The file that this code was loaded from, and where it lies.
pub fn own_file() -> Option<(&'static CStr, *const c_void)> {
    // SAFETY: any bits are a `Dl_info`, and the name that it is given lasts as long as this code.
    unsafe {
        let mut info = std::mem::zeroed();
        let is_known = libc::dladdr(on_load as *const c_void, &mut info) != 0;
        is_known.then(|| (CStr::from_ptr(info.dli_fname), info.dli_fbase.cast_const()))
    }
}

extern "C" fn on_load() {
    if own_file().is_some_and(|(path, _)| path.to_bytes().ends_with(LIBRARY.as_bytes())) {
        if let Some((_, folder)) = shared_stats() {
            stats::FOLDER.get_or_init(|| folder);
        }
        switch::set(Switch { torch: true, others: true, ..Switch::default() });
        divert::catch_up();
        // SAFETY: a preloaded library is never unloaded.
        unsafe { libc::atexit(on_exit) };
    }
}

fn shared_stats() -> Option<(u32, PathBuf)> {
    let variable = env::var(STATS_VARIABLE).ok()?;
    let (first, folder) = variable.split_once(':')?;
    Some((first.parse().ok()?, folder.into()))
}

extern "C" fn on_exit() {
    match stats::FOLDER.get() {
        Some(folder) if shared_stats().is_some_and(|(first, _)| first == std::process::id()) => {
            report(folder)
        }
        Some(_) => {}
        None => say_if_useless(),
    }
}

/// Prints the counts in `folder` and removes it, unless that has been done or cannot be.
pub fn report(folder: &Path) {
    let Ok(counts) = stats::read_shared(folder) else { return };
    // Unlike `io::stderr()`, a file says so if the program has closed it.
    let stderr = std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned().map(fs::File::from);
    if stderr.and_then(|mut stderr| stderr.write_all(table(&counts).as_bytes())).is_ok() {
        let _ = fs::remove_dir_all(folder);
    }
}

/// A process that had work for the GPU, and gained nothing, is told so. No other hears from us.
fn say_if_useless() {
    let counts = stats::peek();
    let uses_gpu_alone = with_images(|all| {
        all.iter().any(|image| image.name() == b"libcuda.so.1")
            && !all.iter().any(Library::is_cublas)
    });
    if counts.keys().all(|(_, is_taken, _)| !is_taken) && (uses_gpu_alone || !counts.is_empty()) {
        let _ = io::stderr().write_all(table(&counts).as_bytes());
    }
}

fn table(counts: &Counts<impl AsRef<str>>) -> String {
    if counts.is_empty() {
        return "warpline: nothing was taken: the program made no single-precision gemm, syrk, herk \
                or trsm call to a shared cuBLAS library\n".into();
    }
    let all: u64 = counts.values().sum();
    let mut text = match counts.iter().filter(|(key, _)| key.1).map(|(_, count)| count).sum() {
        0_u64 => format!("warpline: nothing was taken, of {all} calls to cuBLAS and cuSOLVER\n"),
        taken => format!("warpline: took {taken} of {all} calls to cuBLAS and cuSOLVER\n"),
    };
    for is_taken in [true, false] {
        for ((routine, _, why), count) in counts.iter().filter(|(key, _)| key.1 == is_taken) {
            let way = if is_taken { "taken" } else { "left " };
            let _ = writeln!(text, "{count:>10}  {}  {way}  {}", routine.as_ref(), why.as_ref());
        }
    }
    text
}
