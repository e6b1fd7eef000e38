//! Which features a node may split on.

use super::Shape;
use crate::random::Random;

/// The features that a path from the root has not yet turned down.
///
/// Dealing from it, instead of drawing afresh, lets every path meet the few features that matter
/// within a few levels.
#[derive(Clone, Default)]
pub(super) struct Deck(Vec<u16>);

impl Deck {
    /// Fills `hand` with different features, in order.
    pub fn deal(
        &mut self,
        shape: &Shape,
        features: usize,
        random: &mut Random,
        hand: &mut Vec<u16>,
    ) {
        let is_single = random.unit() < shape.single_feature_chance;
        let count = if is_single { 1 } else { shape.features_per_split.min(features) };
        hand.clear();
        if self.0.len() < count {
            hand.append(&mut self.0);
            hand.sort_unstable();
            self.0.extend(
                (0..features as u16).filter(|feature| hand.binary_search(feature).is_err()),
            );
        }
        while hand.len() < count {
            hand.push(self.0.swap_remove(random.below(self.0.len())));
        }
        if shape.draws_afresh {
            self.0.extend(&*hand);
        }
        // Neighbours share cache lines, and a tie between features then needs no luck.
        hand.sort_unstable();
    }

    /// A feature that won a split may have more to give.
    pub fn put_back(&mut self, feature: u16) {
        if !self.0.contains(&feature) {
            self.0.push(feature);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn features_met_in_three_hands(draws_afresh: bool, seed: u64) -> usize {
        let shape = Shape { features_per_split: 4, draws_afresh, ..Shape::UNLIMITED };
        let (mut deck, mut random, mut hand, mut met) =
            (Deck::default(), Random::new(seed), vec![], vec![]);
        for _ in 0..3 {
            deck.deal(&shape, 10, &mut random, &mut hand);
            assert!(hand.len() == 4 && hand.is_sorted_by(|a, b| a < b));
            met.extend(&hand);
        }
        (0..10u16).filter(|feature| met.contains(feature)).count()
    }

    #[test]
    fn a_deck_shows_every_feature_before_it_repeats_and_fresh_draws_are_independent() {
        assert!((0..100).all(|seed| features_met_in_three_hands(false, seed) == 10));
        let met: usize = (0..2000).map(|seed| features_met_in_three_hands(true, seed)).sum();
        assert!((met as f64 / 2000.0 - 10.0 * (1.0 - 0.6f64.powi(3))).abs() < 0.1);
    }
}
