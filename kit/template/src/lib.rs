//! The files of a project made by `warpline new`. This crate is Warpline's inside, and its items may
//! change in any release.

use std::collections::BTreeMap;

/// Where a project finds Warpline.
#[derive(Debug, PartialEq)]
pub enum Source {
    /// A repository, and perhaps one commit of it.
    Git {
        /// Its address.
        url: String,
        /// The commit's hash.
        commit: Option<String>,
    },
    /// The top folder of a checkout.
    Path(String),
}

macro_rules! files {
    ($($path:literal = $file:literal,)*) => { [$(($path, include_str!(concat!("../files/", $file)))),*] };
}

/// Cargo would take a file called Cargo.toml for a package of this repository.
const FILES: [(&str, &str); 11] = files! {
    ".gitignore" = "gitignore",
    "Cargo.toml" = "workspace.toml",
    "README.md" = "README.md",
    "rust-toolchain.toml" = "toolchain.toml",
    "kernels/Cargo.toml" = "kernels.toml",
    "kernels/src/lib.rs" = "kernels.rs",
    "host/Cargo.toml" = "host.toml",
    "host/build.rs" = "build.rs",
    "host/src/lib.rs" = "lib.rs",
    "host/src/main.rs" = "main.rs",
    "host/tests/kernels.rs" = "tests.rs",
};

/// What `--python` adds. A file that is there already grows by this text.
const PYTHON_FILES: [(&str, &str); 8] = files! {
    ".gitignore" = "python/gitignore",
    "README.md" = "python/README.md",
    "kernels/src/lib.rs" = "python/kernels.rs",
    "pyproject.toml" = "python/pyproject.toml.in",
    "hatch_build.py" = "python/hatch_build.py",
    "python/PROJECT_CRATE/__init__.py" = "python/package.py",
    "tests/conftest.py" = "python/conftest.py",
    "tests/test_operators.py" = "python/tests.py",
};

/// Each file's path and text, for a project with this package `name`.
pub fn files(name: &str, source: &Source, has_python: bool) -> BTreeMap<String, String> {
    let named = |text: &str| {
        text.replace("PROJECT_CRATE", &name.replace('-', "_")).replace("PROJECT", name)
    };
    let mut files = BTreeMap::<_, String>::new();
    for (path, text) in FILES.iter().chain(PYTHON_FILES.iter().filter(|_| has_python)) {
        let text = named(text);
        let lines = text.split_inclusive('\n').map(|line| match line.contains("REQUIREMENT") {
            true => line.replace("REQUIREMENT", &source.requirement()),
            false => with_source(line, source),
        });
        files.entry(named(path)).or_default().extend(lines);
    }
    files
}

impl Source {
    /// Warpline's Python package, as one word of a `pip` command.
    pub fn requirement(&self) -> String {
        let word = match self {
            Self::Git { url, commit: None } => format!("git+{url}"),
            Self::Git { url, commit: Some(commit) } => format!("git+{url}@{commit}"),
            Self::Path(checkout) => checkout.clone(),
        };
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Fills in `SOURCE(FOLDER)`, where the folder is a crate's in the checkout.
fn with_source(line: &str, source: &Source) -> String {
    let parts =
        line.split_once("SOURCE(").and_then(|(before, rest)| Some((before, rest.split_once(')')?)));
    let Some((before, (folder, after))) = parts else { return line.to_owned() };
    let keys = match source {
        Source::Git { url, commit: None } => format!("git = {}", quoted(url)),
        Source::Git { url, commit: Some(commit) } => {
            format!("git = {}, rev = {}", quoted(url), quoted(commit))
        }
        Source::Path(checkout) => format!("path = {}", quoted(&format!("{checkout}/{folder}"))),
    };
    format!("{before}{keys}{after}")
}

/// A TOML string.
fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control() => format!("\\u{:04X}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
