//! `f16` and `bf16`, two to a register.

use core::array::from_fn;
use core::marker::PhantomData;
use core::ops::{Add, Mul, Sub};

use cuda_std::{bf16, f16};

use crate::sys::{has_ampere, pure};
use crate::{Element, Pack, Value, asm};

/// `f16` or `bf16`, for code that serves both.
pub trait Half: Element<Array = [Self; 8]> {
    #[doc(hidden)]
    const IS_BF16: bool;
    /// The nearest value, with ties to even.
    fn from_f32(value: f32) -> Self;
    /// Its exact value.
    fn to_f32(self) -> f32;
}

macro_rules! halves {
    ($($type:ident: $is_bf16:literal),*) => {$(
        impl Half for $type {
            const IS_BF16: bool = $is_bf16;

            #[inline(always)]
            fn from_f32(value: f32) -> Self {
                $type::from_f32(value)
            }

            #[inline(always)]
            fn to_f32(self) -> f32 {
                $type::to_f32(self)
            }
        }
    )*};
}

halves!(f16: false, bf16: true);

/// Two values in one register, which one instruction converts or computes with: CUDA C's `__half2`
/// and `__nv_bfloat162`. Arithmetic on `bf16` pairs needs `Compute80`.
///
/// ```no_run
/// # use warpline_kit::prelude::*;
/// let pair = Pair::<bf16>::from_f32([1.0, 2.0]);
/// assert_eq!((pair * pair + pair).to_f32(), [2.0, 6.0]);
/// ```
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pair<T>(u32, PhantomData<T>);

impl<T: Half> Pair<T> {
    const SIGNS: u32 = 0x8000_8000;
    const ONES: u32 = if T::IS_BF16 { 0x3f80_3f80 } else { 0x3c00_3c00 };
    const MINUS_ONES: u32 = Self::ONES | Self::SIGNS;

    /// The first value is in the low 16 bits.
    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits, PhantomData)
    }

    /// Likewise.
    #[inline(always)]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// The nearest values, with ties to even.
    #[inline(always)]
    pub fn from_f32([first, second]: [f32; 2]) -> Self {
        Self::from_bits(match (has_ampere(), T::IS_BF16) {
            (true, true) => pure!("cvt.rn.bf16x2.f32", reg32, second: reg32, first: reg32),
            (true, false) => pure!("cvt.rn.f16x2.f32", reg32, second: reg32, first: reg32),
            // SAFETY: two halves are 32 bits.
            _ => unsafe { core::mem::transmute_copy(&[first, second].map(T::from_f32)) },
        })
    }

    /// Their exact values.
    #[inline(always)]
    pub fn to_f32(self) -> [f32; 2] {
        if T::IS_BF16 {
            return [self.0 << 16, self.0 & 0xffff_0000].map(f32::from_bits);
        }
        let (first, second);
        // SAFETY: this touches no memory.
        unsafe {
            asm!(
                "{{ .reg .b16 low, high; mov.b32 {{low, high}}, {2};",
                "cvt.f32.f16 {0}, low; cvt.f32.f16 {1}, high; }}",
                out(reg32) first, out(reg32) second, in(reg32) self.0, options(pure, nomem),
            );
        }
        [first, second]
    }

    /// `self * factor + term`, with one rounding.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        let (a, b, c) = (self.0, factor.0, term.0);
        Self::from_bits(match T::IS_BF16 {
            true => pure!("fma.rn.bf16x2", reg32, a: reg32, b: reg32, c: reg32),
            false => pure!("fma.rn.f16x2", reg32, a: reg32, b: reg32, c: reg32),
        })
    }

    /// Both magnitudes.
    #[inline(always)]
    pub fn abs(self) -> Self {
        let bits = self.0;
        Self::from_bits(match has_ampere() && !T::IS_BF16 {
            // This one often joins the instruction that uses it.
            true => pure!("abs.f16x2", reg32, bits: reg32),
            false => bits & !Self::SIGNS,
        })
    }
}

impl Pair<f16> {
    /// Sixteen ones for each value that is at least `bound`'s, and zeros for the others. Needs
    /// `Compute80`.
    #[inline(always)]
    pub fn at_least(self, bound: Self) -> u32 {
        let (bits, bound) = (self.0, bound.0);
        pure!("set.ge.u32.f16x2", reg32, bits: reg32, bound: reg32)
    }
}

// Before Hopper `bf16` has only the fused instruction, which gives the same bits as fast.
macro_rules! operators {
    ($($operator:ident $method:ident: |$a:ident, $b:ident| $fused:expr;)*) => {$(
        impl<T: Half> $operator for Pair<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $fused
            }
        }
    )*};
}

operators! {
    Add add: |a, b| b.mul_add(Self::from_bits(Self::ONES), a);
    Sub sub: |a, b| b.mul_add(Self::from_bits(Self::MINUS_ONES), a);
    Mul mul: |a, b| a.mul_add(b, Self::from_bits(Self::SIGNS));
}

impl<T: Half> Value for Pair<T> {
    #[inline(always)]
    fn map_words(self, exchange: &impl Fn(u32) -> u32) -> Self {
        Self::from_bits(exchange(self.0))
    }
}

impl<T: Half> Pack<T> {
    /// Its values, two to a register.
    #[inline(always)]
    pub fn to_pairs(self) -> [Pair<T>; 4] {
        self.to_bits().map(Pair::from_bits)
    }

    /// The reverse.
    #[inline(always)]
    pub fn from_pairs(pairs: [Pair<T>; 4]) -> Self {
        Self::from_bits(pairs.map(Pair::to_bits))
    }

    /// Its exact values. This waits for the load, so start any others first.
    #[inline(always)]
    pub fn to_f32(self) -> [f32; 8] {
        let pairs = self.to_pairs().map(Pair::to_f32);
        from_fn(|i| pairs[i / 2][i % 2])
    }

    /// The nearest values, with ties to even.
    #[inline(always)]
    pub fn from_f32(values: [f32; 8]) -> Self {
        Self::from_pairs(from_fn(|i| Pair::from_f32([values[2 * i], values[2 * i + 1]])))
    }
}
