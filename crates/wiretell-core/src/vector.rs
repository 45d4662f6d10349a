//! Vector instructions, chosen at run time.

/// Runs `work` compiled for the best instructions that the processor has. Mark the closure `#[inline(always)]`.
///
/// The bound matters: handed straight to `pulp`, a closure is called through a shim that is compiled without them.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// e to the power of `-x`, for x of 0 or more, to single precision. The library's `exp` takes one value at a time.
#[inline(always)]
pub fn decay(x: f32) -> f32 {
    // Adding this rounds to a whole number and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // The floor keeps products of results out of the slow subnormal range.
    let x = if x < 30.0 { -x } else { -30.0 };
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let halvings = shifted - ROUNDER;
    let rest = (x - halvings * (355.0 / 512.0)) + halvings * 2.121_944_4e-4;
    let series = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let power = series.iter().fold(1.0 / 5040.0, |sum, coefficient| sum * rest + coefficient);
    power * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decay_is_as_good_as_the_library() {
        for x in (0..3000).map(|step| step as f32 / 100.0) {
            assert!((f64::from(decay(x)) / (-f64::from(x)).exp() - 1.0).abs() < 3e-7, "{x}");
        }
    }
}
