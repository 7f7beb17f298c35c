//! What was measured, on what, and whether it met its target.

use serde::{Deserialize, Serialize};

/// The groups whose ratios have a target for their geometric mean.
const MEAN_TARGETS: [(Group, f64); 4] =
    [(Group::Transformer, 2.8), (Group::Suite, 2.75), (Group::Sweep, 1.7), (Group::Batches, 1.9)];

/// The largest share of the sweep's shapes that may be slower than cuBLAS.
pub(crate) const MOST_LOSSES: f64 = 0.03;

/// One run of the benchmarks on one GPU.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// The GPU's name.
    pub card: String,
    /// The driver's version.
    pub driver: String,
    /// cuBLAS's version.
    pub cublas: String,
    /// The commit that was built.
    pub commit: String,
    /// The comparisons that ran.
    pub rows: Vec<Row>,
    /// Those that did not.
    pub failures: Vec<Failure>,
}

/// A family of comparisons, which makes one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Group {
    /// The two textbook mappings, beside the same kernels from nvcc.
    Mapping,
    /// Every matmul rung.
    Ladder,
    /// Every add rung, and misaligned arrays.
    Add,
    /// `ordered` on large shapes.
    Ordered,
    /// `auto` on large shapes, where it takes `split-f16`.
    SplitF16,
    /// `auto` on data that is hard to split.
    Inputs,
    /// `auto` on large squares of normal data.
    Normal,
    /// `auto` on real data in which many values matter.
    Dense,
    /// `auto` on real data in which a few values matter.
    Concentrated,
    /// `auto` on products that FP32 gives exactly.
    Exact,
    /// `auto` where one operand's values have 16 bits.
    SixteenBits,
    /// `auto` on a trained transformer's products.
    Transformer,
    /// `auto` on a few odd values, and on data that FP16 cannot take at all.
    Worst,
    /// `split-f16-mma` by name, on data that its guard passes and data that it refuses.
    Mma,
    /// `auto` on the inputs for which the contract bounds the bias.
    Bias,
    /// `auto` on products that feed one another.
    Chains,
    /// `auto` for seconds on end.
    Sustained,
    /// `auto` on shapes that people bring.
    Suite,
    /// `auto` on random shapes.
    Sweep,
    /// `auto` on random batches.
    RandomBatches,
    /// `auto` on batches.
    Batches,
    /// The same with one matrix of Inf.
    BadMatrix,
    /// A product with a bias for each column, beside the same without.
    ColumnBias,
    /// `auto` on thin and middling shapes that the suite lacks.
    Thin,
    /// `auto` on squares of every size.
    SizesAuto,
    /// `ordered` on the same squares.
    SizesOrdered,
    /// What a call costs the calling thread.
    HostTime,
    /// Add from host memory.
    Streamed,
}

/// Warpline and a peer on the same work, timed in turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// The table that it belongs to.
    pub group: Group,
    /// Unique within the group.
    pub name: String,
    /// The kernel that ran.
    pub kernel: String,
    /// What one call does.
    pub work: Work,
    /// The median time of one call.
    pub seconds: f64,
    /// What it was timed beside.
    pub peer: Peer,
    /// What it should reach on an H200.
    pub target: Option<Target>,
    /// A matmul's error.
    pub accuracy: Option<Accuracy>,
    /// Whether the guard of `split-f16` sent any tile to its fall-back.
    pub fell_back: bool,
    /// Whether the operands fit in the L2 cache, where repeated calls then find them.
    pub fits_l2: bool,
}

/// The other side of a comparison.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peer {
    /// As `cuBLAS`.
    pub name: String,
    /// The median time of one call.
    pub seconds: f64,
}

/// What one call does, which decides the unit of its speed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// A product of sizes m, n and k.
    Matmul([usize; 3]),
    /// So many such products.
    Batch(usize, [usize; 3]),
    /// A sum of so many elements.
    Add(usize),
    /// Nothing but the call itself.
    Call,
}

/// A floor under a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    /// At least this many times the peer's speed.
    Ratio(f64),
    /// The same, with at most half of the peer's error.
    RatioAtHalfError(f64),
    /// Under this many microseconds.
    Microseconds(f64),
    /// A bias within the contract's bound.
    Unbiased,
    /// An error whose norm is at most this.
    Error(f64),
    /// An error whose norm is at most the peer's.
    PeersError,
}

/// Both sides' errors against an FP64 product.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Accuracy {
    /// Warpline's.
    pub ours: Error,
    /// The peer's.
    pub peer: Error,
}

/// How far a result lies from the exact one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Error {
    /// The norm of the error over the norm of the exact result.
    pub norm: f64,
    /// The worst element's error over 2⁻²³ · Σ|a||b|.
    pub worst: f64,
    /// The part of its size by which the result is too large: Σ(C − R)·R / ΣR².
    #[serde(default)]
    pub bias: f64,
    /// Elements that are Inf or NaN where the exact result is not the same, or the reverse.
    pub misplaced: u64,
}

/// A comparison that gave a wrong result, or could not run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    /// Its group.
    pub group: Group,
    /// Its name.
    pub name: String,
    /// What went wrong.
    pub message: String,
}

/// A group as a whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// Which group it is.
    pub group: Group,
    /// How many comparisons ran.
    pub rows: usize,
    /// The geometric mean of their ratios.
    pub mean: f64,
    /// The least that `mean` should be.
    pub target: f64,
    /// How many were slower than the peer.
    pub losses: usize,
}

impl Record {
    /// The rows of one group, in the order that they ran.
    pub fn group(&self, group: Group) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.group == group)
    }

    /// `None` if the group has no target for its mean, or nothing in it ran, or something failed.
    pub fn summary(&self, group: Group) -> Option<Summary> {
        let (_, target) = MEAN_TARGETS.into_iter().find(|&(known, _)| known == group)?;
        let logarithms: Vec<_> = self.group(group).map(|row| row.ratio().ln()).collect();
        let rows = logarithms.len();
        let mean = (logarithms.iter().sum::<f64>() / rows as f64).exp();
        let is_whole = self.failures.iter().all(|failure| failure.group != group);
        let losses = logarithms.iter().filter(|&&logarithm| logarithm < 0.0).count();
        (rows > 0 && is_whole).then_some(Summary { group, rows, mean, target, losses })
    }

    /// Every [`Self::summary`] that there is.
    pub fn summaries(&self) -> impl Iterator<Item = Summary> {
        MEAN_TARGETS.into_iter().filter_map(|(group, _)| self.summary(group))
    }
}

impl Summary {
    /// Whether the mean is high enough, and in the sweep, the losses few enough.
    pub fn meets_target(&self) -> bool {
        let loses_often = self.losses as f64 > MOST_LOSSES * self.rows as f64;
        self.mean >= self.target && !(self.group == Group::Sweep && loses_often)
    }
}

impl Group {
    /// The first part of its benchmarks' names, which a filter can match.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mapping => "mapping",
            Self::Ladder => "ladder",
            Self::Add => "add",
            Self::Ordered => "ordered",
            Self::SplitF16 => "split-f16",
            Self::Inputs => "inputs",
            Self::Normal => "normal",
            Self::Dense => "dense",
            Self::Concentrated => "concentrated",
            Self::Exact => "exact",
            Self::SixteenBits => "sixteen-bits",
            Self::Transformer => "transformer",
            Self::Worst => "worst",
            Self::Mma => "mma",
            Self::Bias => "bias",
            Self::Chains => "chains",
            Self::Sustained => "sustained",
            Self::Suite => "suite",
            Self::Sweep => "sweep",
            Self::RandomBatches => "random-batches",
            Self::Batches => "batches",
            Self::BadMatrix => "bad-matrix",
            Self::ColumnBias => "column-bias",
            Self::Thin => "thin",
            Self::SizesAuto => "sizes-auto",
            Self::SizesOrdered => "sizes-ordered",
            Self::HostTime => "host-time",
            Self::Streamed => "streamed",
        }
    }
}

impl Row {
    /// Warpline's speed over the peer's.
    pub fn ratio(&self) -> f64 {
        self.peer.seconds / self.seconds
    }

    /// `None` if it has no target.
    pub fn meets_target(&self) -> Option<bool> {
        let holds = |test: &dyn Fn(Error, Error) -> bool| {
            self.accuracy.is_some_and(|both| test(both.ours, both.peer))
        };
        Some(match self.target? {
            Target::Ratio(least) => self.ratio() >= least,
            Target::RatioAtHalfError(least) => {
                self.ratio() >= least && holds(&|ours, peer| ours.norm <= peer.norm / 2.0)
            }
            Target::Microseconds(most) => self.seconds * 1e6 < most,
            Target::Unbiased => {
                holds(&|ours, peer| ours.bias.abs() <= f64::max(2e-8, 2.0 * peer.bias.abs()))
            }
            Target::Error(most) => holds(&|ours, _| ours.norm <= most),
            Target::PeersError => holds(&|ours, peer| ours.norm <= peer.norm),
        })
    }
}

impl Work {
    /// The unit of [`speed`](Self::speed).
    pub fn unit(self) -> &'static str {
        match self {
            Self::Matmul(_) | Self::Batch(..) => "TFLOP/s",
            Self::Add(_) => "GB/s",
            Self::Call => "µs",
        }
    }

    /// The speed of a call that takes `seconds`. Add moves 12 bytes for each element.
    pub fn speed(self, seconds: f64) -> f64 {
        match self {
            Self::Matmul([m, n, k]) => 2.0 * (m * n * k) as f64 / seconds / 1e12,
            Self::Batch(batch, sizes) => batch as f64 * Self::Matmul(sizes).speed(seconds),
            Self::Add(len) => 12.0 * len as f64 / seconds / 1e9,
            Self::Call => seconds * 1e6,
        }
    }
}

impl Accuracy {
    /// The contract of `auto`. A NaN fails it.
    pub fn is_as_good_as_fp32(&self) -> bool {
        let Self { ours, peer } = self;
        ours.misplaced == 0
            && ours.norm <= f64::max(5e-7, 2.0 * peer.norm)
            && ours.worst <= f64::max(16.0, 2.0 * peer.worst)
    }

    /// Whether one chain of `k` roundings explains the error: their random walk for the norm, and
    /// their sum for the worst element.
    pub fn fits_a_chain_of(&self, k: usize) -> bool {
        let (ours, k) = (self.ours, k as f64);
        ours.misplaced == 0
            && ours.norm <= f64::from(f32::EPSILON) * k.sqrt()
            && ours.worst <= k / 2.0
    }
}
