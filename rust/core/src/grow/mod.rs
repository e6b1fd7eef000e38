//! The one grower. A method plugs in a [`Tally`], which says what a histogram cell sums, and a
//! [`Criterion`], which scores splits and says what a node keeps.

mod criterion;
mod deck;
mod divide;
mod histogram;
mod lanes;
mod levels;
mod rows;
mod splitter;
mod tally;

use std::cell::LazyCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use criterion::{Criterion, Cuts, Parent, RESOLUTION};
use deck::Deck;
use divide::Divider;
use histogram::{Histogram, prefetch_rows};
pub use lanes::Lanes;
pub use rows::{Rows, Runs};
use splitter::{Choice, Scratch, Splitter};
pub use tally::{Counts, Moments, PlainSums, Sums, Tally, WeightedSums};

use crate::bins::Matrix;
use crate::random::Random;
use crate::simd::Instructions;
use crate::tree::{Node, Split, Tree};

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Splits from root to leaf.
    pub max_depth: usize,
    pub min_leaf_rows: usize,
    /// The share of a node's rows that each child must keep.
    pub min_child_share: f64,
    /// The share that each child keeps if the feature has any cut that allows it. Chance favours
    /// cuts near the ends, which use up a level on a few rows.
    pub preferred_child_share: f64,
    pub features_per_split: usize,
    /// Whether a node may draw the features that its ancestors turned down.
    pub draws_afresh: bool,
    /// The chance that a node draws one feature only.
    pub single_feature_chance: f64,
}

#[cfg(test)]
impl Shape {
    pub const UNLIMITED: Self = Self {
        max_depth: usize::MAX,
        min_leaf_rows: 1,
        min_child_share: 0.0,
        preferred_child_share: 0.0,
        features_per_split: usize::MAX,
        draws_afresh: false,
        single_feature_chance: 0.0,
    };
}

/// A node whose split is still to be found or made.
struct Open {
    node: usize,
    depth: usize,
    arms: Vec<Moments>,
    runs: Runs,
    deck: Deck,
}

/// Grows one tree after another, reusing its buffers.
pub struct Grower<'a, T: Tally, C> {
    pub rows: Rows,
    matrix: Matrix<'a>,
    tally: &'a T,
    criterion: &'a C,
    shape: Shape,
    instructions: Instructions,
    histograms: [Histogram<T>; 2],
    scratch: Scratch,
}

impl<'a, T: Tally, C: Criterion> Grower<'a, T, C> {
    pub fn new(
        matrix: Matrix<'a>,
        (tally, criterion): (&'a T, &'a C),
        shape: Shape,
        instructions: Instructions,
    ) -> Self {
        Self {
            rows: Rows::default(),
            matrix,
            tally,
            criterion,
            shape,
            instructions,
            histograms: [Histogram::new(), Histogram::new()],
            scratch: Scratch::default(),
        }
    }

    /// Grows a tree on `root`, which must hold rows of every arm. Setting `stop` cuts it short.
    pub fn grow(&mut self, root: Runs, random: &mut Random, stop: &AtomicBool) -> Tree {
        let arms = self.tally.by_arm(self.rows.node(&root));
        let mut tree = Tree::default();
        let value: Vec<f64> = arms.iter().map(Moments::mean).collect();
        let node = push_leaf(&mut tree, &arms, &value);
        let mut root = Open { node, depth: 0, arms, runs: root, deck: Deck::default() };
        self.draw_features(0, &mut root, random);
        let histogram = &mut self.histograms[0];
        self.rows.node(&root.runs).visit(|batch| histogram.add(batch, self.matrix, self.tally));

        // Depth first, so that a subtree's rows stay in the cache.
        let mut pending = Vec::from_iter(self.choose(0, root, &tree));
        while let Some((mut open, choice)) = pending.pop().filter(|_| !stop.load(Relaxed)) {
            let Choice { feature, rule, gain, children } = choice;
            let (left, depth) = (tree.nodes.len() as u32, open.depth + 1);
            open.deck.put_back(feature);
            let mut children = children.map(|arms| {
                let value = self.criterion.value(tree.value(open.node), &arms);
                let node = push_leaf(&mut tree, &arms, &value);
                Open { node, depth, arms, runs: Runs::new(), deck: open.deck.clone() }
            });
            let may_split =
                [0, 1].map(|side| self.draw_features(side, &mut children[side], random));
            if may_split.contains(&true) {
                let histograms = &mut self.histograms;
                let divider = Divider::new(self.matrix, feature, &rule, self.instructions);
                [children[0].runs, children[1].runs] =
                    self.rows.partition(&open.runs, divider, |side, batch| {
                        histograms[side].add(batch, self.matrix, self.tally);
                    });
                for (side, child) in children.into_iter().enumerate().rev() {
                    pending.extend(self.choose(side, child, &tree));
                }
            }
            tree.nodes[open.node].split = Some(Split { feature, rule, left, gain });
        }
        tree
    }

    /// Replaces the tree's values with estimates from the rows of `root`, which it was not grown on.
    pub fn estimate_honestly(&mut self, tree: &mut Tree, root: Runs) {
        let nodes = tally_nodes(tree, &mut self.rows, root, self.matrix, self.tally);
        let mut values = vec![Vec::new(); nodes.len()];
        values[0] = nodes[0].iter().map(Moments::mean).collect();
        for (node, split) in tree.splits() {
            for child in [split.left as usize, split.left as usize + 1] {
                values[child] = self.criterion.honest_value(&values[node], &nodes[child]);
            }
        }
        tree.values = values.concat();
        tree.nodes.iter_mut().zip(&nodes).for_each(|(node, arms)| node.rows = row_count(arms));
    }

    /// Readies a histogram for the node, and says whether it may be split at all.
    fn draw_features(&mut self, side: usize, open: &mut Open, random: &mut Random) -> bool {
        let may_split = open.depth < self.shape.max_depth
            && row_count(&open.arms) as usize / 2 >= self.shape.min_leaf_rows
            && self.criterion.can_split(&open.arms);
        let histogram = &mut self.histograms[side];
        histogram.features.clear();
        if may_split {
            open.deck.deal(
                &self.shape,
                self.matrix.features.len(),
                random,
                &mut histogram.features,
            );
        }
        histogram.reset(open.arms.len() * T::STRATA_PER_ARM);
        may_split
    }

    fn choose(&mut self, side: usize, open: Open, tree: &Tree) -> Option<(Open, Choice)> {
        let (histogram, rows) = (&self.histograms[side], self.rows.node(&open.runs));
        if histogram.features.is_empty() || !self.tally.varies(rows) {
            return None;
        }
        let squares = || self.tally.squares(rows);
        let total: Moments = open.arms.iter().copied().sum();
        let value = tree.value(open.node);
        let parent = Parent { arms: &open.arms, total, value, squares: LazyCell::new(&squares) };
        let splitter = Splitter {
            criterion: self.criterion,
            plan: self.criterion.plan(&parent),
            parent: &parent,
            histogram,
            features: self.matrix.features,
            least_rows: (self.shape.min_child_share * total.rows)
                .max(self.shape.min_leaf_rows as f64),
            preferred_rows: self.shape.preferred_child_share * total.rows,
            instructions: self.instructions,
        };
        let choice = splitter.best(&mut self.scratch)?;
        Some((open, choice))
    }
}

/// Sends rows down a finished tree, and returns each node's moments by arm.
pub fn tally_nodes(
    tree: &Tree,
    rows: &mut Rows,
    root: Runs,
    matrix: Matrix,
    tally: &impl Tally,
) -> Vec<Vec<Moments>> {
    let mut nodes = vec![Vec::new(); tree.nodes.len()];
    let mut pending = vec![(0, root)];
    while let Some((node, runs)) = pending.pop() {
        let Some(Split { feature, rule, left, .. }) = &tree.nodes[node].split else {
            nodes[node] = tally.by_arm(rows.node(&runs));
            continue;
        };
        let divider = Divider::new(matrix, *feature, rule, Instructions::best());
        let children = rows.partition(&runs, divider, |_, batch| {
            prefetch_rows(batch, matrix, tally);
        });
        pending.extend((*left as usize..).zip(children));
    }
    for (node, split) in tree.splits().rev() {
        let [left, right] = [0, 1].map(|side| &nodes[split.left as usize + side]);
        nodes[node] = left.iter().zip(right).map(|(&left, &right)| left + right).collect();
    }
    nodes
}

fn row_count(arms: &[Moments]) -> u32 {
    arms.iter().map(|arm| arm.rows as u32).sum()
}

fn push_leaf(tree: &mut Tree, arms: &[Moments], value: &[f64]) -> usize {
    tree.nodes.push(Node { rows: row_count(arms), split: None });
    tree.values.extend(value);
    tree.nodes.len() - 1
}
