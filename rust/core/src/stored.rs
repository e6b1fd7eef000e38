//! The engine's parts as bytes, in postcard's wire format.
//!
//! The order and types of a stored type's fields are the file format: changing them needs a new
//! format version and a migration.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, require};

pub trait Stored: Serialize + DeserializeOwned {
    /// Everything that the engine relies on, since bytes may come from anywhere.
    fn check(&self) -> Result<()>;

    fn to_bytes(&self) -> Result<Vec<u8>> {
        postcard::to_stdvec(self).map_err(|error| Error::Invalid(error.to_string()))
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (part, rest): (Self, _) =
            postcard::take_from_bytes(bytes).map_err(|error| Error::Invalid(error.to_string()))?;
        require(rest.is_empty(), "a section has bytes left over")?;
        part.check()?;
        Ok(part)
    }
}
