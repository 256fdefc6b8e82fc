//! Drivers other than the default one, which have no thread here either.

use crate::support::{HOUR, Spy, armed, ms, pause};
use futures_util::future::join;
use std::task::Waker;
use tickwheel::{Driver, Instant, Wait};
use wasm_bindgen_test::wasm_bindgen_test;

#[wasm_bindgen_test]
async fn every_way_of_waiting_shares_the_timeout_and_ends_with_its_driver() {
    let spy = Spy::new(1.0).await;
    for wait in [Wait::Sleep, Wait::Precise, Wait::Yield, Wait::Spin] {
        let (driver, start) = (
            Driver::builder().wait(wait).build().unwrap(),
            Instant::now(),
        );
        join(driver.sleep(ms(100)), tickwheel::sleep(ms(3))).await;
        assert!(start.elapsed() >= ms(100));
        assert_eq!(driver.stats().pending, 0);
    }
    pause(30).await;
    assert_eq!((spy.0.most(), spy.0.pending()), (1, 0));
}

#[wasm_bindgen_test]
async fn shutting_down_clears_the_timeout_and_later_timers_still_fire() {
    let spy = Spy::new(1.0).await;
    let callback = tickwheel::call_after(HOUR, || ());
    Driver::current().shutdown();
    assert!(!callback.cancel());
    pause(30).await;
    assert_eq!(spy.0.pending(), 0);
    tickwheel::sleep(ms(2)).await;
}

#[wasm_bindgen_test]
async fn a_host_fires_only_when_turned_and_leaves_its_timers_to_the_event_loop() {
    let host = Driver::builder().build_hosted_with(Waker::noop().clone());
    let guard = host.enter();
    let (first, second) = (armed(ms(200)), armed(HOUR));
    drop(guard);
    while !first.is_elapsed() {
        pause(20).await;
    }
    assert_eq!(host.driver().stats().fired, 0);
    host.turn();
    assert_eq!(host.driver().stats().fired, 1);

    let (driver, start) = (host.driver().clone(), Instant::now());
    drop((second, host));
    driver.sleep(ms(5)).await;
    assert!(start.elapsed() >= ms(5));
}
