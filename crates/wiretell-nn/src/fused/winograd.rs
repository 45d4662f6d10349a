//! Convolution with fewer multiplications (Toom, Cook and Winograd).
//!
//! A product of polynomials is known from its values at as many points as it has coefficients. Transposed, that gives
//! a tile of a convolution as `gather * ((filter * taps) . (spread * inputs))`, with one product of channels for each
//! real point and three for each pair of complex ones. DF's filters then take 17 products for 7 outputs, and not 56.

use num_complex::Complex64;

use super::mix::Mixer;

/// Real points further from 1 than these would cost too much precision; those on the unit circle cost none.
const REAL_POINTS: [f64; 7] = [0.0, 1.0, -1.0, 2.0, -0.5, -2.0, 0.5];
/// In degrees. Each stands for its conjugate too.
const ANGLES: [f64; 3] = [60.0, 90.0, 120.0];

/// A real product that a point takes: how much of each factor's real and imaginary part goes in, and what it adds to the
/// value at the point and its conjugate.
type Part = ([f64; 2], Complex64);
const REAL: [Part; 1] = [([1.0, 0.0], Complex64::ONE)];
/// Gauss's three for a complex product: the real parts, the imaginary parts, and their sums.
const GAUSS: [Part; 3] = [
    ([1.0, 0.0], Complex64::new(2.0, -2.0)),
    ([0.0, 1.0], Complex64::new(-2.0, -2.0)),
    ([1.0, 1.0], Complex64::new(0.0, 2.0)),
];

pub(super) struct Scheme {
    /// The steps that a tile reads.
    pub inputs: usize,
    /// The steps that it gives.
    pub outputs: usize,
    pub products: usize,
    /// For each product, the weight of each tap.
    pub filter: Vec<f32>,
    /// From inputs to products, and its transpose.
    pub spread: [Mixer; 2],
    /// From products to outputs, and its transpose.
    pub gather: [Mixer; 2],
}

/// One product of channels.
struct Product {
    /// The weight of each input.
    spread: Vec<f64>,
    /// The weight of each tap.
    filter: Vec<f64>,
    /// Its weight in each output.
    gather: Vec<f64>,
}

fn both_ways(sources: usize, targets: usize, weight: impl Fn(usize, usize) -> f64) -> [Mixer; 2] {
    [
        Mixer::new(sources, targets, |from, to| weight(from, to) as f32),
        Mixer::new(targets, sources, |from, to| weight(to, from) as f32),
    ]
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
        let mut products = Vec::new();
        for &point in &points {
            let others = || roots.iter().copied().filter(|&root| root != point);
            let scale: Complex64 = others().map(|root| point - root).product();
            let lagrange = with_roots(others());
            for &([real, imaginary], share) in if point.im == 0.0 { &REAL[..] } else { &GAUSS } {
                let powers = (0..).map(|degree| point.powu(degree)).map(|power| real * power.re + imaginary * power.im);
                products.push(Product {
                    spread: lagrange.iter().map(|value| (value / scale * share).re).chain([0.0]).collect(),
                    filter: powers.clone().take(width).collect(),
                    gather: powers.take(outputs).collect(),
                });
            }
        }
        // The point at infinity: the product of the highest coefficients.
        let highest = |count: usize| (1..=count).map(|place| f64::from(place == count)).collect();
        let spread = with_roots(roots.iter().copied()).iter().map(|value| value.re).collect();
        products.push(Product { spread, filter: highest(width), gather: highest(outputs) });
        Some(Self {
            inputs,
            outputs,
            products: products.len(),
            filter: products.iter().flat_map(|product| &product.filter).map(|&weight| weight as f32).collect(),
            spread: both_ways(inputs, products.len(), |input, product| products[product].spread[input]),
            gather: both_ways(products.len(), outputs, |product, output| products[product].gather[output]),
        })
    }
}
