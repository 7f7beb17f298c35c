//! The line of the user's source that made a call.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use addr2line::Loader;
use explain::Place;

/// Parts of the paths of headers and generated files, whose lines the user did not write.
const LIBRARIES: [&str; 11] = [
    "/usr/include/",
    "/include/c++/",
    "/include/cccl/",
    "/include/thrust/",
    "/include/cub/",
    "/include/crt/",
    "/cuda_runtime.h",
    "/channel_descriptor.h",
    ".stub.c",
    "/tmp/tmpxft",
    "/warpline-build-",
];

/// Where a call was made, if the program has line information.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Site(pub Option<Place>);

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Some(place) => place.fmt(f),
            None => f.write_str("an unknown line"),
        }
    }
}

pub(crate) fn is_library(file: &str) -> bool {
    LIBRARIES.iter().any(|part| file.contains(part))
}

pub(crate) struct Lines {
    loader: Option<Loader>,
    known: HashMap<[u64; 32], (Site, bool)>,
}

impl Lines {
    pub fn of(program: &Path) -> Self {
        Self { loader: Loader::new(program).ok(), known: HashMap::new() }
    }

    /// The site of a call, and whether it came through the stub of a launch with `<<< >>>`.
    pub fn site(&mut self, frames: &[u64; 32]) -> (Site, bool) {
        let find = || {
            let Some(loader) = &self.loader else { return Default::default() };
            let is_in_stub =
                frames.iter().take(5).filter_map(|&it| loader.find_symbol(it)).any(is_stub);
            (Site(innermost(loader, frames)), is_in_stub)
        };
        self.known.entry(*frames).or_insert_with(find).clone()
    }
}

fn is_stub(function: &str) -> bool {
    function.contains("__device_stub")
}

fn innermost(loader: &Loader, addresses: &[u64]) -> Option<Place> {
    let mut follows_stub = false;
    for &address in addresses.iter().take_while(|&&address| address != 0) {
        let Ok(mut frames) = loader.find_frames(address) else { continue };
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let is_stub = name.is_some_and(|name| is_stub(&name));
            // A launch passes through nvcc's stub, and a function that has the kernel's own line.
            if std::mem::replace(&mut follows_stub, is_stub) || is_stub {
                continue;
            }
            let place = frame.location.and_then(|it| it.file.zip(it.line));
            if let Some((file, line)) = place.filter(|(file, _)| !is_library(file)) {
                return Some(Place::new(file, line));
            }
        }
    }
    None
}
