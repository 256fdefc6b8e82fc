//! F: timer futures that do not fire, or are due at once.

use std::future::{poll_fn, ready};
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::floors::{CLOCK, CLOCK_AND_WAKER, clock, clock_and_waker};
use super::{count, firing};
use crate::measure::{Dice, heap, secs, syscalls};
use crate::peers::rig::{Job, LONG, Repeat, Rig};
use crate::peers::timers::*;
use crate::suite::metric::{ALLOCATIONS, BYTES, COST, SYSCALLS};
use crate::suite::{Case, Entrant, Goal, Role, Sample, contenders};

const ALONE: Entrant<Tickwheel> = Entrant::new(Role::Floor, "one-worker");
const TOKIO_UTIL: Entrant<Tokio> = Entrant::new(Role::Peer, "tokio-util");

pub fn cases() -> Vec<Case> {
    // These are quick and close, so they get more rounds.
    let thorough = |case: Case| {
        if case.rounds > 1 {
            case.rounds(5)
        } else {
            case
        }
    };
    let mut cases: Vec<_> = arming().into_iter().map(thorough).collect();
    cases.extend(firing::costs());
    cases.extend(queueing());
    cases.extend(overdue());
    let all = contenders![OURS, TOKIO, ALT, ASYNC_IO => |it| memory(it)];
    cases.push(
        Case::new("F10", "a pending sleep, future and entry, among 1M", all)
            .shows(BYTES, [Goal::at_most(72.0)])
            .shows(ALLOCATIONS, [Goal::at_most(0.0)])
            .rounds(1),
    );
    cases
}

fn arming() -> Vec<Case> {
    let sleeping = |others| {
        let all = contenders![
            OURS, HOSTED, TOKIO, ALT, ASYNC_IO, FUTURES_TIMER => |it| sleep_cost(it, 1, others);
            CLOCK_AND_WAKER => |_| clock_and_waker()
        ];
        let work = format!("`sleep`: create, poll, drop; {} others live", count(others));
        Case::new("F1", work, all).shows(COST, [Goal::beats(2.0, TOKIO.name)])
    };
    let calls = contenders![OURS, HOSTED, TOKIO, ALT, ASYNC_IO => |it| {
        system_calls(it, 20_000, |times| sleep_and_drop(it).times(times))
    }];
    let pending_once = contenders![
        OURS, TOKIO, ALT, PINGORA => |it| timeout_pending_once(it);
        CLOCK_AND_WAKER => |_| clock_and_waker()
    ];
    let ready = contenders![OURS, TOKIO, PINGORA => |it| timeout_ready(it); CLOCK => |_| clock()];
    let ready_at = contenders![OURS, TOKIO => |it| timeout_at_ready(it); CLOCK => |_| clock()];
    let resets = contenders![OURS, TOKIO, ALT => |it| reset_later(it)];
    let parallel = contenders![
        OURS, HOSTED, TOKIO, ALT, ASYNC_IO => |it| sleep_cost(it, 2, 0);
        ALONE => |it| sleep_cost(it, 1, 0)
    ];
    let scaling = [
        Goal::beats(4.0, TOKIO.name),
        Goal::beats(2.0, ALT.name),
        Goal::within(1.3, ALONE.name).only(OURS.name),
    ];
    vec![
        sleeping(0),
        sleeping(1000),
        sleeping(1_000_000),
        Case::new("F1", "`sleep`: create, poll, drop", calls)
            .shows(SYSCALLS, [])
            .rounds(1),
        Case::new(
            "F2",
            "`timeout` on a future that is pending once",
            pending_once,
        )
        .shows(COST, [Goal::beats_best(2.0)]),
        Case::new("F3", "`timeout` on a ready future", ready)
            .shows(COST, [Goal::within(1.2, CLOCK.name)]),
        // Half the cost of reading the clock leaves no room to have read it.
        Case::new("F3", "`timeout_at` on a ready future", ready_at)
            .shows(COST, [Goal::within(0.5, CLOCK.name)]),
        Case::new("F4", "`reset` to later, then poll", resets)
            .shows(COST, [Goal::beats(3.0, TOKIO.name)]),
        Case::new(
            "F5",
            "`sleep`: create, poll, drop; two workers at once",
            parallel,
        )
        .shows(COST, scaling),
    ]
}

fn queueing() -> Vec<Case> {
    let case = |live, method, relative| {
        let work = format!("`DelayQueue`: `remove` + `{method}`, {} live", count(live));
        let all = contenders![OURS, TOKIO_UTIL => |it| delay_queue(it, live, relative)];
        Case::new("F8", work, all).shows(COST, [Goal::beats_best(2.5)])
    };
    let both = |live| [case(live, "insert", true), case(live, "insert_at", false)];
    [1000, 1_000_000].into_iter().flat_map(both).collect()
}

fn overdue() -> Vec<Case> {
    let kinds = [
        ("`sleep(0)`", Some(Duration::ZERO)),
        ("`sleep` of 1 ns", Some(Duration::from_nanos(1))),
        ("an overdue interval tick", None),
    ];
    let both = |(work, sleep)| {
        let times = contenders![
            OURS, TOKIO, ALT => |it| {
                Sample::of(COST, Rig::primed(it, 1).time(&|_, times| due_at_once(it, sleep, times)))
            };
            CLOCK => |_| clock()
        ];
        let calls = contenders![OURS, TOKIO => |it| {
            system_calls(it, 300, |times| due_at_once(it, sleep, times))
        }];
        [
            Case::new("F9", work, times).shows(COST, [Goal::beats(2.0, TOKIO.name)]),
            // Not zero: the runtime polls for I/O now and then, whatever the timers do.
            Case::new("F9", format!("{work}, in the kernel"), calls)
                .shows(SYSCALLS, [Goal::at_most(0.01)])
                .rounds(1),
        ]
    };
    kinds.into_iter().flat_map(both).collect()
}

fn arm_and_drop<T: Sleeps>(cx: &mut Context<'_>) {
    assert!(pin!(T::sleep(black_box(LONG))).poll(cx).is_pending());
}

fn sleep_and_drop<T: Sleeps>(_: &Entrant<T>) -> Repeat {
    Repeat::new(arm_and_drop::<T>)
}

pub fn sleep_cost<T: Sleeps>(entrant: &Entrant<T>, workers: usize, others: usize) -> Sample {
    Rig::crowded(entrant, workers, others).cost(|| arm_and_drop::<T>)
}

/// A future that is pending the first time that it is polled. Its caller polls again unasked.
pub fn pending_once() -> impl Future<Output = ()> + Send {
    let mut polled = false;
    poll_fn(
        move |_| match black_box(std::mem::replace(&mut polled, true)) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        },
    )
}

/// Takes a timeout around [`pending_once`] to its end.
#[inline]
pub fn poll_twice<E>(timeout: impl Future<Output = Result<(), E>>, cx: &mut Context<'_>) {
    let mut timeout = pin!(timeout);
    assert!(timeout.as_mut().poll(cx).is_pending());
    assert!(matches!(timeout.poll(cx), Poll::Ready(Ok(()))));
}

fn timeout_pending_once<T: Timeouts>(entrant: &Entrant<T>) -> Sample {
    Rig::primed(entrant, 1)
        .cost(|| |cx| poll_twice(T::timeout(black_box(LONG), pending_once()), cx))
}

#[inline(always)]
fn expect_ready<E>(timeout: impl Future<Output = Result<u8, E>>, cx: &mut Context<'_>) {
    assert!(matches!(
        black_box(pin!(timeout)).poll(cx),
        Poll::Ready(Ok(7))
    ));
}

fn timeout_ready<T: Timeouts>(entrant: &Entrant<T>) -> Sample {
    Rig::primed(entrant, 1).cost(|| |cx| expect_ready(T::timeout(black_box(LONG), ready(7)), cx))
}

fn timeout_at_ready<T: TokioLike>(entrant: &Entrant<T>) -> Sample {
    Rig::primed(entrant, 1).cost(|| {
        let deadline = T::now() + LONG;
        move |cx| expect_ready(T::timeout_at(black_box(deadline), ready(7)), cx)
    })
}

fn reset_later<T: TokioLike>(entrant: &Entrant<T>) -> Sample {
    Rig::primed(entrant, 1).cost(|| {
        let mut deadline = T::now() + LONG;
        let mut sleep = Box::pin(T::sleep_until(deadline));
        move |cx| {
            deadline = deadline + Duration::from_micros(1);
            T::reset(sleep.as_mut(), deadline);
            assert!(sleep.as_mut().poll(cx).is_pending());
        }
    })
}

fn delay_queue<T: TokioLike>(entrant: &Entrant<T>, live: usize, relative: bool) -> Sample {
    Rig::primed(entrant, 1).cost(|| {
        let (mut queue, mut dice, start) = (T::DelayQueue::default(), Dice::new(1), T::now());
        let insert = move |queue: &mut _, dice: &mut Dice, index| {
            let delay = dice.duration(&(LONG..2 * LONG));
            match relative {
                true => T::insert(queue, index, delay),
                false => T::insert_at(queue, index, start + delay),
            }
        };
        let mut keys: Vec<_> = (0..live)
            .map(|index| insert(&mut queue, &mut dice, index))
            .collect();
        move |_| {
            let index = dice.below(live);
            assert!(T::remove(&mut queue, &keys[index]) == index);
            keys[index] = insert(&mut queue, &mut dice, index);
        }
    })
}

/// Awaits `times` sleeps of the given length, or else as many ticks that are long overdue.
fn due_at_once<T: TokioLike>(_: &Entrant<T>, sleep: Option<Duration>, times: u64) -> Job {
    let Some(length) = sleep else {
        return Box::pin(tick_each_nanosecond::<T>(secs(1), times));
    };
    Box::pin(async move {
        for _ in 0..times {
            T::sleep(black_box(length)).await;
        }
    })
}

pub async fn tick_each_nanosecond<T: TokioLike>(behind: Duration, ticks: u64) {
    let start = T::Instant::from(Instant::now() - behind);
    let mut interval = T::interval_at(start, Duration::from_nanos(1));
    let mut last = start;
    for _ in 0..ticks {
        last = T::tick(&mut interval).await;
    }
    assert_eq!(last - start, Duration::from_nanos(ticks - 1));
}

/// System calls for each of the `times` operations of a job, once it has warmed up.
pub fn system_calls<T: Sleeps>(
    entrant: &Entrant<T>,
    times: u64,
    job: impl Fn(u64) -> Job,
) -> Sample {
    syscalls::watch();
    let (warm_up, job) = (job(10), job(times));
    let calls = Rig::primed(entrant, 1).run(async {
        warm_up.await;
        let before = syscalls::count();
        job.await;
        syscalls::count() - before
    });
    Sample::of(SYSCALLS, calls as f64 / times as f64)
}

/// Allocations are counted per create, poll and drop, once that has reached a steady state.
fn memory<T: Sleeps>(entrant: &Entrant<T>) -> Sample {
    const LIVE: usize = 1_000_000;
    const TIMES: u64 = 100_000;
    let rig = Rig::primed(entrant, 1);
    heap::watch();
    rig.keep_pending::<T>(LIVE);
    let bytes = heap::bytes();
    let [warm_up, job] = [TIMES; 2].map(|times| sleep_and_drop(entrant).times(times));
    let allocations = rig.run(async {
        warm_up.await;
        let before = heap::allocations();
        job.await;
        heap::allocations() - before
    });
    Sample::of(BYTES, bytes / LIVE as f64).and(ALLOCATIONS, allocations as f64 / TIMES as f64)
}
