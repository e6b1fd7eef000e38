//! The variance of a causal forest's effects, from its little bags (Athey, Tibshirani and Wager).
//!
//! Trees come in pairs that share half of the rows. The spread between pairs, less what the spread
//! within them explains, is the spread that another sample would bring.

use super::head::Register;
use super::sums::CompiledEnsemble;
use crate::bins::{BLOCK, Block};

/// Writes a variance for each treated arm. The ensemble has each arm's weight and weighted outcome.
pub(super) fn little_bags(
    forest: &CompiledEnsemble,
    blocks: &[Block],
    rows: usize,
    out: &mut [Register],
) {
    let (width, pairs) = (forest.width(), forest.trees() / 2);
    let [mut whole, mut tree] = [(); 2].map(|()| vec![[0.0; BLOCK]; width]);
    forest.add(0..forest.trees(), blocks, rows, 0, &mut whole);
    // From here on: each arm's inverse mean weight, and its mean outcome.
    for [weights, sums] in whole.as_chunks_mut().0 {
        for (weight, sum) in weights.iter_mut().zip(sums).take(rows) {
            (*weight, *sum) = (forest.trees() as f64 / *weight, *sum / *weight);
        }
    }
    let [mut first, mut between, mut within] = [(); 3].map(|()| vec![[0.0; BLOCK]; out.len()]);
    for number in 0..2 * pairs {
        tree.iter_mut().for_each(|sums| sums[..rows].fill(0.0));
        forest.add(number..number + 1, blocks, rows, 0, &mut tree);
        let residual = |arm: usize, row: usize| {
            (tree[2 * arm + 1][row] - whole[2 * arm + 1][row] * tree[2 * arm][row])
                * whole[2 * arm][row]
        };
        for treated in 0..out.len() {
            for row in 0..rows.min(BLOCK) {
                let own = residual(treated + 1, row) - residual(0, row);
                if number % 2 == 0 {
                    first[treated][row] = own;
                } else {
                    between[treated][row] += (first[treated][row] + own).powi(2);
                    within[treated][row] += (first[treated][row] - own).powi(2);
                }
            }
        }
    }
    for ((out, between), within) in out.iter_mut().zip(&between).zip(&within) {
        for row in 0..rows {
            let [between, noise] = [between[row], within[row]].map(|sum| sum / 4.0 / pairs as f64);
            out[row] =
                positive_mean(between - noise, between.max(noise) * (2.0 / pairs as f64).sqrt());
        }
    }
}

/// The posterior mean of a positive quantity, estimated with a normal error of size `error`.
fn positive_mean(estimate: f64, error: f64) -> f64 {
    if error == 0.0 {
        return 0.0;
    }
    let z = (estimate / error).max(-30.0);
    let density = libm::exp(-z * z / 2.0) / std::f64::consts::TAU.sqrt();
    error * (z + density / (libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0))
}
