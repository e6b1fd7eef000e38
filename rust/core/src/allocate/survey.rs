//! One pass over all rows, to find the slope at which a budget runs out.
//!
//! Money is summed as integers, so the result does not depend on the order of rows or blocks.

use super::hull::{LANES, climb};
use super::{Market, Units};

/// Up to this many steps are kept one by one. Past it, slopes in one bucket count as tied.
const MOST_STEPS: usize = 1 << 21;
/// A bucket is a slope's exponent and 15 bits of its fraction: 3 parts in 100,000 wide at most.
const BUCKET_SHIFT: u32 = 52 - 15;
/// Buckets cover slopes from 2^-64 to 2^64, and the two at the ends all others.
const FIRST_BUCKET: u64 = (1023 - 64) << 15;
const BUCKETS: usize = 128 << 15;

/// Steps steeper than `high` are bought, and those from `low` to `high` share what is left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cutoff {
    pub low: f64,
    pub high: f64,
    pub left: u64,
    /// What all the tied steps would cost.
    pub tied: u64,
}

impl Cutoff {
    /// Buys every step that adds profit.
    pub const NONE: Self = Self { low: 0.0, high: 0.0, left: 0, tied: 0 };
}

pub struct Survey {
    units: Units,
    counts_every_arm: bool,
    most_steps: usize,
    /// Each step's slope and cost, until there are too many.
    steps: Vec<(f64, u64)>,
    /// The cost of the steps in each bucket, from then on.
    buckets: Vec<u64>,
    pub rows: u64,
    /// The cost of giving each row its cheapest arm.
    pub least: u128,
    /// The cost of giving each row its dearest arm. This and the next two serve exploration.
    pub most: u128,
    /// The cost of every arm for every row.
    pub every_arm: u128,
    /// The largest gap between one row's dearest and cheapest arm.
    pub widest: u64,
}

#[inline(always)]
fn bucket_of(slope: f64) -> usize {
    ((slope.to_bits() >> BUCKET_SHIFT).saturating_sub(FIRST_BUCKET) as usize).min(BUCKETS - 1)
}

fn slopes_in(bucket: usize) -> (f64, f64) {
    let first = |bucket: usize| f64::from_bits((bucket as u64 + FIRST_BUCKET) << BUCKET_SHIFT);
    let low = if bucket == 0 { 0.0 } else { first(bucket) };
    (low, if bucket == BUCKETS - 1 { f64::MAX } else { first(bucket + 1).next_down() })
}

impl Survey {
    pub fn new(units: Units, counts_every_arm: bool) -> Self {
        Self::keeping(units, counts_every_arm, MOST_STEPS)
    }

    pub(super) fn keeping(units: Units, counts_every_arm: bool, most_steps: usize) -> Self {
        let (steps, buckets) = Default::default();
        let (rows, least, most, every_arm, widest) = Default::default();
        Self {
            units,
            counts_every_arm,
            most_steps,
            steps,
            buckets,
            rows,
            least,
            most,
            every_arm,
            widest,
        }
    }

    pub fn add(&mut self, market: &Market) {
        let units = self.units;
        let (mut paid, mut found) = ([0; LANES], [(0.0, 0); LANES]);
        climb(market, 0.0, |_, count, rungs| {
            for (paid, &spend) in paid.iter_mut().zip(&rungs[0].spend[..count]) {
                *paid = units.of(spend);
                self.least += u128::from(*paid);
            }
            for rung in &rungs[1..] {
                let mut end = 0;
                for (i, paid) in paid[..count].iter_mut().enumerate() {
                    let total = units.of(rung.spend[i]);
                    found[end] = (rung.slope[i], total - std::mem::replace(paid, total));
                    end += usize::from(rung.slope[i] > 0.0);
                }
                self.record(&found[..end]);
            }
        });
        self.rows += market.rows() as u64;
        if self.counts_every_arm {
            (0..market.rows()).for_each(|row| self.add_every_arm(market, row));
        }
    }

    fn record(&mut self, steps: &[(f64, u64)]) {
        if !self.buckets.is_empty() {
            for &(slope, cost) in steps {
                let sum = &mut self.buckets[bucket_of(slope)];
                *sum = sum.saturating_add(cost);
            }
            return;
        }
        self.steps.extend_from_slice(steps);
        if self.steps.len() > self.most_steps {
            self.buckets = vec![0; BUCKETS];
            let kept = std::mem::take(&mut self.steps);
            self.record(&kept);
        }
    }

    fn add_every_arm(&mut self, market: &Market, row: usize) {
        let (mut least, mut most) = (u64::MAX, 0);
        for arm in 0..market.arms() {
            let cost = self.units.of(market.spend(arm, row));
            (least, most) = (least.min(cost), most.max(cost));
            self.every_arm += u128::from(cost);
        }
        self.most += u128::from(most);
        self.widest = self.widest.max(most - least);
    }

    /// `spare` is the money beyond [`Self::least`].
    pub fn cutoff(&mut self, spare: u64) -> Cutoff {
        if !self.buckets.is_empty() {
            let steepest_first = self.buckets.iter().enumerate().rev();
            let blocks = steepest_first.map(|(bucket, &cost)| (slopes_in(bucket), cost));
            return first_unaffordable(blocks, spare);
        }
        self.steps.sort_unstable_by_key(|step| !step.0.to_bits());
        let blocks = self.steps.chunk_by(|a, b| a.0 == b.0).map(|tied| {
            let cost = tied.iter().fold(0, |sum: u64, step| sum.saturating_add(step.1));
            ((tied[0].0, tied[0].0), cost)
        });
        first_unaffordable(blocks, spare)
    }
}

fn first_unaffordable(blocks: impl Iterator<Item = ((f64, f64), u64)>, mut left: u64) -> Cutoff {
    for ((low, high), tied) in blocks {
        match left.checked_sub(tied) {
            Some(rest) => left = rest,
            None => return Cutoff { low, high, left, tied },
        }
    }
    Cutoff::NONE
}
