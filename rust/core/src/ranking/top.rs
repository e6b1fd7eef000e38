//! The effect among the best-ranked share of the rows.

use super::sums::Sums;
use super::{Measured, Ranking};
use crate::error::{Result, require};
use crate::workers::Workers;

/// A smaller part of a block is a rounding error, and must not stand in for a missing arm.
const SMALLEST_PART: f64 = 1e-9;

/// How much of the block between two sums lies before `cut`. Each of its rows counts that much.
#[inline]
fn part_before(cut: f64, start: Sums, end: Sums) -> f64 {
    if end.mass() <= cut {
        return 1.0;
    }
    let part = (cut - start.mass()) / (end.mass() - start.mass());
    if part > SMALLEST_PART { part } else { 0.0 }
}

impl Ranking {
    /// The lift within the first `share` of the weight, if both arms are there.
    pub fn top_lift(&self, share: f64, workers: Workers) -> Result<Option<Measured>> {
        require(share > 0.0 && share <= 1.0, "the share must be above 0 and at most 1")?;
        let cut = share * self.total.mass();
        let top = self.sums_before(cut);
        if !top.has_both_arms() {
            return Ok(None);
        }
        let (lift, lift_slope) = top.lift();
        // The cut is itself estimated. Moving it trades rows with the effect found at the cut.
        let trade = self.lift_around(share).map_or(0.0, |around| (around - lift) / cut);
        let measured = self.measured(lift, workers, |segment| {
            let mut start = self.segments[segment].start;
            move |end| {
                let part = part_before(cut, std::mem::replace(&mut start, end), end);
                lift_slope * part + Sums::MASS * (trade * (share - part))
            }
        });
        measured.map(Some)
    }

    /// From a window that narrows as rows are added, yet holds ever more of them.
    fn lift_around(&self, share: f64) -> Option<f64> {
        let rows: usize = self.segments.iter().map(|segment| segment.rows.len()).sum();
        let radius = (rows as f64).cbrt().recip().min(share).min(1.0 - share);
        let [low, high] =
            [share - radius, share + radius].map(|edge| self.sums_before(edge * self.total.mass()));
        let window = high - low;
        window.has_both_arms().then(|| window.lift().0)
    }

    fn sums_before(&self, cut: f64) -> Sums {
        let begun = self.segments.partition_point(|segment| segment.start.mass() <= cut);
        let segment = &self.segments[begun.saturating_sub(1)];
        let mut start = segment.start;
        for end in segment.cumulative() {
            if end.mass() > cut {
                return start + (end - start) * part_before(cut, start, end);
            }
            start = end;
        }
        start
    }
}
