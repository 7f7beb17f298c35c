//! The host's own accesses. Pinned and managed pages are closed while work that the host has not
//! waited for uses them, so an access faults, and is then judged byte by byte.

use std::ops::Range;

use explain::program::Storage;
use sim::{Extents, Footprint};

use crate::extents::{union, without};
use crate::job::News;
use crate::link::page_bytes;
use crate::state::Runtime;
use crate::stop::Result;

/// Closing takes a system call for each range, so past this many a race may be missed.
const MOST_RANGES: usize = 64;

fn pages_around(bytes: Range<u64>) -> Range<u64> {
    bytes.start - bytes.start % page_bytes()..bytes.end.next_multiple_of(page_bytes())
}

impl Runtime<'_> {
    /// The host's pages behind some of the simulator's addresses. The ends of registered memory
    /// share their pages with other things, and are left out.
    pub fn pages(&self, sets: [&Extents; 2]) -> Extents {
        let mut pages = Vec::new();
        for (buffer, extents) in sets.into_iter().flat_map(|set| self.device.buffers.among(set)) {
            let Some(host) = buffer.host else { continue };
            let (own, size) = (host..host + buffer.bytes, page_bytes());
            let whole = match buffer.storage {
                Storage::Registered => own.start.next_multiple_of(size)..own.end - own.end % size,
                _ => pages_around(own),
            };
            let on_host = |address: u64| host + (address - buffer.device);
            let touched = extents.iter().map(|it| pages_around(on_host(it.start)..on_host(it.end)));
            pages.extend(touched.map(|it| it.start.max(whole.start)..it.end.min(whole.end)));
        }
        union(pages)
    }

    /// Opens every page, for the simulator's own use.
    pub fn open_pages(&mut self) -> Result {
        let open = libc::PROT_READ | libc::PROT_WRITE;
        Ok(self.guards.closed.drain(..).try_for_each(|pages| self.link.protect(&pages, open))?)
    }

    pub fn close_pages(&mut self) -> Result {
        if !self.device.buffers.has_shared() {
            return Ok(());
        }
        let spared = union(self.guards.spared.iter().cloned());
        for (kind, protection) in [libc::PROT_READ, libc::PROT_NONE].into_iter().enumerate() {
            let unfinished = self.device.pending.beside(&self.device.host);
            let used = union(unfinished.flat_map(|work| work.pages[kind].iter().cloned()));
            for pages in without(&used, &spared).into_iter().take(MOST_RANGES) {
                self.link.protect(&pages, protection)?;
                self.guards.closed.push(pages);
            }
        }
        Ok(())
    }

    /// Judges the host's access to some bytes, and lets it go ahead.
    pub fn host_touches(&mut self, pointer: u64, bytes: u64, writes: bool) -> Result {
        let Some(buffer) = self.device.buffers.of(pointer).filter(|_| bytes > 0) else {
            return Ok(());
        };
        let start = buffer.to_device(pointer);
        let range = union(Some(start..start + bytes.min(buffer.bytes)));
        self.guards.spared.push(pages_around(pointer..pointer + bytes.min(buffer.bytes)));
        let unfinished = || self.device.pending.beside(&self.device.host);
        let signal =
            unfinished().find(|work| work.signals(&range)).map(|work| work.origin.clock.clone());
        if let Some(clock) = signal {
            return self.catch_up(&clock);
        }
        let mut access = Footprint::default();
        *(if writes { &mut access.writes } else { &mut access.reads }) = range;
        let conflict = unfinished().find_map(|work| work.conflict(&access));
        if let Some(conflict) = conflict {
            // One finding is enough, and a fault for each page would be slow.
            self.guards
                .spared
                .extend(buffer.host.map(|host| pages_around(host..host + buffer.bytes)));
            self.report_race(&conflict, None);
        }
        Ok(())
    }

    /// Takes a fault of the host's, and returns whether it is a crash.
    /// `registers` is where they are saved, if it has no address of its own.
    pub fn fault(&mut self, address: u64, writes: bool, registers: Range<u64>) -> Result<bool> {
        let buffers = &self.device.buffers;
        let holds = |host: u64, bytes: u64| pages_around(host..host + bytes).contains(&address);
        let live = buffers.of(address).filter(|it| it.freed.is_none());
        if live.is_some_and(|it| it.host.is_some_and(|host| holds(host, it.bytes))) {
            return self.host_touches(address, 1, writes).map(|()| false);
        }
        // x86 gives no address for a pointer outside its 48 bits, as the device's are.
        let mut words = registers.step_by(8).filter_map(|at| self.link.get::<u64>(at).ok());
        let is_device = |&word: &u64| buffers.of(word).is_some_and(|it| it.host.is_none());
        let pointer = words.find(is_device).unwrap_or(address);
        let site = self.caller.site.clone();
        let Some(buffer) = buffers.of(pointer) else {
            (self.job.listener)(News::Note(&format!(
                "the program crashes at {site}, on the address {address:#x}"
            )));
            return Ok(true);
        };
        let (kind, why) = match (buffer.host, &buffer.freed) {
            (None, _) => (
                "invalid-pointer",
                format!(
                    "the host uses `{}`, which is the device's memory; copy it with cudaMemcpy",
                    buffer.name
                ),
            ),
            (_, Some(_)) => {
                ("use-after-free", format!("the host uses {}", buffer.describe(pointer)))
            }
            _ => ("out-of-bounds", format!("the host uses {}", buffer.describe(pointer))),
        };
        let why = format!("{why}; {}", buffer.history());
        self.find(kind, &site, &why);
        Ok(true)
    }
}
