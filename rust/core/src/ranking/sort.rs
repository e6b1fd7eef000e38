//! A stable sample sort whose random reads and writes all stay within the processor's cache.
//!
//! Each chunk of the input is dealt into buckets of neighbouring scores, and then each bucket is
//! sorted. The buckets depend on the data alone, so the number of threads changes nothing.

use super::rows::{Rows, Sample};
use super::sums::Sums;
use crate::error::Result;
use crate::random::Random;
use crate::workers::Workers;

const CHUNK_ROWS: usize = 1 << 16;
const BUCKET_ROWS: usize = 1 << 15;
const MOST_BUCKETS: usize = 1 << 10;
const DRAWS_PER_BUCKET: usize = 16;
const DIGIT_BITS: u32 = 11;
const DIGITS: usize = 1 << DIGIT_BITS;
/// Rows whose buckets are searched for in step, so that their loads overlap.
const LANES: usize = 8;

/// Sorted runs of whole blocks, each with its sums.
pub(super) fn best_first(sample: &Sample, workers: Workers) -> Result<Vec<(Rows, Sums)>> {
    let bounds = bucket_bounds(sample);
    let firsts = (0..sample.arms.len()).step_by(CHUNK_ROWS);
    let chunks = workers.map_with(firsts, Rows::default, |scratch, first| {
        Chunk::deal(sample, first, &bounds, scratch)
    })?;
    let sorted = workers
        .map_with(0..bounds.len(), Bucket::default, |bucket, index| bucket.sort(&chunks, index))?;
    Ok(sorted.into_iter().flatten().collect())
}

/// The lowest key of each bucket. Their number is a power of two.
fn bucket_bounds(sample: &Sample) -> Vec<u64> {
    let rows = sample.arms.len();
    let buckets = (rows / BUCKET_ROWS).next_power_of_two().min(MOST_BUCKETS);
    let mut random = Random::new(0);
    let mut drawn = vec![0];
    drawn.extend((0..(buckets - 1) * DRAWS_PER_BUCKET).map(|_| sample.key(random.below(rows))));
    drawn.sort_unstable();
    drawn.into_iter().step_by(DRAWS_PER_BUCKET).collect()
}

/// Consecutive rows of the input, grouped by bucket.
struct Chunk {
    keys: Vec<u64>,
    rows: Rows,
    /// Where each bucket starts, and where the last one ends.
    starts: Vec<u32>,
}

impl Chunk {
    fn deal(sample: &Sample, first: usize, bounds: &[u64], scratch: &mut Rows) -> Self {
        let end = sample.arms.len().min(first + CHUNK_ROWS);
        let mut buckets = Vec::with_capacity(end - first + LANES);
        for row in (first..end).step_by(LANES) {
            let rows: [usize; LANES] = std::array::from_fn(|lane| (row + lane).min(end - 1));
            let found = search(bounds, rows.map(|row| sample.key(row)));
            // Rows that are not ranked go to an extra bucket, which is dropped.
            buckets.extend((0..LANES).map(|lane| {
                std::hint::select_unpredictable(
                    sample.is_ranked(rows[lane]),
                    found[lane],
                    bounds.len(),
                ) as u16
            }));
        }
        let (mut order, mut starts) = (vec![0; end - first], vec![0; bounds.len() + 1]);
        let bucket_of = |row: u32| usize::from(buckets[row as usize]);
        counting_sort(0..order.len() as u32, bucket_of, &mut starts, &mut order);
        order.truncate(starts[bounds.len()] as usize);
        let keys = order.iter().map(|&row| sample.key(first + row as usize)).collect();
        sample.read(first..end, scratch);
        Self { keys, rows: scratch.gather(&order), starts }
    }
}

/// The last bound at or below each key.
#[inline]
fn search(bounds: &[u64], keys: [u64; LANES]) -> [usize; LANES] {
    let (mut found, mut step) = ([0; LANES], bounds.len() / 2);
    while step > 0 {
        for (at, key) in found.iter_mut().zip(keys) {
            *at = std::hint::select_unpredictable(bounds[*at + step] <= key, *at + step, *at);
        }
        step /= 2;
    }
    found
}

/// Stable. `starts` must be zero, and is left holding where each digit starts in `sorted`.
#[inline]
fn counting_sort<T: Copy>(
    items: impl DoubleEndedIterator<Item = T> + Clone,
    digit: impl Fn(T) -> usize,
    starts: &mut [u32],
    sorted: &mut [T],
) {
    items.clone().for_each(|item| starts[digit(item)] += 1);
    let mut end = 0;
    for count in starts.iter_mut() {
        end += *count;
        *count = end;
    }
    for item in items.rev() {
        let place = &mut starts[digit(item)];
        *place -= 1;
        sorted[*place as usize] = item;
    }
}

/// The space in which a thread sorts one bucket after another.
#[derive(Default)]
struct Bucket {
    keys: Vec<u64>,
    rows: Rows,
    /// The leading bits of a key, above its row's number.
    tagged: [Vec<u64>; 2],
    order: Vec<u32>,
}

impl Bucket {
    fn sort(&mut self, chunks: &[Chunk], index: usize) -> Option<(Rows, Sums)> {
        self.keys.clear();
        self.rows.clear();
        for chunk in chunks {
            let range = chunk.starts[index] as usize..chunk.starts[index + 1] as usize;
            self.keys.extend_from_slice(&chunk.keys[range.clone()]);
            self.rows.extend(&chunk.rows, &range);
        }
        self.find_order();
        let rows = self.rows.sorted(&self.order, &self.keys);
        let (_, sums) = rows.blocks().last()?;
        Some((rows, sums))
    }

    /// Two radix passes over the leading bits of the keys' range leave few rows to be compared.
    fn find_order(&mut self) {
        let Self { keys, tagged: [tagged, spare], order, .. } = self;
        order.clear();
        let (low, high) =
            keys.iter().fold((u64::MAX, 0), |(low, high), &key| (low.min(key), high.max(key)));
        if low >= high {
            return order.extend(0..keys.len() as u32);
        }
        let dropped_bits = ((high - low).ilog2() + 1).saturating_sub(2 * DIGIT_BITS);
        tagged.clear();
        tagged.extend((0..).zip(&*keys).map(|(row, key)| (key - low) >> dropped_bits << 32 | row));
        spare.resize(keys.len(), 0);
        for shift in [32, 32 + DIGIT_BITS] {
            let digit = |item: u64| (item >> shift) as usize % DIGITS;
            counting_sort(tagged.iter().copied(), digit, &mut [0; DIGITS], spare);
            std::mem::swap(tagged, spare);
        }
        for run in tagged.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|run| run.len() > 1) {
            run.sort_by_key(|&item| keys[item as u32 as usize]);
        }
        order.extend(tagged.iter().map(|&item| item as u32));
    }
}
