//! Contextual treatment selection (Zhao, Fang and Simchi-Levi 2017): the gain of a split is the
//! outcome won by giving each child its own best arm.

use super::leaves::Honest;
use crate::grow::{Criterion, Cuts, Moments, Parent, RESOLUTION};
use crate::lanes::Lanes;

pub(super) struct Cts {
    /// An arm with fewer rows than this in a child inherits the parent's estimate.
    pub min_split: f64,
    /// The parent's estimate counts as this many rows.
    pub n_reg: f64,
    /// 1 if a larger outcome is better, else -1.
    pub sign: f64,
}

pub(super) struct Plan {
    inherited: Vec<f64>,
    best: f64,
    weight: f64,
}

impl Cts {
    #[inline(always)]
    fn shrunk(&self, arm: Moments<Lanes>, inherited: f64) -> Lanes {
        let own = (arm.sum + self.n_reg * inherited) / (arm.weight + self.n_reg);
        arm.rows.if_below(self.min_split, Lanes::splat(inherited), own)
    }
}

impl Criterion for Cts {
    type Plan = Plan;
    // A split that gains nothing may open up useful ones below it.
    const LEAST_GAIN: f64 = -RESOLUTION;

    fn can_split(&self, arms: &[Moments]) -> bool {
        arms.iter().any(|arm| arm.rows >= self.min_split)
    }

    fn least_rows(&self, _: &Moments) -> f64 {
        0.0
    }

    fn plan(&self, parent: &Parent) -> Plan {
        let best = parent.value.iter().map(|mean| mean * self.sign).fold(f64::MIN, f64::max);
        Plan { inherited: parent.value.to_vec(), best, weight: parent.total.weight }
    }

    #[inline(always)]
    fn gain(&self, plan: &Plan, cuts: Cuts) -> Lanes {
        let (mut best_left, mut best_right) = (Lanes::splat(f64::MIN), Lanes::splat(f64::MIN));
        let mut left_weight = Lanes::default();
        for (arm, &inherited) in plan.inherited.iter().enumerate() {
            let [left, right] = cuts.sides(arm);
            best_left = best_left.max(self.shrunk(left, inherited) * self.sign);
            best_right = best_right.max(self.shrunk(right, inherited) * self.sign);
            left_weight += left.weight;
        }
        let share = left_weight * plan.weight.recip();
        share * best_left + (1.0 - share) * best_right - plan.best
    }

    fn value(&self, parent: &[f64], arms: &[Moments]) -> Vec<f64> {
        let shrunk = |(arm, &inherited): (&Moments, _)| self.shrunk(arm.splat(), inherited).0[0];
        arms.iter().zip(parent).map(shrunk).collect()
    }
}

impl Honest for Cts {
    fn honest_value(&self, parent: &[f64], arms: &[Moments]) -> Vec<f64> {
        Self { min_split: 1.0, n_reg: 0.0, ..*self }.value(parent, arms)
    }
}
