//! A loaded library's imports. Each call to another library goes through a slot that the dynamic
//! linker fills, so writing the slot redirects that library's calls, and nobody else's.

use libloading::os::unix;
use plt_rs::{DynamicLibrary, ProgramHeader};
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

pub struct Library {
    name: &'static str,
    tables: DynamicLibrary<'static>,
    /// Never closed, so that its slots and functions last.
    handle: ManuallyDrop<unix::Library>,
}

/// A function of type `F` that a library imports.
pub struct Import<F> {
    /// Where the dynamic linker sends its calls.
    pub original: F,
    slot: &'static AtomicUsize,
    /// The linker makes some slots read-only once it has filled them.
    is_protected: bool,
}

impl Library {
    /// The library with this file name, which the process has already loaded.
    pub fn loaded(name: &'static str) -> Result<Self, String> {
        let mut modules = plt_rs::collect_modules().into_iter();
        let module = modules.find(|module| Path::new(module.name()).ends_with(name));
        let module = module.ok_or_else(|| format!("{name} is not loaded"))?;
        // SAFETY: it is loaded already, so none of its code runs.
        let handle = unsafe {
            unix::Library::open(Some(module.name()), libc::RTLD_LAZY | libc::RTLD_NOLOAD)
        };
        let handle = ManuallyDrop::new(handle.map_err(|error| error.to_string())?);
        let tables = DynamicLibrary::initialize(module).map_err(|error| error.to_string())?;
        Ok(Self { name, tables, handle })
    }

    /// A function that it, or a library that it needs, defines.
    ///
    /// # Safety
    /// `F` is that function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise.
        let symbol = unsafe { self.handle.get::<F>(name.as_bytes()) };
        symbol.map(|symbol| *symbol).map_err(|error| error.to_string())
    }

    /// # Safety
    /// `F` is the type of the function called `name`.
    pub unsafe fn import<F: Copy>(&self, name: &str) -> Result<Import<F>, String> {
        let relocation = self.tables.try_find_function(name);
        let relocation =
            relocation.ok_or_else(|| format!("{} does not import {name}", self.name))?;
        let address = self.tables.base_addr() + relocation.r_offset as usize;
        // SAFETY: a slot is an aligned word of the library, which only ever changes whole.
        let slot = unsafe { AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(address)) };
        let target = slot.load(Ordering::Acquire);
        let original = if self.segments(libc::PT_LOAD).any(|own| own.contains(&target)) {
            // Not yet bound: it leads to a stub, which would fill the slot in again.
            // SAFETY: the caller's promise.
            unsafe { self.function(name) }?
        } else {
            // SAFETY: the caller's promise.
            unsafe { std::mem::transmute_copy(&target) }
        };
        let protects = |part: Range<usize>| (page(part.start)..page(part.end)).contains(&address);
        Ok(Import { original, slot, is_protected: self.segments(libc::PT_GNU_RELRO).any(protects) })
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        let place = |header: ProgramHeader<'_>| {
            let start = self.tables.base_addr() + header.virtual_addr();
            start..start + header.memory_size()
        };
        let headers = self.tables.library().program_headers();
        headers.filter(move |header| header.header_type() == kind).map(place)
    }
}

impl<F: Copy> Import<F> {
    /// Sends the library's calls to `replacement`, or with `None` to the original. Other threads
    /// may be making such calls meanwhile.
    pub fn redirect(&self, replacement: Option<F>) -> Result<(), String> {
        // SAFETY: `F` is a function pointer, as `Library::import` demands.
        let target = unsafe { std::mem::transmute_copy(&replacement.unwrap_or(self.original)) };
        self.protect(libc::PROT_READ | libc::PROT_WRITE)?;
        self.slot.store(target, Ordering::Release);
        self.protect(libc::PROT_READ)
    }

    fn protect(&self, access: i32) -> Result<(), String> {
        let start = self.slot.as_ptr().map_addr(page).cast();
        // SAFETY: the page holds only what the linker has filled in, and stays readable.
        if self.is_protected && unsafe { libc::mprotect(start, 1, access) } != 0 {
            return Err(format!("cannot redirect a call: {}", io::Error::last_os_error()));
        }
        Ok(())
    }
}

/// The start of the page that holds `address`.
fn page(address: usize) -> usize {
    // SAFETY: this only reads a setting.
    address - address % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize
}
