//! 95% intervals over groups.
//!
//! Samples of one group are alike, so the variance comes from leaving out one group at a time. It sets the effective
//! number of samples of an exact binomial interval, which shrinks further with few groups (Korn and Graubard, 1998).

use statrs::distribution::{Beta, ContinuousCDF, StudentsT};
use wiretell_core::stats::{deviation, mean};

use crate::results::Estimate;

const TAIL: f64 = 0.025;
const NORMAL_QUANTILE: f64 = 1.959_963_984_540_054;

/// The interval of a share of `samples`, given the share with each group left out.
pub(crate) fn estimate(value: f64, samples: usize, left_out: &[f64]) -> Estimate {
    let groups = left_out.len();
    let Ok(student) = StudentsT::new(0.0, 1.0, groups as f64 - 1.0) else {
        return Estimate { value, low: None, high: None, groups };
    };
    let variance = (groups - 1) as f64 * deviation(left_out).powi(2);
    let spread = value * (1.0 - value);
    // Each group is worth one sample at the least. With nothing but hits or misses, no more can be told.
    let few_groups = (NORMAL_QUANTILE / student.inverse_cdf(1.0 - TAIL)).powi(2);
    let worth =
        if spread > 0.0 { (spread / variance).min(samples as f64) * few_groups } else { 0.0 }.max(groups as f64);
    let (hits, misses) = (value * worth, (1.0 - value) * worth);
    let quantile = |a: f64, b: f64, share: f64, edge: f64| Beta::new(a, b).map_or(edge, |beta| invert(&beta, share));
    let (low, high) = (quantile(hits, misses + 1.0, TAIL, 0.0), quantile(hits + 1.0, misses, 1.0 - TAIL, 1.0));
    Estimate { value, low: Some(low.min(value)), high: Some(high.max(value)), groups }
}

/// Bisection, because the library's own inverse can stall on extreme shapes.
fn invert(beta: &Beta, share: f64) -> f64 {
    let narrow = |(low, high): (f64, f64), _| {
        if beta.cdf((low + high) / 2.0) < share { ((low + high) / 2.0, high) } else { (low, (low + high) / 2.0) }
    };
    (0..40).fold((0.0, 1.0), narrow).1
}

/// The share of hits among (group, hit) pairs; none without any.
pub(crate) fn share(trials: impl Iterator<Item = (usize, bool)>) -> Option<Estimate> {
    let mut trials: Vec<(usize, bool)> = trials.collect();
    trials.sort_by_key(|trial| trial.0);
    let hits_in = |trials: &[(usize, bool)]| trials.iter().filter(|trial| trial.1).count();
    let (hits, count) = (hits_in(&trials), trials.len());
    let without = |group: &[(usize, bool)]| (hits - hits_in(group)) as f64 / (count - group.len()) as f64;
    let left_out: Vec<f64> = trials.chunk_by(|a, b| a.0 == b.0).map(without).collect();
    (count > 0).then(|| estimate(hits as f64 / count as f64, count, &left_out))
}

/// The mean of independent figures from 0 to 1, each a group of its own.
pub(crate) fn mean_share(values: &[f64]) -> Estimate {
    // A figure sums up many trials, so its variance and not this count should set the interval.
    const TRIALS: usize = 10_000;
    let (sum, count) = (values.iter().sum::<f64>(), values.len());
    let left_out: Vec<f64> = values.iter().map(|value| (sum - value) / (count - 1) as f64).collect();
    estimate(mean(values).clamp(0.0, 1.0), count * TRIALS, &left_out)
}

/// The mean of independent figures of 0 or more, with Student's interval.
pub(crate) fn mean_amount(values: &[f64]) -> Estimate {
    let found = mean_over_groups((0..).zip(values.iter().copied()).collect());
    Estimate { low: found.low.map(|low| low.max(0.0)), ..found }
}

/// The mean of (group, figure) pairs, with Student's interval on the variance from leaving out one group at a time.
pub(crate) fn mean_over_groups(mut figures: Vec<(u64, f64)>) -> Estimate {
    figures.sort_by_key(|figure| figure.0);
    let total = |figures: &[(u64, f64)]| figures.iter().map(|figure| figure.1).sum::<f64>();
    let (sum, count) = (total(&figures), figures.len());
    let without = |group: &[(u64, f64)]| (sum - total(group)) / (count - group.len()) as f64;
    let left_out: Vec<f64> = figures.chunk_by(|a, b| a.0 == b.0).map(without).collect();
    let (value, groups) = (sum / count as f64, left_out.len());
    let student = StudentsT::new(0.0, 1.0, groups as f64 - 1.0).ok();
    let margin =
        student.map(|student| student.inverse_cdf(1.0 - TAIL) * deviation(&left_out) * (groups as f64 - 1.0).sqrt());
    Estimate { value, low: margin.map(|margin| value - margin), high: margin.map(|margin| value + margin), groups }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use wiretell_core::Seed;

    use super::*;

    #[test]
    fn a_mean_over_groups_has_the_interval_of_a_paired_t_test() {
        // Group means 1, 2 and 6 have a standard error of sqrt(7 / 3), and t is 4.3027 for two degrees of freedom.
        let found = mean_over_groups(vec![(0, 0.0), (1, 2.0), (2, 6.0), (0, 2.0), (1, 2.0), (2, 6.0)]);
        assert_eq!((found.value, found.groups), (3.0, 3));
        assert!((found.high.unwrap() - 3.0 - 4.3027 * (7f64 / 3.0).sqrt()).abs() < 1e-3);
    }

    #[test]
    fn one_group_gives_no_interval() {
        assert_eq!(
            share([(0, true), (0, false)].into_iter()),
            Some(Estimate { value: 0.5, low: None, high: None, groups: 1 })
        );
    }

    #[test]
    fn independent_samples_get_about_the_clopper_pearson_interval() {
        // SciPy gives 0.87971 to 0.91789 for 900 of 1,000.
        let found = share((0..1000).map(|index| (index, index < 900))).unwrap();
        assert!(
            (found.low.unwrap() - 0.87971).abs() < 1e-4 && (found.high.unwrap() - 0.91789).abs() < 1e-4,
            "{found:?}"
        );
    }

    #[test]
    fn means_of_draws_get_intervals_that_cover_the_truth() {
        // The deviation is 1 and Student's quantile 4.3027.
        assert!((mean_amount(&[9.0, 10.0, 11.0]).high.unwrap() - 10.0 - 4.3027 / 3f64.sqrt()).abs() < 1e-4);
        let mut rng = Seed(3).rng();
        for (a, b) in [(0.3, 9.0), (6.0, 4.0)] {
            let figures = rand_distr::Beta::new(a, b).unwrap();
            let mut covers = |_: &usize| {
                let found = mean_share(&[(); 30].map(|()| rng.sample(figures)));
                (found.low.unwrap()..=found.high.unwrap()).contains(&(a / (a + b)))
            };
            let covered = (0..400).filter(&mut covers).count();
            assert!((365..400).contains(&covered), "{covered} of 400 for Beta({a}, {b})");
        }
    }

    #[test]
    fn paired_differences_get_intervals_that_cover_the_truth() {
        let (mut rng, rates) = (Seed(5).rng(), rand_distr::Beta::new(6.0, 4.0).unwrap());
        for groups in [3, 5, 10, 100] {
            let mut covers = |_: &usize| {
                let own: Vec<f64> = (0..groups).map(|_| rng.sample(rates)).collect();
                let mut difference =
                    |group: usize| f64::from(rng.random_bool(own[group])) - f64::from(rng.random_bool(0.5));
                let found =
                    mean_over_groups((0..groups * 40).map(|nth| (nth as u64 / 40, difference(nth / 40))).collect());
                (found.low.unwrap()..=found.high.unwrap()).contains(&0.1)
            };
            let covered = (0..1000).filter(&mut covers).count();
            assert!((925..=975).contains(&covered), "{covered} of 1,000 with {groups} groups");
        }
    }

    #[test]
    fn three_perfect_groups_prove_little() {
        let found = share((0..300).map(|index| (index % 3, true))).unwrap();
        assert!((found.low.unwrap() - TAIL.cbrt()).abs() < 1e-9);
    }

    #[test]
    fn intervals_cover_the_truth_with_few_and_with_many_groups() {
        let mut rng = Seed(7).rng();
        for (a, b) in [(8.0, 2.0), (2.0, 2.0), (19.0, 1.0)] {
            let rates = rand_distr::Beta::new(a, b).unwrap();
            for groups in [3, 5, 10, 100] {
                let mut covers = |_: &usize| {
                    let group_rates: Vec<f64> = (0..groups).map(|_| rng.sample(rates)).collect();
                    let found =
                        share((0..groups * 40).map(|index| (index / 40, rng.random_bool(group_rates[index / 40]))))
                            .unwrap();
                    (found.low.unwrap()..=found.high.unwrap()).contains(&(a / (a + b)))
                };
                let covered = (0..400).filter(&mut covers).count();
                assert!(covered >= 370, "{covered} of 400 with {groups} groups of Beta({a}, {b})");
            }
        }
    }
}
