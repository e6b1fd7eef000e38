//! Orders a category's levels, so that the best set of levels is a cut like any other.

use super::criterion::Parent;
use super::tally::Moments;
use crate::bins::BINS;

/// Rows' worth of doubt that pulls a thin level to the middle of the order.
const PRIOR_ROWS: f64 = 5.0;
/// Sorting this many levels flatters noise about as much as trying every threshold of a number.
const FREE_LEVELS: usize = 8;

/// Sorts `levels` by how far one arm stands out from the others in each, or by the mean if there is one arm. `own` and `all` give a
/// level's moments for that arm and for all arms.
///
/// Returns the share of a gain to believe. Many levels sorted by pure noise make a large gain,
/// which would crowd out every other feature, so the share is the part of the levels' chi-square
/// that chance does not explain.
pub(super) fn sort_by_contrast(
    levels: &mut [u8],
    parent: &Parent,
    arm: usize,
    own: impl Fn(u8) -> Moments,
    all: impl Fn(u8) -> Moments,
) -> f64 {
    let contrast = |own: Moments, all: Moments| {
        if parent.arms.len() == 1 {
            return Some((own.mean(), own.weight));
        }
        let rest = all - own;
        let precision = own.weight * rest.weight / all.weight;
        (own.rows > 0.0 && rest.rows > 0.0 && precision > 0.0)
            .then(|| (own.mean() - rest.mean(), precision))
    };
    let overall = contrast(parent.arms[arm], parent.total).map_or(0.0, |(overall, _)| overall);
    let (mut keys, mut spread, mut compared) = ([0.0; BINS], 0.0, 0usize);
    for &level in &*levels {
        if let Some((difference, precision)) = contrast(own(level), all(level)) {
            let excess = difference - overall;
            // Rounded, so that levels that tie are not ordered by the last bits of a sum.
            keys[usize::from(level)] =
                (excess * precision / (precision + PRIOR_ROWS * parent.row) * 1e9).round() + 0.0;
            spread += excess * excess * precision;
            compared += 1;
        }
    }
    let key = |level: &u8| keys[usize::from(*level)];
    levels.sort_unstable_by(|a, b| key(a).total_cmp(&key(b)).then(a.cmp(b)));
    if compared <= FREE_LEVELS {
        return 1.0;
    }
    let variance = parent.deviance() / parent.total.weight;
    let by_chance = (compared - FREE_LEVELS) as f64 * variance;
    // Never zero: a node with nothing else to split on still may.
    (1.0 - by_chance / spread).max(1.0 / compared as f64)
}
