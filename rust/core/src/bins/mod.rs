//! Turning values into one-byte bins, for fitting and for scoring alike.

mod column;
mod cuts;
mod edges;
mod matrix;
mod search;
mod single;

use std::iter::repeat;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use column::{Column, Values};
pub use cuts::Cuts;
use cuts::Ladder;
pub use edges::{Edges, Kind};
pub use matrix::{Matrix, row_stride};
use search::Search;
pub use single::{Pending, SingleBinner};

use crate::error::{Result, require};
use crate::simd::Instructions;
use crate::stored::Stored;
use crate::workers::Workers;

pub const BINS: usize = 256;
pub const MISSING: u8 = 0;
pub const MOST_FEATURES: usize = u16::MAX as usize;
/// Rows binned at a time: few enough that their bytes stay in the first-level cache.
pub const BLOCK: usize = 512;
/// Rows handed to a thread at a time.
pub const TASK: usize = 16 * BLOCK;

/// One feature's bins for a block of rows.
#[derive(Clone)]
#[repr(align(64))]
pub struct Block(pub [u8; BLOCK]);

impl Default for Block {
    fn default() -> Self {
        Self([MISSING; BLOCK])
    }
}

/// The edges of every feature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bins(Vec<Edges>);

impl Bins {
    /// At most `most_bins` bins of about equal size for each feature, besides the missing one.
    /// The columns are sorted, so pass a sample of a large table.
    pub fn fit(
        columns: &[Column],
        kinds: &[Kind],
        most_bins: usize,
        workers: Workers,
    ) -> Result<Self> {
        require(columns.len() == kinds.len(), "each column needs its kind")?;
        require((2..BINS).contains(&most_bins), "a feature takes 2 to 255 bins")?;
        common_length(columns)?;
        let edges = workers.map(columns.iter().zip(kinds), |(column, &kind)| {
            Edges::fit(column, kind, most_bins)
        })?;
        let bins = Self(edges);
        bins.check()?;
        Ok(bins)
    }

    pub fn features(&self) -> &[Edges] {
        &self.0
    }

    /// The bins of some features alone.
    pub fn select(&self, features: &[usize]) -> Result<Self> {
        require(features.iter().all(|&at| at < self.0.len()), "there is no such feature")?;
        let bins = Self(features.iter().map(|&at| self.0[at].clone()).collect());
        bins.check()?;
        Ok(bins)
    }

    /// A feature's bins are exact if its `cuts` are [`Cuts::Any`].
    pub fn binner<'a, 'c>(
        &self,
        columns: &'a [Column<'a>],
        cuts: impl IntoIterator<Item = &'c Cuts>,
        instructions: Instructions,
    ) -> Result<Binner<'a>> {
        require(columns.len() == self.0.len(), "each feature needs its column")?;
        let finder = |((edges, column), cuts): ((&Edges, &Column), &Cuts)| match cuts {
            Cuts::Few(cuts) if cuts.is_empty() => edges.ladder(column, cuts).map(|_| Finder::None),
            Cuts::Few(cuts) => edges.ladder(column, cuts).map(Finder::Ladder),
            Cuts::Any => edges.search(column).map(|search| Finder::Search(Box::new(search))),
        };
        let finders = self.0.iter().zip(columns).zip(cuts).map(finder).collect::<Result<_>>()?;
        Ok(Binner { columns, finders, rows: common_length(columns)?, instructions })
    }

    /// Writes the rows' bins to `out`, laid out as a [`Matrix`].
    pub fn write_rows(&self, columns: &[Column], out: &mut [u8], workers: Workers) -> Result<()> {
        let binner = self.binner(columns, repeat(&Cuts::Any), Instructions::best())?;
        let stride = row_stride(columns.len());
        require(out.len() == binner.rows() * stride, "the matrix does not fit the rows")?;
        let tasks = out.chunks_mut(TASK * stride).enumerate();
        let blocks = || vec![Block::default(); columns.len()];
        workers.map_with(tasks, blocks, |blocks, (task, out)| {
            for (start, out) in (task * TASK..).step_by(BLOCK).zip(out.chunks_mut(BLOCK * stride)) {
                binner.bin(start..start + out.len() / stride, blocks);
                for (at, row) in out.chunks_exact_mut(stride).enumerate() {
                    row.iter_mut().zip(&*blocks).for_each(|(bin, block)| *bin = block.0[at]);
                }
            }
        })?;
        Ok(())
    }
}

impl Stored for Bins {
    fn check(&self) -> Result<()> {
        require((1..=MOST_FEATURES).contains(&self.0.len()), "a model takes 1 to 65,535 features")?;
        self.0.iter().try_for_each(Edges::check)
    }
}

/// Bins made ready for the types of one batch of columns.
pub struct Binner<'a> {
    columns: &'a [Column<'a>],
    finders: Vec<Finder>,
    rows: usize,
    instructions: Instructions,
}

enum Finder {
    Search(Box<Search>),
    Ladder(Ladder),
    /// No tree reads the feature.
    None,
}

impl Binner<'_> {
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Bins up to [`BLOCK`] rows into one block per feature.
    pub fn bin(&self, rows: Range<usize>, blocks: &mut [Block]) {
        let mut keys = [0; BLOCK];
        for ((column, finder), block) in self.columns.iter().zip(&self.finders).zip(blocks) {
            if let Finder::None = finder {
                continue;
            }
            let bins = &mut block.0[..rows.len()];
            if let Values::Bins(ready) = column.values {
                bins.copy_from_slice(&ready[rows.clone()]);
                continue;
            }
            self.instructions.run(
                #[inline(always)]
                || column.write_keys(rows.clone(), &mut keys),
            );
            match finder {
                Finder::Search(search) => search.find(&keys, rows.len(), block, self.instructions),
                Finder::Ladder(ladder) => ladder.find(&keys, rows.len(), block, self.instructions),
                Finder::None => {}
            }
            self.instructions.run(
                #[inline(always)]
                || column.mark_missing(rows.clone(), &mut block.0),
            );
        }
    }
}

fn common_length(columns: &[Column]) -> Result<usize> {
    let rows = columns.first().map_or(0, Column::rows);
    require(columns.iter().all(|column| column.has_rows(rows)), "columns differ in length")?;
    Ok(rows)
}

#[cfg(test)]
mod tests;
