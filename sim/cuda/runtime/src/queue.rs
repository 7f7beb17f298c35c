//! Streams and events: the order that CUDA promises, and waiting for it.

use std::rc::Rc;

use cuda::code::{INVALID_HANDLE, INVALID_VALUE, NOT_READY};
use cuda::{Clock, Handle};
use explain::program::Step;

use crate::job::News;
use crate::link::Order;
use crate::state::{CONTEXT, Capture, Event, NON_BLOCKING, Runtime, Stream};
use crate::stop::{Result, Stop, require};
use crate::timing::Engine;
use crate::work::{Action, Node, Origin, Work};

const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;
const DISABLE_TIMING: u32 = 2;
pub(crate) const HIGHEST_PRIORITY: i32 = -5;

impl Runtime<'_> {
    pub fn create_stream(&mut self, flags: u32, priority: i32) -> Result<Handle> {
        require(flags <= NON_BLOCKING, INVALID_VALUE)?;
        self.device.streams_made += 1;
        let (handle, number) = (self.device.handle(), self.device.streams_made);
        let priority = priority.clamp(HIGHEST_PRIORITY, 0);
        self.device.streams.insert(handle, Stream { number, flags, priority, ..Stream::default() });
        Ok(handle)
    }

    /// The key of a live stream.
    fn resolve(&mut self, stream: Handle) -> Result<Handle> {
        if stream == PER_THREAD || stream == 0 && self.caller.has_own_stream {
            let own = self.thread().stream.map_or_else(|| self.create_stream(0, 0), Ok)?;
            return Ok(*self.thread().stream.insert(own));
        }
        let key = if stream == LEGACY { 0 } else { stream };
        if self.device.streams.get(&key).is_none_or(|stream| stream.is_destroyed) {
            let why = "the stream was never created, or has been destroyed";
            return Err(self.misuse("invalid-handle", why, INVALID_HANDLE));
        }
        Ok(key)
    }

    pub fn stream(&mut self, stream: Handle) -> Result<&mut Stream> {
        let key = self.resolve(stream)?;
        Ok(self.device.streams.entry(key).or_default())
    }

    pub fn destroy_stream(&mut self, stream: Handle) -> Result {
        require(stream > PER_THREAD, INVALID_HANDLE)?;
        self.stream(stream).map(|stream| stream.is_destroyed = true)
    }

    /// All that the next work in a stream would follow. The default stream follows every blocking
    /// stream, and they follow it.
    pub fn before(&mut self, stream: Handle) -> Result<Clock> {
        let key = self.resolve(stream)?;
        if key == 0 {
            self.refuse_capture(Some(0))?;
        }
        let (streams, mut clock) = (&self.device.streams, self.device.host.clone());
        let blocks = |stream: &&Stream| stream.flags != NON_BLOCKING;
        match key {
            0 => streams.values().filter(blocks).for_each(|other| clock.join(&other.clock)),
            _ if blocks(&&streams[&key]) => clock.join(&streams[&0].clock),
            _ => {}
        }
        clock.join(&streams[&key].clock);
        Ok(clock)
    }

    /// Gives work to a stream, and runs what can run. Returns the moment at which it is done.
    pub fn enqueue(
        &mut self,
        stream: Handle,
        step: Step,
        what: String,
        action: Action,
    ) -> Result<Clock> {
        if let Some(capture) = self.stream(stream)?.capture.clone() {
            let node = Node { step, what, site: self.caller.site.clone(), action, after: vec![] };
            return self.capture(stream, capture, node).map(|()| Clock::default());
        }
        let (key, mut clock) = (self.resolve(stream)?, self.before(stream)?);
        let mark = self.device.queues.mark(key).next();
        clock.include(mark);
        let own = self.stream(stream)?;
        own.clock = clock.clone();
        let (stream, site) = (own.number, self.caller.site.clone());
        let operation = self.log(step, &what, Some(stream));
        let origin = Rc::new(Origin { what, site, stream, operation, mark, clock: clock.clone() });
        self.device.waiting.push_back(Rc::clone(&origin));
        self.device.queues.enqueue(CONTEXT, key, Work { action, origin });
        self.advance().map(|()| clock)
    }

    /// Runs all work that follows no unfinished callback. Callbacks run one at a time.
    pub fn advance(&mut self) -> Result {
        let mut held = Vec::from_iter(self.device.running_callback.iter().map(|it| it.mark));
        let mut at = 0;
        while let Some(next) = self.device.waiting.get(at) {
            let is_ready = |work: &Work| {
                !held.iter().any(|&mark| next.clock.covers(mark))
                    && (held.is_empty() || !matches!(work.action, Action::CallBack(_)))
            };
            let Some(Work { action, origin }) = self.device.queues.take_if(next.mark, is_ready)
            else {
                if !held.iter().any(|&mark| next.clock.covers(mark)) {
                    held.push(next.mark);
                }
                at += 1;
                continue;
            };
            self.device.waiting.remove(at);
            self.operation = Some(origin.operation);
            let time = self.device.timing.pass(&origin, None);
            match action {
                Action::Free(address) => self.release_in_order(address, &origin)?,
                _ if self.device.fault.is_some() => {}
                Action::Copy { to, from } => self.run_copy(to, from, &origin)?,
                Action::Set { to, byte } => self.run_set(to, byte, &origin)?,
                Action::Launch { module, launch } => self.run_launch(module, &launch, &origin)?,
                Action::Allocate(address) => self.claim(address, &origin),
                Action::Record(event) => {
                    self.device.events.entry(event).and_modify(|it| it.time = Some(time));
                }
                Action::CallBack(words) => {
                    // A callback may wake the host, so from now on the host may follow it.
                    self.catch_up(&origin.clock)?;
                    self.link.order(Order::CallBack, &words)?;
                    held.push(origin.mark);
                    self.device.running_callback = Some(origin);
                }
            }
        }
        Ok(())
    }

    pub fn is_done(&self, clock: &Clock) -> bool {
        let mut unfinished = self.device.running_callback.iter().chain(&self.device.waiting);
        !unfinished.any(|work| clock.covers(work.mark))
    }

    /// Notes the predicted time of a launch, a copy or a fill.
    pub fn spend(&mut self, origin: &Origin, engine: Engine, microseconds: f64) {
        self.device.timing.pass(origin, Some((engine, microseconds)));
        self.report.add_time(origin.operation, microseconds);
    }

    /// Puts the call off until all before `clock` is done.
    pub fn block_on(&self, clock: &Clock) -> Result {
        if self.is_done(clock) { Ok(()) } else { Err(Stop::Blocked) }
    }

    /// Orders the host after `clock`, and shows what kernels have printed until then.
    pub fn catch_up(&mut self, clock: &Clock) -> Result {
        let device = &mut self.device;
        device.host.join(clock);
        device.pending.finish(&device.host);
        for (_, text) in
            device.printed.extract_if(.., |(origin, _)| device.host.covers(origin.mark))
        {
            self.link.print(&text)?;
        }
        Ok(())
    }

    /// The error of a kernel's fault, once the host has waited for that kernel.
    pub fn check_fault(&self) -> Result {
        match &self.device.fault {
            Some((origin, code)) if self.device.host.covers(origin.mark) => Err(Stop::Code(*code)),
            _ => Ok(()),
        }
    }

    pub fn wait(&mut self, clock: &Clock) -> Result {
        self.block_on(clock)?;
        self.catch_up(clock)?;
        self.check_fault()
    }

    /// A wait that the program asks for by name.
    fn synchronise(&mut self, clock: &Clock, what: &str) -> Result {
        self.block_on(clock)?;
        self.log(Step::Wait, &format!("the wait for {what}"), None);
        self.device.memory.trim_to_thresholds()?;
        self.wait(clock)
    }

    /// The end of all that any stream has been given.
    pub fn everything(&self) -> Clock {
        let mut clock = Clock::default();
        self.device.streams.values().for_each(|stream| clock.join(&stream.clock));
        clock
    }

    pub fn synchronise_device(&mut self) -> Result {
        self.refuse_capture(None)?;
        self.synchronise(&self.everything(), "the device")
    }

    pub fn synchronise_stream(&mut self, stream: Handle) -> Result {
        self.refuse_capture(Some(stream))?;
        let (clock, number) = (self.before(stream)?, self.stream(stream)?.number);
        self.synchronise(&clock, &format!("stream {number}"))
    }

    pub fn synchronise_event(&mut self, event: Handle) -> Result {
        let clock = self.moment(event)?;
        self.synchronise(&clock, "an event")
    }

    /// An answer of yes is as good as a wait.
    pub fn query(&mut self, clock: &Clock) -> Result {
        require(self.is_done(clock), NOT_READY)?;
        self.wait(clock)
    }

    pub fn create_event(&mut self, flags: u32) -> Handle {
        let (handle, is_timed) = (self.device.handle(), flags & DISABLE_TIMING == 0);
        self.device.events.insert(handle, Event { is_timed, ..Event::default() });
        handle
    }

    pub fn event(&mut self, event: Handle) -> Result<&mut Event> {
        if !self.device.events.contains_key(&event) {
            let why = "the event was never created, or has been destroyed";
            return Err(self.misuse("invalid-handle", why, INVALID_HANDLE));
        }
        Ok(self.device.events.entry(event).or_default())
    }

    /// What an event last recorded. One that has recorded nothing has happened.
    pub fn moment(&mut self, event: Handle) -> Result<Clock> {
        Ok(self.event(event)?.clock.clone().unwrap_or_default())
    }

    pub fn record(&mut self, event: Handle, stream: Handle) -> Result {
        let capture = self.stream(stream)?.capture.clone();
        let own = self.event(event)?;
        (own.time, own.capture) = (None, capture);
        if own.capture.is_some() {
            return Ok(());
        }
        let clock = self.enqueue(stream, Step::Record, "an event".into(), Action::Record(event))?;
        self.event(event).map(|event| event.clock = Some(clock))
    }

    pub fn wait_for_event(&mut self, stream: Handle, event: Handle) -> Result {
        if let Some(Capture { graph, after }) = self.event(event)?.capture.clone() {
            let own = self.stream(stream)?.capture.get_or_insert(Capture { graph, after: vec![] });
            own.after.extend(after);
            return Ok(());
        }
        let clock = self.moment(event)?;
        let stream = self.stream(stream)?;
        stream.clock.join(&clock);
        let number = stream.number;
        self.log(Step::Wait, "the wait for an event", Some(number));
        Ok(())
    }

    /// In predicted milliseconds.
    pub fn elapsed(&mut self, start: Handle, end: Handle) -> Result<f32> {
        let mut time = |event| {
            let Event { clock, time, is_timed, .. } = self.event(event)?;
            require(clock.is_some() && *is_timed, INVALID_HANDLE)?;
            time.ok_or(Stop::Code(NOT_READY))
        };
        let [first, last] = [time(start)?, time(end)?];
        if !self.moment(end)?.marks().all(|mark| self.device.host.covers(mark)) {
            let why = "the host has not waited for the second event, so a GPU may not have a time \
                       for it yet; call cudaEventSynchronize first";
            self.warn("race", &self.caller.site.clone(), why);
        }
        if !std::mem::replace(&mut self.device.timing.has_been_read, true) {
            let card = self.job.card.name;
            let note = format!("events give the {card}'s predicted time, and leave out the host's");
            (self.job.listener)(News::Note(&note));
        }
        // A GPU's events never coincide, and programs divide by their distance.
        Ok((if last == first { 1e-3 } else { (last - first) / 1e3 }) as f32)
    }

    pub fn call_back(&mut self, stream: Handle, words: [u64; 4]) -> Result {
        require(words[0] != 0, INVALID_VALUE)?;
        self.enqueue(stream, Step::Callback, "a callback".into(), Action::CallBack(words)).map(drop)
    }
}
