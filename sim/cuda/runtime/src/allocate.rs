//! Allocating and freeing memory of every kind.

use std::rc::Rc;

use cuda::code::{ALREADY_REGISTERED, INVALID_VALUE, NOT_REGISTERED, OUT_OF_MEMORY};
use cuda::{Handle, Holder};
use explain::program::{Step, Storage};
use explain::words::grouped;
use sim::Footprint;

use crate::buffers::{Buffer, name_in};
use crate::link::page_bytes;
use crate::state::{CONTEXT, Device, POOL, Runtime};
use crate::stop::{Result, Stop, require};
use crate::work::{Action, Origin};

/// More than any GPU has.
const IMPOSSIBLE_BYTES: u64 = 200 << 30;
const PITCH_BYTES: u64 = 512;

impl Runtime<'_> {
    /// What the calling line calls its allocation.
    fn allocation_name(&mut self) -> String {
        let line = self.caller.site.0.as_ref().and_then(|place| self.report.line(place));
        let earlier = self.device.buffers.all().filter(|it| it.storage != Storage::Variable);
        let numbered = || format!("allocation {}", earlier.count() + 1);
        line.as_deref().and_then(name_in).map_or_else(numbered, str::to_owned)
    }

    /// Takes memory in the simulator. What only the simulator lacks must not pass for a GPU's error.
    fn take(&mut self, name: &str, bytes: u64, holder: Holder) -> Result<u64> {
        require(bytes < IMPOSSIBLE_BYTES, OUT_OF_MEMORY)?;
        self.device.memory.allocate(name, bytes, holder, 0).map_err(|_| {
            // The simulator's buffers lie 64 GiB apart.
            let doubt = if bytes >> 35 == 0 {
                ""
            } else {
                ". Does a range start in one allocation and end in another?"
            };
            let (bytes, most) = (grouped(bytes), self.device.memory.capacity >> 30);
            Stop::Refused(format!(
                "there is no room for {bytes} bytes; the simulator holds {most} GiB{doubt}"
            ))
        })
    }

    /// Enters memory in the books. With `host`, the program can use it at that address.
    pub fn adopt(
        &mut self,
        name: String,
        storage: Storage,
        device: u64,
        bytes: u64,
        host: Option<u64>,
    ) -> Result {
        let buffer = Buffer {
            number: self.report.add_buffer(&name, storage, bytes),
            name,
            storage,
            device,
            bytes,
            host,
            allocated: self.caller.site.clone(),
            freed: None,
            filled: None,
            short_copy: None,
            was_copied_back: false,
        };
        if let Some((host, reach)) = host.zip(buffer.reach()) {
            self.device.memory.machine.share(device, host, reach)?;
        }
        self.device.buffers.insert(buffer);
        Ok(())
    }

    /// New pages in the program.
    pub fn map(&mut self, bytes: u64) -> Result<u64> {
        let pages = self.device.buffers.reserve(bytes);
        require(self.link.map(&pages)?, OUT_OF_MEMORY).map(|()| pages.start)
    }

    /// Returns the pointer that the program gets.
    pub fn allocate(&mut self, storage: Storage, bytes: u64) -> Result<u64> {
        self.refuse_strict_capture()?;
        let name = self.allocation_name();
        self.allocate_named(name, storage, bytes)
    }

    pub fn allocate_named(&mut self, name: String, storage: Storage, bytes: u64) -> Result<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        let device = self.take(&name, bytes, Holder::Context(CONTEXT))?;
        let host = (storage != Storage::Device).then(|| self.map(bytes)).transpose()?;
        let what = format!("the allocation of `{name}`");
        self.adopt(name, storage, device, bytes, host)?;
        self.log_about(Step::Allocate, &what, device);
        Ok(host.unwrap_or(device))
    }

    /// Returns the pointer and the pitch.
    pub fn allocate_pitched(&mut self, width: u64, height: u64) -> Result<[u64; 2]> {
        let pitch = width.checked_next_multiple_of(PITCH_BYTES).ok_or(OUT_OF_MEMORY)?;
        Ok([self.allocate(Storage::Device, pitch.saturating_mul(height))?, pitch])
    }

    pub fn allocate_in_order(&mut self, bytes: u64, stream: Handle) -> Result<u64> {
        self.stream(stream)?;
        if bytes == 0 {
            return Ok(0);
        }
        let name = self.allocation_name();
        let (device, what) =
            (self.take(&name, bytes, Holder::Pool(POOL))?, format!("the allocation of `{name}`"));
        self.adopt(name, Storage::Device, device, bytes, None)?;
        self.enqueue(stream, Step::Allocate, what, Action::Allocate(device)).map(|_| device)
    }

    /// To allocate or free in a stream's order is to write the whole buffer, as far as races go.
    pub fn claim(&mut self, address: u64, origin: &Rc<Origin>) {
        let mut footprint = Footprint::default();
        footprint
            .writes
            .extend(self.device.buffers.of(address).map(|it| address..address + it.bytes));
        self.touch(origin, footprint);
    }

    pub fn register(&mut self, pointer: u64, bytes: u64) -> Result {
        let end = pointer.checked_add(bytes).filter(|_| bytes > 0).ok_or(INVALID_VALUE)?;
        let is_known = |pointer| self.device.buffers.of(pointer).is_some();
        require(!is_known(pointer) && !is_known(end - 1), ALREADY_REGISTERED)?;
        [pointer, end - 1].into_iter().try_for_each(|it| self.link.get::<u8>(it).map(drop))?;
        // Addresses in the simulator must be aligned as the host's are.
        let (host, name) = (pointer & !15, self.allocation_name());
        let device = self.take(&name, end - host, Holder::Context(CONTEXT))?;
        let what = format!("the registration of `{name}`");
        self.adopt(name, Storage::Registered, device, end - host, Some(host))?;
        self.log_about(Step::Allocate, &what, device);
        Ok(())
    }

    pub fn unregister(&mut self, pointer: u64) -> Result {
        let is_it =
            |it: &&Buffer| it.storage == Storage::Registered && it.host == Some(pointer & !15);
        let device = self.device.buffers.of(pointer).filter(is_it).ok_or(NOT_REGISTERED)?.device;
        self.retire(device)?;
        self.device.buffers.unregister(pointer & !15);
        self.device.memory.machine.unshare(pointer & !15);
        Ok(())
    }

    /// The buffer that `pointer` starts, if it is live and one of `kinds`.
    fn freeable(&mut self, pointer: u64, kinds: &[Storage]) -> Result<u64> {
        let (kind, why) = match self.device.buffers.of(pointer) {
            None => {
                ("invalid-pointer", format!("it frees {pointer:#x}, which CUDA did not allocate"))
            }
            Some(it) if it.freed.is_some() => {
                ("use-after-free", format!("it frees again; {}", it.history()))
            }
            Some(it) if it.offset(pointer) != 0 => {
                ("invalid-pointer", format!("it frees {}, and not its start", it.describe(pointer)))
            }
            Some(it) if !kinds.contains(&it.storage) => {
                let (name, storage) = (&it.name, it.storage.name());
                (
                    "invalid-pointer",
                    format!("`{name}` is {storage} memory, which this does not free"),
                )
            }
            Some(it) => return Ok(it.device),
        };
        Err(self.misuse(kind, &why, INVALID_VALUE))
    }

    /// The program gives `free` or `delete` an address that may be CUDA's. Fails if it is.
    pub fn free_on_host(&mut self, pointer: u64) -> Result {
        let Some(buffer) = self.device.buffers.of(pointer) else { return Ok(()) };
        let right = if buffer.storage == Storage::Pinned { "cudaFreeHost" } else { "cudaFree" };
        let why = format!("`free` or `delete` gets what needs {right}; {}", buffer.history());
        Err(self.misuse("invalid-pointer", &why, INVALID_VALUE))
    }

    pub fn free(&mut self, pointer: u64, kinds: &[Storage]) -> Result {
        if pointer == 0 {
            return Ok(());
        }
        self.refuse_strict_capture()?;
        self.freeable(pointer, kinds).and_then(|it| self.retire(it))
    }

    /// Frees a buffer. Unless it is a pool's, the host first waits for the whole device.
    fn retire(&mut self, device: u64) -> Result {
        if self.device.memory.allocations.get(&device).is_some_and(|it| it.context().is_some()) {
            self.wait(&self.everything())?;
        }
        let what = self.mark_freed(device);
        self.log_about(Step::Free, &what, device);
        self.release(device)
    }

    pub fn free_in_order(&mut self, pointer: u64, stream: Handle) -> Result {
        if pointer == 0 {
            return Ok(());
        }
        self.stream(stream)?;
        let device = self.freeable(pointer, &[Storage::Device])?;
        let what = self.mark_freed(device);
        self.enqueue(stream, Step::Free, what, Action::Free(device)).map(drop)
    }

    /// Returns what to call the operation.
    fn mark_freed(&mut self, device: u64) -> String {
        let Some(buffer) = self.device.buffers.of_mut(device) else { return String::new() };
        buffer.freed = Some(self.caller.site.clone());
        format!("the freeing of `{}`", buffer.name)
    }

    pub fn release_in_order(&mut self, device: u64, origin: &Rc<Origin>) -> Result {
        self.claim(device, origin);
        self.release(device)
    }

    fn release(&mut self, device: u64) -> Result {
        self.unmap(device)?;
        Ok(self.device.memory.free(device)?)
    }

    fn unmap(&self, device: u64) -> Result {
        let ours = self.device.buffers.of(device).filter(|it| it.storage != Storage::Registered);
        let pages = ours
            .and_then(|it| Some(it.host?..(it.host? + it.bytes).next_multiple_of(page_bytes())));
        Ok(pages.map_or(Ok(()), |pages| self.link.unmap(&pages))?)
    }

    pub fn reset(&mut self) -> Result {
        let everything = self.everything();
        self.block_on(&everything)?;
        self.catch_up(&everything)?;
        self.warn_of_short_copies();
        let live = self.device.buffers.all().filter(|it| it.freed.is_none());
        let (addresses, numbers): (Vec<_>, _) = live.map(|it| (it.device, it.number)).unzip();
        addresses.into_iter().try_for_each(|it| self.unmap(it))?;
        let operation = self.log(Step::Free, "the reset of the device", None);
        self.report.set_buffers(operation, Vec::new(), numbers);
        self.device = Device::new();
        self.threads.values_mut().for_each(|thread| (thread.stream, thread.last_error) = (None, 0));
        // The host may use its managed variables at any time.
        let managed = self.variables.values().filter(|it| it.is_managed).map(|it| it.module);
        Vec::from_iter(managed).into_iter().try_for_each(|module| self.load(module).map(drop))
    }

    /// The start of `cudaPointerAttributes`: the type and the device, and the two pointers.
    pub fn pointer_attributes(&self, pointer: u64) -> [u64; 3] {
        const NO_DEVICE: u64 = (-2_i32 as u64) << 32;
        let is_live = |it: &&Buffer| it.freed.is_none() && (it.offset(pointer) as u64) < it.bytes;
        match self.device.buffers.of(pointer).filter(is_live).map(|it| (it.storage, it.host)) {
            None => [NO_DEVICE, 0, pointer],
            Some((Storage::Pinned | Storage::Registered, _)) => [1, pointer, pointer],
            Some((_, None)) => [2, pointer, 0],
            Some((_, Some(_))) => [3, pointer, pointer],
        }
    }
}
