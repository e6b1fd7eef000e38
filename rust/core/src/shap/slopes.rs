//! Carries contributions through the head.
//!
//! Between the base and a row, each step's change is written exactly as a weighted sum of its
//! operands' changes. The chain rule on those weights says what each ensemble counts for in the row.

use std::ops::Range;

use super::plan::EnsemblePlan;
use crate::bins::{Bins, Matrix};
use crate::error::Result;
use crate::score::{Head, Input, Scorer, Step};
use crate::simd::Instructions;
use crate::tree::Ensemble;
use crate::workers::Workers;

/// Over a shorter stretch, rounding would swamp a sigmoid's chord, and its tangent is as good.
const SHORTEST_CHORD: f64 = 1e-4;

pub(super) struct Slopes {
    head: Head,
    /// Gives every register of the head.
    scorer: Scorer,
    /// Each register when no feature is known.
    bases: Vec<f64>,
    shapes: Vec<Shape>,
}

/// How a register depends on the trees.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    Constant,
    Linear,
    Curved,
}

impl Slopes {
    pub fn new(
        bins: &Bins,
        ensembles: &[&Ensemble],
        plans: &[EnsemblePlan],
        head: &Head,
        instructions: Instructions,
    ) -> Result<Self> {
        let registers = head.inputs as usize + head.steps.len();
        let whole = Head { outputs: (0..registers as u32).collect(), ..head.clone() };
        let scorer = Scorer::new(bins, ensembles, &whole, instructions)?;
        let inputs: Vec<f64> = plans.iter().flat_map(|plan| plan.base.iter().copied()).collect();
        let mut bases = vec![0.0; registers];
        whole.apply(&inputs, 0..registers, &mut bases)?;
        Ok(Self { head: head.clone(), scorer, bases, shapes: shapes(plans, head) })
    }

    pub fn outputs(&self) -> usize {
        self.head.outputs.len()
    }

    pub fn are_linear(&self) -> Vec<bool> {
        self.head.outputs.iter().map(|&it| self.shapes[it as usize] != Shape::Curved).collect()
    }

    /// What each input of the head counts for in each of `rows`. Also writes their bases.
    pub fn of(
        &self,
        matrix: Matrix,
        rows: Range<usize>,
        weights: &[f64],
        base: &mut [f64],
    ) -> Result<Vec<f64>> {
        let (count, inputs) = (rows.len(), self.head.inputs as usize);
        let mut slopes = vec![0.0; self.bases.len() * count];
        let mut is_curved = false;
        base.fill(0.0);
        let by_output = weights.chunks(weights.len() / self.outputs().max(1));
        for (&output, weights) in self.head.outputs.iter().zip(by_output) {
            let output = output as usize;
            for (at, row) in rows.clone().enumerate() {
                let weight = weights[row.min(weights.len() - 1)];
                slopes[output * count + at] += weight;
                base[at] += weight * self.bases[output];
                is_curved |= weight != 0.0 && self.shapes[output] == Shape::Curved;
            }
        }
        let values = self.registers(matrix, rows, is_curved)?;

        for (step, register) in self.head.steps.iter().zip(inputs..self.bases.len()).rev() {
            let (earlier, own) = slopes.split_at_mut(register * count);
            for (at, &slope) in own[..count].iter().enumerate().filter(|(_, it)| **it != 0.0) {
                let ends = |it: u32| (self.bases[it as usize], values[it as usize * count + at]);
                let middle = |it: u32| f64::midpoint(ends(it).0, ends(it).1);
                let mut pass = |to: u32, by: f64| earlier[to as usize * count + at] += slope * by;
                match *step {
                    Step::Weighted { ref terms, .. } => {
                        terms.iter().for_each(|&(term, weight)| pass(term, weight));
                    }
                    Step::Sigmoid(operand) => {
                        let (run, rise) = (ends(operand), ends(register as u32));
                        let chance = middle(register as u32);
                        let is_short = (run.1 - run.0).abs() < SHORTEST_CHORD;
                        let chord = (rise.1 - rise.0) / (run.1 - run.0);
                        pass(operand, if is_short { chance * (1.0 - chance) } else { chord });
                    }
                    Step::Product(one, other) => {
                        pass(one, middle(other));
                        pass(other, middle(one));
                    }
                    // The product's rule, for `top = ratio * bottom`.
                    Step::Ratio(top, bottom) => {
                        pass(top, middle(bottom).recip());
                        pass(bottom, -middle(register as u32) / middle(bottom));
                    }
                }
            }
        }
        slopes.truncate(inputs * count);
        for (slopes, _) in
            slopes.chunks_mut(count).zip(&self.shapes).filter(|(_, it)| **it == Shape::Constant)
        {
            slopes.fill(0.0);
        }
        Ok(slopes)
    }

    /// Every register for each row. A linear head reads only the constant ones, so needs no scores.
    fn registers(&self, matrix: Matrix, rows: Range<usize>, is_curved: bool) -> Result<Vec<f64>> {
        let bases = self.bases.iter().flat_map(|&base| std::iter::repeat_n(base, rows.len()));
        let mut values: Vec<f64> = bases.collect();
        if is_curved {
            let numbers: Vec<u32> = (rows.start as u32..rows.end as u32).collect();
            let input = Input::Binned(matrix, &numbers);
            self.scorer.score(input, 0..self.bases.len(), &mut values, Workers::new(1))?;
        }
        Ok(values)
    }
}

fn shapes(plans: &[EnsemblePlan], head: &Head) -> Vec<Shape> {
    let of_plan = |plan: &EnsemblePlan| {
        let shape = if plan.is_constant() { Shape::Constant } else { Shape::Linear };
        std::iter::repeat_n(shape, plan.width)
    };
    let mut shapes: Vec<Shape> = plans.iter().flat_map(of_plan).collect();
    for step in &head.steps {
        let of = |register: u32| shapes[register as usize];
        let shape = match *step {
            Step::Weighted { ref terms, .. } => {
                terms.iter().map(|&(term, _)| of(term)).max().unwrap_or(Shape::Constant)
            }
            Step::Sigmoid(operand) if of(operand) == Shape::Constant => Shape::Constant,
            Step::Product(one, other) if of(one) == Shape::Constant => of(other),
            Step::Product(one, other) | Step::Ratio(one, other) if of(other) == Shape::Constant => {
                of(one)
            }
            _ => Shape::Curved,
        };
        shapes.push(shape);
    }
    shapes
}
