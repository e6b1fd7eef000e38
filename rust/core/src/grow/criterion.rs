//! The part of a method that scores splits and says what a node keeps.

use std::cell::LazyCell;

use super::tally::Moments;
use crate::bins::BINS;
use crate::lanes::{LANES, Lanes};

/// Gains closer than this are equal. Outcomes arrive standardised, so it needs no scale.
pub const RESOLUTION: f64 = 1e-12;

/// A node that is about to be split.
pub struct Parent<'a> {
    pub arms: &'a [Moments],
    pub total: Moments,
    pub value: &'a [f64],
    /// What one row adds to the moments' `rows`, on average.
    pub row: f64,
    /// The sum of weight times squared outcome. It costs a pass over the rows.
    pub squares: LazyCell<f64, &'a dyn Fn() -> f64>,
}

impl Parent<'_> {
    /// The sum of squared deviations from each arm's own mean.
    pub fn deviance(&self) -> f64 {
        let present = self.arms.iter().filter(|arm| arm.rows > 0.0);
        *self.squares - present.map(|arm| arm.sum * arm.mean()).sum::<f64>()
    }
}

/// One arm's moments to the left of every cut.
pub(super) type Prefixes = Moments<[f64; BINS + LANES]>;

/// [`LANES`] candidate splits.
#[derive(Clone, Copy)]
pub struct Cuts<'a> {
    pub(super) lefts: &'a [Prefixes],
    pub(super) arms: &'a [Moments],
    pub(super) first: usize,
}

impl Cuts<'_> {
    /// An arm's moments in the left child and in the right one.
    #[inline(always)]
    pub fn sides(&self, arm: usize) -> [Moments<Lanes>; 2] {
        #[inline(always)]
        fn load(values: &[f64; BINS + LANES], first: usize) -> Lanes {
            let mut lanes = Lanes::default();
            lanes.0.copy_from_slice(&values[first % BINS..][..LANES]);
            lanes
        }
        let (Moments { rows, weight, sum, square }, at) = (&self.lefts[arm], self.first);
        let left = Moments {
            rows: load(rows, at),
            weight: load(weight, at),
            sum: load(sum, at),
            square: load(square, at),
        };
        [left, self.arms[arm] - left]
    }
}

pub trait Criterion: Sync {
    /// Whatever all candidate splits of one node share.
    type Plan;
    /// The least gain that is worth a split.
    const LEAST_GAIN: f64 = RESOLUTION;
    /// Whether `gain` reads the moments' squares, which are otherwise left out of the cuts.
    const USES_SQUARES: bool = false;

    fn can_split(&self, arms: &[Moments]) -> bool;

    /// How many of an arm's rows each child must get.
    fn least_rows(&self, arm: &Moments) -> f64;

    fn plan(&self, parent: &Parent) -> Self::Plan;

    /// The score of each cut, per row of the node. Implementations must be `#[inline(always)]`.
    fn gain(&self, plan: &Self::Plan, cuts: Cuts) -> Lanes;

    /// What a child keeps, from the rows that it was grown on.
    fn value(&self, parent: &[f64], arms: &[Moments]) -> Vec<f64>;
}
