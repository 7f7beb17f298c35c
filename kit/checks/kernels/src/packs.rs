use cuda_std::prelude::*;
use warpline_kit::prelude::*;

macro_rules! add_to {
    ($($kernel:ident: $type:ty;)*) => {$(
        #[kernel]
        pub unsafe fn $kernel(x: &[$type], y: WideOutput<$type>) {
            for own in y.all_own() {
                let (x, y) = (Pack::load_or(x, own.index(), 9 as $type), own.get());
                own.set(Pack::from_array(core::array::from_fn(|i| x.to_array()[i] + y.to_array()[i])));
            }
        }
    )*};
}

add_to! {
    add_to_bytes: u8;
    add_to_floats: f32;
    add_to_doubles: f64;
}

/// Packs of shared memory, off their boundaries, and so far out that their ends would wrap round.
#[kernel]
pub unsafe fn unusual_packs(x: &[u32], far: usize, y: WideOutput<u32>) {
    shared!(stage: Pack<u32>);
    stage.write(Pack::load(x, 0));
    let staged = core::slice::from_raw_parts(stage.as_ptr().cast(), 4);
    let y = y.matrix(4, 4);
    y.write((0, 0), Pack::load(staged, 0));
    y.write((1, 0), Pack::load_or(x, far, 7));
    y.write((2, 0), Matrix::new(staged, 1, 4).load((0, 0)));
    y.write((3, 0), Matrix::new(x, 1, 4).load_or((1, 0), 8));
    y.write((3, 2), y.read((0, 1)));
    y.write((4, 0), Pack::load(x, 0));
    y.write((0, far as u32), Pack::load(x, 0));
}

#[kernel]
pub unsafe fn pairs_on_turing(x: [f32; 2], results: *mut [[f32; 2]; 4]) {
    let (half, brain) = (Pair::<f16>::from_f32(x), Pair::<bf16>::from_f32(x));
    *results = [half.to_f32(), brain.to_f32(), (half.abs() - half).to_f32(), brain.abs().to_f32()];
}
