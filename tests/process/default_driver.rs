//! Which driver timers go to when none has been entered.

use crate::{child::isolated, common::*, support::*};
use tickwheel::{Driver, sleep};

#[test]
fn the_default_driver_can_be_chosen_before_first_use() {
    isolated(|| {
        let [chosen, other] = [(); 2].map(|()| Driver::builder().build().unwrap());
        assert_eq!(
            (chosen.set_default(), chosen.set_default()),
            (Ok(()), Ok(()))
        );
        assert!(other.set_default().is_err());
        on_threads(3, |_| drop(Task::new().start(sleep(HOUR))));
        assert_eq!((chosen.stats().armed, other.stats().armed), (3, 0));
        drop(chosen);
        use_each_kind_of_timer();
    });
}

#[test]
fn the_default_driver_cannot_be_chosen_after_first_use() {
    isolated(|| {
        drop(Task::new().start(sleep(HOUR)));
        let error = Driver::builder()
            .build()
            .unwrap()
            .set_default()
            .unwrap_err();
        assert!(error.to_string().contains("before the first timer"));
    });
}

#[test]
#[cfg(feature = "tokio")]
fn callbacks_go_to_one_driver_once_a_runtime_hosts_it() {
    isolated(|| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            tickwheel::call_after(HOUR, || {});
            let hosted = tickwheel::tokio::host().unwrap();
            let before = hosted.stats().pending;
            tickwheel::call_after(2 * HOUR, || {});
            assert_eq!(hosted.stats().pending, before + 1);
        });
    });
}
