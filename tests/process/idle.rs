//! Waiting for distant timers uses no CPU.

use crate::{child::isolated, common::*, support::*};
use std::time::SystemTime;
use tickwheel::{Driver, Wait, call_after, sleep, sleep_until_wall};

#[test]
fn distant_timers_use_no_cpu() {
    isolated(|| {
        for wait in [Wait::Sleep, Wait::Precise] {
            let (_driver, task) = (own_driver(Driver::builder().wait(wait)), Task::new());
            let _nap = task.start(sleep(100 * YEAR));
            let _wall = task.start(sleep_until_wall(SystemTime::now() + 100 * YEAR));
            let call = call_after(100 * YEAR, || {});
            assert_rests();
            assert!(call.cancel());
        }
    });
}

#[test]
fn a_spinning_driver_rests_once_its_timer_is_cancelled() {
    isolated(|| {
        let (driver, _guard) = own_driver(Driver::builder().wait(Wait::Spin));
        let (nap, call) = (Task::new().start(sleep(HOUR)), call_after(HOUR, || {}));
        eventually(|| {
            let _near = Task::new().arm(ms(300));
            !is_at_rest()
        });
        drop(nap);
        assert!(call.cancel() && driver.stats().pending == 0);
        assert_rests();
    });
}
