//! The files of `--html` and `--save`, which replace nothing but an earlier output.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use explain::words::inert;
use explain::{Run, Workload};

use super::Args;
use crate::cli::files::{check_writable, write_atomically, write_raw_npy};
use crate::cli::{Failure, Result};

/// A kind of output, and how to know one.
pub(crate) struct Kind {
    pub(crate) name: &'static str,
    pub(crate) extensions: &'static [&'static str],
    pub(crate) start: &'static [u8],
}

pub(crate) const PAGE: Kind =
    Kind { name: "a page", extensions: &["html", "htm"], start: b"<!doctype html" };
pub(crate) const ARRAY: Kind =
    Kind { name: "a .npy file", extensions: &["npy"], start: b"\x93NUMPY" };

/// Fails now if an output could not be written, or would destroy something.
pub(super) fn check(args: &Args, workload: &Workload) -> Result<()> {
    for save in &args.results.saves {
        workload.buffer_name(&save.buffer)?;
    }
    let specs =
        args.launch.arguments.iter().chain(args.launch.settings.iter().map(|(_, spec)| spec));
    let inputs = (args.ptx.iter().chain(&args.vs_ptx))
        .chain(args.results.expects.iter().map(|expect| &expect.path))
        .chain(specs.flat_map(|spec| spec.files()));
    let arrays = args.results.saves.iter().map(|save| (&save.path, &ARRAY));
    check_outputs(inputs, args.html.iter().map(|path| (path, &PAGE)).chain(arrays))
}

/// The same for any command's files.
pub(crate) fn check_outputs<'a>(
    inputs: impl Iterator<Item = &'a PathBuf>,
    outputs: impl Iterator<Item = (&'a PathBuf, &'a Kind)>,
) -> Result<()> {
    let mut taken: Vec<_> = inputs.map(|path| (resolved(path), "the run reads it")).collect();
    for (path, kind) in outputs {
        check_writable(path)?;
        let refuse =
            |why| Failure::Input(inert(&format!("will not write {}: {why}", path.display())));
        let target = resolved(path);
        if let Some((_, why)) = taken.iter().find(|(other, _)| *other == target) {
            return Err(refuse(why.to_string()));
        }
        if kind.would_destroy(&target) {
            return Err(refuse(format!("it exists, and is not {}", kind.name)));
        }
        taken.push((target, "it is named for two outputs"));
    }
    Ok(())
}

/// Writes the outputs, and returns a note on each. Of a pair, the first's buffers are saved.
pub(super) fn write(args: &Args, runs: &[Run]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    if let Some(path) = &args.html {
        let page = explain::page(runs);
        write_atomically(path, |out| out.write_all(page.as_bytes()))?;
        notes.push(format!("wrote {}", path.display()));
    }
    for save in &args.results.saves {
        let array = runs[0].buffer(&save.buffer)?;
        write_atomically(&save.path, |out| write_raw_npy(out, &array))?;
        let caveat = if runs[0].completed() { "" } else { ", as it was when the run stopped" };
        notes.push(format!("wrote {}{caveat}", save.path.display()));
    }
    Ok(notes)
}

impl Kind {
    fn would_destroy(&self, path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        let is_named_so = self.extensions.iter().any(|own| extension.eq_ignore_ascii_case(own));
        if is_named_so || !path.metadata().is_ok_and(|old| old.is_file() && old.len() > 0) {
            return false;
        }
        let mut start = vec![0; self.start.len()];
        let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
        read.is_err() || !start.eq_ignore_ascii_case(self.start)
    }
}

/// One spelling for each file, with links followed, whether or not it exists yet.
fn resolved(path: &Path) -> PathBuf {
    let in_folder = || {
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}
