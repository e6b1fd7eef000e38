//! One pass down and up a tree gives every feature's slope, for a tile of rows at once.
//!
//! When each feature is known with chance `t`, a fork is reached with some chance. It then follows
//! the row with chance `known` and otherwise the training rows, so it goes left with chance
//! `share + known * pull`. The way down multiplies those chances. The way up averages the leaves by
//! them, and credits the fork's feature with `reach * d known/dt * pull * (left - right)`.
//! Every chance lies in [0, 1] and nothing is divided out again, so depth costs no precision.

use super::plan::{EnsemblePlan, Fork, TreePlan};
use super::tile::{Bytes, ROWS, Tile, VECTORS};
use super::{Question, pairs};
use crate::tree::Rule;

/// The side of a row that an earlier fork on the same feature sent elsewhere.
const ELSEWHERE: u8 = 2;

#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    /// By feature.
    pub bins: &'a [Bytes],
    /// The ensemble's outputs that count, and what they count for in each row.
    pub slopes: &'a [(usize, Tile)],
    pub question: Question<'a>,
}

/// A fork between the root and the one in hand.
#[derive(Clone)]
pub(super) struct Level {
    pub fork: usize,
    /// Where each row goes: 0 is left, 1 is right.
    pub sides: Bytes,
    /// How much knowing the feature adds to each row's chance of going left.
    pub pull: Tile,
}

#[derive(Default)]
pub(super) struct Walker {
    path: Vec<Level>,
    /// For the root and then for each level's two children, a tile for each point. It holds the
    /// chance of reaching the node on the way down, and the node's mean leaf on the way up.
    /// A leaf's value is the same at every point, so it uses the first tile only.
    tiles: Vec<Tile>,
    pairs: pairs::Scratch,
}

/// A fork's own tiles, and its children's.
pub(super) struct Family<'a> {
    pub own: &'a mut [Tile],
    pub left: &'a mut [Tile],
    pub right: &'a mut [Tile],
}

impl<'a> Family<'a> {
    #[inline(always)]
    fn of(fork: &Fork, tiles: &'a mut [Tile], points: usize) -> Self {
        let level = fork.level as usize;
        let (above, below) = tiles.split_at_mut((2 * level + 1) * points);
        let own = (2 * level + usize::from(fork.side)).saturating_sub(1);
        let (left, right) = below[..2 * points].split_at_mut(points);
        Self { own: &mut above[own * points..][..points], left, right }
    }

    /// Each child's mean leaf at a point.
    #[inline(always)]
    pub fn means(fork: &Fork, children: [&'a [Tile]; 2], point: usize) -> [&'a Tile; 2] {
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

impl Walker {
    /// Adds the ensemble's contributions to `totals`.
    #[inline(always)]
    pub fn add(&mut self, ensemble: &EnsemblePlan, rows: Rows, totals: &mut [Tile]) {
        for (&feature, tables) in &ensemble.tables {
            let bins = &rows.bins[usize::from(feature)].0;
            let total = &mut totals[usize::from(rows.question.players[usize::from(feature)])];
            for (output, slopes) in rows.slopes {
                let table = &tables[*output];
                total.add_product(&Tile::by_row(|row| table[usize::from(bins[row])]), slopes);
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
            *tile = Tile::splat(weight);
        }
    }

    #[cold]
    fn grow(&mut self, tiles: usize, levels: usize) {
        let level = Level { fork: 0, sides: Bytes([0; ROWS]), pull: Tile::default() };
        self.tiles.resize(tiles.max(self.tiles.len()), Tile::default());
        self.path.resize(levels.max(self.path.len()), level);
    }

    #[inline(always)]
    fn enter(&mut self, tree: &TreePlan, place: usize, rows: Rows) {
        let (fork, points) = (&tree.forks[place], &tree.quadrature.points);
        let sides = sides(fork, &rows.bins[usize::from(fork.feature)], &self.path);
        let (share, level) = (fork.share, &mut self.path[fork.level as usize]);
        let pull = Tile::by_row(
            #[inline(always)]
            |row| {
                let pull = if sides.0[row] == 0 { 1.0 - share } else { -share };
                if sides.0[row] == ELSEWHERE { 0.0 } else { pull }
            },
        );
        *level = Level { fork: place, sides, pull };

        let Family { own, left, right } = Family::of(fork, &mut self.tiles, points.len());
        if fork.leaves[0].is_none() || fork.leaves[1].is_none() {
            for (((reach, left), right), &t) in
                own.iter().zip(&mut *left).zip(&mut *right).zip(points)
            {
                let (known, _) = known(fork, t);
                for at in 0..VECTORS {
                    let reach = reach.0[at];
                    let leftwards = reach * (pull.0[at] * known + share);
                    left.0[at] = leftwards;
                    right.0[at] = reach - leftwards;
                }
            }
        }
        for (leaf, tiles) in [(fork.leaves[0], left), (fork.leaves[1], right)] {
            if let Some(start) = leaf {
                let mut value = Tile::default();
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
        rows: Rows,
        players: usize,
        totals: &mut [Tile],
    ) {
        let (Level { fork, pull, .. }, points) = (&self.path[level], &tree.quadrature.points);
        let fork = &tree.forks[*fork];
        let family = Family::of(fork, &mut self.tiles, points.len());
        if rows.question.pairs {
            let (path, totals) = (&self.path[..=level], &mut totals[players..]);
            self.pairs.add(tree, path, &family, (rows.question.players, players), totals);
        }
        let (mut credit, share) = (Tile::default(), fork.share);
        for (point, (own, &t)) in family.own.iter_mut().zip(points).enumerate() {
            let (known, slope) = known(fork, t);
            let [left, right] = Family::means(fork, [family.left, family.right], point);
            for at in 0..VECTORS {
                let (right, gap) = (right.0[at], left.0[at] - right.0[at]);
                credit.0[at] += own.0[at] * slope * gap;
                own.0[at] = right + (pull.0[at] * known + share) * gap;
            }
        }
        let player = rows.question.players[usize::from(fork.feature)];
        totals[usize::from(player)].add_product(&credit, pull);
    }
}

#[inline(always)]
fn sides(fork: &Fork, bins: &Bytes, path: &[Level]) -> Bytes {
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
