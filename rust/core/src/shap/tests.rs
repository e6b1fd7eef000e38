use super::quadrature::Quadrature;
use super::*;
use crate::bins::{BINS, Column, Kind, Values, row_stride};
use crate::random::Random;
use crate::score::Step;
use crate::tree::tests::{path, random_tree};
use crate::tree::{Node, Rule, Split, Tree};

struct Table {
    bins: Bins,
    bytes: Vec<u8>,
}

impl Table {
    fn new(features: usize, rows: usize, mut bin: impl FnMut() -> u8) -> Self {
        let columns = vec![Column { values: Values::Bins(&[0]), missing: None }; features];
        let kinds = vec![Kind::Category(BINS as u16); features];
        let bins = Bins::fit(&columns, &kinds, 255, Workers::new(1)).unwrap();
        Self { bins, bytes: (0..rows * row_stride(features)).map(|_| bin()).collect() }
    }

    fn random(random: &mut Random, features: usize, rows: usize) -> Self {
        Self::new(features, rows, || if random.below(8) == 0 { 0 } else { random.bits() as u8 })
    }

    fn matrix(&self) -> Matrix<'_> {
        Matrix::new(&self.bins, &self.bytes).unwrap()
    }

    /// By column, then row. Every instruction set and thread count must give the same bits.
    fn explain(
        &self,
        trees: &Ensemble,
        head: &Head,
        weights: &[f64],
        pairs: bool,
    ) -> Vec<Vec<f64>> {
        let players = Vec::from_iter(0..self.bins.features().len() as u16);
        let (question, rows) =
            (Question { weights, players: &players, pairs }, self.matrix().rows());
        let by_family = Instructions::available().enumerate().map(|(number, instructions)| {
            let explainer = Explainer::new(&self.bins, &[trees], head, instructions).unwrap();
            let mut out = vec![f64::NAN; rows * question.columns()];
            explainer.explain(self.matrix(), question, &mut out, Workers::new(number + 1)).unwrap();
            out
        });
        let all: Vec<_> = by_family.collect();
        assert!(all.iter().all(|out| *out == all[0]));
        all[0].chunks(rows).map(<[f64]>::to_vec).collect()
    }
}

/// Some nodes get no rows, as in an honest tree.
fn random_ensemble(
    random: &mut Random,
    sizes: &[usize],
    features: usize,
    width: usize,
) -> Ensemble {
    let tree = |&leaves: &usize| {
        let mut tree = random_tree(random, leaves, (features / 2, features), width);
        tree.nodes.iter_mut().for_each(|node| node.rows = random.below(5).pow(3) as u32);
        tree
    };
    Ensemble::averaging(sizes.iter().map(tree).collect())
}

/// The first output when only the features in the bits of `known` are.
fn worth(tree: &Tree, node: usize, row: &[u8], known: usize) -> f64 {
    let Some(split) = &tree.nodes[node].split else { return tree.value(node)[0] };
    if known >> split.feature & 1 == 1 {
        return worth(tree, split.child(row[usize::from(split.feature)]), row, known);
    }
    let children = [split.left as usize, split.left as usize + 1];
    let [left, right] = children.map(|child| f64::from(tree.nodes[child].rows));
    let share = if left + right == 0.0 { 0.5 } else { left / (left + right) };
    let [left, right] = children.map(|child| worth(tree, child, row, known));
    share * left + (1.0 - share) * right
}

/// By the definition: the Shapley value of one feature, or the interaction index of two.
fn by_definition(game: &[f64], members: usize) -> f64 {
    let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
    let others = game.len().ilog2() - members.count_ones();
    let term = |coalition: usize| {
        let (size, absent) =
            ((coalition & !members).count_ones(), (members & !coalition).count_ones());
        let weight = factorial(size) * factorial(others - size) / factorial(others + 1);
        weight * game[coalition] * (-1f64).powi(absent as i32)
    };
    (0..game.len()).map(term).sum()
}

fn prediction(ensemble: &Ensemble, row: &[u8], output: usize) -> f64 {
    let leaf = |tree: &Tree| tree.value(*path(tree, row).last().unwrap())[output];
    ensemble.trees.iter().map(leaf).sum::<f64>() / ensemble.divisor
}

#[test]
fn a_rule_integrates_every_power_below_twice_its_points() {
    for count in [1, 2, 3, 8, 33, 200] {
        let Quadrature { points, weights } = Quadrature::new(count);
        for power in 0..2 * count as i32 {
            let sum: f64 = points.iter().zip(&weights).map(|(t, w)| w * t.powi(power)).sum();
            assert!((sum * f64::from(power + 1) - 1.0).abs() < 1e-11, "{count} {power}");
        }
    }
}

#[test]
fn values_and_interactions_equal_their_definitions() {
    let random = &mut Random::new(1);
    for features in [1, 2, 3, 4, 5, 7] {
        let ensemble = random_ensemble(random, &[1, 2, 3, 9, 60], features, 1);
        let table = Table::random(random, features, 70);
        let [singles, pairs] =
            [false, true].map(|pairs| table.explain(&ensemble, &Head::identity(1), &[1.0], pairs));
        for row in [0, 1, 63, 64, 69] {
            let bins = table.matrix().row(row as u32);
            let mean =
                |known| ensemble.trees.iter().map(|it| worth(it, 0, bins, known)).sum::<f64>();
            let game: Vec<f64> = (0..1 << features).map(|known| mean(known) / 5.0).collect();
            let mut expected = vec![game[0]];
            expected.extend((0..features).map(|feature| by_definition(&game, 1 << feature)));
            assert!(singles.iter().zip(&expected).all(|(it, e)| (it[row] - e).abs() < 1e-13));
            for low in 0..features {
                for high in low + 1..features {
                    let pair = by_definition(&game, 1 << low | 1 << high);
                    expected[1 + low] -= pair / 2.0;
                    expected[1 + high] -= pair / 2.0;
                    expected.push(pair);
                }
            }
            assert_eq!(pairs.len(), expected.len());
            assert!(pairs.iter().zip(&expected).all(|(it, e)| (it[row] - e).abs() < 1e-13));
        }
    }
}

#[test]
fn a_chain_of_300_features_shares_its_one_leaf_equally() {
    const DEPTH: usize = 300;
    let mut nodes = Vec::new();
    for level in 0..DEPTH {
        let (rule, left) = (Rule::Above { bin: 0, missing: false }, 2 * level as u32 + 1);
        let split = Some(Split { feature: level as u16, rule, left, gain: 0.0 });
        nodes.extend([Node { rows: 99, split }, Node { rows: 1, split: None }]);
    }
    nodes.push(Node { rows: 99, split: None });
    let values = (0..nodes.len()).map(|node| f64::from(node == 2 * DEPTH)).collect();
    let ensemble = Ensemble::averaging(vec![Tree { nodes, values }]);
    let found = Table::new(DEPTH, 1, || 1).explain(&ensemble, &Head::identity(1), &[1.0], false);
    let base = 0.99f64.powi(DEPTH as i32);
    assert!((found[0][0] - base).abs() < 1e-13);
    assert!(found[1..].iter().all(|it| (it[0] - (1.0 - base) / DEPTH as f64).abs() < 1e-14));
}

#[test]
fn every_step_keeps_the_sum_under_weights_that_differ_by_row() {
    const ROWS: usize = 2 * BLOCK + 5;
    let random = &mut Random::new(2);
    let ensemble = random_ensemble(random, &[2, 30, 200], 20, 3);
    let table = Table::random(random, 20, ROWS);
    let shifted = Step::Weighted { bias: 2.0, terms: vec![(1, 1.0), (2, -0.5)] };
    let steps = vec![Step::Sigmoid(0), shifted, Step::Product(3, 2), Step::Ratio(5, 4)];
    let head = Head { inputs: 3, steps, outputs: vec![4, 6] };
    let weights: Vec<f64> = (0..2 * ROWS).map(|_| random.below(3) as f64 - 1.0).collect();
    let found = table.explain(&ensemble, &head, &weights, false);
    for row in 0..ROWS {
        let [a, b, c] =
            [0, 1, 2].map(|it| prediction(&ensemble, table.matrix().row(row as u32), it));
        let bottom = 2.0 + b - c / 2.0;
        let expected =
            weights[row] * bottom + weights[ROWS + row] * c / (1.0 + (-a).exp()) / bottom;
        assert!((found.iter().map(|it| it[row]).sum::<f64>() - expected).abs() < 1e-10);
    }
    let explainer = Explainer::new(&table.bins, &[&ensemble], &head, Instructions::best());
    assert_eq!(explainer.unwrap().are_exact(), [true, false]);
}

#[test]
fn recounting_gives_each_node_the_rows_that_pass_it() {
    let random = &mut Random::new(3);
    let (ensemble, table) =
        (random_ensemble(random, &[1, 40], 6, 1), Table::random(random, 6, 300));
    let rows: Vec<u32> = (0..300).step_by(2).collect();
    let found = recounted(&ensemble, table.matrix(), &rows, Workers::new(2)).unwrap();
    for tree in &found.trees {
        let visits: Vec<_> =
            rows.iter().flat_map(|&row| path(tree, table.matrix().row(row))).collect();
        for (at, node) in tree.nodes.iter().enumerate() {
            assert_eq!(node.rows as usize, visits.iter().filter(|&&it| it == at).count());
        }
    }
}
