//! Each user's best items. No table of all scores is ever held.

use super::chunk::{CHUNK, Chunk};
use super::pairs::Pairs;
use super::score::{Model, UNSEEN};
use crate::error::{Result, require};
use crate::simd::Instructions;
use crate::workers::Workers;

/// Users whose sums stay in registers together.
const TILE: usize = 4;
/// Their vectors stay in the first-level cache while the items stream past.
const USERS_IN_A_TASK: usize = 128;

/// `k` places for each user, best first. Places that no item is left for hold [`UNSEEN`].
#[derive(Debug, PartialEq)]
pub struct Top {
    pub items: Vec<u32>,
    pub scores: Vec<f32>,
}

/// One user's candidates. Of equal items the first wins.
struct Shortlist {
    entries: Vec<(f32, u32)>,
    /// What a later item has to beat.
    bar: f32,
}

impl Shortlist {
    #[cold]
    fn offer(&mut self, merits: &Chunk, first: usize, k: usize, is_barred: impl Fn(u32) -> bool) {
        for (item, &merit) in (first as u32..).zip(&merits.0) {
            if merit > self.bar && !is_barred(item) {
                self.entries.push((merit, item));
            }
        }
        if self.entries.len() >= 2 * k {
            self.keep(k);
            self.bar = self.entries[k - 1].0;
        }
    }

    fn keep(&mut self, k: usize) {
        // Adding 0 makes the two zeros equal.
        self.entries.sort_by(|a, b| (b.0 + 0.0).total_cmp(&(a.0 + 0.0)));
        self.entries.truncate(k);
    }
}

impl Model<&[f32]> {
    /// The `k` best items of each of `users`, without the pairs in `seen`.
    pub fn top(
        &self,
        users: &[u32],
        k: usize,
        seen: &Pairs,
        instructions: Instructions,
        workers: Workers,
    ) -> Result<Top> {
        require((1..=self.items.biases.len()).contains(&k), "k must be from 1 to the items")?;
        let factors = self.factors()?;
        let panels = self.panels(factors);
        let places = users.len() * k;
        let mut top = Top { items: vec![UNSEEN; places], scores: vec![0.0; places] };
        let share = USERS_IN_A_TASK * k;
        let outputs = top.items.chunks_mut(share).zip(top.scores.chunks_mut(share));
        workers.map(users.chunks(USERS_IN_A_TASK).zip(outputs), |(users, (items, scores))| {
            let lists = instructions.run(
                #[inline(always)]
                || self.shortlists(users, &panels, factors, k, seen),
            );
            for (at, (mut list, &user)) in lists.into_iter().zip(users).enumerate() {
                list.keep(k);
                let offset = self.users.row(user, factors).1 + self.intercept;
                for (place, (merit, item)) in (at * k..).zip(list.entries) {
                    (items[place], scores[place]) = (item, merit + offset);
                }
            }
        })?;
        Ok(top)
    }

    /// For each 16 items, a chunk of their biases and then a chunk for each factor.
    fn panels(&self, factors: usize) -> Vec<Chunk> {
        let count = self.items.biases.len();
        let mut panels = vec![Chunk::default(); count.div_ceil(CHUNK) * (factors + 1)];
        for (number, panel) in panels.chunks_mut(factors + 1).enumerate() {
            panel[0] = Chunk([f32::NEG_INFINITY; CHUNK]);
            for (lane, item) in (number * CHUNK..count).take(CHUNK).enumerate() {
                let (vector, bias) = self.items.row(item as u32, factors);
                panel[0].0[lane] = bias;
                panel[1..].iter_mut().zip(vector).for_each(|(chunk, &x)| chunk.0[lane] = x);
            }
        }
        panels
    }

    #[inline(always)]
    fn shortlists(
        &self,
        users: &[u32],
        panels: &[Chunk],
        factors: usize,
        k: usize,
        seen: &Pairs,
    ) -> Vec<Shortlist> {
        let mut tiles = vec![[0.0; TILE]; users.len().div_ceil(TILE) * factors];
        for (at, &user) in users.iter().enumerate() {
            let tile = tiles[at / TILE * factors..].iter_mut();
            tile.zip(self.users.row(user, factors).0).for_each(|(tile, &x)| tile[at % TILE] = x);
        }
        let empty = |_| Shortlist { entries: Vec::new(), bar: f32::NEG_INFINITY };
        let mut lists: Vec<_> = users.iter().map(empty).collect();
        for (number, panel) in panels.chunks_exact(factors + 1).enumerate() {
            for (tile, lists) in lists.chunks_mut(TILE).enumerate() {
                let merits = merits(&tiles[tile * factors..][..factors], panel);
                for ((list, merits), &user) in
                    lists.iter_mut().zip(&merits).zip(&users[tile * TILE..])
                {
                    if merits.0.iter().fold(false, |any, &merit| any | (merit > list.bar)) {
                        list.offer(merits, number * CHUNK, k, |item| seen.contains(user, item));
                    }
                }
            }
        }
        lists
    }
}

/// Scores without the terms that are the same for all of a user's items.
#[inline(always)]
fn merits(tile: &[[f32; TILE]], panel: &[Chunk]) -> [Chunk; TILE] {
    // Spelled out, since a loop over the users is vectorised across them, with slow gathers.
    let [mut a, mut b, mut c, mut d] = [panel[0]; TILE];
    for (users, &items) in tile.iter().zip(&panel[1..]) {
        a = a.zip(items, |sum, item| sum + users[0] * item);
        b = b.zip(items, |sum, item| sum + users[1] * item);
        c = c.zip(items, |sum, item| sum + users[2] * item);
        d = d.zip(items, |sum, item| sum + users[3] * item);
    }
    [a, b, c, d]
}
