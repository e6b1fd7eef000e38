//! Finds a block of rows' leaves in every tree of an ensemble, and sums their values.

use std::ops::Range;
use std::sync::OnceLock;

use super::crown::Crown;
use super::flat::Flat;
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
/// Nodes below the crowns that fit in a core's own cache, beside the rows.
const CACHED_NODES: usize = 1 << 14;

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
    /// Trees that fit in the cache together, as far as rows must walk them.
    stretch: usize,
    /// Made when a single row first comes.
    flat: OnceLock<Flat>,
    pub divisor: f64,
    instructions: Instructions,
}

impl CompiledEnsemble {
    pub fn new(ensemble: &Ensemble, instructions: Instructions) -> Self {
        let trees: Vec<_> = ensemble.trees.iter().map(CompiledTree::new).collect();
        let walked = trees.iter().zip(&ensemble.trees).filter(|(it, _)| !it.below_crown.is_empty());
        let nodes: usize = walked.map(|(_, tree)| tree.nodes.len()).sum();
        let stretch = (trees.len() / nodes.div_ceil(CACHED_NODES).max(1)).max(1);
        Self { trees, stretch, flat: OnceLock::new(), divisor: ensemble.divisor, instructions }
    }

    /// No less than the tables of fixed size take. All the rest is in proportion to the nodes.
    pub fn table_bytes(ensemble: &Ensemble) -> u64 {
        let leaves = ensemble.width() as u64 * size_of::<[f64; BINS]>() as u64;
        ensemble.trees.iter().map(|tree| leaves + Crown::most_bytes(tree) as u64).sum()
    }

    pub fn is_large(&self) -> bool {
        self.stretch < self.trees()
    }

    /// All trees in order, as many at a time as stay in the cache.
    pub fn stretches(&self) -> impl Iterator<Item = Range<usize>> {
        let (trees, stretch) = (self.trees(), self.stretch);
        (0..trees).step_by(stretch).map(move |start| start..trees.min(start + stretch))
    }

    pub fn trees(&self) -> usize {
        self.trees.len()
    }

    pub fn width(&self) -> usize {
        self.trees[0].values.len()
    }

    /// Adds the outputs of `trees` from `first` on to `sums`, before the divisor.
    /// Every path adds the trees in their own order, so a row's bits never depend on its batch.
    pub fn add(
        &self,
        trees: Range<usize>,
        blocks: &[Block],
        rows: usize,
        first: usize,
        sums: &mut [Register],
    ) {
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
        let trees = self.trees.iter().map(|tree| (&tree.walk, tree.root, &tree.values[..]));
        self.flat.get_or_init(|| Flat::new(trees)).add(bins, first, sums);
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
