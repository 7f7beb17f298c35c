//! The simulator's end of its link to the program. `c/link.c` is the other.

use std::ffi::CStr;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use bytemuck::{Pod, Zeroable};
use cuda::code::INVALID_VALUE;

use crate::stop::Result;

/// One call of the program's.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Request {
    name: [u8; 96],
    pub thread: u64,
    pub words: [u64; 10],
    /// For each of the first words, the room in the block from `malloc` that starts there, or 0.
    pub rooms: [u64; 3],
    /// The calls that led to it, as addresses in the program's file.
    pub frames: [u64; 32],
}

impl Request {
    pub fn name(&self) -> &str {
        CStr::from_bytes_until_nul(&self.name).map_or("", |name| name.to_str().unwrap_or(""))
    }
}

/// What the program is told to do. The first two and the last end its call.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    Return,
    Again,
    SystemCall,
    Print,
    CallBack,
    Exit,
}

/// The program's process.
pub(crate) struct Link {
    pub child: Child,
    channel: UnixStream,
}

impl Link {
    /// Starts a program with `library` loaded ahead of all others.
    pub fn start(command: &mut Command, library: &Path) -> io::Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        let (descriptor, mut preload) = (theirs.as_raw_fd(), library.as_os_str().to_owned());
        if let Some(others) = std::env::var_os("LD_PRELOAD") {
            preload.extend([":".as_ref(), &*others]);
        }
        command.env("LD_PRELOAD", preload).env("WARPLINE_CHANNEL", descriptor.to_string());
        // SAFETY: `fcntl` is async-signal-safe, and the descriptor is open until after the spawn.
        unsafe {
            command.pre_exec(move || match libc::fcntl(descriptor, libc::F_SETFD, 0) {
                -1 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            })
        };
        Ok(Self { child: command.spawn()?, channel })
    }

    /// The next call, unless the program has ended.
    pub fn next(&self) -> Option<Request> {
        let mut request = Request::zeroed();
        (&self.channel).read_exact(bytemuck::bytes_of_mut(&mut request)).ok().map(|()| request)
    }

    pub fn order(&self, order: Order, words: &[u64]) -> io::Result<()> {
        let mut command = [order as u64, 0, 0, 0, 0, 0, 0, 0];
        command[1..=words.len()].copy_from_slice(words);
        (&self.channel).write_all(bytemuck::bytes_of(&command))
    }

    /// Has the program write `text` to its standard output, behind what it has buffered there.
    pub fn print(&self, text: &str) -> io::Result<()> {
        self.order(Order::Print, &[text.len() as u64])?;
        (&self.channel).write_all(text.as_bytes())
    }

    /// Whether the system call succeeded.
    fn system_call(
        &self,
        number: libc::c_long,
        pages: &Range<u64>,
        rest: &[i32],
    ) -> io::Result<bool> {
        let start = [number as u64, pages.start, pages.end - pages.start];
        let words: Vec<_> = start.into_iter().chain(rest.iter().map(|&it| it as u64)).collect();
        self.order(Order::SystemCall, &words)?;
        let mut result = [0; 8];
        (&self.channel).read_exact(&mut result)?;
        Ok(i64::from_ne_bytes(result) != -1)
    }

    /// Gives the program new pages of zeros, if it has room for them there.
    pub fn map(&self, pages: &Range<u64>) -> io::Result<bool> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        self.system_call(libc::SYS_mmap, pages, &[libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0])
    }

    pub fn unmap(&self, pages: &Range<u64>) -> io::Result<()> {
        self.system_call(libc::SYS_munmap, pages, &[]).map(drop)
    }

    pub fn protect(&self, pages: &Range<u64>, protection: i32) -> io::Result<()> {
        self.system_call(libc::SYS_mprotect, pages, &[protection]).map(drop)
    }

    /// Reads the program's memory. A bad address is `cudaErrorInvalidValue`.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result {
        // SAFETY: this writes only to `bytes`.
        unsafe { self.transfer(libc::process_vm_readv, address, bytes.as_mut_ptr(), bytes.len()) }
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result {
        let start = bytes.as_ptr().cast_mut();
        // SAFETY: this only reads `bytes`.
        unsafe { self.transfer(libc::process_vm_writev, address, start, bytes.len()) }
    }

    pub fn get<T: Pod>(&self, address: u64) -> Result<T> {
        let mut value = T::zeroed();
        self.read(address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    pub fn put<T: Pod>(&self, address: u64, value: T) -> Result {
        self.write(address, bytemuck::bytes_of(&value))
    }

    pub fn string(&self, mut address: u64) -> Result<String> {
        let mut bytes = Vec::new();
        loop {
            // Aligned pieces never reach into the next page, which may not exist.
            let mut piece = vec![0; 256 - address as usize % 256];
            self.read(address, &mut piece)?;
            bytes.extend(piece.iter().take_while(|&&byte| byte != 0));
            if piece.contains(&0) {
                return Ok(String::from_utf8_lossy(&bytes).into_owned());
            }
            address += piece.len() as u64;
        }
    }

    /// # Safety
    /// `function` may use the `length` bytes at `ours`.
    unsafe fn transfer(
        &self,
        function: Transfer,
        theirs: u64,
        ours: *mut u8,
        length: usize,
    ) -> Result {
        let mut done = 0;
        while done < length {
            let [ours, theirs] = [ours, theirs as *mut u8].map(|start| libc::iovec {
                iov_base: start.wrapping_add(done).cast(),
                iov_len: length - done,
            });
            // SAFETY: the caller's promise; the kernel checks the other process's range.
            match unsafe { function(self.child.id() as i32, &ours, 1, &theirs, 1, 0) } {
                moved @ 1.. => done += moved as usize,
                _ => {
                    let error = io::Error::last_os_error();
                    let is_bad_address = error.raw_os_error() == Some(libc::EFAULT);
                    return Err(if is_bad_address { INVALID_VALUE.into() } else { error.into() });
                }
            }
        }
        Ok(())
    }
}

type Transfer = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> isize;

pub(crate) fn page_bytes() -> u64 {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}
