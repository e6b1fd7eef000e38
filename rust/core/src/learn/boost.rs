//! Gradient boosting as a part of the grower.
//!
//! Gradients and hessians are rounded to integers and packed into one word. A cell is then one
//! addition, and sums are exact: threads can share a tree, and a histogram can be a difference,
//! without changing a bit.

use std::ops::Range;

use super::Recipe;
use super::gradients::{Loss, State, Totals};
use super::lesson::Lesson;
use crate::grow::{Criterion, Cuts, Grower, Grown, Method, Moments, NodeRows, Parent, Runs, Tally};
use crate::lanes::Lanes;
use crate::random::Random;
use crate::simd::prefetch;
use crate::tree::Tree;
use crate::workers::{Progress, each};

/// Floats are summed by fixed chunks of rows, so that sums do not depend on the shards.
const CHUNK: usize = 4096;
/// What all gradients' sizes, and all hessians, are scaled to add up to. Rounding adds a little.
const TOTAL: f64 = 1.5 * (1u64 << 30) as f64;
/// In log-odds. A leaf of confident mistakes has next to no hessian to hold its step back.
const LARGEST_STEP: f64 = 10.0;

/// A row's gradient in the high half and its hessian in the low half. The hessian also stands in
/// for the count of rows.
struct Gradients(Vec<i64>);

impl Tally for Gradients {
    type Cell = i64;
    const SUBTRACTS: bool = true;

    #[inline(always)]
    fn cell(&self, row: u32) -> i64 {
        self.0[row as usize]
    }

    #[inline(always)]
    fn add(total: &mut i64, cell: i64) {
        *total += cell;
    }

    #[inline(always)]
    fn subtract(total: &mut i64, cell: i64) {
        *total -= cell;
    }

    #[inline(always)]
    fn is_empty(cell: &i64) -> bool {
        *cell == 0
    }

    #[inline(always)]
    fn moments(cell: i64, _: usize) -> Moments {
        let weight = f64::from(cell as i32);
        Moments { rows: weight, weight, sum: f64::from((cell >> 32) as i32), square: 0.0 }
    }

    #[inline(always)]
    fn prefetch(&self, row: u32) {
        prefetch(&self.0, row as usize);
    }

    /// Each gradient is measured against the node's mean hessian, as its own may be next to 0.
    fn squares(&self, node: NodeRows) -> f64 {
        let cells = node.strata().flat_map(|(_, rows)| rows).map(|&row| self.cell(row));
        let (total, squares) = cells
            .fold((0, 0), |(total, squares), cell| (total + cell, squares + (cell >> 32).pow(2)));
        let total = Self::moments(total, 0);
        squares as f64 + total.sum * total.mean()
    }

    fn varies(&self, _: NodeRows) -> bool {
        true
    }
}

/// The fall in loss from a Newton step in each child.
struct Newton {
    l2: f64,
}

impl Criterion for Newton {
    /// The parent's own fall, and the inverse of its weight.
    type Plan = (f64, f64);

    fn can_split(&self, _: &[Moments]) -> bool {
        true
    }

    fn least_rows(&self, _: &Moments) -> f64 {
        0.0
    }

    fn plan(&self, parent: &Parent) -> Self::Plan {
        let Moments { sum, weight, .. } = parent.total;
        (sum * sum / (weight + self.l2), weight.recip())
    }

    #[inline(always)]
    fn gain(&self, &(before, per_weight): &Self::Plan, cuts: Cuts) -> Lanes {
        let [left, right] = cuts.sides(0);
        let (left_weight, right_weight) = (left.weight + self.l2, right.weight + self.l2);
        let after = left.sum.square() * right_weight + right.sum.square() * left_weight;
        (after / (left_weight * right_weight) - before) * per_weight
    }

    fn value(&self, _: &[f64], arms: &[Moments]) -> Vec<f64> {
        vec![arms[0].sum / (arms[0].weight + self.l2)]
    }
}

pub(super) struct Booster<'a> {
    pub trees: Vec<Tree>,
    lesson: &'a Lesson,
    state: State<'a>,
    recipe: &'a Recipe,
    slopes: [Vec<f32>; 2],
    cells: Gradients,
    grower: Grower<Gradients>,
    /// Whole chunks.
    rows_in_shard: usize,
    random: Random,
}

impl<'a> Booster<'a> {
    pub fn new(lesson: &'a Lesson, state: State<'a>, recipe: &'a Recipe, shards: usize) -> Self {
        let padded = state.scores.len();
        let rows_in_shard = padded.div_ceil(shards).next_multiple_of(CHUNK);
        let space = if recipe.rounds > 0 { padded } else { 0 };
        Self {
            trees: Vec::new(),
            lesson,
            random: Random::stream(recipe.seed, state.held_out.start as u64),
            state,
            recipe,
            slopes: [vec![0.0; space], vec![0.0; space]],
            cells: Gradients(vec![0; space]),
            grower: Grower::new(padded.div_ceil(rows_in_shard)),
            rows_in_shard,
        }
    }

    /// Adds a tree, and returns the held-out loss.
    pub fn round(&mut self, progress: &Progress) -> f64 {
        let [per_gradient, per_hessian] = self.scales();
        let (runs, totals): (Vec<_>, Vec<_>) =
            self.pack([per_gradient, per_hessian]).into_iter().unzip();
        let method = Method {
            matrix: self.lesson.matrix(),
            tally: &self.cells,
            criterion: &Newton { l2: self.recipe.l2 * per_hessian },
            shape: self.recipe.shape,
            instructions: self.state.instructions,
        };
        let root = (runs, vec![Gradients::moments(totals.iter().sum(), 0)]);
        let Grown { mut tree, leaves } =
            self.grower.grow(&method, root, &mut self.random, progress);

        let unit = per_hessian / per_gradient;
        let limit = if self.state.loss == Loss::Logistic { LARGEST_STEP } else { f64::INFINITY };
        for (value, node) in tree.values.iter_mut().zip(&mut tree.nodes) {
            *value = self.recipe.learning_rate * (*value * unit).clamp(-limit, limit);
            node.split.iter_mut().for_each(|split| split.gain *= unit * unit);
        }
        let (shards, size) = (&self.grower.shards, self.rows_in_shard);
        let parts = shards.rows.iter().zip(self.state.scores.chunks_mut(size)).enumerate();
        each(shards.are_shared(), parts, |(shard, (rows, scores))| {
            for (leaf, runs) in &leaves {
                let step = tree.values[*leaf] as f32;
                for (_, rows) in rows.node(&runs[shard]).strata() {
                    rows.iter().for_each(|&row| scores[row as usize - shard * size] += step);
                }
            }
        });
        self.trees.push(tree);
        self.held_out_loss()
    }

    pub fn held_out_loss(&self) -> f64 {
        if self.recipe.patience.is_none() {
            return 0.0;
        }
        let end = self.state.scores.len();
        (0..end)
            .step_by(CHUNK)
            .map(|start| self.state.held_out_loss(start..end.min(start + CHUNK)))
            .sum()
    }

    /// Finds the slopes, and what to multiply gradients and hessians by.
    fn scales(&mut self) -> [f64; 2] {
        let ([gradients, hessians], size) = (&mut self.slopes, self.rows_in_shard);
        let parts = gradients.chunks_mut(size).zip(hessians.chunks_mut(size)).enumerate();
        let totals =
            each(self.grower.shards.are_shared(), parts, |(shard, (gradients, hessians))| {
                let chunks = (shard * size..)
                    .step_by(CHUNK)
                    .zip(gradients.chunks_mut(CHUNK).zip(hessians.chunks_mut(CHUNK)));
                chunks
                    .map(|(start, (gradients, hessians))| {
                        self.state.slopes(start, gradients, hessians)
                    })
                    .collect::<Vec<_>>()
            });
        let add =
            |sums: [f64; 2], chunk: &Totals| [sums[0] + chunk.magnitude, sums[1] + chunk.hessian];
        let [magnitude, hessian] = totals.iter().flatten().fold([0.0; 2], add);
        // A whole number, so that unweighted rows under squared loss are counted exactly.
        [TOTAL / magnitude.max(1e-30), (TOTAL / hessian.max(1e-30)).floor()]
    }

    /// Rounds the slopes into cells. Returns each shard's runs, training rows first, and total.
    fn pack(&mut self, scales: [f64; 2]) -> Vec<(Runs, i64)> {
        let (state, slopes, size) = (&self.state, &self.slopes, self.rows_in_shard);
        let (phase, is_shared) = (self.random.bits() as u32, self.grower.shards.are_shared());
        let parts =
            self.grower.shards.rows.iter_mut().zip(self.cells.0.chunks_mut(size)).enumerate();
        each(is_shared, parts, |(shard, (rows, cells))| {
            let (start, end) = (shard * size, state.rows.min((shard + 1) * size));
            let within =
                |rows: Range<usize>| rows.start.clamp(start, end)..rows.end.clamp(start, end);
            let training =
                [within(0..state.held_out.start), within(state.held_out.end..state.rows)];
            let mut total = 0;
            for rows in &training {
                let cells = &mut cells[rows.start - start..rows.end - start];
                let slopes = slopes.each_ref().map(|slopes| &slopes[rows.clone()]);
                total += state.instructions.run(
                    #[inline(always)]
                    || {
                        round_into(
                            cells,
                            slopes,
                            scales,
                            phase.wrapping_add((rows.start as u32).wrapping_mul(GOLDEN)),
                        )
                    },
                );
            }
            (rows.fill_ranges(&[&training, &[within(state.held_out.clone())]]), total)
        })
    }
}

const GOLDEN: u32 = 0x9E37_79B9;

/// Rounds up or down by an evenly spread dither, which keeps sums unbiased at few bits a row.
#[inline(always)]
fn round_into(
    cells: &mut [i64],
    [gradients, hessians]: [&[f32]; 2],
    scales: [f64; 2],
    mut phase: u32,
) -> i64 {
    // Adding this leaves a number's nearest integer in the low bits of the sum.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    let mut total = 0;
    for ((cell, &gradient), &hessian) in cells.iter_mut().zip(gradients).zip(hessians) {
        let dither = f64::from(phase as i32) * (0.999 / (1u64 << 32) as f64);
        let gradient = (f64::from(gradient) * scales[0] + dither + ROUNDER).to_bits();
        let hessian = f64::from(hessian) * scales[1] + dither;
        // At least 1, so that no row goes unseen.
        let hessian = (if hessian > 1.0 { hessian } else { 1.0 } + ROUNDER).to_bits();
        *cell = ((gradient << 32) | u64::from(hessian as u32)) as i64;
        total += *cell;
        phase = phase.wrapping_add(GOLDEN);
    }
    total
}
