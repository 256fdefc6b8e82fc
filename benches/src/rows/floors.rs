//! B: what any timer has to pay on this machine.

use std::hint::black_box;
use std::time::Instant;

use crate::measure::cost_of;
use crate::peers::rig::Rig;
use crate::suite::metric::COST;
use crate::suite::{Case, Entrant, Mode, Role, Sample, contenders};

pub const CLOCK: Entrant = Entrant::new(Role::Floor, "Instant::now");
pub const CLOCK_AND_WAKER: Entrant = Entrant::new(Role::Floor, "clock + waker");
const WAKER: Entrant = Entrant::new(Role::Floor, "waker clone + drop");
const OUR_CLOCK: Entrant = Entrant::new(Role::Ours, "tickwheel");
const TOKIO_CLOCK: Entrant = Entrant::new(Role::Peer, "tokio");

pub fn cases() -> Vec<Case> {
    let all = contenders![
        OUR_CLOCK => |_| read(tickwheel::Instant::now);
        TOKIO_CLOCK => |_| read(tokio::time::Instant::now);
        CLOCK => |_| clock();
        WAKER => |_| Rig::new(Mode::Plain, 1).cost(|| |cx| drop(black_box(cx.waker().clone())));
    ];
    vec![Case::new("B1", "reading the clock", all).shows(COST, [])]
}

fn read<I>(now: impl Fn() -> I) -> Sample {
    Sample::of(COST, cost_of(|| drop(black_box(now()))))
}

pub fn clock() -> Sample {
    read(Instant::now)
}

pub fn clock_and_waker() -> Sample {
    Rig::new(Mode::Plain, 1).cost(|| |cx| drop(black_box((Instant::now(), cx.waker().clone()))))
}
