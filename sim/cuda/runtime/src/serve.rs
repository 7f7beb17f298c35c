//! Starts the program, and answers its calls until it ends.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::time::{Duration, Instant};

use cuda::code::NOT_READY;
use explain::program::Program;

use crate::api;
use crate::build::{Built, build};
use crate::job::{Job, News, Returned};
use crate::lines::Lines;
use crate::link::{Link, Order, Request};
use crate::state::{Caller, Device, Runtime};
use crate::stop::{Result, Stop};

const FIRST_NOTE: Duration = Duration::from_secs(3);

/// How a program's run went.
pub struct Outcome {
    /// All that it did, up to its end or to the refusal.
    pub report: Program,
    /// The buffers of the function that was called, if it returned.
    pub buffers: Option<Vec<Returned>>,
    /// Why the simulator could not run it to its end.
    pub refusal: Option<String>,
}

/// Builds a program and runs it. It has this process's standard streams.
///
/// # Errors
/// If it cannot be built or started, with the cause in words.
pub fn run(job: &Job) -> std::result::Result<Outcome, String> {
    let Built { program, library, folder } = build(job, &api::names())?;
    let (mut lines, first) = (Lines::of(&program), &job.files[0]);
    let name =
        if program.starts_with(folder.path()) { first.with_extension("") } else { first.clone() };
    let link = Link::start(Command::new(&program).arg0(name).args(job.arguments), &library);
    let mut link = link.map_err(|error| format!("cannot start {}: {error}", first.display()))?;
    // The library's first word says that all has been loaded, so that its files can go.
    if link.next().is_none() || link.order(Order::Return, &[]).is_err() {
        _ = link.child.wait();
        return Err(format!("cannot start {} on the simulator's library", first.display()));
    }
    drop(folder);

    let mut runtime = Runtime::new(job, link);
    let mut ending = Ok(());
    while let Some(request) = runtime.link.next().filter(|_| ending.is_ok()) {
        ending = runtime.answer(&request, &mut lines);
        if ending.is_err() {
            _ = runtime.link.order(Order::Exit, &[]);
        }
    }
    let status = runtime.link.child.wait().map_err(|error| error.to_string())?;
    if status.signal().is_some() {
        (job.listener)(News::Note(&format!("the program was ended by a {status}")));
    }
    let status = status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .filter(|_| matches!(ending, Ok(()) | Err(Stop::Gone)));
    let refusal = match ending {
        Err(Stop::Refused(why)) if runtime.caller.site.0.is_some() => {
            Some(format!("at {}: {why}", runtime.caller.site))
        }
        Err(Stop::Refused(why)) => Some(why),
        _ => None,
    };
    if refusal.is_none() {
        runtime.judge_ending(status == Some(0));
    }
    runtime.report.end(status);
    Ok(Outcome { report: runtime.report, buffers: runtime.results, refusal })
}

impl<'a> Runtime<'a> {
    fn new(job: &'a Job, link: Link) -> Self {
        let (caller, operation, threads, kernels, variables, guards, flow, arguments, results) =
            Default::default();
        let (report, started) = (Program::new(&job.files[0], job.card.name), Instant::now());
        let (device, next_note) = (Device::new(), started + FIRST_NOTE);
        Self {
            job,
            link,
            report,
            caller,
            operation,
            threads,
            kernels,
            variables,
            relocatable: Vec::new(),
            device,
            guards,
            flow,
            arguments,
            results,
            started,
            next_note,
        }
    }

    /// Fails only if the run must end.
    fn answer(&mut self, request: &Request, lines: &mut Lines) -> Result {
        let name = request.name();
        let plain = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
        let function =
            if plain.starts_with("cuda") { plain.trim_end_matches("_v2") } else { plain };
        let (site, is_in_stub) = if name.starts_with("__cudaRegister") {
            Default::default()
        } else {
            lines.site(&request.frames)
        };
        self.caller = Caller {
            function: function.to_owned(),
            thread: request.thread,
            site,
            is_in_stub: is_in_stub || plain == "__cudaLaunchKernel",
            has_own_stream: plain != name,
            blocks: request.words.into_iter().zip(request.rooms).filter(|it| it.1 > 0).collect(),
        };
        self.operation = None;
        self.open_pages()?;
        let [first, second, third, fourth, ..] = request.words;
        let outcome = match name {
            "warplineFault" => self.fault(first, second != 0, third..third + fourth).map(i32::from),
            "warplineTouch" => self.host_touches(first, second, third != 0).map(|()| 0),
            _ => {
                self.guards.spared.clear();
                api::serve(self, request.words)
            }
        };
        let (order, value) = match outcome {
            Ok(value) => (Order::Return, value),
            Err(Stop::Blocked) => (Order::Again, 0),
            Err(Stop::Code(code)) => {
                if code != NOT_READY {
                    self.thread().last_error = code;
                }
                (Order::Return, code)
            }
            Err(end) => return Err(end),
        };
        self.close_pages()?;
        Ok(self.link.order(order, &[value as u64, u64::from(!self.guards.closed.is_empty())])?)
    }
}
