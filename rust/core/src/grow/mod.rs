//! The one grower. A method plugs in a [`Tally`], which says what a histogram cell sums, and a
//! [`Criterion`], which scores splits and says what a node keeps.

mod criterion;
mod deck;
mod divide;
mod histogram;
mod levels;
mod rows;
mod shards;
mod splitter;
mod tally;

use std::cell::LazyCell;

pub use criterion::{Criterion, Cuts, Parent, RESOLUTION};
use deck::Deck;
use histogram::Histogram;
pub use rows::{NodeRows, Rows, Runs};
pub use shards::{Shards, tally_nodes};
use splitter::{Choice, Scratch, Splitter};
pub use tally::{Counts, Moments, PlainSums, Sums, Tally, WeightedSums};

use crate::bins::Matrix;
use crate::random::Random;
use crate::simd::Instructions;
use crate::tree::{Node, Split, Tree};
use crate::workers::{Progress, each};

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Splits from root to leaf.
    pub max_depth: usize,
    /// With a limit, the best splits are made first.
    pub max_leaves: Option<usize>,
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
    /// Whether a number offers one cut at random instead of all, which smooths an ensemble.
    pub random_cuts: bool,
}

impl Shape {
    pub const UNLIMITED: Self = Self {
        max_depth: usize::MAX,
        max_leaves: None,
        min_leaf_rows: 1,
        min_child_share: 0.0,
        preferred_child_share: 0.0,
        features_per_split: usize::MAX,
        draws_afresh: false,
        single_feature_chance: 0.0,
        random_cuts: false,
    };
}

/// What one tree is grown from.
pub struct Method<'a, T, C> {
    pub matrix: Matrix<'a>,
    pub tally: &'a T,
    pub criterion: &'a C,
    pub shape: Shape,
    pub instructions: Instructions,
}

pub struct Grown {
    pub tree: Tree,
    /// Each leaf's runs in every shard, if the tally subtracts.
    pub leaves: Vec<(usize, Vec<Runs>)>,
}

/// A node whose split is still to be found or made.
struct Open<T: Tally> {
    node: usize,
    depth: usize,
    arms: Vec<Moments>,
    runs: Vec<Runs>,
    deck: Deck,
    /// Without features if the node may not be split.
    histogram: Histogram<T>,
    seed: u64,
    choice: Option<Choice>,
}

/// Grows one tree after another, reusing its buffers.
pub struct Grower<T: Tally> {
    pub shards: Shards<T>,
    spare: Vec<Histogram<T>>,
    scratch: [Scratch; 2],
}

impl<T: Tally> Grower<T> {
    /// Several shards let threads share one tree, and need a tally that subtracts.
    pub fn new(shards: usize) -> Self {
        assert!(shards == 1 || T::SUBTRACTS);
        Self { shards: Shards::new(shards), spare: Vec::new(), scratch: Default::default() }
    }

    /// Grows a tree on the rows in `runs`, whose moments are `arms`.
    pub fn grow<C: Criterion>(
        &mut self,
        method: &Method<T, C>,
        (runs, arms): (Vec<Runs>, Vec<Moments>),
        random: &mut Random,
        progress: &Progress,
    ) -> Grown {
        let mut grown = Grown { tree: Tree::default(), leaves: Vec::new() };
        let value: Vec<f64> =
            arms.iter().map(|arm| if arm.rows > 0.0 { arm.mean() } else { 0.0 }).collect();
        let mut root = self.open(&mut grown.tree, arms, &value, (0, Deck::default()));
        root.runs = runs;
        method.draw_features(&mut root, 1, random);
        self.shards.fill(&root.runs, &mut root.histogram, method.matrix, method.tally);

        let (mut pending, mut leaves) = (Vec::new(), 1);
        self.settle(method, [root], &mut pending, &mut grown);
        while leaves < method.shape.max_leaves.unwrap_or(usize::MAX) && !progress.is_stopped() {
            let Some(mut open) = method.next(&mut pending) else { break };
            let Some(Choice { feature, rule, gain, children }) = open.choice.take() else { break };
            let tree = &mut grown.tree;
            let split = Split { feature, rule, left: tree.nodes.len() as u32, gain };
            leaves += 1;
            open.deck.put_back(feature);
            let mut children = children.map(|arms| {
                let value = method.criterion.value(tree.value(open.node), &arms);
                let mut child = self.open(tree, arms, &value, (open.depth + 1, open.deck.clone()));
                method.draw_features(&mut child, leaves, random);
                child
            });
            self.shards.split(method, &split, &mut open, &mut children);
            tree.nodes[open.node].split = Some(split);
            self.release(&mut open);
            self.settle(method, children, &mut pending, &mut grown);
        }
        pending.into_iter().for_each(|open| self.close(open, &mut grown));
        grown
    }

    fn open(
        &mut self,
        tree: &mut Tree,
        arms: Vec<Moments>,
        value: &[f64],
        (depth, deck): (usize, Deck),
    ) -> Open<T> {
        tree.nodes.push(Node { rows: row_count(&arms), split: None });
        tree.values.extend(value);
        let (node, histogram) = (tree.nodes.len() - 1, self.spare.pop().unwrap_or_default());
        Open { node, depth, arms, runs: Vec::new(), deck, histogram, seed: 0, choice: None }
    }

    /// Finds the splits of new nodes, and queues those that have one.
    fn settle<C: Criterion, const N: usize>(
        &mut self,
        method: &Method<T, C>,
        mut nodes: [Open<T>; N],
        pending: &mut Vec<Open<T>>,
        grown: &mut Grown,
    ) {
        let (shards, tree) = (&self.shards, &mut grown.tree);
        if T::SUBTRACTS {
            for open in &nodes {
                tree.nodes[open.node].rows = shards.node(&open.runs, 1).count() as u32;
            }
        }
        let is_wide = nodes.iter().all(|open| open.histogram.is_wide());
        each(
            shards.are_shared() || is_wide,
            nodes.iter_mut().zip(&mut self.scratch),
            |(open, scratch)| {
                open.choice = method.choose(open, shards, tree, scratch);
            },
        );
        for mut open in nodes.into_iter().rev() {
            if open.choice.is_none() {
                self.close(open, grown);
                continue;
            }
            if !T::SUBTRACTS {
                self.release(&mut open);
            }
            pending.push(open);
        }
    }

    fn close(&mut self, mut open: Open<T>, grown: &mut Grown) {
        self.release(&mut open);
        grown.leaves.extend(T::SUBTRACTS.then_some((open.node, open.runs)));
    }

    fn release(&mut self, open: &mut Open<T>) {
        let histogram = std::mem::take(&mut open.histogram);
        self.spare.extend(histogram.has_space().then_some(histogram));
    }
}

impl<T: Tally, C: Criterion> Method<'_, T, C> {
    /// Without a limit on leaves, depth first: a subtree's rows then stay in the cache.
    fn next(&self, pending: &mut Vec<Open<T>>) -> Option<Open<T>> {
        if self.shape.max_leaves.is_none() {
            return pending.pop();
        }
        let worth = |open: &Open<T>| {
            let weight: f64 = open.arms.iter().map(|arm| arm.weight).sum();
            open.choice.as_ref().map_or(0.0, |choice| choice.gain * weight)
        };
        let best = (0..pending.len())
            .max_by(|&a, &b| worth(&pending[a]).total_cmp(&worth(&pending[b])))?;
        Some(pending.swap_remove(best))
    }

    /// Gives the node its features, or none if it may not be split.
    fn draw_features(&self, open: &mut Open<T>, leaves: usize, random: &mut Random) {
        let (shape, features) = (&self.shape, &mut open.histogram.features);
        features.clear();
        if open.depth < shape.max_depth
            && shape.max_leaves.is_none_or(|most| leaves < most)
            && row_count(&open.arms) as usize / 2 >= shape.min_leaf_rows
            && self.criterion.can_split(&open.arms)
        {
            open.deck.deal(shape, self.matrix.features.len(), random, features);
            open.seed = if shape.random_cuts { random.bits() } else { 0 };
        }
    }

    fn choose(
        &self,
        open: &Open<T>,
        shards: &Shards<T>,
        tree: &Tree,
        scratch: &mut Scratch,
    ) -> Option<Choice> {
        let rows = shards.node(&open.runs, open.arms.len() * T::STRATA_PER_ARM);
        let count = tree.nodes[open.node].rows as usize;
        if open.histogram.features.is_empty()
            || count / 2 < self.shape.min_leaf_rows
            || !self.tally.varies(rows)
        {
            return None;
        }
        let squares = || self.tally.squares(rows);
        let total: Moments = open.arms.iter().copied().sum();
        let (value, row) = (tree.value(open.node), total.rows / count as f64);
        let parent =
            Parent { arms: &open.arms, total, value, row, squares: LazyCell::new(&squares) };
        let least_rows = (self.shape.min_leaf_rows as f64 - 0.5) * row;
        let splitter = Splitter {
            criterion: self.criterion,
            plan: self.criterion.plan(&parent),
            parent: &parent,
            histogram: &open.histogram,
            features: self.matrix.features,
            least_rows: least_rows.max(self.shape.min_child_share * total.rows),
            preferred_rows: self.shape.preferred_child_share * total.rows,
            random_cuts: self.shape.random_cuts.then_some(open.seed),
            instructions: self.instructions,
        };
        splitter.best(scratch)
    }
}

pub fn row_count(arms: &[Moments]) -> u32 {
    arms.iter().map(|arm| arm.rows as u32).sum()
}
