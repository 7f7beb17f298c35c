//! What the launches of one call leave for each other in scratch.

use super::{Problem, Shape, Tensor};

/// Tokens that a warpgroup owns. Each head's are padded with zeros to a multiple of this.
pub const TILE: u32 = 64;
/// Tokens whose halves, and whose notes, lie together.
pub const OCTET: u32 = 8;
/// Bytes of notes on a token.
pub const NOTE_BYTES: u32 = 16;
/// Rows that one entry of a list of repairs covers: a warp's.
pub const REPAIR_ROWS: u32 = 16;
/// Words in [`Tables::tickets`].
pub const PASSES: u32 = Pass::KeysAndValues as u32 + 1;

/// The parameter of every kernel.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Job {
    /// What is asked for.
    pub problem: Problem,
    /// Where the work is done.
    pub tables: Tables,
}

/// Addresses in scratch. One that a call does not use is zero.
#[derive(Clone, Copy, Debug, Default, bytemuck::NoUninit)]
#[repr(C)]
pub struct Tables {
    /// Of `q`, and of the gradient of `out`.
    pub queries: Side,
    /// Of `k` and `v`.
    pub keys: Side,
    /// For each 64×64 tile of the mask, a word that says what it hides. It is broadcast as the mask is.
    pub sights: Tensor,
    /// `[key head][channel]`: the power of two that `q` was multiplied by, and `k` divided by.
    pub balance: u64,
    /// For each pass, how many of its tasks have been handed out.
    pub tickets: u64,
    /// `[row][slice]`: where the plain route cuts the keys, a result, and then its peak and sum.
    pub partials: u64,
    /// 1 if every token that is read lies in aligned quads of adjacent channels.
    pub is_in_quads: u64,
    /// Heads of queries that share a head of keys.
    pub group: u32,
    /// Tiles of the mask that differ.
    pub sight_count: u32,
}

/// The queries or the keys. A side's *first* operand makes the scores.
#[derive(Clone, Copy, Debug, Default, bytemuck::NoUninit)]
#[repr(C)]
pub struct Side {
    /// For each operand, `[head][octet]`: cores of high halves in order of channel, and then of low
    /// halves. The tensor cores read such a tile along either dimension.
    pub halves: [u64; 2],
    /// For each operand, `[head][octet][note][token]`.
    pub notes: [u64; 2],
    /// The rows to be computed again: a count, and from byte 16 so many entries of a key head, a
    /// first row, a bit for each row, and a pass.
    pub repairs: u64,
    /// The heads of the call's earlier parts, which dropout counts.
    pub first_head: u64,
    /// Heads in the batch.
    pub heads: u32,
    /// Those in a sequence.
    pub sequence_heads: u32,
    /// Tokens in a head.
    pub tokens: u32,
    /// The same, with the padding.
    pub padded: u32,
}

/// One of the four words noted of a token. The first two are there for both operands.
#[derive(Clone, Copy)]
pub struct Note(u32);

impl Note {
    /// What a dot product of the halves is multiplied by. NaN, in a first operand, stands for a
    /// token that the halves of either cannot hold; those are zeros.
    pub const UNIT: Self = Self(0);
    /// What a weight is multiplied by: the token's size, over the softmax's sum for a query.
    pub const SIZE: Self = Self(1);
    /// First operand: the token's die, for dropout.
    pub const DIE: Self = Self(2);
    /// First operand of a query: its greatest score.
    pub const PEAK: Self = Self(3);
    /// Second operand of a query: `out` dotted with its gradient.
    pub const DELTA: Self = Self(2);
    /// Second operand of a query, until the pass for `q`: the softmax's sum.
    pub const SUM: Self = Self(3);
    /// After it: the slope of the score that takes most of the weight, or NaN.
    pub const TOP_SLOPE: Self = Self(3);

    /// By its place among the four.
    #[inline(always)]
    pub fn nth(index: u32) -> Self {
        Self(index)
    }

    /// Its offset among the notes of a run of tokens.
    #[inline(always)]
    pub fn of(self, token: u32) -> u32 {
        token / OCTET * OCTET * NOTE_BYTES + (self.0 * OCTET + token % OCTET) * 4
    }
}

impl Side {
    /// Tokens in all its heads, with the padding.
    pub fn all_tokens(&self) -> u64 {
        self.before(self.heads, 0)
    }

    /// How many tokens come before the octet that holds this one.
    #[inline(always)]
    fn before(&self, head: u32, token: u32) -> u64 {
        u64::from(head) * u64::from(self.padded) + u64::from(token / OCTET * OCTET)
    }

    /// The halves of the octet that holds a token, where tokens are padded to `width` channels.
    #[inline(always)]
    pub fn octet(&self, operand: usize, head: u32, token: u32, width: u32) -> u64 {
        self.halves[operand] + self.before(head, token) * u64::from(4 * width)
    }

    /// A note on a token.
    #[inline(always)]
    pub fn note(&self, operand: usize, head: u32, token: u32, note: Note) -> u64 {
        let octet = self.notes[operand] + self.before(head, token) * u64::from(NOTE_BYTES);
        octet + u64::from(note.of(token % OCTET))
    }
}

/// What a pass computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(target_os = "cuda", derive(core::marker::ConstParamTy))]
#[repr(u32)]
pub enum Pass {
    /// `out`.
    Forward,
    /// The gradient of `q`. It comes before that of `k`.
    Queries,
    /// That of `k`.
    Keys,
    /// That of `v`.
    Values,
    /// Those of both.
    KeysAndValues,
}

impl Pass {
    /// Whether it owns keys and streams queries.
    #[inline(always)]
    pub const fn owns_keys(self) -> bool {
        !matches!(self, Self::Forward | Self::Queries)
    }

    /// How many operands of its own side it reads.
    #[inline(always)]
    pub const fn own_operands(self) -> u32 {
        if matches!(self, Self::Forward | Self::Values) { 1 } else { 2 }
    }
}

impl Tables {
    /// The side that a pass owns, and the side that it streams.
    #[inline(always)]
    pub fn sides(&self, pass: Pass) -> (Side, Side) {
        if pass.owns_keys() { (self.keys, self.queries) } else { (self.queries, self.keys) }
    }

    /// A key head's factors, where tokens are padded to `width` channels.
    #[inline(always)]
    pub fn balance_of(&self, key_head: u32, width: u32) -> u64 {
        self.balance + u64::from(key_head) * u64::from(4 * width)
    }
}

impl Shape {
    /// How many tiles of scores there are along each axis.
    #[inline(always)]
    pub fn tiles(&self) -> [u32; 4] {
        [self.batch, self.heads, self.queries.div_ceil(TILE), self.keys.div_ceil(TILE)]
    }
}

/// What a tile of scores needs, in order of cost.
pub struct Sight;

impl Sight {
    /// Nothing: no query sees any key.
    pub const HIDDEN: u32 = 0;
    /// Every query sees every key, and nothing is added.
    pub const CLEAR: u32 = 1;
    /// The diagonal or the end of a sequence crosses it.
    pub const CROSSED: u32 = 2;
    /// The mask must be read.
    pub const MASKED: u32 = 3;
}
