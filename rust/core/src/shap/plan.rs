//! Trees laid out for explaining: all that does not depend on the row is worked out once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::quadrature::Quadrature;
use crate::bins::BINS;
use crate::error::{Result, require};
use crate::tree::{Ensemble, Rule, Split, Tree};

/// A walk holds two tiles for each level and point, so this is a gigabyte.
const MOST_LEVELS_TIMES_POINTS: usize = 1 << 20;

/// An inner node.
pub(super) struct Fork {
    pub feature: u16,
    pub rule: Rule,
    pub level: u32,
    /// Which child of its parent it is: 0 for the left one.
    pub side: u8,
    /// The share of its training rows that go left.
    pub share: f64,
    /// The level of the last fork above on the same feature, and the side that leads here.
    pub earlier: Option<(u32, u8)>,
    /// The product of the shares that lead here, over all forks above on the same feature.
    pub cover: f64,
    /// For a child that is a leaf, where its values start.
    pub leaves: [Option<u32>; 2],
}

impl Fork {
    /// The `cover` of the next fork on this feature, down `side`.
    pub fn cover_below(&self, side: u8) -> f64 {
        self.cover * if side == 0 { self.share } else { 1.0 - self.share }
    }
}

pub(super) struct TreePlan {
    /// Depth first, so a fork's subtree follows it.
    pub forks: Vec<Fork>,
    pub values: Vec<f64>,
    pub levels: usize,
    pub quadrature: Arc<Quadrature>,
}

pub(super) struct EnsemblePlan {
    pub width: usize,
    /// Each output when no feature is known.
    pub base: Vec<f64>,
    /// A tree on a single feature credits it with its leaf less its base. By output and bin.
    pub tables: BTreeMap<u16, Vec<[f64; BINS]>>,
    pub trees: Vec<TreePlan>,
}

impl EnsemblePlan {
    pub fn new(ensemble: &Ensemble) -> Result<Self> {
        let (width, scale) = (ensemble.width(), ensemble.divisor.recip());
        let mut plan =
            Self { width, base: vec![0.0; width], tables: BTreeMap::new(), trees: Vec::new() };
        let mut rules = BTreeMap::new();
        for tree in &ensemble.trees {
            let base = base_of(tree);
            plan.base.iter_mut().zip(&base).for_each(|(total, base)| *total += base);
            let mut features = tree.splits().map(|(_, split)| split.feature);
            let Some(first) = features.next() else { continue };
            if features.any(|feature| feature != first) {
                plan.trees.push(TreePlan::new(tree, scale, &mut rules)?);
                continue;
            }
            let tables = plan.tables.entry(first).or_insert_with(|| vec![[0.0; BINS]; width]);
            for bin in 0..=u8::MAX {
                let mut node = 0;
                while let Some(split) = &tree.nodes[node].split {
                    node = split.child(bin);
                }
                for ((table, value), base) in tables.iter_mut().zip(tree.value(node)).zip(&base) {
                    table[usize::from(bin)] += (value - base) * scale;
                }
            }
        }
        plan.base.iter_mut().for_each(|base| *base /= ensemble.divisor);
        Ok(plan)
    }

    pub fn is_constant(&self) -> bool {
        self.tables.is_empty() && self.trees.is_empty()
    }
}

/// The share of a fork's rows that go left. An honest tree can have forks that no row reached.
fn left_share(tree: &Tree, split: &Split) -> f64 {
    let [left, right] = [0, 1].map(|side| f64::from(tree.nodes[split.left as usize + side].rows));
    if left + right > 0.0 { left / (left + right) } else { 0.5 }
}

fn base_of(tree: &Tree) -> Vec<f64> {
    let (width, mut means) = (tree.width(), tree.values.clone());
    for (node, split) in tree.splits().rev() {
        let share = left_share(tree, split);
        for output in 0..width {
            let [left, right] = [0, 1].map(|it| means[(split.left as usize + it) * width + output]);
            means[node * width + output] = right + share * (left - right);
        }
    }
    means[..width].to_vec()
}

impl TreePlan {
    fn new(tree: &Tree, scale: f64, rules: &mut BTreeMap<usize, Arc<Quadrature>>) -> Result<Self> {
        let (mut forks, mut values) = (Vec::<Fork>::new(), Vec::new());
        let (mut levels, mut most_features) = (0, 0);
        // For each fork above the one in hand: its place, and the features on the path to it.
        let mut path: Vec<(usize, usize)> = Vec::new();
        let mut pending = vec![(0, 0, 0)];
        while let Some((node, level, side)) = pending.pop() {
            let Some(split) = &tree.nodes[node].split else { continue };
            path.truncate(level);
            let above = |level: usize| &forks[path[level].0];
            let earlier = (0..level).rev().find(|&it| above(it).feature == split.feature);
            let earlier =
                earlier.map(|it| (it, if it + 1 < level { above(it + 1).side } else { side }));
            let cover = earlier.map_or(1.0, |(level, side)| above(level).cover_below(side));
            let features = path.last().map_or(0, |last| last.1) + usize::from(earlier.is_none());
            (levels, most_features) = (levels.max(level + 1), most_features.max(features));
            let fits = levels * most_features.div_ceil(2) <= MOST_LEVELS_TIMES_POINTS;
            require(fits, "A tree is too deep to explain. Fit the model with a max_depth.")?;

            let left = split.left as usize;
            let leaves = [left, left + 1].map(|child| {
                tree.nodes[child].split.is_none().then(|| {
                    values.extend(tree.value(child).iter().map(|value| value * scale));
                    (values.len() - tree.width()) as u32
                })
            });
            path.push((forks.len(), features));
            forks.push(Fork {
                feature: split.feature,
                rule: split.rule.clone(),
                level: level as u32,
                side,
                share: left_share(tree, split),
                earlier: earlier.map(|(level, side)| (level as u32, side)),
                cover,
                leaves,
            });
            pending.extend([(left + 1, level + 1, 1), (left, level + 1, 0)]);
        }
        // A slope's degree is one less than the number of features on a path.
        let points = most_features.div_ceil(2);
        let quadrature = rules.entry(points).or_insert_with(|| Arc::new(Quadrature::new(points)));
        Ok(Self { forks, values, levels, quadrature: Arc::clone(quadrature) })
    }
}
