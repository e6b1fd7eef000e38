use super::block::{Block, Event, Shared, Sums};
use super::chunk::{CHUNK, Chunk, numbers};
use super::table::{Part, Table};
use super::*;
use crate::random::Random;
use crate::simd::Instructions;
use crate::workers::Workers;

const RATE: f32 = 1e-3;
const BASE: Pace = [RATE, 0.3, 0.7];
const GAP: Pace = [RATE, 0.4, 0.2];
const INTERCEPTS: [f64; 2] = [0.3, -0.6];
const LOSSES: [Loss; 4] = [Loss::Logistic, Loss::Squared, Loss::Bandit, Loss::Pairwise];
const SEPARATE: Tie = Tie { norm: Norm::L2, pooled_penalty: None };

/// All that one event touches. A row is its vector and then its bias.
type Rows = [Vec<f64>; 6];
const USER: usize = 0;
const USER_GAP: usize = 1;
const ITEM: usize = 2;
const ITEM_GAP: usize = 3;
const RIVAL: usize = 4;
const POOLED: usize = 5;

#[derive(Clone, Copy, Debug)]
struct Case {
    loss: Loss,
    tie: Tie,
    splits_users: bool,
    factors: usize,
}

/// The exposure, reward and weight of the event between user `n` and item `n`.
fn happening(case: Case, n: usize) -> (bool, f32, f32) {
    match case.loss {
        Loss::Pairwise => (false, 1.0, 1.5),
        _ => (n.is_multiple_of(3), (n % 2) as f32, 0.5 + 0.1 * n as f32),
    }
}

/// The plain twin: an event's loss as the manual states it, without the penalties.
fn misfit(case: Case, n: usize, rows: &Rows) -> f64 {
    let (is_uniform, reward, weight) = happening(case, n);
    let (reward, bias) = (f64::from(reward), case.factors);
    let shown = |base: usize, gap: usize, with_gap: bool| -> Vec<f64> {
        rows[base].iter().zip(&rows[gap]).map(|(a, b)| if with_gap { a + b } else { *a }).collect()
    };
    let user = shown(USER, USER_GAP, is_uniform && case.splits_users);
    let mut item = shown(ITEM, ITEM_GAP, is_uniform);
    if is_uniform && case.tie.is_pooled() {
        item[..bias].copy_from_slice(&rows[POOLED][..bias]);
    }
    let merit = |item: &[f64]| (0..bias).map(|at| user[at] * item[at]).sum::<f64>() + item[bias];
    let score = merit(&item) + user[bias] + INTERCEPTS[usize::from(is_uniform)];
    let chance = |score: f64| 1.0 / (1.0 + (-score).exp());
    f64::from(weight)
        * match case.loss {
            Loss::Logistic => -reward * chance(score).ln() - (1.0 - reward) * chance(-score).ln(),
            Loss::Squared => 2.0 * (score / 4.0 - reward).powi(2),
            Loss::Bandit => -4.0 * reward * chance(score),
            Loss::Pairwise => -chance(merit(&item) - merit(&rows[RIVAL])).ln(),
        }
}

fn penalties(case: Case, n: usize, rows: &Rows) -> f64 {
    let cost = |row: &[f64], [_, on_vector, on_bias]: Pace, norm: Norm| -> f64 {
        let size = |x: f64| if norm == Norm::L1 { x.abs() } else { x * x / 2.0 };
        let strength = |at| f64::from(if at < case.factors { on_vector } else { on_bias });
        row.iter().enumerate().map(|(at, &x)| strength(at) * size(x)).sum()
    };
    let is_uniform = happening(case, n).0;
    let mut total = cost(&rows[USER], BASE, Norm::L2) + cost(&rows[ITEM], BASE, Norm::L2);
    if case.loss == Loss::Pairwise {
        total += cost(&rows[RIVAL], BASE, Norm::L2);
    }
    if is_uniform && case.splits_users {
        total += cost(&rows[USER_GAP], GAP, case.tie.norm);
    }
    if case.tie.is_pooled() {
        let apart: Vec<_> = (0..case.factors).map(|at| rows[ITEM][at] - rows[POOLED][at]).collect();
        total += cost(&apart, GAP, case.tie.norm);
    } else if is_uniform {
        total += cost(&rows[ITEM_GAP], GAP, case.tie.norm);
    }
    total
}

fn slope(loss: impl Fn(&Rows) -> f64, rows: &Rows, row: usize, at: usize) -> f64 {
    let nudged = |by: f64| {
        let mut rows = rows.clone();
        rows[row][at] += by;
        loss(&rows)
    };
    (nudged(1e-6) - nudged(-1e-6)) / 2e-6
}

/// One block's pass over events that share no user or item: their rows before and after it.
fn stepped(case: Case, count: usize, on: Instructions, seed: u64) -> ([Vec<Rows>; 2], Sums) {
    let (mut random, width) = (Random::new(seed), case.factors.div_ceil(CHUNK));
    // Clear of zero and of the pooled vector, where the L1 norm has its kinks.
    let mut draw = || (0.05 + 0.3 * random.unit() as f32) * [-1.0, 1.0][random.below(2)];
    let mut table = |has_gap: bool| {
        let (base, gap) = (vec![BASE; count], vec![GAP; if has_gap { count } else { 0 }]);
        let mut table = Table::new(Paces { base: &base, gap: &gap }, &[], 1, case.factors);
        let mut stratum = table.strata.remove(0);
        for part in [&mut stratum.base, &mut stratum.gap] {
            for slot in 0..part.rows.len() {
                part.rows[slot].bias = draw();
                let vector = part.vector_mut(slot, width).iter_mut().flat_map(|it| &mut it.0);
                vector.take(case.factors).for_each(|number| *number = draw());
            }
        }
        stratum
    };
    let mut strata = [table(case.splits_users), table(true), table(true)];
    strata[2].ids.iter_mut().for_each(|id| *id += count as u32);
    let mut pooled = vec![Chunk::default(); width];
    pooled.iter_mut().flat_map(|it| &mut it.0).take(case.factors).for_each(|it| *it = 0.02);
    let ids: Vec<u32> = (0..count as u32).collect();
    let liked = Pairs::new(&ids, &ids, count).unwrap();
    let shared = Shared {
        loss: case.loss,
        tie: case.tie,
        intercepts: INTERCEPTS,
        pooled,
        liked,
        decay: 1.0,
    };
    let row = |vector: &[Chunk], bias: f32| -> Vec<f64> {
        numbers(vector).take(case.factors).chain([bias]).map(f64::from).collect()
    };
    let snapshot = |[users, items, rivals]: &[table::Stratum; 3]| -> Vec<Rows> {
        let of = |part: &Part, n: usize| match part.rows.get(n) {
            Some(found) => row(part.vector(n, width), found.bias),
            None => vec![0.0; case.factors + 1],
        };
        let parts = [&users.base, &users.gap, &items.base, &items.gap, &rivals.base];
        let pooled = || row(&shared.pooled, 0.0);
        let rows = |n| std::array::from_fn(|at| parts.get(at).map_or_else(pooled, |it| of(it, n)));
        (0..count).map(rows).collect()
    };
    let before = snapshot(&strata);
    let event = |&n: &u32| {
        let (is_uniform, reward, weight) = happening(case, n as usize);
        Event::new(n, n, is_uniform, reward, weight)
    };
    let (mut events, mut none) = (ids.iter().map(event).collect(), Vec::new());
    let [users, items, rivals] = &mut strata;
    let block = Block { users, items: [items, rivals], shared: &shared };
    let sums = on.run(
        #[inline(always)]
        || block.learn([&mut events, &mut none], Random::new(seed)),
    );
    ([before, snapshot(&strata)], sums)
}

fn assert_descends(case: Case, n: usize, before: &Rows, after: &Rows) {
    let objective = |rows: &Rows| misfit(case, n, rows) + penalties(case, n, rows);
    for (row, at) in (USER..=RIVAL).flat_map(|row| (0..=case.factors).map(move |at| (row, at))) {
        let is_fixed = row == ITEM_GAP && case.tie.is_pooled();
        let expected = if is_fixed { 0.0 } else { slope(objective, before, row, at) };
        let found = (before[row][at] - after[row][at]) / f64::from(RATE);
        assert!((found - expected).abs() < 2e-3, "{case:?} {n} {row} {at}: {found} {expected}");
    }
}

fn ties() -> impl Iterator<Item = Tie> {
    let both = |norm| [None, Some(1.0)].map(|pooled_penalty| Tie { norm, pooled_penalty });
    [Norm::L1, Norm::L2].into_iter().flat_map(both)
}

#[test]
fn steps_follow_the_gradient_of_the_stated_objective() {
    for (&loss, tie) in LOSSES[..3].iter().flat_map(|loss| ties().map(move |tie| (loss, tie))) {
        for (factors, splits_users) in [(0, true), (5, true), (32, false), (32, true), (40, false)]
        {
            let case = Case { loss, tie, splits_users, factors };
            let ([before, after], sums) = stepped(case, 11, Instructions::best(), 1);
            (0..11).for_each(|n| assert_descends(case, n, &before[n], &after[n]));
            let total = |is_uniform: bool, row, at| -> f64 {
                let exposed = (0..11).filter(|&n| happening(case, n).0 == is_uniform);
                exposed.map(|n| slope(|rows| misfit(case, n, rows), &before[n], row, at)).sum()
            };
            // An intercept moves a score as the user's bias does.
            for (is_uniform, found) in [false, true].into_iter().zip(sums.slopes) {
                assert!((found - total(is_uniform, USER, factors)).abs() < 1e-5, "{case:?}");
            }
            for (at, found) in numbers(&sums.pooled_slopes).take(factors).enumerate() {
                assert!((f64::from(found) - total(true, POOLED, at)).abs() < 1e-5, "{case:?}");
            }
        }
    }
}

#[test]
fn a_pairwise_step_follows_its_gradient_unless_the_rival_is_liked() {
    for factors in [5, 32] {
        let case = Case { loss: Loss::Pairwise, tie: SEPARATE, splits_users: false, factors };
        let runs = (0..20).map(|seed| stepped(case, 1, Instructions::best(), seed).0);
        let moved: Vec<_> = runs.filter(|[before, after]| before != after).collect();
        moved.iter().for_each(|[before, after]| assert_descends(case, 0, &before[0], &after[0]));
        assert!((4..=16).contains(&moved.len()), "one of the two items is liked");
    }
}

#[test]
fn a_penalty_stops_at_zero() {
    assert_eq!([0.75, 0.25, -0.25, -2.0].map(|x| Norm::L1.shrink(x, 0.5)), [0.25, 0.0, 0.0, -1.5]);
    assert_eq!([0.25, 9.0].map(|pull| Norm::L2.shrink(2.0, pull)), [1.5, 0.0]);
}

/// Enough events for two blocks at once.
fn trained(loss: Loss, tie: Tie, seed: u64, on: Instructions, threads: usize) -> Model<Vec<f32>> {
    const EVENTS: usize = 66_000;
    let mut random = Random::new(5);
    let mut ids = |end| (0..EVENTS).map(|_| random.below(end) as u32).collect::<Vec<_>>();
    let (users, items) = (ids(3001), ids(703));
    let rewards: Vec<_> = users.iter().zip(&items).map(|(u, i)| ((u + i) % 2) as f32).collect();
    let first_uniform = if loss.predicts_rewards() { EVENTS - 9_000 } else { EVENTS };
    let events =
        Events { users: &users, items: &items, rewards: &rewards, weights: None, first_uniform };
    let all = vec![[0.05, 0.01, 0.01]; 3001];
    let paces = |rows: usize| Paces { base: &all[..rows], gap: &all[..rows] };
    let plan =
        Plan { loss, tie, factors: 20, epochs: 1, users: paces(3001), items: paces(703), seed };
    let mut trainer = Trainer::new(events, plan).unwrap();
    trainer.epoch(on, Workers::new(threads)).unwrap();
    assert!(trainer.epoch(on, Workers::new(threads)).is_err());
    trainer.model(true)
}

#[test]
fn threads_and_instructions_change_no_bit_and_the_seed_does() {
    let pooled = Tie { norm: Norm::L1, pooled_penalty: Some(1.0) };
    for (loss, tie) in LOSSES.into_iter().zip([pooled, SEPARATE, SEPARATE, SEPARATE]) {
        let mut families = Vec::from_iter(Instructions::available()).into_iter().cycle();
        let expected = trained(loss, tie, 0, families.next().unwrap(), 1);
        for (threads, on) in [2, 7].into_iter().zip(families) {
            assert!(trained(loss, tie, 0, on, threads) == expected, "{loss:?} {on:?}");
        }
        assert!(trained(loss, tie, 1, Instructions::best(), 2) != expected);
    }
}

#[test]
fn scores_and_the_best_items_match_a_plain_sort() {
    let (user_count, item_count, mut random) = (131, 77, Random::new(2));
    for factors in [0, 3, 32] {
        // Halves add up exactly, and often tie.
        let mut draw = |count| (0..count).map(|_| random.below(5) as f32 / 2.0 - 1.0).collect();
        let parts: [Vec<f32>; 4] =
            [user_count * factors, user_count, item_count * factors, item_count].map(&mut draw);
        let side = |at: usize| Side { vectors: &parts[at][..], biases: &parts[at + 1][..] };
        let model = Model { users: side(0), items: side(2), intercept: 0.25 };
        let plain = |user: u32, item: u32| {
            let (user, item) = (user as usize, item as usize);
            let product = |at| parts[0][user * factors + at] * parts[2][item * factors + at];
            let own = || parts[1][user] + (0..factors).map(product).sum::<f32>();
            0.25 + parts[3][item] + if user < user_count { own() } else { 0.0 }
        };
        let is_seen = |user: u32, item: u32| user == 4 || (user < 99 && (user + item) % 3 == 1);
        let asked: Vec<u32> = (0..user_count as u32).rev().chain([UNSEEN]).collect();
        let pairs = asked.iter().flat_map(|&user| (0..item_count as u32).map(move |it| (user, it)));
        let (users, items): (Vec<_>, Vec<_>) = pairs.clone().unzip();
        let expected: Vec<_> = pairs.clone().map(|(user, item)| plain(user, item)).collect();
        assert_eq!(model.scores(&users, &items, Workers::new(2)).unwrap(), expected);

        let (users, items): (Vec<_>, Vec<_>) = pairs.filter(|&(u, i)| is_seen(u, i)).unzip();
        let seen = Pairs::new(&users, &items, user_count).unwrap();
        for k in [1, 10, item_count] {
            let mut expected = Top { items: Vec::new(), scores: Vec::new() };
            for &user in &asked {
                let mut left: Vec<_> =
                    (0..item_count as u32).filter(|&item| !is_seen(user, item)).collect();
                left.sort_by(|&a, &b| plain(user, b).total_cmp(&plain(user, a)));
                for found in (0..k).map(|place| left.get(place)) {
                    expected.items.push(*found.unwrap_or(&UNSEEN));
                    expected.scores.push(found.map_or(0.0, |&item| plain(user, item)));
                }
            }
            for on in Instructions::available() {
                assert_eq!(model.top(&asked, k, &seen, on, Workers::new(2)).unwrap(), expected);
            }
        }
    }
}
