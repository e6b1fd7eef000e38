//! Walks rows down a tree a step at a time. It serves any tree on any processor.

use crate::bins::{BLOCK, Block};
use crate::tree::{BinSet, Rule, Tree};

/// Rows that walk in step, so that their loads overlap.
const TOGETHER: usize = 8;
/// Steps between looks at which rows have arrived.
const STRIDE: usize = 4;

/// Where a row stands. The leaves come first, so a finished walk's place is its leaf's number.
pub(super) type Place = u32;

/// Whether a feature's bin lies above a threshold.
#[derive(Clone, Copy, Default)]
pub(super) struct Test {
    pub feature: u16,
    /// Subtracted from the bin, wrapping: 1 turns the missing bin into the largest.
    shift: u8,
    threshold: u8,
}

impl Test {
    pub const NEVER: Self = Self { feature: 0, shift: 0, threshold: u8::MAX };

    #[inline(always)]
    pub fn holds(self, bin: u8) -> bool {
        bin.wrapping_sub(self.shift) > self.threshold
    }
}

#[derive(Clone, Copy, Default)]
struct Step {
    test: Test,
    set: u32,
    /// A leaf leads to itself.
    children: [Place; 2],
}

pub(super) struct Walk {
    steps: Vec<Step>,
    /// The first is empty, for steps on thresholds.
    sets: Vec<BinSet>,
    leaves: Place,
}

impl Walk {
    /// Also returns the place of each node. `leaves` lists the tree's leaves in the order to
    /// number them.
    pub fn new(tree: &Tree, leaves: &[usize]) -> (Self, Vec<Place>) {
        let mut places = vec![0; tree.nodes.len()];
        let nodes = leaves.iter().copied().chain(tree.splits().map(|(node, _)| node));
        (0..).zip(nodes).for_each(|(place, node)| places[node] = place);
        let (leaves, mut sets) = (leaves.len() as Place, vec![BinSet::default()]);
        let stays = (0..leaves).map(|leaf| Step { children: [leaf; 2], ..Step::default() });
        let moves = tree.splits().map(|(_, split)| {
            let (shift, threshold, set) = match &split.rule {
                &Rule::Above { bin, missing } if bin > 0 || !missing => {
                    (missing.into(), bin - u8::from(missing), 0)
                }
                rule => {
                    sets.push((0..=u8::MAX).filter(|&bin| rule.sends_right(bin)).collect());
                    (0, u8::MAX, sets.len() as u32 - 1)
                }
            };
            let children = [0, 1].map(|side| places[split.left as usize + side]);
            Step { test: Test { feature: split.feature, shift, threshold }, set, children }
        });
        (Self { steps: stays.chain(moves).collect(), sets, leaves }, places)
    }

    /// Moves every row from its place to its leaf.
    pub fn finish(&self, blocks: &[Block], places: &mut [Place]) {
        let mut walking = [0u16; BLOCK];
        (0..).zip(&mut walking[..places.len()]).for_each(|(row, slot)| *slot = row);
        let mut count = places.len();
        loop {
            // Rows that have arrived drop out, without a branch.
            for at in 0..std::mem::take(&mut count) {
                let row = walking[at];
                walking[count % BLOCK] = row;
                count += usize::from(places[usize::from(row)] >= self.leaves);
            }
            let Some(&last) = walking[..count].last() else { return };
            let padded = count.next_multiple_of(TOGETHER);
            walking[count..padded].fill(last);
            let groups = walking[..padded].as_chunks().0;
            match self.sets.len() {
                1 => self.stride::<false>(blocks, groups, places),
                _ => self.stride::<true>(blocks, groups, places),
            }
        }
    }

    /// Unless the place is a leaf: the test and any set that send a row right, and the children.
    pub fn split(&self, place: Place) -> Option<(Test, Option<&BinSet>, [Place; 2])> {
        let Step { test, set, children } = self.steps[place as usize];
        (place >= self.leaves)
            .then(|| (test, (set > 0).then(|| &self.sets[set as usize]), children))
    }

    #[inline(always)]
    fn next<const HAS_SETS: bool>(&self, place: Place, bin_of: impl Fn(usize) -> u8) -> Place {
        let step = &self.steps[place as usize];
        let bin = bin_of(usize::from(step.test.feature));
        let right = step.test.holds(bin) | (HAS_SETS && self.sets[step.set as usize].contains(bin));
        step.children[usize::from(right)]
    }

    #[inline(never)]
    fn stride<const HAS_SETS: bool>(
        &self,
        blocks: &[Block],
        groups: &[[u16; TOGETHER]],
        places: &mut [Place],
    ) {
        for rows in groups {
            let rows = rows.map(|row| usize::from(row) % BLOCK);
            let mut reached = rows.map(|row| places[row]);
            for _ in 0..STRIDE {
                for (place, &row) in reached.iter_mut().zip(&rows) {
                    *place = self.next::<HAS_SETS>(*place, |feature| blocks[feature].0[row]);
                }
            }
            rows.into_iter().zip(reached).for_each(|(row, place)| places[row] = place);
        }
    }
}
