//! The rows as they are given, and the compact form in which they travel through the sort.

use std::ops::Range;

use super::sums::Sums;
use crate::error::{Result, require};

const TOP_BIT: u64 = 1 << 63;

// The flags of a row.
const IS_TREATED: u8 = 1;
const HAS_EVENT: u8 = 2;
const ENDS_BLOCK: u8 = 4;

#[derive(Clone, Copy)]
pub enum Scores<'a> {
    /// Without NaN.
    Float(&'a [f64]),
    Integer(&'a [i64]),
}

/// The columns of an experiment. Only the rows of `arm` and of the control, arm 0, are ranked.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub scores: Scores<'a>,
    pub lowest_first: bool,
    pub arms: &'a [u8],
    pub arm: u8,
    pub outcomes: &'a [f64],
    /// Every outcome is 0 or 1.
    pub is_binary: bool,
    /// The weight of every row of the control and of `arm`, where `weights` is not given.
    pub arm_weights: [f64; 2],
    pub weights: Option<&'a [f64]>,
    pub clusters: Option<&'a [u32]>,
}

impl Sample<'_> {
    pub(super) fn check(&self) -> Result<()> {
        let scores = match self.scores {
            Scores::Float(scores) => scores.len(),
            Scores::Integer(scores) => scores.len(),
        };
        let optional = [self.weights.map(<[_]>::len), self.clusters.map(<[_]>::len)];
        let mut lengths =
            [scores, self.outcomes.len()].into_iter().chain(optional.into_iter().flatten());
        require(lengths.all(|length| length == self.arms.len()), "the columns differ in length")?;
        require(u32::try_from(scores).is_ok(), "a ranking takes at most 4,294,967,295 rows")
    }

    /// Rises as the row gets worse, and is equal exactly where scores are.
    #[inline]
    pub(super) fn key(&self, row: usize) -> u64 {
        let rising = match self.scores {
            Scores::Float(scores) => {
                // Adding zero turns -0.0 into 0.0.
                let bits = (scores[row] + 0.0).to_bits();
                bits ^ ((bits as i64 >> 63) as u64 | TOP_BIT)
            }
            Scores::Integer(scores) => scores[row] as u64 ^ TOP_BIT,
        };
        if self.lowest_first { rising } else { !rising }
    }

    #[inline]
    pub(super) fn is_ranked(&self, row: usize) -> bool {
        ((self.arms[row] == 0) | (self.arms[row] == self.arm))
            & self.weights.is_none_or(|weights| weights[row] > 0.0)
    }

    /// Copies `range` into `rows`. Reading in order first keeps a later gather within the cache.
    pub(super) fn read(&self, range: Range<usize>, rows: &mut Rows) {
        let flags = |(&arm, &outcome): (&u8, &f64)| {
            let has_event = self.is_binary & (outcome != 0.0);
            u8::from(arm != 0) * IS_TREATED + u8::from(has_event) * HAS_EVENT
        };
        rows.clear();
        let arms_and_outcomes = self.arms[range.clone()].iter().zip(&self.outcomes[range.clone()]);
        rows.flags.extend(arms_and_outcomes.map(flags));
        append(&mut rows.outcomes, if self.is_binary { &[] } else { self.outcomes }, &range);
        append(&mut rows.weights, self.weights.unwrap_or_default(), &range);
        append(&mut rows.clusters, self.clusters.unwrap_or_default(), &range);
        rows.by_flags = [(0, 0.0), (1, 0.0), (0, 1.0), (1, 1.0)].map(|(arm, event)| {
            let mut weight = [0.0; 2];
            weight[arm] = if self.weights.is_some() { 1.0 } else { self.arm_weights[arm] };
            Sums { weight, outcome: weight.map(|weight| weight * event) }
        });
    }
}

/// A column that is not needed stays empty, so a row of a plain binary experiment is one byte.
#[derive(Default)]
pub(super) struct Rows {
    flags: Vec<u8>,
    outcomes: Vec<f64>,
    weights: Vec<f64>,
    clusters: Vec<u32>,
    /// A row's sums as far as its arm and event decide them.
    by_flags: [Sums; 4],
}

impl Rows {
    pub fn len(&self) -> usize {
        self.flags.len()
    }

    pub fn clusters(&self) -> &[u32] {
        &self.clusters
    }

    #[inline(always)]
    pub fn sums(&self, row: usize) -> Sums {
        let mut sums = self.by_flags[usize::from(self.flags[row] & (IS_TREATED | HAS_EVENT))];
        if let Some(outcome) = self.outcomes.get(row) {
            sums.outcome = sums.weight.map(|weight| weight * outcome);
        }
        self.weights.get(row).map_or(sums, |&weight| sums * weight)
    }

    /// The rows of each block, and the sums of these rows from the first to that block's end.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = (Range<usize>, Sums)> {
        let (mut next, mut sums) = (0, Sums::default());
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let first = next;
                loop {
                    let flags = self.flags.get(next)?;
                    sums = sums + self.sums(next);
                    next += 1;
                    if flags & ENDS_BLOCK != 0 {
                        return Some((first..next, sums));
                    }
                }
            },
        )
    }

    pub fn clear(&mut self) {
        self.flags.clear();
        self.outcomes.clear();
        self.weights.clear();
        self.clusters.clear();
    }

    pub fn extend(&mut self, other: &Self, range: &Range<usize>) {
        append(&mut self.flags, &other.flags, range);
        append(&mut self.outcomes, &other.outcomes, range);
        append(&mut self.weights, &other.weights, range);
        append(&mut self.clusters, &other.clusters, range);
        self.by_flags = other.by_flags;
    }

    pub fn gather(&self, order: &[u32]) -> Self {
        Self {
            flags: gather(&self.flags, order),
            outcomes: gather(&self.outcomes, order),
            weights: gather(&self.weights, order),
            clusters: gather(&self.clusters, order),
            by_flags: self.by_flags,
        }
    }

    /// The rows in `order`, which sorts `keys`, with the end of each block marked.
    pub fn sorted(&self, order: &[u32], keys: &[u64]) -> Self {
        let mut rows = self.gather(order);
        for (flags, pair) in rows.flags.iter_mut().zip(order.windows(2)) {
            *flags |= u8::from(keys[pair[0] as usize] != keys[pair[1] as usize]) * ENDS_BLOCK;
        }
        if let Some(last) = rows.flags.last_mut() {
            *last |= ENDS_BLOCK;
        }
        rows
    }
}

fn append<T: Copy>(to: &mut Vec<T>, column: &[T], range: &Range<usize>) {
    to.extend_from_slice(column.get(range.clone()).unwrap_or_default());
}

fn gather<T: Copy>(column: &[T], order: &[u32]) -> Vec<T> {
    let order = if column.is_empty() { &[] } else { order };
    order.iter().map(|&row| column[row as usize]).collect()
}
