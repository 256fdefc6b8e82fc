//! What a builder has chosen for a driver.

use crate::park::wait::Wait;
use std::{fmt, sync::Arc};

pub(super) type Hook = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) wait: Wait,
    pub(super) batching: bool,
    pub(super) hosted_callbacks: bool,
    pub(super) thread_name: String,
    pub(super) on_thread_start: Option<Hook>,
}

impl Settings {
    pub(super) fn new() -> Self {
        Self {
            wait: Wait::Sleep,
            batching: true,
            hosted_callbacks: false,
            thread_name: "tickwheel".into(),
            on_thread_start: None,
        }
    }

    pub(super) fn batches(&self) -> bool {
        self.batching && self.wait == Wait::Sleep
    }

    pub(super) fn show(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("wait", &self.wait)
            .field("batching", &self.batching)
            .field("thread_name", &self.thread_name)
            .finish_non_exhaustive()
    }
}
