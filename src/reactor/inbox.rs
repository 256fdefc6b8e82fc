//! Carries commands from other threads to a reactor.
//!
//! # Protocol
//!
//! A sender pushes its command, fences, and rings the bell if the command is for an earlier time
//! than the bell's, or the queue is half full. The reactor resets the bell, fences, and drains the
//! queue before it sleeps. Of two fences one comes first, so the reactor drains the command or the
//! sender sees the time that it sleeps until.
//!
//! A sender that finds the queue full waits under `backlog`'s lock, which the reactor holds while
//! it drains. Each drain wakes one sender, and each sender that gets through wakes the next while
//! there is room. Where waiting could deadlock, the sender makes room instead, by moving the
//! oldest commands to the backlog, which the reactor takes before the queue. Order is kept.

use super::bell::Bell;
use crate::util::sync::{
    ArrayQueue, AtomicBool, Backoff, Condvar, Mutex,
    Ordering::{Acquire, Relaxed, Release, SeqCst},
    fence,
    thread::{self, ThreadId},
    unpoison,
};
use std::{collections::VecDeque, sync::Arc, time::Duration};

/// A reactor that drains nothing for this long may be waiting for the sender: it may have moved to
/// the sender's thread, or be sending to the sender's reactor.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Inbox<C> {
    queue: ArrayQueue<C>,
    bell: Arc<Bell>,
    closed: AtomicBool,
    /// Set with `closed` when the reactor is dropped, after which senders empty the queue.
    abandoned: AtomicBool,
    /// A `wake` that the reactor has not yet seen. The bell alone would forget it on a reset.
    woken: AtomicBool,
    backlog: Mutex<Backlog<C>>,
    room: Condvar,
}

struct Backlog<C> {
    commands: VecDeque<C>,
    waiting: usize,
    drains: u64,
    reactor_thread: ThreadId,
}

pub(super) enum Refusal {
    Full,
    Closed,
}

impl<C> Inbox<C> {
    pub(super) fn new(capacity: usize, bell: Arc<Bell>) -> Self {
        let reactor_thread = thread::current().id();
        let backlog = Backlog {
            commands: VecDeque::new(),
            waiting: 0,
            drains: 0,
            reactor_thread,
        };
        Self {
            queue: ArrayQueue::new(capacity),
            bell,
            closed: AtomicBool::new(false),
            abandoned: AtomicBool::new(false),
            woken: AtomicBool::new(false),
            backlog: Mutex::new(backlog),
            room: Condvar::new(),
        }
    }

    /// Sends a command that the reactor must have by `at`.
    #[inline]
    pub(super) fn try_send(&self, command: C, at: u64) -> Result<(), (C, Refusal)> {
        if self.closed.load(Relaxed) {
            return Err((command, Refusal::Closed));
        }
        self.queue
            .push(command)
            .map_err(|command| (command, Refusal::Full))?;
        self.announce(at);
        Ok(())
    }

    #[inline]
    fn announce(&self, at: u64) {
        fence(SeqCst);
        let due = self.bell.due();
        let at = if due > 0 && self.is_filling() { 0 } else { at };
        if at < due {
            self.bell.ring_by(at);
        }
        if self.abandoned.load(Relaxed) {
            self.discard();
        }
    }

    #[inline]
    fn is_filling(&self) -> bool {
        2 * self.queue.len() >= self.queue.capacity()
    }

    /// Like `try_send`, but waits for room. It fails only if the inbox is closed.
    #[inline]
    pub(super) fn send(&self, command: C, at: u64) -> Result<(), C> {
        match self.try_send(command, at) {
            Ok(()) => Ok(()),
            Err((command, _)) => self.send_when_room(command, at),
        }
    }

    #[cold]
    fn send_when_room(&self, mut command: C, at: u64) -> Result<(), C> {
        let backoff = Backoff::new();
        while !backoff.is_completed() {
            match self.try_send(command, at) {
                Ok(()) => return Ok(()),
                Err((back, Refusal::Closed)) => return Err(back),
                Err((back, Refusal::Full)) => command = back,
            }
            backoff.snooze();
        }
        let mut backlog = self.backlog.lock();
        let mut stuck = backlog.reactor_thread == thread::current().id();
        loop {
            if self.closed.load(Relaxed) {
                return Err(command);
            }
            match self.queue.push(command) {
                Ok(()) => break,
                Err(back) => command = back,
            }
            if stuck {
                self.empty_into(&mut backlog);
                continue;
            }
            // Whoever filled the queue has rung the bell, or is about to.
            let drains = backlog.drains;
            backlog.waiting += 1;
            let (guard, wait) = unpoison(self.room.wait_timeout(backlog, PATIENCE));
            backlog = guard;
            backlog.waiting -= 1;
            stuck = wait.timed_out() && backlog.drains == drains;
        }
        let wake_next = backlog.waiting > 0 && !self.is_filling();
        drop(backlog);
        if wake_next {
            self.room.notify_one();
        }
        self.announce(at);
        Ok(())
    }

    /// Moves what the queue holds now, and no more, so that senders cannot keep the caller here.
    fn empty_into(&self, backlog: &mut Backlog<C>) {
        backlog.drains += 1;
        backlog
            .commands
            .extend((0..self.queue.len()).map_while(|_| self.queue.pop()));
    }

    /// For the reactor: appends every command whose send has returned.
    #[inline]
    pub(super) fn drain(&self, commands: &mut VecDeque<C>) {
        fence(SeqCst);
        let mut backlog = self.backlog.lock();
        self.empty_into(&mut backlog);
        if commands.is_empty() {
            std::mem::swap(commands, &mut backlog.commands);
        }
        commands.append(&mut backlog.commands);
        backlog.commands.shrink_to(2 * self.queue.capacity());
        let wake = backlog.waiting > 0;
        drop(backlog);
        if wake {
            self.room.notify_one();
        }
    }

    /// For the reactor: says that this thread is the one that drains.
    pub(super) fn adopt(&self) {
        self.backlog.lock().reactor_thread = thread::current().id();
    }

    pub(super) fn wake(&self) {
        // A store would cut off another waker's release.
        self.woken.swap(true, Release);
        self.bell.ring_by(0);
    }

    /// For the reactor, after it has reset the bell: whether it must not sleep.
    #[inline]
    pub(super) fn is_woken(&self) -> bool {
        self.woken.load(Relaxed)
    }

    /// For the reactor, as it returns to its caller.
    #[inline]
    pub(super) fn clear_wake(&self) {
        if self.is_woken() {
            self.woken.swap(false, Acquire);
        }
    }

    pub(super) fn close(&self) {
        self.closed.store(true, Relaxed);
        drop(self.backlog.lock());
        self.room.notify_all();
    }

    /// Closes the inbox and drops its commands, also those that are being sent now.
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
