//! A: the adapters for hyper and tower, against those libraries' own timers on tokio.

use std::convert::Infallible;
use std::fmt::Debug;
use std::hint::black_box;

use hyper::rt::Timer;
use hyper_util::rt::TokioTimer;
use tower::{Layer, Service, service_fn};

use super::count;
use super::futures::{pending_once, poll_twice};
use crate::peers::rig::{LONG, Rig};
use crate::peers::timers::{OURS, Sleeps, Tokio};
use crate::suite::metric::COST;
use crate::suite::{Case, Entrant, Role, Sample, contenders};

const HYPER_UTIL: Entrant<Tokio> = Entrant::new(Role::Peer, "hyper-util");
const TOWER: Entrant<Tokio> = Entrant::new(Role::Peer, "tower");

pub fn cases() -> Vec<Case> {
    let hyper = |others| {
        let all = contenders![
            OURS => |it| sleep(crowded(it, others), tickwheel::hyper::Timer::new());
            HYPER_UTIL => |it| sleep(crowded(it, others), TokioTimer::new());
        ];
        let work = format!(
            "hyper's `Timer`: create, poll, drop; {} others live",
            count(others)
        );
        Case::new("A1", work, all).shows(COST, [])
    };
    let tower = |others| {
        let inner = || service_fn(respond);
        let all = contenders![
            OURS => |it| {
                call(crowded(it, others), || tickwheel::tower::TimeoutLayer::new(LONG).layer(inner()))
            };
            TOWER => |it| {
                call(crowded(it, others), || tower::timeout::TimeoutLayer::new(LONG).layer(inner()))
            };
        ];
        let work = format!(
            "tower's `TimeoutLayer`, pending once; {} others live",
            count(others)
        );
        Case::new("A2", work, all).shows(COST, [])
    };
    vec![hyper(0), hyper(1_000_000), tower(0), tower(1_000_000)]
}

async fn respond((): ()) -> Result<(), Infallible> {
    pending_once().await;
    Ok(())
}

fn crowded<T: Sleeps>(entrant: &Entrant<T>, others: usize) -> Rig {
    Rig::crowded(entrant, 1, others)
}

fn sleep(rig: Rig, timer: impl Timer + Clone + Send + 'static) -> Sample {
    rig.cost(|| {
        let timer = timer.clone();
        move |cx| assert!(timer.sleep(black_box(LONG)).as_mut().poll(cx).is_pending())
    })
}

fn call<S>(rig: Rig, build: impl Fn() -> S) -> Sample
where
    S: Service<(), Response = (), Error: Debug> + Send + 'static,
{
    rig.cost(|| {
        let mut service = build();
        move |cx| {
            assert!(service.poll_ready(cx).map(Result::unwrap).is_ready());
            poll_twice(service.call(()), cx);
        }
    })
}
