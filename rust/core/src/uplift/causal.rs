//! The criteria of causal forests and of the honest causal tree.

use super::contrast::Statistic;
use crate::grow::{Cuts, Moments, Parent};
use crate::lanes::Lanes;

/// Athey, Tibshirani and Wager (2019): a regression split on each row's influence on the node's
/// effects. An effect is a difference of weighted means, so a side's total influence follows from
/// its moments, and no row needs relabelling.
pub(super) struct Influence;

pub(super) struct Centres {
    /// The control comes first.
    arms: Vec<(usize, Moments)>,
    weight: f64,
}

impl Statistic for Influence {
    type Plan = Centres;

    fn plan(&self, parent: &Parent, compared: Vec<usize>) -> Centres {
        let arms: Vec<_> = compared.into_iter().map(|arm| (arm, parent.arms[arm])).collect();
        Centres { weight: arms.iter().map(|(_, arm)| arm.weight).sum(), arms }
    }

    #[inline(always)]
    fn gain(&self, plan: &Centres, cuts: Cuts) -> Lanes {
        let [mut control, mut squares, mut left_weight] = [Lanes::default(); 3];
        for &(arm, whole) in &plan.arms {
            let left = cuts.sides(arm)[0];
            let influence = (left.sum - left.weight * whole.mean()) * whole.weight.recip();
            if arm == 0 {
                control = influence;
            }
            squares += (influence - control).square();
            left_weight += left.weight;
        }
        // The right side's influence is the left's negative.
        let share = left_weight * plan.weight.recip();
        squares / (share * (1.0 - share))
    }
}

/// Athey and Imbens (2016): the leaves' squared effects, less the variance of their estimates.
pub(super) struct HonestError {
    /// Each arm's share of all rows.
    pub shares: Vec<f64>,
    /// 1 + growing rows / estimating rows.
    pub penalty: f64,
}

pub(super) struct Worth {
    compared: Vec<usize>,
    before: f64,
    weight: f64,
}

impl HonestError {
    #[inline(always)]
    fn worth(&self, compared: &[usize], node: impl Fn(usize) -> Moments<Lanes>) -> Lanes {
        let [mut control, mut control_variance, mut weight, mut squares, mut variance] =
            [Lanes::default(); 5];
        for &arm in compared {
            let own = node(arm);
            let spread =
                (own.square / own.weight - own.mean().square()) * own.rows / (own.rows - 1.0);
            let own_variance = spread * self.shares[arm].recip();
            weight += own.weight;
            if arm == 0 {
                (control, control_variance) = (own.mean(), own_variance);
            } else {
                squares += (own.mean() - control).square();
                variance += own_variance + control_variance;
            }
        }
        weight * squares - self.penalty * variance
    }
}

impl Statistic for HonestError {
    type Plan = Worth;
    const USES_SQUARES: bool = true;

    fn plan(&self, parent: &Parent, compared: Vec<usize>) -> Worth {
        let before = self.worth(&compared, |arm| parent.arms[arm].splat()).0[0];
        Worth { compared, before, weight: parent.total.weight }
    }

    #[inline(always)]
    fn gain(&self, plan: &Worth, cuts: Cuts) -> Lanes {
        let left = self.worth(
            &plan.compared,
            #[inline(always)]
            |arm| cuts.sides(arm)[0],
        );
        let right = self.worth(
            &plan.compared,
            #[inline(always)]
            |arm| cuts.sides(arm)[1],
        );
        (left + right - plan.before) * plan.weight.recip()
    }
}
