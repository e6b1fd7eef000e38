//! Moving a node's rows to its children, and filling their histograms on the way.

use super::divide::Divider;
use super::histogram::{Histogram, prefetch_rows};
use super::rows::{NodeRows, Rows, Runs};
use super::tally::{Moments, Tally};
use super::{Method, Open};
use crate::bins::{BINS, Matrix};
use crate::simd::Instructions;
use crate::tree::{Split, Tree};
use crate::workers::each;

/// A tree's rows, in parts that threads can work on at once.
pub struct Shards<T: Tally> {
    pub rows: Vec<Rows>,
    /// For each shard but the first, which fills the node's own histogram.
    partial: Vec<Histogram<T>>,
}

impl<T: Tally> Shards<T> {
    pub(super) fn new(count: usize) -> Self {
        let rows = (0..count).map(|_| Rows::default()).collect();
        Self { rows, partial: (1..count).map(|_| Histogram::default()).collect() }
    }

    pub fn are_shared(&self) -> bool {
        self.rows.len() > 1
    }

    /// The node's first `strata`. Rows in later ones only ride along to their leaves.
    pub fn node<'a>(&'a self, runs: &'a [Runs], strata: usize) -> NodeRows<'a> {
        NodeRows { shards: &self.rows, runs, strata }
    }

    pub(super) fn fill(
        &mut self,
        runs: &[Runs],
        histogram: &mut Histogram<T>,
        matrix: Matrix,
        tally: &T,
    ) {
        self.partial.iter_mut().for_each(|part| part.features.clone_from(&histogram.features));
        let (is_shared, parts) =
            (self.are_shared(), std::iter::once(&mut *histogram).chain(&mut self.partial));
        each(is_shared, self.rows.iter().zip(runs).zip(parts), |((rows, runs), part)| {
            part.refill(rows, runs, matrix, tally);
        });
        self.partial.iter().for_each(|part| histogram.merge(part, T::add));
    }

    pub(super) fn split<C>(
        &mut self,
        method: &Method<T, C>,
        split: &Split,
        parent: &mut Open<T>,
        children: &mut [Open<T>; 2],
    ) {
        let &Method { matrix, tally, instructions, .. } = method;
        let divider = || Divider::new(matrix, split, instructions);
        let has_features = |child: &Open<T>| !child.histogram.features.is_empty();
        if T::SUBTRACTS {
            let sides =
                each(self.are_shared(), self.rows.iter_mut().zip(&parent.runs), |(rows, runs)| {
                    rows.partition(runs, divider(), |_, _| ())
                });
            (children[0].runs, children[1].runs) =
                sides.into_iter().map(|[left, right]| (left, right)).unzip();
            let rows = children.each_ref().map(|child| self.node(&child.runs, 1).count());
            let may_split = [0, 1].map(|at| {
                has_features(&children[at]) && rows[at] / 2 >= method.shape.min_leaf_rows
            });
            children.iter_mut().for_each(|child| child.histogram.features.clear());
            if may_split == [false; 2] {
                return;
            }
            // Only the lighter child's rows are visited. The other has what the parent has left.
            let lighter = usize::from(children[1].arms[0].rows < children[0].arms[0].rows);
            let Open { runs, histogram, .. } = &mut children[lighter];
            if !may_split[lighter] && rows[lighter] < BINS {
                for (_, rows) in self.node(runs, 1).strata() {
                    parent.histogram.remove(rows, matrix, tally);
                }
            } else {
                histogram.features.clone_from(&parent.histogram.features);
                self.fill(runs, histogram, matrix, tally);
                parent.histogram.merge(histogram, T::subtract);
            }
            std::mem::swap(&mut parent.histogram, &mut children[1 - lighter].histogram);
        } else if children.iter().any(has_features) {
            let strata = parent.runs[0].len();
            children.iter_mut().for_each(|child| child.histogram.reset(strata));
            let sides = self.rows[0].partition(&parent.runs[0], divider(), |side, batch| {
                children[side].histogram.add(batch, matrix, tally);
            });
            children.iter_mut().zip(sides).for_each(|(child, runs)| child.runs = vec![runs]);
        }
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
        let Some(split) = &tree.nodes[node].split else {
            nodes[node] = tally.by_arm(rows.node(&runs));
            continue;
        };
        let divider = Divider::new(matrix, split, Instructions::best());
        let children = rows.partition(&runs, divider, |_, batch| prefetch_rows(batch, matrix));
        pending.extend((split.left as usize..).zip(children));
    }
    for (node, split) in tree.splits().rev() {
        let [left, right] = [0, 1].map(|side| &nodes[split.left as usize + side]);
        nodes[node] = left.iter().zip(right).map(|(&left, &right)| left + right).collect();
    }
    nodes
}
