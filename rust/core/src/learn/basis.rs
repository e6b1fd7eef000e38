//! The shapes that one feature's part of an additive model can take, as tables over its bins.

use crate::bins::{BINS, Edges, MISSING};

pub(super) type Table = [f64; BINS];

/// Of the polynomials that make a curve.
pub(super) const DEGREES: usize = 7;

/// Parts of one family share a prior, learned from how many of them turn out to matter.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Line,
    Curve,
    /// A value for each level, with no columns.
    Levels,
}

pub(super) struct Part {
    pub family: Family,
    /// Each is scaled by the standard deviation of its coefficient's prior.
    pub columns: Vec<Table>,
}

pub(super) fn parts(edges: &Edges, counts: &[u32; BINS]) -> Vec<Part> {
    let values = match edges {
        Edges::Category(_) => return vec![Part { family: Family::Levels, columns: Vec::new() }],
        Edges::Float(edges) => edges.clone(),
        Edges::Integer(edges) => {
            edges.iter().map(|edge| edge.saturating_sub(edges[0]) as f64).collect()
        }
    };
    let mut parts = Vec::new();
    let present =
        Measure::new(std::array::from_fn(|bin| if bin == 0 { 0.0 } else { counts[bin].into() }));
    if counts[usize::from(MISSING)] > 0 {
        let flag = std::array::from_fn(|bin| f64::from(bin == 0));
        let flag = Measure::new(counts.map(f64::from)).standardised(flag);
        parts.extend(flag.map(|flag| Part { family: Family::Line, columns: vec![flag] }));
    }
    let mut below = 0.0;
    let ranks = present.0.map(|share| {
        below += share;
        below - share / 2.0
    });
    let Some(ranks) = present.standardised(ranks) else { return parts };
    let line = present.standardised(representatives(&values)).unwrap_or(ranks);
    // Halfway to the ranks, powers stay tame on a skewed feature and still reach into its tails.
    let axis: Table = std::array::from_fn(|bin| (line[bin] + ranks[bin]) / 2.0);
    let (mut powers, mut curve) = (vec![[1.0; BINS]], Vec::new());
    for degree in 1..=DEGREES {
        let raised = std::array::from_fn(|bin| axis[bin] * powers[degree - 1][bin]);
        let Some(power) = present.standardised(present.without(raised, &powers)) else { break };
        let roughness = (degree.max(2) - 1) as f64;
        curve.push(
            present.without(power, &[line]).map(|value| value / (roughness * roughness.sqrt())),
        );
        powers.push(power);
    }
    let at_mean_if_missing = |mut column: Table| {
        column[usize::from(MISSING)] = 0.0;
        column
    };
    parts.push(Part { family: Family::Line, columns: vec![at_mean_if_missing(line)] });
    if curve.len() > 1 {
        parts.push(Part {
            family: Family::Curve,
            columns: curve.into_iter().map(at_mean_if_missing).collect(),
        });
    }
    parts
}

/// A value for each bin: its upper edge, and for the last bin one more step.
fn representatives(edges: &[f64]) -> Table {
    let last = match edges {
        [.., before, last] => last + (last - before),
        _ => f64::NAN,
    };
    std::array::from_fn(|bin| *edges.get(bin.saturating_sub(1)).unwrap_or(&last))
}

/// Each bin's share of the rows.
struct Measure(Table);

impl Measure {
    fn new(counts: Table) -> Self {
        let total: f64 = counts.iter().sum();
        Self(counts.map(|count| count / total))
    }

    fn dot(&self, one: &Table, other: &Table) -> f64 {
        (0..BINS).map(|bin| self.0[bin] * one[bin] * other[bin]).sum()
    }

    /// What is left of `column` beside orthonormal `others`.
    fn without(&self, mut column: Table, others: &[Table]) -> Table {
        for other in others {
            let overlap = self.dot(&column, other);
            column.iter_mut().zip(other).for_each(|(value, other)| *value -= overlap * other);
        }
        column
    }

    /// With mean 0 and variance 1, unless it is constant or not finite.
    fn standardised(&self, column: Table) -> Option<Table> {
        let centred = self.without(column, &[[1.0; BINS]]);
        let spread = self.dot(&centred, &centred).sqrt();
        (spread.is_finite() && spread > 1e-9).then(|| centred.map(|value| value / spread))
    }
}
