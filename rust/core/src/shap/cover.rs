//! The rows behind each node, which stand in for a feature that is not known.

use crate::bins::Matrix;
use crate::error::{Result, require};
use crate::tree::{Ensemble, Tree};
use crate::workers::Workers;

/// The ensemble with each node's rows counted afresh among `rows`. It predicts what it did.
pub fn recounted(
    ensemble: &Ensemble,
    matrix: Matrix,
    rows: &[u32],
    workers: Workers,
) -> Result<Ensemble> {
    ensemble.check_features(matrix.features.len())?;
    require(rows.iter().all(|&row| (row as usize) < matrix.rows()), "there is no such row")?;
    let column = |feature| rows.iter().map(|&row| matrix.row(row)[feature]).collect();
    let columns: Vec<Vec<u8>> = (0..matrix.features.len()).map(column).collect();
    let count = |tree: &Tree| counted(tree, &columns, rows.len());
    Ok(Ensemble { trees: workers.map(ensemble.trees.iter(), count)?, divisor: ensemble.divisor })
}

fn counted(tree: &Tree, columns: &[Vec<u8>], rows: usize) -> Tree {
    let (mut copy, mut order) = (tree.clone(), Vec::from_iter(0..rows as u32));
    let mut spans = vec![0..rows; tree.nodes.len()];
    for (node, split) in tree.splits() {
        let (span, bins) = (spans[node].clone(), &columns[usize::from(split.feature)]);
        let mut middle = span.start;
        for at in span.clone() {
            let goes_left = !split.rule.sends_right(bins[order[at] as usize]);
            order.swap(middle, at);
            middle += usize::from(goes_left);
        }
        spans[split.left as usize] = span.start..middle;
        spans[split.left as usize + 1] = middle..span.end;
    }
    copy.nodes.iter_mut().zip(spans).for_each(|(node, span)| node.rows = span.len() as u32);
    copy
}
