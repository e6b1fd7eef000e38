//! Trees as they are kept and saved. The scorer compiles its own form from these.

mod algebra;

pub use algebra::Tables;
use serde::{Deserialize, Serialize};

use crate::bins::{BINS, MISSING};
use crate::error::{Result, require};
use crate::stored::Stored;

/// A bit for each bin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BinSet(pub [u8; BINS / 8]);

impl BinSet {
    #[inline(always)]
    pub fn contains(&self, bin: u8) -> bool {
        self.0[usize::from(bin / 8)] >> (bin % 8) & 1 == 1
    }
}

impl FromIterator<u8> for BinSet {
    fn from_iter<I: IntoIterator<Item = u8>>(bins: I) -> Self {
        let mut set = Self::default();
        bins.into_iter().for_each(|bin| set.0[usize::from(bin / 8)] |= 1 << (bin % 8));
        set
    }
}

/// Which bins go to the right child.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    Above { bin: u8, missing: bool },
    Among(Box<BinSet>),
}

impl Rule {
    #[inline(always)]
    pub fn sends_right(&self, value: u8) -> bool {
        match self {
            Self::Above { bin, missing } => (value > *bin) | (*missing & (value == MISSING)),
            Self::Among(bins) => bins.contains(value),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub feature: u16,
    pub rule: Rule,
    /// The right child follows the left one, and both come after their parent.
    pub left: u32,
    /// The criterion's score, per row of the node.
    pub gain: f64,
}

impl Split {
    pub fn child(&self, bin: u8) -> usize {
        self.left as usize + usize::from(self.rule.sends_right(bin))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub rows: u32,
    pub split: Option<Split>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The root comes first.
    pub nodes: Vec<Node>,
    /// A vector for every node. Inner nodes keep theirs so that they can become leaves.
    pub values: Vec<f64>,
}

impl Tree {
    pub fn width(&self) -> usize {
        self.values.len() / self.nodes.len()
    }

    pub fn value(&self, node: usize) -> &[f64] {
        &self.values[node * self.width()..][..self.width()]
    }

    pub fn splits(&self) -> impl DoubleEndedIterator<Item = (usize, &Split)> {
        self.nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.split.as_ref()?)))
    }

    /// Splits on the way to the deepest leaf.
    pub fn depth(&self) -> usize {
        let mut below = vec![0u32; self.nodes.len()];
        for (node, split) in self.splits().rev() {
            below[node] = 1 + below[split.left as usize].max(below[split.left as usize + 1]);
        }
        below[0] as usize
    }

    /// The tree without the subtrees whose leaves are together worth no more than their root.
    pub fn pruned(&self, worth_as_leaf: &[f64]) -> Result<Self> {
        require(worth_as_leaf.len() == self.nodes.len(), "each node needs its worth")?;
        let mut worth = worth_as_leaf.to_vec();
        for (node, split) in self.splits().rev() {
            let below = worth[split.left as usize] + worth[split.left as usize + 1];
            worth[node] = worth[node].max(below);
        }
        // Rounding must not decide between a node and leaves that say the same.
        Ok(self
            .rebuilt(|node| (node, worth[node] - worth_as_leaf[node] > 1e-12 * worth[node].abs())))
    }

    fn leaf_of(&self, bin_of: impl Fn(u16) -> u8) -> usize {
        let mut node = 0;
        while let Some(split) = &self.nodes[node].split {
            node = split.child(bin_of(split.feature));
        }
        node
    }

    /// A copy from the root down. `stand_in` names the node to copy in each one's place, and
    /// whether it keeps its split. A place keeps its rows, so that siblings' still compare.
    fn rebuilt(&self, stand_in: impl Fn(usize) -> (usize, bool)) -> Self {
        let (mut copy, mut queue) = (Self::default(), vec![0]);
        while let Some(&place) = queue.get(copy.nodes.len()) {
            let (old, keeps_split) = stand_in(place);
            let mut node = Node { rows: self.nodes[place].rows, ..self.nodes[old].clone() };
            node.split.take_if(|_| !keeps_split);
            if let Some(split) = &mut node.split {
                let left = std::mem::replace(&mut split.left, queue.len() as u32) as usize;
                queue.extend([left, left + 1]);
            }
            copy.nodes.push(node);
            copy.values.extend(self.value(old));
        }
        copy
    }

    fn check(&self, width: usize) -> Result<()> {
        let nodes = self.nodes.len();
        require(
            nodes > 0 && nodes.checked_mul(width) == Some(self.values.len()),
            "values do not fit",
        )?;
        require(self.values.iter().all(|value| value.is_finite()), "a value is not finite")?;
        let mut parents = vec![0u32; nodes];
        for (node, split) in self.splits() {
            let left = split.left as usize;
            require(node < left && left < nodes - 1, "a child is out of place")?;
            parents[left..=left + 1].iter_mut().for_each(|count| *count += 1);
        }
        require(parents[1..].iter().all(|&count| count == 1), "the nodes do not form a tree")
    }
}

/// Predicts the sum of its trees' leaf vectors, over `divisor`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    pub trees: Vec<Tree>,
    pub divisor: f64,
}

impl Ensemble {
    pub fn averaging(trees: Vec<Tree>) -> Self {
        Self { divisor: trees.len() as f64, trees }
    }

    /// One forest of all these forests' trees, in order.
    pub fn merged(forests: &[&Self]) -> Result<Self> {
        let averages = |forest: &&Self| forest.divisor == forest.trees.len() as f64;
        require(forests.iter().all(averages), "only averages of trees merge")?;
        let merged = Self::averaging(forests.iter().flat_map(|it| &it.trees).cloned().collect());
        merged.check().map(|()| merged)
    }

    pub fn width(&self) -> usize {
        self.trees.first().map_or(0, Tree::width)
    }

    pub fn check_features(&self, features: usize) -> Result<()> {
        let mut splits = self.trees.iter().flat_map(Tree::splits);
        require(splits.all(|(_, split)| usize::from(split.feature) < features), "unknown feature")
    }

    /// Each feature's gains, weighted by the rows that they apply to.
    pub fn importances(&self, features: usize) -> Result<Vec<f64>> {
        self.check_features(features)?;
        let mut totals = vec![0.0; features];
        for tree in &self.trees {
            for (node, split) in tree.splits() {
                let rows = f64::from(tree.nodes[node].rows);
                totals[usize::from(split.feature)] += split.gain.max(0.0) * rows;
            }
        }
        Ok(totals)
    }
}

impl Stored for Ensemble {
    fn check(&self) -> Result<()> {
        require(self.trees.iter().all(|tree| !tree.nodes.is_empty()), "a tree has no root")?;
        let divides = (1.0..f64::INFINITY).contains(&self.divisor);
        require(self.width() > 0 && divides, "an ensemble predicts nothing")?;
        self.trees.iter().try_for_each(|tree| tree.check(self.width()))
    }
}

#[cfg(test)]
pub(crate) mod tests;
