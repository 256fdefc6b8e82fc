//! A tokio runtime as the driver's host.

use crate::{support::*, under_tokio::*};
use std::{io, thread};
use tickwheel::{Driver, DriverBuilder, Instant, sleep, tokio::host_with};
use tokio::runtime::{Builder, Runtime};

fn hosting(mut flavour: Builder, settings: DriverBuilder) -> (Runtime, Driver) {
    let runtime = flavour.enable_io().build().unwrap();
    let driver = runtime.block_on(async { host_with(settings) }).unwrap();
    (runtime, driver)
}

#[test]
fn both_flavours_host_every_way_of_waiting() {
    for wait in WAITS {
        for flavour in flavours() {
            let (runtime, driver) = hosting(flavour, Driver::builder().wait(wait));
            run(&runtime, sleep_in_many_tasks());
            run(&runtime, time_out_a_task_that_spends_its_whole_budget());
            assert!(driver.stats().fired > 0 && driver.stats().pending == 0);
        }
    }
}

#[test]
fn the_runtimes_own_threads_do_the_waking() {
    for flavour in flavours() {
        let (runtime, _driver) = hosting(flavour, Driver::builder().thread_name("watchdog"));
        // The watchdog rightly steps in whenever a busy machine stalls the runtime.
        usually(|| {
            let (sender, mut wakers) = tokio::sync::mpsc::unbounded_channel();
            let waker = waker_fn(move || _ = sender.send(thread::current()));
            run(&runtime, async {
                let nap = arm(&waker, ms(5));
                let armed = !nap.is_elapsed();
                wakers.recv().await.unwrap().name() != Some("watchdog") && armed
            })
        });
    }
}

#[test]
fn each_runtime_has_one_driver_of_its_own() {
    let hosts = flavours().map(|flavour| hosting(flavour, Driver::builder()));
    let pending = || hosts.each_ref().map(|(_, driver)| driver.stats().pending);
    let arm_in = |runtime: &Runtime| {
        let arm = async { [Task::new().start(sleep(HOUR))] };
        run(runtime, runtime.spawn(arm)).unwrap()
    };
    let _first = arm_in(&hosts[0].0);
    assert_eq!(pending(), [1, 0]);
    let _second = [arm_in(&hosts[1].0), arm_in(&hosts[1].0)];
    assert_eq!(pending(), [1, 2]);
    let again = hosts[1].0.block_on(async { tickwheel::tokio::host() });
    assert_eq!(again.unwrap().stats().pending, 2);
    on_threads(2, |number| run(&hosts[number].0, sleep_in_many_tasks()));
}

#[test]
fn workers_that_have_already_used_timers_move_to_the_host() {
    for mut flavour in flavours() {
        run(&flavour.enable_io().build().unwrap(), async {
            let arm_in_task = |delay| tokio::spawn(async move { [Task::new().arm(delay)] });
            let _earlier = arm_in_task(HOUR / 2).await.unwrap();
            let driver = tickwheel::tokio::host().unwrap();
            let _later = arm_in_task(HOUR).await.unwrap();
            assert_eq!(driver.stats().pending, 1);
        });
    }
}

#[test]
fn a_runtime_without_io_is_told_so_and_its_timers_still_work() {
    for mut flavour in flavours() {
        let census = Census::default();
        run(&flavour.build().unwrap(), async {
            let error = host_with(census.settings()).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::Unsupported);
            assert!(error.to_string().contains("enable_io"), "{error}");
            checked_sleep(ms(1)).await;
        });
        eventually(|| census.counts()[0] == census.counts()[1]);
    }
}

#[test]
fn hosting_outside_a_runtime_is_an_error() {
    let error = tickwheel::tokio::host().unwrap_err();
    assert!(error.to_string().contains("runtime"), "{error}");
}

#[test]
fn a_sleep_fires_while_its_host_sits_idle() {
    let (runtime, driver) = hosting(Builder::new_current_thread(), Driver::builder());
    let task = Task::new();
    for fired in 1..=3 {
        let nap = runtime.block_on(async { [task.arm(ms(5))] });
        task.wait();
        assert_reached(nap[0].deadline());
        assert_eq!(driver.stats().fired, fired);
    }
    let [moved] = runtime.block_on(async { [task.arm(ms(5))] });
    thread::spawn(|| block_on(moved)).join().unwrap();
    run(&runtime, checked_sleep(ms(1)));
}

#[test]
fn a_sleep_fires_while_its_host_is_blocked() {
    let mut one_worker = Builder::new_multi_thread();
    one_worker.worker_threads(1);
    for flavour in [Builder::new_current_thread(), one_worker] {
        let (runtime, _driver) = hosting(flavour, Driver::builder());
        let blocker = async { (0..5).for_each(|_| _ = block_on(checked_sleep(ms(2)))) };
        run(&runtime, runtime.spawn(blocker)).unwrap();
    }
}

#[test]
fn timers_outlive_their_runtime_and_then_the_watchdog_ends() {
    for flavour in (0..20).flat_map(|_| flavours()) {
        let (census, task) = (Census::default(), Task::new());
        let (runtime, driver) = hosting(flavour, census.settings());
        let deadline = Instant::now() + ms(2);
        let _pending = runtime.block_on(async { [task.arm(ms(2))] });
        let handle = runtime.handle().clone();
        let racer = thread::spawn(move || {
            let _inside = handle.enter();
            (0..3).for_each(|_| _ = block_on(checked_sleep(us(200))));
        });
        drop((driver, runtime));
        task.wait();
        assert_reached(deadline);
        racer.join().unwrap();
        census.wait_until_ended(1);
    }
}
