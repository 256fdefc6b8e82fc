//! F8: collections whose entries expire.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use delay_map::HashMapDelay;
use tokio_stream::Stream;

use super::names::count;
use super::pending::{length, steady_state, timeout};
use crate::measure::{Dice, Round};
use crate::peers::rig::{BATCH, Rig};
use crate::suite::{Case, Entrant, Role, contenders};

const QUEUE: Entrant<tickwheel::DelayQueue<usize>> = Entrant::new(Role::Ours, "tickwheel");
const TOKIO_UTIL: Entrant<tokio_util::time::DelayQueue<usize>> =
    Entrant::new(Role::Peer, "tokio-util");
const MAP: Entrant<tickwheel::DelayMap<usize, usize>> = Entrant::new(Role::Ours, "tickwheel");
const DELAY_MAP: Entrant<HashMapDelay<usize, usize>> = Entrant::new(Role::Peer, "delay_map");

#[derive(Clone, Copy)]
enum Operation {
    Replace,
    Touch,
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (name, operation) in [("replace", Operation::Replace), ("touch", Operation::Touch)] {
        for live in [1000, 1_000_000] {
            let case = |kind, all| {
                Case::new(format!("F8/{kind}/{name}/{}", count(live)), all).lasts(length(live))
            };
            let queues = contenders![QUEUE, TOKIO_UTIL => |it| churn(it, live, operation)];
            let maps = contenders![MAP, DELAY_MAP => |it| churn(it, live, operation)];
            cases.extend([case("queue", queues), case("map", maps)]);
        }
    }
    cases
}

/// A collection of the numbers below some bound.
trait Expiring: Default + Send + 'static {
    type Key: Send;

    fn add(&mut self, index: usize, ttl: Duration) -> Self::Key;
    /// Returns false if the entry has expired, and will come from [`Expiring::expired`].
    fn take(&mut self, index: usize, key: &Self::Key) -> bool;
    fn extend(&mut self, index: usize, key: &Self::Key, ttl: Duration);
    fn expired(&mut self, cx: &mut Context<'_>) -> Option<usize>;
}

macro_rules! delay_queue {
    ($queue:ty, $key:ty) => {
        impl Expiring for $queue {
            type Key = $key;

            #[inline]
            fn add(&mut self, index: usize, ttl: Duration) -> $key {
                self.insert(index, ttl)
            }

            #[inline]
            fn take(&mut self, index: usize, key: &$key) -> bool {
                assert!(self.remove(key).into_inner() == index);
                true
            }

            #[inline]
            fn extend(&mut self, _: usize, key: &$key, ttl: Duration) {
                self.reset(key, ttl);
            }

            fn expired(&mut self, cx: &mut Context<'_>) -> Option<usize> {
                match self.poll_expired(cx) {
                    Poll::Ready(entry) => Some(entry?.into_inner()),
                    Poll::Pending => None,
                }
            }
        }
    };
}

delay_queue!(tickwheel::DelayQueue<usize>, tickwheel::delay_queue::Key);
delay_queue!(
    tokio_util::time::DelayQueue<usize>,
    tokio_util::time::delay_queue::Key
);

impl Expiring for tickwheel::DelayMap<usize, usize> {
    type Key = ();

    #[inline]
    fn add(&mut self, index: usize, ttl: Duration) {
        assert!(self.insert(index, index, ttl).is_none());
    }

    #[inline]
    fn take(&mut self, index: usize, (): &()) -> bool {
        self.remove(&index).is_some()
    }

    #[inline]
    fn extend(&mut self, index: usize, (): &(), ttl: Duration) {
        self.touch(&index, ttl);
    }

    fn expired(&mut self, cx: &mut Context<'_>) -> Option<usize> {
        match self.poll_expired(cx) {
            Poll::Ready((index, _)) => Some(index),
            Poll::Pending => None,
        }
    }
}

impl Expiring for HashMapDelay<usize, usize> {
    type Key = ();

    #[inline]
    fn add(&mut self, index: usize, ttl: Duration) {
        self.insert_at(index, index, ttl);
    }

    #[inline]
    fn take(&mut self, index: usize, (): &()) -> bool {
        self.remove(&index).is_some()
    }

    #[inline]
    fn extend(&mut self, index: usize, (): &(), ttl: Duration) {
        self.update_timeout(&index, ttl);
    }

    fn expired(&mut self, cx: &mut Context<'_>) -> Option<usize> {
        match Pin::new(self).poll_next(cx) {
            Poll::Ready(entry) => Some(entry?.unwrap().0),
            Poll::Pending => None,
        }
    }
}

/// Works on random entries. Between batches it polls for expired ones, and puts them back.
fn churn<C: Expiring>(entrant: &Entrant<C>, live: usize, operation: Operation) -> Round {
    let ttl = timeout(live);
    Rig::new(entrant.mode, 1).repeat(move |_| {
        let (mut entries, mut dice) = (C::default(), Dice::new(1));
        let mut keys: Vec<_> = (0..live).map(|index| entries.add(index, ttl)).collect();
        Box::new(move |cx| {
            for _ in 0..BATCH {
                let index = dice.below(live);
                match operation {
                    Operation::Touch => entries.extend(index, &keys[index], ttl),
                    Operation::Replace => {
                        if entries.take(index, &keys[index]) {
                            keys[index] = entries.add(index, ttl);
                        }
                    }
                }
            }
            while let Some(index) = entries.expired(cx) {
                keys[index] = entries.add(index, ttl);
            }
        })
    });
    steady_state(live)
}
