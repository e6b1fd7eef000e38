//! Liftwood's engine. It knows nothing of Python.

pub mod allocate;
pub mod bins;
pub mod embed;
pub mod error;
pub mod grow;
pub mod lanes;
pub mod learn;
pub mod matching;
pub mod random;
pub mod ranking;
pub mod score;
pub mod shap;
pub mod simd;
pub mod stored;
pub mod tree;
pub mod units;
pub mod uplift;
pub mod whatif;
pub mod workers;
