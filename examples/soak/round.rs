//! A short spell of random work on new threads, and then silence.
//!
//! Amid other timers and signals, a lost wake-up only makes a timer a little late. So each round
//! ends by waiting for its last timers with nothing else going on.

use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use fastrand::Rng;
use tickwheel::{Driver, DriverBuilder, Wait};

use crate::signals;
use crate::timer::{self, Timer};

pub fn driver_settings() -> DriverBuilder {
    Driver::builder().on_thread_start(signals::enlist)
}

struct Round {
    end: Instant,
    /// The most timers that a thread holds.
    crowd: usize,
    /// Whether threads pause between steps, so that the driver goes to sleep.
    sparse: bool,
    /// Some threads use this instead of the default. It is dropped with timers pending.
    driver: Driver,
    /// Where threads leave timers for each other.
    exchange: Mutex<Vec<Timer>>,
}

pub fn run(random: &mut Rng, threads: u32) -> io::Result<()> {
    let settings = driver_settings().batching(random.bool());
    let wait = [Wait::Sleep, Wait::Sleep, Wait::Precise, Wait::Yield][random.usize(..4)];
    let round = Round {
        driver: settings.wait(wait).build()?,
        end: Instant::now() + timer::near(random) + Duration::from_millis(random.u64(..50)),
        crowd: 1 << random.u32(..14),
        sparse: random.bool(),
        exchange: Mutex::default(),
    };
    thread::scope(|scope| {
        for _ in 0..random.u32(1..=threads) {
            let (round, random) = (&round, random.fork());
            thread::Builder::new().spawn_scoped(scope, move || round.work(random))?;
        }
        while Instant::now() < round.end {
            signals::interrupt_one(random);
            thread::sleep(Duration::from_micros(random.u64(..500)));
        }
        io::Result::Ok(())
    })?;
    let mut timers = round.exchange.into_inner().expect("nothing has panicked");
    drop(round.driver);
    for timer in timers.iter_mut().filter(|timer| timer.is_distant()) {
        timer.cancel();
    }
    timers.into_iter().for_each(Timer::settle);
    Ok(())
}

impl Round {
    /// The thread exits with its timers still pending.
    fn work(&self, mut random: Rng) {
        signals::enlist();
        let _guard = random.bool().then(|| self.driver.enter());
        let mut timers = Vec::new();
        while Instant::now() < self.end {
            self.step(&mut timers, &mut random);
            if self.sparse {
                thread::sleep(Duration::from_micros(random.u64(..1000)));
            }
        }
        self.exchange.lock().unwrap().append(&mut timers);
    }

    fn step(&self, timers: &mut Vec<Timer>, random: &mut Rng) {
        let delay = timer::any(random);
        if timers.is_empty() || (timers.len() < self.crowd && random.bool()) {
            return timers.push(Timer::arm(random, delay));
        }
        let index = random.usize(..timers.len());
        let timer = &mut timers[index];
        match random.u8(..8) {
            0 => timer.cancel(),
            1 | 2 => timer.reset(delay),
            3 => timer.poll_again(),
            4 => self.trade(timer, random),
            _ => {}
        }
        if timer.has_ended() {
            timers.swap_remove(index);
        }
    }

    /// Swaps a timer for one that another thread left.
    fn trade(&self, timer: &mut Timer, random: &mut Rng) {
        let mut exchange = self.exchange.lock().unwrap();
        if exchange.len() < self.crowd {
            let delay = timer::any(random);
            exchange.push(Timer::arm(random, delay));
        }
        let index = random.usize(..exchange.len());
        mem::swap(timer, &mut exchange[index]);
    }
}
