//! L1 to L4: how late a sleep ends.

use std::thread;
use std::time::{Duration, Instant};

use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

use super::crowd::Crowd;
use super::names::threads;
use crate::measure::{self, Dice, Round, Sample, Series, ms, secs, syscalls, us};
use crate::peers::rig::{Rig, runtime, with_context};
use crate::peers::timers::*;
use crate::suite::metric::{DESCRIPTORS, LOAD, MEDIAN, P90, P99, SWITCHES, SYSCALLS};
use crate::suite::{Case, Entrant, Mode, Role, contenders};

const TIMERFD: Entrant = Entrant::new(Role::Floor, "bare-timerfd");
pub const THREAD_SLEEP: Entrant = Entrant::new(Role::Peer, "thread-sleep");
pub const SPIN_SLEEP: Entrant = Entrant::new(Role::Peer, "spin_sleep");

const SHORT: Crowd = Crowd::new(1, us(100), ms(3));
const TINY: Crowd = Crowd::new(1, us(100), us(101));
/// Long sleeps overlap, so that there are enough to judge. They still end about 40 ms apart.
const TENTH: Crowd = Crowd::new(3, ms(100), ms(110));
const SECOND: Crowd = Crowd::new(25, ms(1000), ms(1010));

pub fn cases() -> Vec<Case> {
    let short = contenders![
        OURS, TOKIO, ASYNC_IO => |it| SHORT.sleep(it, 1);
        TIMERFD => |_| bare_timerfd(SHORT)
    ];
    let two_workers = contenders![OURS, ASYNC_IO => |it| SHORT.sleep(it, 2)];
    let long = |name, crowd: Crowd| {
        let all = contenders![OURS, TOKIO, ASYNC_IO => |it| crowd.sleep(it, 1)];
        // Firings are too rare for every one of criterion's short rounds to have some.
        Case::new(name, all)
            .shows(&[MEDIAN, LOAD])
            .lasts(secs(1))
            .fixed_rounds(1)
    };
    let crowd = Crowd::new(7000, ms(250), ms(750));
    let switches = contenders![OURS, HOSTED, TOKIO => |it| crowd.sleep(it, 1)];
    let hosted = |workers| {
        let all = contenders![HOSTED, ASYNC_IO => |it| SHORT.sleep(it, workers)];
        Case::new(format!("L2/short/{}", threads(workers)), all).shows(&[MEDIAN, P99, LOAD])
    };
    let open = contenders![HOSTED, TOKIO, ASYNC_IO => |it| descriptors(it)];
    let calls = contenders![OURS, HOSTED, TOKIO, ASYNC_IO => |it| {
        syscalls::watch();
        Crowd::new(1, ms(1), us(1001)).sleep(it, 1)
    }];
    let precise = contenders![PRECISE, ASYNC_IO => |it| SHORT.sleep(it, 1)];
    let blocking = |name, crowd| {
        let all = contenders![
            OURS => |_| on_thread(crowd, Box::new(tickwheel::blocking::sleep));
            THREAD_SLEEP => |_| on_thread(crowd, Box::new(thread::sleep));
            SPIN_SLEEP => |_| on_thread(crowd, Box::new(spin_sleep::sleep));
        ];
        Case::new(name, all).shows(&[MEDIAN, P90, P99, LOAD])
    };
    let counted = |case: Case| case.lasts(ms(200)).fixed_rounds(1);
    vec![
        Case::new("L1/short", short).shows(&[MEDIAN, P99, LOAD]),
        Case::new("L1/two-workers", two_workers).shows(&[MEDIAN, P99, LOAD]),
        long("L1/100ms", TENTH),
        long("L1/1s", SECOND),
        counted(Case::new("L1/14k-a-second", switches).shows(&[SWITCHES])),
        hosted(1),
        hosted(2),
        counted(Case::new("L2/100-pending", open).shows(&[DESCRIPTORS])),
        counted(Case::new("L2/1ms", calls).shows(&[SYSCALLS])),
        Case::new("L3/short", precise).shows(&[MEDIAN, P99, LOAD]),
        blocking("L4/blocking/short", SHORT),
        blocking("L4/blocking/100us", TINY).lasts(ms(300)),
    ]
}

fn on_thread(crowd: Crowd, mut sleep: Box<dyn FnMut(Duration) + Send>) -> Round {
    thread::spawn(move || {
        let mut dice = Dice::new(0);
        loop {
            let length = dice.length(crowd.lengths());
            let deadline = Instant::now() + length;
            sleep(length);
            Crowd::fired(Some(deadline));
        }
    });
    crowd.steady_state()
}

fn bare_timerfd(crowd: Crowd) -> Round {
    let timer = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::empty()).unwrap();
    let sleep = move |length: Duration| {
        let once = Expiration::OneShot(length.into());
        timer.set(once, TimerSetTimeFlags::empty()).unwrap();
        timer.wait().unwrap();
    };
    on_thread(crowd, Box::new(sleep))
}

/// Descriptors beyond those of a runtime without timers.
fn descriptors<T: Sleeps>(entrant: &Entrant<T>) -> Round {
    let bare = {
        let _runtime = runtime(Mode::Plain, 1);
        measure::descriptors()
    };
    let rig = Rig::new(entrant.mode, 1);
    Box::new(move |_| {
        rig.run(async move {
            T::sleep(ms(1)).await;
            let mut sleeps: Vec<_> = (0..100).map(|_| Box::pin(T::sleep(secs(60)))).collect();
            for sleep in &mut sleeps {
                assert!(with_context(|cx| sleep.as_mut().poll(cx).is_pending()).await);
            }
            let open = measure::descriptors() - bare;
            Sample::default().with(Series::Descriptors, [open as f64])
        })
    })
}
