//! kernels.ptx is these kernels, as a project's `kernels::PTX`. It is not compiled again for each
//! release, since a user's stored PTX must go on loading.
#![no_std]
#![allow(improper_ctypes_definitions)]

use cuda_std::{address_space, prelude::*, shared::dynamic_shared_mem};
use warpline_kit::prelude::*;

#[kernel]
pub unsafe fn saxpy(a: f32, x: &[f32], y: Output<f32>) {
    if let Some(y) = y.own() {
        y.set(a * x[y.index()] + y.get());
    }
}

#[kernel]
pub unsafe fn numbers(a: u8, b: i32, c: u64, é: bool, h: f16, two: (u8, f64), out: *mut [f64; 7]) {
    let h = h.to_f32().into();
    unsafe { *out = [a.into(), b.into(), c as f64, u8::from(é).into(), h, two.0.into(), two.1] };
}

/// The compiler reorders these fields.
#[derive(Clone, Copy)]
pub struct Particle {
    alive: bool,
    mass: f64,
    position: [f32; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Point {
    x: f32,
    y: f32,
}

#[kernel]
pub unsafe fn project(origin: Particle, particles: &[Particle], points: Output<Point>) {
    if let Some(point) = points.own() {
        let Particle { alive, mass, position } = particles[point.index()];
        let x = if alive && origin.alive { position[2] - origin.position[2] } else { 0.0 };
        point.set(Point { x, y: (mass * origin.mass) as f32 });
    }
}

#[derive(Clone, Copy)]
#[repr(align(16))]
pub struct Eight([bf16; 8]);

#[kernel]
pub unsafe fn copy_wide(from: &[Eight], to: Output<Eight>) {
    to.all_own().for_each(|to| to.set(from[to.index()]));
}

#[kernel]
pub unsafe fn reverse(from: *const i32, to: *mut i32, waits: bool) {
    let (at, tile) = (thread::thread_idx_x() as usize, dynamic_shared_mem::<i32>());
    unsafe { *tile.add(at) = *from.add(at) };
    if waits {
        thread::sync_threads();
    }
    unsafe { *to.add(at) = *tile.add(thread::block_dim_x() as usize - 1 - at) };
}

#[derive(Clone, Copy)]
pub struct Image<'a> {
    pixels: &'a [f32],
    width: u32,
}

#[kernel]
pub unsafe fn first_column(job: (Image, *const f32, Output<f32>)) {
    let (image, scale, out) = job;
    if let Some(out) = out.own() {
        out.set(unsafe { *scale } * image.pixels[out.index() * image.width as usize]);
    }
}

#[address_space(global)]
static mut COUNT: u32 = 0;

#[kernel]
pub unsafe fn count() {
    unsafe { COUNT += 1 };
}

#[kernel]
pub unsafe fn read_count(out: Output<i32>) {
    unsafe { out.write(0, COUNT as i32) };
}
