//! F1, F3 to F5, F9, F10, A1, A2 and X2: timer futures that do not fire, or are due at once.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll};
use std::thread;
use std::time::{Duration, Instant};

use hyper::rt::Timer;
use hyper_util::rt::TokioTimer;
use monoio::{LegacyDriver, RuntimeBuilder};
use tower::{Layer, Service, service_fn};

use super::names::count;
use super::pending::{FEW, Pool, length, steady_state, timeout};
use crate::measure::{Dice, Lengths, Round, ms, observe, secs, syscalls, tally, with_bytes};
use crate::peers::rig::{BATCH, Rig, batch, with_context};
use crate::peers::timers::*;
use crate::suite::metric::{ALLOCATIONS, BYTES, SYSCALLS};
use crate::suite::{Case, Entrant, Mode, Role, contenders};

const MONOIO: Entrant = Entrant::new(Role::Peer, "monoio");
const HYPER_UTIL: Entrant = Entrant::new(Role::Peer, "hyper-util");
const TOWER: Entrant = Entrant::new(Role::Peer, "tower");
const CLOCK: Entrant = Entrant::new(Role::Floor, "read-the-clock");

const MILLION: usize = 1_000_000;

pub fn cases() -> Vec<Case> {
    let replacing = |name: &str, live, lengths| {
        let all = contenders![
            OURS, HOSTED, TOKIO => |it| replace_sleeps(it, 1, live, lengths);
            MONOIO => |_| replace_in_monoio(live, lengths)
        ];
        Case::new(format!("{name}/{}", count(live)), all).lasts(length(live))
    };
    let fixed = |live| Lengths::Fixed(timeout(live));
    let sizes = [FEW, 20_000, MILLION];
    let mut cases = Vec::from(sizes.map(|live| replacing("F1/replace", live, fixed(live))));

    let ready = contenders![
        OURS, TOKIO, PINGORA => |it| timeout_ready(it);
        CLOCK => |_| read_the_clock()
    ];
    let parallel = contenders![OURS, HOSTED, TOKIO => |it| replace_sleeps(it, 2, FEW, fixed(FEW))];
    let resetting = |name, reads_clock| {
        Case::new(
            name,
            contenders![OURS, TOKIO => |it| reset_later(it, reads_clock)],
        )
    };
    let memory = contenders![OURS, TOKIO => |it| {
        with_bytes(MILLION, 0, || replace_sleeps(it, 1, MILLION, Lengths::Fixed(secs(60))))
    }];
    cases.extend([
        Case::new("F3/timeout-ready", ready).lasts(ms(200)),
        resetting("F4/reset/from-now", true),
        resetting("F4/reset/given-deadline", false),
        Case::new("F5/replace/2-workers", parallel),
        Case::new("F10/memory/1M", memory)
            .shows(&[BYTES, ALLOCATIONS])
            .lasts(ms(100))
            .fixed_rounds(1),
    ]);
    cases.extend(overdue());
    cases.extend(adapters());

    for live in [10, 1000, 100_000, MILLION] {
        let shortest = timeout(live);
        let shapes = [
            ("X2/fixed", fixed(live)),
            ("X2/uniform", Lengths::Uniform(shortest, 2 * shortest)),
            ("X2/log-uniform", Lengths::LogUniform(shortest)),
        ];
        cases.extend(shapes.map(|(name, lengths)| replacing(name, live, lengths).on_demand()));
    }
    cases
}

fn overdue() -> Vec<Case> {
    let kinds = [
        ("F9/sleep-0", Some(Duration::ZERO)),
        ("F9/sleep-1ns", Some(Duration::from_nanos(1))),
        ("F9/overdue-tick", None),
    ];
    let both = |(name, sleep)| {
        let costs = contenders![OURS, TOKIO => |it| due_at_once(it, sleep)];
        let calls = contenders![OURS, TOKIO => |it| {
            syscalls::watch();
            due_at_once(it, sleep)
        }];
        [
            Case::new(name, costs).lasts(ms(200)),
            Case::new(format!("{name}-calls"), calls)
                .shows(&[SYSCALLS])
                .lasts(ms(100))
                .fixed_rounds(1),
        ]
    };
    kinds.into_iter().flat_map(both).collect()
}

fn adapters() -> [Case; 2] {
    let limit = timeout(FEW);
    let hyper = contenders![
        OURS => |_| replace_hyper_sleeps(Box::new(tickwheel::hyper::Timer::new()));
        HYPER_UTIL => |_| replace_hyper_sleeps(Box::new(TokioTimer::new()))
    ];
    let stalled = || service_fn(|()| pending::<Result<(), Infallible>>());
    let tower = contenders![
        OURS => |_| replace_calls(tickwheel::tower::TimeoutLayer::new(limit).layer(stalled()));
        TOWER => |_| replace_calls(tower::timeout::TimeoutLayer::new(limit).layer(stalled()))
    ];
    [
        Case::new("A1/hyper-sleep/200", hyper),
        Case::new("A2/tower-timeout/200", tower),
    ]
}

/// An operation that drops a random one of `live` pending futures, and makes and polls another.
fn replacer<F: Future + 'static, M: FnMut(&mut Dice) -> F>(
    live: usize,
    cx: &mut Context<'_>,
    mut make: M,
) -> impl FnMut(&mut Context<'_>) + use<F, M> {
    let mut pool = Pool::new(live, cx, &mut make);
    move |cx| {
        let fresh = make(&mut pool.dice);
        let mut future = pool.pick();
        future.set(fresh);
        assert!(future.poll(cx).is_pending());
    }
}

fn replace_sleeps<T: Sleeps>(
    entrant: &Entrant<T>,
    workers: usize,
    live: usize,
    lengths: Lengths,
) -> Round {
    let rig = Rig::new(entrant.mode, workers);
    for _ in 0..workers {
        rig.repeat(move |cx| {
            batch(replacer(live, cx, move |dice| {
                T::sleep(dice.length(lengths))
            }))
        });
    }
    steady_state(live)
}

/// monoio's timers work only in its own runtime, which fires them only when it parks. So the task
/// sleeps until the next tick after every 10 ms of work.
fn replace_in_monoio(live: usize, lengths: Lengths) -> Round {
    let task = move || async move {
        let sleep = move |dice: &mut Dice| monoio::time::sleep(dice.length(lengths));
        let mut replace = with_context(|cx| replacer(live, cx, sleep)).await;
        loop {
            let start = Instant::now();
            while start.elapsed() < ms(10) {
                with_context(|cx| (0..BATCH).for_each(|_| replace(cx))).await;
                tally::add(BATCH);
            }
            monoio::time::sleep(Duration::ZERO).await;
        }
    };
    thread::spawn(move || {
        let runtime = RuntimeBuilder::<LegacyDriver>::new().enable_timer().build();
        runtime
            .unwrap()
            .block_on(async { monoio::spawn(task()).await })
    });
    steady_state(live)
}

fn replace_hyper_sleeps(timer: Box<dyn Timer + Send>) -> Round {
    let limit = timeout(FEW);
    Rig::new(Mode::Plain, 1)
        .repeat(move |cx| batch(replacer(FEW, cx, move |_| timer.sleep(limit))));
    steady_state(FEW)
}

fn replace_calls(mut service: impl Service<(), Future: Send> + Send + 'static) -> Round {
    Rig::new(Mode::Plain, 1).repeat(|cx| {
        // The inner service is always ready, so asking once is enough.
        assert!(matches!(service.poll_ready(cx), Poll::Ready(Ok(()))));
        batch(replacer(FEW, cx, move |_| service.call(())))
    });
    steady_state(FEW)
}

fn timeout_ready<T: Timeouts>(entrant: &Entrant<T>) -> Round {
    Rig::new(entrant.mode, 1).repeat(|_| {
        batch(|cx| {
            let timeout = pin!(T::timeout(black_box(secs(1)), ready(7)));
            assert!(matches!(black_box(timeout).poll(cx), Poll::Ready(Ok(7))));
        })
    });
    observe(ms(20), 1)
}

fn read_the_clock() -> Round {
    Rig::new(Mode::Plain, 1).repeat(|_| batch(|_| _ = black_box(Instant::now())));
    observe(ms(20), 1)
}

/// Moves a random pending sleep to one timeout from now, as an idle timeout is moved. Unless it
/// `reads_clock` every time, it reads it once in a batch.
fn reset_later<T: TokioLike>(entrant: &Entrant<T>, reads_clock: bool) -> Round {
    let limit = timeout(FEW);
    Rig::new(entrant.mode, 1).repeat(move |cx| {
        let mut pool = Pool::new(FEW, cx, |_| T::sleep_until(T::now() + limit));
        Box::new(move |cx| {
            let mut now = T::now();
            for _ in 0..BATCH {
                now = if reads_clock {
                    T::now()
                } else {
                    black_box(now)
                };
                let mut sleep = pool.pick();
                T::reset(sleep.as_mut(), now + limit);
                assert!(sleep.poll(cx).is_pending());
            }
        })
    });
    steady_state(FEW)
}

/// Awaits sleeps of the given length, or else ticks that are long overdue.
fn due_at_once<T: TokioLike>(entrant: &Entrant<T>, sleep: Option<Duration>) -> Round {
    Rig::new(entrant.mode, 1).spawn(async move {
        let mut interval = T::interval_at(Instant::now() - secs(1), Duration::from_nanos(1));
        loop {
            match black_box(sleep) {
                Some(length) => _ = T::sleep(length).await,
                None => _ = T::tick(&mut interval).await,
            }
            tally::add(1);
        }
    });
    observe(ms(20), 1)
}
