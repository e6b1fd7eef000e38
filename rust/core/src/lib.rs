//! Liftwood's engine. It knows nothing of Python.

pub mod bins;
pub mod error;
pub mod grow;
pub mod lanes;
pub mod learn;
pub mod random;
pub mod ranking;
pub mod score;
pub mod simd;
pub mod stored;
pub mod tree;
pub mod units;
pub mod uplift;
pub mod workers;
