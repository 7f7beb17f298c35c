//! The program's allocations and variables, live or freed, and what is known of each.

use std::collections::BTreeMap;
use std::ops::Range;

use explain::program::Storage;
use explain::words::grouped;

use crate::lines::Site;

/// Pinned and managed memory lies this far apart, so that an overrun is known for one.
pub(crate) const MARGIN: u64 = 32 << 20;
/// Where it starts in the program's address space. Linux puts nothing near here.
const FIRST_HOST_ADDRESS: u64 = 0x2000_0000_0000;

pub(crate) struct Buffer {
    pub name: String,
    /// Its position in the report.
    pub number: usize,
    pub storage: Storage,
    /// Its address in the simulator.
    pub device: u64,
    pub bytes: u64,
    /// Its address in the program, if the host can use it.
    pub host: Option<u64>,
    pub allocated: Site,
    pub freed: Option<Site>,
    /// The last copy into it or fill of it, and its size.
    pub filled: Option<(Site, u64)>,
    /// A copy to the host that looks short, for as long as nothing else reads the buffer.
    pub short_copy: Option<(Site, u64)>,
    pub was_copied_back: bool,
}

impl Buffer {
    /// The host's addresses that count as aimed at it.
    pub fn reach(&self) -> Option<Range<u64>> {
        let margin = if self.storage == Storage::Registered { 0 } else { MARGIN };
        self.host.map(|host| host - margin..host + self.bytes + margin)
    }

    /// The simulator's address for one of the program's.
    pub fn to_device(&self, pointer: u64) -> u64 {
        match self.host {
            Some(host) if sim::Machine::base_of(pointer) != self.device => {
                self.device.wrapping_add(pointer.wrapping_sub(host))
            }
            _ => pointer,
        }
    }

    pub fn to_host(&self, address: u64) -> Option<u64> {
        self.host.map(|host| host.wrapping_add(address.wrapping_sub(self.device)))
    }

    pub fn offset(&self, pointer: u64) -> i64 {
        self.to_device(pointer).wrapping_sub(self.device) as i64
    }

    /// As in "byte 8 of `x` (4,000 bytes)".
    pub fn describe(&self, pointer: u64) -> String {
        format!("byte {} of `{}` ({} bytes)", self.offset(pointer), self.name, grouped(self.bytes))
    }

    /// Where it was allocated and freed, in words.
    pub fn history(&self) -> String {
        let Self { name, allocated, .. } = self;
        match &self.freed {
            Some(freed) => format!("`{name}` was allocated at {allocated} and freed at {freed}"),
            None if allocated.0.is_none() => format!("`{name}` is {} memory", self.storage.name()),
            None => format!("`{name}` was allocated at {allocated}"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Buffers {
    by_device: BTreeMap<u64, Buffer>,
    /// By the start of each one's reach.
    by_host: BTreeMap<u64, u64>,
    host_bytes: u64,
}

impl Buffers {
    pub fn insert(&mut self, buffer: Buffer) {
        self.by_host.extend(buffer.reach().map(|reach| (reach.start, buffer.device)));
        self.by_device.insert(buffer.device, buffer);
    }

    /// Forgets that the host's memory at `start` was registered.
    pub fn unregister(&mut self, start: u64) {
        self.by_host.remove(&start);
    }

    /// Host addresses that have never been used.
    pub fn reserve(&mut self, bytes: u64) -> Range<u64> {
        let start = FIRST_HOST_ADDRESS + self.host_bytes;
        self.host_bytes += bytes.next_multiple_of(MARGIN) + 2 * MARGIN;
        start..start + bytes
    }

    /// The buffer that a pointer lies in or has missed.
    pub fn of(&self, pointer: u64) -> Option<&Buffer> {
        self.by_device.get(&sim::Machine::base_of(pointer)).or_else(|| {
            let buffer = &self.by_device[self.by_host.range(..=pointer).next_back()?.1];
            buffer.reach()?.contains(&pointer).then_some(buffer)
        })
    }

    pub fn of_mut(&mut self, pointer: u64) -> Option<&mut Buffer> {
        let device = self.of(pointer)?.device;
        self.by_device.get_mut(&device)
    }

    pub fn all(&self) -> impl Iterator<Item = &Buffer> {
        self.by_device.values()
    }

    pub fn has_shared(&self) -> bool {
        !self.by_host.is_empty()
    }

    /// Each buffer that some of these extents lie in, with those extents.
    pub fn among<'a>(
        &'a self,
        extents: &'a [Range<u64>],
    ) -> impl Iterator<Item = (&'a Buffer, &'a [Range<u64>])> {
        let base = |range: &Range<u64>| sim::Machine::base_of(range.start);
        let groups = extents.chunk_by(move |a, b| base(a) == base(b));
        groups.filter_map(move |group| Some((self.by_device.get(&base(&group[0]))?, group)))
    }
}

/// The variable that a line such as `cudaMalloc((void**)&d_x, n)` allocates for.
pub(crate) fn name_in(line: &str) -> Option<&str> {
    if let Some((_, vector)) = line.split_once("device_vector<") {
        let declared = vector.split_once("> ")?.1;
        let commas = declared.split(['(', ')']).step_by(2).any(|outside| outside.contains(','));
        let name = declared.split(['(', ' ', '=', '{']).next()?;
        return Some(name).filter(|name| !name.is_empty() && !commas);
    }
    let calls = ["cudaMalloc", "cudaHostAlloc", "cudaHostRegister"];
    let mut starts = calls.iter().flat_map(|call| line.match_indices(call)).map(|(at, _)| at);
    let start = starts.next().filter(|_| starts.next().is_none())?;
    let argument = line[start..].split_once('(')?.1.split(',').next()?.trim_end_matches([')', ' ']);
    let name = argument.rsplit(['&', '(', ')', ' ', '*']).next()?;
    name.starts_with(|it: char| it.is_alphabetic() || it == '_').then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_taken_only_where_the_line_is_plain() {
        for (line, name) in [
            ("CHECK(cudaMalloc((void **)&d_a, n));", Some("d_a")),
            ("cudaMallocHost(reinterpret_cast<void**>(&h.x), n);", Some("h.x")),
            ("cudaMalloc(&rows[i], n);", Some("rows[i]")),
            ("cudaMalloc(&a, n); cudaMalloc(&b, n);", None),
            ("thrust::device_vector<pair<int, int>> v(n, 0);", Some("v")),
            ("thrust::device_vector<int> v(n), w(n);", None),
            ("thrust::sort(v.begin(), v.end());", None),
        ] {
            assert_eq!(name_in(line), name, "{line}");
        }
    }
}
