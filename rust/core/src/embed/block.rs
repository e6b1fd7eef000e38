//! Gradient steps over the events between one stratum of users and two strata of items.

use super::chunk::{Chunk, dot, update};
use super::loss::{Loss, Norm, Tie};
use super::pairs::Pairs;
use super::table::Stratum;
use crate::lanes::{LANES, Lanes};
use crate::random::Random;

#[derive(Clone, Copy)]
pub struct Event {
    pub user: u32,
    /// Twice the slot, plus one under uniform exposure.
    item_and_exposure: u32,
    reward: f32,
    weight: f32,
}

impl Event {
    pub fn new(user: u32, item: u32, is_uniform: bool, reward: f32, weight: f32) -> Self {
        Self { user, item_and_exposure: 2 * item + u32::from(is_uniform), reward, weight }
    }

    #[inline(always)]
    fn item(self) -> usize {
        self.item_and_exposure as usize / 2
    }

    #[inline(always)]
    fn is_uniform(self) -> bool {
        self.item_and_exposure % 2 == 1
    }
}

/// What all blocks read, and none changes.
pub struct Shared {
    pub loss: Loss,
    pub tie: Tie,
    /// For logged and for uniform exposure.
    pub intercepts: [f64; 2],
    pub pooled: Vec<Chunk>,
    /// For the pairwise loss.
    pub liked: Pairs,
    /// The share of each row's step size that is left.
    pub decay: f32,
}

/// What a block has to say about the shared parameters, and about the health of the fit.
#[derive(Default)]
pub struct Sums {
    /// By exposure, as the intercepts are.
    pub slopes: [f64; 2],
    pub curvatures: [f64; 2],
    pub pooled_slopes: Vec<Chunk>,
    pub pooled_curvature: f64,
    pub squared_errors: f64,
    pub squared_scores: f64,
}

/// The item that an event's own is compared with: which of the two strata, and the slot.
type Rival = Option<(u8, u32)>;

pub struct Block<'a> {
    pub users: &'a mut Stratum,
    pub items: [&'a mut Stratum; 2],
    pub shared: &'a Shared,
}

impl Block<'_> {
    /// One pass over each item stratum's events, in a fresh order.
    #[inline(always)]
    pub fn learn(mut self, mut events: [&mut Vec<Event>; 2], mut random: Random) -> Sums {
        let width = self.shared.pooled.len();
        let mut sums = Sums { pooled_slopes: vec![Chunk::default(); width], ..Sums::default() };
        events.iter_mut().for_each(|events| shuffle(events, &mut random));
        let is_pairwise = self.shared.loss == Loss::Pairwise;
        let rivals = if is_pairwise { self.rivals(&events, random) } else { Default::default() };
        for (half, (events, rivals)) in events.iter().zip(&rivals).enumerate() {
            // Constants let the compiler unroll and prune the commonest cases.
            match (width, is_pairwise) {
                (2, false) => self.pass(half, events, None, 2, &mut sums),
                (2, true) => self.pass(half, events, Some(rivals), 2, &mut sums),
                _ => self.pass(half, events, is_pairwise.then_some(rivals), width, &mut sums),
            }
        }
        sums
    }

    /// A random item for each event, or none if the draw hits one that the user likes.
    fn rivals(&self, events: &[&mut Vec<Event>; 2], mut random: Random) -> [Vec<Rival>; 2] {
        // A Bloom filter of one word for each user settles most draws without a search.
        let bits = |half: usize, slot: usize| {
            1u64 << (slot % 64) | 1 << ((slot / 64 + slot + 32 * half + 7) % 64)
        };
        let mut maybe_liked = vec![0; self.users.ids.len()];
        for (half, events) in events.iter().enumerate() {
            events
                .iter()
                .for_each(|each| maybe_liked[each.user as usize] |= bits(half, each.item()));
        }
        let sizes = [self.items[0].ids.len(), self.items[1].ids.len()];
        let mut draw = |event: &Event| {
            let (user, drawn) = (event.user as usize, random.below(sizes[0] + sizes[1]));
            let half = usize::from(drawn >= sizes[0]);
            let slot = drawn - half * sizes[0];
            let is_liked = !maybe_liked[user] & bits(half, slot) == 0
                && self.shared.liked.contains(self.users.ids[user], self.items[half].ids[slot]);
            (!is_liked).then_some((half as u8, slot as u32))
        };
        [0, 1].map(|half| events[half].iter().map(&mut draw).collect())
    }

    /// Takes the events eight at a time: reads their vectors, finds their slopes at once, and steps.
    #[inline(always)]
    fn pass(
        &mut self,
        half: usize,
        events: &[Event],
        rivals: Option<&[Rival]>,
        width: usize,
        sums: &mut Sums,
    ) {
        let mut vectors = vec![Chunk::default(); 2 * LANES * width];
        let [mut all_slopes, mut all_curvatures, mut errors, mut sizes] = [Lanes::default(); 4];
        let [mut uniform_slope, mut uniform_curvature] = [0.0; 2];
        for (number, batch) in events.chunks(LANES).enumerate() {
            let first = number * LANES;
            let [mut scores, mut rewards, mut weights] = [[0.0; LANES]; 3];
            for (lane, &event) in batch.iter().enumerate() {
                self.prefetch(half, events, rivals, first + lane + 2 * LANES, width);
                let (user, item) = vectors[2 * lane * width..][..2 * width].split_at_mut(width);
                scores[lane] = match rivals.map(|rivals| rivals[first + lane]) {
                    None => self.read(half, event, user, item),
                    Some(Some(rival)) => self.read_pair(half, event, rival, user, item),
                    Some(None) => continue,
                };
                (rewards[lane], weights[lane]) = (event.reward, event.weight);
            }
            let (scores, weights) = (Lanes::widen(&scores), Lanes::widen(&weights));
            let (misses, spreads) = self.shared.loss.derivatives(scores, Lanes::widen(&rewards));
            let (slopes, curvatures) = (misses * weights, spreads * weights);
            all_slopes += slopes;
            all_curvatures += curvatures;
            errors += slopes * misses;
            sizes += scores.square();
            let steps = slopes.narrow();
            for (lane, &event) in batch.iter().enumerate() {
                let (user, item) = vectors[2 * lane * width..][..2 * width].split_at(width);
                match rivals.map(|rivals| rivals[first + lane]) {
                    None => self.step(half, event, steps[lane], user, item),
                    Some(Some(rival)) => {
                        self.step_pair(half, event, rival, steps[lane], user, item)
                    }
                    Some(None) => {}
                }
                if event.is_uniform() {
                    uniform_slope += slopes.0[lane];
                    uniform_curvature += curvatures.0[lane];
                    if self.shared.tie.is_pooled() {
                        update(&mut sums.pooled_slopes, user, |sum, by| sum + steps[lane] * by);
                        sums.pooled_curvature += curvatures.0[lane] * f64::from(dot(user, user));
                    }
                }
            }
        }
        sums.slopes[0] += all_slopes.sum() - uniform_slope;
        sums.slopes[1] += uniform_slope;
        sums.curvatures[0] += all_curvatures.sum() - uniform_curvature;
        sums.curvatures[1] += uniform_curvature;
        sums.squared_errors += errors.sum();
        sums.squared_scores += sizes.sum();
    }

    #[inline(always)]
    fn prefetch(
        &self,
        half: usize,
        events: &[Event],
        rivals: Option<&[Rival]>,
        at: usize,
        width: usize,
    ) {
        let Some(event) = events.get(at) else { return };
        self.users.base.prefetch(event.user as usize, width);
        self.items[half].base.prefetch(event.item(), width);
        if let Some((half, slot)) = rivals.and_then(|rivals| rivals[at]) {
            self.items[usize::from(half)].base.prefetch(slot as usize, width);
        }
    }

    /// Copies the event's two vectors and returns its score.
    #[inline(always)]
    fn read(&self, half: usize, event: Event, user: &mut [Chunk], item: &mut [Chunk]) -> f32 {
        let is_uniform = event.is_uniform();
        let biases = self.users.read(event.user as usize, is_uniform, user)
            + self.items[half].read(event.item(), is_uniform, item);
        if is_uniform && self.shared.tie.is_pooled() {
            update(item, &self.shared.pooled, |_, pooled| pooled);
        }
        dot(user, item) + (biases + self.shared.intercepts[usize::from(is_uniform)] as f32)
    }

    #[inline(always)]
    fn step(&mut self, half: usize, event: Event, slope: f32, user: &[Chunk], item: &[Chunk]) {
        let Shared { tie, decay, ref pooled, .. } = *self.shared;
        let (items, slot) = (&mut *self.items[half], event.item());
        self.users.base.descend(event.user as usize, item, [slope; 2], decay, Norm::L2);
        if event.is_uniform() && self.users.has_gap() {
            self.users.gap.descend(event.user as usize, item, [slope; 2], decay, tie.norm);
        }
        let own_slope = if tie.is_pooled() && event.is_uniform() { 0.0 } else { slope };
        items.base.descend(slot, user, [own_slope, slope], decay, Norm::L2);
        if tie.is_pooled() {
            let pull = items.gap.pull(slot, decay);
            let vector = items.base.vector_mut(slot, user.len());
            update(vector, pooled, |own, pooled| pooled + tie.norm.shrink(own - pooled, pull));
        } else if event.is_uniform() {
            items.gap.descend(slot, user, [slope; 2], decay, tie.norm);
        }
    }

    /// Like [`Self::read`], for the difference between the event's item and its rival.
    #[inline(always)]
    fn read_pair(
        &self,
        half: usize,
        event: Event,
        (rival_half, rival): (u8, u32),
        user: &mut [Chunk],
        item: &mut [Chunk],
    ) -> f32 {
        self.users.read(event.user as usize, false, user);
        let bias = self.items[half].read(event.item(), false, item);
        let rivals = &self.items[usize::from(rival_half)].base;
        update(item, rivals.vector(rival as usize, user.len()), |own, rival| own - rival);
        dot(user, item) + (bias - rivals.rows[rival as usize].bias)
    }

    #[inline(always)]
    fn step_pair(
        &mut self,
        half: usize,
        event: Event,
        (rival_half, rival): (u8, u32),
        slope: f32,
        user: &[Chunk],
        item: &[Chunk],
    ) {
        let decay = self.shared.decay;
        self.users.base.descend(event.user as usize, item, [slope, 0.0], decay, Norm::L2);
        self.items[half].base.descend(event.item(), user, [slope; 2], decay, Norm::L2);
        let rivals = &mut self.items[usize::from(rival_half)].base;
        rivals.descend(rival as usize, user, [-slope; 2], decay, Norm::L2);
    }
}

pub fn shuffle<T>(items: &mut [T], random: &mut Random) {
    (1..items.len()).for_each(|last| items.swap(last, random.below(last + 1)));
}
