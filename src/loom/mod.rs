//! The loom models, and what they run on. `.ci/loom` builds this folder, and the package omits it.
//!
//! `sync` replaces the parts of `util::sync`, `sys.rs` is the back end of `sys`, and `world` gives
//! both a simulated clock.

mod models;
pub(crate) mod sync;
pub(crate) mod world;
