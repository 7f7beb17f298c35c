use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cuda_std::{prelude::*, shared_array};
use warpline_kit::prelude::*;

#[kernel]
pub unsafe fn panics(which: u32, x: &[u32], out: *mut u32) {
    let n = x[0];
    shared!(tile: [u32; 4]);
    match which {
        0 => *out = x[n as usize],                                 // @index
        1 => *out = x[1..n as usize].len() as u32,                 // @range
        2 => *out = 10 / (n - 7),                                  // @division
        3 => *out = *x.get(n as usize).unwrap(),                   // @unwrap
        4 => *out = *x.get(n as usize).expect("50% {of} // it*/"), // @expect
        5 => assert!(n < 5),                                       // @assert
        6 => assert_eq!(n, 8),                                     // @assert_eq
        7 => cuda_std::assert_ne!(n, 7),                           // @assert_ne
        8 => panic!("{n} is too large"),                           // @panic
        9 => *out = 3.clamp(n, x[1]),                              // @clamp
        _ => tile.at(n).write(0),                                  // @tile
    }
}

#[kernel]
pub unsafe fn races(which: u32, x: *mut u32, out: Output<u32>) {
    let first = thread::thread_idx_x() == 0;
    if first {
        x.add(1).write(which + 1); // @write
        return;
    }
    let value = match which {
        0 => x.add(1).read(),                                        // @read
        1 => core::slice::from_raw_parts(x, out.len()).iter().sum(), // @sum
        _ => AtomicU32::from_ptr(x.add(1)).fetch_add(1, Relaxed),    // @atomic
    };
    out.own().unwrap().set(value);
}

#[kernel]
pub unsafe fn shared_races(which: u32, out: Output<u32>) {
    let unnamed = shared_array![u32; 2]; // @declaration
    shared!(named: [u32; 2]);
    let (array, at) =
        (if which == 0 { unnamed } else { named.as_ptr().cast() }, thread::thread_idx_x());
    *array.add(at as usize) = at;
    out.own().unwrap().set(*array.add(1 - at as usize));
}

#[kernel]
pub unsafe fn divided_barrier(out: Output<u32>) {
    if thread::thread_idx_x() < 32 {
        thread::sync_threads(); // @barrier
    } else {
        out.own().unwrap().set(block::count(true)); // @barrier
    }
}

#[kernel]
pub unsafe fn sets_a_flag(fails: bool, flag: *mut u32) {
    *flag = 1;
    if fails {
        println!("so far");
        panic!("and no further");
    }
}
