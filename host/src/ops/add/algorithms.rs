//! The rungs of `c = a + b`, and their launches.

use crate::Result;
use crate::launch::{FLOAT, Hardware, Launch, Needs, pieces, pointer};
use crate::ops::{Op, Problem, Request, Rung};
use kernels::{add::wide, view::Vector};

/// Thread indices are `u32`, so a longer vector takes several launches.
const MAX_LEN: u64 = 1 << 30;
/// The most threads that a multiprocessor holds.
const RESIDENT_THREADS: u32 = 2048;

/// `c = a + b` over `len` floats.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Add {
    pub a: u64,
    pub b: u64,
    pub c: u64,
    pub len: u64,
}

/// `entry(a, b, c)` on three `Vector`s, with blocks of any size.
struct Algorithm {
    rung: Rung,
    entry: &'static str,
    block: u32,
    cover: Cover,
}

/// The last is the fastest.
static ALGORITHMS: [Algorithm; 3] = [
    Algorithm {
        rung: rung("add-element", "One element a thread", "kernels/src/add/element.rs"),
        entry: "add_element",
        block: 256,
        cover: Cover::Elements,
    },
    Algorithm {
        rung: rung(
            "add-grid-stride",
            "A grid sized for the GPU, stepping through the data",
            "kernels/src/add/grid_stride.rs",
        ),
        entry: "add_grid_stride",
        block: 256,
        cover: Cover::Gpu,
    },
    Algorithm {
        rung: rung("add-wide", "16 bytes a thread, at any alignment", "kernels/src/add/wide.rs"),
        entry: "add_wide",
        block: 1024,
        cover: Cover::Groups(wide::WIDTH),
    },
];

/// What the grid must cover.
#[derive(Clone, Copy, Debug)]
enum Cover {
    /// A thread for each element.
    Elements,
    /// A thread for each aligned group of so many elements.
    Groups(usize),
    /// The multiprocessors: the kernel loops.
    Gpu,
}

const fn rung(name: &'static str, teaches: &'static str, source: &'static str) -> Rung {
    let needs = Needs::AnyGpu;
    Rung { name, op: Op::Add, teaches, source, needs, is_ordered: true, is_resizable: true }
}

pub(crate) fn rungs() -> impl Iterator<Item = &'static Rung> {
    ALGORITHMS.iter().map(|algorithm| &algorithm.rung)
}

impl Problem for Add {
    type Plan = (&'static str, Vec<Launch>);

    fn plan(&self, request: &Request, hardware: &Hardware) -> Result<Self::Plan> {
        let [.., fastest] = &ALGORITHMS;
        let kernel = request.kernel.unwrap_or(&fastest.rung);
        request.admit(kernel, Op::Add, hardware)?;
        let named = ALGORITHMS.iter().find(|algorithm| algorithm.rung.name == kernel.name);
        let &Algorithm { entry, block, cover, .. } = named.unwrap_or(fastest);
        let block = request.block.map_or(block, |[x, _]| x);
        let launches = pieces(self.len, MAX_LEN).map(|(start, len)| {
            let [a, b, c] = [self.a, self.b, self.c].map(|address| address + start * FLOAT);
            let threads = match cover {
                Cover::Elements => len,
                Cover::Groups(width) => {
                    (len + wide::lead(c as usize) as u64).div_ceil(width as u64)
                }
                Cover::Gpu => len.min((hardware.multiprocessors * RESIDENT_THREADS).into()),
            };
            launch(entry, &Add { a, b, c, len }, threads, block)
        });
        Ok((kernel.name, launches.collect()))
    }
}

/// The tour's `add-element`, whose first `speakers` threads print what they did.
#[cfg(feature = "cli")]
pub(crate) fn traced(add: &Add, block: u32, speakers: u32) -> Launch {
    launch("add_traced", add, add.len, block).arg(speakers)
}

fn launch(entry: &'static str, add: &Add, threads: u64, block: u32) -> Launch {
    let vector = |address| Vector { first: pointer(address), len: add.len as usize };
    Launch::new(entry, [threads.div_ceil(block.into()) as u32, 1, 1], [block, 1, 1])
        .arg(vector(add.a))
        .arg(vector(add.b))
        .arg(vector(add.c))
}
