//! All that the runtime keeps.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use cuda::{Clock, Handle, Memory, Streams};
use explain::program::Program;

use crate::buffers::Buffers;
use crate::job::{Job, Returned};
use crate::lines::Site;
use crate::link::Link;
use crate::pending::Pending;
use crate::repeats::Repeats;
use crate::timing::Timing;
use crate::work::{Node, Origin, Work};

/// The one context, and the one pool.
pub(crate) const CONTEXT: Handle = 0x100;
pub(crate) const POOL: Handle = 0x200;
/// The flag of a stream that the default one neither follows nor precedes.
pub(crate) const NON_BLOCKING: u32 = 1;

pub(crate) struct Runtime<'a> {
    pub job: &'a Job<'a>,
    pub link: Link,
    pub report: Program,
    /// The call that is being served.
    pub caller: Caller,
    /// The position among the report's operations of the one that findings are now about.
    pub operation: Option<usize>,
    pub threads: HashMap<u64, Thread>,
    /// What the program has registered, by its addresses on the host.
    pub kernels: HashMap<u64, Symbol>,
    pub variables: HashMap<u64, Symbol>,
    /// The images that were compiled to be linked. Together they are the module of the first.
    pub relocatable: Vec<u64>,
    pub device: Device,
    pub guards: Guards,
    pub flow: Flow,
    /// The buffers of `--call`, by argument, and what they held at its end.
    pub arguments: Vec<(usize, u64)>,
    pub results: Option<Vec<Returned>>,
    pub started: Instant,
    /// When progress is next worth a word.
    pub next_note: Instant,
}

#[derive(Default)]
pub(crate) struct Caller {
    /// Its name, without the suffix of a version.
    pub function: String,
    /// Whether it comes from the code that nvcc makes of `<<< >>>`.
    pub is_in_stub: bool,
    pub thread: u64,
    pub site: Site,
    /// Whether the null stream is the thread's own.
    pub has_own_stream: bool,
    /// The parameters that point to a block from `malloc` or `new`, and the room in each.
    pub blocks: Vec<(u64, u64)>,
}

#[derive(Default)]
pub(crate) struct Thread {
    pub last_error: i32,
    /// A launch that failed, and why, until the thread asks for its last error.
    pub failed_launch: Option<(Site, String)>,
    pub stream: Option<Handle>,
}

/// A kernel or a variable.
#[derive(Clone)]
pub(crate) struct Symbol {
    /// The address of its module's image.
    pub module: u64,
    pub name: String,
    /// For a managed variable, the host's symbol is a pointer to it.
    pub is_managed: bool,
}

/// What `cudaDeviceReset` ends.
#[derive(Default)]
pub(crate) struct Device {
    pub memory: Memory,
    pub buffers: Buffers,
    pub modules: HashMap<u64, Rc<Loaded>>,
    /// The dynamic shared memory that each kernel has been allowed, by its address on the host.
    pub allowances: HashMap<u64, u64>,
    pub limits: HashMap<i32, u64>,
    pub flags: u32,
    pub repeats: Repeats,

    pub queues: Streams<Work>,
    /// The work in the queues, in the order of the calls.
    pub waiting: VecDeque<Rc<Origin>>,
    pub streams: HashMap<Handle, Stream>,
    pub events: HashMap<Handle, Event>,
    pub graphs: HashMap<Handle, Graph>,
    pub handles: u64,
    pub streams_made: u64,
    pub running_callback: Option<Rc<Origin>>,
    /// What the host has waited for. Its threads count as one, which may miss a race.
    pub host: Clock,
    pub pending: Pending,
    pub timing: Timing,
    /// What kernels have printed that the host has not yet waited for.
    pub printed: Vec<(Rc<Origin>, String)>,
    /// The launch that faulted, and its error.
    pub fault: Option<(Rc<Origin>, i32)>,
}

pub(crate) struct Loaded {
    pub module: Rc<sim::Module>,
    pub architecture: u32,
    pub registers: HashMap<String, u64>,
}

#[derive(Default)]
pub(crate) struct Stream {
    /// What the report calls it. The default stream is 0.
    pub number: u64,
    /// All that it has been given, and all that that follows.
    pub clock: Clock,
    pub flags: u32,
    pub priority: i32,
    pub is_destroyed: bool,
    pub capture: Option<Capture>,
}

/// A graph, or one that is ready to launch.
#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    /// The streams in which its branches have run.
    pub lanes: Vec<Handle>,
    /// Whether its capture forbids every thread to allocate, and whether a call has spoilt it.
    pub is_strict: bool,
    pub is_spoilt: bool,
}

/// A point in a graph that is being captured: the nodes that the next one follows.
#[derive(Clone)]
pub(crate) struct Capture {
    pub graph: Handle,
    pub after: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Event {
    pub clock: Option<Clock>,
    /// In predicted microseconds.
    pub time: Option<f64>,
    pub is_timed: bool,
    pub capture: Option<Capture>,
}

/// The host's pages that are closed while the device may be using them.
#[derive(Default)]
pub(crate) struct Guards {
    pub closed: Vec<Range<u64>>,
    /// Left open until the next call, so that the host can go on.
    pub spared: Vec<Range<u64>>,
}

/// Which ways data has gone, to tell a program that never fetches its results.
#[derive(Default)]
pub(crate) struct Flow {
    pub has_uploaded: bool,
    pub has_delivered: bool,
    pub last_writer: Option<Rc<Origin>>,
}

impl Device {
    pub fn new() -> Self {
        let mut device = Self::default();
        device.memory.capacity = sim::limits::GLOBAL_BYTES;
        device.memory.pools.insert(POOL, cuda::Pool { device: 0, mapped: 0, threshold: 0 });
        device.streams.insert(0, Stream::default());
        device
    }

    pub fn handle(&mut self) -> Handle {
        self.handles += 1;
        0x1000 + 16 * self.handles
    }
}

impl Runtime<'_> {
    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(self.caller.thread).or_default()
    }
}
