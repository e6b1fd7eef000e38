//! A task's own rows, copied together and sorted by fold, so that every pass over them is dense.

use std::ops::Range;

use super::Task;
use super::gradients::{Loss, State};
use crate::bins::{BINS, Edges, Matrix, row_stride};
use crate::error::{Result, require};
use crate::lanes::LANES;
use crate::simd::Instructions;
use crate::tree::{Ensemble, Tree};
use crate::units::Units;

/// The log-odds of a start without events stay finite.
const LEAST_RATE: f64 = 1e-7;

pub(super) struct Lesson {
    bytes: Vec<u8>,
    /// Where the first row starts, on a cache line.
    start: usize,
    /// Feature by feature, for the passes that read only one.
    columns: Vec<u8>,
    rows: usize,
    features: Vec<Edges>,
    /// Standardised. These and the weights are padded to whole lanes, with rows of weight 0.
    targets: Vec<f32>,
    weights: Vec<f32>,
    /// Where each fold ends.
    ends: [usize; BINS],
    units: Units,
}

impl Lesson {
    pub fn new(matrix: Matrix, task: &Task) -> Result<Self> {
        let all = matrix.rows();
        let lengths =
            [task.weights.map_or(all, <[f64]>::len), task.extra_feature.map_or(all, <[u8]>::len)];
        require(
            lengths == [all; 2] && [task.targets.len(), task.folds.len()] == [all; 2],
            "columns differ in length",
        )?;
        let weight = |row: usize| task.weights.map_or(1.0, |weights| weights[row]);
        let mut by_fold = vec![Vec::new(); BINS];
        for row in (0..all).filter(|&row| weight(row) > 0.0) {
            by_fold[usize::from(task.folds[row])].push(row as u32);
        }
        let mut rows = 0;
        let ends = std::array::from_fn(|fold| {
            rows += by_fold[fold].len();
            rows
        });
        let order = || by_fold.iter().flatten().map(|&row| row as usize);
        let targets: Vec<f64> = order().map(|row| task.targets[row]).collect();
        require(task.models > 0 && rows > 0, "there are no rows to learn from")?;
        require(targets.iter().all(|target| target.is_finite()), "targets must be finite")?;
        let units = Units::of(&targets);
        let is_flag = |&target: &f64| target == 0.0 || target == 1.0;
        require(
            task.recipe.loss == Loss::Squared || targets.iter().all(is_flag),
            "targets must be 0 or 1",
        )?;

        let mut features = matrix.features.to_vec();
        features.extend(task.extra_feature.map(|_| Edges::Category(BINS as u16)));
        let (own, stride) = (matrix.features.len(), row_stride(features.len()));
        let mut bytes = vec![0; rows * stride + 64];
        let start = bytes.as_ptr().align_offset(64);
        for (copy, row) in bytes[start..].chunks_exact_mut(stride).zip(order()) {
            copy[..own].copy_from_slice(&matrix.row(row as u32)[..own]);
            if let Some(levels) = task.extra_feature {
                copy[own] = levels[row];
            }
        }
        let columns = transposed(&bytes[start..][..rows * stride], stride, features.len());
        let mean_weight: f64 = order().map(|row| weight(row) / rows as f64).sum();
        let mut weights: Vec<f32> = order().map(|row| (weight(row) / mean_weight) as f32).collect();
        let mut targets: Vec<f32> =
            targets.iter().map(|&target| units.standardise(target) as f32).collect();
        weights.resize(rows.next_multiple_of(LANES), 0.0);
        targets.resize(weights.len(), 0.0);
        Ok(Self { bytes, start, columns, rows, features, targets, weights, ends, units })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn matrix(&self) -> Matrix<'_> {
        let stride = row_stride(self.features.len());
        Matrix {
            bytes: &self.bytes[self.start..][..self.rows * stride],
            stride,
            features: &self.features,
            columns: Some(&self.columns),
        }
    }

    /// The model that holds out `fold`, at its best constant.
    pub fn start(&self, fold: u8, loss: Loss, instructions: Instructions) -> State<'_> {
        let fold = usize::from(fold);
        let mut held_out: Range<usize> =
            fold.checked_sub(1).map_or(0, |last| self.ends[last])..self.ends[fold];
        // With nothing else to learn from, nothing can be held out.
        if held_out.len() == self.rows {
            held_out = 0..0;
        }
        let mut weights = self.weights.clone();
        weights[held_out.clone()].fill(0.0);
        let sum = |(total, sum): (f64, f64), (&weight, &target): (&f32, &f32)| {
            (total + f64::from(weight), sum + f64::from(weight) * f64::from(target))
        };
        let (total, sum) = weights.iter().zip(&self.targets).fold((0.0, 0.0), sum);
        let base = match loss {
            Loss::Squared => sum / total,
            Loss::Logistic => {
                let rate = (sum / total).clamp(LEAST_RATE, 1.0 - LEAST_RATE);
                libm::log(rate / (1.0 - rate))
            }
        };
        let (targets, all_weights, scores) =
            (&self.targets[..], &self.weights[..], vec![base as f32; weights.len()]);
        State {
            loss,
            base,
            targets,
            weights,
            all_weights,
            scores,
            rows: self.rows,
            held_out,
            instructions,
        }
    }

    /// The first tree must be the constant.
    pub fn in_own_units(&self, mut trees: Vec<Tree>, loss: Loss) -> Ensemble {
        let Units { offset, scale, .. } = self.units;
        let (offset, scale) = match loss {
            Loss::Squared => (offset, scale),
            // The first row's class was called 0.
            Loss::Logistic => (0.0, 1.0 - 2.0 * offset),
        };
        trees.iter_mut().flat_map(|tree| &mut tree.values).for_each(|value| *value *= scale);
        trees[0].values[0] += offset;
        Ensemble { trees, divisor: 1.0 }
    }
}

fn transposed(bytes: &[u8], stride: usize, features: usize) -> Vec<u8> {
    const TILE: usize = 128;
    let rows = bytes.len() / stride;
    let mut columns = vec![0; rows * features];
    for (first, tile) in (0..).step_by(TILE).zip(bytes.chunks(TILE * stride)) {
        for (feature, column) in columns.chunks_exact_mut(rows).enumerate() {
            let pairs = column[first..].iter_mut().zip(tile.chunks_exact(stride));
            pairs.for_each(|(bin, row)| *bin = row[feature]);
        }
    }
    columns
}
