//! One pass down and up a tree gives every feature's slope, for a tile of rows at once.
//!
//! When each feature is known with chance `t`, a fork is reached with some chance. It then follows
//! the row with chance `known` and otherwise the training rows, so it goes left with chance
//! `share + known * pull`. The way down multiplies those chances. The way up averages the leaves by
//! them, and credits the fork's feature with `reach * d known/dt * pull * (left - right)`.
//! Every chance lies in [0, 1] and nothing is divided out again, so depth costs no precision.

use super::plan::{EnsemblePlan, Fork, TreePlan};
use super::tile::{Bytes, Tile};
use super::{Question, pairs};
use crate::tree::Rule;

/// The side of a row that an earlier fork on the same feature sent elsewhere.
const ELSEWHERE: u8 = 2;

#[derive(Clone, Copy)]
pub(super) struct Rows<'a, const ROWS: usize> {
    /// By feature.
    pub bins: &'a [Bytes<ROWS>],
    /// The ensemble's outputs that count, and what they count for in each row.
    pub slopes: &'a [(usize, Tile<ROWS>)],
    pub question: Question<'a>,
}

/// A fork between the root and the one in hand.
#[derive(Clone)]
pub(super) struct Level<const ROWS: usize> {
    pub fork: usize,
    /// Where each row goes: 0 is left, 1 is right.
    pub sides: Bytes<ROWS>,
    /// How much knowing the feature adds to each row's chance of going left.
    pub pull: Tile<ROWS>,
}

#[derive(Default)]
pub(super) struct Walker<const ROWS: usize> {
    path: Vec<Level<ROWS>>,
    /// For the root and then for each level's two children, a tile for each point. It holds the
    /// chance of reaching the node on the way down, and the node's mean leaf on the way up.
    /// A leaf's value is the same at every point, so it uses the first tile only.
    tiles: Vec<Tile<ROWS>>,
    pairs: pairs::Scratch<ROWS>,
}

/// A fork's own tiles, and its children's.
pub(super) struct Family<'a, const ROWS: usize> {
    pub own: &'a mut [Tile<ROWS>],
    pub left: &'a mut [Tile<ROWS>],
    pub right: &'a mut [Tile<ROWS>],
}

impl<'a, const ROWS: usize> Family<'a, ROWS> {
    #[inline(always)]
    fn of(fork: &Fork, tiles: &'a mut [Tile<ROWS>], points: usize) -> Self {
        let level = fork.level as usize;
        let (above, below) = tiles.split_at_mut((2 * level + 1) * points);
        let own = (2 * level + usize::from(fork.side)).saturating_sub(1);
        let (left, right) = below[..2 * points].split_at_mut(points);
        Self { own: &mut above[own * points..][..points], left, right }
    }

    /// Turns the fork's reach into its mean leaf. Returns its credit, but for the factor `pull`.
    #[inline(always)]
    fn join(self, fork: &Fork, pull: &Tile<ROWS>, points: &[f64]) -> Tile<ROWS> {
        let (mut credit, pull, share) = (Tile::ZERO, *pull, fork.share);
        for (point, (own, &t)) in self.own.iter_mut().zip(points).enumerate() {
            let (known, slope) = known(fork, t);
            let [left, right] = Family::means(fork, [self.left, self.right], point);
            for row in 0..ROWS {
                let (right, gap) = (right.0[row], left.0[row] - right.0[row]);
                credit.0[row] += own.0[row] * slope * gap;
                own.0[row] = right + (pull.0[row] * known + share) * gap;
            }
        }
        credit
    }

    /// The same in half the steps, since two leaves differ by as much at every point.
    #[inline(always)]
    fn join_leaves(self, fork: &Fork, pull: &Tile<ROWS>, points: &[f64]) -> Tile<ROWS> {
        let (left, right) = (&self.left[0], &self.right[0]);
        let [mut credit, mut if_unknown, mut rise] = [Tile::ZERO; 3];
        for row in 0..ROWS {
            let gap = left.0[row] - right.0[row];
            if_unknown.0[row] = right.0[row] + gap * fork.share;
            rise.0[row] = gap * pull.0[row];
        }
        for (own, &t) in self.own.iter_mut().zip(points) {
            let (known, slope) = known(fork, t);
            for row in 0..ROWS {
                credit.0[row] += own.0[row] * slope;
                own.0[row] = if_unknown.0[row] + rise.0[row] * known;
            }
        }
        for row in 0..ROWS {
            credit.0[row] *= left.0[row] - right.0[row];
        }
        credit
    }

    /// Each child's mean leaf at a point.
    #[inline(always)]
    pub fn means(
        fork: &Fork,
        children: [&'a [Tile<ROWS>]; 2],
        point: usize,
    ) -> [&'a Tile<ROWS>; 2] {
        [
            &children[0][if fork.leaves[0].is_some() { 0 } else { point }],
            &children[1][if fork.leaves[1].is_some() { 0 } else { point }],
        ]
    }
}

/// The chance that a fork's feature is known to a row that got there, and its slope in `t`.
#[inline(always)]
pub(super) fn known(fork: &Fork, t: f64) -> (f64, f64) {
    if fork.earlier.is_none() {
        return (t, 1.0);
    }
    let inverse = ((1.0 - t) * fork.cover + t).recip();
    (t * inverse, fork.cover * inverse * inverse)
}

impl<const ROWS: usize> Walker<ROWS> {
    /// Adds the ensemble's contributions to `totals`.
    #[inline(always)]
    pub fn add(&mut self, ensemble: &EnsemblePlan, rows: Rows<ROWS>, totals: &mut [Tile<ROWS>]) {
        for (&feature, tables) in &ensemble.tables {
            let bins = &rows.bins[usize::from(feature)].0;
            let total = &mut totals[usize::from(rows.question.players[usize::from(feature)])];
            for (output, slopes) in rows.slopes {
                let table = &tables[*output];
                for (row, total) in total.0.iter_mut().enumerate() {
                    *total += table[usize::from(bins[row])] * slopes.0[row];
                }
            }
        }
        let players = rows.question.player_count();
        for tree in &ensemble.trees {
            self.start(tree);
            let mut open = 0;
            for next in 0..=tree.forks.len() {
                let level = tree.forks.get(next).map_or(0, |fork| fork.level as usize);
                for closing in (level..open).rev() {
                    self.leave(tree, closing, rows, players, totals);
                }
                if next < tree.forks.len() {
                    self.enter(tree, next, rows);
                }
                open = level + 1;
            }
        }
    }

    #[inline(always)]
    fn start(&mut self, tree: &TreePlan) {
        let weights = &tree.quadrature.weights;
        let tiles = (2 * tree.levels + 1) * weights.len();
        if self.tiles.len() < tiles || self.path.len() < tree.levels {
            self.grow(tiles, tree.levels);
        }
        for (tile, &weight) in self.tiles.iter_mut().zip(weights) {
            *tile = Tile([weight; ROWS]);
        }
    }

    #[cold]
    fn grow(&mut self, tiles: usize, levels: usize) {
        let level = Level { fork: 0, sides: Bytes([0; ROWS]), pull: Tile::ZERO };
        self.tiles.resize(tiles.max(self.tiles.len()), Tile::ZERO);
        self.path.resize(levels.max(self.path.len()), level);
    }

    #[inline(always)]
    fn enter(&mut self, tree: &TreePlan, place: usize, rows: Rows<ROWS>) {
        let (fork, points) = (&tree.forks[place], &tree.quadrature.points);
        let sides = sides(fork, &rows.bins[usize::from(fork.feature)], &self.path);
        let (share, level) = (fork.share, &mut self.path[fork.level as usize]);
        (level.fork, level.sides) = (place, sides);
        let (pull, if_left, if_right) = (&mut level.pull, 1.0 - share, -share);
        for row in 0..ROWS {
            let if_here = if sides.0[row] == 0 { if_left } else { if_right };
            pull.0[row] = if sides.0[row] == ELSEWHERE { 0.0 } else { if_here };
        }

        let Family { own, left, right } = Family::of(fork, &mut self.tiles, points.len());
        if fork.leaves[0].is_none() || fork.leaves[1].is_none() {
            for (((reach, left), right), &t) in
                own.iter().zip(&mut *left).zip(&mut *right).zip(points)
            {
                let (known, _) = known(fork, t);
                for row in 0..ROWS {
                    let reach = reach.0[row];
                    let leftwards = reach * (pull.0[row] * known + share);
                    left.0[row] = leftwards;
                    right.0[row] = reach - leftwards;
                }
            }
        }
        for (leaf, tiles) in [(fork.leaves[0], left), (fork.leaves[1], right)] {
            if let Some(start) = leaf {
                let mut value = Tile::ZERO;
                for (output, slopes) in rows.slopes {
                    value.add_scaled(slopes, tree.values[start as usize + output]);
                }
                tiles[0] = value;
            }
        }
    }

    #[inline(always)]
    fn leave(
        &mut self,
        tree: &TreePlan,
        level: usize,
        rows: Rows<ROWS>,
        players: usize,
        totals: &mut [Tile<ROWS>],
    ) {
        let (Level { fork, pull, .. }, points) = (&self.path[level], &tree.quadrature.points);
        let fork = &tree.forks[*fork];
        let family = Family::of(fork, &mut self.tiles, points.len());
        if rows.question.pairs {
            let (path, totals) = (&self.path[..=level], &mut totals[players..]);
            self.pairs.add(tree, path, &family, (rows.question.players, players), totals);
        }
        let credit = match fork.leaves {
            [Some(_), Some(_)] => family.join_leaves(fork, pull, points),
            _ => family.join(fork, pull, points),
        };
        let player = rows.question.players[usize::from(fork.feature)];
        let total = &mut totals[usize::from(player)];
        for row in 0..ROWS {
            total.0[row] += credit.0[row] * pull.0[row];
        }
    }
}

#[inline(always)]
fn sides<const ROWS: usize>(fork: &Fork, bins: &Bytes<ROWS>, path: &[Level<ROWS>]) -> Bytes<ROWS> {
    let mut sides = Bytes([0; ROWS]);
    // Matching once, outside the loops, lets them compile to vector code.
    match fork.rule {
        Rule::Above { bin, missing } => {
            let rule = Rule::Above { bin, missing };
            for row in 0..ROWS {
                sides.0[row] = rule.sends_right(bins.0[row]).into();
            }
        }
        Rule::Among(ref right) => {
            for row in 0..ROWS {
                sides.0[row] = right.contains(bins.0[row]).into();
            }
        }
    }
    if let Some((level, side)) = fork.earlier {
        let earlier = &path[level as usize].sides;
        for row in 0..ROWS {
            sides.0[row] = if earlier.0[row] == side { sides.0[row] } else { ELSEWHERE };
        }
    }
    sides
}
