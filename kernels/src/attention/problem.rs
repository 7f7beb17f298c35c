//! What is to be computed: `out = dropout(softmax(scale · q·kᵀ + mask)) · v`, or its gradients.

/// The most channels in a token.
pub const MAX_WIDTH: u32 = 256;

/// The sizes. A *head* is numbered across the batch, so head `h` reads key head `h / group`.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::NoUninit)]
#[repr(C)]
pub struct Shape {
    /// Sequences.
    pub batch: u32,
    /// Heads of queries in a sequence.
    pub heads: u32,
    /// Heads of keys and values in a sequence. It divides `heads`.
    pub key_heads: u32,
    /// Tokens in `q`.
    pub queries: u32,
    /// Tokens in `k` and `v`.
    pub keys: u32,
    /// Channels in `q` and `k`.
    pub width: u32,
    /// Channels in `v` and `out`.
    pub value_width: u32,
}

impl Shape {
    /// Heads of queries that share a head of keys.
    #[inline(always)]
    pub fn group(&self) -> u32 {
        self.heads / self.key_heads
    }
}

/// An array of four dimensions in global memory, or none if `first` is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::NoUninit)]
#[repr(C)]
pub struct Tensor {
    /// The address of element 0, 0, 0, 0.
    pub first: u64,
    /// Bytes to the next sequence, head, token and channel; in a mask, the last two are query and
    /// key. Any may be zero or negative, but a result's channels are adjacent.
    pub strides: [i64; 4],
}

impl Tensor {
    /// The address of a token, in a head that is numbered within its sequence.
    #[inline(always)]
    pub fn token(&self, sequence: u32, head: u32, token: u32) -> u64 {
        self.step(self.step(self.step(self.first, 0, sequence), 1, head), 2, token)
    }

    /// The address of a channel of the token at `token`.
    #[inline(always)]
    pub fn channel(&self, token: u64, channel: u32) -> u64 {
        self.step(token, 3, channel)
    }

    /// The address so many steps along an axis.
    #[inline(always)]
    pub fn step(&self, address: u64, axis: usize, steps: u32) -> u64 {
        address.wrapping_add_signed(self.strides[axis].wrapping_mul(steps.into()))
    }

    /// Whether there is such an array.
    #[inline(always)]
    pub fn is_present(&self) -> bool {
        self.first != 0
    }
}

/// Which keys a query sees, and what is added to their scores.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::NoUninit)]
#[repr(C)]
pub struct Mask {
    /// Floats to add, of which −∞ hides a key; or bytes, of which zero does.
    pub values: Tensor,
    /// 1 if the values are bytes.
    pub is_boolean: u32,
    /// 1 if query i sees only keys 0 to i, whatever the two lengths.
    pub is_causal: u32,
}

/// Each query and each key has a random odd number, its *die*, and the product of the two decides
/// the pair. So a tile and its transpose agree, for one multiplication a weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::NoUninit)]
#[repr(C)]
pub struct Dropout {
    /// The address of a `u64`, which a replayed graph reads anew; zero for no dropout.
    pub seed: u64,
    /// The probability of being dropped, times 2³².
    pub threshold: u32,
    /// What the kept weights are multiplied by: 1 with no dropout.
    pub gain: f32,
}

impl Dropout {
    /// The die of a query of a head, or of a key of a key head.
    #[inline(always)]
    pub fn die(seed: u64, is_key: bool, head: u32, token: u32) -> u32 {
        // SplitMix64's mixer. Mixing the seed first keeps neighbouring seeds' dice unrelated.
        let mix = |mut bits: u64| {
            bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            bits ^ bits >> 31
        };
        let index = u64::from(head) << 1 | u64::from(is_key);
        let key = mix(mix(seed).wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        // Each round permutes the even numbers, so no two tokens of a head have the same die.
        let round = |bits: u32, key: u64, factor: u32| {
            let bits = (bits ^ key as u32 & !1).wrapping_mul(factor);
            bits ^ bits >> 15 & !1
        };
        let bits = round(round(token << 1, key, 0x2c1b_3c6d), key >> 32, 0x297a_2d39);
        round(bits, key >> 16, 0x85eb_ca6b) | 1
    }

    /// Whether the pair with these dice keeps its weight.
    #[inline(always)]
    pub fn keeps(&self, die: u32, other_die: u32) -> bool {
        // Every bit of the high word must reach the top: the low word's top bit is the same for the
        // dice d and 2³¹ − d, whatever the other die.
        let product = u64::from(die) * u64::from(other_die);
        let (low, high) = (product as u32, (product >> 32) as u32);
        low.wrapping_add(high.wrapping_mul(0x9e37_79b9)) >= self.threshold
    }
}

/// What a backward pass reads and writes besides.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::NoUninit)]
#[repr(C)]
pub struct Gradients {
    /// Read.
    pub out: Tensor,
    /// Written.
    pub q: Tensor,
    /// Written, as the sum over a group.
    pub k: Tensor,
    /// Likewise.
    pub v: Tensor,
    /// Written if present: one for each query and key of each head. A float mask's gradient is its
    /// sum over the dimensions that the mask is broadcast along.
    pub scores: Tensor,
}

/// One call, forward or backward.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::NoUninit)]
#[repr(C)]
pub struct Problem {
    /// No size is zero.
    pub shape: Shape,
    /// What q·kᵀ is multiplied by.
    pub scale: f32,
    /// Queries.
    pub q: Tensor,
    /// Keys.
    pub k: Tensor,
    /// Values.
    pub v: Tensor,
    /// Written forward, and read backward.
    pub out: Tensor,
    /// Likewise, if present: three channels for each query, or zeros if it sees no key. They are its
    /// scores' logsumexp, the greatest score, and the sum of exp(score − greatest). The first alone
    /// loses bits, and all of the sum under a mask of the least float; but a backward pass makes do
    /// with it if the channels' stride is zero.
    pub statistics: Tensor,
    /// What hides keys.
    pub mask: Mask,
    /// What drops weights.
    pub dropout: Dropout,
    /// Absent in a forward pass.
    pub gradients: Gradients,
}

impl Problem {
    /// Whether this asks for gradients.
    #[inline(always)]
    pub fn is_backward(&self) -> bool {
        self.gradients.out.is_present()
    }
}
