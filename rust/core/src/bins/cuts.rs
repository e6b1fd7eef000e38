//! Binning only as finely as a model's trees can tell, which for most features of a wide table
//! takes a few comparisons.

use super::{BLOCK, Block};
use crate::simd::Instructions;

/// Past this, a binary search through all edges is as quick.
const MOST_CUTS: usize = 12;
/// Keys whose bins are held in registers at once.
const STEP: usize = 16;

/// The bins after which some tree cuts one feature.
#[derive(Clone, Debug)]
pub enum Cuts {
    /// Ascending.
    Few(Vec<u8>),
    Any,
}

impl Cuts {
    pub const NONE: Self = Self::Few(Vec::new());

    pub fn add(&mut self, bin: u8) {
        if let Self::Few(bins) = self
            && let Err(place) = bins.binary_search(&bin)
        {
            bins.insert(place, bin);
            if bins.len() > MOST_CUTS {
                *self = Self::Any;
            }
        }
    }
}

/// Gives each key the lowest bin that is on the same side of every cut as its own.
pub(super) struct Ladder {
    lowest: i64,
    /// An edge, and how many bins a key climbs by being above it.
    rungs: Vec<(i64, i64)>,
}

impl Ladder {
    /// `edge` gives the largest key of a bin, if another bin follows.
    pub fn new(cuts: &[u8], edge: impl Fn(u8) -> Option<i128>) -> Self {
        let (mut ladder, mut reached) = (Self { lowest: 1, rungs: Vec::new() }, 0);
        for (cut, edge) in cuts.iter().filter_map(|&cut| Some((i64::from(cut), edge(cut)?))) {
            match i64::try_from(edge) {
                Ok(edge) => ladder.rungs.push((edge, cut - reached)),
                Err(_) if edge < 0 => ladder.lowest = 1 + cut,
                Err(_) => break,
            }
            reached = cut;
        }
        ladder
    }

    /// Bins at least the first `rows` keys.
    pub fn find(
        &self,
        keys: &[i64; BLOCK],
        rows: usize,
        bins: &mut Block,
        instructions: Instructions,
    ) {
        let steps = keys.as_chunks::<STEP>().0.iter().zip(bins.0.as_chunks_mut::<STEP>().0);
        instructions.run(
            #[inline(always)]
            || {
                for (keys, bins) in steps.take(rows.div_ceil(STEP)) {
                    let mut found = [self.lowest; STEP];
                    for &(edge, climb) in &self.rungs {
                        for (found, &key) in found.iter_mut().zip(keys) {
                            *found += if key > edge { climb } else { 0 };
                        }
                    }
                    bins.iter_mut().zip(found).for_each(|(bin, found)| *bin = found as u8);
                }
            },
        );
    }
}
