//! Vectors for users and items: training them by stochastic gradient descent, and scoring them.

mod block;
mod chunk;
mod loss;
mod pairs;
mod score;
mod table;
#[cfg(test)]
mod tests;
mod top;
mod train;

pub use loss::{Loss, Norm, Tie};
pub use pairs::Pairs;
pub use score::{Model, Side, UNSEEN, sigmoid};
pub use table::{Pace, Paces};
pub use top::Top;
pub use train::{Events, Health, Plan, Trainer};
