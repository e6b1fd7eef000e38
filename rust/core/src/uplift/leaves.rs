//! What an uplift tree's nodes keep, in the outcome's own units.

use crate::grow::{Criterion, Moments, row_count};
use crate::tree::Tree;
use crate::units::Units;

/// How much of its parent a node of a causal forest keeps. It decides only where no tree has a row.
const TRACE_OF_PARENT: f64 = 1e-6;

pub(super) trait Honest: Criterion {
    /// A child's mean outcome under each arm, from rows that took no part in growing. There may
    /// be none.
    fn honest_value(&self, parent: &[f64], arms: &[Moments]) -> Vec<f64>;
}

/// Gives every node a value from its parent's and its own estimating rows, and those rows' count.
/// `everyone` stands in as the root's parent.
pub(super) fn refill(
    tree: &mut Tree,
    nodes: &[Vec<Moments>],
    everyone: &[f64],
    value: impl Fn(&[f64], &[Moments]) -> Vec<f64>,
) {
    let mut values = vec![Vec::new(); nodes.len()];
    values[0] = value(everyone, &nodes[0]);
    for (node, split) in tree.splits() {
        for child in [split.left as usize, split.left as usize + 1] {
            values[child] = value(&values[node], &nodes[child]);
        }
    }
    tree.values = values.concat();
    tree.nodes.iter_mut().zip(nodes).for_each(|(node, arms)| node.rows = row_count(arms));
}

/// Each arm's weight and weighted outcome per row. A causal forest averages these over its trees
/// and divides once, since an average of each tree's own ratio is far noisier.
pub(super) fn shares(parent: &[f64], arms: &[Moments], units: Units) -> Vec<f64> {
    let rows = f64::from(row_count(arms).max(1));
    let own =
        arms.iter().flat_map(|arm| [arm.weight, units.offset * arm.weight + units.scale * arm.sum]);
    let mut shares: Vec<f64> = own.map(|total| total / rows).collect();
    for (share, parent) in shares.chunks_mut(2).zip(parent.chunks(2)) {
        if share[0] == 0.0 {
            (share[0], share[1]) = (TRACE_OF_PARENT, TRACE_OF_PARENT * parent[1] / parent[0]);
        }
    }
    shares
}

/// From each arm's mean to the control's mean and then each treated arm's effect.
pub(super) fn to_effects(means: &mut [f64], units: Units) {
    let control = means[0];
    means.iter_mut().for_each(|mean| *mean = (*mean - control) * units.scale);
    means[0] = units.offset + control * units.scale;
}
