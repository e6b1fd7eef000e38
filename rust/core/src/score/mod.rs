//! The one scorer: bins a block of rows, sums each ensemble's leaves and applies the head.

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod crown;
mod head;
mod single;
mod sums;
mod variance;
mod walk;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;

use head::Register;
pub use head::{Head, Step};
pub use single::Selection;
use sums::CompiledEnsemble;

use crate::bins::{BLOCK, Binner, Bins, Block, Column, Matrix, TASK};
use crate::error::{Result, require};
use crate::simd::Instructions;
use crate::stored::Stored;
use crate::tree::Ensemble;
use crate::workers::Workers;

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

pub struct Scorer {
    bins: Bins,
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
        let ensembles = ensembles
            .iter()
            .map(|ensemble| CompiledEnsemble::new(ensemble, instructions))
            .collect();
        Ok(Self { bins: bins.clone(), ensembles, head: head.clone(), instructions })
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
        self.by_block(input, results, out, workers, |blocks, rows, registers| {
            for (ensemble, first, own) in needed_outputs(&self.ensembles, &needs) {
                let sums = &mut registers[own];
                ensemble.sum(0..ensemble.trees(), blocks, rows, first, sums);
                sums.iter_mut()
                    .flat_map(|sums| &mut sums[..rows])
                    .for_each(|sum| *sum /= ensemble.divisor);
            }
            self.head.run(registers, &needs, rows);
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
        self.by_block(input, &results, out, workers, |blocks, rows, registers| {
            variance::little_bags(forest, blocks, rows, &mut registers[..results.len()]);
        })
    }

    /// Has `work` fill registers for each block of rows, and copies those in `results` to `out`.
    fn by_block(
        &self,
        input: Input,
        results: &[u32],
        out: &mut [f64],
        workers: Workers,
        work: impl Fn(&[Block], usize, &mut [Register]) + Sync,
    ) -> Result<()> {
        let features = self.bins.features().len();
        let (rows, source) = match input {
            Input::Values(columns) => {
                let binner = self.bins.binner(columns, self.instructions)?;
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
        let mut tasks: Vec<_> = (0..rows).step_by(TASK).map(|start| (start, Vec::new())).collect();
        for output in out.chunks_mut(rows.max(1)) {
            tasks
                .iter_mut()
                .zip(output.chunks_mut(TASK))
                .for_each(|((_, parts), part)| parts.push(part));
        }
        let scratch =
            || (vec![Block::default(); features], vec![[0.0; BLOCK]; self.head.registers()]);
        workers.map_with(
            tasks.into_iter(),
            scratch,
            |(blocks, registers), (first, mut parts)| {
                for start in (first..rows.min(first + TASK)).step_by(BLOCK) {
                    let count = BLOCK.min(rows - start);
                    match &source {
                        Source::Values(binner) => binner.bin(start..start + count, blocks),
                        Source::Binned(matrix, rows) => {
                            for (at, &row) in rows[start..][..count].iter().enumerate() {
                                blocks
                                    .iter_mut()
                                    .zip(matrix.row(row))
                                    .for_each(|(block, &bin)| block.0[at] = bin);
                            }
                        }
                    }
                    work(blocks, count, registers);
                    for (part, &register) in parts.iter_mut().zip(results) {
                        part[start - first..][..count]
                            .copy_from_slice(&registers[register as usize][..count]);
                    }
                }
            },
        )?;
        Ok(())
    }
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
