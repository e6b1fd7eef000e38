//! What can go wrong in the engine.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Refuses with `problem` unless `condition` holds.
pub fn require(condition: bool, problem: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(problem.to_owned())) }
}
