//! All trees of an ensemble in one array, for a single row, which walks many of them in step.

use super::walk::{Place, Test, Walk};
use crate::lanes::LANES;
use crate::tree::BinSet;

/// Trees walked in step, so that their loads overlap.
const ABREAST: usize = 16;

/// The right child follows the left. A leaf's test never holds, and it is its own left child.
#[derive(Clone, Copy)]
struct Node {
    test: Test,
    left: u32,
}

#[derive(Default)]
pub(super) struct Flat {
    nodes: Vec<Node>,
    /// For each node, its place in `sets`. Empty if no split needs a set.
    set_of: Vec<u32>,
    sets: Vec<BinSet>,
    /// For each node, a value for each output.
    values: Vec<f64>,
    width: usize,
    /// Each tree's root and depth.
    trees: Vec<(u32, usize)>,
}

impl Flat {
    /// Takes each tree's walk, root, and leaves' values by output.
    pub fn new<'a>(trees: impl Iterator<Item = (&'a Walk, Place, &'a [Vec<f64>])>) -> Self {
        let mut flat = Self { sets: vec![BinSet::default()], ..Self::default() };
        trees.for_each(|(walk, root, values)| flat.push(walk, root, values));
        if flat.sets.len() == 1 {
            flat.set_of = Vec::new();
        }
        flat
    }

    fn push(&mut self, walk: &Walk, root: Place, values: &[Vec<f64>]) {
        let (first, mut queue, mut at) = (self.nodes.len(), vec![(root, 0)], 0);
        self.width = values.len();
        while let Some(&(place, depth)) = queue.get(at) {
            let (mut node, mut set_of) = (Node { test: Test::NEVER, left: (first + at) as u32 }, 0);
            if let Some((test, set, children)) = walk.split(place) {
                node = Node { test, left: (first + queue.len()) as u32 };
                queue.extend(children.map(|child| (child, depth + 1)));
                if let Some(set) = set {
                    set_of = self.sets.len() as u32;
                    self.sets.push(BinSet(set.0));
                }
                self.values.extend(values.iter().map(|_| 0.0));
            } else {
                self.values.extend(values.iter().map(|values| values[place as usize]));
            }
            self.nodes.push(node);
            self.set_of.push(set_of);
            at += 1;
        }
        self.trees.push((first as u32, queue[at - 1].1));
    }

    /// Adds the row's outputs from `first` on to the first lanes, tree by tree in their order.
    pub fn add(&self, bins: &[u8], first: usize, sums: &mut [[f64; LANES]]) {
        for trees in self.trees.chunks(ABREAST) {
            let leaves = match self.set_of.is_empty() {
                true => self.leaves::<false>(trees, bins),
                false => self.leaves::<true>(trees, bins),
            };
            for (output, sum) in (first..).zip(&mut *sums) {
                let value = |&leaf: &u32| self.values[leaf as usize * self.width + output];
                sum[0] = leaves[..trees.len()].iter().map(value).fold(sum[0], |sum, it| sum + it);
            }
        }
    }

    #[inline(always)]
    fn leaves<const HAS_SETS: bool>(&self, trees: &[(u32, usize)], bins: &[u8]) -> [u32; ABREAST] {
        let (mut places, mut depth) = ([0; ABREAST], 0);
        for (place, &(root, own)) in places.iter_mut().zip(trees) {
            (*place, depth) = (root, depth.max(own));
        }
        for _ in 0..depth {
            let mut moved = 0;
            for place in &mut places[..trees.len()] {
                let Node { test, left } = self.nodes[*place as usize];
                let bin = bins[usize::from(test.feature)];
                let right = test.holds(bin)
                    | (HAS_SETS && self.sets[self.set_of[*place as usize] as usize].contains(bin));
                moved |= left ^ *place;
                *place = left + u32::from(right);
            }
            if moved == 0 {
                break;
            }
        }
        places
    }
}
