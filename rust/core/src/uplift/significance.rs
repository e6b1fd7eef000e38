//! The criterion of Radcliffe and Surry (2011): the squared t statistic of the arm-by-side term in
//! a linear model. With more than two arms it is the F statistic of those terms together.

use super::contrast::Statistic;
use crate::grow::{Cuts, Parent, RESOLUTION};
use crate::lanes::Lanes;

pub(super) struct Significance;

pub(super) struct Plan {
    compared: Vec<usize>,
    deviance: f64,
    scale: f64,
}

impl Statistic for Significance {
    type Plan = Plan;

    fn plan(&self, parent: &Parent, compared: Vec<usize>) -> Plan {
        let (arms, rows) = (parent.arms.len(), parent.total.rows);
        let freedom = (rows - (arms + compared.len()) as f64).max(1.0);
        let scale = freedom / (compared.len() - 1) as f64 / rows;
        Plan { compared, deviance: parent.deviance().max(RESOLUTION), scale }
    }

    #[inline(always)]
    fn gain(&self, plan: &Plan, cuts: Cuts) -> Lanes {
        // Each arm's step from right to left, weighted by the inverse of its variance.
        let [mut precision, mut steps, mut explained] = [Lanes::default(); 3];
        for &arm in &plan.compared {
            let [left, right] = cuts.sides(arm);
            let step = left.mean() - right.mean();
            let weight = left.weight * right.weight / (left.weight + right.weight);
            precision += weight;
            steps += weight * step;
            explained += weight * step.square();
        }
        let interaction = explained - steps.square() / precision;
        // A split that leaves no error at all must still score a finite amount.
        let error = Lanes::splat(plan.deviance * 1e-3).max(plan.deviance - explained);
        plan.scale * interaction / error
    }
}
