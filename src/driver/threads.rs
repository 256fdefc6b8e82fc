//! Starts a driver's threads, and waits for them to end.

use super::settings::{Hook, Settings};
use crate::{
    park::wakeup::Wakeup,
    sys::{self, Process},
    util::{
        contain,
        sync::{
            Condvar, Mutex,
            thread::{self, JoinHandle, ThreadId},
            unpoison,
        },
    },
};
use std::{io, mem, sync::Arc};

pub(super) struct Threads {
    pub(super) settings: Settings,
    /// Runs on each thread before the user's hook.
    prepare: Hook,
    started: Mutex<Started>,
    one_joined: Condvar,
    process: Process,
}

#[derive(Default)]
struct Started {
    ids: Vec<ThreadId>,
    /// The threads that nobody has begun to join.
    handles: Vec<JoinHandle<()>>,
    joined: usize,
}

impl Threads {
    pub(super) fn new(settings: Settings, prepare: Hook) -> Arc<Self> {
        Arc::new(Self {
            settings,
            prepare,
            started: Mutex::default(),
            one_joined: Condvar::new(),
            process: Process::current(),
        })
    }

    /// Calls `turn` with the time whenever `wakeup` is due, until it returns false. That takes a
    /// thread, unless the system has an event loop in place of threads.
    pub(super) fn serve(
        &self,
        suffix: &str,
        wakeup: Arc<Wakeup>,
        turn: impl Fn(u64) -> bool + Send + 'static,
    ) -> io::Result<()> {
        #[cfg(web)]
        if let Some(alarm) = wakeup.alarm() {
            let wakeup = wakeup.clone();
            alarm.on_expiry(move || {
                wakeup.spin_if_near();
                let now = crate::clock::system_now();
                let goes_on = now < wakeup.due() || turn(now);
                wakeup.rearm();
                goes_on
            });
            return Ok(());
        }
        self.spawn(suffix, move || while turn(wakeup.park()) {})
    }

    fn spawn(&self, suffix: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let name = self.settings.thread_name.replace('\0', "") + suffix;
        let (prepare, hook) = (self.prepare.clone(), self.settings.on_thread_start.clone());
        // Locked first, so that the thread finds itself listed if it calls `join`.
        let mut started = self.started.lock();
        let thread = sys::spawn(name, move || {
            prepare();
            if let Some(hook) = hook {
                contain(|| hook());
            }
            body();
        })?;
        started.ids.push(thread.thread().id());
        started.handles.push(thread);
        Ok(())
    }

    /// Waits for every thread to end, unless the caller is one of them: two of them could then wait
    /// for each other.
    pub(super) fn join(&self) {
        let mut started = self.started.lock();
        if started.ids.contains(&thread::current().id()) {
            return;
        }
        while started.joined < started.ids.len() {
            let Some(thread) = started.handles.pop() else {
                started = unpoison(self.one_joined.wait(started));
                continue;
            };
            drop(started);
            _ = thread.join();
            started = self.started.lock();
            started.joined += 1;
            self.one_joined.notify_all();
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // In a child of `fork`, the handles may name threads that the child has started since.
        if !self.process.is_current() {
            mem::forget(mem::take(&mut self.started));
        }
    }
}

pub(super) fn cannot_start(error: &io::Error) -> ! {
    panic!("tickwheel could not start its timer thread: {error}")
}
