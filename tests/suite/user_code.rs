//! Wakers, callbacks and payloads that use timers, panic or never stop.

use crate::support::*;
use std::{
    future::{pending, poll_fn},
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    ptr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    task::{RawWaker, RawWakerVTable, Waker},
};
use tickwheel::{
    DelayQueue, Driver, Duration, Instant, Sleep, call_after, call_at, call_every, interval_at,
    sleep, sleep_until, sleep_until_wall, timeout,
};

/// Takes every lock that a timer's user can reach from this thread.
fn use_timers() {
    drop(arm(Waker::noop(), HOUR));
    drop(Task::new().start(sleep_until_wall(std::time::SystemTime::now() + YEAR)));
    assert!(call_after(HOUR, || {}).cancel());
    Driver::current().stats();
}

/// A waker whose clone, wake and drop all use timers. Its wakes go to `woken`.
fn meddling_waker(woken: &Log<()>) -> Waker {
    static TABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake_by_ref, release);

    fn raw(woken: Log<()>) -> RawWaker {
        RawWaker::new(Box::into_raw(Box::new(woken)).cast(), &TABLE)
    }
    fn log(data: *const ()) -> Log<()> {
        use_timers();
        // SAFETY: `data` is the box that `raw` made, which lives until `release`.
        unsafe { &*data.cast::<Log<()>>() }.clone()
    }
    fn clone(data: *const ()) -> RawWaker {
        raw(log(data))
    }
    fn wake(data: *const ()) {
        wake_by_ref(data);
        release(data);
    }
    fn wake_by_ref(data: *const ()) {
        log(data).push(());
    }
    fn release(data: *const ()) {
        use_timers();
        // SAFETY: `data` is the box that `raw` made, and each waker is released once.
        drop(unsafe { Box::from_raw(data.cast::<Log<()>>().cast_mut()) });
    }
    // SAFETY: each waker owns its own box, and a `Log` may be used from any thread.
    unsafe { Waker::from_raw(raw(woken.clone())) }
}

/// Runs a test on each clock, on a thread of its own so that a deadlock is a failure. The test gets
/// a way to let 2 ms pass.
fn without_deadlock(test: fn(&dyn Fn())) {
    let done = Log::new();
    let report = OnDrop::new(done.writer(|| ()));
    let thread = std::thread::spawn(move || {
        let (_report, _driver) = (report, own_driver(Driver::builder()));
        test(&|| {});
        let (clock, _, _guard) = manual_clock();
        // The clock passes a panic on after it has fired everything. Its payload may panic too.
        test(&|| {
            let outcome = catch_unwind(AssertUnwindSafe(|| clock.advance(ms(2))));
            _ = catch_unwind(AssertUnwindSafe(|| drop(outcome)));
        });
    });
    done.wait(1);
    thread.join().unwrap();
}

#[test]
fn a_wakers_clone_wake_and_drop_may_use_timers() {
    without_deadlock(|pass| {
        let woken = Log::new();
        let waker = meddling_waker(&woken);
        let mut replaced = arm(&waker, HOUR);
        assert!(poll_with(&meddling_waker(&woken), &mut replaced).is_pending());
        drop(replaced);

        let mut wall = sleep_until_wall(std::time::SystemTime::now() + YEAR);
        (0..2).for_each(|_| assert!(poll_with(&waker, &mut wall).is_pending()));
        drop(wall);

        let _naps = [arm(&waker, Duration::ZERO), arm(&waker, ms(2))];
        pass();
        woken.wait(2);
    });
}

#[test]
fn a_waker_may_drop_the_very_sleep_that_wakes_it() {
    without_deadlock(|pass| {
        let (slot, woken) = (Log::<Sleep>::new(), Log::new());
        let (kept, report) = (slot.clone(), woken.clone());
        let this_thread = std::thread::current().id();
        let waker = waker_fn(move || {
            // Woken here, it is either still being armed or already in the slot.
            let naps = kept.wait(usize::from(std::thread::current().id() != this_thread));
            drop(naps);
            report.push(());
        });
        slot.push(arm(&waker, ms(2)));
        pass();
        woken.wait(1);
        slot.take();
    });
}

#[test]
fn a_callback_and_its_drop_may_use_timers() {
    without_deadlock(|pass| {
        let dropped = Log::new();
        let meddler = || {
            let payload = OnDrop::new(dropped.writer(use_timers));
            move || {
                std::hint::black_box(&payload);
                use_timers();
            }
        };
        assert!(call_after(HOUR, meddler()).cancel());
        assert!(call_every(HOUR, meddler()).cancel());
        assert_eq!(dropped.take().len(), 2, "cancelling drops at once");

        call_after(ms(1), meddler());
        let beat = call_every(us(500), meddler());
        pass();
        dropped.wait(1);
        assert!(beat.cancel());
        dropped.wait(1);
    });
}

/// Panics in each way that user code can: plainly, and with a payload whose drop panics too.
const PANICS: [fn(); 2] = [
    || panic!("on purpose"),
    || std::panic::panic_any(OnDrop::new(|| std::panic::panic_any(()))),
];

#[test]
fn a_panicking_callback_harms_no_other() {
    without_deadlock(|pass| {
        for panic in PANICS {
            let (ran, at) = (Log::new(), Instant::now() + ms(1));
            call_at(at, ran.writer(|| "first"));
            call_at(at, panic);
            call_at(at, ran.writer(|| "third"));
            call_at(at + ms(1), ran.writer(|| "later"));
            pass();
            assert_eq!(ran.wait(3), ["first", "third", "later"]);
        }
    });
}

#[test]
fn a_panicking_waker_harms_no_other() {
    without_deadlock(|pass| {
        for panic in PANICS {
            // A sleep that is due by its first poll never uses its waker, so that try is repeated.
            eventually(|| {
                let (woken, at) = (Log::new(), Instant::now() + ms(1));
                let good = waker_fn(woken.writer(|| ()));
                let mut naps = [at, at, at, at + ms(1)].map(sleep_until);
                let wakers = [&good, &waker_fn(panic), &good, &good];
                let mut pairs = naps.iter_mut().zip(wakers);
                let armed = pairs.all(|(nap, waker)| poll_with(waker, nap).is_pending());
                if armed {
                    pass();
                    woken.wait(3);
                    naps.into_iter().for_each(block_on);
                }
                armed
            });
        }
    });
}

#[test]
fn a_waker_whose_clone_panics_leaves_the_sleep_usable() {
    static TABLE: RawWakerVTable = RawWakerVTable::new(|_| panic!("no clone"), drop, drop, drop);
    // SAFETY: none of the functions looks at the data.
    let waker = unsafe { Waker::new(ptr::null(), &TABLE) };
    without_clone(&waker, sleep(HOUR));
    without_clone(&waker, Task::new().start(sleep(HOUR)));

    fn without_clone(waker: &Waker, mut nap: Sleep) {
        assert_eq!(panic_message(|| poll_with(waker, &mut nap)), "no clone");
        Pin::new(&mut nap).reset(Instant::now() + ms(1));
        block_on(&mut nap);
        assert_reached(nap.deadline());
    }
}

fn rearm_until(stop: Arc<AtomicBool>, stopped: Log<()>) {
    call_after(Duration::ZERO, move || match stop.load(SeqCst) {
        true => stopped.push(()),
        false => rearm_until(stop, stopped),
    });
}

#[test]
fn a_callback_that_rearms_itself_for_ever_starves_nothing() {
    let (census, stop, log) = (Census::default(), Arc::<AtomicBool>::default(), Log::new());
    let driver = own_driver(census.settings());
    rearm_until(stop.clone(), log.clone());
    call_after(ms(5), log.writer(|| ()));
    log.wait(1);
    block_on(checked_sleep(ms(5)));
    drop(driver);
    census.wait_until_ended(2);
    stop.store(true, SeqCst);
    log.wait(1);
}

#[test]
fn a_callback_that_rearms_itself_for_ever_lets_the_manual_clock_move() {
    let (clock, start, _guard) = manual_clock();
    let (stop, stopped) = (Arc::<AtomicBool>::default(), Log::new());
    rearm_until(stop.clone(), stopped.clone());
    clock.block_on(sleep(ms(5)));
    assert_eq!(start.elapsed(), ms(5));
    stop.store(true, SeqCst);
    clock.advance(ms(1));
    assert_eq!(stopped.len(), 1);
}

/// Whether a future hands control back to its executor before 10,000 rounds of a loop.
fn yields(mut round: impl AsyncFnMut()) -> bool {
    let endless = pin!(async {
        for _ in 0..10_000 {
            round().await;
        }
    });
    let task = Task::new();
    poll_with(&task.waker, &mut { endless }).is_pending() && task.is_woken()
}

fn loops_of_due_timers_yield() {
    let past = Instant::now() - HOUR;
    assert!(yields(async || sleep(Duration::ZERO).await));
    assert!(yields(async || sleep_until(past).await));
    assert!(yields(
        async || sleep_until_wall(std::time::UNIX_EPOCH).await
    ));
    assert!(yields(
        async || _ = timeout(Duration::ZERO, pending::<()>()).await
    ));

    let mut same = sleep_until(past);
    assert!(yields(async || (&mut same).await));
    let mut overdue = interval_at(past, us(1));
    assert!(yields(async || _ = overdue.tick().await));
    let mut queue = DelayQueue::new();
    assert!(yields(async || {
        queue.insert_at((), past);
        poll_fn(|cx| queue.poll_expired(cx)).await;
    }));

    let mut both = [(); 2].map(|()| interval_at(past, us(1)));
    assert!(yields(async || {
        let [first, second] = &mut both;
        tokio::select! { biased; _ = first.tick() => {}, _ = second.tick() => {} }
    }));
}

#[test]
fn a_select_over_many_due_timers_keeps_yielding() {
    for count in [1, 2, 8, 17, 100] {
        let overdue = || interval_at(Instant::now() - HOUR, us(1));
        let mut intervals: Vec<_> = std::iter::repeat_with(overdue).take(count).collect();
        let task = Task::new();
        let mut cx = std::task::Context::from_waker(&task.waker);
        let mut none_ready = || {
            intervals
                .iter_mut()
                .all(|each| each.poll_tick(&mut cx).is_pending())
        };
        // Twice in a row after every 128, since some combinators try again after once.
        let yields = (0..12_800).filter(|_| none_ready()).count();
        assert!(
            (180..=220).contains(&yields),
            "{count} timers yielded {yields} times"
        );
    }
}

#[test]
fn tasks_that_loop_on_due_timers_all_make_progress() {
    let rounds = [(); 300].map(|()| std::cell::Cell::new(0));
    let spin = async |rounds: &std::cell::Cell<u32>| loop {
        sleep(Duration::ZERO).await;
        rounds.set(rounds.get() + 1);
    };
    let mut tasks: Vec<_> = rounds
        .iter()
        .map(|rounds| (Task::new(), Box::pin(spin(rounds))))
        .collect();
    for _ in 0..3 {
        for (task, future) in &mut tasks {
            assert!(poll_with(&task.waker, future).is_pending());
        }
    }
    assert!(rounds.iter().all(|rounds| rounds.get() > 128));
}

#[test]
fn a_loop_of_due_timers_lets_other_tasks_run() {
    loops_of_due_timers_yield();
    let _clock = manual_clock();
    loops_of_due_timers_yield();
}
