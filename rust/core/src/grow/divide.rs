//! Sends a batch of rows left or right, keeping their order and taking no branch on chance.

use crate::bins::{BINS, Matrix};
use crate::simd::{Family, Instructions};
use crate::tree::Split;

/// Rows visited at a time: few enough to stay in the cache from partition to histogram.
pub(super) const BATCH: usize = 128;
const VECTOR: usize = 16;

pub(super) struct Divider<'a> {
    /// Starts at the feature's byte in the first row.
    column: &'a [u8],
    stride: usize,
    /// 1 for each bin that goes right.
    sides: [u8; BINS],
    /// With room for a whole vector past the last row.
    parts: [[u32; BATCH + VECTOR]; 2],
    instructions: Instructions,
}

impl<'a> Divider<'a> {
    pub fn new(matrix: Matrix<'a>, split: &Split, instructions: Instructions) -> Self {
        let (column, stride) = matrix.column(split.feature.into());
        Self {
            column,
            stride,
            sides: std::array::from_fn(|bin| split.rule.sends_right(bin as u8).into()),
            parts: [[0; BATCH + VECTOR]; 2],
            instructions,
        }
    }

    /// Takes up to [`BATCH`] rows.
    #[inline(never)]
    pub fn divide(&mut self, rows: &[u32]) -> [&[u32]; 2] {
        let Self { column, stride, sides, parts: [left, right], instructions } = self;
        let (column, stride) = (*column, *stride);
        let side = |row: u32| sides[usize::from(column[row as usize * stride])];
        let mut rights = 0;
        match instructions.family() {
            #[cfg(target_arch = "x86_64")]
            Family::Avx512 => {
                let mut goes_right = [0; BATCH];
                goes_right.iter_mut().zip(rows).for_each(|(found, &row)| *found = side(row));
                // SAFETY: `instructions` proves that AVX-512 is there.
                rights = unsafe { compress(rows, &goes_right, left, right) };
            }
            _ => {
                for (seen, &row) in rows.iter().enumerate() {
                    // The row is written to both sides, and one of them keeps it.
                    left[(seen - rights) % BATCH] = row;
                    right[rights % BATCH] = row;
                    rights += usize::from(side(row));
                }
            }
        }
        [&left[..rows.len() - rights], &right[..rights]]
    }
}

/// Returns how many rows went right.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vbmi,avx512vl,popcnt")]
fn compress(rows: &[u32], goes_right: &[u8; BATCH], left: &mut [u32], right: &mut [u32]) -> usize {
    use std::arch::x86_64::*;
    let mut rights = 0;
    for (at, (rows, sides)) in
        rows.chunks(VECTOR).zip(goes_right.as_chunks::<VECTOR>().0).enumerate()
    {
        let (left, right) =
            (&mut left[at * VECTOR - rights..][..VECTOR], &mut right[rights..][..VECTOR]);
        // SAFETY: the mask keeps the load within `rows`, and the other slices hold a whole vector.
        unsafe {
            let rows =
                _mm512_maskz_loadu_epi32(u16::MAX >> (VECTOR - rows.len()), rows.as_ptr().cast());
            let sides = _mm_loadu_si128(sides.as_ptr().cast());
            let mask = _mm_test_epi8_mask(sides, sides);
            _mm512_storeu_si512(left.as_mut_ptr().cast(), _mm512_maskz_compress_epi32(!mask, rows));
            _mm512_storeu_si512(right.as_mut_ptr().cast(), _mm512_maskz_compress_epi32(mask, rows));
            rights += mask.count_ones() as usize;
        }
    }
    rights
}
