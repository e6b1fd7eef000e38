//! The arithmetic from ensembles' sums to a model's outputs.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::bins::BLOCK;
use crate::error::{Result, require};
use crate::lanes::{LANES, Lanes};
use crate::stored::Stored;

pub(super) const MOST_REGISTERS: usize = 1 << 14;

/// One quantity for a block of rows.
pub(super) type Register = [f64; BLOCK];

/// Makes a new register from earlier ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Weighted { bias: f64, terms: Vec<(u32, f64)> },
    Sigmoid(u32),
    Product(u32, u32),
    Ratio(u32, u32),
}

impl Step {
    fn operands(&self) -> Vec<u32> {
        match *self {
            Self::Weighted { ref terms, .. } => terms.iter().map(|&(operand, _)| operand).collect(),
            Self::Sigmoid(operand) => vec![operand],
            Self::Product(one, other) | Self::Ratio(one, other) => vec![one, other],
        }
    }
}

/// The first registers are the inputs: every output of every ensemble, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub inputs: u32,
    pub steps: Vec<Step>,
    pub outputs: Vec<u32>,
}

impl Head {
    /// Passes its inputs on as they are.
    #[cfg(test)]
    pub fn identity(inputs: u32) -> Self {
        Self { inputs, steps: Vec::new(), outputs: (0..inputs).collect() }
    }

    pub(super) fn registers(&self) -> usize {
        self.inputs as usize + self.steps.len()
    }

    /// For each register, whether `outputs` depend on it.
    pub fn needs(&self, outputs: Range<usize>) -> Result<Vec<bool>> {
        require(
            outputs.start <= outputs.end && outputs.end <= self.outputs.len(),
            "there is no such output",
        )?;
        let mut needs = vec![false; self.registers()];
        self.outputs[outputs].iter().for_each(|&register| needs[register as usize] = true);
        for (at, step) in self.steps.iter().enumerate().rev() {
            if needs[self.inputs as usize + at] {
                step.operands().into_iter().for_each(|operand| needs[operand as usize] = true);
            }
        }
        Ok(needs)
    }

    /// Fills the needed registers after the inputs.
    pub(super) fn run<const ROWS: usize>(
        &self,
        registers: &mut [[f64; ROWS]],
        needs: &[bool],
        rows: usize,
    ) {
        for (at, step) in (self.inputs as usize..).zip(&self.steps).filter(|(at, _)| needs[*at]) {
            let (earlier, rest) = registers.split_at_mut(at);
            for (lanes, out) in
                rest[0].as_chunks_mut().0.iter_mut().take(rows.div_ceil(LANES)).enumerate()
            {
                let read = |register: u32| Lanes(earlier[register as usize].as_chunks().0[lanes]);
                *out = match *step {
                    Step::Weighted { bias, ref terms } => terms
                        .iter()
                        .fold(Lanes::splat(bias), |sum, &(term, weight)| sum + read(term) * weight),
                    Step::Sigmoid(operand) => read(operand).sigmoid(),
                    Step::Product(one, other) => read(one) * read(other),
                    Step::Ratio(one, other) => read(one) / read(other),
                }
                .0;
            }
        }
    }

    /// The outputs for inputs that came from elsewhere. Both are laid out as the scorer's are.
    pub fn apply(&self, inputs: &[f64], outputs: Range<usize>, out: &mut [f64]) -> Result<()> {
        let (needs, rows) = (self.needs(outputs.clone())?, out.len() / outputs.len().max(1));
        require(inputs.len() == rows * self.inputs as usize, "inputs do not fit")?;
        let mut registers = vec![[0.0; BLOCK]; self.registers()];
        for start in (0..rows).step_by(BLOCK) {
            let count = BLOCK.min(rows - start);
            for (register, input) in registers.iter_mut().zip(inputs.chunks(rows)) {
                register[..count].copy_from_slice(&input[start..][..count]);
            }
            self.run(&mut registers, &needs, count);
            for (out, &register) in out.chunks_mut(rows).zip(&self.outputs[outputs.clone()]) {
                out[start..][..count].copy_from_slice(&registers[register as usize][..count]);
            }
        }
        Ok(())
    }
}

impl Stored for Head {
    fn check(&self) -> Result<()> {
        let is_earlier = |(at, step): (usize, &Step)| {
            step.operands().iter().all(|&operand| (operand as usize) < at)
        };
        let is_sound = self.registers().max(self.outputs.len()) <= MOST_REGISTERS
            && (self.inputs as usize..).zip(&self.steps).all(is_earlier)
            && self.outputs.iter().all(|&output| (output as usize) < self.registers());
        require(is_sound, "the head reads what is not there")
    }
}
