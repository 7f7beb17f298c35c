//! The simulator as a device: the GPU's plans and PTX, with every finding an error.

use super::execute::Executor;
use super::{DeviceInfo, DeviceKind, lock};
use crate::error::invalid;
use crate::launch::{Hardware, Launch, cards::Card};
use crate::{Error, Geometry, Options, Report, Result, SimLaunch, ptx};
use bytemuck::Pod;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// The simulator keeps a whole block's state for each of its multiprocessors, and more of them
/// find nothing more. So it has few, whatever the plans are told.
pub(crate) const MOST_RESIDENT_BLOCKS: u32 = 4;

/// What the step limit grows by for each byte allocated. A long k keeps one block of ours busy in
/// proportion to the operands. A user's kernel gets enough to pass over them, and no more, since it
/// may never end.
const PLAN_STEPS_PER_BYTE: u64 = 256;
const USER_STEPS_PER_BYTE: u64 = 4;

/// Shipped PTX, parsed once for all simulators.
static MODULES: Mutex<BTreeMap<(&str, bool), Arc<sim::Module>>> = Mutex::new(BTreeMap::new());

/// The GPU that [`Device::sim_with`](crate::Device::sim_with) imitates: by default, an H100.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SimOptions {
    hardware: Hardware,
    seed: u64,
    memory_bytes: u64,
    predicts: bool,
}

impl Default for SimOptions {
    fn default() -> Self {
        Self {
            hardware: Hardware::H100,
            seed: 0,
            memory_bytes: sim::limits::GLOBAL_BYTES,
            predicts: true,
        }
    }
}

impl SimOptions {
    /// An H100, with as much memory as the simulator allows.
    pub fn new() -> Self {
        Self::default()
    }

    /// Plans for this many multiprocessors, from 1 to 1024. With few, small problems take the
    /// paths of large ones.
    pub fn multiprocessors(mut self, count: u32) -> Self {
        self.hardware.multiprocessors = count.clamp(1, 1024);
        self
    }

    /// Picks kernels for this compute capability, and rounds as its tensor cores do.
    pub fn capability(self, major: u32, minor: u32) -> Self {
        let hardware = Hardware::new((major, minor), self.hardware.multiprocessors);
        Self { hardware: hardware.called(Hardware::H100.card.name), ..self }
    }

    /// Takes the capability, the multiprocessors and the published rates of a card such as `A100`.
    ///
    /// # Errors
    /// If no such card is listed. The message names those that are.
    pub fn card(self, name: &str) -> Result<Self> {
        let card = name.parse().map_err(|problem| invalid!("{name:?} is {problem}"))?;
        Ok(self.imitating(card))
    }

    pub(crate) fn imitating(self, card: &'static Card) -> Self {
        Self { hardware: Hardware::of(card), ..self }
    }

    pub(crate) fn hardware(self) -> Hardware {
        self.hardware
    }

    /// Decides the order in which blocks and warps run.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Whether each launch's report predicts its time, as by default. Small launches are quicker
    /// without.
    pub fn predicts(self, predicts: bool) -> Self {
        Self { predicts, ..self }
    }

    /// Gives the device less memory.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory_bytes: bytes.min(sim::limits::GLOBAL_BYTES), ..self }
    }
}

pub(crate) struct Simulator {
    options: SimOptions,
    memory: Mutex<Memory>,
}

struct Memory {
    machine: sim::Machine,
    free_bytes: u64,
}

impl Simulator {
    pub fn new(options: SimOptions) -> (Self, DeviceInfo) {
        let SimOptions { hardware, memory_bytes, .. } = options;
        let info = DeviceInfo {
            kind: DeviceKind::Sim,
            ordinal: 0,
            name: "PTX simulator".to_owned(),
            capability: hardware.capability,
            multiprocessors: hardware.multiprocessors,
            memory_bytes,
        };
        let memory = Memory { machine: sim::Machine::new(), free_bytes: memory_bytes };
        (Self { options, memory: Mutex::new(memory) }, info)
    }

    pub fn free_memory(&self) -> u64 {
        lock(&self.memory).free_bytes
    }

    /// Findings call the buffer by `label`.
    pub fn allocate(&self, label: &str, bytes: u64) -> Result<u64> {
        let mut memory = lock(&self.memory);
        let free = memory.free_bytes;
        if bytes > free {
            let operation = "allocating on the simulator";
            return Err(Error::OutOfMemory { operation, requested: bytes, free: Some(free) });
        }
        let address = memory.machine.allocate(label, bytes)?;
        memory.free_bytes -= bytes;
        Ok(address)
    }

    pub fn free(&self, address: u64, bytes: u64) {
        let mut memory = lock(&self.memory);
        if memory.machine.free(address).is_ok() {
            memory.free_bytes += bytes;
        }
    }

    pub fn write<T: Pod>(&self, to: u64, from: &[T]) -> Result<()> {
        Ok(lock(&self.memory).machine.write(to, bytemuck::cast_slice(from))?)
    }

    pub fn read<T: Pod>(&self, from: u64, to: &mut [T]) -> Result<()> {
        Ok(lock(&self.memory).machine.read(from, bytemuck::cast_slice_mut(to))?)
    }

    /// As [`sim::Machine::declare`].
    pub fn declare(&self, address: u64, element: &'static str, bytes: u32) -> Result<()> {
        Ok(lock(&self.memory).machine.declare(address, element, bytes)?)
    }

    pub fn write_variable(&self, module: &sim::Module, name: &str, bytes: &[u8]) -> Result<()> {
        Ok(lock(&self.memory).machine.write_variable(module, name, bytes)?)
    }

    pub fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        Ok(lock(&self.memory).machine.copy(to, from, bytes as u64)?)
    }

    #[cfg(feature = "explain")]
    pub fn seed(&self) -> u64 {
        self.options.seed
    }

    /// The bytes from `address` on that nothing has written, as offsets.
    pub fn unwritten(&self, address: u64, bytes: u64) -> Result<sim::Extents> {
        let holes = lock(&self.memory).machine.unwritten(address, bytes)?;
        Ok(holes.iter().map(|hole| hole.start - address..hole.end - address).collect())
    }

    /// Runs a user's kernel to its end. Any findings are in its report.
    pub fn launch<'a>(
        &self,
        module: &sim::Module,
        entry: &str,
        geometry: Geometry,
        args: impl Iterator<Item = &'a [u8]>,
        progress: &dyn Fn(f64),
    ) -> Result<SimLaunch> {
        self.simulate(module, sim_launch(entry, geometry, args), USER_STEPS_PER_BYTE, progress)
    }

    fn simulate(
        &self,
        module: &sim::Module,
        launch: sim::Launch,
        steps_per_byte: u64,
        progress: &dyn Fn(f64),
    ) -> Result<SimLaunch> {
        let progress = |done: sim::Progress| progress(done.blocks_done as f64 / done.blocks as f64);
        let mut options = sim::Options::default();
        options.seed = self.options.seed;
        options.multiprocessors = self.options.hardware.multiprocessors.min(MOST_RESIDENT_BLOCKS);
        options.tensor_cores = sim::TensorCores::of(self.options.hardware.capability);
        options.progress = Some(&progress);
        options.predict = self.options.predicts.then(|| self.options.hardware.gpu());
        options.step_limit +=
            steps_per_byte * (self.options.memory_bytes - lock(&self.memory).free_bytes);
        let report = lock(&self.memory).machine.launch(module, &launch, &options)?;
        let sim::Launch { entry, grid, block, .. } = launch;
        Ok(SimLaunch { entry, grid, block, report })
    }
}

impl SimLaunch {
    pub(crate) fn unless_faulty(self) -> Result<Self> {
        if self.report.findings.is_empty() {
            Ok(self)
        } else {
            Err(Error::Finding { entry: self.entry, findings: self.report.findings })
        }
    }
}

impl Executor for Simulator {
    fn hardware(&self) -> &Hardware {
        &self.options.hardware
    }

    fn launch(
        &self,
        launches: &[Launch],
        options: &Options<'_>,
        report: &mut Report,
    ) -> Result<()> {
        let modules = launches.iter().map(shipped_module).collect::<Result<Vec<_>>>()?;
        for (index, (launch, module)) in launches.iter().zip(modules).enumerate() {
            let progress = |part| options.tell((index as f64 + part) / launches.len() as f64);
            let launched =
                self.simulate(&module, planned(launch), PLAN_STEPS_PER_BYTE, &progress)?;
            report.simulated.push(launched.unless_faulty()?);
            if let (Some(fell_back), Some(address)) = (&mut report.fell_back, launch.fallback_flag)
            {
                let mut flag = [0_u32];
                self.read(address, &mut flag)?;
                *fell_back |= flag != [0];
            }
        }
        Ok(())
    }

    fn with_scratch(
        &self,
        bytes: u64,
        work: &dyn Fn(u64) -> Result<Report>,
    ) -> Result<Option<Report>> {
        // Fresh each time, so that a kernel which counts on its contents is caught.
        let Ok(scratch) = self.allocate("scratch", bytes) else { return Ok(None) };
        let report = work(scratch);
        self.free(scratch, bytes);
        report.map(Some)
    }
}

fn sim_launch<'a>(
    entry: &str,
    Geometry { grid, block, shared_bytes }: Geometry,
    args: impl Iterator<Item = &'a [u8]>,
) -> sim::Launch {
    let launch = sim::Launch::new(entry, grid, block).shared_bytes(shared_bytes);
    args.fold(launch, sim::Launch::argument)
}

/// A launch of a plan, as the simulator takes it.
pub(crate) fn planned(launch: &Launch) -> sim::Launch {
    let mut request = sim_launch(launch.entry, launch.geometry(), launch.args());
    request.overlaps_previous = launch.overlaps_previous;
    request
}

pub(crate) fn shipped_module(launch: &Launch) -> Result<Arc<sim::Module>> {
    let (key, mut modules) = ((launch.entry, launch.overlaps_previous), lock(&MODULES));
    if let Some(module) = modules.get(&key) {
        return Ok(Arc::clone(module));
    }
    let module = Arc::new(sim::Module::parse(&ptx::for_launch(launch)?.1)?);
    Ok(Arc::clone(modules.entry(key).or_insert(module)))
}

impl From<sim::Error> for Error {
    fn from(error: sim::Error) -> Self {
        match error {
            sim::Error::OutOfMemory { requested, free, .. } => Self::OutOfMemory {
                operation: "allocating on the simulator",
                requested,
                free: Some(free),
            },
            sim::Error::Unsupported { .. } => Self::Unsupported(error.to_string()),
            _ => invalid!("{error}"),
        }
    }
}
