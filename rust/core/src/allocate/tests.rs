use super::hull::climb_with;
use super::*;
use crate::random::Random;
use crate::simd::Instructions;

const ARMS: usize = 4;
const UNITS: Units = Units { per_coin: 1e9 };

struct Case {
    scores: Vec<f64>,
    costs: Vec<Vec<f64>>,
}

impl Case {
    /// With few `levels`, slopes and costs tie often.
    fn new(rows: usize, levels: usize, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let mut draw = |count| -> Vec<f64> {
            (0..count).map(|_| random.below(levels) as f64 / levels as f64).collect()
        };
        let costs = (0..ARMS).map(|arm| if arm == 0 { vec![0.0] } else { draw(rows) }).collect();
        Self { costs, scores: draw(rows * ARMS) }
    }

    fn market(&self) -> Market<'_> {
        let fixed = self.costs.iter().map(Vec::as_slice).collect();
        let scores = self.scores.chunks(self.scores.len() / ARMS).collect();
        Market::new(scores, &[2.0], fixed, vec![&[0.0], &[0.25], &[0.0], &[0.0]]).unwrap()
    }
}

#[test]
fn decimal_amounts_are_exact_and_others_round_up() {
    assert!((0..100_000).all(|cents| UNITS.of(cents as f64 / 100.0) == cents * 10_000_000));
    assert_eq!([1.0 / 3.0, 1e-30, 1e300].map(|x| UNITS.of(x)), [333_333_334, 1, 1 << 62]);
}

#[test]
fn each_rung_is_the_best_arm_at_its_own_price_of_money() {
    for (instructions, levels) in Instructions::available().flat_map(|i| [(i, 4), (i, 1000)]) {
        let case = Case::new(300, levels, 1);
        let market = case.market();
        climb_with(instructions, &market, 0.0, |start, count, rungs| {
            for (i, price) in (0..count).flat_map(|i| [0.0, 0.3, 1.1, 7.0].map(|p| (i, p))) {
                let net =
                    |arm| market.profit(arm, start + i) - price * market.spend(arm, start + i);
                let rung = rungs.iter().rfind(|rung| rung.slope[i] > price).unwrap();
                assert_eq!(rung.spend[i], market.spend(rung.arm[i] as usize, start + i));
                assert!((0..ARMS).all(|arm| net(arm) <= net(rung.arm[i] as usize) + 1e-12));
            }
        });
    }
}

#[test]
fn a_budget_is_used_up_to_one_row_with_steps_or_buckets() {
    for (levels, most_steps) in [(3, 0), (3, 1 << 20), (1 << 30, 0), (1 << 30, 1 << 20)] {
        let case = Case::new(5000, levels, 2);
        let mut survey = Survey::keeping(UNITS, true, most_steps);
        survey.add(&case.market());
        for spare in [0.0, 0.4, 17.0, 333.3].map(|coins| UNITS.of(coins)) {
            let mut dealer = Dealer::new(UNITS, survey.cutoff(spare), 0.0, 0);
            dealer.deal(&case.market());
            let unspent = (survey.least + u128::from(spare)).checked_sub(dealer.spent).unwrap();
            assert!(unspent <= survey.widest.into());
        }
    }
}

#[test]
fn exploration_keeps_each_chance_and_all_but_fixes_the_cost() {
    let (case, draws, share) = (Case::new(12, 5, 3), 40_000, 0.3);
    let market = case.market();
    let mut survey = Survey::new(UNITS, true);
    survey.add(&market);
    let mut plain = Dealer::new(UNITS, Cutoff::NONE, 0.0, 0);
    let planned = plain.deal(&market).arms;
    let expected = (1.0 - share) * plain.spent as f64 + share * survey.every_arm as f64 / 4.0;
    let mut counts = [[0.0; ARMS]; 12];
    for seed in 0..draws {
        let mut dealer = Dealer::new(UNITS, Cutoff::NONE, share, seed);
        for (row, &arm) in dealer.deal(&market).arms.iter().enumerate() {
            counts[row][usize::from(arm)] += 1.0 / draws as f64;
        }
        assert!((dealer.spent as f64 - expected).abs() <= survey.widest as f64);
    }
    for (counts, planned) in counts.iter().zip(planned) {
        for (arm, seen) in counts.iter().enumerate() {
            let chance = share / 4.0 + if arm == usize::from(planned) { 1.0 - share } else { 0.0 };
            assert!((seen - chance).abs() < 4.0 * (chance * (1.0 - chance) / draws as f64).sqrt());
        }
    }
}
