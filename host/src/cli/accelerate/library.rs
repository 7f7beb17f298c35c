//! The library to preload is a copy of the file that is running now, since that is all that cargo or
//! a wheel installs. The program is linked so that it is a library too: see `build/preloadable.rs`.
//! Python's module lacks only an interpreter, which the stand-in never calls, so the copy does without.

use std::env;
use std::error::Error;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::NativeEndian;
use object::elf::{self, FileHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym};

use crate::cli::failure::{Failure, Result};
use crate::cublas::preloaded::{LIBRARY, own_file};

/// The path of an up-to-date copy, in the user's cache.
pub(super) fn provide() -> Result<PathBuf> {
    let source = source()
        .map_err(|cause| Failure::Failed(format!("cannot preload this program: {cause}")))?;
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache"))).unwrap_or_default();
    // One copy for each installation.
    let name = BuildHasherDefault::<DefaultHasher>::new().hash_one(&source);
    let library = cache.join(format!("warpline/{name:016x}/{LIBRARY}"));
    let failed = |cause: &dyn std::fmt::Display| {
        Failure::Failed(format!(
            "cannot keep the library to preload at {library:?}: {cause}; set XDG_CACHE_HOME to another folder"
        ))
    };
    if !library.is_absolute()
        || library.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte))
    {
        return Err(failed(&"LD_PRELOAD needs a full path with no space, colon or dollar sign"));
    }
    refresh(&source, &library).map_err(|error| failed(&error))?;
    Ok(library)
}

fn source() -> io::Result<PathBuf> {
    let (name, base) = own_file().ok_or(io::Error::other("it is linked statically"))?;
    // The program's headers lie in its first page, and the name that it is known by is only argv[0].
    // SAFETY: this reads a number that the kernel gave.
    let programs_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
    if programs_headers & !0xfff != base.addr() {
        fs::canonicalize(OsStr::from_bytes(name.to_bytes()))
    } else if cfg!(program_is_preloadable) {
        env::current_exe()
    } else {
        Err(io::Error::other("install it again with CARGO_PROFILE_RELEASE_LTO=off"))
    }
}

/// A copy has its source's date. It is replaced whole, since programs may be running with it.
fn refresh(source: &Path, library: &Path) -> std::result::Result<(), Box<dyn Error>> {
    let stamp = |path| fs::metadata(path).and_then(|file| Ok((file.modified()?, file.len())));
    let (date, len) = stamp(source)?;
    if stamp(library).is_ok_and(|stamp| stamp == (date, len)) {
        return Ok(());
    }
    let mut bytes = fs::read(source)?;
    weaken_pythons_symbols(&mut bytes)?;
    let folder = library.parent().expect("it is in a folder");
    fs::create_dir_all(folder)?;
    let mut copy = tempfile::NamedTempFile::new_in(folder)?;
    copy.write_all(&bytes)?;
    File::set_modified(copy.as_file(), date)?;
    copy.persist(library)?;
    Ok(())
}

/// The dynamic linker lets a weak symbol be missing.
fn weaken_pythons_symbols(bytes: &mut [u8]) -> object::Result<()> {
    let (data, endian) = (&*bytes, NativeEndian);
    let sections = FileHeader64::<NativeEndian>::parse(data)?.sections(endian, data)?;
    let table = sections.symbols(endian, data, elf::SHT_DYNSYM)?;
    let start = sections.section(table.section())?.sh_offset(endian) as usize;
    let mut edits = Vec::new();
    for (index, symbol) in table.iter().enumerate() {
        let name = table.symbol_name(endian, symbol)?;
        if symbol.is_undefined(endian) && (name.starts_with(b"Py") || name.starts_with(b"_Py")) {
            let place = start
                + index * size_of_val(symbol)
                + std::mem::offset_of!(Sym64<NativeEndian>, st_info);
            edits.push((place, elf::STB_WEAK << 4 | symbol.st_type()));
        }
    }
    edits.into_iter().for_each(|(place, info)| bytes[place] = info);
    Ok(())
}
