//! When the library allocates, and that its memory follows the live timers.
#![cfg(feature = "std")]

#[path = "process/child.rs"]
mod child;
#[path = "suite/support.rs"]
mod support;

use child::isolated;
use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    future::pending,
    pin::Pin,
    sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::Relaxed},
    task::{Context, Waker},
    thread,
};
use support::*;
use tickwheel::{DelayQueue, Driver, Instant, Reactor, call_after, timeout, wheel::Wheel};

const MS: u64 = 1_000_000;
const KIB: usize = 1024;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static BYTES: AtomicIsize = AtomicIsize::new(0);

/// Whether this is the harness's thread, which goes on allocating after it has started a test.
/// It is the first to allocate.
fn is_harness() -> bool {
    static CLAIMED: AtomicBool = AtomicBool::new(false);
    thread_local!(static HARNESS: Cell<bool> = const { Cell::new(false) });
    if !CLAIMED.swap(true, Relaxed) {
        HARNESS.set(true);
    }
    HARNESS.get()
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_harness() {
            ALLOCATIONS.fetch_add(1, Relaxed);
            BYTES.fetch_add(layout.size() as isize, Relaxed);
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !is_harness() {
            BYTES.fetch_sub(layout.size() as isize, Relaxed);
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}

/// How often this or a driver's thread allocates while `work` runs.
fn allocations(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.load(Relaxed);
    work();
    ALLOCATIONS.load(Relaxed) - before
}

/// A function that gives the bytes in use beyond those in use now.
fn growth() -> impl Fn() -> usize {
    let before = BYTES.load(Relaxed);
    move || (BYTES.load(Relaxed) - before).max(0) as usize
}

#[test]
fn an_empty_wheel_allocates_nothing() {
    isolated(|| {
        let idle = || assert_eq!(Wheel::<u64>::new().pop_expired(u64::MAX), None);
        assert_eq!(allocations(idle), 0);
        assert!(allocations(|| _ = Wheel::new().insert(1, 1)) > 0);
    });
}

#[test]
fn a_wheel_within_its_capacity_never_allocates() {
    isolated(|| {
        for (seed, capacity) in (0..).zip([1, 31, 256, 257, 1500, 5000, 5000]) {
            let (mut wheel, mut random) = (
                Wheel::with_capacity(capacity),
                fastrand::Rng::with_seed(seed),
            );
            let (mut keys, mut now) = (vec![None; capacity], 0u64);
            let churn = || {
                for _ in 0..30 {
                    // Each round crowds one slot or scatters over all, and pops seldom or often.
                    let (base, spread) = (random.u64(..) >> random.u32(14..50), random.u32(8..64));
                    let pops = random.u8(..3);
                    for _ in 0..3 * capacity {
                        let at = now + base + (random.u64(..) >> random.u32(spread..64));
                        let key = &mut keys[random.usize(..capacity)];
                        match (random.u8(..8), key.filter(|&key| wheel.get(key).is_some())) {
                            (_, None) => *key = Some(wheel.try_insert(at, at).unwrap()),
                            (0, Some(key)) => assert!(wheel.cancel(key).is_some()),
                            (1 | 2, Some(key)) => assert!(wheel.reset(key, at)),
                            (3, _) if random.u8(..) == 0 => assert!(wheel.peek().is_some()),
                            (op, _) if op > 7 - pops => {
                                now = now.max(wheel.next_deadline().unwrap().min(now + base));
                                now = now.min(1 << 60);
                                wheel.pop_expired(now);
                            }
                            _ => {}
                        }
                    }
                    match random.u8(..4) {
                        0 => wheel.clear(),
                        1 => wheel.retain(|_, at, _| at % 2 == 0),
                        _ => {}
                    }
                }
            };
            assert_eq!(allocations(churn), 0, "capacity {capacity}");
        }
    });
}

#[test]
fn a_wheels_memory_follows_its_timers() {
    isolated(|| {
        const BURST: u64 = 300_000;
        for ending in ["cancel", "expire", "clear"] {
            let (mut wheel, mut keys) = (Wheel::new(), Vec::with_capacity(BURST as usize));
            let used = growth();
            keys.extend((0..BURST).map(|n| wheel.insert(n * 7919 % BURST * MS / 5, n)));
            assert!(used() <= 40 * BURST as usize, "{} bytes", used());
            let survivor = wheel.insert(u64::MAX, 0);
            match ending {
                "cancel" => keys.iter().for_each(|&key| _ = wheel.cancel(key)),
                "expire" => while wheel.pop_expired(BURST * MS).is_some() {},
                _ => wheel.retain(|key, _, _| key == survivor),
            }
            assert!(
                wheel.len() == 1 && used() < 256 * KIB,
                "{ending}: {} bytes",
                used()
            );
            wheel.cancel(survivor);
            wheel.shrink_to_fit();
            assert_eq!(used(), 0);
        }
    });
}

#[test]
fn a_wheel_stays_compact_while_its_timers_are_replaced() {
    fn bytes_per_timer<T>(value: impl Fn() -> T) -> usize {
        const LIVE: u64 = 100_000;
        let (mut wheel, mut random) = (Wheel::new(), fastrand::Rng::with_seed(1));
        let (mut keys, mut most) = (vec![None; LIVE as usize], 0);
        let used = growth();
        for now in (0..8 * LIVE).map(|round| round * MS / 50) {
            let key = &mut keys[random.usize(..LIVE as usize)];
            key.map(|key| wheel.cancel(key));
            *key = Some(wheel.insert(now + random.u64(5000 * MS..15_000 * MS), value()));
            while wheel.pop_expired(now).is_some() {}
            most = most.max(used());
        }
        most.div_ceil(wheel.len())
    }
    isolated(|| {
        let bytes = [
            bytes_per_timer(|| 0u64),
            bytes_per_timer(|| Waker::noop().clone()),
        ];
        assert!(bytes[0] <= 40 && bytes[1] <= 48, "{bytes:?}");
    });
}

#[test]
fn a_wheel_with_a_few_timers_is_small() {
    isolated(|| {
        let (mut wheel, used) = (Wheel::new(), growth());
        (0..20).for_each(|n| _ = wheel.insert(MS << n, Waker::noop().clone()));
        assert!(size_of_val(&wheel) + used() < 7 * KIB, "{} bytes", used());
    });
}

#[test]
fn reserving_one_at_a_time_seldom_allocates() {
    isolated(|| {
        const TIMERS: usize = 200_000;
        let mut wheel = Wheel::new();
        let count = allocations(|| {
            for n in 0..TIMERS as u64 {
                wheel.reserve(1);
                wheel.try_insert(n * MS, n).unwrap();
            }
        });
        assert!(count < TIMERS / 20, "{count} allocations");
    });
}

#[test]
fn a_wheel_that_is_back_within_its_capacity_never_allocates() {
    isolated(|| {
        const CAPACITY: usize = 500;
        let (mut wheel, mut random) = (Wheel::with_capacity(CAPACITY), fastrand::Rng::with_seed(1));
        (0..50_000).for_each(|n| _ = wheel.insert(random.u64(..60_000 * MS), n));
        wheel.retain(|_, _, n| *n % 128 == 0);
        for mut wheel in [wheel.clone(), wheel] {
            let churn = || {
                for _ in 0..20_000 {
                    while wheel
                        .try_insert(random.u64(..) >> random.u32(..64), 0)
                        .is_ok()
                    {}
                    assert!(wheel.pop_expired(u64::MAX).is_some());
                }
            };
            assert_eq!(allocations(churn), 0);
        }
    });
}

#[test]
fn endless_cancels_and_resets_do_not_grow_a_wheel() {
    isolated(|| {
        let (mut wheel, mut random) = (Wheel::new(), fastrand::Rng::with_seed(1));
        let mut keys: Vec<_> = (0..1000).map(|_| wheel.insert(60_000 * MS, ())).collect();
        let used = growth();
        for round in 0..500_000 {
            let (key, at) = (&mut keys[random.usize(..1000)], 60_000 * MS - round);
            if random.bool() {
                wheel.cancel(*key);
                *key = wheel.insert(at, ());
            } else {
                wheel.reset(*key, at);
            }
        }
        assert!(used() < 128 * KIB, "{} bytes", used());
    });
}

#[test]
fn a_drivers_memory_follows_its_timers() {
    isolated(|| {
        const BURST: usize = 100_000;
        let (driver, _guard) = own_driver(Driver::builder());
        let _kept = (arm(Waker::noop(), HOUR), call_after(HOUR, || {}));
        for delay in [HOUR, ms(20)] {
            let used = growth();
            let naps: Vec<_> = (0..BURST).map(|_| arm(Waker::noop(), delay)).collect();
            assert!(used() <= 72 * BURST, "{} bytes", used());
            let calls: Vec<_> = (0..BURST).map(|_| call_after(delay, || {})).collect();
            eventually(|| delay == HOUR || driver.stats().pending == 2);
            calls.into_iter().for_each(|call| _ = call.cancel());
            drop(naps);
            assert!(used() < 512 * KIB, "{} bytes", used());
        }
    });
}

#[test]
fn a_reactors_memory_follows_its_remote_timers() {
    isolated(|| {
        let mut reactor = Reactor::builder().remote_capacity(64).build().unwrap();
        let (remote, mut events) = (reactor.remote(), mio::Events::with_capacity(8));
        let (used, now) = (growth(), Instant::now());
        (0..200_000).for_each(|n| _ = remote.insert(now, n).unwrap());
        reactor.poll(&mut events, None).unwrap();
        assert_eq!(
            std::iter::from_fn(|| reactor.pop_expired()).count(),
            200_000
        );
        reactor.poll(&mut events, Some(us(0))).unwrap();
        assert!(used() < 2048 * KIB, "{} bytes", used());
    });
}

/// Waits for a future with a waker that never allocates.
fn spin_on(mut future: impl Future + Unpin) {
    eventually(|| poll_with(Waker::noop(), &mut future).is_ready());
}

#[test]
fn timers_in_steady_use_do_not_allocate() {
    isolated(|| {
        let (mut queue, mut reactor) = (DelayQueue::with_capacity(1), Reactor::new().unwrap());
        let (remote, mut events) = (reactor.remote(), mio::Events::with_capacity(8));
        let (mut idle, mut ticks) = (arm(Waker::noop(), HOUR), tickwheel::interval(us(500)));
        let mut round = || {
            drop(arm(Waker::noop(), secs(30)));
            Pin::new(&mut idle).reset(Instant::now() + HOUR);
            spin_on(timeout(us(200), pending::<()>()));
            spin_on(std::pin::pin!(ticks.tick()));
            tickwheel::blocking::sleep(us(20));

            let key = queue.insert((), secs(30));
            assert!(
                queue
                    .poll_expired(&mut Context::from_waker(Waker::noop()))
                    .is_pending()
            );
            queue.remove(&key);

            reactor.insert(Instant::now(), ());
            remote.insert(Instant::now(), ()).unwrap();
            reactor.poll(&mut events, None).unwrap();
            assert!(reactor.pop_expired().is_some() && reactor.pop_expired().is_some());
        };
        // Lists reach their working size at moments that depend on the scheduler.
        let quiet = (0..10).any(|_| allocations(|| (0..100).for_each(|_| round())) == 0);
        assert!(quiet);
    });
}

#[test]
fn short_lived_threads_leave_nothing_behind() {
    isolated(|| {
        let (driver, used) = (Driver::current(), growth());
        #[cfg(target_os = "linux")]
        let resources = child::threads_and_descriptors();
        let sleep_once = || {
            let task = Task::new();
            let nap = task.arm(us(20));
            task.wait();
            assert_reached(nap.deadline());
        };
        on_threads(16, |_| {
            (0..100_000 / 16).for_each(|_| thread::spawn(sleep_once).join().unwrap());
        });
        // A turn visits each wheel, so this bounds its cost too: 16 wheels fit, and 100,000 do not.
        assert!(used() < 1024 * KIB, "{} bytes", used());
        let stats = driver.stats();
        assert!(stats.fired >= 100_000 && stats.pending == 0, "{stats:?}");
        #[cfg(target_os = "linux")]
        eventually(|| child::threads_and_descriptors() == resources);
    });
}
