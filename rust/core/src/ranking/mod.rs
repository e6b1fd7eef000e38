//! How well a score ranks the rows of one treated arm and the control by their effect.
//!
//! Rows are sorted once into blocks of tied scores. Every statistic is a function of the [`Sums`]
//! after each block, and a row's influence on it is its weight times the statistic's slope in that
//! weight. So the statistics never see a row, and the rows know nothing of the statistics.

mod area;
mod rows;
mod sort;
mod sums;
mod top;

pub use area::Curve;
pub use rows::{Sample, Scores};
pub use sums::Sums;

use crate::error::{Result, require};
use crate::workers::Workers;
use rows::Rows;

/// A statistic, with what its standard error is made from.
#[derive(Debug, PartialEq)]
pub struct Measured {
    pub value: f64,
    /// The sum of the squared influences of the clusters, or of the rows where there are none.
    pub variance: f64,
    /// The influence of each cluster. Empty without clusters.
    pub influences: Vec<f64>,
}

/// Consecutive whole blocks: the share of work that one thread takes at a time.
struct Segment {
    rows: Rows,
    /// The sums of all earlier segments.
    start: Sums,
}

pub struct Ranking {
    segments: Vec<Segment>,
    total: Sums,
    cluster_count: usize,
}

impl Ranking {
    pub fn new(sample: &Sample, workers: Workers) -> Result<Self> {
        sample.check()?;
        let mut total = Sums::default();
        let mut segments = Vec::new();
        for (rows, sums) in sort::best_first(sample, workers)? {
            segments.push(Segment { rows, start: total });
            total = total + sums;
        }
        require(total.has_both_arms(), "a ranking needs weight in both of its arms")?;
        let last_cluster = sample.clusters.and_then(|clusters| clusters.iter().max());
        let cluster_count = last_cluster.map_or(0, |&last| last as usize + 1);
        Ok(Self { segments, total, cluster_count })
    }

    /// The sums after each block, best first.
    pub fn cumulative(&self) -> impl Iterator<Item = Sums> {
        self.segments.iter().flat_map(Segment::cumulative)
    }

    /// Adds up the influences. `slopes` gives, for a segment's number, a function that is told the
    /// sums after each of its blocks in turn and answers with the statistic's slope in that block.
    fn measured<F: FnMut(Sums) -> Sums>(
        &self,
        value: f64,
        workers: Workers,
        slopes: impl Fn(usize) -> F + Sync,
    ) -> Result<Measured> {
        let clustered = self.cluster_count > 0;
        let parts = workers.map(self.segments.iter().enumerate(), |(index, segment)| {
            let (mut slope_in, mut squares, mut kept) = (slopes(index), 0.0, Vec::new());
            for (block, sums) in segment.rows.blocks() {
                let slope = slope_in(segment.start + sums);
                for row in block {
                    let influence = slope.dot(segment.rows.sums(row));
                    if clustered {
                        kept.push(influence);
                    } else {
                        squares += influence * influence;
                    }
                }
            }
            (squares, kept)
        })?;
        let (mut variance, mut influences) = (0.0, vec![0.0; self.cluster_count]);
        for ((squares, kept), segment) in parts.iter().zip(&self.segments) {
            variance += squares;
            for (influence, &cluster) in kept.iter().zip(segment.rows.clusters()) {
                influences[cluster as usize] += influence;
            }
        }
        variance += influences.iter().map(|influence| influence * influence).sum::<f64>();
        Ok(Measured { value, variance, influences })
    }
}

impl Segment {
    #[inline]
    fn cumulative(&self) -> impl Iterator<Item = Sums> {
        self.rows.blocks().map(|(_, sums)| self.start + sums)
    }
}

#[cfg(test)]
mod tests;
