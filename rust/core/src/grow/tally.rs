//! What a histogram cell sums. Each tally is the cheapest cell for one kind of outcome.

use std::iter::Sum;
use std::ops::{Add, Sub};

use super::rows::NodeRows;
use crate::lanes::Lanes;
use crate::simd::prefetch;

/// All that a criterion knows of one arm's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments<T = f64> {
    pub rows: T,
    pub weight: T,
    /// Of weight times outcome.
    pub sum: T,
    /// Of weight times squared outcome. Only [`Counts`] and [`WeightedSums`] keep it.
    pub square: T,
}

impl<T: Copy + std::ops::Div<Output = T>> Moments<T> {
    #[inline(always)]
    pub fn mean(&self) -> T {
        self.sum / self.weight
    }
}

impl Moments {
    pub fn splat(&self) -> Moments<Lanes> {
        let [rows, weight, sum, square] =
            [self.rows, self.weight, self.sum, self.square].map(Lanes::splat);
        Moments { rows, weight, sum, square }
    }
}

impl Add for Moments {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (rows, weight) = (self.rows + other.rows, self.weight + other.weight);
        Self { rows, weight, sum: self.sum + other.sum, square: self.square + other.square }
    }
}

impl<T: Sub<U>, U> Sub<Moments<U>> for Moments<T> {
    type Output = Moments<T::Output>;
    #[inline(always)]
    fn sub(self, other: Moments<U>) -> Self::Output {
        let (rows, weight) = (self.rows - other.rows, self.weight - other.weight);
        Moments { rows, weight, sum: self.sum - other.sum, square: self.square - other.square }
    }
}

impl Sum for Moments {
    #[inline(always)]
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Self::add)
    }
}

pub trait Tally: Sync {
    type Cell: Copy + Default + Send + Sync;
    /// Rows are kept apart by arm, and by whatever else saves a cell from loading it.
    const STRATA_PER_ARM: usize = 1;
    /// Whether one child's histogram is its parent's less its sibling's. Such a tally has one arm,
    /// exact sums and every feature, and may count rows in units of its own.
    const SUBTRACTS: bool = false;

    fn cell(&self, row: u32) -> Self::Cell;
    fn add(total: &mut Self::Cell, cell: Self::Cell);
    fn subtract(total: &mut Self::Cell, cell: Self::Cell);
    fn is_empty(cell: &Self::Cell) -> bool;
    fn moments(cell: Self::Cell, stratum_in_arm: usize) -> Moments;
    fn prefetch(&self, row: u32);

    fn by_arm(&self, node: NodeRows) -> Vec<Moments> {
        let mut arms = vec![Moments::default(); node.strata / Self::STRATA_PER_ARM];
        for (stratum, rows) in node.strata() {
            let mut total = Self::Cell::default();
            rows.iter().for_each(|&row| Self::add(&mut total, self.cell(row)));
            let arm = &mut arms[stratum / Self::STRATA_PER_ARM];
            *arm = *arm + Self::moments(total, stratum % Self::STRATA_PER_ARM);
        }
        arms
    }

    /// The sum of weight times squared outcome.
    fn squares(&self, node: NodeRows) -> f64;

    fn varies(&self, node: NodeRows) -> bool;
}

/// An unweighted 0/1 outcome. Its strata tell the outcome, so a cell is a bare count.
pub struct Counts;

impl Counts {
    fn rows_with(outcome: usize, node: NodeRows) -> usize {
        node.strata()
            .filter(|(stratum, _)| stratum % 2 == outcome)
            .map(|(_, rows)| rows.len())
            .sum()
    }
}

impl Tally for Counts {
    type Cell = u32;
    const STRATA_PER_ARM: usize = 2;

    #[inline(always)]
    fn cell(&self, _: u32) -> u32 {
        1
    }

    #[inline(always)]
    fn add(total: &mut u32, cell: u32) {
        *total += cell;
    }

    #[inline(always)]
    fn subtract(total: &mut u32, cell: u32) {
        *total -= cell;
    }

    #[inline(always)]
    fn is_empty(cell: &u32) -> bool {
        *cell == 0
    }

    #[inline(always)]
    fn moments(cell: u32, outcome: usize) -> Moments {
        let rows = f64::from(cell);
        let sum = if outcome == 1 { rows } else { 0.0 };
        Moments { rows, weight: rows, sum, square: sum }
    }

    #[inline(always)]
    fn prefetch(&self, _: u32) {}

    fn squares(&self, node: NodeRows) -> f64 {
        Self::rows_with(1, node) as f64
    }

    fn varies(&self, node: NodeRows) -> bool {
        Self::rows_with(0, node) > 0 && Self::rows_with(1, node) > 0
    }
}

/// Any outcome. A row holds `[outcome]`, or `[weight, outcome]`.
pub struct Sums<const INPUTS: usize, const CELL: usize>(pub Vec<[f64; INPUTS]>);
pub type PlainSums = Sums<1, 2>;
pub type WeightedSums = Sums<2, 4>;

impl<const INPUTS: usize, const CELL: usize> Tally for Sums<INPUTS, CELL>
where
    [f64; CELL]: Default,
{
    /// Rows and sum and then, if there is room, weight and square.
    type Cell = [f64; CELL];

    #[inline(always)]
    fn cell(&self, row: u32) -> Self::Cell {
        let inputs = self.0[row as usize];
        let weight = if INPUTS == 2 { inputs[0] } else { 1.0 };
        let sum = weight * inputs[INPUTS - 1];
        let parts = [1.0, sum, weight, sum * inputs[INPUTS - 1]];
        std::array::from_fn(|at| parts[at])
    }

    #[inline(always)]
    fn add(total: &mut Self::Cell, cell: Self::Cell) {
        *total = std::array::from_fn(|at| total[at] + cell[at]);
    }

    #[inline(always)]
    fn subtract(total: &mut Self::Cell, cell: Self::Cell) {
        Self::add(total, cell.map(|part| -part));
    }

    #[inline(always)]
    fn is_empty(cell: &Self::Cell) -> bool {
        cell[0] == 0.0
    }

    #[inline(always)]
    fn moments(cell: Self::Cell, _: usize) -> Moments {
        Moments {
            rows: cell[0],
            weight: cell[2 % CELL],
            sum: cell[1],
            square: *cell.get(3).unwrap_or(&0.0),
        }
    }

    #[inline(always)]
    fn prefetch(&self, row: u32) {
        prefetch(&self.0, row as usize);
    }

    fn squares(&self, node: NodeRows) -> f64 {
        let square = |&row: &u32| self.cell(row)[1] * self.0[row as usize][INPUTS - 1];
        node.strata().flat_map(|(_, rows)| rows).map(square).sum()
    }

    fn varies(&self, node: NodeRows) -> bool {
        let mut outcomes =
            node.strata().flat_map(|(_, rows)| rows).map(|&row| self.0[row as usize][INPUTS - 1]);
        let first = outcomes.next();
        outcomes.any(|outcome| Some(outcome) != first)
    }
}
