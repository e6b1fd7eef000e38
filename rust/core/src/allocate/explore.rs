//! Random arms with exactly the stated chances, whose total cost is all but fixed.
//!
//! Independent draws could overspend by any amount. This is the pivotal method of Deville and
//! Tillé: two undecided rows trade chances in a fair bet that leaves their expected cost as it
//! is, until one of them is decided. Fair bets keep every row's chances. Only the last row of a
//! block is drawn on its own, so only that row can move the total.

use super::{Market, Units};
use crate::random::Random;

/// A row that may still get any arm of `open`.
#[derive(Default)]
struct Undecided {
    row: usize,
    /// `(arm, cost, chance)`.
    open: Vec<(u8, f64, f64)>,
}

impl Undecided {
    fn is_decided(&self) -> bool {
        self.open.len() <= 1
    }

    /// How far the expected cost can fall and rise by moving chance between the last two arms,
    /// which this orders by cost.
    #[inline(always)]
    fn room(&mut self) -> (f64, f64) {
        let [.., cheap, dear] = &mut self.open[..] else { return (0.0, 0.0) };
        if cheap.1 > dear.1 {
            std::mem::swap(cheap, dear);
        }
        (dear.2 * (dear.1 - cheap.1), cheap.2 * (dear.1 - cheap.1))
    }

    /// Raises the expected cost by `change`. If that is all the `room`, one arm drops out.
    #[inline(always)]
    fn shift(&mut self, change: f64, room: f64) {
        let [.., cheap, dear] = &mut self.open[..] else { return };
        if change.abs() >= room {
            return self.merge(change > 0.0);
        }
        let moved = change / (dear.1 - cheap.1);
        (cheap.2, dear.2) = ((cheap.2 - moved).max(0.0), (dear.2 + moved).max(0.0));
    }

    /// Gives the chance of both of the last two arms to one of them.
    #[inline(always)]
    fn merge(&mut self, into_last: bool) {
        let [.., other, last] = &mut self.open[..] else { return };
        let chance = other.2 + last.2;
        *other = if into_last { *last } else { *other };
        other.2 = chance;
        self.open.pop();
    }

    /// Draws between the last two arms, with no regard for cost.
    fn draw(&mut self, random: &mut Random) {
        let [.., other, last] = self.open[..] else { return };
        self.merge(random.unit() * (other.2 + last.2) < last.2);
    }
}

/// With chance `share`, a row's arm is replaced by one of all arms, each equally likely.
pub(super) fn explore(
    market: &Market,
    units: Units,
    share: f64,
    random: &mut Random,
    arms: &mut [u8],
) {
    let each = share / market.arms() as f64;
    let (mut held, mut next) = (Undecided::default(), Undecided::default());
    // Rows that bet together depend on each other, so they must not be neighbours in the input.
    for row in shuffled(arms.len(), random) {
        next.row = row;
        next.open.clear();
        next.open.extend((0..market.arms()).map(|arm| {
            let chance = if arm == usize::from(arms[row]) { 1.0 - share + each } else { each };
            (arm as u8, units.of(market.spend(arm, row)) as f64, chance)
        }));
        while !held.is_decided() && !next.is_decided() {
            bet(&mut held, &mut next, random);
        }
        if held.is_decided() {
            std::mem::swap(&mut held, &mut next);
        }
        if let [(arm, ..)] = next.open[..] {
            arms[next.row] = arm;
        }
    }
    while !held.is_decided() {
        held.draw(random);
    }
    if let [(arm, ..)] = held.open[..] {
        arms[held.row] = arm;
    }
}

#[inline(always)]
fn bet(first: &mut Undecided, second: &mut Undecided, random: &mut Random) {
    let (first_room, second_room) = (first.room(), second.room());
    if first_room.0.min(first_room.1) == 0.0 {
        return first.draw(random);
    }
    if second_room.0.min(second_room.1) == 0.0 {
        return second.draw(random);
    }
    let (rise, fall) = (first_room.1.min(second_room.0), first_room.0.min(second_room.1));
    if random.unit() * (rise + fall) < fall {
        first.shift(rise, first_room.1);
        second.shift(-rise, second_room.0);
    } else {
        first.shift(-fall, first_room.0);
        second.shift(fall, second_room.1);
    }
}

fn shuffled(count: usize, random: &mut Random) -> Vec<usize> {
    let mut order: Vec<_> = (0..count).collect();
    for end in (1..count).rev() {
        order.swap(end, random.below(end + 1));
    }
    order
}
