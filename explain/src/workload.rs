//! What is to be run: buffers in simulated memory, and launches on them.

use std::path::PathBuf;

use sim::Launch;

use crate::arguments::{assign, bind};
use crate::buffer::Memory;
use crate::check::Expected;
use crate::difference::Tolerance;
use crate::{Arg, Array, Ptx, Result, Sources, names};

/// Buffers, and launches on them. [`Workload::of`] makes the usual kind, with one launch.
pub struct Workload {
    pub(crate) kernel: String,
    pub(crate) problem: String,
    pub(crate) memory: Memory,
    pub(crate) steps: Vec<Step>,
    pub(crate) sources: Sources,
    pub(crate) settings: Vec<Setting>,
    pub(crate) expected: Vec<Expected>,
    pub(crate) tolerance: Tolerance,
}

/// What the host puts in a module's variable.
pub(crate) struct Setting {
    pub(crate) ptx: Ptx,
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
}

/// One launch, with its PTX.
pub(crate) struct Step {
    pub(crate) launch: Launch,
    pub(crate) ptx: Ptx,
}

impl Workload {
    /// One launch, with `args` checked against the entry's parameters in place of the launch's own.
    /// Buffers are called `arg0`, `arg1` and so on, by position. The entry may go by any name
    /// that [`Ptx::entry`] takes.
    ///
    /// # Errors
    /// If there is no such entry, the arguments do not fit it, or the buffers are too large.
    pub fn of(ptx: &Ptx, mut launch: Launch, args: Vec<Arg>) -> Result<Self> {
        let entry = ptx.entry(Some(&launch.entry))?;
        let problem = format!("from {}", ptx.path.display());
        let mut workload = Self::new(&names::shown(&entry.name), &problem);
        launch.entry.clone_from(&entry.name);
        launch.arguments =
            bind(entry, ptx.optional_parameters(entry), &args, &mut workload.memory)?;
        workload.launch(ptx, launch);
        workload.sources(Sources::Folder(ptx.path.parent().unwrap_or(&ptx.path).to_owned()));
        Ok(workload)
    }

    /// One with nothing in it yet. `problem` is the work in words, such as `c = a + b, 8 elements`.
    pub fn new(kernel: &str, problem: &str) -> Self {
        Self {
            kernel: kernel.to_owned(),
            problem: problem.to_owned(),
            memory: Memory::default(),
            steps: Vec::new(),
            sources: Sources::Folder(PathBuf::new()),
            settings: Vec::new(),
            expected: Vec::new(),
            tolerance: Tolerance::default(),
        }
    }

    /// Adds a buffer, and returns its address. The page draws no copy of one called `scratch`.
    ///
    /// # Errors
    /// If the buffers are then too large.
    pub fn buffer(&mut self, name: &str, array: &Array) -> Result<u64> {
        self.memory.allocate(name, array)
    }

    /// As [`Self::buffer`], for an exact copy of a device's: only the bytes at the offsets `holes`
    /// are unwritten, and a kernel may take it for any type.
    ///
    /// # Errors
    /// If the buffers are then too large.
    pub fn mirror(&mut self, name: &str, array: &Array, holes: sim::Extents) -> Result<u64> {
        self.memory.add(name, array, Some(holes))
    }

    /// Adds a launch, to run after the others.
    pub fn launch(&mut self, ptx: &Ptx, launch: Launch) {
        self.steps.push(Step { launch, ptx: ptx.clone() });
    }

    /// Gives a `.global` or `.const` variable its value before the first launch. An
    /// [`Arg::Pointer`]'s array is copied into the variable, and a struct of one sets a pointer.
    ///
    /// # Errors
    /// If there is no such variable, or the value does not fit it.
    pub fn set(&mut self, ptx: &Ptx, variable: &str, value: &Arg) -> Result<()> {
        let variable = ptx.variable(variable)?;
        let bytes = assign(&variable, value, &mut self.memory)?;
        self.settings.push(Setting { ptx: ptx.clone(), name: variable.name, bytes });
        Ok(())
    }

    /// Changes what reports call the kernel.
    pub fn rename(&mut self, kernel: impl FnOnce(&str) -> String) {
        self.kernel = kernel(&self.kernel);
    }

    /// Says where to find the source files that the PTX names.
    pub fn sources(&mut self, sources: Sources) {
        self.sources = sources;
    }

    /// Says what a buffer must hold afterwards. [`Run::wrong_result`](crate::Run::wrong_result)
    /// tells if it does not. Floats are rounded to the buffer's type, and NaN equals NaN.
    ///
    /// # Errors
    /// If there is no such buffer, or its length is not the array's.
    pub fn expect(&mut self, buffer: &str, values: Array) -> Result<()> {
        self.expected.push(Expected::new(&self.memory, buffer, values)?);
        Ok(())
    }

    /// Lets a float be `absolute + relative · |expected|` from what is expected. Both start at 0.
    pub fn tolerance(&mut self, relative: f64, absolute: f64) {
        self.tolerance = Tolerance { relative, absolute };
    }

    /// The name in full of the buffer that `name` means, so that a mistake shows before the run.
    ///
    /// # Errors
    /// If there is no such buffer.
    pub fn buffer_name(&self, name: &str) -> Result<&str> {
        Ok(&self.memory.buffers[self.memory.named(name)?].name)
    }
}
