//! Runs a workload under the recorders.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use sim::{Access, Culprit, Gpu, InstructionReport, TensorCores};

use crate::buffer::Memory;
use crate::check::wrong_result;
use crate::recorder::{Leads, Recorder, Replay, Serial, Writers};
use crate::run::Launched;
use crate::workload::Step;
use crate::{Prediction, Result, Run, Workload, prediction};

/// How to run a workload. Start from [`Options::default`] and set fields.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Decides the order of blocks and warps. The default is 0.
    pub seed: u64,
    /// How many multiprocessors take blocks, from 1 to 1024. The default is 4.
    pub multiprocessors: u32,
    /// How tensor cores round. The default is Hopper's way.
    pub tensor_cores: TensorCores,
    /// The GPU whose time is predicted. The default is an H100.
    pub gpu: Gpu,
    /// As in [`sim::Options`].
    pub step_limit: u64,
    /// Whether to record what the [page](crate::page) plays back. The default is true, and false
    /// is quicker.
    pub replay: bool,
    /// Told now and then what fraction of the work is done.
    pub progress: Option<&'a dyn Fn(f64)>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        let tensor_cores = TensorCores::default();
        let step_limit = sim::limits::STEPS;
        Self {
            seed: 0,
            multiprocessors: 4,
            tensor_cores,
            gpu: Gpu::H100,
            step_limit,
            replay: true,
            progress: None,
        }
    }
}

/// For the page, a buffer with no more elements than this has its writers tracked though nothing is
/// expected of it, since it may be compared with another kernel's.
const MAX_TRACKED: u64 = 1 << 20;

/// One pass through a workload's launches.
struct Pass {
    memory: Memory,
    writers: Writers,
    launches: Vec<Launched>,
    serial: Cell<Serial>,
}

impl Workload {
    /// Runs the launches in order, until one is stopped by a finding.
    ///
    /// # Errors
    /// If a GPU would refuse a launch, or it uses something that the simulator lacks.
    pub fn run(mut self, options: &Options) -> Result<Run> {
        let memory = std::mem::take(&mut self.memory);
        let spare = options.replay.then(|| memory.duplicate()).transpose()?;
        let run = self.pass(memory, Vec::new(), options)?;
        let Some(memory) = spare else { return Ok(run) };
        // Only now is it known which warps the page should have followed. The same seed gives the
        // same run again.
        let leads = run.launches.iter().enumerate().map(|(index, launched)| {
            let writers = run.writers_of(&run.differences);
            let writers = writers.filter(|writer| usize::from(writer.launch) == index);
            Leads::of(&launched.launch, &launched.report, writers)
        });
        let leads: Vec<_> = leads.collect();
        if leads.iter().all(Leads::is_empty) {
            return Ok(run);
        }
        drop(run);
        self.pass(memory, leads, options)
    }

    fn pass(&self, mut memory: Memory, leads: Vec<Leads>, options: &Options) -> Result<Run> {
        for setting in &self.settings {
            memory.machine.write_variable(&setting.ptx.module, &setting.name, &setting.bytes)?;
        }
        let writers = Writers::new(memory.buffers.iter().enumerate().map(|(index, buffer)| {
            self.expected.iter().any(|expected| expected.buffer == index)
                || options.replay && buffer.layout.len <= MAX_TRACKED
        }));
        let mut pass = Pass { memory, writers, launches: Vec::new(), serial: Serial::MIN.into() };
        let mut leads = leads.into_iter();
        for _ in &self.steps {
            let launched = pass.launch(&self.steps, leads.next().unwrap_or_default(), options)?;
            if !pass.launches.push_mut(launched).report.completed {
                break;
            }
        }
        Ok(self.checked(pass, options))
    }

    fn checked(&self, pass: Pass, options: &Options) -> Run {
        let mut files = BTreeMap::new();
        for place in pass.launches.iter().flat_map(|launched| &launched.places) {
            if !files.contains_key(&place.file) {
                let text = self.sources.read(&place.file).unwrap_or_default();
                files.insert(place.file.clone(), text.lines().map(str::to_owned).collect());
            }
        }
        let mut run = Run {
            kernel: self.kernel.clone(),
            problem: self.problem.clone(),
            multiprocessors: options.multiprocessors,
            memory: pass.memory,
            launches: pass.launches,
            sources: self.sources.clone(),
            files,
            tolerance: self.tolerance,
            checked: false,
            wrong_result: None,
            differences: Vec::new(),
            writers: pass.writers,
        };
        if run.completed() && !self.expected.is_empty() {
            run.checked = true;
            run.differences = self.expected.iter().filter_map(|it| it.check(&run)).collect();
            let messages = run.differences.iter().map(|it| wrong_result(&run, it));
            run.wrong_result = messages.reduce(|all, next| all + " " + &next);
        }
        run
    }
}

impl Workload {
    /// Predicts its time on `gpu` from a sample of each launch, whatever their size. So a launch
    /// does not see what the earlier ones wrote. `effort` is as in [`sim::Options`].
    ///
    /// # Errors
    /// If the GPU would refuse a launch, a sampled block traps or deadlocks, or it uses something
    /// that the simulator lacks.
    pub fn predict(mut self, gpu: &Gpu, effort: f64) -> Result<Prediction> {
        let (machine, mut options) = (&mut self.memory.machine, sim::Options::default());
        options.effort = effort;
        for setting in &self.settings {
            machine.write_variable(&setting.ptx.module, &setting.name, &setting.bytes)?;
        }
        // ptxas may take seconds over each.
        std::thread::scope(|scope| {
            for Step { launch, ptx } in &self.steps {
                scope.spawn(|| ptx.assembled(launch, gpu));
            }
        });
        let predict = |Step { launch, ptx }: &Step| {
            let prediction =
                machine.predict(&ptx.module, &ptx.assembled(launch, gpu), gpu, &options)?;
            let place = |it: &Culprit| ptx.place(it.source.as_ref(), it.ptx_line);
            Ok(prediction::Launch::new(launch, &prediction, place, &mut |it| self.sources.line(it)))
        };
        Ok(Prediction::new(gpu.name, self.steps.iter().map(predict).collect::<Result<_>>()?))
    }

    /// What reports call the kernel, and its work in words.
    pub fn title(&self) -> (&str, &str) {
        (&self.kernel, &self.problem)
    }
}

impl Pass {
    /// Runs the next of `steps`.
    fn launch(&mut self, steps: &[Step], leads: Leads, options: &Options) -> Result<Launched> {
        let index = self.launches.len();
        let Step { launch, ptx } = &steps[index];
        let previous = self.launches.last_mut().and_then(|it| it.recorder.replay.as_mut());
        let replay =
            options.replay.then(|| Replay::new(launch, &self.memory, steps.len(), leads, previous));
        let Memory { machine, buffers } = &mut self.memory;
        let recorder = RefCell::new(Recorder::new(buffers, replay));
        let writers = RefCell::new(&mut self.writers);
        let observe = |access: &Access| {
            let serial = self.serial.replace(self.serial.get().saturating_add(1));
            recorder.borrow_mut().record(access, serial, buffers);
            writers.borrow_mut().record(access, serial, buffers, index, launch.grid);
        };
        let watch = |address, contents: &[u8]| {
            if let Some(replay) = &mut recorder.borrow_mut().replay {
                replay.watch(address, contents, buffers);
            }
        };
        let advance = |done: sim::Progress| {
            let launches = index as f64 + done.blocks_done as f64 / done.blocks as f64;
            options.progress.inspect(|tell| tell(launches / steps.len() as f64));
        };
        let mut settings = sim::Options::default();
        (settings.seed, settings.step_limit) = (options.seed, options.step_limit);
        settings.multiprocessors = options.multiprocessors;
        settings.tensor_cores = options.tensor_cores;
        settings.observer = Some(&observe);
        settings.watcher = Some(&watch);
        settings.progress = Some(&advance);
        settings.predict = Some(options.gpu);
        let report =
            machine.launch(&ptx.module, &ptx.assembled(launch, &options.gpu), &settings)?;

        let place = |it: &InstructionReport| ptx.place(it.source.as_ref(), it.ptx_line);
        let places = report.instructions.iter().map(place).collect();
        Ok(Launched { launch: launch.clone(), report, recorder: recorder.into_inner(), places })
    }
}
