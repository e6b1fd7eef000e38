//! Spending a budget over rows and arms.
//!
//! Each row's arms form a concave hull of profit against spend. Steps along those hulls are bought
//! in order of profit per unit spent. A [`Survey`] of all rows finds where the money runs out, and
//! a [`Dealer`] then gives each row its arm. Both take rows a block at a time, in bounded memory.

mod deal;
mod explore;
mod hull;
mod market;
mod survey;
#[cfg(test)]
mod tests;

pub use deal::{Dealer, Dealt};
pub use hull::{Ladder, ladder};
pub use market::{Amounts, Market};
pub use survey::{Cutoff, Survey};

/// Money as a whole number of small units, so that sums are exact in any order.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    per_coin: f64,
}

impl Units {
    /// More than any budget.
    const MOST: f64 = (1u64 << 62) as f64;
    /// Takes back the rounding of a decimal to binary, so that 0.1 is not counted as a bit more.
    const SHADE: f64 = 1.0 - 2.0 * f64::EPSILON;

    /// With a power of ten for `per_coin`, decimal amounts are exact.
    pub fn new(per_coin: f64) -> Self {
        Self { per_coin }
    }

    /// Rounded up, so that what is counted is never less than what is spent.
    #[inline(always)]
    fn of(self, amount: f64) -> u64 {
        let exact = (amount * self.per_coin * Self::SHADE).min(Self::MOST);
        let below = exact as i64;
        (below + i64::from((below as f64) < exact)) as u64
    }
}
