//! F11: the stream adapters, for each item.

use std::future::poll_fn;
use std::hint::black_box;
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use futures_time::time::Duration as Window;
use tokio_stream::Stream;

use super::pending::{FEW, Pool, steady_state, timeout};
use crate::measure::{Dice, Lengths, Round, ms, observe, tally};
use crate::peers::rig::{BATCH, Rig};
use crate::peers::streams::{Adapters, TOKIO_STREAM};
use crate::peers::timers::{HOSTED, OURS};
use crate::suite::{Case, Entrant, Mode, Role, contenders};

const FUTURES_TIME: Entrant = Entrant::new(Role::Peer, "futures-time");

pub fn cases() -> Vec<Case> {
    let limit = timeout(FEW);
    let timeouts = |burst| {
        contenders![
            OURS, TOKIO_STREAM => |it| feed_timeouts(it, burst);
            FUTURES_TIME => |_| feed(burst, move || {
                futures_time::stream::StreamExt::timeout(Source, Window::from(limit))
            })
        ]
    };
    let debounce = contenders![
        OURS => |_| feed(1, move || tickwheel::StreamExt::debounce(Source, limit));
        FUTURES_TIME => |_| feed(1, move || {
            futures_time::stream::StreamExt::debounce(Source, Window::from(limit))
        })
    ];
    let chunks = contenders![OURS, TOKIO_STREAM => |it| feed_chunks(it)];
    let throttle = contenders![OURS, HOSTED, TOKIO_STREAM => |it| throttle(it)];
    vec![
        Case::new("F11/timeout/single-items", timeouts(1)),
        Case::new("F11/timeout/bursts-of-32", timeouts(32)),
        Case::new("F11/debounce", debounce),
        Case::new("F11/chunks_timeout/16", chunks),
        Case::new("F11/throttle/20k-streams", throttle),
    ]
}

/// Items that have arrived for the stream that is being polled.
static ARRIVED: AtomicU64 = AtomicU64::new(0);

/// Yields the items that have [`ARRIVED`]. It keeps no waker, since [`feed`] polls it unasked.
struct Source;

impl Stream for Source {
    type Item = u64;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<u64>> {
        let Some(left) = ARRIVED.load(Relaxed).checked_sub(1) else {
            return Poll::Pending;
        };
        ARRIVED.store(left, Relaxed);
        Poll::Ready(Some(left))
    }
}

/// Calls `each` for every item of a stream that never ends.
async fn consume(stream: impl Stream, mut each: impl FnMut()) {
    let mut stream = pin!(stream);
    poll_fn(|cx| {
        loop {
            black_box(ready!(stream.as_mut().poll_next(cx)).unwrap());
            each();
        }
    })
    .await
}

/// Gives `burst` items to a random one of the streams, and polls it until it waits again.
fn feed<S: Stream + Send + 'static>(burst: u64, adapt: impl Fn() -> S + Send + 'static) -> Round {
    Rig::new(Mode::Plain, 1).repeat(move |cx| {
        let mut pool = Pool::new(FEW, cx, |_| consume(adapt(), || ()));
        Box::new(move |cx| {
            for _ in 0..BATCH / burst {
                ARRIVED.store(burst, Relaxed);
                assert!(pool.pick().poll(cx).is_pending());
                assert!(ARRIVED.load(Relaxed) == 0, "an item was left behind");
            }
        })
    });
    steady_state(FEW)
}

fn feed_timeouts<T: Adapters>(_: &Entrant<T>, burst: u64) -> Round {
    feed(burst, || T::timeout(Source, timeout(FEW)))
}

fn feed_chunks<T: Adapters>(_: &Entrant<T>) -> Round {
    feed(1, || T::chunks_timeout(Source, 16, timeout(FEW)))
}

/// Tasks whose streams always have an item ready, so that each item waits for a timer to fire.
fn throttle<T: Adapters>(entrant: &Entrant<T>) -> Round {
    const STREAMS: usize = 20_000;
    let (rig, mut dice) = (Rig::new(entrant.mode, 1), Dice::new(1));
    for _ in 0..STREAMS {
        let gap = dice.length(Lengths::Uniform(ms(50), ms(150)));
        rig.spawn(async move {
            let items = T::throttle(tokio_stream::iter(0_u64..), gap);
            consume(items, || tally::add(1)).await;
        });
    }
    observe(ms(300), 2 * STREAMS)
}
