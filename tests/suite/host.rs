//! A driver that someone else's event loop turns.

use crate::support::*;
use std::{pin::Pin, sync::Arc, thread};
use tickwheel::{Driver, DriverBuilder, Duration, Host, Instant, Wait, call_after, call_at, sleep};

/// A host, and the wait that its event loop would make before each turn.
struct Looped {
    host: Host,
    wait: Box<dyn FnMut(&Host)>,
}

impl Looped {
    fn with_waker(settings: DriverBuilder) -> Self {
        let (this_thread, told) = (thread::current(), Log::new());
        let tell = told.writer(|| ());
        let host = settings.build_hosted_with(waker_fn(move || {
            tell();
            this_thread.unpark();
        }));
        let wait = Box::new(move |host: &Host| {
            let (limit, deadline) = (Instant::now() + PATIENCE, host.next_deadline());
            while told.take().is_empty() && deadline.is_none_or(|at| at > Instant::now()) {
                assert!(Instant::now() < limit, "the host was not told");
                thread::park_timeout(deadline.unwrap_or(limit).min(limit) - Instant::now());
            }
        });
        Self { host, wait }
    }

    #[cfg(alarm_fd)]
    fn with_descriptor(settings: DriverBuilder) -> Self {
        let mut host = settings.build_hosted().unwrap();
        let mut outer = crate::nested::Outer::watching(&mut host);
        let wait = Box::new(move |_: &Host| outer.wait());
        Self { host, wait }
    }

    fn run_until(&mut self, done: impl Fn() -> bool) {
        for _ in patiently(0u64..).take_while(|_| !done()) {
            (self.wait)(&self.host);
            self.host.turn();
        }
    }
}

const KINDS: &[fn(DriverBuilder) -> Looped] = &[
    Looped::with_waker,
    #[cfg(alarm_fd)]
    Looped::with_descriptor,
];

#[test]
fn the_host_fires_sleeps_on_its_own_thread_and_never_early() {
    for (kind, wait) in KINDS.iter().flat_map(|kind| WAITS.map(|wait| (kind, wait))) {
        let census = Census::default();
        let mut looped = kind(census.settings().wait(wait));
        let (_guard, woken) = (looped.host.driver().enter(), Log::new());
        let waker = waker_fn(woken.writer(|| (thread::current().id(), Instant::now())));
        for delay in [us(50), ms(1), ms(6)] {
            let nap = arm(&waker, delay);
            looped.run_until(|| woken.len() > 0);
            let [(thread, at)] = woken.take()[..] else {
                panic!("woken twice")
            };
            assert!(thread == thread::current().id() && at >= nap.deadline());
        }
        assert_eq!(census.counts(), [0, 0]);
    }
}

#[test]
fn the_host_hears_of_earlier_timers_from_other_threads() {
    for kind in KINDS {
        let mut looped = kind(Driver::builder());
        let driver = looped.host.driver().clone();
        let _guard = driver.enter();
        let _distant = Task::new().start(sleep(HOUR));
        let stop = Log::new();
        thread::scope(|scope| {
            scope.spawn(|| {
                on_threads(3, |_| {
                    let _guard = driver.enter();
                    (0..100).for_each(|n| _ = block_on(checked_sleep(us(3 * n))));
                });
                // Only a timer ends the host's wait, so these go on until it has noticed.
                let (_guard, task) = (driver.enter(), Task::new());
                stop.push(());
                eventually(|| {
                    drop(task.arm(us(500)));
                    stop.len() == 0
                });
            });
            looped.run_until(|| !stop.take().is_empty());
        });
    }
}

#[test]
fn a_turn_is_bounded_and_asks_for_another() {
    for kind in KINDS {
        let mut looped = kind(Driver::builder());
        let (driver, task) = (looped.host.driver().clone(), Task::new());
        let (_guard, mut naps) = (driver.enter(), Vec::new());
        while driver.stats().pending < 5000 {
            naps.push(task.arm(ms(1)));
        }
        thread::sleep(ms(3));
        looped.host.turn();
        assert!((1..5000).contains(&driver.stats().pending));
        looped.run_until(|| driver.stats().pending == 0);
        assert_eq!(task.wait(), naps.len());
    }
}

#[test]
fn next_deadline_follows_the_earliest_timer_and_an_early_turn_is_harmless() {
    for kind in KINDS {
        let (host, task) = (kind(Driver::builder()).host, Task::new());
        let _guard = host.driver().enter();
        host.turn();
        assert_eq!(host.next_deadline(), None);
        let naps = [2 * HOUR, HOUR].map(|delay| task.start(sleep(delay)));
        host.turn();
        assert_eq!(host.next_deadline(), Some(naps[1].deadline()));
        assert!(!task.is_woken());
    }
}

#[test]
#[cfg(alarm_fd)]
fn a_hosts_descriptor_comes_to_rest() {
    let mut host = Driver::builder().build_hosted().unwrap();
    let (mut outer, task) = (crate::nested::Outer::watching(&mut host), Task::new());
    let _guard = host.driver().enter();
    let _naps = [task.arm(100 * YEAR), task.arm(ms(1))];
    outer.assert_comes_to_rest(|| host.turn());
}

#[test]
fn a_spinning_host_is_due_only_within_a_second_of_a_deadline() {
    for (kind, wait) in KINDS
        .iter()
        .flat_map(|kind| [(kind, Wait::Spin), (kind, Wait::Yield)])
    {
        let (host, task) = (kind(Driver::builder().wait(wait)).host, Task::new());
        let _guard = host.driver().enter();
        let distant = task.start(sleep(HOUR));
        host.turn();
        assert_eq!(host.next_deadline(), Some(distant.deadline() - secs(1)));
        let _near = task.arm(ms(900));
        assert_reached(host.next_deadline().unwrap());
    }
}

/// A timer's deadline, and when a host that has just been turning without pause is to turn for it.
fn plan_when_busy(settings: DriverBuilder, distance: Duration) -> (Instant, Instant) {
    let (host, mut plan) = (Looped::with_waker(settings).host, None);
    let _guard = host.driver().enter();
    eventually(|| {
        let mut nap = sleep(distance);
        let _ = Task::new().poll(&mut nap);
        while Instant::now() < nap.deadline() - us(700) {
            host.turn();
        }
        plan = host.next_deadline().map(|at| (nap.deadline(), at));
        let in_time = !nap.is_elapsed();
        thread::sleep(ms(2));
        host.turn();
        in_time
    });
    plan.unwrap()
}

#[test]
fn batching_delays_a_long_timer_by_at_most_a_millisecond() {
    // A driver that was preempted has not been busy, and rightly stays exact.
    usually(|| {
        let (deadline, turn) = plan_when_busy(Driver::builder(), ms(40));
        assert!((deadline..=deadline + ms(1)).contains(&turn));
        turn > deadline
    });
}

#[test]
fn short_timers_spinning_waits_and_drivers_told_not_to_are_never_batched() {
    for (settings, distance, lead) in [
        (Driver::builder(), ms(3), Duration::ZERO),
        (Driver::builder().wait(Wait::Spin), ms(5), secs(1)),
        (Driver::builder().batching(false), ms(5), Duration::ZERO),
    ] {
        let (deadline, turn) = plan_when_busy(settings, distance);
        assert_eq!(turn, deadline - lead);
    }
}

#[test]
fn callbacks_run_while_the_host_is_idle() {
    for kind in KINDS {
        let (host, ran) = (kind(Driver::builder()).host, Log::new());
        let _guard = host.driver().enter();
        call_after(ms(1), ran.writer(|| thread::current().id()));
        assert_ne!(ran.wait(1), [thread::current().id()]);
    }
}

#[test]
fn a_host_that_leaves_nothing_behind_starts_no_thread() {
    for kind in KINDS {
        let census = Census::default();
        let host = kind(census.settings()).host;
        let guard = host.driver().enter();
        drop(Task::new().start(sleep(HOUR)));
        drop((guard, host));
        thread::sleep(ms(10));
        assert_eq!(census.counts(), [0, 0]);
    }
}

#[test]
fn a_thread_takes_over_the_timers_of_a_host_that_goes() {
    for (kind, wait) in KINDS.iter().flat_map(|kind| WAITS.map(|wait| (kind, wait))) {
        let (census, task) = (Census::default(), Task::new());
        let host = kind(census.settings().wait(wait)).host;
        let guard = host.driver().enter();
        let (soon, mut distant) = (task.arm(ms(3)), task.arm(Duration::MAX));
        drop((guard, host));
        task.wait();
        assert_reached(soon.deadline());
        Pin::new(&mut distant).reset(Instant::now() + ms(1));
        task.wait();
        assert_reached(distant.deadline());
        census.wait_until_ended(1);
    }
}

#[test]
fn timers_that_are_armed_as_the_host_goes_still_fire() {
    for (kind, delay) in KINDS
        .iter()
        .flat_map(|kind| (0..50).map(move |n| (kind, us(4 * n))))
    {
        let census = Census::default();
        let host = kind(census.settings()).host;
        let driver = host.driver().clone();
        let racer = thread::spawn(move || {
            let _guard = driver.enter();
            (0..2).for_each(|_| _ = block_on(checked_sleep(us(100))));
        });
        tickwheel::blocking::sleep(delay);
        drop(host);
        racer.join().unwrap();
        census.wait_until_ended(1);
    }
}

#[test]
fn an_entered_host_is_woken_only_for_other_threads_timers() {
    let (event_loop, task) = (Task::new(), Task::new());
    let host = Driver::builder().build_hosted_with(event_loop.waker.clone());
    let guard = host.enter();
    let own = task.start(sleep(3 * HOUR));
    assert!(!event_loop.is_woken());
    assert!(host.next_deadline().is_some_and(|at| at <= own.deadline()));

    let on_other_thread = || task.start(host.driver().sleep(secs(600)));
    let _other = thread::scope(|scope| scope.spawn(on_other_thread).join());
    assert_eq!(event_loop.wait(), 1);

    drop(guard);
    let _after_leaving = task.start(host.driver().sleep(secs(90)));
    assert_eq!(event_loop.wait(), 1);
}

#[test]
fn an_entered_host_fires_its_own_threads_timers() {
    for kind in KINDS {
        let (mut looped, task) = (kind(Driver::builder()), Task::new());
        let _guard = looped.host.enter();
        let (_distant, nap) = (task.arm(HOUR), task.arm(ms(15)));
        looped.run_until(|| task.is_woken());
        assert_reached(nap.deadline());
    }
}

#[test]
fn only_the_innermost_entered_host_goes_unwoken() {
    let (loops, task) = ([Task::new(), Task::new()], Task::new());
    let build = |it: &Task| Driver::builder().build_hosted_with(it.waker.clone());
    let hosts = loops.each_ref().map(build);
    let [_outer, inner] = hosts.each_ref().map(Host::enter);
    let _naps = (hosts.each_ref()).map(|host| task.start(host.driver().sleep(HOUR)));
    assert_eq!(loops.each_ref().map(Task::is_woken), [true, false]);

    loops[0].wait();
    drop(inner);
    let _naps = (hosts.each_ref()).map(|host| task.start(host.driver().sleep(secs(90))));
    assert_eq!(loops.each_ref().map(Task::is_woken), [false, true]);
}

#[test]
fn turn_at_does_no_work_until_the_given_time_is_due() {
    let (host, task) = (Looped::with_waker(Driver::builder()).host, Task::new());
    let (_guard, before) = (host.enter(), Instant::now());
    let nap = task.arm(ms(100));
    tickwheel::blocking::sleep_until(nap.deadline());
    host.turn_at(before - ms(1));
    assert_eq!((host.driver().stats().wakeups, task.is_woken()), (0, false));
    host.turn_at(std::time::Instant::now());
    assert!(task.is_woken());
}

#[test]
fn turn_at_fires_nothing_early_whatever_time_it_is_given() {
    for kind in KINDS {
        let host = kind(Driver::builder().hosted_callbacks(true)).host;
        let (_guard, task, ran) = (host.enter(), Task::new(), Log::new());
        let _nap = task.start(sleep(HOUR));
        call_after(HOUR, ran.writer(|| ()));
        host.turn_at(Instant::now() + YEAR);
        assert_eq!((task.is_woken(), ran.len()), (false, 0));
    }
}

/// Another thread sets the alarm for sooner than its timer, and the host has to put that right.
#[test]
#[cfg(alarm_fd)]
fn turn_at_sets_a_descriptor_again() {
    let mut host = Driver::builder().build_hosted().unwrap();
    let (mut outer, task) = (crate::nested::Outer::watching(&mut host), Task::new());
    let nap = {
        let _guard = host.driver().enter();
        task.arm(ms(30))
    };
    while !task.is_woken() {
        outer.wait();
        host.turn_at(Instant::now());
    }
    assert_reached(nap.deadline());
}

#[test]
fn hosted_callbacks_run_in_order_on_the_hosts_thread_and_never_early() {
    for (kind, wait) in KINDS.iter().flat_map(|kind| WAITS.map(|wait| (kind, wait))) {
        let (census, ran) = (Census::default(), Log::new());
        let mut looped = kind(census.settings().wait(wait).hosted_callbacks(true));
        let (_guard, start) = (looped.host.enter(), Instant::now());
        let _distant = Task::new().start(sleep(HOUR));
        for millis in [3, 1, 2] {
            let record = move || {
                (
                    millis,
                    start.elapsed() >= ms(millis),
                    thread::current().id(),
                )
            };
            call_at(start + ms(millis), ran.writer(record));
        }
        looped.run_until(|| ran.len() == 3);
        let expected = [1, 2, 3].map(|millis| (millis, true, thread::current().id()));
        assert_eq!((ran.take(), census.counts()), (expected.to_vec(), [0, 0]));
    }
}

#[test]
fn the_host_hears_of_another_threads_callback_and_outlives_its_panic() {
    for kind in KINDS {
        let mut looped = kind(Driver::builder().hosted_callbacks(true));
        let (_guard, driver) = (looped.host.enter(), looped.host.driver().clone());
        thread::scope(|scope| {
            scope.spawn(|| {
                let _guard = driver.enter();
                thread::sleep(ms(5));
                call_after(ms(1), || panic!("in a hosted callback"));
            });
            looped.run_until(|| driver.stats().panics == 1);
        });
    }
}

#[test]
fn a_turn_inside_a_hosted_callback_runs_no_other_callback() {
    let host = Arc::new(Looped::with_waker(Driver::builder().hosted_callbacks(true)).host);
    let (_guard, events, now) = (host.enter(), Log::new(), Instant::now());
    let (inner, log) = (host.clone(), events.clone());
    call_at(now - ms(1), move || {
        inner.turn();
        log.push("first");
    });
    call_at(now, events.writer(|| "second"));
    host.turn();
    assert_eq!(events.take(), ["first", "second"]);
}

#[test]
fn a_thread_takes_over_the_callbacks_of_a_host_that_goes() {
    for kind in KINDS {
        let (census, ran) = (Census::default(), Log::new());
        let host = kind(census.settings().hosted_callbacks(true)).host;
        let (guard, deadline) = (host.enter(), Instant::now() + ms(3));
        call_at(deadline, ran.writer(Instant::now));
        drop((guard, host));
        assert!(ran.wait(1)[0] >= deadline);
        census.wait_until_ended(1);
    }
}

#[test]
fn a_host_that_has_been_shut_down_is_never_due_and_starts_no_thread() {
    for kind in KINDS {
        let (census, task, ran) = (Census::default(), Task::new(), Log::new());
        let host = kind(census.settings().hosted_callbacks(true)).host;
        let _guard = host.enter();
        let _nap = task.start(sleep(HOUR));
        call_after(Duration::ZERO, ran.writer(|| ()));
        let driver = host.driver().clone();
        driver.shutdown();
        assert_eq!((task.is_woken(), host.next_deadline()), (true, None));
        host.turn();
        drop(host);
        // This joins any thread that the drop has started.
        driver.shutdown();
        assert_eq!((ran.len(), census.counts()), (0, [0, 0]));
    }
}
