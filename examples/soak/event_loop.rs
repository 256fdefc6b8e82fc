//! The reactor that the remote timers go to, on a thread of its own.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread;

use tickwheel::{Reactor, Remote};

use crate::ledger::Record;
use crate::signals;

/// Small, so that senders often find the queue full.
const CAPACITY: usize = 256;

static PENDING: AtomicU64 = AtomicU64::new(0);

/// The first call starts the loop.
pub fn remote() -> &'static Remote<Arc<Record>> {
    static REMOTE: LazyLock<Remote<Arc<Record>>> = LazyLock::new(|| {
        let builder = Reactor::builder().remote_capacity(CAPACITY);
        let reactor = builder.build().expect("two descriptors are free");
        let remote = reactor.remote();
        thread::spawn(|| run(reactor));
        remote
    });
    &REMOTE
}

/// How many timers the reactor held when it last woke.
pub fn pending() -> u64 {
    PENDING.load(Relaxed)
}

fn run(mut reactor: Reactor<Arc<Record>>) {
    signals::enlist();
    let mut events = mio::Events::with_capacity(8);
    loop {
        reactor.poll(&mut events, None).expect("polling works");
        while let Some(record) = reactor.pop_expired() {
            record.fire();
        }
        PENDING.store(reactor.len() as u64, Relaxed);
    }
}
