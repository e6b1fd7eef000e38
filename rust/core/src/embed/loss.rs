//! What training minimises.

use crate::lanes::Lanes;

/// The slope of the sigmoid at 0. With it, the same step sizes and penalties suit every loss.
const SLOPE: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    Logistic,
    /// The prediction is a quarter of the score.
    Squared,
    /// An event's item should outscore one drawn from those that its user has no event with.
    Pairwise,
    /// The sigmoid is the chance of showing the item, and the reward is what showing it earns.
    Bandit,
}

impl Loss {
    /// The first derivative in the score, and for the losses that predict rewards the second.
    #[inline(always)]
    pub fn derivatives(self, scores: Lanes, rewards: Lanes) -> (Lanes, Lanes) {
        if self == Self::Squared {
            return (scores * SLOPE - rewards, Lanes::splat(SLOPE));
        }
        let chances = scores.sigmoid();
        let spread = chances * (1.0 - chances);
        match self {
            Self::Bandit => (rewards * spread * (-1.0 / SLOPE), spread),
            _ => (chances - rewards, spread),
        }
    }

    pub fn predicts_rewards(self) -> bool {
        matches!(self, Self::Logistic | Self::Squared)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Norm {
    L1,
    L2,
}

impl Norm {
    /// A step of the penalty towards zero, which never passes it.
    #[inline(always)]
    pub fn shrink(self, value: f32, pull: f32) -> f32 {
        let at_most = |value: f32, limit: f32| if value < limit { value } else { limit };
        match self {
            Self::L1 => value + at_most(-at_most(value, pull), pull),
            Self::L2 => value * (1.0 - at_most(pull, 1.0)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tie {
    pub norm: Norm,
    /// If all items share one vector under uniform exposure, the L2 penalty on it. The tie then
    /// pulls each item's own vector towards that one, and not the other way.
    pub pooled_penalty: Option<f64>,
}

impl Tie {
    #[inline(always)]
    pub fn is_pooled(self) -> bool {
        self.pooled_penalty.is_some()
    }
}
