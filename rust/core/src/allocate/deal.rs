//! Giving each row its arm, once the cut-off is known. Blocks must come in row order.

use super::explore::explore;
use super::hull::{LANES, Rung, climb};
use super::{Cutoff, Market, Units};
use crate::random::Random;

pub struct Dealer {
    units: Units,
    cutoff: Cutoff,
    /// The share of rows that get a random arm.
    explored: f64,
    random: Random,
    /// The cost of the tied steps that have come by, and of those that were bought.
    tied_seen: u64,
    tied_bought: u64,
    /// All that the dealt arms cost.
    pub spent: u128,
}

#[derive(Debug, PartialEq)]
pub struct Dealt {
    /// Each row's arm if it does not explore. These do not depend on the seed.
    pub planned: Vec<u8>,
    pub arms: Vec<u8>,
    /// Rows by arm.
    pub counts: Vec<u64>,
    pub fixed_cost: f64,
    pub conversion_cost: f64,
    pub profit: f64,
}

impl Dealer {
    pub fn new(units: Units, cutoff: Cutoff, explored: f64, seed: u64) -> Self {
        let random = Random::new(seed);
        Self { units, cutoff, explored, random, tied_seen: 0, tied_bought: 0, spent: 0 }
    }

    /// Exploration spends at most one row's dearest less its cheapest arm above its expectation.
    pub fn deal(&mut self, market: &Market) -> Dealt {
        let planned = self.plan(market);
        let mut arms = planned.clone();
        if self.explored > 0.0 {
            // Or next month's campaign, under the same seed, would repeat this one's draws.
            let mut random = Random::stream(self.random.bits(), market.digest());
            explore(market, self.units, self.explored, &mut random, &mut arms);
        }
        let mut counts = vec![0; market.arms()];
        let (mut fixed_cost, mut conversion_cost, mut profit) = (0.0, 0.0, 0.0);
        for (row, &arm) in arms.iter().enumerate() {
            let arm = usize::from(arm);
            counts[arm] += 1;
            fixed_cost += market.fixed_cost(arm, row);
            conversion_cost += market.conversion_cost(arm, row);
            profit += market.profit(arm, row);
            self.spent += u128::from(self.units.of(market.spend(arm, row)));
        }
        Dealt { planned, arms, counts, fixed_cost, conversion_cost, profit }
    }

    fn plan(&mut self, market: &Market) -> Vec<u8> {
        let Cutoff { low, high, .. } = self.cutoff;
        let low = low.max(0f64.next_up());
        let mut arms = Vec::with_capacity(market.rows());
        climb(market, low, |_, count, rungs| {
            let (mut chosen, mut is_tied) = (rungs[0].arm, [false; LANES]);
            for rung in &rungs[1..] {
                for i in 0..LANES {
                    chosen[i] = if rung.slope[i] > high { rung.arm[i] } else { chosen[i] };
                    is_tied[i] |= (low <= rung.slope[i]) & (rung.slope[i] <= high);
                }
            }
            for i in (0..count).filter(|&i| is_tied[i]) {
                chosen[i] = self.share_out(rungs, i, low).unwrap_or(chosen[i]);
            }
            arms.extend(chosen[..count].iter().map(|&arm| arm as u8));
        });
        arms
    }

    /// The arm after the tied steps that row `i` gets, if it gets any.
    ///
    /// What is left of the budget is released in step with the tied cost that has come by. So it
    /// spreads evenly over the input, however that is sorted, and is used up by the end.
    fn share_out(&mut self, rungs: &[Rung], i: usize, low: f64) -> Option<f64> {
        let Cutoff { high, left, tied, .. } = self.cutoff;
        let (mut arm, mut is_stuck) = (None, false);
        for pair in rungs.windows(2).filter(|pair| (low..=high).contains(&pair[1].slope[i])) {
            let cost = self.units.of(pair[1].spend[i]) - self.units.of(pair[0].spend[i]);
            self.tied_seen = self.tied_seen.saturating_add(cost).min(tied);
            let bought = self.tied_bought + cost;
            is_stuck |= u128::from(bought) * u128::from(tied)
                > u128::from(left) * u128::from(self.tied_seen);
            if !is_stuck {
                (self.tied_bought, arm) = (bought, Some(pair[1].arm[i]));
            }
        }
        arm
    }
}
