//! The storage of a buffer. A large one costs only the pages that are written.

use std::ops::{Deref, DerefMut};

/// The least that is worth mapping.
#[cfg(target_os = "linux")]
const LARGE_BYTES: usize = 64 << 20;

pub(crate) enum Bytes {
    Plain(Vec<u8>),
    #[cfg(target_os = "linux")]
    Tiled(tiled::Tiled),
}

impl Default for Bytes {
    fn default() -> Self {
        Self::Plain(Vec::new())
    }
}

impl Bytes {
    /// `size` bytes that repeat `element`, whose length is a power of two and at most 8. `None` if
    /// the host has no room.
    pub fn repeating(element: &[u8], size: usize) -> Option<Self> {
        #[cfg(target_os = "linux")]
        if size >= LARGE_BYTES {
            return tiled::Tiled::new(element, size).map(Self::Tiled);
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).ok()?;
        bytes.extend(&element[..size.min(element.len())]);
        while bytes.len() < size {
            bytes.extend_from_within(..bytes.len().min(size - bytes.len()));
        }
        Some(Self::Plain(bytes))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Plain(bytes) => bytes,
            #[cfg(target_os = "linux")]
            // SAFETY: the mapping is this value's own, and lasts as long.
            Self::Tiled(tiled) => unsafe { &*tiled.0 },
        }
    }
}

impl DerefMut for Bytes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Plain(bytes) => bytes,
            #[cfg(target_os = "linux")]
            // SAFETY: as above.
            Self::Tiled(tiled) => unsafe { &mut *tiled.0 },
        }
    }
}

#[cfg(target_os = "linux")]
mod tiled {
    use std::fs::File;
    use std::io::Write;
    use std::os::fd::{AsRawFd, FromRawFd};

    use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, mmap};

    const TILE_BYTES: usize = 2 << 20;

    /// One tile of a pattern, mapped again and again. A write gives its page a copy of its own.
    pub(crate) struct Tiled(pub(super) *mut [u8]);

    // SAFETY: it owns its memory, as a `Vec` does.
    unsafe impl Send for Tiled {}
    // SAFETY: the same.
    unsafe impl Sync for Tiled {}

    impl Tiled {
        pub fn new(element: &[u8], size: usize) -> Option<Self> {
            let (flags, access) = (MAP_PRIVATE | MAP_NORESERVE, libc::PROT_READ | libc::PROT_WRITE);
            // SAFETY: the descriptor is new, and each fixed mapping lies within the first one.
            unsafe {
                let descriptor = libc::memfd_create(c"tile".as_ptr(), libc::MFD_CLOEXEC);
                let mut tile = (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?;
                tile.write_all(&element.repeat(TILE_BYTES / element.len())).ok()?;
                let start = mmap(std::ptr::null_mut(), size, access, flags | MAP_ANONYMOUS, -1, 0);
                let bytes = std::ptr::slice_from_raw_parts_mut(start.cast(), size);
                let whole = (start != MAP_FAILED).then(|| Self(bytes))?;
                let lay = |at: usize| {
                    let length = TILE_BYTES.min(size - at);
                    mmap(start.add(at), length, access, flags | MAP_FIXED, tile.as_raw_fd(), 0)
                };
                (0..size).step_by(TILE_BYTES).all(|at| lay(at) != MAP_FAILED).then_some(whole)
            }
        }
    }

    impl Drop for Tiled {
        fn drop(&mut self) {
            // SAFETY: nothing borrows the mapping any more.
            unsafe { libc::munmap(self.0.cast(), self.0.len()) };
        }
    }
}
