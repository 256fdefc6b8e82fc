//! Runs tickwheel with libraries that are too heavy to be its own dev-dependencies.
//!
//! The examples in `docs/` that need those libraries, or a feature, are this crate's doctests.
#![cfg(doctest)]

#[cfg(all(
    any(target_os = "linux", target_os = "macos", target_os = "freebsd"),
    not(tickwheel_portable)
))]
#[doc = include_str!("../../../docs/embedding.md")]
mod embedding {}

#[doc = include_str!("../../../docs/migration.md")]
mod migration {}

#[doc = include_str!("../../../docs/testing.md")]
mod testing {}
