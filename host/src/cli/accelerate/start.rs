//! Replaces this process with the program, which so keeps its id, streams, signals and exit status.

use std::ffi::OsString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command};
use std::{env, fs};

use super::library;
use crate::cli::failure::{Failure, Result};
use crate::cublas::preloaded::{self, STATS_VARIABLE};

pub(super) fn program(words: &[OsString], with_stats: bool) -> Result<()> {
    // Last, since a sanitizer's library must come first.
    let mut preload = env::var_os("LD_PRELOAD").unwrap_or_default();
    preload.push(if preload.is_empty() { "" } else { ":" });
    preload.push(library::provide()?);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("LD_PRELOAD", preload);

    let folder = with_stats.then(|| tempfile::tempdir().and_then(|it| fs::canonicalize(it.keep())));
    let folder = folder.transpose().map_err(|error| Failure::writing("the statistics", &error))?;
    if let Some(folder) = &folder {
        let mut variable = OsString::from(format!("{}:", process::id()));
        variable.push(folder);
        command.env(STATS_VARIABLE, variable);
        report_after_exit(folder);
    }
    let error = command.exec();
    folder.map(fs::remove_dir);
    Err(Failure::Input(format!("cannot run {:?}: {error}", words[0])))
}

/// The program prints its statistics as it exits. In case it is killed, calls `_exit` or closes
/// standard error, this leaves a process to print them just after.
fn report_after_exit(folder: &Path) {
    // SAFETY: the descriptor is new, and so ours. No other thread is at work, so a forked process
    // may allocate. It leaves by `_exit`, so nothing is flushed or dropped twice.
    unsafe {
        let fd @ 0.. = libc::syscall(libc::SYS_pidfd_open, process::id(), 0) else { return };
        let program = OwnedFd::from_raw_fd(fd as i32);
        match libc::fork() {
            0 => {}
            ..0 => return,
            child => {
                libc::waitpid(child, std::ptr::null_mut(), 0);
                return;
            }
        }
        // Neither the program's child nor in its group, so it has no part in its waits and signals.
        libc::setsid();
        if libc::fork() == 0 {
            libc::close(libc::STDIN_FILENO);
            libc::close(libc::STDOUT_FILENO);
            let mut exit =
                libc::pollfd { fd: program.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            while libc::poll(&mut exit, 1, -1) < 0 {}
            preloaded::report(folder);
            let _ = fs::remove_dir_all(folder);
        }
        libc::_exit(0)
    }
}
