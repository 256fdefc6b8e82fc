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
    clock,
    sys::PerProcess,
    util::{sync::unpoison, try_quietly},
};
use socket::{Receiver, Socket};
use std::{
    cell::OnceCell,
    future::poll_fn,
    io, mem,
    pin::pin,
    sync::{Arc, Mutex, Weak},
    task::{Context, Poll, Wake, Waker, ready},
};
use tokio::{io::ReadBuf, runtime::Id, task::unconstrained};

/// `None` stands for a runtime that has no I/O.
type Entry = Option<Arc<SelfPipe>>;
type Listener = Box<dyn FnOnce(u64) + Send>;

static RUNTIMES: PerProcess<Mutex<Vec<(Id, Weak<Entry>)>>> = PerProcess::new();

thread_local! {
    /// A runtime's workers own its entry, so the sockets are closed when they end.
    static OWNED: OnceCell<Arc<Entry>> = const { OnceCell::new() };
}

pub(super) struct SelfPipe {
    sender: Socket,
    receiver: Receiver,
    /// When the byte was sent, and who waits for it. No byte is on its way while nobody waits.
    in_flight: Mutex<(u64, Vec<Listener>)>,
}

impl SelfPipe {
    /// `None` if this worker's own poll of I/O is enough, or is all that can be had.
    ///
    /// Only a scheduler's own thread may call it. Any other may be in a child of `fork`, where it
    /// would add a socket to the parent's poller.
    pub(super) fn of_this_worker() -> Option<Arc<Self>> {
        let runtime = runtime_of_several_workers()?;
        let own = |owned: &OnceCell<Arc<Entry>>| {
            let entry = owned
                .get()
                .cloned()
                .or_else(|| Self::find_or_open(runtime))?;
            Option::clone(owned.get_or_init(|| entry))
        };
        OWNED.try_with(own).ok()?
    }

    /// For any thread: the runtime's pipe, if a worker has opened it.
    pub(super) fn if_open(runtime: Id) -> Option<Arc<Self>> {
        let entry = find(&unpoison(RUNTIMES.get().lock()), runtime)?;
        Option::clone(&entry)
    }

    fn find_or_open(runtime: Id) -> Option<Arc<Entry>> {
        let mut all = unpoison(RUNTIMES.get().lock());
        all.retain(|(_, entry)| entry.strong_count() > 0);
        find(&all, runtime).or_else(|| {
            let entry = Arc::new(Self::open().ok()?);
            all.push((runtime, Arc::downgrade(&entry)));
            Some(entry)
        })
    }

    /// An error, such as a lack of descriptors, may pass.
    fn open() -> io::Result<Entry> {
        let (sender, receiver) = socket::pair()?;
        receiver.set_nonblocking(true)?;
        let receiver = try_quietly(|| Receiver::from_std(receiver)).transpose()?;
        Ok(receiver.map(|receiver| {
            let in_flight = Mutex::default();
            Arc::new(Self {
                sender,
                receiver,
                in_flight,
            })
        }))
    }

    /// Calls `listener` with a time, once the I/O that was ready by then has been delivered. The
    /// time is before this call if a byte is already on its way.
    pub(super) fn after_delivery(self: &Arc<Self>, listener: impl FnOnce(u64) + Send + 'static) {
        let mut in_flight = unpoison(self.in_flight.lock());
        in_flight.1.push(Box::new(listener));
        if in_flight.1.len() == 1 {
            in_flight.0 = clock::system_now();
            drop(in_flight);
            // A runtime that has shut down has no more I/O to wait for.
            self.send().unwrap_or_else(|_| self.call_listeners());
        }
    }

    /// Reads the last byte, which leaves the waker with the runtime, and sends another.
    fn send(self: &Arc<Self>) -> io::Result<()> {
        let read_all = poll_fn(|cx| {
            loop {
                ready!(self.receiver.poll_recv(cx, &mut ReadBuf::new(&mut [0])))?;
            }
        });
        let waker = Waker::from(self.clone());
        match pin!(unconstrained(read_all)).poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(error) => error,
            Poll::Pending => self.sender.send(&[0]).map(drop),
        }
    }

    fn call_listeners(&self) {
        let (sent_at, listeners) = mem::take(&mut *unpoison(self.in_flight.lock()));
        note_io_poll(sent_at);
        listeners.into_iter().for_each(|listener| listener(sent_at));
    }
}

fn find(all: &[(Id, Weak<Entry>)], runtime: Id) -> Option<Arc<Entry>> {
    let mut known = all.iter().filter(|(id, _)| *id == runtime);
    known.find_map(|(_, entry)| entry.upgrade())
}

/// The poller may have more events to deliver in this round, and tokio's own timers to fire.
impl Wake for SelfPipe {
    fn wake(self: Arc<Self>) {
        defer(&Arc::new(RoundEnd(self)).into());
    }
}

struct RoundEnd(Arc<SelfPipe>);

impl Wake for RoundEnd {
    fn wake(self: Arc<Self>) {
        self.0.call_listeners();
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
