//! The fused kernels, as a table by pass and width.

use super::{MAX_WIDTH, NOTE_BYTES, Pass, TILE};

/// Threads in a block of `prepare`.
pub const PREPARE_THREADS: u32 = 128;

/// The kernel that prepares tokens for each width that they may be padded to.
pub const PREPARE: [(&str, u32); 4] = [
    ("attention_prepare_32", 32),
    ("attention_prepare_64", 64),
    ("attention_prepare_128", 128),
    ("attention_prepare_256", 256),
];

/// How a pass is cut up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(target_os = "cuda", derive(core::marker::ConstParamTy))]
pub struct Tiling {
    /// What it computes.
    pub pass: Pass,
    /// Channels in a token, with the padding.
    pub width: u32,
    /// Tokens streamed at a time.
    pub step: u32,
    /// Channels of the result that the tensor cores sum at a time.
    pub chunk: u32,
    /// Warpgroups in a block that each own a tile, and share the stream.
    pub multipliers: u32,
    /// Blocks on a multiprocessor.
    pub blocks: u32,
    /// Tasks whose own tiles a block holds at once, or 0 if it is [direct](Self::is_direct).
    pub own_places: u32,
    /// How many of its own halves a multiplier keeps in registers, high ones first. From shared
    /// memory, they would take up all its bandwidth.
    pub resident: u32,
}

impl Tiling {
    /// The most places in the ring.
    const MOST_PLACES: u32 = 10;
    /// Bytes for every buffer's barriers and label.
    pub const CONTROL_BYTES: u32 = 512;

    /// Whether a block takes one task, and splits its tokens itself. It may then have fewer seats.
    #[inline(always)]
    pub const fn is_direct(self) -> bool {
        self.own_places == 0
    }

    /// The most threads in a block: the multipliers, and any warpgroup that feeds them.
    pub const fn threads(self) -> u32 {
        (self.multipliers + !self.is_direct() as u32) * 128
    }

    /// The widest tokens leave no room for that.
    #[inline(always)]
    pub const fn holds_own_notes(self) -> bool {
        self.width < MAX_WIDTH
    }

    /// Bytes of one operand of a seat's own tokens.
    #[inline(always)]
    pub const fn tile_bytes(self) -> u32 {
        TILE * (self.width * 4 + if self.holds_own_notes() { NOTE_BYTES } else { 0 })
    }

    /// Bytes of all its operands.
    #[inline(always)]
    pub const fn seat_bytes(self) -> u32 {
        self.pass.own_operands() * self.tile_bytes()
    }

    /// Bytes in a place for one operand of a step, with its notes.
    #[inline(always)]
    pub const fn place_bytes(self) -> u32 {
        self.step * (self.width * 4 + NOTE_BYTES)
    }

    /// How many there are: in a ring, as many as fit.
    #[inline(always)]
    pub const fn places(self) -> u32 {
        let own = self.own_places * self.multipliers * self.seat_bytes();
        let fitting = (227 * 1024 - Self::CONTROL_BYTES - own) / self.place_bytes();
        match self.is_direct() {
            true => 2,
            false if fitting < Self::MOST_PLACES => fitting,
            false => Self::MOST_PLACES,
        }
    }

    /// Where a place starts in shared memory.
    #[inline(always)]
    pub const fn place_offset(self, place: u32) -> u32 {
        Self::CONTROL_BYTES + place * self.place_bytes()
    }

    /// Where the tiles of so many seats end.
    #[inline(always)]
    pub const fn own_offset(self, seats: u32) -> u32 {
        self.place_offset(self.places()) + seats * self.seat_bytes()
    }

    /// A block's dynamic shared memory. Each warp of a direct one has room for a balance.
    pub const fn shared_bytes(self, seats: u32) -> u32 {
        match self.is_direct() {
            true => self.own_offset(seats) + seats * 4 * self.width * 4,
            false => self.own_offset(self.own_places * seats),
        }
    }
}

/// Lists each fused kernel for the host, and defines it for the GPU.
macro_rules! tilings {
    ($($entry:ident: $pass:ident $width:literal $step:literal $chunk:literal $multipliers:literal
        $blocks:literal $own_places:literal $resident:literal;)*) => {
        /// Every fused kernel. A call makes all the passes of its direction, width and way, in this order.
        pub const FUSED: &[(&str, Tiling)] = &[$((stringify!($entry), $entry::TILING)),*];

        $(mod $entry {
            use super::*;

            pub const TILING: Tiling = Tiling {
                pass: Pass::$pass,
                width: $width,
                step: $step,
                chunk: $chunk,
                multipliers: $multipliers,
                blocks: $blocks,
                own_places: $own_places,
                resident: $resident,
            };
            const _: () = assert!(TILING.is_direct() || TILING.places() >= 3, "a step takes two places");

            #[cfg(feature = "sm_90a")]
            crate::ptx::launch_bounds!($entry, threads = TILING.threads(), blocks = $blocks);

            /// Takes heads in sections of `section`, and the longest tasks of each first.
            ///
            /// # Safety
            /// `prepare` came before, and the launch has the tiling's threads and shared memory.
            #[cfg(feature = "sm_90a")]
            #[cuda_std::kernel]
            pub unsafe fn $entry(job: crate::attention::Job, section: u32) {
                // SAFETY: the caller's promise.
                unsafe { crate::attention::fused::run::<TILING, { $step / 2 }, { $width / 4 }>(&job, section) }
            }
        })*
    };
}

tilings! {
    // entry                         pass          width step chunk multipliers blocks own resident
    attention_forward_32:            Forward          32   64    32           3      1   2        2;
    attention_forward_64:            Forward          64   64    64           3      1   2        1;
    attention_forward_128:           Forward         128   64    64           2      1   1        1;
    attention_forward_256:           Forward         256   32    64           2      1   1        0;
    attention_queries_32:            Queries          32   64    32           3      1   2        0;
    attention_queries_64:            Queries          64   64    64           2      1   2        2;
    attention_queries_128:           Queries         128   32    64           2      1   1        2;
    attention_queries_256:           Queries         256   32    64           1      1   1        0;
    attention_keys_values_32:        KeysAndValues    32   64    32           2      1   2        4;
    attention_keys_values_64:        KeysAndValues    64   64    64           2      1   2        2;
    attention_keys_values_128:       KeysAndValues   128   32    32           2      1   1        0;
    attention_keys_256:              Keys            256   32    64           1      1   1        0;
    attention_values_256:            Values          256   32    64           2      1   1        0;
    attention_direct_forward_32:     Forward          32   64    32           2      2   0        0;
    attention_direct_forward_64:     Forward          64   32    64           2      2   0        0;
    attention_direct_queries_32:     Queries          32   32    32           2      2   0        0;
    attention_direct_keys_values_32: KeysAndValues    32   32    32           1      4   0        0;
}
