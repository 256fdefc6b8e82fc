//! Runs tickwheel with libraries that are too heavy to be its own dev-dependencies.
//!
//! The examples in `docs/` that need those libraries, or a feature, are this crate's doctests.
#![cfg(doctest)]

#[cfg(all(target_os = "linux", not(tickwheel_portable)))]
#[doc = include_str!("../../../docs/embedding.md")]
mod embedding {}

#[doc = include_str!("../../../docs/migration.md")]
mod migration {}

#[doc = include_str!("../../../docs/testing.md")]
mod testing {}
