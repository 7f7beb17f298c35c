//! Real and complex arithmetic under one name, so that a kernel is written once for both.

use crate::ptx::{fma, global, shared, warp};
use core::ops::{Add, Mul, Sub};

/// A real number's imaginary part is never read, so it takes no register.
#[derive(Clone, Copy)]
pub struct Number<const COMPLEX: bool> {
    pub re: f32,
    pub im: f32,
}

impl<const COMPLEX: bool> Number<COMPLEX> {
    pub const FLOATS: u32 = 1 + COMPLEX as u32;
    pub const ZERO: Self = Self::real(0.0);
    pub const ONE: Self = Self::real(1.0);

    pub const fn real(re: f32) -> Self {
        Self { re, im: 0.0 }
    }

    /// From its floats, by their index.
    #[inline(always)]
    pub fn from_fn(part: impl Fn(usize) -> f32) -> Self {
        Self { re: part(0), im: if COMPLEX { part(1) } else { 0.0 } }
    }

    #[inline(always)]
    pub fn map(self, change: impl Fn(f32) -> f32) -> Self {
        Self::from_fn(|index| change([self.re, self.im][index]))
    }

    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self { im: -self.im, ..self }
    }

    #[inline(always)]
    pub fn is_finite(self) -> bool {
        self.re.is_finite() & (!COMPLEX | self.im.is_finite())
    }

    /// `self + a · b`.
    #[inline(always)]
    pub fn plus_product(self, a: Self, b: Self) -> Self {
        let (re, im) = (fma(a.re, b.re, self.re), fma(a.re, b.im, self.im));
        if COMPLEX {
            Self { re: fma(negated(a.im), b.im, re), im: fma(a.im, b.re, im) }
        } else {
            Self::real(re)
        }
    }

    /// `self - a · b`.
    #[inline(always)]
    pub fn minus_product(self, a: Self, b: Self) -> Self {
        self.plus_product(a.map(negated), b)
    }

    /// The quotient, whatever the sizes. In FP32 a complex divisor's square could overflow.
    #[inline(always)]
    pub fn over(self, divisor: Self) -> Self {
        if !COMPLEX {
            return Self::real(self.re / divisor.re);
        }
        let [a, b, c, d] = [self.re, self.im, divisor.re, divisor.im].map(f64::from);
        let scale = 1.0 / (c * c + d * d);
        if scale == 0.0 {
            // The divisor is infinite, and its products below would meet that zero.
            return self.map(|part| part * 0.0);
        }
        Self { re: ((a * c + b * d) * scale) as f32, im: ((b * c - a * d) * scale) as f32 }
    }

    /// The same in three steps: a product with the `reciprocal`, corrected by its remainder. Where
    /// that fails, as for a divisor that is subnormal, the result is not finite.
    #[inline(always)]
    pub fn quickly_over(self, divisor: Self, reciprocal: Self) -> Self {
        let estimate = self * reciprocal;
        estimate.plus_product(self.minus_product(divisor, estimate), reciprocal)
    }

    /// The one that `lane` has. The whole warp calls this together.
    #[inline(always)]
    pub fn of_lane(self, lane: u32) -> Self {
        self.map(|part| f32::from_bits(warp::read_lane(part.to_bits(), lane)))
    }

    /// The one at `address` if it is `present`, and otherwise this one.
    #[inline(always)]
    pub unsafe fn or_load(self, address: *mut f32, present: bool) -> Self {
        // SAFETY: the caller's promise.
        Self::from_fn(|index| unsafe {
            global::load_or!("b32", address.wrapping_add(index), present, [self.re, self.im][index])
        })
    }

    #[inline(always)]
    pub unsafe fn store(self, address: *mut f32, wanted: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            match COMPLEX {
                true => global::store2_if!(address, [self.re, self.im], wanted),
                false => global::store_if!(address, self.re, wanted),
            }
        }
    }

    #[inline(always)]
    pub unsafe fn load_shared(address: u32) -> Self {
        // SAFETY: the caller's promise.
        Self::from_fn(|index| unsafe { shared::load!(address + 4 * index as u32) })
    }

    #[inline(always)]
    pub unsafe fn store_shared(self, address: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            match COMPLEX {
                true => shared::store2!(address, [self.re, self.im]),
                false => shared::store!(address, self.re),
            }
        }
    }
}

/// ptxas folds this into a multiply-add. LLVM would flip the bit of a value that assembly gave.
#[inline(always)]
fn negated(value: f32) -> f32 {
    let result;
    // SAFETY: this touches no memory.
    unsafe {
        core::arch::asm!("neg.f32 {}, {};", out(reg32) result, in(reg32) value, options(pure, nomem))
    };
    result
}

impl<const COMPLEX: bool> Add for Number<COMPLEX> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<const COMPLEX: bool> Sub for Number<COMPLEX> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<const COMPLEX: bool> Mul for Number<COMPLEX> {
    type Output = Self;

    /// Adding -0 changes nothing, so this compiles to a plain product.
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { re: -0.0, im: -0.0 }.plus_product(self, other)
    }
}
