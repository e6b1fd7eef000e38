//! The losses, and one model's running scores under them.

use std::ops::Range;

use crate::lanes::{LANES, Lanes};
use crate::simd::Instructions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Squared,
    Logistic,
}

pub(super) struct State<'a> {
    pub loss: Loss,
    /// The best constant, where the scores start.
    pub base: f64,
    pub targets: &'a [f32],
    /// 0 for held-out rows.
    pub weights: Vec<f32>,
    pub all_weights: &'a [f32],
    pub scores: Vec<f32>,
    /// Less the padding.
    pub rows: usize,
    pub held_out: Range<usize>,
    pub instructions: Instructions,
}

/// Sums over rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub magnitude: f64,
    pub squares: f64,
    pub hessian: f64,
}

impl State<'_> {
    /// Writes the weighted negative gradients and the hessians of the rows from `start` on.
    pub fn slopes(&self, start: usize, gradients: &mut [f32], hessians: &mut [f32]) -> Totals {
        let [targets, weights, scores] =
            [self.targets, &self.weights, &self.scores].map(|all| all[start..].as_chunks().0);
        let inputs = targets.iter().zip(weights).zip(scores);
        let outputs = gradients.as_chunks_mut().0.iter_mut().zip(hessians.as_chunks_mut().0);
        self.instructions.run(
            #[inline(always)]
            || {
                let [mut magnitude, mut squares, mut total] = [Lanes::default(); 3];
                for (((target, weight), score), outputs) in inputs.zip(outputs) {
                    let (target, weight, score) =
                        (Lanes::widen(target), Lanes::widen(weight), Lanes::widen(score));
                    let (gradient, hessian) = match self.loss {
                        Loss::Squared => (weight * (target - score), weight),
                        Loss::Logistic => {
                            let rate = score.sigmoid();
                            (weight * (target - rate), weight * rate * (1.0 - rate))
                        }
                    };
                    (*outputs.0, *outputs.1) = (gradient.narrow(), hessian.narrow());
                    magnitude += gradient.max(0.0 - gradient);
                    squares += gradient.square();
                    total += hessian;
                }
                Totals { magnitude: magnitude.sum(), squares: squares.sum(), hessian: total.sum() }
            },
        )
    }

    /// The weighted loss of the held-out rows among `rows`, which start and end on whole lanes.
    pub fn held_out_loss(&self, rows: Range<usize>) -> f64 {
        let first = rows.start.max(self.held_out.start / LANES * LANES);
        self.instructions.run(
            #[inline(always)]
            || {
                let mut total = Lanes::default();
                for at in (first..rows.end.min(self.held_out.end)).step_by(LANES) {
                    let load = |values: &[f32]| Lanes::widen(&values.as_chunks().0[at / LANES]);
                    let (target, score) = (load(self.targets), load(&self.scores));
                    let loss = match self.loss {
                        Loss::Squared => (target - score).square(),
                        Loss::Logistic => 0.0 - (score * (2.0 * target - 1.0)).sigmoid().log2(),
                    };
                    total += loss * (load(self.all_weights) - load(&self.weights));
                }
                total.sum()
            },
        )
    }
}
