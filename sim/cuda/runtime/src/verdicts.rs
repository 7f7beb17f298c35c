//! Records operations, and words the findings that involve the host.

use std::rc::Rc;

use cuda::code::{ASSERT, ILLEGAL_ADDRESS, LAUNCH_FAILURE, MISALIGNED_ADDRESS};
use explain::program::{Step, Storage, shown};
use explain::words::grouped;
use explain::{Finding, Place};
use sim::{Extents, FindingKind, Footprint, Report};

use crate::job::News;
use crate::lines::{Site, is_library};
use crate::pending::{Conflict, Unfinished};
use crate::state::Runtime;
use crate::stop::{Result, Stop};
use crate::work::Origin;

/// No address below this is mapped in a program.
const NULL_REACH: u64 = 4 << 20;

impl Runtime<'_> {
    /// Adds the call to the report's operations, and returns its position.
    pub fn log(&mut self, step: Step, what: &str, stream: Option<u64>) -> usize {
        *self.operation.insert(self.report.add_operation(
            step,
            what,
            stream,
            self.caller.site.0.clone(),
        ))
    }

    /// The same for what the host does to one buffer.
    pub fn log_about(&mut self, step: Step, what: &str, address: u64) {
        let operation = self.log(step, what, None);
        let numbers = Vec::from_iter(self.device.buffers.of(address).map(|it| it.number));
        self.report.set_buffers(operation, Vec::new(), numbers);
    }

    pub fn tell(
        &mut self,
        is_bug: bool,
        kind: &'static str,
        place: Option<Place>,
        message: String,
        occurrences: u64,
    ) {
        if let Some(new) = self.report.add_finding(
            is_bug,
            Finding::new(kind, message, place, occurrences),
            self.operation,
        ) {
            (self.job.listener)(if is_bug { News::Finding(new) } else { News::Warning(new) });
        }
    }

    pub fn find(&mut self, kind: &'static str, site: &Site, why: &str) {
        self.tell(true, kind, site.0.clone(), format!("{kind} at {site}: {why}"), 1);
    }

    pub fn warn(&mut self, kind: &'static str, site: &Site, why: &str) {
        self.tell(false, kind, site.0.clone(), format!("{kind} at {site}: {why}"), 1);
    }

    /// Records a bug in the call that is being served, which fails with `code`.
    pub fn misuse(&mut self, kind: &'static str, why: &str, code: i32) -> Stop {
        self.find(kind, &self.caller.site.clone(), why);
        Stop::Code(code)
    }

    /// A launch with `<<< >>>` is a finding unless the program asks for its error. Others return it.
    pub fn launch_failed(&mut self, why: String, is_silent: bool) {
        let site = self.caller.site.clone();
        if !is_silent {
            return self.warn("failed-launch", &site, &why);
        }
        if let Some(earlier) = self.thread().failed_launch.replace((site, why)) {
            self.report_unchecked(earlier);
        }
    }

    fn report_unchecked(&mut self, (site, why): (Site, String)) {
        let why =
            format!("{why}. The kernel never runs, and no cudaGetLastError tells the program so");
        self.operation = None;
        self.find("failed-launch", &site, &why);
    }

    pub fn last_error(&mut self, clears: bool) -> i32 {
        if let Some((site, why)) = self.thread().failed_launch.take() {
            (self.job.listener)(News::Note(&format!("at {site}, {why}")));
        }
        let last = self.thread().last_error;
        self.thread().last_error = if clears { 0 } else { last };
        if let Err(Stop::Code(fault)) = self.check_fault() { fault } else { last }
    }

    /// Notes what a piece of work has touched, and finds its races with other streams.
    pub fn touch(&mut self, origin: &Rc<Origin>, footprint: Footprint) {
        let Footprint { reads, strong_reads, writes, strong_writes, .. } = &footprint;
        let (read, written) = ([reads, strong_reads], [writes, strong_writes]);
        let buffers = &mut self.device.buffers;
        let [sources, targets] = [read, written].map(|sets: [&Extents; 2]| {
            let all = sets.into_iter().flat_map(|set| buffers.among(set));
            Vec::from_iter(all.map(|(buffer, _)| (buffer.number, buffer.device)))
        });
        for &(_, device) in &sources {
            buffers.of_mut(device).into_iter().for_each(|buffer| buffer.short_copy = None);
        }
        let [sources, targets] =
            [sources, targets].map(|it| it.into_iter().map(|it| it.0).collect());
        self.report.set_buffers(origin.operation, sources, targets);

        let conflict =
            self.device.pending.beside(&origin.clock).find_map(|it| it.conflict(&footprint));
        conflict.inspect(|conflict| self.report_race(conflict, Some(origin)));
        let pages = Rc::new([read, written].map(|sets| self.pages(sets)));
        self.device.pending.insert(Unfinished {
            origin: Rc::clone(origin),
            footprint: footprint.into(),
            pages,
        });
    }

    /// `later` is `None` for the host.
    pub fn report_race(
        &mut self,
        Conflict { earlier, address, writes }: &Conflict,
        later: Option<&Origin>,
    ) {
        let place = self
            .device
            .buffers
            .of(*address)
            .map_or(format!("{address:#x}"), |it| it.describe(*address));
        let [first, second] = writes.map(|writes| if writes { "writes" } else { "reads" });
        let stream = |origin: &Origin| match origin.stream {
            0 => "the default stream".to_owned(),
            number => format!("stream {number}"),
        };
        let (who, site, remedy) = match later {
            Some(later) => (
                format!("{}, in {},", later.what, stream(later)),
                later.site.clone(),
                "no event or wait orders the two",
            ),
            None => (
                "the host".to_owned(),
                self.caller.site.clone(),
                "the host has not waited for that",
            ),
        };
        let rival = format!("{} at {}, in {},", earlier.what, earlier.site, stream(earlier));
        self.find(
            "race",
            &site,
            &format!("{who} {second} {place}, which {rival} {first}; {remedy}"),
        );
    }

    /// Takes in a launch's findings, and fails the device if a GPU would fault.
    pub fn judge_launch(&mut self, report: &Report, origin: &Rc<Origin>) -> Result {
        let hangs =
            |it: &sim::Finding| matches!(it.kind, FindingKind::Deadlock | FindingKind::StepLimit);
        let polls_host =
            self.device.buffers.among(&report.footprint.strong_reads).any(|it| it.0.host.is_some());
        if polls_host && report.findings.iter().any(hangs) {
            let why = "waits for the host, and the simulator runs each kernel to its end first";
            return Err(Stop::Refused(format!("{} {why}", origin.what)));
        }
        for (is_bug, list) in [(true, &report.findings), (false, &report.warnings)] {
            for finding in list {
                let source = finding.source.as_ref().map(|it| Place::new(&it.file, it.line));
                let own = source.clone().filter(|place| !is_library(&place.file));
                // Inside Thrust and CUB, the user can do nothing about a pattern that they count on,
                // or about what follows from a call's first bug.
                let follows = self.report.findings.iter().any(|it| it.place == origin.site.0);
                if (!is_bug || follows) && source.is_some() && own.is_none() {
                    continue;
                }
                let place = own.or(origin.site.0.clone()).or(source);
                let message = format!(
                    "{}. It was launched at {}{}",
                    retold(finding),
                    origin.site,
                    self.context(finding)
                );
                let message = message.replacen("?. It", "? It", 1);
                self.tell(is_bug, finding.kind.name(), place, message, finding.occurrences);
            }
        }
        let code = report.findings.iter().find_map(|finding| self.error_of(finding));
        self.device.fault = code.map(|code| (Rc::clone(origin), code));
        if report.findings.iter().any(hangs) { Err(Stop::Hung) } else { Ok(()) }
    }

    /// A GPU lets a small overrun pass, and so does the simulator.
    fn error_of(&self, finding: &sim::Finding) -> Option<i32> {
        let is_wild = |address| self.device.buffers.of(address).is_none();
        match finding.kind {
            FindingKind::Trap if finding.message.contains("the assertion") => Some(ASSERT),
            FindingKind::Trap => Some(LAUNCH_FAILURE),
            FindingKind::Misaligned => Some(MISALIGNED_ADDRESS),
            FindingKind::OutOfBounds => {
                finding.global_address.filter(|&it| is_wild(it)).map(|_| ILLEGAL_ADDRESS)
            }
            _ => None,
        }
    }

    /// What the host did to the memory that a kernel's finding is about.
    fn context(&self, finding: &sim::Finding) -> String {
        let Some(address) = finding.global_address else {
            let is_unsized = finding.message.contains("dynamic shared memory (0 bytes)");
            let advice = "; the third value in <<< >>> gives that memory its size";
            return if is_unsized { advice.to_owned() } else { String::new() };
        };
        if address < NULL_REACH {
            return "; the pointer seems to be null".to_owned();
        }
        let Some(buffer) = self.device.buffers.of(address) else {
            let is_host =
                finding.kind == FindingKind::OutOfBounds && self.link.get::<u8>(address).is_ok();
            let advice = "; that address is in the host's memory, and a kernel needs a pointer from \
                          cudaMalloc or cudaGetSymbolAddress";
            return if is_host { advice.to_owned() } else { String::new() };
        };
        let history = buffer.history();
        match (finding.kind, &buffer.filled) {
            (FindingKind::Uninitialised, None) => {
                format!("; {history}, and nothing was copied to it")
            }
            (FindingKind::Uninitialised, Some((site, bytes))) => {
                format!(
                    "; {history}, and its last copy or fill, at {site}, was of {} bytes",
                    grouped(*bytes)
                )
            }
            (FindingKind::OutOfBounds, _) => format!("; {history}"),
            _ => String::new(),
        }
    }

    pub fn warn_of_short_copies(&mut self) {
        let short = self.device.buffers.all().filter_map(|buffer| {
            let (site, bytes) = buffer.short_copy.clone()?;
            let ([bytes, size], name) = ([bytes, buffer.bytes].map(grouped), &buffer.name);
            Some((site, format!("it copies back {bytes} of the {size} bytes of `{name}`, and nothing reads the rest; is a sizeof missing?")))
        });
        Vec::from_iter(short).iter().for_each(|(site, why)| self.warn("short-copy", site, why));
    }

    /// What shows only once the program has ended. `is_clean` if it ran to its end and succeeded.
    pub fn judge_ending(&mut self, is_clean: bool) {
        self.operation = None;
        let unchecked = self.threads.values_mut().filter_map(|thread| thread.failed_launch.take());
        Vec::from_iter(unchecked).into_iter().for_each(|it| self.report_unchecked(it));
        self.warn_of_short_copies();
        if let Some((origin, _)) = self.device.printed.first().cloned() {
            let why = "prints, but the program ends without waiting for it, so the text is lost; call cudaDeviceSynchronize";
            self.warn("lost-output", &origin.site, &format!("{} {why}", origin.what));
        }
        if let Some(origin) = self
            .flow
            .last_writer
            .take()
            .filter(|_| self.flow.has_uploaded && !self.flow.has_delivered)
            .filter(|_| is_clean && self.report.findings.is_empty())
        {
            let why =
                format!("{} writes results, and the program never copies any back", origin.what);
            self.warn("missing-copy", &origin.site, &why);
        }
        if !is_clean || self.device.fault.is_some() {
            return;
        }
        let is_argument = |device| self.arguments.iter().any(|&(_, own)| own == device);
        let live =
            self.device.buffers.all().filter(|it| it.freed.is_none() && !is_argument(it.device));
        let leaks =
            live.filter(|it| !matches!(it.storage, Storage::Variable | Storage::Registered));
        let leaks = leaks.map(|it| {
            (
                it.allocated.clone(),
                format!("`{}` ({} bytes) is never freed", it.name, grouped(it.bytes)),
            )
        });
        Vec::from_iter(leaks).iter().for_each(|(site, why)| self.warn("leak", site, why));
    }
}

/// A kernel's finding for someone who never sees the PTX: with plain names and short paths.
fn retold(finding: &sim::Finding) -> String {
    let mut message = finding.message.replacen(&finding.kernel, &shown(&finding.kernel), 1);
    if let Some((folder, _)) = finding.source.as_ref().and_then(|it| it.file.rsplit_once('/')) {
        message = message.replace(&format!(" {folder}/"), " ");
    }
    let mut parts = message.split(" (PTX line ");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| text + part.split_once(')').map_or(part, |(_, rest)| rest))
}
