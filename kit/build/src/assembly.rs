//! Has ptxas assemble each kernel, so that what builds also loads on a GPU.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

/// A comment that tells the simulator each kernel's registers, by the kernel's name. They are
/// those of an H100, which it imitates. What ptxas said of an unchanged module is kept in `cache`.
pub(crate) fn register_notes(
    ptxas: &Path,
    modules: &BTreeMap<String, String>,
    cache: &Path,
) -> Result<BTreeMap<String, String>> {
    fs::create_dir_all(cache)?;
    let note = |(name, text): (&String, &String)| {
        let kept = cache.join(format!("{:x}", instructions_hash(ptxas, text)));
        let note = match fs::read_to_string(&kept) {
            Ok(note) if note.ends_with('\n') => note,
            _ => format!("// @registers {name} {}\n", registers(ptxas, name, text)?),
        };
        fs::write(kept, &note)?;
        Ok((name.clone(), note))
    };
    modules.par_iter().map(note).collect()
}

/// An edit to one kernel moves the source lines of those below it, which changes no instruction.
fn instructions_hash(ptxas: &Path, text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    ptxas.hash(&mut hasher);
    text.lines().filter(|line| !line.starts_with("\t.loc\t")).for_each(|it| it.hash(&mut hasher));
    hasher.finish()
}

fn registers(ptxas: &Path, name: &str, text: &str) -> Result<u32> {
    let gpu = if text.contains("\n.target sm_90a") { "sm_90a" } else { "sm_90" };
    let module = tempfile::Builder::new().suffix(".ptx").tempfile()?;
    fs::write(&module, text)?;
    let mut command = Command::new(ptxas);
    command.args(["--verbose", "--output-file=/dev/null", "--gpu-name", gpu]).arg(module.path());
    let output = command.output().with_context(|| format!("cannot run {}", ptxas.display()))?;
    let log = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        bail!("no GPU would load kernel `{name}`:\n{}", complaints(&log, text));
    }
    let used = log.split_once("Used ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    used.with_context(|| format!("ptxas did not report the registers of `{name}`:\n{log}"))
}

/// ptxas's errors at the author's lines, and the remedy if the architecture is too old.
fn complaints(log: &str, text: &str) -> String {
    let placed = |line: &str| {
        let (number, error) = line.split_once(", line ")?.1.split_once("; ")?;
        Some(format!("{}: {}", place(text, number.parse().ok()?)?, error.split_once(": ")?.1))
    };
    let errors = log.lines().filter(|line| !line.starts_with("ptxas info"));
    let mut lines: Vec<_> = errors.map(|line| placed(line).unwrap_or(line.to_owned())).collect();
    lines.dedup();
    let needs = |target| log.contains(&format!(".target {target}"));
    let arch = match text.contains("\n.target sm_75") {
        true if needs("sm_80") => Some("Compute80"),
        _ if needs("sm_8") || needs("sm_9") || log.contains("requires PTX ISA") => {
            Some("Compute90a")
        }
        _ => None,
    };
    lines.extend(arch.filter(|_| !text.contains("\n.target sm_90a")).map(|arch| {
        format!("In build.rs, add `.arch(cuda_builder::NvvmArch::{arch})` to the builder")
    }));
    lines.join("\n")
}

/// The source file and line of a line of PTX.
fn place(text: &str, line: usize) -> Option<String> {
    let location = text.lines().take(line).filter_map(|it| it.strip_prefix("\t.loc\t")).last()?;
    let mut words = location.split_whitespace();
    let declaration = format!(".file\t{} ", words.next()?);
    let file = text.lines().find_map(|line| line.strip_prefix(&declaration))?;
    Some(format!("{}:{}", file.trim_matches('"'), words.next()?))
}
