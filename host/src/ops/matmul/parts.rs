//! A product within a limit on its scratch: whole if its fastest kernel fits, and otherwise in
//! parts that do, or with a kernel that needs less, whichever is estimated to be quicker.

use super::chooser::{self, Plan};
use crate::Choice;
use crate::launch::{self, Hardware, Launch, Plan as _, pieces};
use crate::ops::matmul::Gemm;
use crate::ops::{PlanError, Problem, Request};

/// Parts start at multiples of this, so they keep their operands' alignment and fill whole tiles.
const STEP: u64 = 256;
/// Each part of k rounds C once more. So many cost at most the 16 units that `auto` allows.
const MOST_PARTS_OF_K: u64 = 32;
/// A k this short is not worth another pass over C.
const SHORT_K: u64 = 4096;

pub(crate) struct Parts {
    /// The plan of the first part, which is the largest.
    pub first: Plan,
    /// Its m, n and k.
    pub size: [u64; 3],
    /// How many matrices of the batch it has.
    matrices: u64,
    whole: Gemm,
    request: Request,
    hardware: Hardware,
}

impl Problem for Gemm {
    type Plan = Parts;

    fn plan(&self, request: &Request, hardware: &Hardware) -> crate::Result<Parts> {
        Ok(Parts::new(self, request, hardware)?)
    }
}

impl launch::Plan for Parts {
    fn kernel(&self) -> &'static str {
        self.first.kernel()
    }

    fn scratch_bytes(&self) -> u64 {
        self.first.scratch_bytes()
    }

    fn launches(&self, scratch: u64) -> Vec<Launch> {
        let mut launches = self.first.launches(scratch);
        if self.count() > 1 {
            // The parts take turns with the first one's scratch.
            let request = Request { scratch_limit: self.scratch_bytes(), ..self.request };
            for part in self.iter().skip(1) {
                let plan = chooser::recent::choose(&part, &request, &self.hardware);
                launches.extend(plan.expect("the whole was admitted").launches(scratch));
            }
        }
        launches
    }

    fn outruns_vendor(&self) -> bool {
        (self.first.algorithm.outruns_cublas)(&self.whole, &self.hardware)
    }
}

impl Parts {
    pub fn new(gemm: &Gemm, request: &Request, hardware: &Hardware) -> Result<Self, PlanError> {
        let (limit, unlimited) =
            (request.scratch_limit, Request { scratch_limit: u64::MAX, ..*request });
        let whole = |first| Self {
            first,
            size: [gemm.m, gemm.n, gemm.k],
            matrices: gemm.batch,
            whole: *gemm,
            request: *request,
            hardware: *hardware,
        };
        let mut cut = whole(chooser::recent::choose(gemm, &unlimited, hardware)?);
        if cut.first.scratch_bytes() <= limit {
            return Ok(cut);
        }
        let frugal = whole(chooser::recent::choose(gemm, request, hardware)?);
        while cut.first.scratch_bytes() > limit {
            // Matrices share no work, so a batch is cut first.
            let size = if cut.matrices > 1 { Some(cut.size) } else { halved(cut.size, gemm.k) };
            let Some(size @ [m, n, k]) = size else { return Ok(frugal) };
            let matrices = cut.matrices.div_ceil(2);
            let part = gemm.part_of_batch((0, matrices)).part((0, m), (0, n)).part_of_k((0, k));
            cut = Self {
                first: chooser::choose(&part, &unlimited, hardware)?,
                size,
                matrices,
                ..cut
            };
        }
        let rank = |parts: &Self| {
            let is_as_asked = request.kernel.is_none_or(|named| named.name == parts.first.kernel());
            (!is_as_asked, parts.first.micros * parts.count() as f32)
        };
        Ok(if rank(&cut) < rank(&frugal) { cut } else { frugal })
    }

    pub fn count(&self) -> u64 {
        let sides = [self.whole.m, self.whole.n, self.whole.k]
            .into_iter()
            .zip(self.size)
            .chain([(self.whole.batch, self.matrices)]);
        sides.map(|(side, part)| if side == part { 1 } else { side.div_ceil(part) }).product()
    }

    pub fn choice(&self) -> Choice {
        let (first, [m, n, k]) = (&self.first, self.size);
        let settings = match self.count() {
            1 => first.settings(),
            count => format!("{}; in {count} parts of {m}×{n}×{k}", first.settings()),
        };
        let (kernel, reason) = (first.kernel(), first.reason);
        Choice { kernel, reason, settings, scratch_bytes: first.scratch_bytes() }
    }

    /// Each part, in the order to run them. No size may be zero.
    pub fn iter(&self) -> impl Iterator<Item = Gemm> {
        let (whole, [m, n, k]) = (self.whole, self.size);
        let batches = pieces(whole.batch, self.matrices).map(move |some| whole.part_of_batch(some));
        let blocks = batches.flat_map(move |batch| {
            pieces(whole.m, m)
                .flat_map(move |rows| pieces(whole.n, n).map(move |cols| batch.part(rows, cols)))
        });
        blocks.flat_map(move |block| pieces(whole.k, k).map(move |depth| block.part_of_k(depth)))
    }
}

/// Halves the longest side that may be cut. Of equals that is k, whose parts share no input.
fn halved(mut size: [u64; 3], whole_k: u64) -> Option<[u64; 3]> {
    let half = |side: u64| side.div_ceil(2).next_multiple_of(STEP);
    let may_cut_k = size[2] > SHORT_K && whole_k.div_ceil(half(size[2])) <= MOST_PARTS_OF_K;
    let may_cut = [size[0] > STEP, size[1] > STEP, may_cut_k];
    let side = (0..3).filter(|&side| may_cut[side]).max_by_key(|&side| size[side])?;
    size[side] = half(size[side]);
    Some(size)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::MOST_SCRATCH_BYTES;

    #[test]
    fn a_large_batch_is_cut_between_its_matrices() {
        let mut gemm = Gemm { batch: 301, ..Gemm::dense([2048; 3], [1 << 40, 2 << 40, 3 << 40]) };
        (gemm.a.batch_stride, gemm.b.batch_stride, gemm.c.batch_stride) =
            (1 << 22, 1 << 22, 1 << 22);
        let request = Request { scratch_limit: MOST_SCRATCH_BYTES, ..Request::default() };
        let parts = Parts::new(&gemm, &request, &Hardware::H100).unwrap();
        assert_eq!((parts.first.kernel(), parts.size), ("split-f16", [2048; 3]));
        let mut next = gemm.c.address;
        for part in parts.iter() {
            assert_eq!(part.c.address, next);
            next += part.batch << 24;
        }
        assert_eq!((next, parts.count()), (gemm.c.address + (301 << 24), 8));
    }

    #[test]
    fn a_large_product_keeps_its_kernel_within_the_limit() {
        for (shape, scratch_limit) in [
            ([2048, 2048, 1 << 21], MOST_SCRATCH_BYTES),
            ([2048, 2048, 1 << 23], MOST_SCRATCH_BYTES),
            ([65_536; 3], MOST_SCRATCH_BYTES),
            ([1 << 22, 1000, 1001], MOST_SCRATCH_BYTES),
            ([8192; 3], 100 << 20),
        ] {
            let gemm = Gemm::dense(shape, [1 << 40, 2 << 40, 3 << 40]);
            let [free, limited] = [u64::MAX, scratch_limit].map(|scratch_limit| {
                let request = Request { scratch_limit, ..Request::default() };
                Parts::new(&gemm, &request, &Hardware::H100).unwrap()
            });
            assert!(free.first.scratch_bytes() > scratch_limit, "{shape:?}");
            assert!(limited.first.scratch_bytes() <= scratch_limit, "{shape:?}");
            assert_eq!(limited.first.kernel(), free.first.kernel(), "{shape:?}");
            assert!(gemm.k.div_ceil(limited.size[2]) <= MOST_PARTS_OF_K, "{shape:?}");
            let volume: u64 = limited.iter().map(|part| part.m * part.n * part.k).sum();
            assert_eq!(volume, shape.iter().product::<u64>());
        }
    }
}
