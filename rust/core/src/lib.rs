//! Liftwood's engine. It knows nothing of Python.

pub mod error;
pub mod ranking;
pub mod workers;
