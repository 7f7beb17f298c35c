use cuda_std::prelude::*;
use warpline_kit::mma::{A, B, Sums, Tile};
use warpline_kit::prelude::*;

/// The product of two 16×16 matrices, either of which may be transposed, times the second again.
/// `rounded` gets the numbers of its places.
#[kernel]
pub unsafe fn two_products(
    a: &[bf16],
    b: &[bf16],
    transposed: [bool; 2],
    y: WideOutput<f32>,
    rounded: WideOutput<bf16>,
    width: u32,
) {
    shared!(tile: Tile<bf16, 16, 32>);
    let at = warp::lane() * 8;
    tile.pack((at / 16, at % 16)).write(Pack::load(a, at as usize));
    tile.pack((at / 16, at % 16 + 16)).write(Pack::load(b, at as usize));
    warp::sync();
    let a = if transposed[0] { A::load_transposed(tile, (0, 0)) } else { A::load(tile, (0, 0)) };
    let b = if transposed[1] { B::load_transposed(tile, (0, 16)) } else { B::load(tile, (0, 16)) };
    let times_b = |a: A<bf16>| {
        b.map(|b| {
            let mut sums = Sums::ZERO;
            sums += a * b;
            sums
        })
    };
    for (left, sums) in [0, 8].into_iter().zip(times_b(A::from_sums(times_b(a)))) {
        sums.store(y.matrix(16, 16), (0, left));
        sums.map(|(row, column), _| (row * 16 + left + column) as f32)
            .store(rounded.matrix(9, width), (0, left));
    }
}

/// LLVM would like to copy what lies between two tests of one condition into both arms.
#[kernel]
pub unsafe fn one_product(x: *mut f32, a: u32, b: u32) {
    let (first, mut sums) = (thread::thread_idx_x() == 0, Sums::ZERO);
    if first {
        x.write_volatile(1.0);
    }
    sums += A([Pair::<f16>::from_bits(a); 4]) * B(Pair::from_bits(b), Pair::from_bits(b));
    if first {
        x.add(1).write_volatile(sums.0[0]);
    }
}

fn arithmetic<T: Half>([a, b]: [[f32; 2]; 2]) -> [[f32; 2]; 6] {
    let [a, b] = [a, b].map(Pair::<T>::from_f32);
    [a, a + b, a - b, a * b, a.mul_add(b, a), b.abs()].map(Pair::to_f32)
}

#[kernel]
pub unsafe fn pairs(x: [[f32; 2]; 2], results: *mut [[[f32; 2]; 6]; 2]) {
    *results = [arithmetic::<f16>(x), arithmetic::<bf16>(x)];
}
