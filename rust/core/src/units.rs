//! Outcomes on a standard scale, so that tolerances and priors need none of their own.

/// The grower sees `(outcome - offset) / scale`.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    pub offset: f64,
    pub scale: f64,
    /// Whether the outcome has at most two values, which then become 0 and 1.
    pub is_binary: bool,
}

impl Units {
    pub fn of(outcomes: &[f64]) -> Self {
        // The first two values set the direction, so that an outcome and its negative, or any two
        // codings of an event, grow the same trees.
        let first = outcomes[0];
        let other = outcomes.iter().copied().find(|&y| y != first).unwrap_or(first + 1.0);
        let is_either = |all, &y: &f64| all & ((y == first) | (y == other));
        if outcomes.chunks(1024).all(|chunk| chunk.iter().fold(true, is_either)) {
            return Self { offset: first, scale: other - first, is_binary: true };
        }
        let rows = outcomes.len() as f64;
        let offset: f64 = outcomes.iter().map(|y| y / rows).sum();
        let reach = outcomes.iter().fold(0.0, |reach: f64, y| reach.max((y - offset).abs()));
        let variance = outcomes.iter().map(|y| ((y - offset) / reach).powi(2)).sum::<f64>() / rows;
        Self { offset, scale: (reach * variance.sqrt()).copysign(other - first), is_binary: false }
    }

    pub fn standardise(&self, outcome: f64) -> f64 {
        match self.is_binary {
            true => f64::from(outcome != self.offset),
            false => (outcome - self.offset) / self.scale,
        }
    }
}
