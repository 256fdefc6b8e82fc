//! A reactor's wheel, and the commands that other threads send to it.

use super::{
    inbox::Inbox,
    remote::{Command, RemoteKey},
    remote_index::RemoteIndex,
};
use crate::wheel::{Key, Wheel};
use std::collections::VecDeque;

pub(super) struct Timers<T> {
    pub(super) wheel: Wheel<(T, Option<RemoteKey>)>,
    remote_index: RemoteIndex,
    /// Received and not yet applied. It is empty between calls, unless a value's drop panicked.
    commands: VecDeque<Command<T>>,
}

impl<T> Timers<T> {
    pub(super) fn new() -> Self {
        Self {
            wheel: Wheel::new(),
            remote_index: RemoteIndex::default(),
            commands: VecDeque::new(),
        }
    }

    pub(super) fn apply_commands(&mut self, inbox: &Inbox<Command<T>>) {
        inbox.drain(&mut self.commands);
        while let Some(command) = self.commands.pop_front() {
            match command {
                Command::Insert(remote_key, at, value) => {
                    let key = self.wheel.insert(at, (value, Some(remote_key)));
                    self.remote_index.insert(remote_key, key.index);
                }
                Command::Reset(remote_key, at) => {
                    _ = self.find(remote_key).map(|key| self.wheel.reset(key, at))
                }
                Command::Cancel(remote_key) => {
                    drop(self.find(remote_key).and_then(|key| self.cancel(key)))
                }
            }
        }
    }

    #[inline]
    pub(super) fn cancel(&mut self, key: Key) -> Option<T> {
        self.wheel.cancel(key).map(|timer| self.take_value(timer))
    }

    /// For a timer that has left the wheel: forgets its remote key, if it has one, and returns its value.
    #[inline]
    pub(super) fn take_value(&mut self, (value, remote_key): (T, Option<RemoteKey>)) -> T {
        if let Some(remote_key) = remote_key {
            self.remote_index.remove(remote_key);
        }
        value
    }

    fn find(&self, remote_key: RemoteKey) -> Option<Key> {
        let index = self.remote_index.get(remote_key)?;
        self.wheel.at(index).map(|(key, _, _)| key)
    }
}
