//! A test cannot suspend the machine. These make the call that the system makes on resuming, with
//! an alarm that is still an hour away, as it is when its timer has stood still.

use super::*;
use std::{sync::mpsc, thread};
use windows_sys::Win32::UI::WindowsAndMessaging::PBT_APMRESUMEAUTOMATIC;

const PATIENCE: Duration = Duration::from_secs(20);

fn in_an_hour() -> u64 {
    clock::system_now() + 3_600_000 * MILLISECOND
}

fn resume() {
    on_power_change(ptr::null(), PBT_APMRESUMEAUTOMATIC, ptr::null());
}

#[track_caller]
fn assert_rings(alarm: Alarm) {
    let (sender, rung) = mpsc::channel();
    thread::spawn(move || {
        alarm.block();
        sender.send(())
    });
    rung.recv_timeout(PATIENCE).expect("the alarm rings");
}

#[test]
fn resuming_ends_a_block_even_if_the_alarm_is_set_afterwards() {
    let alarm = Alarm::new().unwrap();
    // The list of waiters is swept on the way.
    (0..100).for_each(|_| drop(Alarm::new()));
    resume();
    alarm.set(in_an_hour());
    assert_rings(alarm);
}

#[test]
fn resuming_ends_a_poll_with_one_event() {
    let (mut poll, mut events) = (Poll::new().unwrap(), Events::with_capacity(8));
    let alarm = Alarm::in_poll(poll.registry(), Token(7)).unwrap();
    for _ in 0..2 {
        alarm.set(in_an_hour());
        (0..3).for_each(|_| resume());
        alarm.wait(&mut poll, &mut events, Some(PATIENCE)).unwrap();
        let tokens: Vec<_> = events.iter().map(|event| event.token()).collect();
        assert_eq!(tokens, [Token(7)]);
    }
}

#[test]
fn an_ordinary_timer_serves() {
    let alarm = Alarm::with_timer(timer(0).unwrap()).unwrap();
    // No other test's `resume` may do the timer's work.
    let own = Arc::as_ptr(&alarm.waiter);
    unpoison(WAITERS.lock()).retain(|waiter| waiter.as_ptr() != own);
    alarm.set(clock::system_now() + 20 * MILLISECOND);
    assert_rings(alarm);
}

#[test]
fn dropped_alarms_are_forgotten() {
    (0..1000).for_each(|_| drop(Alarm::new().unwrap()));
    assert!(unpoison(WAITERS.lock()).len() < 100);
}
