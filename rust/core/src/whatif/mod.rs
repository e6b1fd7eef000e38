//! Scores rows under many small changes, and picks each row's best ones.

mod bundle;
mod choose;
mod registers;

use std::ops::Range;

use bundle::{Bundle, MOST_LEAVES, TREES};
pub use choose::{Advice, Candidates, Menu, Standard, choose};

use crate::error::{Result, require};
use crate::score::Head;
use crate::simd::Instructions;
use crate::tree::{Ensemble, Tree};

/// Tables larger than this come from memory too slowly to beat walking the trees.
const MOST_BYTES: usize = 64 << 20;
/// Sums held at once for each input of the head.
const SUMS_IN_BLOCK: usize = 1 << 14;
/// And for all inputs together.
const MOST_SUMS: usize = 1 << 23;

/// Some ways to change the same few features.
pub struct Change<'a> {
    pub features: &'a [usize],
    pub options: usize,
    /// By option, row and feature. Without `by_row` an option has one row, which stands for all.
    pub bins: &'a [u8],
    pub by_row: bool,
}

impl Change<'_> {
    #[inline(always)]
    fn bin(&self, option: usize, row: usize, rows: usize, place: usize) -> u8 {
        let at = if self.by_row { option * rows + row } else { option };
        self.bins[at * self.features.len() + place]
    }
}

/// Rows of bins, one after another, and their changes.
#[derive(Clone, Copy)]
pub struct Sweep<'a> {
    pub bins: &'a [u8],
    /// Bytes from one row to the next.
    pub stride: usize,
    pub changes: &'a [Change<'a>],
}

impl Sweep<'_> {
    fn rows(&self) -> usize {
        self.bins.len() / self.stride
    }

    /// The row as it is, and then under each option.
    fn versions(&self) -> usize {
        1 + self.changes.iter().map(|change| change.options).sum::<usize>()
    }
}

struct Part {
    bundles: Vec<Bundle>,
    /// The head's inputs that the bundles' outputs are.
    inputs: Vec<usize>,
    divisor: f64,
}

/// Gives the scorer's values up to rounding, since it adds the trees in another order.
pub struct Sweeper {
    parts: Vec<Part>,
    head: Head,
    outputs: Range<usize>,
    features: usize,
    instructions: Instructions,
}

impl Sweeper {
    /// None if the trees are too large for it.
    pub fn new(
        ensembles: &[&Ensemble],
        features: usize,
        head: &Head,
        outputs: Range<usize>,
        instructions: Instructions,
    ) -> Result<Option<Self>> {
        let needs = head.needs(outputs.clone())?;
        let width: usize = ensembles.iter().map(|ensemble| ensemble.width()).sum();
        require(width == head.inputs as usize, "the head does not fit the trees")?;
        let (mut plans, mut first) = (Vec::new(), 0);
        for ensemble in ensembles {
            ensemble.check_features(features)?;
            let needed: Vec<_> = (0..ensemble.width()).filter(|at| needs[first + at]).collect();
            let mut trees: Vec<&Tree> = ensemble.trees.iter().collect();
            // The largest tree of a bundle sets its cost.
            trees.sort_by_key(|tree| std::cmp::Reverse(tree.nodes.len()));
            if !needed.is_empty() {
                plans.push((trees, needed, first, ensemble.divisor));
            }
            first += ensemble.width();
        }
        let bundles = || plans.iter().flat_map(|(trees, ..)| trees.chunks(TREES));
        if bundles().any(|trees| trees[0].nodes.len() >= 2 * MOST_LEAVES)
            || bundles().map(Bundle::bytes).sum::<usize>() > MOST_BYTES
        {
            return Ok(None);
        }
        let parts = plans.iter().map(|(trees, needed, first, divisor)| Part {
            bundles: trees.chunks(TREES).map(|trees| Bundle::new(trees, needed)).collect(),
            inputs: needed.iter().map(|output| first + output).collect(),
            divisor: *divisor,
        });
        let (parts, head) = (parts.collect(), head.clone());
        Ok(Some(Self { parts, head, outputs, features, instructions }))
    }

    /// Fills `out` by output, version and row. Version 0 is the row as it is.
    pub fn score(&self, sweep: Sweep, out: &mut [f64]) -> Result<()> {
        require(sweep.stride >= self.features.max(1), "a row has too few bins")?;
        let (rows, versions) = (sweep.rows(), sweep.versions());
        let fits = |change: &Change| {
            let each = change.features.len() * if change.by_row { rows } else { 1 };
            change.bins.len() == change.options * each
                && change.features.iter().all(|&feature| feature < self.features)
        };
        require(sweep.changes.iter().all(fits), "a change does not fit the rows")?;
        require(out.len() == self.outputs.len() * versions * rows, "outputs do not fit")?;
        let held = SUMS_IN_BLOCK.min(MOST_SUMS / (self.head.inputs as usize).max(1));
        let block = (held / versions).max(1);
        let (mut sums, mut results) = (Vec::new(), Vec::new());
        for start in (0..rows).step_by(block) {
            let chosen = start..rows.min(start + block);
            let size = chosen.len() * versions;
            sums.clear();
            sums.resize(self.head.inputs as usize * size, 0.0);
            for part in &self.parts {
                let starts: Vec<_> = part.inputs.iter().map(|input| input * size).collect();
                for bundle in &part.bundles {
                    bundle.add(sweep, chosen.clone(), &starts, &mut sums, self.instructions);
                }
                for &start in starts.iter().filter(|_| part.divisor != 1.0) {
                    sums[start..][..size].iter_mut().for_each(|sum| *sum /= part.divisor);
                }
            }
            results.resize(self.outputs.len() * size, 0.0);
            self.head.apply(&sums, self.outputs.clone(), &mut results)?;
            for (out, results) in out.chunks_mut(rows).zip(results.chunks(chosen.len())) {
                out[chosen.clone()].copy_from_slice(results);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
