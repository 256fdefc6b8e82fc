//! R4: a task that sends a UDP packet at each tick of an interval, over loopback.

use std::net::{Ipv4Addr, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use crate::measure::{Round, ms, observe_while, secs, tally};
use crate::peers::rig::Rig;
use crate::peers::timers::*;
use crate::suite::metric::{LOAD, MEDIAN, P99};
use crate::suite::{Case, Entrant, contenders};

const PACKET: usize = 200;

pub fn cases() -> Vec<Case> {
    let case = |kilohertz: u32| {
        let period = secs(1) / (1000 * kilohertz);
        let all = contenders![OURS, HOSTED, PRECISE, TOKIO => |it| pace(it, period)];
        Case::new(format!("R4/pacer/{kilohertz}kHz"), all)
            .shows(&[P99, MEDIAN, LOAD])
            .lasts(ms(700))
    };
    [10, 50].map(case).into()
}

/// Notes how far each gap between two packets is from the period. The receiver takes what its
/// buffer holds once in a round, so that waking it is no part of the sender's time.
fn pace<T: TokioLike>(entrant: &Entrant<T>, period: Duration) -> Round {
    let receiver = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = receiver.local_addr().unwrap();
    Rig::new(entrant.mode, 1).spawn(async move {
        let socket = tokio::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))
            .await
            .unwrap();
        socket.connect(address).await.unwrap();
        let mut last = Instant::now();
        let mut interval = T::interval_at(last + period, period);
        loop {
            let scheduled = T::tick(&mut interval).await.into();
            let now = scheduled + tally::lateness(scheduled);
            assert_eq!(socket.send(&[0; PACKET]).await.unwrap(), PACKET);
            tally::delay((now - last).abs_diff(period));
            tally::add(1);
            last = now;
        }
    });
    assert_eq!(receiver.recv(&mut [0; 2 * PACKET]).unwrap(), PACKET);
    receiver.set_nonblocking(true).unwrap();
    thread::sleep(ms(50));
    observe_while(move |length| {
        thread::sleep(length);
        while receiver.recv(&mut [0; PACKET]).is_ok() {}
    })
}
