//! The text of the files that a kernel's line info names.

use std::borrow::Cow;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

/// PTX may name any path, and what is read ends up on a page that people pass round. So only
/// program text is ever opened.
const EXTENSIONS: &[&str] = &[
    "rs", "cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "inl", "cl", "py", "jl", "zig",
    "mojo", "f90", "cuf",
];
const MAX_FILE_BYTES: u64 = 4 << 20;

/// A line of source, or of the PTX itself for an instruction with no line info.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The path as the compiler wrote it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl Place {
    /// A line of a file, counted from 1.
    pub fn new(file: &str, line: u32) -> Self {
        Self { file: file.to_owned(), line }
    }
}

impl fmt::Display for Place {
    /// As in `naive.rs:18`, with a folder only where the name says nothing: `pipelined/mod.rs:40`.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.file.strip_suffix("/mod.rs") {
            Some(folder) => write!(f, "{}/mod.rs:{}", file_name(folder), self.line),
            None => write!(f, "{}:{}", file_name(&self.file), self.line),
        }
    }
}

/// Where to find the source files that PTX names.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Sources {
    /// On disk: at the path recorded, or else in this folder.
    Folder(PathBuf),
    /// Inside the program.
    Embedded {
        /// The file to show first.
        main: &'static str,
        /// The text of a file, by the path recorded.
        text: fn(&str) -> Option<&'static str>,
    },
}

impl Sources {
    pub(crate) fn read(&self, file: &str) -> Option<Cow<'static, str>> {
        match self {
            Self::Embedded { text, .. } => text(file).map(Cow::Borrowed),
            Self::Folder(beside) => [file.into(), beside.join(file), beside.join(file_name(file))]
                .iter()
                .find_map(|path| read_program(path))
                .map(Cow::Owned),
        }
    }

    /// The text of a line, without its indentation.
    pub(crate) fn line(&self, place: &Place) -> Option<String> {
        let text = self.read(&place.file)?;
        let line = text.lines().nth(place.line.checked_sub(1)? as usize)?.trim();
        (!line.is_empty()).then(|| line.to_owned())
    }

    pub(crate) fn is_main(&self, file: &str) -> bool {
        matches!(self, Self::Embedded { main, .. } if *main == file)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn read_program(path: &Path) -> Option<String> {
    // A link is judged by the file that it leads to.
    let path = path.canonicalize().ok()?;
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    let metadata = path.metadata().ok()?;
    let is_program = EXTENSIONS.contains(&extension.as_str())
        && metadata.is_file()
        && metadata.len() <= MAX_FILE_BYTES;
    let bytes = is_program.then(|| fs::read(path).ok())??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_program_text_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("add.cu"), "kernel").unwrap();
        fs::write(path("diary.txt"), "private").unwrap();
        fs::create_dir(path("folder.cu")).unwrap();
        std::os::unix::fs::symlink("diary.txt", path("link.cu")).unwrap();

        let sources = Sources::Folder(folder.path().to_owned());
        assert_eq!(sources.read("/built/elsewhere/add.cu").as_deref(), Some("kernel"));
        fs::write(path("old.cu"), b"caf\xe9").unwrap();
        assert_eq!(sources.read("old.cu").as_deref(), Some("caf\u{fffd}"));
        for refused in ["diary.txt", "link.cu", "folder.cu", "missing.cu"] {
            assert_eq!(sources.read(refused), None, "{refused}");
        }
    }
}
