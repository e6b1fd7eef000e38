//! The users, or the items, dealt into strata that threads can change independently.

use std::cmp::Reverse;

use super::chunk::{CHUNK, Chunk, numbers, update};
use super::loss::Norm;
use super::score::Side;
use crate::random::Random;
use crate::simd::prefetch;

/// Smaller numbers become 0, since arithmetic on their products would be subnormal and slow.
const NEGLIGIBLE: f32 = 1e-15;

/// A row's step size, then the penalties on its vector and on its bias at each of its events.
/// A row whose step size is 0 stays at zero.
pub type Pace = [f32; 3];

#[derive(Clone, Copy)]
pub struct Paces<'a> {
    pub base: &'a [Pace],
    /// Empty unless the rows have a second vector for uniform exposure.
    pub gap: &'a [Pace],
}

#[derive(Clone, Copy)]
pub struct Row {
    pub bias: f32,
    rate: f32,
    penalty: f32,
    bias_penalty: f32,
}

/// A vector and a bias for each slot. Methods take the `width` of a vector in chunks, so that a
/// caller can make it a constant.
pub struct Part {
    vectors: Vec<Chunk>,
    pub rows: Vec<Row>,
}

impl Part {
    fn zeros(paces: &[Pace], ids: &[u32], width: usize) -> Self {
        let paces = ids.iter().filter_map(|&id| paces.get(id as usize));
        let rows: Vec<_> = paces
            .map(|&[rate, penalty, bias_penalty]| Row { bias: 0.0, rate, penalty, bias_penalty })
            .collect();
        Self { vectors: vec![Chunk::default(); rows.len() * width], rows }
    }

    #[inline(always)]
    pub fn vector(&self, slot: usize, width: usize) -> &[Chunk] {
        &self.vectors[slot * width..][..width]
    }

    #[inline(always)]
    pub fn vector_mut(&mut self, slot: usize, width: usize) -> &mut [Chunk] {
        &mut self.vectors[slot * width..][..width]
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: usize, width: usize) {
        prefetch(&self.rows, slot);
        (0..width).for_each(|chunk| prefetch(&self.vectors, slot * width + chunk));
    }

    /// One step against the gradient, `slope * along` for the vector and `bias_slope` for the
    /// bias, and one towards zero for the penalty.
    #[inline(always)]
    pub fn descend(
        &mut self,
        slot: usize,
        along: &[Chunk],
        [slope, bias_slope]: [f32; 2],
        decay: f32,
        norm: Norm,
    ) {
        let row = &mut self.rows[slot];
        let rate = row.rate * decay;
        row.bias = norm.shrink(row.bias - rate * bias_slope, rate * row.bias_penalty);
        let (step, pull) = (rate * slope, rate * row.penalty);
        let vector = self.vector_mut(slot, along.len());
        match norm {
            Norm::L1 => update(vector, along, |own, by| Norm::L1.shrink(own - step * by, pull)),
            Norm::L2 => update(vector, along, |own, by| Norm::L2.shrink(own - step * by, pull)),
        }
    }

    /// How far the penalty moves this slot's vector in one step.
    #[inline(always)]
    pub fn pull(&self, slot: usize, decay: f32) -> f32 {
        self.rows[slot].rate * decay * self.rows[slot].penalty
    }
}

pub struct Stratum {
    /// Which user or item is in each slot.
    pub ids: Vec<u32>,
    pub base: Part,
    /// What uniform exposure adds to `base`. Tying the two is then a penalty on this part alone.
    pub gap: Part,
}

impl Stratum {
    #[inline(always)]
    pub fn has_gap(&self) -> bool {
        !self.gap.rows.is_empty()
    }

    /// Copies a slot's vector, with or without its gap, and returns its bias.
    #[inline(always)]
    pub fn read(&self, slot: usize, with_gap: bool, vector: &mut [Chunk]) -> f32 {
        let width = vector.len();
        update(vector, self.base.vector(slot, width), |_, base| base);
        if !(with_gap && self.has_gap()) {
            return self.base.rows[slot].bias;
        }
        update(vector, self.gap.vector(slot, width), |base, gap| base + gap);
        self.base.rows[slot].bias + self.gap.rows[slot].bias
    }
}

pub struct Table {
    pub strata: Vec<Stratum>,
    /// Each id's stratum and slot.
    pub places: Vec<(u32, u32)>,
    factors: usize,
}

impl Table {
    /// Deals the ids like cards, from the busiest down, so that strata get similar work.
    pub fn new(paces: Paces, events: &[u32], strata: usize, factors: usize) -> Self {
        let mut counts = vec![0usize; paces.base.len()];
        events.iter().for_each(|&id| counts[id as usize] += 1);
        let mut ranked: Vec<u32> = (0..counts.len() as u32).collect();
        ranked.sort_by_key(|&id| Reverse(counts[id as usize]));
        let mut places = vec![(0, 0); ranked.len()];
        for (rank, &id) in ranked.iter().enumerate() {
            places[id as usize] = ((rank % strata) as u32, (rank / strata) as u32);
        }
        let stratum = |first| {
            let ids: Vec<u32> = ranked.iter().skip(first).step_by(strata).copied().collect();
            let part = |paces| Part::zeros(paces, &ids, factors.div_ceil(CHUNK));
            Stratum { base: part(paces.base), gap: part(paces.gap), ids }
        };
        Self { strata: (0..strata).map(stratum).collect(), places, factors }
    }

    pub fn width(&self) -> usize {
        self.factors.div_ceil(CHUNK)
    }

    /// Gives each row that learns a random vector of about this length.
    pub fn scatter(&mut self, length: f64, mut random: Random) {
        let (reach, width) = (length * (3.0 / self.factors as f64).sqrt(), self.width());
        for part in self.strata.iter_mut().map(|stratum| &mut stratum.base) {
            for slot in (0..part.rows.len()).filter(|&slot| part.rows[slot].rate > 0.0) {
                let chunks = part.vectors[slot * width..][..width].iter_mut();
                for number in chunks.flat_map(|chunk| &mut chunk.0).take(self.factors) {
                    *number = ((2.0 * random.unit() - 1.0) * reach) as f32;
                }
            }
        }
    }

    /// Takes the mean out of the biases and returns it. Adding it to the intercept changes no
    /// score and lowers the penalty, a move that small steps would take very long to make.
    pub fn centre(&mut self) -> f64 {
        let rows = self.strata.iter_mut().flat_map(|stratum| &mut stratum.base.rows);
        let mut learning: Vec<_> = rows.filter(|row| row.rate > 0.0).collect();
        let total: f64 = learning.iter().map(|row| f64::from(row.bias)).sum();
        let mean = total / learning.len().max(1) as f64;
        learning.iter_mut().for_each(|row| row.bias -= mean as f32);
        mean
    }

    pub fn drop_negligible(&mut self) {
        for chunk in self.strata.iter_mut().flat_map(|stratum| &mut stratum.base.vectors) {
            chunk.0 = chunk.0.map(|number| if number.abs() < NEGLIGIBLE { 0.0 } else { number });
        }
    }

    pub fn side(&self, with_gaps: bool) -> Side<Vec<f32>> {
        let mut vectors = Vec::with_capacity(self.places.len() * self.factors);
        let mut vector = vec![Chunk::default(); self.width()];
        let biases = self.places.iter().map(|&(stratum, slot)| {
            let bias = self.strata[stratum as usize].read(slot as usize, with_gaps, &mut vector);
            vectors.extend(numbers(&vector).take(self.factors));
            bias
        });
        Side { biases: biases.collect(), vectors }
    }
}
