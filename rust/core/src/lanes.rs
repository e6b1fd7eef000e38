//! Eight numbers at once, so that a criterion reads as its formula and compiles to vector code.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

pub const LANES: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    fn zip(mut self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        for lane in 0..LANES {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }

    /// The larger of each pair. A NaN in `other` is passed over.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if b > a { b } else { a })
    }

    /// `below` in the lanes that are under `limit`, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_below(self, limit: f64, below: Self, mut otherwise: Self) -> Self {
        for lane in 0..LANES {
            otherwise.0[lane] =
                if self.0[lane] < limit { below.0[lane] } else { otherwise.0[lane] };
        }
        otherwise
    }

    #[inline(always)]
    pub fn square(self) -> Self {
        self * self
    }

    #[inline(always)]
    pub fn widen(values: &[f32; LANES]) -> Self {
        let mut wide = Self::default();
        wide.0.iter_mut().zip(values).for_each(|(wide, &value)| *wide = value.into());
        wide
    }

    #[inline(always)]
    pub fn narrow(self) -> [f32; LANES] {
        let mut narrow = [0.0; LANES];
        narrow.iter_mut().zip(self.0).for_each(|(narrow, value)| *narrow = value as f32);
        narrow
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.iter().sum()
    }

    /// `1 / (1 + exp(-x))`, which never quite reaches 0 or 1.
    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        const LIMIT: f64 = 36.0;
        // Adding this leaves a number's nearest integer, plus an exponent's bias, in the low bits.
        const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64 + 1023.0;
        let power = self.zip(self, |x, _| (-x).clamp(-LIMIT, LIMIT));
        let rounded = power * std::f64::consts::LOG2_E + ROUNDER;
        let rest = power - (rounded - ROUNDER) * std::f64::consts::LN_2;
        // Padé's approximation of exp(rest) is (even + odd) / (even - odd).
        let square = rest.square();
        let even = (square * 30.0 + 3360.0) * square + 30240.0;
        let odd = ((square + 420.0) * square + 15120.0) * rest;
        let scale = rounded.zip(rounded, |bits, _| f64::from_bits(bits.to_bits() << 52));
        (even - odd) / ((even - odd) + scale * (even + odd))
    }

    /// For positive, normal numbers. The system's logarithm neither vectorises nor gives the same
    /// bits on every platform.
    #[inline(always)]
    pub fn log2(self) -> Self {
        const ONE: u64 = 1f64.to_bits();
        const SHIFT: u64 = ONE - std::f64::consts::FRAC_1_SQRT_2.to_bits();
        const TWO_TO_52: f64 = (1u64 << 52) as f64;
        // Each number is mantissa * 2^exponent, with the mantissa within a factor √2 of one.
        let (mut mantissa, mut exponent) = (self, self);
        for lane in 0..LANES {
            let bits = self.0[lane].to_bits();
            let biased = bits.wrapping_add(SHIFT) >> 52;
            exponent.0[lane] = f64::from_bits(TWO_TO_52.to_bits() | biased) - (TWO_TO_52 + 1023.0);
            mantissa.0[lane] = f64::from_bits(bits.wrapping_sub(biased << 52).wrapping_add(ONE));
        }
        // ln m = 2 artanh z, whose series needs few terms as |z| < 0.172.
        let z = (mantissa - 1.0) / (mantissa + 1.0);
        let z2 = z.square();
        let z4 = z2.square();
        let low = (z2 * (1.0 / 3.0) + 1.0) + z4 * (z2 * (1.0 / 7.0) + 1.0 / 5.0);
        let high = (z2 * (1.0 / 11.0) + 1.0 / 9.0) + z4 * (z2 * (1.0 / 15.0) + 1.0 / 13.0);
        exponent + z * (low + z4.square() * high) * (2.0 * std::f64::consts::LOG2_E)
    }
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl $name for Lanes {
            type Output = Lanes;
            #[inline(always)]
            fn $method(self, other: Lanes) -> Lanes {
                self.zip(other, f64::$method)
            }
        }
        impl $name<f64> for Lanes {
            type Output = Lanes;
            #[inline(always)]
            fn $method(self, other: f64) -> Lanes {
                self.$method(Lanes::splat(other))
            }
        }
        impl $name<Lanes> for f64 {
            type Output = Lanes;
            #[inline(always)]
            fn $method(self, other: Lanes) -> Lanes {
                Lanes::splat(self).$method(other)
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn the_sigmoid_matches_the_standard_one() {
        for step in -3000..3000 {
            let x = f64::from(step) / 97.0;
            assert!(
                (Lanes::splat(x).sigmoid().0[5] * (1.0 + (-x).exp()) - 1.0).abs() < 1e-13,
                "{x}"
            );
        }
        assert!(Lanes::splat(1e9).sigmoid().0[0] < 1.0 && Lanes::splat(-1e9).sigmoid().0[0] > 0.0);
    }

    #[test]
    fn the_logarithm_matches_the_standard_one() {
        let mut random = Random::new(1);
        for _ in 0..20_000 {
            let value = (random.unit() * 120.0 - 60.0).exp2();
            assert!((Lanes::splat(value).log2().0[3] - value.log2()).abs() < 5e-14, "{value}");
        }
        assert_eq!(Lanes::splat(1.0).log2().0[0], 0.0);
    }
}
