//! Where one feature's bins begin and end.

use serde::{Deserialize, Serialize};

use super::BINS;
use super::column::{Column, Values, float_key, float_of};
use super::cuts::Ladder;
use super::search::Search;
use crate::error::{Result, require};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Number,
    /// Counts its bins, the missing one included.
    Category(u16),
}

/// A number falls in bin `1 + (edges below it)`, so an edge is the largest value of its bin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edges {
    Float(Vec<f64>),
    /// Kept apart from floats, which cannot tell large integers from their neighbours.
    Integer(Vec<i128>),
    Category(u16),
}

impl Edges {
    pub(super) fn fit(column: &Column, kind: Kind, most_bins: usize) -> Self {
        if let Kind::Category(bins) = kind {
            return Self::Category(bins);
        }
        let mut keys: Vec<i64> = column.present_keys();
        keys.sort_unstable();
        let (edges, values) = (equal_shares(&keys, most_bins).into_iter(), column.values);
        if values.is_float() {
            Self::Float(edges.map(float_of).collect())
        } else {
            Self::Integer(edges.map(|key| i128::from(key) + values.origin()).collect())
        }
    }

    pub fn category_bins(&self) -> Option<usize> {
        if let Self::Category(bins) = *self { Some(bins.into()) } else { None }
    }

    pub(super) fn search(&self, column: &Column) -> Result<Search> {
        let edge = self.keys(column)?;
        Ok(Search::new((0..).map_while(edge)))
    }

    pub(super) fn ladder(&self, column: &Column, cuts: &[u8]) -> Result<Ladder> {
        let edge = self.keys(column)?;
        Ok(Ladder::new(cuts, |bin| edge(usize::from(bin).checked_sub(1)?)))
    }

    /// Moves an edge to the column's type, which is cheaper and more exact than the reverse.
    fn keys(&self, column: &Column) -> Result<impl Fn(usize) -> Option<i128>> {
        let values = column.values;
        require(
            self.category_bins().is_some() == matches!(values, Values::Bins(_)),
            "a category and a number cannot stand in for each other",
        )?;
        // Rounding an edge as the values were rounded keeps a value that sat on it in its bin.
        let of_float = move |edge: f64| match values {
            Values::F32(_) => float_key((edge as f32).into()).into(),
            Values::F64(_) => float_key(edge).into(),
            _ => (edge.floor() as i128).saturating_sub(values.origin()),
        };
        let of_integer = move |edge: i128| match values {
            Values::F32(_) => of_float((edge as f32).into()),
            Values::F64(_) => of_float(edge as f64),
            _ => edge.saturating_sub(values.origin()),
        };
        Ok(move |at: usize| match self {
            Self::Float(edges) => edges.get(at).map(|&edge| of_float(edge)),
            Self::Integer(edges) => edges.get(at).map(|&edge| of_integer(edge)),
            Self::Category(_) => None,
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        fn sound<T: PartialOrd>(edges: &[T]) -> bool {
            edges.len() <= BINS - 2 && edges.is_sorted_by(|a, b| a < b)
        }
        let is_sound = match self {
            Self::Float(edges) => sound(edges) && !edges.iter().any(|edge| edge.is_nan()),
            Self::Integer(edges) => sound(edges),
            Self::Category(bins) => (1..=BINS).contains(&usize::from(*bins)),
        };
        require(is_sound, "a feature's bins are out of order or too many")
    }
}

/// Upper edges that share sorted `keys` evenly. A value never straddles two bins, and each gets
/// its own if there are bins enough.
fn equal_shares(keys: &[i64], most_bins: usize) -> Vec<i64> {
    let mut edges = Vec::new();
    let mut values_left = keys.chunk_by(i64::eq).count();
    // A very common value takes one bin, and the other values share the rest between them.
    let is_common = |run: &[i64]| run.len() * most_bins >= 2 * keys.len();
    let common = keys.chunk_by(i64::eq).filter(|run| is_common(run));
    let (mut commons_left, common_rows) =
        common.fold((0, 0), |(n, rows), run| (n + 1, rows + run.len()));
    let (mut rows_left, mut in_bin) = (keys.len() - common_rows, 0);
    let mut runs = keys.chunk_by(i64::eq).peekable();
    while let (Some(run), Some(next)) = (runs.next(), runs.peek()) {
        values_left -= 1;
        if is_common(run) {
            commons_left -= 1;
        } else {
            in_bin += run.len();
        }
        let bins_left = most_bins - edges.len();
        let is_full = in_bin * bins_left.saturating_sub(commons_left) >= rows_left.max(1);
        let ends_bin = is_full || is_common(run) || is_common(next) || values_left < bins_left;
        if ends_bin && bins_left > 1 {
            edges.push(run[0]);
            rows_left -= std::mem::take(&mut in_bin);
        }
    }
    edges
}
