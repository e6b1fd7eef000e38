//! An experiment's arms, outcomes and weights, arranged for the grower.

use crate::error::{Result, require};

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    /// Each row's arm. The control is 0.
    pub arms: &'a [u8],
    pub arm_count: usize,
    pub outcomes: &'a [f64],
    /// With mean 1.
    pub weights: Option<&'a [f64]>,
}

impl Trial<'_> {
    pub(super) fn check(&self, rows: usize) -> Result<()> {
        let weights = self.weights.unwrap_or_default();
        let lengths =
            [self.arms.len(), self.outcomes.len(), self.weights.map_or(rows, <[f64]>::len)];
        require(rows > 0 && lengths == [rows; 3], "each row needs its arm, outcome and weight")?;
        let last_arm = self.arms.iter().copied().max().map_or(0, usize::from);
        require(self.arm_count >= 2 && last_arm < self.arm_count, "unknown arm")?;
        require(
            self.outcomes.iter().fold(true, |all, y| all & y.is_finite()),
            "outcomes must be finite",
        )?;
        require(
            weights.iter().all(|w| (0.0..f64::INFINITY).contains(w)),
            "weights must not be negative",
        )
    }
}

/// The grower sees `(outcome - offset) / scale`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Units {
    pub offset: f64,
    pub scale: f64,
    /// Whether the outcome has at most two values, which then become 0 and 1.
    pub is_binary: bool,
}

impl Units {
    pub fn of(outcomes: &[f64]) -> Self {
        // The first two values set the direction, so that an outcome and its negative, or any two
        // codings of an event, grow the same trees.
        let first = outcomes[0];
        let other = outcomes.iter().copied().find(|&y| y != first).unwrap_or(first + 1.0);
        let is_either = |all, &y: &f64| all & ((y == first) | (y == other));
        if outcomes.chunks(1024).all(|chunk| chunk.iter().fold(true, is_either)) {
            return Self { offset: first, scale: other - first, is_binary: true };
        }
        let rows = outcomes.len() as f64;
        let offset: f64 = outcomes.iter().map(|y| y / rows).sum();
        let reach = outcomes.iter().fold(0.0, |reach: f64, y| reach.max((y - offset).abs()));
        let variance = outcomes.iter().map(|y| ((y - offset) / reach).powi(2)).sum::<f64>() / rows;
        Self { offset, scale: (reach * variance.sqrt()).copysign(other - first), is_binary: false }
    }

    pub fn standardise(&self, outcome: f64) -> f64 {
        match self.is_binary {
            true => f64::from(outcome != self.offset),
            false => (outcome - self.offset) / self.scale,
        }
    }
}

/// The rows that carry weight, by arm and then by the tally's own strata.
pub(super) struct Strata {
    pub rows: Vec<Vec<u32>>,
    pub per_arm: usize,
}

impl Strata {
    pub fn new(trial: &Trial, per_arm: usize) -> Self {
        let stratum = |row: usize| {
            let is_event = per_arm == 2 && trial.outcomes[row] != trial.outcomes[0];
            usize::from(trial.arms[row]) * per_arm + usize::from(is_event)
        };
        let weighed =
            (0..trial.arms.len()).filter(|&row| trial.weights.is_none_or(|w| w[row] > 0.0));
        let mut rows = vec![Vec::new(); trial.arm_count * per_arm];
        weighed.for_each(|row| rows[stratum(row)].push(row as u32));
        Self { rows, per_arm }
    }

    /// For each arm, its number of rows and its first row.
    pub fn arms(&self) -> impl Iterator<Item = (usize, Option<u32>)> {
        self.rows.chunks(self.per_arm).map(|strata| {
            let first = strata.iter().filter_map(|rows| rows.first().copied()).min();
            (strata.iter().map(Vec::len).sum(), first)
        })
    }
}
