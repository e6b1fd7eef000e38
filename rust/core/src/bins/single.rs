//! Binning one value at a time, with the keys and searches that batches use.

use std::sync::OnceLock;

use super::search::Search;
use super::{Bins, Column, MISSING, Values};
use crate::error::Result;

/// For each feature, a search for each type that its values have come in so far.
pub struct SingleBinner(Vec<[OnceLock<Box<Search>>; 5]>);

/// A value's bin, or what finds it. Searches overlap if they all come after the reading.
#[derive(Clone, Copy)]
pub struct Pending<'a>(Option<&'a Search>, i64);

impl Pending<'_> {
    #[inline(always)]
    pub fn ready(bin: u8) -> Self {
        Self(None, bin.into())
    }

    #[inline(always)]
    pub fn bin(self) -> u8 {
        self.0.map_or(self.1 as u8, |search| search.step(&[self.1])[0])
    }
}

impl SingleBinner {
    pub fn new(bins: &Bins) -> Self {
        Self(bins.features().iter().map(|_| Default::default()).collect())
    }

    /// Reads the first of `values`. `bins` must be those that this was made from.
    #[inline(always)]
    pub fn read(&self, bins: &Bins, feature: usize, values: Values) -> Result<Pending<'_>> {
        let kept = &self.0[feature][match values {
            Values::F32(_) => 0,
            Values::F64(_) => 1,
            Values::I32(_) => 2,
            Values::I64(_) => 3,
            Values::U64(_) => 4,
            Values::Bins(ready) => return Ok(Pending::ready(ready[0])),
        }];
        let column = Column { values, missing: None };
        let search: &Search = match kept.get() {
            Some(search) => search,
            None => {
                let search = Box::new(bins.features()[feature].search(&column)?);
                kept.get_or_init(|| search)
            }
        };
        let (mut key, mut bin) = ([0], [!MISSING]);
        column.write_keys(0..1, &mut key);
        column.mark_missing(0..1, &mut bin);
        Ok(if bin[0] == MISSING { Pending::ready(MISSING) } else { Pending(Some(search), key[0]) })
    }
}
