//! A tree's row numbers, arranged so that every node owns one ascending run in each stratum.

use std::ops::Range;

use super::divide::{BATCH, Divider};

/// Rows between the end of a batch and the first one prefetched, so that it has time to arrive.
const LEAD: usize = 64;
/// Rows in a batch that only fills histograms: enough to be worth bringing each table into cache.
const VISITED: usize = 2048;

/// Where a node's rows are, for each stratum.
pub type Runs = Vec<Range<usize>>;

#[derive(Clone, Copy)]
pub struct NodeRows<'a> {
    pub(super) shards: &'a [Rows],
    pub(super) runs: &'a [Runs],
    pub(super) strata: usize,
}

impl<'a> NodeRows<'a> {
    /// Each run with the number of its stratum, shard by shard.
    pub fn strata(self) -> impl Iterator<Item = (usize, &'a [u32])> {
        self.shards.iter().zip(self.runs).flat_map(move |(shard, runs)| {
            runs[..self.strata].iter().map(|run| &shard.ids[run.clone()]).enumerate()
        })
    }

    pub fn count(self) -> usize {
        self.strata().map(|(_, rows)| rows.len()).sum()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub stratum: usize,
    pub rows: &'a [u32],
    /// Rows that come next, to be prefetched. There are at least as many as `rows`.
    pub ahead: &'a [u32],
}

#[derive(Default)]
pub struct Rows {
    ids: Vec<u32>,
    going_right: Vec<u32>,
}

impl Rows {
    /// Starts over with `copies(mark)` of each row, and returns the root's runs.
    pub fn fill<'a>(
        &mut self,
        strata: impl Iterator<Item = (&'a [u32], &'a [u8])> + Clone,
        copies: impl Fn(u8) -> u8,
    ) -> Runs {
        const AT_ONCE: usize = 4;
        let marks = strata.clone().flat_map(|(_, marks)| marks);
        let total: usize = marks.map(|&mark| usize::from(copies(mark))).sum();
        self.ids.resize(total + LEAD + VISITED, 0);
        let mut end = 0;
        let fill_run = |(rows, marks): (&[u32], &[u8])| {
            let start = end;
            for (&row, &mark) in rows.iter().zip(marks) {
                let copies = usize::from(copies(mark));
                // Writing spare copies, which the next row covers, saves a branch on chance.
                self.ids[end..][..AT_ONCE].fill(row);
                if copies > AT_ONCE {
                    self.ids[end..][..copies].fill(row);
                }
                end += copies;
            }
            start..end
        };
        strata.map(fill_run).collect()
    }

    /// Starts over with a stratum for each list of ranges of rows.
    pub fn fill_ranges(&mut self, strata: &[&[Range<usize>]]) -> Runs {
        self.ids.clear();
        let fill_run = |ranges: &&[Range<usize>]| {
            let start = self.ids.len();
            ranges.iter().for_each(|rows| self.ids.extend(rows.start as u32..rows.end as u32));
            start..self.ids.len()
        };
        let runs = strata.iter().map(fill_run).collect();
        self.ids.resize(self.ids.len() + LEAD + VISITED, 0);
        runs
    }

    pub fn node<'a>(&'a self, runs: &'a Runs) -> NodeRows<'a> {
        NodeRows {
            shards: std::slice::from_ref(self),
            runs: std::slice::from_ref(runs),
            strata: runs.len(),
        }
    }

    pub(super) fn visit(&self, runs: &[Range<usize>], mut visit: impl FnMut(Batch)) {
        for (stratum, run) in runs.iter().enumerate() {
            for start in run.clone().step_by(VISITED) {
                let end = run.end.min(start + VISITED);
                let ahead = &self.ids[start + LEAD / 2..];
                visit(Batch { stratum, rows: &self.ids[start..end], ahead });
            }
        }
    }

    /// Partitions a node stably and returns its children's runs. `visit` sees each side's rows
    /// while their bins are still in the cache.
    pub(super) fn partition(
        &mut self,
        runs: &[Range<usize>],
        mut divider: Divider,
        mut visit: impl FnMut(usize, Batch),
    ) -> [Runs; 2] {
        let mut children = [runs.to_vec(), runs.to_vec()];
        for (stratum, run) in runs.iter().enumerate() {
            let mut middle = run.start;
            self.going_right.clear();
            for start in run.clone().step_by(BATCH) {
                let end = run.end.min(start + BATCH);
                let [left, right] = divider.divide(&self.ids[start..end]);
                let ahead = &self.ids[upcoming(runs, stratum, end)..];
                visit(0, Batch { stratum, rows: left, ahead });
                visit(1, Batch { stratum, rows: right, ahead: &ahead[left.len()..] });
                self.ids[middle..][..left.len()].copy_from_slice(left);
                self.going_right.extend_from_slice(right);
                middle += left.len();
            }
            self.ids[middle..run.end].copy_from_slice(&self.going_right);
            (children[0][stratum].end, children[1][stratum].start) = (middle, middle);
        }
        children
    }
}

/// Where to prefetch from after a batch that ends at `end`. Past its run lie another node's rows,
/// so the next stratum's run follows instead.
fn upcoming(runs: &[Range<usize>], stratum: usize, end: usize) -> usize {
    match ((end + LEAD).checked_sub(runs[stratum].end), runs.get(stratum + 1)) {
        (Some(beyond), Some(next)) => next.start + beyond,
        _ => end + LEAD,
    }
}
