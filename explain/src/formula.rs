//! The contents of a buffer that is too large to make, and is only predicted on.

use std::sync::Arc;

use crate::{Element, Formula};

impl Formula {
    pub(crate) fn contents(&self, element: Element, len: u64) -> sim::Contents {
        let size = element.size();
        let of_position = |value: Box<dyn Fn(u64) -> f64 + Send + Sync>| -> sim::Contents {
            Arc::new(move |offset, bytes| {
                for (at, bytes) in (offset / size as u64..).zip(bytes.chunks_mut(size)) {
                    bytes.copy_from_slice(&element.bits_of(value(at)).to_le_bytes()[..size]);
                }
            })
        };
        match *self {
            Self::Each(ref number) => {
                let sector = number.repeat(32 / size);
                Arc::new(move |_, bytes| bytes.copy_from_slice(&sector))
            }
            Self::Patches(ref patches) => sim::patched(patches.clone()),
            Self::Ramp => of_position(Box::new(|at| at as f64)),
            Self::Random(seed) => {
                let end = len.min(1 << (8 * size - 1)) as f64;
                let draw = move |at: u64| {
                    fastrand::Rng::with_seed(
                        seed.wrapping_add(at.wrapping_mul(0x9e37_79b9_7f4a_7c15)),
                    )
                    .f64()
                };
                of_position(Box::new(move |at| {
                    if element.is_float() { draw(at) } else { (draw(at) * end).floor() }
                }))
            }
        }
    }
}
