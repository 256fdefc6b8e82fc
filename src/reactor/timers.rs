//! A reactor's wheel, with the names that remote threads know its timers by.

use super::{
    inbox::Inbox,
    names::Names,
    remote::{Command, RemoteKey},
};
use crate::wheel::{Key, Wheel};
use std::collections::VecDeque;

pub(super) struct Timers<T> {
    pub(super) wheel: Wheel<(T, Option<RemoteKey>)>,
    names: Names,
    /// Received and not yet obeyed. It is empty between calls, unless a value's drop panicked.
    commands: VecDeque<Command<T>>,
}

impl<T> Timers<T> {
    pub(super) fn new() -> Self {
        Self {
            wheel: Wheel::new(),
            names: Names::default(),
            commands: VecDeque::new(),
        }
    }

    pub(super) fn obey(&mut self, inbox: &Inbox<Command<T>>) {
        inbox.drain(&mut self.commands);
        while let Some(command) = self.commands.pop_front() {
            match command {
                Command::Insert(name, at, value) => {
                    self.names
                        .insert(name, self.wheel.insert(at, (value, Some(name))).index);
                }
                Command::Reset(name, at) => {
                    _ = self.find(name).map(|key| self.wheel.reset(key, at))
                }
                Command::Cancel(name) => drop(self.find(name).and_then(|key| self.cancel(key))),
            }
        }
    }

    #[inline]
    pub(super) fn cancel(&mut self, key: Key) -> Option<T> {
        self.wheel.cancel(key).map(|timer| self.settle(timer))
    }

    /// Unwraps a timer that has left the wheel.
    #[inline]
    pub(super) fn settle(&mut self, (value, name): (T, Option<RemoteKey>)) -> T {
        if let Some(name) = name {
            self.names.remove(name);
        }
        value
    }

    fn find(&self, name: RemoteKey) -> Option<Key> {
        self.wheel.at(self.names.get(name)?).map(|(key, _, _)| key)
    }
}
