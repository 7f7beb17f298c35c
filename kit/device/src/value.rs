//! What threads can exchange.

use core::ops::Add;

/// A value that a shuffle can carry: a number, a `bool`, or a pair or an array of such values.
///
/// ```
/// #[derive(Clone, Copy)]
/// struct Complex(f32, f32);
///
/// impl warpline_kit::Value for Complex {
///     fn map_words(self, exchange: &impl Fn(u32) -> u32) -> Self {
///         Self(self.0.map_words(exchange), self.1.map_words(exchange))
///     }
/// }
/// ```
pub trait Value: Copy {
    /// Passes each of its 32-bit words through `exchange`, in an order that is the same for all.
    fn map_words(self, exchange: &impl Fn(u32) -> u32) -> Self;
}

/// An integer or a float. An integer's sum wraps, and a float's `min` and `max` pass over NaN.
/// A sum of `f16` or `bf16` rounds at each step, so a long one is better taken in `f32`.
pub trait Number: Value + Add<Output = Self> {
    /// The smaller of two.
    fn smaller(self, other: Self) -> Self;
    /// The larger of two.
    fn larger(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($($type:ty),* => |$value:ident, $exchange:ident| $exchanged:expr) => {$(
        impl Value for $type {
            #[inline(always)]
            #[allow(clippy::unnecessary_cast, reason = "one body serves several types")]
            fn map_words(self, $exchange: &impl Fn(u32) -> u32) -> Self {
                let $value = self;
                $exchanged
            }
        }

        impl Number for $type {
            #[inline(always)]
            fn smaller(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn larger(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*};
}

numbers!(u8, i8, u16, i16, u32, i32 => |value, exchange| exchange(value as u32) as Self);
numbers!(u64, i64, usize, isize => |value, exchange| {
    let (low, high) = (exchange(value as u32), exchange((value as u64 >> 32) as u32));
    (u64::from(high) << 32 | u64::from(low)) as Self
});
numbers!(f32, f64 => |value, exchange| Self::from_bits(value.to_bits().map_words(exchange)));

/// Their own `min` and `max` keep a NaN that comes first.
#[cfg(any(target_os = "cuda", feature = "editor"))]
macro_rules! halves {
    ($($type:ty),*) => {$(
        impl Value for $type {
            #[inline(always)]
            fn map_words(self, exchange: &impl Fn(u32) -> u32) -> Self {
                Self::from_bits(self.to_bits().map_words(exchange))
            }
        }

        impl Number for $type {
            #[inline(always)]
            fn smaller(self, other: Self) -> Self {
                Self::from_f32(self.to_f32().min(other.to_f32()))
            }

            #[inline(always)]
            fn larger(self, other: Self) -> Self {
                Self::from_f32(self.to_f32().max(other.to_f32()))
            }
        }
    )*};
}

#[cfg(any(target_os = "cuda", feature = "editor"))]
halves!(cuda_std::f16, cuda_std::bf16);

impl Value for bool {
    #[inline(always)]
    fn map_words(self, exchange: &impl Fn(u32) -> u32) -> Self {
        exchange(self.into()) != 0
    }
}

impl<A: Value, B: Value> Value for (A, B) {
    #[inline(always)]
    fn map_words(self, exchange: &impl Fn(u32) -> u32) -> Self {
        (self.0.map_words(exchange), self.1.map_words(exchange))
    }
}

impl<T: Value, const N: usize> Value for [T; N] {
    #[inline(always)]
    fn map_words(self, exchange: &impl Fn(u32) -> u32) -> Self {
        self.map(|value| value.map_words(exchange))
    }
}
