//! The operations that the engine executes. Each PTX instruction becomes exactly one.

use super::{Fence, FragmentTransfer, Matrices, Mma, Ordering, Strength, Wgmma};
use crate::syntax::Type;

pub(crate) type RowId = u32;
pub(crate) type PredicateId = u32;

/// The rows that every program has.
pub(crate) mod rows {
    use super::RowId;

    pub const ZERO: RowId = 0;
    /// Takes results that nothing reads.
    pub const SINK: RowId = 1;
    pub const CARRY: RowId = 2;
    /// Where the running function's frame starts in local memory.
    pub const FRAME: RowId = 3;
    /// The last conditional branch that each lane executed, plus 1.
    pub const BRANCH: RowId = 4;
    /// The last store to global or shared memory that each lane executed, plus 1.
    pub const STORE: RowId = 5;
    pub const RESERVED: u32 = 6;
}

/// A register or constant of up to 64 bits. For 32 bits or fewer, `high` is `ZERO` or `SINK`.
/// Bits past a narrow type's width are arbitrary, so each operation extends its own inputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Value {
    pub low: RowId,
    pub high: RowId,
}

impl Value {
    pub const ZERO: Self = Self { low: rows::ZERO, high: rows::ZERO };
    pub const SINK: Self = Self { low: rows::SINK, high: rows::SINK };
    pub const FRAME: Self = Self { low: rows::FRAME, high: rows::ZERO };
}

/// A predicate register, perhaps negated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Condition {
    pub predicate: PredicateId,
    /// All ones to negate.
    pub flip: u32,
}

impl Condition {
    pub const FALSE: Self = Self { predicate: 0, flip: 0 };
    pub const TRUE: Self = Self::FALSE.negated();
    pub const SINK: PredicateId = 1;
    pub const RESERVED: u32 = 2;

    pub const fn negated(self) -> Self {
        Self { flip: !self.flip, ..self }
    }
}

/// A function of one lane's operands, for all that is too rare to vectorise.
pub(crate) type Scalar<R = u64> = Box<dyn Fn([u64; 4]) -> R + Send + Sync>;

pub(crate) enum Op {
    Word(WordOp, RowId, [RowId; 3]),
    Wide(WideOp, Value, [Value; 3]),
    Scalar(Scalar, Value, [Value; 4]),
    /// The fourth input is the carry flag; the second result, if any, replaces it.
    Carry(Scalar<(u64, Option<bool>)>, Value, [Value; 4]),
    Select(Value, [Value; 2], Condition),
    Compare(Box<Compare>),
    Logic(Logic, PredicateId, [Condition; 2]),
    /// Splits a value into equal parts of this many bits.
    Unpack(Vec<Value>, Value, u32),
    Clock(Value),
    Load(Box<Transfer>),
    Store(Box<Transfer>),
    Atomic(Box<Atomic>),
    Fence(Fence),
    /// `fence.proxy.async`
    ProxyFence,
    /// `griddepcontrol.wait`
    AwaitPreviousLaunch,
    Copy(Box<AsyncCopy>),
    Mbarrier(Box<Mbarrier>),
    Nothing,
    Control(Control),
    Collective(Box<Collective>),
}

impl Op {
    pub fn releases(&self) -> bool {
        match self {
            Self::Fence(fence) => fence.releases,
            Self::Store(store) => store.ordering.release.is_some(),
            Self::Atomic(atomic) => atomic.ordering.release.is_some(),
            _ => false,
        }
    }

    pub fn needs_shadow(&self) -> bool {
        match self {
            Self::Collective(op) => matches!(
                **op,
                Collective::Wgmma(_) | Collective::WgmmaCommit | Collective::Fragment(_)
            ),
            op => matches!(op, Self::Copy(_) | Self::Mbarrier(_)),
        }
    }

    /// Whether it is how a thread looks at a flag: a strong load, or an atomic that need not write.
    pub fn may_poll(&self) -> bool {
        match self {
            Self::Load(load) => load.ordering.strength > Strength::Volatile,
            Self::Atomic(it) => {
                it.kind == AtomicKind::CompareAndSwap || it.operands[0][0] == Value::ZERO
            }
            _ => false,
        }
    }

    /// Whether it only computes registers from registers.
    pub fn is_arithmetic(&self) -> bool {
        use Op::{Carry, Clock, Compare, Logic, Scalar, Select, Unpack, Wide, Word};
        matches!(self, Word(..) | Wide(..) | Scalar(..) | Carry(..) | Select(..) | Unpack(..))
            || matches!(self, Compare(_) | Logic(..) | Clock(_))
    }
}

/// 32-bit operations that run on all lanes at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WordOp {
    Move,
    Add,
    Subtract,
    MultiplyAdd,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    FloatAdd,
    FloatSubtract,
    FloatMultiply,
    FloatMultiplyAdd,
}

/// 64-bit operations that run on all lanes at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WideOp {
    Move,
    SignExtend,
    Add,
    Subtract,
    MultiplyAdd,
    WideningMultiplyAdd,
    WideningMultiplyAddSigned,
    And,
    Or,
    ShiftLeft,
}

#[derive(Clone, Copy)]
pub(crate) enum Logic {
    And,
    Or,
    Xor,
}

pub(crate) struct Compare {
    pub test: Test,
    pub inputs: [Value; 2],
    /// The result, and its negation, are each combined with `with`.
    pub results: [PredicateId; 2],
    pub combine: Logic,
    pub with: Condition,
}

pub(crate) enum Test {
    Signed(Relation),
    Unsigned(Relation),
    Float(Relation),
    SignedWide(Relation),
    UnsignedWide(Relation),
    Scalar(Scalar<bool>),
    /// The second result is the test of the upper halves, and not the negation.
    Packed(Scalar<bool>),
}

/// The outcomes of a comparison that make it true.
#[derive(Clone, Copy)]
pub(crate) struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

impl Relation {
    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let unordered = !(less | equal | greater);
        less & self.less | equal & self.equal | greater & self.greater | unordered & self.unordered
    }
}

/// Which addresses an instruction takes. Constants and kernel parameters count as global.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Window {
    Generic,
    Global,
    Shared,
    Local,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub window: Window,
    pub base: Value,
    pub offset: u64,
}

pub(crate) struct Transfer {
    pub address: Address,
    pub values: Vec<Value>,
    pub element_bytes: u32,
    pub is_signed: bool,
    pub ordering: Ordering,
}

impl Transfer {
    /// Bytes a lane.
    #[inline(always)]
    pub fn width(&self) -> u32 {
        self.element_bytes * self.values.len() as u32
    }
}

impl Transfer {
    pub fn bytes(&self) -> u32 {
        self.element_bytes * self.values.len() as u32
    }
}

/// From the old value, both operands, and 1 if the memory is global, to the new value.
pub(crate) type Update = Scalar;

pub(crate) struct Atomic {
    pub address: Address,
    /// Of one element.
    pub bytes: u32,
    pub update: Update,
    /// For each element of a vector.
    pub operands: Vec<[Value; 2]>,
    pub results: Vec<Value>,
    pub kind: AtomicKind,
    pub ordering: Ordering,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AtomicKind {
    Exchange,
    CompareAndSwap,
    /// `min`, `max`, `and` and `or`, which only ever move a value one way.
    Monotonic,
    Counting,
}

pub(crate) enum Control {
    Branch(usize),
    BranchTable(Value, Vec<usize>),
    Call(Box<Call>),
    Return,
    Exit,
    /// With the panic's message, if the compiler left one: each text, and the number before it.
    Trap(Vec<(String, Option<Value>)>),
    Unsupported(String),
}

pub(crate) struct Call {
    /// A function pointer.
    pub callee: Value,
    pub arguments: Vec<super::Slot>,
    pub results: Vec<super::Slot>,
}

pub(crate) enum AsyncCopy {
    /// `cp.async`: reads `source_bytes`, or none where `ignore` holds, and fills up with zeros.
    Small {
        to: Address,
        from: Address,
        bytes: u32,
        source_bytes: Value,
        ignore: Condition,
    },
    Commit,
    /// Waits for all but this many of the latest groups.
    Wait(u32),
    WaitAll,
    /// `st.async`: a store that completes on this mbarrier.
    Store(Transfer, Address),
    Bulk(Bulk),
    BulkCommit,
    BulkWait {
        allowed: u32,
        reads_only: bool,
    },
}

pub(crate) struct Bulk {
    /// The block's shared memory, or for a copy between blocks the destination.
    pub shared: Address,
    pub other: BulkSide,
    /// Present for a copy into shared memory. Without it, the copy goes out to global memory.
    pub barrier: Option<Address>,
    pub multicast: Option<Value>,
    /// For `cp.reduce`, the update for each type that it may meet. A tensor map gives the type.
    pub reductions: Option<Vec<(Type, Update)>>,
}

pub(crate) enum BulkSide {
    Linear { address: Address, bytes: Value },
    Tensor { map: Address, coordinates: Vec<Value> },
}

pub(crate) struct Mbarrier {
    pub address: Address,
    pub action: MbarrierAction,
    pub is_relaxed: bool,
}

pub(crate) enum MbarrierAction {
    Init(Value),
    Invalidate,
    Expect(Value),
    Complete(Value),
    Arrive {
        count: Value,
        expected_bytes: Value,
        drops: bool,
        state: Value,
    },
    /// `cp.async.mbarrier.arrive`, which with `.noinc` counts as an arrival.
    AfterCopies {
        counts: bool,
    },
    Test {
        phase: Value,
        is_parity: bool,
        result: PredicateId,
    },
}

/// What lanes of a warp must execute together.
pub(crate) enum Collective {
    WarpBarrier(Value),
    Exchange(Exchange),
    Barrier(Barrier),
    ClusterArrive {
        is_relaxed: bool,
    },
    ClusterWait,
    Matrices(Matrices),
    /// `movmatrix`, to the first row from the second.
    Transpose(RowId, RowId),
    Fragment(FragmentTransfer),
    /// `tensormap.cp_fenceproxy`, to the first address from the second.
    CopyTensorMap(Address, Address),
    Mma(Mma),
    Wgmma(Wgmma),
    WgmmaFence,
    WgmmaCommit,
    WgmmaWait(u32),
}

pub(crate) struct Exchange {
    pub members: Value,
    pub kind: ExchangeKind,
    /// What each lane offers: a value, or for a vote a condition.
    pub value: Value,
    pub condition: Condition,
    pub result: Value,
    pub flag: PredicateId,
}

pub(crate) enum ExchangeKind {
    Shuffle { mode: Shuffle, lane: RowId, clamp: RowId },
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Elect,
    Active,
    Reduce(fn(u32, u32) -> u32),
}

#[derive(Clone, Copy)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

pub(crate) struct Barrier {
    pub id: Value,
    /// `None` for the whole block.
    pub threads: Option<Value>,
    pub waits: bool,
    /// Every thread must come to it by the same instruction.
    pub is_aligned: bool,
    pub vote: Condition,
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Copy)]
pub(crate) enum Reduction {
    Count(Value),
    All(PredicateId),
    Any(PredicateId),
}
