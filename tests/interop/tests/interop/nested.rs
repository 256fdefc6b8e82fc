//! `Reactor` and `Host` inside calloop, `polling` and mio, in each triggering mode.

use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread;

use calloop::{EventLoop, PostAction, generic::Generic};
use mio::{Interest, Token, net::UnixStream};
use polling::PollMode;
use tickwheel::{Driver, Duration, Host, Instant, Reactor, Sleep, sleep_until};

use crate::{HOUR, MS, PATIENCE};

/// Waits in the outer poller for at most the given time, and says whether the guest is readable.
type Wait = Box<dyn FnMut(Duration) -> bool>;

#[derive(Clone, Copy, Debug)]
enum Outer {
    Calloop(calloop::Mode),
    Polling(PollMode),
    Mio,
}

impl Outer {
    const ALL: [Self; 6] = [
        Self::Calloop(calloop::Mode::Level),
        Self::Calloop(calloop::Mode::Edge),
        Self::Polling(PollMode::Level),
        Self::Polling(PollMode::Edge),
        Self::Polling(PollMode::Oneshot),
        Self::Mio,
    ];

    fn watch(self, guest: &mut (impl AsFd + mio::event::Source)) -> Wait {
        println!("inside {self:?}");
        match self {
            Self::Calloop(mode) => in_calloop(guest.as_fd().try_clone_to_owned().unwrap(), mode),
            Self::Polling(mode) => in_polling(guest.as_fd().try_clone_to_owned().unwrap(), mode),
            Self::Mio => in_mio(guest),
        }
    }
}

fn in_calloop(fd: OwnedFd, mode: calloop::Mode) -> Wait {
    let mut outer = EventLoop::try_new().unwrap();
    let source = Generic::new(fd, calloop::Interest::READ, mode);
    let inserted = outer
        .handle()
        .insert_source(source, |_, _, readable: &mut bool| {
            *readable = true;
            Ok(PostAction::Continue)
        });
    inserted.unwrap();
    Box::new(move |limit| {
        let mut readable = false;
        outer.dispatch(limit, &mut readable).unwrap();
        readable
    })
}

fn in_polling(fd: OwnedFd, mode: PollMode) -> Wait {
    struct Watch(polling::Poller, OwnedFd);
    impl Drop for Watch {
        fn drop(&mut self) {
            self.0.delete(&self.1).unwrap();
        }
    }
    let watch = Watch(polling::Poller::new().unwrap(), fd);
    let interest = polling::Event::readable(0);
    // SAFETY: `Watch` deletes the descriptor from the poller before closing it.
    unsafe { watch.0.add_with_mode(watch.1.as_raw_fd(), interest, mode) }.unwrap();
    Box::new(move |limit| {
        let Watch(outer, fd) = &watch;
        if mode == PollMode::Oneshot {
            outer.modify(fd, interest).unwrap();
        }
        outer
            .wait(&mut polling::Events::new(), Some(limit))
            .unwrap()
            > 0
    })
}

fn in_mio(guest: &mut impl mio::event::Source) -> Wait {
    let mut outer = mio::Poll::new().unwrap();
    outer
        .registry()
        .register(guest, Token(0), Interest::READABLE)
        .unwrap();
    let own_waker = mio::Waker::new(outer.registry(), Token(1)).unwrap();
    Box::new(move |limit| {
        let _still_the_hosts = &own_waker;
        let mut events = mio::Events::with_capacity(2);
        outer.poll(&mut events, Some(limit)).unwrap();
        !events.is_empty()
    })
}

/// Turns a guest each time it is readable, until it has produced `count` things. It must neither
/// keep the outer loop busy meanwhile, nor stay readable afterwards.
fn collect<T>(wait: &mut Wait, count: usize, mut turn: impl FnMut() -> Vec<T>) -> Vec<T> {
    let (mut all, mut turns) = (Vec::new(), 0);
    while all.len() < count || wait(5 * MS) {
        assert!(
            all.len() >= count || wait(PATIENCE),
            "the guest never became readable"
        );
        all.extend(turn());
        turns += 1;
        assert!(turns <= 3 * count + 3, "{turns} turns for {count} things");
    }
    all
}

fn poll(reactor: &mut Reactor<u32>) -> mio::Events {
    let mut events = mio::Events::with_capacity(4);
    reactor.poll(&mut events, Some(Duration::ZERO)).unwrap();
    events
}

fn expired(reactor: &mut Reactor<u32>) -> Vec<u32> {
    poll(reactor);
    let on_time = |(_, deadline, value)| {
        assert!(Instant::now() >= deadline, "{value} is early");
        value
    };
    std::iter::from_fn(|| reactor.pop_expired_entry())
        .map(on_time)
        .collect()
}

#[test]
fn a_reactors_timers_wake_the_outer_loop() {
    for outer in Outer::ALL {
        let (mut reactor, start) = (Reactor::new().unwrap(), Instant::now());
        reactor.insert(start + 5 * MS, 2);
        let mut wait = outer.watch(&mut reactor);
        reactor.insert(start + 70 * MS, 3);
        reactor.insert(start + MS, 1);
        let cancelled = reactor.insert(start + 3 * MS, 0);
        let far = reactor.insert(start + HOUR, 4);
        assert_eq!(reactor.cancel(cancelled), Some(0));
        assert_eq!(collect(&mut wait, 3, || expired(&mut reactor)), [1, 2, 3]);

        assert!(reactor.reset(far, Instant::now() + MS));
        assert_eq!(collect(&mut wait, 1, || expired(&mut reactor)), [4]);
        reactor.insert(start, 5);
        assert_eq!(collect(&mut wait, 1, || expired(&mut reactor)), [5]);
    }
}

#[test]
fn a_remote_wakes_the_outer_loop() {
    for outer in Outer::ALL {
        let mut reactor = Reactor::new().unwrap();
        reactor.insert(Instant::now() + HOUR, 0);
        let mut wait = outer.watch(&mut reactor);
        for round in 1..=3 {
            let remote = reactor.remote();
            let sender = thread::spawn(move || {
                thread::sleep(2 * MS);
                remote.insert(Instant::now() + MS, round)
            });
            assert_eq!(collect(&mut wait, 1, || expired(&mut reactor)), [round]);
            sender.join().unwrap().unwrap();
        }
    }
}

#[test]
fn a_reactors_io_wakes_the_outer_loop_however_many_are_ready() {
    for outer in Outer::ALL {
        let mut reactor = Reactor::new().unwrap();
        let mut wait = outer.watch(&mut reactor);
        let readable = |number| {
            let (mut ours, mut theirs) = UnixStream::pair().unwrap();
            reactor
                .registry()
                .register(&mut ours, Token(number), Interest::READABLE)
                .unwrap();
            theirs.write_all(b"x").unwrap();
            (ours, theirs)
        };
        // More than one poll has room for.
        let _sockets: Vec<_> = (0..10).map(readable).collect();
        let mut tokens = collect(&mut wait, 10, || {
            let events = poll(&mut reactor);
            let tokens = events.iter().map(|event| event.token());
            tokens
                .filter(|token| !tickwheel::RESERVED_TOKENS.contains(token))
                .collect()
        });
        tokens.sort();
        assert_eq!(tokens, (0..10).map(Token).collect::<Vec<_>>());
    }
}

/// Sends its deadline when it is woken, with the thread that woke it.
struct Report(Instant, mpsc::Sender<(Instant, thread::ThreadId)>);

impl Wake for Report {
    fn wake(self: Arc<Self>) {
        _ = self.1.send((self.0, thread::current().id()));
    }
}

/// Arms sleeps with a host from whichever thread `arm_on` runs them, and sees them fire in order on
/// the thread of the outer loop.
fn host_fires(arm_on: fn(&(dyn Fn() -> Vec<Sleep> + Sync)) -> Vec<Sleep>) {
    for outer in Outer::ALL {
        let mut host: Host = Driver::builder().build_hosted().unwrap();
        let mut wait = outer.watch(&mut host);
        let (sender, woken) = mpsc::channel();
        let arm = |deadline| {
            let waker = Waker::from(Arc::new(Report(deadline, sender.clone())));
            let mut sleep = sleep_until(deadline);
            // On a busy machine it can be due already, and then it is never armed.
            let poll = Pin::new(&mut sleep).poll(&mut Context::from_waker(&waker));
            poll.is_pending().then_some(sleep)
        };
        let sleeps = arm_on(&|| {
            let (_guard, now) = (host.driver().enter(), Instant::now());
            [HOUR, 80 * MS, 20 * MS, 10 * MS]
                .iter()
                .filter_map(|&delay| arm(now + delay))
                .collect()
        });
        let due: Vec<_> = sleeps[1..].iter().rev().map(Sleep::deadline).collect();
        let fired = collect(&mut wait, due.len(), || {
            host.turn();
            let here_and_on_time = |(deadline, thread)| {
                assert_eq!(thread, thread::current().id());
                assert!(Instant::now() >= deadline);
                deadline
            };
            woken.try_iter().map(here_and_on_time).collect()
        });
        assert_eq!(fired, due);
    }
}

#[test]
fn a_host_fires_the_outer_loops_own_sleeps() {
    host_fires(|arm| arm());
}

#[test]
fn a_host_fires_another_threads_sleeps() {
    host_fires(|arm| thread::scope(|scope| scope.spawn(arm).join().unwrap()));
}
