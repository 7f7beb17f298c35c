//! Division by a number that the host knows. The usual kind takes some twenty instructions.

/// A divisor from 1 to 2³¹, for dividends below 2³¹.
#[derive(Clone, Copy, Debug, bytemuck::NoUninit)]
#[repr(C)]
pub struct Divisor {
    value: u32,
    /// 2^`shift` over it, rounded up.
    factor: u32,
    shift: u32,
}

impl Divisor {
    /// Works out its reciprocal.
    pub const fn new(value: u32) -> Self {
        let shift = 31 + value.next_power_of_two().ilog2();
        Self { value, factor: (1_u64 << shift).div_ceil(value as u64) as u32, shift }
    }

    /// Quotient and remainder.
    #[inline(always)]
    pub const fn divide(self, dividend: u32) -> (u32, u32) {
        let quotient = ((dividend as u64 * self.factor as u64) >> self.shift) as u32;
        (quotient, dividend - quotient * self.value)
    }
}
