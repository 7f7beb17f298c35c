//! What the planner knows of a GPU.

use super::cards::{self, Card};

/// The device that a plan is made for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Hardware {
    /// Compute capability, major and minor.
    pub capability: (u32, u32),
    pub multiprocessors: u32,
    /// Its data sheet, or that of a card which stands in for it.
    pub card: &'static Card,
}

/// How fast a GPU works. Times are in microseconds, and rates are for one multiprocessor.
pub(crate) struct Rates {
    /// A launch that does nothing.
    pub launch: f32,
    /// Multiply-adds that the FP32 cores could do in a microsecond.
    pub fp32: f32,
    /// The same for the tensor cores in FP16, at the clock that they sustain.
    pub fp16: f32,
    /// Bytes of global memory that pass in a microsecond.
    pub memory: f32,
    /// The time to write one output.
    pub write: f32,
}

/// Fitted on an H200.
const HOPPER: Rates = Rates {
    launch: 2.2,
    fp32: 128.0 * 1980.0,
    fp16: 2048.0 * 1536.0,
    memory: 25_000.0,
    write: 1.2e-4,
};

/// The share of its published bandwidth that another card's memory is taken to reach.
const MEMORY_SHARE: f32 = 0.8;

impl Hardware {
    pub const H100: Self = Self::of(&cards::H100);

    pub const fn of(card: &'static Card) -> Self {
        Self { capability: card.0.capability, multiprocessors: card.0.multiprocessors, card }
    }

    /// A GPU whose name is not known.
    pub const fn new(capability: (u32, u32), multiprocessors: u32) -> Self {
        Self { capability, multiprocessors, card: Card::standing_in_for(capability) }
    }

    /// The same GPU, with its own data sheet if the driver's `name` for it is listed.
    pub fn called(self, name: &str) -> Self {
        let listed = Card::named(name).filter(|card| card.capability == self.capability);
        Self { card: listed.unwrap_or(self.card), ..self }
    }

    /// What a prediction goes by. With fewer multiprocessors, it has that share of the card's rates.
    pub fn gpu(&self) -> sim::Gpu {
        let Self { capability, multiprocessors, card } = *self;
        let share = multiprocessors as f32 / card.multiprocessors as f32;
        let [fp32, fp16, bandwidth] = [card.fp32, card.fp16, card.bandwidth].map(|it| it * share);
        sim::Gpu { capability, multiprocessors, fp32, fp16, bandwidth, ..card.0 }
    }

    /// Whether its multiprocessors are those on which the kernels have been timed: an H200's.
    /// An H20 has the same capability, and a quarter of each one's tensor rate.
    pub fn is_timed(&self) -> bool {
        Needs::Hopper.met_by(self) && self.card.fp16 >= cards::H200.fp16
    }

    /// Whether its tensor cores do FP64 as fast as its other cores do FP32. An H800's are held
    /// far below that.
    pub fn has_fast_fp64(&self) -> bool {
        self.is_timed() && self.card.name != "H800"
    }

    /// Where they have not been measured, they follow from the card's data sheet.
    pub fn rates(&self) -> Rates {
        if self.is_timed() {
            return HOPPER;
        }
        let ([fp32, fp16, bandwidth], [_, hoppers_fp16, _]) =
            (self.card.each_multiprocessor(), cards::H200.each_multiprocessor());
        let memory = MEMORY_SHARE * bandwidth;
        Rates {
            fp32,
            fp16: fp16 * (HOPPER.fp16 / hoppers_fp16),
            memory,
            write: HOPPER.write * (HOPPER.memory / memory),
            ..HOPPER
        }
    }

    /// The microseconds for `bytes` to pass to or from global memory.
    pub fn memory_time(&self, bytes: u64) -> f32 {
        bytes as f32 / (self.rates().memory * self.multiprocessors as f32)
    }
}

/// The GPUs that can run a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Needs {
    /// Turing or later.
    AnyGpu,
    /// Ampere or later, for `cp.async`.
    Ampere,
    /// Hopper alone: `wgmma` exists on no other generation.
    Hopper,
}

impl Needs {
    pub fn met_by(self, hardware: &Hardware) -> bool {
        match self {
            Self::AnyGpu => hardware.capability >= (7, 5),
            Self::Ampere => hardware.capability >= (8, 0),
            Self::Hopper => hardware.capability == (9, 0),
        }
    }

    /// The requirement in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::AnyGpu => "compute capability 7.5 or later",
            Self::Ampere => "compute capability 8.0 or later",
            Self::Hopper => "compute capability 9.0 (H100, H200)",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_s_name_finds_its_card_and_no_near_miss() {
        for (name, capability, card) in [
            ("NVIDIA A100-SXM4-80GB", (8, 0), "A100"),
            ("NVIDIA A10", (8, 6), "A10"),
            ("NVIDIA A10G", (8, 6), "A10G"),
            ("NVIDIA L40S", (8, 9), "L40S"),
            ("NVIDIA L40", (8, 9), "L40"),
            ("NVIDIA RTX 6000 Ada Generation", (8, 9), "RTX 6000 Ada"),
            ("NVIDIA GeForce RTX 4080 SUPER", (8, 9), "RTX 4080"),
            ("NVIDIA H200 NVL", (9, 0), "H200"),
            ("NVIDIA GH200 480GB", (9, 0), "GH200"),
            ("NVIDIA H20-3e", (9, 0), "H20"),
            // Not listed, or not what it is called.
            ("NVIDIA Graphics Device", (9, 0), "H20"),
            ("NVIDIA A800 80GB PCIe", (8, 0), "A100"),
            ("NVIDIA RTX A1000 Laptop GPU", (8, 6), "RTX 3090"),
            ("A100", (8, 9), "RTX 4090"),
            ("", (13, 0), "RTX 5090"),
        ] {
            assert_eq!(Hardware::new(capability, 1).called(name).card.name, card, "{name}");
        }
    }

    #[test]
    fn only_a_card_with_an_h200_s_tensor_cores_is_planned_as_one() {
        for (name, is_timed) in [("H100 PCIe", true), ("H800", true), ("H20", false), ("", false)] {
            let hardware = Hardware::new((9, 0), 78).called(name);
            assert_eq!(hardware.is_timed(), is_timed, "{name}");
            assert_eq!(hardware.rates().fp16 > HOPPER.fp16 / 3.0, is_timed, "{name}");
        }
    }
}
