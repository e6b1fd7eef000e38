//! New ensembles from old ones. They all predict one number.

use std::collections::BTreeMap;

use super::{Ensemble, Node, Rule, Split, Tree};
use crate::bins::BINS;
use crate::error::{Result, require};

/// A constant, and a value for each bin of some features.
pub struct Tables {
    pub constant: f64,
    by_feature: BTreeMap<u16, [f64; BINS]>,
}

impl Tables {
    pub fn constant(constant: f64) -> Self {
        Self { constant, by_feature: BTreeMap::new() }
    }

    pub fn add(&mut self, feature: u16, value: impl Fn(u8) -> f64) {
        let table = self.by_feature.entry(feature).or_insert([0.0; BINS]);
        (0..=u8::MAX).zip(table).for_each(|(bin, total)| *total += value(bin));
    }

    /// The constant first, then each table as a balanced tree, so that whatever scores, saves or
    /// explains trees serves tables too.
    pub fn into_trees(self, bin_counts: &[[u32; BINS]]) -> Vec<Tree> {
        let rows = bin_counts[0].iter().sum();
        let constant =
            Tree { nodes: vec![Node { rows, split: None }], values: vec![self.constant] };
        let tables = self
            .by_feature
            .iter()
            .map(|(&feature, table)| as_tree(feature, table, &bin_counts[usize::from(feature)]));
        std::iter::once(constant).chain(tables).collect()
    }
}

fn as_tree(feature: u16, table: &[f64; BINS], counts: &[u32; BINS]) -> Tree {
    // No value falls past the last bin that has rows, save for those of a level never binned.
    let used = counts.iter().rposition(|&count| count > 0).map_or(1, |last| last + 1);
    let starts: Vec<usize> =
        (0..used).filter(|&bin| bin == 0 || table[bin] != table[bin - 1]).chain([used]).collect();
    let (mut tree, mut spans) = (Tree::default(), vec![(0, starts.len() - 1)]);
    while let Some(&(first, end)) = spans.get(tree.nodes.len()) {
        let middle = (first + end) / 2;
        let split = (end - first > 1).then(|| {
            let rule = Rule::Above { bin: (starts[middle] - 1) as u8, missing: false };
            spans.extend([(first, middle), (middle, end)]);
            Split { feature, rule, left: spans.len() as u32 - 2, gain: 0.0 }
        });
        tree.nodes.push(Node { rows: counts[starts[first]..starts[end]].iter().sum(), split });
        tree.values.push(table[starts[middle]]);
    }
    tree
}

impl Ensemble {
    /// One ensemble that predicts the weighted sum of these. Trees on a single feature merge into
    /// one table, so a thousand stumps score as fast as a few trees.
    pub fn weighted_sum(parts: &[(&Self, f64)], bin_counts: &[[u32; BINS]]) -> Result<Self> {
        let (mut tables, mut others) = (Tables::constant(0.0), Vec::new());
        for (ensemble, weight) in parts {
            require(ensemble.width() == 1, "only ensembles of one output add up")?;
            ensemble.check_features(bin_counts.len())?;
            let weight = weight / ensemble.divisor;
            for tree in &ensemble.trees {
                let mut features = tree.splits().map(|(_, split)| split.feature);
                match features.next() {
                    None => tables.constant += weight * tree.values[0],
                    Some(first) if features.all(|feature| feature == first) => {
                        tables.add(first, |bin| weight * tree.values[tree.leaf_of(|_| bin)]);
                    }
                    Some(_) => {
                        let values = tree.values.iter().map(|value| weight * value).collect();
                        others.push(Tree { nodes: tree.nodes.clone(), values });
                    }
                }
            }
        }
        let mut trees = tables.into_trees(bin_counts);
        trees.append(&mut others);
        Ok(Self { trees, divisor: 1.0 })
    }

    /// The ensemble for rows that all have `bin` in `feature`, which it then no longer reads.
    pub fn given(&self, feature: u16, bin: u8) -> Self {
        let given = |tree: &Tree| {
            tree.rebuilt(|mut node| {
                while let Some(split) =
                    tree.nodes[node].split.as_ref().filter(|split| split.feature == feature)
                {
                    node = split.child(bin);
                }
                (node, true)
            })
        };
        Self { trees: self.trees.iter().map(given).collect(), divisor: self.divisor }
    }
}
