//! A borrowed column, and its values as integer keys that sort as the values do.

use std::ops::Range;

use super::MISSING;

#[derive(Clone, Copy)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    U64(&'a [u64]),
    /// A category, whose levels the schema has already numbered.
    Bins(&'a [u8]),
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub values: Values<'a>,
    /// Marks missing integers. Floats use NaN.
    pub missing: Option<&'a [bool]>,
}

/// Flips the magnitude of negative floats, so that their bits sort. It is its own inverse.
#[inline(always)]
fn sortable(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

#[inline(always)]
pub(super) fn float_key(value: f64) -> i64 {
    // Adding zero turns -0.0 into 0.0.
    sortable((value + 0.0).to_bits() as i64)
}

pub(super) fn float_of(key: i64) -> f64 {
    f64::from_bits(sortable(key) as u64)
}

impl Values<'_> {
    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F32(_) | Self::F64(_))
    }

    /// The integer whose key is zero.
    pub(super) fn origin(self) -> i128 {
        if matches!(self, Self::U64(_)) { 1 << 63 } else { 0 }
    }
}

impl Column<'_> {
    pub fn rows(&self) -> usize {
        match self.values {
            Values::F32(values) => values.len(),
            Values::F64(values) => values.len(),
            Values::I32(values) => values.len(),
            Values::I64(values) => values.len(),
            Values::U64(values) => values.len(),
            Values::Bins(values) => values.len(),
        }
    }

    pub(super) fn has_rows(&self, rows: usize) -> bool {
        self.rows() == rows && self.missing.is_none_or(|missing| missing.len() == rows)
    }

    pub(super) fn present_keys(&self) -> Vec<i64> {
        let (mut keys, mut bins) = (vec![0; self.rows()], vec![!MISSING; self.rows()]);
        self.write_keys(0..self.rows(), &mut keys);
        self.mark_missing(0..self.rows(), &mut bins);
        let mut bins = bins.into_iter();
        keys.retain(|_| bins.next() != Some(MISSING));
        keys
    }

    #[inline(always)]
    pub(super) fn write_keys(&self, rows: Range<usize>, keys: &mut [i64]) {
        #[inline(always)]
        fn write<T: Copy>(values: &[T], keys: &mut [i64], key_of: impl Fn(T) -> i64) {
            for (key, &value) in keys.iter_mut().zip(values) {
                *key = key_of(value);
            }
        }
        match self.values {
            Values::F32(values) => write(&values[rows], keys, |value| float_key(value.into())),
            Values::F64(values) => write(&values[rows], keys, float_key),
            Values::I32(values) => write(&values[rows], keys, i64::from),
            Values::I64(values) => write(&values[rows], keys, |value| value),
            Values::U64(values) => write(&values[rows], keys, |value| value as i64 ^ i64::MIN),
            Values::Bins(values) => write(&values[rows], keys, i64::from),
        }
    }

    #[inline(always)]
    pub(super) fn mark_missing(&self, rows: Range<usize>, bins: &mut [u8]) {
        #[inline(always)]
        fn mark<T: Copy>(values: &[T], bins: &mut [u8], is_missing: impl Fn(T) -> bool) {
            for (bin, &value) in bins.iter_mut().zip(values) {
                *bin = if is_missing(value) { MISSING } else { *bin };
            }
        }
        if let Some(missing) = self.missing {
            mark(&missing[rows.clone()], bins, |missing| missing);
        }
        match self.values {
            Values::F32(values) => mark(&values[rows], bins, f32::is_nan),
            Values::F64(values) => mark(&values[rows], bins, f64::is_nan),
            _ => {}
        }
    }
}
