//! Timers that are cheap to arm and cancel, are never early and not rounded to milliseconds, and work
//! under any executor.
#![cfg_attr(feature = "std", doc = include_str!("overview.md"))]
#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(docsrs, doc(auto_cfg(hide(alarm_fd, web, feature = "std"))))]
#![cfg_attr(
    web,
    allow(
        dead_code,
        unused_imports,
        reason = "nothing there starts a thread or blocks"
    )
)]

extern crate alloc;

pub mod wheel;

#[cfg(feature = "std")]
mod adapters;
#[cfg(feature = "std")]
mod clock;
#[cfg(feature = "std")]
mod driver;
#[cfg(feature = "std")]
pub mod error;
// Its examples are tested by `Pages` below and in `tests/interop`, which has the libraries for them.
#[cfg(all(doc, not(doctest), feature = "std"))]
pub mod guide;
#[cfg(tickwheel_loom)]
mod loom;
#[cfg(feature = "std")]
mod park;
#[cfg(all(feature = "std", not(web)))]
mod reactor;
#[cfg(feature = "std")]
mod sys;
#[cfg(feature = "std")]
mod time;
#[cfg(feature = "std")]
mod util;

#[cfg(all(feature = "hyper", not(web)))]
pub use adapters::hyper;
#[cfg(all(feature = "quinn", not(web)))]
pub use adapters::quinn;
#[cfg(all(feature = "tokio", not(web)))]
pub use adapters::tokio;
#[cfg(feature = "tower")]
pub use adapters::tower;

#[cfg(feature = "std")]
pub use {
    clock::{Instant, entered::ClockGuard},
    driver::{
        builder::DriverBuilder,
        current::DriverGuard,
        handle::Driver,
        host::{Host, HostGuard},
        stats::{Lateness, Stats},
    },
    park::wait::Wait,
    time::{
        callback::{Callback, CancelGuard, TimerHandle, call_after, call_at, call_every},
        delay_map::DelayMap,
        delay_queue::{self, DelayQueue},
        interval::{Interval, interval, interval_at},
        manual_clock::ManualClock,
        missed::MissedTickBehavior,
        sleep::{Sleep, sleep, sleep_until},
        stream::{self, StreamExt},
        timeout::{FutureExt, Timeout, timeout, timeout_at},
        wall::{WallSleep, sleep_until_wall},
    },
};

#[cfg(all(feature = "std", not(web)))]
pub use {
    park::poller::RESERVED_TOKENS,
    reactor::{Reactor, ReactorBuilder, Remote, RemoteKey},
    time::blocking,
};

// Our own names hide all of tokio's but `pause`, `advance` and `resume`, which exist only in some
// builds. So a test that says `time::pause()` still compiles with `use tickwheel as time`.
#[cfg(all(feature = "tokio", not(web)))]
#[allow(unused_imports)]
#[doc(hidden)]
pub use ::tokio::time::*;

/// std's type, except in browsers and Node, where it is that of the `web-time` crate.
#[cfg(feature = "std")]
#[doc(no_inline)]
pub use clock::SystemTime;
#[doc(no_inline)]
pub use core::time::Duration;
/// The mio that [`Reactor`] is built on.
#[cfg(all(feature = "std", not(web)))]
pub use mio;

/// Compiles the examples in the pages that need no other library.
#[cfg(all(doctest, feature = "tokio"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/platforms.md")]
#[doc = include_str!("../docs/precision.md")]
struct Pages;
