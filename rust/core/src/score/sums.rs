//! Finds a block of rows' leaves in every tree of an ensemble, and sums their values.

use std::ops::Range;

use super::crown::Crown;
use super::head::Register;
use super::walk::{Place, Walk};
use crate::bins::{BINS, BLOCK, Block};
use crate::lanes::LANES;
use crate::simd::{Family, Instructions};
use crate::tree::{Ensemble, Tree};

/// Below this, walking the rows is quicker than running half-empty vectors.
pub(super) const FEWEST_VECTOR_ROWS: usize = 24;
/// Trees added to a row's sum while it is in a register.
const GROUP: usize = 4;
/// Trees that a single row walks in step, so that their loads overlap.
const ABREAST: usize = 16;

struct CompiledTree {
    crown: Crown,
    walk: Walk,
    root: Place,
    /// Where the walk takes over from each position. Empty if those are the leaves' own numbers.
    below_crown: Vec<Place>,
    /// For each output, a value for each leaf, padded so that any byte is in bounds.
    values: Vec<Vec<f64>>,
}

impl CompiledTree {
    fn new(tree: &Tree) -> Self {
        let (crown, ends) = Crown::new(tree);
        let is_leaf = |node: &usize| tree.nodes[*node].split.is_none();
        let (leaves, unfinished) = match ends.iter().all(is_leaf) {
            true => (ends, Vec::new()),
            false => ((0..tree.nodes.len()).filter(is_leaf).collect(), ends),
        };
        let (walk, places) = Walk::new(tree, &leaves);
        let output = |output: usize| {
            let mut values: Vec<_> = leaves.iter().map(|&leaf| tree.value(leaf)[output]).collect();
            values.resize(values.len().max(BINS), 0.0);
            values
        };
        let below_crown = unfinished.iter().map(|&node| places[node]).collect();
        Self {
            crown,
            walk,
            root: places[0],
            below_crown,
            values: (0..tree.width()).map(output).collect(),
        }
    }
}

pub(super) struct CompiledEnsemble {
    trees: Vec<CompiledTree>,
    pub divisor: f64,
    instructions: Instructions,
}

impl CompiledEnsemble {
    pub fn new(ensemble: &Ensemble, instructions: Instructions) -> Self {
        let trees = ensemble.trees.iter().map(CompiledTree::new).collect();
        Self { trees, divisor: ensemble.divisor, instructions }
    }

    pub fn trees(&self) -> usize {
        self.trees.len()
    }

    pub fn width(&self) -> usize {
        self.trees[0].values.len()
    }

    /// Sums outputs from `first` on over `trees`, before the divisor.
    /// Every path adds the trees in their own order, so a row's bits never depend on its batch.
    pub fn sum(
        &self,
        trees: Range<usize>,
        blocks: &[Block],
        rows: usize,
        first: usize,
        sums: &mut [Register],
    ) {
        sums.iter_mut().for_each(|sums| sums[..rows].fill(0.0));
        let mut positions: [Block; GROUP] = Default::default();
        let mut places = [Place::default(); BLOCK];
        let places = &mut places[..rows];
        for trees in self.trees[trees].chunks(GROUP) {
            let mut crowns = trees.iter().zip(&mut positions);
            let descended = crowns.all(|(tree, out)| self.descend(&tree.crown, blocks, rows, out));
            if let Some(trees) = trees.first_chunk::<GROUP>()
                && descended
                && trees.iter().all(|tree| tree.below_crown.is_empty())
            {
                for (output, sums) in (first..).zip(&mut *sums) {
                    let values = trees.each_ref().map(|tree| &tree.values[output][..BINS]);
                    add_leaves(values, &positions, &mut sums[..rows]);
                }
                continue;
            }
            for (tree, positions) in trees.iter().zip(&positions) {
                let starts = places.iter_mut().zip(positions.0.iter().copied());
                match &tree.below_crown[..] {
                    _ if !descended => starts.for_each(|(place, _)| *place = tree.root),
                    [] => starts.for_each(|(place, leaf)| *place = leaf.into()),
                    below => starts.for_each(|(place, at)| *place = below[usize::from(at)]),
                }
                tree.walk.finish(blocks, places);
                for (sums, values) in sums.iter_mut().zip(&tree.values[first..]) {
                    sums.iter_mut()
                        .zip(&*places)
                        .for_each(|(sum, place)| *sum += values[*place as usize]);
                }
            }
        }
    }

    /// For one row, puts the outputs from `first` on, after the divisor, in the first lanes.
    pub fn sum_one(&self, bins: &[u8], first: usize, sums: &mut [[f64; LANES]]) {
        for trees in self.trees.chunks(ABREAST) {
            let starts = std::array::from_fn(|at| match trees.get(at) {
                Some(tree) => (&tree.walk, tree.root),
                None => (&trees[0].walk, 0),
            });
            let leaves = Walk::finish_one::<ABREAST>(starts, bins);
            for (output, sum) in (first..).zip(&mut *sums) {
                for (tree, leaf) in trees.iter().zip(leaves) {
                    sum[0] += tree.values[output][leaf as usize];
                }
            }
        }
        sums.iter_mut().for_each(|sum| sum[0] /= self.divisor);
    }

    /// Takes the rows through a crown, if vectors are there and worth it.
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn descend(&self, crown: &Crown, blocks: &[Block], rows: usize, out: &mut Block) -> bool {
        #[cfg(target_arch = "x86_64")]
        macro_rules! with {
            ($vector:ty) => {{
                // SAFETY: `self.instructions` proves that this family is there.
                let zero = || unsafe { <$vector as super::crown::Bytes>::zero() };
                self.instructions.run(
                    #[inline(always)]
                    || crown.descend(zero(), blocks, rows, out),
                );
                true
            }};
        }
        match self.instructions.family() {
            _ if rows < FEWEST_VECTOR_ROWS => false,
            Family::Plain => false,
            #[cfg(target_arch = "x86_64")]
            Family::Avx2 => with!(super::x86::Avx2),
            #[cfg(target_arch = "x86_64")]
            Family::Avx512 => with!(super::x86::Avx512),
        }
    }
}

#[inline(never)]
fn add_leaves(values: [&[f64]; GROUP], leaves: &[Block; GROUP], sums: &mut [f64]) {
    let values = values.map(|values| &values[..BINS]);
    for (row, sum) in sums.iter_mut().enumerate().take(BLOCK) {
        for (values, leaves) in values.iter().zip(leaves) {
            *sum += values[usize::from(leaves.0[row])];
        }
    }
}
