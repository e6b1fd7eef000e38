//! One node's histograms: a table of cells for each stratum and drawn feature.

use super::rows::{Batch, Rows, Runs};
use super::tally::{Moments, Tally};
use crate::bins::{BINS, Matrix};
use crate::simd::prefetch;
use crate::workers::each;

/// Features filled in one pass over the rows. More would not fit in registers.
const PASS: usize = 6;
/// Adjacent features need no registers, so their limit is the tables that fit the nearest cache.
const ADJACENT_PASS: usize = 15;
/// Features that one thread fills from all rows: two lines of each, and tables that stay in cache.
const PIECE: usize = 128;
const LARGEST_ROW_IN_ONE_LINE: usize = 32;

/// For each byte, the places of its set bits, a byte each, and how many there are.
static SET_BITS: [(u64, u8); 256] = {
    let (mut table, mut byte) = ([(0, 0); 256], 1);
    while byte < 256 {
        let (higher, count) = table[byte & (byte - 1)];
        table[byte] = (higher << 8 | byte.trailing_zeros() as u64, count + 1);
        byte += 1;
    }
    table
};

/// Aligned, so that no cell straddles a cache line. The spare line keeps the first bins of all
/// features, which may be the only ones in use, out of the same sets of the cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Table<Cell>([Cell; BINS], #[expect(dead_code)] u8);

impl<Cell: Copy + Default> Table<Cell> {
    fn empty() -> Self {
        Self([Cell::default(); BINS], 0)
    }
}

pub(super) struct Histogram<T: Tally> {
    pub features: Vec<u16>,
    /// By stratum, then feature.
    tables: Vec<Table<T::Cell>>,
}

impl<T: Tally> Default for Histogram<T> {
    fn default() -> Self {
        Self { features: Vec::new(), tables: Vec::new() }
    }
}

impl<T: Tally> Histogram<T> {
    pub fn has_space(&self) -> bool {
        self.tables.capacity() > 0
    }

    /// Whether threads share the features. A tally that subtracts is always grown by a team.
    pub fn is_wide(&self) -> bool {
        T::SUBTRACTS && self.features.len() > PIECE
    }

    /// Combines each cell with the same cell of `other`.
    pub fn merge(&mut self, other: &Self, combine: impl Fn(&mut T::Cell, T::Cell) + Sync) {
        let is_wide = self.is_wide();
        let pieces = self.tables.chunks_mut(PIECE).zip(other.tables.chunks(PIECE));
        each(is_wide, pieces, |(tables, others)| {
            for (table, other) in tables.iter_mut().zip(others) {
                table.0.iter_mut().zip(&other.0).for_each(|(cell, &other)| combine(cell, other));
            }
        });
    }

    /// Starts over with the rows in `runs`. A tally that subtracts counts the first run alone.
    pub fn refill(&mut self, rows: &Rows, runs: &Runs, matrix: Matrix, tally: &T) {
        if !T::SUBTRACTS {
            self.reset(runs.len());
            return rows.visit(runs, |batch| self.add(batch, matrix, tally));
        }
        debug_assert!([0, matrix.features.len()].contains(&self.features.len()));
        self.tables.resize(self.features.len(), Table::empty());
        each(self.is_wide(), self.tables.chunks_mut(PIECE).enumerate(), |(piece, tables)| {
            tables.fill(Table::empty());
            rows.visit(&runs[..1], |batch| fill_all(batch, matrix, tally, piece * PIECE, tables));
        });
    }

    /// Empties the tables, for the current `features`.
    pub fn reset(&mut self, strata: usize) {
        self.tables.clear();
        self.tables.resize(strata * self.features.len(), Table::empty());
    }

    pub fn add(&mut self, batch: Batch, matrix: Matrix, tally: &T) {
        let count = self.features.len();
        if count == 0 {
            return prefetch_rows(batch, matrix);
        }
        let tables = &mut self.tables[batch.stratum * count..][..count];
        let size = count.div_ceil(count.div_ceil(PASS));
        let mut fetched = usize::MAX;
        for (features, tables) in self.features.chunks(size).zip(tables.chunks_mut(size)) {
            // A pass need not prefetch the part of each row that the last one did.
            let part = usize::from(features[features.len() - 1]) / LARGEST_ROW_IN_ONE_LINE;
            let is_new = std::mem::replace(&mut fetched, part) != part;
            let fill = match features.len() {
                1 => fill::<T, 1, true>,
                2 => fill::<T, 2, true>,
                3 => fill::<T, 3, true>,
                4 => fill::<T, 4, true>,
                5 if is_new => fill::<T, 5, true>,
                5 => fill::<T, 5, false>,
                _ if is_new => fill::<T, PASS, true>,
                _ => fill::<T, PASS, false>,
            };
            fill(batch, matrix, tally, features, tables);
        }
    }

    /// For a tally that subtracts, and so few rows that tables of their own would cost more.
    pub fn remove(&mut self, rows: &[u32], matrix: Matrix, tally: &T) {
        for &row in rows {
            let cell = tally.cell(row);
            for (table, &bin) in self.tables.iter_mut().zip(matrix.row(row)) {
                T::subtract(&mut table.0[usize::from(bin)], cell);
            }
        }
    }

    /// The moments of one arm in each bin of the feature at `slot`.
    #[inline(always)]
    pub fn arm(&self, slot: usize, arm: usize) -> impl Fn(u8) -> Moments {
        let table =
            |part| &self.tables[(arm * T::STRATA_PER_ARM + part) * self.features.len() + slot];
        let (first, last) = (table(0), table(T::STRATA_PER_ARM - 1));
        const { assert!(T::STRATA_PER_ARM <= 2) };
        #[inline(always)]
        move |bin| {
            let moments = T::moments(first.0[usize::from(bin)], 0);
            match T::STRATA_PER_ARM {
                1 => moments,
                _ => moments + T::moments(last.0[usize::from(bin)], 1),
            }
        }
    }

    /// The bins of the feature at `slot` that hold rows, ascending.
    #[inline(always)]
    pub fn occupied<'a>(&self, slot: usize, bins: &'a mut [u8; BINS]) -> &'a mut [u8] {
        let mut has_rows = [0u8; BINS];
        for table in self.tables[slot..].iter().step_by(self.features.len()) {
            for (has_rows, cell) in has_rows.iter_mut().zip(&table.0) {
                *has_rows |= u8::from(!T::is_empty(cell));
            }
        }
        let mut count = 0;
        for (first, flags) in (0u64..).step_by(8).zip(has_rows.as_chunks().0) {
            // The product gathers the eight flags in its top byte.
            let mask = (u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
            let (places, found) = SET_BITS[usize::from(mask)];
            let eight = places + first * 0x0101_0101_0101_0101;
            bins[count..][..8].copy_from_slice(&eight.to_le_bytes());
            count += usize::from(found);
        }
        &mut bins[..count]
    }
}

pub(super) fn prefetch_rows(batch: Batch, matrix: Matrix) {
    for &row in &batch.ahead[..batch.rows.len()] {
        prefetch(matrix.bytes, row as usize * matrix.stride);
    }
}

fn fill<T: Tally, const N: usize, const PREFETCH: bool>(
    batch: Batch,
    matrix: Matrix,
    tally: &T,
    features: &[u16],
    tables: &mut [Table<T::Cell>],
) {
    let features: [usize; N] = std::array::from_fn(|at| features[at].into());
    let tables = &mut tables[..N];
    assert!(features.iter().all(|&feature| feature < matrix.stride));
    for (&row, &ahead) in batch.rows.iter().zip(batch.ahead) {
        if PREFETCH {
            let start = ahead as usize * matrix.stride;
            prefetch(matrix.bytes, start + features[0]);
            if matrix.stride > LARGEST_ROW_IN_ONE_LINE {
                features[1..].iter().for_each(|feature| prefetch(matrix.bytes, start + feature));
            }
            tally.prefetch(ahead);
        }
        let (bins, cell) = (matrix.row(row), tally.cell(row));
        for (table, &feature) in tables.iter_mut().zip(&features) {
            T::add(&mut table.0[usize::from(bins[feature])], cell);
        }
    }
}

/// [`fill`] for the matrix's features from `first` on.
fn fill_all<T: Tally>(
    batch: Batch,
    matrix: Matrix,
    tally: &T,
    first: usize,
    tables: &mut [Table<T::Cell>],
) {
    let size = tables.len().div_ceil(tables.len().div_ceil(ADJACENT_PASS));
    for (first, tables) in (first..).step_by(size).zip(tables.chunks_mut(size)) {
        macro_rules! by_size {
            ($($size:literal)*) => {
                match tables.len() {
                    $($size => fill_adjacent::<T, $size>,)*
                    _ => fill_adjacent::<T, ADJACENT_PASS>,
                }
            };
        }
        by_size!(1 2 3 4 5 6 7 8 9 10 11 12 13 14)(batch, matrix, tally, first, tables);
    }
}

fn fill_adjacent<T: Tally, const N: usize>(
    batch: Batch,
    matrix: Matrix,
    tally: &T,
    first: usize,
    tables: &mut [Table<T::Cell>],
) {
    let (tables, bytes) = (&mut tables[..N], &matrix.bytes[first..]);
    for (&row, &ahead) in batch.rows.iter().zip(batch.ahead) {
        prefetch(bytes, ahead as usize * matrix.stride + N - 1);
        tally.prefetch(ahead);
        let (bins, cell) = (&bytes[row as usize * matrix.stride..][..N], tally.cell(row));
        for (table, &bin) in tables.iter_mut().zip(bins) {
            T::add(&mut table.0[usize::from(bin)], cell);
        }
    }
}
