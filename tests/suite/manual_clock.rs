//! The manual clock, and wall-clock deadlines on it.

use crate::support::*;
use std::{
    sync::{Arc, Barrier},
    thread,
    time::SystemTime,
};
use tickwheel::{
    Duration, Instant, ManualClock, call_after, call_every, sleep, sleep_until, sleep_until_wall,
};

#[test]
fn time_moves_exactly_as_far_as_it_is_told() {
    let (clock, start, _guard) = manual_clock();
    let _later = Task::new().start(sleep(secs(1)));
    thread::sleep(ms(2));
    clock.advance(us(1500));
    clock.block_on(sleep_until(Instant::now()));
    assert_eq!((start.elapsed(), clock.now()), (us(1500), Instant::now()));
}

#[test]
fn thirty_years_pass_at_once() {
    let clock = ManualClock::new();
    let start = clock.now();
    clock.block_on(async { sleep(30 * YEAR).await });
    assert_eq!(clock.now() - start, 30 * YEAR);
    assert!(Instant::now() - start < YEAR, "the clock was left");
}

#[test]
fn clocks_on_two_threads_do_not_see_each_other() {
    let in_step = Barrier::new(2);
    on_threads(2, |number| {
        let ((clock, start, _guard), task) = (manual_clock(), Task::new());
        let _nap = task.start(sleep(HOUR));
        in_step.wait();
        clock.advance(number as u32 * YEAR);
        in_step.wait();
        assert_eq!(start.elapsed(), number as u32 * YEAR);
        assert_eq!(task.is_woken(), number == 1);
    });
}

#[test]
fn clocks_nest_and_can_be_left_in_any_order() {
    let (outer, start, in_outer) = manual_clock();
    let (inner, _, in_inner) = manual_clock();
    outer.advance(YEAR);
    inner.advance(2 * YEAR);
    assert_eq!(Instant::now(), inner.now());
    drop(in_inner);
    assert_eq!(Instant::now(), outer.now());
    let in_inner = inner.enter();
    drop(in_outer);
    assert_eq!(Instant::now(), inner.now());
    drop(in_inner);
    assert!(start.elapsed() < YEAR);
}

#[test]
fn a_timer_keeps_the_clock_that_it_was_made_under() {
    let (task, on_system_clock) = (Task::new(), sleep(HOUR));
    let (clock, _, _guard) = manual_clock();
    let mut on_system_clock = task.start(on_system_clock);
    let nap = sleep(YEAR);
    let elsewhere = thread::spawn(|| block_on(nap));
    clock.advance(YEAR);
    elsewhere.join().unwrap();
    assert!(!task.is_woken() && task.poll(&mut on_system_clock).is_pending());
}

#[test]
fn callbacks_run_in_order_and_read_their_own_deadlines() {
    let (clock, ran) = (ManualClock::new(), Log::new());
    let (start, guard) = (clock.now(), clock.enter());
    let note = |name| ran.writer(move || (name, start.elapsed()));
    call_after(YEAR, note('d'));
    call_after(ms(5), note('a'));
    let chained = note('c');
    call_after(ms(5), || _ = call_after(NANOSECOND, chained));
    call_after(ms(5), note('b'));
    drop(guard);
    clock.advance(2 * YEAR);
    let expected = [
        ('a', ms(5)),
        ('b', ms(5)),
        ('c', ms(5) + NANOSECOND),
        ('d', YEAR),
    ];
    assert_eq!(ran.take(), expected);
}

#[test]
fn a_callback_that_is_already_due_waits_for_an_advance() {
    let ((clock, _, _guard), ran) = (manual_clock(), Log::new());
    call_after(Duration::ZERO, ran.writer(|| ()));
    assert_eq!(ran.len(), 0);
    clock.advance(Duration::ZERO);
    assert_eq!(ran.len(), 1);
}

#[test]
fn one_callback_may_arm_any_number_for_the_same_instant() {
    let ((clock, _, _guard), ran) = (manual_clock(), Log::new());
    let log = ran.clone();
    call_after(ms(1), move || {
        (0..2000).for_each(|_| _ = call_after(Duration::ZERO, log.writer(|| ())));
    });
    clock.advance(ms(1));
    assert_eq!(ran.len(), 2000);
}

#[test]
fn dropping_the_clock_drops_its_callbacks() {
    let dropped = Log::new();
    let holder = |name| {
        let payload = OnDrop::new(dropped.writer(move || name));
        move || _ = std::hint::black_box(&payload)
    };
    let clock = manual_clock();
    call_after(HOUR, holder("once"));
    call_every(HOUR, holder("repeating"));
    drop(clock);
    assert_eq!(dropped.take().len(), 2);
}

#[test]
fn threads_that_advance_at_once_take_turns() {
    let ((clock, start, _guard), ran) = (manual_clock(), Log::new());
    let beat = call_every(ms(1), ran.writer(move || start.elapsed()));
    on_threads(4, |_| (0..250).for_each(|_| clock.advance(ms(2))));
    assert!(beat.cancel());
    assert_eq!(ran.take(), Vec::from_iter((1..=2000).map(ms)));
}

#[test]
fn sleeps_on_many_threads_are_not_lost_while_another_advances() {
    let (clock, sleepers) = (ManualClock::new(), Arc::new(()));
    thread::scope(|scope| {
        for _ in 0..4 {
            let (clock, sleeper) = (&clock, sleepers.clone());
            scope.spawn(move || {
                let _held = (clock.enter(), sleeper);
                for _ in 0..100 {
                    let deadline = Instant::now() + ms(1);
                    block_on(sleep_until(deadline));
                    assert_reached(deadline);
                }
            });
        }
        while Arc::strong_count(&sleepers) > 1 {
            clock.advance(us(400));
        }
    });
}

#[test]
fn block_on_waits_for_another_thread_and_never_jumps_to_never() {
    let (clock, start, _guard) = manual_clock();
    let (sender, receiver) = tokio::sync::oneshot::channel();
    thread::scope(|scope| {
        scope.spawn(|| {
            let _guard = clock.enter();
            thread::sleep(ms(10));
            call_after(HOUR, || sender.send(7).unwrap());
        });
        let outcome = clock.block_on(tickwheel::timeout(Duration::MAX, receiver));
        assert_eq!((outcome, start.elapsed()), (Ok(Ok(7)), HOUR));
    });
}

#[test]
fn a_wall_deadline_is_reached_by_plain_time() {
    let (clock, start, _guard) = manual_clock();
    let deadline = clock.wall_time() + YEAR;
    clock.block_on(sleep_until_wall(deadline));
    assert_eq!((start.elapsed(), clock.wall_time()), (YEAR, deadline));
}

#[test]
fn a_step_past_a_wall_deadline_ends_it_and_no_other_sleep() {
    let ((clock, start, _guard), task, other) = (manual_clock(), Task::new(), Task::new());
    let mut wall = task.start(sleep_until_wall(clock.wall_time() + HOUR));
    let _plain = other.start(sleep(HOUR));
    clock.set_wall_time(wall.deadline());
    assert!(task.is_woken() && task.poll(&mut wall).is_ready());
    assert!(!other.is_woken() && clock.now() == start);
}

#[test]
fn steps_in_either_direction_move_a_wall_deadline() {
    for (left_after_step, total) in [(secs(10), secs(70)), (2 * HOUR, 2 * HOUR + secs(60))] {
        let (clock, start, _guard) = manual_clock();
        let (deadline, stepper) = (clock.wall_time() + HOUR, clock.clone());
        call_after(secs(30), {
            let stepper = clock.clone();
            move || stepper.set_wall_time(SystemTime::UNIX_EPOCH)
        });
        call_after(secs(60), move || {
            stepper.set_wall_time(deadline - left_after_step)
        });
        clock.block_on(sleep_until_wall(deadline));
        assert_eq!((start.elapsed(), clock.wall_time()), (total, deadline));
    }
}

#[test]
fn a_step_back_before_the_task_runs_keeps_it_waiting() {
    let ((clock, _, _guard), task) = (manual_clock(), Task::new());
    let mut wall = task.start(sleep_until_wall(clock.wall_time() + HOUR));
    clock.advance(HOUR);
    clock.set_wall_time(wall.deadline() - secs(1));
    assert!(task.poll(&mut wall).is_pending());
    clock.advance(secs(1));
    assert!(task.is_woken() && task.poll(&mut wall).is_ready());
}

#[test]
fn wall_deadlines_work_on_the_system_clock() {
    let task = Task::new();
    let _distant = task.start(sleep_until_wall(SystemTime::now() + 1000 * YEAR));
    for deadline in [SystemTime::UNIX_EPOCH, SystemTime::now() + ms(5)] {
        block_on(sleep_until_wall(deadline));
        assert!(SystemTime::now() >= deadline);
    }
}

#[test]
fn callbacks_that_arm_each_other_stop_at_the_end_of_time() {
    fn again(calls: Log<()>) {
        tickwheel::call_after(Duration::ZERO, move || {
            calls.push(());
            again(calls);
        });
    }
    let ((clock, _, _guard), calls) = (manual_clock(), Log::new());
    clock.advance(Duration::MAX);
    again(calls.clone());
    clock.advance(Duration::ZERO);
    assert!((1..2000).contains(&calls.len()));
}
