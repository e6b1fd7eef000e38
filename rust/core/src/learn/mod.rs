//! Models of one target: a sparse additive model, gradient boosting, or one on top of the other.
//!
//! A [`Task`] fits a model for each fold, and stops them all at the round where their held-out
//! loss is least together.

mod additive;
mod basis;
mod boost;
mod gradients;
mod lesson;

use additive::Additive;
use boost::Booster;
pub use gradients::Loss;
use lesson::Lesson;

use crate::bins::{BINS, Matrix};
use crate::error::{Result, require};
use crate::grow::Shape;
use crate::simd::Instructions;
use crate::stored::Stored;
use crate::tree::{Ensemble, Tables};
use crate::workers::{Progress, Workers, each};

/// Rounds that folds run between comparisons of their losses.
const ROUNDS_AT_ONCE: usize = 4;
const FEWEST_ROWS_IN_SHARD: usize = 16_384;
/// Sums of gradients are held in 32 bits, which must leave each row a few.
pub const MOST_ROWS: usize = 1 << 28;

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub loss: Loss,
    /// Whether to start from a sparse additive model instead of a constant.
    pub additive: bool,
    pub rounds: usize,
    pub learning_rate: f64,
    /// Added to a leaf's hessian, with weights of mean 1.
    pub l2: f64,
    /// Stop after this many rounds without a lower held-out loss, and keep the best round.
    pub patience: Option<usize>,
    pub shape: Shape,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub targets: &'a [f64],
    /// Rows of weight 0 take no part.
    pub weights: Option<&'a [f64]>,
    /// Model `k` holds out the rows of fold `k`.
    pub folds: &'a [u8],
    pub models: u8,
    /// One more feature, after the matrix's own: a category with a level for each row.
    pub extra_feature: Option<&'a [u8]>,
    /// How many rows are worth one independent row, if they come in clusters. Otherwise 1.
    pub design_effect: f64,
    pub recipe: Recipe,
}

/// Each task's model for each fold. Under logistic loss they predict log-odds.
///
/// `bin_counts` has the rows in each bin of each feature. Progress counts rounds.
pub fn learn(
    matrix: Matrix,
    bin_counts: &[[u32; BINS]],
    tasks: &[Task],
    instructions: Instructions,
    workers: Workers,
) -> Result<Vec<Vec<Ensemble>>> {
    require(bin_counts.len() == matrix.features.len(), "each feature needs its counts")?;
    require(matrix.rows() <= MOST_ROWS, "boosting takes at most 268,435,456 rows")?;
    let work = |task: &Task| {
        let rows = task
            .weights
            .map_or(matrix.rows(), |weights| weights.iter().filter(|&&w| w > 0.0).count());
        (rows * usize::from(task.models)) as f64
    };
    let (sizes, threads): (Vec<f64>, _) =
        (tasks.iter().map(work).collect(), workers.threads() as f64);
    let total: f64 = sizes.iter().sum();
    let models: usize = tasks.iter().map(|task| usize::from(task.models)).sum();
    let has_odd_model = !models.is_multiple_of(workers.threads());
    let learned = workers.as_team(|progress| {
        each(true, tasks.iter().zip(sizes), |(task, size)| {
            let lesson = Lesson::new(matrix, task)?;
            // A model is shared between threads only if it would otherwise leave some idle.
            let wanted = (threads * size / total / f64::from(task.models) - 0.2).ceil() as usize;
            let wanted = wanted.max(1 + usize::from(has_odd_model));
            let shards = wanted.min(lesson.rows() / FEWEST_ROWS_IN_SHARD).max(1);
            let learned = fit(&lesson, task, bin_counts, shards, instructions, progress);
            let is_sound = learned.iter().all(|model| model.check().is_ok());
            require(is_sound, "targets or weights are too extreme to learn from")?;
            Ok(learned)
        })
    })?;
    learned.into_iter().collect()
}

fn fit(
    lesson: &Lesson,
    task: &Task,
    bin_counts: &[[u32; BINS]],
    shards: usize,
    instructions: Instructions,
    progress: &Progress,
) -> Vec<Ensemble> {
    let recipe = &task.recipe;
    let extra_counts = task.extra_feature.map(|levels| {
        let mut counts = [0; BINS];
        levels.iter().for_each(|&level| counts[usize::from(level)] += 1);
        counts
    });
    let bin_counts = &[bin_counts, extra_counts.as_slice()].concat();
    let additive = recipe.additive.then(|| Additive::new(lesson, bin_counts, task.design_effect));
    let mut folds = each(true, 0..task.models, |fold| {
        let mut state = lesson.start(fold, recipe.loss, instructions);
        let mut tables = Tables::constant(state.base);
        if let Some(additive) = &additive {
            additive.fit(&mut state, &mut tables, progress);
        }
        (tables, Booster::new(lesson, state, recipe, shards))
    });
    let first: f64 = folds.iter_mut().map(|(_, booster)| booster.held_out_loss()).sum();
    let (mut done, mut best, mut least) = (0, 0, first);
    while done < recipe.rounds
        && done - best < recipe.patience.unwrap_or(usize::MAX)
        && !progress.is_stopped()
    {
        let rounds = ROUNDS_AT_ONCE.min(recipe.rounds - done);
        let losses = each(true, &mut folds, |(_, booster)| {
            (0..rounds).map(|_| booster.round(progress)).collect::<Vec<_>>()
        });
        for round in 0..rounds {
            let loss: f64 = losses.iter().map(|losses| losses[round]).sum();
            if recipe
                .patience
                .is_none_or(|patience| done - best < patience && loss < least - 1e-7 * first)
            {
                (best, least) = (done + 1, loss);
            }
            done += 1;
        }
        progress.advance(rounds);
    }
    progress.advance(recipe.rounds - done);
    let model = |(tables, booster): (Tables, Booster)| {
        let mut trees = tables.into_trees(bin_counts);
        trees.extend(booster.trees.into_iter().take(best));
        lesson.in_own_units(trees, recipe.loss)
    };
    folds.into_iter().map(model).collect()
}

#[cfg(test)]
mod tests;
