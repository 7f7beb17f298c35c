//! Graphs: work that is captured from streams, and then given again at each launch.

use cuda::code::{
    CAPTURE_IMPLICIT, ILLEGAL_STATE, INVALID_VALUE, NOT_WHILE_CAPTURING, SPOILT_CAPTURE,
    UNJOINED_CAPTURE,
};
use cuda::{Clock, Handle};

use crate::state::{Capture, Graph, NON_BLOCKING, Runtime};
use crate::stop::{Result, Stop, require};
use crate::work::{Action, Node};

impl Runtime<'_> {
    pub fn add_graph(&mut self, nodes: Vec<Node>) -> Handle {
        let handle = self.device.handle();
        self.device.graphs.insert(handle, Graph { nodes, ..Graph::default() });
        handle
    }

    pub fn graph(&mut self, graph: Handle) -> Result<&mut Graph> {
        if !self.device.graphs.contains_key(&graph) {
            let why = "the graph was never created, or has been destroyed";
            return Err(self.misuse("invalid-handle", why, INVALID_VALUE));
        }
        Ok(self.device.graphs.entry(graph).or_default())
    }

    /// A node's handle is its position plus 1. `after` is the address of `count` of them.
    pub fn begin_capture(
        &mut self,
        stream: Handle,
        graph: Handle,
        after: u64,
        count: u64,
    ) -> Result {
        if self.stream(stream)?.number == 0 {
            let why = "the default stream cannot be captured; create a stream";
            return Err(self.misuse("invalid-handle", why, NOT_WHILE_CAPTURING));
        }
        require(self.stream(stream)?.capture.is_none(), ILLEGAL_STATE)?;
        let known = self.graph(graph)?.nodes.len();
        let position = |at| {
            let node = self.link.get::<usize>(after + 8 * at)?.wrapping_sub(1);
            require(node < known, INVALID_VALUE).map(|()| node)
        };
        let after = (0..count).map(position).collect::<Result<_>>()?;
        self.stream(stream).map(|stream| stream.capture = Some(Capture { graph, after }))
    }

    /// Returns the graph, and the handle of its last node.
    pub fn end_capture(&mut self, stream: Handle) -> Result<[u64; 2]> {
        let Capture { graph, after } = self.stream(stream)?.capture.take().ok_or(ILLEGAL_STATE)?;
        let nodes = self.graph(graph)?.nodes.clone();
        let mut is_joined = Vec::from_iter((0..nodes.len()).map(|at| after.contains(&at)));
        for (at, node) in nodes.iter().enumerate().rev() {
            node.after.iter().for_each(|&earlier| is_joined[earlier] |= is_joined[at]);
        }
        let is_its = |capture: &mut Capture| capture.graph == graph;
        self.device.events.values_mut().for_each(|event| _ = event.capture.take_if(is_its));
        let others = self.device.streams.values_mut().filter_map(|it| it.capture.take_if(is_its));
        let strays = others.flat_map(|it| it.after).filter(|&node| !is_joined[node]).count();
        require(!self.graph(graph)?.is_spoilt, SPOILT_CAPTURE)?;
        if strays > 0 {
            let why = "another stream has joined the capture, and this one never waits for it";
            return Err(self.misuse("invalid-handle", why, UNJOINED_CAPTURE));
        }
        Ok([graph, nodes.len() as u64])
    }

    /// Adds a node to the graph that a stream is capturing.
    pub fn capture(&mut self, stream: Handle, capture: Capture, mut node: Node) -> Result {
        if matches!(node.action, Action::Allocate(_) | Action::Free(_)) {
            return Err(Stop::Refused("the simulator's graphs cannot allocate or free".into()));
        }
        let (nodes, Capture { graph, after }) = (&mut self.graph(capture.graph)?.nodes, capture);
        node.after = after;
        nodes.push(node);
        let after = vec![nodes.len() - 1];
        self.stream(stream).map(|stream| stream.capture = Some(Capture { graph, after }))
    }

    /// Fails, and spoils the capture, if a call would have to wait for a stream that is being
    /// captured. With no `stream` it waits for them all.
    pub fn refuse_capture(&mut self, stream: Option<Handle>) -> Result {
        let code = if stream == Some(0) { CAPTURE_IMPLICIT } else { NOT_WHILE_CAPTURING };
        self.spoil(code, |key, flags, _| match stream {
            Some(0) => flags != NON_BLOCKING,
            _ => stream.is_none_or(|stream| stream == key),
        })
    }

    /// The same for a call that allocates or frees.
    pub fn refuse_strict_capture(&mut self) -> Result {
        self.spoil(NOT_WHILE_CAPTURING, |_, _, graph| graph.is_strict)
    }

    /// `forbids` is given each capturing stream, its flags and its graph.
    fn spoil(&mut self, code: i32, forbids: impl Fn(Handle, u32, &Graph) -> bool) -> Result {
        for (&key, stream) in &self.device.streams {
            let graph =
                stream.capture.as_ref().and_then(|it| self.device.graphs.get_mut(&it.graph));
            if let Some(graph) = graph.filter(|graph| forbids(key, stream.flags, graph)) {
                graph.is_spoilt = true;
                let why = "the call may wait for a stream that is being captured into a graph";
                return Err(self.misuse("invalid-handle", why, code));
            }
        }
        Ok(())
    }

    /// Each chain of nodes runs in a stream of its own, so that branches can race. The first is
    /// the launch's stream.
    pub fn launch_graph(&mut self, graph: Handle, stream: Handle) -> Result {
        let Graph { nodes, mut lanes, .. } = self.graph(graph)?.clone();
        let (start, site) = (self.before(stream)?, self.caller.site.clone());
        let (mut tails, mut ends) = (Vec::new(), Vec::<Clock>::new());
        for (at, Node { step, what, site, action, after }) in nodes.into_iter().enumerate() {
            let lane = tails.iter().position(|tail| after.contains(tail)).unwrap_or(tails.len());
            tails.resize(tails.len().max(lane + 1), at);
            tails[lane] = at;
            if lane > lanes.len() {
                lanes.push(self.create_stream(NON_BLOCKING, 0)?);
            }
            let lane = lane.checked_sub(1).map_or(stream, |other| lanes[other]);
            let clock = &mut self.stream(lane)?.clock;
            after.iter().map(|&it| &ends[it]).chain([&start]).for_each(|it| clock.join(it));
            self.caller.site = site;
            ends.push(self.enqueue(lane, step, what, action)?);
        }
        (self.caller.site, self.graph(graph)?.lanes) = (site, lanes);
        let clock = &mut self.stream(stream)?.clock;
        ends.iter().for_each(|end| clock.join(end));
        Ok(())
    }
}
