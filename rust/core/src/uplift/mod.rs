//! Uplift forests. A node keeps the control's mean outcome and then each treated arm's effect,
//! but in a causal forest each arm's weight and weighted outcome.

mod causal;
mod contrast;
mod cts;
mod divergence;
mod leaves;
mod sampling;
mod significance;
mod trial;

use causal::{HonestError, Influence};
use contrast::{Contrast, Statistic};
use cts::Cts;
use divergence::{ChiSquare, Divergence, Euclidean, Kl};
use leaves::Honest;
pub use sampling::Sampling;
use sampling::{Population, Sample};
use significance::Significance;
use trial::Strata;
pub use trial::Trial;

use crate::bins::Matrix;
use crate::error::{Result, require};
use crate::grow::{self, Counts, Grower, Moments, PlainSums, Rows, Shape, Sums, Tally};
use crate::grow::{WeightedSums, tally_nodes};
use crate::random::Random;
use crate::simd::Instructions;
use crate::stored::Stored;
use crate::tree::{Ensemble, Tree};
use crate::units::Units;
use crate::workers::Workers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Kl,
    ChiSquare,
    Euclidean,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    Cts {
        min_split: usize,
        n_reg: f64,
        maximise: bool,
    },
    Divergence {
        measure: Measure,
        min_arm_rows: usize,
        control_weight: f64,
        normalise: bool,
    },
    Significance {
        min_arm_rows: usize,
    },
    /// It must be honest, and takes outcomes that are already centred.
    CausalForest {
        min_arm_rows: usize,
    },
    CausalTree {
        min_arm_rows: usize,
    },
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
    let mut rows = Rows::default();
    let root = Strata::new(trial, 1).everyone(&mut rows);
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
            Method::CausalForest { min_arm_rows } => {
                let is_honest = matches!(self.forest.sampling, Sampling::Honest { .. });
                require(is_honest, "a causal forest is honest")?;
                self.with_statistic(Influence, min_arm_rows)
            }
            Method::CausalTree { min_arm_rows } => {
                let mut shares = vec![0.0; self.trial.arm_count];
                let row = (self.trial.arms.len() as f64).recip();
                self.trial.arms.iter().for_each(|&arm| shares[usize::from(arm)] += row);
                let penalty = match self.forest.sampling {
                    Sampling::Honest { estimating, .. } => estimating.recip(),
                    _ => 2.0,
                };
                // A variance takes two rows.
                self.with_statistic(HonestError { shares, penalty }, min_arm_rows.max(2))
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

    fn with_criterion<C: Honest>(&self, criterion: &C) -> Result<Vec<Tree>> {
        let outcomes = self.trial.outcomes.iter().map(|&y| self.units.standardise(y));
        match self.trial.weights {
            None if self.units.is_binary => self.grow(&Counts, criterion),
            None if !C::USES_SQUARES => {
                self.grow::<PlainSums>(&Sums(outcomes.map(|y| [y]).collect()), criterion)
            }
            weights => {
                let weighted = |(row, y)| [weights.map_or(1.0, |weights: &[f64]| weights[row]), y];
                self.grow::<WeightedSums>(
                    &Sums(outcomes.enumerate().map(weighted).collect()),
                    criterion,
                )
            }
        }
    }

    fn grow<T: Tally>(&self, tally: &T, criterion: &impl Honest) -> Result<Vec<Tree>> {
        let &Forest { shape, sampling, trees, seed, instructions, .. } = self.forest;
        let (matrix, units, strata) =
            (self.matrix, self.units, Strata::new(self.trial, T::STRATA_PER_ARM));
        let population = Population::new(&strata, self.trial, sampling)?;
        let method = grow::Method { matrix, tally, criterion, shape, instructions };
        // Whole clusters can leave an honest tree without an arm. It then falls back on these.
        let everyone = matches!(sampling, Sampling::Honest { .. }).then(|| {
            let mut rows = Rows::default();
            let runs = strata.everyone(&mut rows);
            tally.by_arm(rows.node(&runs))
        });
        let scratch = || (Grower::new(1), Sample::default());
        self.workers.map_long(0..trees, scratch, |(grower, sample), number, progress| {
            let mut random = Random::stream(seed, number as u64);
            let shared = Random::stream(!seed, number as u64 / 2).bits();
            sample.draw(&population, sampling, [random.bits(), shared]);
            let runs = sample.growing(&strata, &mut grower.shards.rows[0]);
            let arms = tally.by_arm(grower.shards.rows[0].node(&runs));
            let mut tree = grower.grow(&method, (vec![runs], arms), &mut random, progress).tree;
            if let Some(everyone) = &everyone {
                let rows = &mut grower.shards.rows[0];
                let runs = sample.estimating(&strata, rows);
                let nodes = tally_nodes(&tree, rows, runs, matrix, tally);
                if let Method::CausalForest { .. } = self.forest.method {
                    let shares =
                        |parent: &[f64], arms: &[Moments]| leaves::shares(parent, arms, units);
                    leaves::refill(&mut tree, &nodes, &shares(&[], everyone), shares);
                    return tree;
                }
                let means: Vec<f64> = everyone.iter().map(Moments::mean).collect();
                leaves::refill(&mut tree, &nodes, &means, |parent, arms| {
                    criterion.honest_value(parent, arms)
                });
            }
            tree.values
                .chunks_mut(self.trial.arm_count)
                .for_each(|means| leaves::to_effects(means, units));
            tree
        })
    }
}

#[cfg(test)]
mod tests;
