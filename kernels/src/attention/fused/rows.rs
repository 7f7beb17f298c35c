//! A thread's two rows of its multiplier's tile, and the writing of their results.

use super::places::Task;
use crate::attention::magnitude::exponent;
use crate::attention::split::Balance;
use crate::attention::{Job, MAX_WIDTH, Pass, REPAIR_ROWS, Tensor, Tiling};
use crate::halves::scale::power_of_two;
use crate::ptx::hopper::WARPGROUP;
use crate::ptx::warp::{self, LANES};
use crate::ptx::{fma, fresh_thread_id, global, shared, wgmma};

pub struct Rows<const T: Tiling> {
    /// With the first token of this seat's tile.
    pub task: Task,
    /// In a direct pass; another finds it in scratch.
    pub balance: Balance,
}

/// A thread's part of 64 rows of a result, laid out as `wgmma` lays out sums. What lies beyond the
/// tiling's width is never touched, and takes no register.
pub type Totals = [f32; MAX_WIDTH as usize / 2];

/// Which of a thread's two rows its `i`th score or total lies in.
#[inline(always)]
pub fn row(i: usize) -> usize {
    i / 2 % 2
}

/// How far to the right of its first it lies.
#[inline(always)]
pub fn column(i: usize) -> u32 {
    (i / 4 * 8 + i % 2) as u32
}

/// Calls `visit` with the first of a thread's four totals in each octet of channels below about
/// `width`. The branches also keep ptxas from starting more loads than it has registers for.
#[inline(always)]
pub fn for_each_octet<const T: Tiling>(width: u32, mut visit: impl FnMut(usize)) {
    for chunk in 0..T.width.div_ceil(64) {
        if chunk == 0 || chunk * 64 < width {
            for octet in chunk * 8..chunk * 8 + T.width.min(64) / 8 {
                visit(4 * octet as usize);
            }
        }
    }
}

/// The column of a thread's first score or total.
#[inline(always)]
pub fn first_column() -> u32 {
    wgmma::first_sum(fresh_thread_id()).1
}

impl<const T: Tiling> Rows<T> {
    /// Whether the tile holds any real token.
    #[inline(always)]
    pub fn has_any(&self, job: &Job) -> bool {
        self.task.first < job.tables.sides(T.pass).0.tokens
    }

    #[inline(always)]
    pub fn token(&self, row: usize) -> u32 {
        let id = fresh_thread_id() % WARPGROUP;
        self.task.first + wgmma::first_sum(id).0 + 8 * row as u32
    }

    #[inline(always)]
    pub fn is_real(&self, job: &Job, row: usize) -> bool {
        self.token(row) < job.tables.sides(T.pass).0.tokens
    }

    /// Where each row lies in a tensor of their side.
    #[inline(always)]
    pub fn in_tensor(&self, job: &Job, tensor: &Tensor) -> [u64; 2] {
        let Task { sequence, head, .. } = self.task;
        let head = head - sequence * job.tables.sides(T.pass).0.sequence_heads;
        let first = tensor.token(sequence, head, self.token(0));
        [first, tensor.step(first, 2, 8)]
    }

    /// Undoes the balance in the gradient of `q` or `k`.
    #[inline(always)]
    pub unsafe fn unbalance(&self, job: &Job, totals: &mut Totals) {
        let owns_keys = T.pass.owns_keys();
        let (in_scratch, first) =
            (job.tables.balance_of(self.task.key_head, T.width), 4 * first_column());
        if T.is_direct() && self.balance.0.is_none() {
            return;
        }
        let undo = #[inline(always)]
        |i: usize| {
            // SAFETY: there is a factor for every channel.
            let pair = unsafe {
                match self.balance.0 {
                    Some(factors) => shared::load2!(factors + first + 4 * column(i)),
                    None => {
                        global::load2!(in_scratch + u64::from(first) + u64::from(4 * column(i)))
                    }
                }
            };
            let pair =
                pair.map(|factor| if owns_keys { power_of_two(-exponent(factor)) } else { factor });
            for j in 0..4 {
                totals[i + j] *= pair[j % 2];
            }
        };
        for_each_octet::<T>(job.problem.shape.width, undo);
    }

    /// Writes the result of `pass`, times each row's factor, and lists the rows that are not finite.
    #[inline(always)]
    pub unsafe fn write(&self, job: &Job, pass: Pass, totals: &Totals, factors: [f32; 2]) {
        let (to, width) = job.problem.result(pass);
        let first = first_column();
        let addresses = self.in_tensor(job, &to).map(|token| token + u64::from(4 * first));
        let ends =
            [0, 1].map(|row| if self.is_real(job, row) { width.saturating_sub(first) } else { 0 });
        let (mut values, mut checks) = (*totals, [0.0; 2]);
        for i in 0..T.width as usize / 2 {
            values[i] *= factors[row(i)];
            checks[row(i)] = fma(values[i], 0.0, checks[row(i)]);
        }
        let at = |i: usize| addresses[row(i)] + u64::from(4 * column(i));
        // SAFETY: only real rows and channels are written.
        unsafe {
            if (addresses[0] | addresses[1]).is_multiple_of(8) && width.is_multiple_of(2) {
                for i in (0..T.width as usize / 4).map(|pair| 2 * pair) {
                    global::store2_if!(at(i), [values[i], values[i + 1]], column(i) < ends[row(i)]);
                }
            } else {
                for i in 0..T.width as usize / 2 {
                    global::store_if!(at(i), values[i], column(i) < ends[row(i)]);
                }
            }
            self.list(job, pass, [0, 1].map(|row| checks[row].is_nan() && self.is_real(job, row)));
        }
    }

    #[inline(always)]
    unsafe fn list(&self, job: &Job, pass: Pass, is_faulty: [bool; 2]) {
        let lanes = is_faulty.map(warp::ballot);
        if lanes == [0, 0] {
            return;
        }
        let lane = fresh_thread_id() % LANES;
        let lanes_of_row = (if lane < 8 { lanes[0] } else { lanes[1] }) >> (lane % 8 * 4) & 0xf;
        let rows = warp::ballot(lane < REPAIR_ROWS && lanes_of_row != 0);
        let (side, Task { head, key_head, .. }) = (job.tables.sides(pass).0, self.task);
        let member = if pass.owns_keys() { 0 } else { head - key_head * job.tables.group };
        let first = member * side.tokens + self.token(0);
        if lane == 0 {
            // SAFETY: the list has room for every warp's rows in every result.
            unsafe {
                let slot = global::fetch_add!(side.repairs, 1_u32);
                let entry = [key_head, first, rows, pass as u32];
                global::store4!(side.repairs + 16 * u64::from(slot + 1), entry);
            }
        }
    }
}
