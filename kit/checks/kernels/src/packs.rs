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

/// Packs of shared memory, and one so far out of bounds that its end would wrap round.
#[kernel]
pub unsafe fn unusual_packs(x: &[u32], far: usize, y: WideOutput<u32>) {
    shared!(stage: Pack<u32>);
    stage.write(Pack::load(x, 0));
    let staged = core::slice::from_raw_parts(stage.as_ptr().cast(), 4);
    y.row(0, 4).write(0, Pack::load(staged, 0));
    y.row(1, 4).write(0, Pack::load_or(x, far, 7));
    y.row(1, 4).write(far, Pack::load(x, 0));
}

#[kernel]
pub unsafe fn pairs_on_turing(x: [f32; 2], results: *mut [[f32; 2]; 4]) {
    let (half, brain) = (Pair::<f16>::from_f32(x), Pair::<bf16>::from_f32(x));
    *results = [half.to_f32(), brain.to_f32(), (half.abs() - half).to_f32(), brain.abs().to_f32()];
}
