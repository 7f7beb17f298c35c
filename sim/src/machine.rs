use std::ops::Range;
use std::sync::{Arc, Weak};

use crate::memory::{Buffer, Element, Global, Memory, Use, address, imagined};
use crate::{
    Contents, Error, Extents, Gpu, Launch, Module, Options, Prediction, Report, decode, engine,
    limits, predict,
};

/// A simulated GPU: global memory that lasts from one launch to the next.
#[derive(Default)]
pub struct Machine {
    global: Global,
    /// The `.global` and `.const` variables of each module that has run here.
    variables: Vec<(Weak<()>, Vec<Buffer>)>,
    /// How many variables the modules from [`Self::load`] have.
    resident_variables: u64,
}

impl Machine {
    /// A machine with no buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allocates a buffer and returns its address, a multiple of 256 far from any other buffer.
    /// It is uninitialised until written. Findings call it by `label`.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn allocate(&mut self, label: &str, bytes: u64) -> Result<u64, Error> {
        self.allocate_as(label, bytes, None)
    }

    /// The same, filled with copies of one number. Like any large buffer, it takes the host's memory
    /// only where it is written.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    ///
    /// # Panics
    /// Unless `element` has 1, 2, 4 or 8 bytes.
    pub fn allocate_filled(
        &mut self,
        label: &str,
        bytes: u64,
        element: &[u8],
    ) -> Result<u64, Error> {
        assert!(matches!(element.len(), 1 | 2 | 4 | 8), "no number has {} bytes", element.len());
        self.allocate_as(label, bytes, Some(element))
    }

    fn allocate_as(
        &mut self,
        label: &str,
        bytes: u64,
        element: Option<&[u8]>,
    ) -> Result<u64, Error> {
        let free =
            limits::GLOBAL_BYTES.saturating_sub(self.global.buffers.iter().map(Buffer::size).sum());
        let buffer = (bytes <= free)
            .then(|| self.global.allocate(format!("`{label}`"), bytes, element))
            .flatten();
        buffer.map(|buffer| buffer.base).ok_or(Error::OutOfMemory { requested: bytes, free })
    }

    /// A buffer that only [`Self::predict`] can use, and that takes no memory however large it is.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`] beyond a terabyte.
    pub fn imagine(&mut self, bytes: u64, contents: Contents) -> Result<u64, Error> {
        match bytes {
            ..=imagined::LARGEST => Ok(self.global.imagined.add(bytes, contents)),
            requested => Err(Error::OutOfMemory { requested, free: imagined::LARGEST }),
        }
    }

    /// Gives kernels' `malloc` a heap of this size, in place of [`limits::HEAP_BYTES`].
    pub fn set_heap_bytes(&mut self, bytes: u64) {
        self.global.heap_limit = Some(bytes.min(limits::GLOBAL_BYTES));
    }

    /// Frees the buffer that starts at `address`. Its addresses are never used again.
    ///
    /// # Errors
    /// [`Error::InvalidAddress`] if no buffer starts there.
    pub fn free(&mut self, address: u64) -> Result<(), Error> {
        let index = self.global.nearest(address).filter(|_| address == address::base_of(address));
        self.global.buffers.remove(index.ok_or(Error::InvalidAddress { address, bytes: 0 })?);
        Ok(())
    }

    /// Says that the buffer at `address` holds numbers of this size, and of the type that Rust
    /// calls `name`. To take them for another is then a finding. Bytes stay free of type.
    ///
    /// # Errors
    /// [`Error::InvalidAddress`] if it is in no buffer.
    pub fn declare(&mut self, address: u64, name: &'static str, bytes: u32) -> Result<(), Error> {
        let (index, _) = self.global.locate(address, 0)?;
        self.global.buffers[index].element = (bytes > 1).then_some(Element { name, bytes });
        Ok(())
    }

    /// Parses a module whose variables become buffers of this machine, with
    /// [addresses](Module::address_of) that any kernel and any copy may use. It runs only here.
    ///
    /// # Errors
    /// [`Error::Malformed`], with the line.
    pub fn load(&mut self, ptx: &str) -> Result<Module, Error> {
        let mut module = Module::parse(ptx)?;
        let first = address::FIRST_RESIDENT + self.resident_variables;
        module.unit.first_region = Some(first);
        let at = self.global.buffers.partition_point(|it| it.base < address::region(first));
        self.global.buffers.splice(at..at, decode::variables(&module.unit)?);
        self.resident_variables += module.unit.variables.len() as u64;
        Ok(module)
    }

    /// Lets the buffer at `address` stand for the host's memory at `host`, a multiple of 16.
    /// Kernels may then use the host's addresses in `reach`, and those beside the buffer are out of
    /// its bounds. [`Options::host_memory`] fills it, and the caller copies back what was written.
    ///
    /// # Errors
    /// [`Error::InvalidAddress`] if it is in no buffer.
    pub fn share(&mut self, address: u64, host: u64, reach: Range<u64>) -> Result<(), Error> {
        let (index, _) = self.global.locate(address, 0)?;
        let buffer = &mut self.global.buffers[index];
        buffer.host = Some(host);
        buffer.memory.mark_written(0..buffer.memory.bytes.len());
        self.global.aliases.insert(reach, address.wrapping_sub(host));
        Ok(())
    }

    /// Takes back the reach that starts at `start`.
    pub fn unshare(&mut self, start: u64) {
        self.global.aliases.remove(start);
    }

    /// The address of the buffer that `address` lies in or has missed, even one that was freed.
    pub fn base_of(address: u64) -> u64 {
        address::base_of(address)
    }

    /// The bytes at `address`, as [`Self::read`] gives them.
    ///
    /// # Errors
    /// [`Error::InvalidAddress`] unless one buffer holds the whole range.
    pub fn view(&self, address: u64, bytes: u64) -> Result<&[u8], Error> {
        let (index, range) = self.global.locate(address, bytes)?;
        Ok(&self.global.buffers[index].memory.bytes[range])
    }

    /// The addresses in a range that nothing has written.
    ///
    /// # Errors
    /// [`Error::InvalidAddress`] unless one buffer holds the whole range.
    pub fn unwritten(&self, address: u64, bytes: u64) -> Result<Extents, Error> {
        let (index, range) = self.global.locate(address, bytes)?;
        let holes = self.global.buffers[index].memory.holes(range).into_iter();
        Ok(holes.map(|hole| address + hole.start as u64..address + hole.end as u64).collect())
    }

    /// Copies `bytes` to `address`.
    ///
    /// # Errors
    /// [`Error::InvalidAddress`] unless one buffer holds the whole range.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let (index, range) = self.global.locate(address, bytes.len() as u64)?;
        self.global.buffers[index].memory.write(range.start, bytes);
        self.global.buffers[index].unfinished_use = Use::Written;
        Ok(())
    }

    /// Copies `bytes` to the start of one of a module's [variables](Module::variables), as
    /// `cudaMemcpyToSymbol` does.
    ///
    /// # Errors
    /// [`Error::UnknownVariable`], or [`Error::Malformed`] for a bad initial value in the module.
    pub fn write_variable(
        &mut self,
        module: &Module,
        name: &str,
        bytes: &[u8],
    ) -> Result<(), Error> {
        let position = module.variables().position(|it| it.name == name && it.size >= bytes.len());
        let position = position
            .ok_or_else(|| Error::UnknownVariable { name: name.to_owned(), bytes: bytes.len() })?;
        if let Some(address) = module.address_of(name) {
            return self.write(address, bytes);
        }
        let mut variables = self.take_variables(module)?;
        variables[position].memory.write(0, bytes);
        self.variables.push((Arc::downgrade(&module.identity), variables));
        Ok(())
    }

    /// Fills `bytes` from `address`. Memory that nothing has written reads as 0xff, a NaN.
    ///
    /// # Errors
    /// [`Error::InvalidAddress`] unless one buffer holds the whole range.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        bytes.copy_from_slice(self.view(address, bytes.len() as u64)?);
        Ok(())
    }

    /// Copies within the machine. What was uninitialised stays so in the copy.
    ///
    /// # Errors
    /// [`Error::InvalidAddress`] unless one buffer holds each range.
    pub fn copy(&mut self, destination: u64, source: u64, bytes: u64) -> Result<(), Error> {
        let (to, written) = self.global.locate(destination, bytes)?;
        let (from, read) = self.global.locate(source, bytes)?;
        let part = self.global.buffers[from].memory.part(read);
        self.global.buffers[to].unfinished_use = Use::Written;
        self.global.buffers[to].memory.paste(written.start, &part);
        Ok(())
    }

    /// Runs a kernel to its end. Bugs in the kernel are findings in the report, not errors.
    ///
    /// # Errors
    /// [`Error::UnknownEntry`], [`Error::InvalidLaunch`], [`Error::Malformed`] for a bad operand
    /// in the kernel, and [`Error::Unsupported`] if it reaches an instruction that the simulator
    /// lacks. After an error, memory is as it was before the call.
    pub fn launch(
        &mut self,
        module: &Module,
        launch: &Launch,
        options: &Options<'_>,
    ) -> Result<Report, Error> {
        let (entry, program) = module.program(&launch.entry)?;
        let geometry = engine::Geometry::new(entry, program, launch, options, limits::BLOCKS)?;
        let prediction =
            options.predict.and_then(|gpu| self.predict(module, launch, &gpu, options).ok());
        let run =
            |global: &mut Global| engine::launch(&module.unit, program, &geometry, global, options);
        let report = self.with_launch(module, launch, run)?;
        Ok(Report { prediction: prediction.filter(|_| report.completed), ..report })
    }

    /// Predicts how long `gpu` would take over a launch of any size, and what would hold it back.
    /// It runs a sample of the work, and leaves memory as it was.
    ///
    /// # Errors
    /// As [`Self::launch`]. A block that the GPU has no room for, or one that traps or deadlocks,
    /// is [`Error::InvalidLaunch`].
    pub fn predict(
        &mut self,
        module: &Module,
        launch: &Launch,
        gpu: &Gpu,
        options: &Options<'_>,
    ) -> Result<Prediction, Error> {
        let (entry, program) = module.program(&launch.entry)?;
        let options = Options { multiprocessors: gpu.multiprocessors, ..*options };
        let geometry = engine::Geometry::new(entry, program, launch, &options, u64::MAX)?;
        let registers = launch.registers.or(module.registers(&launch.entry));
        let kernel = (&module.unit, program, &geometry);
        self.with_launch(module, launch, |global| {
            predict::predict(kernel, registers, gpu, global, &options)
        })
    }

    /// Lends `run` global memory with the launch's parameters and the module's variables in it.
    fn with_launch<T>(
        &mut self,
        module: &Module,
        launch: &Launch,
        run: impl FnOnce(&mut Global) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let entry = module.entry(&launch.entry)?;
        let parameters = Memory::filled(entry.pack(&launch.arguments));
        let label = "the kernel's parameters".to_owned();
        let parameters = Buffer::new(address::PARAMETERS, label, parameters, true);

        let label = "the grid's barrier".to_owned();
        let mut workspace =
            Buffer::new(address::GRID_WORKSPACE, label, Memory::filled(vec![0; 8]), false);
        workspace.unfinished_use = Use::Nothing;

        let variables = self.take_variables(module)?;
        let borrowed = 2 + variables.len();
        self.global.buffers.splice(..0, [parameters, workspace].into_iter().chain(variables));
        let result = run(&mut self.global);
        let variables: Vec<_> = self.global.buffers.drain(..borrowed).skip(2).collect();
        if !variables.is_empty() {
            self.variables.push((Arc::downgrade(&module.identity), variables));
        }
        result
    }

    fn take_variables(&mut self, module: &Module) -> Result<Vec<Buffer>, Error> {
        self.variables.retain(|(owner, _)| owner.strong_count() > 0);
        let identity = Arc::downgrade(&module.identity);
        match self.variables.iter().position(|(owner, _)| owner.ptr_eq(&identity)) {
            Some(index) => Ok(self.variables.swap_remove(index).1),
            None if module.unit.first_region.is_some() => Ok(Vec::new()),
            None => decode::variables(&module.unit),
        }
    }
}
