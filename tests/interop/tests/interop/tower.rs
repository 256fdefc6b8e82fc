//! `tickwheel::tower::TimeoutLayer` in tower's stacks.

#[path = "../../examples/tower_client.rs"]
mod example;

use std::io::{self, ErrorKind};

use futures_lite::future::zip;
use tickwheel::tower::{Timeout, TimeoutLayer};
use tickwheel::{Duration, Instant, ManualClock, error::Elapsed, sleep};
use tower::{ServiceBuilder, ServiceExt, service_fn};

use crate::{HOUR, MS, bounded};

async fn take(time: Duration) -> io::Result<Duration> {
    sleep(time).await;
    Ok(time)
}

#[test]
fn the_example_runs() {
    example::main().unwrap();
}

#[test]
fn a_prompt_server_is_heard_and_a_slow_one_is_not() {
    smol::block_on(bounded(async {
        let server = example::start_server().await.unwrap();
        assert_eq!(example::request(server, 0, HOUR).await.unwrap(), 0);
        let start = Instant::now();
        let error = example::request(server, 255, 20 * MS).await.unwrap_err();
        assert!(error.is::<Elapsed>(), "{error}");
        assert!(start.elapsed() >= 20 * MS);
    }));
}

#[test]
fn a_request_has_exactly_the_limit() {
    let clock = ManualClock::new();
    let service = Timeout::new(service_fn(take), HOUR);
    assert_eq!(
        clock.block_on(service.clone().oneshot(HOUR - MS)).unwrap(),
        HOUR - MS
    );
    let start = clock.now();
    assert!(
        clock
            .block_on(service.oneshot(HOUR + MS))
            .unwrap_err()
            .is::<Elapsed>()
    );
    assert_eq!(clock.now() - start, HOUR);
}

#[test]
fn the_services_own_error_comes_through() {
    let refuse = service_fn(async |()| Err::<(), io::Error>(ErrorKind::Unsupported.into()));
    let error = smol::block_on(Timeout::new(refuse, HOUR).oneshot(())).unwrap_err();
    assert_eq!(
        error.downcast::<io::Error>().unwrap().kind(),
        ErrorKind::Unsupported
    );
}

#[test]
fn waiting_for_readiness_does_not_count() {
    let stack = ServiceBuilder::new().layer(TimeoutLayer::new(3 * MS));
    let service = stack.concurrency_limit(1).service_fn(take);
    let clock = ManualClock::new();
    let start = clock.now();
    let both = zip(service.clone().oneshot(2 * MS), service.oneshot(2 * MS));
    let (first, second) = clock.block_on(both);
    assert_eq!((first.unwrap(), second.unwrap()), (2 * MS, 2 * MS));
    assert_eq!(clock.now() - start, 4 * MS);
}
