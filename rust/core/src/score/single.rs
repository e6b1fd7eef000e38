//! Scoring one row, with everything that does not depend on the row worked out beforehand.

use std::ops::Range;

use super::{Scorer, needed_outputs};
use crate::error::{Result, require};
use crate::lanes::LANES;

/// The outputs to give, and the registers that they depend on.
pub struct Selection {
    outputs: Range<usize>,
    needs: Vec<bool>,
}

impl Scorer {
    pub fn select(&self, outputs: Range<usize>) -> Result<Selection> {
        Ok(Selection { needs: self.head.needs(outputs.clone())?, outputs })
    }

    /// The bits that [`Self::score`] gives for a row with these bins.
    pub fn score_one(
        &self,
        bins: &[u8],
        selection: &Selection,
    ) -> Result<impl Iterator<Item = f64>> {
        let Selection { outputs, needs } = selection;
        let fits = bins.len() == self.bins.features().len() && needs.len() == self.head.registers();
        require(fits, "the row does not fit the model")?;
        let mut registers = vec![[0.0; LANES]; needs.len()];
        for (ensemble, first, own) in needed_outputs(&self.ensembles, needs) {
            ensemble.sum_one(bins, first, &mut registers[own]);
        }
        self.head.run(&mut registers, needs, 1);
        let results = self.head.outputs[outputs.clone()].iter();
        Ok(results.map(move |&register| registers[register as usize][0]))
    }
}
