//! Draws a tree's rows, arm by arm, so that every tree has every arm in its original share.

use super::trial::Strata;
use crate::grow::{Rows, Runs};
use crate::random::Random;

#[derive(Clone, Copy, Debug)]
pub enum Sampling {
    /// This share of the rows, with replacement.
    Bootstrap(f64),
    /// This share of the rows, without.
    Subsample(f64),
    /// A subsample, of which the `estimating` share is kept out of growing to fill the leaves.
    Honest { share: f64, estimating: f64 },
}

const LEFT_OUT: u8 = 0;
const GROWING: u8 = 1;
const ESTIMATING: u8 = 2;

/// A mark for each row of the strata, in their order. A bootstrap's marks count copies.
#[derive(Default)]
pub(super) struct Sample {
    marks: Vec<u8>,
    is_bootstrap: bool,
}

impl Sample {
    /// Every arm must have two rows.
    pub fn draw(&mut self, strata: &Strata, sampling: Sampling, seed: u64) {
        self.marks.clear();
        self.is_bootstrap = matches!(sampling, Sampling::Bootstrap(_));
        for (rows, first_row) in strata.arms() {
            // Seeded by a row and not by the arm's number, which changes with its name.
            let random = &mut Random::stream(seed, first_row.unwrap_or(0).into());
            let start = self.marks.len();
            self.marks.resize(start + rows, LEFT_OUT);
            let marks = &mut self.marks[start..];
            let part = |share: f64, of: usize| (share * of as f64).round() as usize;
            match sampling {
                Sampling::Bootstrap(share) => {
                    for _ in 0..part(share, rows).max(1) {
                        let copies = &mut marks[random.below(rows)];
                        *copies = copies.saturating_add(1);
                    }
                }
                Sampling::Subsample(share) => {
                    promote(marks, LEFT_OUT, (part(share, rows).max(1), rows), random);
                }
                Sampling::Honest { share, estimating } => {
                    let drawn = part(share, rows).max(2);
                    promote(marks, LEFT_OUT, (drawn, rows), random);
                    let kept_out = part(estimating, drawn).clamp(1, drawn - 1);
                    promote(marks, GROWING, (kept_out, drawn), random);
                }
            }
        }
    }

    pub fn growing(&self, strata: &Strata, rows: &mut Rows) -> Runs {
        match self.is_bootstrap {
            true => rows.fill(self.marked(strata), |copies| copies),
            false => rows.fill(self.marked(strata), |mark| (mark == GROWING).into()),
        }
    }

    pub fn estimating(&self, strata: &Strata, rows: &mut Rows) -> Runs {
        rows.fill(self.marked(strata), |mark| (mark == ESTIMATING).into())
    }

    fn marked<'a>(
        &'a self,
        strata: &'a Strata,
    ) -> impl Iterator<Item = (&'a [u32], &'a [u8])> + Clone {
        strata
            .rows
            .iter()
            .scan(&self.marks[..], |marks, rows| Some((&rows[..], marks.split_off(..rows.len())?)))
    }
}

/// Raises exactly `wanted` of the `eligible` marks that equal `from` to the next mark.
///
/// A coin for every row comes close at a fraction of the cost of a shuffle, and single random
/// corrections then keep all subsets equally likely.
fn promote(marks: &mut [u8], from: u8, (wanted, eligible): (usize, usize), random: &mut Random) {
    const COINS: usize = 128;
    let odds = (256 * wanted as u64 / eligible as u64) as u16;
    let (mut coins, mut raised) = ([[0; 8]; COINS / 8], 0);
    for marks in marks.chunks_mut(COINS) {
        coins.fill_with(|| random.bits().to_le_bytes());
        let mut in_chunk = 0u8;
        for (mark, &coin) in marks.iter_mut().zip(coins.as_flattened()) {
            let raise = u8::from((*mark == from) & (u16::from(coin) < odds));
            *mark += raise;
            in_chunk += raise;
        }
        raised += usize::from(in_chunk);
    }
    let (old, new) = if raised < wanted { (from, from + 1) } else { (from + 1, from) };
    let mut corrections = raised.abs_diff(wanted);
    while corrections > 0 {
        let mark = &mut marks[random.below(marks.len())];
        if *mark == old {
            *mark = new;
            corrections -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strata() -> Strata {
        Strata {
            rows: vec![(0..150).collect(), (150..170).collect(), (170..175).collect(), vec![]],
            per_arm: 2,
        }
    }

    fn drawn(rows: &Rows, runs: &Runs) -> Vec<u32> {
        rows.node(runs).strata().flatten().copied().collect()
    }

    #[test]
    fn every_arm_gives_its_exact_share_and_every_row_is_as_likely() {
        let (strata, mut sample, mut rows) = (strata(), Sample::default(), Rows::default());
        for sampling in [Sampling::Bootstrap(0.6), Sampling::Subsample(0.6)] {
            let (mut times, mut repeats) = ([0.0f64; 175], false);
            for seed in 0..4000 {
                sample.draw(&strata, sampling, seed);
                let runs = sample.growing(&strata, &mut rows);
                assert_eq!((runs[0].len() + runs[1].len(), runs[2].len()), (102, 3));
                let drawn = drawn(&rows, &runs);
                repeats |= drawn.windows(2).any(|pair| pair[0] == pair[1]);
                drawn.iter().for_each(|&row| times[row as usize] += 1.0 / 4000.0);
            }
            assert_eq!(repeats, matches!(sampling, Sampling::Bootstrap(_)));
            assert!(times.iter().all(|share| (share - 0.6).abs() < 0.05), "{sampling:?}");
        }
    }

    #[test]
    fn honest_halves_share_no_row_and_each_has_every_arm() {
        let (strata, mut sample, mut rows) = (strata(), Sample::default(), Rows::default());
        sample.draw(&strata, Sampling::Honest { share: 0.2, estimating: 0.5 }, 3);
        let runs = sample.growing(&strata, &mut rows);
        let growing = drawn(&rows, &runs);
        let runs = sample.estimating(&strata, &mut rows);
        let estimating = drawn(&rows, &runs);
        assert_eq!((growing.len(), estimating.len(), runs[2].len()), (18, 18, 1));
        assert!(growing.iter().all(|row| !estimating.contains(row)));
    }
}
