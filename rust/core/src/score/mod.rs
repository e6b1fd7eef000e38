//! The one scorer: bins a block of rows, sums each ensemble's leaves and applies the head.

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod crown;
mod flat;
mod head;
mod single;
mod sums;
mod variance;
mod walk;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;

pub use head::{Head, Step};
use head::{MOST_REGISTERS, Register};
pub use single::Selection;
use sums::CompiledEnsemble;

use crate::bins::{BLOCK, Binner, Bins, Block, Column, Cuts, Matrix, TASK};
use crate::error::{Result, require};
use crate::simd::Instructions;
use crate::stored::Stored;
use crate::tree::{Ensemble, Rule};
use crate::workers::Workers;

const MOST_BLOCKS_HELD: usize = 64;
const MOST_BYTES_HELD: usize = 4 << 20;
/// A tree of a dozen bytes gets tables of two thousand, so a file's size is no bound on these.
const MOST_TABLE_BYTES: u64 = 8 << 30;

/// Rows to score.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Values(&'a [Column<'a>]),
    /// Chosen rows that are already binned.
    Binned(Matrix<'a>, &'a [u32]),
}

enum Source<'a> {
    Values(Binner<'a>),
    Binned(Matrix<'a>, &'a [u32]),
}

impl Source<'_> {
    fn bin(&self, rows: Range<usize>, blocks: &mut [Block]) {
        match self {
            Self::Values(binner) => binner.bin(rows, blocks),
            Self::Binned(matrix, chosen) => {
                for (at, &row) in chosen[rows].iter().enumerate() {
                    let bins = matrix.row(row);
                    blocks.iter_mut().zip(bins).for_each(|(block, &bin)| block.0[at] = bin);
                }
            }
        }
    }
}

/// A block of rows being scored: each feature's bins, and the head's registers.
struct Tray {
    blocks: Vec<Block>,
    rows: usize,
    registers: Vec<Register>,
}

pub struct Scorer {
    bins: Bins,
    cuts: Vec<Cuts>,
    ensembles: Vec<CompiledEnsemble>,
    head: Head,
    instructions: Instructions,
}

impl Scorer {
    pub fn new(
        bins: &Bins,
        ensembles: &[&Ensemble],
        head: &Head,
        instructions: Instructions,
    ) -> Result<Self> {
        head.check()?;
        ensembles.iter().try_for_each(|ensemble| ensemble.check_features(bins.features().len()))?;
        let inputs: usize = ensembles.iter().map(|ensemble| ensemble.width()).sum();
        require(inputs == head.inputs as usize, "the head does not fit the trees")?;
        let tables: u64 = ensembles.iter().map(|it| CompiledEnsemble::table_bytes(it)).sum();
        require(
            tables <= MOST_TABLE_BYTES,
            "The tables that score these trees would take over 8 GiB. Use fewer trees or arms.",
        )?;
        let cuts = cuts_of(ensembles, bins.features().len());
        let ensembles = ensembles
            .iter()
            .map(|ensemble| CompiledEnsemble::new(ensemble, instructions))
            .collect();
        Ok(Self { bins: bins.clone(), cuts, ensembles, head: head.clone(), instructions })
    }

    /// Writes the head's `outputs` to `out`: all rows of the first, then of the next.
    pub fn score(
        &self,
        input: Input,
        outputs: Range<usize>,
        out: &mut [f64],
        workers: Workers,
    ) -> Result<()> {
        let needs = self.head.needs(outputs.clone())?;
        let results = &self.head.outputs[outputs];
        self.by_block(input, results, out, workers, |trays| {
            for (ensemble, first, own) in needed_outputs(&self.ensembles, &needs) {
                for Tray { rows, registers, .. } in &mut *trays {
                    registers[own.clone()].iter_mut().for_each(|sums| sums[..*rows].fill(0.0));
                }
                for trees in ensemble.stretches() {
                    for Tray { blocks, rows, registers } in &mut *trays {
                        let sums = &mut registers[own.clone()];
                        ensemble.add(trees.clone(), blocks, *rows, first, sums);
                    }
                }
                for Tray { rows, registers, .. } in &mut *trays {
                    let sums = registers[own.clone()].iter_mut().flat_map(|it| &mut it[..*rows]);
                    sums.for_each(|sum| *sum /= ensemble.divisor);
                }
            }
            trays.iter_mut().for_each(|it| self.head.run(&mut it.registers, &needs, it.rows));
        })
    }

    /// Writes the variance of each treated arm's effect, if `ensemble` is a causal forest.
    pub fn variances(
        &self,
        input: Input,
        ensemble: usize,
        out: &mut [f64],
        workers: Workers,
    ) -> Result<()> {
        let is_forest = |forest: &&CompiledEnsemble| {
            forest.trees() >= 2 && forest.width() >= 4 && forest.width().is_multiple_of(2)
        };
        let Some(forest) = self.ensembles.get(ensemble).filter(is_forest) else {
            return require(false, "variances need a causal forest of two trees or more");
        };
        let results: Vec<u32> = (0..forest.width() as u32 / 2 - 1).collect();
        self.by_block(input, &results, out, workers, |trays| {
            for Tray { blocks, rows, registers } in trays {
                variance::little_bags(forest, blocks, *rows, &mut registers[..results.len()]);
            }
        })
    }

    /// Blocks of rows to hold at once. Trees that outgrow the cache are fetched once for them all.
    fn blocks_at_once(&self, rows: usize, threads: usize) -> usize {
        if !self.ensembles.iter().any(CompiledEnsemble::is_large) {
            return 1;
        }
        let fitting = MOST_BYTES_HELD / (BLOCK * self.bins.features().len()).max(1);
        let fitting = fitting.min(MOST_REGISTERS / self.head.registers().max(1));
        rows.div_ceil(threads * BLOCK).min(fitting).clamp(1, MOST_BLOCKS_HELD)
    }

    /// Has `work` fill registers for each block of rows, and copies those in `results` to `out`.
    fn by_block(
        &self,
        input: Input,
        results: &[u32],
        out: &mut [f64],
        workers: Workers,
        work: impl Fn(&mut [Tray]) + Sync,
    ) -> Result<()> {
        let features = self.bins.features().len();
        let (rows, source) = match input {
            Input::Values(columns) => {
                let binner = self.bins.binner(columns, &self.cuts, self.instructions)?;
                (binner.rows(), Source::Values(binner))
            }
            Input::Binned(matrix, rows) => {
                let are_there = rows.iter().all(|&row| (row as usize) < matrix.rows());
                require(
                    are_there && matrix.features.len() == features,
                    "the rows are not in the matrix",
                )?;
                (rows.len(), Source::Binned(matrix, rows))
            }
        };
        require(out.len() == rows * results.len(), "outputs do not fit")?;
        let at_once = self.blocks_at_once(rows, workers.threads());
        let task = TASK.next_multiple_of(at_once * BLOCK);
        let mut tasks: Vec<_> = (0..rows).step_by(task).map(|start| (start, Vec::new())).collect();
        for output in out.chunks_mut(rows.max(1)) {
            tasks
                .iter_mut()
                .zip(output.chunks_mut(task))
                .for_each(|((_, parts), part)| parts.push(part));
        }
        let tray = || Tray {
            blocks: vec![Block::default(); features],
            rows: 0,
            registers: vec![[0.0; BLOCK]; self.head.registers()],
        };
        let scratch = || std::iter::repeat_with(&tray).take(at_once).collect::<Vec<_>>();
        workers.map_with(tasks.into_iter(), scratch, |trays, (first, mut parts)| {
            let starts: Vec<_> = (first..rows.min(first + task)).step_by(BLOCK).collect();
            for starts in starts.chunks(at_once) {
                for (tray, &start) in trays.iter_mut().zip(starts) {
                    tray.rows = BLOCK.min(rows - start);
                    source.bin(start..start + tray.rows, &mut tray.blocks);
                }
                work(&mut trays[..starts.len()]);
                for (tray, &start) in trays.iter().zip(starts) {
                    for (part, &register) in parts.iter_mut().zip(results) {
                        part[start - first..][..tray.rows]
                            .copy_from_slice(&tray.registers[register as usize][..tray.rows]);
                    }
                }
            }
        })?;
        Ok(())
    }
}

fn cuts_of(ensembles: &[&Ensemble], features: usize) -> Vec<Cuts> {
    let mut cuts = vec![Cuts::NONE; features];
    for (_, split) in ensembles.iter().flat_map(|it| &it.trees).flat_map(|tree| tree.splits()) {
        let cuts = &mut cuts[usize::from(split.feature)];
        match split.rule {
            Rule::Above { bin, .. } => cuts.add(bin),
            Rule::Among(_) => *cuts = Cuts::Any,
        }
    }
    cuts
}

/// Each ensemble that is needed, its first needed output, and the registers from there to its last.
fn needed_outputs<'a>(
    ensembles: &'a [CompiledEnsemble],
    needs: &'a [bool],
) -> impl Iterator<Item = (&'a CompiledEnsemble, usize, Range<usize>)> {
    let mut end = 0;
    ensembles.iter().filter_map(move |ensemble| {
        let start = end;
        end += ensemble.width();
        let own = &needs[start..end];
        let (first, last) = (own.iter().position(|&it| it)?, own.iter().rposition(|&it| it)?);
        Some((ensemble, first, start + first..start + last + 1))
    })
}

#[cfg(test)]
mod tests;
