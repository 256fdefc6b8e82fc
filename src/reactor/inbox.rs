//! Carries commands from other threads to a reactor.
//!
//! # Protocol
//!
//! A sender pushes its command and fences. It then notifies the reactor if the command is needed
//! before the reactor's next wake-up, or if the queue is half full. The reactor publishes its next
//! wake-up, fences, and drains the queue before it sleeps. One of the two fences comes first, so
//! either the reactor drains the command or the sender sees the new wake-up time.
//!
//! A sender that finds the queue full waits on `not_full`, under the `backlog` lock, which the reactor
//! holds while it drains. Each drain wakes one sender, and each sender that succeeds wakes the next
//! while the queue is less than half full.
//!
//! A sender that has waited for `MAX_WAIT`, or that runs on the reactor's thread, makes room itself
//! by moving the queued commands to the backlog. The reactor takes the backlog before the queue, so
//! commands keep their order.

use crate::{
    clock,
    error::TryUpdateError,
    park::wakeup::Wakeup,
    util::sync::{
        ArrayQueue, AtomicBool, Backoff, Condvar, Mutex,
        Ordering::{Acquire, Relaxed, Release, SeqCst},
        fence,
        thread::{self, ThreadId},
        unpoison,
    },
};
use std::{collections::VecDeque, sync::Arc, time::Duration};

/// How long one call waits for room. Waiting without a limit could deadlock, because the reactor may
/// have moved to the sender's thread, or may itself be blocked sending to the sender's reactor.
const MAX_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Inbox<C> {
    queue: ArrayQueue<C>,
    wakeup: Arc<Wakeup>,
    closed: AtomicBool,
    /// Set with `closed` when the reactor is dropped, after which senders drop what they push.
    abandoned: AtomicBool,
    /// Set by `wake` until the reactor returns to its caller. Lowering the next wake-up is not
    /// enough, because the reactor overwrites that before it sleeps.
    woken: AtomicBool,
    backlog: Mutex<Backlog<C>>,
    not_full: Condvar,
}

struct Backlog<C> {
    commands: VecDeque<C>,
    /// The senders that wait on `not_full`.
    waiting: usize,
    reactor_thread: ThreadId,
}

impl<C> Inbox<C> {
    pub(super) fn new(capacity: usize, wakeup: Arc<Wakeup>) -> Self {
        let reactor_thread = thread::current().id();
        let backlog = Backlog {
            commands: VecDeque::new(),
            waiting: 0,
            reactor_thread,
        };
        Self {
            queue: ArrayQueue::new(capacity),
            wakeup,
            closed: AtomicBool::new(false),
            abandoned: AtomicBool::new(false),
            woken: AtomicBool::new(false),
            backlog: Mutex::new(backlog),
            not_full: Condvar::new(),
        }
    }

    /// Sends a command that the reactor must have by `at`.
    #[inline]
    pub(super) fn try_send(&self, command: C, at: u64) -> Result<(), (C, TryUpdateError)> {
        if self.closed.load(Relaxed) {
            return Err((command, TryUpdateError::Closed));
        }
        self.queue
            .push(command)
            .map_err(|command| (command, TryUpdateError::Full))?;
        self.notify_reactor(at);
        Ok(())
    }

    #[inline]
    fn notify_reactor(&self, at: u64) {
        fence(SeqCst);
        let due = self.wakeup.due();
        let at = if due > 0 && self.is_half_full() {
            0
        } else {
            at
        };
        if at < due {
            self.wakeup.notify(at);
        }
        if self.abandoned.load(Relaxed) {
            self.discard();
        }
    }

    #[inline]
    fn is_half_full(&self) -> bool {
        2 * self.queue.len() >= self.queue.capacity()
    }

    /// Like `try_send`, but waits up to `MAX_WAIT` for room. It fails only if the inbox is closed.
    #[inline]
    pub(super) fn send(&self, command: C, at: u64) -> Result<(), C> {
        match self.try_send(command, at) {
            Ok(()) => Ok(()),
            Err((command, _)) => self.send_blocking(command, at),
        }
    }

    #[cold]
    fn send_blocking(&self, mut command: C, at: u64) -> Result<(), C> {
        let start = clock::system_now();
        let backoff = Backoff::new();
        while !backoff.is_completed() {
            match self.try_send(command, at) {
                Ok(()) => return Ok(()),
                Err((back, TryUpdateError::Closed)) => return Err(back),
                Err((back, TryUpdateError::Full)) => command = back,
            }
            backoff.snooze();
        }
        let mut backlog = self.backlog.lock();
        let mut may_wait = backlog.reactor_thread != thread::current().id();
        loop {
            if self.closed.load(Relaxed) {
                return Err(command);
            }
            match self.queue.push(command) {
                Ok(()) => break,
                Err(back) => command = back,
            }
            if !may_wait {
                self.move_to_backlog(&mut backlog);
                continue;
            }
            // The sender that filled the queue has notified the reactor, or is about to. The limit
            // counts from the start of the call, since other senders may take all the room each time.
            let waited = Duration::from_nanos(clock::system_now().saturating_sub(start));
            let remaining = MAX_WAIT.saturating_sub(waited);
            backlog.waiting += 1;
            let (guard, wait) = unpoison(self.not_full.wait_timeout(backlog, remaining));
            backlog = guard;
            backlog.waiting -= 1;
            may_wait = !wait.timed_out() && !remaining.is_zero();
        }
        let wake_next = backlog.waiting > 0 && !self.is_half_full();
        drop(backlog);
        if wake_next {
            self.not_full.notify_one();
        }
        self.notify_reactor(at);
        Ok(())
    }

    /// Moves only as many commands as the queue holds now, so that it ends even if senders keep pushing.
    fn move_to_backlog(&self, backlog: &mut Backlog<C>) {
        backlog
            .commands
            .extend((0..self.queue.len()).map_while(|_| self.queue.pop()));
    }

    /// Appends to `commands` every command whose send has returned. The reactor calls this.
    #[inline]
    pub(super) fn drain(&self, commands: &mut VecDeque<C>) {
        fence(SeqCst);
        let mut backlog = self.backlog.lock();
        self.move_to_backlog(&mut backlog);
        if commands.is_empty() {
            std::mem::swap(commands, &mut backlog.commands);
        }
        commands.append(&mut backlog.commands);
        backlog.commands.shrink_to(2 * self.queue.capacity());
        let wake = backlog.waiting > 0;
        drop(backlog);
        if wake {
            self.not_full.notify_one();
        }
    }

    /// Records the calling thread as the reactor's, on which a sender must never wait.
    pub(super) fn set_reactor_thread(&self) {
        self.backlog.lock().reactor_thread = thread::current().id();
    }

    pub(super) fn wake(&self) {
        // A plain store would end the release sequence of another thread's `wake`.
        self.woken.swap(true, Release);
        self.wakeup.notify(0);
    }

    /// Whether a `wake` is pending. The reactor asks after it has published its next wake-up.
    #[inline]
    pub(super) fn is_woken(&self) -> bool {
        self.woken.load(Relaxed)
    }

    /// Consumes a pending `wake`. The reactor calls this as it returns to its caller.
    #[inline]
    pub(super) fn clear_wake(&self) {
        if self.is_woken() {
            self.woken.swap(false, Acquire);
        }
    }

    pub(super) fn close(&self) {
        self.closed.store(true, Relaxed);
        drop(self.backlog.lock());
        self.not_full.notify_all();
    }

    /// Closes the inbox and drops its commands, including those that are being sent now.
    pub(super) fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
        self.close();
        self.discard();
    }

    #[cold]
    fn discard(&self) {
        self.drain(&mut VecDeque::new());
    }
}
