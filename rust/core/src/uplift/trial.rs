//! An experiment's arms, outcomes and weights, arranged for the grower.

use crate::error::{Result, require};
use crate::grow::{Rows, Runs};

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    /// Each row's arm. The control is 0.
    pub arms: &'a [u8],
    pub arm_count: usize,
    pub outcomes: &'a [f64],
    /// With mean 1.
    pub weights: Option<&'a [f64]>,
    /// Numbered from 0. Honest trees draw them whole.
    pub clusters: Option<&'a [u32]>,
}

impl Trial<'_> {
    pub(super) fn check(&self, rows: usize) -> Result<()> {
        let weights = self.weights.unwrap_or_default();
        let lengths =
            [self.arms.len(), self.outcomes.len(), self.weights.map_or(rows, <[f64]>::len)];
        require(rows > 0 && lengths == [rows; 3], "each row needs its arm, outcome and weight")?;
        let is_cluster = |&cluster: &u32| (cluster as usize) < rows;
        let is_clustering =
            |clusters: &[u32]| clusters.len() == rows && clusters.iter().all(is_cluster);
        require(self.clusters.is_none_or(is_clustering), "each row needs its cluster")?;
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

    pub fn everyone(&self, rows: &mut Rows) -> Runs {
        let once = vec![1; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        rows.fill(self.rows.iter().map(|rows| (&rows[..], &once[..rows.len()])), |copies| copies)
    }

    /// For each arm, its number of rows and its first row.
    pub fn arms(&self) -> impl Iterator<Item = (usize, Option<u32>)> {
        self.rows.chunks(self.per_arm).map(|strata| {
            let first = strata.iter().filter_map(|rows| rows.first().copied()).min();
            (strata.iter().map(Vec::len).sum(), first)
        })
    }
}
