//! Draws a tree's rows, arm by arm, so that every tree has every arm in its original share.

use super::trial::{Strata, Trial};
use crate::error::{Result, require};
use crate::grow::{Rows, Runs};
use crate::random::Random;

#[derive(Clone, Copy, Debug)]
pub enum Sampling {
    /// This share of the rows, with replacement.
    Bootstrap(f64),
    /// This share of the rows, without.
    Subsample(f64),
    /// A subsample, of which the `estimating` share is kept out of growing to fill the leaves.
    /// If `paired`, each two trees draw from the same half of the rows, as little bags do.
    Honest { share: f64, estimating: f64, paired: bool },
}

const LEFT_OUT: u8 = 0;
const ELIGIBLE: u8 = 1;
const GROWING: u8 = 2;
const ESTIMATING: u8 = 3;

/// What is drawn: rows, or whole clusters.
pub(super) struct Population {
    /// Groups that are drawn from one by one: the number of members, and the first row.
    groups: Vec<(usize, u32)>,
    /// With clusters, the member that each row of the strata belongs to.
    members: Option<Vec<u32>>,
}

impl Population {
    /// Rows are grouped by arm, and clusters by the arm of their first row.
    pub fn new(strata: &Strata, trial: &Trial, sampling: Sampling) -> Result<Self> {
        let groups: Vec<_> =
            strata.arms().map(|(rows, first)| (rows, first.unwrap_or(0))).collect();
        require(groups.iter().all(|&(rows, _)| rows >= 2), "every arm needs two rows with weight")?;
        let (Some(clusters), Sampling::Honest { .. }) = (trial.clusters, sampling) else {
            return Ok(Self { groups, members: None });
        };
        let (mut firsts, mut place) =
            (vec![Vec::new(); trial.arm_count], vec![None; clusters.len()]);
        for (row, &cluster) in (0..).zip(clusters) {
            if place[cluster as usize].replace(0).is_none() {
                firsts[usize::from(trial.arms[row as usize])].push(row);
            }
        }
        firsts.retain(|rows| !rows.is_empty());
        if firsts.iter().any(|rows| rows.len() < 2) {
            firsts = vec![firsts.concat()];
            firsts[0].sort_unstable();
        }
        require(firsts[0].len() >= 2, "an honest tree needs two clusters")?;
        for (member, &row) in (0..).zip(firsts.iter().flatten()) {
            place[clusters[row as usize] as usize] = Some(member);
        }
        let members =
            strata.rows.iter().flatten().filter_map(|&row| place[clusters[row as usize] as usize]);
        let groups = firsts.iter().map(|rows| (rows.len(), rows[0])).collect();
        Ok(Self { groups, members: Some(members.collect()) })
    }
}

/// A mark for each row of the strata, in their order. A bootstrap's marks count copies.
#[derive(Default)]
pub(super) struct Sample {
    marks: Vec<u8>,
    is_bootstrap: bool,
}

impl Sample {
    /// Takes the tree's own seed, and the one that it shares with its pair.
    pub fn draw(&mut self, population: &Population, sampling: Sampling, seeds: [u64; 2]) {
        self.marks.clear();
        self.is_bootstrap = matches!(sampling, Sampling::Bootstrap(_));
        for &(size, first_row) in &population.groups {
            // Seeded by a row and not by the arm's number, which changes with its name.
            let [random, shared] = &mut seeds.map(|seed| Random::stream(seed, first_row.into()));
            let start = self.marks.len();
            self.marks.resize(start + size, LEFT_OUT);
            let marks = &mut self.marks[start..];
            let part = |share: f64, of: usize| (share * of as f64).round() as usize;
            match sampling {
                Sampling::Bootstrap(share) => {
                    for _ in 0..part(share, size).max(1) {
                        let copies = &mut marks[random.below(size)];
                        *copies = copies.saturating_add(1);
                    }
                }
                Sampling::Subsample(share) => {
                    marks.fill(ELIGIBLE);
                    promote(marks, ELIGIBLE, (part(share, size).max(1), size), random);
                }
                Sampling::Honest { share, estimating, paired } => {
                    let eligible = if paired { part(share.max(0.5), size).max(2) } else { size };
                    promote(marks, LEFT_OUT, (eligible, size), shared);
                    let drawn = part(share, size).clamp(2, eligible);
                    promote(marks, ELIGIBLE, (drawn, eligible), random);
                    let kept_out = part(estimating, drawn).clamp(1, drawn - 1);
                    promote(marks, GROWING, (kept_out, drawn), random);
                }
            }
        }
        if let Some(members) = &population.members {
            self.marks = members.iter().map(|&member| self.marks[member as usize]).collect();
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
    if wanted == eligible {
        return marks.iter_mut().for_each(|mark| *mark += u8::from(*mark == from));
    }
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

    const PAIRED: Sampling = Sampling::Honest { share: 0.5, estimating: 0.5, paired: true };

    fn population(clusters: Option<&[u32]>) -> Population {
        let arms: Vec<u8> = (0..175).map(|row| u8::from(row >= 170)).collect();
        let trial = Trial { arms: &arms, arm_count: 2, outcomes: &[], weights: None, clusters };
        Population::new(&strata(), &trial, PAIRED).unwrap()
    }

    #[test]
    fn a_pair_of_trees_shares_its_half_and_clusters_stay_whole() {
        let clusters: Vec<u32> = (0..175).map(|row| row / 5).collect();
        let [first, twin, other] = [[1, 7], [2, 7], [1, 8]].map(|seeds| {
            let mut sample = Sample::default();
            sample.draw(&population(Some(&clusters)), PAIRED, seeds);
            assert!(sample.marks.chunks(5).all(|marks| marks == [marks[0]; 5]));
            sample.marks
        });
        let half = |marks: &[u8]| marks.iter().map(|&mark| mark != LEFT_OUT).collect::<Vec<_>>();
        assert!(half(&first) == half(&twin) && first != twin && half(&first) != half(&other));
    }

    fn drawn(rows: &Rows, runs: &Runs) -> Vec<u32> {
        rows.node(runs).strata().flat_map(|(_, rows)| rows).copied().collect()
    }

    #[test]
    fn every_arm_gives_its_exact_share_and_every_row_is_as_likely() {
        let (strata, mut sample, mut rows) = (strata(), Sample::default(), Rows::default());
        for sampling in [Sampling::Bootstrap(0.6), Sampling::Subsample(0.6)] {
            let (mut times, mut repeats) = ([0.0f64; 175], false);
            for seed in 0..4000 {
                sample.draw(&population(None), sampling, [seed, 0]);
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
        sample.draw(
            &population(None),
            Sampling::Honest { share: 0.2, estimating: 0.5, paired: false },
            [3, 0],
        );
        let runs = sample.growing(&strata, &mut rows);
        let growing = drawn(&rows, &runs);
        let runs = sample.estimating(&strata, &mut rows);
        let estimating = drawn(&rows, &runs);
        assert_eq!((growing.len(), estimating.len(), runs[2].len()), (18, 18, 1));
        assert!(growing.iter().all(|row| !estimating.contains(row)));
    }
}
