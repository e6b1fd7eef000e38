//! The four numbers that say everything about a set of rows.

use std::ops::{Add, Mul, Sub};

pub(super) const CONTROL: usize = 0;
pub(super) const TREATED: usize = 1;

/// Weight and weighted outcome, of the control and then the treated arm. A statistic's slopes in
/// these four numbers have the same shape, and use the same type.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sums {
    pub weight: [f64; 2],
    pub outcome: [f64; 2],
}

impl Sums {
    /// The slope of [`Self::mass`].
    pub(super) const MASS: Self = Self { weight: [1.0; 2], outcome: [0.0; 2] };

    /// The weight of both arms together.
    #[inline]
    pub(super) fn mass(self) -> f64 {
        self.weight[CONTROL] + self.weight[TREATED]
    }

    #[inline]
    pub(super) fn has_both_arms(self) -> bool {
        self.weight[CONTROL] > 0.0 && self.weight[TREATED] > 0.0
    }

    /// The treated mean less the control mean, and its slope.
    #[inline]
    pub(super) fn lift(self) -> (f64, Self) {
        let inverse = self.weight.map(f64::recip);
        let outcome = [-inverse[CONTROL], inverse[TREATED]];
        let signed_mean = [CONTROL, TREATED].map(|arm| self.outcome[arm] * outcome[arm]);
        let weight = [CONTROL, TREATED].map(|arm| -signed_mean[arm] * inverse[arm]);
        (signed_mean[CONTROL] + signed_mean[TREATED], Self { weight, outcome })
    }

    #[inline]
    pub(super) fn dot(self, other: Self) -> f64 {
        let Self { weight, outcome } = self.combine(other, Mul::mul);
        (weight[CONTROL] + outcome[CONTROL]) + (weight[TREATED] + outcome[TREATED])
    }

    #[inline]
    fn combine(self, other: Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        let pair = |a: [f64; 2], b: [f64; 2]| [operation(a[0], b[0]), operation(a[1], b[1])];
        Self { weight: pair(self.weight, other.weight), outcome: pair(self.outcome, other.outcome) }
    }
}

impl Add for Sums {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.combine(other, Add::add)
    }
}

impl Sub for Sums {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.combine(other, Sub::sub)
    }
}

impl Mul<f64> for Sums {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f64) -> Self {
        self.combine(Self { weight: [factor; 2], outcome: [factor; 2] }, Mul::mul)
    }
}
