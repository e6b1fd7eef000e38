//! What the criteria that compare arms with the control have in common.
//!
//! Each child must get enough rows of every arm. A treated arm that has too few for that sits the
//! split out and keeps its parent's effect, so that one small arm cannot stunt the tree.

use super::leaves::Honest;
use crate::grow::{Criterion, Cuts, Moments, Parent};
use crate::lanes::Lanes;

/// A score of splits over some of the arms.
pub(super) trait Statistic: Sync {
    type Plan;
    const USES_SQUARES: bool = false;

    /// `compared` holds the control and at least one treated arm, in order.
    fn plan(&self, parent: &Parent, compared: Vec<usize>) -> Self::Plan;

    fn gain(&self, plan: &Self::Plan, cuts: Cuts) -> Lanes;
}

pub(super) struct Contrast<S> {
    pub statistic: S,
    pub min_arm_rows: f64,
}

impl<S> Contrast<S> {
    fn takes_part(&self, arm: &Moments) -> bool {
        arm.rows >= 2.0 * self.min_arm_rows
    }
}

impl<S: Statistic> Criterion for Contrast<S> {
    type Plan = S::Plan;
    const USES_SQUARES: bool = S::USES_SQUARES;

    fn can_split(&self, arms: &[Moments]) -> bool {
        self.takes_part(&arms[0]) && arms[1..].iter().any(|arm| self.takes_part(arm))
    }

    fn least_rows(&self, arm: &Moments) -> f64 {
        if self.takes_part(arm) { self.min_arm_rows } else { 0.0 }
    }

    fn plan(&self, parent: &Parent) -> S::Plan {
        let compared = (0..parent.arms.len()).filter(|&arm| self.takes_part(&parent.arms[arm]));
        self.statistic.plan(parent, compared.collect())
    }

    #[inline(always)]
    fn gain(&self, plan: &S::Plan, cuts: Cuts) -> Lanes {
        self.statistic.gain(plan, cuts)
    }

    fn value(&self, parent: &[f64], arms: &[Moments]) -> Vec<f64> {
        means_or_inherited_effects(parent, arms, self.min_arm_rows)
    }
}

impl<S: Statistic> Honest for Contrast<S> {
    fn honest_value(&self, parent: &[f64], arms: &[Moments]) -> Vec<f64> {
        means_or_inherited_effects(parent, arms, 1.0)
    }
}

/// Inheriting a mean instead would pass off the child's baseline as an effect.
fn means_or_inherited_effects(parent: &[f64], arms: &[Moments], least_rows: f64) -> Vec<f64> {
    if arms[0].rows < least_rows {
        return parent.to_vec();
    }
    let shift = arms[0].mean() - parent[0];
    let mean = |(arm, inherited): (&Moments, &f64)| {
        if arm.rows < least_rows { inherited + shift } else { arm.mean() }
    };
    arms.iter().zip(parent).map(mean).collect()
}
