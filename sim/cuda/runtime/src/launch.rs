//! Launches: the checks that CUDA makes at the call, and the run on the simulator.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use cuda::Handle;
use cuda::code::{COOPERATIVE_TOO_LARGE, INVALID_CLUSTER, INVALID_VALUE, OUT_OF_RESOURCES};
use explain::program::{Step, shown};
use explain::words::grouped;
use sim::{Extents, Launch, Module, Options, Progress, TensorCores};

use crate::job::News;
use crate::kernels::Kernel;
use crate::state::Runtime;
use crate::stop::{Result, Stop};
use crate::timing::Engine;
use crate::work::{Action, Origin};

const NOTE_PERIOD: Duration = Duration::from_secs(10);

/// A launch as the program asks for it.
pub(crate) struct Request {
    pub function: u64,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub cluster: Option<[u32; 3]>,
    /// The address of a pointer to each argument.
    pub arguments: u64,
    pub shared_bytes: u64,
    pub stream: Handle,
    pub is_cooperative: bool,
    /// Whether it was written with `<<< >>>`, which returns no error.
    pub is_silent: bool,
}

fn volume(size: [u32; 3]) -> u64 {
    size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

impl Request {
    /// Why a GPU would refuse it, and with which error under CUDA 13.
    fn refusal(&self, kernel: &Kernel, card: sim::Gpu) -> Option<(i32, String)> {
        let Self { grid, block, shared_bytes, .. } = *self;
        let (threads, cluster) =
            (volume(block), kernel.entry.required_cluster.or(self.cluster).unwrap_or([1; 3]));
        let passes = |size: [u32; 3], most: [u32; 3]| (0..3).any(|axis| size[axis] > most[axis]);
        let resident =
            || kernel.occupancy(card, threads, shared_bytes) * u64::from(card.multiprocessors);
        let (registers, by_registers) = (kernel.registers, kernel.threads_by_registers());
        let [asked, allowed] = [shared_bytes, kernel.most_dynamic_bytes].map(grouped);
        let has = format!("the block {block:?} has {} threads", grouped(threads));
        let mut code = INVALID_VALUE;
        let why = if threads == 0 || volume(grid) == 0 {
            format!("the grid {grid:?} of blocks {block:?} is empty")
        } else if threads > 1024 || block[2] > 64 {
            format!("{has}; the limit is 1,024, and 64 in z")
        } else if passes(grid, [i32::MAX as u32, 65_535, 65_535]) {
            format!("the grid {grid:?} passes 2³¹ − 1 blocks in x, or 65,535 in y or z")
        } else if let Some(most) = kernel.entry.max_threads.filter(|&most| threads > most.into()) {
            format!("{has}, and __launch_bounds__ allows {most}")
        } else if threads > by_registers {
            code = OUT_OF_RESOURCES;
            format!("{has}, and at {registers} registers each only {by_registers} fit")
        } else if shared_bytes > kernel.most_dynamic_bytes {
            format!(
                "it asks for {asked} bytes of dynamic shared memory, and may have {allowed} unless \
                 cudaFuncSetAttribute allows more"
            )
        } else if (0..3).any(|axis| !grid[axis].is_multiple_of(cluster[axis])) {
            code = INVALID_CLUSTER;
            format!("the grid {grid:?} is not made of whole clusters of {cluster:?}")
        } else if self.is_cooperative && volume(grid) > resident() {
            code = COOPERATIVE_TOO_LARGE;
            format!("all {} blocks must run at once, and only {} fit", volume(grid), resident())
        } else {
            return None;
        };
        Some((code, why))
    }
}

impl Runtime<'_> {
    pub fn launch(&mut self, request: &Request) -> Result {
        let kernel = self.kernel(request.function)?;
        let what = format!("the launch of `{}`", shown(&kernel.entry.name));
        if let Some((code, why)) = request.refusal(&kernel, self.job.card) {
            self.log(Step::Launch, &format!("{what}, which fails"), None);
            self.launch_failed(format!("{what} fails: {why}"), request.is_silent);
            return Err(Stop::Code(code));
        }
        let mut launch = Launch::new(&kernel.entry.name, request.grid, request.block);
        launch.shared_bytes = request.shared_bytes as u32;
        (launch.cluster, launch.is_cooperative) = (request.cluster, request.is_cooperative);
        launch.registers = kernel.has_own_registers.then(|| kernel.allotment());
        for (at, parameter) in (request.arguments..).step_by(8).zip(&kernel.entry.parameters) {
            self.link
                .read(self.link.get(at)?, launch.arguments.push_mut(vec![0; parameter.size]))?;
        }
        let action = Action::Launch { module: kernel.module, launch };
        self.enqueue(request.stream, Step::Launch, what, action).map(drop)
    }

    pub fn run_launch(
        &mut self,
        module: Rc<Module>,
        launch: &Launch,
        origin: &Rc<Origin>,
    ) -> Result {
        let (job, link, device) = (self.job, &self.link, &mut self.device);
        let (next_note, failure) = (Cell::new(self.next_note), Cell::new(None));
        let (started, before) = (self.started, self.report.launches());
        let tell = |percent: u64| {
            if Instant::now() >= next_note.get() {
                next_note.set(Instant::now() + NOTE_PERIOD);
                let (seconds, number) = (started.elapsed().as_secs(), grouped(before as u64 + 1));
                let Origin { what, site, .. } = &**origin;
                (job.listener)(News::Note(&format!(
                    "after {seconds} s, launch {number}: {percent}% of {what} at {site}"
                )));
            }
        };
        let progress = |it: Progress| tell(100 * it.blocks_done / it.blocks);
        let fetch =
            |host, bytes: &mut [u8]| _ = link.read(host, bytes).map_err(|it| failure.set(Some(it)));
        let mut options = Options::default();
        (options.seed, options.step_limit, options.footprint) = (job.seed, job.step_limit, true);
        options.multiprocessors = job.card.multiprocessors;
        options.tensor_cores = TensorCores::of(job.card.capability);
        options.progress = Some(&progress);
        options.host_memory = Some(&fetch);
        options.predict = Some(job.card);
        tell(0);

        let (buffers, machine) = (&device.buffers, &mut device.memory.machine);
        let is_shared = |extents: &Extents| buffers.among(extents).any(|(it, _)| it.host.is_some());
        let outcome = device.repeats.launch(machine, (module, launch), &options, is_shared);
        let (report, is_repeat) =
            outcome.map_err(|error| Stop::Refused(format!("in {}: {error}", origin.what)))?;
        self.next_note = next_note.get();
        if let Some(stop) = failure.take() {
            let Stop::Code(_) = stop else { return Err(stop) };
            return Err(Stop::Refused(format!(
                "{} uses registered memory that the host has freed",
                origin.what
            )));
        }
        let touched = &report.footprint;
        for (buffer, extents) in
            [&touched.writes, &touched.strong_writes].into_iter().flat_map(|it| buffers.among(it))
        {
            self.flow.last_writer = Some(Rc::clone(origin));
            self.flow.has_delivered |= buffer.host.is_some();
            for range in extents {
                let Some(host) = buffer.to_host(range.start) else { break };
                link.write(host, machine.view(range.start, range.end - range.start)?)?;
            }
        }
        if !report.output.is_empty() {
            self.flow.has_delivered = true;
            device.printed.push((Rc::clone(origin), report.output.clone()));
        }
        self.report.add_launch(origin.operation, launch, &report, is_repeat);
        if let Some(prediction) = &report.prediction {
            self.spend(origin, Engine::Kernels, prediction.microseconds);
        }
        self.touch(origin, touched.clone());
        self.judge_launch(&report, origin)
    }
}
