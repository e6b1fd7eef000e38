//! Stochastic gradient descent that shares its work without sharing a parameter.
//!
//! Users and items are dealt into strata, which cut the events into a grid. A round takes blocks
//! that have no user or item in common, so their order and their threads cannot change a bit. The
//! grid depends on the data alone. Parameters that all blocks need move only between rounds.

use super::block::{Block, Event, Shared, Sums, shuffle};
use super::chunk::{Chunk, update};
use super::loss::{Loss, Tie};
use super::pairs::Pairs;
use super::score::Model;
use super::table::{Paces, Table};
use crate::error::{Result, require};
use crate::random::Random;
use crate::simd::Instructions;
use crate::workers::Workers;

/// Fewer would not pay for handing a block to a thread.
const LEAST_BLOCK_EVENTS: usize = 16_384;
const LEAST_STRATUM_ROWS: usize = 8;
const MOST_BLOCKS_AT_ONCE: usize = 64;
const FIRST_LENGTH: f64 = 0.1;
/// The L2 penalty on the gap between the intercepts.
const INTERCEPT_TIE: f64 = 1.0;

#[derive(Clone, Copy)]
pub struct Events<'a> {
    pub users: &'a [u32],
    pub items: &'a [u32],
    pub rewards: &'a [f32],
    pub weights: Option<&'a [f32]>,
    /// The events from this one on had uniform exposure, and use the gaps.
    pub first_uniform: usize,
}

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub loss: Loss,
    pub tie: Tie,
    pub factors: usize,
    /// Step sizes fall in a straight line, to reach 0 after this many passes.
    pub epochs: usize,
    pub users: Paces<'a>,
    pub items: Paces<'a>,
    pub seed: u64,
}

/// Means over an epoch's events, each taken just before its step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Health {
    pub squared_error: f64,
    pub squared_score: f64,
}

pub struct Trainer {
    users: Table,
    /// Twice as many strata as `users`. They pair up anew in each epoch, so that the pairwise
    /// loss comes to compare every item with every other.
    items: Table,
    /// By user stratum, then by item stratum.
    grid: Vec<Vec<Vec<Event>>>,
    shared: Shared,
    events: usize,
    epochs: usize,
    rounds_done: usize,
    random: Random,
}

impl Trainer {
    pub fn new(events: Events, plan: Plan) -> Result<Self> {
        check(events, plan)?;
        let strata = strata(events.users.len(), plan.users.base.len(), plan.items.base.len());
        let mut users = Table::new(plan.users, events.users, strata, plan.factors);
        let mut items = Table::new(plan.items, events.items, 2 * strata, plan.factors);
        users.scatter(FIRST_LENGTH, Random::stream(plan.seed, 0));
        items.scatter(FIRST_LENGTH, Random::stream(plan.seed, 1));
        let liked = match plan.loss {
            Loss::Pairwise => Pairs::new(events.users, events.items, users.places.len())?,
            _ => Pairs::default(),
        };
        let shared = Shared {
            loss: plan.loss,
            tie: plan.tie,
            intercepts: first_intercepts(events, plan.loss),
            pooled: vec![Chunk::default(); items.width()],
            liked,
            decay: 1.0,
        };
        Ok(Self {
            grid: grid(events, &users, &items),
            users,
            items,
            shared,
            events: events.users.len(),
            epochs: plan.epochs,
            rounds_done: 0,
            random: Random::stream(plan.seed, 2),
        })
    }

    /// One pass over all events.
    pub fn epoch(&mut self, instructions: Instructions, workers: Workers) -> Result<Health> {
        let strata = self.grid.len();
        require(self.rounds_done < self.epochs * strata, "no epoch is left")?;
        let mut order: Vec<usize> = (0..2 * strata).collect();
        shuffle(&mut order, &mut self.random);
        let mut health = Health::default();
        for _ in 0..strata {
            let spent = (self.rounds_done as f64 + 0.5) / (self.epochs * strata) as f64;
            self.shared.decay = (1.0 - spent) as f32;
            let sums = self.round(&order, instructions, workers)?;
            for sums in &sums {
                health.squared_error += sums.squared_errors / self.events as f64;
                health.squared_score += sums.squared_scores / self.events as f64;
            }
            if self.shared.loss.predicts_rewards() {
                self.move_shared(&sums);
            }
            order.rotate_left(2);
            self.rounds_done += 1;
        }
        for table in [&mut self.users, &mut self.items] {
            table.drop_negligible();
            if self.shared.loss.predicts_rewards() {
                let mean = table.centre();
                self.shared.intercepts.iter_mut().for_each(|intercept| *intercept += mean);
            }
        }
        Ok(health)
    }

    /// User stratum `s` meets the item strata `order[2 * s]` and `order[2 * s + 1]`.
    fn round(
        &mut self,
        order: &[usize],
        instructions: Instructions,
        workers: Workers,
    ) -> Result<Vec<Sums>> {
        const ONCE: &str = "the order names each stratum once";
        let mut free: Vec<_> = self.items.strata.iter_mut().map(Some).collect();
        let mut tasks = Vec::new();
        let rows = self.users.strata.iter_mut().zip(&mut self.grid);
        for ((users, events), &pair) in rows.zip(order.as_chunks::<2>().0) {
            let items = pair.map(|stratum| free[stratum].take().expect(ONCE));
            let events = events.get_disjoint_mut(pair).expect(ONCE);
            let block = Block { users, items, shared: &self.shared };
            tasks.push((block, events, Random::new(self.random.bits())));
        }
        workers.map(tasks.into_iter(), |(block, events, random)| {
            instructions.run(
                #[inline(always)]
                || block.learn(events, random),
            )
        })
    }

    /// A damped Newton step for the intercepts and the pooled vector, from a round's events.
    fn move_shared(&mut self, sums: &[Sums]) {
        let total = |part: &dyn Fn(&Sums) -> f64| sums.iter().map(part).sum::<f64>();
        let Shared { intercepts, pooled, decay, tie, .. } = &mut self.shared;
        let penalty = INTERCEPT_TIE / sums.len() as f64;
        let gap = intercepts[1] - intercepts[0];
        for (exposure, pull) in [-gap, gap].into_iter().enumerate() {
            let slope = total(&|sums| sums.slopes[exposure]) + penalty * pull;
            let curvature = total(&|sums| sums.curvatures[exposure]) + INTERCEPT_TIE;
            intercepts[exposure] -= f64::from(*decay) * (slope / curvature).clamp(-1.0, 1.0);
        }
        let Some(penalty) = tie.pooled_penalty.map(|all| all / sums.len() as f64) else { return };
        let rate = *decay / (total(&|sums| sums.pooled_curvature) + penalty + 1.0) as f32;
        let kept = 1.0 - rate * penalty as f32;
        pooled.iter_mut().for_each(|chunk| chunk.0 = chunk.0.map(|number| number * kept));
        for sums in sums {
            update(pooled, &sums.pooled_slopes, |number, slope| number - rate * slope);
        }
    }

    /// The model so far, with the vectors and biases of uniform exposure or of the log. Its
    /// intercept is that of uniform exposure, if any event had it.
    pub fn model(&self, with_gaps: bool) -> Model<Vec<f32>> {
        let is_tied = self.items.strata[0].has_gap();
        Model {
            users: self.users.side(with_gaps),
            items: self.items.side(with_gaps),
            intercept: self.shared.intercepts[usize::from(is_tied)] as f32,
        }
    }
}

fn check(events: Events, plan: Plan) -> Result<()> {
    let count = events.users.len();
    let weights = events.weights.map_or(count, <[f32]>::len);
    let is_aligned = [events.items.len(), events.rewards.len(), weights] == [count; 3];
    require(is_aligned && events.first_uniform <= count, "the events' columns differ in length")?;
    require(count > 0, "there are no events")?;
    for (ids, paces) in [(events.users, plan.users), (events.items, plan.items)] {
        let rows = paces.base.len();
        require(rows < 1 << 31, "there are too many users or items")?;
        require(ids.iter().all(|&id| (id as usize) < rows), "an event has an unknown id")?;
        require([0, rows].contains(&paces.gap.len()), "some rows lack a gap")?;
    }
    let needs_gaps = events.first_uniform < count || plan.tie.is_pooled();
    require(!needs_gaps || !plan.items.gap.is_empty(), "uniform exposure needs gaps")
}

/// How many blocks a round has.
fn strata(events: usize, users: usize, items: usize) -> usize {
    let by_rows = users.min(items / 2) / LEAST_STRATUM_ROWS;
    let most = (events / LEAST_BLOCK_EVENTS).isqrt().min(by_rows);
    1 << most.clamp(1, MOST_BLOCKS_AT_ONCE).ilog2()
}

fn grid(events: Events, users: &Table, items: &Table) -> Vec<Vec<Vec<Event>>> {
    let places = events.users.iter().zip(events.items);
    let places = places.map(|(&u, &i)| (users.places[u as usize], items.places[i as usize]));
    let mut sizes = vec![vec![0; items.strata.len()]; users.strata.len()];
    places.clone().for_each(|(user, item)| sizes[user.0 as usize][item.0 as usize] += 1);
    let room = |sizes: Vec<usize>| sizes.into_iter().map(Vec::with_capacity).collect();
    let mut grid: Vec<Vec<Vec<Event>>> = sizes.into_iter().map(room).collect();
    for (at, (user, item)) in places.enumerate() {
        let weight = events.weights.map_or(1.0, |weights| weights[at]);
        let is_uniform = at >= events.first_uniform;
        let event = Event::new(user.1, item.1, is_uniform, events.rewards[at], weight);
        grid[user.0 as usize][item.0 as usize].push(event);
    }
    grid
}

/// The log odds of a reward. Other losses get rewards that are centred already.
fn first_intercepts(events: Events, loss: Loss) -> [f64; 2] {
    if loss != Loss::Logistic {
        return [0.0; 2];
    }
    let hits: f64 = events.rewards.iter().map(|&reward| f64::from(reward)).sum();
    [libm::log((hits + 0.5) / (events.rewards.len() as f64 - hits + 0.5)); 2]
}
