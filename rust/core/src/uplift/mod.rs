//! Uplift forests. A node keeps the control's mean outcome, then each treated arm's effect.

mod contrast;
mod cts;
mod divergence;
mod sampling;
mod significance;
mod trial;

use contrast::{Contrast, Statistic};
use cts::Cts;
use divergence::{ChiSquare, Divergence, Euclidean, Kl};
use sampling::Sample;
pub use sampling::Sampling;
use significance::Significance;
pub use trial::Trial;
use trial::{Strata, Units};

use crate::bins::Matrix;
use crate::error::{Result, require};
use crate::grow::{Counts, Criterion, Grower, Moments, PlainSums, Rows, Shape, Sums, Tally};
use crate::grow::{WeightedSums, tally_nodes};
use crate::random::Random;
use crate::simd::Instructions;
use crate::stored::Stored;
use crate::tree::{Ensemble, Tree};
use crate::workers::Workers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Kl,
    ChiSquare,
    Euclidean,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Cts { min_split: usize, n_reg: f64, maximise: bool },
    Divergence { measure: Measure, min_arm_rows: usize, control_weight: f64, normalise: bool },
    Significance { min_arm_rows: usize },
}

#[derive(Clone, Copy, Debug)]
pub struct Forest {
    pub method: Method,
    pub shape: Shape,
    pub sampling: Sampling,
    pub trees: usize,
    pub seed: u64,
    pub instructions: Instructions,
}

impl Forest {
    pub fn fit(&self, matrix: Matrix, trial: &Trial, workers: Workers) -> Result<Ensemble> {
        trial.check(matrix.rows())?;
        let (Sampling::Bootstrap(share)
        | Sampling::Subsample(share)
        | Sampling::Honest { share, .. }) = self.sampling;
        require(share > 0.0 && share <= 1.0, "a tree takes a share of the rows")?;
        let units = Units::of(trial.outcomes);
        let fit = Fit { forest: self, matrix, trial, units, workers };
        let ensemble = Ensemble::averaging(fit.with_method()?);
        require(ensemble.check().is_ok(), "outcomes or weights are too extreme to average")?;
        Ok(ensemble)
    }
}

/// The moments of other rows in each node of a tree, by arm, for pruning.
pub fn validate(tree: &Tree, matrix: Matrix, trial: &Trial) -> Result<Vec<Vec<Moments>>> {
    trial.check(matrix.rows())?;
    let weight = |row: usize| trial.weights.map_or(1.0, |weights| weights[row]);
    let tally: WeightedSums =
        Sums(trial.outcomes.iter().enumerate().map(|(row, &y)| [weight(row), y]).collect());
    let (strata, once, mut rows) = (Strata::new(trial, 1), vec![1; matrix.rows()], Rows::default());
    let root =
        rows.fill(strata.rows.iter().map(|rows| (&rows[..], &once[..rows.len()])), |copies| copies);
    Ok(tally_nodes(tree, &mut rows, root, matrix, &tally))
}

/// Picks the criterion and then the tally, so that the grower is compiled for each pair.
struct Fit<'a> {
    forest: &'a Forest,
    matrix: Matrix<'a>,
    trial: &'a Trial<'a>,
    units: Units,
    workers: Workers<'a>,
}

impl Fit<'_> {
    fn with_method(&self) -> Result<Vec<Tree>> {
        match self.forest.method {
            Method::Cts { min_split, n_reg, maximise } => {
                let sign = if maximise == (self.units.scale > 0.0) { 1.0 } else { -1.0 };
                self.with_criterion(&Cts { min_split: min_split.max(1) as f64, n_reg, sign })
            }
            Method::Significance { min_arm_rows } => {
                self.with_statistic(Significance, min_arm_rows)
            }
            Method::Divergence {
                measure,
                min_arm_rows: rows,
                control_weight: weight,
                normalise,
            } => {
                let binary = self.units.is_binary;
                require(
                    binary || measure == Measure::Euclidean,
                    "this criterion needs a binary outcome",
                )?;
                match measure {
                    Measure::Kl => {
                        self.with_statistic(Divergence::<Kl>::new(binary, weight, normalise), rows)
                    }
                    Measure::ChiSquare => self.with_statistic(
                        Divergence::<ChiSquare>::new(binary, weight, normalise),
                        rows,
                    ),
                    Measure::Euclidean => self.with_statistic(
                        Divergence::<Euclidean>::new(binary, weight, normalise),
                        rows,
                    ),
                }
            }
        }
    }

    fn with_statistic(&self, statistic: impl Statistic, min_arm_rows: usize) -> Result<Vec<Tree>> {
        self.with_criterion(&Contrast { statistic, min_arm_rows: min_arm_rows.max(1) as f64 })
    }

    fn with_criterion(&self, criterion: &impl Criterion) -> Result<Vec<Tree>> {
        let outcomes = self.trial.outcomes.iter().map(|&y| self.units.standardise(y));
        match self.trial.weights {
            None if self.units.is_binary => self.grow(&Counts, criterion),
            None => self.grow::<PlainSums>(&Sums(outcomes.map(|y| [y]).collect()), criterion),
            Some(weights) => {
                let rows = weights.iter().zip(outcomes).map(|(&weight, y)| [weight, y]);
                self.grow::<WeightedSums>(&Sums(rows.collect()), criterion)
            }
        }
    }

    fn grow<T: Tally>(&self, tally: &T, criterion: &impl Criterion) -> Result<Vec<Tree>> {
        let &Forest { shape, sampling, trees, seed, instructions, .. } = self.forest;
        let strata = Strata::new(self.trial, T::STRATA_PER_ARM);
        require(strata.arms().all(|(rows, _)| rows >= 2), "every arm needs two rows with weight")?;
        let scratch = || {
            (Grower::new(self.matrix, (tally, criterion), shape, instructions), Sample::default())
        };
        self.workers.map_long(0..trees, scratch, |(grower, sample), number, stop| {
            let mut random = Random::stream(seed, number as u64);
            sample.draw(&strata, sampling, random.bits());
            let root = sample.growing(&strata, &mut grower.rows);
            let mut tree = grower.grow(root, &mut random, stop);
            if let Sampling::Honest { .. } = sampling {
                let root = sample.estimating(&strata, &mut grower.rows);
                grower.estimate_honestly(&mut tree, root);
            }
            tree.values.chunks_mut(self.trial.arm_count).for_each(|means| self.to_effects(means));
            tree
        })
    }

    fn to_effects(&self, means: &mut [f64]) {
        let (control, Units { offset, scale, .. }) = (means[0], self.units);
        means.iter_mut().for_each(|mean| *mean = (*mean - control) * scale);
        means[0] = offset + control * scale;
    }
}

#[cfg(test)]
mod tests;
