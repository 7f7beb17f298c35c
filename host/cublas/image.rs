//! The program and the libraries that are loaded, read where they lie in memory.
//!
//! Nothing here asks the dynamic linker to open or look up anything, which could run a library's
//! constructors before their turn.

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym};
use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Tags of the dynamic section, from elf.h.
mod tag {
    pub const NEEDED: usize = 1;
    pub const PLTRELSZ: usize = 2;
    pub const STRTAB: usize = 5;
    pub const SYMTAB: usize = 6;
    pub const RELA: usize = 7;
    pub const RELASZ: usize = 8;
    pub const SONAME: usize = 14;
    pub const JMPREL: usize = 23;
    pub const GNU_HASH: usize = 0x6fff_fef5;
    pub const RELACOUNT: usize = 0x6fff_fff9;
}

/// The relocations that fill a slot with a function's address: `GLOB_DAT` and `JUMP_SLOT`.
const SLOT_KINDS: [u32; 2] = if cfg!(target_arch = "aarch64") { [1025, 1026] } else { [6, 7] };

pub struct Image<'a> {
    base: usize,
    path: &'a CStr,
    headers: &'a [Elf64_Phdr],
    /// Tags and their values.
    dynamic: &'a [[usize; 2]],
}

/// How many images the process has ever loaded.
pub fn loads() -> u64 {
    let mut loads = 0;
    iterate(&mut |info| {
        loads = info.dlpi_adds;
        false
    });
    loads
}

/// Calls `work` with all of them, the oldest first. Meanwhile no other thread is in here, and none
/// adds or removes an image. So `work` must not call the dynamic linker.
pub fn with_images<T>(mut work: impl FnMut(&[Image<'_>]) -> T) -> T {
    let mut result = None;
    // The outer call holds the linker's lock on its list.
    iterate(&mut |_| {
        let mut images = Vec::new();
        iterate(&mut |info| {
            // SAFETY: the lock keeps it loaded.
            images.push(unsafe { Image::new(info) });
            true
        });
        result = Some(work(&images));
        false
    });
    result.expect("the program itself is loaded")
}

/// Visits each image until `visit` returns false.
fn iterate(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    unsafe extern "C" fn step(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the linker passes its record, and the closure that it was given.
        unsafe { (!(*visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>())(&*info)).into() }
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()) };
}

impl<'a> Image<'a> {
    /// # Safety
    /// The image stays loaded for `'a`.
    unsafe fn new(info: &libc::dl_phdr_info) -> Self {
        // SAFETY: the caller's promise. The linker has mapped all that the headers describe.
        unsafe {
            let headers = std::slice::from_raw_parts(info.dlpi_phdr.cast(), info.dlpi_phnum.into());
            let (base, path) = (info.dlpi_addr as usize, CStr::from_ptr(info.dlpi_name));
            let image = Self { base, path, headers, dynamic: &[] };
            let section = image.segments(libc::PT_DYNAMIC).next();
            let all = section.map_or(&[][..], |(at, _)| slice::<[usize; 2]>(at.start, at.len()));
            Self { dynamic: all.split(|[tag, _]| *tag == 0).next().unwrap_or(all), ..image }
        }
    }

    pub fn base(&self) -> usize {
        self.base
    }

    /// The name that others ask for it by.
    pub fn name(&self) -> &'a [u8] {
        let file = || self.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        self.value(tag::SONAME).map_or_else(file, |offset| self.text(offset))
    }

    pub fn needs(&self, other: &Image<'_>) -> bool {
        let mut needed = self.dynamic.iter().filter(|[tag, _]| *tag == tag::NEEDED);
        needed.any(|&[_, name]| self.text(name) == other.name())
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD).any(|(span, _)| span.contains(&address))
    }

    /// The name of each function that it calls through a slot, and the slot.
    pub fn imports(&self) -> impl Iterator<Item = (&'a [u8], Word<'_>)> {
        let relocations = |table, bytes| match (self.table(table), self.value(bytes)) {
            // SAFETY: the dynamic section says that the table is there.
            (Some(table), Some(bytes)) => unsafe { slice::<Elf64_Rela>(table, bytes) },
            _ => &[],
        };
        // Those that name no symbol come first, and may be millions.
        let unnamed = self.value(tag::RELACOUNT).unwrap_or(0);
        let all = relocations(tag::RELA, tag::RELASZ).iter().skip(unnamed);
        let all = all.chain(relocations(tag::JMPREL, tag::PLTRELSZ));
        let (symbols, names) = (self.table(tag::SYMTAB), self.table(tag::STRTAB));
        all.filter(|it| SLOT_KINDS.contains(&(it.r_info as u32))).filter_map(move |it| {
            let symbol = symbols? + (it.r_info >> 32) as usize * size_of::<Elf64_Sym>();
            // SAFETY: a relocation's symbol, and its name, are in their tables.
            let name = unsafe { text(names? + read::<Elf64_Sym>(symbol).st_name as usize) };
            Some((name, Word { image: self, address: self.base + it.r_offset as usize, origin: 0 }))
        })
    }

    /// Where it says that each version of its function `name` lies.
    pub fn exports(&self, name: &str) -> Vec<Word<'_>> {
        let (Some(table), Some(symbols)) = (self.table(tag::GNU_HASH), self.table(tag::SYMTAB))
        else {
            return Vec::new();
        };
        let hash = name
            .bytes()
            .fold(5381_u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let mut found = Vec::new();
        // SAFETY: the table is a header, a filter, the first symbol of each bucket, and a word for
        // each symbol from number `first`, which is odd for the last of its bucket.
        unsafe {
            let [count, first, filter_words, _] = read::<[u32; 4]>(table).map(|it| it as usize);
            let buckets = table + 16 + 8 * filter_words;
            let mut index = read::<u32>(buckets + 4 * (hash as usize % count)) as usize;
            while index >= first.max(1) {
                let symbol = symbols + index * size_of::<Elf64_Sym>();
                let Elf64_Sym { st_name, st_shndx, .. } = read(symbol);
                if st_shndx != 0 && self.text(st_name as usize) == name.as_bytes() {
                    let address = symbol + std::mem::offset_of!(Elf64_Sym, st_value);
                    found.push(Word { image: self, address, origin: self.base });
                }
                let is_last = read::<u32>(buckets + 4 * (count + index - first)) % 2 == 1;
                index = if is_last { 0 } else { index + 1 };
            }
        }
        found
    }

    /// The address of its function `name`.
    pub fn export(&self, name: &str) -> Option<usize> {
        self.exports(name).first().map(Word::get)
    }

    /// # Safety
    /// `F` is the type of the function called `name`.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller's promise.
        self.export(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// Each one's addresses and flags.
    fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.headers.iter().filter(move |header| header.p_type == kind).map(|header| {
            let start = self.base.wrapping_add(header.p_vaddr as usize);
            (start..start + header.p_memsz as usize, header.p_flags)
        })
    }

    fn value(&self, wanted: usize) -> Option<usize> {
        self.dynamic.iter().find(|[tag, _]| *tag == wanted).map(|&[_, value]| value)
    }

    /// The linker has added the base to these, unless the section is read-only.
    fn table(&self, tag: usize) -> Option<usize> {
        self.value(tag).map(|at| if self.contains(at) { at } else { self.base.wrapping_add(at) })
    }

    fn text(&self, offset: usize) -> &'a [u8] {
        // SAFETY: the offset is from the image's own tables.
        self.table(tag::STRTAB).map_or(&[], |table| unsafe { text(table + offset) })
    }
}

/// A word of an image that says where a function is.
pub struct Word<'a> {
    image: &'a Image<'a>,
    address: usize,
    /// What it counts from.
    origin: usize,
}

impl Word<'_> {
    pub fn get(&self) -> usize {
        self.origin.wrapping_add(self.atomic().load(Ordering::Acquire))
    }

    /// Other threads may be reading it meanwhile. If the system keeps it read-only, it stays as it is.
    ///
    /// # Safety
    /// `function` can stand in for the one that is there, for as long as the process lives.
    pub unsafe fn set(&self, function: usize) {
        // SAFETY: this only reads a setting.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page = |address: usize| address - address % page_bytes;
        let mut segments = self.image.segments(libc::PT_LOAD);
        let Some((_, flags)) = segments.find(|(span, _)| span.contains(&self.address)) else {
            return;
        };
        let is_sealed = (self.image.segments(libc::PT_GNU_RELRO))
            .any(|(span, _)| (page(span.start)..page(span.end)).contains(&self.address));
        let is_writable = flags & libc::PF_W != 0 && !is_sealed;
        let usual = libc::PROT_READ | if flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 };
        let start = with_exposed_provenance_mut(page(self.address));
        // SAFETY: the page never allows less than it did.
        let protect = |access| is_writable || unsafe { libc::mprotect(start, 1, access) } == 0;
        if protect(usual | libc::PROT_WRITE) {
            self.atomic().store(function.wrapping_sub(self.origin), Ordering::Release);
            protect(usual);
        }
    }

    fn atomic(&self) -> &AtomicUsize {
        // SAFETY: it is an aligned word of a loaded image, which only ever changes whole.
        unsafe { AtomicUsize::from_ptr(with_exposed_provenance_mut(self.address)) }
    }
}

/// # Safety
/// A `T` lies there.
unsafe fn read<T>(address: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { with_exposed_provenance_mut::<T>(address).read() }
}

/// # Safety
/// So many `bytes` of `T`s lie there for `'a`.
unsafe fn slice<'a, T>(address: usize, bytes: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe {
        std::slice::from_raw_parts(with_exposed_provenance_mut(address), bytes / size_of::<T>())
    }
}

/// # Safety
/// A C string lies there for `'a`.
unsafe fn text<'a>(address: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(with_exposed_provenance_mut(address)) }.to_bytes()
}
