//! What each arm costs and earns for each row.

use crate::error::{Result, require};
use crate::random::Random;

/// One amount for every row, or one for each.
pub type Amounts<'a> = &'a [f64];

/// A block of rows, with a model's predictions and the prices.
#[derive(Clone)]
pub struct Market<'a> {
    /// The control's outcome, then each treated arm's effect.
    scores: Vec<Amounts<'a>>,
    value: Amounts<'a>,
    fixed: Vec<Amounts<'a>>,
    per_conversion: Vec<Amounts<'a>>,
    rows: usize,
}

#[inline(always)]
fn at(amounts: Amounts, row: usize) -> f64 {
    amounts[row.min(amounts.len() - 1)]
}

impl<'a> Market<'a> {
    pub fn new(
        scores: Vec<Amounts<'a>>,
        value: Amounts<'a>,
        fixed: Vec<Amounts<'a>>,
        per_conversion: Vec<Amounts<'a>>,
    ) -> Result<Self> {
        let arms = fixed.len();
        let all_arms = [scores.len(), per_conversion.len()] == [arms; 2];
        require((2..=256).contains(&arms) && all_arms, "the prices do not match the arms")?;
        let rows = scores[1].len();
        let fits = |amounts: &Amounts| [1, rows].contains(&amounts.len());
        let all_fit = fits(&value) && scores.iter().chain(&fixed).chain(&per_conversion).all(fits);
        require(all_fit, "the prices do not match the rows")?;
        Ok(Self { scores, value, fixed, per_conversion, rows })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn arms(&self) -> usize {
        self.fixed.len()
    }

    /// A hash of the first effects.
    pub(super) fn digest(&self) -> u64 {
        self.scores[1].iter().fold(0, |hash, score| Random::new(hash ^ score.to_bits()).bits())
    }

    /// The fixed cost and the expected cost of conversions.
    #[inline(always)]
    pub fn spend(&self, arm: usize, row: usize) -> f64 {
        at(self.fixed[arm], row) + self.conversion_cost(arm, row)
    }

    #[inline(always)]
    pub fn fixed_cost(&self, arm: usize, row: usize) -> f64 {
        at(self.fixed[arm], row)
    }

    /// It is also paid for those who would have converted anyway.
    #[inline(always)]
    pub fn conversion_cost(&self, arm: usize, row: usize) -> f64 {
        match at(self.per_conversion[arm], row) {
            0.0 => 0.0,
            rate => rate * (at(self.scores[0], row) + self.effect(arm, row)).max(0.0),
        }
    }

    /// Against the control, after costs.
    #[inline(always)]
    pub fn profit(&self, arm: usize, row: usize) -> f64 {
        at(self.value, row) * self.effect(arm, row) - (self.spend(arm, row) - self.spend(0, row))
    }

    #[inline(always)]
    fn effect(&self, arm: usize, row: usize) -> f64 {
        if arm == 0 { 0.0 } else { at(self.scores[arm], row) }
    }

    /// [`Self::spend`] and [`Self::profit`] of every arm for `N` rows, in loops that vectorise.
    /// Lanes past the last row cost and earn nothing.
    #[inline(always)]
    pub(super) fn fill<const N: usize>(
        &self,
        start: usize,
        spends: &mut [[f64; N]],
        profits: &mut [[f64; N]],
    ) {
        let count = N.min(self.rows - start);
        let spread = |amounts: Amounts| {
            let mut lanes = [0.0; N];
            match amounts {
                [all] => lanes[..count].fill(*all),
                each => lanes[..count].copy_from_slice(&each[start..start + count]),
            }
            lanes
        };
        let (value, baseline) = (spread(self.value), spread(self.scores[0]));
        for arm in 0..self.arms() {
            let effect = if arm == 0 { [0.0; N] } else { spread(self.scores[arm]) };
            let (fixed, rate) = (spread(self.fixed[arm]), spread(self.per_conversion[arm]));
            for i in 0..N {
                spends[arm][i] = fixed[i] + rate[i] * (baseline[i] + effect[i]).max(0.0);
            }
            for i in 0..N {
                profits[arm][i] = value[i] * effect[i] - (spends[arm][i] - spends[0][i]);
            }
        }
    }
}
