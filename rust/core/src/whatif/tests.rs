use super::*;
use crate::bins::BINS;
use crate::random::Random;
use crate::tree::tests::{path, random_tree};

const FEATURES: usize = 7;

fn forest(random: &mut Random, sizes: &[usize]) -> Ensemble {
    let trees = sizes.iter().map(|&leaves| random_tree(random, leaves, (4, FEATURES), 3));
    Ensemble::averaging(trees.collect())
}

#[test]
fn every_option_scores_as_a_plain_walk_of_the_changed_row() {
    const ROWS: usize = 1_500;
    let random = &mut Random::new(1);
    let many: Vec<usize> = (1..=37).collect();
    for sizes in [&[1][..], &[31, 32, 2], &many, &[65, 128], &[256, 9], &[257, 512]] {
        let ensemble = forest(random, sizes);
        let mut bytes = |count: usize| -> Vec<u8> {
            let mut bin = |_| if random.below(8) == 0 { 0 } else { random.below(BINS) as u8 };
            (0..count).map(&mut bin).collect()
        };
        let (bins, shared, own) = (bytes(ROWS * 8), bytes(9), bytes(2 * ROWS * 2));
        let changes = [
            Change { features: &[1], options: 9, bins: &shared, by_row: false },
            Change { features: &[5, 1], options: 2, bins: &own, by_row: true },
        ];
        let mut versions = vec![bins.clone()];
        for change in &changes {
            for option in 0..change.options {
                let mut changed = bins.clone();
                for (row, bins) in changed.chunks_mut(8).enumerate() {
                    for (place, &feature) in change.features.iter().enumerate() {
                        bins[feature] = change.bin(option, row, ROWS, place);
                    }
                }
                versions.push(changed);
            }
        }
        let plain = |output: usize, bins: &[u8]| {
            let leaf = |tree: &Tree| tree.value(*path(tree, bins).last().unwrap())[output];
            ensemble.trees.iter().map(leaf).sum::<f64>() / ensemble.divisor
        };
        let all = versions.concat();
        let expected = [1, 2].map(|it| all.chunks(8).map(|row| plain(it, row)).collect::<Vec<_>>());
        let score = |instructions| {
            let sweeper =
                Sweeper::new(&[&ensemble], FEATURES, &Head::identity(3), 1..3, instructions);
            let mut out = vec![f64::NAN; 2 * versions.len() * ROWS];
            let sweep = Sweep { bins: &bins, stride: 8, changes: &changes };
            sweeper.unwrap().unwrap().score(sweep, &mut out).unwrap();
            out
        };
        let found: Vec<_> = Instructions::available().map(score).collect();
        assert!(found[0].iter().zip(expected.concat()).all(|(it, want)| (it - want).abs() < 1e-14));
        assert!(found.iter().all(|other| *other == found[0]));
    }
}

#[test]
fn larger_trees_are_left_to_the_scorer() {
    let ensemble = forest(&mut Random::new(2), &[3, MOST_LEAVES + 1]);
    let head = Head::identity(3);
    let sweeper = Sweeper::new(&[&ensemble], FEATURES, &head, 0..1, Instructions::best());
    assert!(sweeper.unwrap().is_none());
}

#[test]
fn the_choice_minds_noise_costs_and_distances() {
    // Row 0 has a tie, row 1 a large gain that is within its noise, and row 2 nothing it may do.
    let scores = [[0.0; 3], [2.0, 9.0, 5.0], [2.0, 1.0, 0.0], [3.0, 4.0, 0.5]].concat();
    let variances = [0.25, 25.0, f32::NAN, 0.25, 0.0, 0.0];
    let menus = [
        Menu {
            costs: &[0.0; 2],
            positions: &[0.0, 5.0],
            origins: &[4.0; 3],
            variances: &variances,
        },
        Menu { costs: &[1.5], positions: &[0.0], origins: &[0.0; 3], variances: &[1.0, 1.0, 0.0] },
    ];
    let candidates = Candidates { rows: 3, scores: &scores, menus: &menus };
    let standard = Standard { caution: 2.0, least_gain: 0.0, of_chances: false };
    let expected = Advice {
        rows: vec![0, 0, 1, 1],
        ranks: vec![1, 2, 1, 2],
        options: vec![1, 2, 2, 1],
        gains: vec![2.0, 3.0, 4.0, 1.0],
        noises: vec![0.5, 1.0, 1.0, 0.0],
    };
    assert_eq!(choose(&candidates, standard, 2).unwrap(), expected);
    let bold = choose(&candidates, Standard { caution: 0.0, ..standard }, 1).unwrap();
    assert_eq!((bold.rows, bold.options), (vec![0, 1], vec![1, 0]));
}
