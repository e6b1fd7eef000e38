//! The bins of all training rows.
//!
//! A row's bytes lie together. Below the top levels of a tree a node's rows are far apart, and
//! this way a visit costs one cache line instead of one for each feature.

use super::{BINS, Bins, Edges, TASK};
use crate::error::{Result, require};
use crate::workers::Workers;

/// Narrow rows are padded so that none straddles a cache line. Wide ones avoid multiples of four
/// lines, which would crowd a feature's bins into a few of the cache's sets.
pub fn row_stride(features: usize) -> usize {
    if features <= 32 {
        return features.next_power_of_two();
    }
    let stride = features.next_multiple_of(16);
    if stride.is_multiple_of(256) { stride + 64 } else { stride }
}

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) stride: usize,
    pub(crate) features: &'a [Edges],
    /// The same bins with each feature's together, if there is such a copy.
    pub(crate) columns: Option<&'a [u8]>,
}

impl<'a> Matrix<'a> {
    pub fn new(bins: &'a Bins, bytes: &'a [u8]) -> Result<Self> {
        let stride = row_stride(bins.features().len());
        require(bytes.len().is_multiple_of(stride), "the matrix does not fit the features")?;
        require(bytes.len() / stride < u32::MAX as usize, "a fit takes under 4,294,967,295 rows")?;
        Ok(Self { bytes, stride, features: bins.features(), columns: None })
    }

    pub fn rows(&self) -> usize {
        self.bytes.len() / self.stride
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> &'a [u8] {
        &self.bytes[row as usize * self.stride..][..self.stride]
    }

    /// The bytes from a feature's bin in the first row on, and the distance to the next row's.
    pub(crate) fn column(&self, feature: usize) -> (&'a [u8], usize) {
        match self.columns {
            Some(columns) => (&columns[feature * self.rows()..][..self.rows()], 1),
            None => (&self.bytes[feature..], self.stride),
        }
    }

    /// How many rows of each group fall in each bin, ordered by group, feature and bin.
    pub fn count(&self, groups: &[u8], group_count: usize, workers: Workers) -> Result<Vec<u32>> {
        require(groups.len() == self.rows(), "each row needs its group")?;
        require(groups.iter().all(|&group| usize::from(group) < group_count), "unknown group")?;
        let features = self.features.len();
        let share = self.rows().div_ceil(workers.threads()).max(4 * TASK);
        let tasks = self.bytes.chunks(share * self.stride).zip(groups.chunks(share));
        let parts = workers.map(tasks, |(bytes, groups)| {
            let mut counts = vec![[0u32; BINS]; group_count * features];
            for (row, &group) in bytes.chunks_exact(self.stride).zip(groups) {
                let counts = &mut counts[usize::from(group) * features..][..features];
                counts.iter_mut().zip(row).for_each(|(count, &bin)| count[usize::from(bin)] += 1);
            }
            counts
        })?;
        let mut total = vec![0; group_count * features * BINS];
        for part in parts {
            total.iter_mut().zip(part.as_flattened()).for_each(|(total, count)| *total += count);
        }
        Ok(total)
    }
}
