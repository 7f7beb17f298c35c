//! Copies and fills.

use std::ops::Range;
use std::rc::Rc;

use cuda::Handle;
use cuda::code::{INVALID_DIRECTION, INVALID_PITCH, INVALID_VALUE};
use explain::program::{Step, Storage};
use explain::words::grouped;
use sim::{Extents, Footprint, Route};

use crate::buffers::Buffer;
use crate::extents::{self, union};
use crate::state::Runtime;
use crate::stop::{Result, Stop, require};
use crate::timing::Engine;
use crate::work::{Action, Origin, Rows, Source};

/// The names of `cudaMemcpyKind`. In each but the last, bit 1 says that the source is the device's,
/// and bit 0 the destination.
const KINDS: [&str; 5] =
    ["HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Default"];
pub(crate) const ANY_DIRECTION: u32 = 4;

/// One side of a copy.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Pageable,
    Pinned,
    Managed,
    Device,
}

impl Runtime<'_> {
    fn side(&self, pointer: u64) -> Side {
        match self.device.buffers.of(pointer).map(|it| (it.storage, it.host)) {
            None => Side::Pageable,
            Some((Storage::Pinned | Storage::Registered, _)) => Side::Pinned,
            Some((_, Some(_))) => Side::Managed,
            Some((_, None)) => Side::Device,
        }
    }

    fn side_name(&self, pointer: u64) -> String {
        self.device.buffers.of(pointer).map_or("the host".to_owned(), |it| format!("`{}`", it.name))
    }

    /// Checks that rows lie in live memory. `role` is "source" or "destination".
    fn check_bounds(&mut self, rows: Rows, role: &str) -> Result {
        let Some(buffer) = self.device.buffers.of(rows.start) else {
            let is_short = |&&(start, room): &&_| start == rows.start && room < rows.span();
            if let Some(&(_, room)) = self.caller.blocks.iter().find(is_short) {
                let [bytes, room] = [rows.span(), room].map(grouped);
                let why = format!(
                    "its {role} is {bytes} bytes of the host's, in a block with room for {room}"
                );
                return Err(self.misuse("out-of-bounds", &why, INVALID_VALUE));
            }
            let ends =
                [0, rows.span() - 1].map(|it| self.link.get::<u8>(rows.start.wrapping_add(it)));
            return ends
                .into_iter()
                .try_for_each(|end| end.map(drop))
                .map_err(|it| self.unreachable(it, rows, role));
        };
        let (offset, history) = (buffer.offset(rows.start) as u64, buffer.history());
        let (kind, why) = if buffer.freed.is_some() {
            ("use-after-free", format!("its {role} is gone: {history}"))
        } else if offset.saturating_add(rows.span()) > buffer.bytes {
            let (bytes, start) = (grouped(rows.span()), buffer.describe(rows.start));
            ("out-of-bounds", format!("its {role} is {bytes} bytes from {start}; {history}"))
        } else {
            return Ok(());
        };
        Err(self.misuse(kind, &why, INVALID_VALUE))
    }

    fn unreachable(&mut self, stop: Stop, rows: Rows, role: &str) -> Stop {
        let Stop::Code(code) = stop else { return stop };
        let why = match rows.start {
            0 => format!("its {role} is a null pointer"),
            start => format!(
                "its {role}, {} bytes at {start:#x}, is not all the program's memory",
                grouped(rows.span())
            ),
        };
        self.misuse("invalid-pointer", &why, code)
    }

    fn check_direction(&mut self, to: Rows, from: Rows, kind: u32) -> Result {
        let name = KINDS.get(kind as usize).ok_or(INVALID_DIRECTION)?;
        let ends = [(from, kind & 2 != 0, "source"), (to, kind & 1 != 0, "destination")];
        let wrong = ends.into_iter().filter(|it| kind != ANY_DIRECTION && it.0.start != 0);
        let wrong =
            wrong.filter_map(|(rows, is_device, role)| match (self.side(rows.start), is_device) {
                (Side::Pageable, true) => Some(format!(
                    "its {role} is the host's memory{}",
                    self.symbol_advice(rows.start)
                )),
                (Side::Device, false) => {
                    Some(format!("its {role} is {}, on the device", self.side_name(rows.start)))
                }
                _ => None,
            });
        let how = wrong.collect::<Vec<_>>().join(" and ");
        let why = format!("the copy is cudaMemcpy{name}, but {how}");
        if ends.iter().any(|it| !how.is_empty() && it.1 && self.side(it.0.start) == Side::Pageable)
        {
            return Err(self.misuse("wrong-direction", &why, INVALID_VALUE));
        } else if !how.is_empty() {
            let why = format!(
                "{why}; this works while CUDA goes by the pointers, which it does not promise"
            );
            self.warn("wrong-direction", &self.caller.site.clone(), &why);
        }
        Ok(())
    }

    /// With no stream, it is one of the copies without `Async` in their names.
    pub fn copy(&mut self, to: Rows, from: Rows, kind: u32, stream: Option<Handle>) -> Result {
        if to.bytes() == 0 {
            return Ok(());
        }
        require(to.width <= to.pitch.min(from.pitch), INVALID_PITCH)?;
        self.check_direction(to, from, kind)?;
        self.check_bounds(from, "source")?;
        self.check_bounds(to, "destination")?;
        let sides = [from, to].map(|rows| self.side(rows.start));
        let is_captured = self.stream(stream.unwrap_or_default())?.capture.is_some();
        let distance = to.start.abs_diff(from.start);
        if to.height == 1 && (1..to.width).contains(&distance) {
            let why = "its source and its destination overlap, and a GPU copies in no fixed order";
            self.find("race", &self.caller.site.clone(), why);
        }
        let waits = match sides {
            _ if is_captured => false,
            [Side::Device, Side::Device] => false,
            [_, Side::Pageable] | [Side::Pageable | Side::Pinned, Side::Pinned] => true,
            _ => stream.is_none(),
        };
        let stream = stream.unwrap_or_default();
        let before = self.before(stream)?;
        if waits {
            self.block_on(&before)?;
        }
        let (source, destination) = (self.side_name(from.start), self.side_name(to.start));
        let what =
            format!("the copy of {} bytes from {source} to {destination}", grouped(to.bytes()));
        let from = match sides[0] {
            Side::Pageable if !is_captured => Source::Staged(
                self.gather(from).map_err(|it| self.unreachable(it, from, "source"))?,
            ),
            _ => Source::Rows(from),
        };
        let clock = self.enqueue(stream, Step::Copy, what, Action::Copy { to, from })?;
        if waits { self.wait(&clock) } else { Ok(()) }
    }

    pub fn set(&mut self, to: Rows, byte: u8, stream: Option<Handle>) -> Result {
        if to.bytes() == 0 {
            return Ok(());
        }
        require(to.width <= to.pitch, INVALID_VALUE)?;
        self.check_bounds(to, "destination")?;
        if self.side(to.start) == Side::Pageable {
            let why = "its destination is the host's memory, which memset fills";
            return Err(self.misuse("invalid-pointer", why, INVALID_VALUE));
        }
        let (waits, stream) =
            (stream.is_none() && self.side(to.start) != Side::Device, stream.unwrap_or_default());
        let before = self.before(stream)?;
        if waits {
            self.block_on(&before)?;
        }
        let what =
            format!("the fill of {} bytes of {}", grouped(to.bytes()), self.side_name(to.start));
        let clock = self.enqueue(stream, Step::Set, what, Action::Set { to, byte })?;
        if waits { self.wait(&clock) } else { Ok(()) }
    }

    /// Where the host keeps the byte at `pointer`, unless the simulator does.
    fn on_host(&self, pointer: u64) -> Option<u64> {
        self.device
            .buffers
            .of(pointer)
            .map_or(Some(pointer), |it| it.to_host(it.to_device(pointer)))
    }

    fn gather(&self, rows: Rows) -> Result<Vec<u8>> {
        let mut bytes = vec![0; rows.bytes() as usize];
        for (start, row) in rows.starts().zip(bytes.chunks_mut(rows.width as usize)) {
            match self.on_host(start) {
                Some(start) => self.link.read(start, row)?,
                None => self.device.memory.machine.read(start, row)?,
            }
        }
        Ok(bytes)
    }

    fn scatter(&mut self, rows: Rows, bytes: &[u8]) -> Result {
        for (start, row) in rows.starts().zip(bytes.chunks(rows.width as usize)) {
            match self.on_host(start) {
                Some(start) => self
                    .link
                    .write(start, row)
                    .map_err(|it| self.unreachable(it, rows, "destination"))?,
                None => self.device.memory.machine.write(start, row)?,
            }
        }
        Ok(())
    }

    /// The simulator's addresses of some rows. The host's ordinary memory has none.
    fn extents(&self, rows: Rows) -> Extents {
        let starts = |it: &Buffer| Rows { start: it.to_device(rows.start), ..rows }.starts();
        let starts = self.device.buffers.of(rows.start).into_iter().flat_map(starts);
        union(starts.map(|start| start..start + rows.width))
    }

    pub fn run_set(&mut self, to: Rows, byte: u8, origin: &Rc<Origin>) -> Result {
        self.scatter(to, &vec![byte; to.bytes() as usize])?;
        self.spend(
            origin,
            Engine::Kernels,
            self.job.card.copy_microseconds(to.bytes(), Route::Fill),
        );
        self.note_fill(to, Extents::new(), origin);
        Ok(())
    }

    pub fn run_copy(&mut self, to: Rows, from: Source, origin: &Rc<Origin>) -> Result {
        let source = match &from {
            Source::Rows(from) => self.side(from.start),
            Source::Staged(_) => Side::Pageable,
        };
        let sides = [source, self.side(to.start)];
        let route = match sides {
            [Side::Pageable, _] | [_, Side::Pageable] => Route::Pageable,
            [Side::Pinned, _] | [_, Side::Pinned] => Route::Pinned,
            _ => Route::OnDevice,
        };
        let engine = match sides {
            _ if route == Route::OnDevice => Engine::Kernels,
            [Side::Pageable | Side::Pinned, _] => Engine::Upload,
            _ => Engine::Download,
        };
        self.spend(origin, engine, self.job.card.copy_microseconds(to.bytes(), route));
        let reaches_host = self.on_host(to.start).is_some();
        let reads = match from {
            Source::Staged(bytes) => {
                self.flow.has_uploaded = true;
                self.scatter(to, &bytes).map(|()| Extents::new())?
            }
            Source::Rows(from) if reaches_host || self.on_host(from.start).is_some() => {
                self.scatter(to, &self.gather(from)?)?;
                self.extents(from)
            }
            Source::Rows(from) => {
                let machine = &mut self.device.memory.machine;
                to.starts()
                    .zip(from.starts())
                    .try_for_each(|it| machine.copy(it.0, it.1, to.width))?;
                self.extents(from)
            }
        };
        self.note_fill(to, reads.clone(), origin);
        if reaches_host { self.check_download(&reads, origin) } else { Ok(()) }
    }

    fn note_fill(&mut self, to: Rows, reads: Extents, origin: &Rc<Origin>) {
        if let Some(buffer) = self.device.buffers.of_mut(to.start) {
            buffer.filled = Some((origin.site.clone(), to.bytes()));
        }
        let mut footprint = Footprint::default();
        (footprint.reads, footprint.writes) = (reads, self.extents(to));
        self.touch(origin, footprint);
    }

    /// Looks at what a copy has brought to the host.
    fn check_download(&mut self, reads: &[Range<u64>], origin: &Origin) -> Result {
        let source = reads.first().and_then(|first| self.device.buffers.of_mut(first.start));
        let Some(buffer) = source.filter(|buffer| buffer.host.is_none()) else { return Ok(()) };
        self.flow.has_delivered = true;
        let (machine, bytes) = (&self.device.memory.machine, extents::bytes(reads));
        // A count of elements where a count of bytes belongs.
        let is_count = bytes >= 16 && [4 * bytes, 8 * bytes].contains(&buffer.bytes);
        if !std::mem::replace(&mut buffer.was_copied_back, true)
            && is_count
            && reads[0] == (buffer.device..buffer.device + bytes)
            && machine.unwritten(buffer.device, buffer.bytes)?.is_empty()
        {
            buffer.short_copy = Some((origin.site.clone(), bytes));
        }
        let mut holes = Vec::new();
        for range in reads {
            holes.extend(machine.unwritten(range.start, range.end - range.start)?);
        }
        // What one call of Thrust's both allocates and copies is its own result, with its padding.
        let is_scratch = origin.site.0.is_some() && buffer.allocated == origin.site;
        let is_padding =
            |at: usize| sim::is_padding(&holes, at) || is_scratch && extents::bytes(&holes) < 8;
        if let Some(first) = (0..holes.len()).find(|&at| !is_padding(at)).map(|at| &holes[at]) {
            let (count, bytes) = (grouped(extents::bytes(&holes)), grouped(bytes));
            let (start, history) = (buffer.describe(first.start), buffer.history());
            let why = format!(
                "nothing has written {count} of the {bytes} bytes that it copies back, from {start} on; {history}"
            );
            self.warn("uninitialised", &origin.site, &why);
        }
        Ok(())
    }
}
