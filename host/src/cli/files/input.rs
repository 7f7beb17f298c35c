//! An operand's file: its shape at once, and its values when they are wanted.

use std::io::{self, IsTerminal};
use std::path::Path;

use explain::{Array, Element};

use super::source::Source;
use super::{Hints, Shape, is_standard_stream, npy, text};
use crate::cli::progress::Progress;
use crate::cli::terminal::note;
use crate::cli::{Failure, Result};

pub(crate) struct Input {
    /// What messages call the file.
    pub(crate) name: String,
    contents: Contents,
}

enum Contents {
    /// Only the header has been read, so shapes that do not fit are refused at once.
    Npy(npy::Reader),
    Text(text::Table<f32>),
}

/// Fails now if `path` is missing, before a long read of another file.
pub(crate) fn check_exists(path: &Path) -> Result<()> {
    match path.metadata() {
        Err(error) if !is_standard_stream(path) => Err(refuse(&name_of(path), &error.to_string())),
        _ => Ok(()),
    }
}

impl Input {
    pub(crate) fn open(path: &Path, hints: &Hints) -> Result<Self> {
        let name = name_of(path);
        let typed = is_standard_stream(path) && io::stdin().is_terminal();
        if typed {
            note("type or paste the rows, then press Ctrl-D");
        }
        let read = || {
            let source = Source::open(path).map_err(|error| error.to_string())?;
            if is_npy(&source, path)? {
                return npy::Reader::open(source).map(Contents::Npy);
            }
            let progress = if typed { Progress::hidden() } else { reading(&name) };
            text::read(source, hints, text::to_f32, &progress).map(Contents::Text)
        };
        let contents = read().map_err(|cause| refuse(&name, &cause))?;
        if let Contents::Text(table) = &contents {
            table.notes.iter().for_each(|text| note(format_args!("{name}: {text}")));
        }
        Ok(Self { name, contents })
    }

    pub(crate) fn shape(&self) -> &Shape {
        match &self.contents {
            Contents::Npy(reader) => reader.shape(),
            Contents::Text(table) => &table.shape,
        }
    }

    /// Text has no way to tell a vector from a matrix of one row or one column.
    pub(crate) fn may_be_vector(&self) -> bool {
        matches!(self.contents, Contents::Text(_)) && self.shape().sizes().contains(&1)
    }

    /// The elements that [`Self::values`] has yet to find memory for.
    pub(crate) fn unread_elements(&self) -> usize {
        match &self.contents {
            Contents::Npy(reader) => reader.shape().elements(),
            Contents::Text(_) => 0,
        }
    }

    /// The values in C order.
    pub(crate) fn values(self) -> Result<Vec<f32>> {
        let name = self.name;
        match self.contents {
            Contents::Text(table) => Ok(table.values),
            Contents::Npy(reader) => {
                let read = reader.read_f32(&reading(&name));
                let (values, narrowed) = read.map_err(|cause| refuse(&name, &cause))?;
                narrowed.inspect(|text| note(format_args!("{name}: {text}")));
                Ok(values)
            }
        }
    }
}

/// A kernel's buffer. A .npy file keeps its own type, and a table is read as `element`.
pub(crate) fn read_array(path: &Path, element: Element, hints: &Hints) -> Result<Array> {
    let name = name_of(path);
    let read = || {
        let source = Source::open(path).map_err(|error| error.to_string())?;
        if is_npy(&source, path)? {
            return npy::Reader::open(source)?.read_array(&reading(&name));
        }
        let exact: text::Convert<_> = |value, cell, _| match cell.parse::<i128>() {
            Ok(whole) if whole != value as i128 => None,
            _ => Some(value),
        };
        let table = text::read(source, hints, exact, &reading(&name))?;
        table.notes.iter().for_each(|text| note(format_args!("{name}: {text}")));
        typed(&table, element)
    };
    read().map_err(|cause: String| refuse(&name, &cause))
}

/// `None` stands for an integer that `f64` would round.
fn typed(table: &text::Table<Option<f64>>, element: Element) -> std::result::Result<Array, String> {
    let values: Option<Vec<f64>> = table.values.iter().copied().collect();
    let values = values.ok_or("an integer is past 2^53; save the array as .npy")?;
    let fits =
        |value: f64| element.is_float() || element.parse(&(value + 0.0).to_string()).is_some();
    if let Some(value) = values.iter().find(|&&value| !fits(value)) {
        return Err(format!("{value} is not a valid {element}"));
    }
    // A single row or column is a vector.
    let sizes = table.shape.sizes().iter().map(|&size| size as u64);
    let shape =
        if table.shape.sizes().contains(&1) { vec![sizes.product()] } else { sizes.collect() };
    Ok(Array::from_fn(element, &shape, |at| values[at as usize]))
}

/// The contents decide the format, whatever the extension.
fn is_npy(source: &Source, path: &Path) -> std::result::Result<bool, String> {
    source.reject_other_formats()?;
    Ok(source.prefix.starts_with(npy::MAGIC) || super::has_extension(path, "npy"))
}

fn name_of(path: &Path) -> String {
    if is_standard_stream(path) { "standard input".into() } else { path.display().to_string() }
}

fn reading(name: &str) -> Progress {
    Progress::start(format!("reading {name}"))
}

fn refuse(name: &str, cause: &str) -> Failure {
    Failure::Input(format!("{name}: {cause}"))
}
