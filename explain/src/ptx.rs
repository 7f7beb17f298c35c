//! A module of PTX, and the file that it came from.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sim::{Entry, Gpu, Launch, Module, Parameter, ParameterKind, Registers, SourceLine};

use crate::words::inert;
use crate::{Error, Place, Result, names, toolkit};

/// Triton ends every signature with two pointers to scratch memory, which few kernels read.
pub(crate) const TRITON_SCRATCH: usize = 2;

type Assembled = BTreeMap<(String, String), Option<Registers>>;

/// Parsed PTX from any compiler.
#[derive(Clone)]
pub struct Ptx {
    pub(crate) module: Arc<Module>,
    pub(crate) path: PathBuf,
    text: Arc<str>,
    /// What ptxas has said, by entry and architecture.
    registers: Arc<Mutex<Assembled>>,
}

impl Ptx {
    /// Parses `text`. Reports call it by `path`, and its sources are looked for beside that.
    ///
    /// # Errors
    /// If the text is not PTX.
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if text.starts_with("\x7fELF") {
            return Err(in_file(path, "this is machine code, not PTX; nvcc writes PTX with -ptx"));
        }
        let module = Module::parse(text).map_err(|error| in_file(path, error))?;
        Ok(Self {
            module: Arc::new(module),
            path: path.to_owned(),
            text: text.into(),
            registers: Arc::default(),
        })
    }

    /// Reads and parses a file.
    ///
    /// # Errors
    /// If it cannot be read, or is not PTX.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        // One byte past the limit is enough for the parser to refuse it.
        let (path, most) = (path.as_ref(), sim::limits::PTX_BYTES as u64 + 1);
        let mut text = Vec::new();
        File::open(path)
            .and_then(|file| file.take(most).read_to_end(&mut text))
            .map_err(|error| in_file(path, error))?;
        Self::parse(&String::from_utf8_lossy(&text), path)
    }

    /// The entry of this name, mangled or as its source has it; with no name, the only entry.
    ///
    /// # Errors
    /// Unless there is exactly one such. The error lists the choices.
    pub fn entry(&self, name: Option<&str>) -> Result<&Entry> {
        let entries = self.module.entries();
        let symbols: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let position = match (name, entries.len()) {
            (Some(name), _) => names::find(&symbols, name, ["entry", "entries"]),
            (None, 0) => Err("the PTX has no entry".to_owned()),
            (None, 1) => Ok(0),
            (None, _) => Err(format!("name one of its entries: {}", names::list(&symbols))),
        };
        Ok(&entries[position.map_err(|cause| in_file(&self.path, cause))?])
    }

    /// The module, and its text.
    pub fn parsed(&self) -> (&Module, &str) {
        (&self.module, &self.text)
    }

    /// The `.global` or `.const` variable of this name, mangled or as its source has it.
    ///
    /// # Errors
    /// Unless there is exactly one such. The error lists the choices.
    pub fn variable(&self, name: &str) -> Result<Parameter> {
        let mut variables: Vec<_> = self.module.variables().collect();
        let symbols: Vec<_> = variables.iter().map(|variable| variable.name.as_str()).collect();
        let position = names::find(&symbols, name, ["variable", "variables"]);
        Ok(variables.swap_remove(position.map_err(|cause| in_file(&self.path, cause))?))
    }

    /// The same launch, with the registers that ptxas gives it on `gpu` if ptxas can be found.
    pub(crate) fn assembled(&self, launch: &Launch, gpu: &Gpu) -> Launch {
        let ((major, minor), target) = (gpu.capability, self.module.target());
        let gpu =
            if target.ends_with('a') { target.to_owned() } else { format!("sm_{major}{minor}") };
        let mut known = self.registers.lock().unwrap_or_else(PoisonError::into_inner);
        let known = known.entry((launch.entry.clone(), gpu));
        let mut launch = launch.clone();
        let ask = |(entry, gpu): &(String, String)| toolkit::registers(&self.text, entry, gpu);
        launch.registers = launch.registers.or_else(|| *known.or_insert_with_key(ask));
        launch
    }

    /// With no source line, it is the line of the PTX.
    pub(crate) fn place(&self, source: Option<&SourceLine>, ptx_line: u32) -> Place {
        match source {
            Some(source) => Place::new(&source.file, source.line),
            None => Place::new(&self.path.display().to_string(), ptx_line),
        }
    }

    /// How many of an entry's last parameters look like Triton's scratch, and are never read.
    pub fn optional_parameters(&self, entry: &Entry) -> usize {
        let is_unread = |parameter: &&Parameter| {
            entry.required_block.is_some()
                && parameter.kind == ParameterKind::Pointer
                && self.text.matches(&parameter.name).count() == 1
        };
        entry.parameters.iter().rev().take(TRITON_SCRATCH).take_while(is_unread).count()
    }
}

impl fmt::Debug for Ptx {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Ptx").field(&self.path).field(&self.module).finish()
    }
}

fn in_file(path: &Path, cause: impl Display) -> Error {
    Error(inert(&format!("{}: {cause}", path.display())))
}
