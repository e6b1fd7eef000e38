use super::*;
use crate::bins::{Bins, Column, Kind, Values, row_stride};
use crate::tree::tests::path;

struct Table {
    bins: Bins,
    bytes: Vec<u8>,
    arms: Vec<u8>,
    outcomes: Vec<f64>,
}

impl Table {
    /// The last feature is a category if `levels` is not empty.
    fn new(numbers: &[Vec<f64>], levels: &[u8], arms: Vec<u8>, outcomes: Vec<f64>) -> Self {
        let mut values: Vec<_> =
            numbers.iter().map(|values| (Values::F64(values), Kind::Number)).collect();
        values.extend((!levels.is_empty()).then_some((Values::Bins(levels), Kind::Category(20))));
        let (columns, kinds): (Vec<_>, Vec<_>) = values
            .into_iter()
            .map(|(values, kind)| (Column { values, missing: None }, kind))
            .unzip();
        let bins = Bins::fit(&columns, &kinds, 255, Workers::new(1)).unwrap();
        let mut bytes = vec![0; arms.len() * row_stride(columns.len())];
        bins.write_rows(&columns, &mut bytes, Workers::new(1)).unwrap();
        Self { bins, bytes, arms, outcomes }
    }

    fn simulated(features: usize, is_binary: bool) -> Self {
        const ROWS: usize = 3000;
        let random = &mut Random::new(1);
        let mut number = || if random.below(10) == 0 { f64::NAN } else { random.unit() };
        let numbers: Vec<Vec<f64>> =
            (1..features).map(|_| (0..ROWS).map(|_| number()).collect()).collect();
        let levels: Vec<u8> = (0..ROWS).map(|_| random.below(20) as u8).collect();
        let arms: Vec<u8> = (0..ROWS).map(|_| random.below(3) as u8).collect();
        let outcome = |row: usize| {
            let responds = (numbers[0][row] > 0.5) ^ levels[row].is_multiple_of(3);
            let outcome = random.unit() + 0.2 * f64::from(arms[row] * u8::from(responds));
            if is_binary { f64::from(outcome > 0.7) } else { outcome }
        };
        let outcomes = (0..ROWS).map(outcome).collect();
        Self::new(&numbers, &levels, arms, outcomes)
    }

    fn matrix(&self) -> Matrix<'_> {
        Matrix::new(&self.bins, &self.bytes).unwrap()
    }

    fn trial<'a>(&'a self, weights: Option<&'a [f64]>) -> Trial<'a> {
        let arm_count = usize::from(*self.arms.iter().max().unwrap()) + 1;
        Trial { arms: &self.arms, arm_count, outcomes: &self.outcomes, weights, clusters: None }
    }

    fn fit(&self, forest: Forest, weights: Option<&[f64]>, threads: usize) -> Ensemble {
        forest.fit(self.matrix(), &self.trial(weights), Workers::new(threads)).unwrap()
    }
}

fn one_tree(method: Method) -> Forest {
    let shape = Shape { max_depth: 6, min_leaf_rows: 20, ..Shape::UNLIMITED };
    let (sampling, instructions) = (Sampling::Subsample(1.0), Instructions::best());
    Forest { method, shape, sampling, trees: 1, seed: 0, instructions }
}

fn divergence(measure: Measure, normalise: bool) -> Method {
    Method::Divergence { measure, min_arm_rows: 5, control_weight: 0.5, normalise }
}

fn cts(n_reg: f64) -> Method {
    Method::Cts { min_split: 5, n_reg, maximise: true }
}

fn methods() -> [Method; 5] {
    let [kl, chi, euclid] =
        [Measure::Kl, Measure::ChiSquare, Measure::Euclidean].map(|m| divergence(m, true));
    [kl, chi, euclid, cts(3.0), Method::Significance { min_arm_rows: 5 }]
}

#[test]
fn a_worked_split_has_the_gains_of_the_published_formulas() {
    let cells = [(0.0, 1, 18, 30), (0.0, 0, 4, 20), (1.0, 1, 6, 20), (1.0, 0, 12, 30)];
    let rows = cells.iter().flat_map(|&(side, arm, events, rows)| {
        (0..rows).map(move |row| (side, arm, f64::from(row < events)))
    });
    let (sides, arms, outcomes): (Vec<f64>, _, _) = rows.collect();
    let table = Table::new(&[sides], &[], arms, outcomes);
    let gain =
        |method| Some(table.fit(one_tree(method), None, 1).trees[0].nodes[0].split.as_ref()?.gain);
    let close =
        |found: f64, expected: f64| assert!((found - expected).abs() < 1e-6, "{found} {expected}");
    for (measure, plain, normaliser) in [
        (Measure::Kl, 0.161724, 1.581210),
        (Measure::Euclidean, 0.094724, 1.018491),
        (Measure::ChiSquare, 0.290890, 1.058314),
    ] {
        let [found, normalised] =
            [false, true].map(|normalise| gain(divergence(measure, normalise)).unwrap());
        close(found, plain);
        close(found / normalised, normaliser);
    }
    close(100.0 * gain(Method::Significance { min_arm_rows: 1 }).unwrap(), 6.605505);
    close(gain(cts(0.0)).unwrap(), 0.02);
    assert_eq!(gain(cts(10.0)), None);
}

#[test]
fn threads_and_instructions_leave_every_bit_alone() {
    let table = Table::simulated(8, true);
    let samplings =
        [Sampling::Bootstrap(0.8), Sampling::Honest { share: 0.9, estimating: 0.5, paired: false }];
    for (method, &sampling) in methods().into_iter().zip(samplings.iter().cycle()) {
        let mut forest = Forest { sampling, trees: 4, ..one_tree(method) };
        forest.shape.features_per_split = 3;
        let expected = table.fit(forest, None, 1);
        assert_ne!(expected.trees[0], expected.trees[1]);
        for instructions in Instructions::available() {
            assert_eq!(table.fit(Forest { instructions, ..forest }, None, 3), expected);
        }
    }
}

#[test]
fn bare_counts_and_bare_sums_grow_the_trees_of_weighted_sums() {
    for (is_binary, methods) in [(true, &methods()[..]), (false, &methods()[2..])] {
        let table = Table::simulated(8, is_binary);
        let ones = vec![1.0; table.arms.len()];
        for &method in methods {
            let plain = table.fit(one_tree(method), Some(&ones), 1);
            assert!(plain.trees[0].nodes.len() > 20);
            assert_eq!(table.fit(one_tree(method), None, 1), plain);
        }
    }
}

#[test]
fn every_node_holds_the_rows_that_a_plain_walk_sends_there() {
    for features in [2, 7, 13, 40] {
        let table = Table::simulated(features, false);
        let weights: Vec<f64> = (0..table.arms.len()).map(|row| (row % 5) as f64 / 2.0).collect();
        let tree =
            &table.fit(one_tree(divergence(Measure::Euclidean, true)), Some(&weights), 1).trees[0];
        let mut plain = vec![[Moments::default(); 3]; tree.nodes.len()];
        for (row, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            for node in path(tree, table.matrix().row(row as u32)) {
                let arm = &mut plain[node][usize::from(table.arms[row])];
                *arm = *arm
                    + Moments { rows: 1.0, weight, sum: weight * table.outcomes[row], square: 0.0 };
            }
        }
        let tallied = validate(tree, table.matrix(), &table.trial(Some(&weights))).unwrap();
        for (node, arms) in plain.iter().enumerate() {
            assert_eq!(f64::from(tree.nodes[node].rows), arms.iter().map(|arm| arm.rows).sum());
            for (at, arm) in arms.iter().enumerate() {
                assert!((tallied[node][at].sum - arm.sum).abs() < 1e-9);
                let kept = tree.value(node)[0] + if at > 0 { tree.value(node)[at] } else { 0.0 };
                assert!(arm.rows < 5.0 || (kept - arm.mean()).abs() < 1e-9);
            }
        }
    }
}
