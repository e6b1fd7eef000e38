//! The rows that go through a tree together.
//!
//! Work on a tile is always one flat loop over its rows. Loops over `Lanes` inside it are
//! vectorised across the lanes instead of along them, with gathers, and run three times slower.

pub(super) const WIDE: usize = 64;
/// A tile costs as much when it is nearly empty, so a few rows get a small one.
pub(super) const NARROW: usize = 8;

/// A byte for each row.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Bytes<const ROWS: usize>(pub [u8; ROWS]);

/// A number for each row.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Tile<const ROWS: usize>(pub [f64; ROWS]);

impl<const ROWS: usize> Tile<ROWS> {
    pub const ZERO: Self = Self([0.0; ROWS]);

    /// Rows past the end of `values` get 0.
    pub fn of(values: &[f64]) -> Self {
        let mut tile = Self::ZERO;
        tile.0[..values.len()].copy_from_slice(values);
        tile
    }

    #[inline(always)]
    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        for row in 0..ROWS {
            self.0[row] += other.0[row] * factor;
        }
    }
}
