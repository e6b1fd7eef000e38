//! Picks each action's best option for a row, and then the row's best actions.

use crate::error::{Result, require};

/// Rows whose best options stay in the first-level cache.
const ROWS: usize = 256;

/// The options of one action.
pub struct Menu<'a> {
    pub costs: &'a [f64],
    /// Among equal gains, the option nearest to the row's origin wins, and then the first.
    pub positions: &'a [f64],
    pub origins: &'a [f64],
    /// By option and row. NaN rules an option out.
    pub variances: &'a [f32],
}

/// What a gain must exceed.
#[derive(Clone, Copy)]
pub struct Standard {
    /// In standard errors.
    pub caution: f64,
    /// After the cost.
    pub least_gain: f64,
    /// Whether scores are probabilities, and variances in units of `p * (1 - p)`.
    pub of_chances: bool,
}

pub struct Candidates<'a> {
    pub rows: usize,
    /// By version and row: the row as it is, then every option of every menu. More is better.
    pub scores: &'a [f64],
    pub menus: &'a [Menu<'a>],
}

/// A line for each piece of advice, by row and rank.
#[derive(Debug, Default, PartialEq)]
pub struct Advice {
    pub rows: Vec<u32>,
    pub ranks: Vec<u32>,
    /// Numbered through all the menus.
    pub options: Vec<u32>,
    pub gains: Vec<f64>,
    pub noises: Vec<f64>,
}

/// One menu's best option so far, for a run of rows.
#[derive(Clone)]
struct Best {
    nets: [f64; ROWS],
    distances: [f64; ROWS],
    options: [u64; ROWS],
}

impl Standard {
    #[inline(always)]
    fn variance(&self, listed: f32, before: f64, after: f64) -> f64 {
        let middle = (before + after) / 2.0;
        f64::from(listed) * if self.of_chances { middle * (1.0 - middle) } else { 1.0 }
    }
}

pub fn choose(candidates: &Candidates, standard: Standard, top: usize) -> Result<Advice> {
    let Candidates { rows, scores, menus } = *candidates;
    let fits = |menu: &Menu| {
        menu.positions.len() == menu.costs.len()
            && menu.origins.len() == rows
            && menu.variances.len() == menu.costs.len() * rows
    };
    let options: usize = menus.iter().map(|menu| menu.costs.len()).sum();
    require(menus.iter().all(fits) && scores.len() == (1 + options) * rows, "scores do not fit")?;
    let mut firsts = vec![0];
    menus.iter().for_each(|menu| firsts.push(firsts[firsts.len() - 1] + menu.costs.len()));
    let blank =
        Best { nets: [standard.least_gain; ROWS], distances: [0.0; ROWS], options: [0; ROWS] };
    let (mut advice, mut bests) = (Advice::default(), vec![blank.clone(); menus.len()]);
    for start in (0..rows).step_by(ROWS) {
        let count = ROWS.min(rows - start);
        for ((menu, best), first) in menus.iter().zip(&mut bests).zip(&firsts) {
            best.clone_from(&blank);
            for option in 0..menu.costs.len() {
                let pair = [0, 1 + first + option].map(|at| &scores[at * rows + start..][..count]);
                best.consider(menu, option, start, pair, standard);
            }
        }
        for (at, row) in (start..start + count).enumerate() {
            for rank in (1..).take(top) {
                let leader =
                    (0..menus.len()).fold((standard.least_gain, usize::MAX), |lead, it| {
                        if bests[it].nets[at] > lead.0 { (bests[it].nets[at], it) } else { lead }
                    });
                let Some(best) = bests.get_mut(leader.1) else { break };
                best.nets[at] = standard.least_gain;
                let (own, first) = (best.options[at] as usize, firsts[leader.1]);
                let (before, after) = (scores[row], scores[(1 + first + own) * rows + row]);
                let listed = menus[leader.1].variances[own * rows + row];
                advice.rows.push(row as u32);
                advice.ranks.push(rank);
                advice.options.push((first + own) as u32);
                advice.gains.push(after - before);
                advice.noises.push(standard.variance(listed, before, after).sqrt());
            }
        }
    }
    Ok(advice)
}

impl Best {
    /// Written without branches, so that it runs on vectors.
    fn consider(
        &mut self,
        menu: &Menu,
        option: usize,
        start: usize,
        [before, after]: [&[f64]; 2],
        standard: Standard,
    ) {
        let count = before.len().min(ROWS);
        let (after, origins) = (&after[..count], &menu.origins[start..][..count]);
        let variances = &menu.variances[option * menu.origins.len() + start..][..count];
        let (cost, position) = (menu.costs[option], menu.positions[option]);
        let (bar, is_bold) = (standard.caution.powi(2), standard.caution == 0.0);
        for at in 0..count {
            let (gain, distance) = (after[at] - before[at], (position - origins[at]).abs());
            let variance = standard.variance(variances[at], before[at], after[at]);
            let is_clear = (gain * gain > bar * variance) | (is_bold & !variances[at].is_nan());
            let (net, best) = (gain - cost, self.nets[at]);
            let wins =
                is_clear & ((net > best) | ((net == best) & (distance < self.distances[at])));
            self.nets[at] = if wins { net } else { best };
            self.distances[at] = if wins { distance } else { self.distances[at] };
            self.options[at] = if wins { option as u64 } else { self.options[at] };
        }
    }
}
