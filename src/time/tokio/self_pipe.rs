//! Learns when a runtime with several workers has delivered the I/O that is ready now.
//!
//! Only one worker at a time polls I/O, and the others skip their turn. If the system has preempted
//! that one, a reply can wait for milliseconds while the rest of the runtime looks idle. So a byte is
//! sent to a socket that the runtime watches. Events are delivered in order, so once that socket is
//! reported, so is every reply that came before.

use super::{
    coop::{defer, runtime_of_several_workers},
    polled::note_io_poll,
};
use crate::{
    clock::{self, MILLISECOND},
    sys::PerProcess,
    util::{sync::unpoison, try_quietly},
};
use socket::{Receiver, Socket};
use std::{
    cell::Cell,
    future::poll_fn,
    io, mem,
    pin::pin,
    sync::{Arc, Mutex, Weak},
    task::{Context, Poll, Wake, Waker, ready},
};
use tokio::{io::ReadBuf, runtime::Id, task::unconstrained};

/// A byte that has not arrived in this time may have been lost.
const RESEND_AFTER: u64 = 10 * MILLISECOND;

/// The runtimes that a worker has tried to open a pipe in.
static RUNTIMES: PerProcess<Mutex<Vec<Weak<Entry>>>> = PerProcess::new();

thread_local! {
    /// A runtime's workers own its entry, so the sockets are closed when they end.
    static WORKERS_ENTRY: Cell<Option<Arc<Entry>>> = const { Cell::new(None) };
}

struct Entry {
    runtime: Id,
    /// `None` if the runtime has no I/O, or none that works.
    pipe: Option<Arc<SelfPipe>>,
}

pub(super) trait Listener: Send + Sync {
    /// The runtime has delivered the I/O that was ready at `time`.
    fn io_delivered(&self, time: u64);
}

pub(super) struct SelfPipe {
    sender: Socket,
    receiver: Receiver,
    in_flight: Mutex<InFlight>,
}

/// A byte is on its way while it has listeners.
#[derive(Default)]
struct InFlight {
    sent_at: u64,
    listeners: Vec<Arc<dyn Listener>>,
}

impl SelfPipe {
    /// `None` if this worker's own poll of I/O is enough, or is all that can be had.
    ///
    /// Only a scheduler's own thread may call it. Any other may be in a child of `fork`, where it
    /// would add a socket to the parent's poller.
    pub(super) fn of_this_worker() -> Option<Arc<Self>> {
        let runtime = runtime_of_several_workers()?;
        let kept = WORKERS_ENTRY.try_with(Cell::take).ok()?;
        let entry = (kept.filter(|entry| entry.runtime == runtime))
            .or_else(|| find(&unpoison(RUNTIMES.get().lock()), runtime))
            .or_else(|| add(runtime))?;
        let pipe = entry.pipe.clone();
        WORKERS_ENTRY.set(Some(entry));
        pipe
    }

    /// For any thread: the runtime's pipe, if a worker has opened it.
    pub(super) fn if_open(runtime: Id) -> Option<Arc<Self>> {
        let entry = find(&unpoison(RUNTIMES.get().lock()), runtime)?;
        entry.pipe.clone()
    }

    /// An error, such as a lack of descriptors, may be temporary, and so is not remembered.
    fn open() -> io::Result<Option<Self>> {
        let (sender, receiver) = match socket::pair() {
            Err(error) if error.kind() == io::ErrorKind::TimedOut => return Ok(None),
            pair => pair?,
        };
        sender.set_nonblocking(true)?;
        receiver.set_nonblocking(true)?;
        let receiver = try_quietly(|| Receiver::from_std(receiver)).transpose()?;
        Ok(receiver.map(|receiver| Self {
            sender,
            receiver,
            in_flight: Mutex::default(),
        }))
    }

    /// Tells `listener` when the next byte has been delivered. If that is already on its way, the
    /// time that it is told is before this call.
    pub(super) fn after_delivery(self: &Arc<Self>, listener: Arc<dyn Listener>) {
        let (mut in_flight, now) = (unpoison(self.in_flight.lock()), clock::system_now());
        let is_first = in_flight.listeners.is_empty();
        if !in_flight
            .listeners
            .iter()
            .any(|it| Arc::ptr_eq(it, &listener))
        {
            in_flight.listeners.push(listener);
        }
        if is_first {
            in_flight.sent_at = now;
            drop(in_flight);
            // A runtime that has shut down has no more I/O to wait for.
            self.send().unwrap_or_else(|_| self.tell_listeners());
        } else if now > in_flight.sent_at + RESEND_AFTER {
            _ = self.sender.send(&[0]);
        }
    }

    /// Reads the last byte, which leaves a waker with the runtime, and sends another.
    fn send(self: &Arc<Self>) -> io::Result<()> {
        let read_all = poll_fn(|cx| {
            loop {
                ready!(self.receiver.poll_recv(cx, &mut ReadBuf::new(&mut [0])))?;
            }
        });
        let waker = Arc::new(Readable(Arc::downgrade(self))).into();
        // A spent budget would have the scheduler wake the waker before any byte had arrived.
        match pin!(unconstrained(read_all)).poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(error) => error,
            Poll::Pending => self.sender.send(&[0]).map(drop),
        }
    }

    fn tell_listeners(&self) {
        let InFlight { sent_at, listeners } = mem::take(&mut *unpoison(self.in_flight.lock()));
        note_io_poll(sent_at);
        listeners.iter().for_each(|it| it.io_delivered(sent_at));
    }
}

fn find(all: &[Weak<Entry>], runtime: Id) -> Option<Arc<Entry>> {
    let mut live = all.iter().filter_map(Weak::upgrade);
    live.find(|entry| entry.runtime == runtime)
}

/// Opening a pipe can be slow, so that holds no lock, and another worker may get there first.
fn add(runtime: Id) -> Option<Arc<Entry>> {
    let pipe = SelfPipe::open().ok()?.map(Arc::new);
    let (entry, mut all) = (
        Arc::new(Entry { runtime, pipe }),
        unpoison(RUNTIMES.get().lock()),
    );
    all.retain(|entry| entry.strong_count() > 0);
    all.push(Arc::downgrade(&entry));
    find(&all, runtime)
}

/// The waker that the poller is given.
struct Readable(Weak<SelfPipe>);

impl Wake for Readable {
    fn wake(self: Arc<Self>) {
        // The poller may have more events to deliver before it returns, and tokio's timers to fire.
        if let Some(pipe) = self.0.upgrade() {
            defer(&Waker::from(pipe));
        }
    }
}

impl Wake for SelfPipe {
    fn wake(self: Arc<Self>) {
        self.tell_listeners();
    }
}

#[cfg(unix)]
mod socket {
    pub(super) use std::os::unix::net::UnixDatagram as Socket;
    pub(super) use tokio::net::UnixDatagram as Receiver;

    pub(super) fn pair() -> std::io::Result<(Socket, Socket)> {
        Socket::pair()
    }
}

#[cfg(not(unix))]
mod socket {
    pub(super) use std::net::UdpSocket as Socket;
    use std::{io, net::Ipv4Addr, time::Duration};
    pub(super) use tokio::net::UdpSocket as Receiver;

    /// Each end hears only the other. A byte is tried first, since a firewall may drop them all.
    pub(super) fn pair() -> io::Result<(Socket, Socket)> {
        let bind = || Socket::bind((Ipv4Addr::LOCALHOST, 0));
        let (sender, receiver) = (bind()?, bind()?);
        sender.connect(receiver.local_addr()?)?;
        receiver.connect(sender.local_addr()?)?;
        receiver.set_read_timeout(Some(Duration::from_millis(100)))?;
        sender.send(&[0])?;
        receiver.recv(&mut [0])?;
        Ok((sender, receiver))
    }
}
