use super::sums::FEWEST_VECTOR_ROWS;
use super::*;
use crate::bins::{BINS, Kind, Values};
use crate::random::Random;
use crate::tree::Tree;
use crate::tree::tests::{path, random_tree};

/// Columns of ready bins let the trees be tested apart from binning.
fn columns(bytes: &[Vec<u8>], rows: usize) -> Vec<Column<'_>> {
    bytes.iter().map(|bins| Column { values: Values::Bins(&bins[..rows]), missing: None }).collect()
}

fn random_bins(random: &mut Random, features: usize, rows: usize) -> (Bins, Vec<Vec<u8>>) {
    let mut bin = || if random.below(8) == 0 { 0 } else { random.below(BINS) as u8 };
    let bytes: Vec<Vec<u8>> = (0..features).map(|_| (0..rows).map(|_| bin()).collect()).collect();
    let kinds = vec![Kind::Category(BINS as u16); features];
    (Bins::fit(&columns(&bytes, 1), &kinds, 255, Workers::new(1)).unwrap(), bytes)
}

#[test]
fn every_instruction_set_gives_the_bits_of_a_plain_walk() {
    const ROWS: usize = TASK + BLOCK + 37;
    let random = &mut Random::new(1);
    for (sizes, features) in [
        (&[1, 2, 17, 33, 100, 129, 255, 256, 40][..], (30, 30)),
        (&[256, 257, 3, 2000, 64, 65, 200, 128], (3, 6)),
        (&[256, 200, 90, 8], (150, 300)),
        (&[5000, 40, 4000, 300, 7], (20, 30)),
    ] {
        let (bins, bytes) = random_bins(random, features.1, ROWS);
        let trees = sizes.iter().map(|&leaves| random_tree(random, leaves, features, 3));
        let ensemble = Ensemble::averaging(trees.collect());
        let plain = |output: usize, row: usize| {
            let bins: Vec<u8> = bytes.iter().map(|column| column[row]).collect();
            let leaf = |tree: &Tree| tree.value(*path(tree, &bins).last().unwrap())[output];
            ensemble.trees.iter().map(leaf).sum::<f64>() / ensemble.divisor
        };
        let expected =
            [1, 2].map(|output| (0..ROWS).map(|row| plain(output, row)).collect::<Vec<_>>());
        for instructions in Instructions::available() {
            let scorer =
                Scorer::new(&bins, &[&ensemble], &Head::identity(3), instructions).unwrap();
            let selection = scorer.select(1..3).unwrap();
            for row in 0..100 {
                let bins: Vec<u8> = bytes.iter().map(|column| column[row]).collect();
                let found = scorer.score_one(&bins, &selection).unwrap();
                assert!(found.eq([expected[0][row], expected[1][row]]), "row {row} alone");
            }
            for (rows, threads) in [(0, 1), (1, 1), (FEWEST_VECTOR_ROWS, 1), (300, 2), (ROWS, 3)] {
                let mut out = vec![f64::NAN; 2 * rows];
                scorer
                    .score(
                        Input::Values(&columns(&bytes, rows)),
                        1..3,
                        &mut out,
                        Workers::new(threads),
                    )
                    .unwrap();
                assert!(
                    out == [&expected[0][..rows], &expected[1][..rows]].concat(),
                    "{instructions:?} {rows}"
                );
            }
        }
    }
}

#[test]
fn changed_bytes_are_refused_or_score_without_a_panic() {
    let random = &mut Random::new(2);
    let (bins, bytes) = random_bins(random, 4, 40);
    let sound = Ensemble::averaging(vec![random_tree(random, 12, (2, 4), 1)]).to_bytes().unwrap();
    let (mut scored, mut refused) = (0, 0);
    for _ in 0..5000 {
        let mut changed = sound.clone();
        changed[random.below(sound.len())] = random.bits() as u8;
        let scorer = Ensemble::from_bytes(&changed).and_then(|trees| {
            Scorer::new(&bins, &[&trees], &Head::identity(1), Instructions::best())
        });
        match scorer.and_then(|it| {
            it.score(Input::Values(&columns(&bytes, 40)), 0..1, &mut [0.0; 40], Workers::new(1))
        }) {
            Ok(()) => scored += 1,
            Err(_) => refused += 1,
        }
    }
    assert!(scored > 100 && refused > 100, "{scored} {refused}");
}

#[test]
fn a_head_does_its_arithmetic_on_the_sums_of_several_ensembles() {
    let random = &mut Random::new(3);
    let (bins, bytes) = random_bins(random, 4, 700);
    let [one, two] =
        [1, 2].map(|width| Ensemble::averaging(vec![random_tree(random, 9, (2, 4), width); 2]));
    let weighted = Step::Weighted { bias: 1.0, terms: vec![(3, 2.0), (1, -1.0)] };
    let steps = vec![Step::Sigmoid(0), weighted, Step::Product(4, 2), Step::Ratio(5, 3)];
    let head = Head { inputs: 3, steps, outputs: vec![1, 6] };
    let score = |head: &Head, outputs: Range<usize>| {
        let (scorer, mut out) = (
            Scorer::new(&bins, &[&one, &two], head, Instructions::best()),
            vec![0.0; 700 * outputs.len()],
        );
        scorer?
            .score(Input::Values(&columns(&bytes, 700)), outputs, &mut out, Workers::new(1))
            .map(|()| out)
    };
    let (sums, found) = (score(&Head::identity(3), 0..3).unwrap(), score(&head, 1..2).unwrap());
    for (row, found) in found.iter().enumerate() {
        let rate = 1.0 / (1.0 + (-sums[row]).exp());
        assert!(
            (found - (1.0 + 2.0 * rate - sums[700 + row]) * sums[1400 + row] / rate).abs() < 1e-12
        );
    }
    let mut applied = vec![0.0; 700];
    head.apply(&sums, 1..2, &mut applied).unwrap();
    assert_eq!(applied, found);
    assert!(score(&Head { steps: vec![Step::Sigmoid(3)], ..Head::identity(3) }, 0..1).is_err());
}

#[test]
fn small_parts_that_would_take_much_memory_are_refused() {
    let random = &mut Random::new(4);
    let (bins, _) = random_bins(random, 4, 1);
    let wide = Ensemble::averaging(vec![random_tree(random, 1, (2, 4), 1 << 14); 257]);
    let refusal = Scorer::new(&bins, &[&wide], &Head::identity(1 << 14), Instructions::best());
    assert!(refusal.is_err_and(|error| error.to_string().contains("8 GiB")));
    assert!(Head { outputs: vec![0; MOST_REGISTERS + 1], ..Head::identity(1) }.check().is_err());
    assert!(Ensemble { divisor: f64::INFINITY, ..wide }.check().is_err());
}
