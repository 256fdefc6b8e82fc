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
