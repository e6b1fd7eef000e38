//! Path-dependent Shapley values of a model's outputs, and their interactions.
//!
//! Let each feature be known with its own chance, and an unknown one send a row down both
//! branches in the shares of the training rows. A feature's Shapley value is the slope of the
//! expected prediction in its chance, integrated as all chances rise together from 0 to 1. That
//! slope is a polynomial, so a few Gauss-Legendre points give the integral exactly.

mod cover;
mod pairs;
mod plan;
mod quadrature;
mod slopes;
mod tile;
mod walk;

use std::ops::Range;

pub use cover::recounted;
use plan::EnsemblePlan;
use slopes::Slopes;
use tile::{Bytes, NARROW, Tile, WIDE};
use walk::Walker;

use crate::bins::{BLOCK, Bins, Matrix};
use crate::error::{Result, require};
use crate::score::Head;
use crate::simd::Instructions;
use crate::tree::Ensemble;
use crate::workers::Workers;

/// What to explain, and whom to credit.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    /// What each of the head's outputs counts for: one number each, or one for each row.
    pub weights: &'a [f64],
    /// The player that each feature's contributions go to. They are numbered from 0.
    pub players: &'a [u16],
    /// Whether to set apart what each pair of players contributes together.
    pub pairs: bool,
}

impl Question<'_> {
    fn player_count(&self) -> usize {
        self.players.iter().max().map_or(0, |&last| usize::from(last) + 1)
    }

    /// The base, each player, and then any pairs in the order (0, 1), (0, 2), ... (1, 2), ...
    pub fn columns(&self) -> usize {
        let players = self.player_count();
        1 + players + if self.pairs { pairs::count(players) } else { 0 }
    }
}

pub struct Explainer {
    features: usize,
    ensembles: Vec<EnsemblePlan>,
    slopes: Slopes,
    instructions: Instructions,
}

impl Explainer {
    pub fn new(
        bins: &Bins,
        ensembles: &[&Ensemble],
        head: &Head,
        instructions: Instructions,
    ) -> Result<Self> {
        require(!head.outputs.is_empty(), "there is no output to explain")?;
        let plans = ensembles.iter().map(|ensemble| EnsemblePlan::new(ensemble));
        let plans = plans.collect::<Result<Vec<_>>>()?;
        let slopes = Slopes::new(bins, ensembles, &plans, head, instructions)?;
        Ok(Self { features: bins.features().len(), ensembles: plans, slopes, instructions })
    }

    /// For each of the head's outputs, whether it is linear in the trees, and so explained exactly.
    pub fn are_exact(&self) -> Vec<bool> {
        self.slopes.are_linear()
    }

    /// Writes the question's columns to `out`: all rows of the first, then of the next.
    pub fn explain(
        &self,
        matrix: Matrix,
        question: Question,
        out: &mut [f64],
        workers: Workers,
    ) -> Result<()> {
        let (rows, outputs) = (matrix.rows(), self.slopes.outputs());
        let widths = [question.players.len(), matrix.features.len()];
        require(widths == [self.features; 2], "each feature needs its player")?;
        require([outputs, outputs * rows].contains(&question.weights.len()), "weights do not fit")?;
        require(out.len() == rows * question.columns(), "contributions do not fit")?;
        if rows == 0 {
            return Ok(());
        }
        // A row can take a millisecond, so even a few hundred are worth sharing out.
        let share = rows.div_ceil(4 * workers.threads()).next_multiple_of(WIDE).min(BLOCK);
        let mut tasks: Vec<_> = (0..rows).step_by(share).map(|start| (start, Vec::new())).collect();
        for column in out.chunks_mut(rows) {
            for ((_, parts), part) in tasks.iter_mut().zip(column.chunks_mut(share)) {
                parts.push(part);
            }
        }
        let work = |walker: &mut Walker<WIDE>, (start, mut parts): (usize, Vec<&mut [f64]>)| {
            let own = start..rows.min(start + share);
            if own.len() <= 2 * NARROW {
                self.block::<NARROW>(matrix, own, question, &mut Walker::default(), &mut parts)
            } else {
                self.block(matrix, own, question, walker, &mut parts)
            }
        };
        workers.map_with(tasks.into_iter(), Walker::default, work)?.into_iter().collect()
    }

    fn block<const ROWS: usize>(
        &self,
        matrix: Matrix,
        rows: Range<usize>,
        question: Question,
        walker: &mut Walker<ROWS>,
        out: &mut [&mut [f64]],
    ) -> Result<()> {
        let (base, out) = out.split_at_mut(1);
        let slopes = self.slopes.of(matrix, rows.clone(), question.weights, base[0])?;
        let mut bins = vec![Bytes([0; ROWS]); self.features];
        let mut totals = vec![Tile::ZERO; out.len()];
        for start in (0..rows.len()).step_by(ROWS) {
            let tile = start..rows.len().min(start + ROWS);
            for (at, row) in tile.clone().enumerate() {
                let row = matrix.row((rows.start + row) as u32);
                bins.iter_mut().zip(row).for_each(|(bins, &bin)| bins.0[at] = bin);
            }
            totals.fill(Tile::ZERO);
            let mut inputs = slopes.chunks(rows.len());
            for ensemble in &self.ensembles {
                let own = inputs.by_ref().take(ensemble.width).map(|slopes| &slopes[tile.clone()]);
                let counted: Vec<_> = own
                    .enumerate()
                    .filter(|(_, slopes)| slopes.iter().any(|&slope| slope != 0.0))
                    .map(|(output, slopes)| (output, Tile::of(slopes)))
                    .collect();
                if !counted.is_empty() {
                    let rows = walk::Rows { bins: &bins, slopes: &counted, question };
                    self.instructions.run(
                        #[inline(always)]
                        || walker.add(ensemble, rows, &mut totals),
                    );
                }
            }
            if question.pairs {
                pairs::leave_main_effects(&mut totals, question.player_count());
            }
            for (column, total) in out.iter_mut().zip(&totals) {
                column[tile.clone()].copy_from_slice(&total.0[..tile.len()]);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
