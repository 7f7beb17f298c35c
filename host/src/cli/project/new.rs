//! `warpline new`: writes a project with kernels, a host and tests.

use std::path::{Path, PathBuf};
use std::{env, fs};

use warpline_template::Source;

use crate::cli::failure::{Failure, Result};
use crate::cli::terminal::paragraph;

/// Names that Rust or cargo keeps for itself, or that the project's code uses for another crate.
const TAKEN: &str = "abstract alloc as async await become box break build const continue core crate \
    cuda_builder cuda_std cust deps do dyn else enum examples extern false final fn for gen host if impl in \
    incremental kernels let loop macro match mod move mut override priv proc_macro pub ref return self static std \
    struct super test trait true try type typeof unsafe unsized use virtual warpline warpline_build \
    warpline_kit where while yield";

/// The same for Python.
const TAKEN_IN_PYTHON: &str = "and assert class conftest def del elif except finally from global \
    hatch_build import is jax lambda nonlocal not numpy or pass pytest raise torch triton with";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to make, which also names the package
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Also make it a Python package, with a PyTorch operator and its tests
    #[arg(long)]
    python: bool,
    /// The repository in which the project finds Warpline [default: where this program came from]
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// The commit of that repository to use [default: its latest]
    #[arg(long, value_name = "COMMIT", requires = "git")]
    rev: Option<String>,
}

pub(crate) fn run(Args { folder, python, git, rev }: &Args) -> Result<()> {
    let is_free = match fs::read_dir(folder) {
        Ok(mut files) => files.all(|file| file.is_ok_and(|file| file.file_name() == ".git")),
        Err(_) => folder.symlink_metadata().is_err(),
    };
    if !is_free {
        return Err(Failure::Input(format!(
            "{folder:?} already exists, and is not an empty folder"
        )));
    }
    let source = match git {
        Some(given) => Source::Git { url: repository(given)?, commit: rev.clone() },
        None => own_source().ok_or_else(|| {
            let message = "cannot tell where this program was installed from; give Warpline's \
                           repository with --git URL";
            Failure::Input(message.to_owned())
        })?,
    };
    for (path, text) in warpline_template::files(&package_name(folder, *python), &source, *python) {
        let path = folder.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text));
        written.map_err(|error| Failure::writing(format_args!("{path:?}"), &error))?;
    }
    paragraph(format_args!(
        "Made {folder:?}. In it, `cargo test` runs the kernels of kernels/src/lib.rs on the simulator."
    ))?;
    if *python {
        paragraph(format_args!(
            "Once Warpline's Python package is installed, `pip install .` installs yours, and \
             `pytest` tests it. README.md has the commands."
        ))?;
    }
    Ok(())
}

/// The folder's name, changed as far as cargo and pip need.
fn package_name(folder: &Path, has_python: bool) -> String {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words =
        name.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    let name = if has_python { name.trim_end_matches(['_', '-']).to_owned() } else { name };
    let mut taken = TAKEN.split(' ').chain(TAKEN_IN_PYTHON.split(' ').filter(|_| has_python));
    let is_taken = taken.any(|taken| taken == name.replace('-', "_"));
    if is_taken || !name.starts_with(char::is_alphabetic) {
        return format!("gpu-{name}").trim_end_matches('-').to_owned();
    }
    name
}

/// Cargo takes only a URL, so a local clone's path becomes one.
fn repository(given: &str) -> Result<String> {
    Ok(match Path::new(given).canonicalize() {
        _ if given.contains("://") => given.to_owned(),
        Ok(clone) => format!("file://{}", clone.display()),
        Err(_) => {
            return Err(Failure::Input(format!(
                "--git {given:?} is neither a folder nor a URL, which starts with https://, ssh:// or file://"
            )));
        }
    })
}

/// What `cargo install --git` recorded beside this program, or else the checkout that built it.
fn own_source() -> Option<Source> {
    let installed = || {
        let program = env::current_exe().ok()?;
        installed_from(&fs::read_to_string(program.parent()?.parent()?.join(".crates.toml")).ok()?)
    };
    installed().or_else(|| {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).parent()?;
        // Cargo marks its own checkouts, and may delete them at any time.
        let lasts =
            checkout.join("kit/build/Cargo.toml").is_file() && !checkout.join(".cargo-ok").exists();
        Some(Source::Path(checkout.to_str().filter(|_| lasts)?.to_owned()))
    })
}

/// Reads a line such as `"host 0.1.0 (git+URL?branch=B#COMMIT)" = ["warpline"]`.
fn installed_from(record: &str) -> Option<Source> {
    let line =
        record.lines().find(|line| line.starts_with("\"host ") && line.contains("\"warpline"))?;
    let (url, commit) = line.split_once("(git+")?.1.rsplit_once(")\"")?.0.rsplit_once('#')?;
    Some(Source::Git { url: url.split('?').next()?.to_owned(), commit: Some(commit.to_owned()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_name_that_cargo_takes() {
        for (folder, name) in [
            ("a/demo", "demo"),
            ("My Kernels.v2", "my-kernels-v2"),
            ("3d", "gpu-3d"),
            ("test", "gpu-test"),
            ("warpline-kit", "gpu-warpline-kit"),
            ("ядро", "gpu"),
        ] {
            assert_eq!(package_name(&Path::new("absent").join(folder), false), name);
        }
        assert_eq!(package_name(Path::new("absent/lambda_"), true), "gpu-lambda");
    }

    #[test]
    fn an_installs_record_gives_its_repository_and_commit() {
        let record = "[v1]\n\"other 1.0.0 (git+file:///x#1)\" = [\"other\"]\n\
                      \"host 0.1.0 (git+file:///a/b?branch=main#c0ffee)\" = [\"warpline\"]\n";
        let source = Source::Git { url: "file:///a/b".into(), commit: Some("c0ffee".into()) };
        assert_eq!(installed_from(record), Some(source));
        assert_eq!(installed_from("\"host 0.1.0 (path+file:///a/host)\" = [\"warpline\"]"), None);
    }
}
