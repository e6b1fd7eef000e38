//! Binning one value at a time, with the keys and searches that batches use.

use std::sync::OnceLock;

use super::search::Search;
use super::{Bins, Column, Values};
use crate::error::Result;

/// For each feature, a search for each type that its values have come in so far.
pub struct SingleBinner(Vec<[OnceLock<Box<Search>>; 5]>);

impl SingleBinner {
    pub fn new(bins: &Bins) -> Self {
        Self(bins.features().iter().map(|_| Default::default()).collect())
    }

    /// The bin of the first of `values`. `bins` must be those that this was made from.
    #[inline(always)]
    pub fn bin(&self, bins: &Bins, feature: usize, values: Values) -> Result<u8> {
        let kept = &self.0[feature][match values {
            Values::F32(_) => 0,
            Values::F64(_) => 1,
            Values::I32(_) => 2,
            Values::I64(_) => 3,
            Values::U64(_) => 4,
            Values::Bins(ready) => return Ok(ready[0]),
        }];
        let column = Column { values, missing: None };
        let search = match kept.get() {
            Some(search) => search,
            None => {
                let search = Box::new(bins.features()[feature].search(&column)?);
                kept.get_or_init(|| search)
            }
        };
        let mut key = [0];
        column.write_keys(0..1, &mut key);
        let mut bin = search.step(&key);
        column.mark_missing(0..1, &mut bin);
        Ok(bin[0])
    }
}
