//! An open file or standard input, recognised by its first bytes.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use crate::cli::progress::Progress;

/// Formats that people take for .npy or text: the first bytes, the name, and what to do instead.
const OTHER_FORMATS: [(&[u8], &str, &str); 9] = [
    (b"PK\x03\x04", "a zip archive, such as .npz or .xlsx", "unzip a .npz; save a sheet as CSV"),
    (b"\xD0\xCF\x11\xE0", "an .xls workbook", "save the sheet as CSV"),
    (b"\x1F\x8B", "compressed with gzip", "pipe it through `gunzip -c` and give `-` as the file"),
    (b"MATLAB ", "a MAT-file", "save the matrix with `writematrix`"),
    (b"\x89HDF", "an HDF5 file", "save the array with `numpy.save`"),
    (b"PAR1\x15", "a Parquet file", "save the table as CSV"),
    (b"\x80\x04\x95", "a Python pickle", "save the array with `numpy.save`"),
    (b"\x80\x05\x95", "a Python pickle", "save the array with `numpy.save`"),
    (b"%%MatrixMarket", "a Matrix Market file", "save it as a dense array with `numpy.save`"),
];
const PREFIX_BYTES: u64 = 16;

pub(super) struct Source {
    /// The first bytes, which `reader` also yields.
    pub(super) prefix: Vec<u8>,
    /// The length in bytes, unless this is a stream.
    pub(super) len: Option<u64>,
    pub(super) reader: Box<dyn Read>,
}

impl Source {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        if super::is_standard_stream(path) {
            return Self::new(io::stdin(), None);
        }
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        Self::new(file, metadata.is_file().then_some(metadata.len()))
    }

    pub(super) fn new(mut reader: impl Read + 'static, len: Option<u64>) -> io::Result<Self> {
        let mut prefix = Vec::new();
        reader.by_ref().take(PREFIX_BYTES).read_to_end(&mut prefix)?;
        let reader = Box::new(Cursor::new(prefix.clone()).chain(reader));
        Ok(Self { prefix, len, reader })
    }

    /// Its bytes, with the share of them that has been read going to `progress`.
    pub(super) fn metered(self, progress: &Progress) -> impl Read {
        Metered { source: self, done: 0, progress }
    }

    /// Says what the file is, if it is in a well-known format that cannot be read.
    pub(super) fn reject_other_formats(&self) -> Result<(), String> {
        match OTHER_FORMATS.iter().find(|(magic, ..)| self.prefix.starts_with(magic)) {
            Some((_, format, remedy)) => {
                Err(format!("this is {format}, and only .npy and text are read: {remedy}"))
            }
            None => Ok(()),
        }
    }
}

struct Metered<'a> {
    source: Source,
    done: usize,
    progress: &'a Progress,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.reader.read(buffer)?;
        self.done += count;
        self.source.len.inspect(|&len| self.progress.set(self.done as f64 / len as f64));
        Ok(count)
    }
}
