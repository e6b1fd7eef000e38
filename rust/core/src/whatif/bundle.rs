//! Sixteen trees as sets of leaves, so that changing a feature needs no walk.
//!
//! For each bin of a feature, a table holds the leaves that its splits leave within reach. A row's
//! leaf is the one that every feature leaves. What the unchanged features leave is worked out once,
//! and an option then costs one intersection for all sixteen trees.

use std::collections::BTreeMap;
use std::ops::Range;

use super::registers::Register;
#[cfg(target_arch = "x86_64")]
use super::registers::x86::{Avx2, Avx512};
use super::{Change, Sweep};
use crate::bins::BINS;
use crate::simd::{Family, Instructions};
use crate::tree::{Rule, Tree};

pub(super) const TREES: usize = 16;
/// Leaves of a tree in one plane.
pub(super) const BITS: usize = 32;
pub(super) const MOST_LEAVES: usize = 16 * BITS;
/// Rows whose leaves are found before any is read, since reading part of a fresh store is slow.
const RUN: usize = 8;

/// A bit for each of 32 leaves of each tree.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Plane(pub [u32; TREES]);

struct Table {
    feature: usize,
    /// Bins that no split tells apart share an entry.
    entry_of_bin: [u8; BINS],
    /// Each entry's planes.
    entries: Vec<Plane>,
}

pub(super) struct Bundle {
    /// Every leaf. Its length, the number of planes, is a power of two.
    leaves: Vec<Plane>,
    tables: Vec<Table>,
    /// By output, tree and leaf.
    values: Vec<f64>,
}

impl Bundle {
    /// What the tables of these trees would take.
    pub fn bytes(trees: &[&Tree]) -> usize {
        let entries = first_bins(trees).into_values().map(|bins| bins.len());
        entries.sum::<usize>() * planes_for(trees) * size_of::<Plane>()
    }

    pub fn new(trees: &[&Tree], outputs: &[usize]) -> Self {
        let (planes, firsts) = (planes_for(trees), first_bins(trees));
        let mut leaves = vec![Plane([u32::MAX; TREES]); planes];
        let mut values = vec![0.0; outputs.len() * TREES * planes * BITS];
        let spans: Vec<_> = trees.iter().map(|tree| leaf_spans(tree)).collect();
        for lane in 0..TREES {
            // A spare lane holds one leaf, which is worth nothing.
            let count = spans.get(lane).map_or(1, |spans| spans[0].end);
            rule_out(&mut leaves, lane, count..planes * BITS);
        }
        let table = |(&feature, firsts): (&u16, &Vec<u8>)| {
            let entry = |bin| firsts.partition_point(|&first| usize::from(first) <= bin) - 1;
            Table {
                feature: feature.into(),
                entry_of_bin: std::array::from_fn(|bin| entry(bin) as u8),
                entries: leaves.repeat(firsts.len()),
            }
        };
        let mut tables: BTreeMap<u16, Table> = firsts.iter().map(|it| (*it.0, table(it))).collect();
        for (lane, (tree, spans)) in trees.iter().zip(&spans).enumerate() {
            for (at, node) in tree.nodes.iter().enumerate() {
                let Some(split) = &node.split else {
                    for (own, &output) in values.chunks_mut(TREES * planes * BITS).zip(outputs) {
                        own[lane * planes * BITS + spans[at].start] = tree.value(at)[output];
                    }
                    continue;
                };
                let Some(table) = tables.get_mut(&split.feature) else { continue };
                for (entry, &bin) in table.entries.chunks_mut(planes).zip(&firsts[&split.feature]) {
                    let other = split.left as usize + usize::from(!split.rule.sends_right(bin));
                    rule_out(entry, lane, spans[other].clone());
                }
            }
        }
        Self { leaves, tables: tables.into_values().collect(), values }
    }

    /// Adds the trees' values to `sums`, where each output has its start, by version and row.
    pub fn add(
        &self,
        sweep: Sweep,
        rows: Range<usize>,
        starts: &[usize],
        sums: &mut [f64],
        instructions: Instructions,
    ) {
        macro_rules! with {
            ($planes:literal) => {
                match instructions.family() {
                    Family::Plain => with!($planes, Plane),
                    #[cfg(target_arch = "x86_64")]
                    Family::Avx2 => with!($planes, Avx2),
                    #[cfg(target_arch = "x86_64")]
                    Family::Avx512 => with!($planes, Avx512),
                }
            };
            ($planes:literal, $register:ty) => {
                instructions.run(
                    #[inline(always)]
                    || {
                        // SAFETY: the register is that of the family that was detected.
                        let mut all = [unsafe { <$register>::load(&self.leaves[0]) }; $planes];
                        for (own, plane) in all.iter_mut().zip(&self.leaves) {
                            // SAFETY: as above.
                            *own = unsafe { <$register>::load(plane) };
                        }
                        self.add_with(all, sweep, rows, starts, sums)
                    },
                )
            };
        }
        match self.leaves.len() {
            1 => with!(1),
            2 => with!(2),
            4 => with!(4),
            8 => with!(8),
            _ => with!(16),
        }
    }

    #[inline(always)]
    fn add_with<R: Register, const PLANES: usize>(
        &self,
        all: [R; PLANES],
        sweep: Sweep,
        rows: Range<usize>,
        starts: &[usize],
        sums: &mut [f64],
    ) {
        let (fixed, roles) = self.roles(sweep);
        let (count, all_rows) = (rows.len(), sweep.rows());
        let mut found = vec![[Plane([0; TREES]); RUN]; sweep.versions()];
        for first in rows.clone().step_by(RUN) {
            let run = first..rows.end.min(first + RUN);
            for (at, row) in (0..RUN).zip(run.clone()) {
                let bins = &sweep.bins[row * sweep.stride..][..sweep.stride];
                let rest = narrowed(all, &fixed, bins);
                let Some((own, slots)) = found.split_first_mut() else { return };
                own[at] = R::only_leaves(&narrowed(rest, &roles[0].kept, bins));
                let mut slots = slots.iter_mut();
                for (change, role) in sweep.changes.iter().zip(&roles[1..]) {
                    let others = narrowed(rest, &role.kept, bins);
                    let options = (0..change.options).zip(&mut slots);
                    if let Some(reaches) = &role.reaches {
                        for ((_, slot), reach) in options.zip(reaches.as_chunks().0) {
                            slot[at] = R::only_leaves(&within(others, reach));
                        }
                        continue;
                    }
                    for (option, slot) in options {
                        let mut left = others;
                        for &(table, place) in &role.changed {
                            let bin = change.bin(option, row, all_rows, place);
                            left = within(left, table.reach(bin));
                        }
                        slot[at] = R::only_leaves(&left);
                    }
                }
            }
            for (values, start) in self.values.chunks_exact(TREES * PLANES * BITS).zip(starts) {
                let sums = &mut sums[start + first - rows.start..];
                add_values::<PLANES>(values, &found, run.len(), count, sums);
            }
        }
    }

    /// The tables that no change touches, and the part of the others in the row as it is and then
    /// in each change.
    fn roles(&self, sweep: Sweep) -> (Vec<&Table>, Vec<Role<'_>>) {
        let (moving, fixed): (Vec<_>, Vec<_>) = self.tables.iter().partition(|table| {
            sweep.changes.iter().any(|change| change.features.contains(&table.feature))
        });
        let role = |change: &Change| {
            let mut role = Role { kept: Vec::new(), changed: Vec::new(), reaches: None };
            for &table in &moving {
                match change.features.iter().position(|&feature| feature == table.feature) {
                    Some(place) => role.changed.push((table, place)),
                    None => role.kept.push(table),
                }
            }
            role.reaches = (!change.by_row).then(|| self.reaches(change, &role.changed));
            role
        };
        let nothing = Change { features: &[], options: 0, bins: &[], by_row: false };
        (fixed, std::iter::once(&nothing).chain(sweep.changes).map(role).collect())
    }

    fn reaches(&self, change: &Change, changed: &[(&Table, usize)]) -> Vec<Plane> {
        let (planes, mut reaches) = (self.leaves.len(), self.leaves.repeat(change.options));
        for (option, reach) in reaches.chunks_mut(planes).enumerate() {
            for &(table, place) in changed {
                let entry = table.entry_of_bin[usize::from(change.bin(option, 0, 1, place))];
                let others = &table.entries[usize::from(entry) * planes..];
                reach.iter_mut().zip(others).for_each(|(own, other)| *own = own.and(other));
            }
        }
        reaches
    }
}

struct Role<'a> {
    kept: Vec<&'a Table>,
    /// With the feature's place in the change.
    changed: Vec<(&'a Table, usize)>,
    /// Each option's planes, if they are the same for every row.
    reaches: Option<Vec<Plane>>,
}

impl Table {
    #[inline(always)]
    fn reach<const PLANES: usize>(&self, bin: u8) -> &[Plane; PLANES] {
        &self.entries.as_chunks().0[usize::from(self.entry_of_bin[usize::from(bin)])]
    }
}

#[inline(always)]
fn within<R: Register, const PLANES: usize>(
    mut leaves: [R; PLANES],
    reach: &[Plane; PLANES],
) -> [R; PLANES] {
    for plane in 0..PLANES {
        leaves[plane] = leaves[plane].and(&reach[plane]);
    }
    leaves
}

#[inline(always)]
fn narrowed<R: Register, const PLANES: usize>(
    mut leaves: [R; PLANES],
    tables: &[&Table],
    bins: &[u8],
) -> [R; PLANES] {
    for table in tables {
        leaves = within(leaves, table.reach(bins[table.feature]));
    }
    leaves
}

/// Kept out of the vector code, where its loads would become gathers, which are slower.
#[inline(never)]
fn add_values<const PLANES: usize>(
    values: &[f64],
    found: &[[Plane; RUN]],
    rows: usize,
    stride: usize,
    sums: &mut [f64],
) {
    let values = &values[..TREES * PLANES * BITS];
    for (found, sums) in found.iter().zip(sums.chunks_mut(stride)) {
        for (leaves, sum) in found.iter().zip(&mut sums[..rows]) {
            let value = |lane: usize| {
                values[lane * PLANES * BITS + leaves.0[lane] as usize % (PLANES * BITS)]
            };
            let four = |at| (value(at) + value(at + 1)) + (value(at + 2) + value(at + 3));
            *sum += (four(0) + four(4)) + (four(8) + four(12));
        }
    }
}

fn planes_for(trees: &[&Tree]) -> usize {
    let leaves = trees.iter().map(|tree| tree.nodes.len().div_ceil(2)).max().unwrap_or(1);
    leaves.div_ceil(BITS).next_power_of_two()
}

/// For each feature, the first bin of every run that all the trees treat alike.
fn first_bins(trees: &[&Tree]) -> BTreeMap<u16, Vec<u8>> {
    let mut marks = BTreeMap::new();
    for (_, split) in trees.iter().flat_map(|tree| tree.splits()) {
        let marks = marks.entry(split.feature).or_insert([false; BINS]);
        let mut mark = |bin: u8| {
            marks[usize::from(bin)] |=
                bin == 0 || split.rule.sends_right(bin) != split.rule.sends_right(bin - 1);
        };
        match split.rule {
            Rule::Above { bin, .. } => [0, 1, bin.wrapping_add(1)].into_iter().for_each(&mut mark),
            Rule::Among(_) => (0..=u8::MAX).for_each(&mut mark),
        }
    }
    let marked = |marks: [bool; BINS]| (0..=u8::MAX).filter(move |&bin| marks[usize::from(bin)]);
    marks.into_iter().map(|(feature, marks)| (feature, marked(marks).collect())).collect()
}

/// The leaves below each node, numbered from left to right.
fn leaf_spans(tree: &Tree) -> Vec<Range<usize>> {
    let mut counts = vec![1; tree.nodes.len()];
    for (node, split) in tree.splits().rev() {
        counts[node] = counts[split.left as usize] + counts[split.left as usize + 1];
    }
    let mut spans = vec![0..counts[0]; tree.nodes.len()];
    for (node, split) in tree.splits() {
        let (left, Range { start, end }) = (split.left as usize, spans[node].clone());
        (spans[left], spans[left + 1]) = (start..start + counts[left], start + counts[left]..end);
    }
    spans
}

fn rule_out(planes: &mut [Plane], lane: usize, leaves: Range<usize>) {
    let reached = planes.iter_mut().enumerate().take(leaves.end.div_ceil(BITS));
    for (number, plane) in reached.skip(leaves.start / BITS) {
        let below = |leaf: usize| (1u64 << leaf.saturating_sub(number * BITS).min(BITS)) - 1;
        plane.0[lane] &= !((below(leaves.end) & !below(leaves.start)) as u32);
    }
}
