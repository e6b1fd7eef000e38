//! A trained model, and its scores for given pairs.

use crate::error::{Result, require};
use crate::lanes::{LANES, Lanes};
use crate::simd::prefetch;
use crate::workers::Workers;

/// Stands for a user or an item that the model lacks, as does any number past the last one. Its
/// vector and bias are zero.
pub const UNSEEN: u32 = u32::MAX;
const PAIRS_IN_A_TASK: usize = 1 << 16;
const PAIRS_AHEAD: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Side<Numbers> {
    /// One row after another.
    pub vectors: Numbers,
    pub biases: Numbers,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model<Numbers> {
    pub users: Side<Numbers>,
    pub items: Side<Numbers>,
    pub intercept: f32,
}

impl Side<&[f32]> {
    /// An unseen row's vector is empty.
    #[inline(always)]
    pub(super) fn row(&self, id: u32, factors: usize) -> (&[f32], f32) {
        match self.biases.get(id as usize) {
            Some(&bias) => (&self.vectors[id as usize * factors..][..factors], bias),
            None => (&[], 0.0),
        }
    }
}

impl Model<&[f32]> {
    pub(super) fn factors(&self) -> Result<usize> {
        let factors = self.items.vectors.len() / self.items.biases.len().max(1);
        let fits = |side: Side<&[f32]>| side.vectors.len() == factors * side.biases.len();
        require(fits(self.users) && fits(self.items), "the vectors differ in length")?;
        Ok(factors)
    }

    /// Each pair's score. The terms are added in the same order as in [`Self::top`].
    pub fn scores(&self, users: &[u32], items: &[u32], workers: Workers) -> Result<Vec<f32>> {
        require(users.len() == items.len(), "each pair needs a user and an item")?;
        let factors = self.factors()?;
        let mut scores = vec![0.0; users.len()];
        workers.map(scores.chunks_mut(PAIRS_IN_A_TASK).enumerate(), |(task, scores)| {
            for (at, score) in (task * PAIRS_IN_A_TASK..).zip(scores) {
                for (side, ids) in [(self.users, users), (self.items, items)] {
                    let ahead = ids.get(at + PAIRS_AHEAD).map_or(0, |&id| id as usize);
                    prefetch(side.biases, ahead);
                    for part in [0, factors / 2, factors] {
                        prefetch(side.vectors, ahead * factors + part);
                    }
                }
                let (user, user_bias) = self.users.row(users[at], factors);
                let (item, item_bias) = self.items.row(items[at], factors);
                let merit = user.iter().zip(item).fold(item_bias, |sum, (a, b)| sum + a * b);
                *score = merit + (user_bias + self.intercept);
            }
        })?;
        Ok(scores)
    }
}

/// The same bits on every platform, unlike the system's `exp`.
pub fn sigmoid(scores: &[f32]) -> Vec<f64> {
    let mut chances = Vec::with_capacity(scores.len());
    for scores in scores.chunks(LANES) {
        let mut padded = [0.0; LANES];
        padded[..scores.len()].copy_from_slice(scores);
        chances.extend_from_slice(&Lanes::widen(&padded).sigmoid().0[..scores.len()]);
    }
    chances
}
