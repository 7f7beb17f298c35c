//! `cargo xtask report`: turns the benchmark record into the docs' tables and charts.

mod attention;
mod charts;
mod prediction;
mod python;
mod svg;
mod tables;
#[cfg(test)]
mod tests;
mod torch;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use benches::Record;
use serde::de::DeserializeOwned;

use crate::workspace::root;

const RECORD: &str = "docs/benchmarks.json";
const TORCH_RECORD: &str = "docs/pytorch.json";
const ATTENTION_RECORD: &str = "docs/attention.json";

#[derive(clap::Args)]
pub struct Args {
    /// A record written by `cargo bench`, to replace docs/benchmarks.json.
    record: Option<PathBuf>,
    /// A record written by host/python/benchmark/run.py, to replace docs/pytorch.json.
    #[arg(long, value_name = "FILE")]
    torch: Option<PathBuf>,
    /// A record written by host/python/benchmark/attention.py, to replace docs/attention.json.
    #[arg(long, value_name = "FILE")]
    attention: Option<PathBuf>,
    /// Write nothing, and fail if a table or a chart differs from the record.
    #[arg(long, conflicts_with_all = ["record", "torch", "attention"])]
    check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let [kept, torch_kept, attention_kept] =
        [RECORD, TORCH_RECORD, ATTENTION_RECORD].map(|path| root().join(path));
    let record: Record = read_json(args.record.as_ref().unwrap_or(&kept))?;
    let torch_record = read_json(args.torch.as_ref().unwrap_or(&torch_kept))?;
    let attention_record = read_json(args.attention.as_ref().unwrap_or(&attention_kept))?;
    let judged = prediction::launches()?;
    let section = |name: &str| match name.strip_prefix("torch-") {
        Some(name) => torch::section(name, &torch_record),
        None if name == "attention" => Ok(attention::section(&attention_record)),
        None if name == "attention-headline" => Ok(attention::headline(&attention_record)),
        None if name == "prediction" => Ok(prediction::section(&judged)),
        None => tables::section(name, &record),
    };

    let mut files = vec![];
    if args.record.is_some() {
        files.push((kept, serde_json::to_string_pretty(&record)? + "\n"));
    }
    for (new, kept) in [(&args.torch, torch_kept), (&args.attention, attention_kept)] {
        if let Some(path) = new {
            files.push((kept, fs::read_to_string(path)?));
        }
    }
    for (name, svg) in charts::all(&record).chain([("prediction", prediction::chart(&judged))]) {
        files.push((root().join(format!("docs/images/{name}.svg")), svg));
    }
    for page in pages()? {
        let text = fill(&fs::read_to_string(&page)?, section);
        files.push((page.clone(), text.with_context(|| format!("in {}", page.display()))?));
    }

    for (path, text) in files {
        if fs::read_to_string(&path).is_ok_and(|old| old == text) {
            continue;
        }
        ensure!(
            !args.check,
            "{} differs from its record; run `cargo xtask report`",
            path.display()
        );
        fs::create_dir_all(path.parent().context("no folder")?)?;
        fs::write(&path, text)?;
        println!("Wrote {}", path.display());
    }
    Ok(())
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || -> Result<T> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
    read().with_context(|| format!("reading {}", path.display()))
}

/// The README and the pages of docs/.
fn pages() -> Result<Vec<PathBuf>> {
    let mut pages = vec![];
    for folder in [root().to_owned(), root().join("docs")] {
        for file in fs::read_dir(folder)? {
            pages.push(file?.path());
        }
    }
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    Ok(pages)
}

/// Replaces what lies between each `<!-- report:NAME -->` and `<!-- /report:NAME -->` line.
fn fill(page: &str, section: impl Fn(&str) -> Result<String>) -> Result<String> {
    let mut filled = String::new();
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        filled += &format!("{line}\n");
        let Some(name) = line.strip_prefix("<!-- report:").and_then(|x| x.strip_suffix(" -->"))
        else {
            continue;
        };
        let end = format!("<!-- /report:{name} -->");
        ensure!(lines.any(|line| line == end), "`{line}` has no `{end}`");
        filled += &format!("\n{}\n\n{end}\n", section(name)?.trim_end());
    }
    Ok(filled)
}
