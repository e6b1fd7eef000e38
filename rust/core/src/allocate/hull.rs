//! The upper concave hull of each row's arms, for many rows at once and without branches.

use super::Market;
use crate::simd::Instructions;

pub(super) const LANES: usize = 128;
type Lanes = [f64; LANES];

/// Where each row stands after some steps. Arms are floats so that all lanes are equally wide.
#[derive(Clone)]
pub(super) struct Rung {
    pub arm: Lanes,
    pub spend: Lanes,
    /// Added profit over added spend of the step that led here; 0 where the hull had ended.
    pub slope: Lanes,
    profit: Lanes,
}

/// Calls `visit` with the first row, the number of rows and the rungs of each stretch of rows.
///
/// The first rung is each row's cheapest arm. Slopes never rise from one rung to the next, and
/// steps with a slope below `least` may be left out.
pub(super) fn climb(market: &Market, least: f64, visit: impl FnMut(usize, usize, &[Rung])) {
    climb_with(Instructions::best(), market, least, visit);
}

pub(super) fn climb_with(
    instructions: Instructions,
    market: &Market,
    least: f64,
    mut visit: impl FnMut(usize, usize, &[Rung]),
) {
    let mut spends = vec![[0.0; LANES]; market.arms()];
    let mut profits = spends.clone();
    let mut rungs = Vec::with_capacity(market.arms());
    for start in (0..market.rows()).step_by(LANES) {
        instructions.run(
            #[inline(always)]
            || {
                market.fill(start, &mut spends, &mut profits);
                rungs.clear();
                rungs.push(cheapest(&spends, &profits));
                while rungs.len() < market.arms() {
                    let rung = steepest(&rungs[rungs.len() - 1], &spends, &profits);
                    if !rung.slope.iter().fold(false, |any, &s| any | (s > 0.0) & (s >= least)) {
                        break;
                    }
                    rungs.push(rung);
                }
            },
        );
        visit(start, LANES.min(market.rows() - start), &rungs);
    }
}

/// Among equally cheap arms the most profitable, and then the earliest.
#[inline(always)]
fn cheapest(spends: &[Lanes], profits: &[Lanes]) -> Rung {
    let mut best =
        Rung { arm: [0.0; LANES], spend: spends[0], profit: profits[0], slope: [f64::MAX; LANES] };
    for (arm, (spend, profit)) in spends.iter().zip(profits).enumerate().skip(1) {
        for i in 0..LANES {
            let wins = (spend[i] < best.spend[i])
                | (spend[i] == best.spend[i]) & (profit[i] > best.profit[i]);
            best.take(i, wins, arm, spend[i], profit[i]);
        }
    }
    best
}

/// Among equally steep steps the shortest, since small steps fill a budget better.
#[inline(always)]
fn steepest(from: &Rung, spends: &[Lanes], profits: &[Lanes]) -> Rung {
    let mut best = Rung { slope: [0.0; LANES], ..*from };
    for (arm, (spend, profit)) in spends.iter().zip(profits).enumerate() {
        for i in 0..LANES {
            let slope = (profit[i] - from.profit[i]) / (spend[i] - from.spend[i]);
            let wins = (spend[i] > from.spend[i])
                & ((slope > best.slope[i]) | (slope == best.slope[i]) & (spend[i] < best.spend[i]));
            best.slope[i] = if wins { slope } else { best.slope[i] };
            best.take(i, wins, arm, spend[i], profit[i]);
        }
    }
    // Rounding can make a later step look a hair steeper, and it must not be bought first.
    for (slope, &before) in best.slope.iter_mut().zip(&from.slope) {
        *slope = if *slope < before { *slope } else { before };
    }
    best
}

impl Rung {
    #[inline(always)]
    fn take(&mut self, i: usize, wins: bool, arm: usize, spend: f64, profit: f64) {
        self.arm[i] = if wins { arm as f64 } else { self.arm[i] };
        self.spend[i] = if wins { spend } else { self.spend[i] };
        self.profit[i] = if wins { profit } else { self.profit[i] };
    }
}

/// Every step of every row's hull, for judging a policy at many budgets.
#[derive(Debug, Default, PartialEq)]
pub struct Ladder {
    /// Each row's cheapest arm.
    pub first_arms: Vec<u8>,
    pub rows: Vec<u32>,
    pub from: Vec<u8>,
    pub to: Vec<u8>,
    pub slopes: Vec<f64>,
}

pub fn ladder(market: &Market) -> Ladder {
    let mut ladder = Ladder::default();
    climb(market, 0.0, |start, count, rungs| {
        ladder.first_arms.extend(rungs[0].arm[..count].iter().map(|&arm| arm as u8));
        for pair in rungs.windows(2) {
            for i in (0..count).filter(|&i| pair[1].slope[i] > 0.0) {
                ladder.rows.push((start + i) as u32);
                ladder.from.push(pair[0].arm[i] as u8);
                ladder.to.push(pair[1].arm[i] as u8);
                ladder.slopes.push(pair[1].slope[i]);
            }
        }
    });
    ladder
}
