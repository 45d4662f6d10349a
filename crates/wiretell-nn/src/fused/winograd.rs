//! Convolution with fewer multiplications (Toom, Cook and Winograd).
//!
//! A product of polynomials is known from its values at as many points as it has coefficients. Transposed, that gives
//! a tile of a convolution as `gather * ((filter * taps) . (spread * inputs))`, with one product of channels for each
//! real point and three for each pair of complex ones. DF's filters then take 17 products for 7 outputs, and not 56.

use num_complex::Complex64;

use super::matrix::Matrix;

/// Real points further from 1 than these would cost too much precision; those on the unit circle cost none.
const REAL_POINTS: [f64; 7] = [0.0, 1.0, -1.0, 2.0, -0.5, -2.0, 0.5];
/// In degrees. Each stands for its conjugate too.
const ANGLES: [f64; 3] = [60.0, 90.0, 120.0];

pub(super) struct Scheme {
    /// The steps that a tile reads.
    pub inputs: usize,
    /// The steps that it gives.
    pub outputs: usize,
    pub products: usize,
    spread: Vec<f32>,
    filter: Vec<f32>,
    gather: Vec<f32>,
}

/// The coefficients of the polynomial with these roots, from the constant up.
fn with_roots(roots: impl Iterator<Item = Complex64>) -> Vec<Complex64> {
    roots.fold(vec![Complex64::ONE], |lower, root| {
        let at = |degree: usize| lower.get(degree).copied().unwrap_or_default();
        (0..=lower.len()).map(|degree| at(degree.wrapping_sub(1)) - root * at(degree)).collect()
    })
}

impl Scheme {
    /// The scheme for filters of `width` taps, if there is one. Short tiles waste less on short sequences.
    pub fn new(width: usize, short: bool) -> Option<Self> {
        let (reals, angles) = match width {
            3 if short => (&REAL_POINTS[..5], &ANGLES[..0]),
            3..=4 => (&REAL_POINTS[..], &ANGLES[..0]),
            5..=8 => (&REAL_POINTS[..], &ANGLES[..]),
            _ => return None,
        };
        let on_circle = |angle: &f64| Complex64::cis(angle.to_radians());
        let points: Vec<Complex64> = reals.iter().map(Complex64::from).chain(angles.iter().map(on_circle)).collect();
        let roots: Vec<Complex64> = points.iter().copied().chain(angles.iter().map(|a| on_circle(a).conj())).collect();
        let inputs = roots.len() + 1;
        let outputs = inputs + 1 - width;
        let mut scheme = Self { inputs, outputs, products: 0, spread: vec![], filter: vec![], gather: vec![] };
        for &point in &points {
            let others = || roots.iter().copied().filter(|&root| root != point);
            let scale: Complex64 = others().map(|root| point - root).product();
            let basis: Vec<Complex64> = with_roots(others()).into_iter().map(|value| value / scale).collect();
            // Gauss's three real products for a complex one: the real parts, the imaginary parts, and their sums.
            let gauss = [((1.0, 0.0), (2.0, -2.0)), ((0.0, 1.0), (-2.0, -2.0)), ((1.0, 1.0), (0.0, 2.0))];
            for &((real, imaginary), (re, im)) in if point.im == 0.0 { &[((1.0, 0.0), (1.0, 0.0))][..] } else { &gauss }
            {
                let power = |degree: usize, _| {
                    let power = point.powu(degree as u32);
                    real * power.re + imaginary * power.im
                };
                scheme.add_product(basis.iter().map(|value| (value * Complex64::new(re, im)).re), power);
            }
        }
        // The point at infinity: the product of the highest coefficients.
        let highest = |degree: usize, count: usize| f64::from(degree + 1 == count);
        scheme.add_product(with_roots(roots.iter().copied()).iter().map(|value| value.re), highest);
        Some(scheme)
    }

    /// `evaluate` gives the weight of one of so many coefficients in this product's factor.
    fn add_product(&mut self, basis: impl Iterator<Item = f64>, evaluate: impl Fn(usize, usize) -> f64) {
        let row = |count: usize| (0..count).map(|degree| evaluate(degree, count) as f32).collect::<Vec<_>>();
        self.products += 1;
        self.spread.extend(basis.chain([0.0]).take(self.inputs).map(|value| value as f32));
        self.filter.extend(row(self.inputs + 1 - self.outputs));
        self.gather.extend(row(self.outputs));
    }

    /// [product, input]
    pub fn spread(&self) -> Matrix<'_> {
        Matrix::spaced(&self.spread, [self.products, self.inputs], self.inputs)
    }

    /// [product, tap], row by row.
    pub fn filter(&self) -> &[f32] {
        &self.filter
    }

    /// [output, product]
    pub fn gather(&self) -> Matrix<'_> {
        Matrix::spaced(&self.gather, [self.products, self.outputs], self.outputs).transposed()
    }
}
