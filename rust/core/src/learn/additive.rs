//! A sparse additive model, by backfitting with empirical Bayes.
//!
//! Each part of a feature (a line, a curve or a value per level) has a normal prior whose scale is
//! zero or one of a ladder. A part takes its posterior mean given the other parts, and each family
//! learns from its parts how common each scale is. The fit thus ranges from picking a few features
//! to shrinking many, with nothing to tune.

use super::basis::{DEGREES, Family, Part, Table, parts};
use super::gradients::{Loss, State};
use super::lesson::Lesson;
use crate::bins::BINS;
use crate::tree::Tables;
use crate::workers::Progress;

/// Scale `k` has `4^k` times the variance of a coefficient's estimate. Scale 0 has none.
const SCALES: usize = 13;
/// Imagined parts that lend their weight to the prior: at scale 0, and spread over the others.
const IMAGINED: [f64; 2] = [1.0, 0.5];
const MOST_SWEEPS: usize = 30;
/// A sweep that moves the fit by less than this many variances of a coefficient is the last.
const SETTLED: f64 = 0.05;
/// In log-odds, beyond which Newton's step cannot be trusted.
const LARGEST_STEP: f64 = 1.5;

type Mixture = [f64; SCALES];

pub(super) struct Additive<'a> {
    /// Each feature's parts, and its bins in a row.
    features: Vec<(Vec<Part>, &'a [u8])>,
    design_effect: f64,
}

/// One feature's sums by bin.
struct Sums {
    gradients: Table,
    hessians: Table,
    /// Of the gradients.
    squares: Table,
}

/// A part's fit under one scale.
struct Posterior {
    log_evidence: f64,
    freedom: f64,
    /// Of the part's columns, or of its levels.
    coefficients: Vec<f64>,
}

impl<'a> Additive<'a> {
    pub fn new(lesson: &'a Lesson, bin_counts: &[[u32; BINS]], design_effect: f64) -> Self {
        let matrix = lesson.matrix();
        let columns = (0..bin_counts.len()).map(|feature| matrix.column(feature).0);
        let parts =
            matrix.features.iter().zip(bin_counts).map(|(edges, counts)| parts(edges, counts));
        Self { features: parts.zip(columns).collect(), design_effect }
    }

    /// Adds the fit to `tables` and to the state's scores.
    pub fn fit(&self, state: &mut State, tables: &mut Tables, progress: &Progress) {
        state.instructions.run(
            #[inline(always)]
            || self.backfit(state, tables, progress),
        );
    }

    #[inline(always)]
    fn backfit(&self, state: &mut State, tables: &mut Tables, progress: &Progress) {
        let mut fitted: Vec<Vec<Table>> =
            self.features.iter().map(|(parts, _)| vec![[0.0; BINS]; parts.len()]).collect();
        let [mut gradients, mut hessians] = [(); 2].map(|()| vec![0.0; state.scores.len()]);
        let (mut mixtures, mut freedom) = ([likeliest_mixture(&[]); 3], 1.0);
        let (rows, is_logistic) =
            ((state.rows - state.held_out.len()) as f64, state.loss == Loss::Logistic);
        for sweep in 0..MOST_SWEEPS {
            let totals = state.slopes(0, &mut gradients, &mut hessians);
            // The sandwich estimate, which holds for sampling weights and precision weights alike.
            let noise = totals.squares / totals.hessian * rows / (rows - freedom).max(1.0);
            let noise = self.design_effect * noise.max(if is_logistic { 1.0 } else { 1e-10 });
            let (mut evidence, mut moved) = ([const { Vec::new() }; 3], 0.0);
            freedom = 1.0;
            for ((parts, bins), fitted) in self.features.iter().zip(&mut fitted) {
                let mut sums = Sums::of(bins, &gradients, &hessians);
                let mut change = [0.0; BINS];
                let mut step = |sums: &mut Sums, mut step: Table| {
                    let largest =
                        step.iter().fold(0.0, |largest: f64, step| largest.max(step.abs()));
                    let damping = if is_logistic { (LARGEST_STEP / largest).min(1.0) } else { 1.0 };
                    for bin in 0..BINS {
                        step[bin] *= damping;
                        sums.gradients[bin] -= sums.hessians[bin] * step[bin];
                        moved += sums.hessians[bin] * step[bin] * step[bin];
                        change[bin] += step[bin];
                    }
                    step
                };
                let mean = sums.gradients.iter().sum::<f64>() / totals.hessian;
                tables.constant += step(&mut sums, [mean; BINS])[0];
                for (part, fitted) in parts.iter().zip(fitted) {
                    let family = part.family as usize;
                    let (table, likelihoods, used) =
                        sums.posterior(part, fitted, noise, &mixtures[family]);
                    let taken =
                        step(&mut sums, std::array::from_fn(|bin| table[bin] - fitted[bin]));
                    fitted.iter_mut().zip(taken).for_each(|(value, taken)| *value += taken);
                    evidence[family].push(likelihoods);
                    freedom += used;
                }
                let change = change.map(|value| value as f32);
                let rows = gradients.iter_mut().zip(&hessians).zip(&mut state.scores);
                for (((gradient, hessian), score), &bin) in rows.zip(*bins) {
                    *gradient -= hessian * change[usize::from(bin)];
                    *score += change[usize::from(bin)];
                }
            }
            mixtures = evidence.map(|parts| likeliest_mixture(&parts));
            if (sweep >= 2 && moved < SETTLED * noise) || progress.is_stopped() {
                break;
            }
        }
        for (feature, fitted) in (0..).zip(fitted) {
            fitted.iter().for_each(|table| tables.add(feature, |bin| table[usize::from(bin)]));
        }
    }
}

impl Sums {
    #[inline(always)]
    fn of(bins: &[u8], gradients: &[f32], hessians: &[f32]) -> Self {
        // The fourth number makes a cell one vector.
        #[derive(Clone, Copy)]
        #[repr(align(32))]
        struct Cell([f64; 4]);
        let mut cells = [Cell([0.0; 4]); BINS];
        for ((&bin, &gradient), &hessian) in bins.iter().zip(gradients).zip(hessians) {
            let (Cell(cell), gradient) = (&mut cells[usize::from(bin)], f64::from(gradient));
            let own = [gradient, f64::from(hessian), gradient * gradient, 1.0];
            *cell = std::array::from_fn(|at| cell[at] + own[at]);
        }
        let [gradients, hessians, squares] = [0, 1, 2].map(|at| cells.map(|cell| cell.0[at]));
        Self { gradients, hessians, squares }
    }

    /// How much noisier than the average row those are that `columns` lean on most. Without it,
    /// a line through the noisy tail of a skewed feature would look like a finding.
    #[inline(always)]
    fn excess_noise(&self, columns: &[Table]) -> f64 {
        let leverage =
            std::array::from_fn(|bin| columns.iter().map(|column| column[bin].powi(2)).sum());
        let noise = |leverage: &Table| dot(leverage, &self.squares) / dot(leverage, &self.hessians);
        (noise(&leverage) / noise(&[1.0; BINS])).max(1.0)
    }

    /// The part's new table, the likelihood of each scale, and the degrees of freedom used.
    #[inline(always)]
    fn posterior(
        &self,
        part: &Part,
        fitted: &Table,
        noise: f64,
        mixture: &Mixture,
    ) -> (Table, Mixture, f64) {
        let (hessians, total) = (&self.hessians, self.hessians.iter().sum::<f64>());
        // The gradients as they would be without this part.
        let pull: Table =
            std::array::from_fn(|bin| self.gradients[bin] + hessians[bin] * fitted[bin]);
        let centre = |column: &Table| {
            let mean = dot(column, hessians) / total;
            column.map(|value| value - mean)
        };
        let columns: Vec<Table> = part.columns.iter().map(centre).collect();
        let noise = noise * self.excess_noise(&columns);
        let scores: Vec<f64> = columns.iter().map(|column| dot(column, &pull)).collect();
        let mut gram = [[0.0; DEGREES]; DEGREES];
        for (row, column) in columns.iter().enumerate() {
            let weighted = std::array::from_fn(|bin| column[bin] * hessians[bin]);
            (0..=row).for_each(|other| gram[row][other] = dot(&weighted, &columns[other]));
        }
        let posteriors: [Posterior; SCALES] = std::array::from_fn(|scale| {
            // The prior's variance over the noise.
            let prior = if scale == 0 { 0.0 } else { f64::from(1 << (2 * scale)) / total };
            match part.family {
                Family::Levels => Posterior::of_levels(&pull, hessians, prior, noise),
                _ => Posterior::of_columns(&scores, gram, prior, noise),
            }
        });
        let top =
            posteriors.iter().fold(0.0, |top: f64, posterior| top.max(posterior.log_evidence));
        let likelihoods =
            posteriors.each_ref().map(|posterior| libm::exp(posterior.log_evidence - top));
        let chances = chances(mixture, &likelihoods);
        let mean = |value: &dyn Fn(&Posterior) -> f64| {
            (0..SCALES).map(|at| chances[at] * value(&posteriors[at])).sum::<f64>()
        };
        let mut table = [0.0; BINS];
        for at in 0..posteriors[0].coefficients.len() {
            let coefficient = mean(&|posterior| posterior.coefficients[at]);
            match columns.get(at) {
                Some(column) => table
                    .iter_mut()
                    .zip(column)
                    .for_each(|(sum, value)| *sum += coefficient * value),
                None => table[at] = coefficient,
            }
        }
        (table, likelihoods, mean(&|posterior| posterior.freedom))
    }
}

impl Posterior {
    fn of_levels(pull: &Table, hessians: &Table, prior: f64, noise: f64) -> Self {
        let levels = hessians.iter().rposition(|&hessian| hessian > 0.0).map_or(0, |last| last + 1);
        let mut found =
            Self { log_evidence: 0.0, freedom: 0.0, coefficients: Vec::with_capacity(levels) };
        for (&pull, &hessian) in pull.iter().zip(hessians).take(levels) {
            let inflation = 1.0 + prior * hessian;
            let coefficient = prior * pull / inflation;
            found.log_evidence += (pull * coefficient / noise - libm::log(inflation)) / 2.0;
            found.freedom += 1.0 - inflation.recip();
            found.coefficients.push(coefficient);
        }
        found
    }

    /// Solves `(I + prior * gram) c = prior * scores` by Cholesky's method, on the lower triangle.
    fn of_columns(scores: &[f64], gram: [[f64; DEGREES]; DEGREES], prior: f64, noise: f64) -> Self {
        let (size, mut root) = (scores.len(), gram);
        let mut solved: Vec<f64> = scores.iter().map(|score| prior * score).collect();
        let (mut determinant, mut freedom) = (1.0, 0.0);
        for row in 0..size {
            for column in 0..=row {
                let known: f64 = (0..column).map(|at| root[row][at] * root[column][at]).sum();
                let rest = prior * gram[row][column] - known;
                root[row][column] = if row == column {
                    (1.0 + rest.max(0.0)).sqrt()
                } else {
                    rest / root[column][column]
                };
            }
            solved[row] = (solved[row]
                - (0..row).map(|at| root[row][at] * solved[at]).sum::<f64>())
                / root[row][row];
            determinant *= root[row][row];
            freedom += 1.0 - root[row][row].powi(-2);
        }
        for row in (0..size).rev() {
            solved[row] = (solved[row]
                - (row + 1..size).map(|at| root[at][row] * solved[at]).sum::<f64>())
                / root[row][row];
        }
        let explained: f64 =
            scores.iter().zip(&solved).map(|(score, coefficient)| score * coefficient).sum();
        Self {
            log_evidence: explained / noise / 2.0 - libm::log(determinant),
            freedom,
            coefficients: solved,
        }
    }
}

fn chances(mixture: &Mixture, likelihoods: &Mixture) -> Mixture {
    let odds: Mixture = std::array::from_fn(|scale| mixture[scale] * likelihoods[scale]);
    let total: f64 = odds.iter().sum();
    odds.map(|odd| odd / total)
}

/// How many of a family's parts have each scale, by expectation-maximisation.
fn likeliest_mixture(parts: &[Mixture]) -> Mixture {
    const STEPS: usize = 12;
    let mut imagined = [IMAGINED[1] / SCALES as f64; SCALES];
    imagined[0] = IMAGINED[0];
    (0..STEPS).fold(imagined, |mixture, _| {
        let chances = parts.iter().map(|likelihoods| chances(&mixture, likelihoods));
        chances.fold(imagined, |sum, part| std::array::from_fn(|scale| sum[scale] + part[scale]))
    })
}

#[inline(always)]
fn dot(one: &Table, other: &Table) -> f64 {
    let mut sums = [0.0; 8];
    for (one, other) in one.as_chunks::<8>().0.iter().zip(other.as_chunks::<8>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + one[lane] * other[lane]);
    }
    sums.iter().sum()
}
