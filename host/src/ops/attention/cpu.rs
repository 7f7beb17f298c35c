//! Attention on the host's processor, in FP64. A band of queries meets all of its keys at once, so
//! memory is linear in the lengths, and a backward pass needs nothing from the forward one.

use crate::{Options, Result, threads};
use kernels::attention::{Dropout, Problem, Tensor};
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The queries in a band.
const BAND: usize = 64;
/// Each task of a forward pass converts its keys and values for so many.
const BANDS_IN_A_TASK: usize = 4;

/// Computes a problem whose addresses are the host's.
///
/// # Safety
/// Each tensor lies in live memory that nothing else writes, and no result shares an element.
pub(super) unsafe fn attend(problem: &Problem, options: &Options<'_>) -> Result<()> {
    let (shape, queries) = (&problem.shape, problem.shape.queries as usize);
    let (key_heads, in_head) = ((shape.batch * shape.key_heads) as usize, queries.div_ceil(BAND));
    let (in_group, done) = (shape.group() as usize * in_head, AtomicUsize::new(0));
    // One task sums a key head's gradients, so that their bits are the same each time.
    let in_task = if problem.is_backward() { in_group } else { BANDS_IN_A_TASK };
    let tasks = in_group.div_ceil(in_task);
    threads::for_each(key_heads * tasks, options, |task| {
        let (key_head, first) = ((task / tasks) as u32, task % tasks * in_task);
        let group = Group::new(Memory(problem), key_head);
        let zeros = |of: &Rows| Rows::zeros(of.count(), of.width);
        let mut sums = problem.is_backward().then(|| [&group.k, &group.v].map(zeros));
        for band in first..in_group.min(first + in_task) {
            options.check_stop()?;
            let head = key_head * shape.group() + (band / in_head) as u32;
            let start = band % in_head * BAND;
            match (start..queries.min(start + BAND), &mut sums) {
                (queries, Some(sums)) => group.backward(head, queries, sums),
                (queries, None) => group.forward(head, queries),
            }
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            options.tell(done as f64 / (key_heads * in_group) as f64);
        }
        for (to, sum) in
            [problem.gradients.k, problem.gradients.v].iter().zip(sums.iter().flatten())
        {
            group.memory.write(to, shape.key_heads, key_head, 0, sum);
        }
        Ok(())
    })
}

/// Writes zeros to a result of this shape.
///
/// # Safety
/// As for [`attend`].
pub(super) unsafe fn clear(result: &Tensor, shape: [usize; 4]) {
    let [batch, heads, tokens, width] = shape;
    for head in 0..batch * heads {
        let zeros = Rows::zeros(1, width);
        for token in 0..tokens {
            Memory(&Problem::default()).write(result, heads as u32, head as u32, token, &zeros);
        }
    }
}

/// A key head, and so the heads that share it.
struct Group<'a> {
    memory: Memory<'a>,
    k: Rows,
    v: Rows,
    /// Dropout's seed and each key's die.
    dice: Option<(u64, Vec<u32>)>,
}

impl<'a> Group<'a> {
    fn new(memory: Memory<'a>, key_head: u32) -> Self {
        let Problem { shape, k, v, dropout, .. } = memory.0;
        let [k, v] = [(k, shape.width), (v, shape.value_width)].map(|(tensor, width)| {
            memory.read(tensor, shape.key_heads, key_head, 0..shape.keys as usize, width)
        });
        let dice = (dropout.seed != 0).then(|| {
            let seed = memory.load(dropout.seed);
            (seed, (0..shape.keys).map(|key| Dropout::die(seed, true, key_head, key)).collect())
        });
        Self { memory, k, v, dice }
    }

    fn forward(&self, head: u32, queries: Range<usize>) {
        let Problem { shape, q, out, statistics, .. } = self.memory.0;
        let q = self.memory.read(q, shape.heads, head, queries.clone(), shape.width);
        let (mut weights, of_rows) = self.softmax(head, queries.start, &q);
        self.drop_out(head, queries.start, &mut weights);
        let mut sums = Rows::zeros(queries.len(), self.v.width);
        sums.add_weighted(1.0, weights.view(), &self.v);
        self.memory.write(out, shape.heads, head, queries.start, &sums);
        self.memory.write(statistics, shape.heads, head, queries.start, &of_rows);
    }

    fn backward(&self, head: u32, queries: Range<usize>, [of_k, of_v]: &mut [Rows; 2]) {
        let Problem { shape, q, gradients, scale, .. } = self.memory.0;
        let [q, of_out] = [(q, shape.width), (&gradients.out, shape.value_width)]
            .map(|(of, width)| self.memory.read(of, shape.heads, head, queries.clone(), width));
        let (mut weights, _) = self.softmax(head, queries.start, &q);
        let mut of_scores = of_out.dots(1.0, &self.v, weights.width);
        self.drop_out(head, queries.start, &mut of_scores);
        for (row, weights) in of_scores.rows_mut().zip(weights.rows()) {
            let mean: f64 = row.iter().zip(weights).map(|(&x, &weight)| weigh(weight, x)).sum();
            row.iter_mut().zip(weights).for_each(|(x, &weight)| *x = weigh(weight, *x - mean));
        }
        self.drop_out(head, queries.start, &mut weights);
        let mut of_q = Rows::zeros(queries.len(), q.width);
        of_q.add_weighted(f64::from(*scale), of_scores.view(), &self.k);
        of_k.add_weighted(f64::from(*scale), of_scores.view().transposed(), &q);
        of_v.add_weighted(1.0, weights.view().transposed(), &of_out);
        self.memory.write(&gradients.q, shape.heads, head, queries.start, &of_q);
        self.memory.write(&gradients.scores, shape.heads, head, queries.start, &of_scores);
    }

    /// The weights of the queries `q`, numbered from `first`, and their statistics.
    fn softmax(&self, head: u32, first: usize, q: &Rows) -> (Rows, Rows) {
        let Problem { shape, mask, scale, gradients, .. } = self.memory.0;
        let is_causal = mask.is_causal != 0;
        let skips_later_keys = is_causal && !gradients.scores.is_present();
        let keys = if skips_later_keys { first + q.count() } else { usize::MAX };
        let mut weights = q.dots(f64::from(*scale), &self.k, keys.min(self.k.count()));
        let mut statistics = Rows::zeros(q.count(), 3);
        for ((query, row), of_row) in (first..).zip(weights.rows_mut()).zip(statistics.rows_mut()) {
            if mask.values.is_present() {
                let start = mask.values.token(head / shape.heads, head % shape.heads, query as u32);
                for (key, score) in row.iter_mut().enumerate() {
                    let added = self.memory.added(mask.values.channel(start, key as u32));
                    *score = if added == f64::NEG_INFINITY { added } else { *score + added };
                }
            }
            if is_causal && let Some(later) = row.get_mut(query + 1..) {
                later.fill(f64::NEG_INFINITY);
            }
            of_row.copy_from_slice(&normalise(row));
        }
        (weights, statistics)
    }

    /// Multiplies each pair's value by dropout's 0 or its gain.
    fn drop_out(&self, head: u32, first: usize, pairs: &mut Rows) {
        let (dropout, Some((seed, dice))) = (&self.memory.0.dropout, &self.dice) else { return };
        for (query, row) in (first as u32..).zip(pairs.rows_mut()) {
            let die = Dropout::die(*seed, false, head, query);
            for (value, &other) in row.iter_mut().zip(dice) {
                *value *= if dropout.keeps(die, other) { dropout.gain.into() } else { 0.0 };
            }
        }
    }
}

/// Turns a query's scores into weights, and returns its statistics.
fn normalise(scores: &mut [f64]) -> [f64; 3] {
    if scores.iter().all(|&score| score == f64::NEG_INFINITY) {
        scores.fill(0.0);
        return [0.0; 3];
    }
    let greatest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    scores.iter_mut().for_each(|score| *score = (*score - greatest).exp());
    let sum: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|weight| *weight /= sum);
    [greatest + sum.ln(), greatest, sum]
}

/// A hidden key counts for nothing, even if it holds NaN.
fn weigh(weight: f64, value: f64) -> f64 {
    if weight == 0.0 { 0.0 } else { weight * value }
}

/// The tensors of a problem for which [`attend`]'s caller has vouched.
#[derive(Clone, Copy)]
struct Memory<'a>(&'a Problem);

impl Memory<'_> {
    fn load<T: Copy>(self, address: u64) -> T {
        // SAFETY: every address here is that of an element of one of the problem's tensors.
        unsafe { *with_exposed_provenance(address as usize) }
    }

    /// What the mask's element at `address` adds to its score.
    fn added(self, address: u64) -> f64 {
        match self.0.mask.is_boolean {
            0 => self.load::<f32>(address).into(),
            _ if self.load::<u8>(address) == 0 => f64::NEG_INFINITY,
            _ => 0.0,
        }
    }

    fn read(self, of: &Tensor, heads: u32, head: u32, tokens: Range<usize>, width: u32) -> Rows {
        let mut rows = Rows::zeros(tokens.len(), width as usize);
        for (token, row) in tokens.zip(rows.rows_mut()) {
            let start = of.token(head / heads, head % heads, token as u32);
            for (channel, value) in row.iter_mut().enumerate() {
                *value = self.load::<f32>(of.channel(start, channel as u32)).into();
            }
        }
        rows
    }

    /// Writes the tokens from `first`, if the tensor is present.
    fn write(self, to: &Tensor, heads: u32, head: u32, first: usize, rows: &Rows) {
        for (token, row) in (first as u32..).zip(rows.rows()).filter(|_| to.is_present()) {
            let start = to.token(head / heads, head % heads, token);
            for (channel, &value) in row.iter().enumerate() {
                let place = with_exposed_provenance_mut(to.channel(start, channel as u32) as usize);
                // SAFETY: as for `load`, and each token of a result is in one task.
                unsafe { *place = value as f32 };
            }
        }
    }
}

/// A dense, row-major matrix.
struct Rows {
    values: Vec<f64>,
    width: usize,
}

/// A matrix inside some [`Rows`].
#[derive(Clone, Copy)]
struct View<'a> {
    values: &'a [f64],
    shape: [usize; 2],
    steps: [usize; 2],
}

impl View<'_> {
    fn transposed(self) -> Self {
        let Self { values, shape: [rows, cols], steps: [down, across] } = self;
        Self { values, shape: [cols, rows], steps: [across, down] }
    }

    fn first_rows(self, count: usize) -> Self {
        Self { shape: [count.min(self.shape[0]), self.shape[1]], ..self }
    }
}

impl Rows {
    fn zeros(count: usize, width: usize) -> Self {
        Self { values: vec![0.0; count * width], width }
    }

    fn count(&self) -> usize {
        self.values.len() / self.width
    }

    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks_exact(self.width)
    }

    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.values.chunks_exact_mut(self.width)
    }

    fn view(&self) -> View<'_> {
        View { values: &self.values, shape: [self.count(), self.width], steps: [self.width, 1] }
    }

    /// `factor` times the dot product of each row with each of the first `count` of `others`.
    fn dots(&self, factor: f64, others: &Self, count: usize) -> Self {
        let mut dots = Self::zeros(self.count(), count);
        dots.add_product(factor, self.view(), others.view().first_rows(count).transposed());
        dots
    }

    /// Adds `factor · weights · rows`, as [`weigh`] multiplies.
    fn add_weighted(&mut self, factor: f64, weights: View<'_>, rows: &Self) {
        let ([count, terms], [down, across]) = (weights.shape, weights.steps);
        let values = &rows.values[..terms * rows.width];
        if values.iter().all(|value| value.is_finite()) {
            return self.add_product(factor, weights, rows.view().first_rows(terms));
        }
        let finite = values.iter().map(|&value| if value.is_finite() { value } else { 0.0 });
        let finite = Self { values: finite.collect(), width: rows.width };
        self.add_product(factor, weights, finite.view());
        for (at, &value) in values.iter().enumerate().filter(|(_, value)| !value.is_finite()) {
            let (term, channel) = (at / rows.width, at % rows.width);
            for (row, sums) in self.rows_mut().take(count).enumerate() {
                sums[channel] += weigh(factor * weights.values[row * down + term * across], value);
            }
        }
    }

    /// Adds `factor · a · b` to as many rows as `a` has.
    fn add_product(&mut self, factor: f64, a: View<'_>, b: View<'_>) {
        let ([m, k], n) = (a.shape, self.width);
        assert!(m <= self.count() && b.shape == [k, n]);
        let [[a_down, a_across], [b_down, b_across]] =
            [a, b].map(|view| view.steps.map(|step| step as isize));
        // SAFETY: a view lies inside its values, and the shapes agree.
        unsafe {
            #[rustfmt::skip]
            matrixmultiply::dgemm(
                m, k, n,
                factor, a.values.as_ptr(), a_down, a_across, b.values.as_ptr(), b_down, b_across,
                1.0, self.values.as_mut_ptr(), n as isize, 1,
            );
        }
    }
}
