use super::*;
use crate::bins::{Bins, Column, Kind, Values, row_stride};
use crate::random::Random;
use crate::tree::tests::path;

const FEATURES: usize = 5;

struct Table {
    bins: Bins,
    bytes: Vec<u8>,
    counts: Vec<[u32; BINS]>,
    /// Each is uniform on (-1, 1).
    features: Vec<Vec<f64>>,
    noise: Vec<f64>,
}

impl Table {
    fn new(rows: usize) -> Self {
        let (random, workers) = (&mut Random::new(1), Workers::new(1));
        let mut uniform = || (0..rows).map(|_| 2.0 * random.unit() - 1.0).collect::<Vec<_>>();
        let (features, noise): (Vec<_>, _) =
            ((0..FEATURES).map(|_| uniform()).collect(), uniform());
        let columns: Vec<_> = features
            .iter()
            .map(|values| Column { values: Values::F64(values), missing: None })
            .collect();
        let bins = Bins::fit(&columns, &[Kind::Number; FEATURES], 255, workers).unwrap();
        let mut bytes = vec![0; rows * row_stride(FEATURES)];
        bins.write_rows(&columns, &mut bytes, workers).unwrap();
        let counts = Matrix::new(&bins, &bytes).unwrap().count(&vec![0; rows], 1, workers).unwrap();
        Self { bins, bytes, counts: counts.as_chunks().0.to_vec(), features, noise }
    }

    fn matrix(&self) -> Matrix<'_> {
        Matrix::new(&self.bins, &self.bytes).unwrap()
    }

    fn each(&self, value: impl Fn([f64; FEATURES], f64) -> f64) -> Vec<f64> {
        let row = |(row, &noise)| {
            value(std::array::from_fn(|at| *self.features[at].get::<usize>(row).unwrap()), noise)
        };
        self.noise.iter().enumerate().map(row).collect()
    }

    fn learn(&self, task: Task, instructions: Instructions, threads: usize) -> Vec<Ensemble> {
        learn(self.matrix(), &self.counts, &[task], instructions, Workers::new(threads))
            .unwrap()
            .remove(0)
    }

    fn predict(&self, model: &Ensemble) -> Vec<f64> {
        let row = |row| {
            let leaves = model
                .trees
                .iter()
                .map(|tree| tree.values[*path(tree, self.matrix().row(row)).last().unwrap()]);
            leaves.sum::<f64>()
        };
        (0..self.noise.len() as u32).map(row).collect()
    }
}

fn task<'a>(targets: &'a [f64], folds: &'a [u8], loss: Loss, rounds: usize) -> Task<'a> {
    let shape = Shape { max_leaves: Some(7), min_leaf_rows: 10, ..Shape::UNLIMITED };
    let recipe = Recipe {
        loss,
        additive: false,
        rounds,
        learning_rate: 0.5,
        l2: 1.0,
        patience: None,
        shape,
        seed: 0,
    };
    Task {
        targets,
        weights: None,
        folds,
        models: 1,
        extra_feature: None,
        design_effect: 1.0,
        recipe,
    }
}

fn distance(one: &[f64], other: &[f64]) -> f64 {
    (one.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / one.len() as f64).sqrt()
}

#[test]
fn shards_and_instructions_leave_every_bit_alone() {
    let table = Table::new(3 * FEWEST_ROWS_IN_SHARD + 5);
    let events = table.each(|x, noise| f64::from(x[0] * x[1] + x[2] > noise));
    let folds: Vec<u8> = (0..events.len()).map(|row| u8::from(row % 9 > 0)).collect();
    let mut task = task(&events, &folds, Loss::Logistic, 3);
    task.recipe.patience = Some(2);
    let expected = table.learn(task, Instructions::best(), 1);
    assert_eq!(expected[0].trees.len(), 4);
    for (instructions, threads) in Instructions::available().zip([3, 2, 3]) {
        assert_eq!(table.learn(task, instructions, threads), expected);
    }
}

#[test]
fn each_leaf_takes_the_newton_step_of_its_rows_in_plain_floats() {
    let table = Table::new(2000);
    let (targets, weights) =
        (table.each(|x, noise| 50.0 * x[0] * x[1] + noise), table.each(|x, _| 1.0 + x[4]));
    let mean_weight = weights.iter().sum::<f64>() / 2000.0;
    let task = Task { weights: Some(&weights), ..task(&targets, &[1; 2000], Loss::Squared, 4) };
    let trees = table.learn(task, Instructions::best(), 1).remove(0).trees;
    for (round, tree) in trees.iter().enumerate().skip(1) {
        let before = table.predict(&Ensemble { trees: trees[..round].to_vec(), divisor: 1.0 });
        let mut sums = vec![(0, 0.0, 0.0); tree.nodes.len()];
        for (row, weight) in weights.iter().map(|weight| weight / mean_weight).enumerate() {
            for node in path(tree, table.matrix().row(row as u32)) {
                let (rows, gradient, hessian) = sums[node];
                sums[node] =
                    (rows + 1, gradient + weight * (targets[row] - before[row]), hessian + weight);
            }
        }
        assert_eq!(tree.nodes.len(), 13);
        for (node, (rows, gradient, hessian)) in sums.into_iter().enumerate().skip(1) {
            assert_eq!(tree.nodes[node].rows, rows);
            assert!((tree.values[node] - 0.5 * gradient / (hessian + 1.0)).abs() < 1e-4);
        }
    }
}

#[test]
fn the_additive_model_finds_lines_and_curves_and_leaves_noise_out() {
    let table = Table::new(8000);
    let truth = table.each(|x, _| x[0] + (2.5 * x[1]).cos());
    let amounts = table.each(|x, noise| x[0] + (2.5 * x[1]).cos() + noise);
    // The quantile of the logistic distribution turns uniform noise into events of those odds.
    let events = table.each(|x, noise| f64::from(x[0] + (2.5 * x[1]).cos() > 2.0 * noise.atanh()));
    // Least squares on all 41 columns would err by 0.041 and 0.16.
    for (targets, loss, error) in
        [(&amounts, Loss::Squared, 0.032), (&events, Loss::Logistic, 0.125)]
    {
        let mut task = task(targets, &[1; 8000], loss, 0);
        task.recipe.additive = true;
        let found =
            distance(&table.predict(&table.learn(task, Instructions::best(), 1)[0]), &truth);
        assert!(found < error, "{loss:?} {found}");
    }
}

#[test]
fn noise_stops_early_and_a_held_out_fold_is_never_learned_from() {
    let table = Table::new(1500);
    let folds: Vec<u8> = (0..1500).map(|row| (row % 3) as u8).collect();
    let mut task = Task { models: 3, ..task(&table.noise, &folds, Loss::Squared, 40) };
    let memorised = table.predict(&table.learn(task, Instructions::best(), 2)[0]);
    let agreement = |fold: usize| {
        (fold..1500).step_by(3).map(|row| memorised[row] * table.noise[row]).sum::<f64>() / 500.0
    };
    assert!(agreement(0).abs() < 0.03 && agreement(1) > 0.1);
    task.recipe.patience = Some(5);
    assert!(table.learn(task, Instructions::best(), 2).iter().all(|model| model.trees.len() <= 2));
}

#[test]
fn a_weighted_sum_predicts_that_sum_with_fewer_trees() {
    let table = Table::new(1000);
    let targets = table.each(|x, _| x[0] + x[1] * x[2]);
    let [stumps, trees] = [2, 7].map(|leaves| {
        let mut task = task(&targets, &[1; 1000], Loss::Squared, 30);
        task.recipe.shape.max_leaves = Some(leaves);
        table.learn(task, Instructions::best(), 1).remove(0)
    });
    let sum = Ensemble::weighted_sum(&[(&stumps, 2.0), (&trees, -0.5)], &table.counts).unwrap();
    sum.check().unwrap();
    let expected: Vec<f64> = table
        .predict(&stumps)
        .iter()
        .zip(table.predict(&trees))
        .map(|(a, b)| 2.0 * a - 0.5 * b)
        .collect();
    assert!(distance(&table.predict(&sum), &expected) < 1e-12 && sum.trees.len() <= 31 + FEATURES);
}
