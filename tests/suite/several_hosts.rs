//! Hosting twice, in one runtime or in two that share a thread.

use crate::{runtimes::Setup, support::*, under_tokio::run};
use std::io::ErrorKind;
use tickwheel::{
    Driver, Wait, sleep,
    tokio::{host, host_with},
};

#[test]
fn settings_that_come_too_late_are_refused() {
    for setup in Setup::all().filter(|setup| setup.hosted) {
        setup.run(async {
            let error = host_with(Driver::builder().wait(Wait::Spin)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::AlreadyExists);
            let driver = host().unwrap();
            let _nap = Task::new().start(sleep(HOUR));
            assert_eq!(driver.stats().pending, 1);
        });
    }
}

/// Each deadline is later than the last, so the other runtime already has an earlier wake-up. A
/// timer that went to that runtime would wait for it while it sits idle.
#[test]
fn a_timer_goes_to_the_runtime_that_polls_it() {
    let setup = Setup {
        workers: 0,
        hosted: true,
        spawned: false,
    };
    let runtimes = [setup.runtime(), setup.runtime()];
    let drivers = runtimes
        .each_ref()
        .map(|runtime| run(runtime, async { host().unwrap() }));
    for round in 1..=3 {
        for (runtime, driver) in runtimes.iter().zip(&drivers) {
            run(runtime, async { drop(Task::new().start(sleep(HOUR))) });
            assert_eq!(driver.stats().armed, round);
        }
    }
}

/// The second deadline is the later one, so the first runtime's wheel would take it unasked.
#[test]
fn the_thread_that_starts_a_host_leaves_its_earlier_one() {
    let arm_in_new_runtime = |delay| {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let armed = run(&runtime, async {
            (host().unwrap(), Task::new().start(sleep(delay)))
        });
        (armed, runtime)
    };
    for ((driver, _), _) in &[HOUR, 2 * HOUR].map(arm_in_new_runtime) {
        assert_eq!(driver.stats().pending, 1);
    }
}
