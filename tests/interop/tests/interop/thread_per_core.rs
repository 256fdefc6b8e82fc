//! tickwheel as the timer of monoio and of compio, hosted as `docs/embedding.md` shows.

mod compio;
mod monoio;

use std::future::{pending, poll_fn};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread::{self, ThreadId};

use futures_lite::future;
use tickwheel::{
    Driver, DriverBuilder, Instant, Wait, call_after, call_every, interval, sleep, timeout,
};

use crate::{HOUR, MS, PATIENCE, executors::use_every_future};

trait Runtime: 'static {
    /// Runs a future on a new runtime that hosts a driver with these settings.
    fn block_on<T>(settings: DriverBuilder, main: impl Future<Output = T>) -> T;
    fn spawn(task: impl Future<Output = ()> + 'static) -> impl Future<Output = ()>;
    async fn readable(socket: UnixStream);
}

/// Runs `main` as a task on each of two runtimes at once. It fails on a hang, or if a driver starts
/// a thread.
fn run<R: Runtime, F: Future<Output = ()> + 'static>(wait: Wait, main: fn() -> F) {
    let (events, received) = mpsc::channel();
    for _ in 0..2 {
        let (events, on_start) = (events.clone(), events.clone());
        let report = move || _ = on_start.send("a thread started");
        let settings = Driver::builder().wait(wait).on_thread_start(report);
        thread::spawn(move || {
            R::block_on(settings, async { R::spawn(on_one_thread(main())).await });
            events.send("done").unwrap();
        });
    }
    drop(events);
    for _ in 0..2 {
        assert_eq!(received.recv_timeout(PATIENCE), Ok("done"));
    }
    // The channel closes once both drivers, and any thread of theirs, have gone.
    let closed = Err(mpsc::RecvTimeoutError::Disconnected);
    assert_eq!(received.recv_timeout(PATIENCE), closed);
}

/// Fails if the future's waker is woken on another thread.
async fn on_one_thread(future: impl Future<Output = ()>) {
    struct Checked(Waker, ThreadId);

    impl Wake for Checked {
        fn wake(self: Arc<Self>) {
            assert_eq!(thread::current().id(), self.1, "a waker left its thread");
            self.0.wake_by_ref();
        }
    }

    let task = poll_fn(|cx| cx.waker().clone().into()).await;
    let waker = Waker::from(Arc::new(Checked(task, thread::current().id())));
    let mut future = pin!(future);
    poll_fn(|_| future.as_mut().poll(&mut Context::from_waker(&waker))).await;
}

fn every_future_works_in_many_tasks<R: Runtime>() {
    run::<R, _>(Wait::Sleep, || async {
        let spawn = |_| R::spawn(on_one_thread(use_every_future()));
        for task in (0..100).map(spawn).collect::<Vec<_>>() {
            task.await;
        }
        let stats = Driver::current().stats();
        assert!(stats.fired > 0);
        assert_eq!((stats.pending, stats.panics), (0, 0));
    });
}

fn every_wait_strategy_lets_tasks_run<R: Runtime>() {
    for wait in [Wait::Precise, Wait::Yield, Wait::Spin] {
        run::<R, _>(wait, || async {
            let (start, mut ticks) = (Instant::now(), interval(MS));
            for count in 0..5 {
                ticks.tick().await;
                assert!(start.elapsed() >= count * MS);
            }
        });
    }
}

fn a_timeout_bounds_io_and_lets_a_reply_through<R: Runtime>() {
    run::<R, _>(Wait::Sleep, || async {
        let pair = || {
            let (near, far) = UnixStream::pair().unwrap();
            near.set_nonblocking(true).unwrap();
            (R::readable(near), far)
        };
        let ((silence, _far), start) = (pair(), Instant::now());
        assert!(timeout(3 * MS, silence).await.is_err());
        assert!(start.elapsed() >= 3 * MS);

        let (reply, mut far) = pair();
        call_after(2 * MS, move || far.write_all(b"reply").unwrap());
        assert_eq!(timeout(HOUR, reply).await, Ok(()));
    });
}

fn callbacks_run_on_the_loop_without_starving_its_tasks<R: Runtime>() {
    run::<R, _>(Wait::Sleep, || async {
        let (runs, own) = (Arc::new(AtomicUsize::new(0)), thread::current().id());
        let counter = runs.clone();
        // This is due again as soon as it has run.
        call_every(MS / 100_000, move || {
            assert_eq!(thread::current().id(), own);
            counter.fetch_add(1, SeqCst);
        });
        while runs.load(SeqCst) < 3 {
            sleep(MS).await;
        }
        assert_eq!(Driver::current().stats().panics, 0);
    });
}

fn another_threads_timer_wakes_the_idle_loop<R: Runtime>() {
    run::<R, _>(Wait::Sleep, || async {
        let (driver, (ran, has_run)) = (Driver::current(), smol::channel::bounded(1));
        let other = thread::spawn(move || {
            let _guard = driver.enter();
            thread::sleep(20 * MS);
            let start = Instant::now();
            call_after(MS, move || ran.try_send(start.elapsed()).unwrap());
        });
        let waited = timeout(HOUR, has_run.recv()).await;
        assert!(waited.unwrap().unwrap() >= MS);
        other.join().unwrap();
    });
}

fn a_runtime_can_end_with_timers_pending<R: Runtime>() {
    run::<R, _>(Wait::Sleep, || async {
        let (started, has_started) = smol::channel::bounded(1);
        call_after(HOUR, || ());
        // compio cancels a task whose handle is dropped.
        std::mem::forget(R::spawn(async move {
            _ = future::zip(timeout(HOUR, pending::<()>()), started.send(())).await;
        }));
        has_started.recv().await.unwrap();
        assert_eq!(Driver::current().stats().pending, 2);
    });
}

macro_rules! on_every_runtime {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use super::{compio::Compio, monoio::Monoio, $test as test};

            #[test]
            fn on_monoio() {
                test::<Monoio<true>>();
                test::<Monoio<false>>();
            }

            #[test]
            fn on_compio() {
                test::<Compio<true>>();
                test::<Compio<false>>();
            }
        }
    )+};
}

on_every_runtime! {
    every_future_works_in_many_tasks,
    every_wait_strategy_lets_tasks_run,
    a_timeout_bounds_io_and_lets_a_reply_through,
    callbacks_run_on_the_loop_without_starving_its_tasks,
    another_threads_timer_wakes_the_idle_loop,
    a_runtime_can_end_with_timers_pending,
}
