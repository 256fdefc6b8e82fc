//! Under tokio, a timer never overtakes a result that was ready before its deadline.
//!
//! In each trial the result is ready in time, and the runtime is then busy until after the deadline.

use crate::{
    library::{
        Library::{self, Tickwheel, Tokio},
        Timer,
    },
    runtimes::*,
    support::*,
};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use std::{future::poll_fn, task::Poll};
use tickwheel::{Duration, Instant, sleep_until, timeout, timeout_at};
use tokio::sync::{mpsc, oneshot};

/// What keeps the runtime from seeing the result.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Load {
    AnotherTaskBlocks,
    Burst,
    /// The waiting task blocks between two polls of the timer.
    OwnTaskBlocks,
    /// The waiting task blocks after it has made the timer and before it first polls it.
    LateFirstPoll,
    /// The thread that polls I/O is held up with the reply in hand, as when it is preempted. Its
    /// worker counts as parked, and no other can poll I/O.
    PollerStalls,
}

const LOADS: [Load; 5] = [
    Load::AnotherTaskBlocks,
    Load::Burst,
    Load::OwnTaskBlocks,
    Load::LateFirstPoll,
    Load::PollerStalls,
];

/// What the task waits for.
#[derive(Clone, Copy, Debug)]
enum Awaited {
    Reply(Route),
    EarlierTimer(Library, Timer),
}

/// Puts a deadline on a future, and gives `None` if the deadline wins.
type Limit = fn(Instant, BoxFuture<'static, ()>) -> BoxFuture<'static, Option<()>>;

async fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    poll_fn(|cx| Poll::Ready(future.poll_unpin(cx))).await
}

/// Whether the result won, or `None` if the machine was too slow to make it ready in time.
async fn trial(limit: Limit, awaited: Awaited, load: Load, time: Duration) -> Option<bool> {
    let deadline = Instant::now() + time;
    let (send, result): (Sender, _) = match awaited {
        Awaited::Reply(route) => route.open(),
        Awaited::EarlierTimer(library, timer) => {
            (Box::new(|| ()), library.timer(timer, deadline - time / 2))
        }
    };
    let mut wait = limit(deadline, result).map(|won| won.is_some());
    if load != Load::LateFirstPoll && poll_once(&mut wait).await.is_ready() {
        assert_reached(deadline - time / 2);
        return None;
    }
    if load == Load::PollerStalls {
        let (sender, in_time) = oneshot::channel();
        let (stall, _socket) = in_poller(move || stall_past(deadline));
        let (make_both_ready, _other_socket) = in_poller(move || {
            stall();
            send();
            _ = sender.send(Instant::now() < deadline - time / 2);
        });
        make_both_ready();
        let won = wait.await;
        return in_time.await.unwrap().then_some(won);
    }
    let send_and_load = move || {
        send();
        let in_time = Instant::now() < deadline - time / 2;
        match load {
            Load::Burst => burst_past(deadline),
            _ => stall_past(deadline),
        }
        in_time
    };
    if matches!(load, Load::OwnTaskBlocks | Load::LateFirstPoll) {
        return send_and_load().then_some(wait.await);
    }
    let sender = tokio::spawn(async { send_and_load() });
    let won = wait.await;
    sender.await.unwrap().then_some(won)
}

#[track_caller]
fn assert_wins(setups: impl Iterator<Item = Setup>, awaited: Awaited, limit: Limit) {
    in_each(setups, |setup| {
        let wins =
            |load| with_enough_time(ms(20), |time| setup.run(trial(limit, awaited, load, time)));
        // A second relay would queue behind the burst, where tokio's timers overtake it too.
        let has_many_relays = matches!(awaited, Awaited::Reply(Route::Relays(2..)));
        let loads = LOADS
            .into_iter()
            .filter(|load| !has_many_relays || *load != Load::Burst);
        let lost = Vec::from_iter(loads.filter(|load| !wins(*load)));
        assert!(
            lost.is_empty(),
            "{awaited:?} lost under {lost:?} in {setup:?}"
        );
    });
}

fn sequential() -> impl Iterator<Item = Setup> {
    Setup::all().filter(|setup| setup.is_sequential())
}

/// Elsewhere tokio's own timers can overtake a task that a socket has just woken.
fn first_in_first_out() -> impl Iterator<Item = Setup> {
    Setup::all().filter(|setup| setup.workers == 0 && setup.spawned)
}

const SOCKET: Awaited = Awaited::Reply(Route::Socket);
const TIMEOUT: Limit = |deadline, result| Tickwheel.timeout(deadline, result);
const SELECT: Limit = |deadline, result| Tickwheel.select(Timer::Sleep, deadline, result);
const TOKIO_TIMEOUT: Limit = |deadline, result| Tokio.timeout(deadline, result);

/// The control: these trials ask no more of our timers than tokio's deliver.
#[test]
fn tokios_own_timeout_passes_these_trials() {
    let unhosted = |setup: &Setup| !setup.hosted;
    assert_wins(Setup::all().filter(unhosted), SOCKET, TOKIO_TIMEOUT);
    for count in [1, 3] {
        assert_wins(
            sequential().filter(unhosted),
            Awaited::Reply(Route::Relays(count)),
            TOKIO_TIMEOUT,
        );
    }
    assert_wins(
        first_in_first_out().filter(unhosted),
        Awaited::Reply(Route::RelayedSocket),
        TOKIO_TIMEOUT,
    );
    assert_wins(
        sequential().filter(unhosted),
        Awaited::EarlierTimer(Tokio, Timer::Sleep),
        TOKIO_TIMEOUT,
    );
}

#[test]
fn a_reply_beats_a_timeout() {
    assert_wins(Setup::all(), SOCKET, TIMEOUT);
    assert_wins(Setup::all(), Awaited::Reply(Route::Channel), TIMEOUT);
}

#[test]
fn a_reply_beats_a_sleep_in_a_select() {
    assert_wins(Setup::all(), SOCKET, SELECT);
}

#[test]
fn a_reply_beats_a_sleep_that_was_reset() {
    assert_wins(Setup::all(), SOCKET, |deadline, reply| {
        Tickwheel.select(Timer::Reset, deadline, reply)
    });
}

#[test]
fn a_reply_beats_an_interval() {
    assert_wins(Setup::all(), SOCKET, |deadline, reply| {
        Tickwheel.select(Timer::Interval, deadline, reply)
    });
}

#[test]
fn a_reply_beats_a_delay_queue() {
    assert_wins(Setup::all(), SOCKET, |deadline, reply| {
        Tickwheel.select(Timer::Queue, deadline, reply)
    });
}

#[test]
fn a_reply_beats_a_wall_clock_sleep() {
    assert_wins(Setup::all(), SOCKET, |deadline, reply| {
        Tickwheel.select(Timer::Wall, deadline, reply)
    });
}

#[test]
fn a_reply_beats_a_streams_timeout() {
    assert_wins(Setup::all(), SOCKET, |deadline, reply| {
        let mut items = Box::pin(tickwheel::StreamExt::timeout(
            reply.into_stream(),
            deadline - Instant::now(),
        ));
        Box::pin(async move { items.next().await.unwrap().ok() })
    });
}

#[test]
fn a_reply_beats_nested_timeouts() {
    assert_wins(Setup::all(), SOCKET, |deadline, reply| {
        let inner = timeout_at(deadline, reply);
        Box::pin(timeout_at(deadline + ms(1), inner).map(|outer| outer.ok()?.ok()))
    });
}

#[test]
fn a_reply_beats_a_timeout_inside_or_around_futures_unordered() {
    fn in_a_set<T: 'static>(future: BoxFuture<'static, T>) -> BoxFuture<'static, T> {
        let mut set = FuturesUnordered::from_iter([future]);
        Box::pin(async move { set.next().await.unwrap() })
    }
    assert_wins(Setup::all(), SOCKET, |deadline, reply| {
        in_a_set(TIMEOUT(deadline, reply))
    });
    assert_wins(Setup::all(), SOCKET, |deadline, reply| {
        TIMEOUT(deadline, in_a_set(reply))
    });
}

#[test]
fn a_reply_that_other_tasks_pass_on_is_in_time() {
    for limit in [TIMEOUT, SELECT] {
        assert_wins(sequential(), Awaited::Reply(Route::Relays(1)), limit);
        assert_wins(sequential(), Awaited::Reply(Route::Relays(3)), limit);
    }
}

#[test]
fn a_reply_that_another_task_reads_from_a_socket_is_in_time() {
    for limit in [TIMEOUT, SELECT] {
        assert_wins(
            first_in_first_out(),
            Awaited::Reply(Route::RelayedSocket),
            limit,
        );
    }
}

#[test]
fn an_earlier_timer_beats_the_timeout_around_it() {
    for timer in [Timer::Sleep, Timer::Interval, Timer::Queue, Timer::Wall] {
        assert_wins(
            Setup::all(),
            Awaited::EarlierTimer(Tickwheel, timer),
            TIMEOUT,
        );
    }
}

#[test]
fn an_earlier_timer_of_tokios_beats_our_timeout() {
    assert_wins(
        Setup::all(),
        Awaited::EarlierTimer(Tokio, Timer::Sleep),
        TIMEOUT,
    );
}

/// The inner timer is first polled once the reply has been read, long after its deadline.
#[test]
fn an_earlier_timer_that_follows_a_reply_beats_the_timeout_around_both() {
    assert_wins(Setup::all(), SOCKET, |deadline, reply| {
        let pause = sleep_until(deadline - ms(1));
        TIMEOUT(deadline, reply.then(|()| pause).boxed())
    });
}

/// The two can be seen in this order if they fire while their task is being polled.
#[test]
fn an_earlier_timer_beats_a_later_one_that_was_seen_to_expire_first() {
    in_each(Setup::all(), |setup| {
        with_enough_time(ms(5), |time| {
            setup.run(async move {
                let deadline = Instant::now() + time;
                let [mut earlier, mut later] = [deadline, deadline + us(1)].map(sleep_until);
                let is_armed = poll_once(&mut earlier).await.is_pending();
                let is_armed = is_armed && poll_once(&mut later).await.is_pending();
                stall_past(deadline);
                if is_armed && poll_once(&mut later).await.is_pending() {
                    tokio::time::sleep(ms(5)).await;
                    tokio::select! {
                        biased;
                        () = earlier => {}
                        () = later => panic!("the later timer won"),
                    }
                }
                is_armed.then_some(())
            })
        });
    });
}

/// Another thread can poll I/O, and so let the timer complete, just after the future was polled.
#[test]
fn a_timeout_looks_at_its_future_again_before_it_gives_up() {
    in_each(Setup::all(), |setup| {
        with_enough_time(ms(5), |time| {
            setup.run(async move {
                let (deadline, mut polls) = (Instant::now() + time, 0);
                let ready_after_the_third_poll = poll_fn(|cx| {
                    polls += 1;
                    if polls == 3 {
                        stall_past(Instant::now());
                        cx.waker().wake_by_ref();
                    }
                    if polls > 3 {
                        Poll::Ready(())
                    } else {
                        Poll::Pending
                    }
                });
                let mut wait = timeout_at(deadline, ready_after_the_third_poll);
                let is_armed = poll_once(&mut wait).await.is_pending() && Instant::now() < deadline;
                stall_past(deadline);
                if is_armed && poll_once(&mut wait).await.is_pending() {
                    assert_eq!(wait.await, Ok(()));
                }
                is_armed.then_some(())
            })
        });
    });
}

/// There are more replies than a task's budget lets it take in one poll.
#[test]
fn many_replies_can_be_collected_after_their_deadline() {
    async fn count_timeouts(time: Duration) -> Option<usize> {
        let deadline = Instant::now() + time;
        let (mut senders, mut calls) = (Vec::new(), FuturesUnordered::new());
        for _ in 0..400 {
            let (sender, reply) = oneshot::channel();
            senders.push(sender);
            calls.push(timeout_at(deadline, reply));
        }
        let first = poll_fn(|cx| Poll::Ready(calls.poll_next_unpin(cx))).await;
        senders.into_iter().for_each(|sender| _ = sender.send(()));
        let in_time = first.is_pending() && Instant::now() < deadline;
        tokio::time::sleep_until((deadline + ms(5)).into()).await;
        let outcomes: Vec<_> = calls.collect().await;
        in_time.then(|| outcomes.iter().filter(|call| call.is_err()).count())
    }
    in_each(Setup::all(), |setup| {
        assert_eq!(
            with_enough_time(ms(100), |time| setup.run(count_timeouts(time))),
            0
        );
    });
}

#[test]
fn a_timeout_of_zero_never_hides_a_waiting_message() {
    in_each(Setup::all(), |setup| {
        setup.run(async {
            let (sender, mut messages) = mpsc::channel(500);
            (0..500).for_each(|number| sender.try_send(number).unwrap());
            let mut received = Vec::new();
            while let Ok(message) = timeout(Duration::ZERO, messages.recv()).await {
                received.extend(message);
            }
            assert_eq!(received.len(), 500);
        });
    });
}
