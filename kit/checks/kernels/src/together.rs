use cuda_std::prelude::*;
use warpline_kit::prelude::*;

#[kernel]
pub unsafe fn in_a_warp(results: Output<[i64; 10]>) {
    let lane = warp::lane();
    let value = (i64::from(lane) - 5) << 33;
    let result = [
        warp::shuffle(value, 7),
        warp::shuffle_xor(value, 3),
        warp::shuffle_up(value, 2),
        warp::shuffle_down(value, 2),
        warp::ballot(lane % 4 == 1).into(),
        i64::from(warp::any(lane == 9)) + 2 * i64::from(warp::all(lane < 31)),
        warp::sum(f64::from(lane)) as i64,
        warp::min(value) + warp::max(value),
        warp::scan(lane, |a, b| a + b).into(),
        warp::reduce((lane * 7 % 32, lane), Ord::max).1.into(),
    ];
    warp::sync();
    results.own().unwrap().set(result);
}

#[kernel]
pub unsafe fn in_a_block(results: Output<[u32; 7]>) {
    let own = results.own().unwrap();
    let number = own.index() as u32 + 1;
    own.set([
        block::sum(number),
        block::sum(2 * number),
        block::min(number as f32) as u32,
        block::max(u64::from(number)) as u32,
        block::count(number.is_multiple_of(2)),
        block::any(number == 2).into(),
        block::all(number < 40).into(),
    ]);
}

/// LLVM would like to copy what lies between two tests of one condition into both arms.
macro_rules! between_branches {
    ($($kernel:ident: $together:expr;)*) => {$(
        #[kernel]
        pub unsafe fn $kernel(x: *mut u32) {
            let first = thread::thread_idx_x() == 0;
            if first {
                x.write_volatile(1);
            }
            let answer: u32 = $together(first);
            if first {
                x.add(1).write_volatile(answer);
            }
        }
    )*};
}

between_branches! {
    one_barrier: |first| thread::sync_threads_or(u32::from(first));
    one_block_vote: |first| u32::from(block::any(first));
    one_warp_vote: warp::ballot;
    one_shuffle: |first| warp::shuffle(u32::from(first), 0);
}

launch_bounds!(each_once, threads = 64, blocks = 2);

#[kernel]
pub unsafe fn each_once(counts: Output<u32>) {
    for own in counts.all_own() {
        own.set(own.get() + 1);
    }
}

/// Each thread's number is its index, but the first has a NaN for `max` to pass over.
#[kernel]
pub unsafe fn in_halves(results: Output<[f32; 4]>) {
    shared!(total: f32);
    let at = thread::thread_idx_x();
    if at == 0 {
        total.write(0.0);
    }
    let sum = block::sum(f16::from_f32(at as f32));
    total.atomic().fetch_add(at as f32, core::sync::atomic::Ordering::Relaxed);
    let most = block::max(if at == 0 { bf16::NAN } else { bf16::from_f32(at as f32) });
    let last = warp::shuffle(bf16::from_f32(thread::block_dim_x() as f32 + at as f32), 31);
    results.own().unwrap().set([sum.to_f32(), total.read(), most.to_f32(), last.to_f32()]);
}
