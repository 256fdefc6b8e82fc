//! Other libraries' interfaces, each behind the feature of its name.

#[cfg(feature = "tokio")]
pub mod tokio;
