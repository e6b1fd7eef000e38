//! The divergence criteria of Rzepakowski and Jaroszewicz (2012), for any number of arms.

use std::marker::PhantomData;

use super::contrast::Statistic;
use crate::grow::{Cuts, Moments, Parent};
use crate::lanes::Lanes;

pub(super) trait Measure: Sync {
    fn divergence(p: Lanes, q: Lanes) -> Lanes;

    /// A term whose mean over the arms is the mean divergence over all pairs of them, given the
    /// mean and the variance of their rates. So the cost grows with the arms, not with the pairs.
    fn among(p: Lanes, mean: Lanes, variance: Lanes) -> Lanes;

    /// The impurity that normalises this measure.
    #[inline(always)]
    fn impurity(share: Lanes) -> Lanes {
        2.0 * share * (1.0 - share)
    }
}

pub(super) struct Kl;
pub(super) struct ChiSquare;
pub(super) struct Euclidean;

impl Measure for Kl {
    #[inline(always)]
    fn divergence(p: Lanes, q: Lanes) -> Lanes {
        p * (p / q).log2() + (1.0 - p) * ((1.0 - p) / (1.0 - q)).log2()
    }

    #[inline(always)]
    fn among(p: Lanes, mean: Lanes, _: Lanes) -> Lanes {
        (p - mean) * (p * (1.0 - mean) / (mean * (1.0 - p))).log2()
    }

    #[inline(always)]
    fn impurity(share: Lanes) -> Lanes {
        0.0 - share * share.log2() - (1.0 - share) * (1.0 - share).log2()
    }
}

impl Measure for ChiSquare {
    #[inline(always)]
    fn divergence(p: Lanes, q: Lanes) -> Lanes {
        (p - q).square() / (q * (1.0 - q))
    }

    #[inline(always)]
    fn among(p: Lanes, mean: Lanes, variance: Lanes) -> Lanes {
        (variance + (p - mean).square()) / (p * (1.0 - p))
    }
}

impl Measure for Euclidean {
    #[inline(always)]
    fn divergence(p: Lanes, q: Lanes) -> Lanes {
        2.0 * (p - q).square()
    }

    #[inline(always)]
    fn among(p: Lanes, mean: Lanes, _: Lanes) -> Lanes {
        4.0 * (p - mean).square()
    }
}

pub(super) struct Divergence<M> {
    /// Rows added to each of the outcome's two values: 1 for Laplace's correction, and 0 for an
    /// outcome with more values.
    prior_rows: f64,
    /// The weight of differences from the control, against differences between treated arms.
    control_weight: f64,
    normalise: bool,
    measure: PhantomData<M>,
}

pub(super) struct Plan {
    treated: Vec<Treated>,
    control_weight: f64,
    weight: f64,
    control: Moments,
    /// The impurity of the division into treated and control rows.
    impurity: f64,
    before: f64,
}

struct Treated {
    arm: usize,
    weight: f64,
    share_of_treated: f64,
    /// The impurity of the division into this arm's and the control's rows.
    impurity: f64,
}

#[inline(always)]
fn laplace(part: Lanes, whole: f64) -> Lanes {
    (part + 1.0) * (whole + 2.0).recip()
}

impl<M: Measure> Divergence<M> {
    pub fn new(is_binary: bool, control_weight: f64, normalise: bool) -> Self {
        Self { prior_rows: f64::from(is_binary), control_weight, normalise, measure: PhantomData }
    }

    #[inline(always)]
    fn rate(&self, arm: Moments<Lanes>) -> Lanes {
        (arm.sum + self.prior_rows) / (arm.weight + 2.0 * self.prior_rows)
    }

    /// How far apart the arms are in one node.
    #[inline(always)]
    fn apart(&self, plan: &Plan, node: impl Fn(usize) -> Moments<Lanes>) -> Lanes {
        let control = self.rate(node(0));
        let [mut from_control, mut from_others, mut gap, mut square] = [Lanes::default(); 4];
        for treated in &plan.treated {
            let rate = self.rate(node(treated.arm));
            from_control += treated.share_of_treated * M::divergence(rate, control);
            gap += treated.share_of_treated * (rate - control);
            square += treated.share_of_treated * (rate - control).square();
        }
        if plan.control_weight < 1.0 {
            let (mean, variance) = (control + gap, square - gap.square());
            for treated in &plan.treated {
                let rate = self.rate(node(treated.arm));
                from_others += treated.share_of_treated * M::among(rate, mean, variance);
            }
        }
        plan.control_weight * from_control + (1.0 - plan.control_weight) * from_others
    }

    /// Penalises splits that divide the arms differently, which randomisation would not do.
    #[inline(always)]
    fn normaliser(&self, plan: &Plan, cuts: Cuts) -> Lanes {
        let control = laplace(cuts.sides(0)[0].weight, plan.control.weight);
        let mut total = 0.5 + plan.control.weight / plan.weight * M::impurity(control);
        let mut pooled_left = Lanes::default();
        for treated in &plan.treated {
            let left = cuts.sides(treated.arm)[0].weight;
            let share = laplace(left, treated.weight);
            total += treated.weight / plan.weight * M::impurity(share);
            if plan.control_weight < 1.0 {
                total +=
                    (1.0 - plan.control_weight) * treated.impurity * M::divergence(share, control);
            }
            pooled_left += left;
        }
        let pooled = laplace(pooled_left, plan.weight - plan.control.weight);
        total + plan.control_weight * plan.impurity * M::divergence(pooled, control)
    }
}

impl<M: Measure> Statistic for Divergence<M> {
    type Plan = Plan;

    fn plan(&self, parent: &Parent, compared: Vec<usize>) -> Plan {
        let control = parent.arms[0];
        let treated_weight: f64 = compared[1..].iter().map(|&arm| parent.arms[arm].weight).sum();
        let impurity =
            |weight: f64| M::impurity(Lanes::splat(weight / (weight + control.weight))).0[0];
        let treated = |&arm: &usize| {
            let weight = parent.arms[arm].weight;
            Treated {
                arm,
                weight,
                share_of_treated: weight / treated_weight,
                impurity: impurity(weight),
            }
        };
        let mut plan = Plan {
            treated: compared[1..].iter().map(treated).collect(),
            control_weight: if compared.len() == 2 { 1.0 } else { self.control_weight },
            weight: treated_weight + control.weight,
            control,
            impurity: impurity(treated_weight),
            before: 0.0,
        };
        plan.before = self.apart(&plan, |arm| parent.arms[arm].splat()).0[0];
        plan
    }

    #[inline(always)]
    fn gain(&self, plan: &Plan, cuts: Cuts) -> Lanes {
        let mut left_weight = cuts.sides(0)[0].weight;
        for treated in &plan.treated {
            left_weight += cuts.sides(treated.arm)[0].weight;
        }
        let share = left_weight * plan.weight.recip();
        let left = self.apart(
            plan,
            #[inline(always)]
            |arm| cuts.sides(arm)[0],
        );
        let right = self.apart(
            plan,
            #[inline(always)]
            |arm| cuts.sides(arm)[1],
        );
        let gain = share * left + (1.0 - share) * right - plan.before;
        if self.normalise { gain / self.normaliser(plan, cuts) } else { gain }
    }
}
