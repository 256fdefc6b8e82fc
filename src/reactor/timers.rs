//! A reactor's wheel, with the names that remote threads know its timers by.

use super::{
    inbox::Inbox,
    remote::{Command, RemoteKey},
};
use crate::wheel::{Key, Wheel};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

pub(super) struct Timers<T> {
    pub(super) wheel: Wheel<(T, Option<RemoteKey>)>,
    remote_keys: FxHashMap<RemoteKey, Key>,
    /// Received and not yet obeyed. It is empty between calls, unless a value's drop panicked.
    commands: VecDeque<Command<T>>,
}

impl<T> Timers<T> {
    pub(super) fn new(now: u64) -> Self {
        let wheel = Wheel::starting_at(now);
        Self {
            wheel,
            remote_keys: FxHashMap::default(),
            commands: VecDeque::new(),
        }
    }

    pub(super) fn obey(&mut self, inbox: &Inbox<Command<T>>) {
        inbox.drain(&mut self.commands);
        while let Some(command) = self.commands.pop_front() {
            match command {
                Command::Insert(name, at, value) => {
                    self.remote_keys
                        .insert(name, self.wheel.insert(at, (value, Some(name))));
                }
                Command::Reset(name, at) => {
                    if let Some(&key) = self.remote_keys.get(&name) {
                        self.wheel.reset(key, at);
                    }
                }
                Command::Cancel(name) => {
                    drop(self.forget(name).and_then(|key| self.wheel.cancel(key)))
                }
            }
        }
    }

    /// Unwraps a timer that has left the wheel.
    #[inline]
    pub(super) fn settle(&mut self, (value, name): (T, Option<RemoteKey>)) -> T {
        if let Some(name) = name {
            self.forget(name);
        }
        value
    }

    fn forget(&mut self, name: RemoteKey) -> Option<Key> {
        let key = self.remote_keys.remove(&name);
        if self.remote_keys.capacity() > 8 * self.remote_keys.len() + (1 << 15) {
            self.remote_keys.shrink_to(2 * self.remote_keys.len());
        }
        key
    }
}
