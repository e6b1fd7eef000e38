//! Shapley interactions: the integral of the second derivative in two features' chances.
//!
//! A fork's credit depends on another feature only through the forks above and below it. Each such
//! pair is counted at the lower fork, where that feature is one factor of the chance of arriving.

use super::plan::TreePlan;
use super::tile::Tile;
use super::walk::{Family, Level, known};

pub(super) fn count(players: usize) -> usize {
    players * players.saturating_sub(1) / 2
}

#[inline(always)]
fn place(one: usize, other: usize, players: usize) -> usize {
    let (low, high) = (one.min(other), one.max(other));
    count(players) - count(players - low) + high - low - 1
}

/// Each player's Shapley value holds half of each of its pairs. Takes those out.
pub(super) fn leave_main_effects<const ROWS: usize>(totals: &mut [Tile<ROWS>], players: usize) {
    let (singles, pairs) = totals.split_at_mut(players);
    let members = (0..players).flat_map(|low| (low + 1..players).map(move |high| [low, high]));
    for (pair, members) in pairs.iter().zip(members) {
        members.into_iter().for_each(|player| singles[player].add_scaled(pair, -0.5));
    }
}

#[derive(Default)]
pub(super) struct Scratch<const ROWS: usize> {
    /// The fork's credit at each point.
    credits: Vec<Tile<ROWS>>,
    /// For each level, whether a lower fork speaks for its feature.
    is_repeated: Vec<bool>,
}

impl<const ROWS: usize> Scratch<ROWS> {
    /// Adds what the last fork of `path` shares with each feature above it.
    #[inline(always)]
    pub fn add(
        &mut self,
        tree: &TreePlan,
        path: &[Level<ROWS>],
        family: &Family<ROWS>,
        (player_of, players): (&[u16], usize),
        totals: &mut [Tile<ROWS>],
    ) {
        let (last, points) = (path.len() - 1, &tree.quadrature.points);
        let (fork, pull) = (&tree.forks[path[last].fork], &path[last].pull);
        self.credits.resize(points.len().max(self.credits.len()), Tile::ZERO);
        // A feature that sends the row elsewhere is a factor `(1 - t) * cover`.
        let mut if_elsewhere = Tile::ZERO;
        for (point, (credit, &t)) in self.credits.iter_mut().zip(points).enumerate() {
            let (_, slope) = known(fork, t);
            let [left, right] = Family::means(fork, [family.left, family.right], point);
            let reach = &family.own[point];
            for row in 0..ROWS {
                let gap = left.0[row] - right.0[row];
                credit.0[row] = reach.0[row] * slope * gap * pull.0[row];
            }
            if_elsewhere.add_scaled(credit, (t - 1.0).recip());
        }

        self.is_repeated.clear();
        self.is_repeated.resize(last, false);
        let player = usize::from(player_of[usize::from(fork.feature)]);
        for level in (0..last).rev() {
            let above = &tree.forks[path[level].fork];
            if let Some((earlier, _)) = above.earlier {
                self.is_repeated[earlier as usize] = true;
            }
            let other = usize::from(player_of[usize::from(above.feature)]);
            if self.is_repeated[level] || other == player {
                continue;
            }
            // One that sends it this way is a factor `(1 - t) * cover + t`.
            let side = tree.forks[path[level + 1].fork].side;
            let (cover, mut if_here) = (above.cover_below(side), Tile::ZERO);
            for (credit, &t) in self.credits.iter().zip(points) {
                if_here.add_scaled(credit, (1.0 - cover) / ((1.0 - t) * cover + t));
            }
            let sides = &path[level].sides.0;
            let total = &mut totals[place(player, other, players)];
            for (row, total) in total.0.iter_mut().enumerate() {
                let (here, elsewhere) = (if_here.0[row], if_elsewhere.0[row]);
                *total += if sides[row] == side { here } else { elsewhere };
            }
        }
    }
}
