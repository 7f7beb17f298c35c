//! The things that can hold a launch back.

use std::fmt;
use std::ops::{Index, IndexMut};

macro_rules! limits {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// What can hold a launch back. Each displays as its [`name`](Self::name).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Limit {
            $($(#[$doc])* $variant,)*
        }

        impl Limit {
            pub(super) const COUNT: usize = [$($name),*].len();
            pub(super) const ALL: [Self; Self::COUNT] = [$(Self::$variant),*];

            /// The name used in text and JSON, such as `shared memory`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

limits! {
    /// The pipe for FP32 and 16-bit arithmetic, and for multiplying integers.
    Fp32 = "FP32 pipe",
    /// The pipe for logic, shifts and comparisons.
    Integer = "integer pipe",
    /// The pipe for FP64.
    Fp64 = "FP64 pipe",
    /// The pipe for reciprocals, roots, exponentials and some conversions.
    SpecialFunctions = "special-function pipe",
    /// The tensor cores.
    Tensor = "tensor pipe",
    /// The schedulers, each of which issues one instruction a cycle.
    Instructions = "instruction issue",
    /// The banks of shared memory, which shuffles use too.
    SharedMemory = "shared memory",
    /// The cache of each multiprocessor.
    L1 = "L1",
    /// The way from one multiprocessor to L2.
    Link = "L2 link",
    /// The cache that all multiprocessors share.
    L2 = "L2",
    /// The GPU's memory.
    Memory = "memory",
    /// Atomics that queue for one place in global memory.
    Atomics = "atomics",
    /// Waits for results, with too few warps to fill them.
    Latency = "latency",
    /// The rate at which the GPU starts blocks.
    BlockStarts = "starting blocks",
    /// What any launch takes.
    Launch = "launch overhead",
}

impl Limit {
    /// Those that each scheduler has a quarter of.
    pub(super) const ARITHMETIC: [Self; 6] = [
        Self::Fp32,
        Self::Integer,
        Self::Fp64,
        Self::SpecialFunctions,
        Self::Tensor,
        Self::Instructions,
    ];
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What one instruction asks of each limit, in cycles of a multiprocessor.
#[derive(Clone, Copy, Default)]
pub(super) struct Work([f32; Limit::Atomics as usize]);

impl Work {
    pub fn times(self, factor: f32) -> Self {
        Self(self.0.map(|it| it * factor))
    }

    #[inline]
    pub fn add_to(&self, sums: &mut [f64; Limit::COUNT], weight: f64) {
        sums.iter_mut().zip(self.0).for_each(|(sum, work)| *sum += f64::from(work) * weight);
    }
}

impl Index<Limit> for Work {
    type Output = f32;

    fn index(&self, limit: Limit) -> &f32 {
        &self.0[limit as usize]
    }
}

impl IndexMut<Limit> for Work {
    fn index_mut(&mut self, limit: Limit) -> &mut f32 {
        &mut self.0[limit as usize]
    }
}
