use super::*;
use crate::random::Random;

/// A tree of `leaves` leaves in a random shape. Features from `numbers` on are split as sets.
pub(crate) fn random_tree(
    random: &mut Random,
    leaves: usize,
    (numbers, features): (usize, usize),
    width: usize,
) -> Tree {
    let leaf = || Node { rows: 1, split: None };
    let (mut nodes, mut open) = (vec![leaf()], vec![0]);
    while open.len() < leaves {
        let (node, feature) = (open.swap_remove(random.below(open.len())), random.below(features));
        let rule = if feature < numbers {
            Rule::Above { bin: random.below(BINS) as u8, missing: random.below(2) == 0 }
        } else {
            let last = random.below(BINS) as u8;
            Rule::Among(Box::new((0..=last).filter(|_| random.below(2) == 0).collect()))
        };
        let left = nodes.len();
        nodes[node].split =
            Some(Split { feature: feature as u16, rule, left: left as u32, gain: 1.0 });
        nodes.extend([leaf(), leaf()]);
        open.extend([left, left + 1]);
    }
    Tree { values: (0..nodes.len() * width).map(|_| random.unit() - 0.5).collect(), nodes }
}

/// The plain twin of every faster way down a tree.
pub(crate) fn path(tree: &Tree, bins: &[u8]) -> Vec<usize> {
    let below = |&node: &usize| {
        let split = tree.nodes[node].split.as_ref()?;
        Some(
            split.left as usize
                + usize::from(split.rule.sends_right(bins[usize::from(split.feature)])),
        )
    };
    std::iter::successors(Some(0), below).collect()
}

fn best_worth(tree: &Tree, node: usize) -> f64 {
    let below = |split: &Split| {
        [0, 1].map(|side| best_worth(tree, split.left as usize + side)).iter().sum()
    };
    tree.nodes[node].split.as_ref().map_or(f64::MIN, below).max(tree.values[node])
}

#[test]
fn pruning_keeps_the_leaves_that_are_worth_most() {
    let random = &mut Random::new(1);
    for leaves in 1..60 {
        let tree = random_tree(random, leaves, (2, 3), 1);
        let pruned = tree.pruned(&tree.values).unwrap();
        pruned.check(1).unwrap();
        let kept = pruned.nodes.iter().zip(&pruned.values).filter(|(node, _)| node.split.is_none());
        assert!((kept.map(|(_, worth)| worth).sum::<f64>() - best_worth(&tree, 0)).abs() < 1e-12);
    }
}

#[test]
fn an_ensemble_survives_its_bytes_and_every_cut_is_refused() {
    let random = &mut Random::new(2);
    let ensemble = Ensemble::averaging((0..3).map(|_| random_tree(random, 9, (2, 4), 2)).collect());
    let bytes = ensemble.to_bytes().unwrap();
    assert_eq!(Ensemble::from_bytes(&bytes).unwrap(), ensemble);
    assert!((0..bytes.len()).all(|end| Ensemble::from_bytes(&bytes[..end]).is_err()));
}

#[test]
fn nodes_that_do_not_form_a_tree_are_refused() {
    let sound = random_tree(&mut Random::new(3), 5, (2, 2), 1);
    for left in [0, 2, 3, 8, u32::MAX] {
        let mut tree = sound.clone();
        tree.nodes[0].split.as_mut().unwrap().left = left;
        assert!(Ensemble::averaging(vec![tree]).check().is_err(), "{left}");
    }
    assert!(Ensemble::averaging(vec![sound]).check_features(0).is_err());
}

#[test]
fn merged_forests_average_all_their_trees() {
    let random = &mut Random::new(4);
    let trees: Vec<_> = (0..5).map(|_| random_tree(random, 4, (2, 2), 2)).collect();
    let [few, more] = [&trees[..2], &trees[2..]].map(|part| Ensemble::averaging(part.to_vec()));
    assert_eq!(Ensemble::merged(&[&few, &more]).unwrap(), Ensemble::averaging(trees));
    let wider = Ensemble::averaging(vec![random_tree(random, 4, (2, 2), 3)]);
    let summing = Ensemble { divisor: 1.0, ..more };
    for unfit in [&[&few, &wider][..], &[&few, &summing], &[]] {
        assert!(Ensemble::merged(unfit).is_err());
    }
}
