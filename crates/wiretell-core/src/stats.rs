//! Small summaries of numbers. Each is 0 where there is nothing to summarise.

/// The arithmetic mean.
pub fn mean(values: &[f64]) -> f64 {
    ratio(values.iter().sum(), values.len() as f64)
}

/// The population standard deviation.
pub fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values);
    ratio(values.iter().map(|value| (value - centre).powi(2)).sum(), values.len() as f64).sqrt()
}

/// The greatest value.
pub fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().reduce(f64::max).unwrap_or(0.0)
}

/// The least value.
pub fn least(values: &[f64]) -> f64 {
    values.iter().copied().reduce(f64::min).unwrap_or(0.0)
}

/// A quotient, or 0 where the divisor is.
#[inline]
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { 0.0 } else { part / whole }
}

/// The quantile of ascending values, interpolated linearly as NumPy does.
pub fn sorted_quantile(sorted: &[f64], share: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else { return 0.0 };
    let position = share * last as f64;
    let below = position as usize;
    sorted[below] + (sorted[last.min(below + 1)] - sorted[below]) * (position - below as f64)
}

/// The quantile of values in any order, which it leaves in another.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    let position = share * last as f64;
    let (_, &mut low, above) = values.select_nth_unstable_by(position as usize, f64::total_cmp);
    if above.is_empty() { low } else { low + (least(above) - low) * position.fract() }
}

/// The index of the greatest value; the first of equals.
pub fn argmax<T: PartialOrd>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

/// Turns scores into probabilities.
pub fn softmax(mut scores: Vec<f32>) -> Vec<f32> {
    let greatest = scores.iter().copied().fold(f32::MIN, f32::max);
    scores.iter_mut().for_each(|score| *score = crate::vector::decay(greatest - *score));
    let sum: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= sum);
    scores
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate() {
        assert_eq!(sorted_quantile(&[1.0, 2.0, 4.0, 8.0], 0.75), 5.0);
        assert_eq!(quantile(&mut [8.0, 1.0, 4.0, 2.0], 0.75), 5.0);
        assert_eq!(quantile(&mut [8.0, 1.0], 1.0), 8.0);
        assert_eq!(quantile(&mut [], 0.5), 0.0);
    }
}
