//! The rows that go through a tree together.

use crate::lanes::{LANES, Lanes};

pub(super) const ROWS: usize = 64;
pub(super) const VECTORS: usize = ROWS / LANES;

/// A byte for each row.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Bytes(pub [u8; ROWS]);

/// A number for each row.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Tile(pub [Lanes; VECTORS]);

impl Tile {
    /// Rows past the end of `values` get 0.
    pub fn of(values: &[f64]) -> Self {
        Self::by_row(|row| values.get(row).copied().unwrap_or(0.0))
    }

    #[inline(always)]
    pub fn splat(value: f64) -> Self {
        Self([Lanes::splat(value); VECTORS])
    }

    #[inline(always)]
    pub fn by_row(value: impl Fn(usize) -> f64) -> Self {
        let mut tile = Self::default();
        for vector in 0..VECTORS {
            for lane in 0..LANES {
                tile.0[vector].0[lane] = value(vector * LANES + lane);
            }
        }
        tile
    }

    /// `equal` in the rows whose byte is `wanted`, and `unequal` in the rest.
    #[inline(always)]
    pub fn either(bytes: &[u8; ROWS], wanted: u8, equal: &Self, unequal: &Self) -> Self {
        Self::by_row(
            #[inline(always)]
            |row| {
                let (vector, lane) = (row / LANES, row % LANES);
                let (equal, unequal) = (equal.0[vector].0[lane], unequal.0[vector].0[lane]);
                if bytes[row] == wanted { equal } else { unequal }
            },
        )
    }

    /// Adds `one * other`, row by row.
    #[inline(always)]
    pub fn add_product(&mut self, one: &Self, other: &Self) {
        for at in 0..VECTORS {
            self.0[at] += one.0[at] * other.0[at];
        }
    }

    #[inline(always)]
    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        for at in 0..VECTORS {
            self.0[at] += other.0[at] * factor;
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = &f64> {
        self.0.iter().flat_map(|lanes| &lanes.0)
    }
}
