//! The same tests run in Node, in a page and in a worker.
#![cfg(target_family = "wasm")]

mod drivers;
mod event_loop;
mod futures;
mod manual_clock;
mod streams;
mod support;
