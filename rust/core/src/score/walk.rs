//! Walks rows down a tree a step at a time. It serves any tree on any processor.

use crate::bins::{BLOCK, Block};
use crate::tree::{BinSet, Rule, Tree};

/// Marks a node number as a leaf's, so that a walk can end without loading the node.
const LEAF: u32 = 1 << 31;

#[derive(Clone, Copy)]
struct Step {
    feature: u16,
    /// Subtracted from the bin, wrapping: 1 turns the missing bin into the largest.
    shift: u8,
    threshold: u8,
    set: u32,
    children: [u32; 2],
}

/// Where a row stands: at a split, or at a leaf. Each kind is numbered on its own.
#[derive(Clone, Copy, Default)]
pub(super) struct Place(u32);

impl Place {
    pub fn at_leaf(number: u32) -> Self {
        Self(LEAF | number)
    }

    /// The leaf's number, once a walk has ended.
    pub fn leaf(self) -> usize {
        (self.0 & !LEAF) as usize
    }
}

pub(super) struct Walk {
    steps: Vec<Step>,
    /// The first is empty, for steps on thresholds.
    sets: Vec<BinSet>,
}

impl Walk {
    /// Also returns the place of each node. `leaves` lists the tree's leaves in the order to
    /// number them.
    pub fn new(tree: &Tree, leaves: &[usize]) -> (Self, Vec<Place>) {
        let mut places = vec![Place::default(); tree.nodes.len()];
        (0..).zip(leaves).for_each(|(number, &node)| places[node] = Place::at_leaf(number));
        (0..).zip(tree.splits()).for_each(|(number, (node, _))| places[node] = Place(number));
        let mut sets = vec![BinSet::default()];
        let steps = tree.splits().map(|(_, split)| {
            let (shift, threshold, set) = match &split.rule {
                &Rule::Above { bin, missing } if bin > 0 => {
                    (missing.into(), bin - u8::from(missing), 0)
                }
                rule => {
                    sets.push((0..=u8::MAX).filter(|&bin| rule.sends_right(bin)).collect());
                    (0, u8::MAX, sets.len() as u32 - 1)
                }
            };
            let children = [0, 1].map(|side| places[split.left as usize + side].0);
            Step { feature: split.feature, shift, threshold, set, children }
        });
        (Self { steps: steps.collect(), sets }, places)
    }

    /// Moves every row from its place to its leaf.
    pub fn finish(&self, blocks: &[Block], places: &mut [Place]) {
        if self.sets.len() > 1 {
            self.run::<true>(blocks, places)
        } else {
            self.run::<false>(blocks, places)
        }
    }

    /// Takes all unfinished rows one step, again and again. Their steps overlap in the processor,
    /// and a row that has arrived drops out without a branch.
    fn run<const HAS_SETS: bool>(&self, blocks: &[Block], places: &mut [Place]) {
        let (mut walking, mut count) = ([0u16; BLOCK], 0);
        for (row, place) in places.iter().enumerate() {
            walking[count % BLOCK] = row as u16;
            count += usize::from(place.0 & LEAF == 0);
        }
        while count > 0 {
            for at in 0..std::mem::take(&mut count) {
                let row = usize::from(walking[at % BLOCK]) % BLOCK;
                let step = &self.steps[places[row].0 as usize];
                let bin = blocks[usize::from(step.feature)].0[row];
                let right = (bin.wrapping_sub(step.shift) > step.threshold)
                    | (HAS_SETS && self.sets[step.set as usize].contains(bin));
                places[row].0 = step.children[usize::from(right)];
                walking[count % BLOCK] = row as u16;
                count += usize::from(places[row].0 & LEAF == 0);
            }
        }
    }
}
