//! A value that is started on first use, where starting can fail and be tried again.

use super::sync::{Mutex, OnceLock};
use std::io;

pub(crate) struct Startable<T> {
    value: OnceLock<T>,
    starting: Mutex<()>,
}

impl<T> Default for Startable<T> {
    fn default() -> Self {
        Self {
            value: OnceLock::new(),
            starting: Mutex::new(()),
        }
    }
}

impl<T> Startable<T> {
    pub(crate) fn get(&self) -> Option<&T> {
        self.value.get()
    }

    pub(crate) fn get_or_start(&self, start: impl FnOnce() -> io::Result<T>) -> io::Result<&T> {
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let _starting = self.starting.lock();
        match self.get() {
            Some(value) => Ok(value),
            None => start().map(|value| self.value.get_or_init(|| value)),
        }
    }
}
