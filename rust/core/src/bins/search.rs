//! A binary search over one feature's edges, for many keys at once and without branches.

use super::{BINS, BLOCK, Block};
use crate::simd::{Family, Instructions};

/// Keys searched in step, so that their loads overlap.
const STEP: usize = 8;

pub(super) struct Search {
    /// In heap order from index 1: node `i` has children `2i` and `2i + 1`.
    heap: [i64; BINS],
    levels: u32,
    /// Added, wrapping, to the heap index where a search ends.
    to_bin: u8,
}

impl Search {
    /// `edges` ascend, and may lie beyond what a key can hold.
    pub(super) fn new(edges: impl Iterator<Item = i128>) -> Self {
        let (mut sorted, mut count, mut below_every_key) = ([i64::MAX; BINS], 0usize, 0);
        for edge in edges {
            if edge < i64::MIN.into() {
                below_every_key += 1;
            } else {
                sorted[count] = edge.try_into().unwrap_or(i64::MAX);
                count += 1;
            }
        }
        let levels = usize::BITS - count.leading_zeros();
        let mut heap = [i64::MAX; BINS];
        for (node, edge) in heap.iter_mut().enumerate().take(1 << levels).skip(1) {
            let level = node.ilog2();
            *edge = sorted[((2 * (node - (1 << level)) + 1) << (levels - level - 1)) - 1];
        }
        Self { heap, levels, to_bin: (1 + below_every_key - (1i32 << levels)) as u8 }
    }

    /// Bins at least the first `rows` keys.
    pub(super) fn find(
        &self,
        keys: &[i64; BLOCK],
        rows: usize,
        bins: &mut Block,
        instructions: Instructions,
    ) {
        let steps =
            keys.as_chunks().0.iter().zip(bins.0.as_chunks_mut().0).take(rows.div_ceil(STEP));
        match instructions.family() {
            #[cfg(target_arch = "x86_64")]
            Family::Avx512 => instructions.run(
                #[inline(always)]
                || {
                    for (keys, bins) in steps {
                        // SAFETY: `instructions` proves that AVX-512 is there.
                        *bins = unsafe { self.step_avx512(keys) };
                    }
                },
            ),
            _ => steps.for_each(|(keys, bins)| *bins = self.step(keys)),
        }
    }

    #[inline(always)]
    pub(super) fn step<const KEYS: usize>(&self, keys: &[i64; KEYS]) -> [u8; KEYS] {
        let mut nodes = [1usize; KEYS];
        for _ in 0..self.levels {
            for (node, &key) in nodes.iter_mut().zip(keys) {
                *node = 2 * *node + usize::from(self.heap[*node % BINS] < key);
            }
        }
        nodes.map(|node| (node as u8).wrapping_add(self.to_bin))
    }

    /// Finds a level's edges by permutes, which beat both gathers and scalar loads.
    ///
    /// # Safety
    /// The processor must have AVX-512.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn step_avx512(&self, keys: &[i64; STEP]) -> [u8; STEP] {
        use std::arch::x86_64::*;
        let heap = self.heap.as_chunks::<STEP>().0;
        // SAFETY: the caller vouches for the instructions, and each load reads a whole array.
        unsafe {
            let (keys, one) = (_mm512_loadu_epi64(keys.as_ptr()), _mm512_set1_epi64(1));
            let mut nodes = one;
            macro_rules! among {
                (16, $at:expr) => {{
                    let low = _mm512_loadu_epi64(heap[$at / STEP].as_ptr());
                    let high = _mm512_loadu_epi64(heap[$at / STEP + 1].as_ptr());
                    _mm512_permutex2var_epi64(low, nodes, high)
                }};
                (32, $at:expr) => { among!(halves 16, $at) };
                (64, $at:expr) => { among!(halves 32, $at) };
                (128, $at:expr) => { among!(halves 64, $at) };
                (halves $half:tt, $at:expr) => {{
                    let upper = _mm512_test_epi64_mask(nodes, _mm512_set1_epi64($half));
                    _mm512_mask_blend_epi64(upper, among!($half, $at), among!($half, $at + $half))
                }};
            }
            for level in 0..BINS.ilog2() {
                let edges = match level {
                    _ if level == self.levels => break,
                    0..=3 => among!(16, 0),
                    4 => among!(16, 16),
                    5 => among!(32, 32),
                    6 => among!(64, 64),
                    _ => among!(128, 128),
                };
                let left = _mm512_add_epi64(nodes, nodes);
                nodes =
                    _mm512_mask_add_epi64(left, _mm512_cmplt_epi64_mask(edges, keys), left, one);
            }
            let bins = _mm_add_epi8(_mm512_cvtepi64_epi8(nodes), _mm_set1_epi8(self.to_bin as i8));
            _mm_cvtsi128_si64(bins).to_le_bytes()
        }
    }
}
