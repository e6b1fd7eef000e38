//! The top of a tree, for as long as a level has at most 256 nodes, as byte tables.
//!
//! A row's node is then one byte, so a vector register takes 32 or 64 rows down a level at once:
//! byte shuffles look up each row's feature, threshold and child. A tree of up to 256 leaves is
//! all crown, however deep it is.

use crate::bins::{BINS, BLOCK, Block};
use crate::tree::{Rule, Tree};

/// Set in a node's slot if missing values go right. A level has at most 128 splits.
const MISSING_RIGHT: u8 = 0x80;
/// Vectors in flight, to hide the latency of each step.
pub(super) const TOGETHER: usize = 4;

/// A byte for each node of a level.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Table(pub [u8; BINS]);

struct Level {
    /// Nodes on this level, with the leaves of earlier levels carried along.
    width: usize,
    features: Vec<u16>,
    /// Where in `features` the node's own is.
    slots: Table,
    thresholds: Table,
    /// The left child's position on the next level.
    lefts: Table,
    /// Table `i` holds a bit for each of the bins `8i..8i + 8` that a set sends right.
    sets: Vec<Table>,
}

pub(super) struct Crown(Vec<Level>);

/// A vector register of bytes. A mask holds a truth value for each.
pub(super) trait Bytes: Copy {
    type Mask: Copy;
    const LANES: usize;

    /// # Safety
    /// The processor must have this type's instructions. Holding a value then proves that it has.
    unsafe fn zero() -> Self;
    fn splat(self, byte: u8) -> Self;
    fn load(self, bytes: &[u8]) -> Self;
    fn store(self, bytes: &mut [u8]);
    /// `table[index]`, where every index is below `width`.
    fn look_up(self, indices: [Self; TOGETHER], table: &Table, width: usize) -> [Self; TOGETHER];
    fn and(self, other: Self) -> Self;
    fn equals(self, other: Self) -> Self::Mask;
    fn at_most(self, other: Self) -> Self::Mask;
    /// Takes in `other` where `mask` holds. There, one of the two must be zero.
    fn fill(self, mask: Self::Mask, other: Self) -> Self;
    /// One more where either mask fails.
    fn bump_unless(self, both: [Self::Mask; 2]) -> Self;
}

impl Crown {
    /// Also returns the nodes where the crown ends, by position.
    pub fn new(tree: &Tree) -> (Self, Vec<usize>) {
        let (mut levels, mut nodes) = (Vec::new(), vec![0]);
        loop {
            let splits = nodes.iter().filter(|&&node| tree.nodes[node].split.is_some()).count();
            if splits == 0 || nodes.len() + splits > BINS {
                return (Self(levels), nodes);
            }
            let (level, below) = Level::new(tree, &nodes);
            levels.push(level);
            nodes = below;
        }
    }

    /// No less than the tree's crown takes.
    pub fn most_bytes(tree: &Tree) -> usize {
        let levels = tree.depth().min(BINS - 1);
        let sets = tree.splits().filter(|(_, split)| matches!(split.rule, Rule::Among(_)));
        levels * size_of::<Level>() + sets.take(levels).count() * BINS / 8 * size_of::<Table>()
    }

    /// Writes the position where each of at least the first `rows` rows leaves the crown.
    #[inline(always)]
    pub fn descend<V: Bytes>(&self, zero: V, blocks: &[Block], rows: usize, positions: &mut Block) {
        positions.0.fill(0);
        let group = TOGETHER * V::LANES;
        for level in &self.0 {
            for start in (0..BLOCK).step_by(group).take(rows.div_ceil(group)) {
                level.step(zero, blocks, start, &mut positions.0[start..][..group]);
            }
        }
    }
}

impl Level {
    fn new(tree: &Tree, nodes: &[usize]) -> (Self, Vec<usize>) {
        let blank = || Table([0; BINS]);
        let mut level = Self {
            width: nodes.len(),
            features: Vec::new(),
            slots: blank(),
            thresholds: Table([u8::MAX; BINS]),
            lefts: blank(),
            sets: Vec::new(),
        };
        let mut below = Vec::new();
        for (at, &node) in nodes.iter().enumerate() {
            level.lefts.0[at] = below.len() as u8;
            let Some(split) = &tree.nodes[node].split else {
                below.push(node);
                continue;
            };
            below.extend([split.left as usize, split.left as usize + 1]);
            let slot = level.features.iter().position(|&known| known == split.feature);
            level.slots.0[at] = slot.unwrap_or(level.features.len()) as u8;
            level.features.extend(slot.is_none().then_some(split.feature));
            match &split.rule {
                &Rule::Above { bin, missing } => {
                    level.thresholds.0[at] = bin;
                    level.slots.0[at] |= if missing { MISSING_RIGHT } else { 0 };
                }
                Rule::Among(set) => {
                    let used = set.0.iter().rposition(|&bits| bits != 0).map_or(0, |last| last + 1);
                    level.sets.resize_with(used.max(level.sets.len()), blank);
                    level.sets.iter_mut().zip(set.0).for_each(|(table, bits)| table.0[at] = bits);
                }
            }
        }
        (level, below)
    }

    #[inline(always)]
    fn step<V: Bytes>(&self, zero: V, blocks: &[Block], start: usize, positions: &mut [u8]) {
        let [mut nodes, mut slots, mut bins] = [[zero; TOGETHER]; 3];
        for at in 0..TOGETHER {
            nodes[at] = zero.load(&positions[at * V::LANES..]);
        }
        let marked = zero.look_up(nodes, &self.slots, self.width);
        for at in 0..TOGETHER {
            slots[at] = marked[at].and(zero.splat(!MISSING_RIGHT));
        }
        for (slot, &feature) in self.features.iter().enumerate() {
            let column = &blocks[usize::from(feature)].0[start..][..TOGETHER * V::LANES];
            let slot = zero.splat(slot as u8);
            for at in 0..TOGETHER {
                bins[at] =
                    bins[at].fill(slots[at].equals(slot), zero.load(&column[at * V::LANES..]));
            }
        }
        let in_set =
            if self.sets.is_empty() { [zero; TOGETHER] } else { self.set_bits(zero, nodes, bins) };
        let thresholds = zero.look_up(nodes, &self.thresholds, self.width);
        let lefts = zero.look_up(nodes, &self.lefts, self.width);
        for at in 0..TOGETHER {
            let missing_right = marked[at].and(zero.splat(MISSING_RIGHT));
            let exceptions = in_set[at].fill(bins[at].equals(zero), missing_right);
            let stays_left = [bins[at].at_most(thresholds[at]), exceptions.equals(zero)];
            lefts[at].bump_unless(stays_left).store(&mut positions[at * V::LANES..]);
        }
    }

    /// Not zero where the node's set holds the bin.
    #[inline(always)]
    fn set_bits<V: Bytes>(
        &self,
        zero: V,
        nodes: [V; TOGETHER],
        bins: [V; TOGETHER],
    ) -> [V; TOGETHER] {
        static POWERS: Table = {
            let (mut powers, mut bit) = ([0; BINS], 0);
            while bit < 8 {
                powers[bit] = 1 << bit;
                bit += 1;
            }
            Table(powers)
        };
        let [mut bits, mut in_byte] = [[zero; TOGETHER]; 2];
        for (first, table) in (0..=u8::MAX).step_by(8).zip(&self.sets) {
            let bytes = zero.look_up(nodes, table, self.width);
            for at in 0..TOGETHER {
                let is_here = bins[at].and(zero.splat(!7)).equals(zero.splat(first));
                bits[at] = bits[at].fill(is_here, bytes[at]);
            }
        }
        for at in 0..TOGETHER {
            in_byte[at] = bins[at].and(zero.splat(7));
        }
        let powers = zero.look_up(in_byte, &POWERS, 8);
        for at in 0..TOGETHER {
            bits[at] = bits[at].and(powers[at]);
        }
        bits
    }
}
