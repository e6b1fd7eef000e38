//! Nearest neighbours on one score, such as the log-odds of a propensity.

use crate::error::{Result, require};

/// For a target that found no neighbour within the caliper.
pub const UNMATCHED: u32 = u32::MAX;

/// Gives each target in turn the nearest place in the sorted `pool` that is still free.
pub fn match_once(pool: &[f64], targets: &[f64], caliper: f64) -> Result<Vec<u32>> {
    require(pool.len() < UNMATCHED as usize, "there are too many rows to match")?;
    require(pool.is_sorted(), "the scores to match must be sorted, and none NaN")?;
    // Both are indexed by the gaps between places, and lead past the places that are taken.
    let mut above: Vec<u32> = (0..=pool.len() as u32).collect();
    let mut below = above.clone();
    let nearest = |&target: &f64| {
        let gap = pool.partition_point(|&score| score < target);
        let neighbours = [follow(&mut below, gap).checked_sub(1), Some(follow(&mut above, gap))];
        let best = (neighbours.into_iter().flatten())
            .filter_map(|place| Some((place, (pool.get(place)? - target).abs())))
            .filter(|&(_, distance)| distance <= caliper)
            .min_by(|a, b| a.1.total_cmp(&b.1));
        best.map_or(UNMATCHED, |(place, _)| {
            (above[place], below[place + 1]) = (place as u32 + 1, place as u32);
            place as u32
        })
    };
    Ok(targets.iter().map(nearest).collect())
}

/// The end of a chain of links, which is halved on the way.
fn follow(links: &mut [u32], mut at: usize) -> usize {
    while links[at] as usize != at {
        links[at] = links[links[at] as usize];
        at = links[at] as usize;
    }
    at
}
