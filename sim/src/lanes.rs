//! Values that a warp holds once a lane. The loops here are written so that they vectorise.

/// One 32-bit value for each lane.
pub(crate) type Row = [u32; 32];

/// A set of lanes, one bit each.
pub(crate) type Lanes = u32;

#[inline(always)]
pub(crate) fn row(mut value: impl FnMut(usize) -> u32) -> Row {
    let mut row = [0; 32];
    for (lane, slot) in row.iter_mut().enumerate() {
        *slot = value(lane);
    }
    row
}

#[inline(always)]
pub(crate) fn lanes_where(test: impl Fn(usize) -> bool) -> Lanes {
    let mut flags = [0_u8; 32];
    for (lane, flag) in flags.iter_mut().enumerate() {
        *flag = if test(lane) { 0xff } else { 0 };
    }
    cfg_select! {
        // SAFETY: any bytes make a vector, and every x86-64 has SSE2.
        target_arch = "x86_64" => unsafe {
            use std::arch::x86_64::{__m128i, _mm_movemask_epi8};
            let [low, high] = std::mem::transmute::<[u8; 32], [__m128i; 2]>(flags);
            (_mm_movemask_epi8(low) | _mm_movemask_epi8(high) << 16) as Lanes
        },
        _ => flags.iter().rfold(0, |lanes, &flag| lanes << 1 | Lanes::from(flag & 1)),
    }
}

/// Whether all 32 lanes make accesses of `width` bytes that lie side by side, in order.
#[inline(always)]
pub(crate) fn is_run(offsets: &Row, lanes: Lanes, width: u32) -> bool {
    let wanted = |lane: usize| offsets[0].wrapping_add((lane as u32).wrapping_mul(width));
    lanes == Lanes::MAX && *offsets == row(wanted)
}

#[inline(always)]
pub(crate) fn has(lanes: Lanes, lane: usize) -> bool {
    lanes & 1 << lane != 0
}

/// The lowest lane of a set that is not empty.
#[inline(always)]
pub(crate) fn first(lanes: Lanes) -> usize {
    lanes.trailing_zeros() as usize % 32
}

#[inline(always)]
pub(crate) fn each(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| first(lanes));
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

/// Splits `lanes` into the sets that have the same `key`.
pub(crate) fn groups<K: PartialEq>(
    mut lanes: Lanes,
    key: impl Fn(usize) -> K,
) -> impl Iterator<Item = (K, Lanes)> {
    std::iter::from_fn(move || {
        let shared = (lanes != 0).then(|| key(first(lanes)))?;
        let group = lanes & lanes_where(|lane| key(lane) == shared);
        lanes &= !group;
        Some((shared, group))
    })
}

/// Runs `work`, compiled for AVX2 and FMA where the CPU has them. Only what is inlined into `work`
/// gains, which is why the hot path is marked `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }

        use std::arch::is_x86_feature_detected as has;
        if has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
            // SAFETY: the CPU has every feature that `with_avx2` is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
