//! Finds a node's best split in its histograms.

use std::ops::Range;

use super::criterion::{Criterion, Cuts, Parent, Prefixes, RESOLUTION};
use super::histogram::Histogram;
use super::levels::sort_by_contrast;
use super::tally::{Moments, Tally};
use crate::bins::{BINS, Edges, MISSING};
use crate::lanes::{LANES, Lanes};
use crate::random::Random;
use crate::simd::Instructions;
use crate::tree::{BinSet, Rule};

pub(super) struct Choice {
    pub feature: u16,
    pub rule: Rule,
    pub gain: f64,
    /// Each child's moments by arm.
    pub children: [Vec<Moments>; 2],
}

/// Sends the first `lefts` bins of `order` to the left and every other occupied bin to the right.
struct Cut {
    slot: usize,
    order: Vec<u8>,
    lefts: usize,
    gain: f64,
    left_rows: f64,
}

impl Cut {
    /// The lowest bin goes left, whichever end a category's order starts from.
    fn sides(&self) -> [&[u8]; 2] {
        let (first, rest) = self.order.split_at(self.lefts);
        if rest.iter().min() < first.iter().min() { [rest, first] } else { [first, rest] }
    }
}

/// The search through one node's features.
pub(super) struct Splitter<'a, T: Tally, C: Criterion> {
    pub criterion: &'a C,
    pub plan: C::Plan,
    pub parent: &'a Parent<'a>,
    pub histogram: &'a Histogram<T>,
    pub features: &'a [Edges],
    /// How many rows each child must get.
    pub least_rows: f64,
    /// How many it gets if the feature has such a cut.
    pub preferred_rows: f64,
    /// The seed of the one cut that each number offers, if it offers only one.
    pub random_cuts: Option<u64>,
    pub instructions: Instructions,
}

/// Space that a thread reuses from node to node.
pub(super) struct Scratch {
    lefts: Vec<Prefixes>,
    gains: [f64; BINS + LANES],
}

impl Default for Scratch {
    fn default() -> Self {
        Self { lefts: Vec::new(), gains: [0.0; BINS + LANES] }
    }
}

impl<T: Tally, C: Criterion> Splitter<'_, T, C> {
    pub fn best(&self, scratch: &mut Scratch) -> Option<Choice> {
        let (arms, blank) = (self.parent.arms.len(), [0.0; BINS + LANES]);
        scratch.lefts.resize_with(arms, || Moments {
            rows: blank,
            weight: blank,
            sum: blank,
            square: blank,
        });
        let (mut best, mut bins) = (None, [0; BINS]);
        for slot in 0..self.histogram.features.len() {
            let order = self.instructions.run(
                #[inline(always)]
                || self.histogram.occupied(slot, &mut bins),
            );
            let mut scan = |order: &[u8], belief: f64| {
                self.instructions.run(
                    #[inline(always)]
                    || self.scan(slot, order, belief, scratch, &mut best),
                );
            };
            if order.len() < 2 {
                continue;
            }
            if self.is_category(slot) {
                let all = |bin| (0..arms).map(|arm| self.histogram.arm(slot, arm)(bin)).sum();
                // With two arms, the second order would be the first one backwards.
                for arm in usize::from(arms == 2)..arms {
                    let own = self.histogram.arm(slot, arm);
                    let belief = sort_by_contrast(order, self.parent, arm, own, all);
                    scan(order, belief);
                }
            } else {
                scan(order, 1.0);
                if order[0] == MISSING {
                    scan(&order[1..], 1.0);
                }
            }
        }
        best.map(|cut| self.choice(&cut))
    }

    fn is_category(&self, slot: usize) -> bool {
        self.features[usize::from(self.histogram.features[slot])].category_bins().is_some()
    }

    /// Tries every cut of `order`. Among equal gains the most even split wins: it leaves the most
    /// room below, and no rounding error can tip it.
    #[inline(always)]
    fn scan(
        &self,
        slot: usize,
        order: &[u8],
        belief: f64,
        Scratch { lefts, gains }: &mut Scratch,
        best: &mut Option<Cut>,
    ) {
        let lefts = &mut lefts[..];
        let before_cuts = &order[..(order.len() - 1) % BINS];
        for (arm, lefts) in lefts.iter_mut().enumerate() {
            let (moments, mut left) = (self.histogram.arm(slot, arm), Moments::default());
            for (at, &bin) in before_cuts.iter().enumerate() {
                left = left + moments(bin);
                (lefts.rows[at], lefts.weight[at], lefts.sum[at]) =
                    (left.rows, left.weight, left.sum);
                if C::USES_SQUARES {
                    lefts.square[at] = left.square;
                }
            }
        }
        let left_rows = |at: usize| lefts.iter().map(|arm| arm.rows[at]).sum::<f64>();
        let mut allowed =
            leaving(0..before_cuts.len(), self.least_rows, self.parent.total.rows, left_rows);
        for (arm, lefts) in self.parent.arms.iter().zip(&*lefts) {
            allowed =
                leaving(allowed, self.criterion.least_rows(arm), arm.rows, |at| lefts.rows[at]);
        }
        let preferred =
            leaving(allowed.clone(), self.preferred_rows, self.parent.total.rows, left_rows);
        let mut allowed = if preferred.is_empty() { allowed } else { preferred };
        if let Some(seed) =
            self.random_cuts.filter(|_| !self.is_category(slot) && !allowed.is_empty())
        {
            allowed.start += Random::stream(seed, slot as u64).below(allowed.len());
            allowed.end = allowed.start + 1;
        }

        for first in allowed.clone().step_by(LANES) {
            let gain =
                self.criterion.gain(&self.plan, Cuts { lefts, arms: self.parent.arms, first });
            let gain = gain.if_below(0.0, gain, gain * belief);
            gains[first..][..LANES].copy_from_slice(&gain.0);
        }
        gains[allowed.end..][..LANES].fill(f64::NEG_INFINITY);
        let mut top = Lanes::splat(f64::NEG_INFINITY);
        for lanes in &gains[allowed.start..].as_chunks().0[..allowed.len().div_ceil(LANES)] {
            top = top.max(Lanes(*lanes));
        }
        let top = top.0.into_iter().fold(f64::NEG_INFINITY, f64::max);
        let tie = RESOLUTION * top.max(1.0);
        if top < C::LEAST_GAIN || best.as_ref().is_some_and(|best| top < best.gain - tie) {
            return;
        }

        let unevenness = |left_rows: f64| (2.0 * left_rows - self.parent.total.rows).abs();
        let tied = allowed.filter(|&at| gains[at] >= top - tie);
        let Some(at) = tied.min_by_key(|&at| unevenness(left_rows(at)) as u64) else { return };
        let cut =
            Cut { slot, order: order.to_vec(), lefts: at + 1, gain: top, left_rows: left_rows(at) };
        // The arms' orders of one category can tie, and which comes first depends on their names.
        let rank = |cut: &Cut| {
            (
                unevenness(cut.left_rows) as u64,
                cut.slot,
                BinSet::from_iter(cut.sides()[0].to_vec()).0,
            )
        };
        if best.as_ref().is_none_or(|best| top > best.gain + tie || rank(&cut) < rank(best)) {
            *best = Some(cut);
        }
    }

    fn choice(&self, cut: &Cut) -> Choice {
        let feature = self.histogram.features[cut.slot];
        let [left, right] = cut.sides();
        let left_rows = if left[0] == cut.order[0] {
            cut.left_rows
        } else {
            self.parent.total.rows - cut.left_rows
        };
        let arms = || (0..self.parent.arms.len()).map(|arm| self.histogram.arm(cut.slot, arm));
        let has_missing = arms().any(|moments| moments(MISSING).rows > 0.0);
        // With no missing value to learn from, they follow the majority.
        let missing_right = if has_missing {
            !left.contains(&MISSING)
        } else {
            2.0 * left_rows < self.parent.total.rows
        };
        let rule = match self.features[usize::from(feature)].category_bins() {
            // Levels that the node has not seen go with the missing values.
            Some(bins) if missing_right => {
                let all = (0..bins).map(|bin| bin as u8);
                Rule::Among(Box::new(all.filter(|bin| !left.contains(bin)).collect()))
            }
            Some(_) => Rule::Among(Box::new(right.iter().copied().collect())),
            None if left == [MISSING] => Rule::Above { bin: MISSING, missing: false },
            None => Rule::Above { bin: left[left.len() - 1], missing: missing_right },
        };
        // Each side is summed on its own: a difference could lose a light child to rounding.
        let skipped = (has_missing && !cut.order.contains(&MISSING)).then_some(MISSING);
        let side = |bins: &[u8], extra: Option<u8>| {
            arms().map(|moments| bins.iter().copied().chain(extra).map(moments).sum()).collect()
        };
        Choice { feature, rule, gain: cut.gain, children: [side(left, None), side(right, skipped)] }
    }
}

/// The part of `cuts` that leaves `least` of `total` rows on both sides.
#[inline(always)]
fn leaving(
    cuts: Range<usize>,
    least: f64,
    total: f64,
    left_rows: impl Fn(usize) -> f64,
) -> Range<usize> {
    let skipped = leading(cuts.len(), |at| left_rows(cuts.start + at) < least);
    let dropped = leading(cuts.len() - skipped, |at| total - left_rows(cuts.end - 1 - at) < least);
    cuts.start + skipped..cuts.end - dropped
}

/// How many of `0..count` pass a test that no number passes after one has failed.
#[inline(always)]
fn leading(mut count: usize, passes: impl Fn(usize) -> bool) -> usize {
    if count == 0 || !passes(0) {
        return 0;
    }
    let mut last = 0;
    while count > 1 {
        let middle = last + count / 2;
        last = std::hint::select_unpredictable(passes(middle), middle, last);
        count -= count / 2;
    }
    last + 1
}
