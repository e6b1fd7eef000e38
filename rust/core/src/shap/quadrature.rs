//! Gauss-Legendre rules on [0, 1].

use std::f64::consts::PI;

pub(super) struct Quadrature {
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Quadrature {
    /// Exact for polynomials of degree below `2 * count`.
    pub fn new(count: usize) -> Self {
        let (points, weights) = (0..count).map(|root| point(root as f64, count)).unzip();
        Self { points, weights }
    }
}

/// A root of Legendre's polynomial by Newton's method, and its weight.
fn point(root: f64, degree: usize) -> (f64, f64) {
    let mut x = libm::cos(PI * (root + 0.75) / (degree as f64 + 0.5));
    for _ in 0..8 {
        let (value, slope) = legendre(degree, x);
        x -= value / slope;
    }
    let (_, slope) = legendre(degree, x);
    ((1.0 - x) / 2.0, 1.0 / ((1.0 - x * x) * slope * slope))
}

fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut lower, mut value) = (1.0, x);
    for n in (2..=degree).map(|n| n as f64) {
        (lower, value) = (value, ((2.0 * n - 1.0) * x * value - (n - 1.0) * lower) / n);
    }
    (value, degree as f64 * (x * value - lower) / (x * x - 1.0))
}
